"""The three estimators and their parameters, which are the spec's, with `random_state` for `seed`."""

from dataclasses import dataclass, field
from typing import Any

from fairshift.errors import InputError
from fairshift.estimators.base import FairClassifier


@dataclass(kw_only=True, repr=False, eq=False)
class _RobustClassifier(FairClassifier):
    """The parameters that RFLearn1 and RFLearn2 have, and the paper's algorithms do not."""

    criterion: str = "demographic_parity"
    min_ratio: float = 0.8
    learner: str = "logistic"
    cost_ratio: float = 1.0
    selection_rate: float | None = None
    monotone: dict[str, str] | str | None = "auto"
    frontier: bool = False
    combine: str = "separately"
    reference: dict[str, Any] | None = None
    min_group_share: float = 0.0
    group_probabilities: dict[str, dict[str, str]] | None = None
    weight: str | None = None
    points: dict[str, float] | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class RFLearn1(_RobustClassifier):
    """A classifier that is fair on a population known by unlabelled rows, census shares or unselected applicants.

    Say what is known of the population in one way: `X_population` in `fit`, `population_shares`, or
    ``unlabelled="unselected"``. Parameters are checked by `fit`, which raises `InputError` for one that is out of
    range or would not be read.

    Parameters
    ----------
    criterion : str, default="demographic_parity"
        What counts as fair. Or "equal_opportunity", "equalized_odds" or "impact_ratio".
    tolerance : float, default=0.05
        The largest gap between groups that counts as fair.
    min_ratio : float, default=0.8
        For "impact_ratio", in place of `tolerance`: the least that the lowest selection rate may be, as a share of
        the highest.
    confidence : float, default=0.95
        The level of the verdict's one-sided bound.
    learner : {"logistic", "scorecard", "boosted_trees", "mlp"}, default="logistic"
        The kind of model.
    cost_ratio : float, default=1.0
        The cost of a wrong favourable decision over that of a wrong unfavourable one.
    selection_rate : float, optional
        The share of the population to decide favourably, in place of `cost_ratio`.
    monotone : "auto", dict or None, default="auto"
        With "auto", every number and flag keeps the direction that the outcomes show. A dict holds only the columns
        that it calls "increasing" or "decreasing", unless it calls one "free": then it lists the exceptions to "auto".
        ``{}`` or None holds none.
    combine : {"separately", "crossed"}, default="separately"
        Whether each of several protected columns is held to the limit by itself, or they are crossed into groups.
    reference : dict, optional
        For a protected column, the group that every other is held against, one way only.
    bands : dict, optional
        For a protected number column, where to cut it: ``{"age": [62]}`` makes the groups `<62` and `62+`.
    monitor : list of str, optional
        Columns of X that are neither constrained nor inputs. Audits of the model measure them.
    min_group_share : float, default=0
        Groups with a smaller share of the rows are not constrained, and the verdict does not cover them.
    group_probabilities : dict, optional
        ``{attribute: {value: column}}`` for an attribute that is known only by probability. The columns may be in
        `sensitive_features` or in X.
    weight : str, optional
        A column of X with sampling weights, in place of `sample_weight`.
    time : str, optional
        A column of X with application dates. It is never an input, and audits of the model go period by period.
    special_values : dict, optional
        For a number column, the codes that are not amounts. Each gets an effect of its own.
    reason_codes : dict, optional
        The wording of each reason for a refusal, and the columns that it stands for.
    points : dict, optional
        For "scorecard": `base`, `odds` and `pdo`, by default 600 points at 50 to 1, and 20 to double the odds.
    positive_label : value or list, optional
        The favourable outcomes. May be left out for 0/1, true/false and yes/no, unless the name of y suggests the bad
        event, as "defaulted" does.
    negative_label : value or list, optional
        The unfavourable outcomes, for a y with more than two values. Predictions use the first of each list.
    pending_label : value or list, optional
        Values of y that mark a loan that was approved and has no outcome yet.
    unlabelled : {"refuse", "unselected", "drop"}, default="refuse"
        What rows with a blank in y are: an error, applicants who were not selected, or rows to leave out.
    declined_odds : float, optional
        The odds of a bad outcome among the declined, as a multiple of those of approved applicants who look the
        same. By default 3 with ``unlabelled="unselected"``, else 1.
    random_approval : str, optional
        A column of X that marks applicants whom the old policy declined and a lottery approved. Their outcomes take
        the place of `declined_odds`. It is never an input.
    incumbent : str, optional
        A column of X with the old policy's decision. By default, rows with an outcome were approved. It is never an
        input.
    features : list of str, optional
        The inputs. By default, every column of X that has no other role. An array's columns are x0, x1 and so on.
    ignore : list of str, optional
        Columns to leave out, in place of `features`.
    categorical : list of str, optional
        Columns of numeric codes, to be read as categories.
    population_shares : list of list of dict, optional
        Census tables that stand in for population rows. A line is ``{"where": {column: value}, "share": share}``.
    delta : float, default=0.1
        The bounds on all cells' selection weights hold together with probability 1 − delta.
    rho : float, default=0.4
        How far the certificate lets each cell's selection weight be off.
    frontier : bool, default=False
        Also fit over a range of tolerances, to show what each step costs.
    random_state : int, RandomState, Generator or None, default=0
        The seed, or a generator to draw one from at each fit. None is 0.

    Attributes
    ----------
    verdict_ : fairshift.report.Verdict
        Whether the criterion holds on the population: "met", "conditional", "not_met" or "inconclusive".
    certificate_ : fairshift.report.Certificate
        The worst that the gap could be if the selection weights were off by `rho`.
    warnings_ : list of fairshift.report.Caution
        What to know before relying on the model.
    frontier_, rho_frontier_ : list or None
        With `frontier`, the fits over tolerances and, for RFLearn2, over `rho`.
    model_ : Model
        The trained model, as it is saved.
    classes_ : ndarray of shape (2,)
        The two decisions, sorted.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from fairshift import RFLearn1
    >>> from fairshift.synthetic import loan_applicants
    >>> loans = loan_applicants(6_000, seed=1)
    >>> X, y = loans.train.drop("repaid"), loans.train["repaid"]
    >>> model = RFLearn1(tolerance=0.05).fit(X, y, sensitive_features="sex", X_population=loans.population)
    >>> model.verdict_.status
    'met'
    >>> model.predict_proba(loans.test).shape
    (6000, 2)
    """

    algorithm = "rflearn1"

    declined_odds: float | None = None
    random_approval: str | None = None
    incumbent: str | None = None
    population_shares: list[list[dict[str, Any]]] | None = None
    delta: float = 0.1


@dataclass(kw_only=True, repr=False, eq=False)
class RFLearn2(_RobustClassifier):
    """A classifier that is robust to selection when nothing is known of the population.

    Its attributes and errors are those of `RFLearn1`. It sees no population, so its verdict is at best "conditional".

    Parameters
    ----------
    rho : float, default=0.4
        How far each cell's share of the population may be from its share of the sample, as a fraction of the latter.
    clusters : int, default=300
        The number of K-means cells. Small data gets fewer.
    selection_features : list of str, optional
        The columns that selection depended on. Their strata replace the clusters.
    guarantee : {"estimated", "worst_case"}, default="estimated"
        Leave headroom for an unseen shift, or hold the limit for every weighting within `rho`.
    criterion, tolerance, min_ratio, confidence, learner, cost_ratio, selection_rate, monotone, frontier
        As in `RFLearn1`.
    positive_label, negative_label, pending_label, unlabelled, features, ignore, categorical, random_state
        As in `RFLearn1`, but `unlabelled` cannot be "unselected".
    combine, reference, bands, monitor, min_group_share, group_probabilities, weight, time
        As in `RFLearn1`.
    special_values, reason_codes, points
        As in `RFLearn1`.

    Examples
    --------
    >>> from fairshift import RFLearn2
    >>> from fairshift.synthetic import loan_applicants
    >>> train = loan_applicants(6_000, seed=1).train
    >>> model = RFLearn2(selection_features=["income"], guarantee="worst_case")
    >>> model.fit(train.drop("repaid"), train["repaid"], sensitive_features="sex").verdict_.basis
    'worst_case'
    """

    algorithm = "rflearn2"

    clusters: int = 300
    selection_features: list[str] | None = None
    guarantee: str = "estimated"


@dataclass(kw_only=True, repr=False, eq=False)
class PaperClassifier(FairClassifier):
    """One of the `paper:*` algorithms, exactly as Du and Wu describe it. For research and comparison.

    Its attributes and errors are those of `RFLearn1`.

    Parameters
    ----------
    algorithm : str, default="paper:rflearn2"
        Or "paper:lr", "paper:fairlr", "paper:wen", "paper:rflearn1", "paper:rflearn1-" or "paper:rflearn2-".
    beta : float, default=1.0
        The weight of the fairness penalty.
    sigma : float, default=0.2
        The bound on the covariance between group and margin.
    tolerance : float, default=0.05
        The gap that the verdict is judged against. Training does not aim at it.
    rho, clusters
        As in `RFLearn2`.
    delta, confidence, features, ignore, categorical, random_state
        As in `RFLearn1`.
    positive_label, negative_label, pending_label, unlabelled, bands, monitor, time, special_values, reason_codes
        As in `RFLearn1`.

    Examples
    --------
    >>> from fairshift import PaperClassifier
    >>> from fairshift.synthetic import loan_applicants
    >>> loans = loan_applicants(2_000)
    >>> X, y = loans.train.drop("repaid"), loans.train["repaid"]
    >>> model = PaperClassifier("paper:lr").fit(X, y, sensitive_features="sex", X_population=loans.population)
    >>> model.verdict_.status
    'not_met'
    """

    algorithm: str = field(default="paper:rflearn2", kw_only=False)
    beta: float = 1.0
    sigma: float = 0.2
    delta: float = 0.1
    clusters: int = 300

    def _options(self) -> dict[str, Any]:
        if not str(self.algorithm).startswith("paper:"):
            raise InputError("invalid_spec", "algorithm must be one of the paper:* algorithms.", field="algorithm")
        return super()._options()
