"""SS-DCNet (Xiong et al., 2020), with the parameter names of the authors' checkpoints."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

FULL_WIDTH = 64
DEFAULT_CLASSES = 55
FINE_CLASSES = 11  # zero, then the classes whose thresholds are below 0.5
COARSEST_CELL = 64
FINEST_CELL = 16


def class_counts(classes: int) -> Tensor:
    """The count that each class stands for. Each class past the fine ones adds 0.5 to the maximum."""
    fine = [1e-6] + [0.05 * step for step in range(1, FINE_CLASSES - 1)]
    coarse = [0.5 * step for step in range(1, classes - FINE_CLASSES + 1)]
    thresholds = torch.tensor(fine + coarse, dtype=torch.float64)
    midpoints = (thresholds[:-1] + thresholds[1:]) / 2
    return torch.cat([thresholds.new_zeros(1), midpoints, thresholds[-1:]]).float()


def repeat2x2(cells: Tensor) -> Tensor:
    return F.interpolate(cells, scale_factor=2.0, mode="nearest")


def conv_relu(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU()]


def named_conv(*layers: nn.Module) -> nn.Module:
    return nn.Sequential(OrderedDict(conv=nn.Sequential(*layers)))


def head(channels: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(channels, channels, 1), nn.ReLU(), nn.Conv2d(channels, outputs, 1)]


class FrontEnd(nn.Module):
    """VGG16's convolutions. Gives the results of its last three pools."""

    def __init__(self, width: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        channels = 3
        for multiple, depth in [(1, 2), (2, 2), (4, 3), (8, 3), (8, 3)]:
            for _ in range(depth):
                layers += conv_relu(channels, width * multiple)
                channels = width * multiple
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> list[Tensor]:
        pooled = []
        for layer in self.features:
            x = layer(x)
            if isinstance(layer, nn.MaxPool2d):
                pooled.append(x)
        return pooled[-3:]


class Up(nn.Module):
    """Doubles the resolution of the features and joins them with the front end's."""

    def __init__(self, channels: int, skip_channels: int) -> None:
        super().__init__()
        self.conv1 = named_conv(*conv_relu(channels, channels // 2))
        self.conv2 = named_conv(
            *conv_relu(skip_channels + channels // 2, channels), *conv_relu(channels, channels)
        )

    def forward(self, low: Tensor, skip: Tensor) -> Tensor:
        low = F.interpolate(low, scale_factor=2.0, mode="bilinear", align_corners=False)
        return self.conv2(torch.cat([skip, self.conv1(low)], dim=1))


class SSDCNet(nn.Module):
    """Takes a prepared picture; gives the finest level's class logits and the count in each 16x16 cell."""

    def __init__(self, width: int = FULL_WIDTH, classes: int = DEFAULT_CLASSES) -> None:
        super().__init__()
        channels = 8 * width
        self.front_end = FrontEnd(width)
        self.back_end_up = nn.ModuleList([Up(channels, channels), Up(channels, channels // 2)])
        self.back_end_cls = nn.Sequential(nn.AvgPool2d(2), *head(channels, classes))
        self.back_end_lw_fc = nn.Sequential(nn.AvgPool2d(2), *head(channels, 1), nn.Sigmoid())
        self.back_end_denisty = nn.Sequential(*head(channels, 1))  # the checkpoints' spelling
        self.register_buffer("class_counts", class_counts(classes), persistent=False)

    def levels(self, picture: Tensor) -> list[Tensor]:
        """The features that count cells of 64, 32 and 16 pixels."""
        f3, f4, f5 = self.front_end(picture)
        middle = self.back_end_up[0](f5, f4)
        return [f5, middle, self.back_end_up[1](middle, f3)]

    def shares(self, features: Tensor) -> Tensor:
        """How the count of each cell divides among its quarters."""
        scores = self.back_end_denisty(features)
        blocks = F.unfold(scores, kernel_size=2, stride=2).softmax(dim=1)
        return F.fold(blocks, scores.shape[-2:], kernel_size=2, stride=2)

    def merge(self, levels: Sequence[Tensor], counts: Sequence[Tensor]) -> Tensor:
        """Divides each level's counts among the next level's cells, and blends the two."""
        density = counts[0]
        for coarse, fine, count in zip(levels[:-1], levels[1:], counts[1:], strict=True):
            trust = self.back_end_lw_fc(fine)
            density = (1 - trust) * repeat2x2(density) * self.shares(coarse) + trust * count
        return density

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        levels = self.levels(picture)
        logits = [self.back_end_cls(features) for features in levels]
        counts = [self.class_counts[scores.argmax(dim=1, keepdim=True)] for scores in logits]
        return logits[-1], self.merge(levels, counts)


class Counter(nn.Module):
    """The whole job: takes RGB in [0, 1] of any size; gives the count and the density map."""

    def __init__(self, network: SSDCNet, mean: Sequence[float]) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32).view(1, 3, 1, 1))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        height, width = image.shape[-2:]
        padded_height = (height + COARSEST_CELL - 1) // COARSEST_CELL * COARSEST_CELL
        padded_width = (width + COARSEST_CELL - 1) // COARSEST_CELL * COARSEST_CELL
        padded = F.pad(image, (0, padded_width - width, 0, padded_height - height))
        _, density = self.network(padded - self.mean)
        return density.sum(dim=(1, 2, 3)), density
