"""What to train: the options of a job, and which of them apply to which algorithm."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, StrictStr, ValidationError

from fairshift.criteria import CRITERIA, Criterion, CriterionName
from fairshift.errors import InputError
from fairshift.wording import did_you_mean

Algorithm = Literal[
    "auto",
    "rflearn1",
    "rflearn2",
    "paper:lr",
    "paper:fairlr",
    "paper:wen",
    "paper:rflearn1",
    "paper:rflearn1-",
    "paper:rflearn2",
    "paper:rflearn2-",
]
LearnerName = Literal["logistic", "boosted_trees", "mlp", "scorecard"]
Direction = Literal["increasing", "decreasing"]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Value = StrictBool | StrictInt | Number | StrictStr
Values = Value | Annotated[list[Value], Field(min_length=1)]

# Lenders commonly take the declined to be 2 to 4 times as risky as approved applicants who look the same.
USUAL_DECLINED_ODDS = 3.0

_REVIEW = {"reference", "min_group_share", "group_probabilities", "weight", "constrain", "chosen_among"}
_DEFAULT_METHOD = _REVIEW | {
    "learner",
    "criterion",
    "min_ratio",
    "cost_ratio",
    "selection_rate",
    "monotone",
    "frontier",
}
_PENALTY = {"beta", "sigma"}
# Options that only some algorithms read. All others apply to every algorithm.
_OWN_OPTIONS: dict[str, set[str]] = {
    "rflearn1": _DEFAULT_METHOD | {"delta", "population_shares", "declined_odds", "random_approval", "incumbent"},
    "rflearn2": _DEFAULT_METHOD | {"clusters", "selection_features", "guarantee"},
    "paper:lr": set(),
    "paper:fairlr": _PENALTY,
    "paper:wen": set(),
    "paper:rflearn1": _PENALTY | {"delta"},
    "paper:rflearn1-": _PENALTY | {"delta"},
    "paper:rflearn2": _PENALTY | {"clusters"},
    "paper:rflearn2-": _PENALTY | {"clusters"},
}
_NEED_POPULATION = {"rflearn1", "paper:rflearn1", "paper:rflearn1-"}


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class Range(_Options):
    """Numbers from `min`, included, up to `max`, not included. Either end may be left open."""

    min: Number | None = None
    max: Number | None = None


class Share(_Options):
    """One line of a census table: the share of the population that meets every condition."""

    where: dict[str, Value | Range | None] = Field(min_length=1)
    """A value or a range for each column; null stands for a missing value."""
    share: Number = Field(ge=0, le=1)


class PointScale(_Options):
    """A scorecard's scale: `base` points stand for good-to-bad odds of `odds`, and `pdo` more points double them."""

    base: Number = Field(default=600, ge=-1e6, le=1e6)
    odds: Number = Field(default=50, gt=0, le=1e6)
    pdo: Number = Field(default=20, ge=1, le=1e4)


class CriterionOptions(_Options):
    """What counts as fair, and how sure a verdict must be."""

    criterion: CriterionName = "demographic_parity"
    tolerance: Number = Field(default=0.05, gt=0, le=1)
    """The largest gap between groups that counts as fair."""
    min_ratio: Number = Field(default=0.8, gt=0, lt=1)
    """For `impact_ratio`: the least that the lowest selection rate may be, as a share of the highest."""
    confidence: Number = Field(default=0.95, ge=0.5, le=0.9999)
    """The level of the verdict's one-sided bound and of every two-sided interval."""

    @property
    def fairness(self) -> Criterion:
        return CRITERIA[self.criterion]

    @property
    def limit(self) -> float:
        """The largest disparity that is fair."""
        return self.fairness.disparity(getattr(self, self.fairness.limit_option))

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        """Build a spec, raising InputError for the first field that is wrong."""
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            first = error.errors()[0]
            field = str(first["loc"][0]) if first["loc"] else "spec"
            if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
                message = f"The spec has no field {field!r}.{did_you_mean(field, cls.model_fields)}"
            elif field.endswith(("_label", "_decision")):
                # The first error of a union names only one of the types that would do.
                lists = ", or a list of one or more" * field.endswith("_label")
                message = f"{field}: Input should be a text, a number, true or false{lists}."
            else:
                message = f"{'.'.join(map(str, first['loc'])) or field}: {first['msg']}."
            raise InputError("invalid_spec", message, field=field) from None

    def refuse_unread(self) -> None:
        """Raise InputError for an option that was given and would not be read."""
        for name, reason in self._unread().items():
            if self._given(name):
                raise _conflict(name, f"{name} does not apply {reason}. Leave it out.")

    def _given(self, name: str) -> bool:
        return name in self.model_fields_set and getattr(self, name) is not None

    def _unread(self) -> dict[str, str]:
        """The options that would not be read, each with the reason."""
        own = self.fairness.limit_option
        others = {"tolerance", "min_ratio"} - {own}
        return dict.fromkeys(others, f"to the criterion {self.criterion}, whose limit is {own}")


class ReviewOptions(CriterionOptions):
    """Who is compared with whom. Jobs and audits share these."""

    combine: Literal["crossed", "separately"] = "separately"
    """Whether each protected column is a constraint of its own, or the groups are their values crossed."""
    reference: dict[str, Value] = {}
    """For a protected or monitored column, the group that every other is held against, one way only."""
    bands: dict[str, Annotated[list[Number], Field(min_length=1)]] = {}
    """For a protected or monitored number column, where to cut it: [62] makes the groups `<62` and `62+`."""
    monitor: list[str] = []
    """Columns that are measured like protected ones, and are never constrained and never inputs."""
    min_group_share: Number = Field(default=0.0, ge=0, lt=0.5)
    """Groups with a smaller share of the rows are monitored, and the verdict does not cover them."""
    group_probabilities: dict[str, Annotated[dict[str, str], Field(min_length=1)]] = {}
    """For a protected attribute that is not recorded: each of its values, and the column that holds its chance."""
    weight: str | None = Field(default=None, min_length=1)
    """A column of sampling weights: how many applicants each row stands for."""
    time: str | None = Field(default=None, min_length=1)
    """A column of application dates, never an input. Figures are then also given period by period."""


class Spec(ReviewOptions):
    """What to train. An option that the chosen algorithm would not read is an error."""

    label: str = Field(min_length=1)
    """The column that holds the outcome."""
    positive_label: Values | None = None
    """The favourable outcome, or a list of them. May be left out only for 0/1, true/false and yes/no, under a name
    that does not suggest the bad event, as `defaulted` does."""
    negative_label: Values | None = None
    """The unfavourable outcomes, where there are several. Predictions use the first of each list."""
    pending_label: Values | None = None
    """Values that mark a loan that was approved and has no outcome yet."""
    protected: list[str] = Field(min_length=1)
    """The columns whose values are the groups. They are never inputs of the model."""
    features: list[str] | None = Field(default=None, min_length=1)
    """The model's inputs. By default, every column that has no other role and that a lender may use."""
    allow_inputs: list[str] = []
    """Columns to use although they would be left out as protected, as giving the outcome away, or as a copy of the
    old decision."""
    ignore: list[str] = []
    """Columns to leave out."""
    categorical: list[str] = []
    """Columns of numeric codes, to be read as categories."""
    unlabelled: Literal["refuse", "unselected", "drop"] = "refuse"
    """What training rows with an empty label are: an error, applicants who were not selected, or rows to leave out."""
    declined_odds: Number | None = Field(default=None, ge=1, le=1000)
    """RFLearn1: how many times the odds of a bad outcome of approved look-alikes the declined have. By default 3 if
    `unlabelled` is `unselected`, else 1."""
    random_approval: str | None = Field(default=None, min_length=1)
    """RFLearn1: a column that marks applicants whom the old policy declined and a lottery approved. Their outcomes
    take the place of `declined_odds`."""
    incumbent: str | None = Field(default=None, min_length=1)
    """RFLearn1: a column with the old policy's decision. By default the rows that have an outcome were approved."""
    test_is_population: StrictBool = False
    """The test set is an unbiased sample of the population, and not a split of the biased rows."""
    algorithm: Algorithm = "auto"
    """`auto` is `rflearn1` if anything is known of the population, else `rflearn2`."""
    learner: LearnerName = "logistic"
    cost_ratio: Number = Field(default=1.0, ge=0.001, le=1000)
    """The cost of a wrong favourable decision over that of a wrong unfavourable one."""
    selection_rate: Number | None = Field(default=None, gt=0, lt=1)
    """The share of favourable decisions wanted on the population, in place of `cost_ratio`."""
    monotone: dict[str, Direction | Literal["free"]] | Literal["auto"] = "auto"
    """The way in which each input may move the score. `auto` holds every number and flag to the direction that the
    outcomes show, and a category's two most clearly different values to their order. A mapping holds only the columns
    that it names, unless it calls one `free`: then it lists the exceptions to `auto`."""
    points: PointScale = PointScale()
    """For `scorecard`: the scale of its points."""
    special_values: dict[str, Annotated[list[Number], Field(min_length=1)]] = {}
    """For a number column, codes such as −9 that are not amounts. Each gets an effect of its own."""
    reason_codes: dict[str, Annotated[list[str], Field(min_length=1)]] = {}
    """The wording of each reason for a refusal, and the columns that it stands for."""
    delta: Number = Field(default=0.1, gt=0, lt=1)
    """RFLearn1: all cells' weight bounds hold together with probability 1 − delta."""
    population_shares: list[Annotated[list[Share], Field(min_length=1)]] | None = Field(default=None, min_length=1)
    """RFLearn1: census tables that stand in for population rows."""
    rho: Number = Field(default=0.4, ge=0, lt=1)
    """How far a cell's weight may be off: RFLearn2's uncertainty, and the radius of every model's certificate."""
    clusters: StrictInt = Field(default=300, ge=1, le=10_000)
    """RFLearn2: the number of K-means cells. Small data gets fewer."""
    selection_features: list[str] | None = Field(default=None, min_length=1)
    """RFLearn2: the columns that selection depended on. Their strata replace the clusters."""
    guarantee: Literal["estimated", "worst_case"] = "estimated"
    """RFLearn2: leave headroom for an unseen shift, or hold the limit for every weighting within `rho`."""
    beta: Number = Field(default=1.0, ge=0, le=1e6)
    """`paper:*`: the weight of the fairness penalty."""
    sigma: Number = Field(default=0.2, ge=0, le=1e6)
    """`paper:*`: the bound on the covariance between group and margin."""
    frontier: StrictBool = False
    """Also fit over a range of tolerances, to show what each step costs."""
    constrain: StrictBool = True
    """False trains with no limit enforced. The verdict still judges the model by the limit."""
    chosen_among: StrictInt = Field(default=1, ge=1, le=1000)
    """The number of models that this one is picked from. The verdict allows for the choice."""
    seed: StrictInt = Field(default=0, ge=0, lt=2**32)
    """The same data, spec and seed give the same model."""

    def resolve(self, *, has_population: bool, has_test: bool) -> "Spec":
        """This spec with `auto` decided, after checking that its options fit together and fit the tables at hand."""
        sources = {
            "population": has_population,
            "population_shares": self.population_shares is not None,
            "unlabelled": self.unlabelled == "unselected",
        }
        known = [name for name, given in sources.items() if given]
        if len(known) > 1:
            raise _conflict(known[1], f"{known[0]} and {known[1]} both describe the population. Give one of them.")
        algorithm = self.algorithm if self.algorithm != "auto" else "rflearn1" if known else "rflearn2"
        if algorithm in _NEED_POPULATION and not known:
            raise _conflict(
                "population",
                f"{algorithm} needs to know the population. Give population rows, population_shares or "
                'unlabelled: "unselected", or use rflearn2.',
            )
        if algorithm == "rflearn2" and known:
            raise _conflict(
                known[0],
                f"rflearn2 learns without the population, so it would not use {known[0]}. Use rflearn1, or give "
                "labelled population rows as test with test_is_population.",
            )
        if self.test_is_population and not has_test:
            raise _conflict("test_is_population", "test_is_population is set, but there is no test set.")
        if self.group_probabilities and self.guarantee == "worst_case":
            message = "A worst case needs each row's group. With group_probabilities, leave guarantee out."
            raise _conflict("guarantee", message)
        if self.frontier and not self.constrain:
            raise _conflict("frontier", "The frontier varies the limit, and constrain is false. Leave one of them out.")
        if self.features is not None and self.ignore:
            raise _conflict("ignore", "features already lists every input, so ignore has no effect. Give one of them.")
        options = {name: getattr(self, name) for name in Spec.model_fields if self._given(name)}
        resolved = Spec(**options | {"algorithm": algorithm})
        resolved.refuse_unread()
        if resolved.declined_odds is None and "declined_odds" not in resolved._unread():
            odds = USUAL_DECLINED_ODDS if self.unlabelled == "unselected" else 1.0
            return resolved.model_copy(update={"declined_odds": odds})
        return resolved

    @property
    def directions(self) -> dict[str, Direction]:
        """The directions that `monotone` names."""
        return {} if self.monotone == "auto" else {name: way for name, way in self.monotone.items() if way != "free"}

    @property
    def freed(self) -> list[str]:
        """The columns that `monotone` calls free."""
        return [] if self.monotone == "auto" else [name for name, way in self.monotone.items() if way == "free"]

    @property
    def holds_unnamed(self) -> bool:
        """The columns that `monotone` does not name keep the directions that the outcomes show."""
        return not self.algorithm.startswith("paper:") and (self.monotone == "auto" or bool(self.freed))

    def as_applied(self) -> dict[str, Any]:
        """Every option that a resolved spec's algorithm reads, defaults included, as JSON data."""
        return self.model_dump(mode="json", exclude=set(self._unread()))

    def _unread(self) -> dict[str, str]:
        others = set().union(*_OWN_OPTIONS.values()) - _OWN_OPTIONS[self.algorithm]
        # Naming what the paper's algorithms do anyway asks for nothing that they would ignore.
        others -= {name for name in ("learner", "criterion", "frontier", "constrain") if self._is_default(name)}
        unread = super()._unread() | dict.fromkeys(sorted(others), f"to {self.algorithm}")
        if self.learner != "scorecard":
            unread["points"] = "unless the learner is scorecard"
        if self.selection_rate is not None:
            unread.setdefault("cost_ratio", "beside selection_rate, which sets the cut-off")
        if self.selection_features is not None:
            unread.setdefault("clusters", "beside selection_features, whose strata replace the clusters")
        if self.population_shares is not None:
            unread.setdefault("declined_odds", "beside population_shares, which hold no declined applicant")
        if self.unlabelled != "unselected":
            one_file = 'unless the training file holds every applicant (unlabelled: "unselected")'
            # rflearn2 is what `auto` becomes without the declined, so naming it would not say what is lacking.
            if self.algorithm in ("rflearn1", "rflearn2"):
                unread |= {"random_approval": one_file, "incumbent": one_file}
            if self.algorithm == "rflearn2":
                unread["declined_odds"] = f"{one_file} or population rows are given"
        elif self.random_approval is not None:
            unread.setdefault("declined_odds", "beside random_approval, from which the odds are estimated")
        return unread

    def _is_default(self, name: str) -> bool:
        return bool(getattr(self, name) == Spec.model_fields[name].default)


def stored_options(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a stored job or model. Release 0.1 had no `combine`, and always crossed the protected columns."""
    return {"combine": "crossed", **stored}


def _conflict(field: str, message: str) -> InputError:
    return InputError("invalid_spec", message, field=field)
