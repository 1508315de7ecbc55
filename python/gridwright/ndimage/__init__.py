"""Functions of `scipy.ndimage`, for NumPy, CuPy, PyTorch and JAX arrays of up to three axes.

They have SciPy's signatures, defaults, result types and numbering of labels. What they do not
support raises `NotImplementedError`.

>>> from gridwright import ndimage
>>> ndimage.label([1, 1, 0, 1])
(array([1, 1, 0, 2], dtype=int32), 2)
"""

from ._linear import (
    convolve,
    convolve1d,
    correlate,
    correlate1d,
    gaussian_filter,
    laplace,
    sobel,
    uniform_filter,
)
from ._measurements import (
    center_of_mass,
    find_objects,
    generate_binary_structure,
    label,
    maximum,
    mean,
    minimum,
    sum_labels,
)
from ._morphology import (
    binary_closing,
    binary_dilation,
    binary_erosion,
    binary_fill_holes,
    binary_opening,
    distance_transform_edt,
)
from ._ranks import maximum_filter, median_filter, minimum_filter

__all__ = [
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_fill_holes",
    "binary_opening",
    "center_of_mass",
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "distance_transform_edt",
    "find_objects",
    "gaussian_filter",
    "generate_binary_structure",
    "label",
    "laplace",
    "maximum",
    "maximum_filter",
    "mean",
    "median_filter",
    "minimum",
    "minimum_filter",
    "sobel",
    "sum_labels",
    "uniform_filter",
]
