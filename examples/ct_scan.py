"""From a greyscale CT scan to its porosity, its quantiles, and sums over each pore.

usage: python examples/ct_scan.py SCAN.tif THRESHOLD
Voxels at or below the threshold are pore. It needs tifffile and SciPy.
"""

import argparse

import gridwright as gw
import numpy as np
import tifffile
from scipy import ndimage

parser = argparse.ArgumentParser(description="Measures the pores of a CT scan.")
parser.add_argument("scan", help="a TIFF stack")
parser.add_argument("threshold", type=float, help="the lightest grey of a pore")
arguments = parser.parse_args()

grey = tifffile.imread(arguments.scan)  # (z, y, x)
is_pore = grey <= arguments.threshold
print(f"porosity: {gw.count(is_pore, True) / grey.size:.5f}")

fractions = [0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99]
print("grey quantiles:", *gw.quantile(grey, fractions, method="lower"))

# Pores are connected through faces. Each axis's index is a field that takes no memory.
labels, _ = ndimage.label(is_pore)
indices = np.broadcast_arrays(*np.indices(grey.shape, sparse=True))
pores, voxels, sums = gw.sum_by_label(labels, grey, *indices)
print(f"pores: {len(pores)}")
if len(pores) > 0:
    print(f"median voxels: {gw.median(voxels):g}")
    print("label,voxels,grey sum,centre (z y x)")
    for row in gw.topk(voxels, min(5, len(pores)))[1]:
        centre = " ".join(f"{total / voxels[row]:.1f}" for total in sums[row, 1:])
        print(f"{pores[row]},{voxels[row]},{sums[row, 0]},{centre}")
