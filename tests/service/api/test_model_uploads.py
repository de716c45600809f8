"""A model file moves between servers, and a bad one is refused."""

import hashlib
import io
import json
import zipfile

import pytest

from fairshift import Model, RFLearn2
from tests.core.model import mutations
from tests.core.model.mutations import DESCRIBING, FIXTURES, document_of, original, rows_for, zipped
from tests.service.api.support import LIMITS, problem, records
from tests.service.helpers import applicants, ids, upload

SMALL = "0.2.0/lending-logistic"


def edited(change):
    document = document_of(original(SMALL))
    change(document)
    return zipped(json.dumps(document))


def test_an_uploaded_model_scores_as_it_did_and_is_marked(api, model_id, client):
    file, rows = api.get(f"/models/{model_id}/download").content, applicants().test
    reply = client.post("/models", files={"file": ("cards.fairshift", file)})
    moved, path = reply.json(), reply.headers["Location"]
    assert (reply.status_code, moved) == (201, client.get(path).json())
    assert (moved["uploaded"], moved["name"], moved["job_id"]) == (True, "cards.fairshift", None)
    assert moved["fingerprints"] == {"model": f"sha256:{hashlib.sha256(file).hexdigest()}"}
    assert client.get(f"{path}/download").content == file
    assert not api.get(f"/models/{model_id}").json()["uploaded"]

    there, here = (
        each.post("/predict", json={"model_id": name, "records": records(rows), "explain": True}).json()
        for each, name in ((api, model_id), (client, moved["id"]))
    )
    assert here == there | {"model_id": moved["id"]}
    assert client.post(f"{path}/audits", json={"dataset": upload(client, rows)}).status_code == 201
    assert "was uploaded" in problem(client.get(f"{path}/comparisons.csv"), 409)["detail"]
    client.delete(path).raise_for_status()


def test_the_card_and_the_page_say_who_uploaded_it(guarded, model_id, sqlite_trained):
    moved = guarded.post("/models?name=*Cards*", content=guarded.get(f"/models/{model_id}/download").content).json()
    card = guarded.get(f"/models/{moved['id']}/model-card.md").text
    assert card.startswith("# Model card: \\*Cards\\*\n")
    assert moved["fingerprints"]["model"] in card
    for text in (card, guarded.get(f"/views/models/{moved['id']}").text):
        assert f"Uploaded by {moved['actor']}" in text
        assert "report cannot be checked here" in text
    own = guarded.get(f"/models/{model_id}/model-card.md").text
    assert own == guarded.get(f"/jobs/{sqlite_trained['id']}/model-card.md").text
    guarded.delete(f"/models/{moved['id']}")


def test_every_earlier_releases_file_is_taken(api):
    for file in sorted(FIXTURES.glob("*/*.fairshift")):
        path = api.post("/models", content=file.read_bytes()).raise_for_status().headers["Location"]
        assert api.get(f"{path}/model-card.md").status_code == 200
        api.delete(path)


@pytest.mark.filterwarnings("ignore::fairshift.FairshiftWarning")
def test_an_estimators_model_is_taken(api):
    rows = applicants().train
    inputs = rows.select("income", "age").to_numpy()
    fitted = RFLearn2().fit(inputs, (rows["repaid"] == "yes").to_numpy(), sensitive_features=rows["sex"].to_numpy())
    api.delete(api.post("/models", content=fitted.model_.to_bytes()).raise_for_status().headers["Location"])


def test_a_large_file_is_read_in_a_process_of_its_own(api):
    padded = zipped(json.dumps(document_of(original(SMALL))) + " " * 3 * 2**20, zipfile.ZIP_DEFLATED)
    path = api.post("/models", content=padded).raise_for_status().headers["Location"]
    assert Model.from_bytes(api.get(f"{path}/download").content).label == Model.from_bytes(original(SMALL)).label
    api.delete(path)


def other_archive():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("loans.csv", "a,b\n1,2\n")
    return buffer.getvalue()


TOO_MUCH = LIMITS["max_upload_bytes"] + 1
BAD = {
    "empty": (bytes, 422, "another kind of file"),
    "a table": (other_archive, 422, "another kind of file"),
    "cut short": (lambda: original(SMALL)[:-100], 422, "cut short"),
    "one digit": (lambda: edited(len).replace(b'"intercept": ', b'"intercept":1'), 422, "damaged"),
    "later": (lambda: edited(lambda d: d.update(format_version=99)), 422, "Upgrade"),
    "spec": (lambda: edited(lambda d: d["provenance"]["spec"].update(combine=[])), 422, "provenance.spec.combine"),
    "nested": (lambda: zipped("[" * 10**5), 422, "damaged"),
    "large": (lambda: bytes(TOO_MUCH), 413, "3,000,000 bytes"),
    "bomb": (lambda: zipped(b" " * TOO_MUCH, zipfile.ZIP_DEFLATED), 413, "3,000,000 bytes"),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_file_is_refused_and_nothing_is_stored(guarded, fault):
    (make, status, words), before = BAD[fault], ids(guarded, "/models")
    for body in ({"content": make()}, {"files": {"file": ("model.fairshift", make())}}):
        assert words in problem(guarded.post("/models", **body), status)["detail"]
    assert ids(guarded, "/models") == before


@pytest.mark.parametrize("name", ["0.1.0/logistic", "0.2.0/lending-scorecard", "rules and money"])
def test_a_mutated_file_is_refused_or_is_listed_scored_and_shown(api, name):
    stored = 0
    for seed in range(mutations.RUNS // 2):
        data, change = mutations.with_damaged_document(original(name), f"uploaded {name} {seed}", DESCRIBING)
        if (reply := api.post("/models", content=data)).status_code != 201:
            problem(reply, 422, "invalid_model")
            continue
        path, stored = reply.headers["Location"], stored + 1
        try:
            for shown in ("/models?limit=1", f"/views{path}", f"{path}/model-card.md", f"{path}/weights"):
                assert api.get(shown).status_code == 200, (shown, change)
            body = {"model_id": reply.json()["id"], "records": rows_for(name), "explain": True}
            assert api.post("/predict", json=body).status_code in (200, 422), change
        finally:
            api.delete(path)
    assert stored > 5
