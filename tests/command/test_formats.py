"""Volumes as other tools save them, whole and damaged."""

import os
import struct
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from conftest import COMMAND
from PIL import Image

SHAPE = (5, 19, 37)
CROP = ("--crop", "1:4,7:-1,15:35")


def sample(dtype, shape=SHAPE):
    random = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        return random.normal(size=shape).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, min(limits.max, 2**63 - 1), shape, dtype)


def save_tiff(name, values, **options):
    tifffile.imwrite(name, values, photometric="minisblack", **options)
    return name


def save_pages(name, pages, **options):
    pages[0].save(name, save_all=True, append_images=pages[1:], **options)
    return name


def save_slices(folder, values, pattern="slice_{}.tif", first=8):
    Path(folder).mkdir()
    for z, plane in enumerate(values):
        save_tiff(f"{folder}/{pattern.format(first + z)}", plane)
    return folder


def save_npy(name, values, **options):
    with open(name, "wb") as file:
        np.lib.format.write_array(file, values, **options)
    return name


def save_hdf5(name, values, file_options=None, **options):
    with h5py.File(name, "w", **(file_options or {})) as file:
        file.create_dataset("scan/grey", data=values, **options)
    return name


def set_tags(name, **values):
    with tifffile.TiffFile(name) as file:
        tags = {key: file.pages[0].tags[key] for key in values}
    data = bytearray(Path(name).read_bytes())
    for key, value in values.items():
        struct.pack_into("<HII", data, tags[key].offset + 2, 4, 1, value)
    Path(name).write_bytes(data)


def quantile_refusal(volumes, *words):
    return volumes.refusal("quantile", *words, "-q", "0.5")


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"])
def test_every_type_in_every_format(volumes, dtype):
    values = sample(dtype)
    swapped = values.astype(">" + dtype)
    values.tofile("little.raw")
    swapped.tofile("big.RAW")
    names = [
        save_tiff("little.tif", values),
        save_tiff("big.TIFF", values, byteorder=">", rowsperstrip=4),
        save_tiff("wide.btf", values, bigtiff=True, byteorder=">", compression="zlib"),
        save_tiff("tiled.tif", values, tile=(16, 16)),
        save_tiff("one page.tif", values, truncate=True),
        save_slices("slices", values),
        save_npy("c.npy", values),
        save_npy("fortran.NPY", np.asfortranarray(swapped), version=(2, 0)),
        save_npy("padded.npy", np.asfortranarray(values[None, ..., None])),
        save_hdf5("plain.h5", swapped),
        save_hdf5("chunks.hdf5", values[..., None], chunks=(2, 8, 8, 1), compression="gzip"),
        save_hdf5("matlab.mat", values, {"userblock_size": 512}) + ":/scan/grey",
        "little.raw",
        "big.RAW",
    ]
    raw = ("--shape", "5,19,37", "--dtype", f"{values.dtype.name},>{dtype}")
    volumes.assert_read_as(values, *names, *raw)
    volumes.assert_read_as(values, *names, *raw, *CROP)


def test_tiffs_of_imagej_and_pillow(volumes):
    values = sample("u1")
    pages = [Image.fromarray(plane) for plane in values]
    tifffile.imwrite("imagej.tif", values, imagej=True, byteorder=">", metadata={"axes": "ZYX"})
    tifffile.imwrite("long.tif", values, imagej=True, truncate=True, metadata={"axes": "ZYX"})
    tifffile.imwrite("palette.tif", values, colormap=sample("u2", (3, 256)), photometric="palette")
    tifffile.imwrite("white.tif", values, photometric="miniswhite")
    save_tiff("predicted.tif", values, compression="zlib", predictor=True, rowsperstrip=5)
    save_tiff("preview.tif", values)
    save_tiff("preview.tif", values[0, ::2, ::2], append=True, subfiletype=1)
    save_pages("lzw.tif", pages, compression="tiff_lzw")
    save_pages("packbits.tif", pages, compression="packbits")
    names = sorted(Path().glob("*.tif"))
    volumes.assert_read_as(values, *names)
    volumes.assert_read_as(values, *names, *CROP)


def test_blank_pages_compress_as_far_as_can_be(volumes):
    page = Image.new("L", (4096, 4096))
    names = [f"{scheme}.tif" for scheme in ["tiff_lzw", "tiff_adobe_deflate", "packbits"]]
    for name in names:
        page.save(name, compression=Path(name).stem, strip_size=1 << 24)
    page.convert("1").save("fax.tif", compression="group4", strip_size=1 << 24)
    rows = volumes.table("label-sums", *names, "fax.tif", "--background", "none", "--crop=-2:,:3")
    assert rows == [["0", "6", "0", "0", "0"]]


def test_any_byte_but_zero_in_a_mask_is_one(volumes):
    stored = np.array([0, 1, 255, 2, 0, 128], "u1").reshape(1, 2, 3)
    np.save("mask.npy", stored.view(bool))
    with h5py.File("mask.h5", "w") as file:
        file["mask"] = stored.view(bool)
    stored.tofile("mask.raw")
    for words in ["mask.npy"], ["mask.h5"], ["mask.raw", "--shape", "1,2,3", "--dtype", "bool"]:
        volumes.assert_read_as((stored != 0).astype("u1"), *words)


def test_booleans_and_half_precision(volumes):
    mask = sample("u1") > 99
    pages = [Image.fromarray(plane) for plane in mask]
    names = [
        save_tiff("bits.tif", mask),
        save_tiff("tiles.tif", mask, tile=(16, 16)),
        save_pages("fax.tif", pages, compression="group4"),
        save_npy("mask.npy", mask),
        save_hdf5("mask.h5", mask),
        save_hdf5("half.h5", mask.astype("f2")),
    ]
    volumes.assert_read_as(mask, *names, *CROP)


@pytest.mark.parametrize("bits", [4, 12])
def test_values_that_fill_no_whole_bytes(volumes, bits):
    values = sample("u2", (6, 7)) >> (16 - bits)
    rows = (values[..., None] >> np.arange(bits)[::-1] & 1).reshape(6, -1)
    save_tiff("narrow.tif", np.packbits(rows, axis=1), metadata=None)
    set_tags("narrow.tif", ImageWidth=7, BitsPerSample=bits)
    volumes.assert_read_as(values, "narrow.tif", "--crop", "1:,3:")


def test_an_image_has_two_axes(volumes):
    image = sample("u2", (19, 37))
    image.tofile("image.raw")
    names = [save_tiff("a.tif", image), save_npy("b.npy", np.asfortranarray(image))]
    names += [save_hdf5("c.h5", image), "image.raw", "--shape", "19,37", "--dtype", "uint16"]
    volumes.assert_read_as(image, *names, "--crop", "2:9,30:")


def test_long_runs_are_read_in_pieces(volumes):
    values = sample("u4", (3, 1200, 1500))
    save_npy("labels.npy", np.arange(values.size, dtype="u1").reshape(values.shape) % 7)
    rows = volumes.table(
        "label-sums", "labels.npy", save_npy("a.npy", values), save_hdf5("b.h5", values)
    )
    labels = np.load("labels.npy")
    sums = [str(values[labels == label].sum(dtype="u8")) for label in range(1, 7)]
    assert [row[2] for row in rows] == [row[3] for row in rows] == sums


def test_folder_passes_over_other_files_and_notes_a_gap(volumes):
    values = sample("u1")
    folder = Path(save_slices("scan 1.5", values, "Rock2_z{}.TIF"))
    for stray in ["Thumbs.db", "._Rock2_z8.TIF", "scan.log"]:
        (folder / stray).write_text("stray")
    (folder / "old.tif").mkdir()
    volumes.assert_read_as(values, f"{folder}/")
    assert "Note" not in volumes.notes
    (folder / "Rock2_z12.TIF").rename(folder / "rock2_z0100.tiff")
    volumes.assert_read_as(values, folder)
    assert "may lack slices between 'Rock2_z11.TIF' and 'rock2_z0100.tiff'" in volumes.notes
    volumes.table("quantile", folder.rename("two\nlines"), "-q", 1)
    assert "Note: two lines may lack" in volumes.notes


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("preview.tif", sample("u1")[0], "holds 'preview.tif' among slices named like"),
        ("slice_09.tif", sample("u1")[0], "name the same slice"),
        ("slice_10.tif", sample("u1")[0, 1:], "(18, 37) of uint8, but 'slice_8.tif' is (19, 37)"),
        ("slice_10.tif", sample("u2")[0], "unequal size or type"),
        ("slice_10.tif", sample("u1"), "is a stack of 5 slices"),
    ],
)
def test_folder_with_a_wrong_slice(volumes, name, values, words):
    save_slices("slices", sample("u1"))
    save_tiff(f"slices/{name}", values)
    assert words in quantile_refusal(volumes, "slices")


@pytest.mark.parametrize(
    ("name", "is_read"),
    [
        (lambda i: f"s_z{i // 2}_c{i % 2}", False),
        (lambda i: f"s_c{i // 3}_z{i % 3}", False),
        (lambda i: f"s_t{i // 5}_z{i % 5}", False),
        (lambda i: f"z{i / 4}", False),
        (lambda i: f"z{i / 4:.2f}", True),
        (lambda i: f"s_{i}_at_{7 * i % 5}", True),
        (lambda i: f"day{i // 4}_{i}", True),
    ],
)
def test_folder_in_which_several_numbers_vary(volumes, name, is_read):
    values = sample("u1", (6, 4, 5))
    Path("slices").mkdir()
    for i, plane in enumerate(values):
        save_tiff(f"slices/{name(i)}.tif", plane)
    if is_read:
        volumes.assert_read_as(values, "slices")
    assert "2 numbers vary" in (volumes.notes if is_read else quantile_refusal(volumes, "slices"))


@pytest.mark.parametrize(
    ("name", "start", "words"),
    [
        ("a.mhd", b"ObjectType = Image\nNDims = 3\n", "is a MetaImage file"),
        ("a.MHA", b"Comment = scan\nNDims = 3\n", "is a MetaImage file"),
        ("a.am", b"# AmiraMesh BINARY-LITTLE-ENDIAN 2.1\n", "is an Amira or Avizo file"),
        ("a.labels", b"# Avizo BINARY 3.0\n", "is an Amira or Avizo file"),
        ("a.nhdr", b"NRRD0004\n", "give the raw file that it describes"),
        ("a.img", bytes(344) + b"n+1\0", "is a NIfTI file"),
        ("a.rec", bytes(208) + b"MAP ", "is an MRC file"),
        ("IM0001", bytes(128) + b"DICM", "is a DICOM file"),
        ("a.nc", b"CDF\5", "`nccopy -k nc4` converts it"),
        ("a.vti", b'<VTKFile type="ImageData">', "is a VTK file"),
        ("a.xdmf", b"<Xdmf>", "give the HDF5 file that it names"),
    ],
)
def test_other_volume_formats_are_named(volumes, name, start, words):
    Path(name).write_bytes(start.ljust(1000, b"\0"))
    assert words in quantile_refusal(volumes, name)
    assert words in quantile_refusal(volumes, name, "--shape", "10,10,10", "--dtype", "uint8")


def test_other_formats_are_named(volumes):
    Path("slices").mkdir()
    image = Image.fromarray(sample("u1")[0])
    image.save("slices/0.png")
    assert "only files such as '0.png'" in quantile_refusal(volumes, "slices")
    Path("slices/zarr.json").touch()
    assert "is a Zarr or N5 store" in quantile_refusal(volumes, "slices")
    image.save("slices/1.tif", "PNG")
    assert "1.tif: is a PNG image, expected a TIFF" in quantile_refusal(volumes, "slices")
    assert "is a PNG image" in quantile_refusal(volumes, "slices/1.tif")
    np.savez("arrays.npz", sample("u1"))
    assert ".npz archive" in quantile_refusal(volumes, "arrays.npz")
    Path("empty.h5").touch()
    assert "is empty" in quantile_refusal(volumes, "empty.h5")
    assert "No such file" in quantile_refusal(volumes, "absent.tif")


def test_content_that_is_no_volume(volumes):
    values = sample("u1")
    tifffile.imwrite("colour.tif", values[..., :3], photometric="rgb")
    tifffile.imwrite("channels.tif", np.stack([values] * 2, 1), imagej=True)
    save_tiff("uneven.tif", values)
    save_tiff("uneven.tif", values[0, 1:], append=True)
    for name, words in [
        ("colour.tif", "3 samples for each pixel"),
        ("channels.tif", "channels 2, slices 5"),
        ("uneven.tif", "slice 5 is (18, 37) of uint8, but the first is (19, 37)"),
        (save_tiff("series.tif", np.stack([values] * 2)), "(2, 5, 19, 37), expected one to three"),
        (save_tiff("half.tif", values.astype("f2")), "16-bit floats"),
        (save_npy("none.npy", values[:0]), "holds no values"),
        (save_hdf5("complex.h5", values * 1j), "neither integers nor floats"),
        (save_hdf5("lzf.h5", values * 0, compression="lzf"), "needs the filter 'lzf'"),
    ]:
        assert words in quantile_refusal(volumes, name)


def test_dataset_must_be_named_among_several(volumes):
    with h5py.File(save_hdf5("a:b.h5", sample("u1")), "a") as file:
        file["time"] = [1.0]
    assert "holds scan/grey, time; name one" in quantile_refusal(volumes, "a:b.h5")
    assert "has no dataset 'scan'" in quantile_refusal(volumes, "a:b.h5:scan")
    volumes.assert_read_as(sample("u1"), "a:b.h5:scan/grey", "a:b.h5/scan/grey")


def test_cut_off_files(volumes):
    values = sample("u2")
    pages = [Image.fromarray(plane) for plane in values]
    names = [
        save_tiff("plain.tif", values),
        save_tiff("packed.tif", values, compression="zlib"),
        save_tiff("one page.tif", values, truncate=True),
        save_pages("pillow.tif", pages, compression="tiff_lzw"),
        save_npy("a.npy", values),
        save_hdf5("a.h5", values),
    ]
    for name in names:
        whole = Path(name).read_bytes()
        for length in [len(whole) // 2, len(whole) - 60]:
            Path(name).write_bytes(whole[:length])
            assert "cut off" in quantile_refusal(volumes, name, "--crop", ":1")


def test_cut_in_the_link_between_pages(volumes):
    pages = [Image.fromarray(plane) for plane in sample("u1")]
    name = save_pages("a.tif", pages, compression="tiff_lzw")
    with tifffile.TiffFile(name) as file:
        link = file.pages[2].offset + 2 + 12 * len(file.pages[2].tags)
    Path(name).write_bytes(Path(name).read_bytes()[: link + 2])
    assert "cut off" in quantile_refusal(volumes, name)


@pytest.mark.parametrize(("mode", "scheme"), [("1", "group3"), ("1", "group4"), ("L", "jpeg")])
def test_values_that_a_decoder_would_make_up(volumes, mode, scheme):
    Image.fromarray(sample("u1", (64, 64))).convert(mode).save("a.tif", compression=scheme)
    assert volumes.table("quantile", "a.tif", "-q", 0)
    with tifffile.TiffFile("a.tif") as file:
        (whole,) = file.pages[0].databytecounts
    set_tags("a.tif", StripByteCounts=whole // 2)
    assert "cut off or damaged" in quantile_refusal(volumes, "a.tif")


def test_many_small_chunks(volumes):
    values = sample("u1", (3, 5, 2100))
    save_hdf5("rows.h5", values, chunks=(2, 1, 2))
    save_hdf5("planes.h5", values[:, None], chunks=(1, 1, 2, 5))
    volumes.assert_read_as(values, "rows.h5", "planes.h5", "--crop", "1:,1:,3:")

    # In one read, HDF5 would take 2 GB for these chunks. The allowance is for ASan.
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", (600, 600), "u1", chunks=(1, 1))[0, 0] = 1
    words = [COMMAND, "quantile", "a.h5", "-q", "1", "--device", "cpu"]
    _, status, usage = os.wait4(subprocess.Popen(words).pid, 0)
    assert status == 0
    assert usage.ru_maxrss < 800_000


def test_absent_source_of_a_virtual_dataset_gets_a_note(volumes):
    Path("scan").mkdir()
    values = sample("u1")
    save_hdf5("scan/part.h5", values)
    layout = h5py.VirtualLayout(SHAPE, "u1")
    layout[:] = h5py.VirtualSource("part.h5", "scan/grey", SHAPE)
    with h5py.File("scan/all.h5", "w") as file:
        file.create_virtual_dataset("grey", layout)
    volumes.assert_read_as(values, "scan/all.h5", *CROP)
    assert "Note" not in volumes.notes
    words = "gradient", "scan/all.h5", "--solid", 0, "--out", "scan/part.h5"
    assert "is an input" in volumes.refusal(*words)
    Path("scan/part.h5").unlink()
    volumes.table("quantile", "scan/all.h5", "-q", 1)
    assert "takes values from scan/part.h5, which is not there" in volumes.notes


def test_page_with_more_rows_than_libtiff_can_count(volumes):
    save_tiff("a.tif", sample("u1")[0], metadata=None)
    set_tags("a.tif", ImageWidth=1, ImageLength=2**32 - 9)
    rows_per_strip, unknown = struct.pack("<HH", 278, 4), struct.pack("<HH", 65000, 4)
    Path("a.tif").write_bytes(Path("a.tif").read_bytes().replace(rows_per_strip, unknown))
    assert "do not hold all" in quantile_refusal(volumes, "a.tif", "--crop=:2,:1")


def test_headers_that_claim_too_much(volumes):
    huge = {"ImageWidth": 2**21, "ImageLength": 2**21, "RowsPerStrip": 2**21}
    set_tags(save_tiff("plain.tif", sample("u1")[0], metadata=None), **huge)
    assert "cut off" in quantile_refusal(volumes, "plain.tif")
    set_tags(save_tiff("packed.tif", sample("u1")[0], metadata=None, compression="zlib"), **huge)
    assert "cut off" in quantile_refusal(volumes, "packed.tif")
    for fax_jpeg_or_zstd in 4, 7, 50000:
        set_tags("packed.tif", Compression=fax_jpeg_or_zstd)
        assert "cut off" in quantile_refusal(volumes, "packed.tif", "--crop=:2,:2")
    for width, height in (5, 2**21), (2**23, 1000):
        set_tags("packed.tif", Compression=4, ImageWidth=width, ImageLength=height)
        assert "do not hold all" in quantile_refusal(volumes, "packed.tif", "--crop=-2:,:2")
    for shape, words in [((10**5,) * 3, "holds 0 values"), ((2**40,) * 3, "more than any file")]:
        with open("a.npy", "wb") as file:
            header = {"descr": "<f8", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
        assert words in quantile_refusal(volumes, "a.npy")
    save_hdf5("a.h5", None, shape=(10**5,) * 3, dtype="u2", chunks=(8, 8, 8), fillvalue=7)
    assert "GB is free; --crop" in quantile_refusal(volumes, "a.h5")
    assert volumes.table("quantile", "a.h5", "-q", 1, "--crop", "-9:,:9,:9") == [["1", "7"]]


@pytest.mark.parametrize(
    ("shape", "dtype", "crop"),
    [
        (["5x19x37"], "UInt16BE", ["[1:4, 7 : -1, 15:35]"]),
        (["5", "19", "37"], ">u2", ["1:4", "7:18", "15:35"]),
        (["(5, 19, 37)"], "u16be", ["1:4;7:18;-22:-2"]),
        (["5\u00d719\u00d737"], ">uint16", ["1:4x7:18x15:35"]),
    ],
)
def test_options_as_users_type_them(volumes, shape, dtype, crop):
    values = sample("u2")
    values.astype(">u2").tofile("ID.00000")
    words = ["--dtype", dtype, "--crop", *crop, "--shape", *shape, "-q", 0, "100%", "ID.00000"]
    part = values[1:4, 7:18, 15:35]
    assert volumes.table("quantile", *words) == [["0", str(part.min())], ["1", str(part.max())]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("a.raw --shape 5,19,36 --dtype uint8", "holds 3515 bytes, but shape (5, 19, 36) of uint8"),
        ("a.raw --shape 5,19,37 --dtype uint16", "takes 7030"),
        ("a.raw --shape 5,19,37", "give --shape Z,Y,X and --dtype"),
        ("a.raw --shape 5,-19,37 --dtype uint8", "whole numbers above 0"),
        ("a.raw --shape 5,19,37 --dtype u8", "--dtype is 'u8'"),
        ("a.raw --shape 5,19,37 --dtype uint8,int8", "one type, or one for each"),
        ("a.npy --shape 37,19,5", "are for raw files"),
        ("a.npy --crop :,:,0:38", "along x that is within 0:37"),
        ("a.npy --crop 3:3", "not empty"),
        ("a.npy --crop 0:4:2", "up to three ranges"),
        ("a.npy --crop 0,4,0,4", "up to three ranges"),
    ],
)
def test_bad_options(volumes, options, words):
    sample("u1").tofile("a.raw")
    save_npy("a.npy", sample("u1"))
    assert words in quantile_refusal(volumes, *options.split())


def test_a_padded_last_strip(volumes):
    values = np.arange(32 * 5, dtype="u1").reshape(32, 5) % 7 + 1
    name = save_tiff("a.tif", values, compression="zlib", rowsperstrip=16, metadata=None)
    set_tags(name, ImageLength=27)
    found = volumes.table("label-sums", name)
    assert found == volumes.table("label-sums", save_tiff("b.tif", values[:27]))
