"""A portfolio's first screen, but for its trial: the alarms, whether it is fair, and how its loans are doing."""

from collections.abc import Iterator
from dataclasses import replace

from fairshift.criteria import CRITERIA
from fairshift.report.portfolio import AlarmCode, Fairness, PortfolioReport
from fairshift.reporting.reservations import reservation
from fairshift_service.models.schemas import ModelDetail
from fairshift_service.pages.report.book import ON_THE_LOANS, backtest_answer
from fairshift_service.pages.report.content import Answer, Cell
from fairshift_service.pages.report.details import NOT_THE_LAW, Facts, subject
from fairshift_service.pages.report.opening import abridged, badge, headline_and_detail
from fairshift_service.pages.report.view import Judged, View
from fairshift_service.pages.report.worse_off import beyond_the_limit
from fairshift_service.pages.wording import ALARMS, level, percent, within
from fairshift_service.portfolios.schemas import Portfolio

LIMITS = (
    "It knows the applications and outcomes that were sent, and takes them as true.",
    "How the declined would have done is known only of those who had a chance in a trial.",
    "One criterion was checked, for the groups that the model names.",
    NOT_THE_LAW,
)
_VERDICTS = {
    "met": "{} keep the fairness limit",
    "conditional": "{} keep the fairness limit only under an assumption",
    "not_met": "{} break the fairness limit",
    "inconclusive": "It is not known whether {} keep the fairness limit",
}
# Characters, about four lines.
_LONGEST_DOUBTS = 400
_HIDDEN = "See the alarm. All months together do not show it yet."


class PortfolioView:
    """A portfolio's report with its settings and its present model."""

    def __init__(self, portfolio: Portfolio, report: PortfolioReport, model: ModelDetail) -> None:
        self.portfolio, self.report, self.model = portfolio, report, model
        # The report has the say, since the settings may have changed while it was worked out.
        self.in_shadow = report.shadow is not None if report.decisions else portfolio.incumbent is not None
        self.criterion, self.within = CRITERIA[report.criterion], within(report.horizon)
        self.level = level(model.provenance.spec["confidence"])
        self.alarms: set[AlarmCode] = {each.code for each in report.alarms}
        # The decisions that stood; and the model's own, in shadow. Either is None where it compares no groups.
        self.final, self.shadow = self._groups(report), self._groups(report.shadow)

    def _groups(self, decisions: Fairness | None) -> View | None:
        if decisions is None or decisions.verdict is None:
            return None
        # The comparisons are at the verdict's confidence, which allows for monthly looks.
        spec = self.model.provenance.spec | {"confidence": decisions.verdict.confidence}
        judged, separately = Judged(decisions.verdict, decisions.comparisons), self.model.combine == "separately"
        return View(judged, spec, self.model.protected, separately=separately, horizon=self.report.horizon)


def masthead(view: PortfolioView) -> Facts:
    model, report = view.model, view.report
    return {
        "As of": report.as_of,
        "Decisions": f"{report.decisions:,}",
        "Decided by": "the old policy, with the model in its shadow" if view.in_shadow else "the model",
        "Model": f"{model.name or subject(model.provenance.spec)} ({model.id})",
        "Criterion": view.criterion.title,
        "Bad loans": view.within.strip(),
    }


def watched(view: PortfolioView) -> str:
    """What the alarms cover, so that their silence is not taken for more than it is."""
    report, gap = view.report, view.shadow if view.in_shadow else view.final
    whose = "the model's own decisions" if view.in_shadow else "the final decisions"
    subjects = {
        "bad loans": report.backtest is not None and report.backtest.expected_bad is not None,
        "changes in the applicants": bool(report.drift),
        f"the gap in {whose}": gap is not None and gap.verdict.estimate is not None,
    }
    sides = {
        "Watched": [name for name, is_watched in subjects.items() if is_watched],
        "Not watched, for want of data": [name for name, is_watched in subjects.items() if not is_watched],
    }
    outcomes = f"outcomes to {report.outcomes_as_of}" if report.outcomes_as_of else "no outcomes"
    lists = [f"{side}: {'; '.join(names)}." for side, names in sides.items() if names]
    return " ".join([f"As of {report.as_of}, with {outcomes}.", *lists])


def alarms(view: PortfolioView) -> list[tuple[str, str]]:
    return [(f"{ALARMS[each.code]}, since {each.since[:7]}", each.message) for each in view.report.alarms]


def doubts(view: PortfolioView) -> str:
    """The warnings, which all tell what the figures lack, but for the one that the answer on the loans gives."""
    said = " ".join(each.message for each in view.report.warnings if each.code != "risks_off")
    return abridged(said, _LONGEST_DOUBTS)


def fairness(view: PortfolioView) -> Iterator[Answer]:
    report, is_alarmed = view.report, "fairness_gap" in view.alarms
    answer = _fairness(report, view.final, "the final decisions", is_alarmed=is_alarmed and not view.in_shadow)
    yield replace(answer, id="final", topic="The decisions that stood", small_print=" ".join(_about_final(view)))
    if report.shadow is not None:
        answer, rate = (
            _fairness(report.shadow, view.shadow, "the model's decisions", is_alarmed=is_alarmed),
            report.shadow.approval_rate,
        )
        share = "" if rate is None else f"It would approve {percent(rate)}. "
        note = f"{share}This is what the model alone would have done. The old policy decided."
        yield replace(answer, id="shadow", topic="The model, in shadow", small_print=note)


def _fairness(decisions: Fairness, groups: View | None, noun: str, *, is_alarmed: bool) -> Answer:
    if groups is None:
        cause = (
            "There are too few of them." if decisions.approval_rate is None else "The records show under two groups."
        )
        return Answer(
            f"It is not known whether {noun} are fair.", cause, badge=Cell("Not measured", badge="inconclusive")
        )
    verdict, codes = groups.verdict, groups.warning_codes
    headline, shown = _VERDICTS[verdict.status].format(noun) + reservation(verdict, codes), badge(verdict, codes)
    detail = headline_and_detail(verdict.summary)[1]
    # The verdict is of all months together, and an alarm of the latest.
    if is_alarmed and verdict.status != "not_met":
        headline = f"Lately {noun} break the fairness limit"
        shown, detail = Cell("Not met lately", badge="not_met"), f"{_HIDDEN} {detail}"
    return Answer(f"{headline[0].upper()}{headline[1:]}.", detail, badge=shown, tables=beyond_the_limit(groups))


def _about_final(view: PortfolioView) -> Iterator[str]:
    report = view.report
    whose = "old policy's" if view.in_shadow else "model's"
    yield f"These are the {whose}, with any trial's approvals and people's overrides."
    if not view.in_shadow and any(each.model_approval_rate is not None for each in report.months):
        yield "They include the old policy's, from when the model ran in shadow."
    if view.in_shadow and any(
        each.approval_rate is not None and each.model_approval_rate is None for each in report.months
    ):
        yield "They include the model's, from when it decided."
    if report.approval_rate is not None:
        yield f"Over all months, {percent(report.approval_rate)} were approved."
    if report.undecided:
        yield f"Referred and still undecided, and so left out: {report.undecided:,}."


def loans(view: PortfolioView) -> Answer:
    report = view.report
    if (test := report.backtest) is None:
        cause = (
            "No outcomes have been sent." if report.outcomes_as_of is None else "No loan has a risk to compare with."
        )
        return Answer("It is not known how the loans are doing.", cause, id="loans", topic=ON_THE_LOANS)
    answer = backtest_answer(test)
    if "bad_loans" in view.alarms and test.status != "worse":
        answer.headline, answer.badge = "Some loans go bad too often.", Cell("Alarm", badge="not_met")
        answer.detail = f"{_HIDDEN} {test.summary}"
    answer.small_print = next((each.remedy or "" for each in report.warnings if each.code == "risks_off"), "")
    return answer
