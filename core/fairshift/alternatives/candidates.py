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
from fairshift.tables import ColumnNames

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
        own, asked = getattr(spec, spec.fairness.limit_option), options.drop_features
        stricter = round(spec.fairness.shown(spec.limit / 2), _LIMIT_DECIMALS)
        if isinstance(asked, bool):
            asked = USUAL_DROPS if asked else 0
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
        spec = Spec.restore({name: value for name, value in applied.items() if name != "search"})
        return cls.of(spec, SearchOptions.restore(applied["search"]))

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
            raise InputError("invalid_spec.search_of_paper", field="algorithm")
        if not self.spec.constrain:
            raise InputError("invalid_spec.search_unconstrained", field="constrain")
        drops = min(self.drops, len(inputs) - 1) if isinstance(self.drops, int) else _find(self.drops, inputs)
        grid = replace(self, drops=drops)
        choices = [] if isinstance(drops, int) else [frozenset(each) for each in drops]
        for name, values in ("learners", self.learners), ("limits", self.limits), ("drop_features", choices):
            if len(set(values)) < len(values):
                raise InputError("invalid_spec.search_entry_twice", field="search", name=name)
        if grid.planned > MOST_MODELS:
            raise InputError("invalid_spec.search_too_large", field="search", planned=grid.planned, most=MOST_MODELS)
        for candidate in grid.crossed([[]]):
            try:
                grid.spec_of(candidate).resolve(has_population=has_population, has_test=has_test)
            except InputError as error:
                raise InputError(
                    "invalid_spec.search_candidate", field="search", name=candidate.name, cause=error
                ) from None
        return grid

    def alternatives(self, plain: Report) -> list[Candidate]:
        """All candidates but the plain model, given its report."""
        if not isinstance(self.drops, int):
            return self.crossed([[], *self.drops])
        worst = columns_by_gap(plain)[: min(self.drops, len(plain.data.features) - 1)]
        together = [worst] if len(worst) > 1 else []
        return self.crossed([[], *([name] for name in worst), *together])

    def spec_of(self, candidate: Candidate) -> Spec:
        """An ordinary job's spec. It says how many models this one is picked from, so its own verdict allows for it."""
        changes = {name: value for name, value in candidate.changes.items() if name != "dropped"}
        fields = self.spec.as_applied() | changes | {"chosen_among": self.planned * self.spec.chosen_among}
        if candidate.kind == "plain":
            fields["frontier"] = False
        # As applied again, since another learner may not read all the options of the spec's own.
        return self.spec.restore(_without(self.spec.restore(fields), candidate.dropped).as_applied())

    def crossed(self, drops: list[list[str]]) -> list[Candidate]:
        """Every learner at every limit, without each of these lists of inputs."""
        field, found = self.spec.fairness.limit_option, []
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
    return Spec.restore(asked.model_dump(exclude={"search"}, exclude_unset=True)), asked.search


def columns_by_gap(plain: Report) -> list[str]:
    """The inputs that widen the gaps, the worst first. Over several attributes, a wider gap counts for more."""
    carried: dict[str, float] = {}
    for share in (share for sources in plain.gap_sources for share in sources.inputs):
        carried[share.name] = carried.get(share.name, 0.0) + max(share.plain_difference, 0.0)
    # Without the column the rule could not be inferred, and the model would approve those whom it stops.
    kept = {name for rule in plain.rules if rule.inferred for name in rule.where}
    return sorted((name for name in carried if carried[name] > 0 and name not in kept), key=lambda name: -carried[name])


def _without(spec: Spec, dropped: list[str]) -> Spec:
    """A spec without these inputs, and without what it says of them as inputs."""
    changes: dict[str, Any] = {} if spec.features else {"ignore": spec.ignore + dropped}
    for name, each in spec.declared().items():
        if each.columns and (each.columns.role == "input" or name == "categorical"):
            # A column that is freed stays so, since without one the mapping would hold only the columns that it names.
            gone = set(dropped) - set(spec.freed if name == "monotone" else ())
            kept = {column: column for column in each.columns.names(getattr(spec, name)) if column not in gone}
            changes[name] = each.columns.renamed(getattr(spec, name), kept.get)
    return spec.model_copy(update=changes)


def _find(drops: list[list[str]], inputs: Sequence[str]) -> list[list[str]]:
    known = ColumnNames(inputs)
    found = [
        list(dict.fromkeys(known.find(name, field="search", table="the model's inputs") for name in names))
        for names in drops
    ]
    if any(len(names) == len(inputs) for names in found):
        raise InputError("invalid_spec.search_without_inputs", field="search")
    return found
