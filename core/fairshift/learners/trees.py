"""Boosted trees: one LightGBM ensemble, fitted to the costs of the constraint."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from fairshift.features.encoder import EncodedRows, Encoder
from fairshift.learners.base import Parameter, Scorer, Solution
from fairshift.numerics.arrays import Floats, chunks
from fairshift.solver.costs import Parts, fit_to_costs
from fairshift.solver.objective import sigmoid
from fairshift.solver.problem import LearningProblem, Margins

if TYPE_CHECKING:
    import lightgbm

_TREES = 240
_RATE = 0.1
_MOST_LEAVES = 31


class Tree(BaseModel):
    """Splits in LightGBM's order: a child is a later split's number, or ~leaf. `rows` counts training rows."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    split_feature: list[int] = Field(min_length=1, max_length=255)
    threshold: list[float]
    left_child: list[int]
    right_child: list[int]
    internal_count: list[int]
    leaf_value: list[Parameter]
    leaf_count: list[int]

    def is_whole(self, width: int) -> bool:
        splits, children = len(self.split_feature), self.left_child + self.right_child
        return (
            {len(self.threshold), len(self.left_child), len(self.right_child), len(self.internal_count)} == {splits}
            and len(self.leaf_value) == len(self.leaf_count) == splits + 1
            and sorted(children) == [*range(-splits - 1, 0), *range(1, splits)]
            and all(child < 0 or child > place % splits for place, child in enumerate(children))
            and all(0 <= feature < width for feature in self.split_feature)
            and all(0 < count < 2**31 for count in self.internal_count + self.leaf_count)
        )

    def text(self, number: int) -> str:
        fields = self.model_dump() | {"decision_type": [2] * len(self.threshold)}  # "at most the threshold goes left"
        lines = [f"{name}={' '.join(map(repr, values))}" for name, values in fields.items()]
        return "\n".join(
            [f"Tree={number}", f"num_leaves={len(self.leaf_value)}", "num_cat=0", *lines, "shrinkage=1", "", ""]
        )


class BoostedTrees(Scorer):
    """The file holds checked arrays, from which LightGBM's text is written anew: its parser trusts what it reads."""

    trees: list[Tree]
    intercept: Parameter
    width: int

    @classmethod
    def fit(cls, problem: LearningProblem, warm: Solution | None = None) -> Solution:
        boosting, fit, multipliers = fit_to_costs(problem, _Boosting, warm.multipliers if warm else None)
        trees = [
            tree.model_copy(
                update={"leaf_value": (fit.theta[place // boosting.run] * np.array(tree.leaf_value)).tolist()}
            )
            for place, tree in boosting.trees().items()
            if fit.theta[place // boosting.run]
        ]
        return Solution(
            cls(trees=trees, intercept=float(fit.theta[-1]), width=problem.train.rows.width), fit, multipliers
        )

    def margins(self, rows: EncodedRows) -> Floats:
        if not self.trees:
            return np.full(len(rows), self.intercept)
        return self._predict(rows, raw_score=True) + self.intercept

    def contributions(self, rows: EncodedRows, encoder: Encoder) -> Floats:
        """Shapley values, by TreeSHAP."""
        if not self.trees:
            return np.zeros(rows.slots.shape)
        return np.add.reduceat(self._predict(rows, pred_contrib=True)[:, :-1], encoder.starts, axis=1)

    def checked(self, width: int) -> Self:
        if width != self.width or not all(tree.is_whole(width) for tree in self.trees):
            raise ValueError("the trees do not match the columns")
        return self

    def _predict(self, rows: EncodedRows, **kind: Any) -> Floats:
        pieces = (rows.take(part).dense() for part in chunks(len(rows), 1_000_000 // self.width))
        return np.concatenate([np.asarray(self._booster.predict(piece, num_threads=1, **kind)) for piece in pieces])

    @cached_property
    def _booster(self) -> "lightgbm.Booster":
        import lightgbm  # needs the system's OpenMP library, so it is imported only when used

        header = (
            "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\n"
            f"max_feature_idx={self.width - 1}\nfeature_names={' '.join(f'f{k}' for k in range(self.width))}\n"
            f"feature_infos={' '.join(['none'] * self.width)}\n\n"
        )
        trees = "".join(tree.text(number) for number, tree in enumerate(self.trees))
        return lightgbm.Booster(model_str=f"{header}{trees}end of trees\n")


class _Boosting:
    steps = _TREES
    own_group = 0.15

    def __init__(self, problem: LearningProblem) -> None:
        import lightgbm
        from scipy.sparse import csr_matrix

        rows = problem.train.rows
        options = {
            "objective": "none",
            "learning_rate": _RATE,
            "num_leaves": int(np.clip(len(rows) // 1_000, 4, _MOST_LEAVES)),
            "min_data_in_leaf": int(np.clip(len(rows) // 20, 1, 10)),
            "lambda_l2": 2.0,
            "feature_fraction": 0.5,
            "use_missing": False,  # missing values have their own slots
            "feature_pre_filter": False,
            "num_threads": 1,
            "force_row_wise": True,
            "deterministic": True,
            "seed": problem.seed % 2**31,
            "verbosity": -1,
        } | ({"monotone_constraints": problem.monotone.tolist()} if problem.monotone.any() else {})
        data = lightgbm.Dataset(csr_matrix(rows.matrix), np.zeros(len(rows)), params=options)
        self._booster = lightgbm.Booster(options, data)
        self._sets = [rows]
        if problem.population is not None and problem.reads_population:
            self._sets.append(problem.population.rows)
            far = self._sets[1]
            self._booster.add_valid(
                lightgbm.Dataset(csr_matrix(far.matrix), np.zeros(len(far)), reference=data, params=options), "far"
            )
        # The solver rescales runs of trees. Short runs give it more ways to reach many groups, and take more memory.
        self.run = 2 if sum(map(len, self._sets)) <= 200_000 else 8
        self._margins = [np.zeros(len(each)) for each in self._sets]
        self._columns = [np.zeros((len(each), _TREES // self.run), order="F") for each in self._sets]
        self._steps_of_trees: list[int] = []
        self._taken = 0

    def step(self, gains: Floats, done: float) -> Margins:
        chance, weights = sigmoid(self._margins[0]), 2 * np.abs(gains)
        slopes = weights * (chance - (gains > 0)), weights * np.maximum(chance * (1 - chance), 1e-6)
        no_split = self._booster.update(fobj=lambda *_: slopes)
        if not no_split:
            self._steps_of_trees.append(self._taken)
            for margins, columns, new in zip(self._margins, self._columns, self._running_margins(), strict=True):
                columns[:, self._taken // self.run] += new - margins
                margins[:] = new
        self._taken += 1
        return Margins(*self._margins)

    def parts(self) -> Parts:
        runs = _TREES // self.run
        far = self._columns[1] if len(self._columns) > 1 else None
        # Scales that are not negative keep every monotone constraint.
        return Parts(self._columns[0], far, np.append(np.ones(runs), 0.0), np.ones(runs, np.int64))

    def trees(self) -> dict[int, Tree]:
        """Each tree, under the step that grew it."""
        blocks = self._booster.model_to_string().split("end of trees")[0].split("\nTree=")[1:]
        fields = [dict(line.split("=") for line in block.splitlines()[1:] if line) for block in blocks]
        grown = [tree for tree in fields if tree["num_leaves"] != "1"]
        trees = [{name: tree[name].split() for name in Tree.model_fields} for tree in grown]
        for tree in trees:  # counts are estimated from the weights, and may round to none
            for name in ("internal_count", "leaf_count"):
                tree[name] = [count if count != "0" else "1" for count in tree[name]]
        return dict(zip(self._steps_of_trees, map(Tree.model_validate, trees), strict=True))

    def _running_margins(self) -> list[Floats]:
        """LightGBM keeps every set's margins up to date, and hands them to an evaluation function."""
        found: list[Floats] = []

        def collect(margins: Floats, _: object) -> tuple[str, float, bool]:
            found.append(margins)
            return "none", 0.0, False

        self._booster.eval_train(collect)
        self._booster.eval_valid(collect)
        return found
