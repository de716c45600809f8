"""Models that were trained on files and frames written in several ways, and later rows that mix all those ways."""

import csv
import io
import tempfile
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from fairshift import InputError, train
from fairshift.tables import ReadOptions, read_table

SPEC = {"label": "repaid", "protected": ["sex"], "tolerance": 1, "categorical": ["band", "branch"], "monotone": {}}
TRAININGS = ["plain frame", "German file", "German frame of text", "American file"]
# For each column, cells that every model takes, and cells that at least one refuses or reads in its own way.
CELLS = {
    "income": (
        ["41000", "41000.5", "41000,5", "1.041.000", "41 000", "", "NA", "4.1e4", "$41,000"],
        ["85.000", "85,000", "€ 85.000", "12%", "lots", "inf", "-999", "８５．０００"],
    ),
    "rate": (["0.05", "0,125", "7.5%", "12 %", "n/a"], ["1.125", "1,125", "7", "950%", "5,250%"]),
    "opened": (
        ["2023-03-04", "4 Mar 2023", "2023-03-04T10:30:00", "Mar-2023", "03/03/2023", ""],
        [
            "03/04/2023",
            "25/04/2023",
            "04/25/23",
            "03.04.2023",
            "31/02/2023",
            "2023-02-31",
            "31 Feb 2023",
            "2023-03-04x",
        ],
    ),
    "band": (["5%", "0.05", "10%", "0.1", "0,2", "7%", "", "None"], ["1.250", "1,250"]),
    "branch": (["007", "7", "1.10", "1.1", "A", "a ", "99"], []),
    "insured": (["1", "0", "yes", "FALSE", ""], ["maybe"]),
}


def as_csv(rows, separator=","):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), delimiter=separator, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def read(content, model=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "rows")).write_bytes(content.encode() if isinstance(content, str) else content)
        for_model = {"expect": model.inputs, "rules": model.rules} if model else {}
        return read_table(path, ReadOptions.parse(options), **for_model)


def loans(count=400):
    rng = np.random.default_rng(0)
    return [
        {
            "sex": str(rng.choice(["f", "m"])),
            "income": (income := int(rng.integers(150, 1200)) * 100),
            "rate": int(rng.integers(20, 200)) / 1000,
            "opened": (opened := date(2022, 1, 1) + timedelta(int(rng.integers(700)))),
            "band": (band := str(rng.choice(["5%", "10%", "20%"]))),
            "branch": str(rng.choice(["007", "1.10", "A"])),
            "insured": int(rng.integers(2)),
            "repaid": int(rng.random() < income / 200_000 + 0.2 * (band == "5%") + opened.month / 60),
        }
        for _ in range(count)
    ]


def written(row, *, german):
    cells = {"income": f"{row['income']:,}", "rate": f"{row['rate']:.1%}", "opened": f"{row['opened']:%m/%d/%Y}"}
    if german:
        swapped = str.maketrans(".,", ",.")
        cells = {"income": cells["income"].translate(swapped), "rate": str(row["rate"]).translate(swapped)}
        cells["opened"] = f"{row['opened']:%d/%m/%Y}"
    return row | cells


@cache
def trained_on(training, learner="logistic"):
    rows = [written(row, german="German" in training) for row in loans()]
    tables = {
        "plain frame": lambda: pl.DataFrame(loans()),
        "German file": lambda: read(as_csv(rows, ";"), decimal=",", missing="-999"),
        "German frame of text": lambda: pl.DataFrame([*rows, rows[0] | {"income": "52.000,50"}]),
        "American file": lambda: read(as_csv(rows)),
    }
    return train(SPEC | {"learner": learner}, tables[training]()).model


def later_rows(seed, count):
    """Every doubtful cell once, in a row that is otherwise sound; and `count` rows of any cells."""
    rng = np.random.default_rng(seed)

    def row(chance):
        pools = {name: odd if odd and rng.random() < chance else sound for name, (sound, odd) in CELLS.items()}
        return {"id": f"A{rng.integers(10**6)}"} | {name: str(rng.choice(pool)) for name, pool in pools.items()}

    doubtful = [row(0) | {name: cell} for name, (_, odd) in CELLS.items() for cell in odd]
    return doubtful + [row(0.15) for _ in range(count)]


def outcome(score, rows):
    """The scores, or the refusal's code, column and row."""
    try:
        return list(score(rows))
    except InputError as error:
        return error.code, error.field, error.row


def calls(model, seed, count=4):
    """Rows in random orders and splits, each with the outcome that its rows have when they come one by one."""
    rng, rows = np.random.default_rng(seed), later_rows(seed, 16)
    alone = [outcome(lambda each: model.score_records(each).scores, [row]) for row in rows]
    scored = [place for place, each in enumerate(alone) if isinstance(each, list)]
    assert 10 < len(scored) < len(rows) - 5
    chosen = [[place] for place in range(len(rows))] + [scored, scored[::-1]]
    chosen += [rng.choice(among, rng.integers(2, 9)) for among in (scored, len(rows)) for _ in range(count)]
    for places in chosen:
        refusals = [(*alone[at][:2], row) for row, at in enumerate(places, 1) if isinstance(alone[at], tuple)]
        yield [rows[at] for at in places], refusals[0] if refusals else [alone[at][0] for at in places]
