"""What an audit may be asked."""

from typing import Any, Literal

from pydantic import Field, StrictBool

from fairshift.spec import ReviewOptions, Values
from fairshift.tables import column_key

_BY_ATTRIBUTE = "reference", "bands", "group_probabilities"
GROUPING = "protected", "combine", "bands", "group_probabilities"
"""The options that decide what the groups are."""


class DecisionAuditSpec(ReviewOptions):
    """Which columns hold the decisions of a model from elsewhere, and what to hold them to.

    Beside its own fields it takes a job's `criterion`, `tolerance`, `min_ratio` and `confidence`, and its options for a
    review: `combine`, `reference`, `bands`, `monitor`, `min_group_share`, `group_probabilities`, `weight` and `time`.
    An unknown field is an error.

    Examples
    --------
    >>> from fairshift import DecisionAuditSpec
    >>> DecisionAuditSpec(decision="approved", protected=["sex"], criterion="impact_ratio").min_ratio
    0.8
    """

    decision: str = Field(min_length=1)
    """The column of decisions."""
    positive_decision: Values | None = None
    """The favourable decision, or a list of them. May be left out only for 0/1, true/false and yes/no, under a name
    that does not suggest a refusal, as `declined` does."""
    negative_decision: Values | None = None
    """The unfavourable decisions, where the column has more than two values."""
    pending_decision: Values | None = None
    """Values that are no decision, such as "pending" or "withdrawn". Their rows are left out and counted."""
    undecided: Literal["refuse", "drop"] = "refuse"
    """What a row with an empty decision is: an error, or a row to leave out and count. With `drop` and both
    `positive_decision` and `negative_decision`, so is a row with any other value."""
    protected: list[str] = Field(min_length=1)
    label: str | None = None
    """The column of outcomes, if any are known."""
    positive_label: Values | None = None
    negative_label: Values | None = None
    pending_label: Values | None = None
    """These three are as in a job's spec."""
    is_population: StrictBool = True
    """The rows are all applicants, or a fair sample of them. If not, the verdict cannot be `met`."""


class ModelAuditSpec(ReviewOptions):
    """What to hold a model to. An option that is left out is the one that the model was trained with."""

    protected: list[str] | None = Field(default=None, min_length=1)
    """They need not be those of training."""
    is_population: StrictBool = True
    """The rows are all applicants, or a fair sample of them. If not, the verdict cannot be `met`."""

    def over(self, trained: dict[str, Any], columns: list[str]) -> tuple["ModelAuditSpec", list[str]]:
        """These options, with the rest from a model's spec; and the columns of that spec which the audited rows lack
        and can do without."""
        given, held = self.model_dump(exclude_unset=True), set(map(column_key, columns))
        given = {name: value for name, value in given.items() if value is not None or name in ("weight", "time")}
        kept = {name: trained[name] for name in ModelAuditSpec.model_fields if name in trained and name not in given}
        protected = set(map(column_key, (kept | given)["protected"]))
        optional = [*kept.get("monitor", []), *filter(None, [kept.get("weight"), kept.get("time")])]
        chances = {
            column_key(name): list(by_value.values()) for name, by_value in kept.get("group_probabilities", {}).items()
        }

        def has_chances(name: str) -> bool:
            return any(column_key(column) in held for column in chances.get(column_key(name), []))

        lacking = [name for name in optional if column_key(name) not in held and not has_chances(name)]
        kept = {name: value for name, value in kept.items() if name not in ("weight", "time") or value not in lacking}
        if "monitor" in kept:
            kept["monitor"] = [
                name for name in kept["monitor"] if name not in lacking and column_key(name) not in protected
            ]
        named = protected | set(map(column_key, (kept | given).get("monitor", [])))
        for option in set(_BY_ATTRIBUTE) & set(kept):
            kept[option] = {name: value for name, value in kept[option].items() if column_key(name) in named}
        if "group_probabilities" in kept:  # rows that record the group need no probabilities
            kept["group_probabilities"] = {
                name: by_value
                for name, by_value in kept["group_probabilities"].items()
                if has_chances(name) or column_key(name) not in held
            }
        is_ratio = (kept | given).get("criterion") == "impact_ratio"
        kept.pop("tolerance" if is_ratio else "min_ratio", None)
        options = ModelAuditSpec.parse(kept | given)
        options.refuse_unread()
        return options, lacking
