"""DSTT cut in two for whole videos, so that nothing is computed twice or thrown away."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .geometry import FEATURES_PER_TOKEN, TOKEN_COLUMNS, TOKEN_ROWS
from .network import DSTT


class Encode(nn.Module):
    """Runs once for each frame."""

    def __init__(self, network: DSTT) -> None:
        super().__init__()
        self.network = network

    def forward(self, frame: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.encode(frame)


class RegionDoubler(nn.Module):
    """Bilinear doubling of a region, on the sampling grid of the whole frame.

    With corners aligned that grid depends on the frame's size, so a region cannot simply be resized.
    Doubling an axis is a product with a matrix, and the region needs one block of that matrix.
    """

    def __init__(self, per_token: int) -> None:
        super().__init__()
        for name, tokens in [("down", TOKEN_ROWS), ("across", TOKEN_COLUMNS)]:
            identity = torch.eye(tokens * per_token).unsqueeze(0)
            matrix = F.interpolate(identity, scale_factor=2.0, mode="linear", align_corners=True)
            self.register_buffer(name, matrix.view(tokens, per_token, tokens, 2 * per_token))

    @staticmethod
    def block(matrix: Tensor, tokens: Tensor) -> Tensor:
        return matrix.index_select(0, tokens).index_select(2, tokens).flatten(2).flatten(0, 1)

    def forward(self, x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        return self.block(self.down, rows).T @ (x @ self.block(self.across, columns))


class Fill(nn.Module):
    """Runs once for each window of frames.

    `tokens` has the whole window. Only the frames numbered in `kept` are decoded, and of those only the
    region whose tokens are numbered in `rows` and `columns`. `features` has that region of those frames.
    """

    def __init__(self, network: DSTT) -> None:
        super().__init__()
        self.network = network
        self.to_half_size = RegionDoubler(FEATURES_PER_TOKEN)
        self.to_full_size = RegionDoubler(2 * FEATURES_PER_TOKEN)

    def forward(
        self, tokens: Tensor, features: Tensor, kept: Tensor, rows: Tensor, columns: Tensor
    ) -> Tensor:
        *early, last_temporal, last_spatial = self.network.transformer
        for block in early:
            tokens = block(tokens)
        in_region = (rows.unsqueeze(1) * TOKEN_COLUMNS + columns).flatten()
        tokens = last_temporal(tokens, lambda x: x.index_select(0, kept))
        tokens = last_spatial(tokens, lambda x: x.index_select(1, in_region))
        size = (rows.size(0) * FEATURES_PER_TOKEN, columns.size(0) * FEATURES_PER_TOKEN)
        x = features + self.network.vec2patch(tokens, size)
        first, *half_size, second, activation, last = self.network.decoder
        x = first.conv(self.to_half_size(x, rows, columns))
        for layer in half_size:
            x = layer(x)
        x = second.conv(self.to_full_size(x, rows, columns))
        return torch.tanh(last(activation(x)))
