"""Which models a search tries, and the spec of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

from fairshift.alternatives.options import MOST_MODELS, USUAL_DROPS, USUAL_HOLD_BACK, SearchOptions, SearchSpec
from fairshift.errors import InputError
from fairshift.report import Report
from fairshift.report.search import Candidate
from fairshift.spec import Spec
from fairshift.tables import find_column

PLAIN = Candidate(number=0, kind="plain", name="Plain model", changes={"constrain": False})
_USUAL_LEARNERS = "logistic", "boosted_trees"
_LIMIT_DECIMALS = 10  # takes off what halving a limit in binary adds


@dataclass(frozen=True, kw_only=True)
class Grid:
    """A resolved spec, and the values that the search gives its learner, its limit and its inputs."""

    spec: Spec
    learners: Sequence[str]
    limits: Sequence[float]
    drops: int | list[list[str]]
    hold_back: float | None

    @classmethod
    def of(cls, spec: Spec, options: SearchOptions) -> Self:
        own, asked = getattr(spec, _limit_field(spec)), options.drop_features
        stricter = round((1 + own) / 2 if spec.criterion == "impact_ratio" else own / 2, _LIMIT_DECIMALS)
        asked = USUAL_DROPS * asked if isinstance(asked, bool) else asked
        return cls(
            spec=spec,
            learners=options.learners or list(dict.fromkeys([spec.learner, *_USUAL_LEARNERS])),
            limits=options.limits or [own, stricter],
            drops=asked if isinstance(asked, int) else [[each] if isinstance(each, str) else each for each in asked],
            hold_back=options.hold_back or (None if spec.test_is_population else USUAL_HOLD_BACK),
        )

    @classmethod
    def restore(cls, applied: Mapping[str, Any]) -> Self:
        """From `as_applied`."""
        spec = Spec.parse({name: value for name, value in applied.items() if name != "search"})
        return cls.of(spec, SearchOptions.model_validate(applied["search"]))

    def as_applied(self) -> dict[str, Any]:
        options = {"learners": self.learners, "limits": self.limits, "drop_features": self.drops}
        return self.spec.as_applied() | {"search": options | {"hold_back": self.hold_back}}

    @property
    def planned(self) -> int:
        """The number of models, with the plain one. It is fixed before any is fitted; fewer may be tried."""
        drops = self.drops + (self.drops > 1) if isinstance(self.drops, int) else len(self.drops)
        return 1 + len(self.learners) * len(self.limits) * (1 + drops)

    def checked(self, inputs: Sequence[str], *, has_population: bool, has_test: bool) -> "Grid":
        """This grid with its columns spelled as `inputs` are. Raises InputError if one of its jobs would be refused."""
        if self.spec.algorithm.startswith("paper:"):
            raise _refusal("algorithm", "A search varies the learner and the limit, which the paper's algorithms fix.")
        if not self.spec.constrain:
            raise _refusal("constrain", "A search always has a plain model beside the others. Leave constrain out.")
        drops = min(self.drops, len(inputs) - 1) if isinstance(self.drops, int) else _find(self.drops, inputs)
        grid = replace(self, drops=drops)
        choices = [] if isinstance(drops, int) else [frozenset(each) for each in drops]
        for name, values in ("learners", self.learners), ("limits", self.limits), ("drop_features", choices):
            if len(set(values)) < len(values):
                raise _refusal("search", f"search.{name} has an entry twice. Give it once.")
        if grid.planned > MOST_MODELS:
            message = f"The search would fit {grid.planned:,} models, and may fit {MOST_MODELS}. Ask for fewer."
            raise _refusal("search", message)
        for candidate in grid.crossed([[]]):
            try:
                grid.spec_of(candidate).resolve(has_population=has_population, has_test=has_test)
            except InputError as error:
                raise _refusal(
                    "search", f"The candidate {candidate.name!r} cannot be trained: {error.message}"
                ) from None
        return grid

    def alternatives(self, plain: Report) -> list[Candidate]:
        """All candidates but the plain model, given its report."""
        if not isinstance(self.drops, int):
            return self.crossed([[], *self.drops])
        worst = columns_by_gap(plain)[: min(self.drops, len(plain.data.features) - 1)]
        return self.crossed([[], *([name] for name in worst), *[worst] * (len(worst) > 1)])

    def spec_of(self, candidate: Candidate) -> Spec:
        """An ordinary job's spec. It says how many models this one is picked from, so its own verdict allows for it."""
        changes = {name: value for name, value in candidate.changes.items() if name != "dropped"}
        fields = self.spec.as_applied() | changes | {"chosen_among": self.planned * self.spec.chosen_among}
        if candidate.kind == "plain":
            fields["frontier"] = False
        if fields["learner"] != "scorecard":
            fields.pop("points", None)
        return Spec.parse(_without(fields, candidate.dropped))

    def crossed(self, drops: list[list[str]]) -> list[Candidate]:
        """Every learner at every limit, without each of these lists of inputs."""
        field, found = _limit_field(self.spec), []
        own = {"learner": self.spec.learner, field: getattr(self.spec, field), "dropped": []}
        for number, (dropped, learner, limit) in enumerate(product(drops, self.learners, self.limits), 1):
            tried = {"learner": learner, field: limit, "dropped": dropped}
            without = f", without {' and '.join(dropped)}" if dropped else ""
            found.append(
                Candidate(
                    number=number,
                    kind="alternative",
                    name=f"{learner.replace('_', ' ').capitalize()}, limit {limit:g}{without}",
                    changes={name: value for name, value in tried.items() if value != own[name]},
                    learner=learner,
                    limit=limit,
                    dropped=dropped,
                )
            )
        return found


def split_spec(asked: SearchSpec) -> tuple[Spec, SearchOptions]:
    return Spec.parse(asked.model_dump(include=set(Spec.model_fields), exclude_unset=True)), asked.search


def columns_by_gap(plain: Report) -> list[str]:
    """The inputs that widen the gaps, the worst first. Over several attributes, a wider gap counts for more."""
    carried: dict[str, float] = {}
    for share in (share for sources in plain.gap_sources for share in sources.inputs):
        carried[share.name] = carried.get(share.name, 0.0) + max(share.plain_difference, 0.0)
    return sorted((name for name in carried if carried[name] > 0), key=lambda name: -carried[name])


def _without(fields: dict[str, Any], dropped: list[str]) -> dict[str, Any]:
    """A spec without these inputs, and without the options that only an input may have."""

    def others(names: Sequence[str]) -> list[str]:
        return [name for name in names if name not in dropped]

    fields = fields | {option: others(fields[option]) for option in ("categorical", "allow_inputs")}
    fields |= {"features": others(fields["features"])} if fields["features"] else {"ignore": fields["ignore"] + dropped}
    fields["special_values"] = {name: fields["special_values"][name] for name in others(fields["special_values"])}
    if isinstance(ways := fields["monotone"], dict):
        # A column that is freed stays so, since without one the mapping would hold only the columns that it names.
        fields["monotone"] = {name: way for name, way in ways.items() if name not in dropped or way == "free"}
    codes = {text: others(columns) for text, columns in fields["reason_codes"].items()}
    return fields | {"reason_codes": {text: columns for text, columns in codes.items() if columns}}


def _find(drops: list[list[str]], inputs: Sequence[str]) -> list[list[str]]:
    found = [
        list(dict.fromkeys(find_column(inputs, name, field="search", table="the model's inputs") for name in names))
        for names in drops
    ]
    if any(len(names) == len(inputs) for names in found):
        raise _refusal("search", "search.drop_features would leave a model with no input.")
    return found


def _limit_field(spec: Spec) -> str:
    return "min_ratio" if spec.criterion == "impact_ratio" else "tolerance"


def _refusal(field: str, message: str) -> InputError:
    return InputError("invalid_spec", message, field=field)
