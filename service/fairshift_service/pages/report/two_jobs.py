"""Two jobs side by side, and what keeps their figures from measuring the same thing."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from fairshift.criteria import CRITERIA, PARITY
from fairshift.report import Caution, Estimate, Report
from fairshift.report.policy import RuleEffect
from fairshift.reporting.reservations import reservation
from fairshift.spec import Rule, Spec
from fairshift_service.jobs.schemas import Job
from fairshift_service.pages.report.content import Cell, Section, Table
from fairshift_service.pages.report.details import FILES
from fairshift_service.pages.report.performance import delivered
from fairshift_service.pages.report.policy import PROFIT
from fairshift_service.pages.report.strips import Mark
from fairshift_service.pages.report.view import ROW_SETS, ReportView
from fairshift_service.pages.wording import (
    BASES,
    GINI,
    NO_VALUE,
    RATE,
    RATE_CHANGE,
    STATUSES,
    Scale,
    against,
    digits_apart,
    formula,
    joined,
    number,
    percent,
    profit_scale,
    ranged,
    within,
)

Row = list[str | Cell]
_OTHER_ODDS = "These jobs take different odds for the declined, which moves their estimates whatever the models do."
_OTHER_MONEY = "These jobs take a different gain or loss, which moves their profits whatever the models do."
_AMOUNTS = {
    "profit": PROFIT,
    "over_incumbent": "Profit over the old policy's",
    "cost_of_fairness": "Profit that fairness costs",
}
_EARLIER = "This report is from an earlier release, which did not estimate these. Run the job again."


def side_by_side(jobs: Sequence[Job], reports: Sequence[Report]) -> list[Section]:
    views = [ReportView(report) for report in reports]
    headings: Row = ["Job", *(Cell(joined(job.name, f"#{job.id[-6:]}"), link=f"#/jobs/{job.id}") for job in jobs)]
    parts = {
        ("verdicts", "Verdicts"): _verdicts(views),
        ("expected", "Expected on new rows"): list(_expected(reports)),
        ("options", "Options that differ"): list(_options(views)),
        ("counted", "Counted on each set of rows"): list(_counted(views)),
    }
    return [
        Section(*names, [] if rows else ["None."], [], [Table(names[1], headings, rows, label_columns=3, is_open=True)])
        for names, rows in parts.items()
    ]


def mismatches(jobs: Sequence[Job], reports: Sequence[Report]) -> list[Caution]:
    found = [_about_file(table, jobs, reports) for table in FILES]
    first, second = (_question(ReportView(report)) for report in reports)
    if reasons := " and ".join(what for what in first if first[what] != second[what]):
        found.append(f"These jobs differ in their {reasons}, so their figures do not measure the same thing.")
    odds = [report.bad_rate and report.bad_rate.declined_odds for report in reports]
    if all(odds) and odds[0] != odds[1]:
        found.append(_OTHER_ODDS)
    stakes = [[formula(report.provenance.spec.get(name)) for name in ("gain", "loss")] for report in reports]
    if all(report.money for report in reports) and stakes[0] != stakes[1]:
        found.append(_OTHER_MONEY)
    return [Caution(code="jobs_differ", message=message) for message in found if message]


def _question(view: ReportView) -> dict[str, object]:
    """What a job asked, in forms that are equal where they mean the same."""
    spec, data = view.spec, view.report.data
    favourable = spec["positive_label"] if isinstance(spec.get("positive_label"), list) else [data.positive_label]
    grouping = [spec.get(name) or None for name in ("reference", "bands", "group_probabilities", "min_group_share")]
    return {
        "outcome": (data.label, set(map(_option, favourable)), set(map(_option, spec.get("pending_label") or []))),
        "horizon": view.horizon,
        "groups": (set(data.protected), view.is_separate, grouping),
        "criterion": view.criterion,
        "sampling weights": spec.get("weight"),
        "knowledge of the population": (spec.get("unlabelled") == "unselected", spec.get("population_shares")),
    }


def _about_file(table: str, jobs: Sequence[Job], reports: Sequence[Report]) -> str:
    """By content, so a file that was uploaded twice is one file. A report's hashes also change with the inputs."""
    ids, prints = [job.spec.get(table) for job in jobs], [job.fingerprints.get(table) for job in jobs]
    hashes, file = [report.provenance.data_hashes.get(table) for report in reports], FILES[table].lower()
    if bool(ids[0]) != bool(ids[1]):
        return f"Only the {'first' if ids[0] else 'second'} job has a {file}."
    if not ids[0] or any(one and one == other for one, other in (ids, prints, hashes)):
        return ""
    one, other = (job.files.get(table) for job in jobs)
    files = f"{file}s ({one} and {other})" if one and other and one != other else f"{file}s"
    if all(prints):
        return f"These jobs differ in their data: the {files} hold different rows."
    return f"The {files} are two uploads. An earlier release did not record whether they hold the same rows."


def _verdicts(views: Sequence[ReportView]) -> list[Row]:
    def cells(view: ReportView) -> dict[str, str | Cell]:
        verdict, codes = view.verdict, view.warning_codes
        estimate, bound = (
            against(verdict[name], verdict.limit, digits_apart(*(each.verdict[name] for each in views)))
            for name in ("estimate", "bound")
        )
        but, term = reservation(verdict, codes), STATUSES[verdict.status]
        status = Cell(term.name, term.meaning, badge=verdict.status)
        if but:
            status = Cell(f"{term.name}, with a warning", term.meaning + but, badge="conditional")
        is_enforced = view.spec.get("constrain", True) and not view.report.algorithm.startswith("paper:")
        warnings = [each.model_copy(update={"remedy": None}) for each in view.warnings]
        return {
            "Verdict": status,
            "Rests on": BASES[verdict.basis].name,
            "Criterion": view.criterion.title,
            "Limit": Cell(
                f"{view.criterion.side.capitalize()} {verdict.limit:g}", "" if is_enforced else "not enforced"
            ),
            "Estimate": Cell(estimate, view.metric),
            "Bound": Cell(bound, view.criterion.bound_title),
            "Knock-out rules": "; ".join(map(_stopping, view.rules)) or "None",
            "Warnings": Cell("", warnings=warnings) if warnings else "None",
        }

    first, second = map(cells, views)
    if not any(view.rules for view in views):
        del first["Knock-out rules"]
    return [[name, first[name], second[name]] for name in first]


def _stopping(rule: RuleEffect) -> str:
    return f"{rule.name} ({'inferred, ' if rule.inferred else ''}stops {percent(rule.share)})"


def _expected(reports: Sequence[Report]) -> Iterator[Row]:
    """The delivered models' own figures. A report of the first release has none."""
    trades, expected = [each.against_incumbent for each in reports], [each.performance for each in reports]
    own = [delivered(each, each.performance) if each.performance else None for each in reports]
    earned = [each.money[name] for each in reports if each.money for name in ("profit", "incumbent_profit")]
    money = profit_scale(None, *(each.estimate for each in earned if each))
    for field, name in _AMOUNTS.items():
        if any(figures := [each.money and each.money[field] for each in reports]):
            yield [
                name,
                *(ranged(money, each.estimate, (each.low, each.high)) if each else NO_VALUE for each in figures),
            ]
    if any(trades):
        yield ["Against the old policy", *(trade.summary if trade else NO_VALUE for trade in trades)]
    if any(horizons := [each.provenance.spec.get("horizon") for each in reports]):
        yield ["A loan is bad if it goes bad", *(within(each).strip() or "at any age" for each in horizons)]
    yield ["Bad rate", *(_quoted(RATE, each.bad_rate if each else None, keep=True) for each in own)]
    yield ["Accuracy", *(_quoted(RATE, each.accuracy if each else None) for each in own)]
    yield ["Gini", *(_quoted(GINI, each.auc if each else None) for each in own)]
    cost = Cell("Cost of fairness", "Change in accuracy from the plain model, in points")
    yield [cost, *(_quoted(RATE_CHANGE, each.minus_unconstrained.accuracy if each else None) for each in expected)]
    yield ["The estimates rest on", *(each.assumption if each else _EARLIER for each in expected)]


def _quoted(scale: Scale, figure: Estimate | None, *, keep: bool = False) -> str:
    return NO_VALUE if figure is None else ranged(scale, figure.estimate, figure.bounds, keep=keep)


def _options(views: Sequence[ReportView]) -> Iterator[Row]:
    specs = [_as_applied(view) for view in views]
    for name in {**specs[0], **specs[1]}:
        option, (first, second) = Spec.declared().get(name), (spec.get(name) for spec in specs)
        if _option(first) != _option(second):
            shown = (
                option.choices.get(each, each) if option and isinstance(each, str) else each for each in (first, second)
            )
            yield [option.title if option else name, *map(_option, shown)]


def _as_applied(view: ReportView) -> dict[str, Any]:
    """An option that a job did not read, or that its release lacked, stays absent: it never had today's default."""
    # The first release kept the other criteria's limits too. It had no `combine`, and crossed the groups.
    other_limits = {each.limit_option for each in CRITERIA.values()} - {view.criterion.limit_option}
    applied = {name: value for name, value in view.spec.items() if name not in other_limits}
    return applied | {"combine": "crossed"} if view.is_crossed else applied


def _option(value: Any) -> str:
    match value:
        case bool():
            return "Yes" if value else "No"
        case float():
            return f"{value:.15g}"
        case list():
            return ", ".join(map(_option, value)) or NO_VALUE
        case {"name": str(name), "where": dict()}:
            return f"{name} ({Rule.model_validate(value).in_words()})"
        case {"columns": list(), "times": float() | int()}:
            return str(formula(value))
        case dict():
            return "; ".join(f"{name}: {_option(each)}" for name, each in value.items()) or NO_VALUE
    return NO_VALUE if value is None else str(value)


def _counted(views: Sequence[ReportView]) -> Iterator[Row]:
    for key, row_set in ROW_SETS.items():
        sides = [_measures(view, key) for view in views]
        for name in {**sides[0], **sides[1]}:
            marks = [side.get(name, Mark(None)) for side in sides]
            values = [mark.value for mark in marks]
            is_share = name in ("Correct on these rows", "Selected")
            shown: Callable[..., str] = percent if is_share else partial(number, digits=digits_apart(*values))
            if values != [None, None]:
                cells = zip(marks, views, strict=True)
                yield [Cell(name, row_set), *(Cell(shown(*mark[:2]), _caveat(view, key)) for mark, view in cells)]


def _measures(view: ReportView, key: str) -> dict[str, Mark]:
    """Any model has a risk difference. Another criterion's gap is known only for the job that chose it."""
    if (rows := view.report[key]) is None:
        return {}
    return {
        view.metric: view.disparity(rows),
        PARITY.metric_title: Mark(rows.risk_difference, rows.risk_difference_interval),
        "Correct on these rows": Mark(rows.accuracy, rows.accuracy_interval),
        "Selected": Mark(rows.selection_rate),
    }


def _caveat(view: ReportView, key: str) -> str:
    """The names of these two sets of rows do not say how far they speak for the population."""
    return view.row_sets[key].caveat if key in ("holdout", "test") and key in view.row_sets else ""
