"""The table that a credit committee reads, and what the model's risks rest on."""

from collections.abc import Sequence

from fairshift.report import CutOff
from fairshift_service.pages.report.content import Section, Table
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import NO_VALUE, against, number, percent, remarks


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
    return Section("cut-offs", "Risk, and other cut-offs", findings, tables=[_table(view, choices)])


def _table(view: ReportView, choices: Sequence[CutOff]) -> Table:
    bases = list(dict.fromkeys(each.basis for each in choices))  # a lottery may have too few rows for some cut-offs

    def cells(each: CutOff) -> dict[str, str | None]:
        assumed = "assumed: " if len(bases) > 1 and each.basis == "assumed" else ""
        return {
            "Points": None if each.points is None else f"{each.points:,} or more",
            "Score": f"above {number(each.score)}" if each.points is None else None,
            "Remark": remarks({"delivered": each.delivered, "beyond the limit": view.is_beyond(each.gap)}),
            "Approved": percent(each.approval_rate),
            "Risk at the cut-off": percent(each.risk),
            "Bad rate": assumed + percent(each.bad_rate, each.bad_rate_range),
            view.metric: NO_VALUE if each.gap is None else against(view.criterion.shown(each.gap), view.limit.value),
        }

    notes = [_about_bad_rates(view, basis) for basis in sorted(bases, key=lambda basis: basis == "assumed")]
    note = " ".join([*notes, "The gaps are estimates, with no allowance for sampling error."])
    tones = ["chosen" if each.delivered else "not_met" if view.is_beyond(each.gap) else "" for each in choices]
    return Table.of("For each cut-off", map(cells, choices), label_columns=2, tones=tones, note=note, is_open=True)


def _about_bad_rates(view: ReportView, basis: str) -> str:
    """They may rest on more than the risks do, such as a test set, or on other odds."""
    interval, rate = f"with {view.level} intervals", view.report.bad_rate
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
