"""The manual's commands for backups and passwords, run as they are written."""

import os
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from tests.service.api.support import predict
from tests.service.deployments import Deployment
from tests.service.helpers import applicants, finish, ids, submit, upload_applicants
from tests.service.postgres import Postgres

MANUAL = (Path(__file__).parents[3] / "docs" / "operations.md").read_text()


def run_line(start, postgres, folder, typed="", **variables):
    [line] = re.findall(rf"^{start} .*$", MANUAL, re.MULTILINE)
    variables = os.environ | variables | {"PATH": f"{postgres.binaries}:/bin"}
    # With no terminal of its own, psql reads a password from its input.
    subprocess.run(
        line, shell=True, cwd=folder, env=variables, input=typed.encode(), check=True, start_new_session=True
    )


@pytest.mark.slow
def test_a_dump_restores_models_data_and_the_queue(postgres, postgresql_deployment, store_model, tmp_path):
    client, rows = postgresql_deployment.serve(workers=0).client, applicants().test.head(5)
    queued = submit(client, **upload_applicants(client))
    client.put("/aliases/production", json={"model_id": store_model(postgresql_deployment)})

    run_line("pg_dump", postgres, tmp_path, FAIRSHIFT_DATABASE_URL=postgresql_deployment.database_url)
    with Deployment(tmp_path, postgres.new_database()) as restored:
        run_line("pg_restore", postgres, tmp_path, FAIRSHIFT_DATABASE_URL=restored.database_url)
        after = restored.serve().client
        assert predict(after, "production", rows) == predict(client, "production", rows)
        assert ids(after, "/datasets") == ids(client, "/datasets")
        finish(after, queued)


def test_the_database_password_can_be_changed(postgres, tmp_path):
    with closing(Postgres(postgres.binaries)) as guarded, Deployment(tmp_path, guarded.new_database()) as deployment:
        url, new = deployment.database_url, "n@w/pass:%41 é"
        guarded.execute("ALTER ROLE fairshift PASSWORD 'old'")
        (guarded.folder / "data" / "pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
        guarded.execute("SELECT pg_reload_conf()")

        run_line("psql", guarded, tmp_path, f"{new}\n{new}\n", FAIRSHIFT_DATABASE_URL=url, PGPASSWORD="old")

        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(url, password="old")
        command = [sys.executable, "-m", "fairshift_service", "serve"]
        server = deployment.run(command, deployment.variables(port=0, workers=0) | {"PGPASSWORD": new})
        assert server.client.get("/readyz").status_code == 200
