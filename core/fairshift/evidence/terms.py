"""From a spec's rules, gain and loss to the terms that a policy reads, and to each applicant's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fairshift.errors import InputError, naming_table, numbering_rows
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.inputs import fit_as_given
from fairshift.evidence.reading import settle_rules
from fairshift.evidence.roles import POPULATION, TRAINING, match_columns
from fairshift.evidence.tables import Tables
from fairshift.evidence.training_data import TrainingData
from fairshift.features.characteristics import AGE, characteristic_of
from fairshift.features.column import FURTHEST, Column
from fairshift.features.encoder import ColumnEncoder
from fairshift.features.levels import Factor
from fairshift.features.rows import EncodedRows
from fairshift.features.terms import UNIT, Condition, KnockOut, Terms
from fairshift.numerics.arrays import Bools
from fairshift.report import Caution
from fairshift.spec import Product, Range, Spec, Wanted
from fairshift.tables import CellRules, category_key, spelling_of
from fairshift.tables.cells import CellError

# Nobody may sign a contract below some age, which is nowhere above this.
_OLDEST_MINIMUM_AGE = 21


def read_terms(data: TrainingData, inferred: Sequence[KnockOut] = ()) -> TrainingData:
    """The same data with the rules that each row meets, and its money."""
    spec = data.spec
    rules = [*(KnockOut(name=rule.name, where=rule.where) for rule in spec.rules), *inferred]
    gain, loss = (None if each is None else Product.of(each) for each in (spec.gain, spec.loss))
    if not rules and gain is None:
        return data
    amounts = {name: field for field, each in (("gain", gain), ("loss", loss)) if each for name in each.columns}
    names = dict.fromkeys([*(name for rule in rules for name in rule.where), *amounts])
    inputs = {column.name: column for column in data.encoder.columns}
    columns = [
        _column(data.frame[name], spec, data.rules, rules, amounts.get(name), inputs.get(name)) for name in names
    ]
    terms, population = Terms(columns=columns, rules=rules, gain=gain, loss=loss), data.population

    def beside(rows: Evidence, frame: pl.DataFrame, table: str) -> Evidence:
        return replace(rows, rows=terms.beside(rows.rows, frame, table=table))

    with numbering_rows(data.origins):
        train = beside(data.train, data.frame[data.origins], TRAINING)
    if population is not None:
        with naming_table(table := TRAINING if data.population_file is None else POPULATION):
            population = beside(population, data.applicants_frame, table)
    return replace(data, terms=terms, train=train, population=population)


def rules_met(spec: Spec, tables: Tables) -> Bools:
    """Shape (rows, rules): whom the spec's rules stop in the population file, or else in the training file. Only their
    columns are read, so the rest of the job need not be settled."""
    spec = match_columns(spec, tables.train.frame.columns)
    frame, reading = settle_rules(tables.train.frame, spec, tables.train.rules)
    rules = [KnockOut(name=rule.name, where=rule.where) for rule in spec.rules]
    columns = [_column(frame[name], spec, reading, rules) for name in dict.fromkeys(spec.named_columns()["rules"])]
    with naming_table(table := TRAINING if tables.population is None else POPULATION):
        frame = frame if tables.population is None else reading.apply(tables.population)
        no_inputs = EncodedRows(slots=np.empty((len(frame), 0), np.int32), values=np.empty((len(frame), 0)), width=0)
        return np.asarray(Terms(columns=columns, rules=rules).beside(no_inputs, frame, table=table).rules_met)


def check_terms(data: TrainingData) -> TrainingData:
    """Refuse rules that leave too few applicants, and add a warning of whatever may not be what was meant."""
    spec, everyone = data.spec, data.applicants
    if everyone.rows.rules_met is not None:
        shares = everyone.relative_weights @ everyone.rows.rules_met / len(everyone)
        left = float(np.average(~everyone.rows.ruled_out, weights=everyone.weights))
        if left <= (spec.selection_rate or 0):
            widest = data.terms.rules[int(shares.argmax())].name
            raise InputError(
                "invalid_rule.too_few_left",
                field="rules",
                left=left,
                rate=spec.selection_rate,
                name=widest,
                share=shares.max(),
            )
    money = everyone.rows.money
    if money is not None and spec.objective == "profit" and not (money[~everyone.rows.ruled_out, 0] > 0).any():
        raise InputError("invalid_money.nothing_pays", field="gain", ruled=bool(spec.rules))
    cautions = [*_unseen_values(data)]
    factors = [name for each in (spec.gain, spec.loss) if isinstance(each, Product) for name in each.columns]
    if spec.features is None and (left_out := sorted(set(factors) - {*data.encoder.names, *spec.ignore})):
        cautions.append(Caution.of("money_columns_left_out", column=left_out[0], columns=left_out))
    return replace(data, cautions=data.cautions + cautions)


def _column(
    series: pl.Series,
    spec: Spec,
    reading: CellRules,
    rules: list[KnockOut],
    money: str | None = None,
    as_input: Column | None = None,
) -> Column:
    """`money` is the option that takes it for an amount."""
    name = series.name
    wanted = [(rule.name, rule.where[name]) for rule in rules if name in rule.where]
    column = fit_as_given(series, spec, reading, as_input)
    if money and column.type != "number":
        raise InputError("invalid_money.not_numbers", field=money, name=name)
    whole: dict[str, object] = {"untrained_codes": [], "untrained_words": [], "usual": None}
    column = column.model_copy(update=whole | {"center": 0.0, "scale": UNIT, "low": -FURTHEST, "high": FURTHEST})
    counts = Factor.of(series).counts if wanted and series.dtype == pl.String else {}
    characteristic = (characteristic_of(name, counts) or [None])[0]
    part, further = ColumnEncoder(column), dict[str, str]()
    for rule, each in wanted:
        _refuse_protected(spec, rule, name, characteristic, each)
        if isinstance(each, Range):
            if column.type != "number" or each.ends[0] >= each.ends[1]:
                raise InputError("invalid_rule.range", field="rules", rule=rule, name=name, type=column.type)
            continue
        for value in each if isinstance(each, list) else [each]:
            if _lacks_slot(part, rule, value):
                text = str(spelling_of(value))
                further.setdefault(text if column.exact_spellings else category_key(text), text)
    return column.model_copy(update={"categories": [*column.categories, *further.values()]})


def _lacks_slot(part: ColumnEncoder, rule: str, value: bool | float | str | None) -> bool:
    """Whether the value is a category that no input would name. Raises InputError if the column cannot hold it."""
    column = part.column
    try:
        slot, _, is_strange = part.encode_cell(part.read_cell({column.name: value}, 0))
    except CellError:
        slot, is_strange = part.missing, True
    if is_strange and slot == part.missing:
        raise InputError(
            "invalid_rule.value", field="rules", rule=rule, name=column.name, value=value, type=column.type
        )
    return column.type == "category" and slot > part.missing


def _refuse_protected(spec: Spec, rule: str, name: str, what: str | None, wanted: Wanted) -> None:
    """`what` is the protected characteristic that the column seems to hold."""
    is_grouping = name in (*spec.protected, *spec.monitor)
    if what == AGE and isinstance(wanted, Range) and wanted.ends[0] <= 0 and wanted.ends[1] <= _OLDEST_MINIMUM_AGE:
        return
    if is_grouping or (what not in (None, AGE) and name not in (*spec.allow_inputs, *(spec.features or ()))):
        raise InputError(
            "invalid_rule.protected",
            field="rules",
            rule=rule,
            name=name,
            what=None if is_grouping else what,
            age=_OLDEST_MINIMUM_AGE,
        )


def _unseen_values(data: TrainingData) -> Iterator[Caution]:
    """A rule may well name a value that the file lacks, but so does a slip of the pen."""
    if not data.spec.rules:
        return
    terms, met = data.terms, np.asarray(data.applicants.rows.rules_met)
    slots, amounts = terms.cells(data.applicants_frame, table=TRAINING)
    filled = set(np.unique(slots).tolist())
    sorted_amounts = [np.unique(own[~np.isnan(own)]) for own in amounts.T]

    def is_seen(place: int, value: Wanted) -> bool:
        condition = Condition.of(terms.encoder.parts[place], place, value)
        return not filled.isdisjoint(condition.slots) or any(
            np.ptp(sorted_amounts[place].searchsorted(ends)) for ends in condition.ranges
        )

    for rule, conditions, rows in zip(data.spec.rules, terms.conditions, met.T, strict=False):
        unseen = [
            (name, value)
            for (name, wanted), place in zip(rule.where.items(), (each.place for each in conditions), strict=True)
            for value in (wanted if isinstance(wanted, list) else [wanted])
            if not is_seen(place, value)
        ]
        if unseen or not rows.any():
            name = unseen[0][0] if unseen else next(iter(rule.where))
            values = [value for own, value in unseen if own == name and not isinstance(value, Range | None)]
            held = terms.columns[terms.encoder.names.index(name)].categories
            named = set(map(spelling_of, values))
            others = [text for text in held if text not in named]
            if values or not rows.any():
                yield Caution.of(
                    "rule_unmet",
                    column=name,
                    rule=rule.name,
                    values=values,
                    held=others,
                    stops_any=rows.any(),
                    of_all=data.population is not None,
                )
