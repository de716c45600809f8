"""A search for alternatives: every model that was tried, as a picture and a table of bad rate against disparity."""

from collections.abc import Iterator

from fairshift.criteria import CRITERIA
from fairshift.report.search import Candidate, SearchReport
from fairshift.reporting.reservations import reservations_of_candidate
from fairshift_service.pages.report.content import Answer, Limit, Section, Table
from fairshift_service.pages.report.curves import Dot, DotKind, Scatter
from fairshift_service.pages.report.details import options_table
from fairshift_service.pages.report.opening import headline_and_detail
from fairshift_service.pages.report.policy import PROFIT
from fairshift_service.pages.wording import (
    LEARNERS,
    NO_VALUE,
    RATE,
    RATE_CHANGE,
    STATUSES,
    against,
    gini,
    number,
    percent,
    profit_scale,
    ranged,
    remarks,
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
    return Answer(headline, rest, figure if figure.dots else None)


def candidates(search: SearchReport) -> Section:
    failures = [f"Number {each.number} failed: {each.error}" for each in search.candidates if each.error]
    tables = [candidates_table(search), _models_table(search), options_table(search.spec, search.criterion)]
    unfold = "Show the models and the options"
    return Section("candidates", "What was tried", [*_tried(search), *failures], tables=tables, unfold=unfold)


def candidates_table(search: SearchReport) -> Table:
    chosen = next((each for each in search.candidates if each.number == search.recommended), None)
    profits = profit_scale(*(each.profit for each in search.candidates))
    standings = [_standing(search, each) for each in search.candidates]
    rows = [
        {
            "No.": str(each.number),
            "Candidate": remarks({each.name: True, "recommended": each is chosen, "dominated": each.dominated}),
            "Verdict": standing,
            CRITERIA[search.criterion].metric_title: _disparity(search, each),
            _bad_rate(search): ranged(RATE, each.bad_rate, each.bad_rate_range, keep=True),
            "Over the plain model, in points": _over_plain(each),
            PROFIT: None if each.profit is None else ranged(profits, each.profit, each.profit_range),
            "Gini": gini(each.auc),
            "Approved": percent(each.selection_rate),
        }
        for each, (standing, _) in zip(search.candidates, standings, strict=True)
    ]
    bases = {each.bad_rate_basis for each in search.candidates}
    notes = list(_warned(search))
    notes += [
        "A pass needs a bound within the search's limit, and a model of some use. The figures are of the rows that all "
        "were compared on, so by chance one may lie on the other side of the limit."
    ]
    notes += [f"A model's bad rate is {words}." for basis, words in _BAD_RATES.items() if basis in bases]
    if "observed" in bases:
        notes += ["The old policy's is that of its own loans."]
    both = "profit and disparity" if _is_for_profit(search) else "bad rate and disparity"
    notes += ["Approving fewer lowers a bad rate by itself."]
    notes += [f"Dominated: another is no worse in {both}, and better in one."]
    if any(each.profit is not None for each in search.candidates):
        notes += ["Profit is over the loans' whole lives, and rests on the gain and loss that were given."]
    tones = ["chosen" if each is chosen else tone for each, (_, tone) in zip(search.candidates, standings, strict=True)]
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
    return "met" if (candidate.verdict.status_within_bound or candidate.verdict.status) == "met" else "conditional"


def _standing(search: SearchReport, candidate: Candidate) -> tuple[str, str]:
    """Its words and colour. They answer to the search's limit, and its own verdict to the one it was trained to. The
    app's chooser has the same words."""
    if (verdict := candidate.verdict) is None:
        return NO_VALUE if candidate.status == "succeeded" else candidate.status.capitalize(), ""
    limit = f"{CRITERIA[search.criterion].shown(search.limit):g}"
    if candidate.keeps_limit and not candidate.holds_own_limit:
        assumed = "" if verdict.status_within_bound == "met" else " as assumed"
        return f"Keeps {limit}{assumed}, but not its own {verdict.limit:g}", "conditional"
    if candidate.holds_own_limit and not candidate.keeps_limit and candidate.kind != "incumbent":
        return f"No pass at {limit}", "inconclusive"
    named = f"{STATUSES[verdict.status].name} at {verdict.limit:g}"
    return (
        (f"{named}, with a warning", "conditional") if reservations_of_candidate(candidate) else (named, verdict.status)
    )


def _warned(search: SearchReport) -> Iterator[str]:
    numbers: dict[str, list[str]] = {}
    for each in search.candidates:
        for clause in dict.fromkeys(reservations_of_candidate(each)):
            numbers.setdefault(clause, []).append(str(each.number))
    return (f"Warning on no. {', '.join(own)}: {clause}." for clause, own in numbers.items())


def _over_plain(candidate: Candidate) -> str:
    change = candidate.bad_rate_over_plain
    return NO_VALUE if change is None else ranged(RATE_CHANGE, change.estimate, change.bounds)


def _disparity(search: SearchReport, candidate: Candidate) -> str:
    if candidate.disparity is None:
        return NO_VALUE
    shown = CRITERIA[search.criterion].shown
    figure = against(shown(candidate.disparity), shown(search.limit))
    ends = sorted(map(shown, candidate.disparity_interval or ()))
    return f"{figure} ({' to '.join(map(number, ends))})" if ends else figure


def _models_table(search: SearchReport) -> Table:
    rows = [
        [
            str(each.number),
            each.model_id or NO_VALUE,
            each.job_id or NO_VALUE,
            ", ".join(each.warning_codes).replace("_", " "),
        ]
        for each in search.candidates
        if each.kind != "incumbent"
    ]
    return Table("The models", ["No.", "Model", "Job", "Warnings"], rows, label_columns=4)
