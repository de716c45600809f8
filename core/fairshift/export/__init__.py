"""A model in forms that run without fairshift: SQL, ONNX, and a scorecard's points as CSV."""

from collections.abc import Sequence
from typing import Literal, get_args

from fairshift.errors import InputError
from fairshift.evidence.reading import scoring_rules
from fairshift.export.inputs import Input
from fairshift.export.points import term_rows, to_csv
from fairshift.policy.file import ModelDocument
from fairshift.policy.policy import Policy
from fairshift.policy.scorecard import points_table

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


def export_policy(
    policy: Policy, document: ModelDocument, format: str, *, dialect: str | None, table: str | None, keep: Sequence[str]
) -> str | bytes:
    """The exported file: bytes for `onnx`, and else text. `Model.export` describes the arguments."""
    _check_among("format", format, get_args(ExportFormat))
    rules = scoring_rules(document.rules, document.columns_read())
    inputs = [Input(each.column, each.start, place, rules) for place, each in enumerate(policy.encoder.parts)]
    of_terms = [
        Input(each.column, each.start, place, rules)
        for place, each in enumerate(policy.terms.encoder.parts, len(inputs))
    ]
    if format == "sql":
        from fairshift.export.sql.query import to_sql  # sqlglot is slow to import, and scoring has no use for it

        dialect, table = "postgres" if dialect is None else dialect, "applicants" if table is None else table
        keep = [keep] if isinstance(keep, str) else list(keep)
        _check_among("dialect", dialect, get_args(SqlDialect))
        _check_names(table, keep)
        return to_sql(policy, document, inputs, of_terms, dialect, table, keep)
    for option, value in {"dialect": dialect, "table": table, "keep": keep or None}.items():
        if value is not None:
            raise InputError("invalid_option.sql_only", field=option)
    if format == "scorecard":
        if policy.scorecard is None:
            raise InputError("unsupported_export.no_points", field="format", learner=document.learner)
        return to_csv(points_table(policy.scorecard, policy.encoder), inputs, term_rows(policy, of_terms))
    try:
        from fairshift.export.onnx.model import to_onnx
    except ModuleNotFoundError as error:
        raise InputError("unsupported_export.no_onnx", field="format") from error
    return to_onnx(policy, document, inputs, of_terms)


def _check_among(option: str, value: str, known: Sequence[str]) -> None:
    if value not in known:
        raise InputError("invalid_option.export_choice", field=option, value=str(value), known=known)


def _check_names(table: str, keep: list[str]) -> None:
    for option, names in (("table", table.split(".")), ("keep", keep)):
        if not all(name and "\0" not in name for name in names):
            raise InputError("invalid_option.sql_name", field=option)
    if len(set(keep)) < len(keep) or _ANSWERS & set(map(str.lower, keep)):
        raise InputError("invalid_option.keep", field="keep")
