"""A model in forms that run without fairshift: SQL, ONNX, and a scorecard's points as CSV; and their checks."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, get_args

from fairshift.errors import InputError
from fairshift.evidence.reading import scoring_rules
from fairshift.export.check import MadeUp
from fairshift.export.inputs import Input
from fairshift.export.points import term_rows, to_csv
from fairshift.policy.file import ModelDocument
from fairshift.policy.policy import Policy
from fairshift.policy.scorecard import points_table

ExportFormat = Literal["sql", "sql_check", "onnx", "onnx_check", "scorecard"]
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
_OPTIONS = {"sql": ("dialect", "table", "keep"), "sql_check": ("dialect",)}
_ANSWERS = {"prediction", "score", "risk", "points"}


def export_policy(
    policy: Policy,
    document: ModelDocument,
    format: str,
    *,
    score: Callable[[Sequence[Mapping[str, Any]]], Any],
    dialect: str | None,
    table: str | None,
    keep: Sequence[str],
) -> str | bytes:
    """The exported file: bytes for `onnx`, and else text. `score` answers for the checks' rows. `Model.export`
    describes the other arguments."""
    _check_among("format", format, get_args(ExportFormat))
    rules = scoring_rules(document.rules, document.columns_read())
    inputs = [Input(each.column, each.start, place, rules) for place, each in enumerate(policy.encoder.parts)]
    of_terms = [
        Input(each.column, each.start, place, rules)
        for place, each in enumerate(policy.terms.encoder.parts, len(inputs))
    ]
    for option, value in {"dialect": dialect, "table": table, "keep": keep or None}.items():
        if value is not None and option not in _OPTIONS.get(format, ()):
            raise InputError("invalid_option.sql_only", field=option)
    if format in _OPTIONS:
        from fairshift.export.sql.query import Query  # sqlglot is slow to import, and scoring has no use for it

        dialect = "postgres" if dialect is None or dialect == "postgresql" else dialect
        _check_among("dialect", dialect, get_args(SqlDialect))
        query = Query(policy=policy, document=document, inputs=inputs, of_terms=of_terms, dialect=dialect)
        if format == "sql_check":
            return query.checking(MadeUp(policy, inputs + of_terms, score))
        table, keep = "applicants" if table is None else table, [keep] if isinstance(keep, str) else list(keep)
        _check_names(table, keep)
        return query.scoring(table, keep)
    if format == "scorecard":
        if policy.scorecard is None:
            raise InputError("unsupported_export.no_points", field="format", learner=document.learner)
        return to_csv(points_table(policy.scorecard, policy.encoder), inputs, term_rows(policy, of_terms))
    try:
        from fairshift.export.onnx.model import to_json, to_onnx
    except ModuleNotFoundError as error:
        raise InputError("unsupported_export.no_onnx", field="format") from error
    if format == "onnx_check":
        return to_json(policy, MadeUp(policy, inputs + of_terms, score))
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
