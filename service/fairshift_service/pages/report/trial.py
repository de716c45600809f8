"""A portfolio's trial: its answer, the interval closing in month by month, and what it has cost."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile

from fairshift.report.portfolio import Rate, Trial, TrialLook
from fairshift_service.pages.report.content import Answer, Cell, Figure, Limit, Section, Table
from fairshift_service.pages.report.curves import Line, Lines
from fairshift_service.pages.report.portfolio import PortfolioView
from fairshift_service.pages.report.strips import Mark
from fairshift_service.pages.wording import (
    NO_VALUE,
    RATE,
    RATE_CHANGE,
    TOO_WIDE,
    TRIAL_STATES,
    amount,
    percent,
    points,
    ranged,
    within,
)
from fairshift_service.portfolios.schemas import TrialSettings

# Each status's name, and the verdict whose colour it takes. Green is kept for fairness.
_STATUSES = {
    "running": ("No answer yet", "inconclusive"),
    "better": ("Better", "settled"),
    "no_worse": ("No worse", "settled"),
    "worse": ("Worse", "not_met"),
}
_TOPIC = "The trial"


def trial_answer(view: PortfolioView) -> Answer:
    return replace(_answer(view), id="trial")


def _answer(view: PortfolioView) -> Answer:
    trial, state = view.report.trial, view.portfolio.trial_state
    if trial is None and state is None:
        if view.report.earlier_trials:
            return Answer("There is no trial now.", "What the earlier ones have shown is below.", topic=_TOPIC)
        unknown = "the model's loans would do beside the old policy's" if view.in_shadow else "the declined would do"
        return Answer(
            "There is no trial.", f"Only approving some of the declined by lot can show how {unknown}.", topic=_TOPIC
        )
    topic = f"{_TOPIC} · {TRIAL_STATES[state.state] if state else 'Ended'}"
    if trial is None:
        return Answer("The trial has no applicants yet.", "Nobody has applied while its lot was drawn.", topic=topic)
    answer = Answer(_headline(trial), " ".join(_findings(view, trial)), topic=topic)
    answer.figure, answer.small_print = _closing_in(view, trial), " ".join(_cost(view, trial, view.portfolio.trial))
    if view.in_shadow:
        name, colour = _STATUSES[trial.status]
        answer.badge = Cell(name, badge=colour)
    return answer


def earlier_trials(view: PortfolioView) -> Section | None:
    def told(trial: Trial) -> str:
        about = f"The model {trial.model_id}{', in shadow' if _is_compared(trial) else ''}."
        return " ".join([about, _headline(trial), *_findings(view, trial), *_cost(view, trial, None)])

    if not (trials := view.report.earlier_trials):
        return None
    gist = "From before the model, or who decides, was changed. Their loans run on"
    return Section("earlier-trials", "Earlier trials", [told(each) for each in trials], gist=gist)


def _is_compared(trial: Trial) -> bool:
    """Its model ran in the old policy's shadow."""
    return trial.incumbent_approval_rate is not None


def _telling(rate: Rate | None) -> Rate | None:
    return rate if rate and not RATE.is_wide((rate.low, rate.high)) else None


def _main_figure(look: TrialLook, *, is_compared: bool) -> Rate | None:
    """What the trial is run for, unless it says nothing. A wide difference that settles the question says enough."""
    if not is_compared:
        return _telling(look.lot_bad_rate)
    return _telling(look.difference) if look.status == "running" else look.difference


def _rate(rate: Rate | None) -> str:
    return ranged(RATE, rate.estimate, (rate.low, rate.high)) if rate else NO_VALUE


def _points(difference: Rate) -> str:
    figure = ranged(RATE_CHANGE, difference.estimate, (difference.low, difference.high), keep=True)
    return figure.replace("-", "−")  # a line may break after a hyphen


def _headline(trial: Trial) -> str:
    figure, margin = _main_figure(trial, is_compared=_is_compared(trial)), points(trial.margin)
    if not _is_compared(trial):
        if figure is None:
            return "It is too early to tell how the declined would do."
        span = f"{percent(figure.low)} to {percent(figure.high)}"
        return f"Of the declined in the lot, {span} would go bad{within(trial.horizon)}."
    if trial.status == "running" and figure and figure.low > 0:
        return f"The model's loans do worse than the old policy's, but maybe by under {margin}."
    return {
        "running": "The trial cannot yet tell whether the model's loans do worse than the old policy's.",
        "better": "The model's loans do better than the old policy's.",
        "no_worse": f"The model's loans do no worse than the old policy's, to within {margin}.",
        "worse": f"The model's loans do worse than the old policy's, by more than {margin}.",
    }[trial.status]


def _findings(view: PortfolioView, trial: Trial) -> Iterator[str]:
    figure = _main_figure(trial, is_compared=_is_compared(trial))
    if figure and _is_compared(trial):
        yield f"Its bad rate{within(trial.horizon)} less the old policy's is {_points(figure)} points."
    if figure and _telling(trial.bad_rate):
        old = (
            f", and the old policy's at {_rate(trial.incumbent_bad_rate)}" if _telling(trial.incumbent_bad_rate) else ""
        )
        yield f"The model's approvals go bad at {_rate(trial.bad_rate)}{old}."
    elif figure:
        yield "The model's own bad rate is still too wide to say anything."
    if figure and trial.incumbent_approval_rate is not None:
        own, old = percent(trial.approval_rate), percent(trial.incumbent_approval_rate)
        yield f"The model approves {own} of the applicants, and the old policy {old}."
    if figure is None:
        cause = (
            "Too few of its loans have been seen for long enough"
            if view.report.outcomes_as_of
            else "No outcomes have come"
        )
        yield f"{cause}, so a figure would be too wide to say anything."
    elif trial.projected:
        yield "Running loans are projected, as if they go bad at roughly the ages that the model expects."


def _cost(view: PortfolioView, trial: Trial, settings: TrialSettings | None) -> Iterator[str]:
    most = f" of at most {settings.max_loans:,}" if settings and settings.max_loans else ""
    yield f"Its cost so far. Loans by lot: {trial.loans:,}{most}."
    if view.report.outcomes_as_of:
        lost = "" if trial.loss is None else f", losing {amount(trial.loss)}"
        yield f"Gone bad: {trial.bad_loans:,}{lost}."
    if trial.expected_loss is not None:
        budget = f" of a budget of {amount(settings.budget)}" if settings and settings.budget else ""
        yield f"Expected loss, before what the good ones earn: {amount(trial.expected_loss)}{budget}."


def _looks(view: PortfolioView) -> dict[str, TrialLook]:
    return {each.month: each.trial for each in view.report.months if each.trial}


def _closing_in(view: PortfolioView, trial: Trial) -> Figure | None:
    looks = _looks(view)
    shown = dict(
        dropwhile(
            lambda pair: pair[1] is None,
            ((month, _main_figure(each, is_compared=view.in_shadow)) for month, each in looks.items()),
        )
    )
    rates = list(shown.values())
    if sum(each is not None for each in rates) < 2:
        return None
    title, caption = f"Bad rate of the lot{view.within}", f"The {view.level} interval holds for all months together."
    if view.in_shadow:
        title, caption = "The model's bad rate less the old policy's", f"{caption} Above the dashed line is worse."
    if None in rates or len(shown) < len(looks):
        caption += " Months in which it was too wide are left out."
    line = Line(
        "", [Mark(each.estimate, (each.low, each.high)) if each else Mark(None) for each in rates], is_band=True
    )
    return Lines(
        title, caption, list(shown), [line], in_percent=True, y_limit=Limit(trial.margin) if view.in_shadow else None
    )


def trial_by_month(view: PortfolioView) -> Section | None:
    def cells(month: str, look: TrialLook) -> dict[str, str | None]:
        row: dict[str, str | None] = {"Month": month}
        if view.in_shadow:
            row["Answer"] = _STATUSES[look.status][0]
            row["Difference, in points"] = (
                _points(figure) if (figure := _main_figure(look, is_compared=True)) else TOO_WIDE
            )
            row["Old policy's bad rate"] = _rate(look.incumbent_bad_rate)
        row |= {"Model's bad rate": _rate(look.bad_rate), "Lot's bad rate": _rate(look.lot_bad_rate)}
        row |= {"Loans by lot": f"{look.loans:,}", "Gone bad": f"{look.bad_loans:,}"}
        return row | {"Lost": None if look.loss is None else amount(look.loss)}

    if not (looks := _looks(view)):
        return None
    rows, title = [cells(*each) for each in reversed(looks.items())], "The trial, month by month"
    unknown = [name for name in rows[0] if all(row[name] in (TOO_WIDE, NO_VALUE) for row in rows)]
    rows = [row | dict.fromkeys(unknown) for row in rows]
    note = (
        "Each line is the whole trial at that month's end, by what is known today. Brackets hold "
        f"{view.level} intervals of the bad rates{view.within}. A column that says nothing in any month is left out."
    )
    table = Table.of(title, rows, label_columns=2 if view.in_shadow else 1, note=note, is_open=True)
    return Section("trial-months", title, tables=[table], gist="Its figures and its cost at each month's end")
