"""DSTT (Liu et al., 2021), with the parameter names of the authors' checkpoint."""

import math
from collections import OrderedDict
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .geometry import FEATURES_PER_TOKEN, TOKEN_COLUMNS, TOKEN_ROWS

QUADRANT_ROWS, QUADRANT_COLUMNS = TOKEN_ROWS // 2, TOKEN_COLUMNS // 2
TOKENS = TOKEN_ROWS * TOKEN_COLUMNS
CHANNELS = 128
HIDDEN = 512
HEADS = 4
DEPTH = HIDDEN // HEADS
BLOCKS = 8
PATCH = {"kernel_size": 7, "stride": FEATURES_PER_TOKEN, "padding": 3}


def conv(inputs: int, outputs: int, stride: int = 1, groups: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, stride=stride, padding=1, groups=groups)


def leaky_after(*layers: nn.Module) -> list[nn.Module]:
    return [part for layer in layers for part in (layer, nn.LeakyReLU(0.2))]


def double_then_conv(inputs: int, outputs: int) -> nn.Module:
    double = nn.Upsample(scale_factor=2.0, mode="bilinear", align_corners=True)
    return nn.Sequential(OrderedDict(double_size=double, conv=conv(inputs, outputs)))


class HierarchicalEncoder(nn.Module):
    """Each convolution after the first reads the input again, joined to the last result group by group."""

    def __init__(self) -> None:
        super().__init__()
        middle = [conv(512, 256, groups=groups) for groups in (2, 4, 8)]
        self.layers = nn.ModuleList(leaky_after(conv(256, 256), *middle, conv(512, CHANNELS)))

    def forward(self, encoded: Tensor) -> Tensor:
        frames, _, height, width = encoded.shape
        x = encoded
        for index, layer in enumerate(self.layers):
            if index > 0 and isinstance(layer, nn.Conv2d):
                parts = [part.view(frames, layer.groups, -1, height, width) for part in (encoded, x)]
                x = torch.cat(parts, dim=2).view(frames, -1, height, width)
            x = layer(x)
        return x


class Attention(nn.Module):
    """Temporal: within one quadrant, across all frames. Spatial: within one frame."""

    def __init__(self, temporal: bool) -> None:
        super().__init__()
        self.temporal = temporal
        self.query_embedding = nn.Linear(HIDDEN, HIDDEN)
        self.value_embedding = nn.Linear(HIDDEN, HIDDEN)
        self.key_embedding = nn.Linear(HIDDEN, HIDDEN)
        self.output_linear = nn.Linear(HIDDEN, HIDDEN)

    def split_heads(self, x: Tensor) -> Tensor:
        frames = x.size(0)
        if not self.temporal:
            return x.view(frames, -1, HEADS, DEPTH).permute(0, 2, 1, 3)
        x = x.view(frames, 2, QUADRANT_ROWS, 2, QUADRANT_COLUMNS, HEADS, DEPTH)
        return x.permute(1, 3, 5, 0, 2, 4, 6).reshape(4, HEADS, -1, DEPTH)

    def join_heads(self, x: Tensor, frames: int) -> Tensor:
        if not self.temporal:
            return x.permute(0, 2, 1, 3).reshape(frames, -1, HIDDEN)
        x = x.view(2, 2, HEADS, frames, QUADRANT_ROWS, QUADRANT_COLUMNS, DEPTH)
        return x.permute(3, 0, 4, 1, 5, 2, 6).reshape(frames, TOKENS, HIDDEN)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        query = self.split_heads(self.query_embedding(x))
        key = self.split_heads(self.key_embedding(context))
        value = self.split_heads(self.value_embedding(context))
        scores = torch.matmul(query, key.transpose(-2, -1)) / math.sqrt(DEPTH)
        attended = torch.matmul(F.softmax(scores, dim=-1), value)
        return self.output_linear(self.join_heads(attended, x.size(0)))


class Block(nn.Module):
    def __init__(self, temporal: bool) -> None:
        super().__init__()
        self.attention = Attention(temporal)
        # Identity holds the place of the training-time dropout, which keeps the checkpoint's numbering.
        layers = [nn.Linear(HIDDEN, 4 * HIDDEN), nn.ReLU(), nn.Identity(), nn.Linear(4 * HIDDEN, HIDDEN)]
        self.ffn = nn.Sequential(OrderedDict(conv=nn.Sequential(*layers)))
        self.norm1 = nn.LayerNorm(HIDDEN)
        self.norm2 = nn.LayerNorm(HIDDEN)

    def forward(self, x: Tensor, wanted: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """`wanted` picks the tokens whose results are needed; the rest are only attended to."""
        context = self.norm1(x)
        x = wanted(context) if wanted else context
        x = x + self.attention(x, context)
        return x + self.ffn(self.norm2(x))


class VectorsToPatches(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Linear(HIDDEN, CHANNELS * PATCH["kernel_size"] ** 2)

    def forward(self, tokens: Tensor, size: Sequence[int]) -> Tensor:
        return F.fold(self.embedding(tokens).permute(0, 2, 1), size, **PATCH)


class DSTT(nn.Module):
    """Takes (1, T, 3, 240, 432) in [-1, 1] with the holes set to 0; gives (T, 3, 240, 432)."""

    def __init__(self) -> None:
        super().__init__()
        self.transformer = nn.Sequential(*[Block(temporal=index % 2 == 0) for index in range(BLOCKS)])
        self.patch2vec = nn.Conv2d(CHANNELS, HIDDEN, **PATCH)
        self.vec2patch = VectorsToPatches()
        self.encoder = nn.Sequential(
            *leaky_after(conv(3, 64, stride=2), conv(64, 64), conv(64, 128, stride=2), conv(128, 256))
        )
        self.hier_enc = HierarchicalEncoder()
        self.decoder = nn.Sequential(
            *leaky_after(double_then_conv(CHANNELS, 128), conv(128, 64), double_then_conv(64, 64)),
            conv(64, 3),
        )

    def encode(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The features and the tokens of each frame, which depend on that frame alone."""
        features = self.hier_enc(self.encoder(frames))
        return features, self.patch2vec(features).view(-1, HIDDEN, TOKENS).permute(0, 2, 1)

    def forward(self, frames: Tensor) -> Tensor:
        features, tokens = self.encode(frames.flatten(0, 1))
        patches = self.vec2patch(self.transformer(tokens), features.shape[-2:])
        return torch.tanh(self.decoder(features + patches))
