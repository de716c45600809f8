"""The bodies that ask for an audit. Apart from `schemas`, which the client imports, because these import SciPy."""

from pydantic import ConfigDict, Field

from fairshift.audit import DecisionAuditSpec, ModelAuditSpec

_EXAMPLE_ID = "ds_065f1c0de5a7b39c41d2e8f0"


class ModelAuditRequest(ModelAuditSpec):
    """What to hold a model to. An option that is left out is the one that the model was trained with."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"dataset": _EXAMPLE_ID}]})

    dataset: str = Field(description="New rows with the model's inputs and the protected columns. Labels are optional.")


class DecisionAuditRequest(DecisionAuditSpec):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"dataset": _EXAMPLE_ID, "decision": "approved", "protected": ["sex"]}]}
    )

    dataset: str = Field(description="Rows with a column of decisions and the protected columns.")
