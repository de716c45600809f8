import os
import re
import subprocess
import sys

from fairshift_service.models.store import Models
from tests.service.api.support import download, problem
from tests.service.helpers import applicants, upload

# What schemathesis may not expect here: the schema cannot say which files or column names are usable, and says less
# than the service accepts (a JSON body with ?model_id= may be a file).
SKIPPED_CHECKS = "positive_data_acceptance,negative_data_rejection"


def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_schema(api, model_id, sqlite_deployment):
    """A short seeded run. Set SCHEMATHESIS_OPTIONS, such as to `--max-time 600`, for a long one."""
    server = sqlite_deployment.serve(workers=0)
    dataset = upload(server.client, applicants().test.head(300))
    with sqlite_deployment.database.write() as session:
        own_model = Models(sqlite_deployment.database).add(session, download(api, model_id), None)
    for alias in ("production", "keeps-the-model"):
        server.client.put(f"/aliases/{alias}", json={"model_id": own_model})
    (sqlite_deployment.folder / "schemathesis.toml").write_text(f"""
        parameters = {{ "query.wait" = 0 }}  # no worker runs
        [[operations]]
        include-method = ["GET", "POST"]
        parameters = {{ "path.model_id" = "{own_model}", "path.name" = "production", "path.dataset_id" = "{dataset}" }}
    """)
    options = os.environ.get("SCHEMATHESIS_OPTIONS", "--seed 0 --max-examples 8 --phases examples,fuzzing")
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options.split()]
    command += ["--checks", "all", "--exclude-checks", SKIPPED_CHECKS, "--suppress-health-check", "all"]
    run = subprocess.run(command, cwd=sqlite_deployment.folder, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    assert len(server.events("request")) > 150
    assert not server.events("the request failed")


def test_every_error_reply_is_documented_as_a_problem(api):
    document = api.get("/openapi.json").json()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            for status, reply in operation["responses"].items():
                assert status < "400" or list(reply["content"]) == ["application/problem+json"], (method, path, status)
    assert set(re.findall(r"#/components/schemas/([\w-]+)", str(document))) <= set(document["components"]["schemas"])


def test_the_example_of_a_prediction_works_on_the_demos_model(api, model_id):
    body = api.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]
    (example,) = body["content"]["application/json"]["schema"]["examples"]
    assert api.post("/predict", json=example | {"model_id": model_id}).json()["warnings"] == []


def test_the_docs_page_fetches_nothing_from_elsewhere(api):
    page = api.get("/docs").text
    assert "://" not in page
    assets = re.findall(r'(?:src|href)="(docs/[^"]+)"', page)
    assert [api.get(f"/{asset}").status_code for asset in assets] == [200, 200]
    problem(api.get("/docs/__init__.py"), 422)
