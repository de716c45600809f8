"""What each release stored must open in this one. `tests/fixtures/make.py` writes a release's folder."""

import gzip
import json
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest

from fairshift.model import Model
from tests.service.helpers import finish

FIXTURES = Path(__file__).parents[2] / "fixtures"
RELEASES = sorted({version("fairshift"), *(path.name for path in FIXTURES.glob("[0-9]*"))})


def unpack(release, name):
    return gzip.decompress((FIXTURES / release / f"{name}.gz").read_bytes())


def assert_keeps(now, then, where):
    """A later release may add fields, and may change none."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where} has lost {key}"
            assert_keeps(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_keeps(*pair, f"{where}[{index}]")
    else:
        assert now == (pytest.approx(then, abs=1e-9) if isinstance(then, float) else then), where


@pytest.mark.parametrize("release", RELEASES)
def test_model_files_score_as_they_did(release):
    expected = json.loads(unpack(release, "sqlite.json"))
    assert len(expected["models"]) >= 3
    for learner, then in expected["models"].items():
        scored = Model.load(FIXTURES / release / f"{learner}.fairshift").score_records(expected["records"])
        assert_keeps([scored.scores, scored.predictions], [then["scores"], then["predictions"]], learner)


@pytest.mark.parametrize("release", RELEASES)
def test_a_database_answers_as_it_did_and_its_queued_job_runs(request, release, backend, deployment):
    expected = json.loads(unpack(release, f"{backend}.json"))
    if backend == "sqlite":
        deployment.data_dir.mkdir()
        (deployment.data_dir / "fairshift.db").write_bytes(unpack(release, "sqlite.db"))
    else:
        psql = [request.getfixturevalue("postgres").binaries / "psql", "-Xq", "--set", "ON_ERROR_STOP=1"]
        subprocess.run([*psql, deployment.database_url], input=unpack(release, "postgresql.sql"), check=True)

    client = deployment.serve(workers=0).client

    for path, then in expected["replies"].items():
        assert_keeps(client.get(path).json(), then, path)
    for learner, then in expected["models"].items():
        scored = client.post("/predict", json={"model_id": then["id"], "records": expected["records"]}).json()
        assert_keeps([scored["scores"], scored["predictions"]], [then["scores"], then["predictions"]], learner)
    deployment.worker()
    finish(client, {"id": expected["queued"]})
