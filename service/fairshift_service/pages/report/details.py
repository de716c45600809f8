"""What the model is, how it was made, and what no report can promise."""

import json

from fairshift.report import Report
from fairshift_service.pages.report.content import Table
from fairshift_service.pages.wording import ALGORITHMS, CRITERIA, LEARNERS

LIMITS = (
    "If selection depended on the outcome itself, or on something that no column records, neither weights nor inferred "
    "outcomes correct for it. Only outcomes from a fair sample of the declined can show how much it matters.",
    "Where the population has people unlike any training row, the model's accuracy is unknown.",
    "Outcomes are taken as true. If they were recorded with bias, the model learns that bias.",
    "One criterion was checked, for the groups named and at the model's own cut-off of 0.5. Scores are not "
    "probabilities, and another cut-off has no verdict.",
    "Populations change. Audit the model on new rows once it is in use.",
    "This is statistical evidence. It does not say whether a use of the model is lawful or right.",
)


def method(report: Report) -> str:
    return (
        f"{ALGORITHMS.get(report.algorithm, report.algorithm)}, {LEARNERS.get(report.learner, report.learner).lower()}"
    )


def details(report: Report) -> list[tuple[str, str]]:
    data, solver, criterion = report.data, report.solver, CRITERIA[report.criterion]
    spec = report.provenance.spec
    unselected = spec.get("unlabelled") == "unselected"
    good = spec["positive_label"] if isinstance(spec.get("positive_label"), list) else [data.positive_label]
    unlabelled = (
        f"{data.unlabelled_rows - data.pending_rows:,}, {'taken as the unselected' if unselected else 'left out'}"
    )
    paper = ". It follows the paper to the letter, for research, and does not enforce the limit."
    facts = {
        "Model": report.model_id,
        "Method": method(report) + paper * report.algorithm.startswith("paper:"),
        "Predicts": f"{data.label}; the favourable value is {' or '.join(map(_plain, good))}",
        "Groups": ", ".join(data.protected),
        "Criterion": f"{criterion.name}. {criterion.meaning}",
        "Inputs": ", ".join(data.features),
        "Not usable as inputs": ", ".join(data.left_out),
        "Training rows": report.train and f"{report.train.rows:,}",
        "Rows without an outcome": unlabelled if data.unlabelled_rows > data.pending_rows else None,
        "Loans that are still open": f"{data.pending_rows:,}" if data.pending_rows else None,
        "The old policy's decision": _never_input(spec.get("incumbent")),
        "Approved by lot": _never_input(spec.get("random_approval")),
        "Solver": f"{'Converged' if solver.converged else 'Did not converge'} in {solver.iterations:,} iterations and "
        f"{solver.seconds:.2f} s{'' if solver.feasible else ', without meeting its constraint'}",
    }
    return [(name, value) for name, value in facts.items() if value]


def provenance(report: Report) -> list[Table]:
    made = report.provenance
    parts = [
        ("Options", ["Option", "Value"], {name: value for name, value in made.spec.items() if value is not None}),
        ("Data fingerprints", ["Table", "Hash"], made.data_hashes),
        ("Software", ["Package", "Version"], made.versions),
    ]
    return [
        Table(
            title=title,
            headings=headings,
            rows=[[name, _plain(value)] for name, value in entries.items()],
            label_columns=2,
        )
        for title, headings, entries in parts
    ]


def _never_input(column: str | None) -> str | None:
    return column and f"{column}, which is not an input"


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
