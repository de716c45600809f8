"""What an audit found against its model. A finding stays open until a later audit that could have found it does not.

So each is True, False, or None from an audit that cannot tell: one under a looser limit must not hide a failure, nor
one of a few rows a drift.
"""

from fairshift.audit_spec import ModelAuditSpec
from fairshift.criteria import BY_METRIC
from fairshift.report import Verdict
from fairshift.tables import column_key
from fairshift_service.audits.schemas import AuditResult
from fairshift_service.models.schemas import DRIFT_CODES

# The options that a verdict answers to. The others describe the rows, or add groups that are only measured.
_QUESTION = [
    name
    for name, option in ModelAuditSpec.declared().items()
    if option.section in ("groups", "fairness") and name != "monitor"
]
# With fewer rows, chance alone gives ten bins a population stability index above 0.045, half of a slight drift.
_LEAST_ROWS_FOR_NO_DRIFT = 200


def changed_options(applied: ModelAuditSpec, own: ModelAuditSpec) -> list[str]:
    """Where an audit asks another question than the model's `own`. To repeat an option is not to change it."""

    def value(spec: ModelAuditSpec, name: str) -> object:
        return set(map(column_key, spec.protected or ())) if name == "protected" else getattr(spec, name)

    return [name for name in _QUESTION if value(applied, name) != value(own, name)]


def fails_limit(audit: AuditResult, trained: Verdict, protected: list[str]) -> bool | None:
    """Only the model's own question can clear it. But what fails a looser limit fails its own, and its own groups can
    fail in an audit that has others beside them."""
    verdict, criterion, changed = audit.verdict, BY_METRIC[trained.metric], set(audit.changed)
    if verdict.status != "not_met":
        return None if changed or verdict.status == "inconclusive" else False
    if changed - {criterion.limit_option, "confidence", "protected", "combine"}:
        return None
    if criterion.disparity(verdict.limit) < criterion.disparity(trained.limit):
        return None
    if changed & {"protected", "combine"}:
        failing = {column_key(each.column) for each in audit.comparisons if each.status == "not_met"}
        return None if failing.isdisjoint(map(column_key, protected)) else True
    return True


def has_drifted(audit: AuditResult) -> bool | None:
    if any(warning.code in DRIFT_CODES for warning in audit.warnings):
        return True
    return False if audit.metrics.rows >= _LEAST_ROWS_FOR_NO_DRIFT else None


def has_more_bad_loans(audit: AuditResult) -> bool | None:
    if audit.backtest is None or audit.backtest.status == "too_early":
        return None
    return audit.backtest.status == "worse"
