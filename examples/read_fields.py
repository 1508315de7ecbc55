"""Prints the mean concentration at each output of a Cahn-Hilliard run, however many there are.

usage: python examples/read_fields.py DIR
"""

import sys

import h5py

folder = sys.argv[1]
with h5py.File(f"{folder}/fields.h5") as index:
    times = index["time"][:]
for number, time in enumerate(times):
    with h5py.File(f"{folder}/fields/{number:05}.h5") as output:
        print(time, output["concentration"][:].mean())
