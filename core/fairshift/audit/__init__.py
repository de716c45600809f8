"""Audits: a model's decisions on new rows, or the decisions of a model from elsewhere, judged as a report would."""

from fairshift.audit.decisions import audit_decisions
from fairshift.audit.models import audit_model
from fairshift.audit_spec import DecisionAuditSpec, ModelAuditSpec

__all__ = ["DecisionAuditSpec", "ModelAuditSpec", "audit_decisions", "audit_model"]
