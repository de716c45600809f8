"""A column of outcomes or decisions: its two values, and which is the favourable one."""

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.features.levels import MISSING, UNSEEN, Factor, Levels, listing
from fairshift.numerics.arrays import Ints
from fairshift.report import Caution, LabelValue
from fairshift.tables import category_key, category_of, means_missing

Classes = tuple[LabelValue, LabelValue]
_OBVIOUS = {frozenset({"0", "1"}): "1", frozenset({"false", "true"}): "true", frozenset({"no", "yes"}): "yes"}


def find_classes(series: pl.Series, favourable: LabelValue | None, *, field: str, option: str) -> Classes:
    """The (unfavourable, favourable) values of a column, typed as the user has them."""
    names = list(Factor.of(series).counts())
    if len(names) > 2:
        # Beside two real outcomes, NA and its like can only mean that the outcome is not known.
        names = [name for name in names if not means_missing(name)]
    if len(names) != 2:
        held = f"holds {len(names)} values: {listing(names)}" if names else "is empty"
        held = f"holds only {names[0]!r}" if len(names) == 1 else held
        message = f"Column {series.name!r} {held}. It needs exactly two, the favourable and the unfavourable one."
        raise InputError("invalid_label", message, field=field)
    wanted = _OBVIOUS.get(frozenset(map(category_key, names))) if favourable is None else category_of(favourable)
    if wanted is None:
        message = f"Column {series.name!r} holds {listing(names)}. Set {option} to the favourable one."
        raise InputError("invalid_positive_label", message, field=option)
    code = Levels(names).code(wanted)
    if code < 0:
        message = f"{option} is {favourable!r}, but column {series.name!r} holds {listing(names)}. Give one of them."
        raise InputError("invalid_positive_label", message, field=option)
    return _typed(names[1 - code], series), _typed(names[code], series)


def encode_labels(series: pl.Series, classes: Classes, *, table: str) -> tuple[Ints, list[Caution]]:
    """1 for a favourable value, 0 for an unfavourable one and MISSING for none. Any other value is refused."""
    column, levels = Factor.of(series), Levels([str(category_of(value)) for value in classes])
    codes = levels.codes(column)
    if (codes == UNSEEN).any():
        row = int(np.argmax(codes == UNSEEN)) + 1
        message = f"Row {row} of {table} has a value in {series.name!r} other than {listing(classes)}. Correct it."
        raise InputError("invalid_label", message, field=series.name, row=row)
    cautions = [
        Caution(
            code="label_spelling",
            message=f"In {table}, {text!r} in column {series.name!r} was read as {levels.names[code]!r}.",
            remedy="Check that they mean the same.",
            column=series.name,
        )
        for text in column.texts
        if text and (code := levels.code(text)) != MISSING and text.casefold() != levels.names[code].casefold()
    ]
    return codes, cautions


def _typed(text: str, series: pl.Series) -> LabelValue:
    if series.dtype == pl.Boolean:
        return text == "true"
    if series.dtype.is_numeric():
        number = float(text)
        if not np.isfinite(number):
            raise InputError("invalid_label", f"Column {series.name!r} holds infinity. Correct it.", field=series.name)
        return int(text) if text.lstrip("-").isdigit() else number
    return text
