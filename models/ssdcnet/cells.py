"""Draws synthetic microscope pictures of cells, with their true counts in counts.csv."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from ..command import new_parser, run_command

FEWEST_CELLS = 50
MOST_CELLS = 1000
TRAINING, UNSEEN = 0, 1  # separate random streams, so that no seed of one repeats a picture of the other
STAINS = np.array([[0.25, 0.45, 1.0], [0.25, 1.0, 0.35], [1.0, 0.35, 0.3], [0.9, 0.9, 0.9], [0.3, 0.9, 1.0]])


@dataclass
class Slide:
    pixels: np.ndarray  # (height, width, 3), uint8
    centres: np.ndarray  # (cells, 2), as (y, x)


def scatter(rng: np.random.Generator, count: int, size: np.ndarray, radius: float) -> np.ndarray:
    """Centres, some of them in clumps. Cells overlap, but none hides another completely."""
    clumps = rng.uniform(0, size, (count // 25 + 1, 2))
    spreads = rng.uniform(2, 6, len(clumps)) * radius
    clumped_share = rng.uniform(0.1, 0.7)
    centres = np.empty((count, 2))
    placed = 0
    while placed < count:
        clump = rng.integers(len(clumps))
        clumped = rng.random() < clumped_share
        centre = rng.normal(clumps[clump], spreads[clump]) if clumped else rng.uniform(0, size)
        inside = (centre >= 0).all() and (centre < size).all()
        if inside and (np.hypot(*(centres[:placed] - centre).T) > 1.2 * radius).all():
            centres[placed] = centre
            placed += 1
    return centres


def add_cell(rng: np.random.Generator, glow: np.ndarray, centre: np.ndarray, radius: float) -> None:
    """Adds a soft-edged ellipse that is brightest in the middle."""
    reach = 1.6 * radius + 1
    top, left = np.maximum(centre - reach, 0).astype(int)
    bottom, right = np.minimum(centre + reach + 1, glow.shape).astype(int)
    y = np.arange(top, bottom)[:, None] + 0.5 - centre[0]
    x = np.arange(left, right)[None, :] + 0.5 - centre[1]
    angle, stretch = rng.uniform(0, np.pi), rng.uniform(1, 1.25)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    distance = np.hypot(along / stretch, across * stretch) / radius
    body = 1 / (1 + np.exp(10 * (distance - 1)))
    glow[top:bottom, left:right] += rng.uniform(0.55, 1) * body * (1 - 0.35 * np.minimum(distance, 1) ** 2)


def uneven(rng: np.random.Generator, size: np.ndarray, low: float, high: float) -> np.ndarray:
    """A field that drifts slowly between two values."""
    coarse = Image.fromarray(rng.uniform(low, high, (4, 4)).astype(np.float32))
    return np.asarray(coarse.resize((int(size[1]), int(size[0])), Image.Resampling.BICUBIC))


def draw_slide(stream: int, seed: int, count: int | None = None) -> Slide:
    rng = np.random.default_rng([stream, seed])
    if count is None:
        count = round(FEWEST_CELLS * (MOST_CELLS / FEWEST_CELLS) ** rng.random())
    size = rng.integers([400, 480], [513, 641])
    radius = rng.uniform(3.5, 6.5)
    centres = scatter(rng, count, size, radius)
    glow = np.zeros(size, np.float32)
    for centre in centres:
        add_cell(rng, glow, centre, radius * rng.uniform(0.75, 1.25))
    glow = gaussian_filter(glow, rng.uniform(0.4, 1.5)) * uneven(rng, size, 0.75, 1.1)
    light = rng.uniform(0.5, 1.3) * glow + uneven(rng, size, 0, rng.uniform(0.03, 0.18))
    stain = STAINS[rng.integers(len(STAINS))] * rng.uniform(0.85, 1.15, 3)
    exposure = 1 - np.exp(-1.3 * light[..., None] * stain.astype(np.float32))
    exposure += rng.uniform(0.005, 0.035) * rng.standard_normal(exposure.shape, np.float32)
    return Slide((exposure.clip(0, 1) * 255).round().astype(np.uint8), centres)


def write_unseen(folder: Path, counts: list[int | None], seed: int = 0) -> None:
    """Writes a JPEG for each count (None draws one at random), and counts.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "counts.csv", "w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["file", "count"])
        for number, count in enumerate(counts):
            slide = draw_slide(UNSEEN, seed + number, count)
            name = f"cells_{number:03}.jpg"
            Image.fromarray(slide.pixels).save(folder / name, quality=90)
            table.writerow([name, len(slide.centres)])


def main() -> None:
    parser = new_parser("models.ssdcnet.cells", __doc__)
    parser.add_argument("folder", type=Path)
    amount = parser.add_mutually_exclusive_group()
    amount.add_argument("--pictures", type=int, default=200, help="how many, of 50 to 1,000 cells each")
    amount.add_argument("--counts", type=int, nargs="+", help="one picture with each of these counts")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.counts and not all(0 <= count <= MOST_CELLS for count in args.counts):
        parser.error(f"a picture holds 0 to {MOST_CELLS} cells")
    write_unseen(args.folder, args.counts or [None] * args.pictures, args.seed)


if __name__ == "__main__":
    run_command(main)
