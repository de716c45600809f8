"""Data and shortcuts that the library's tests share."""

from functools import cache

import numpy as np
import pytest
from hypothesis import settings

from fairshift import InputError, train
from fairshift.spec import Spec
from fairshift.synthetic import loan_applicants
from fairshift.training.fit import fit_tables
from fairshift.training.plan import load_tables, make_plan

LEARNERS = ["logistic", "boosted_trees", "mlp"]
LOANS = loan_applicants(6_000, seed=1)
FEW = loan_applicants(800, seed=2)
quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def planned(options=None, table=FEW.train, population=FEW.population):
    spec = Spec.parse(FEW.spec | (options or {})).resolve(has_population=population is not None, has_test=False)
    plan = make_plan(load_tables(spec, table, population, None))
    return plan.data, plan


def model_of(options, data=LOANS):
    """The model alone, which takes a third of the time of a job with its baselines."""
    return fit_tables(Spec.parse(data.spec | options), data.train, data.population).model


def margins_of(solution, rows):
    return solution.predictor.margins(rows) - solution.result.cut_off


@cache
def trained(learner="logistic"):
    return train(LOANS.spec | {"learner": learner}, LOANS.train, LOANS.population, LOANS.test)


def approved(model, table):
    return np.array(model.score(table).predictions) == model.classes[1]


def gap(decisions, groups):
    groups = np.asarray(groups)
    return np.ptp([decisions[groups == group].mean() for group in np.unique(groups)])


def codes(result):
    return [warning.code for warning in result.warnings]


def refusal(function, *arguments, **keywords):
    with pytest.raises(InputError) as caught:
        function(*arguments, **keywords)
    return caught.value
