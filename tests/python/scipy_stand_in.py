"""A pytest plugin that runs SciPy's tests of scipy.ndimage on gridwright.ndimage.

It keeps the tests that name one of our functions. What we do not support is a skip.
"""

import functools
import inspect
import re

import pytest
import scipy.ndimage
from gridwright import ndimage

NAMED = re.compile(rf"\b({'|'.join(ndimage.__all__)})\b")


def stand_in(name):
    @functools.wraps(getattr(scipy.ndimage, name))
    def call(*arguments, **keywords):
        try:
            return getattr(ndimage, name)(*arguments, **keywords)
        except NotImplementedError as error:
            pytest.skip(str(error))

    return call


def pytest_sessionstart():
    from scipy._lib._array_api import xp_capabilities_table

    for name in ndimage.__all__:
        theirs, ours = getattr(scipy.ndimage, name), stand_in(name)
        xp_capabilities_table[ours] = xp_capabilities_table[theirs]
        setattr(scipy.ndimage, name, ours)
    scipy.ndimage.sum = scipy.ndimage.sum_labels


def pytest_collection_modifyitems(items):
    source = functools.cache(inspect.getsource)
    items[:] = [each for each in items if NAMED.search(source(each.function) + each.name)]
