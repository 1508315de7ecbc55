"""`gridwright phase-field`: the examples against their known values, and a case's options."""

import csv

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image

TIMES = [0, 0.01, 1, 5, 10, 20, 50, 100, 200, 500, 1000]
# These grids by Heun's method, converged in time to one part in a million.
# fmt: off
ENERGIES = {
    "1c": [31.8833, 31.8831, 31.8599, 31.6127, 29.3109, 21.2680, 17.8199, 14.2421, 11.5752, 9.3942,
           8.5798],
    "2a": [9108.39, 6184.81, 3491.03, 2717.41, 1998.39, 1262.59, 1057.44, 959.29, 858.89, 736.57,
           633.88],
    "2b": [9023.06, 6151.15, 3497.33, 2792.15, 2153.59, 1427.00, 957.05, 824.19, 785.79, 653.97,
           596.92],
}
# fmt: on


@pytest.fixture
def example(model_anywhere, examples):
    def solve(name, *settings, folder="out"):
        run = model_anywhere.beside(folder)
        run.case = examples / f"{name}.toml"
        run.solve("output.pictures=false", *settings)
        return run

    return solve


def means(run):
    with open(run.out / "means.csv") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, np.array(rows, float).T, strict=True))


@pytest.mark.parametrize(
    ("name", "end", "step", "tolerance"),
    [
        ("1c", 1000, "", 0.003),
        ("1c", 20, 0.05, 0.001),
        ("2a", 50, "", 0.005),
        ("2b", 50, "", 0.005),
        ("2b", 5, 0.002, 0.001),
    ],
)
def test_pfhub_energies(example, name, end, step, tolerance):
    run = example(f"pfhub-{name}", f"time.end={end}", f"time.step={step}")
    found = dict(run.energies())
    for time, known in zip(TIMES[: TIMES.index(end) + 1], ENERGIES[name], strict=False):
        assert found[time] == pytest.approx(known, rel=tolerance), time
    assert np.diff(run.energies()[:, 1]).max() <= 0
    assert np.ptp(means(run)["c"]) < 1e-13


def test_pfhub_7a_is_of_second_order(example):
    def field(rows, step):
        shape, name = f"grid.shape=[{rows},{2 * rows}]", f"{rows}-{step}"
        return example("pfhub-7a", shape, f"time.step={step}", folder=name).fields("eta")[1][-1]

    def error(rows):
        y, x = (np.mgrid[:rows, : 2 * rows] + 0.5) / (2 * rows)
        alpha = 0.25 + 0.06 * np.sin(8 * np.pi * x) + 0.03 * np.cos(22 * np.pi * x)
        exact = (1 - np.tanh((y - alpha) / np.sqrt(0.0008))) / 2
        return np.sqrt(np.mean((field(rows, 0.01) - exact) ** 2))

    assert np.log2(error(100) / error(200)) == pytest.approx(2, abs=0.2)
    coarse, middle, fine = (field(50, step) for step in (0.04, 0.02, 0.01))
    order = np.log2(np.linalg.norm(coarse - middle) / np.linalg.norm(middle - fine))
    assert order == pytest.approx(2, abs=0.2)


def test_pfhub_8a_approaches_the_radial_solution(example):
    def errors(cells):
        run = example("pfhub-8a", f"grid.shape=[{cells},{cells}]", folder=str(cells))
        return run.fields("phi")[1].mean(axis=(1, 2))[[1, 2, 4]] / [0.009434, 0.01538, 0.0962] - 1

    coarse, fine = np.abs(errors(200)), np.abs(errors(400))
    assert (fine < coarse / 3).all() and fine.max() < 0.025
    small = example("pfhub-8a", "constants.r0=4.95", "time.end=100")
    assert means(small)["phi"][-1] < 1e-6


@pytest.mark.parametrize("angle", [45, 60, 120])
def test_a_droplet_meets_its_wall_at_youngs_angle(example, angle):
    c = example("droplet", f"constants.angle={angle}").fields("c")[1][-1]
    # A circle through the places where the columns change sign, away from the wall.
    rows, columns = np.nonzero(c[4:-1] * c[5:] < 0)
    low, high = c[rows + 4, columns], c[rows + 5, columns]
    y, x = rows + 4.5 + low / (low - high), columns + 0.5
    a, b, rest = np.linalg.lstsq(np.c_[2 * x, 2 * y, x * 0 + 1], x**2 + y**2, rcond=None)[0]
    assert np.degrees(np.arccos(-b / np.sqrt(rest + a**2 + b**2))) == pytest.approx(angle, abs=2)


def test_a_blend_separates_towards_its_binodal(example):
    small = ["grid.shape=[48,48]", "grid.length=[48.0,48.0]", "time.end=10000"]
    times, c = example("flory-huggins", *small).fields("c")
    np.testing.assert_allclose(times, [0, *np.logspace(2, 4, 7)], rtol=1e-5)
    # log(c / (1 - c)) = 2.5 (2 c - 1) there. A droplet's curvature shifts both phases a little.
    assert [c[-1].min(), c[-1].max()] == pytest.approx([0.1448, 0.8552], abs=0.03)


@pytest.mark.parametrize(
    "settings", [[], ["time.step=0.05"], ["grid.mask='x + y > 9'"], ["model.temperature=1e-4"]]
)
def test_resumes_to_the_same_bits(model_anywhere, settings):
    whole = model_anywhere.beside("whole")
    whole.solve(*settings)
    model_anywhere.solve(*settings, "time.end=3")
    assert "from t = 3 to 8" in model_anywhere.solve(*settings, resume=True)
    model_anywhere.assert_same_as(whole)
    assert (whole.out / "means.csv").read_text() == (model_anywhere.out / "means.csv").read_text()


def test_a_folder_has_each_field(model):
    model.solve()
    with h5py.File(model.out / "fields.h5") as file:
        assert set(file) == {"time", "c", "eta"}
        assert file["eta"].shape == (4, 12, 14)
        assert means(model)["eta"][-1] == pytest.approx(file["eta"][-1].mean())
    assert list(means(model)) == ["time", "step", "c", "eta"]
    assert Image.open(model.out / "pictures/eta-00003.png").size[0] > 0
    assert (model.out / "fields.xdmf").read_text().count('Name="eta"') == 4
    assert "model.energy" in model.refusal("model.energy='c^2'", resume=True)


@pytest.mark.parametrize("kind", ["run", "model"])
def test_starts_from_an_earlier_output_with_new_parameters(request, kind):
    earlier = request.getfixturevalue(kind)
    earlier.solve()
    times, fields = earlier.fields()
    changed = "model.mobility=1" if kind == "run" else "fields.c.mobility=1"
    for number, (source, at) in enumerate(
        [(earlier.out, -1), (earlier.out / "fields/00002.h5", 2)]
    ):
        later = earlier.beside(f"later{number}")
        later.flags = ["--from", source, "--no-pictures"]
        later.solve(changed, "time.end=30")
        assert later.fields()[0][[0, -1]].tolist() == [times[at], 30]
        np.testing.assert_array_equal(later.fields()[1][0], fields[at])
        assert not list(later.out.rglob("*.png"))
    assert "time.end" in earlier.beside("early").refusal(f"start.run='{earlier.out}'", "time.end=2")


def test_an_earlier_run_has_no_start_for_cells_outside_its_mask(model):
    model.solve("grid.mask='x < 9'", "time.end=1")
    later = model.beside("later")
    assert "outside its run's mask" in later.refusal(f"start.run='{model.out}'")
    later.solve(f"start.run='{model.out}'", "grid.mask='x < 7'")
    np.testing.assert_array_equal(later.fields()[1][0, :, :7], model.fields()[1][-1, :, :7])


def test_cahn_hilliard_has_logarithmic_outputs_and_means(run):
    run.solve("output.times=", "output.first=0.1", "output.per_decade=1")
    assert run.fields()[0].tolist() == [0, 0.1, 1, 10, 20]
    assert means(run)["concentration"] == pytest.approx(run.fields()[1][0].mean(), abs=1e-14)


def test_a_mask_comes_from_a_scan(model):
    scan = np.random.default_rng(0).choice(np.uint8([0, 1, 2]), (20, 14), p=[0.2, 0.4, 0.4])
    Image.fromarray(scan).save(model.home / "scan.tif")
    scan[:12].tofile(model.home / "scan.raw")
    cropped = ["grid.mask_file='scan.tif'", "grid.mask_crop='3:15,:'"]
    for number, (settings, inside) in enumerate(
        [
            (cropped, scan[3:15] != 0),
            ([*cropped, "grid.mask_values=[0,2]"], scan[3:15] != 1),
            (["grid.mask_file='scan.raw'", "grid.mask_dtype='uint8'"], scan[:12] != 0),
        ]
    ):
        run = model.beside(str(number))
        run.solve(*settings)
        np.testing.assert_array_equal(run.fields()[1][-1] != 0, inside)
    assert "shape" in model.refusal(cropped[0])


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("model.energy='c + zeta'", "zeta"),
        ("model.energy='log(c - 0.5)'", "the energy is not finite at the start"),
        ("fields.c.mobility='x - 3'", "the mobility of c is negative"),
        ("grid.mask='x < 0'", "the mask is empty"),
        ("fields.y.start=1", "coordinate"),
        ("fields.time.start=1", "time"),
        ("fields.c.mobilty=1", "expected one of conserved, kappa, mobility"),
        ("fields.eta.start='c'", "fields.eta.start"),
        ("walls.x_low.energy='c'", "periodic"),
        ("walls.z_low.energy='c'", "z_low"),
        ("constants.c=1", "constants.c"),
        ("definitions.a='a + 1'", "definitions.a"),
        ("grid.mask='hypot(x, y) - 4'", "expected a condition"),
        ("grid.mask='x < 4 and t < 1'", "a mask cannot move"),
        ("grid.mask='scan.tif'", "a file goes in grid.mask_file"),
        ("fields.eta.start='eta0.npy'", "a file goes in fields.eta.start_file"),
        ("fields.eta.source='max(0, 0,5)'", "a comma lies between digits"),
        ("model.energy='c * ln(c)'", "the natural logarithm is log"),
        ("model.energy='c[0, 1] * c'", "model.energy has a square bracket"),
        ("fields.c.mean='0.25'", "without quotes"),
        ("output.first=1", "needs output.per_decade"),
    ],
)
def test_bad_cases_get_one_line_and_no_folder(model, setting, words):
    assert words in model.refusal(setting)
    assert not model.out.exists()


@pytest.mark.parametrize(
    ("clean", "typed", "words"),
    [
        ("kappa = 0.5", "kappa = 1/2", "goes in quotes"),
        ('["no-flux", "periodic"]', "[no-flux, periodic]", "goes in quotes"),
        ("conserved = true", "conserved = True", "lower case"),
        ("20 * c * (1 - c)", "20 * c\n * (1 - c)", 'between """ and """'),
        ("mean = 0.5", r'start_file = "C:\Users\c.npy"', "forward slashes"),
        ("[grid]", "[[grid]]", "single brackets"),
        ("[time]", "[fields.phi]\n[time]", "[fields.phi] is empty"),
        ("[time]", "[definitions]\na = 'b'\nb = 'd'\nd = 'b'\n[time]", "definitions.b goes round"),
    ],
)
def test_a_slip_in_the_file_is_named(model, clean, typed, words):
    model.case.write_text(model.text.replace(clean, typed))
    assert words in model.refusal()


def test_other_ways_to_write_a_case_give_its_result(model):
    model.solve("time.end=1")
    tables = ["[" + each for each in model.text.split("\n[")[1:]]
    text = "\n".join(reversed(tables)).replace('"no-flux", "periodic"', '"Reflect", "wrap"')
    text = text.replace('"20 * c * (1 - c)"', '"""20 * c \\\n   * (1 - c)"""')
    model.case.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    other = model.beside("other")
    assert "Note" not in other.solve("time.end=1")
    other.assert_same_as(model)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("constants.mobility=7", "constants.mobility has no effect"),
        ("output.times=[0,1, 0,25]", "0 more than once"),
        ("output.times=[5, 6]", "none between the start and time.end"),
    ],
)
def test_what_has_no_effect_gets_a_note(model, setting, words):
    assert words in model.solve(setting, "time.end=0.01")


def test_a_field_that_the_earlier_run_lacks_gets_a_note(model):
    model.solve("time.end=0.01")
    model.case.write_text(model.text.replace("eta", "Eta"))
    said = model.beside("later").solve(f"start.run='{model.out}'", "time.end=0.02")
    assert "no field named 'Eta'" in said


def test_a_masks_reader_gives_its_notes(model):
    tifffile.imwrite(model.home / "a.tif", np.ones((12, 14), "u1"), photometric="miniswhite")
    assert "white" in model.solve("grid.mask_file='a.tif'", "time.end=0.01").lower()


def test_a_run_that_cannot_go_on_leaves_its_outputs_whole(model):
    done = model.attempt("fields.eta.source='exp(9 * eta) / 90'", "fields.eta.mobility=0")
    assert done.returncode == 1
    assert "cannot go on from t = " in done.stderr and "eta" in done.stderr
    times, eta = model.fields("eta")
    assert times.tolist() == [0, 1, 3] and np.isfinite(eta).all()


@pytest.mark.parametrize("command", ["cahn-hilliard", "phase-field"])
def test_help_lists_the_keys(gridwright, command):
    text = gridwright(command, "--help").stdout
    assert all(key in text for key in ("grid.shape", "output.per_decade", "start.run"))
