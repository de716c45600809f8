"""TreeSHAP in SQL, for the rows that have an untrained value. `paths` has the method.

Written out, its polynomial would be ten times as long as the trees. So the trees stand a second time as a table of
digits, which the query unpacks into a row for each leaf. An applicant's bins are packed too, into a *pattern*, and
each distinct pattern is joined to the leaves.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from fairshift.export.paths import Interval, Node, leaves_of, quadrature
from fairshift.export.sql.dialects import case, total
from fairshift.export.sql.steps import Steps, same

# Shares and leaves' values are whole numbers of these parts, which leaves an error near 1e-10 in a margin.
_SHARE_PARTS, _VALUE_PARTS = 10**10, 10**11
# In a pattern, each feature's digits follow one of these.
_TRAINED, _UNTRAINED = 1, 2


class Feature(NamedTuple):
    """A whole number that splits test: a cell's slot, or its amount's bin."""

    value: str
    largest: int
    untrained: str | None
    """The condition under which its cell is untrained."""


class Test(NamedTuple):
    """A row passes if the feature lies from `low` to `high`; or, if `negated`, if it does not."""

    feature: str
    low: int
    high: int
    negated: bool


def shapley_values(
    steps: Steps,
    columns: list[str],
    features: Mapping[str, Feature],
    roots: list[Node],
    test: Callable[[Interval], Test],
) -> str:
    """Adds the steps, and gives a subquery for the sum of a row's untrained columns' Shapley values. The rows keep
    their `columns` and gain `pattern`, which is NULL where no cell is untrained."""
    dialect, digits = steps.dialect, _digits(each.largest for each in features.values())
    marks = [
        case([(each.untrained, str(_UNTRAINED * 10**digits))] if each.untrained else [], str(_TRAINED * 10**digits))
        for each in features.values()
    ]
    pattern = dialect.joined([f"{mark} + {each.value}" for mark, each in zip(marks, features.values(), strict=True)])
    any_untrained = total(list(dict.fromkeys(e.untrained for e in features.values() if e.untrained)), " ", "OR")
    steps.then("patterns", {"pattern": case([(any_untrained, pattern)], "NULL")}, columns)
    distinct = f"SELECT pattern FROM {steps.last} WHERE pattern IS NOT NULL {dialect.group_by('pattern')}"
    patterns, places = steps.add("distinct", distinct), range(max(len(leaf.path) for leaf in leaves_of(roots)))
    leaves = _leaves(steps, roots, places, test, {name: 1 + n * (digits + 1) for n, name in enumerate(features)})

    # On a leaf's path, each slot has the factor share + p · slope. `own` is the slope of an untrained slot, else 0.
    pairs = same(["pattern", "worth", *(f"share{k}" for k in places)])
    flags = [f"SUBSTRING(pattern, at{k}, 1) = '{_UNTRAINED}'" for k in places]
    for k, flag in enumerate(flags):
        inside = f"{dialect.cast(f'SUBSTRING(pattern, at{k} + 1, {digits})', 'INT')} BETWEEN low{k} AND high{k}"
        slope = f"{case([(inside, f'1 - negated{k}')], f'negated{k}')} - share{k}"
        pairs |= {f"slope{k}": slope, f"own{k}": case([(flag, slope)], "0")}
    source = f"{patterns} CROSS JOIN {leaves}\n  WHERE {' OR '.join(flags)}"
    paired = steps.add("pairs", steps.select(pairs, source), fenced=not dialect.stores_steps)
    derivatives = []
    for point, weight in zip(*quadrature(len(places)), strict=True):
        factors = [f"(share{k}+{dialect.number(dialect.real(point))}*slope{k})" for k in places]
        relative = "+".join(f"own{k}/{factor}" for k, factor in enumerate(factors))
        derivatives.append(f"{dialect.real(weight)} * {'*'.join(factors)} * ({relative})")
    part = steps.select({"pattern": "pattern", "part": f"worth * ({total(derivatives)})"}, paired)
    parts = steps.add("parts", part, fenced=not dialect.stores_steps)
    summed = f"SELECT pattern, SUM(part) AS shapley FROM {parts} {dialect.group_by('pattern')}"
    sums = steps.add("shapley", summed, looked_up=True)
    return f"(SELECT MAX(shapley) FROM {sums} AS sums WHERE sums.pattern = earlier.pattern)"


def _leaves(
    steps: Steps, roots: list[Node], places: range, test: Callable[[Interval], Test], positions: Mapping[str, int]
) -> str:
    """Adds a step with each leaf's `worth` and, for each place on its path, a share and a test.

    A tree is three strings of numbers. `edges` has the tests with their shares, `worths` the leaves' values, and
    `paths` the number of each leaf's first edge, then of each leaf's second, and so on.
    """
    dialect, least = steps.dialect, min(leaf.value for leaf in leaves_of(roots))

    def edge(interval: Interval) -> tuple[int, ...]:
        feature, *rest = test(interval)
        # Counted from one part, so that no factor is 0 and a share of 1 takes no further digit.
        return positions[feature], *map(int, rest), max(round(interval.share * _SHARE_PARTS) - 1, 0)

    edges, worths, paths = [], [], []
    for root in roots:
        # Edge 0 fills up the shorter paths. Every row passes it, and its share is 1.
        numbers: dict[tuple[int, ...], int] = {(1, 1, 0, 1, _SHARE_PARTS - 1): 0}
        own = [[numbers.setdefault(edge(each), len(numbers)) for each in leaf.path] for leaf in root.leaves]
        paths.append([(path[k] if k < len(path) else 0,) for k in range(max(map(len, own))) for path in own])
        worths.append([(round((leaf.value - least) * _VALUE_PARTS),) for leaf in root.leaves])
        edges.append(list(numbers))
    edge_texts, widths = _packed(edges)
    worth_texts, (worth,) = _packed(worths)
    path_texts, (step,) = _packed(paths)
    sizes = [len(root.leaves) for root in roots]
    listed = zip(map(str, sizes), edge_texts, worth_texts, path_texts, strict=True)
    trees = steps.add("trees", dialect.table(["leaves", "edges", "worths", "paths"], listed), fenced=False)
    counted = steps.add("numbers", dialect.table(["leaf"], ([str(n)] for n in range(max(sizes)))), fenced=False)

    value = dialect.number(f"SUBSTRING(worths, leaf * {worth} + 1, {worth})")
    packed = {"worth": f"{value} / {dialect.real(_VALUE_PARTS)} + {dialect.real(least)}"}
    unpacked = same(["worth"])
    for k in places:
        number = f"COALESCE(NULLIF(SUBSTRING(paths, ({k} * leaves + leaf) * {step} + 1, {step}), ''), '0')"
        packed[f"edge{k}"] = f"SUBSTRING(edges, {dialect.cast(number, 'INT')} * {sum(widths)} + 1, {sum(widths)})"
        starts = accumulate(widths, initial=1)
        *fields, share = (f"SUBSTRING(edge{k}, {start}, {width})" for width, start in zip(widths, starts, strict=False))
        for name, field in zip(("at", "low", "high", "negated"), fields, strict=True):
            unpacked[f"{name}{k}"] = dialect.cast(field, "INT")
        unpacked[f"share{k}"] = f"({dialect.number(share)} + 1) / {dialect.real(_SHARE_PARTS)}"
    by_leaf = steps.add("paths", steps.select(packed, f"{trees} CROSS JOIN {counted} WHERE leaf < leaves"))
    return steps.add("leaves", steps.select(unpacked, by_leaf), looked_up=True)


def _packed(trees: Sequence[Sequence[tuple[int, ...]]]) -> tuple[list[str], list[int]]:
    """Each tree's records as one quoted string, and the number of digits of each field."""
    widths = [_digits(field) for field in zip(*(record for tree in trees for record in tree), strict=True)]
    form = "".join(f"%0{width}d" for width in widths)
    return [f"'{''.join(form % record for record in tree)}'" for tree in trees], widths


def _digits(numbers: Iterable[int]) -> int:
    return len(str(max(numbers)))
