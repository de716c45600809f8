"""What the delivered model is expected to do on new rows, beside the plain model; and what was counted on rows that
it was not fitted to."""

from fairshift.report import Estimate, Figures, Performance, Report
from fairshift_service.pages.report.content import Section, Table
from fairshift_service.pages.report.view import MODELS, ReportView, RowSet
from fairshift_service.pages.wording import (
    GAP,
    GINI,
    GINI_CHANGE,
    NO_VALUE,
    RATE,
    RATE_CHANGE,
    Scale,
    gini,
    number,
    percent,
    ranged,
)

# Each measure's field and name, and the scales of a value and of a difference.
_MEASURES = [
    ("bad_rate", "Bad rate", RATE, RATE_CHANGE),
    ("auc", "Gini", GINI, GINI_CHANGE),
    ("accuracy", "Accuracy", RATE, RATE_CHANGE),
]


def assumption(view: ReportView) -> str:
    """What the estimates rest on, and what their brackets hold."""
    report, performance, spec = view.report, view.report.performance, view.spec
    if performance is None:
        return "This report is from an earlier release, which did not estimate a bad rate. Run the job again to get it."
    inferred_from = "random_approvals" if view.has_lottery else "assumed"
    as_the_verdict = report.verdict.basis == "inferred_outcomes" and performance.basis == inferred_from
    assumed = "This assumes what the verdict does." if as_the_verdict else performance.assumption
    if performance.accuracy.range is None:
        return f"{assumed} Brackets hold {view.level} intervals."
    who = "the declined" if report.swap_set else "those who resemble no training row"
    if performance.basis == "random_approvals":
        who = "the declined whom the lot cannot speak for"
    # With a swap set there are no others. With population rows, the assumption itself speaks of them.
    is_said = report.swap_set or not (as_the_verdict or spec.get("population_shares"))
    others = "" if is_said else ", and assumes no hidden selection among the others"
    return f"{assumed} A range lets {who} do anywhere from as well as approved look-alikes to {view.at_worst}{others}."


def cost_of_fairness(view: ReportView) -> Section | None:
    if (performance := view.report.performance) is None:
        return None
    own, plain, less = delivered(view.report, performance), performance.unconstrained, performance.minus_unconstrained
    rows = []
    for field, name, scale, of_change in _MEASURES:
        keep = field == "bad_rate"
        figures = [quoted(scale, each[field], keep=keep) for each in (own, plain)]
        rows.append([name + view.within if keep else name, *figures, quoted(of_change, less[field])])
    scope = "On the sample" if view.is_for_the_sample else "Expected"
    table = Table("Beside the plain model", [scope, MODELS["model"], MODELS["plain"], "Change"], rows, is_open=True)
    table.note = "A change in a rate is in points."
    finding = (
        "The plain model has no fairness limit, and learns from the rows with an outcome alone. These figures rest on "
        "the same assumption as the bad rate above."
    )
    gist = "Bad rate, Gini and accuracy beside a model with no limit"
    return Section("performance", "What fairness costs", [finding], tables=[table], gist=gist)


def validation(view: ReportView) -> Section | None:
    unseen = [view.row_sets[key] for key in ("test", "holdout") if key in view.row_sets]
    if not unseen:
        return None

    def cells(rows: RowSet) -> dict[str, str]:
        own, gap = rows.metrics, view.disparity(rows.metrics)
        return {
            "Measured on": rows.name,
            "Rows": f"{own.rows:,}",
            "Approved": percent(own.selection_rate),
            view.metric: ranged(GAP, gap.value, gap.interval),
            f"Bad{view.within} among the approved": percent(own.bad_outcome_rate),
            "Gini": gini(own.auc),
            "KS": number(own.ks),
            "Correct": percent(own.accuracy),
            "Calibration error": number(own.calibration_error),
        }

    note = " ".join(f"{rows.name}: {rows.caveat}." for rows in unseen)
    counted = Table.of("Counted on unseen rows", map(cells, unseen), note=note, is_open=True)
    tenths = [
        [number(each.mean_score), f"{each.rows:,}", percent(each.mean_risk), percent(1 - each.favourable_share)]
        for each in unseen[0].metrics.calibration or ()
    ]
    title = f"Outcomes by tenth of the score, on the {unseen[0].name.lower()}"
    calibration = Table(title, ["Mean score", "Rows", "Mean risk", "Bad outcomes"], tenths, label_columns=0)
    finding = "Rows with an outcome are mostly a selection. Their rates are then not the model's on all applicants."
    gist, unfold = "Gini, KS and calibration on rows that were not fitted to", "Show the calibration"
    return Section("validation", "Validation", [finding], tables=[counted, calibration], gist=gist, unfold=unfold)


def delivered(report: Report, performance: Performance) -> Figures:
    """An assumed bad rate is quoted as `Report.bad_rate`'s range, which also counts those whom no weight reaches."""
    own, rate = performance.bad_rate, report.bad_rate
    if own and rate and rate.basis == "assumed" and (own.range or report.sample_bias.unsupported_share):
        own = own.model_copy(update={"range": (rate.low, rate.high)})
    return Figures(accuracy=performance.accuracy, auc=performance.auc, bad_rate=own)


def quoted(scale: Scale, figure: Estimate | None, *, keep: bool = False) -> str:
    return ranged(scale, figure.estimate, figure.bounds, keep=keep) if figure else NO_VALUE
