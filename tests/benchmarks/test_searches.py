from dataclasses import replace

import pytest

from benchmarks import searches
from fairshift import search
from fairshift.alternatives.candidates import split_spec
from fairshift.alternatives.options import SearchSpec
from fairshift.alternatives.steps import check


def figures(candidate):
    # The simulation builds no report, from whose warnings a verdict's words take their reservations.
    return candidate.verdict.model_dump(exclude={"summary", "reservations"}), candidate.bad_rate


@pytest.mark.parametrize("trial", searches.TRIALS[1:3], ids=lambda trial: trial.name)
def test_the_simulation_has_the_verdicts_and_bad_rates_of_a_real_search(trial):
    spec, tables = replace(trial, limits=(0.2,)).inputs(0)
    spec["search"]["drop_features"] = ["x0"]
    real = search(spec, tables.train, tables.population, tables.test).candidates[1:3]
    simulated = searches.alternatives(check(*split_spec(SearchSpec.parse(spec)), tables), tables)
    assert [figures(each) for each, _ in simulated] == [figures(each) for each in real]
