"""The first screen: four answers that print on one page. Each bounds its own length, whatever the report holds."""

import math
from collections.abc import Collection, Iterator, Sequence

from fairshift.report import Caution, Verdict
from fairshift.reporting.reservations import MET, qualified_summary, reservations_of
from fairshift_service.pages.labels import in_form_words
from fairshift_service.pages.report.advice import advice
from fairshift_service.pages.report.content import Answer, Cell, Figure, Section
from fairshift_service.pages.report.cost import cost
from fairshift_service.pages.report.strips import Mark, Series, Strip, Strips
from fairshift_service.pages.report.view import MODELS, ReportView, View
from fairshift_service.pages.report.worse_off import worse_off
from fairshift_service.pages.wording import BASES, STATUSES, against, clipped, width

# Characters, about six lines. Only a verdict that names many groups is longer.
_LONGEST_VERDICT = 560
# The characters in a printed line, and the most lines that fit a sheet in each size of type, in a wide font.
_LINE, _DENSITIES = 110, ((32, ""), (43, "dense"))
# The steps name every reservation, so of more than these the headline gives only the gravest.
_MOST_RESERVATIONS = 2


def first_screen(view: ReportView) -> list[Answer]:
    fair = fairness(view)
    fair.figure, fair.small_print = _gaps(view), " ".join(_basis(view))
    return [fair, cost(view), worse_off(view), advice(view)]


def density(answers: Sequence[Answer]) -> str:
    """The class of the style sheet whose type lets these answers print on one page."""
    lines = 0
    for each in answers:
        texts = [each.headline, each.detail, each.small_print, *(f"{step.title} {step.detail}" for step in each.steps)]
        lines += sum(math.ceil(width(in_form_words(text)) / _LINE) for text in texts)
        # Tables stand side by side, and a name takes a line for each quarter of the page.
        tall = (sum(math.ceil(4 * width(str(row[0])) / _LINE) for row in table.rows) for table in each.tables)
        lines += max(tall, default=0)
    return next((name for most, name in _DENSITIES if lines <= most), "densest")


def fairness(view: View) -> Answer:
    """In the verdict's own words and no others, so that it is given once and with one bound."""
    shown = badge(view.verdict, view.warning_codes)
    shown.text = f"Verdict: {shown.text}"
    return Answer(*_in_short(view), id="fairness", topic="Is it fair, and on what does that rest?", badge=shown)


def _in_short(view: View) -> tuple[str, str]:
    headline, detail = headline_and_detail(qualified_summary(view.verdict, view.warning_codes))
    clauses = list(dict.fromkeys(reservations_of(view.verdict, view.warning_codes).values()))
    if len(clauses) > _MOST_RESERVATIONS:
        headline = f"{MET}, but {clauses[0]}, and {len(clauses) - 1} more things speak against it."
    return headline, abridged(detail, _LONGEST_VERDICT)


def abridged(sentences: str, width: int) -> str:
    """For what the section of warnings has in full. An option's label may be longer than its name."""
    shown = in_form_words(sentences)
    return sentences if (kept := clipped(shown, width)) == shown else f"{kept} (The rest is under “Warnings”.)"


def badge(verdict: Verdict, warning_codes: Collection[str]) -> Cell:
    """A verdict's name and colour. Some warnings keep `met` from being green."""
    if reservations_of(verdict, warning_codes):
        return Cell(f"{STATUSES[verdict.status].name}, with a warning", badge="conditional")
    return Cell(STATUSES[verdict.status].name, badge=verdict.status)


def headline_and_detail(summary: str) -> tuple[str, str]:
    """The first sentence, which is set large, and the others."""
    first, stop, rest = summary.partition(". ")
    return first + stop.strip(), rest


def warnings_in_full(view: View) -> list[Caution]:
    """After the whole verdict, if the first screen had to cut it."""
    summary = qualified_summary(view.verdict, view.warning_codes)
    verdict = [] if _in_short(view) == headline_and_detail(summary) else [Caution(code="verdict", message=summary)]
    return [*verdict, *view.warnings]


def warnings_section(warnings: Sequence[Caution]) -> Section | None:
    """Warnings of one kind with one remedy, as about several columns, stand together."""
    alike: dict[tuple[str, str | None], list[str]] = {}
    for each in warnings:
        alike.setdefault((each.code, each.remedy), []).append(each.message)
    gathered = [Caution(code=code, message=" ".join(texts), remedy=remedy) for (code, remedy), texts in alike.items()]
    return (
        Section("warnings", "Warnings", warnings=gathered, gist="Each in full, with its remedy") if gathered else None
    )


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
    report, models = view.report, view.verdict_rows.models
    if report.verdict.basis in ("worst_case", "inferred_outcomes"):
        return None  # the verdict's figure is not a count, and the other models have none like it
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
    caption = "The shaded side is beyond the limit."
    return Strips(view.metric, caption, strips, limit=view.limit, as_bars=True)
