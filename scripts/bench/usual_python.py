"""Each job of docs/recipes.md as it is usually written in Python: usual_python.py JOB MODEL INPUT RESULT.

Each imports only what it needs, since that is part of its time.
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406], "f4"), np.array([0.229, 0.224, 0.225], "f4")
BILINEAR = 2


def photograph(path: Path) -> Any:
    from PIL import Image

    return Image.open(path).convert("RGB")


def run_on(session: Any, picture: Any, mean: Any = 0, deviation: Any = 1) -> Any:
    pixels = (np.asarray(picture, "f4") / 255 - mean) / deviation
    return session.run(None, {session.get_inputs()[0].name: pixels.transpose(2, 0, 1)[None]})[0][0]


def resized(planes: Any, size: tuple[int, int]) -> Any:
    from PIL import Image

    return np.array([Image.fromarray(plane).resize(size, BILINEAR) for plane in planes])


def classify(session: Any, folder: Path) -> Any:
    scores = []
    for path in sorted(folder.rglob("*.jpg")):
        picture = photograph(path)
        picture = picture.resize((256 * picture.width // picture.height, 256), BILINEAR)
        left = round((picture.width - 224) / 2)
        scores.append(run_on(session, picture.crop((left, 16, left + 224, 240)), MEAN, DEVIATION))
    return scores


def detect(session: Any, path: Path) -> Any:
    import torch
    from PIL import Image, ImageDraw
    from torchvision.ops import batched_nms, box_convert

    picture = photograph(path)
    scale = 640 / max(picture.size)
    size = round(picture.width * scale), round(picture.height * scale)
    corner = (640 - size[0]) // 2, (640 - size[1]) // 2
    boxed = Image.new("RGB", (640, 640), (114, 114, 114))
    boxed.paste(picture.resize(size, BILINEAR), corner)
    rows = torch.from_numpy(run_on(session, boxed).T)
    rows = rows[rows[:, 4:].amax(dim=1) > 0.25]
    scores, classes = rows[:, 4:].max(dim=1)
    boxes = box_convert(rows[:, :4], "cxcywh", "xyxy")
    kept = boxes[batched_nms(boxes, scores, classes, 0.45)].numpy()
    found = np.clip((kept - corner * 2) / scale, 0, picture.size * 2)
    for box in found:
        ImageDraw.Draw(picture).rectangle([*np.minimum(box[:2], box[2:]), *np.maximum(box[:2], box[2:])])
    picture.save("usual.jpg", quality=95)
    return found


def saved(levels: Any) -> Any:
    from PIL import Image

    pixels = np.rint(levels).clip(0, 255).astype("u1")
    Image.fromarray(pixels).save("usual.png")
    return pixels


def mask(session: Any, path: Path) -> Any:
    picture = photograph(path)
    scores = run_on(session, picture.resize((520, 520), BILINEAR), MEAN, DEVIATION)
    return saved(resized(scores, picture.size).argmax(axis=0))


def matte(session: Any, path: Path) -> Any:
    picture = photograph(path)
    return saved(255 * resized(run_on(session, picture.resize((256, 256), BILINEAR)), picture.size)[0])


def upscale(session: Any, path: Path) -> Any:
    return saved(255 * run_on(session, photograph(path)).transpose(1, 2, 0))


def count(session: Any, video: Path) -> Any:
    command = ["ffmpeg", "-v", "error", "-i", str(video), "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    frames = np.frombuffer(subprocess.check_output(command), "u1").reshape(-1, 240, 320, 3)
    return [[run_on(session, frame)] for frame in frames]


def speech(session: Any, path: Path) -> Any:
    import soundfile

    sound, rate = soundfile.read(path, dtype="float32")
    sound = np.pad(sound, (64, -len(sound) % 512))
    state, chances = np.zeros((2, 1, 128), "f4"), []
    for start in range(0, len(sound) - 64, 512):
        chunk = sound[None, start : start + 576]
        chance, state = session.run(None, {"input": chunk, "state": state, "sr": np.array(rate)})
        chances.append(chance[0])
    return chances


def table(session: Any, path: Path) -> Any:
    import pandas

    chances = pandas.DataFrame(session.run(None, {"X": pandas.read_csv(path).to_numpy("f4")})[1])
    chances.to_csv("usual.csv", header=False, index=False)
    return chances.to_numpy()


if __name__ == "__main__":
    job, model, source, result = sys.argv[1:]
    np.save(result, globals()[job](onnxruntime.InferenceSession(model), Path(source)))
