"""Fits side by side, and fits that take longer steps or are scored in batches."""

import threading
from dataclasses import replace

import numpy as np
import pytest

import fairshift
from fairshift.errors import InputError
from fairshift.learners import trees
from fairshift.policy.trees import sum_of_trees
from fairshift.synthetic import loan_applicants
from fairshift.training.resources import side_by_side, using_cores
from tests.core.support import planned

LOANS = loan_applicants(2_000)


@pytest.mark.parametrize("options", [{"frontier": True}, {"learner": "boosted_trees"}, {"learner": "scorecard"}])
def test_the_model_and_report_are_the_same_on_any_number_of_cores(options, capfd):
    one, three = (fairshift.train(LOANS.spec | options, LOANS.train, LOANS.population, n_jobs=n) for n in (1, 3))
    assert one.model.to_bytes() == three.model.to_bytes()
    timing = {"solver": {"seconds"}}
    assert one.report.model_dump(exclude=timing) == three.report.model_dump(exclude=timing)
    assert capfd.readouterr() == ("", "")


def test_tasks_run_at_once_and_their_own_tasks_add_no_threads():
    both = threading.Barrier(2, timeout=60)

    def task():
        both.wait()
        return set(side_by_side([threading.get_ident] * 3)) == {threading.get_ident()}

    with using_cores(2):
        assert list(side_by_side([task, task])) == [True, True]


@pytest.mark.parametrize(("limit", "threaded"), [(2**20, False), (2**34, True)])
def test_a_job_keeps_to_one_core_where_memory_is_short(limit, threaded):
    threads = set()
    with using_cores(2, limit):
        fairshift.train(LOANS.spec, LOANS.train, progress=lambda *_: threads.add(threading.get_ident()))
    assert (len(threads) > 1) == threaded


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_a_number_of_cores_that_means_nothing_is_refused(n_jobs):
    with pytest.raises(InputError, match="n_jobs"):
        fairshift.train(LOANS.spec, LOANS.train, n_jobs=n_jobs)


def test_hasty_trees_are_fewer_and_as_fair_and_score_in_batches_as_lightgbm_does(monkeypatch):
    monkeypatch.setattr(trees, "_ROWS_PER_MERGED_STEP", 100)
    problem = replace(planned({"learner": "boosted_trees"})[1].problem, step_factor=3, may_refit=False)
    solution, rows = trees.fit_trees(problem), problem.population.rows
    ensemble = solution.predictor
    assert 0 < len(ensemble.trees) <= 80
    assert np.array_equal(sum_of_trees(ensemble.trees, rows), ensemble._predict(rows, raw_score=True))
    assert problem.constraints[0].assess(ensemble.margins(rows) > 0).feasible
