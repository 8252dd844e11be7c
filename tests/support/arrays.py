"""Arrays for operators that only move elements, and so must be exact for every type."""

import ml_dtypes
import numpy as np

# Every element size, and the types that are stored unusually.
DTYPES = [np.float32, np.int64, np.float16, np.uint8, np.bool_, np.float64, ml_dtypes.bfloat16, object]


def ints(*values):
    return np.array(values, np.int64)


def sample(rng, shape, dtype=None):
    """Random elements, of a random type unless one is given."""
    dtype = dtype or DTYPES[rng.integers(len(DTYPES))]
    values = np.asarray(rng.integers(-120, 120, shape))
    if dtype is object:
        return values.astype(str).astype(object)
    return np.asarray(values > 0) if dtype is np.bool_ else values.astype(dtype)


def random_shape(rng, least_rank=1, least_size=1):
    return [int(size) for size in rng.integers(least_size, 6, rng.integers(least_rank, 5))]


def blank(dtype):
    """What ONNX fills with by default."""
    return "" if dtype == np.dtype(object) else 0
