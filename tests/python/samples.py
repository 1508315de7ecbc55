"""Strategies for arrays with ties, extremes and special values, and for their axes."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, valid_tuple_axes

DTYPES = ["f4", "f8", "f4", "f8", "?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]


@st.composite
def arrays(draw, infinite=True):
    shape = draw(array_shapes(max_dims=5, max_side=5) | array_shapes(max_dims=2, max_side=300))
    dtype, rng = (
        np.dtype(draw(st.sampled_from(DTYPES))),
        np.random.default_rng(draw(st.integers(0, 99))),
    )
    if dtype.kind == "f":
        special = [0.0, -0.0, np.nan, -np.nan] + [np.inf, -np.inf] * infinite
        pool = np.append(rng.normal(size=20), special[: draw(st.integers(0, 6))])
    elif dtype.kind == "b":
        pool = np.array([False, True])
    else:
        pool = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, 20, dtype, endpoint=True)
    return rng.choice(pool, shape).astype(dtype)


def one_axis(a):
    return st.none() | st.integers(-a.ndim, a.ndim - 1)


def axes(a):
    return one_axis(a) | valid_tuple_axes(a.ndim, min_size=1)
