"""Writes a noisy grey volume that looks like a scan of sandstone, for those with no scan at hand.

usage: python examples/make_rock.py ROCK.npy
"""

import sys

import gridwright as gw
import numpy as np
from gridwright import ndimage

random = np.random.default_rng(0)
grains = ndimage.gaussian_filter(random.normal(size=(96, 160, 160)), 2.5)
is_pore = grains < gw.quantile(grains, 0.22)
grey = np.where(is_pore, 60, 170) + random.normal(0, 25, grains.shape)
np.save(sys.argv[1], grey.clip(0, 255).astype(np.uint8))
