"""The public data through HTTP, with every figure recomputed from the answers of POST /predict."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.service.helpers import finish

SCRIPT = Path(__file__).resolve().parents[3] / "shared" / "scenarios" / "scenarios.py"
pytestmark = pytest.mark.skipif(not SCRIPT.exists(), reason="the public data is not in ../shared")
MOST_COST_OF_DIRECTIONS = 0.01  # of accuracy; it is largest for RFLearn2 on Dutch, at 0.008


def run(client, folder, tables, **options):
    spec = json.loads((folder / "spec.json").read_text())
    # All of them, as the paper has. A lender's job would leave out race and marital status.
    spec["features"] = pl.read_csv(folder / "test.csv", n_rows=1).drop(spec["label"], *spec["protected"]).columns
    files = {name: (f"{name}.csv", (folder / f"{name}.csv").read_bytes()) for name in tables}
    reply = client.post("/jobs", files=files | {"spec": (None, json.dumps(spec | options))})
    assert reply.status_code == 202, reply.text
    job = finish(client, reply.json())
    test = pl.read_csv(folder / "test.csv", infer_schema=False)
    records = test.drop(spec["label"], *spec["protected"]).to_dicts()
    answers = client.post("/predict", json={"model_id": job["model_id"], "records": records}).json()["predictions"]
    approved = np.array([str(answer) == spec["positive_label"] for answer in answers])
    groups = test[spec["protected"][0]].to_numpy()
    accuracy = (approved == (test[spec["label"]] == spec["positive_label"]).to_numpy()).mean()
    gap = np.ptp([approved[groups == group].mean() for group in set(groups)])
    report = client.get(f"/jobs/{job['id']}/report").json()
    assert (report["test"]["accuracy"], report["test"]["risk_difference"]) == pytest.approx((accuracy, gap), abs=1e-12)
    print(folder.name, report["algorithm"], f"accuracy {accuracy:.4f}, RD {gap:.4f},", report["verdict"]["status"])
    return accuracy, gap, report


@pytest.fixture
def folder(name, tmp_path):
    subprocess.run([sys.executable, SCRIPT, name, "0", tmp_path / name], check=True)
    return tmp_path / name


@pytest.mark.parametrize(("name", "floors"), [("adult-paper", (0.828, 0.812)), ("dutch-paper", (0.768, 0.745))])
@pytest.mark.slow
def test_the_papers_scenarios(sqlite_client, folder, floors):
    for tables, floor in zip((["train", "population", "test"], ["train", "test"]), floors, strict=True):
        # The floors are for the paper's problem, which holds no input's direction. The default holds them, at a cost.
        free, free_gap, _ = run(sqlite_client, folder, tables, monotone={})
        held, held_gap, _ = run(sqlite_client, folder, tables)
        assert free >= floor
        assert held >= free - MOST_COST_OF_DIRECTIONS
        assert max(free_gap, held_gap) <= 0.05


@pytest.mark.parametrize("name", ["adult-by-group"])
@pytest.mark.slow
def test_selection_on_the_group(sqlite_client, folder):
    accuracy, gap, report = run(sqlite_client, folder, ["train", "population", "test"])
    assert accuracy >= 0.825
    assert gap <= 0.05 < 0.1 < report["baselines"]["fair_on_train"]["test"]["risk_difference"]
    for declared, status in ((False, "inconclusive"), (True, "not_met")):
        assert (
            run(sqlite_client, folder, ["train", "test"], test_is_population=declared)[2]["verdict"]["status"] == status
        )
