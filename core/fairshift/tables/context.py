"""The state that the steps of reading one file share: what was asked for, and what has been decided so far."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from fairshift.errors import InputError
from fairshift.report import InputColumn
from fairshift.tables.categories import category_key
from fairshift.tables.cells import means_missing
from fairshift.tables.names import column_key, literal_name
from fairshift.tables.options import Limits, ReadOptions
from fairshift.tables.rules import CellRules
from fairshift.tables.table import Note
from fairshift.tables.words import FLAG_NUMBERS

REPEAT_MARK = "\0"


@dataclass(kw_only=True)
class ReadContext:
    path: Path
    options: ReadOptions
    limits: Limits
    training_rules: CellRules
    """Of the model that the file is read for. They settle what the options and the file leave open."""
    wanted: frozenset[str] | None = None
    """When reading for a model: the `column_key` of each column that it needs. The others cause no refusal."""
    inputs: dict[str, InputColumn] = field(default_factory=dict)
    """When reading for a model: its inputs by `column_key`, without the columns that are only copied."""
    decimal_point_is_customary: bool = True
    """Whether files of this kind are written with a decimal point, so that 1.234 needs no second look."""
    is_all_text: bool = False
    """Whether the format has no cells that are numbers, so that all were written with the file's decimal mark."""
    unnamed: set[str] = field(default_factory=set)
    """The stand-in names of columns that have none in the file."""
    names_vary: bool = False
    """Whether a later batch may bring a column that the first lacks, as JSON records may."""
    index_names: set[str] = field(default_factory=set)
    """The stand-in names of the columns before the first that has a name, which is where a saved row index stands."""
    may_end_in_sums: bool = False
    """Whether the rows are those of a sheet or a CSV file whose footer the reader was left to find."""
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    """For a column of a SAS, Stata or SPSS file, the label of each code."""
    missing_codes: dict[str, set[str]] = field(default_factory=dict)
    """For a column of an SPSS file, the values that it declares missing."""
    sas_catalog: Path | None = None
    """The file of value labels that came in one archive with a SAS table."""
    notes: dict[tuple[str, str | None], Note] = field(default_factory=dict)

    def note(
        self, code: str, message: str, *, option: str | None = None, column: str | None = None, routine: bool = False
    ) -> None:
        """Record a decision, once however often the file is gone through."""
        self.notes[code, column] = Note(code=code, message=message, column=column, option=option, routine=routine)

    def wants(self, name: str) -> bool:
        return self.wanted is None or column_key(name) in self.wanted

    def words_for(self, name: str) -> list[str]:
        """The text that the option `words`, or training, keeps apart from a blank in a number column."""
        rule = self.training_rules.rule_for(name)
        return [*(rule.words if rule else ()), *(self.options.words or ())]

    def knows(self, name: str, text: str) -> bool:
        """Whether the model has a meaning for this text in this column, other than as an amount."""
        if (column := self.inputs.get(column_key(name))) is None:
            return False
        rule = self.training_rules.rule_for(name)
        known = [*(column.categories or ()), *(column.words or ()), *(FLAG_NUMBERS if column.flag else ())]
        known += [*(self.options.missing or ()), *(rule.missing_words if rule else ())]
        return means_missing(text) or category_key(text) in map(category_key, known)

    def not_given(self, *options: str) -> list[str]:
        """Those of the options that an error may still advise."""
        return [option for option in options if getattr(self.options, option) is None]

    def distinct_names(self, names: list[str]) -> list[str]:
        """Each repeat of a name, in any case, is numbered until its cells have been compared with the first's."""
        seen: Counter[str] = Counter()
        distinct = []
        for name in names:
            seen[name.casefold()] += 1
            count = seen[name.casefold()]
            distinct.append(literal_name(name) if count == 1 else f"{name}{REPEAT_MARK}{count}")
        return distinct


def duplicate_column(name: str) -> InputError:
    message = f"The column name {name!r} is a duplicate: two columns have it. Rename or remove one of them."
    return InputError("duplicate_column", message, field=name)


def damaged(kind: str) -> InputError:
    return InputError("unreadable_file", f"The {kind} file is damaged or cut short. Export it again.")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def not_a_table(what: str, remedy: str = "Save the table as CSV, xlsx, Parquet or JSON.") -> InputError:
    return InputError(
        "unsupported_format", f"The file is {what}, not a table that can be read. {remedy}", field="format"
    )


def invalid_encoding(context: ReadContext, problem: str) -> InputError:
    remedy = (
        "name its encoding with the option encoding"
        if context.not_given("encoding")
        else "check which encoding it really has"
    )
    return InputError("invalid_encoding", f"{problem} Save the file as UTF-8, or {remedy}.", field="encoding")


def no_rows() -> InputError:
    return InputError("no_rows", "The file has no data rows: it is empty or a header alone. Give at least one row.")
