"""A policy's rules and money, as ONNX nodes."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from fairshift.export.inputs import Input
from fairshift.export.onnx.cells import encode, refusing
from fairshift.export.onnx.graph import Graph
from fairshift.features.terms import UNIT, Condition
from fairshift.numerics.arrays import NEVER
from fairshift.policy.hurdle import LEAST_LOSS
from fairshift.policy.policy import Policy


def deciding(graph: Graph, policy: Policy, margin: str, inputs: Sequence[tuple[Input, str]]) -> str:
    """The policy's margin from the risk model's. `inputs` are the terms' columns, each with its tensor's name."""
    terms, hurdle, slots, amounts = policy.terms, policy.hurdle, [], []
    for given, name in inputs:
        own, values = encode(graph, given, name)
        slots.append(own)
        amounts.append(graph("Where", graph("Equal", own, given.start), graph("Mul", values, UNIT), np.nan))

    def holds(condition: Condition) -> str:
        amount = amounts[condition.place]
        in_slots = graph("Gather", np.isin(range(terms.encoder.width), condition.slots), slots[condition.place])
        in_ranges = [
            graph("And", graph("GreaterOrEqual", amount, low), graph("Less", amount, high))
            for low, high in condition.ranges
        ]
        return reduce(partial(graph, "Or"), in_ranges, in_slots)

    never = [reduce(partial(graph, "And"), map(holds, conditions)) for conditions in terms.conditions]
    if hurdle is not None:
        gain, loss = (
            reduce(partial(graph, "Mul"), [amounts[place] for place in places], graph.named(times))
            for times, places in terms.products
        )
        wrong = graph("Or", graph("IsNaN", graph("Add", gain, loss)), graph("Less", loss, 0.0))
        gain, loss = graph("Sub", gain, hurdle.on_gain), graph("Add", loss, hurdle.on_loss)
        odds = graph("Max", graph("Div", loss, gain), LEAST_LOSS)
        margin = graph("Sub", margin, graph("Sub", graph("Log", odds), hurdle.usual))
        checked = refusing(graph, "a gain or loss is missing, or a loss is negative", wrong, 0)
        never.append(graph("And", graph("LessOrEqual", gain, 0.0), graph("Equal", checked, 0)))
    return graph("Where", reduce(partial(graph, "Or"), never), NEVER, margin)
