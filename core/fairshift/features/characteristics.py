"""Columns whose name or values say that they record a personal characteristic, whatever the spec protects.

The words are English, with the commonest names from a few other languages. No list is complete, so finding nothing
shows nothing.
"""

import re
import unicodedata
from collections.abc import Collection, Mapping

SEX, RACE, RELIGION, ORIGIN = "sex", "race or ethnicity", "religion", "national origin"
MARITAL_STATUS, AGE = "marital status", "age"


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
# Searched in a name's words, joined by spaces. The first that fits counts: `country_of_birth` is no age. A long stem
# needs no word boundary, so that `maritalstatus` is found; `sex` does, because of Essex.
_NAMES = {
    SEX: r"gender|geslacht|geschlecht|salutation|honorific|pregnan"
    r"|\b((applicant|borrower)?sex(code|cd)?|male|female|woman|women|sexe|sexo|sesso|genero|anrede)\b",
    RACE: r"ethnic|hispanic|caucasian|african american|skin colou?r"
    r"|\b((applicant|borrower)?race(code|cd)?|racial|latino|asian|indigenous|raza|etnia|caste|tribe)\b",
    RELIGION: r"religi(on|ous|e|ao)|konfession|\b(muslim|jewish|catholic|protestant|hindu|sikh)\b",
    MARITAL_STATUS: r"marital|married|divorced|widowed|familienstand|(civil|family|marriage|relationship) ?status"
    r"|\bmar ?stat|(estado|etat|stato) civil|burgerlijke staat|has spouse",
    ORIGIN: r"\bna[tcz]ionali(t|d)|citizenship|(?<!senior )\bcitizen\b|staatsangeh|ancestry|immigra|national origin"
    r"|(country|place|nation) ?(of )?(birth|origin)|(birth|native|origin) ?(country|place)|home ?country"
    r"|foreign (born|worker|national)|foreigner|born abroad|mother tongue|native language",
    AGE: r"\b(age|dob|yob|birth(date|day|year)?|dateofbirth|born|edad|leeftijd|senior citizen)\b",
}
# These say it only as a whole name: `black_list`, `single_family`, `lead_origin` and `good_faith` do not.
_WHOLE_NAMES = {
    RACE: _set("white black nonwhite minority"),
    RELIGION: _set("faith creed christian"),
    MARITAL_STATUS: _set("single marriage"),
    ORIGIN: _set("origin foreign"),
}
_PERSONS = _set("applicant borrower customer client holder owner")
_FILLERS = _PERSONS | _set("is non co flag ind code group")
# Beside one of these, an age or an origin is that of a thing, and a figure about a race or a sex is a neighbourhood's.
_THINGS = _set(
    "account accounts acct loan loans credit trade trades tradeline line lines file history card bureau vehicle car "
    "auto property home house housing building dwelling business company firm device email phone address domain "
    "oldest newest debt arrears invoice policy collateral asset goods ip bank branch market merchant residence "
    "employer employment job"
)
_AREAS = _set("tract area county zip neighbourhood neighborhood")
_CHANNELS = _set("branch broker dealer direct internet mobile online partner phone referral retail web wholesale")
_CUSTOMERS = _set("new existing former active inactive dormant closed prospect customer client member")
_VALUES = {
    SEX: _set(
        "male female man woman men women mr mrs ms miss husband wife homme femme herr frau mannlich weiblich hombre "
        "mujer masculino femenino feminino vrouw"
    ),
    RACE: _set("white black asian hispanic latino caucasian african indigenous islander"),
    RELIGION: _set(
        "christian christianity catholic protestant muslim islam jewish judaism hindu buddhist sikh atheist"
    ),
    MARITAL_STATUS: _set(
        "married unmarried single divorced widowed widow separated ledig verheiratet geschieden casado soltero marie "
        "celibataire gehuwd ongehuwd"
    ),
    ORIGIN: _set("citizen immigrant"),
}
# Each country's names. They count only as a whole value: British Gas is an employer, and North England a region.
_COUNTRIES = {
    name.replace("_", " "): names
    for names in _set(
        "afghanistan/afghan algeria/algerian argentina australia/australian bangladesh/bangladeshi brazil/brazilian "
        "bulgaria/bulgarian canada/canadian china/chinese colombia/colombian cuba/cuban egypt/egyptian ethiopia "
        "france/french germany/german ghana/ghanaian greece/greek guatemala haiti india/indian indonesia iran/iranian "
        "iraq/iraqi ireland/irish italy/italian jamaica/jamaican japan/japanese kenya/kenyan korea/south_korea/korean "
        "mexico/mexican morocco/moroccan netherlands/dutch nigeria/nigerian pakistan/pakistani peru "
        "philippines/filipino poland/polish portugal/portuguese romania/romanian russia/russian el_salvador "
        "somalia/somali south_africa spain/spanish syria/syrian turkey/turkish ukraine/ukrainian venezuela "
        "uk/united_kingdom/great_britain/england/british usa/us/united_states/american vietnam/vietnamese"
    )
    for name in names.split("/")
}
# These are also colours, kinds of house or parts of a job's name, so they count only beside a surer word.
_AMBIGUOUS = _set("white black single separated man men ms marie")
_TWO_RACES, _SEX_INITIALS = (_set("white black"), _set("white non-white")), (_set("m f"), _set("m w"))
# Under such a name, M, F and W are monthly, fortnightly and weekly, mixed and fixed, or misdemeanour and felony.
_OTHER_INITIALS = _set("frequency freq period schedule payment pay term rate interest plan charge offence offense")
# Values that say nothing of what a column holds.
_NEUTRAL = _set("u x o n d xna unknown other none joint mixed")
# Among fewer of a column's values than this share, such words are chance: a town's name, say, or a job's.
_LEAST_SHARE = 0.25
# Characters. A category says what it is within this many, and free text would take many times its size as words.
_LONGEST_CATEGORY = 100


def characteristic_of(name: str, counts: Mapping[str, int]) -> tuple[str, str] | None:
    """What a column records, and whether its `name` or its `values` say so. `counts` has the rows of each category."""
    named, words = _named(name), frozenset(words_of(name))
    # An origin may be a sales channel, and a relationship the one with the lender.
    otherwise = _CHANNELS if named == ORIGIN else _CUSTOMERS if "relationship" in words else frozenset()
    if otherwise and any(otherwise.intersection(words_of(category)) for category in counts):
        named = None
    if named not in (None, AGE):
        return named, "name"
    valued = _valued(counts, may_be_initials=not words & _OTHER_INITIALS)
    if valued and not (valued in (RACE, ORIGIN) and _is_of_a_thing(words)):
        return valued, "values"
    return (AGE, "name") if named else None


def characteristic_of_group(word: str) -> str | None:
    """The characteristic of which this word, such as `female`, names a group."""
    return next((characteristic for characteristic, known in _VALUES.items() if word in known), None)


def _named(name: str) -> str | None:
    words = words_of(name)
    if _AREAS.intersection(words):
        return None
    text, rest = " ".join(words), frozenset(words) - _FILLERS
    for characteristic, pattern in _NAMES.items():
        if re.search(pattern, text) or (len(rest) == 1 and rest <= _WHOLE_NAMES.get(characteristic, frozenset())):
            return None if characteristic in (AGE, ORIGIN) and _is_of_a_thing(frozenset(words)) else characteristic
    return None


def _valued(counts: Mapping[str, int], *, may_be_initials: bool) -> str | None:
    telling = {text: rows for text, rows in counts.items() if text.casefold() not in _NEUTRAL}
    whole = frozenset(text.casefold() for text in telling)
    if whole in _SEX_INITIALS and may_be_initials:
        return SEX
    if whole in _TWO_RACES:
        return RACE
    words = {text: words_of(text[:_LONGEST_CATEGORY]) for text in telling}
    for characteristic, known in _VALUES.items():
        found = [text for text in telling if known.intersection(words[text])]
        is_sure = any(known.intersection(words[text]) - _AMBIGUOUS for text in found)
        if is_sure and _are_usual(found, telling) and len(found) >= min(2, len(telling)):
            return characteristic
    countries = {text: country for text in telling if (country := _COUNTRIES.get(" ".join(words[text])))}
    return ORIGIN if len(set(countries.values())) > 1 and _are_usual(countries, telling) else None


def _are_usual(found: Collection[str], counts: Mapping[str, int]) -> bool:
    return len(found) >= _LEAST_SHARE * len(counts) or sum(counts[text] for text in found) > sum(counts.values()) / 2


def _is_of_a_thing(words: frozenset[str]) -> bool:
    things = words & _THINGS - {"home"} if "country" in words else words & _THINGS  # a home country is a person's
    return bool(things) and not words & _PERSONS


def words_of(text: str) -> list[str]:
    """`applicantSex`, `APPLICANT_SEX_1` and `applicant-sex` all hold the word `sex`. Accents are dropped."""
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return [word.casefold() for word in _WORD.findall(plain)]
