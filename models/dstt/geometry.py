"""DSTT's fixed sizes, and the part of a frame that must be decoded to fill a hole."""

import numpy as np

HEIGHT, WIDTH = 240, 432
PIXELS_PER_TOKEN = 12
FEATURES_PER_TOKEN = 3
TOKEN_ROWS, TOKEN_COLUMNS = HEIGHT // PIXELS_PER_TOKEN, WIDTH // PIXELS_PER_TOKEN

# Decoding a region spoils this many pixels inside each of its cut edges: the decoder reaches 12,
# and the patches of the tokens left out would have reached 4 past the start and 12 before the end.
SPOILED_AT_START, SPOILED_AT_END = 16, 24


def tokens_around(covered: np.ndarray) -> range:
    """Along one axis, the tokens whose decoding gives the covered pixels exactly."""
    pixels = np.flatnonzero(covered)
    first = (pixels[0] - SPOILED_AT_START) // PIXELS_PER_TOKEN
    last = (pixels[-1] + SPOILED_AT_END) // PIXELS_PER_TOKEN
    return range(max(first, 0), min(last + 1, len(covered) // PIXELS_PER_TOKEN))


class Region:
    """The rectangle of tokens around a hole."""

    def __init__(self, hole: np.ndarray) -> None:
        self.rows = tokens_around(hole.max(axis=1))
        self.columns = tokens_around(hole.max(axis=0))

    def pixels_of(self, planes: np.ndarray) -> np.ndarray:
        return self._cut(planes, PIXELS_PER_TOKEN)

    def features_of(self, planes: np.ndarray) -> np.ndarray:
        return self._cut(planes, FEATURES_PER_TOKEN)

    def _cut(self, planes: np.ndarray, scale: int) -> np.ndarray:
        rows, columns = (slice(span.start * scale, span.stop * scale) for span in (self.rows, self.columns))
        return planes[..., rows, columns]
