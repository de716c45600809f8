"""The first screen: one answer on fairness, one on cost, one on what to do, and maybe one on money."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from fairshift.report import Caution
from fairshift_service.pages.report.advice import advice
from fairshift_service.pages.report.content import Answer, Cell, Figure
from fairshift_service.pages.report.cost import cost
from fairshift_service.pages.report.policy import earnings
from fairshift_service.pages.report.strips import Mark, Series, Strip, Strips
from fairshift_service.pages.report.view import MODELS, ReportView
from fairshift_service.pages.wording import BASES, STATUSES, against, reservation

_RULES, _LEFT_OUT = "Rules to decide on", "Left out of the model"
# What a reader must see with the verdict, because it changes what the model is, what applicants are told, or what the
# bad rate is worth.
_HEADINGS = {
    **dict.fromkeys(("rule_not_applied", "rule_inferred", "rule_suggested", "rule_unmet", "rule_unmeasured"), _RULES),
    "direction_reversed": "Effects that go against the outcomes",
    "category_reversed": "Effects that go against the outcomes",
    "monotone_cost": "What holding the directions costs",
    "ceiling_exceeded": "The ceiling on the bad rate",
    "open_loans": "Loans that are still open",
    "old_score_wanted": "What would narrow the range",
    "old_score_unexplained": "What would narrow the range",
}


@dataclass(frozen=True, kw_only=True)
class ExecutiveSummary:
    status: str
    colour: str
    """The status whose colour is used."""
    fairness: Answer
    money: Answer | None
    cost: Answer
    advice: Answer
    notices: dict[str, list[Caution]]
    """The warnings that stand with the verdict, under their headings."""
    warnings: list[Caution]
    """The others. Neither has the one that the advice already gives."""


def opening(view: ReportView) -> ExecutiveSummary:
    status, (step, acted_on) = badge(view.verdict.status, view.warning_codes), advice(view)
    warnings = [warning for warning in view.report.warnings if warning is not acted_on]
    return ExecutiveSummary(
        status=status.text,
        colour=status.badge,
        # The verdict's own words and no others, so that it is given once and with one bound.
        fairness=Answer(*headline_and_detail(view.verdict.summary), _gaps(view), small_print=" ".join(_basis(view))),
        money=earnings(view),
        cost=cost(view),
        advice=step,
        notices=notices(warnings),
        warnings=_gathered(warning for warning in warnings if not heading_of(warning)),
    )


def badge(status: str, warning_codes: Collection[str]) -> Cell:
    """A verdict's name and colour. Some warnings keep `met` from being green."""
    if reservation(status, warning_codes):
        return Cell(f"{STATUSES[status].name}, with a warning", badge="conditional")
    return Cell(STATUSES[status].name, badge=status)


def headline_and_detail(summary: str) -> tuple[str, str]:
    """The first sentence, which is set large, and the others."""
    first, stop, rest = summary.partition(". ")
    return first + stop.strip(), rest


def heading_of(warning: Caution) -> str | None:
    """An identifier or a constant is left out too, but nobody would miss it."""
    return _LEFT_OUT if warning.code.endswith("_left_out") else _HEADINGS.get(warning.code)


def notices(warnings: list[Caution]) -> dict[str, list[Caution]]:
    headings = dict.fromkeys([_RULES, _LEFT_OUT, *_HEADINGS.values()])
    found = {each: _gathered(one for one in warnings if heading_of(one) == each) for each in headings}
    return {heading: own for heading, own in found.items() if own}


def _gathered(warnings: Iterable[Caution]) -> list[Caution]:
    """Warnings of one kind with one remedy, as about several columns, stand together."""
    alike: dict[tuple[str, str | None], list[str]] = {}
    for each in warnings:
        alike.setdefault((each.code, each.remedy), []).append(each.message)
    return [Caution(code=code, message=" ".join(texts), remedy=remedy) for (code, remedy), texts in alike.items()]


def _basis(view: ReportView) -> Iterator[str]:
    verdict = view.verdict
    basis = BASES[verdict.basis]
    yield f"What it rests on: {basis.name.lower()}."
    if verdict.basis == "test" and view.doubts_test:
        yield "They are in doubt as a sample of the population, so they can show the limit to be broken, but not met."
        return
    yield basis.meaning
    if view.declares_test and verdict.basis not in ("test", "population"):
        reason = "are in doubt, and" if view.doubts_test else "were also counted, but"
        yield f"The test rows {reason} did not settle the question."


def _gaps(view: ReportView) -> Figure | None:
    report, rows = view.report, view.verdict_rows
    if report.verdict.basis in ("worst_case", "inferred_outcomes"):
        return None  # the verdict's figure is not a count, and the other models have none like it
    models = {series: metrics for series, metrics in rows.models.items() if series != "naive"}
    if report.incumbent and report.verdict.basis == "population":
        models = {"old": report.incumbent, **models}
    gaps: dict[Series, float | None] = {series: view.disparity(each).value for series, each in models.items()}
    gaps["model"] = report.verdict.estimate
    if gaps["model"] is None:
        return None
    strips = [
        Strip(MODELS[series], [Mark(gap, series=series)], figure=against(gap, view.limit.value))
        for series, gap in gaps.items()
        if gap is not None
    ]
    return Strips(view.metric, "The shaded side is beyond the limit.", strips, limit=view.limit, as_bars=True)
