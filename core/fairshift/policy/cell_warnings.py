"""Warnings about cells that a model cannot take at face value."""

from collections.abc import Iterator, Sequence
from functools import cache
from operator import itemgetter

import numpy as np

from fairshift.features.encoder import Cell, Encoder
from fairshift.features.rows import EncodedRows
from fairshift.features.terms import Terms
from fairshift.report import Caution, RowWarning
from fairshift.wording import say

_CODES = "", "unexpected_missing", "unseen_category", "out_of_range", "unseen_category"
_MISSING, _UNSEEN, _OUT_OF_RANGE, _OTHER_WORD = 1, 2, 3, 4


class CellChecker:
    """`neutral` says that the model makes untrained values neutral, as those of format 1 do not."""

    def __init__(self, encoder: Encoder, *, neutral: bool, terms: Terms | None = None) -> None:
        self._encoder, self._neutral, self._terms = encoder, neutral, terms or Terms()
        self._by_slot = np.zeros(encoder.width, np.int8)
        self._by_slot[encoder.untrained] = _UNSEEN
        for each in encoder.parts:
            self._by_slot[each.missing] = 0 if each.column.has_missing else _MISSING
            if each.column.type == "category":
                self._by_slot[each.missing + 1] = _UNSEEN
        self.flagged_slots = frozenset(np.flatnonzero(self._by_slot).tolist())
        self._warning = cache(self._worded)

    def warnings(self, rows: EncodedRows, where: str = "") -> list[Caution]:
        """One for each column and kind of fault. `where` follows the column's name: " of the population"."""
        faults = self._faults(rows)
        return [
            self._warning(place, fault, where)
            for place in np.flatnonzero(faults.any(0))
            for fault in np.unique(faults[:, place])
            if fault
        ] + [
            Caution.of("unknown_to_rule.blank" if is_blank else "unknown_to_rule.value", column=name)
            for name, is_blank in dict.fromkeys(each[1:] for each in self._unknown_to_rules(rows))
        ]

    def row_warnings(self, rows: EncodedRows, first_row: int) -> list[RowWarning]:
        faults, names = self._faults(rows), self._encoder.names
        found = zip(np.argwhere(faults).tolist(), faults[faults > 0].tolist(), strict=True)
        cells = [(row, names[place], _CODES[fault]) for (row, place), fault in found]
        cells += [(row, name, "unknown_to_rule") for row, name, _ in self._unknown_to_rules(rows)]
        return [
            RowWarning(row=first_row + row, column=name, code=code)
            for row, name, code in sorted(cells, key=itemgetter(0))
        ]

    def of_record(self, cells: Sequence[Cell], row: int) -> tuple[list[Caution], list[RowWarning]]:
        """`warnings` and `row_warnings` for one record, all of whose cells the rules know."""
        warnings, marks = [], []
        for place, (slot, _, is_far) in enumerate(cells):
            if is_far or slot in self.flagged_slots:
                far = _OUT_OF_RANGE if slot == self._encoder.starts[place] else _OTHER_WORD
                fault = far if is_far else int(self._by_slot[slot])
                warnings.append(self._warning(place, fault, ""))
                marks.append(RowWarning(row=row, column=self._encoder.names[place], code=_CODES[fault]))
        return warnings, marks

    def _unknown_to_rules(self, rows: EncodedRows) -> Iterator[tuple[int, str, bool]]:
        """Each such cell's row and column, and whether it is blank. An input's has its warning already."""
        if rows.term_slots is not None:
            parts, inputs = self._terms.encoder.parts, set(self._encoder.names)
            for row, place in np.argwhere(np.isin(rows.term_slots, self._terms.unknown_slots)).tolist():
                if parts[place].name not in inputs:
                    yield row, parts[place].name, bool(rows.term_slots[row, place] == parts[place].missing)

    def _faults(self, rows: EncodedRows) -> np.ndarray:
        faults = self._by_slot[rows.slots]
        if rows.out_of_range is None:
            return faults
        is_amount = rows.slots == self._encoder.starts
        return np.where(rows.out_of_range, np.where(is_amount, _OUT_OF_RANGE, _OTHER_WORD), faults)

    def _worded(self, place: int, fault: int, where: str) -> Caution:
        column = self._encoder.columns[place]
        if fault == _OUT_OF_RANGE:
            from_zero, is_held = column.usual_range[0] == 0, bool(column.usual)
            return Caution.of("out_of_range", column=column.name, where=where, from_zero=from_zero, is_held=is_held)
        effect = say(
            "untrained_value",
            is_word=fault == _OTHER_WORD,
            is_pooled=fault == _UNSEEN and column.has_other,
            is_neutral=self._neutral,
            type=column.type,
        )
        return Caution.of(_CODES[fault], column=column.name, where=where, effect=effect, is_word=fault == _OTHER_WORD)
