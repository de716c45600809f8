"""The caller's y: which rows have an outcome, which outcome it is, and in what values to answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairshift.errors import InputError
from fairshift.evidence.labels import as_list
from fairshift.model import Model
from fairshift.tables import as_categories, as_frame, as_spellings, category_key, means_missing, spelling_of

UNFAVOURABLE, FAVOURABLE, NO_OUTCOME = 0, 1, -1
_UNKNOWN_VALUE = -2


def outcome_column(y: Any, rows: int) -> pl.Series:
    if y is None:
        raise InputError("invalid_table.no_y", field="y")
    frame = as_frame(y)
    if frame.width != 1 or len(frame) != rows:
        raise InputError("invalid_table.not_one_column", field="y", rows=rows)
    return frame.to_series()


@contextmanager
def in_scikit_learns_words(column: pl.Series) -> Iterator[None]:
    """Add to the refusal of a y the phrases that scikit-learn's users search for."""
    try:
        yield
    except InputError as error:
        if error.code != "invalid_label" or error.row is not None:
            raise
        distinct = as_categories(column).drop_nulls().n_unique()
        is_continuous = distinct > 2 and column.dtype.is_float() and (column.drop_nans() % 1 != 0).any()
        raise InputError(
            "invalid_label.not_binary", field=error.field, cause=error, distinct=distinct, is_continuous=is_continuous
        ) from None


def is_blank(column: pl.Series) -> NDArray[np.bool_]:
    return as_categories(column).is_null().to_numpy()


def require_outcomes(has_outcome: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The places of the rows that have an outcome."""
    if not has_outcome.any():
        raise InputError("missing_label.all_of_y", field="y")
    return np.flatnonzero(has_outcome)


def outcome_codes(column: pl.Series, model: Model) -> NDArray[np.int64]:
    """FAVOURABLE, UNFAVOURABLE or NO_OUTCOME for each row, as the model's training read such values."""
    spec = model.provenance.spec
    listed = {
        NO_OUTCOME: [*as_list(spec.get("pending_label")), *as_list(spec.get("unselected_label"))],
        UNFAVOURABLE: [model.classes[0], *as_list(spec.get("negative_label"))],
        FAVOURABLE: [model.classes[1], *as_list(spec.get("positive_label"))],
    }
    exact = {str(spelling_of(value)): code for code, values in listed.items() for value in values}
    any_spelling = {category_key(text): code for text, code in exact.items()}

    def code_of(text: str | None) -> int:
        if text is None:
            return NO_OUTCOME
        unlisted = NO_OUTCOME if means_missing(text) else _UNKNOWN_VALUE
        return exact.get(text, any_spelling.get(category_key(text), unlisted))

    texts = as_spellings(column).to_list()
    known = {text: code_of(text) for text in set(texts)}
    codes = np.array([known[text] for text in texts], np.int64)
    if (codes == _UNKNOWN_VALUE).any():
        raise InputError("invalid_label.unknown_in_y", field="y", row=int(np.argmax(codes == _UNKNOWN_VALUE)) + 1)
    return codes


def own_classes(y: Any, column: pl.Series, model: Model) -> NDArray[Any]:
    """The model's (unfavourable, favourable) values as y has them, since reading may have changed their type."""
    texts = as_spellings(column)
    rows = [texts.index_of(spelling_of(value)) for value in model.classes]
    places = [row for row in rows if row is not None]
    if len(places) < len(rows):  # the first value of a list of labels need not occur in y
        return np.array(model.classes)
    own = y.gather(places).to_numpy() if isinstance(y, pl.Series) else np.asarray(y).ravel()[places]
    return np.array(own.tolist()) if own.dtype == object else own
