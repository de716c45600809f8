"""The columns that make a file a lender's book: the status, the dates, the old decision and the old score."""

import re
from dataclasses import dataclass

import numpy as np

from fairshift.features.characteristics import characteristic_of
from fairshift.features.values import day_text
from fairshift.numerics.arrays import Bools, Floats
from fairshift.tables import means_missing
from fairshift_service.datasets.proposal import words
from fairshift_service.datasets.proposal.sample import Categories, Sample, auc, only, share
from fairshift_service.datasets.proposal.words import APPROVED, BAD, DECLINED, GOOD, NO_LOAN, OPEN, UNDECIDED, says
from fairshift_service.datasets.schemas import Proposal
from fairshift_service.errors import say

# Files have slips, so what holds "exactly" may fail on this share of the rows. The job then names them.
_SLIPS = 0.02
# Overrides and lots give up to this share of the loans to the declined.
_OVERRIDES = 0.1
_LEAST_DECLINED = 0.15
# A knock-out flag also has one value for all loans. Unlike the decision, it leaves many of the declined unexplained.
_LEAST_EXPLAINED = 0.8
_MOST_STATUSES, _MOST_DECISIONS, _MOST_UNNAMED_DECISIONS = 15, 8, 3
# A status must have this much of the evidence that `_evidence` counts: more than a heading alone.
_ENOUGH = 2
# With more columns that have blanks, one of them is explained by another by chance, and trying all pairs is slow.
_MOST_WITH_BLANKS = 20
# AUCs for the old decisions. A bureau's score, which the old policy only drew on, stays below the first.
_NAMED_SCORE, _ANY_SCORE = 0.9, 0.97
# Open loans are newer than the other rows by at least this AUC. Applicants without a loan are of every age.
_NEWER = 0.65
# Standard errors by which the old score or the dates must contradict the words before they are doubted.
_CLEARLY = 3
# A column whose usual date lies further back is of births or first accounts, and not of applications.
_OLDEST_DAYS = 15 * 365
_GRADE = re.compile(r"[A-Z]{1,3} ?[0-9+-]{0,2}")


@dataclass(frozen=True, kw_only=True)
class Loans:
    """What the proposed columns say of each row of the sample. Where they do not say, a row is of neither kind."""

    good: Bools
    bad: Bools
    approved: Bools
    declined: Bools


@dataclass(frozen=True)
class _Decision:
    column: Categories
    meanings: dict[str, str]
    """Of the values that are understood."""

    def values(self, meaning: str) -> list[str]:
        return [value for value, own in self.meanings.items() if own == meaning]

    def rows(self, meaning: str) -> Bools:
        return self.column.holds(self.values(meaning))


def propose_book(sample: Sample, proposal: Proposal, label: str | None) -> Loans:
    status = _find_status(sample, proposal) if label is None else sample.categories.get(label)
    if status is None:
        nobody = np.zeros(len(sample.frame), bool)
        return Loans(good=nobody, bad=nobody, approved=nobody, declined=nobody)
    end, decision = _find_end(sample, status), _find_decision(sample, status)
    start = _find_start(sample, status, end, proposal)
    meanings, why = _sort_statuses(sample, status, start, end, decision)
    if decision:
        approved, declined = decision.rows(APPROVED), decision.rows(DECLINED)
    else:
        declined = status.holds([value for value in meanings if meanings[value] == NO_LOAN]) | (status.codes < 0)
        approved = ~declined
    good, bad = (status.holds([value for value in meanings if meanings[value] == side]) for side in (GOOD, BAD))
    score = None
    if _propose_population(sample, proposal, status, meanings, decision):
        score = _propose_score(sample, proposal, approved, declined)
    is_running = OPEN in meanings.values() or share(status.codes < 0, approved) > _SLIPS
    if start and not (end or is_running) and (mixed := _hiding_open_loans(sample, status, meanings, start)):
        proposal.questions[GOOD] = say("ask.open_loans", value=mixed)
    elif score is not None and _is_clearly_higher(score, bad, good):
        proposal.questions[GOOD] = say("ask.contradicted", score=proposal.spec["incumbent_score"])
    if GOOD in proposal.questions:
        meanings = {value: meaning for value, meaning in meanings.items() if meaning not in (GOOD, BAD)}
        good = bad = np.zeros_like(good)
    _propose_statuses(proposal, status, meanings, why, end)
    if start:
        _propose_dates(sample, proposal, status, start, end if end and (is_running or says(end, words.END)) else None)
    return Loans(good=good, bad=bad, approved=approved, declined=declined)


def _find_status(sample: Sample, proposal: Proposal) -> Categories | None:
    columns = [
        each
        for name, each in sample.categories.items()
        if 2 <= len(each.stated) <= _MOST_STATUSES
        and name not in proposal.columns
        and not says(name, f"{words.EARLIER}|{words.SCORE}")
    ]
    evidence = {each.name: _evidence(sample, each) for each in columns}
    weights = {name: sum(found.values()) for name, found in evidence.items()}
    best = [name for name, weight in weights.items() if weight == max(_ENOUGH, *weights.values())]
    # A heading alone may be that of an applicant's past, such as "default", so it outweighs no other heading.
    if len(best) == 1 and evidence[best[0]]["heading"] == weights[best[0]]:
        best = [name for name, found in evidence.items() if found["heading"]]
    with_blanks = [each for each in columns if share(~each.holds(each.stated)) > _OVERRIDES]
    if len(best) != 1 and len(with_blanks) <= _MOST_WITH_BLANKS:
        among = [each for each in with_blanks if each.name in best or not best]
        best = [each.name for each in among if _find_decision(sample, each)] or best
    if len(best) != 1:
        proposal.questions["label"] = say("ask.label", names=best)
        return None
    signs = [sign for sign, weight in evidence[best[0]].items() if weight]
    proposal.add("label", best[0], say("why.label", signs=signs))
    return sample.categories[best[0]]


def _evidence(sample: Sample, column: Categories) -> dict[str, int]:
    is_named, is_worded = says(column.name, words.OUTCOME), words.as_flag(column.values) is None
    meanings = set(words.status_meanings(column.name, column.values).values())
    end = _find_end(sample, column)
    return {
        "heading": is_named + (is_named and len(column.stated) == 2),
        "words": 2 * (is_worded and {GOOD, BAD} <= meanings),
        # Where every loan has ended, the date tells nothing of a column.
        "end": 2 * bool(end and min(column.shares(~np.isnan(sample.dates[end])).values()) < _SLIPS),
    }


def _find_end(sample: Sample, status: Categories) -> str | None:
    """The date that some statuses always have, good and bad ones alike, and all other rows lack."""
    open_ones = [value for value, own in words.status_meanings(status.name, status.values).items() if own == OPEN]

    def fits(name: str) -> bool:
        is_dated = ~np.isnan(sample.dates[name])
        shares = status.shares(is_dated)
        ended = [value for value in status.stated if shares[value] > 0.5]
        slips = np.count_nonzero(is_dated != status.holds(ended))
        is_telling = not is_dated.all() or says(name, words.END)
        return len(ended) > 1 and slips <= _SLIPS * is_dated.sum() and is_telling and not set(ended) & set(open_ones)

    names = [name for name in sample.dates if not says(name, words.PLANNED) and fits(name)]
    return only(names, [says(name, words.END) for name in names])


def _find_start(sample: Sample, status: Categories, end: str | None, proposal: Proposal) -> str | None:
    is_loan = status.holds(status.stated)
    latest = max((np.nanmax(days, initial=-np.inf) for days in sample.dates.values()), default=0)

    def fits(name: str) -> bool:
        days = sample.dates[name]
        known = days[~np.isnan(days)]
        if name == end or share(np.isnan(days), is_loan) > _SLIPS or len(np.unique(known)) < 2:
            return False
        if characteristic_of(name, {}) or (np.median(known) < latest - _OLDEST_DAYS and not says(name, words.START)):
            return False
        return end is None or share(sample.dates[end] < days, ~np.isnan(sample.dates[end])) <= _SLIPS

    names = list(filter(fits, sample.dates))
    # Only the day of application is known of the declined too.
    names = [name for name in names if share(np.isnan(sample.dates[name])) <= _SLIPS] or names
    named = [says(name, words.START) and not says(name, words.EARLIER) for name in names]
    start = only(names, named) if end or any(named) else None
    if names and not start:
        proposal.questions["time"] = say("ask.time", names=names)
    return start


def _find_decision(sample: Sample, status: Categories) -> _Decision | None:
    """The column that tells who has a loan."""
    said = words.status_meanings(status.name, status.values)
    may_be_loans = [value for value in status.stated if said.get(value) != NO_LOAN]
    end = _find_end(sample, status)
    # A status that is not understood may mean that there is no loan, so the loans to go by are those that are sure.
    sure = status.holds([value for value in may_be_loans if value in said] or may_be_loans)
    sure = sure if end is None else ~np.isnan(sample.dates[end])
    found = {}
    for name, column in sample.categories.items():
        if name == status.name or not 2 <= len(column.stated) <= _MOST_DECISIONS:
            continue
        meanings, of_loans = words.decision_meanings(column.values), column.counts(sure)
        is_worded = APPROVED in meanings.values()
        if not is_worded:
            usual = max(column.stated, key=of_loans.__getitem__)
            if usual in meanings or len(column.stated) > _MOST_UNNAMED_DECISIONS:
                continue
            meanings[usual] = APPROVED
        rest = [value for value in column.values if value not in meanings]
        if len(rest) == 1 and DECLINED not in meanings.values():
            meanings[rest[0]] = DECLINED
        approved = (decision := _Decision(column, meanings)).rows(APPROVED)
        shares = status.shares(approved)
        no_loan = ~status.holds([value for value in may_be_loans if shares[value] > _OVERRIDES])
        is_named = is_worded or says(name, words.DECISION)
        explains = share(no_loan, ~approved) > 0.5 and (is_named or share(~approved, no_loan) >= _LEAST_EXPLAINED)
        if explains and share(approved, sure) >= (0.5 if is_named else 1 - _OVERRIDES):
            found[name] = decision, is_named
    chosen = only(list(found), [is_named for _, is_named in found.values()])
    return None if chosen is None else found[chosen][0]


def _sort_statuses(
    sample: Sample, status: Categories, start: str | None, end: str | None, decision: _Decision | None
) -> tuple[dict[str, str], dict[str, str]]:
    """Each status's option, and the sign that it rests on. One on which the signs disagree has none."""
    said = words.status_meanings(status.name, status.values)
    dated = {} if end is None else status.shares(~np.isnan(sample.dates[end]))
    approved = {} if decision is None else status.shares(decision.rows(APPROVED))
    meanings, why = {}, {}
    for value in status.values:
        meaning, sign = said.get(value), "heading" if words.as_flag(status.values) else "words"
        is_undated = dated.get(value, 1) <= _SLIPS
        if approved.get(value, 1) <= _OVERRIDES and dated.get(value, 0) <= _SLIPS:
            meaning, sign = NO_LOAN if meaning in (None, NO_LOAN) else None, "decision"
        elif is_undated and meaning in (GOOD, BAD):
            meaning = None
        elif is_undated and meaning == OPEN:
            sign = "end"
        elif is_undated and meaning is None and start:
            is_newer = auc(sample.dates[start], status.holds([value]), ~status.holds([value])) >= _NEWER
            meaning, sign = OPEN if is_newer else None, "end"
        if meaning is None and means_missing(value) and decision is None and OPEN in said.values():
            meaning, sign = NO_LOAN, "words"
        if meaning and not (meaning == NO_LOAN and dated.get(value, 0) > _SLIPS):
            meanings[value], why[value] = meaning, sign
    return meanings, why


def _hiding_open_loans(sample: Sample, status: Categories, meanings: dict[str, str], start: str) -> str | None:
    """Of two outcomes, the one that may only mean "not yet": its loans are newer, or only some have an end."""
    sides = {meaning: value for value, meaning in meanings.items() if meaning in (GOOD, BAD)}
    if len(sides) < 2 or sum(meaning in sides for meaning in meanings.values()) > 2:
        return None
    other, value = words.as_flag(status.values) or (sides[BAD], sides[GOOD])
    ends = [status.shares(~np.isnan(days)) for name, days in sample.dates.items() if says(name, words.END)]
    is_partly_ended = any(_SLIPS < dated[value] < 1 - _SLIPS <= dated[other] for dated in ends)
    is_newer = _is_clearly_higher(sample.dates[start], status.holds([value]), status.holds([other]))
    return value if is_partly_ended or is_newer else None


def _propose_statuses(
    proposal: Proposal, status: Categories, meanings: dict[str, str], why: dict[str, str], end: str | None
) -> None:
    for value, option in meanings.items():
        proposal.spec.setdefault(option, []).append(value)
    if meanings:
        by_sign = {sign: [value for value in meanings if why[value] == sign] for sign in why.values()}
        proposal.reasons[GOOD] = say("why.statuses", by=by_sign, end=end, name=status.name)
    if unknown := [value for value in status.values if value not in meanings]:
        proposal.questions.setdefault(GOOD, say("ask.statuses", values=unknown))


def _propose_dates(sample: Sample, proposal: Proposal, status: Categories, start: str, end: str | None) -> None:
    proposal.add("time", start, say("why.time", end=end))
    if end:
        proposal.add("ended", end, say("why.ended", label=status.name, start=start))
    latest = max(np.nanmax(sample.dates[name]) for name in (start, end or start))
    for name, days in sample.dates.items():
        if says(name, words.EXTRACT) and days.min() == days.max() >= latest:
            proposal.add("as_of", day_text(days[0]), say("why.as_of", name=name))
            proposal.leave_out(name, say("why.left_out.as_of", name=name))


def _propose_population(
    sample: Sample, proposal: Proposal, status: Categories, meanings: dict[str, str], decision: _Decision | None
) -> bool:
    """Whether the file is found to hold the declined too."""
    if decision is not None:
        _propose_decision(sample, proposal, status, decision)
        return True
    whole = sample.whole(status.name)
    said = words.decision_meanings(whole.values)
    no_loan = [value for value in meanings if meanings[value] == NO_LOAN]
    undecided = whole.holds([value for value in no_loan if said.get(value) != DECLINED and not means_missing(value)])
    declined = (whole.holds(no_loan) & ~undecided) | (whole.codes < 0)
    blank, is_worded = whole.codes < 0, DECLINED in map(said.get, no_loan)
    # Blanks may be open loans, unless those have a status of their own.
    if share(blank) > _SLIPS and OPEN not in meanings.values():
        proposal.questions["unlabelled"] = say("ask.blanks", rows=blank.sum(), label=status.name)
        return False
    # A few empty cells are lost statuses. Loans that passed for all applicants would get a verdict that is not true.
    if share(declined) > (_SLIPS if is_worded else _LEAST_DECLINED) and (is_worded or OPEN in meanings.values()):
        proposal.add("unlabelled", "unselected", say("why.everyone", rows=declined.sum(), label=status.name, name=None))
        if meanings.keys() >= set(whole.values) and not undecided.any():
            _propose_rate(proposal, ~declined, declined)
        return True
    for name, column in sample.categories.items():
        is_decision = {APPROVED, DECLINED} <= set(words.decision_meanings(column.values).values())
        if is_decision and name != status.name and not says(name, words.EARLIER) and not declined.any():
            proposal.questions["unlabelled"] = say("ask.declined_with_outcomes", name=name, label=status.name)
    return False


def _propose_decision(sample: Sample, proposal: Proposal, status: Categories, decision: _Decision) -> None:
    name = decision.column.name
    decision = _Decision(whole := sample.whole(name), decision.meanings)
    approvals, approved = decision.values(APPROVED), decision.rows(APPROVED)
    proposal.approved = approvals
    proposal.decision = name
    proposal.add("unlabelled", "unselected", say("why.everyone", rows=(~approved).sum(), label=status.name, name=name))
    unknown = [value for value in whole.values if value not in decision.meanings]
    if not unknown:
        _propose_rate(proposal, approved, decision.rows(DECLINED))
    if len(approvals) > 1 or len(decision.values(DECLINED)) > 1:
        # A job takes one value for each. Without the column, whoever has a loan counts as approved.
        proposal.leave_out(name, say("why.left_out.decision", name=name))
        return
    proposal.add("incumbent", name, say("why.incumbent", approved=approvals[0], label=status.name))
    undecided = decision.values(UNDECIDED)
    if (whole.codes < 0).any() and not any(map(means_missing, undecided)):
        undecided.append("NA")
    if undecided:
        proposal.add("pending_decision", undecided, say("why.pending_decision"))
    if unknown:
        proposal.questions["pending_decision"] = say("ask.decisions", values=unknown)


def _propose_rate(proposal: Proposal, approved: Bools, declined: Bools) -> None:
    if 0 < (rate := round(share(approved, approved | declined), 3)) < 1:
        reason = say("why.selection_rate", approved=approved.sum(), decided=(approved | declined).sum())
        proposal.add("selection_rate", rate, reason)


def _propose_score(sample: Sample, proposal: Proposal, approved: Bools, declined: Bools) -> Floats | None:
    """Gives the score, turned so that more is better."""
    scores = {name: numbers for name, numbers in sample.numbers.items() if len(np.unique(numbers)) > _MOST_DECISIONS}
    for name, column in sample.categories.items():
        is_scale = says(name, words.SCORE) or all(map(_GRADE.fullmatch, column.stated))
        if is_scale and len(column.stated) > _MOST_UNNAMED_DECISIONS and name not in scores:
            scores[name] = np.array([*column.shares(approved).values(), np.nan])[column.codes]
    ranks = {
        name: auc(numbers, approved, declined)
        for name, numbers in scores.items()
        if name not in proposal.columns and min(share(~np.isnan(numbers), rows) for rows in (approved, declined)) > 0.5
    }
    # A file that was sorted by the decision has row numbers that separate it.
    power = {name: max(each, 1 - each) for name, each in ranks.items() if not sample.is_identifier(name)}
    named = [name for name in power if says(name, words.SCORE) and power[name] >= _NAMED_SCORE]
    unnamed = [name for name in power if not says(name, f"{words.MEASURE}|{words.PRICE}")]
    best = max(named or unnamed, key=power.__getitem__, default=None)
    if best is None or power[best] < _NAMED_SCORE:
        return None
    if not named and power[best] < _ANY_SCORE:
        proposal.questions["incumbent_score"] = say("ask.incumbent_score", name=best, auc=power[best])
        return None
    proposal.add("incumbent_score", best, say("why.incumbent_score", auc=power[best], is_named=bool(named)))
    for name in power:
        if name != best and says(name, words.PRICE) and power[name] >= _NAMED_SCORE:
            proposal.leave_out(name, say("why.left_out.price", name=name))
    return scores[best] if ranks[best] > 0.5 else -scores[best]


def _is_clearly_higher(numbers: Floats, high: Bools, low: Bools) -> bool:
    if not (high.any() and low.any()):
        return False
    error = np.sqrt((1 / high.sum() + 1 / low.sum()) / 12)  # of the Mann-Whitney statistic, with no difference
    return bool(auc(numbers, high, low) > 0.5 + _CLEARLY * error)
