"""One really trained report of each kind."""

import gzip
import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import fairshift
from fairshift.report import Report
from fairshift.synthetic import loan_applicants
from tests.service.helpers import applicants

VERDICT_BASES = "population", "test", "reweighted", "inferred_outcomes", "shares", "worst_case", "training_only"
MARKUP = "<img src=x onerror=alert(1)>"
NAMES = {
    "sex": f"性别 {MARKUP}",
    "repaid": "</title><script>alert(2)</script>",
    "income": r"$\frac{a$ | **b** [c](http://d.example) `e` {{ 7 * 7 }}",
    "age": "a_very_long_name_" * 12,
    "purpose": "الغرض \u202e\n# heading",
    "housing": "constructor",
}
SHARES = [[{"where": {"sex": "female"}, "share": 0.45}, {"where": {"sex": "male"}, "share": 0.55}]]
VALUES = {"female": f'"女" {MARKUP}', "male": "m | &amp; _x_", "yes": "<b>yes</b>"}


def hostile(frame):
    texts = pl.col(pl.String).replace(VALUES)
    return frame.with_columns(texts).rename(NAMES, strict=False)


HOSTILE_SPEC = {"label": NAMES["repaid"], "positive_label": VALUES["yes"], "protected": [NAMES["sex"]]}


@cache
def behind_a_cut_off(rows=4_000):
    """All applicants with the old decision. One in five of the declined was approved by lot, and has an outcome."""
    everyone = loan_applicants(rows, policy="cut_off").test
    approved = pl.col("income") > pl.col("income").median()
    by_lot = ~approved & pl.Series(np.random.default_rng(0).random(rows) < 0.2)
    return everyone.with_columns(pl.when(approved | by_lot).then(pl.col("repaid")), approved=approved, by_lot=by_lot)


@cache
def reviewed(rows=4_000):
    """All applicants, with a date, a branch of twenty, a tiny group, and each one's chance of being a woman."""
    everyone, rng = applicants(rows).applicants, np.random.default_rng(0)
    signal = rng.normal(2.5 * (everyone["sex"] == "female").to_numpy() - 1.25)
    return everyone.with_columns(
        applied=pl.date(2024, 1, 1) + pl.duration(days=pl.Series(rng.integers(0, 366, rows))),
        branch=pl.Series([f"Branch {number} of the northern district" for number in rng.integers(0, 20, rows)]),
        region=pl.when(pl.int_range(rows) < 38).then(pl.lit("islands")).otherwise("region"),
        p_female=pl.Series(1 / (1 + np.exp(-2.5 * signal))),
    )


@cache
def _jobs():
    cut_off, everyone = loan_applicants(4_000, policy="cut_off"), {"unlabelled": "unselected"}
    lottery = everyone | {"incumbent": "approved", "random_approval": "by_lot", "selection_rate": 0.5}
    data, large = applicants(), applicants(6_000)
    train, population, test = data.train, data.population, data.test
    some_unknown = population.with_columns(pl.when(pl.col("age") > 25).then(pl.col("sex")))
    plain_file, extras = everyone | {"selection_rate": 0.6}, ["applied", "branch", "p_female"]
    separately = {"protected": ["sex", "region"], "combine": "separately", "reference": {"sex": "male"}}
    separately |= {"monitor": ["age"], "bands": {"age": [62]}, "min_group_share": 0.05, "criterion": "impact_ratio"}
    crossed = {"combine": "crossed"}
    by_chance = {"group_probabilities": {"sex": {"female": "p_female"}}, "tolerance": 0.1}
    scorecard = {"learner": "scorecard", "time": "applied", "monotone": "auto", "tolerance": 0.08}
    return {
        "separately": (plain_file | separately, reviewed().drop(extras)),
        "by probability": (plain_file | by_chance, reviewed().drop("sex", *extras[:2])),
        "twenty groups": (
            plain_file | {"protected": ["branch"], "tolerance": 0.3},
            reviewed().drop("sex", *extras[::2]),
        ),
        "scorecard": (plain_file | scorecard, reviewed().drop(extras[1:])),
        "met": ({"tolerance": 0.1, "frontier": True}, train, population),
        "biased test": ({"tolerance": 0.1}, train.head(800), population, train.tail(300)),
        "overruled": ({"test_is_population": True, "clusters": 10}, large.train, None, large.test),
        "sample only": ({"frontier": True, "selection_features": ["employment"]}, train),
        "worst case": ({"guarantee": "worst_case", "selection_features": ["housing"], "tolerance": 0.15}, train),
        "shares": ({"population_shares": SHARES, "tolerance": 0.15}, train),
        "no groups": ({"tolerance": 0.15}, train, population.drop("sex")),
        "unknown groups": ({}, train, some_unknown),
        "one file": ({"unlabelled": "unselected", "learner": "boosted_trees"}, data.applicants),
        "cut-off": (everyone | {"selection_rate": 0.5, "tolerance": 0.08}, cut_off.applicants),
        "lottery": (lottery, behind_a_cut_off()),
        "inferred": (everyone | {"criterion": "equal_opportunity", "tolerance": 0.15}, cut_off.applicants),
        "cut-off ratio": (
            everyone | crossed | {"criterion": "impact_ratio", "protected": ["sex", "housing"]},
            cut_off.applicants,
        ),
        "ratio": ({"criterion": "impact_ratio", "frontier": True}, train, population),
        "opportunity": ({"criterion": "equal_opportunity", "tolerance": 0.15}, train, population),
        "tiny groups": (
            crossed | {"protected": ["sex", "region"], "criterion": "equalized_odds"},
            train.head(150),
            population,
        ),
        "many groups": (
            crossed | {"protected": ["region", "purpose"], "tolerance": 0.3},
            train,
            population,
            test.head(30),
        ),
        "everyone": ({"cost_ratio": 0.001}, train, population),
        "no one": ({"cost_ratio": 1000, "criterion": "impact_ratio", "frontier": True}, train, population),
        "paper": ({"algorithm": "paper:rflearn1"}, train, population, test),
        "hostile": (HOSTILE_SPEC | {"tolerance": 0.02}, *map(hostile, (train, population))),
        "hostile scorecard": (HOSTILE_SPEC | {"learner": "scorecard"}, *map(hostile, (train, population))),
        "hostile cut-off": (HOSTILE_SPEC | everyone, hostile(cut_off.applicants)),
    }


def _released():
    """The reports that the first release stored, whose format is 1."""
    stored = Path(__file__).parents[2] / "fixtures" / "0.1.0" / "sqlite.json.gz"
    replies = json.loads(gzip.decompress(stored.read_bytes()))["replies"]
    reports = {f"released {reply['learner']}": reply for path, reply in replies.items() if path.endswith("/report")}
    # That release certified an impact-ratio model as it did any other: by its risk difference, against 0.05.
    parity = reports["released logistic"]
    verdict = parity["verdict"] | {"metric": "impact_ratio", "limit": 0.8, "summary": "The ratio is known."}
    certificate = parity["certificate"] | {"largest_certified_rho": 0.123}
    refit = {
        "tolerance": 0.2,
        "accuracy": 0.7,
        "disparity": 0.15,
        "selection_rate": 0.5,
        "largest_certified_rho": 0.123,
    }
    changes = {"criterion": "impact_ratio", "tolerance": 0.2, "verdict": verdict, "certificate": certificate}
    changes["frontier"] = [refit | {"feasible": True, "near_constant": False}]
    return reports | {"released ratio": parity | changes, "released holdout": parity | _as_holdout(parity)}


def _as_holdout(report):
    return {"test": None, "holdout": report["holdout"] or report["test"]}


KINDS = [*_jobs(), *_released()]


@cache
def report_of(kind):
    if kind.startswith("released"):
        return Report.model_validate(_released()[kind])
    spec, *frames = _jobs()[kind]
    return fairshift.train(applicants().spec | spec, *frames).report
