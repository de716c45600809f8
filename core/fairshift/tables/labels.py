"""Value labels: the words that a SAS, Stata or SPSS file has for the codes in a column."""

import polars as pl

from fairshift.report import InputColumn
from fairshift.tables.categories import as_categories, category_key
from fairshift.tables.context import ReadContext
from fairshift.tables.numbers import is_number
from fairshift.tables.options import ColumnType

_EXAMPLES = 5  # of values listed in a note, which should stay one line


def apply_labels(
    context: ReadContext, column: pl.Series, declared: ColumnType | None
) -> tuple[pl.Series, dict[str, object]]:
    """The column, and what its rule must remember. If most of its values have a label, it is a column of those labels.
    Otherwise it stays one of numbers, in which the few that have a label, such as −9 for "refused", are codes."""
    name, labels = column.name, context.value_labels.get(column.name)
    if not labels or declared in ("number", "date") or column.dtype == pl.Date:
        return column, {}
    text = as_categories(column)
    values = text.drop_nulls().unique().sort().to_list()
    labelled = [value for value in values if value in labels]
    trained = context.training_rules.rule_for(name)
    if trained and (trained.labels or trained.codes):
        declared = trained.type
    if declared == "category" or (declared is None and 2 * len(labelled) > len(values)):
        context.note("value_labels", f"The codes in {name!r} were read as their labels.", column=name, option="types")
        # What the option `missing` names is blanked later, by its code or by its label.
        missing = {word.strip().lower() for word in context.options.missing or ()}
        labels = {code: label for code, label in labels.items() if code.lower() not in missing}
        return text.replace(labels).cast(pl.Categorical), {"labels": labels}
    if codes := [value for value in labelled if is_number(value)]:
        listed = ", ".join(f"{code} ({labels[code]})" for code in codes[:_EXAMPLES])
        message = f"{name!r} is read as numbers. Those with a label are taken for codes, not amounts: {listed}."
        context.note("value_labels", message, column=name, option="types")
    # All of the codebook's, which tells nothing of who was in the file.
    return column, {"codes": sorted(float(code) for code in labels if is_number(code))}


def as_the_model_knows(context: ReadContext, cells: pl.Series, column: InputColumn) -> pl.Series:
    """Each code as its label, unless the model was trained on the code."""
    if not (labels := context.value_labels.get(cells.name)):
        return cells
    known = set(map(category_key, column.categories or column.words or ()))
    wanted = {
        code: label
        for code, label in labels.items()
        if category_key(label) in known or (column.type == "category" and category_key(code) not in known)
    }
    if column.type == "category" and column.categories and known.isdisjoint(map(category_key, wanted.values())):
        return cells
    return as_categories(cells).replace(wanted) if wanted else cells
