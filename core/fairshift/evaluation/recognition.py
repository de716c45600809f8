"""Whether rows that are offered as the population are the training rows again, or only look like them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import chdtr, ndtri

from fairshift.evaluation.drift import chi_square, psi, unlike_columns
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.training_data import TrainingData
from fairshift.fairness.bounds import wilson
from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows, Hashes
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import Floats, Ints, sums
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.policy.sketch import ColumnCounts, RowSketch, TrainingSketch, histogram_of

# How seldom a true population may be taken for the training rows.
_FALSE_ALARMS = 1e-4
# Rows count as recognised if surely more than this share are members. Fewer move a gap by less than its noise.
_LEAST_SHARE = 0.1
# A population file may hold the training rows. If they are more than this share of it, it holds next to nobody else.
_MOST_TRAINING_SHARE = 0.95
# The same for a file in which the user has marked the declined, and so needs less suspicion.
_MOST_LABELLED_SHARE = 0.98
# Selection may have favoured rare rows, so a population's odds of an unseen row may be this much below the sample's.
_ODDS_ALLOWANCE = 2.0
# If strangers would fail the filter less often than this, it cannot tell them from members. The histogram decides.
_LEAST_EXPECTED_MISSES = 20
# With fewer degrees of freedom, two samples agree exactly by chance too often.
_LEAST_FREEDOM = 3
# Where few rows are distinct, a file of which the training rows are more than this share is not taken for a superset.
_LARGEST_SELECTED_SHARE = 0.9
# The columns that differ most tell the sample from the population; more would add noise, and size to the file.
_MOST_COLUMNS = 20
# Half a row in each stratum, as in Jeffreys' prior, keeps the likelihood ratio finite.
_PRIOR_ROWS = 0.5
# In standard deviations: more than single precision moves a mean, and far less than another sample does.
_SAME_MOMENTS = 1e-6


@dataclass(frozen=True, kw_only=True)
class Recognition:
    training_share: float
    """The share of the rows that are training rows; 0 unless that is beyond chance."""
    are_own_population: bool
    """They are the population rows that the model was tuned on."""
    resemblance: Literal["none", "sample", "sample_and_not_population"]


def sketch_training(data: TrainingData, strata: Strata, weights: Floats | None, order: Sequence[int]) -> TrainingSketch:
    """`weights` make the training rows stand for the population. `order` ranks the columns by importance."""
    train, population, count = data.train, data.population, data.groups.count

    def table(place: int, rows: Evidence, by_row: Floats | None = None) -> Floats:
        return _counts(strata, place, rows.rows, rows.groups, count, by_row)

    own = {str(place): table(place, train) for place in order}
    source, others = data.grouped_population or train, {}
    if source is not train:
        others = {str(place): table(place, source, source.uneven_weights) for place in order}
    elif weights is not None:
        others = {str(place): table(place, train, weights) for place in order}
    differing = unlike_columns(own, others)
    return TrainingSketch(
        train=RowSketch.of(train.rows.fingerprints),
        population=None if population is None else RowSketch.of(population.rows.fingerprints),
        columns=[
            ColumnCounts(
                place=int(place),
                train=_blurred(own[place], own[place]),
                population=_blurred(others[place], table(int(place), source)) if differing else None,
            )
            for place in (differing or list(own))[:_MOST_COLUMNS]
        ],
    )


def recognise(sketch: TrainingSketch, strata: Strata, rows: EncodedRows, groups: Ints | None) -> Recognition:
    """`groups` are numbered as the model's are. Without them, the groups are pooled."""
    share = member_share(sketch.train, rows.fingerprints)
    resemblance = _resemblance(sketch, strata, rows, groups)
    own = sketch.population is not None and member_share(sketch.population, rows.fingerprints) > _MOST_TRAINING_SHARE
    if own and sketch.population is not None:
        # Training rows are population rows too, where the population holds them. They must not be too many of them.
        own = share <= min(
            _selected_share(sketch.train, sum(sketch.population.histogram)) + _LEAST_SHARE, _MOST_TRAINING_SHARE
        )
        # Where nearly all were selected, the training rows are like the population too, but nearer to themselves.
        nearer = _distance(sketch.population, rows.fingerprints)[0] < _distance(sketch.train, rows.fingerprints)[0]
        own = own or (nearer and _too_alike(sketch.population, rows.fingerprints, 1 - _LARGEST_SELECTED_SHARE))
    # A part of the population that was picked as the sample was does not stand for it.
    own = own and resemblance != "sample_and_not_population"
    return Recognition(training_share=share, are_own_population=own, resemblance=resemblance)


def population_is_sample(data: TrainingData, sketch: TrainingSketch) -> bool:
    """Whether the job's own population rows hold next to nobody but the training rows."""
    if data.population is None:
        return False
    if data.spec.unlabelled == "unselected" and data.old_decisions is not None:
        return bool(np.average(data.old_decisions, weights=data.population.weights) > _MOST_LABELLED_SHARE)
    # The counts of a sample and of the applicants that it was drawn from agree more closely than independent ones.
    selected = _selected_share(sketch.train, len(data.population))
    dispersion = (1 - selected) / (1 + selected) if selected < _LARGEST_SELECTED_SHARE else 1.0
    return member_share(sketch.train, data.population.rows.fingerprints, dispersion) > _MOST_TRAINING_SHARE


def has_training_moments(encoder: Encoder, rows: EncodedRows) -> bool:
    """For a model without a sketch: only its training rows, in any order, have exactly their means and deviations."""
    amounts = [
        rows.values[rows.slots[:, place] == encoder.starts[place], place]
        for place, column in enumerate(encoder.columns)
        if column.type != "category"
    ]
    return bool(amounts) and all(
        len(each) and abs(each.mean()) + abs(each.var() - 1) < _SAME_MOMENTS for each in amounts
    )


def member_share(sketch: RowSketch, fingerprints: Hashes, dispersion: float = 1.0) -> float:
    """The share of these rows that are the sketch's own; 0 unless that is beyond chance."""
    unseen = sketch.singleton_share / (sketch.singleton_share + _ODDS_ALLOWANCE * (1 - sketch.singleton_share))
    expected, rows = unseen * (1 - sketch.false_positive_rate), len(fingerprints)
    missed = 1 - sketch.may_hold(fingerprints).mean()
    if expected * rows < _LEAST_EXPECTED_MISSES:
        # A part of the rows has a histogram like any other sample's, but strangers would not all pass the filter.
        is_part = not missed and rows <= sum(sketch.histogram) and (1 - expected) ** rows < _FALSE_ALARMS
        return float(is_part or _too_alike(sketch, fingerprints, dispersion))
    most_missed = wilson(np.array(missed), np.array(float(rows)), -ndtri(_FALSE_ALARMS))[1]
    return float(1 - missed / expected) if 1 - most_missed / expected > _LEAST_SHARE else 0.0


def _selected_share(train: RowSketch, applicants: float) -> float:
    return sum(train.histogram) / max(applicants, 1)


def _distance(sketch: RowSketch, fingerprints: Hashes) -> tuple[float, int]:
    return chi_square(np.array(sketch.histogram), histogram_of(fingerprints).astype(float))


def _too_alike(sketch: RowSketch, fingerprints: Hashes, dispersion: float) -> bool:
    """Whether two histograms agree better than chance allows: the lower tail of the chi-square test."""
    statistic, freedom = _distance(sketch, fingerprints)
    return freedom >= _LEAST_FREEDOM and bool(chdtr(freedom, statistic / dispersion) < _FALSE_ALARMS)


def _resemblance(
    sketch: TrainingSketch, strata: Strata, rows: EncodedRows, groups: Ints | None
) -> Literal["none", "sample", "sample_and_not_population"]:
    def table(counts: Floats | list[list[float]]) -> Floats:
        return np.asarray(np.sum(counts, axis=0) if groups is None else counts)

    codes = np.zeros(len(rows), np.int64) if groups is None else groups
    given = {
        str(each.place): table(_counts(strata, each.place, rows, codes, len(each.train) - 1, None))
        for each in sketch.columns
    }
    own = {str(each.place): table(each.train) for each in sketch.columns}
    others = {str(each.place): table(each.population) for each in sketch.columns if each.population is not None}
    if not others:
        return "none" if unlike_columns(own, given) else "sample"
    log_likelihood_ratio = sum((given[key] * (_log_shares(own[key]) - _log_shares(others[key]))).sum() for key in given)
    # Rows that have drifted far from both are nearer to one of them, and resemble neither.
    beyond_population = sum(psi(own[key], given[key]) - psi(own[key], others[key]) for key in given) > 0
    far_from_both = beyond_population and bool(unlike_columns(own, given))
    return "sample_and_not_population" if log_likelihood_ratio > 0 and not far_from_both else "none"


def _blurred(counts: Floats, rows: Floats) -> list[list[float]]:
    """Cells of few rows or none all get their mean, or a group of one would have every input of its member here."""
    few = rows < LEAST_ROWS
    return list(np.where(few, counts[few].sum() / max(few.sum(), 1), counts).round(2).tolist())


def _log_shares(counts: Floats) -> Floats:
    return np.asarray(np.log((counts + _PRIOR_ROWS) / (counts + _PRIOR_ROWS).sum()))


def _counts(strata: Strata, place: int, rows: EncodedRows, groups: Ints, count: int, weights: Floats | None) -> Floats:
    width = strata.count(place)
    return sums(groups * width + strata.of(rows, place), weights, (count + 1) * width).reshape(-1, width)
