"""How an option is declared.

A field of a spec is made by `option`, and its docstring is its help: a first paragraph that every interface shows, and
maybe more for the API's schema and `help()`. The checks of columns and of what applies, the command line's flags, the
estimators' parameters, the app's forms and the manual's table all read `Options.declared`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, model_validator
from pydantic_core import to_jsonable_python

from fairshift.errors import InputError

SECTIONS = {
    "decisions": "The decisions",
    "outcome": "The outcome",
    "rows": "The rows",
    "inputs": "The inputs",
    "groups": "Who is compared with whom",
    "population": "The population",
    "fairness": "What counts as fair",
    "policy": "Rules and money",
    "model": "The model",
    "method": "The method",  # for research, so the app takes these only as JSON
    "search": "What to try",
}
Role = Literal["exclusive", "input", "left_out", "any"]
Column = Annotated[str, Field(min_length=1)]
# Characters. No column's name, label or wording that a person reads is longer.
LONGEST_TEXT = 1_000
# For an option that lists columns: five times as many as a table may have by default.
MOST_COLUMNS = 10_000
# Levels of lists and mappings. No option has more, so whatever lies deeper is refused for its type.
_DEEPEST = 5
_STORED = "stored"
_PLACE_OF_A_CONDITION = 3
_BOUNDS = "type", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"


@dataclass(frozen=True)
class Columns:
    """What an option that names columns makes of them."""

    role: Role
    """`exclusive`: a column has at most one such role, and is then no input. `input`: it must be an input. `left_out`:
    it is none unless `features` lists it. `any`: the option has no bearing on that."""
    kind: Literal["number", "date", "number or date"] | None = None
    in_keys: bool = False
    """The columns are a mapping's keys. Otherwise they are all the texts in the value."""
    apart_from: Sequence[str] = ()
    """Options that may not name the same column, beyond what the role rules out."""
    may_repeat: bool = False

    def names(self, value: Any) -> list[str]:
        if isinstance(value, Options):
            return value.column_names()
        if self.in_keys:
            return list(value) if isinstance(value, dict) else []
        if isinstance(value, dict | list):
            parts = value.values() if isinstance(value, dict) else value
            return [name for part in parts for name in self.names(part)]
        return [value] if isinstance(value, str) else []

    def renamed(self, value: Any, rename: Callable[[str], str | None]) -> Any:
        """The value with each column renamed. One that is renamed to None goes, and so does an entry left empty."""
        if isinstance(value, Options):
            return value.with_columns(lambda name: rename(name) or name)
        if self.in_keys:
            if not isinstance(value, dict):
                return value
            return {new: part for name, part in value.items() if (new := rename(name)) is not None}
        if isinstance(value, dict):
            return {key: new for key, part in value.items() if (new := self.renamed(part, rename))}
        if isinstance(value, list):
            return [new for name in value if (new := self.renamed(name, rename)) is not None]
        return rename(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class When:
    """A condition on another option: that it is `among` some values, or else that it is `given`, or not."""

    option: str
    among: Sequence[str] = ()
    given: bool = True
    or_default: bool = False
    """Where it fails, the default may still be named, since that is what happens anyway."""
    brief: str = ""
    """Its words, where a list of the values would be long."""

    def holds(self, value: Any) -> bool:
        return value in self.among if self.among else (value is not None) == self.given

    def __str__(self) -> str:
        state = " or ".join(f"`{value}`" for value in self.among) or ("given" if self.given else "not given")
        return f"`{self.option}` is {self.brief or state}"


@dataclass(frozen=True, kw_only=True)
class Option:
    title: str
    """Its label in a form."""
    section: str
    fold: str = ""
    """The heading under which a form keeps it out of the way."""
    columns: Columns | None = None
    when: Sequence[When] = ()
    """It applies if all of these hold."""
    choices: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Each value and its label, which is by default the value in words."""
    by_attribute: bool = False
    """Its keys are protected or monitored attributes."""
    inherited: bool = True
    """A model's audit takes it from the model's spec, unless it is given."""
    most: int | None = None
    """For a list or a mapping, how many values it may hold in all, at any depth."""
    longest: int = LONGEST_TEXT
    """How many characters each text in it may have."""
    see: str = ""
    """The page of the manual that explains it."""

    # `Options.declared` fills in the rest.
    help: str = ""
    required: bool = False
    default: Any = None
    """As JSON data."""
    shape: str = ""
    """`boolean`, `integer`, `number`, `string`, `date`, `choice`, a `list` of those, `values` for one or a list,
    `money` for a number, a column or a product, or `object` for anything deeper."""
    bounds: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The type and range of the value, or of a list's entries, as JSON Schema has them."""
    clashes: Sequence[str] = ()
    """The options beside which this one is refused, if both name one column."""

    def applies_to(self, algorithm: str) -> bool:
        return all(each.holds(algorithm) for each in self.when if each.option == "algorithm")


def option(title: str, section: str, default: Any = ..., **more: Any) -> Any:
    """A field of a spec. `more` are the other attributes of its `Option`, and pydantic's bounds, such as `gt`."""
    own = {name: more.pop(name) for name in more.keys() & Option.__dataclass_fields__.keys()}
    declared = Field(default, title=title, **more)
    declared.metadata.append(Option(title=title, section=section, **own))
    return declared


def refuse_past_limit(name: str, value: Any, most: int | None, longest: int = LONGEST_TEXT) -> None:
    """Raise InputError at the first value that is one too many, or text that is too long."""
    values = 0
    for part, is_key in _contents(value, _DEEPEST):
        values += not is_key
        if most is not None and values > most:
            raise InputError("invalid_spec.too_many_values", field=name, name=name, most=most)
        if isinstance(part, str) and len(part) > longest:
            raise InputError("invalid_spec.text_too_long", field=name, name=name, most=longest)


def _contents(value: Any, depth: int) -> Iterator[tuple[Any, bool]]:
    """Each value and key within, and whether it is a key. An empty list or mapping counts as a value."""
    if isinstance(value, Options):
        value = value.given()
    if not (depth and isinstance(value, Mapping | list | tuple | set) and value):
        yield value, False
    elif isinstance(value, Mapping):
        for key, part in value.items():
            yield key, True
            yield from _contents(part, depth - 1)
    else:
        for part in value:
            yield from _contents(part, depth - 1)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @classmethod
    def declared(cls) -> Mapping[str, Option]:
        """The options by section, and within each the required ones first."""
        return _declared(cls)

    @classmethod
    def parse(cls, options: "Mapping[str, Any] | Options") -> Self:
        """Build a spec, raising InputError for the first field that is wrong. A spec counts as what it was given."""
        return cls.restore(options.given()) if isinstance(options, Options) else cls._build(options, None)

    @classmethod
    def restore(cls, options: Mapping[str, Any]) -> Self:
        """`parse` for options that were accepted before, perhaps by a release with wider limits."""
        return cls._build(options, _STORED)

    @classmethod
    def check_limits(cls, options: Any) -> None:
        """Raise InputError for a list or a text that is past its option's limit, before any other work on it."""
        for name, info in cls.model_fields.items() if isinstance(options, Mapping) else ():
            for each in info.metadata:
                if isinstance(each, Option) and name in options:
                    refuse_past_limit(name, options[name], each.most, each.longest)

    @model_validator(mode="before")
    @classmethod
    def _within_limits(cls, options: Any, info: ValidationInfo) -> Any:
        if info.context != _STORED:
            cls.check_limits(options)
        return options

    @classmethod
    def _build(cls, options: Mapping[str, Any], context: str | None) -> Self:
        try:
            return cls.model_validate(options, context=context)
        except ValidationError as error:
            first = error.errors()[0]
        place = [str(part)[:LONGEST_TEXT] for part in first["loc"]] or ["spec"]
        name = place[0]
        if isinstance(past_limit := first.get("ctx", {}).get("error"), InputError):
            raise past_limit.changed(field=name) if first["loc"] else past_limit
        if first["type"] == "extra_forbidden" and len(place) == 1:
            raise InputError("invalid_spec.unknown_field", field=name, known=list(cls.model_fields))
        if name in cls.declared() and cls.declared()[name].shape == "values":
            # The first error of a union names only one of the types that would do.
            raise InputError("invalid_spec.no_value", field=name)
        if name in cls.declared() and cls.declared()[name].shape == "money":
            raise InputError("invalid_spec.no_money", field=name)
        if place[2:3] == ["where"] and name == "rules" and len(place) > _PLACE_OF_A_CONDITION:
            raise InputError("invalid_rule.condition", field=name, number=int(place[1]) + 1, name=place[3])
        raise InputError("invalid_spec.wrong_field", field=name, place=place, problem=first["msg"])

    def column_names(self) -> list[str]:
        """The columns that it names, where it is the value of another option."""
        return []

    def with_columns(self, rename: Callable[[str], str]) -> Self:
        return self

    def given(self) -> dict[str, Any]:
        """The options that were set, to anything but null."""
        return {name: value for name, value in self if name in self.model_fields_set and value is not None}

    def named_columns(self, *roles: Role) -> dict[str, list[str]]:
        """The columns that each option names; with `roles`, each option that gives one of them."""
        return {
            name: each.columns.names(getattr(self, name))
            for name, each in self.declared().items()
            if each.columns and (each.columns.role in roles or not roles)
        }

    def unread(self) -> dict[str, When]:
        """The options that would not be read, each with the first condition that it fails."""
        failed: dict[str, When] = {}
        for name, each in self.declared().items():
            for when in each.when:
                if not (
                    when.holds(getattr(self, when.option)) or (when.or_default and getattr(self, name) == each.default)
                ):
                    failed.setdefault(name, when)
        return failed

    def refuse_unread(self) -> None:
        """Raise InputError for an option that was given and would not be read."""
        unread = self.unread()
        for name in sorted(unread.keys() & self.given().keys()):
            other, among = unread[name].option, list(unread[name].among)
            value = getattr(self, other) if among else getattr(self, other) is not None
            raise InputError("invalid_spec.unread_option", field=name, other=other, among=among, value=value)


@cache
def _declared(spec: type[Options]) -> dict[str, Option]:
    schemas, found = spec.model_json_schema()["properties"], {}
    # A condition on any other field is none: an audit has no algorithm, and a job always has a label.
    optional = {name for name, info in spec.model_fields.items() if not info.is_required()}
    for name, info in spec.model_fields.items():
        for each in (each for each in info.metadata if isinstance(each, Option)):
            shape, entry = _shape(schemas[name])
            in_words = {value: str(value).replace("_", " ").capitalize() for value in entry.get("enum", ())}
            found[name] = replace(
                each,
                when=[when for when in each.when if when.option in optional],
                choices=in_words | dict(each.choices),
                help=" ".join((info.description or "").partition("\n\n")[0].split()),
                required=info.is_required(),
                default=None if info.is_required() else to_jsonable_python(info.default),
                shape=shape,
                bounds={key: entry[key] for key in _BOUNDS if key in entry},
            )
    order = sorted(found, key=lambda name: (list(SECTIONS).index(found[name].section), not found[name].required))
    return {name: replace(found[name], clashes=_clashes(name, found)) for name in order}


def _shape(schema: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The shape of a value with this JSON Schema, and the schema of the value or of its entries."""
    first, *others = (kind for kind in schema.get("anyOf", [schema]) if kind.get("type") != "null")
    if any(kind.get("type") == "array" for kind in others):
        return "values", {}
    if any("$ref" in kind for kind in others):
        return "money", {}
    if first.get("type") == "array":
        shape, entry = _shape(first["items"])
        return "object" if shape in ("list", "object") else "list", entry
    if "enum" in first:
        return "choice", first
    return "date" if first.get("format") == "date" else first.get("type", "object"), first


def _clashes(name: str, options: dict[str, Option]) -> list[str]:
    if (own := options[name].columns) is None:
        return []
    exclusive = [other for other, each in options.items() if each.columns and each.columns.role == "exclusive"]
    # Of two such roles the later is at fault: a list rather than a single column, and one that could be left out.
    exclusive.sort(key=lambda other: (options[other].shape != "string", not options[other].required))
    others = list(own.apart_from)
    if own.role == "exclusive":
        others += exclusive[: exclusive.index(name)]
    elif own.role == "input":
        others += [*exclusive, "ignore"]
    return [other for other in others if other in options]
