"""A video and its masks at the network's size, kept on disk so that its length costs no memory."""

from pathlib import Path

import numpy as np
from PIL import Image

from ..command import UserError
from .geometry import HEIGHT, WIDTH
from .video import Source, pictures_in, read_picture

MASK_GROWTH = 4


def read_hole(mask: Path, size: tuple[int, int]) -> np.ndarray:
    small = read_picture(mask, size).resize((WIDTH, HEIGHT), Image.Resampling.NEAREST)
    hole = np.asarray(small).max(axis=2) > 0
    for _ in range(MASK_GROWTH):
        padded = np.pad(hole, 1)
        hole = hole | padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]
    return hole


class Clip:
    def __init__(self, source: Source, masks: Path, scratch: Path) -> None:
        self.scratch = scratch
        self.length = source.length
        self.one_mask = not masks.is_dir()
        self.has_hole = self._store_holes(masks, source)
        self._store_frames(source)

    def pixels(self, frame: int) -> np.ndarray:
        return np.load(self.scratch / f"pixels-{frame}.npy")

    def hole(self, frame: int) -> np.ndarray:
        return np.load(self.scratch / f"hole-{0 if self.one_mask else frame}.npy")

    def _store_holes(self, masks: Path, source: Source) -> list[bool]:
        files = [masks] if self.one_mask else pictures_in(masks)
        if not self.one_mask and len(files) != source.length:
            raise UserError(
                f"{masks} holds {len(files)} masks, but {source.path} has {source.length} frames; "
                "give one for each frame, or a single file for all"
            )
        has_hole = []
        for number, file in enumerate(files):
            hole = read_hole(file, source.size)
            np.save(self.scratch / f"hole-{number}.npy", hole)
            has_hole.append(bool(hole.any()))
        if not any(has_hole):
            raise UserError(f"{masks} marks nothing to fill; holes are the pixels that are not black")
        return has_hole * source.length if self.one_mask else has_hole

    def _store_frames(self, source: Source) -> None:
        stored = 0
        for frame in source.frames():
            small = frame.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
            np.save(self.scratch / f"pixels-{stored}.npy", np.asarray(small))
            stored += 1
        if stored != source.length:
            raise UserError(f"{source.path} is damaged: {stored} of its {source.length} frames decode")
