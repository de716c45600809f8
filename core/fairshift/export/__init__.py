"""A model in forms that run without fairshift: SQL, ONNX, and a scorecard's points as CSV."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, get_args

from fairshift.errors import InputError
from fairshift.export.inputs import inputs_of
from fairshift.export.points import to_csv
from fairshift.wording import did_you_mean

if TYPE_CHECKING:
    from fairshift.model.model import Model

ExportFormat = Literal["sql", "onnx", "scorecard"]
SqlDialect = Literal[
    "postgres",
    "postgresql",
    "sqlite",
    "bigquery",
    "databricks",
    "duckdb",
    "mysql",
    "redshift",
    "snowflake",
    "trino",
    "tsql",
]
_ANSWERS = {"prediction", "score", "risk", "points"}


def export_model(
    model: "Model", format: str, *, dialect: str | None = None, table: str | None = None, keep: Sequence[str] = ()
) -> str | bytes:
    """The exported file: bytes for `onnx`, and else text. `Model.export` describes the arguments."""
    _check_among("format", format, get_args(ExportFormat))
    if format == "sql":
        from fairshift.export.sql.query import to_sql  # sqlglot is slow to import, and scoring has no use for it

        dialect, table = "postgres" if dialect is None else dialect, "applicants" if table is None else table
        keep = [keep] if isinstance(keep, str) else list(keep)
        _check_among("dialect", dialect, get_args(SqlDialect))
        _check_names(table, keep)
        return to_sql(model, dialect, table, keep)
    for option, value in {"dialect": dialect, "table": table, "keep": keep or None}.items():
        if value is not None:
            raise InputError("invalid_option", f"{option} is for the format sql only. Leave it out.", field=option)
    return _onnx(model) if format == "onnx" else _points(model)


def _points(model: "Model") -> str:
    if (table := model.points_table()) is None:
        message = f"A model of the learner {model.learner} has no points. Train one with the learner scorecard."
        raise InputError("unsupported_export", message, field="format")
    return to_csv(table, inputs_of(model.encoder, model.rules))


def _onnx(model: "Model") -> bytes:
    try:
        from fairshift.export.onnx.model import to_onnx
    except ModuleNotFoundError as error:
        message = "The format onnx needs the package onnx. Install it with: pip install 'fairshift[onnx]'"
        raise InputError("unsupported_export", message, field="format") from error
    return to_onnx(model)


def _check_among(option: str, value: str, known: Sequence[str]) -> None:
    if value not in known:
        message = f"{option} must be one of {', '.join(known)}.{did_you_mean(str(value), known)}"
        raise InputError("invalid_option", message, field=option)


def _check_names(table: str, keep: list[str]) -> None:
    for option, names in (("table", table.split(".")), ("keep", keep)):
        if not all(name and "\0" not in name for name in names):
            raise InputError("invalid_option", f"{option} has a name that is empty or holds NUL.", field=option)
    if len(set(keep)) < len(keep) or _ANSWERS & set(map(str.lower, keep)):
        message = "keep cannot name a column twice, nor one called prediction, score, risk or points."
        raise InputError("invalid_option", message, field="keep")
