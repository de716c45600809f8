"""What a test set adds to the verdict, and why it may add nothing."""

from dataclasses import dataclass, replace

from fairshift.evaluation.drift import column_counts, unlike_columns
from fairshift.evaluation.metrics import Predictions
from fairshift.evaluation.recognition import recognise
from fairshift.evaluation.verdict import Finding, judge, weigh_test
from fairshift.evidence.samples import LabelledSample
from fairshift.report import Caution, Verdict
from fairshift.reporting.hollow import about_hollow_model
from fairshift.reporting.recognition import about_recognition
from fairshift.reporting.verdict import state_verdict
from fairshift.training.fit import Fitted

_COLUMNS_NAMED = 5


@dataclass(frozen=True, kw_only=True)
class TestedVerdict:
    verdict: Verdict
    warnings: list[Caution]
    is_population: bool
    """The test rows were declared a fair sample of the population, and nothing speaks against that."""
    finding: Finding | None = None
    """Given where the verdict now rests on the test rows."""


def judge_with_test(fitted: Fitted, test: LabelledSample, predictions: Predictions) -> TestedVerdict:
    plan, model = fitted.solved.plan, fitted.model
    data, constraint, sketch = plan.data, plan.constraint, model.document.sketch
    assert sketch is not None
    strata, declared = model.document.profile.strata(data.encoder), data.spec.test_is_population
    found = recognise(sketch, strata, test.rows, test.groups)
    # The predictions already allow for test rows that the model was tuned on as population rows.
    doubts, remarks = about_recognition(found, "test", verdict_met=True)
    if data.population is not None and (
        unlike := unlike_columns(
            *(column_counts(strata, data.groups, each, each.uneven_weights) for each in (data.population, test))
        )
    ):
        differ = Caution(
            code="test_unlike_population",
            message=f"The test rows differ from the population rows in {', '.join(unlike[:_COLUMNS_NAMED])}.",
            remedy="They cannot both stand for the population. Find out which does, and train again with that one.",
            column=unlike[0],
        )
        doubts = [differ, *(doubt for doubt in doubts if doubt.code != "like_training")]
    warnings = [*model.cell_checker.warnings(test.rows, " of the test data"), *doubts, *remarks * declared]
    measure = predictions.measure(constraint.measure.criterion, data.groups)
    if not declared or measure is None:
        return TestedVerdict(verdict=model.verdict, warnings=warnings, is_population=False)
    # Good test rows do not make up for what is wrong with the model itself.
    against = [*doubts, *about_hollow_model(data, fitted.solved.best_known.selection_rate)]
    finding = judge(
        predictions, replace(constraint, measure=measure), "test", data.spec.confidence, doubted=bool(against)
    )
    tested = state_verdict(finding, data.groups, doubts=against)
    verdict = weigh_test(model.verdict, tested, had_its_chance=fitted.finding.could_claim)
    if verdict.status == "inconclusive" and tested.status in ("met", "conditional"):
        message = (
            "The test rows are within the limit, but the population rows had the first look and did not show it. With "
            "two chances, a verdict would be wrong more often than its confidence says."
        )
        remedy = "Add the test rows to the population, and train again."
        warnings.append(Caution(code="second_look", message=message, remedy=remedy))
    if verdict.status in ("met", "conditional") and (finding.estimate or 0) > constraint.limit:
        message = f"On the test rows the metric is {tested.estimate:.3f}, beyond the limit, though within their noise."
        warnings.append(Caution(code="test_beyond_limit", message=message, remedy="Check on more population rows."))
    return TestedVerdict(
        verdict=verdict, warnings=warnings, is_population=not doubts, finding=finding if verdict is tested else None
    )
