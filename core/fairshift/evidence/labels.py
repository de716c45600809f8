"""A column of outcomes or of real decisions: its values, and which of them are favourable."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from pydantic import Field

from fairshift.errors import InputError
from fairshift.evidence.roles import AUDITED, TEST, TRAINING
from fairshift.features.aliases import find_aliases
from fairshift.features.levels import MISSING, UNSEEN, Factor, Levels
from fairshift.numerics.arrays import Bools, Ints
from fairshift.report import Caution, LabelValue, Record
from fairshift.spec import repeated
from fairshift.tables import category_key, category_of, means_missing, spelling_of

FAVOURABLE, UNFAVOURABLE, PENDING = 1, 0, -3
Given = LabelValue | Sequence[LabelValue] | None
OBVIOUS = {frozenset({"0", "1"}): "1", frozenset({"false", "true"}): "true", frozenset({"no", "yes"}): "yes"}
# Words in a column's name which say that its 1, true or yes is the bad event, unless a negation stands just before.
_BAD_EVENT = re.compile(
    r"default|dflt|(charge ?d?|chr?g) ?off|(writ+en?|wrt) ?off|delinq|de?lq|arrears|past ?due|overdue|bankrupt|insolven"
    r"|foreclos|repossess|fraud|recid|reoffend|rearrest|churn|ausfall|impago|moros|inadimpl|wanbetal|d[eé]faut"
    r"|abgelehnt|\b(is|ever|went)?(bads?|late|loss(es)?|lost|np[lae]s?|(\d+ )?[df]pd|dq|def|ever \d+|fail(s|ed|ure)?"
    r"|unpaid|missed|collections?|risk|risky|adverse|deny|deni(ed|al)|declined?|reject(ed|ion)?|refus(ed?|al)"
    r"|turned down)(loan|flag|debt|ind)?\b"
)
_NEGATED_GOOD_EVENT = re.compile(
    r"\b(not|non|never|no|un) ?(fully )?(re ?)?(paid|pay|perform|good|approv|accept|grant|credit ?worth|eligib)"
)
_NEGATION = re.compile(r"\b(no|not|non|never|without|low) ?$")
_WORD_BREAK = re.compile(
    r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[^\W\d_])(?=\d)|(?<=\d)(?=[^\W\d_])"
)


class LabelValues(Record):
    """The values of a label column, by what they mean, typed as the user has them."""

    favourable: list[LabelValue] = Field(min_length=1)
    unfavourable: list[LabelValue] = Field(min_length=1)
    pending: list[LabelValue] = Field(default_factory=list)
    unselected: list[LabelValue] = Field(default_factory=list)

    @property
    def classes(self) -> tuple[LabelValue, LabelValue]:
        """The unfavourable and the favourable prediction."""
        return self.unfavourable[0], self.favourable[0]

    def extended(self, favourable: Given, unfavourable: Given, pending: Given, unselected: Given) -> "LabelValues":
        """With further values. One that is known already must keep its meaning."""
        sides = {"positive_label": [*self.favourable], "negative_label": [*self.unfavourable]}
        sides |= {"pending_label": [*self.pending], "unselected_label": [*self.unselected]}
        meanings = {str(spelling_of(value)): option for option in sides for value in sides[option]}
        for option, given in zip(sides, (favourable, unfavourable, pending, unselected), strict=True):
            for value in as_list(given):
                known = list(meanings)
                if (code := Levels(known).code(text := str(spelling_of(value)))) < 0:
                    meanings[text] = option
                    sides[option].append(value)
                elif (other := meanings[known[code]]) != option:
                    raise InputError("invalid_spec.sorted_otherwise", field=option, value=value, other=other)
        return LabelValues(**dict(zip(LabelValues.model_fields, sides.values(), strict=True)))

    def without_loan(self, series: pl.Series) -> Bools:
        """The rows whose status says that they have no loan, even if they were approved. So does an empty one, where
        the open loans have a status of their own; or else it may be an open loan's."""
        if self.pending:
            return np.equal(encode_labels(series, self, table=AUDITED)[0], MISSING)
        return is_among(series, self.unselected)


def is_among(series: pl.Series, values: Given) -> Bools:
    """The rows that hold one of these values, in any spelling."""
    return np.asarray(Levels(_texts(values)).codes(Factor.of(series)) >= 0)


def find_label_values(
    series: pl.Series,
    favourable: Given,
    unfavourable: Given = None,
    pending: Given = None,
    unselected: Given = None,
    *,
    decisions: bool = False,
) -> LabelValues:
    """Sort a column's values. One side may be left out where only one value remains for it."""
    field = "decision" if decisions else "label"
    option = f"positive_{field}"
    column, named = Factor.of(series), _texts(favourable, unfavourable, pending, unselected)
    # A spec that names both `A` and `a` tells them apart.
    names = list((replace(column, declared=True) if _alike(named) else column).counts)
    given = {option: favourable, f"negative_{field}": unfavourable, f"pending_{field}": pending}
    given["unselected_label"] = unselected
    good, bad, still_open, no_loan = (_spellings(series, names, name, values) for name, values in given.items())
    listed = good + bad + still_open + no_loan
    if twice := repeated(listed):
        raise InputError("invalid_spec.listed_twice", field=option, value=twice[0], of=field, alike=_alike(named))
    taken = set(listed)
    rest, sides = [name for name in names if name not in taken], (not good) + (not bad)
    if len(rest) > sides:
        # Beside two real outcomes, NA and its like can only mean that the outcome is not known.
        rest = [name for name in rest if not means_missing(name)]
    if len(rest) != sides:
        raise InputError("invalid_label.unsorted", field=field, name=series.name, held=names, rest=rest, sides=sides)
    if sides == 2:
        if (obvious := OBVIOUS.get(frozenset(map(category_key, rest)))) is None:
            raise InputError("invalid_positive_label.needed", field=option, name=series.name, held=rest)
        good = [rest.pop(Levels(rest).code(obvious))]
        if _names_bad_event(series.name):
            raise InputError("invalid_positive_label.bad_event", field=option, name=series.name, held=good + rest)
    good, bad = good or rest, bad or rest
    return LabelValues(
        favourable=[_typed(name, series) for name in good],
        unfavourable=[_typed(name, series) for name in bad],
        pending=[_typed(name, series) for name in still_open],
        unselected=[_typed(name, series) for name in no_loan if name],
    )


def with_counterpart(series: pl.Series) -> pl.Series:
    """A column of nothing but 0, true, no or the like, with the other value added. An audit can measure such a column,
    although nothing could be learned from it."""
    held = {category_key(name) for name in Factor.of(series).counts}
    for pair in OBVIOUS:
        if held and held < pair:
            (other,) = pair - held
            typed = _typed(other, series)
            own = series.cast(pl.String) if isinstance(typed, str) else series
            return own.drop_nulls().unique().extend_constant(typed, 1)
    return series


def encode_labels(series: pl.Series, values: LabelValues, *, table: str) -> tuple[Ints, list[Caution]]:
    """Each row's FAVOURABLE, UNFAVOURABLE, PENDING or, with no loan, MISSING. Any other value is refused."""
    sides = {UNFAVOURABLE: values.unfavourable, FAVOURABLE: values.favourable, PENDING: values.pending}
    sides[MISSING] = values.unselected
    known = [value for side in sides.values() for value in side]
    names = _texts(known)
    column, levels = Factor.of(series), Levels(names, aliases=find_aliases(names))
    codes = levels.codes(column)
    if (codes == UNSEEN).any():
        row = int(np.argmax(codes == UNSEEN)) + 1
        raise InputError(
            "invalid_label.unknown",
            field=series.name,
            row=row,
            table=table,
            known=known,
            may_sort=table not in (TRAINING, TEST),
        )
    if series.dtype.is_float() and (lost := [name for name in _alike(names) if category_of(name) in column.texts]):
        raise InputError("invalid_label.read_as_numbers", field=series.name, table=table, codes=lost)
    cautions = [
        Caution.of("label_spelling", column=series.name, table=table, text=text, taken=names[code])
        for text in column.texts
        if text and (code := levels.code(text)) != MISSING and _plain(text) != _plain(names[code])
    ]
    # MISSING is −1, so it picks the last entry.
    return np.array([*(meaning for meaning, side in sides.items() for _ in side), MISSING])[codes], cautions


def _texts(*sides: Given) -> list[str]:
    return [spelling_of(value) or "" for side in sides for value in as_list(side)]


def _alike(texts: list[str]) -> list[str]:
    """Those that differ from another in their spelling alone."""
    keys = Counter(map(category_key, set(texts)))
    return sorted(text for text in set(texts) if keys[category_key(text)] > 1)


def _plain(text: str) -> str:
    return str(category_of(text)).casefold()


def _names_bad_event(column: str) -> bool:
    words = _WORD_BREAK.sub(" ", column).lower()
    is_bad = any(not _NEGATION.search(words[: event.start()]) for event in _BAD_EVENT.finditer(words))
    return is_bad or bool(_NEGATED_GOOD_EVENT.search(words))


def as_list(given: Given) -> list[LabelValue]:
    return [] if given is None else [given] if isinstance(given, LabelValue) else list(given)


def _spellings(series: pl.Series, names: list[str], option: str, given: Given) -> list[str]:
    """The given values as the column spells them. A list may also name values that this file happens to lack."""
    texts = _texts(given)
    codes = list(map(Levels(names).code, texts))
    if texts and max(codes) < 0 and option.startswith(("positive", "negative")):
        key = "invalid_positive_label.absent" if option.startswith("pos") else "invalid_label.absent"
        raise InputError(key, field=option, given=given, name=series.name, held=names)
    return [names[code] if code >= 0 else text for text, code in zip(texts, codes, strict=True)]


def _typed(text: str, series: pl.Series) -> LabelValue:
    if series.dtype == pl.Boolean:
        return text == "true"
    if not series.dtype.is_numeric():
        return text
    try:
        number = float(text)
    except ValueError:  # a listed value that this file lacks need not be a number
        return text
    if means_missing(text):  # NaN, as a name for no loan
        return text
    if not np.isfinite(number):
        raise InputError("invalid_label.infinite", field=series.name)
    return int(text) if text.lstrip("-").isdigit() else number


def read_decisions(
    series: pl.Series, favourable: Given, unfavourable: Given, pending: Given, *, drop: bool, table: str
) -> tuple[Ints, LabelValues, list[Caution]]:
    """As `encode_labels`. With `drop`, a row may lack a decision, and so may have a value that neither side names."""
    held = [name for name in Factor.of(series).counts if not means_missing(name)]
    rest = _others(held, favourable, unfavourable, pending)
    if drop and favourable is not None and unfavourable is not None:
        pending, rest = [*as_list(pending), *rest], []
    elif drop and favourable is None and unfavourable is None and len(others := _beside_obvious(rest)) < len(rest):
        pending, rest = [*as_list(pending), *others], _others(rest, others)
    decided = _others(held, pending)
    if not decided:
        raise InputError("missing_decision.in_all", field="decision", name=series.name)
    if len(rest) > (favourable is None) + (unfavourable is None):
        raise InputError("invalid_label.decisions", field="decision", name=series.name, held=held)
    # In a file of refusals alone, or of approvals, one side has no value to be found by.
    absent = [
        str(value) for side in (favourable, unfavourable) for value in as_list(side)[:1] if _others(held, side) == held
    ]
    sides = pl.Series(series.name, [*decided, *absent]) if len(decided) == 1 and absent else series
    if len(decided) == 1 and not absent:
        sides = with_counterpart(series.filter(Levels(decided).codes(Factor.of(series)) >= 0))
        if (favourable, unfavourable) != (None, None) and len(Factor.of(sides).counts) == 1:
            sides = pl.Series(series.name, [*decided, f"not {decided[0]}"])
    values = find_label_values(sides, favourable, unfavourable, pending, decisions=True)
    decisions, warnings = encode_labels(series, values, table=table)
    if not drop and (decisions == MISSING).any():
        row = int(np.argmax(decisions == MISSING)) + 1
        raise InputError("missing_decision.in_row", field="decision", row=row, name=series.name)
    return decisions, values, warnings


def _others(held: list[str], *sides: Given) -> list[str]:
    """The values that none of the sides names."""
    levels = Levels(held)
    named = set(map(levels.code, _texts(*sides)))
    return [name for code, name in enumerate(held) if code not in named]


def _beside_obvious(held: list[str]) -> list[str]:
    """The values beside a pair such as yes and no; all of them if there is no such pair."""
    keys = set(map(category_key, held))
    pair = next((pair for pair in OBVIOUS if pair <= keys), frozenset[str]())
    return [name for name in held if category_key(name) not in pair]
