"""Inputs whose name or values say that they record a personal characteristic, whatever the spec protects.

The words are English, with the commonest names from a few other languages. No list is complete, so finding nothing
shows nothing.
"""

import re
from collections.abc import Sequence


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_NAMES = {
    "sex": _set("sex gender male female woman women sexe sexo geslacht geschlecht"),
    "race or ethnicity": _set("race racial ethnicity ethnic hispanic latino"),
    "age": _set("age dob yob birth birthdate birthday birthyear dateofbirth born edad leeftijd"),
    "religion": _set("religion religious"),
    "marital status": _set("marital maritalstatus married marriage unmarried divorced widowed"),
    "national origin": _set("nationality citizenship birthplace"),
}
# Words that say it only together.
_PHRASES = {
    "national origin": [_set(f"{place} {of}") for place in ("country", "place") for of in ("birth", "native")]
    + [_set("national origin")],
    "marital status": [_set("civil status"), _set("family status")],
}
# Beside one of these, an age is that of a thing, and a figure about a race or a sex is that of a neighbourhood.
_THINGS = _set(
    "account accounts acct loan loans credit trade trades tradeline line lines file history card bureau vehicle car "
    "auto property home house housing building dwelling business company firm device email phone address domain oldest "
    "newest debt arrears invoice policy collateral asset"
)
_AREAS = _set("tract area county zip neighbourhood neighborhood")
_VALUES = {
    "sex": _set("male female man woman men women mr mrs ms miss husband wife"),
    "race or ethnicity": _set("white black asian hispanic latino caucasian african indigenous islander"),
    "religion": _set("christian catholic protestant muslim islam jewish hindu buddhist sikh atheist"),
    "marital status": _set("married unmarried single divorced widowed widow separated"),
}
# These are also colours, or kinds of house, so they count only beside another of their list.
_AMBIGUOUS = _set("white black single separated")
# Among fewer of a column's values than this share, such words are chance: a town's name, say, or a job's.
_LEAST_SHARE = 0.25
_UNKNOWN_SEX = _set("u x o n xna unknown other joint")


def named_characteristic(name: str) -> str | None:
    words = _words(name)
    for characteristic, phrases in _PHRASES.items():
        if any(phrase <= words for phrase in phrases):
            return characteristic
    if words & _AREAS:
        return None
    is_of_a_thing = bool(words & _THINGS) and not words & _set("applicant borrower customer holder owner")
    found = (each for each, names in _NAMES.items() if words & names and not (each == "age" and is_of_a_thing))
    return next(found, None)


def valued_characteristic(categories: Sequence[str]) -> str | None:
    if {category.casefold() for category in categories} - _UNKNOWN_SEX == {"m", "f"}:
        return "sex"
    by_category = [_words(category) for category in categories]
    for characteristic, known in _VALUES.items():
        found = [words & known for words in by_category if words & known]
        used = frozenset().union(*found)
        # White and black with no other colour are races.
        is_telling = used - _AMBIGUOUS or (used == _set("white black") and len(categories) - len(found) <= 1)
        if len(found) >= max(2, _LEAST_SHARE * len(categories)) and is_telling:
            return characteristic
    return None


def _words(text: str) -> frozenset[str]:
    """`applicantSex`, `APPLICANT_SEX_1` and `applicant-sex` all hold the word `sex`."""
    return frozenset(word.casefold() for word in _WORD.findall(text))
