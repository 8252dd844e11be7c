"""Both jobs done the plain way, as the papers' authors do them, and a clip to do one on.

They share no code with the commands under models/, which tests and benchmarks compare with them.
"""

import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import binary_dilation

Network = Callable[[np.ndarray], np.ndarray]


def count_plainly(density_of: Network, picture: Path, mean: Sequence[float]) -> float:
    rgb = np.asarray(Image.open(picture).convert("RGB")) / 255
    padded = np.pad(rgb, [(0, -rgb.shape[0] % 64), (0, -rgb.shape[1] % 64), (0, 0)])
    return float(density_of((padded - mean).transpose(2, 0, 1)[None].astype(np.float32)).sum())


def grown_hole(mask: Path) -> np.ndarray:
    small = Image.open(mask).resize((432, 240), Image.Resampling.NEAREST)
    return binary_dilation(np.asarray(small) != 0, iterations=4)


def inpaint_plainly(network: Network, frames: np.ndarray, masks: Path) -> np.ndarray:
    small = np.stack([Image.fromarray(frame).resize((432, 240)) for frame in frames])
    holes = np.stack([grown_hole(mask) for mask in sorted(masks.iterdir())])[..., None]
    masked = ((small.astype(np.float32) / 255 * 2 - 1) * ~holes).transpose(0, 3, 1, 2)
    results: dict[int, np.ndarray] = {}
    for centre in range(0, len(frames), 5):
        neighbours = [frame for frame in range(centre - 5, centre + 6) if 0 <= frame < len(frames)]
        references = [frame for frame in range(0, len(frames), 10) if frame not in neighbours]
        output = network(np.ascontiguousarray(masked[neighbours + references][None]))
        for frame, planes in zip(neighbours, output, strict=False):
            filled = ((planes + 1) / 2 * 255).astype(np.uint8).transpose(1, 2, 0)
            result = np.where(holes[frame], filled, small[frame]).astype(np.float32)
            results[frame] = 0.5 * results[frame] + 0.5 * result if frame in results else result
    return np.stack([results[frame] for frame in range(len(frames))]).astype(np.uint8)


def ffmpeg(*arguments: str | Path) -> bytes:
    command = ["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def make_video(path: Path, length: int, size: tuple[int, int] = (432, 240), rate: int = 15) -> Path:
    """A moving test card with a tone, stored without loss."""
    picture = f"testsrc=size={size[0]}x{size[1]}:rate={rate},trim=end_frame={length}"
    tone = f"sine=duration={length / rate}"
    ffmpeg("-f", "lavfi", "-i", picture, "-f", "lavfi", "-i", tone, "-c:v", "ffv1", "-c:a", "flac", path)
    return path


def make_masks(folder: Path, length: int, size: tuple[int, int] = (432, 240)) -> Path:
    """An ellipse over a tenth of the frame, which crosses a third of the frame in 30 frames."""
    folder.mkdir(parents=True, exist_ok=True)
    y, x = np.meshgrid(np.linspace(0, 1, size[1]), np.linspace(0, 1, size[0]), indexing="ij")
    for frame in range(length):
        inside = np.hypot((x - 0.3 - frame / 90) / 0.12, (y - 0.55) / 0.27) < 1
        Image.fromarray(inside.astype(np.uint8) * 255).save(folder / f"{frame:04}.png")
    return folder


def read_video(path: Path, size: tuple[int, int] = (432, 240)) -> np.ndarray:
    raw = ffmpeg("-i", path, "-fps_mode", "passthrough", "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
    return np.frombuffer(raw, np.uint8).reshape(-1, size[1], size[0], 3)


def read_folder(folder: Path) -> np.ndarray:
    return np.stack([Image.open(path) for path in sorted(folder.iterdir())])


def worst_difference(found: np.ndarray, wanted: np.ndarray) -> int:
    assert found.shape == wanted.shape
    return int(np.abs(found.astype(int) - wanted).max())
