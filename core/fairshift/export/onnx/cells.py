"""From a raw column to its slots and values, as `Encoder` gives them. Every tensor has the shape [rows, 1]."""

import re
from collections.abc import Mapping

import numpy as np
from onnx import TensorProto

from fairshift.export.inputs import REFUSED, Input
from fairshift.export.onnx.graph import Graph, Operand
from fairshift.tables.cells import BLANKS

# ONNX cannot trim text, and lowers its case only where a locale is installed, so texts are matched by RE2 patterns.
_BLANK = "[" + "".join(f"\\x{{{ord(blank):x}}}" for blank in BLANKS) + "]"
_NUMBER = r" *[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)? *"
_GROUPED = r" *[+-]?[1-9][0-9]{0,2}\.[0-9]{3} *"
_DATE = r" *[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([T ].*)?"
# The calendar repeats every 400 years. These are the days since 1970 of each month's first, from the year 0 on.
_CYCLE_YEARS, _CYCLE_DAYS = 400, 146_097
_MONTH_STARTS = (np.datetime64("0000-01") + np.arange(12 * _CYCLE_YEARS + 1)).astype("datetime64[D]").astype(np.int64)


def is_text(given: Input) -> bool:
    return given.column.type != "number" or bool(given.column.words)


def encode(graph: Graph, given: Input, cells: str) -> tuple[Operand, str]:
    """The slots and the values."""
    column = given.column
    slots: Operand = given.other
    if is_text(given):
        slots = _looked_up(graph, cells, given.by_lower_text, slots, flags="(?i)")
        slots = _looked_up(graph, cells, given.by_exact_text, slots, flags="")
    indicators = [value for _, value, _ in given.indicators.values()]
    if column.type == "category":
        if REFUSED in (*given.by_lower_text.values(), *given.by_exact_text.values()):
            slots = _refusing(graph, given, graph("Equal", slots, REFUSED), slots)
        return slots, graph("Gather", indicators, graph("Sub", slots, given.start))
    if is_text(given):
        read = _days if column.type == "date" else _numbers
        numbers, unreadable = read(graph, given, cells, graph("Equal", slots, given.start))
    else:
        slots = graph("Where", graph("IsNaN", cells), given.missing, slots)
        numbers, unreadable = cells, graph("IsInf", cells)
    is_number, slots = graph("Equal", slots, given.start), _refusing(graph, given, unreadable, slots)
    for number, slot in given.by_number.items():
        slots = graph("Where", graph("And", is_number, graph("Equal", numbers, number)), slot, slots)
    if span := given.missing_range:
        within = graph("And", graph("GreaterOrEqual", numbers, span[0]), graph("LessOrEqual", numbers, span[1]))
        slots = graph("Where", graph("And", is_number, within), given.missing, slots)
    if given.percent_limit:
        is_large = graph("And", graph("Equal", slots, given.start), graph("Greater", numbers, given.percent_limit))
        slots = _refusing(graph, given, is_large, slots)
    amounts = graph("Clip", graph("Div", graph("Sub", numbers, column.center), column.scale), column.low, column.high)
    others = graph("Gather", indicators, graph("Sub", slots, given.start))
    return slots, graph("Where", graph("Equal", slots, given.start), amounts, others)


def _looked_up(graph: Graph, cells: str, table: Mapping[str, int], otherwise: Operand, *, flags: str) -> Operand:
    """Each text's slot. A pattern for each binary digit of the slot's number takes 8 matches for 250 categories."""
    if not table:
        return otherwise
    slots = sorted(set(table.values()))
    numbers = {slot: number for number, slot in enumerate(slots, 1)}
    digits, found = len(slots).bit_length(), graph.named(0)
    for digit in (1 << place for place in range(digits)):
        texts = "|".join(_pattern(text) for text, slot in table.items() if numbers[slot] & digit)
        matches = graph("RegexFullMatch", cells, pattern=f"{flags}{_BLANK}*(?:{texts}){_BLANK}*")
        found = graph("Add", found, graph("Where", matches, digit, 0))
    by_number = np.resize([0, *slots], 1 << digits)
    return graph("Where", graph("Equal", found, 0), otherwise, graph("Gather", by_number, found))


def _pattern(text: str) -> str:
    escaped = re.sub("[^0-9A-Za-z ]", lambda match: f"\\x{{{ord(match[0]):x}}}", text)
    return escaped.replace(" ", f"{_BLANK}+")


def _numbers(graph: Graph, given: Input, cells: str, wanted: str) -> tuple[str, str]:
    """The numbers that the wanted texts hold, and which of those texts hold none."""
    plain = graph("RegexFullMatch", cells, pattern=_NUMBER)
    if given.point_may_group:
        plain = graph("And", plain, graph("Not", graph("RegexFullMatch", cells, pattern=_GROUPED)))
    numbers = graph("Cast", graph("Where", plain, cells, np.array("0")), to=TensorProto.DOUBLE)
    return numbers, graph("And", wanted, graph("Not", plain))


def _days(graph: Graph, _: Input, cells: str, wanted: str) -> tuple[str, str]:
    """The same for dates, as days since 1970."""
    iso, epoch = graph("RegexFullMatch", cells, pattern=_DATE), np.array([["1970-01-01"]])
    # The extra row gives the split its three parts even in an empty batch.
    texts = graph("Concat", graph("Where", iso, cells, epoch), epoch, axis=0)
    for separator in ("", "T"):  # the first stands for white space
        texts = graph("Gather", _split(graph, texts, separator), 0, axis=2)
    parts = graph("Cast", graph("Slice", _split(graph, texts, "-"), [0], [-1], [0]), to=TensorProto.INT64)
    year, month, day = (graph("Gather", parts, place, axis=2) for place in range(3))
    months = graph("Add", graph("Mul", graph("Mod", year, _CYCLE_YEARS), 12), month)
    starts = graph.named(_MONTH_STARTS)
    in_cycle = graph("Add", graph("Gather", starts, graph("Sub", months, 1)), graph("Sub", day, 1))
    exists = graph("And", iso, graph("Less", in_cycle, graph("Gather", starts, months)))
    days = graph("Add", in_cycle, graph("Mul", graph("Div", year, _CYCLE_YEARS), _CYCLE_DAYS))
    return graph("Cast", days, to=TensorProto.DOUBLE), graph("And", wanted, graph("Not", exists))


def _split(graph: Graph, texts: str, separator: str) -> str:
    return graph.node("StringSplit", [texts], [graph.new_name(), graph.new_name()], delimiter=separator)[0]


def _refusing(graph: Graph, given: Input, unreadable: str, slots: str) -> str:
    return refusing(
        graph, f"column {given.column.name!r} has a cell that is not a {given.column.type}", unreadable, slots
    )


def refusing(graph: Graph, why: str, wrong: str, numbers: Operand) -> str:
    """These whole numbers, if no row is wrong. ONNX cannot raise, but an index out of range fails, naming its node."""
    name = f"{why} ({graph.new_name()})"  # no two nodes may share one
    return graph("Add", numbers, graph("Gather", [0], graph("Cast", wrong, to=TensorProto.INT64), name=name))
