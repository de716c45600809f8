"""A portfolio's report, from its ledger and the applicants' records."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fairshift.evaluation.backtest import backtest
from fairshift.evaluation.comparisons import compare_groups
from fairshift.evaluation.drift import drift_of_counts
from fairshift.evaluation.metrics import Predictions, each_group, weighted_share
from fairshift.evaluation.verdict import judge
from fairshift.evidence.times import DAYS_IN_MONTH
from fairshift.fairness.constraint import MIN_ROWS, FairnessConstraint
from fairshift.fairness.measures import FairnessMeasure
from fairshift.features.rows import EncodedRows
from fairshift.features.values import day_text
from fairshift.model import Model
from fairshift.numerics.arrays import Bools, Floats, Ints
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.portfolio.alarms import LOOKS, BadLoanTest, DriftTest, GapTest, Test, standing
from fairshift.portfolio.applicants import RECORDS, Applicants
from fairshift.portfolio.ledger import Ledger, Progress, first_day, horizon_of, last_day, months_of
from fairshift.portfolio.trial import look_at_trial
from fairshift.report import Caution, ColumnShift
from fairshift.report.book import Backtest
from fairshift.report.portfolio import AlarmCode, Fairness, Month, Overrides, PortfolioReport, Segment, Trial
from fairshift.reporting.cautions import about_uncovered_groups
from fairshift.reporting.reservations import qualified
from fairshift.reporting.verdict import state_verdict
from fairshift.wording import say

# After the last decision, months are listed for as long as most loans run, so that a trial is seen to close in.
_MOST_LATER_MONTHS = 60
# A monthly extract is this many days old at most, with some grace.
LATE_DAYS = 45
# What a risk adds to that of the old policy's look-alikes is an assumption about the declined: odds of 3, where lenders
# use up to 4. The backtest shows whether it held. An alarm is for a change, so it allows this much more of that part.
_ALLOWANCE = 0.5
# The latest months that a plan's volume is taken from.
_MONTHS_OF_VOLUME = 3


def portfolio_report(
    rows: pl.DataFrame,
    records: pl.DataFrame,
    models: dict[str, Model],
    model_id: str,
    *,
    in_shadow: bool,
    margins: dict[str, float],
) -> PortfolioReport:
    """`rows` are as `Ledger.of` takes them, and `records` their cells, each under the reading rules of its own model.
    `model_id` is the present model's, whose groups and limit hold. `margins` are of each model's trial."""
    model = models[model_id]
    about: dict[str, Any] = {"model_id": model_id, "criterion": model.criterion, "horizon": horizon_of(model)}
    if rows.is_empty():
        return PortfolioReport(**about, as_of=None, decisions=0, approval_rate=None, verdict=None)
    ledger = Ledger.of(rows, models)
    watch = Monitor(ledger, records, list(models).index(model_id), in_shadow, [margins[each] for each in models])
    has_outcomes = math.isfinite(ledger.as_of)
    tested = watch.backtest() if has_outcomes else None
    risks_off = [Caution.of("risks_off", test=tested)] if tested and tested.status in ("worse", "better") else []
    doubts = [*watch.doubts(~ledger.undecided), *(watch.doubts(watch.present) if in_shadow else [])]
    final, gaps = watch.fairness(ledger.finally_approved, ~ledger.undecided, "decisions", "The decisions that stood.")
    shadow = None
    if in_shadow:
        shadow, its_gaps = watch.fairness(ledger.model_approves, watch.present, "applicants", "The model, in shadow.")
        gaps += its_gaps
    return PortfolioReport(
        **about,
        **dict(final),
        as_of=day_text(max(ledger.days.max(), ledger.as_of)),
        outcomes_as_of=day_text(ledger.as_of) if has_outcomes else None,
        decisions=len(ledger),
        undecided=ledger.undecided.sum(),
        shadow=shadow,
        backtest=tested,
        drift=watch.drift(list(watch.counts)),
        overrides=list(watch.overrides()),
        trial=watch.trial(watch.present & ledger.in_trial, model_id),
        earlier_trials=[watch.trial(own, list(models)[place]) for place, own in watch.earlier_trials()],
        segments=list(watch.segments()),
        applicants_per_month=watch.volume(),
        alarms=[alarm for each in watch.alarm_tests() for alarm in standing(*each)],
        warnings=list(dict.fromkeys([*doubts, *gaps, *risks_off, *watch.applicants.warnings, *watch.about_outcomes()])),
        months=list(watch.months()),
    )


class Monitor:
    """Each part of the report. `place` is that of the present model among the ledger's."""

    def __init__(
        self, ledger: Ledger, records: pl.DataFrame, place: int, in_shadow: bool, margins: Sequence[float]
    ) -> None:
        self._ledger, self._model, self._in_shadow, self._margins = ledger, ledger.models[place], in_shadow, margins
        self._is_own = ledger.model == place
        self.present = self._is_own & (ledger.in_shadow == in_shadow)
        """The applicants who met the policy as it now stands."""
        self.applicants = applicants = Applicants.of(self._model, records)
        self._options, self._groups, self._evidence = applicants.options, applicants.groups, applicants.evidence
        self._expected, self._least = ledger.risks.copy(), ledger.risks.copy()
        self.counts: dict[int, list[Floats]] = {}
        self._doubts: dict[int, list[Caution]] = {}
        for model, own in ledger.by_model():
            encoded = model.policy.encode(records.filter(own), table=RECORDS)
            self._expected[own], self._least[own] = _expectations(model, encoded, ledger.take(own))
            self._doubts[ledger.model[own][0]] = applicants.doubts(model, own, encoded)
            if model is self._model:
                strata = model.document.profile.strata(model.encoder)
                self.counts = {
                    month: strata.counts(encoded.take(rows)) for month, rows in _by_month(ledger.months[own])
                }
        self._tested = np.flatnonzero(ledger.is_loan & ~np.isnan(self._expected))
        self._loans = ledger.take(self._tested)
        self._training_bad_loans = min(
            (model.document.bad_loans or 0 for model, _ in self._loans.by_model()), default=0
        )
        self._on_trial = ledger.take(self.present & ledger.in_trial)

    @cached_property
    def _progress(self) -> Progress:
        return self._loans.progress()

    def _decisions(self, approved: Bools, rows: Bools | Ints) -> Predictions:
        return Predictions.on(self._evidence.take(rows), approved[rows])

    def doubts(self, rows: Bools) -> list[Caution]:
        """Why these rows may not stand for all applicants, by the model that met most of them."""
        if not rows.any():
            return []
        return [*self._doubts[int(np.bincount(self._ledger.model[rows]).argmax())], *self.applicants.unmeasured]

    def fairness(self, approved: Bools, rows: Bools, noun: str, whose: str) -> tuple[Fairness, list[Caution]]:
        """With the warnings on groups that the verdict does not cover, which open with `whose`."""
        rate, groups, options = weighted_share(approved, rows), self._groups, self._options
        if groups is None or rate is None:
            return Fairness(approval_rate=rate, verdict=None), []
        decisions, confidence = self._decisions(approved, rows), round(1 - (1 - options.confidence) / LOOKS, 12)
        measure = FairnessMeasure(options.fairness, groups.membership(decisions.evidence))
        constraint = FairnessConstraint(measure=measure, limit=options.limit, confidence=confidence)
        doubts = [Caution.of("needs_outcomes")] if options.fairness.outcomes else self.doubts(rows)
        finding = judge(decisions, constraint, "population", confidence, doubted=bool(doubts))
        verdict = state_verdict(finding, groups, doubts=doubts, rows=noun, assumption=say("raised_for_looks"))
        gaps, comparisons = list(about_uncovered_groups(finding, groups, whose)), compare_groups(finding, groups)
        return Fairness(approval_rate=rate, verdict=qualified(verdict, gaps), comparisons=comparisons), gaps

    def backtest(self) -> Backtest | None:
        loans, progress, tested = self._loans, self._progress, self._tested
        if not len(loans):
            return None
        evidence = replace(
            self._evidence.take(tested), labels=(~progress.is_bad).astype(float), as_of=day_text(loans.as_of)
        )
        by_incumbent = loans.incumbent_approves.mean() > 1 / 2
        expected, is_timed = self._expected[tested], loans.is_timed.all() or not progress.unsettled.any()
        found = backtest(
            evidence,
            self._groups,
            loans.risks,
            expected * progress.seen,
            self._least[tested] * progress.seen,
            most_expected=expected * progress.passed,
            expectation="whole_life" if not is_timed else "approved_look_alikes" if by_incumbent else "risks",
            training_bad_loans=self._training_bad_loans * float(progress.passed.mean()),
            horizon=horizon_of(self._model),
            tests=LOOKS,
        )
        return found.model_copy(update={"summary": say("backtest_summary", test=found)})

    def drift(self, months: list[int]) -> list[ColumnShift]:
        counts = [np.sum(column, 0) for column in zip(*(self.counts[month] for month in months), strict=True)]
        if not counts or counts[0].sum() < LEAST_ROWS:
            return []
        return drift_of_counts(self._model.document.profile, self._model.encoder, counts, counts[0].sum())

    def overrides(self) -> Iterator[Overrides]:
        rows, everyone = self._ledger, np.ones(len(self._ledger))
        up, down = rows.overridden & ~rows.approved, rows.overridden & rows.approved
        kinds = {"approved_instead": up, "declined_instead": down, "referred": rows.referred}
        kinds["referred_approved"] = rows.referred & rows.finally_approved
        kinds["referred_declined"] = rows.referred & ~rows.finally_approved & ~rows.undecided
        groups = each_group(self._groups, self._evidence, everyone) if self._groups else ()
        for group, members in [({}, everyone), *((each.values, each.chances) for each in groups)]:
            figures: dict[str, Any] = {}
            if (count := round(members.sum())) >= LEAST_ROWS or not group:
                figures = {name: round(members[each].sum()) for name, each in kinds.items()}
                figures["rate_up"] = weighted_share(up, members * (~rows.approved & ~rows.referred))
                figures["rate_down"] = weighted_share(down, members * rows.approved)
            yield Overrides(group=group, decisions=count, **figures)

    def earlier_trials(self) -> Iterator[tuple[int, Bools]]:
        """The place of each one's model, and its applicants."""
        rows = self._ledger
        left = rows.in_trial & ~self.present
        while left.any():
            last = np.flatnonzero(left)[rows.days[left].argmax()]
            own = left & (rows.model == rows.model[last]) & (rows.in_shadow == rows.in_shadow[last])
            left = left & ~own
            yield int(rows.model[last]), own

    def trial(self, applicants: Bools, model_id: str) -> Trial | None:
        rows, confidence = self._ledger.take(applicants), self._options.confidence
        if not len(rows):
            return None
        everyone, margin = np.ones(len(rows)), self._margins[rows.model[0]]
        found = Trial(
            **dict(look_at_trial(rows, np.inf, margin, confidence)),
            model_id=model_id,
            applicants=len(rows),
            horizon=horizon_of(rows.models[rows.model[0]]),
            margin=margin,
            confidence=confidence,
            approval_rate=weighted_share(rows.model_approves, everyone),
            incumbent_approval_rate=weighted_share(rows.incumbent_approves, everyone) if rows.in_shadow[0] else None,
            projected=rows.take(rows.is_loan & rows.approved).progress().unsettled.any(),
        )
        return found.model_copy(update={"summary": say("trial_summary", trial=found)})

    def segments(self) -> Iterator[Segment]:
        rows = self._ledger
        model, old = rows.model_approves, rows.incumbent_approves if self._in_shadow else rows.model_approves
        lot = ~old & rows.drawable
        named = {"agreed": model & old, "swap_ins": lot & model, "swap_outs": old & ~model, "declined": lot & ~model}
        for name, members in named.items():
            if (own := members & self.present).sum() >= LEAST_ROWS and self._model.risk is not None:
                losses = (rows.risks * rows.losses)[own & ~np.isnan(rows.losses)]
                yield Segment(
                    name=name,
                    share=own.sum() / self.present.sum(),
                    bad_rate=self._expected[own].mean(),
                    expected_loss=losses.mean() if len(losses) else None,
                )

    def volume(self) -> float | None:
        """Applicants in a month, of late."""
        if not (looks := _looks(self._ledger.months)):
            return None
        months = self._ledger.months
        days = self._ledger.days[(months > looks[-1] - _MONTHS_OF_VOLUME) & (months <= looks[-1])]
        # Dates that give only the month are the first or the last of it.
        by_month = len(np.unique(days)) == len(np.unique(months_of(days)))
        span = len(np.unique(days)) if by_month else (np.ptp(days) + 1) / DAYS_IN_MONTH
        return len(days) / span

    def alarm_tests(self) -> Iterator[tuple[AlarmCode, Test, Sequence[int]]]:
        """Each with the months at whose ends it can be made."""
        rows, loans = self._ledger, self._loans
        if len(loans) and math.isfinite(rows.as_of):
            # The lot's loans are made because their risk is not known, and the trial tells how they do.
            usual, expected = ~loans.by_lot, self._expected[self._tested]
            allowed = expected + _ALLOWANCE * (expected - self._least[self._tested])
            test = BadLoanTest(
                loans=loans.take(usual),
                expected=allowed[usual],
                training_bad_loans=self._training_bad_loans,
                has_end_dates=all(model.provenance.spec.get("ended") for model, _ in loans.by_model()),
            )
            latest = int(months_of(np.array(rows.as_of)))
            yield "bad_loans", test, range(min(loans.months.min(), latest), latest + 1)
        yield "input_drift", DriftTest(model=self._model, counts=self.counts), _looks(rows.months[self._is_own])
        if self._groups is not None:
            counted = self.present & (self._in_shadow | ~rows.undecided)
            gaps = GapTest(
                decisions=self._decisions(rows.model_approves if self._in_shadow else rows.finally_approved, counted),
                months=rows.months[counted],
                groups=self._groups,
                options=self._options,
                in_shadow=self._in_shadow,
            )
            yield "fairness_gap", gaps, _looks(gaps.months)

    def about_outcomes(self) -> Iterator[Caution]:
        rows = self._ledger
        loans = rows.take(rows.is_loan)
        is_due = loans.progress().unsettled & (rows.as_of - np.fmax(loans.known, loans.days) > LATE_DAYS)
        if never := (is_due & np.isnan(loans.known)).sum():
            yield Caution.of("outcomes_missing", loans=never)
        if stale := (is_due & ~np.isnan(loans.known)).sum():
            yield Caution.of("outcomes_stale", loans=stale)
        if len(loans) and rows.days.max() - max(rows.as_of, loans.days.min()) > 2 * LATE_DAYS:
            yield Caution.of("outcomes_late", as_of=day_text(rows.as_of) if math.isfinite(rows.as_of) else None)
        if self._model.risk is None:
            yield Caution.of("no_backtest")

    def months(self) -> Iterator[Month]:
        rows, on_trial = self._ledger, self._on_trial
        applicants, vintages = dict(_by_month(rows.months)), dict(_by_month(self._loans.months))
        last = (_looks(rows.months) or [max(applicants)])[-1]
        latest = int(months_of(np.array(max(rows.as_of, first_day(last)))))
        later = range(last + 1, min(latest, last + _MOST_LATER_MONTHS) + 1) if len(on_trial) else ()
        for month in sorted({*applicants, *later}):
            figures: dict[str, Any] = (
                self._of_applicants(applicants[month], month) if month in applicants else {"decisions": 0}
            )
            if month in vintages:
                figures |= self._of_vintage(vintages[month])
            if len(on_trial) and month >= on_trial.months.min():
                margin = self._margins[on_trial.model[0]]
                figures["trial"] = look_at_trial(on_trial, last_day(month), margin, self._options.confidence)
            yield Month(month=day_text(first_day(month))[:7], **figures)

    def _of_applicants(self, own: Ints, month: int) -> dict[str, Any]:
        rows, options = self._ledger, self._options
        figures: dict[str, Any] = {"decisions": len(own), "overrides": rows.overridden[own].sum()}
        figures["drift"] = next(iter(self.drift([month] if month in self.counts else [])), None)
        for prefix, approved, counted in (
            ("", rows.finally_approved, own[~rows.undecided[own]]),
            ("model_", rows.model_approves, own[rows.in_shadow[own]]),
        ):
            decisions = self._decisions(approved, counted)
            figures[f"{prefix}approval_rate"] = weighted_share(decisions.decisions, decisions.row_weights)
            if self._groups and (measure := decisions.measure(options.fairness, self._groups)):
                figures[f"{prefix}disparity"] = (pairs := decisions.compare(measure).as_reported()).disparity()
                if not prefix:
                    figures["disparity_interval"] = pairs.interval(options.confidence)
        return figures

    def _of_vintage(self, own: Ints) -> dict[str, Any]:
        loans, progress, expected = self._loans.take(own), self._progress, self._expected[self._tested[own]]
        if len(own) < LEAST_ROWS:
            return {"loans": len(own)}
        ages = np.arange(1, max(len(model.document.timing) for model, _ in loans.by_model()) + 1)
        # A loan that no extract has named may never have been taken up, so it does not hold the curve back.
        is_named, running = ~np.isnan(loans.known), progress.unsettled[own] & ~np.isnan(loans.known)
        reached = np.where(running, loans.age_on(loans.known), loans.age_on(loans.as_of)).min() * is_named.any()
        went_bad = np.sort(loans.age_on(loans.ends)[progress.is_bad[own]])
        by_age = np.zeros(len(ages))
        for model, theirs in loans.by_model():
            timing = model.document.timing or [1.0]
            by_age += expected[theirs].sum() * np.interp(ages, np.arange(1, len(timing) + 1), timing)
        return {
            "loans": len(own),
            "observed_bad": progress.is_bad[own].sum(),
            "expected_bad": expected @ progress.seen[own],
            "curve": (np.searchsorted(went_bad, ages[ages <= reached], side="right") / max(is_named.sum(), 1)).tolist(),
            "expected_curve": (by_age / len(own)).tolist(),
        }


def _expectations(model: Model, encoded: EncodedRows, rows: Ledger) -> tuple[Floats, Floats]:
    """Each applicant's chance of going bad, given who chose them; and the least that the model would find usual.

    A risk is that of everyone with these inputs. Those whom an old policy approves, knowing more, do as its earlier
    loans did, and those whom it declines do worse by the odds that the model assumed.
    """
    if model.risk is None or model.document.look_alike_risk is None:
        return rows.risks, rows.risks
    approved = model.document.look_alike_risk.risks(model.policy.margins(encoded), encoded)
    odds = model.risk.declined_odds or 1
    declined = odds * approved / (1 + (odds - 1) * approved)
    expected = np.where(rows.in_shadow, np.where(rows.incumbent_approves, approved, declined), rows.risks)
    return expected, np.minimum(expected, approved)


def _by_month(months: Ints) -> Iterator[tuple[int, Ints]]:
    """Each month, with the places of its rows."""
    order = np.argsort(months, kind="stable")
    distinct, starts = np.unique(months[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)


def _looks(months: Ints) -> list[int]:
    """The months that have enough rows to test. A mistyped year then cannot pass for the latest month, and so close an
    alarm."""
    distinct, counts = np.unique(months, return_counts=True)
    return list(distinct[counts >= min(MIN_ROWS, counts.max(initial=0))].tolist())
