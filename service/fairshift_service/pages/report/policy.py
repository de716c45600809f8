"""The policy beyond its score: what it earns, and whom each knock-out rule stops."""

from collections.abc import Iterator, Sequence
from typing import Any

from fairshift.report import CutOff
from fairshift.report.policy import Amount, Money, RuleEffect
from fairshift_service.models.schemas import ModelDetail, ModelRule
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.curves import ProfitCurve
from fairshift_service.pages.report.strips import MOST_STRIPS, Mark, Strip, Strips
from fairshift_service.pages.report.view import MODELS, ReportView, View
from fairshift_service.pages.wording import (
    NO_VALUE,
    Scale,
    against,
    counted,
    formula,
    listed,
    percent,
    profit_scale,
    ranged,
)

PROFIT = "Profit for each applicant"
_DECLINED = "An applicant who meets a rule is declined, whatever their score."


def earnings(view: ReportView) -> Section | None:
    if (money := view.report.money) is None:
        return None
    lines = {
        "This policy": profit(money, money.profit),
        MODELS["old"]: profit(money, money.incumbent_profit),
        "This policy less the old one": profit_change(money, money.over_incumbent),
        "What it would earn more with no fairness limit": profit_change(money, money.cost_of_fairness),
    }
    rows = [[name, figure] for name, figure in lines.items() if figure != NO_VALUE]
    table = Table("Profit", ["Policy", PROFIT], rows, is_open=True)
    findings, curve = [_stakes(view.spec["gain"], view.spec["loss"]), money.assumption], _curve(view, money)
    gist = "What the profit rests on, and what fairness costs of it"
    return Section("money", "Money", findings, [curve] if curve else [], [table], gist=gist)


def money_scale(money: Money, *others: float | None) -> Scale:
    """For the report's profits, and any `others` that stand beside them."""
    return profit_scale(
        money.profit.estimate, money.incumbent_profit.estimate if money.incumbent_profit else 0, *others
    )


def profit(money: Money, figure: Amount | None) -> str:
    return ranged(money_scale(money), figure.estimate, (figure.low, figure.high)) if figure else NO_VALUE


def profit_change(money: Money, figure: Amount | None) -> str:
    scale = money_scale(money)
    with_sign = scale._replace(write=lambda change: f"{'+' if change > 0 else ''}{scale.write(change)}")
    return ranged(with_sign, figure.estimate, (figure.low, figure.high)) if figure else NO_VALUE


def _stakes(gain: Any, loss: Any) -> str:
    return f"A good loan earns “{formula(gain)}”, and a bad one costs “{formula(loss)}”."


def _mark(figure: Amount) -> Mark:
    return Mark(figure.estimate, (figure.low, figure.high))


def _is_telling(money: Money, cut_off: CutOff) -> bool:
    return cut_off.profit_range is not None and not money_scale(money, cut_off.profit).is_wide(cut_off.profit_range)


def _curve(view: ReportView, money: Money) -> Figure | None:
    report = view.report
    placed = [(each, (each.approval_rate, Mark(each.profit, each.profit_range))) for each in report.cut_offs or ()]
    placed = [(each, point) for each, point in placed if _is_telling(money, each)]
    if (own := next((each for each, _ in placed if each.delivered), None)) is None:
        return None
    old_rate, old = report.incumbent.selection_rate if report.incumbent else None, money.incumbent_profit
    return ProfitCurve(
        "Profit against approval rate",
        "Other cut-offs, with their range, where that is not too wide to tell.",
        [point for _, point in placed],
        [point for each, point in placed if view.is_beyond(each.gap) and not each.delivered],
        (own.approval_rate, _mark(money.profit)),
        None if old is None or old_rate is None else (old_rate, _mark(old)),
        x_label="Approved",
        y_label=PROFIT,
    )


def rules(view: View) -> Section | None:
    if not view.rules:
        return None

    def gap(disparity: float | None) -> str:
        return NO_VALUE if disparity is None else against(view.criterion.shown(disparity), view.limit.value)

    rows = [
        {
            **_described(each),
            "Stops": f"{each.rows:,} ({percent(each.share)})",
            f"{view.metric} without it": gap(each.disparity_without),
            f"{view.metric} of it alone": gap(each.disparity_alone),
        }
        for each in view.rules
    ]
    note = (
        "Someone who meets several rules counts under each. Without it: the policy with that rule lifted, and all else "
        f"as it is. Alone: approving everyone whom it does not stop. The limit is {view.limit.value:g}."
    )
    tones = ["not_met" if view.is_beyond(each.disparity_alone) else _tone(each) for each in view.rules]
    table = Table.of("The rules", rows, label_columns=3, tones=tones, note=note, is_open=True)
    by_group = [
        [rule.name, view.group_name(each.group), f"{each.rows:,}", percent(each.share)]
        for rule in view.rules
        for each in rule.groups
    ]
    groups = Table("Whom each rule stops", ["Rule", "Group", "Rows", "Of the group"], by_group, label_columns=2)
    figures = [_by_group(view)] if 0 < len(by_group) <= MOST_STRIPS else []
    groups.is_open = not figures and len(by_group) <= 2 * MOST_STRIPS
    findings = [f"{_DECLINED} The verdict and the approval rates are of the rules and the score together."]
    findings += _about_inferred(view.rules)
    if unfair := [each.name for each in view.rules if view.is_beyond(each.disparity_alone)]:
        findings.append(f"Beyond the limit before any score: {listed(unfair)}.")
    gist, unfold = f"{counted(len(view.rules), 'rule')}, and who is stopped", "Show each group's figures"
    return Section("rules", "Knock-out rules", findings, figures, [table, groups], unfold=unfold, gist=gist)


def _by_group(view: View) -> Figure:
    strips = []
    for rule in view.rules:
        strips.append(Strip(rule.name))
        strips += [Strip(view.group_name(each.group), [Mark(each.share)]) for each in rule.groups]
    return Strips("Whom each rule stops", "As a share of each group.", strips, as_bars=True, in_percent=True)


def _described(rule: RuleEffect | ModelRule) -> dict[str, str]:
    return {"Rule": rule.name, "Declines if": rule.conditions, "Source": "Inferred" if rule.inferred else "Stated"}


def _tone(rule: RuleEffect | ModelRule) -> str:
    return "conditional" if rule.inferred else ""


def _about_inferred(among: Sequence[RuleEffect | ModelRule]) -> Iterator[str]:
    if any(each.inferred for each in among):
        yield (
            "An inferred rule was read from the old decisions, and nobody has confirmed it. Check that it can be "
            "defended: it may be an old policy's discrimination."
        )


def model_policy(model: ModelDetail) -> Section | None:
    """What a model's page says of how it decides, where that is by more than its score."""
    findings = [_DECLINED, *_about_inferred(model.rules)] if model.rules else []
    if model.objective == "profit":
        findings.append(
            "It approves by expected profit, so each applicant has a cut-off of their own. "
            + _stakes(model.gain, model.loss)
        )
    tones = list(map(_tone, model.rules))
    table = Table.of("The rules", map(_described, model.rules), label_columns=3, tones=tones, is_open=True)
    return Section("policy", "Rules and money", findings, tables=[table]) if findings else None
