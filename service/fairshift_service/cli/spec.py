"""From flags, and the file of `--spec`, to the fields of a spec."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from fairshift.spec import Spec
from fairshift_service.cli.terminal import input_file, printable
from fairshift_service.errors import Invalid

# The parts of an entry are set apart by : or =. The part that is free text may hold either, as in `income:>=50K`.
_NAME_THEN_TEXT = re.compile(r"([^:=]+)[:=](.+)", re.DOTALL)
_TEXT_THEN_NAME = re.compile(r"(.+)[:=]([^:=]+)", re.DOTALL)
_JSON = re.compile(r"\s*[\[{]")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)


def spec_fields(path: Path | None, flags: dict[str, Any], *, required: Sequence[str] = ()) -> dict[str, Any]:
    """The file's fields with the flags added."""
    fields = _json_file(path) if path else {}
    if not isinstance(fields, dict):
        raise Invalid("command.spec_no_object", path=path)
    fields = with_flags(fields, flags, path)
    for name in required:
        if name not in fields:
            raise Invalid("command.column_needed", name=name, flag=flag(name))
    return fields


def with_flags(fields: dict[str, Any], flags: dict[str, Any], path: Path | None) -> dict[str, Any]:
    """A flag that contradicts the fields, which came from `path`, is refused."""
    flags = {name: _as_field(name, value) for name, value in flags.items()}
    for name in sorted(flags.keys() & fields.keys()):
        # A flag is always text, so 1 in the file agrees with --positive-label 1.
        if fields[name] is not None and flags[name] != fields[name] and _texts(flags[name]) != _texts(fields[name]):
            raise Invalid("command.contradicts_spec", name=name, flag=flag(name), path=path)
    return fields | {name: value for name, value in flags.items() if fields.get(name) is None}


def take_name(fields: dict[str, Any]) -> str | None:
    """Remove the name, which stands beside the library's fields as it does in a request to the service."""
    from fairshift_service.jobs.schemas import LONGEST_NAME

    name = fields.pop("name", None)
    if name is not None and not (isinstance(name, str) and 0 < len(name) <= LONGEST_NAME):
        raise Invalid("command.wrong_name", longest=LONGEST_NAME)
    return name and printable(name)


def flag(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def json_or_path(text: str) -> str | Path:
    """JSON stays text, for `with_flags` to read."""
    return text if _JSON.match(text) and not text.endswith(".json") else Path(text)


def _as_field(name: str, value: Any) -> Any:
    if name.endswith(("_label", "_decision")) and len(value) == 1:
        return value[0]  # one outcome is a value and not a list of one, as it would be in the file
    if isinstance(value, Path):
        return _json_file(value)
    shape = Spec.declared()[name].shape if name in Spec.declared() else None
    if shape in ("object", "money") and isinstance(value, str) and _JSON.match(value):
        return _parsed(value, flag(name))
    if shape == "money" and _NUMBER.fullmatch(value):
        return float(value)
    if name == "drop_features" and len(value) == 1 and re.fullmatch("[0-9]{1,9}", value[0]):
        return int(value[0])
    if name not in MAPPINGS:
        return value
    form, parse = MAPPINGS[name]
    try:
        return parse(value)
    except ValueError:
        raise Invalid("command.wrong_entry", flag=flag(name), form=form) from None


def _split(pattern: re.Pattern[str], entries: Iterable[str]) -> list[tuple[str, str]]:
    matches = [pattern.fullmatch(entry) for entry in entries]
    if not all(matches):
        raise ValueError
    return [(match[1], match[2]) for match in matches if match]


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if len(set(names)) < len(names):
        raise ValueError(f"{max(names, key=names.count)!r} is given twice")
    return dict(pairs)


def _gathered(pairs: Iterable[tuple[str, Any]]) -> dict[str, list[Any]]:
    lists: dict[str, list[Any]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return lists


def _monotone(entries: list[str]) -> str | dict[str, str]:
    if entries == ["auto"]:
        return "auto"
    return {} if entries in (["none"], ["{}"]) else _once_each(_split(_TEXT_THEN_NAME, entries))


def _numbers(entries: list[str]) -> dict[str, list[float | str]]:
    """A date is left as text, for the spec to read."""
    pairs = _split(_TEXT_THEN_NAME, entries)
    return _gathered(
        (column, each if each.count("-") == 2 and each[:4].isdigit() else float(each))
        for column, listed in pairs
        for each in map(str.strip, listed.split(","))
    )


def _points(entries: list[str]) -> dict[str, float]:
    pairs = _split(_TEXT_THEN_NAME, ",".join(entries).split(","))
    return _once_each([(name, float(number)) for name, number in pairs])


def _probabilities(entries: list[str]) -> dict[str, dict[str, str]]:
    by_attribute = _gathered(_split(_NAME_THEN_TEXT, entries))
    return {attribute: _once_each(_split(_TEXT_THEN_NAME, rest)) for attribute, rest in by_attribute.items()}


# The fields that are JSON objects: how one entry is written, and what reads them all. Any other is
# given as JSON, in a file or on the line.
MAPPINGS: dict[str, tuple[str, Callable[[list[str]], Any]]] = {
    "monotone": ("COLUMN:increasing, COLUMN:decreasing or COLUMN:free, or none or auto alone", _monotone),
    "reference": ("COLUMN:VALUE", lambda entries: _once_each(_split(_NAME_THEN_TEXT, entries))),
    "bands": ("COLUMN:NUMBER,NUMBER", _numbers),
    "special_values": ("COLUMN:NUMBER,NUMBER or COLUMN:YYYY-MM-DD", _numbers),
    "group_probabilities": ("ATTRIBUTE:VALUE:COLUMN", _probabilities),
    "points": ("base:NUMBER, odds:NUMBER or pdo:NUMBER", _points),
    "reason_codes": ("TEXT:COLUMN", lambda entries: _gathered(_split(_TEXT_THEN_NAME, entries))),
}


def _texts(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _texts(each) for name, each in value.items()}
    values = value if isinstance(value, list) else [value]
    return [each if isinstance(each, str) else json.dumps(each) for each in values]


def _json_file(path: Path) -> Any:
    with input_file(path) as readable:
        content = readable.read_bytes()
    return _parsed(content, path)


def _parsed(content: str | bytes, source: str | Path) -> Any:
    try:
        return json.loads(content, object_pairs_hook=_once_each)
    except (ValueError, RecursionError) as error:
        raise Invalid("command.not_json", path=source, reason=error) from None
