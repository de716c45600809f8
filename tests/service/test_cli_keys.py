"""`fairshift keys` and `fairshift upload`, against a real service."""

import json
import sys

import pytest

from fairshift_service import cli
from tests.core.model.mutations import FIXTURES
from tests.service.api.support import bearer


def test_keys_are_made_listed_and_revoked_and_a_model_is_uploaded(sqlite_deployment, monkeypatch, capsys):
    server = sqlite_deployment.serve(workers=0)
    monkeypatch.setenv("FAIRSHIFT_URL", server.url)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["fairshift", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        output = capsys.readouterr()
        assert ending.value.code == status, output.err
        return output.err if status else output.out.strip()

    admin = run("keys", "platform", "--role", "admin")
    assert "Send a valid API key" in run("keys", status=1)
    monkeypatch.setenv("FAIRSHIFT_API_KEY", admin)
    developer = json.loads(run("keys", "modelling", "--role", "developer", "--json"))["key"]

    model_id = run("upload", FIXTURES / "0.2.0" / "logistic.fairshift", "--api-key", developer)
    model = server.client.get(f"/models/{model_id}", headers=bearer(developer)).json()
    assert (model["name"], model["actor"]) == ("logistic.fairshift", "modelling")
    assert "another kind of file" in run("upload", __file__, status=1)

    run("keys", "modelling", "--revoke")
    assert server.client.get("/models", headers=bearer(developer)).status_code == 401
    assert ["(revoked " in line for line in run("keys").splitlines()] == [True, False]
    assert "There is no key 'nobody'" in run("keys", "nobody", "--revoke", status=1)
    for arguments in (["modelling"], ["--revoke"], ["modelling", "--revoke", "--role", "admin"]):
        assert "either --role or --revoke" in run("keys", *arguments, status=1)
