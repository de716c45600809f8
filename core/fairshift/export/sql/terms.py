"""A policy's rules and money, in SQL."""

import math

from fairshift.export.sql.cells import Cell
from fairshift.export.sql.dialects import Dialect, case, total
from fairshift.features.terms import Condition
from fairshift.numerics.arrays import NEVER
from fairshift.policy.hurdle import LEAST_LOSS
from fairshift.policy.policy import Policy

_GAP = "\n      "


def read_terms(cells: list[Cell]) -> dict[str, str]:
    """Each column's slot and, where it may have one, its amount, by the names that later steps know them by."""
    columns = {}
    for place, cell in enumerate(cells):
        columns[f"slot_{place}"] = cell.by_slot(str)
        if cell.input.column.type != "category":
            columns[f"amount_{place}"] = cell.amount_or_null()
    return columns


def term_steps(policy: Policy, dialect: Dialect) -> dict[str, dict[str, str]]:
    """The steps from those and the risk model's `margin` to the policy's `decided` margin. That is NULL where the
    library would refuse the row."""
    terms, hurdle, real = policy.terms, policy.hurdle, dialect.real
    met = [" AND ".join(_holds(each, dialect) for each in conditions) for conditions in terms.conditions]
    first = {"first_rule": case([(own, str(number)) for number, own in enumerate(met, 1)], "0", _GAP)}
    first["readable"] = total(["margin", *(f"slot_{place}" for place in range(len(terms.columns)))], " ")
    second, refused, decided = {}, "readable IS NULL", "margin"
    if hurdle is not None:
        for name, (times, places) in zip(("gain", "loss"), terms.products, strict=True):
            first[name] = " * ".join([dialect.number(real(times)), *(f"amount_{place}" for place in places)])
        gain, loss = f"(gain - ({real(hurdle.on_gain)}))", f"(loss + ({real(hurdle.on_loss)}))"
        odds = case([(f"{loss} > {real(LEAST_LOSS)} * {gain}", f"{loss} / {gain}")], real(LEAST_LOSS))
        second["own_cut_off"] = case([(f"{gain} > 0", f"{dialect.logarithm(odds)} - ({real(hurdle.usual)})")], "NULL")
        refused += " OR gain IS NULL OR loss IS NULL OR loss < 0"
        decided = f"COALESCE(margin - {second['own_cut_off']}, {real(NEVER)})"
    second["decided"] = dialect.number(case([(refused, "NULL"), ("first_rule > 0", real(NEVER))], decided, _GAP))
    return {"terms": first, "decisions": {"first_rule": "first_rule"} | second}


def term_answers(policy: Policy, dialect: Dialect) -> dict[str, str]:
    """The name of the first rule that a row meets, and the points that it needs of a scorecard for profit."""
    answers = {}
    if rules := policy.terms.rules:
        names = [(f"first_rule = {number}", dialect.literal(rule.name)) for number, rule in enumerate(rules, 1)]
        answers["rule"] = case(names, "NULL", _GAP)
    if policy.hurdle is not None and (card := policy.scorecard) is not None:
        answers["cut_off"] = f"{card.cut_off} + FLOOR(own_cut_off / {dialect.real(card.unit)} + {dialect.real(0.5)})"
    return answers


def _holds(condition: Condition, dialect: Dialect) -> str:
    amount, real = f"amount_{condition.place}", dialect.real
    ways = [f"slot_{condition.place} IN ({', '.join(map(str, condition.slots))})"] if condition.slots else []
    if values := [real(low) for low, high in condition.ranges if high == math.nextafter(low, math.inf)]:
        ways.append(f"{amount} IN ({', '.join(values)})")
    else:
        for low, high in condition.ranges:
            ends = [f"{amount} {sign} {real(end)}" for sign, end in ((">=", low), ("<", high)) if math.isfinite(end)]
            ways.append(" AND ".join(ends) or f"{amount} IS NOT NULL")
    return f"({' OR '.join(ways)})"
