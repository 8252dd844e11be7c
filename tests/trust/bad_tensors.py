"""Input files that must be refused. Each row is: the file's name, its contents, then words of the message."""

import io
import struct
import zipfile
import zlib

import numpy as np
from onnx import TensorProto
from PIL import Image


def npy(shape, descr="<f4", data=bytes(16)):
    header = f"{{'descr': {descr!r}, 'fortran_order': False, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\x02\x00" + struct.pack("<I", len(header)) + header + data


def npz(member, claimed_size=None):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", member)
        archive.filelist[0].file_size = claimed_size or len(member)
    return stream.getvalue()


def png(width, height, pixels=bytes(100)):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(pixels)) + chunk(b"IEND", b"")


def jpeg(claimed_side=64, progressive=False):
    stream = io.BytesIO()
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(stream, "JPEG", progressive=progressive)
    return stream.getvalue().replace(b"\x08\x00\x40\x00\x40", struct.pack(">BHH", 8, *[claimed_side] * 2), 1)


def saved(kind, **options):
    stream = io.BytesIO()
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(stream, kind, **options)
    return stream.getvalue()


def tiff(side):
    return saved("TIFF").replace(struct.pack("<HII", 4, 1, 64), struct.pack("<HII", 4, 1, side))


def wav(channels=1, rate=8000):
    layout = struct.pack("<IHHIIHH", 16, 1, channels, rate, 2 * rate, 2, 16)
    return b"RIFF\x34\0\0\0WAVEfmt " + layout + b"data\x10\0\0\0" + bytes(16)


def pb(**fields):
    return TensorProto(data_type=TensorProto.FLOAT, **fields).SerializeToString()


BAD_TENSORS = {
    "WebP cut short": ("x.webp", saved("WEBP")[:-200], "WebP"),
    "TIFF cut short": ("x.tif", saved("TIFF")[:-200], "TIFF"),
    "TIFF without its directory": ("x.tif", saved("TIFF", compression="tiff_lzw")[:-300], "TIFF"),
    "TIFF beyond the limit": ("x.tif", tiff(60_000), "limit"),
    "TIFF larger than its data": ("x.tif", tiff(10_000), "TIFF"),
    "BMP cut short": ("x.bmp", saved("BMP")[:-200], "BMP"),
    "BMP of a huge size": (
        "x.bmp",
        saved("BMP").replace(struct.pack("<2I", 64, 64), b"\0\0\0\x7f" * 2),
        "BMP",
    ),
    "PPM larger than its data": ("x.ppm", b"P6 60000 60000 255 abc", "PPM"),
    "PPM without a size": ("x.ppm", b"P6 #", "PPM"),
    "WAV cut in the header": ("x.wav", wav()[:30], "sound"),
    "WAV without channels": ("x.wav", wav(channels=0), "sound"),
    "WAV without a rate": ("x.wav", wav(rate=0), "sound"),
    "FLAC of noise": ("x.flac", b"fLaC" + bytes(range(256)), "sound"),
    "CSV with an open quote": ("x.csv", b'a,b\n1,"2\n3,4\n', "line 2", "never closed"),
    "CSV with a short row": ("x.csv", b"1,2\n3,4\n5\n6,7\n", "line 3"),
    "CSV with a word": ("x.csv", b"1,2\n3,four\n", "line 2", "four"),
    "CSV with two decimal marks": ("x.csv", b"1,5;2\n3.5;4\n", "decimal mark"),
    "CSV of a header alone": ("x.csv", b"a,b\n", "no rows"),
    "CSV of commas alone": ("x.csv", b"," * 1_000_000, "no rows"),
    "CSV that is not text": ("x.csv", bytes(range(256)), "not text"),
    "empty npy": ("x.npy", b"", "empty"),
    "npy that is text": ("x.npy", b"1, 2, 3\n"),
    "npy cut in the header": ("x.npy", npy((4,))[:30]),
    "npy cut in the data": ("x.npy", npy((1, 3, 2, 2))),
    "npy header longer than the file": ("x.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{"),
    "npy promises a terabyte": ("x.npy", npy((1, 3, 2**18, 2**18))),
    "npy size overflows": ("x.npy", npy((2**62, 4))),
    "npy size beyond 64 bits": ("x.npy", npy((10**30,))),
    "npy negative size": ("x.npy", npy((-1, -4))),
    "npy huge rank": ("x.npy", npy((1,) * 1000, data=bytes(4))),
    "npy deep header": ("x.npy", npy("(" * 100_000)),
    "npy of pickled objects": ("x.npy", npy((2,), "|O")),
    "npy of huge strings": ("x.npy", npy((2,), f"<U{2**61}")),
    "npy of endless empty strings": ("x.npy", npy((2**40,), "<U0", b"")),
    "npy of the wrong rank": ("x.npy", npy((4,)), "float32[1, 3, h, w]", "float32[4]"),
    "npz cut short": ("x.npz", npz(npy((1, 3, 1, 1), data=bytes(12)))[:60]),
    "npz member promises a terabyte": ("x.npz", npz(npy((1, 3, 2**18, 2**18)))),
    "npz directory promises a terabyte": ("x.npz", npz(npy((1, 3, 2**18, 2**18)), claimed_size=2**40)),
    "npz expands beyond its directory": ("x.npz", npz(npy((1, 3, 999, 999), data=bytes(12 * 999**2)), 200)),
    "pb promises a terabyte": ("x.pb", pb(dims=[1, 3, 2**18, 2**18], raw_data=bytes(16)), "data holds 16"),
    "pb cut short": ("x.pb", pb(dims=[4], raw_data=bytes(16))[:-3], "damaged"),
    "pb with external data": ("x.pb", pb(dims=[4], data_location="EXTERNAL"), "external"),
    "png beyond the pixel limit": ("x.png", png(100_000, 100_000), "pixels"),
    "png promises more than it holds": ("x.png", png(16_000, 16_000)),
    "png cut short": ("x.png", png(5, 5, bytes(80))[:45]),
    "jpeg beyond the pixel limit": ("x.jpg", jpeg(65_000), "pixels"),
    "jpeg promises more than it holds": ("x.jpg", jpeg(16_000)),
    "progressive jpeg promises more than it holds": ("x.jpg", jpeg(16_000, progressive=True)),
    "jpeg cut short": ("x.jpg", jpeg()[:1500]),
    "web page as a jpeg": ("x.jpg", b"<!DOCTYPE html><html></html>"),
}
