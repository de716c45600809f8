"""What the model is, how it was made, and what no report can promise."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from fairshift.criteria import CRITERIA
from fairshift.report import LabelValue, Report
from fairshift.report.search import SearchReport
from fairshift.spec import Rule, Share, Spec, condition_in_words
from fairshift_service.models.schemas import ModelDetail
from fairshift_service.pages.labels import LABELS
from fairshift_service.pages.report.content import Section, Table
from fairshift_service.pages.wording import ALGORITHMS, LEARNERS, formula, percent, when, within

NOT_THE_LAW = "This is statistical evidence. It does not say whether a use of the model is lawful or right."
LIMITS = (
    "If selection depended on something that no column records, only outcomes from a fair sample of the declined can "
    "correct for it.",
    "For people unlike any training row, the model's accuracy is unknown.",
    "Outcomes are taken as true. If they were recorded with bias, the model learns it.",
    "One criterion was checked, for the groups named and at the model's own cut-off.",
    "Populations change. Audit the model on new rows once it is in use.",
    NOT_THE_LAW,
)

FILES = {"train": "Training file", "population": "Population file", "test": "Test file"}
_ROLES = {
    "incumbent": "The old policy's decision",
    "random_approval": "Approved by lot",
    "approval_chance": "Chances of approval",
    "weight": "Sampling weights",
    "time": "Application dates",
    "ended": "End dates",
}

Facts = dict[str, str | None]
"""Values under their names. One that is empty is left out."""


def masthead(record: Report | SearchReport, spec: Mapping[str, Any], positive_label: LabelValue | None) -> Facts:
    """What tells one saved page from another."""
    named = spec.get("positive_label")
    values = named if isinstance(named, list) else [positive_label]
    return {
        "Date": when(record.created_at) if record.created_at else None,
        **{words: record.files.get(table) for table, words in FILES.items()},
        "Favourable": None if positive_label is None else f"{spec['label']} = {' or '.join(map(_plain, values))}",
        "Bad loans": within(spec.get("horizon")).strip(),
    }


def subject(spec: Mapping[str, Any]) -> str:
    """What a page is about, where it was given no name."""
    return f"{spec['label']} by {(', ' if spec.get('combine') == 'separately' else ' × ').join(spec['protected'])}"


def limits_section(limits: Sequence[str]) -> Section:
    return Section("limits", "What this report cannot promise", limits, gist="The limits of its evidence")


def record(report: Report) -> Section:
    tables, unfold = [facts_table(details(report)), *provenance(report)], "Show the options, data and software"
    return Section("record", "The model", tables=tables, unfold=unfold, gist="Its inputs, and how it was made")


def facts_table(facts: Facts) -> Table:
    rows = [[name, value] for name, value in facts.items() if value]
    return Table("The model", ["Fact", "Value"], rows, label_columns=2, is_open=True)


def details(report: Report) -> Facts:
    data, solver, spec, criterion = report.data, report.solver, report.provenance.spec, CRITERIA[report.criterion]
    learner = LEARNERS.get(report.learner, report.learner).lower()
    method = f"{ALGORITHMS.get(report.algorithm, report.algorithm)}, {learner}"
    if report.algorithm.startswith("paper:"):
        method += ". It follows the paper to the letter, for research, and does not enforce the limit."
    if spec.get("constrain") is False:
        method += ", with no limit enforced"
    unlabelled = data.unlabelled_rows - data.pending_rows
    taken = "taken as the unselected" if spec.get("unlabelled") == "unselected" else "left out"
    references = "; ".join(f"{column}: {_plain(value)}" for column, value in spec.get("reference", {}).items())
    return {
        "Name": report.name,
        **{words: report.files.get(table) for table, words in FILES.items()},
        "Model": report.model_id,
        "A candidate of the search": report.search_id,
        "Method": method,
        "Predicts": data.label,
        "Groups": ", ".join(data.protected) + (", each alone" if spec.get("combine") == "separately" else ""),
        "Monitored only": ", ".join(spec.get("monitor", [])),
        "Criterion": f"{criterion.title}. {criterion.meaning}" if not references else criterion.title,
        "Reference groups": references and f"{references}. Only a gap that favours the reference is limited.",
        "Inputs": ", ".join(data.features),
        "Knock-out rules": "; ".join(rule.name for rule in report.rules),
        "Approves": Spec.declared()["objective"].choices[report.money.objective] if report.money else None,
        "A good loan earns": formula(spec.get("gain")),
        "A bad loan costs": formula(spec.get("loss")),
        "Ceiling on the bad rate": spec.get("max_bad_rate") and percent(spec["max_bad_rate"]),
        "Left out": ", ".join(data.left_out),
        "Training rows": f"{report.train.rows:,}" if report.train else None,
        "Rows without an outcome": f"{unlabelled:,}, {taken}" if unlabelled > 0 else None,
        "Rows of weight 0, left out": "; ".join(
            f"{rows:,} of the {FILES[table].lower()}" for table, rows in data.weightless_rows.items()
        ),
        "Loans that are still open": f"{data.pending_rows:,}" if data.pending_rows else None,
        **{words: f"{spec[name]}, which is not an input" for name, words in _ROLES.items() if spec.get(name)},
        "The old score": spec.get("incumbent_score"),
        "Solver": f"{'Converged' if solver.converged else 'Did not converge'} in {solver.iterations:,} iterations and "
        f"{solver.seconds:.2f} s{'' if solver.feasible else ', without meeting its constraint'}",
    }


def file_details(model: ModelDetail) -> Facts:
    """For a model that has no report here."""
    return {
        "Model": model.id,
        "Stored": when(model.created_at),
        "File": model.files.get("model"),
        "The file's fingerprint": model.fingerprints.get("model"),
        "Method": f"{ALGORITHMS.get(model.algorithm, model.algorithm)}, {LEARNERS[model.learner].lower()}",
        "Predicts": model.label,
        "Groups": ", ".join(model.protected) + (", each alone" if model.combine == "separately" else ""),
        "Criterion": CRITERIA[model.criterion].title,
        "Inputs": ", ".join(model.score_inputs),
    }


def provenance(report: Report | ModelDetail) -> list[Table]:
    made = report.provenance
    return [
        options_table(made.spec, report.criterion),
        _entries("Data fingerprints", ["Table", "Hash"], made.data_hashes),
        _entries("Software", ["Package", "Version"], made.versions),
    ]


def options_table(spec: Mapping[str, Any], criterion: str) -> Table:
    other_limits = {each.limit_option for each in CRITERIA.values()} - {CRITERIA[criterion].limit_option}
    given = {**spec, **spec.get("search", {}), "search": None}
    options = {name: value for name, value in given.items() if value not in (None, [], {}) and name not in other_limits}
    rows = [[LABELS.get(name, name), _as_chosen(name, value)] for name, value in options.items()]
    return Table("Options", ["Option", "Value"], rows, label_columns=2)


def _as_chosen(name: str, value: Any) -> str:
    """A choice in the form's words. Any other value is the user's own, and stays as it is."""
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if name == "rules":
        return "; ".join(f"{each.name} ({each.in_words()})" for each in map(Rule.model_validate, value))
    if name == "population_shares":
        return " / ".join("; ".join(map(_share, map(Share.model_validate, table))) for table in value)
    if name == "learners":
        return "; ".join(_as_chosen("learner", each) for each in value)
    choices = option.choices if (option := Spec.declared().get(name)) else {}
    if isinstance(value, str) and value in choices:
        return (LEARNERS | ALGORITHMS).get(value) or LABELS.get(value, choices[value])
    return _plain(value)


def _share(line: Share) -> str:
    return f"{' and '.join(condition_in_words(*each) for each in line.where.items())}: {line.share:.15g}"


def _entries(title: str, headings: list[str], entries: Mapping[str, object]) -> Table:
    return Table(title, headings, [[name, _plain(value)] for name, value in entries.items()], label_columns=2)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
