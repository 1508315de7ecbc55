"""An object's settings can be read, and an assignment is an error."""

import copy
import pickle

import gridwright as gw
import numpy as np
import pytest
from numpy.testing import assert_array_equal

START = np.random.default_rng(0).uniform(-0.1, 0.1, (8, 10))
MODEL = {"length": (4, 5), "periodic": True, "mobility": 5, "kappa": 2, "barrier": 3}
EDGES = {"mode": "constant", "cval": 2, "spacing": 0.5}
OBJECTS = {
    gw.Formula: (("2 * u", "u"), {}),
    gw.CahnHilliard: ((START,), {**MODEL, "wells": (0.3, 0.7)}),
    gw.PhaseField: (
        ("c^2", {"c": gw.Field(START)}),
        {"length": (4, 5), "temperature": 2, "seed": 3},
    ),
    gw.BandedFactor: ((), {"l_and_u": (0, 0), "ab": [[1, 2]], "periodic": True, "pivoting": False}),
    gw.LatticeGradientPlan: (([0],), {"scheme": "biased", **EDGES}),
    gw.LatticeLaplacianPlan: (([0],), EDGES),
    gw.SumByLabelPlan: ((), {"most_labels": 9, "background": -1, "clear_labels": True}),
    gw.Stencil: ((lambda u: u,), EDGES),
    gw.Plan: ((gw.laplacian,), {}),
}
CLASSES = [
    each
    for each in (getattr(gw, name) for name in gw.__all__)
    if isinstance(each, type) and not issubclass(each, (Exception, float, tuple, gw.Field, gw.Wall))
]


@pytest.mark.parametrize("kind", CLASSES)
def test_settings_are_read_and_never_assigned(kind):
    arguments, settings = OBJECTS[kind]
    made = kind(*arguments, **settings)
    readable = {name: value for name, value in settings.items() if name != "ab"}
    for name in (*settings, "step", "misspelt"):
        with pytest.raises(AttributeError, match=f"^{kind.__name__}: cannot set {name}, "):
            setattr(made, name, 100)
        with pytest.raises(AttributeError, match="cannot delete"):
            delattr(made, name)
    assert {name: getattr(made, name) for name in readable} == readable


def test_a_runs_copies_have_its_settings():
    run = gw.CahnHilliard(START, step=0.25, **MODEL)
    for each in run, copy.copy(run), pickle.loads(pickle.dumps(run)):
        assert {name: getattr(each, name) for name in MODEL} == MODEL
        assert each.fixed_step == 0.25
    plain = gw.CahnHilliard(START)
    assert (plain.length, plain.fixed_step) == ((8, 10), None)


def test_a_plan_shows_what_it_binds():
    plan = gw.Plan(gw.derivative, START, axis=1)
    assert (plan.func, plan.args[0] is START, plan.keywords) == (gw.derivative, True, {"axis": 1})
    with pytest.raises(TypeError):
        plan.keywords["axis"] = 0


def test_a_list_of_options_is_copied():
    mode = ["wrap"] * 3
    plan = gw.LatticeLaplacianPlan([0], mode=mode)
    mode[2] = "constant"
    assert plan.mode == ("wrap",) * 3
    assert_array_equal(plan(np.ones((1, 1, 2))), [0])


def test_a_subclass_has_attributes_of_its_own():
    class Named(gw.CahnHilliard):
        def __init__(self, name, mobility):
            super().__init__(START, mobility=mobility)
            self.name, self.mobility = name, mobility

    run = Named("first", 2)
    run.name = "second"
    with pytest.raises(AttributeError, match="cannot set mobility"):
        run.mobility = 3
    assert (run.name, run.mobility) == ("second", 2)
