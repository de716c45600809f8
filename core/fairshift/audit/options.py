"""What a model's audit takes over from the spec that the model was trained with."""

from typing import Any

from fairshift.audit_spec import ModelAuditSpec
from fairshift.tables import column_key

# The options that decide what the groups are.
_GROUPING = "protected", "combine", "bands", "group_probabilities"


def is_regrouped(options: ModelAuditSpec, trained: dict[str, Any]) -> bool:
    """These options make other groups than the model had."""
    return any(getattr(options, name) != trained.get(name, options.declared()[name].default) for name in _GROUPING)


def inherit(asked: ModelAuditSpec, trained: dict[str, Any], columns: list[str]) -> tuple[ModelAuditSpec, list[str]]:
    """The options that were asked for, with the rest from a model's spec; and the columns of that spec which the
    audited rows lack and can do without."""
    declared, held = asked.declared(), set(map(column_key, columns))
    # Null sets the model's own option aside, but there is no audit without groups.
    given = asked.model_dump(exclude_unset=True, exclude=None if asked.protected else {"protected"})
    kept = {name: trained[name] for name in trained.keys() & declared.keys() - given.keys() if declared[name].inherited}
    inferred = {
        column_key(name)
        for name, by_value in kept.get("group_probabilities", {}).items()
        if not held.isdisjoint(map(column_key, by_value.values()))
    }

    def if_held(column: str) -> str | None:
        return column if column_key(column) in held | inferred else None

    lacking: list[str] = []
    for name, each in declared.items():
        if name in kept and each.columns and not each.by_attribute and name != "protected":
            lacking += [column for column in each.columns.names(kept[name]) if not if_held(column)]
            kept[name] = each.columns.renamed(kept[name], if_held)
    protected = set(map(column_key, (kept | given)["protected"]))
    if "monitor" in kept:
        kept["monitor"] = [name for name in kept["monitor"] if column_key(name) not in protected]
    attributes = protected | set(map(column_key, (kept | given).get("monitor", [])))
    for name in kept:
        if declared[name].by_attribute:
            # Rows that record the group need no probabilities.
            wanted = attributes - (held - inferred) if name == "group_probabilities" else attributes
            kept[name] = {key: value for key, value in kept[name].items() if column_key(key) in wanted}
    unread = asked.restore(kept | given).unread()
    options = asked.restore({name: value for name, value in kept.items() if name not in unread} | given)
    options.refuse_unread()
    return options, lacking
