"""Scoring goes on without the database, and whatever cannot be kept is reported and refused."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from sqlalchemy import text

from fairshift_service.storage.database import Database
from tests.service.api.support import predict, records
from tests.service.deployments import PATIENCE, Deployment, until
from tests.service.helpers import applicants, form, ids, upload, upload_applicants
from tests.service.outages import Relay, assert_unavailable, failing_checks, fill

ROWS = applicants().test.head(5)


def score(client, name):
    return client.post("/predict", json={"model_id": name, "records": records(ROWS)})


def until_stale(client, name):
    def stale():
        reply = score(client, name).raise_for_status()
        return reply if "Fairshift-Stale" in reply.headers else None

    return until(stale, "a reply that is marked as stale")


def assert_accepts_nothing(client, spec, code):
    data = applicants()
    assert_unavailable(client.post("/datasets", content=data.train.write_csv()), code)
    assert_unavailable(client.post("/jobs", files=form(data.spec, train=data.train)), code)
    if spec:
        assert_unavailable(client.post("/jobs", json=spec), code)


def test_loaded_models_score_while_the_database_is_down(postgres, postgresql_deployment, store_model):
    servers = [postgresql_deployment.serve(workers=0, outage_scoring_seconds=seconds) for seconds in (None, 3)]
    client, brief = (server.client for server in servers)
    old, new, unused = (store_model(postgresql_deployment) for _ in range(3))
    brief.put("/aliases/production", json={"model_id": old})
    expected = predict(client, "production", ROWS)
    # The other process moves one alias and makes another, and no request tells this one.
    for alias in ("production", "challenger"):
        brief.put(f"/aliases/{alias}", json={"model_id": new})
    until(lambda: sum(e["model_id"] == new for e in servers[0].events("model ready")) == 2, "both to be noticed")
    assert predict(brief, "production", ROWS)["model_id"] == new

    postgres.crash()
    try:
        for name in ("production", "challenger", new):
            reply = until_stale(client, name).json()
            assert (reply["model_id"], reply["scores"]) == (new, expected["scores"])
            assert [warning["code"] for warning in reply["warnings"]] == ["stale_model"]
        bulk = client.post("/predict?model_id=production", content=ROWS.write_csv())
        assert pl.read_csv(bulk.content)["score"].to_list() == expected["scores"]
        assert json.loads(bulk.headers["Fairshift-Warnings"])[0]["code"] == "stale_model"
        columns = client.get("/v2/models/production").json()["inputs"]
        tensors = [each | {"shape": [5], "data": [row[each["name"]] for row in records(ROWS)]} for each in columns]
        inferred = client.post("/v2/models/production/infer", json={"inputs": tensors})
        assert json.loads(inferred.json()["parameters"]["warnings"])[0]["code"] == "stale_model"
        invoked = client.post("/invocations?model_id=production", json={"inputs": records(ROWS)})
        assert all(int(each.headers["Fairshift-Stale"]) >= 1 for each in (bulk, inferred, invoked))
        assert_unavailable(score(client, unused))
        assert_unavailable(client.get("/models/production/weights"))
        assert failing_checks(client) == {"database", "database_writable"}
        until(lambda: score(brief, "production").status_code == 503, "the stated time to pass")
    finally:
        postgres.start()

    until(lambda: "Fairshift-Stale" not in score(client, "production").headers, "a fresh reply")
    assert predict(client, "production", ROWS) == expected | {"model_id": new}


def test_a_host_that_vanishes_leaves_no_call_waiting(postgres, store_model, tmp_path):
    with closing(Relay(postgres.port)) as relay:
        url = postgres.new_database().replace(f":{postgres.port}/", f":{relay.port}/")
        with Deployment(tmp_path, url) as deployment:
            client = deployment.serve(workers=0).client
            model_id = store_model(deployment)
            predict(client, model_id, ROWS)

            relay.silent = True
            calls = [("GET", "/readyz"), ("GET", "/jobs"), ("POST", "/datasets"), ("DELETE", "/models/x")] * 12
            with ThreadPoolExecutor(48) as pool:  # a call that waited for the host would never return
                replies = pool.map(lambda call: client.request(*call, content="a,b\n1,2\n"), calls)
                assert until_stale(client, model_id).json()["model_id"] == model_id
                for reply in replies:
                    if reply.status_code != 429:
                        assert_unavailable(reply, "storage_unavailable")
                assert "fairshift_database_up 0.0" in client.get("/metrics").text

            relay.silent = False
            until(lambda: client.get("/readyz").status_code == 200, "the database to be back")
            assert ids(client, "/datasets") == []


def test_a_statement_that_is_only_slow_is_waited_for(postgres):
    database = Database(postgres.url().replace("postgresql:", "postgresql+psycopg:"))
    with closing(database), database.read() as session:
        assert session.scalar(text("SELECT 1 FROM pg_sleep(4)")) == 1


def test_a_read_only_postgresql_is_reported_and_still_read(postgres, postgresql_deployment, store_model):
    client = postgresql_deployment.serve(workers=0).client
    spec, model_id = upload_applicants(client), store_model(postgresql_deployment)
    assert failing_checks(client) == set()

    postgres.execute("ALTER SYSTEM SET default_transaction_read_only = on")
    try:
        postgres.execute("SELECT pg_reload_conf()")
        until(lambda: client.get("/readyz").status_code == 503, "the setting to act")
        assert failing_checks(client) == {"database_writable"}
        assert_accepts_nothing(client, spec, "storage_unavailable")
        assert_unavailable(client.put("/aliases/production", json={"model_id": model_id}))
        assert_unavailable(client.delete(f"/datasets/{spec['train']}"))
        assert_unavailable(client.post(f"/models/{model_id}/audits", json={"dataset": spec["population"]}))
        assert predict(client, model_id, ROWS)["warnings"] == []
        assert len(ids(client, "/datasets")) == 2
    finally:
        postgres.execute("ALTER SYSTEM RESET default_transaction_read_only")
        postgres.execute("SELECT pg_reload_conf()")

    until(lambda: client.get("/readyz").status_code == 200, "writes to be back")
    assert client.post("/jobs", json=spec).status_code == 202


def test_a_full_disk_is_reported_and_deleting_a_data_set_frees_it(cramped, small_disk):
    client = cramped.serve(workers=0).client
    noise = pl.DataFrame(np.random.default_rng(0).random((70_000, 12)))  # two chunks, and more than SQLite's reserve
    large, small = upload(client, noise), upload(client, ROWS)
    assert failing_checks(client) == set()
    cramped.database.purge()  # or SQLite's log would have room to spare

    fill(small_disk / "ballast")

    assert failing_checks(client) == {"database_writable"}
    assert_accepts_nothing(client, None, None)
    assert client.delete(f"/datasets/{large}").status_code == 204
    assert ids(client, "/datasets") == [small]
    assert cramped.scalar("SELECT count(*) FROM dataset_chunks") == 1
    again = upload(client, applicants().train)
    assert ids(client, "/datasets") == [again, small]
    if cramped.database_url.startswith("postgresql"):  # it keeps the freed pages for later data sets
        (small_disk / "ballast").unlink()
    assert failing_checks(client) == set()


def test_lost_folders_are_reported_and_nothing_is_accepted(sqlite_deployment, store_model):
    temp_dir = sqlite_deployment.folder / "temp"
    temp_dir.mkdir()
    client = sqlite_deployment.serve(workers=0, temp_dir=temp_dir).client
    spec, model_id = upload_applicants(client), store_model(sqlite_deployment)

    shutil.rmtree(temp_dir)
    assert failing_checks(client) == {"temp_dir"}
    assert_accepts_nothing(client, None, "temp_dir_unavailable")
    assert_unavailable(client.post(f"/predict?model_id={model_id}", content=ROWS.write_csv()), "temp_dir_unavailable")
    assert predict(client, model_id, ROWS)["warnings"] == []
    temp_dir.mkdir()
    assert failing_checks(client) == set()

    shutil.rmtree(sqlite_deployment.data_dir)
    assert failing_checks(client) == {"database", "database_writable"}
    assert_accepts_nothing(client, spec, "data_folder_lost")
    assert until_stale(client, model_id).json()["model_id"] == model_id
    assert not sqlite_deployment.data_dir.exists()


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_that_cannot_hold_every_text_is_refused_at_start(postgres, tmp_path, encoding):
    with Deployment(tmp_path, postgres.new_database(f"ENCODING '{encoding}' TEMPLATE template0")) as deployment:
        server = deployment.serve()
        assert server.popen.wait(PATIENCE) == 1
        assert server.log().startswith(f"Error: The database's encoding is {encoding}, and fairshift needs UTF8.")
