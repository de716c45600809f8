from itertools import islice
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, StrictBool, WithJsonSchema, model_validator

from fairshift.errors import InputError, LimitError
from fairshift.report import Caution, Explanation, LabelValue, Record, RowWarning

CELL_SCHEMA = {"type": ["string", "number", "boolean", "null"]}
_MAX_FIELDS = 20  # more than any valid body has, so one that is cut to this many is still refused
ROW_FIELDS = ("records", "dataframe_records", "dataframe_split")

# Cells are checked by the model, which knows each column's type. Checking them here too would copy every row.
_Object = Annotated[InstanceOf[dict[str, Any]], WithJsonSchema({"type": "object", "additionalProperties": CELL_SCHEMA})]
_Array = Annotated[InstanceOf[list[Any]], WithJsonSchema({"type": "array", "items": CELL_SCHEMA})]
_Records = Annotated[list[_Object], Field(min_length=1, fail_fast=True)]
EXAMPLE_ROW: dict[str, Any] = {  # for the model that `fairshift serve --demo` trains
    "age": 34,
    "income": 52000,
    "employment": "full-time",
    "years_employed": 6,
    "debt_ratio": 0.31,
    "late_payments": 0,
    "credit_lines": 3,
    "housing": "rents",
    "loan_amount": 9000,
    "purpose": "car",
    "region": "north",
}


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _few_errors(cls, data: Any) -> Any:
        """Cut a body with very many unknown fields short, or validation would build an error for each of them."""
        return dict(islice(data.items(), _MAX_FIELDS)) if isinstance(data, dict) and len(data) > _MAX_FIELDS else data


class SplitFrame(Body):
    columns: Annotated[list[str], Field(fail_fast=True)]
    data: Annotated[list[_Array], Field(min_length=1, fail_fast=True)]
    index: list[Any] | None = None
    """As pandas writes it. Answers keep the order of the rows."""

    def records(self) -> list[dict[str, Any]]:
        if len(set(self.columns)) < len(self.columns):
            raise InputError("duplicate_column", "Two columns have the same name.", field="dataframe_split.columns")
        for number, row in enumerate(self.data, 1):
            if len(row) != len(self.columns):
                message = f"Row {number} has {len(row)} values for {len(self.columns)} columns."
                raise InputError("ragged_row", message, field="dataframe_split.data", row=number)
        return [dict(zip(self.columns, row, strict=True)) for row in self.data]


class PredictRequest(Body):
    """Rows to score, in one of three forms. Columns that the model does not use are ignored."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"model_id": "production", "records": [EXAMPLE_ROW]}]})

    model_id: str | None = None
    """A model's id or an alias. It may stand in the query instead."""
    records: _Records | None = None
    dataframe_records: _Records | None = None
    """MLflow's name for `records`."""
    dataframe_split: SplitFrame | None = None
    """As MLflow takes it, and as pandas writes it with `orient="split"`."""
    explain: StrictBool | None = None
    """Also give each row's reasons."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.records, self.dataframe_records, self.dataframe_split).count(None) != 2:
            raise ValueError(f"Give exactly one of {', '.join(ROW_FIELDS)}")
        return self

    def rows(self, limit: int) -> list[dict[str, Any]]:
        if (split := self.dataframe_split) is not None:
            check_row_count(len(split.data), limit)
            return split.records()
        records = self.records or self.dataframe_records or []
        check_row_count(len(records), limit)
        return records


class Predictions(Record):
    """One entry for each row, in the order of the rows."""

    model_id: str
    """The model that decided, also when an alias was asked."""
    predictions: list[LabelValue]
    """In the values of the training label."""
    scores: list[float]
    """From 0 to 1. A decision is favourable exactly when its score is above 0.5."""
    risks: list[float] | None = None
    """The chance of an unfavourable outcome, which falls as the score rises. Null for a model of release 0.1."""
    points: list[int] | None = None
    """Present for a scorecard."""
    warnings: list[Caution]
    reasons: list[Explanation] | None = None
    """Present with `explain`."""
    row_warnings: list[RowWarning] = Field(default_factory=list)
    """The cells that the model could not take at face value. Most rows have none."""


def check_row_count(rows: int, limit: int) -> None:
    if rows > limit:
        raise LimitError(
            "too_many_records", f"One call takes at most {limit:,} rows. Split it, or send them as a file."
        )
