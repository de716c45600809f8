"""Which columns move the score and which way, and which of them carry the gap between groups."""

from collections.abc import Iterator, Sequence

from fairshift.report import Effect, GapSources, Report
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.strips import MOST_STRIPS, Mark, Strip, Strips
from fairshift_service.pages.report.view import BESIDE_PLAIN, MODELS, ReportView
from fairshift_service.pages.wording import listed, number, remarks, signed

_TITLE, _GIST = "What drives the model", "Each column's effect, and which columns carry the gap"
# A column with less of the gap than this is not worth dropping, and so not worth naming.
_NOTABLE_SHARE = 0.1
# With less than this share of its effect in the plain model, a column is as good as dropped.
_MUTED = 0.2
_DIRECTIONS = {"increasing": "better", "decreasing": "worse"}


def drivers(view: ReportView) -> Section:
    report = view.report
    if not any(each.importance for each in report.importances):
        return Section("drivers", _TITLE, ["No column moves the score: every row gets the same one."], gist="Nothing")
    if not report.effects:  # a report of format 1
        findings = ["The protected columns are not inputs. Other columns may still carry some of what they tell."]
        return Section(
            "drivers", _TITLE, findings, [_influence(report)], [_inputs(report)], gist="Each column's influence"
        )
    carried = [sources for sources in report.gap_sources if sources.plain_score_gap > 0]
    findings = [" ".join(_directions(report.effects)), *map(_carriers, carried)]
    figures = [_effects(report.effects), *([_gap_figure(carried)] if carried else [])]
    tables = [_effects_table(report), *map(_gap_table, report.gap_sources)]
    return Section("drivers", _TITLE, findings, figures, tables, gist=_GIST)


def _directions(effects: Sequence[Effect]) -> Iterator[str]:
    if turned := [each.name for each in effects if each.reversed]:
        yield f"The model goes against the direction that the outcomes clearly give to {listed(turned)}."
    else:
        yield "No input goes against a direction that the outcomes clearly give it."
    if held := sum(each.held for each in effects):
        yield f"{held} of the {len(effects)} inputs {'was' if held == 1 else 'were'} held to one direction."
    if muted := [each.name for each in effects if _is_muted(each)]:
        yield f"This model all but ignores what the plain one takes from {listed(muted)}."


def _is_muted(each: Effect) -> bool:
    if each.direction is None or each.reversed or each.effect is None or each.plain_effect is None:
        return False
    return abs(each.effect) < _MUTED * abs(each.plain_effect)


def _carriers(sources: GapSources) -> str:
    named = [f"{each.name} ({each.plain_share:.0%})" for each in sources.inputs if each.plain_share >= _NOTABLE_SHARE]
    through = f"chiefly through {listed(named)}" if named else "through many inputs, none with much of it"
    found = f"{sources.column}: the plain model scores {sources.group} below {sources.reference} {through}."
    # A gap can be closed by making a column count for the group. A reviewer will ask about that.
    least = _NOTABLE_SHARE * sources.plain_score_gap
    if offsets := [each.name for each in sources.inputs if each.difference < -least and each.plain_difference > least]:
        return f"{found} This model favours {sources.group} through {listed(offsets)}."
    return found


def _effects(effects: Sequence[Effect]) -> Figure:
    strips = []
    for each in sorted(effects, key=lambda each: not each.reversed):  # a reversed one is never cut
        marks = [
            Mark(each.plain_effect, series="plain"),
            Mark(each.effect, series="worst" if each.reversed else "model"),
        ]
        note = remarks({_contrast(each): each.value is not None, "reversed": each.reversed}, "; ")
        strips.append(Strip(each.name, marks, note, signed(each.effect)))
    caption = (
        "What a higher value, or the first category named, does to the score with all else equal, in log-odds. Right "
        "of 0 helps an applicant."
    )
    return Strips("Each column's effect", caption, strips, legend=BESIDE_PLAIN)


def _gap_figure(gaps: Sequence[GapSources]) -> Figure:
    """The largest parts in either model: one that closes the gap shows how fairness was reached."""
    strips = []
    for sources in gaps:
        strips.append(Strip(f"{sources.column}: {sources.group} against {sources.reference}"))
        largest = sorted(sources.inputs, key=lambda each: -max(abs(each.difference), abs(each.plain_difference)))
        for each in largest[: max(MOST_STRIPS // (len(gaps) + 1), 1)]:
            marks = [Mark(each.plain_difference, series="plain"), Mark(each.difference)]
            strips.append(Strip(each.name, marks, figure=signed(each.difference)))
    caption = (
        "Each column's part in the gap between two groups' mean scores, in log-odds. Right of 0 counts against the "
        "group. The table has every column."
    )
    return Strips("Which columns carry the gap", caption, strips, legend=BESIDE_PLAIN)


def _effects_table(report: Report) -> Table:
    influence = {each.name: each.importance for each in report.importances}

    def cells(each: Effect) -> dict[str, str]:
        direction = _DIRECTIONS.get(each.direction or "", "unclear")
        return {
            "Column": each.name,
            "Compared": _contrast(each),
            "Outcomes are": remarks({direction: True, "held": each.held, "reversed": each.reversed}),
            MODELS["model"]: signed(each.effect),
            MODELS["plain"]: signed(each.plain_effect),
            "Influence": number(influence.get(each.name)),
            "Training rows with no value": f"{report.data.missing.get(each.name, 0):,}",
        }

    tones = ["conditional" if each.reversed else "" for each in report.effects]
    note = "Influence is how far the column moves a score from the average applicant's, on average."
    return Table.of("Effects, in log-odds", map(cells, report.effects), label_columns=3, tones=tones, note=note)


def _gap_table(sources: GapSources) -> Table:
    rows = [
        [each.name, signed(each.plain_difference), f"{each.plain_share:z.0%}", signed(each.difference)]
        for each in sources.inputs
    ]
    rows.append(["All columns", signed(sources.plain_score_gap), "", signed(sources.score_gap)])
    title = f"The gap in mean log-odds by {sources.column}: {sources.reference} less {sources.group}"
    return Table(title, ["Column", MODELS["plain"], "Share of what widens it", MODELS["model"]], rows, in_card=False)


def _influence(report: Report) -> Figure:
    caption = (
        "How far each column moves a row's score from the average applicant's, on average, in log-odds. A long bar "
        "shows what the model uses, not what causes the outcome."
    )
    strips = [Strip(each.name, [Mark(each.importance)]) for each in report.importances]
    return Strips("Influence by column", caption, strips, as_bars=True)


def _inputs(report: Report) -> Table:
    missing = report.data.missing
    rows = [[each.name, number(each.importance), f"{missing.get(each.name, 0):,}"] for each in report.importances]
    return Table("Inputs", ["Column", "Influence", "Training rows with no value"], rows)


def _contrast(effect: Effect) -> str:
    return "higher against lower" if effect.value is None else f"{effect.value} against {effect.against}"
