"""What the forms call each option. Messages give an option's name in backticks, and a page shows its label."""

import re

from fairshift.alternatives.options import SearchOptions
from fairshift.audit_spec import DecisionAuditSpec
from fairshift.criteria import CRITERIA
from fairshift.spec import Spec

_OPTIONS = {name: each for spec in (DecisionAuditSpec, Spec, SearchOptions) for name, each in spec.declared().items()}
_FILES = {"train": "Training file", "population": "Population file", "test": "Test file"}
_READ_OPTIONS = {
    "format": "Format",
    "separator": "Separator",
    "decimal": "Decimal mark",
    "date_order": "Dates",
    "header": "First row",
    "merge_spellings": "“Male” and “male”",
    "keep_empty": "Empty rows",
    "encoding": "Encoding",
    "sheet": "Sheet",
    "skip_rows": "Lines above the table",
    "skip_after_header": "Rows under the header",
    "skip_footer": "Rows below the table",
    "columns": "Column names",
    "missing": "Also means missing",
    "words": "Words among numbers",
    "types": "Read as",
}
_OF_PORTFOLIOS = {"max_loans": "Most loans", "requires_review": "Require a review"}
# Values that the forms offer in other words than the option's own.
_VALUES = {
    "unselected": "This file holds everyone",
    "drop": "Leave them out",
    "rflearn1": "RFLearn1",
    "rflearn2": "RFLearn2",
}
# A remedy has a rule as a spec would, which a reader of pages has no use for.
_RULE_TO_PASTE = re.compile(r'\{"name": .*?\}(?= to `rules`)')

LABELS = {
    **{value: label for each in _OPTIONS.values() for value, label in each.choices.items()},
    **{name: criterion.title for name, criterion in CRITERIA.items()},
    **_VALUES,
    **_FILES,
    **_READ_OPTIONS,
    **_OF_PORTFOLIOS,
    **{name: each.title for name, each in _OPTIONS.items()},
}


def in_form_words(text: str) -> str:
    text = _RULE_TO_PASTE.sub("it", text)
    return re.sub(r"`(\w+)`", lambda name: f"“{LABELS[name[1]]}”" if name[1] in LABELS else name[0], text)
