"""The other columns that a job should know of: the groups, the money, and what must be no input."""

import numpy as np

from fairshift.evidence.siblings import probability_families
from fairshift.features.characteristics import AGE, characteristic_of, characteristic_of_group, words_of
from fairshift_service.datasets.proposal import words
from fairshift_service.datasets.proposal.book import Loans
from fairshift_service.datasets.proposal.sample import Sample, auc, only, share
from fairshift_service.datasets.proposal.words import says
from fairshift_service.datasets.schemas import Proposal
from fairshift_service.errors import say

# With more values, as of a nationality, some groups are too small for a verdict, and a person should merge them.
_MOST_GROUPS = 8
# What a loan would earn or cost is known on application, so nearly every row has it. What it did earn is not.
_LEAST_FILLED = 0.98
# An AUC for the outcome that only an amount from after the outcome reaches.
_REALISED = 0.9
# A usual term below this is in years, and one above it in weeks or days.
_TERMS_IN_MONTHS = 9, 360


def propose_groups(sample: Sample, proposal: Proposal) -> None:
    found, others = {}, {}
    for name in (name for name in sample.frame.columns if name != proposal.spec.get("label")):
        column = sample.categories.get(name)
        what, sign = characteristic_of(name, column.counts() if column else {}) or (None, "name")
        if column and 2 <= len(column.stated) <= _MOST_GROUPS and (what or says(name, words.GROUP)):
            found[name] = what, sign
        elif what == AGE or (what and name not in sample.numbers):
            others[name] = what
    proposal.probabilities = probability_families(sample.frame)
    if found:
        proposal.add("protected", list(found), say("why.protected", found=found))
    chances = []
    for family in proposal.probabilities:
        kinds = [what for name in family for word in words_of(name) if (what := characteristic_of_group(word))]
        if kinds:
            proposal.leave_out(family, say("why.left_out.probabilities", names=family))
        if kinds and all(what != kinds[0] for what, _ in found.values()):
            others[family[0]] = kinds[0]
            chances.append(family[0])
    if others or not found:
        proposal.questions["protected"] = say("ask.protected", others=others, age=AGE, chances=chances)


def propose_money(sample: Sample, proposal: Proposal, loans: Loans) -> None:
    def find(pattern: str, unless: str = words.EARLIER) -> str | None:
        names = [name for name in sample.numbers if says(name, pattern) and not says(name, unless)]
        names = [name for name in names if name not in proposal.columns and is_known_on_application(name)]
        return names[0] if len(names) == 1 else None

    def is_known_on_application(name: str) -> bool:
        numbers = sample.numbers[name]
        is_realised = abs(auc(numbers, loans.good, loans.bad) - 0.5) >= _REALISED - 0.5
        # Above 1, it is an amount and not a share of one.
        return not np.isnan(numbers).any() and share(np.abs(numbers) > 1) >= _LEAST_FILLED and not is_realised

    gain, loss = find(words.GAIN, words.OTHER_MONEY), find(words.LOSS, words.OTHER_MONEY)
    if gain and loss and gain != loss and sample.numbers[loss].min() >= 0:
        for option, name in ("gain", gain), ("loss", loss):
            proposal.add(option, name, say("why.money"))
    elif amount := find(words.AMOUNT):
        term = find(words.TERM)
        is_in_months = term and _TERMS_IN_MONTHS[0] <= np.median(sample.numbers[term]) <= _TERMS_IN_MONTHS[1]
        proposal.amount, proposal.term = amount, term if is_in_months else None
        proposal.questions["gain"] = say("ask.margin", amount=amount)


def propose_left_out(sample: Sample, proposal: Proposal, loans: Loans) -> None:
    names = [name for name in sample.frame.columns if name not in proposal.columns]
    if identifiers := list(filter(sample.is_identifier, names)):
        proposal.leave_out(identifiers, say("why.left_out.identifiers", names=identifiers))
        whole = sample.table.frame
        unique = [name for name in identifiers if whole[name].drop_nulls().n_unique() == len(whole)]
        proposal.id_column = only(unique, [says(name, words.APPLICATION_ID) for name in unique])
    is_empty = {name: sample.frame[name].is_null().to_numpy() for name in names if name not in identifiers}
    late = [
        name
        for name, empty in is_empty.items()
        if share(empty, loans.declined) >= _LEAST_FILLED and share(empty, loans.approved) <= 0.5
    ]
    if late:
        proposal.leave_out(late, say("why.left_out.late", names=late))
