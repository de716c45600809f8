import json
import socket
from contextlib import contextmanager

from fairshift.model import Model
from fairshift_service.models.store import Models, add_model
from tests.service.deployments import PATIENCE

KEY = "full-key-4f1b"
SCORING_KEY = "scoring-key-9c2e"
LIMITS = {
    "max_upload_bytes": 3_000_000,
    "max_json_bytes": 2_000_000,
    "max_rows": 3_000,
    "max_columns": 30,
    "max_records": 50,
    "max_uploads": 2,
}


def problem(reply, status, code=None):
    """Check that the reply is a whole problem document with this status, and return it."""
    assert reply.status_code == status, reply.text[:500]
    assert reply.headers["content-type"] == "application/problem+json"
    document = reply.json()
    assert document["status"] == status
    assert document["title"]
    assert document["detail"]
    assert document["request_id"] == reply.headers["x-request-id"]
    assert code in (None, document["code"]), document
    return document


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def new_key(client, name, role, admin=KEY):
    """The headers that send a new stored key. It locks every server on that database, so never use a shared one."""
    reply = client.post("/keys", json={"name": name, "role": role}, headers=bearer(admin))
    assert reply.status_code == 201, reply.text
    return bearer(reply.json()["key"])


def records(frame):
    return json.loads(frame.write_json())


def predict(client, model_id, frame, **options):
    reply = client.post("/predict", json={"model_id": model_id, "records": records(frame), **options})
    assert reply.status_code == 200, reply.text
    return reply.json()


def download(client, model_id):
    return Model.from_bytes(client.get(f"/models/{model_id}/download").content)


def copy_model(deployment, model_id):
    """A further model that a test may delete, without the seconds that training one takes."""
    models = Models(deployment.database)
    model = Model.from_bytes(models.file(model_id))
    with deployment.database.write() as session:
        return add_model(session, model, None)


@contextmanager
def unfinished_post(client, path, length, start=b""):
    """A connection to the test's own server, on which a body has been announced but not sent in full."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\nContent-Length: {length}\r\n\r\n"
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=PATIENCE) as connection:
        connection.sendall(head.encode() + start)
        yield connection
