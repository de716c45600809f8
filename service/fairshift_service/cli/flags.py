"""The spec's fields and the read options as groups of flags, which a command takes with `Depends`. They are listed
here, and not taken from the library's classes, so that `--help` imports nothing heavy; a test keeps the two in step."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

READ_PANEL = "Reading (by default, told from the file)"
_LIST = "<str>"  # how the help shows one entry of a list


def _spec(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="The spec", show_default=False)


def _review(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Who is compared with whom", show_default=False)


def _search(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="What to try", show_default=False)


def _read(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=READ_PANEL, show_default=False)


@dataclass(kw_only=True)
class ReviewFlags:
    """The fields that a job and an audit share."""

    label: Annotated[str | None, _spec("The column that holds the outcome.")] = None
    protected: Annotated[
        list[str] | None, _spec("A column whose values are the groups. Repeat it for several.", _LIST)
    ] = None
    positive_label: Annotated[
        list[str] | None,
        _spec("A favourable outcome; repeat it. Not needed where 1, true or yes is plainly good.", _LIST),
    ] = None
    negative_label: Annotated[list[str] | None, _spec("An unfavourable outcome, of several; repeat it.", _LIST)] = None
    pending_label: Annotated[
        list[str] | None, _spec("A label of approved loans with no outcome yet; repeat it.", _LIST)
    ] = None
    criterion: Annotated[
        str | None, _spec("demographic_parity, equal_opportunity, equalized_odds or impact_ratio.")
    ] = None
    tolerance: Annotated[float | None, _spec("The largest gap between groups that counts as fair.")] = None
    min_ratio: Annotated[
        float | None, _spec("For impact_ratio: the least ratio of selection rates that counts as fair.")
    ] = None
    confidence: Annotated[float | None, _spec("The level of the verdict's bound and of every interval.")] = None
    combine: Annotated[str | None, _review("Several protected columns: separately or crossed.")] = None
    reference: Annotated[
        list[str] | None, _review("COLUMN:VALUE, the group that the others are held against; repeat it.", _LIST)
    ] = None
    bands: Annotated[list[str] | None, _review("COLUMN:25,62 cuts a number into groups; repeat it.", _LIST)] = None
    monitor: Annotated[list[str] | None, _review("A column to measure and not constrain; repeat it.", _LIST)] = None
    min_group_share: Annotated[float | None, _review("Groups with a smaller share are only measured.")] = None
    group_probabilities: Annotated[
        list[str] | None, _review("ATTRIBUTE:VALUE:COLUMN, where the column has the value's chance; repeat it.", _LIST)
    ] = None
    weight: Annotated[str | None, _review("A column of sampling weights.")] = None
    time: Annotated[str | None, _review("A column of application dates, for figures period by period.")] = None


@dataclass(kw_only=True)
class SpecFlags(ReviewFlags):
    """The fields of `Spec`, and a name."""

    name: Annotated[str | None, _spec("What the report calls it.")] = None
    features: Annotated[
        list[str] | None, _spec("An input column; repeat it. By default, all that a lender may use.", _LIST)
    ] = None
    allow_inputs: Annotated[
        list[str] | None,
        _spec("A column to use although it would be left out as unfit for a lender; repeat it.", _LIST),
    ] = None
    ignore: Annotated[list[str] | None, _spec("A column to leave out; repeat it.", _LIST)] = None
    categorical: Annotated[list[str] | None, _spec("A column of numeric codes; repeat it.", _LIST)] = None
    unlabelled: Annotated[str | None, _spec("What rows with an empty label are: refuse, unselected or drop.")] = None
    population_shares: Annotated[Path | None, _spec("RFLearn1: a JSON file of census tables.")] = None
    test_is_population: Annotated[bool | None, _spec("The test rows are an unbiased sample of the population.")] = None
    algorithm: Annotated[str | None, _spec("auto, rflearn1, rflearn2, or one of the paper's, such as paper:lr.")] = None
    learner: Annotated[str | None, _spec("logistic, scorecard, boosted_trees or mlp.")] = None
    cost_ratio: Annotated[
        float | None, _spec("The cost of a wrong favourable decision over that of a wrong unfavourable one.")
    ] = None
    selection_rate: Annotated[float | None, _spec("The share of favourable decisions wanted.")] = None
    monotone: Annotated[
        list[str] | None, _spec("auto, none, or COLUMN:increasing, COLUMN:decreasing or COLUMN:free, repeated.", _LIST)
    ] = None
    points: Annotated[
        list[str] | None, _spec("A scorecard's scale: base:600, odds:50 or pdo:20; repeat it.", _LIST)
    ] = None
    special_values: Annotated[
        list[str] | None, _spec("COLUMN:-9,-8 names codes that are not amounts; repeat it.", _LIST)
    ] = None
    reason_codes: Annotated[
        list[str] | None, _spec("TEXT:COLUMN gives a column its reason's wording; repeat it.", _LIST)
    ] = None
    delta: Annotated[float | None, _spec("RFLearn1: the chance that the bounds on the weights do not all hold.")] = None
    declined_odds: Annotated[float | None, _spec("RFLearn1: odds of a bad outcome, declined over like approved.")] = (
        None
    )
    random_approval: Annotated[str | None, _spec("RFLearn1: the column that marks approvals by lottery.")] = None
    incumbent: Annotated[str | None, _spec("RFLearn1: the column with the old policy's decision.")] = None
    rho: Annotated[float | None, _spec("How far a cell's weight may be off.")] = None
    clusters: Annotated[int | None, _spec("RFLearn2: the number of cells.")] = None
    selection_features: Annotated[
        list[str] | None, _spec("RFLearn2: a column that selection depended on; repeat it.", _LIST)
    ] = None
    guarantee: Annotated[str | None, _spec("RFLearn2: estimated or worst_case.")] = None
    beta: Annotated[float | None, _spec("The paper's algorithms: the weight of the fairness penalty.")] = None
    sigma: Annotated[float | None, _spec("The paper's algorithms: the bound on the covariance.")] = None
    frontier: Annotated[bool | None, _spec("Also fit over a range of tolerances.")] = None
    constrain: Annotated[bool | None, _spec("Enforce the limit. Without, the verdict still judges by it.")] = None
    chosen_among: Annotated[
        int | None, _spec("The number of models that you pick from; the verdict allows for it.")
    ] = None
    seed: Annotated[int | None, _spec("The same data, spec and seed give the same model.")] = None


@dataclass(kw_only=True)
class AuditFlags(ReviewFlags):
    """The fields of `DecisionAuditSpec`, which has those of `ModelAuditSpec`."""

    decision: Annotated[str | None, _spec("The column of decisions that were made elsewhere.")] = None
    positive_decision: Annotated[list[str] | None, _spec("A favourable decision; repeat it.", _LIST)] = None
    negative_decision: Annotated[list[str] | None, _spec("An unfavourable one, of several; repeat it.", _LIST)] = None
    pending_decision: Annotated[list[str] | None, _spec("A value that is no decision; repeat it.", _LIST)] = None
    undecided: Annotated[str | None, _spec("What rows with an empty decision are: refuse or drop.")] = None
    is_population: Annotated[bool | None, _spec("The rows are all applicants, or a fair sample of them.")] = None


@dataclass(kw_only=True)
class SearchFlags:
    """The fields of `SearchOptions`."""

    learners: Annotated[list[str] | None, _search("A learner to try; repeat it.", _LIST)] = None
    limits: Annotated[list[float] | None, _search("A tolerance or min_ratio to try; repeat it.", "<float>")] = None
    drop_features: Annotated[
        list[str] | None, _search("How many of the inputs that carry the gap to drop; or an input, repeated.", _LIST)
    ] = None
    hold_back: Annotated[float | None, _search("The share of the rows that the models are compared on.")] = None


@dataclass(kw_only=True)
class ReadFlags:
    """The fields of `ReadOptions`."""

    format: Annotated[str | None, _read("csv, xlsx, xls, parquet, json, jsonl, sas7bdat, xpt, dta or sav.")] = None
    separator: Annotated[str | None, _read("A character, or comma, semicolon, tab, pipe or space.")] = None
    encoding: Annotated[str | None, _read("Such as utf-8, utf-16 or windows-1250.")] = None
    sheet: Annotated[str | None, _read("The sheet's name, or its number from 1.")] = None
    header: Annotated[bool | None, _read("Whether the first row holds the column names.")] = None
    columns: Annotated[list[str] | None, _read("The names of all columns, with commas between them.", _LIST)] = None
    skip_rows: Annotated[int | None, _read("Lines above the table.")] = None
    skip_after_header: Annotated[int | None, _read("Rows between the header and the data.")] = None
    skip_footer: Annotated[int | None, _read("Rows below the table.")] = None
    keep_empty: Annotated[bool | None, _read("Keep empty rows, and empty columns that have no name.")] = None
    decimal: Annotated[str | None, _read("The decimal mark: point or comma.")] = None
    date_order: Annotated[str | None, _read("dmy, mdy or ymd.")] = None
    types: Annotated[list[str] | None, _read("COLUMN:number, COLUMN:category or COLUMN:date; repeat it.", _LIST)] = None
    missing: Annotated[list[str] | None, _read("A value that stands for a missing one; repeat it.", _LIST)] = None
    words: Annotated[
        list[str] | None, _read("Text that number columns keep apart from a blank, such as NA.", _LIST)
    ] = None
    merge_spellings: Annotated[bool | None, _read("Whether Male and male are one category.")] = None


def given(flags: ReviewFlags | SearchFlags | ReadFlags) -> dict[str, Any]:
    """The flags that are on the command line, by name."""
    return {name: value for name, value in asdict(flags).items() if value is not None}
