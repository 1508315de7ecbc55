"""Pickles do not depend on the package's private modules.

Release 0.1.0 wrote format-1/public-names.pickle. It holds each kind of thing which that release
could pickle: every public function and class, a method, an exception, a decorator and a run.
"""

import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import gridwright as gw
import numpy as np
import pytest
from numpy.testing import assert_array_equal

RELEASED = Path(__file__).parent / "format-1/public-names.pickle"


def test_what_the_release_pickled_loads():
    loaded = pickle.loads(RELEASED.read_bytes())
    assert len(loaded["names"]) == 46
    for name, public in loaded["names"].items():
        assert public is getattr(gw, name)
    assert loaded["method"] is gw.BandedFactor.solve
    assert type(loaded["error"]) is gw.SingularError
    assert loaded["error"].system == 1
    assert loaded["decorator"](lambda u: u).mode == "wrap"
    assert_array_equal(loaded["run"].concentration(), np.full((5, 5), 0.25))


def test_a_released_pickle_of_an_inherited_method_loads():
    released = b"c__builtin__\ngetattr\n(cgridwright._lattice\n_KeptSites\nV__call__\ntR."
    assert pickle.loads(released) is gw.LatticeGradientPlan.__call__


def test_a_released_pickle_loads_before_the_package_is_imported():
    program = "import pickle, sys; pickle.load(sys.stdin.buffer)"
    subprocess.run([sys.executable, "-c", program], input=RELEASED.read_bytes(), check=True)


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_new_pickles_name_only_the_public_module(protocol):
    things = [getattr(gw, name) for name in gw.__all__]
    things += [gw.BandedFactor.solve, gw.UnstableError("blew up"), gw.stencil(mode="wrap")]
    things += [gw.CahnHilliard(np.zeros((5, 5))), gw.stencil(gw.Formula("u", "u"))]
    things += [gw.Plan(gw.max, axis=0), gw.BandedFactor((0, 0), [[1, 2]])]
    things += [gw.PhaseField("c^2", {"c": gw.Field(np.zeros(5))}, walls={"x_low": gw.Wall()})]
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(things, protocol))]
    modules = {word.split()[0] for word in words if str(word).startswith("gridwright")}
    assert modules == {"gridwright"}


def test_stored_stencils_plans_and_factors_load():
    stencil, plan, factor = pickle.loads(
        (RELEASED.parents[1] / "format-2/calls.pickle").read_bytes()
    )
    assert_array_equal(stencil([1, 2, 4], 10), [20, 40, 70])
    assert_array_equal(plan([1, 2, 4]), [6, 5, 10])
    assert_array_equal(factor.solve([2, 2]), [1, 0.5])


def test_a_stored_phase_field_goes_on():
    """It has dc/dt = -c and c = 1 at t = 0, in the first three cells of four."""
    run = pickle.loads((RELEASED.parents[1] / "format-2/phase-field.pickle").read_bytes())
    assert (run.time, run.names, run.fixed_step) == (1, ("c",), 0.01)
    run.advance_to(2)
    assert run.field("c") == pytest.approx(np.exp(-2) * np.array([1, 1, 1, 0]), rel=1e-4)
