import asyncio
import threading
import time

import pytest

from fairshift_service.errors import NotFound
from fairshift_service.models import cache
from fairshift_service.models.store import Models
from tests.service.api.support import copy_model, download, predict, problem, records
from tests.service.helpers import applicants


def test_a_model_tells_its_inputs_weights_and_origin(client, trained):
    model = client.get(f"/models/{trained['model_id']}").json()
    report = client.get(f"/jobs/{trained['id']}/report").json()
    assert model["job_id"] == trained["id"]
    assert [column["name"] for column in model["inputs"]] == report["data"]["features"]
    assert model["certificate"] == report["certificate"]
    assert model["provenance"]["data_hashes"]["train"] == report["provenance"]["data_hashes"]["train"]
    assert model["id"] in [item["id"] for item in client.get("/models").json()["items"]]

    weights = client.get(f"/models/{model['id']}/weights").json()
    assert {item["column"] for item in weights["coefficients"]} == set(report["data"]["features"])
    assert sum(cell["rows"] for cell in weights["cells"]) == applicants().train.height
    assert all(cell["low"] <= cell["weight"] <= cell["high"] for cell in weights["cells"])


def test_the_downloaded_file_scores_as_the_service_does(client, trained, rows):
    scored = download(client, trained["model_id"]).score(rows)
    served = predict(client, trained["model_id"], rows)
    assert (scored.predictions, scored.scores) == (served["predictions"], served["scores"])


def test_an_alias_is_promoted_rolled_back_and_holds_its_model(client, shared, trained, rows):
    old, new = (copy_model(shared, trained["model_id"]) for _ in range(2))
    assert client.put("/aliases/live", json={"model_id": old}).json()["previous_model_id"] is None
    assert predict(client, "live", rows)["model_id"] == old

    for _ in range(2):  # a repeated call must not lose the way back
        assert client.put("/aliases/live", json={"model_id": new}).json()["previous_model_id"] == old
    assert predict(client, "live", rows)["model_id"] == new
    assert client.get("/models/live").json()["aliases"] == ["live"]
    assert client.get("/aliases/live").json() in client.get("/aliases").json()["items"]
    for path in ("weights", "download", "audits"):
        assert client.get(f"/models/live/{path}").content == client.get(f"/models/{new}/{path}").content
    assert "live" in problem(client.delete(f"/models/{new}"), 409, "model_in_use")["detail"]

    assert client.delete("/aliases/live").status_code == 204
    problem(client.post("/predict", json={"model_id": "live", "records": records(rows)}), 404, "model_not_found")
    assert client.delete(f"/models/{new}").status_code == 204
    problem(client.post("/predict", json={"model_id": new, "records": records(rows)}), 404, "model_not_found")


def test_a_bad_alias_is_refused(api, model_id):
    problem(api.put("/aliases/a", json={"model_id": "nothing"}), 404, "model_not_found")
    problem(api.put("/aliases/a b", json={"model_id": model_id}), 422)
    problem(api.put(f"/aliases/{model_id}", json={"model_id": model_id}), 422, "invalid_alias")
    assert problem(api.put("/aliases/a", json={"model_id": model_id, "x": 1}), 422)["errors"][0]["field"] == "x"
    problem(api.get("/aliases/a"), 404, "alias_not_found")


def test_another_process_follows_a_moved_alias_and_a_deletion_within_two_seconds(
    api, guarded, sqlite_shared, model_id, rows
):
    doomed, model_id = (copy_model(sqlite_shared, model_id) for _ in range(2))
    api.put("/aliases/shared", json={"model_id": doomed})
    assert predict(guarded, "shared", rows)["model_id"] == predict(guarded, doomed, rows)["model_id"] == doomed
    api.put("/aliases/shared", json={"model_id": model_id})
    assert api.delete(f"/models/{doomed}").status_code == 204
    time.sleep(2)
    assert predict(guarded, "shared", rows)["model_id"] == model_id
    problem(guarded.post("/predict", json={"model_id": doomed, "records": records(rows)}), 404)
    api.delete("/aliases/shared")


class WatchedModels(Models):
    """Counts its reads, and can hold a look-up after it has read its answer."""

    def __init__(self, database):
        super().__init__(database)
        self.lookups = self.loads = 0
        self.has_read, self.go_on = threading.Event(), threading.Event()
        self.go_on.set()

    def resolve(self, name):
        self.lookups += 1
        found = super().resolve(name)
        self.has_read.set()
        self.go_on.wait()
        return found

    def file(self, model_id):
        self.loads += 1
        return super().file(model_id)


def test_the_cache_loads_once_and_forgets_the_least_recent(sqlite_shared, model_id):
    models, other = WatchedModels(sqlite_shared.database), copy_model(sqlite_shared, model_id)

    async def use():
        loaded = cache.ModelCache(models, size=1)
        await asyncio.gather(*(loaded.get(model_id) for _ in range(20)))
        assert (models.lookups, models.loads) == (1, 1)
        loaded.invalidate()
        await loaded.get(model_id)
        assert (models.lookups, models.loads) == (2, 1)
        await loaded.get(other)
        await loaded.get(model_id)
        assert models.loads == 3

    asyncio.run(use())


def test_a_look_up_from_before_a_deletion_does_not_bring_the_model_back(sqlite_shared, model_id):
    models, doomed = WatchedModels(sqlite_shared.database), copy_model(sqlite_shared, model_id)

    async def use():
        loaded = cache.ModelCache(models, size=4)
        await loaded.get(doomed)
        loaded.invalidate()
        models.has_read.clear()
        models.go_on.clear()
        early = asyncio.create_task(loaded.get(doomed))
        await asyncio.to_thread(models.has_read.wait)
        models.delete(doomed)
        loaded.invalidate()
        models.go_on.set()
        await early
        with pytest.raises(NotFound):
            await loaded.get(doomed)

    asyncio.run(use())
