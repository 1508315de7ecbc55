"""quantile and label-sums, against NumPy and math.fsum."""

import math

import numpy as np
import pytest

FRACTIONS = [0, 0.001, 0.25, 0.5, 1 / 3, 0.999, 1]


@pytest.mark.parametrize("method", ["linear", "lower", "higher", "nearest", "midpoint"])
def test_quantiles_read_back_as_numpy_gives_them(volumes_anywhere, method):
    values = np.random.default_rng(1).normal(size=(6, 21, 30)).astype("f4")
    np.save("a.npy", values)
    rows = volumes_anywhere.table("quantile", "a.npy", "-q", *FRACTIONS, "--method", method.title())
    assert volumes_anywhere.header == ["quantile", "value"]
    truth = np.quantile(values.astype(float), FRACTIONS, method=method)
    assert np.array(rows, float).T.tolist() == [FRACTIONS, truth.tolist()]


def test_quantiles_keep_every_bit_of_an_integer(volumes_anywhere):
    np.save("a.npy", np.array([2**64 - 1, 3, 2**63 + 1], "u8"))
    rows = volumes_anywhere.table("quantile", "a.npy", "-q", "0.5,1", "--method", "lower")
    assert [int(row[1]) for row in rows] == [2**63 + 1, 2**64 - 1]


def test_nan_spreads_unless_skipped(volumes):
    np.save("a.npy", [3, 2, 1, np.nan])
    assert volumes.table("quantile", "a.npy", "-q", 0.5) == [["0.5", "nan"]]
    assert volumes.table("quantile", "a.npy", "-q", 0.5, "--skip-nan") == [["0.5", "2"]]


@pytest.mark.parametrize("fraction", ["50", "nan", "0,01", "-0.1"])
def test_bad_fraction(volumes, fraction):
    assert "from 0 to 1" in volumes.refusal("quantile", "a.npy", "-q", fraction)


@pytest.mark.parametrize(
    ("dtype", "names", "background"),
    [
        ("u1", [22, 98, 255], "0"),
        ("i8", [-(2**62), -1, 0, 7], "-1"),
        ("u8", [0, 5, 2**63 + 1], "None"),
        ("f4", [0, 3, 70000], "0"),
    ],
)
def test_sums_are_exact(volumes_anywhere, dtype, names, background):
    random = np.random.default_rng(2)
    labels = random.choice(np.array(names, dtype), (6, 21, 30))
    mass = random.normal(size=labels.shape) * 10.0 ** random.integers(-20, 20, labels.shape)
    hits = random.integers(0, 2**50, labels.shape)
    for name, values in {"labels": labels, "mass": mass, "hits": hits}.items():
        np.save(name, values)
    words = ["labels.npy", "mass.npy", "hits.npy", "--background", background]
    rows = volumes_anywhere.table("label-sums", *words)
    assert volumes_anywhere.header == ["label", "count", "sum_mass", "sum_hits"]
    cells = {name: labels == labels.dtype.type(name) for name in names if str(name) != background}
    assert [(int(a), int(b), float(c), int(d)) for a, b, c, d in rows] == [
        (name, at.sum(), math.fsum(mass[at]), hits[at].sum()) for name, at in cells.items()
    ]


def test_counts_alone_and_no_labels(volumes_anywhere):
    np.save("labels.npy", [0, 4, 4, 2])
    assert volumes_anywhere.table("label-sums", "labels.npy") == [["2", "1"], ["4", "2"]]
    assert volumes_anywhere.table("label-sums", "labels.npy", "labels.npy", "--crop", ":1") == []


def test_names_stay_text_and_distinct(volumes):
    names = ["=1+1.npy", '2024-01-02,"a";\nb.npy', "count.npy", "count.npy"]
    for name in names:
        np.save(name, [1])
    assert volumes.table("label-sums", "count.npy", *names) == [["1"] * 6]
    assert volumes.header[2:] == ["sum_=1+1", "sum_2024-01-02__a___b", "sum_count", "sum_count_4"]


def test_sums_that_cannot_be_given(volumes_anywhere):
    np.save("labels.npy", [1, 1])
    np.save("large.npy", [2**62, 2**62])
    np.save("longer.npy", [1, 0.5, 1])
    refusal = volumes_anywhere.refusal
    assert "does not fit in int64" in refusal("label-sums", "labels.npy", "large.npy")
    assert "has shape (3), but labels.npy has (2)" in refusal(
        "label-sums", "labels.npy", "longer.npy"
    )
    assert "holds 0.5 at (0, 0, 1), expected whole" in refusal("label-sums", "longer.npy")


def test_failing_output_is_an_error(volumes):
    np.save("a.npy", [1])
    with open("/dev/full", "w") as full:
        assert "No space left" in volumes.refusal("label-sums", "a.npy", stdout=full)
