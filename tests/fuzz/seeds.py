"""Writes a fuzz target's first inputs into the folder argv[2], and its other files into this."""

import io
import sys
from pathlib import Path

import h5py
import numpy as np
import tifffile
from PIL import Image

VOLUME = np.arange(2 * 18 * 5).reshape(2, 18, 5)
OME = '<OME><Image><Pixels SizeZ="2"><TiffData FirstZ="1"/></Pixels></Image></OME>'


def saved(write, *values, **options):
    file = io.BytesIO()
    write(file, *values, **options)
    return file.getvalue()


def packed():
    for dtype in "?", "u1", ">i2", "<f4", ">f8":
        for values in VOLUME[:, :3], VOLUME[0].T, VOLUME[None, :, :2]:
            yield saved(np.save, values.astype(dtype))
        yield f"2,3,5\n{dtype}\n".encode() + VOLUME[:, :3].astype(dtype).tobytes()


def tiff():
    for dtype, options in [
        ("?", {}),
        ("u1", {"imagej": True}),
        (">u2", {"imagej": True, "truncate": True}),
        ("u1", {"truncate": True}),
        ("u1", {"ome": True}),
        ("u1", {"description": OME, "metadata": None}),
        ("u1", {"extratags": [(51123, "s", 0, '{"SliceIndex": 0, "Axes": {"z": 1}}', False)]}),
        ("u1", {"extratags": [(33629, "2I", 2, [1] * 4, True), (34412, "B", 28, bytes(28), True)]}),
        ("u1", {"extratags": [(42112, "s", 0, '<a><b role="scale">2</b></a>', False)]}),
        ("i2", {"bigtiff": True, "rowsperstrip": 4}),
        ("u1", {"tile": (16, 16), "compression": "zlib", "predictor": True}),
        ("f4", {"compression": "lzma"}),
    ]:
        yield saved(tifffile.imwrite, VOLUME.astype(dtype), photometric="minisblack", **options)
    grey = Image.fromarray(VOLUME[0].astype("u1"))
    for compression in "tiff_lzw", "packbits", "jpeg", "zstd", "group3", "group4":
        image = grey.convert("1") if compression.startswith("group") else grey
        yield saved(image.save, "TIFF", compression=compression)


def case():
    for file in sorted((Path(__file__).parents[2] / "examples").glob("*.toml")):
        for settings in b"", b"\0output.every=25\0time.step=", b"\0start.file=c.npy\0time.end=1e-3":
            yield bytes([b"[fields." in file.read_bytes()]) + file.read_bytes() + settings


def options():
    values = VOLUME.astype("u2")
    np.save("a.npy", values)
    values.tofile("a.raw")
    tifffile.imwrite("slice.tif", values[0])
    tifffile.imwrite("stack.tif", values)
    with h5py.File("a:b.h5", "w") as file:
        file["g/a"] = file["c:d"] = values
    for name in "a.npy", "a.raw", "slice.tif", "stack.tif", "a:b.h5:g/a", "a:b.h5/c:d", "slices":
        for raw in ("", ""), ("2x18x5", "uint16be"):
            texts = "0.5 99.9%", *raw, "0:1,:,-3:", name, "s_09.tif", "s_10.tif", "s_12.tiff"
            yield "\0".join(texts).encode()


def hdf5():
    for storage in range(8):
        yield bytes([0, 1, 0, storage, 0, 3, 2, 3, 4, storage, 1, 1, 1, 200, *range(100)])


def formula():
    yield b"u + k * (log(u) * v)[0, 1] - (u^3 - u)[-1, 0][1, 1] // 2.5e-1 % x"
    yield b"clip(v[1], 0, pi) if 0 < u <= 1 and not v or ~(k != 1e-50) else max(erf(u)[2], +x)"
    walls = b"bounded -1 0 4607182418800017408 0 0 4607182418800017408 4 2 5 2 0 1 1 3"
    yield b"1 2 1 1\nfield 0 0\nshift 0 1 0 0\nparameter 0 0\nadd 0 1\n" + walls + b"\nresult 4"


def checkpoint():
    yield bytes(128)


for number, seed in enumerate(globals()[sys.argv[1]]()):
    Path(sys.argv[2], f"seed-{number}").write_bytes(seed)
