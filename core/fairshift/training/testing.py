"""What a test set adds to the verdict, and why it may add nothing."""

from dataclasses import dataclass, replace

from fairshift.evaluation.drift import column_counts, unlike_columns
from fairshift.evaluation.metrics import Predictions
from fairshift.evaluation.recognition import recognise
from fairshift.evaluation.verdict import Finding, judge, weigh_test
from fairshift.report import Caution, Verdict
from fairshift.reporting.cautions import about_hollow_model
from fairshift.reporting.new_rows import about_recognition
from fairshift.reporting.verdict import blaming_rules, state_verdict
from fairshift.training.fit import Fitted


@dataclass(frozen=True, kw_only=True)
class Judgement:
    verdict: Verdict
    finding: Finding
    """That of the rows which the verdict rests on."""
    warnings: list[Caution]
    test_is_population: bool = False
    """The test rows were declared a fair sample of the population, and nothing speaks against that."""


def judge_with_test(fitted: Fitted, predictions: Predictions | None) -> Judgement:
    """`predictions` are the model's on the test rows, if there are any."""
    plan, model = fitted.solved.plan, fitted.model
    own = Judgement(verdict=model.verdict, finding=fitted.finding, warnings=[])
    data, constraint, sketch = plan.data, plan.constraint, model.document.sketch
    if predictions is None or sketch is None:
        return own
    test, strata = predictions.evidence, model.document.profile.strata(data.encoder)
    # The predictions already allow for test rows that the model was tuned on as population rows.
    doubts, remarks = about_recognition(recognise(sketch, strata, test.rows, test.groups), "test", verdict_met=True)
    if data.population is not None:
        counts = (column_counts(strata, data.groups, each, each.uneven_weights) for each in (data.population, test))
        if unlike := unlike_columns(*counts):
            differ = Caution.of(
                "test_unlike_population", column=unlike[0], columns=unlike, is_declared=data.spec.test_is_population
            )
            doubts = [differ, *(doubt for doubt in doubts if doubt.code != "like_training")]
    warnings = [*model.cell_checker.warnings(test.rows, " of the test data"), *doubts]
    measure = predictions.measure(constraint.measure.criterion, data.groups)
    if not data.spec.test_is_population or measure is None:
        return replace(own, warnings=warnings)
    warnings += remarks
    # Good test rows do not make up for what is wrong with the model itself.
    against = [*doubts, *about_hollow_model(data, fitted.solved.best_known.selection_rate)]
    finding = judge(
        predictions, replace(constraint, measure=measure), "test", data.spec.confidence, doubted=bool(against)
    )
    tested = blaming_rules(state_verdict(finding, data.groups, doubts=against), finding, data.terms)
    verdict = weigh_test(model.verdict, tested, had_its_chance=fitted.finding.could_claim)
    if verdict.status == "inconclusive" and tested.status in ("met", "conditional"):
        warnings.append(Caution.of("second_look"))
    if verdict.status in ("met", "conditional") and (finding.estimate or 0) > constraint.limit:
        warnings.append(Caution.of("test_beyond_limit", metric=tested.estimate, criterion=measure.criterion))
    finding = finding if verdict is tested else fitted.finding
    return Judgement(verdict=verdict, finding=finding, warnings=warnings, test_is_population=not doubts)
