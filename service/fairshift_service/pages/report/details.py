"""What the model is, how it was made, and what no report can promise."""

import json
from collections.abc import Mapping
from datetime import UTC
from typing import Any

from fairshift.report import LabelValue, Report
from fairshift.report.search import SearchReport
from fairshift_service.pages.report.content import Table
from fairshift_service.pages.wording import ALGORITHMS, CRITERIA, LEARNERS

LIMITS = (
    "If selection depended on the outcome itself, or on something that no column records, neither weights nor inferred "
    "outcomes correct for it. Only outcomes from a fair sample of the declined can show how much it matters.",
    "Where the population has people unlike any training row, the model's accuracy is unknown.",
    "Outcomes are taken as true. If they were recorded with bias, the model learns that bias.",
    "One criterion was checked, for the groups named and at the model's own cut-off. "
    "Another cut-off has no verdict, and a score is not a probability.",
    "Populations change. Audit the model on new rows once it is in use.",
    "This is statistical evidence. It does not say whether a use of the model is lawful or right.",
)

_FILES = {"train": "Training file", "population": "Population file", "test": "Test file"}


def masthead(
    record: Report | SearchReport, spec: Mapping[str, Any], positive_label: LabelValue | None
) -> list[tuple[str, str]]:
    """What tells one saved page from another."""
    named = spec.get("positive_label")
    values = named if isinstance(named, list) else [positive_label]
    facts = {
        "Date": record.created_at and f"{record.created_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
        **{words: record.files.get(table) for table, words in _FILES.items()},
        "Favourable": None if positive_label is None else f"{spec['label']} = {' or '.join(map(_plain, values))}",
    }
    return [(name, value) for name, value in facts.items() if value]


def subject(spec: Mapping[str, Any]) -> str:
    """What a page is about, where it was given no name."""
    return f"{spec['label']} by {(', ' if spec.get('combine') == 'separately' else ' × ').join(spec['protected'])}"


def method(report: Report) -> str:
    return (
        f"{ALGORITHMS.get(report.algorithm, report.algorithm)}, {LEARNERS.get(report.learner, report.learner).lower()}"
    )


def details(report: Report) -> list[tuple[str, str]]:
    data, solver, criterion = report.data, report.solver, CRITERIA[report.criterion]
    spec = report.provenance.spec
    unselected = spec.get("unlabelled") == "unselected"
    unlabelled = (
        f"{data.unlabelled_rows - data.pending_rows:,}, {'taken as the unselected' if unselected else 'left out'}"
    )
    references = "; ".join(f"{column}: {_plain(value)}" for column, value in spec.get("reference", {}).items())
    paper = ". It follows the paper to the letter, for research, and does not enforce the limit."
    facts = {
        "Model": report.model_id,
        "A candidate of the search": report.search_id,
        "Method": method(report)
        + paper * report.algorithm.startswith("paper:")
        + ", with no limit enforced" * (spec.get("constrain") is False),
        "Predicts": data.label,
        "Groups": ", ".join(data.protected) + ", each alone" * (spec.get("combine") == "separately"),
        "Monitored only": ", ".join(spec.get("monitor", [])),
        "Criterion": f"{criterion.name}. {criterion.meaning}" if not references else criterion.name,
        "Reference groups": references and f"{references}. Only a gap that favours the reference is limited.",
        "Inputs": ", ".join(data.features),
        "Left out": ", ".join(data.left_out),
        "Training rows": report.train and f"{report.train.rows:,}",
        "Rows without an outcome": unlabelled if data.unlabelled_rows > data.pending_rows else None,
        "Rows of weight 0, left out": "; ".join(
            f"{rows:,} of the {_FILES[table].lower()}" for table, rows in data.weightless_rows.items()
        ),
        "Loans that are still open": f"{data.pending_rows:,}" if data.pending_rows else None,
        "The old policy's decision": _never_input(spec.get("incumbent")),
        "Approved by lot": _never_input(spec.get("random_approval")),
        "Sampling weights": _never_input(spec.get("weight")),
        "Application dates": _never_input(spec.get("time")),
        "Solver": f"{'Converged' if solver.converged else 'Did not converge'} in {solver.iterations:,} iterations and "
        f"{solver.seconds:.2f} s{'' if solver.feasible else ', without meeting its constraint'}",
    }
    return [(name, value) for name, value in facts.items() if value]


def provenance(report: Report) -> list[Table]:
    made = report.provenance
    return [
        options_table(made.spec, report.criterion),
        _entries("Data fingerprints", ["Table", "Hash"], made.data_hashes),
        _entries("Software", ["Package", "Version"], made.versions),
    ]


def options_table(spec: Mapping[str, Any], criterion: str) -> Table:
    unread = "tolerance" if criterion == "impact_ratio" else "min_ratio"  # the other criteria's limit
    options = {name: value for name, value in spec.items() if value not in (None, [], {}) and name != unread}
    return _entries("Options", ["Option", "Value"], options)


def _entries(title: str, headings: list[str], entries: Mapping[str, object]) -> Table:
    rows = [[name, _plain(value)] for name, value in entries.items()]
    return Table(title=title, headings=headings, rows=rows, label_columns=2)


def _never_input(column: str | None) -> str | None:
    return column and f"{column}, which is not an input"


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
