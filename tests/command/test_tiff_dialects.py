"""TIFF files whose writers say what their pages and values are."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile

VALUES = np.arange(6 * 4 * 5, dtype="u1").reshape(6, 4, 5)
GREY = {"photometric": "minisblack"}


def save(values=VALUES, name="a.tif", **options):
    """With only the description and tags that are passed."""
    tifffile.imwrite(name, values, **{"metadata": None, **GREY, **options})
    return name


def ome(*images, root=""):
    body = "".join(
        f"<Image><Pixels PhysicalSizeZ='1' {sizes}>{blocks}</Pixels></Image>"
        for sizes, blocks in images
    )
    return f"<?xml version='1.0'?><!-- SizeC=\"9\" --><OME {root}>{body}</OME>"


def refusal(volumes, name):
    return volumes.refusal("quantile", name, "-q", 1)


def notes(volumes, name, values=VALUES):
    volumes.assert_read_as(values, name)
    return "\n".join(line for line in volumes.notes.splitlines() if line.startswith("Note"))


@pytest.mark.parametrize(
    "description",
    [
        ome(('SizeC="2" SizeZ="3"', "<TiffData/>")),
        ome(("SizeT = '2'\nSizeZ = '3'", "")),
        '<o:OME xmlns:o="a"><o:Image><o:Pixels SizeT="3" SizeC="2"/></o:Image></o:OME>',
        "ImageJ=1.54\r\nimages=6\r\nslices=3\r\nframes=2\r\n",
        "SCIFIO=0.4\nimages=6\nchannels=2\nslices=3\n",
        "state.configName=''\rstate.acq.numberOfChannelsSave=2\r",
    ],
)
def test_hyperstacks_are_refused(volumes, description):
    assert "is a hyperstack" in refusal(volumes, save(description=description))


@pytest.mark.parametrize("description", ['{"shape":[2,3,4,5],"a":NaN}', "shape=(2, 3, 4, 5)"])
def test_four_axes_are_refused(volumes, description):
    assert "(2, 3, 4, 5), expected one to three" in refusal(volumes, save(description=description))


@pytest.mark.parametrize("dialect", [{"ome": True}, {"imagej": True}, {}])
@pytest.mark.parametrize(("axis", "words"), [("Z", ""), ("T", "6 times"), ("C", "6 channels")])
def test_planes_along_another_axis_get_a_note(volumes, dialect, axis, words):
    said = notes(volumes, save(metadata={"axes": axis + "YX"}, **dialect))
    assert words in said if words else not said


@pytest.mark.parametrize(("axis", "is_noted"), [("E", True), ("R", True), ("Q", False)])
def test_planes_along_a_rarer_axis_get_a_note(volumes, axis, is_noted):
    assert (f"axis '{axis}'" in notes(volumes, save(metadata={"axes": axis + "YX"}))) == is_noted


def test_a_page_may_lie_along_any_axes(volumes):
    assert not notes(volumes, save(metadata={"axes": "ZTX"}))


def test_several_images(volumes):
    def save_parts(parts, options=(), **dialect):
        with tifffile.TiffWriter("a.tif", **dialect) as file:
            for part in parts:
                file.write(part, **GREY, **dict(options))
        return "a.tif"

    halves = VALUES[:3], VALUES[3:]
    for parts in halves, VALUES[:2]:
        assert "holds 2 OME images" in refusal(volumes, save_parts(parts, ome=True))
    assert "several series" in notes(volumes, save_parts(halves))
    assert "several series" in notes(volumes, save_parts([VALUES[0], VALUES[1:]]))
    assert "several series" in refusal(volumes, save_parts(halves, {"truncate": True}))
    assert not notes(volumes, save_parts(VALUES))
    copied = {"metadata": None, "description": '{"shape": [6, 4, 5]}'}
    assert not notes(volumes, save_parts(VALUES, copied))
    more = save(description="ImageJ=1.54\nimages=3\nslices=3\n")
    assert "has 6 pages, but describes 3 planes" in notes(volumes, more)


def test_ome_pages_in_any_order(volumes):
    order = [4, 5, 0, 3, 1, 2]
    blocks = "".join(f'<TiffData IFD="{page}" FirstZ="{z}"/>' for page, z in enumerate(order))
    assert not notes(volumes, save(VALUES[order], description=ome(('SizeZ="6"', blocks))))


def test_ome_sets_of_files(volumes):
    def block(z, count=1):
        other = f'<UUID FileName="{z}.tif">urn:uuid:{z}</UUID>'
        return f'<TiffData FirstZ="{z}" PlaneCount="{count}">{other}</TiffData>'

    Path("set").mkdir()
    image = 'SizeZ="6"', "".join(map(block, range(6)))
    for z, plane in enumerate(VALUES):
        save(plane, f"set/{z}.tif", description=ome(image, root=f'UUID="urn:uuid:{z}"'))
    assert not notes(volumes, "set")
    assert "describes 6 planes" in notes(volumes, "set/2.tif", VALUES[2])
    positions = ('SizeZ="6"', block(0, 6)), ('SizeZ="2" SizeC="2"', block(1, 4))
    assert not notes(volumes, save(description=ome(*positions, root='UUID="urn:uuid:0"')))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"description": '<OME><BinaryOnly MetadataFile="a.ome"/></OME>'}, "metadata to 'a.ome'"),
        ({"description": '<OME><A><ModuloAlongT End="2"/></A></OME>'}, "Modulo"),
        ({"description": "<OME><Image></OME>"}, "damaged OME metadata"),
        ({"software": "SI.hChannels.channelSave = 1"}, "written by ScanImage"),
        ({"extratags": [(34362, "d", 8, [0] * 8, False)]}, "written by Olympus FluoView"),
        ({"subfiletype": 1}, "marks 6 of its pages as previews"),
    ],
)
def test_pages_that_may_be_no_stack_get_a_note(volumes, options, words):
    assert words in notes(volumes, save(**options))


def test_scanimage_channels(volumes):
    settings = "SI.LINE_FORMAT_VERSION = 1\nSI.hChannels.channelSave = [1;2]\n"
    assert "channels 2, slices 3" in refusal(volumes, save(software=settings))


@pytest.mark.parametrize(("step", "words"), [(1, ""), (0, "6 times")])
def test_metamorph_stack_behind_one_page(volumes, step, words):
    tag = 33629, "2I", 6, [step, 1, 0, 1, 0, 1] * 2, True
    save(VALUES[0], "a.stk", extratags=[tag])
    with open("a.stk", "ab") as file:
        file.write(VALUES[1:].tobytes())
    said = notes(volumes, "a.stk")
    assert words in said if words else not said


def test_zeiss_lsm(volumes):
    def save_lsm(slices, times):
        header = struct.pack("<7I", 0x400494C, 512, 5, 4, slices, 1, times).ljust(512, b"\0")
        return save(name="a.lsm", extratags=[(34412, "B", 512, header, True)])

    assert not notes(volumes, save_lsm(6, 1))
    assert "slices 3, frames 2" in refusal(volumes, save_lsm(3, 2))
    assert "describes 3 planes" in notes(volumes, save_lsm(3, 1))


def test_micro_manager(volumes):
    def save_pages(place):
        with tifffile.TiffWriter("a.tif") as file:
            for i, plane in enumerate(VALUES):
                tag = 51123, "s", 0, json.dumps(place(i)), False
                file.write(plane, metadata=None, extratags=[tag])
        return "a.tif"

    assert not notes(volumes, save_pages(lambda i: {"SliceIndex": i, "FrameIndex": 0}))
    assert "differ in position" in notes(volumes, save_pages(lambda i: {"PositionIndex": i}))
    name = save_pages(lambda i: {"SliceIndex": i // 2, "ChannelIndex": i % 2})
    assert "hyperstack (channel 2, z 3)" in refusal(volumes, name)
    name = save_pages(lambda i: {"Axes": {"z": i % 3, "row": i // 3}})
    assert "hyperstack (row 2, z 3)" in refusal(volumes, name)


def test_subifds(volumes):
    def save_tree(pages, children, page_kind=0):
        with tifffile.TiffWriter("a.tif") as file:
            file.write(pages, subifds=1, subfiletype=page_kind, metadata=None, **GREY)
            file.write(children, subfiletype=1 - page_kind, metadata=None, **GREY)
        return "a.tif"

    small = VALUES[:, ::2, ::2]
    assert not notes(volumes, save_tree(VALUES, small))
    assert "SubIFDs, which were not read" in notes(volumes, save_tree(VALUES, VALUES + 1))
    assert "its image in a SubIFD" in refusal(volumes, save_tree(small, VALUES, 1))


def test_a_mask_is_no_slice(volumes):
    save(np.ones((4, 5), bool), save(), append=True, subfiletype=4, photometric="mask")
    assert "a transparency mask" in notes(volumes, "a.tif")
    assert not notes(volumes, save(VALUES > 9, subfiletype=4, photometric="mask"), VALUES > 9)


GDAL = '<GDALMetadata><Item role="offset">0</Item><Item role="scale">0.5</Item></GDALMetadata>'


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"photometric": "miniswhite"}, "0 as white (MinIsWhite)"),
        ({"photometric": "palette", "colormap": np.ones((3, 256), "u2")}, "a palette"),
        ({"extratags": [(274, "H", 1, 4, False)]}, "a flip or rotation (Orientation 4)"),
        ({"extratags": [(42113, "s", 0, "255", False)]}, "GDAL_NODATA = 255"),
        ({"extratags": [(42112, "s", 0, GDAL, False)]}, "a GDAL scale of 0.5"),
        (
            {"description": "ImageJ=1.54\ncf=0\nc0=-32768.0\nc1=1.0\n"},
            "an ImageJ calibration (cf = 0, c0 = -32768.0, c1 = 1.0)",
        ),
    ],
)
def test_marks_on_values_get_a_note(volumes, options, words):
    Path("slices").mkdir()
    for z, plane in enumerate(VALUES):
        save(plane, f"slices/{z}.tif", **(options if z > 1 else {}))
    for name in save(**options), "slices":
        assert notes(volumes, name).count(f"has {words};") == 1


def test_a_mark_on_a_stack_behind_one_page(volumes):
    name = save(imagej=True, truncate=True, metadata={"axes": "ZYX", "cf": 0, "c0": 5, "c1": 2})
    assert "ImageJ calibration" in notes(volumes, name)
