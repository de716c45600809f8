import gzip

import polars as pl
import pytest

from tests.service.api.support import problem
from tests.service.helpers import upload

CSV = "zip,sex,income\n02138,f,10.5\n10001,m,\n02138,f,30\n"


def test_a_data_set_is_described_listed_previewed_and_deleted(client):
    reply = client.post("/datasets", params={"name": "loans"}, content=CSV)
    dataset = reply.json()
    assert (reply.status_code, dataset["rows"], dataset["name"]) == (201, 3, "loans")
    assert dataset["columns"] == [
        {"name": "zip", "type": "category", "missing": 0, "distinct": 2},
        {"name": "sex", "type": "category", "missing": 0, "distinct": 2},
        {"name": "income", "type": "number", "missing": 1, "distinct": 2},
    ]
    address = reply.headers["location"]
    assert client.get(address).json() == dataset == client.get("/datasets").json()["items"][0]

    preview = client.get(f"{address}/preview").json()
    assert preview["rows"] == [["02138", "f", "10.5"], ["10001", "m", None], ["02138", "f", "30"]]
    assert preview["values"]["sex"] == [{"value": "f", "rows": 2}, {"value": "m", "rows": 1}]

    assert client.delete(address).status_code == 204
    problem(client.get(address), 404, "dataset_not_found")
    problem(client.delete(address), 404, "dataset_not_found")


def test_deleting_removes_the_rows_from_storage(client, shared):
    dataset = client.post("/datasets", content=CSV).json()["id"]
    chunks = "SELECT count(*) FROM dataset_chunks WHERE dataset_id = :id"
    assert shared.scalar(chunks, id=dataset) == 1
    client.delete(f"/datasets/{dataset}")
    assert shared.scalar(chunks, id=dataset) == 0


def test_a_deleted_cell_is_gone_from_sqlites_files(api, sqlite_shared):
    def is_stored():
        return any(b"Zaphod Beeblebrox" in file.read_bytes() for file in sqlite_shared.data_dir.glob("fairshift.db*"))

    dataset = api.post("/datasets", content="name,n\nZaphod Beeblebrox,1\nFord,2\n").json()["id"]
    assert is_stored()
    api.delete(f"/datasets/{dataset}")
    assert not is_stored()


@pytest.mark.parametrize(
    "sent",
    [
        {"files": {"file": ("loans.csv", CSV)}},
        {"content": gzip.compress(CSV.encode())},
        {"content": gzip.compress(CSV.encode()), "headers": {"Content-Encoding": "gzip"}},
        {
            "content": gzip.compress(CSV[:9].encode()) + gzip.compress(CSV[9:].encode()),
            "headers": {"Content-Encoding": "gzip"},
        },
        {"content": [CSV[:9].encode(), CSV[9:].encode()]},
        {"content": CSV, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
    ],
    ids=["multipart", "gzip file", "gzip encoding", "two gzip members", "chunked", "curl's default type"],
)
def test_every_way_of_sending_a_file_gives_the_same_table(api, sent):
    plain, other = (api.post("/datasets", **how).json() for how in ({"content": CSV}, sent))
    assert api.get(f"/datasets/{other['id']}/preview").json() == api.get(f"/datasets/{plain['id']}/preview").json()
    assert other["name"] == ("loans.csv" if "files" in sent else None)


def test_notes_tell_what_the_reader_decided_and_the_query_overrides_it(api):
    text = "code;sex\n1;f\n2;m\n"
    guessed = api.post("/datasets", content=text).json()
    assert "separator" in [note["option"] for note in guessed["notes"]]
    assert guessed["columns"][0]["type"] == "number"
    told = api.post("/datasets?types=code:category", content=text).json()
    assert told["columns"][0]["type"] == "category"
    named = api.post("/datasets?header=false&columns=a,b", content="1,f\n2,m\n").json()
    assert ([column["name"] for column in named["columns"]], named["rows"]) == (["a", "b"], 2)


def test_the_preview_lists_values_only_where_there_are_few(api):
    dataset = upload(api, pl.DataFrame({"n": range(200), "odd": [n % 2 for n in range(200)]}))
    preview = api.get(f"/datasets/{dataset}/preview").json()
    assert (len(preview["rows"]), list(preview["values"])) == (10, ["odd"])


def test_a_nul_in_a_cell_can_be_stored(client):
    reply = client.post("/datasets", content='[{"a": "x\\u0000y", "b": 1}, {"a": "z", "b": 2}]')
    assert reply.status_code == 201, reply.text
    assert client.get(f"{reply.headers['location']}/preview").json()["rows"][1] == ["z", "2"]


@pytest.mark.parametrize(
    ("sent", "status", "code"),
    [
        ({"content": ""}, 422, None),
        ({"content": b"%PDF-1.7\n\x00\x01"}, 422, None),
        ({"content": CSV, "params": {"seperator": ";"}}, 422, "unknown_parameter"),
        ({"content": CSV, "params": [("header", "true"), ("header", "false")]}, 422, "repeated_parameter"),
        ({"content": CSV, "params": {"separator": "ab"}}, 422, "invalid_request"),
        ({"files": {"data": ("a.csv", CSV)}}, 422, "unknown_part"),
        ({"files": [("file", ("a.csv", CSV)), ("file", ("b.csv", CSV))]}, 422, "repeated_part"),
        ({"content": CSV, "headers": {"Content-Type": "multipart/form-data"}}, 400, "invalid_multipart"),
        (
            {"content": gzip.compress(CSV.encode())[:-9], "headers": {"Content-Encoding": "gzip"}},
            400,
            "invalid_encoding",
        ),
        ({"content": CSV, "headers": {"Content-Encoding": "gzip"}}, 400, "invalid_encoding"),
        ({"content": CSV, "headers": {"Content-Encoding": "br"}}, 415, "unsupported_encoding"),
    ],
)
def test_a_bad_upload_is_refused_and_nothing_is_stored(api, sent, status, code):
    before = api.get("/datasets?limit=1").json()["items"]
    problem(api.post("/datasets", **sent), status, code)
    assert api.get("/datasets?limit=1").json()["items"] == before


def test_a_form_that_is_cut_short_is_not_taken_for_a_shorter_file(api):
    body = f'--x\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n{CSV}'
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    problem(api.post("/datasets", content=body, headers=headers), 400, "invalid_multipart")
    assert api.post("/datasets", content=f"{body}\r\n--x--\r\n", headers=headers).json()["rows"] == 3


@pytest.mark.parametrize(("encoding", "name"), [("utf-8", "søknader à.csv"), ("cp1252", "s\ufffdknader \ufffd.csv")])
def test_a_forms_file_name_may_be_in_any_encoding(api, encoding, name):
    body = f'--x\r\nContent-Disposition: form-data; name="file"; filename="søknader à.csv"\r\n\r\n{CSV}\r\n--x--\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    assert api.post("/datasets", content=body.encode(encoding), headers=headers).json()["name"] == name


def test_pages_cover_the_list_once_even_when_the_cursors_row_is_deleted(client):
    made = [client.post("/datasets", content=CSV).json()["id"] for _ in range(5)]
    first = client.get("/datasets?limit=2").json()
    client.delete(f"/datasets/{first['items'][-1]['id']}")
    second = client.get("/datasets", params={"limit": 3, "cursor": first["next_cursor"]}).json()
    assert [item["id"] for item in first["items"] + second["items"]] == made[::-1]
    assert client.get("/datasets?limit=1000").json()["next_cursor"] is None
    assert problem(client.get("/datasets?cursor=junk"), 422)["errors"][0]["field"] == "cursor"
