import functools
import importlib.util

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.scenarios import NAMES, Scenario, build


@pytest.fixture(scope="module")
def reference(shared):
    found = importlib.util.spec_from_file_location("reference_scenarios", shared / "scenarios" / "scenarios.py")
    module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    module.read = functools.cache(module.read)
    return module


def test_the_names_are_the_references(reference):
    assert list(reference.SCENARIOS) == NAMES


@pytest.mark.parametrize("seed", [0, 3])
@pytest.mark.parametrize("name", NAMES)
def test_a_scenario_has_the_references_rows(shared, reference, name, seed):
    tables, spec = reference.build(reference.SCENARIOS[name], seed)
    ours = build(name, seed, shared / "data")
    assert ours.spec == spec | {"features": ours.train.drop(spec["label"], *spec["protected"]).columns}
    assert ours.selected_on == list(reference.SCENARIOS[name].selected_on)
    for part, columns in tables.items():
        frame = getattr(ours, part)
        assert_frame_equal(frame, pl.DataFrame(columns).cast(frame.schema), check_exact=True)
    assert (ours.favourable(ours.train) == (tables["train"][spec["label"]] == spec["positive_label"])).all()


def test_accuracy_and_risk_difference_worked_by_hand():
    rows = pl.DataFrame({"sex": ["f", "f", "m", "m", "m"], "y": [1, 0, 1, 1, 0]})
    scenario = Scenario(rows, rows, rows, {"label": "y", "positive_label": "1", "protected": ["sex"]}, [], rows)
    assert scenario.measure(rows, [1, 0, 1, 1, 1]) == (0.8, 0.5)
    assert scenario.measure(rows, [0.5, 0.5, 1, 1, 0.25]) == (0.75, 0.25)
