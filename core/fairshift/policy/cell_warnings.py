"""Warnings about cells that a model cannot take at face value."""

import numpy as np

from fairshift.features.column import Column
from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows
from fairshift.report import Caution, RowWarning

_CODES = "", "unexpected_missing", "unseen_category", "out_of_range", "unseen_category"
_MISSING, _UNSEEN, _OUT_OF_RANGE, _OTHER_WORD = 1, 2, 3, 4


class CellChecker:
    """`neutral` says that the model makes untrained values neutral, as those of format 1 do not."""

    def __init__(self, encoder: Encoder, *, neutral: bool) -> None:
        self._encoder, self._neutral = encoder, neutral
        self._by_slot = np.zeros(encoder.width, np.int8)
        self._by_slot[encoder.untrained] = _UNSEEN
        for place, column in enumerate(encoder.columns):
            self._by_slot[encoder.missing_slot(place)] = 0 if column.has_missing else _MISSING
            if column.type == "category":
                self._by_slot[encoder.missing_slot(place) + 1] = _UNSEEN
        self.flagged_slots = frozenset(np.flatnonzero(self._by_slot).tolist())

    def warnings(self, rows: EncodedRows, where: str = "") -> list[Caution]:
        """One for each column and kind of fault. `where` follows the column's name: " of the population"."""
        faults = self._faults(rows)
        return [
            self._warning(self._encoder.columns[place], fault, where)
            for place in np.flatnonzero(faults.any(0))
            for fault in np.unique(faults[:, place])
            if fault
        ]

    def row_warnings(self, rows: EncodedRows, first_row: int) -> list[RowWarning]:
        faults, names = self._faults(rows), self._encoder.names
        found = zip(np.argwhere(faults).tolist(), faults[faults > 0].tolist(), strict=True)
        return [
            RowWarning(row=first_row + row, column=names[place], code=_CODES[fault]) for (row, place), fault in found
        ]

    def _faults(self, rows: EncodedRows) -> np.ndarray:
        faults = self._by_slot[rows.slots]
        if rows.out_of_range is None:
            return faults
        is_amount = rows.slots == self._encoder.starts
        return np.where(rows.out_of_range, np.where(is_amount, _OUT_OF_RANGE, _OTHER_WORD), faults)

    def _warning(self, column: Column, fault: int, where: str) -> Caution:
        remedy = "Check the column. If such rows are usual, train with some of them."
        what = "a value that the model did not learn"
        if fault == _MISSING:
            what = "an empty cell, which training had too seldom to learn from, if ever"
        if fault == _OUT_OF_RANGE:
            what, remedy = "a number far outside the range of training", "Check its unit, and whether it is a code."
            if column.usual_range[0] == 0:
                what, remedy = f"{what}, or below 0", "Check its sign and its unit, and whether it is a code."
            effect = "It was held at a bound near that range." if column.usual else "It was used as it is."
        elif fault == _OTHER_WORD:
            what, effect = "a word that the model did not learn", "It was scored as an empty cell."
        elif fault == _UNSEEN and column.has_other:
            effect = "It was scored like the rarest values of training."
        elif self._neutral:
            effect = "It counts as the average applicant's value does, neither for nor against."
        else:
            taken = "none of its known values" if column.type == "category" else "the mean of the training rows"
            effect = f"This older model scores it as {taken}, which can move the score either way."
        message = f"Column {column.name!r}{where} has {what}. {effect}"
        return Caution(code=_CODES[fault], message=message, remedy=remedy, column=column.name)
