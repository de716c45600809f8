"""The role that a spec gives each column."""

from collections.abc import Sequence
from typing import Any

from fairshift.errors import InputError
from fairshift.spec import ReviewOptions, Spec
from fairshift.tables import column_key, find_column, matching_columns, namesakes

TRAINING, POPULATION, TEST = "the training data", "the population", "the test data"
_ONE_COLUMN = "label", "random_approval", "incumbent", "weight", "time"
_LISTS = "protected", "monitor", "features", "allow_inputs", "ignore", "categorical", "selection_features"
_BY_COLUMN = "monotone", "special_values"
# A column has at most one of these roles, and with one of them it is no input.
_EXCLUSIVE = (*_ONE_COLUMN, "protected", "monitor", "group_probabilities")
_AS_INPUT = "features", "allow_inputs", "monotone", "special_values", "reason_codes"
_CLASHES = {
    **{role: (*_EXCLUSIVE[place + 1 :], *_AS_INPUT) for place, role in enumerate(_EXCLUSIVE)},
    "ignore": ("label", "protected", "monitor", "allow_inputs", "monotone", "special_values", "reason_codes"),
    "selection_features": ("label",),
    "categorical": ("monotone", "special_values"),
}


def probability_columns(options: ReviewOptions) -> list[str]:
    return [column for by_value in options.group_probabilities.values() for column in by_value.values()]


def columns_with_roles(spec: Spec) -> set[str | None]:
    """The columns that are no inputs."""
    singles = (getattr(spec, field) for field in _ONE_COLUMN)
    return {*singles, *spec.protected, *spec.monitor, *spec.ignore, *probability_columns(spec)}


def match_columns(spec: Spec, names: Sequence[str]) -> Spec:
    """The spec with every column spelled as in the training data, after checking that no column has two roles."""
    inferred = {column_key(name) for name in spec.group_probabilities}

    def find(field: str, wanted: Sequence[str]) -> list[str]:
        # An attribute that is known by probability need not be a column.
        known = [*names, *(name for name in wanted if _is_absent(name, names) and column_key(name) in inferred)]
        among = known if field in ("protected", "monitor") else names
        if field == "ignore":  # one name covers the different columns that share it
            among = [*names, *(name for name in wanted if namesakes(matching_columns(names, name)))]
        found = [find_column(among, name, field=field, table=TRAINING) for name in wanted]
        for name in found:
            if found.count(name) > 1:
                raise InputError("invalid_spec", f"{field} names column {name!r} twice. Name it once.", field=field)
        return found

    wanted = {field: [getattr(spec, field)] for field in _ONE_COLUMN if getattr(spec, field)}
    wanted |= {field: getattr(spec, field) for field in _LISTS if getattr(spec, field)}
    monotone = {} if spec.monotone == "auto" else spec.monotone
    by_column: dict[str, dict[str, Any]] = {"monotone": monotone, "special_values": spec.special_values}
    wanted |= {field: list(values) for field, values in by_column.items() if values}
    wanted["group_probabilities"] = probability_columns(spec)
    wanted["reason_codes"] = [column for columns in spec.reason_codes.values() for column in columns]
    named = {field: find(field, columns) for field, columns in wanted.items()}
    # Only an input that is a number can be given a direction, but any column without a role may be freed.
    freed = {name for name, way in zip(named.get("monotone", ()), monotone.values(), strict=True) if way == "free"}
    for role, others in _CLASHES.items():
        for other in others:
            both = set(named.get(role, ())) & set(named.get(other, ()))
            for name in both - freed if other == "monotone" and role not in _EXCLUSIVE else both:
                message = f"Column {name!r} is named in both {role} and {other}. Take it out of one of them."
                raise InputError(
                    "invalid_spec", message, field="ignore" if role == "ignore" and other not in _AS_INPUT else other
                )
    if "features" in named and (spare := set(named.get("allow_inputs", ())) - set(named["features"])):
        message = f"allow_inputs names {min(spare)!r}, but features lists every input and lacks it. Add it to features."
        raise InputError("invalid_spec", message, field="allow_inputs")
    update: dict[str, object] = {field: named[field] for field in _LISTS if field in named}
    update |= {field: named[field][0] for field in _ONE_COLUMN if field in named}
    update |= {
        field: dict(zip(named[field], by_column[field].values(), strict=True)) for field in _BY_COLUMN if field in named
    }
    if spec.reason_codes:
        update["reason_codes"] = {text: find("reason_codes", columns) for text, columns in spec.reason_codes.items()}
    return spec.model_copy(update=update)


def _is_absent(name: str, names: Sequence[str]) -> bool:
    return column_key(name) not in map(column_key, names)
