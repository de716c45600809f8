"""What lenders' headings and values usually mean. They are English, with the commonest of a few other languages.

A value has a meaning only if all of it fits, so "Not paid" and "Paid late" have none. Nor have words that lenders use
both ways: a "Settled" loan may have been settled for less, a "Closed" one written off, and an "Expired" one repaid.
"""

import re

from fairshift.features.characteristics import words_of
from fairshift.tables import TRUTH_PAIRS, category_key, means_missing

GOOD, BAD, OPEN, NO_LOAN = "positive_label", "negative_label", "pending_label", "unselected_label"
APPROVED, DECLINED, UNDECIDED = "approved", "declined", "undecided"

_REFUSED = r"declined?|denied|deny|reject(ed)?|refused?e?|turned down|not approved|abgelehnt|rechazad[oa]|afgewezen"
_WITHDRAWN = r"withdrawn|cancell?ed|lapsed|abandoned|incomplete|storniert|zuruckgezogen|retirad[oa]"
_STATUSES = {
    GOOD: r"((fully|early) )?(re|pre)?paid( (off|up|out|back|in full|early|off early))?|paidoff|pif|good|no default"
    r"|non default|bezahlt|getilgt|zuruckgezahlt|rembourse|pagad[oa]|afgelost",
    BAD: r"charged? ?off|(written|write) ?off|(in )?default(ed)?|bad( debt)?|loss|repossessed|foreclosed|ausgefallen"
    r"|ausfall|abgeschrieben|(en )?defaut|impagad[oa]|castigad[oa]|afgeschreven",
    OPEN: r"current|open|active|live|running|ongoing|outstanding|in repayment|repaying|issued|laufend|en cours|vigente"
    r"|lopend",
    NO_LOAN: rf"{_REFUSED}|{_WITHDRAWN}|no loan|not (taken up|funded|booked)|ntu",
}
_DECISIONS = {
    APPROVED: r"(auto(matic(ally)?)? |manual(ly)? )?(approved?|accept(ed)?|grant(ed)?)( auto(matic)?| manual)?"
    r"|genehmigt|bewilligt|accepte|accorde|aprobad[oa]|goedgekeurd",
    DECLINED: rf"(auto(matic(ally)?)? |manual(ly)? )?({_REFUSED})( .*)?",
    UNDECIDED: rf"({_WITHDRAWN}|expired|pending|refer(red)?|undecided|(in|under) review)( .*)?",
}
# What a flag's heading may hold beside the event that it marks.
_FILLERS = re.compile(r"\b(is|was|has|loan|flag|flg|ind|indicator|ever|target|within|in|m|months?|y|years?|yn) ")
_FLAGS = {
    GOOD: r"repaid|(fully )?paid( off| back)?|good",
    BAD: r"default(ed)?|bad|charged? ?off|(written|write) ?off",
}

# These are searched in a heading's words.
OUTCOME = (
    r"^((loan|account|current|final|repayment) )*(status|state|outcome|result|performance)( code)?$"
    r"|\b(default(ed)?|repaid|charged? ?off|written off)\b"
    r"|^(is )?(target|label|y|class|bad|good|good bad|paid)( flag)?$"
)
EARLIER = r"\b(prior|prev|previous|past|history|earlier|last|before|on file|other|existing|bureau)\b"
START = r"\b(appl|orig|issue|start|open|submi|request|book|received|antrag|solicitud|demande|aanvraag)"
END = r"\b(end|clos|settle|paid off|payoff|terminat|resol|exit|finish|beend|fin\b|eind)"
PLANNED = r"\b(matur|due|schedul|expect|plan|contract)"
EXTRACT = r"\b(as of|asof|extract|snapshot|report|stichtag)"
DECISION = r"\b(decision|decided|approv|accept|entscheid|besluit)"
SCORE = r"score|\b(grade|rating|pd|points|tier)\b"
PRICE = r"\b(apr|interest|price|pricing|coupon)\b|^((int|loan|offered) )?rate$"
# What an old policy may have cut at, and is no score for that.
MEASURE = r"\b(income|salary|debt|dti|ltv|ratio|amount|age|balance|utili[sz]ation)\b"
GAIN = (
    r"\b(gain|revenue|ertrag|gewinn)\b|\b(expected|exp|loan) (profit|margin|earnings|return)\b|\bif (good|repaid|paid)"
)
LOSS = r"\b(loss|lgd|verlust)\b|\bif (bad|default)"
# The applicant's own accounts, a loss times its chance, and a loss in per cent.
OTHER_MONEY = rf"{EARLIER}|\b(annual|monthly|capital|business|pct|percent|rate)\b|^(expected|exp) (credit )?loss$|^lgd$"
AMOUNT = (
    r"^((loan|credit|requested|applied) )*(amount|amnt|amt|principal|betrag|montant|importe)( requested| applied)?$"
    r"|^(loan size|kreditbetrag)$"
)
TERM = r"^(loan )?(term|tenor|duration|laufzeit|duree|plazo)( in)?( months?| m)?$"
APPLICATION_ID = r"^(id|(app|application|loan) (id|no|number|ref|reference))$"
GROUP = r"^((protected|demographic|sensitive) ?(group|class|attribute)?|group)$"


def says(heading: str, pattern: str) -> bool:
    return bool(re.search(pattern, _plain(heading)))


def status_meanings(heading: str, values: list[str]) -> dict[str, str]:
    """The option that each value belongs in, for those whose words, or for a flag whose heading, leave no doubt."""
    meanings = _meanings(values, _STATUSES)
    event = _meaning(_FILLERS.sub("", f"{_plain(heading)} "), _FLAGS)
    if event and (flag := as_flag(values)):
        meanings = {flag[0]: event, flag[1]: BAD if event == GOOD else GOOD}
    return meanings


def decision_meanings(values: list[str]) -> dict[str, str]:
    return _meanings(values, _DECISIONS) | {value: UNDECIDED for value in values if means_missing(value)}


def as_flag(values: list[str]) -> tuple[str, str] | None:
    """The value for true and that for false, if there are no others."""
    held = {category_key(value): value for value in values if not means_missing(value)}
    return next(((held[true], held[false]) for true, false in TRUTH_PAIRS if held.keys() == {true, false}), None)


def _meanings(values: list[str], patterns: dict[str, str]) -> dict[str, str]:
    # A number or a sign may change the sense, as in "Paid 50%" and "Paid?".
    plain = (value for value in values if not re.search(r"[\d%?<>]", value))
    return {value: meaning for value in plain if (meaning := _meaning(value, patterns))}


def _meaning(text: str, patterns: dict[str, str]) -> str | None:
    return next((meaning for meaning, pattern in patterns.items() if re.fullmatch(pattern, _plain(text))), None)


def _plain(text: str) -> str:
    return " ".join(words_of(text))
