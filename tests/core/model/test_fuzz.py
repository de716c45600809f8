"""A mutated model file is refused, or else works. Set FUZZ_RUNS for a longer run."""

import json
import math
import zipfile
from contextlib import suppress

import polars as pl
import pytest

from fairshift import InputError, Model
from fairshift.errors import LimitError
from fairshift.policy.file import checked_size
from tests.core.model import mutations
from tests.core.model.mutations import ORIGINALS, RUNS, document_of, original, rows_for, zipped


def use(model, rows, *, exports):
    """A changed name or type may make it refuse these rows, in words. Anything else is a fault."""
    for score in (
        lambda: model.score_records(rows[:1]),
        lambda: model.score_records(rows, explain=True),
        lambda: model.score(pl.DataFrame(rows)),
    ):
        with suppress(InputError):
            scored = score()
            assert all(0 <= each <= 1 for each in (*scored.scores, *(scored.risks or ())))
            assert all(math.isfinite(each.margin) for each in scored.reasons or ())
    model.points_table()
    for format in ("sql", "onnx", "scorecard") if exports else ():
        with suppress(InputError):
            assert model.export(format)


@pytest.mark.parametrize("name", ORIGINALS)
def test_a_changed_byte_is_refused_or_changes_nothing(name):
    whole, refused = Model.from_bytes(original(name)).document, 0
    for seed in range(2 * RUNS):
        try:
            assert Model.from_bytes(mutations.with_damaged_bytes(original(name), seed)).document == whole, seed
        except InputError as error:
            refused += error.code == "invalid_model"
    assert refused > RUNS


@pytest.mark.parametrize("name", ORIGINALS)
def test_a_changed_document_is_refused_or_scores_and_exports(name):
    assert len(Model.from_bytes(original(name)).score(rows_for(name)).scores) == 2
    loaded, faults = 0, []
    for seed in range(RUNS):
        data, change = mutations.with_damaged_document(original(name), f"{name} {seed}")
        try:
            model = Model.from_bytes(data)
        except InputError:
            continue
        except Exception as error:
            faults.append(f"{change}: {error!r}")
            continue
        loaded += 1
        try:
            use(model, rows_for(name), exports=loaded % 4 == 0)  # which take far the longest
        except Exception as error:
            faults.append(f"{change}: {error!r}")
    assert not faults
    assert RUNS / 10 < loaded < RUNS * 0.9


@pytest.mark.parametrize("path", ["cut_off", "terms", "hurdle", "terms.rules", "columns.center"])
def test_a_lost_field_does_not_fall_back_on_its_default(path):
    document = document_of(original("rules and money"))
    *outer, field = path.split(".")
    del {"": document, "terms": document["terms"], "columns": document["columns"][0]}["".join(outer)][field]
    with pytest.raises(InputError, match=f"{path} is wrong"):
        Model.from_bytes(zipped(json.dumps(document)))


def test_a_bomb_is_refused_by_what_it_declares_and_is_not_expanded_past_a_false_size():
    bomb = zipped(b"[" + b"0," * 2**20 + b"0]", zipfile.ZIP_DEFLATED)
    with pytest.raises(LimitError, match="1,000,000 bytes"):
        checked_size(bomb, 10**6, 10**7)
    with pytest.raises(LimitError, match="1,000,000 values"):
        checked_size(bomb, 10**7, 10**6)
    assert checked_size(bomb, 10**7, 10**7) == 2**21 + 3
    lying = bomb.replace((2**21 + 3).to_bytes(4, "little"), (100).to_bytes(4, "little"))
    with pytest.raises(InputError, match="damaged"):
        checked_size(lying, 10**6, 10**6)
