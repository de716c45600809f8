"""The role that a spec gives each column."""

from collections.abc import Sequence

from fairshift.errors import InputError
from fairshift.spec import ReviewOptions, Spec
from fairshift.tables import column_key, find_column, matching_columns, namesakes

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


def match_columns(spec: Spec, names: Sequence[str]) -> Spec:
    """The spec with every column spelled as in the training data, after checking that no column has two roles."""
    inferred = {column_key(name) for name in spec.group_probabilities} - set(map(column_key, names))
    respelled = {}
    for field, wanted in spec.named_columns().items():
        among = list(names)
        if field in ("protected", "monitor"):  # an attribute that is known by probability need not be a column
            among += [name for name in wanted if column_key(name) in inferred]
        elif field == "ignore":  # one name covers the different columns that share it
            among += [name for name in wanted if namesakes(matching_columns(names, name))]
        found = [find_column(among, name, field=field, table=TRAINING) for name in wanted]
        if found and (columns := spec.declared()[field].columns):
            if not columns.may_repeat and (twice := [name for name in found if found.count(name) > 1]):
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
