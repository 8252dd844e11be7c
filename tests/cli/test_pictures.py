"""Pictures in and out, against Pillow."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from support import tiny

RGB = [1, "h", "w", 3]


def noise(width=53, height=38, channels=3):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, channels), "u1"))


@pytest.fixture
def pixels(as_read):
    return lambda path, *flags, shape=RGB: as_read(path, *flags, dtype="u1", shape=shape)[0]


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    + [("PNG", "P", {"transparency": 0})]
    + [("JPEG", mode, {}) for mode in ("L", "RGB", "CMYK")]
    + [("JPEG", "RGB", {"progressive": True}), ("JPEG", "RGB", {"subsampling": 0})]
    + [("WEBP", mode, {"lossless": lossless}) for mode in ("RGB", "RGBA") for lossless in (False, True)]
    + [("TIFF", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    + [
        ("TIFF", "RGB", {"compression": kind, "strip_size": 999})
        for kind in ("tiff_lzw", "tiff_adobe_deflate")
    ]
    + [("BMP", mode, {}) for mode in ("L", "P", "RGB", "RGBA")]
    + [("PPM", mode, {}) for mode in ("L", "RGB")],
)
@pytest.mark.filterwarnings("ignore:Palette images")
def test_kinds_are_recognised_by_content(pixels, kind, mode, options):
    source = (
        Image.frombytes("CMYK", (53, 38), noise(channels=4).tobytes())
        if mode == "CMYK"
        else noise(channels=4)
    )
    source.convert(mode).save("picture.npy", kind, **options)
    assert_array_equal(pixels("picture.npy"), Image.open("picture.npy").convert("RGB"))


def test_grey_and_alpha_inputs(pixels):
    noise(channels=4).save("a.png")
    noise().save("a.jpg")
    for path in ("a.png", "a.jpg"):
        assert_array_equal(pixels(path, shape=[1, 1, "h", "w"])[0], Image.open(path).convert("L"))
        assert_array_equal(pixels(path, shape=[1, "h", "w", 4]), Image.open(path).convert("RGBA"))


def test_bmp_with_a_long_header(pixels):
    noise().convert("P").save("a.bmp")
    short = Path("a.bmp").read_bytes()
    start = struct.pack("<II", struct.unpack_from("<I", short, 10)[0] + 84, 124)
    Path("b.bmp").write_bytes(short[:10] + start + short[18:54] + bytes(84) + short[54:])
    assert_array_equal(pixels("b.bmp"), Image.open("b.bmp").convert("RGB"))


def test_float_tiff_keeps_its_values(as_read):
    samples = np.random.default_rng(0).normal(0, 500, (9, 7)).astype("f4")
    Image.fromarray(samples).save("a.tif")
    assert_array_equal(as_read("a.tif", shape=[1, 1, 9, 7])[0, 0], samples)
    smaller = Image.fromarray(samples).resize((4, 5), Image.Resampling.BILINEAR)
    assert_allclose(as_read("a.tif", "--resize", "4x5")[0, 1], smaller, atol=1e-3)


def test_tiff_in_tiles_and_planes(as_read):
    planes = np.random.default_rng(0).integers(0, 65536, (3, 32, 32), "u2")
    tiles = [
        plane[y : y + 16, x : x + 16].astype(">u2") for plane in planes for y in (0, 16) for x in (0, 16)
    ]
    lists = struct.pack(">24I", *(104 + 512 * index for index in range(12)), *[512] * 12)
    tags = {256: 20, 257: 30, 258: 16, 262: 2, 277: 3, 284: 2, 322: 16, 323: 16}
    entries = [struct.pack(">HHIH2x", tag, 3, 1, value) for tag, value in tags.items()]
    entries += [struct.pack(">HHII", tag, 4, 12, at) for tag, at in ((324, 8), (325, 56))]
    body = lists + b"".join(tile.tobytes() for tile in tiles)
    directory = struct.pack(">H", len(entries)) + b"".join(entries) + bytes(4)
    Path("a.tif").write_bytes(b"MM\0*" + struct.pack(">I", 8 + len(body)) + body + directory)
    assert_allclose(as_read("a.tif")[0], planes[:, :30, :20] / 65535, atol=1e-7)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_keep_their_precision(as_read, kind):
    samples = np.random.default_rng(0).integers(0, 65536, (9, 7), "u2")
    Image.fromarray(samples).save("deep.png", kind)
    assert_allclose(as_read("deep.png", shape=[1, 1, 9, 7])[0, 0], samples / 65535, atol=1e-7)
    smaller = Image.fromarray(samples.astype("f4")).resize((4, 5), Image.Resampling.BILINEAR)
    assert_allclose(as_read("deep.png", "--resize", "4x5")[0, 1], np.asarray(smaller) / 65535, atol=3e-5)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(pixels, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    exif.endian = "<>"[orientation % 2]
    for path in ("a.jpg", "a.png", "a.webp"):
        noise(300, 270).save(path, exif=exif)
        assert_array_equal(pixels(path), ImageOps.exif_transpose(Image.open(path)))


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
@pytest.mark.parametrize("size", [(20, 11), (53, 90), (131, 38), (1, 1), (107, 77)])
def test_resize_is_pillows(pixels, method, size):
    noise().save("a.png")
    expected = noise().resize(size, Image.Resampling[method.upper()])
    assert_array_equal(pixels("a.png", "--resize", "{}x{}".format(*size), "--filter", method), expected)


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
@pytest.mark.parametrize("size", [(20, 11), (107, 77), (53, 38)])
def test_resize_weighs_colours_by_alpha(pixels, method, size):
    noise(channels=4).save("a.png")
    found = pixels("a.png", "--resize", "{}x{}".format(*size), "--filter", method, shape=[1, "h", "w", 4])
    assert_array_equal(found, noise(channels=4).resize(size, Image.Resampling[method.upper()]))


@pytest.mark.parametrize(
    ("size", "resized", "corner"), [((53, 38), (64, 46), (0, 1)), ((20, 90), (11, 48), (26, 0))]
)
def test_letterbox(pixels, size, resized, corner):
    noise(*size).save("a.png")
    expected = Image.new("RGB", (64, 48), (114, 114, 114))
    expected.paste(noise(*size).resize(resized, Image.Resampling.BILINEAR), corner)
    assert_array_equal(pixels("a.png", "--letterbox", "64x48"), expected)


def test_imagenet_preparation(as_read):
    noise(500, 375).save("a.jpg")
    mean, deviation = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    cropped = Image.open("a.jpg").resize((341, 256), Image.Resampling.BILINEAR).crop((58, 16, 282, 240))
    flags = ["--resize", 256, "--crop", 224, "--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"]
    expected = ((np.asarray(cropped) / 255 - mean) / deviation).transpose(2, 0, 1)
    assert_allclose(as_read("a.jpg", *flags, shape=["n", 3, 224, 224])[0], expected, atol=1e-6)


def test_default_range_scale_and_bgr(as_read):
    noise().save("a.png")
    assert_array_equal(as_read("a.png")[0], np.asarray(noise(), "f4").transpose(2, 0, 1) / np.float32(255))
    caffe = as_read("a.png", "--bgr", "--scale", 255, "--mean", "104,117,123", shape=RGB)[0]
    assert_allclose(caffe, np.asarray(noise())[..., ::-1] - np.array([104, 117, 123]), atol=1e-4)


def test_misfits_name_the_cure(onnxrun):
    noise().save("a.png")
    assert "--resize 20x10" in onnxrun(tiny.identity(shape=[1, 3, 10, 20]), "-i", "a.png", expect=4).stderr
    assert "--resize" in onnxrun(tiny.identity(), "-i", "a.png", "--crop", 99, expect=4).stderr
    assert "do not fit uint8" in onnxrun(tiny.identity("u1"), "-i", "a.png", "--mean", 9, expect=4).stderr
    assert "3 channels" in onnxrun(tiny.identity(), "-i", "a.png", "--mean", "1,2", expect=2).stderr


def test_picture_is_measured_before_it_is_decoded(onnxrun):
    Image.new("1", (4000, 4000)).save("a.png")
    assert "4000x4000" in onnxrun(tiny.identity(), "-i", "a.png", "--memory-limit", "99M", expect=5).stderr


def claim_size(path, width, height):
    data = bytearray(Path(path).read_bytes())
    if path.endswith(".png"):
        data[16:24] = struct.pack(">II", width, height)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    else:
        frame = data.index(b"\xff\xc0")
        data[frame + 5 : frame + 9] = struct.pack(">HH", height, width)
    Path(path).write_bytes(data)


@pytest.mark.parametrize("path", ["a.png", "a.jpg"])
def test_damaged_pictures(onnxrun, path):
    model = tiny.identity()
    for size, cause in (((60000, 60000), "limit"), ((16000, 16000), "cannot hold"), ((53, 400), "")):
        noise().save(path)
        claim_size(path, *size)
        assert cause in onnxrun(model, "-i", path, expect=4).stderr
    noise().save(path)
    Path(path).write_bytes(Path(path).read_bytes()[:-300])
    assert "cut short" in onnxrun(model, "-i", path, expect=4).stderr


@pytest.mark.parametrize(
    ("dtype", "shape", "flags"),
    [("f4", None, []), ("u1", RGB, []), ("f4", RGB, ["--bgr", "--mean", "0.1,0.5,0.9", "--std", 0.5])],
)
def test_picture_comes_out_as_it_went_in(onnxrun, dtype, shape, flags):
    noise().save("a.png")
    assert onnxrun(tiny.identity(dtype, shape), "-i", "a.png", "-o", "b.png", *flags).stderr == ""
    assert_array_equal(Image.open("b.png"), noise())


def test_outputs_that_are_not_pictures(onnxrun):
    np.save("x.npy", np.full((3, 4, 4), 200, "f4"))
    assert "clipped" in onnxrun(tiny.identity(), "-i", "x.npy", "-o", "y.png").stderr
    onnxrun("identity.onnx", "-i", "x=[1,2]", "-o", "z.png", expect=2)
    assert not Path("z.png").exists()


def test_heat_map_is_brighter_where_higher(onnxrun):
    np.save("x.npy", np.linspace(-3, 5, 32, dtype="f4").reshape(1, 1, 2, 16))
    onnxrun(tiny.identity(), "-i", "x.npy", "-o", "heat.png")
    brightness = np.asarray(Image.open("heat.png").convert("L"), int)
    assert brightness.shape == (2, 16) and (np.diff(brightness.ravel()) > 0).all()


def test_overlay_puts_heat_where_a_padded_map_has_it(onnxrun):
    density = np.zeros((1, 1, 8, 12), "f4")
    density[0, 0, 3, 7] = 1
    nodes = [
        tiny.node("Identity", ["map"], ["density"]),
        tiny.node("ReduceSum", ["map"], ["count"], keepdims=0),
    ]
    tiny.save("m.onnx", nodes, {"x": ("f4", None)}, {"count": None, "density": None}, {"map": density})
    Image.new("RGB", (140, 70), (40, 40, 40)).save("a.png")
    result = onnxrun("m.onnx", "-i", "a.png", "-o", "density=heat.png", "--overlay")
    assert result.stdout.splitlines()[0].split() == ["count", "float32[]", "1"]
    change = np.asarray(Image.open("heat.png"), int).sum(axis=2) - 120
    assert change.shape == (70, 140) and not change[:, :100].any()
    assert np.unravel_index(change.argmax(), change.shape) == (3 * 16 + 7, 7 * 16 + 7)
    onnxrun("m.onnx", "-i", "x=1", "-o", "density=heat.png", "--overlay", expect=2)


def test_jpeg_output_is_pillows(onnxrun):
    noise().save("a.png")
    noise().save("expected.jpg", quality=95)
    onnxrun(tiny.identity(), "-i", "a.png", "-o", "b.JPG")
    assert_array_equal(Image.open("b.JPG"), Image.open("expected.jpg"))


def test_a_tiff_of_integers_keeps_its_values_in_an_input_of_integers(onnxrun, as_read):
    values = np.int32([[1, 2], [-3, 4000]])
    Image.fromarray(values).save("a.tif")
    assert_array_equal(as_read("a.tif", dtype="i4", shape=["h", "w"]), values)
    Image.fromarray(np.float32([[0.2, 1]])).save("a.tif")
    assert "--scale" in onnxrun(tiny.identity("u1", ["h", "w"]), "-i", "a.tif", expect=4).stderr
    assert as_read("a.tif", "--scale", 255, dtype="u1", shape=["h", "w"]).tolist() == [[51, 255]]
