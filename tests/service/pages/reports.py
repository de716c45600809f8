"""One really trained report of each kind."""

from functools import cache

import polars as pl

import fairshift
from tests.service.helpers import applicants

MARKUP = "<img src=x onerror=alert(1)>"
NAMES = {
    "sex": f"性别 {MARKUP}",
    "repaid": "</title><script>alert(2)</script>",
    "income": r"$\frac{a$ | **b** [c](http://d.example) `e` {{ 7 * 7 }}",
    "age": "a_very_long_name_" * 12,
    "purpose": "الغرض \u202e\n# heading",
    "housing": "constructor",
}
VALUES = {"female": f'"女" {MARKUP}', "male": "m | &amp; _x_", "yes": "<b>yes</b>"}


def hostile(frame):
    texts = pl.col(pl.String).replace(VALUES)
    return frame.with_columns(texts).rename(NAMES, strict=False)


HOSTILE_SPEC = {"label": NAMES["repaid"], "positive_label": VALUES["yes"], "protected": [NAMES["sex"]]}


def _jobs():
    data, large = applicants(), applicants(6_000)
    train, population, test = data.train, data.population, data.test
    shares = [[{"where": {"sex": "female"}, "share": 0.45}, {"where": {"sex": "male"}, "share": 0.55}]]
    some_unknown = population.with_columns(pl.when(pl.col("age") > 25).then(pl.col("sex")))
    return {
        "met": ({"tolerance": 0.1, "frontier": True}, train, population),
        "biased test": ({"tolerance": 0.1}, train.head(800), population, train.tail(300)),
        "overruled": ({"test_is_population": True, "clusters": 10}, large.train, None, large.test),
        "sample only": ({"frontier": True, "selection_features": ["employment"]}, train),
        "worst case": ({"guarantee": "worst_case", "selection_features": ["housing"], "tolerance": 0.15}, train),
        "shares": ({"population_shares": shares, "tolerance": 0.15}, train),
        "no groups": ({"tolerance": 0.15}, train, population.drop("sex")),
        "unknown groups": ({}, train, some_unknown),
        "one file": ({"unlabelled": "unselected", "learner": "boosted_trees"}, data.applicants),
        "ratio": ({"criterion": "impact_ratio", "frontier": True}, train, population),
        "opportunity": ({"criterion": "equal_opportunity", "tolerance": 0.15}, train, population),
        "tiny groups": ({"protected": ["sex", "region"], "criterion": "equalized_odds"}, train.head(150), population),
        "many groups": ({"protected": ["region", "purpose"], "tolerance": 0.3}, train, population, test.head(30)),
        "everyone": ({"cost_ratio": 0.001}, train, population),
        "no one": ({"cost_ratio": 1000, "criterion": "impact_ratio", "frontier": True}, train, population),
        "paper": ({"algorithm": "paper:rflearn1"}, train, population, test),
        "hostile": (HOSTILE_SPEC | {"tolerance": 0.02}, *map(hostile, (train, population))),
    }


KINDS = list(_jobs())


@cache
def report_of(kind):
    spec, *frames = _jobs()[kind]
    return fairshift.train(applicants().spec | spec, *frames).report
