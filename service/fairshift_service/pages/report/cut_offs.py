"""The table that a credit committee reads, and what the model's risks rest on."""

from collections.abc import Sequence

from fairshift.report import CutOff
from fairshift_service.pages.report.content import Section, Table
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import NO_VALUE, against, level, number, percent


def cut_offs(view: ReportView) -> Section | None:
    risk, choices = view.report.risk, view.report.cut_offs
    if risk is None or not choices:
        return None
    who = "rows like the training rows" if risk.basis == "training_only" else "all applicants"
    findings = [
        f"The model's risk is its chance of a bad outcome, and averages {percent(risk.mean)} over {who}. "
        + risk.assumption,
        "The verdict is about the delivered cut-off alone. To use another, train again with its approval rate as "
        "selection_rate.",
    ]
    return Section(id="cut-offs", title="Risk, and other cut-offs", findings=findings, tables=[_table(view, choices)])


def _table(view: ReportView, choices: Sequence[CutOff]) -> Table:
    in_points = choices[0].points is not None
    bases = list(dict.fromkeys(each.basis for each in choices))  # a lottery may have too few rows for some cut-offs
    is_beyond = [each.gap is not None and each.gap > view.report.tolerance for each in choices]
    rows = [
        [
            f"{each.points:,} or more" if in_points else f"above {number(each.score)}",
            ", ".join(["delivered"] * each.delivered + ["beyond the limit"] * beyond),
            percent(each.approval_rate),
            percent(each.risk),
            "assumed: " * (len(bases) > 1 and each.basis == "assumed") + percent(each.bad_rate, each.bad_rate_range),
            NO_VALUE if each.gap is None else against(view.as_metric(each.gap), view.limit.value),
        ]
        for each, beyond in zip(choices, is_beyond, strict=True)
    ]
    measures = ["Approved", "Risk at the cut-off", "Bad rate", view.metric.name]
    notes = [_about_bad_rates(view, basis) for basis in sorted(bases, key=lambda basis: basis == "assumed")]
    return Table(
        title="For each cut-off",
        headings=["Points" if in_points else "Score", "Remark", *measures],
        rows=rows,
        label_columns=2,
        tones=[
            "chosen" if each.delivered else "not_met" * beyond for each, beyond in zip(choices, is_beyond, strict=True)
        ],
        note=" ".join(notes) + " The gaps are estimates, with no allowance for sampling error.",
        is_open=True,
    )


def _about_bad_rates(view: ReportView, basis: str) -> str:
    """They may rest on more than the risks do, such as a test set, or on other odds."""
    interval, rate = f"with {level(view.confidence)} intervals", view.report.bad_rate
    if basis == "assumed" and view.report.swap_set and rate and rate.declined_odds:
        return (
            f"An assumed bad rate takes odds of {rate.declined_odds:.3g} for the declined. Its range, in "
            "brackets, is from their doing as well as approved look-alikes to their all going bad."
        )
    return {
        "assumed": "A bad rate's range, in brackets, assumes no hidden selection.",
        "test": f"The bad rates are measured on the test rows, {interval}.",
        "random_approvals": f"The bad rates are estimated from the random approvals, {interval}.",
        "training_only": f"The bad rates, {interval}, are for rows like the training rows, and not for the population.",
    }[basis]
