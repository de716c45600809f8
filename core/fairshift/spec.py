"""What to train: the options of a job. `options.py` says how one is declared, and what follows from that."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, StrictBool, StrictInt, StrictStr
from pydantic_core import PydanticCustomError

from fairshift.criteria import CRITERIA, Criterion, CriterionName
from fairshift.errors import InputError
from fairshift.options import MOST_COLUMNS, Column, Columns, Options, When, option
from fairshift.wording import say

PaperAlgorithm = Literal[
    "paper:lr", "paper:fairlr", "paper:wen", "paper:rflearn1", "paper:rflearn1-", "paper:rflearn2", "paper:rflearn2-"
]
Algorithm = Literal["auto", "rflearn1", "rflearn2", PaperAlgorithm]
LearnerName = Literal["logistic", "scorecard", "boosted_trees", "mlp"]
Direction = Literal["increasing", "decreasing"]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Numbers = Annotated[list[Number], Field(min_length=1)]
Value = StrictBool | StrictInt | Number | StrictStr
Values = Value | Annotated[list[Value], Field(min_length=1)]

# Lenders commonly take the declined to be 2 to 4 times as risky as approved applicants who look the same.
USUAL_DECLINED_ODDS = 3.0
# In months: the term of the longest mortgages.
MOST_HORIZON = 480
# Far more than any lender's policy has, and few enough for a job's memory, a query and a float.
_MOST_RULES, _MOST_LISTED, _MOST_FACTORS, _MOST_MONEY = 200, 1_000, 8, 1e15
# The values that an option may hold in all. There may be 100 groups, so no more attributes than this.
MOST_ATTRIBUTES = 100
# Values of one column, such as a loan's statuses; or edges or probability columns of all attributes together.
MOST_VALUES = 1_000
# Each special value takes one of a model's 6,000 slots.
_MOST_SPECIAL_VALUES = 5_000
# In all rules, or in all census tables. Each is compared with every row.
_MOST_CONDITIONS = 10_000
# A reason is a sentence or two in a letter, and each row of a reply repeats it.
_LONGEST_REASON = 500

_NOT_PAPER = When("algorithm", ("rflearn1", "rflearn2"), brief="not `paper:*`")
_NOT_PAPER_OR_DEFAULT = When("algorithm", _NOT_PAPER.among, or_default=True, brief=_NOT_PAPER.brief)
_RFLEARN1, _RFLEARN2 = When("algorithm", ("rflearn1",)), When("algorithm", ("rflearn2",))
_ANY_RFLEARN1 = When("algorithm", ("rflearn1", "paper:rflearn1", "paper:rflearn1-"), brief="any RFLearn1")
_ANY_RFLEARN2 = When("algorithm", ("rflearn2", "paper:rflearn2", "paper:rflearn2-"), brief="any RFLearn2")
_PENALISED = When(
    "algorithm",
    [name for name in get_args(PaperAlgorithm) if name not in ("paper:lr", "paper:wen")],
    brief="`paper:fairlr` or `paper:rflearn*`",
)
_OF_THE_OLD_POLICY = _RFLEARN1, When("unlabelled", ("unselected",))
_OF_A_DATED_BOOK = When("time"), When("open_loans", ("project",))

EXCLUSIVE, _INPUT = Columns("exclusive"), Columns("input")
_ORDERED_INPUTS = Columns("input", "number or date", in_keys=True, apart_from=["categorical"])

_OF_THE_OLD_DECISION = ["incumbent", "random_approval", "approval_chance"]
_OF_THE_ROW = ["label", *_OF_THE_OLD_DECISION, "weight", "time", "ended", "group_probabilities"]
_MONEY = Columns("left_out", "number", apart_from=[*_OF_THE_ROW, "protected", "monitor"], may_repeat=True)

_CODES = "Some numbers are codes, not amounts"
_AGES, _LOT = "Set the horizon, or the day of the extract", "Approvals by lot, and the risk of the declined"
_SAFEGUARDS = "Inferred rules, and a ceiling on the bad rate"
_UNLIMITED, _MORE = "Measure other groups, or small ones, without a limit", "More options"


def _number_or_day(value: Any) -> Any:
    """By itself, pydantic would take the text "0" for 1970-01-01."""
    if isinstance(value, str) and not re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
        raise PydanticCustomError("special_value", "{problem}", {"problem": say("special_value")})
    return date.fromisoformat(value) if isinstance(value, str) else value


SpecialValues = Annotated[list[Annotated[Number | date, BeforeValidator(_number_or_day)]], Field(min_length=1)]


def _limit_of_criterion(limit: str) -> When:
    return When("criterion", [name for name, criterion in CRITERIA.items() if criterion.limit_option == limit])


def repeated(names: Iterable[str]) -> list[str]:
    """Those that are given more than once, in their order."""
    return [name for name, count in Counter(names).items() if count > 1]


class Range(Options):
    """Numbers from `min`, included, up to `max`, not included. Either end may be left open."""

    min: Number | None = None
    max: Number | None = None

    @property
    def ends(self) -> tuple[float, float]:
        return -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max


Wanted = Value | Range | Annotated[list[Value | None], Field(min_length=1, max_length=_MOST_LISTED)] | None


def condition_in_words(name: str, wanted: Wanted) -> str:
    if isinstance(wanted, Range):
        low, high = (None if end is None else f"{end:.15g}" for end in (wanted.min, wanted.max))
        return (
            f"{name} ≥ {low}"
            if low and not high
            else " ".join([*([low, "≤"] if low else []), name, *(["<", high] if high else [])])
        )
    values = wanted if isinstance(wanted, list) else [wanted]
    return f"{name} = " + " or ".join("(empty)" if value is None else str(value) for value in values)


class Rule(Options):
    """A knock-out: an applicant who meets every condition is declined, whatever their score."""

    name: str = Field(min_length=1, max_length=1_000)
    """What the applicant is told."""
    where: dict[str, Wanted] = Field(min_length=1)
    """For each column a value, a list of values or a range. An empty cell meets only null."""

    def column_names(self) -> list[str]:
        return list(self.where)

    def with_columns(self, rename: Callable[[str], str]) -> Self:
        if len(where := {rename(name): wanted for name, wanted in self.where.items()}) < len(self.where):
            raise InputError("invalid_spec.column_twice", field="rules", name=repeated(map(rename, self.where))[0])
        return self.model_copy(update={"where": where})

    def in_words(self) -> str:
        return " and ".join(condition_in_words(*each) for each in self.where.items())


class Product(Options):
    """An amount of money: some columns multiplied together, and by a constant."""

    columns: list[Column] = Field(max_length=_MOST_FACTORS)
    times: Number = Field(default=1.0, ge=-_MOST_MONEY, le=_MOST_MONEY)

    @classmethod
    def of(cls, money: "float | str | Product") -> "Product":
        if isinstance(money, Product):
            return money
        return cls(columns=[money]) if isinstance(money, str) else cls(columns=[], times=money)

    def column_names(self) -> list[str]:
        return self.columns

    def with_columns(self, rename: Callable[[str], str]) -> Self:
        return self.model_copy(update={"columns": list(map(rename, self.columns))})


Money = Annotated[Number, Field(ge=-_MOST_MONEY, le=_MOST_MONEY)] | Column | Product


class Share(Options):
    """One line of a census table: the share of the population that meets every condition."""

    where: dict[str, Value | Range | None] = Field(min_length=1)
    """A value or a range for each column; null stands for a missing value."""
    share: Number = Field(ge=0, le=1)


class PointScale(Options):
    """A scorecard's scale: `base` points stand for good-to-bad odds of `odds`, and `pdo` more points double them."""

    base: Number = option("Base score", "model", 600, ge=-1e6, le=1e6)
    odds: Number = option("Good-to-bad odds at that score", "model", 50, gt=0, le=1e6)
    pdo: Number = option("Points that double the odds", "model", 20, ge=1, le=1e4)


class CriterionOptions(Options):
    """What counts as fair, and how sure a verdict must be."""

    criterion: CriterionName = option("Criterion", "fairness", "demographic_parity", when=[_NOT_PAPER_OR_DEFAULT])
    """What counts as fair."""
    tolerance: Number = option("Largest gap", "fairness", 0.05, gt=0, le=1, when=[_limit_of_criterion("tolerance")])
    """The largest gap between groups that counts as fair. 0.05 is five points."""
    min_ratio: Number = option(
        "Lowest ratio", "fairness", 0.8, gt=0, lt=1, when=[_NOT_PAPER, _limit_of_criterion("min_ratio")]
    )
    """The least that a group's selection rate may be, as a share of the reference's, or else of the highest."""
    confidence: Number = option("Confidence", "fairness", 0.95, fold=_MORE, ge=0.5, le=0.9999)
    """How sure the verdict must be.

    This is the level of its one-sided bound, and of every two-sided interval."""

    @property
    def fairness(self) -> Criterion:
        return CRITERIA[self.criterion]

    @property
    def limit(self) -> float:
        """The largest disparity that is fair."""
        return self.fairness.disparity(getattr(self, self.fairness.limit_option))


class ReviewOptions(CriterionOptions):
    """What jobs and audits share: who is compared with whom, and what is known of each row."""

    combine: Literal["separately", "crossed"] = option("How are the columns compared?", "groups", "separately")
    """Whether each protected column is held to the limit by itself, or the groups are their values crossed."""
    bands: dict[str, Numbers] = option(
        "Where to cut numbers into bands", "groups", {}, by_attribute=True, most=MOST_VALUES
    )
    """Where to cut a protected or monitored number: 62 makes the groups `<62` and `62+`. With no cut, each number is a
    group."""
    reference: dict[str, Value] = option(
        "Reference group", "groups", {}, by_attribute=True, when=[_NOT_PAPER], most=MOST_ATTRIBUTES
    )
    """For a protected or monitored column, the group that each other is held against; one that does better is left
    alone. With none, every pair is held both ways."""
    monitor: list[str] = option(
        "Columns to watch", "groups", [], fold=_UNLIMITED, columns=EXCLUSIVE, most=MOST_ATTRIBUTES
    )
    """Columns whose groups are measured, but not held to the limit. They are never inputs."""
    min_group_share: Number = option(
        "Smallest share held to the limit", "groups", 0.0, ge=0, lt=0.5, fold=_UNLIMITED, when=[_NOT_PAPER]
    )
    """Groups with a smaller share of the rows are only measured, and the verdict does not cover them."""
    group_probabilities: dict[str, Annotated[dict[str, str], Field(min_length=1)]] = option(
        "Columns of probabilities",
        "groups",
        {},
        fold="Race or another attribute is known only by probability",
        columns=Columns("exclusive", "number"),
        by_attribute=True,
        when=[_NOT_PAPER],
        see="report.md#a-fair-lending-review",
        most=MOST_VALUES,
    )
    """For an attribute that is not recorded, such as race inferred from surname and address: each of its groups, and
    the column with its probability. A row's may not add to more than 1. The verdict is at best conditional."""
    weight: Column | None = option(
        "Column of sampling weights",
        "rows",
        None,
        fold="Some rows stand for several applicants",
        columns=Columns("exclusive", "number"),
        when=[_NOT_PAPER],
        see="training.md#who-applies",
    )
    """A column that says how many applicants each row stands for: 5 where one good loan in five was kept."""
    time: Column | None = option(
        "Date of application", "rows", None, columns=Columns("exclusive", "date"), see="training.md#open-loans"
    )
    """A column of dates, never an input. Figures are then also given period by period, and a new model is checked on
    the latest rows."""
    ended: Column | None = option(
        "Date on which the loan ended",
        "rows",
        None,
        columns=Columns("exclusive", "date"),
        when=_OF_A_DATED_BOOK,
        see="training.md#open-loans",
    )
    """A column with the day on which each loan was paid off or went bad, empty while it runs. It is never an input."""
    as_of: date | None = option("Day of the extract", "rows", None, fold=_AGES, when=_OF_A_DATED_BOOK, inherited=False)
    """The day on which the statuses were as the file has them. By default the latest date of an application or an
    end."""
    horizon: StrictInt | None = option(
        "Horizon in months",
        "rows",
        None,
        fold=_AGES,
        ge=1,
        le=MOST_HORIZON,
        when=_OF_A_DATED_BOOK,
        see="training.md#open-loans",
    )
    """A loan counts as bad if it goes bad within this many months.

    By default its whole life if no loan is open, and else the longest of 6, 12, 24, 36 … that a tenth of the loans are
    old enough for."""
    approval_chance: Column | None = option(
        "Column of chances of approval",
        "population",
        None,
        fold=_LOT,
        columns=Columns("exclusive", "number"),
        when=[*_OF_THE_OLD_POLICY, When("random_approval", given=False), When("label")],
        see="training.md#approvals-by-lot",
    )
    """A column with each applicant's known chance of approval, never an input: 1 if the policy approved them, the lot's
    chance for all who were in a lottery, drawn or not, and else 0."""


class LabelOptions(Options):
    """What the outcomes mean."""

    positive_label: Values | None = option("Favourable value", "outcome", None, when=[When("label")], most=MOST_VALUES)
    """The outcome that a person would want.

    Or a list of them. It may be left out for 0/1, true/false and yes/no, unless the column is named for the bad event,
    as `defaulted`, `bad` and `not_paid` are."""
    negative_label: Values | None = option("Bad outcomes", "outcome", None, when=[When("label")], most=MOST_VALUES)
    """The unfavourable outcomes, where there are several. Predictions use the first of each list."""
    pending_label: Values | None = option(
        "Outcomes that are still open", "outcome", None, when=[When("label")], most=MOST_VALUES
    )
    """Values that mark a loan that was approved and has no outcome yet."""
    unselected_label: Values | None = option(
        "Values that mean no loan", "outcome", None, when=[When("label")], most=MOST_VALUES
    )
    """Values such as `Declined` that mark an applicant who got no loan.

    They are read as an empty outcome is. In a job, `unlabelled` is then `unselected` by default."""


class Spec(LabelOptions, ReviewOptions):
    """What to train. An option that the chosen algorithm would not read is an error."""

    label: Column = option("Outcome column", "outcome", columns=Columns("exclusive", apart_from=["selection_features"]))
    """The column that the model predicts."""
    protected: list[str] = option(
        "Groups", "groups", min_length=1, columns=EXCLUSIVE, see="report.md#a-fair-lending-review", most=MOST_ATTRIBUTES
    )
    """The columns whose values are the groups, such as sex, race and age. They are never inputs.

    A column may have 50 values or 20 numbers, and there may be 100 groups."""
    open_loans: Literal["project", "like_ended"] = option(
        "Loans that are still open",
        "outcome",
        "project",
        choices={"project": "Project them from their ages", "like_ended": "Take them to end like the others"},
        fold="Outcomes are missing for another reason than age",
        see="training.md#open-loans",
    )
    """Project the open loans from their dates, or take them to end as the other loans did.

    The second is only for outcomes that are missing for another reason than age. With `project` and no dates, a job is
    refused if over a tenth of its loans are open."""

    ignore: list[str] = option(
        "Columns to leave out",
        "inputs",
        [],
        fold="Leave out columns",
        columns=Columns("left_out", apart_from=["label", "protected", "monitor"]),
        most=MOST_COLUMNS,
    )
    """Columns that must not be inputs, such as identifiers, and whatever is known only after the outcome."""
    features: list[str] | None = option(
        "Use only these columns",
        "inputs",
        None,
        min_length=1,
        fold="List the inputs instead",
        columns=_INPUT,
        most=MOST_COLUMNS,
    )
    """The model's inputs, in place of leaving some out. By default, every other column that a lender may use.

    Columns and categories may make at most 6,000 inputs."""
    allow_inputs: list[str] = option(
        "Use these columns all the same",
        "inputs",
        [],
        fold="Allow a column that would be left out",
        columns=_INPUT,
        see="training.md#inputs",
        most=MOST_COLUMNS,
    )
    """Columns to use although they hold sex, race, religion, origin or marital status, copy a protected column or the
    old decision, or give the outcome away."""
    special_values: dict[str, SpecialValues] = option(
        "Special values",
        "inputs",
        {},
        fold=_CODES,
        columns=_ORDERED_INPUTS,
        see="files.md#words-and-special-values",
        most=_MOST_SPECIAL_VALUES,
    )
    """Codes among a column's amounts or dates, such as −9 for "no record" or 9999-12-31 for "never". Each gets an
    effect of its own."""
    categorical: list[str] = option(
        "Numbers that are codes", "inputs", [], fold=_CODES, columns=Columns("any", "number"), most=MOST_COLUMNS
    )
    """Columns such as a branch's number, to be read as categories and not as amounts."""
    reason_codes: dict[str, Annotated[list[str], Field(min_length=1)]] = option(
        "Wording of reasons",
        "inputs",
        {},
        fold="Give reasons in your own words",
        columns=_INPUT,
        see="scoring.md#reasons",
        most=MOST_COLUMNS,
        longest=_LONGEST_REASON,
    )
    """What a refused applicant is told, and the columns that each wording stands for. They count as one reason."""

    unlabelled: Literal["refuse", "unselected", "drop"] = option("Rows without an outcome", "population", "refuse")
    """What training rows with an empty label are: an error, applicants who were not selected, or rows to leave out."""
    incumbent: Column | None = option(
        "Column with the old decision", "population", None, columns=EXCLUSIVE, when=_OF_THE_OLD_POLICY
    )
    """A column with the old policy's decision, never an input. With none, whoever has an outcome or an open loan
    counts as approved."""
    pending_decision: Values | None = option(
        "Neither approved nor declined", "population", None, when=[When("incumbent")], most=MOST_VALUES
    )
    """Values of the old decision that are none, such as `withdrawn`. Their rows are left out and counted.

    A row that has a loan all the same is kept, as approved."""
    incumbent_score: Column | None = option(
        "Column with the old score",
        "population",
        None,
        columns=Columns(
            "any", apart_from=["label", "protected", "monitor", *_OF_THE_OLD_DECISION, "weight", "time", "ended"]
        ),
        when=[_RFLEARN1],
        see="training.md#the-old-score",
    )
    """A column with the old policy's score or grade, in either direction. Where it reproduces the old decisions, the
    bad rate's range narrows.

    It informs the inferred outcomes, and is an input unless `features` or `ignore` leave it out."""
    random_approval: Column | None = option(
        "Column that marks approvals by lot", "population", None, fold=_LOT, columns=EXCLUSIVE, when=_OF_THE_OLD_POLICY
    )
    """A column that marks those of the declined who were approved at random, never an input. Their outcomes show how
    risky the rest are."""
    declined_odds: Number | None = option(
        "How much riskier are the declined?",
        "population",
        None,
        fold=_LOT,
        ge=1,
        le=1000,
        when=[_RFLEARN1, When("population_shares", given=False), When("random_approval", given=False)],
        see="training.md#the-declined",
    )
    """The odds that the declined go bad, as a multiple of those of approved people who look the same. Lenders use 2 to
    4.

    By default 3 if `unlabelled` is `unselected`, and down to 1.5 as far as `incumbent_score` explains the old
    decisions; else 1. With `approval_chance`, the lot's estimate starts from it."""
    population_shares: list[Annotated[list[Share], Field(min_length=1)]] | None = option(
        "Census tables", "population", None, min_length=1, when=[_RFLEARN1], most=_MOST_CONDITIONS
    )
    """Census tables that stand in for population rows.

    A table is a list of lines, each `{"where": {column: value}, "share": share}`, where a value may be a
    range with `min` and `max`. Lines must not overlap. Any share that is left belongs to the rows of no line."""
    test_is_population: StrictBool = option(
        "The test rows are an unbiased sample of the population", "population", False, fold="Add a test file"
    )
    """The test rows stand for all applicants. Not so if they were split off the training rows."""

    rules: list[Rule] = option(
        "Knock-out rules",
        "policy",
        [],
        max_length=_MOST_RULES,
        columns=Columns("any", apart_from=_OF_THE_ROW, may_repeat=True),
        when=[_NOT_PAPER],
        see="training.md#rules",
        most=_MOST_CONDITIONS,
    )
    """Who is declined whatever their score. The verdict, the approval rate and every export are of rules and score
    together.

    Each is `{"name": name, "where": {column: condition}}`."""
    infer_rules: StrictBool = option(
        "Keep the rules that the old decisions show",
        "policy",
        True,
        fold=_SAFEGUARDS,
        when=[_RFLEARN1],
        see="training.md#rules",
    )
    """Also decline each value that the old policy never approved although the other columns would often have. No loan
    shows its risk."""
    gain: Money | None = option(
        "What a good loan earns", "policy", None, columns=_MONEY, when=[_NOT_PAPER], see="training.md#money"
    )
    """A column, a number, or a product of columns and a constant. With `loss`, the report shows money.

    A product is `{"columns": ["amount", "term"], "times": 0.004}`. The columns are no inputs, unless `features` or
    `allow_inputs` lists them."""
    loss: Money | None = option("What a bad loan costs", "policy", None, columns=_MONEY, when=[_NOT_PAPER])
    """As `gain`, and never negative."""
    objective: Literal["risk", "profit"] = option(
        "Whom to approve",
        "policy",
        "risk",
        choices={"risk": "The safest", "profit": "The most profitable"},
        when=[_NOT_PAPER_OR_DEFAULT],
        see="training.md#money",
    )
    """`profit` decides by expected profit over each loan's whole life, and needs `gain` and `loss` at scoring too."""
    max_bad_rate: Number | None = option(
        "Highest bad rate", "policy", None, fold=_SAFEGUARDS, gt=0, lt=1, when=[_NOT_PAPER], see="training.md#money"
    )
    """A ceiling on the estimated bad rate of the approved, at the horizon."""

    learner: LearnerName = option("Model", "model", "logistic", when=[_NOT_PAPER_OR_DEFAULT])
    """The kind of model."""
    selection_rate: Number | None = option("Share to select", "model", None, gt=0, lt=1, when=[_NOT_PAPER])
    """The share of the population to approve, such as 0.6. Give the old policy's, to compare with it."""
    cost_ratio: Number = option(
        "Cost ratio",
        "model",
        1.0,
        ge=0.001,
        le=1000,
        fold=_MORE,
        when=[_NOT_PAPER, When("selection_rate", given=False), When("objective", ("risk",))],
    )
    """The cost of a wrong approval over that of a wrong refusal. In place of a share to select."""
    points: PointScale = option(
        "Points scale",
        "model",
        PointScale(),
        when=[_NOT_PAPER, When("learner", ["scorecard"])],
        see="scoring.md#the-answers",
    )
    """A score that stands for some good-to-bad odds, and how many more points double them."""
    monotone: dict[str, Direction | Literal["free"]] | Literal["auto"] = option(
        "Keep each column's direction",
        "model",
        "auto",
        fold="Choose which way each column may move the score",
        columns=_ORDERED_INPUTS,
        when=[_NOT_PAPER],
        see="training.md#inputs",
        most=MOST_COLUMNS,
    )
    """The way in which each input may move the score. If more debt goes with worse outcomes, fairness may not turn that
    round.

    `auto` holds every number and flag to the direction that the outcomes show, and a category's two most clearly
    different values to their order. `{"income": "increasing"}` holds that column alone, `{"age": "free"}` makes an
    exception to `auto`, and `{}` holds none."""
    frontier: StrictBool = option(
        "Also show what other limits would cost", "model", False, fold=_MORE, when=[_NOT_PAPER_OR_DEFAULT]
    )
    """Also fit over a range of limits. This takes several times as long.

    RFLearn2 is also fitted over a range of `rho`."""
    rho: Number = option("Radius ρ", "model", 0.4, ge=0, lt=1, fold=_MORE)
    """How far the sample's weights may be off, as a fraction of each.

    This is RFLearn2's uncertainty, and the radius of every model's certificate."""
    guarantee: Literal["estimated", "worst_case"] = option(
        "Guarantee",
        "model",
        "estimated",
        fold=_MORE,
        choices={"estimated": "Leave headroom for a shift", "worst_case": "Hold the limit for every shift within ρ"},
        when=[_RFLEARN2],
    )
    """Leave headroom for an unseen shift, or hold the limit for every weighting within the radius."""
    seed: StrictInt = option("Seed", "model", 0, ge=0, lt=2**32, fold=_MORE)
    """The same data, options and seed give the same model.

    That holds on the same versions and kind of processor."""
    selection_features: list[str] | None = option(
        "Columns that selection depended on",
        "model",
        None,
        min_length=1,
        fold=_MORE,
        columns=Columns("any"),
        when=[_RFLEARN2],
        most=MOST_ATTRIBUTES,
    )
    """The columns by which the sample was selected. Their strata replace the clusters."""

    algorithm: Algorithm = option("Algorithm", "method", "auto", see="method.md#the-paper")
    """`auto` is `rflearn1` if anything is known of the population, else `rflearn2`."""
    delta: Number = option("Risk δ", "method", 0.1, gt=0, lt=1, when=[_ANY_RFLEARN1])
    """The chance that the bounds on the cells' weights do not all hold."""
    clusters: StrictInt = option(
        "Clusters", "method", 300, ge=1, le=10_000, when=[_ANY_RFLEARN2, When("selection_features", given=False)]
    )
    """The number of K-means cells. Small data gets one for every 30 rows."""
    beta: Number = option("Penalty β", "method", 1.0, ge=0, le=1e6, when=[_PENALISED])
    """The weight of the fairness penalty."""
    sigma: Number = option("Bound σ", "method", 0.2, ge=0, le=1e6, when=[_PENALISED])
    """The bound on the covariance between group and margin."""
    constrain: StrictBool = option("Enforce the limit", "method", True, when=[_NOT_PAPER_OR_DEFAULT])
    """Enforce the limit in training. Without that, the verdict still judges the model by it."""
    chosen_among: StrictInt = option("Models to choose among", "method", 1, ge=1, le=1000, when=[_NOT_PAPER])
    """The number of models that this one is picked from. The verdict's confidence is raised by Bonferroni's rule."""

    def resolve(self, *, has_population: bool, has_test: bool) -> Self:
        """This spec with `auto` decided, after checking that its options fit together and fit the tables at hand."""
        if self.unselected_label is not None and "unlabelled" not in self.given():
            everyone = self.model_copy(update={"unlabelled": "unselected"})
            return everyone.resolve(has_population=has_population, has_test=has_test)
        sources = {
            "population": has_population,
            "population_shares": self.population_shares is not None,
            "unlabelled": self.unlabelled == "unselected",
        }
        known = [name for name, given in sources.items() if given]
        if len(known) > 1:
            raise InputError("invalid_spec.two_populations", field=known[1], other=known[0])
        algorithm = self.algorithm if self.algorithm != "auto" else "rflearn1" if known else "rflearn2"
        if _ANY_RFLEARN1.holds(algorithm) and not known:
            raise InputError("invalid_spec.needs_population", field="population", algorithm=algorithm)
        if algorithm == "rflearn2" and known:
            raise InputError("invalid_spec.unused_population", field=known[0])
        if self.test_is_population and not has_test:
            raise InputError("invalid_spec.no_test_set", field="test_is_population")
        if self.group_probabilities and self.guarantee == "worst_case":
            raise InputError("invalid_spec.worst_case_needs_groups", field="guarantee")
        if self.frontier and not self.constrain:
            raise InputError("invalid_spec.frontier_needs_limit", field="frontier")
        if self.features is not None and self.ignore:
            raise InputError("invalid_spec.ignore_beside_features", field="ignore")
        self._check_policy()
        resolved = self.restore(self.given() | {"algorithm": algorithm})
        resolved.refuse_unread()
        is_for_the_data = self.incumbent_score is not None and self.unlabelled == "unselected"
        if resolved.declined_odds is None and "declined_odds" not in resolved.unread() and not is_for_the_data:
            odds = USUAL_DECLINED_ODDS if self.unlabelled == "unselected" else 1.0
            return resolved.model_copy(update={"declined_odds": odds})
        return resolved

    def _check_policy(self) -> None:
        if (self.gain is None) != (self.loss is None):
            absent, other = ("gain", "loss") if self.gain is None else ("loss", "gain")
            raise InputError("invalid_spec.half_of_money", field=absent, other=other)
        if self.objective == "profit" and self.gain is None:
            raise InputError("invalid_spec.profit_without_money", field="gain")
        if self.loss is not None and not (loss := Product.of(self.loss)).columns and loss.times < 0:
            raise InputError("invalid_spec.negative_loss", field="loss")
        if twice := repeated(rule.name for rule in self.rules):
            raise InputError("invalid_rule.name_twice", field="rules", name=twice[0])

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
        assert self.algorithm != "auto", "resolve the spec first"
        return self.model_dump(mode="json", exclude=set(self.unread()))


def stored_options(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a stored job or model. Release 0.1 had no `combine`, and always crossed the protected columns."""
    return {"combine": "crossed", **stored}
