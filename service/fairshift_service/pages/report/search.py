"""A search for alternatives: every model that was tried, as a picture and a table of bad rate against disparity."""

from collections.abc import Iterator

from fairshift.criteria import CRITERIA
from fairshift.report.search import Candidate, SearchReport
from fairshift_service.pages.report.content import Answer, Limit, Section, Table
from fairshift_service.pages.report.curves import Dot, DotKind, Scatter
from fairshift_service.pages.report.details import options_table
from fairshift_service.pages.report.opening import headline_and_detail
from fairshift_service.pages.report.performance import span
from fairshift_service.pages.report.policy import PROFIT
from fairshift_service.pages.wording import (
    LEARNERS,
    NO_VALUE,
    RESERVATIONS,
    STATUSES,
    against,
    amount,
    gini,
    number,
    percent,
    remarks,
    reservation,
    signed_points,
    within,
)

LIMITS = (
    "Only the candidates listed were tried. Another model may be fairer, or cheaper.",
    "Candidates that lie close together may change places on other rows.",
    "Each candidate's own report has its groups, its warnings and what its figures assume.",
    "This is statistical evidence. It does not say whether a use of any model is lawful or right.",
)
_BAD_RATES = {
    "test": "measured on the test rows, with a confidence interval",
    "random_approvals": "estimated from the random approvals, with an interval widened for any who had no chance",
    "assumed": "an estimate that rests on an assumption about the declined, so the range is the figure to quote",
    "training_only": "that of rows like the training rows, and not of the population",
}


def outcome(search: SearchReport) -> Answer:
    criterion, (headline, rest) = CRITERIA[search.criterion], headline_and_detail(search.summary)
    name, better = ("Profit", "Higher") if _is_for_profit(search) else ("Bad rate", "Lower")
    figure = Scatter(
        f"{name} against disparity",
        f"{better} and further {'right' if criterion.is_ratio else 'left'} is better. The dashed line is the limit. "
        "The numbers are those of the table, which says how uncertain each dot is.",
        list(_dots(search)),
        x_label=criterion.metric_title,
        y_label=PROFIT if _is_for_profit(search) else _bad_rate(search),
        x_limit=Limit(criterion.shown(search.limit)),
        in_percent=not _is_for_profit(search),
    )
    chosen = [each for each in search.candidates if each.number == search.recommended]
    buts = [f"The recommended model meets its limit{but}." for each in chosen if (but := _reservation(each))]
    return Answer(headline, " ".join([rest, *buts]), figure if figure.dots else None)


def candidates(search: SearchReport) -> Section:
    failures = [f"Number {each.number} failed: {each.error}" for each in search.candidates if each.error]
    tables = [candidates_table(search), _models_table(search), options_table(search.spec, search.criterion)]
    unfold = "Show the models and the options"
    return Section("candidates", "What was tried", [*_tried(search), *failures], tables=tables, unfold=unfold)


def candidates_table(search: SearchReport) -> Table:
    chosen = next((each for each in search.candidates if each.number == search.recommended), None)
    rows = [
        {
            "No.": str(each.number),
            "Candidate": remarks({each.name: True, "recommended": each is chosen, "dominated": each.dominated}),
            "Verdict": _verdict(each),
            CRITERIA[search.criterion].metric_title: _disparity(search, each),
            _bad_rate(search): percent(each.bad_rate, each.bad_rate_range),
            "Over the plain model, in points": span(each.bad_rate_over_plain, signed_points),
            PROFIT: None if each.profit is None else amount(each.profit, each.profit_range),
            "Gini": gini(each.auc),
            "Approved": percent(each.selection_rate),
        }
        for each in search.candidates
    ]
    bases = {each.bad_rate_basis for each in search.candidates}
    notes = list(_reservations(search))
    notes += [
        "Each verdict is that of the candidate's own report. The figures are of the rows that all were compared on, "
        "so by chance one may lie on the other side of the limit."
    ]
    notes += [f"A model's bad rate is {words}." for basis, words in _BAD_RATES.items() if basis in bases]
    if "observed" in bases:
        notes += ["The old policy's is that of its own loans."]
    both = "profit and disparity" if _is_for_profit(search) else "bad rate and disparity"
    notes += ["Approving fewer lowers a bad rate by itself."]
    notes += [f"Dominated: another is no worse in {both}, and better in one."]
    if any(each.profit is not None for each in search.candidates):
        notes += ["Profit is over the loans' whole lives, and rests on the gain and loss that were given."]
    tones = ["chosen" if each is chosen else _tone(each) for each in search.candidates]
    return Table.of("The candidates", rows, label_columns=3, tones=tones, note=" ".join(notes), is_open=True)


def _is_for_profit(search: SearchReport) -> bool:
    return search.spec.get("objective") == "profit"


def _bad_rate(search: SearchReport) -> str:
    return f"Bad rate{within(search.spec.get('horizon'))}"


def _tried(search: SearchReport) -> Iterator[str]:
    models = [each for each in search.candidates if each.kind == "alternative"]
    varied = {
        "Learners": [LEARNERS.get(each.learner, each.learner).lower() for each in models if each.learner],
        "Limits": [f"{each.limit:g}" for each in models if each.limit is not None],
        "Columns dropped": [name for each in models for name in each.dropped],
    }
    lists = [f"{name}: {'; '.join(dict.fromkeys(values)) or 'none'}." for name, values in varied.items()]
    yield " ".join([f"Criterion: {CRITERIA[search.criterion].title.lower()}.", *lists])
    yield f"Picking the best of many flatters it, so each model's verdict allows for the choice among {search.planned}."


def _dots(search: SearchReport) -> Iterator[Dot]:
    for each in search.candidates:
        height = each.profit if _is_for_profit(search) else each.bad_rate
        if each.disparity is not None and height is not None:
            point = CRITERIA[search.criterion].shown(each.disparity), height
            yield Dot(point, each.number, _kind(each), ringed=each.number == search.recommended)


def _kind(candidate: Candidate) -> DotKind:
    """A candidate that meets only a limit wider than the search's own must not look as if it passed."""
    if candidate.kind != "alternative":
        return candidate.kind
    if not candidate.keeps_limit or candidate.verdict is None:
        return "not_shown"
    return "met" if candidate.verdict.status == "met" else "conditional"


def _verdict(candidate: Candidate) -> str:
    verdict = candidate.verdict
    if verdict is None:
        return NO_VALUE if candidate.status == "succeeded" else candidate.status.capitalize()
    named = f"{STATUSES[verdict.status].name} at {verdict.limit:g}"
    return f"{named}, with a warning" if _reservation(candidate) else named


def _reservation(candidate: Candidate) -> str:
    return reservation(candidate.verdict.status, candidate.warning_codes) if candidate.verdict else ""


def _reservations(search: SearchReport) -> Iterator[str]:
    warned = [each for each in search.candidates if _reservation(each)]
    for code, clause in RESERVATIONS.items():
        if numbers := [str(each.number) for each in warned if code in each.warning_codes]:
            yield f"Warning on no. {', '.join(numbers)}: {clause}."


def _disparity(search: SearchReport, candidate: Candidate) -> str:
    if candidate.disparity is None:
        return NO_VALUE
    shown = CRITERIA[search.criterion].shown
    figure = against(shown(candidate.disparity), shown(search.limit))
    ends = sorted(map(shown, candidate.disparity_interval or ()))
    return f"{figure} ({' to '.join(map(number, ends))})" if ends else figure


def _tone(candidate: Candidate) -> str:
    """Green only for what the search itself counts as keeping its limit."""
    if candidate.verdict is None:
        return ""
    status = candidate.verdict.status
    return "conditional" if _reservation(candidate) or (status == "met" and not candidate.keeps_limit) else status


def _models_table(search: SearchReport) -> Table:
    rows = [
        [str(each.number), each.model_id or NO_VALUE, each.job_id or NO_VALUE, ", ".join(each.warning_codes)]
        for each in search.candidates
        if each.kind != "incumbent"
    ]
    return Table("The models", ["No.", "Model", "Job", "Warnings"], rows, label_columns=4)
