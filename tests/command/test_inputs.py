"""Case files and start files, as users write them and as they get them wrong."""

import h5py
import numpy as np
import pytest


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("model.mobilty=1", "unknown key 'model.mobilty', expected one of mobility"),
        ("solver.step=1", "unknown key 'solver.step'"),
        ("model.kappa=", "model.kappa is missing"),
        ("model.kappa=-2", "expected a number above 0"),
        ("model.kappa=nan", "expected a finite number"),
        ("model.kappa=2,5", "model.kappa is '2,5'"),
        ("model.wells=[1,1]", "two different numbers"),
        ("grid.shape=[4,9]", "each at least 5"),
        ("grid.shape=[9.5,9]", "whole numbers"),
        ("grid.shape=[3000000,3000000]", "GB is free"),
        ("grid.shape=[3e9,3e9]", "fits in memory"),
        ("grid.length=[1,2,3]", "one for each axis"),
        ("grid.length=[1e-200,1]", "time scale"),
        ("grid.boundary=open", '"no-flux" or "periodic"'),
        ("start.preset=pfhub-9", '"pfhub-1"'),
        ("start.file=absent.npy", "No such file"),
        ("time.step=1e-30", "at most 1e14 steps"),
        ("output.every=1e-9", "at most 10000 outputs"),
        ("output.times=[-1]", "none below 0"),
        ("time.end", "expected section.key=value"),
        ("time.end=1\nstep=2", "expected one value"),
        ("start.file=\udce9.npy", "expected one value, in UTF-8"),
        ("output.times=[[1]]", "output.times is nested"),
        ("output.times=[" + "1," * 10001 + "]", "has 10001 times"),
        ("output.times=[" + "1.5, " * 10001 + "]", "has 10001 times"),
    ],
    ids=lambda text: ascii(text[:40]),
)
def test_bad_setting_is_refused_before_any_work(run, setting, words):
    assert words in run.refusal(setting, errors="replace")
    assert not run.out.exists()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("kappa", "kapa", "line 8: unknown key 'model.kapa'"),
        ("[model]", "[modle]", "unknown section 'modle'"),
        ("[grid]", "", "unknown key"),
        ("kappa = 2.0", "kappa = 2,0", "line 8 is not TOML"),
        ("kappa = 2.0", "kappa = 2\nKappa = 3", "given twice"),
        ("seed = 7", "preset = 'pfhub-1'", "exactly one of"),
        ("[output]", "[output]\nevery = 1", "cannot stand beside"),
        ("[output]", "[=]", "line 17 is not TOML"),
        ("kappa", "\u03ba", "look for a character outside ASCII"),
        ('"no-flux"', "\u201cno-flux\u201d", "such as a curly quote"),
        ("kappa", "a." * 400_000 + "a", "is too long for a case"),
        ("kappa", "kappa." * 19_000 + "a", "at most 2000 dots"),
        ("kappa", '",".1.1.' * 1000 + "a", "at most 2000 dots"),
        ("kappa", "kappa." * 1900 + "a", "line 8: model.kappa is nested"),
    ],
    ids=lambda text: ascii(text[:40]),
)
def test_bad_case_file_names_its_fault(run, old, new, words):
    run.case.write_text(run.case.read_text().replace(old, new))
    assert words in run.refusal()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_case_in_wide_characters_is_told_of_utf_8(run, encoding):
    run.case.write_bytes(run.case.read_text().encode(encoding))
    assert "expected UTF-8" in run.refusal()


def test_untidy_case_gives_the_same_run(run):
    run.solve()
    text = run.case.read_text().replace("no-flux", "No_Flux").replace("[grid]", "# title\n\n[Grid]")
    text = text.replace("[0.1, 3, 10]", "[10, 0, 3, 3.0, 0.1, 500]").replace("5.0\nk", "5\nk")
    run.case.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    untidy = run.beside("untidy")
    untidy.solve()
    untidy.assert_same_as(run)


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<f4", ">i2", "u1", "?"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_start_file_in_any_layout(run, dtype, order):
    start = (np.random.default_rng(0).random((5, 6, 7)) * 2).astype(dtype, order=order)
    np.save(run.home / "start.npy", start)
    run.solve("grid.shape=[5,6,7]", "grid.length=[5,6,7]", "start.file=start.npy", "time.end=0")
    np.testing.assert_array_equal(run.fields()[1], [start])


def test_any_letters_in_comments_and_file_names(run):
    np.save(run.home / "d\u00e9but.npy", np.full((24, 35), 0.4))
    run.case.write_text("# \u03ba in \u00b5m, from C:\\\n" + run.case.read_text())
    run.solve("start.file=d\u00e9but.npy", "time.end=0")
    assert (run.fields()[1] == 0.4).all()


def test_output_times_at_the_edge_of_a_double(run):
    run.solve("output.every=1e-310", "time.end=2e-310")
    assert run.fields()[0].tolist() == [0, 1e-310, 2e-310]


def test_stored_case_holds_the_values_as_written(run):
    run.solve("time.end=0", "output.times=[0.01, 9.1e15, 1e20]")
    with h5py.File(run.out / "fields.h5") as file:
        assert "\ntimes = [0.01, 9100000000000000.0, 1e+20]\n" in file.attrs["case"]


def test_bad_start_files(run):
    file = run.home / "start.npy"

    def refusal():
        return run.refusal("start.file=start.npy")

    start = np.full((24, 35), 0.5)
    np.save(file, start.T)
    assert "has shape (35, 24), expected (24, 35)" in refusal()
    np.save(file, start.astype(complex))
    assert "neither integers nor" in refusal()
    start[3, 7] = np.nan
    np.save(file, start)
    assert "NaN at (3, 7)" in refusal()
    whole = file.read_bytes()
    file.write_bytes(whole[:-12])
    assert "holds 838 values, expected 840" in refusal()
    file.write_bytes(whole[:20])
    assert "cut-off" in refusal()
    file.write_text("0.5,0.5\n")
    assert "not a .npy file" in refusal()
    assert not run.out.exists()


def test_removing_a_key_leaves_the_others(run):
    run.solve("output.every=", "start.file=")
    assert run.fields()[0].tolist() == [0, 0.1, 3, 10, 20]


def test_empty_folder_name_is_refused(run):
    run.out = ""
    assert "--out is empty" in run.refusal(cwd=run.home)


def test_absent_gpu_is_an_error(run, has_gpu):
    if has_gpu:
        pytest.skip("there is a GPU")
    run.device = "gpu"
    assert "no GPU is available" in run.refusal()


def test_blow_up_says_when_and_keeps_the_outputs(run_anywhere):
    complaint = run_anywhere.refusal("start.noise=20", "time.step=5")
    assert "blew up between t = 0 and" in complaint
    assert "try a step below" in complaint
    assert np.isfinite(run_anywhere.fields()[1]).all()
