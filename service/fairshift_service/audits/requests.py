"""The bodies that ask for an audit. Apart from `schemas`, which the client imports, because these import SciPy."""

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from fairshift.audit import DecisionAuditSpec

_EXAMPLE_ID = "ds_065f1c0de5a7b39c41d2e8f0"


class ModelAuditRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    dataset: str = Field(examples=[_EXAMPLE_ID])
    """New rows with the model's inputs and the protected columns, with or without labels."""
    is_population: StrictBool = True
    """False for an unfair sample of applicants, such as the approved alone. The verdict is then never `met`."""


class DecisionAuditRequest(DecisionAuditSpec):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"dataset": _EXAMPLE_ID, "decision": "approved", "protected": ["sex"]}]}
    )

    dataset: str = Field(description="Rows with a column of decisions and the protected columns.")
