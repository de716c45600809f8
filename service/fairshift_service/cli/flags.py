"""The spec's fields and the read options as flags. They are listed here, and not taken from the library's classes,
so that `--help` imports nothing heavy; a test keeps the two in step."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

Flags = dict[str, tuple[Any, str]]
Command = Callable[..., None]

SPEC_FLAGS: Flags = {
    "label": (str, "The column that holds the outcome."),
    "protected": (list[str], "A column whose values are the groups. Repeat it to cross several."),
    "positive_label": (str, "The favourable outcome. Not needed for 0/1, true/false and yes/no."),
    "features": (list[str], "An input column; repeat it. By default, all the others."),
    "ignore": (list[str], "A column to leave out; repeat it."),
    "categorical": (list[str], "A column of numeric codes; repeat it."),
    "unlabelled": (str, "What rows with an empty label are: refuse, unselected or drop."),
    "test_is_population": (bool, "The test rows are an unbiased sample of the population."),
    "algorithm": (str, "auto, rflearn1, rflearn2, or one of the paper's, such as paper:lr."),
    "learner": (str, "logistic, boosted_trees or mlp."),
    "criterion": (str, "demographic_parity, equal_opportunity, equalized_odds or impact_ratio."),
    "tolerance": (float, "The largest gap between groups that counts as fair."),
    "min_ratio": (float, "For impact_ratio: the least ratio of selection rates that counts as fair."),
    "confidence": (float, "The level of the verdict's bound and of every interval."),
    "cost_ratio": (float, "The cost of a wrong favourable decision over that of a wrong unfavourable one."),
    "selection_rate": (float, "The share of favourable decisions wanted."),
    "monotone": (list[str], "COLUMN:increasing or COLUMN:decreasing; repeat it."),
    "delta": (float, "RFLearn1: the chance that the bounds on the weights do not all hold."),
    "rho": (float, "How far a cell's weight may be off."),
    "clusters": (int, "RFLearn2: the number of cells."),
    "selection_features": (list[str], "RFLearn2: a column that selection depended on; repeat it."),
    "guarantee": (str, "RFLearn2: estimated or worst_case."),
    "beta": (float, "The paper's algorithms: the weight of the fairness penalty."),
    "sigma": (float, "The paper's algorithms: the bound on the covariance."),
    "frontier": (bool, "Also fit over a range of tolerances."),
    "seed": (int, "The same data, spec and seed give the same model."),
}
READ_FLAGS: Flags = {
    "format": (str, "csv, xlsx, parquet, json or jsonl."),
    "separator": (str, "A character, or comma, semicolon, tab, pipe or space."),
    "encoding": (str, "Such as utf-8, utf-16 or windows-1250."),
    "sheet": (str, "The sheet's name, or its number from 1."),
    "header": (bool, "Whether the first row holds the column names."),
    "columns": (list[str], "The names of all columns, with commas between them."),
    "skip_rows": (int, "Lines above the table."),
    "skip_after_header": (int, "Rows between the header and the data."),
    "skip_footer": (int, "Rows below the table."),
    "keep_empty": (bool, "Keep empty rows, and empty columns that have no name."),
    "decimal": (str, "The decimal mark: point or comma."),
    "date_order": (str, "dmy, mdy or ymd."),
    "types": (list[str], "COLUMN:number, COLUMN:category or COLUMN:date; repeat it."),
    "missing": (list[str], "A value that stands for a missing one; repeat it."),
    "merge_spellings": (bool, "Whether Male and male are one category."),
}
_METAVARS = {list[str]: "<str>"}
READ_PANEL = "Reading (by default, told from the file)"


def with_flags(parameter: str, flags: Flags, panel: str) -> Callable[[Command], Command]:
    """Replace a command's `parameter` with one flag for each entry. It receives those that were given, as a dict."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(**arguments: Any) -> None:
            values = {name: arguments.pop(name) for name in flags}
            command(**arguments, **{parameter: {name: value for name, value in values.items() if value is not None}})

        parameters = [each for each in inspect.signature(command).parameters.values() if each.name != parameter]
        for name, (kind, text) in flags.items():
            option = typer.Option(help=text, rich_help_panel=panel, show_default=False, metavar=_METAVARS.get(kind))
            annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            )
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
        return wrapper

    return decorate
