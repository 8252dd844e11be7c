"""DFT and STFT against NumPy."""

import numpy as np
import pytest
from onnx import helper
from support.cases import Cases, refusal


def parts(values):
    return np.stack([values.real, values.imag], -1) if np.iscomplexobj(values) else values[..., None]


def test_dft_of_every_kind_of_length(tmp_path):
    cases, random = Cases(tmp_path), np.random.default_rng(0)
    for length in (1, 2, 3, 8, 12, 31, 37, 74, 400, 1009, 2048):
        real = random.normal(size=(2, length, 3))
        signal = real + 1j * random.normal(size=real.shape)
        axis = np.int64(1)
        for size in (length, length + 3, (length + 1) // 2):
            for x, transform, attributes in [
                (signal, np.fft.fft, {}),
                (signal, np.fft.ifft, {"inverse": 1}),
                (real, np.fft.rfft, {"onesided": 1}),
                (signal, np.fft.irfft, {"onesided": 1, "inverse": 1}),
            ]:
                cases.add(
                    "DFT", [parts(x), np.int64(size), axis], [parts(transform(x, size, 1))], **attributes
                )
    cases.check(levels=["full"], rtol=1e-10, atol=1e-10)


def test_stft(tmp_path):
    cases, random = Cases(tmp_path), np.random.default_rng(0)
    real, window = random.normal(size=(2, 100)).astype(np.float32), np.hanning(20).astype(np.float32)
    for signal, onesided in ((real, 1), (real, 0), (real + 1j * real[::-1], 0)):
        frames = np.lib.stride_tricks.sliding_window_view(signal, 20, 1)[:, ::7]
        spectra = parts((np.fft.rfft if onesided else np.fft.fft)(frames * window))
        cases.add("STFT", [parts(signal), np.int64(7), window], [spectra], onesided=onesided)
        if signal is real:
            cases.add("STFT", [signal, np.int64(7), window, np.int64(20)], [spectra], onesided=onesided)
    cases.check()


@pytest.mark.parametrize(
    ("op", "scalars", "message"),
    [
        ("DFT", [0], "must be positive"),
        ("DFT", [4, -1], "cannot be transformed"),
        ("DFT", [1 << 40], "memory"),
        ("STFT", [0], "frame_step"),
        ("STFT", [1, None, 9], "does not fit"),
    ],
)
def test_refusals(tmp_path, op, scalars, message):
    x = np.ones((1, 8, 1), np.float32)
    assert message in refusal(Cases(tmp_path).add(op, [x, *scalars], [x]))


def test_negative_real_bins_have_a_positive_phase(tmp_path):
    """As exported from PyTorch, the phase is +pi only if the imaginary part is above zero."""
    nodes = [
        helper.make_node("STFT", ["x", "step", "", "step"], ["bins"]),
        helper.make_node("Sign", ["bins"], ["signs"]),
    ]
    cases, x = Cases(tmp_path), np.float32([[[-3], [1], [3], [-1]]])
    signs = np.float32([[[[-1, 1], [-1, 1]], [[1, 0], [1, 0]]]])
    cases.add_graph(nodes, {"x": x}, {"signs": signs}, {"step": np.int64(2)})
    cases.check()
