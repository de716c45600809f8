"""Seeded damage to model files: to the archive's bytes, and to the document in an archive that is itself sound."""

import io
import json
import os
import random
import zipfile
from functools import cache
from pathlib import Path

from fairshift import Model

RUNS = int(os.environ.get("FUZZ_RUNS", "60"))
FIXTURES = Path(__file__).parents[2] / "fixtures"
ORIGINALS = [
    "0.1.0/logistic",
    "0.2.0/mlp",
    "0.2.0/lending-logistic",
    "0.2.0/lending-scorecard",
    "0.2.0/lending-trees",
    "rules and money",
]
NUMBERS = [0, -1, 1, 2, 0.5, -0.5, 1e-320, 1e-9, 1e6, 1e18, -1e18, 1e49, 1e308, -1e308, 2**31, 2**63, -(2**63)]
TEXTS = ["", " ", "\0", "x" * 300, "'\"<b>\n", "number", "category", "date", "1", "nan", "2024-02-30"]
OTHERS = [None, True, [], {}, [[]], [None], {"x": 1}]
# Each test aims about half of its changes at the parts that it uses.
DECIDING = ["columns", "scorer", "terms", "risk", "rules", "hurdle"]
DESCRIBING = ["verdict", "provenance", "terms", "classes", "warnings"]


@cache
def original(name):
    if name in ORIGINALS[:-1]:
        return (FIXTURES / f"{name}.fairshift").read_bytes()
    from tests.core.policy.lending import ROWS, WHOLE, fitted

    return fitted(WHOLE, ROWS.head(3_000)).to_bytes()


@cache
def rows_for(name):
    """A plain record, and one with a blank or an unseen value in each input of the score."""
    model = Model.from_bytes(original(name))
    usual = {"number": 3, "date": "2024-03-01"}
    plain = {each.name: each.categories[0] if each.categories else usual[each.type] for each in model.inputs}
    odd = {each.name: "unseen" if each.categories else None for each in model.encoder.columns}
    return [plain, plain | odd | {each.name: plain[each.name] for each in model.document.terms.columns}]


def document_of(data):
    return json.loads(zipfile.ZipFile(io.BytesIO(data)).read("model.json"))


def zipped(text, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        archive.writestr("model.json", text)
    return buffer.getvalue()


def with_damaged_bytes(data, seed):
    rng, data = random.Random(seed), bytearray(data)
    # The archive's own records are at its two ends.
    place = rng.choice([rng.randrange(len(data)), rng.randrange(60), len(data) - 1 - rng.randrange(90)])
    match rng.randrange(4):
        case 0:
            del data[place:]
        case 1:
            data[place] ^= 1 << rng.randrange(8)
        case 2:
            data[place : place + 4] = rng.choice([bytes(4), b"\xff" * 4, rng.randbytes(4)])
        case 3:
            data[place : place + rng.randrange(9)] = rng.randbytes(rng.randrange(9))
    return bytes(data)


def with_damaged_document(data, seed, aim=DECIDING):
    """The file, and the change in words."""
    rng, document = random.Random(seed), document_of(data)
    holder, path = document, [rng.choice([*document, *(name for name in aim * 5 if document.get(name))])]
    while isinstance(value := holder[path[-1]], dict | list) and value and rng.random() < 0.85:
        holder = value
        path.append(rng.choice(list(value)) if isinstance(value, dict) else rng.randrange(len(value)))
    if rng.random() < 0.15:
        del holder[path[-1]]
        return zipped(json.dumps(document)), f"{path} deleted"
    if isinstance(value, list) and value:
        alike = [value[::-1], value * 2, value[:1], value[1:], [value[0]] * len(value)]
    elif isinstance(value, bool):
        alike = [not value]
    elif isinstance(value, int | float):
        alike = [*NUMBERS, -value, value + 1, value * 1000]
    else:
        alike = [*TEXTS, *(column["name"] for column in document["columns"][:2])]
    holder[path[-1]] = changed = rng.choice(alike if rng.random() < 0.8 else NUMBERS + TEXTS + OTHERS)
    return zipped(json.dumps(document)), f"{path} = {str(changed)[:80]}"
