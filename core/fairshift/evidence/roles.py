"""The role that a spec gives each column."""

from collections.abc import Callable, Collection, Sequence

from fairshift.errors import InputError
from fairshift.spec import ReviewOptions, Spec, repeated
from fairshift.tables import CellRules, ColumnNames, column_key, namesakes

TRAINING, POPULATION, TEST = "the training data", "the population", "the test data"
AUDITED = "the audited rows"


def probability_columns(options: ReviewOptions) -> list[str]:
    return options.named_columns()["group_probabilities"]


def columns_with_roles(spec: Spec) -> set[str]:
    """The columns that are no inputs."""
    named = {name for names in spec.named_columns("exclusive", "left_out").values() for name in names}
    return named - (set(spec.allow_inputs) - set(spec.ignore))


def columns_of_terms(spec: Spec) -> list[str]:
    named = spec.named_columns()
    return [*named["rules"], *named["gain"], *named["loss"]]


def unused_columns(
    spec: Spec,
    names: Sequence[str],
    rules: CellRules,
    population: Collection[str] | None,
    is_free_text: Callable[[str], bool],
) -> Callable[[str], bool]:
    """Tells the columns, of any of a job's tables, whose cells it never reads. `names`, `rules` and `is_free_text` are
    of the training table, and `population` are that table's names."""
    named, in_table = spec.named_columns(), ColumnNames(names)
    ignored = {name for wanted in named.pop("ignore") for name in in_table.matching(wanted)}
    used = [
        *(spec.features or set(names) - ignored),
        *(name for wanted in named.values() for name in wanted),
        *(name for table in spec.population_shares or () for line in table for name in line.where),
        # The model keeps those of a column's words and value labels that enough rows have, for audits.
        *(name for name, rule in rules.columns.items() if rule.words or rule.labels),
    ]
    keys, attributes = set(map(column_key, used)), set(map(column_key, [*spec.protected, *spec.monitor]))
    if population is None or attributes <= set(map(column_key, population)):
        return lambda name: column_key(name) not in keys
    # The other columns are then searched for the attribute under another name.
    texts = {column_key(name) for name in names if column_key(name) not in keys and is_free_text(name)}
    return lambda name: column_key(name) in texts


def match_columns(spec: Spec, names: Sequence[str]) -> Spec:
    """The spec with every column spelled as in the training data, after checking that no column has two roles."""
    inferred = {column_key(name) for name in spec.group_probabilities} - set(map(column_key, names))
    respelled, in_table = {}, ColumnNames(names)
    for field, wanted in spec.named_columns().items():
        among = list(names)
        if field in ("protected", "monitor"):  # an attribute that is known by probability need not be a column
            among += [name for name in wanted if column_key(name) in inferred]
        elif field == "ignore":  # one name covers the different columns that share it
            among += [name for name in wanted if namesakes(in_table.matching(name))]
        known = ColumnNames(among)
        found = [known.find(name, field=field, table=TRAINING) for name in wanted]
        if found and (columns := spec.declared()[field].columns):
            if not columns.may_repeat and (twice := repeated(found)):
                raise InputError("invalid_spec.column_twice", field=field, name=twice[0])
            respelled[field] = columns.renamed(getattr(spec, field), dict(zip(wanted, found, strict=True)).get)
    spec = spec.model_copy(update=respelled)
    _refuse_clashes(spec)
    return spec


def _refuse_clashes(spec: Spec) -> None:
    named, exclusive = spec.named_columns(), spec.named_columns("exclusive")
    for field, names in named.items():
        for other in spec.declared()[field].clashes:
            both = set(names) & set(named[other])
            # Only an input that is a number can be given a direction, but any column without a role may be freed.
            if field == "monotone" and other not in exclusive:
                both -= set(spec.freed)
            if field in ("special_values", "allow_inputs") and other == "ignore":  # they bear on a rule too
                both -= set(columns_of_terms(spec))
            if both:
                raise InputError("invalid_spec.two_roles", field=field, other=other, name=min(both))
    if spec.features and (spare := set(spec.allow_inputs) - {*spec.features, *named["rules"]}):
        raise InputError("invalid_spec.allowed_but_unlisted", field="allow_inputs", name=min(spare))
