"""Real servers with real workers, on SQLite and on PostgreSQL.

`client` is shared by all tests, so its lists hold their objects too. `deployment` is a fresh database, for tests that
need their own settings or that stop processes. The `sqlite_` twins are for tests to which the database is irrelevant.
`TEST_DATABASE=postgresql` puts the shared twin on PostgreSQL too, for a run of the browser tests.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from fairshift.model import Model
from fairshift_service.models.store import add_model
from tests.service.deployments import ON_POSTGRESQL, Deployment
from tests.service.helpers import applicants, finish, submit, upload, upload_applicants
from tests.service.postgres import Postgres, find_binaries
from tests.service.programs import lacking


@pytest.fixture(scope="session")
def postgres():
    if (binaries := find_binaries()) is None:
        lacking("PostgreSQL is not installed (no initdb in /usr/lib/postgresql or on PATH).")
    server = Postgres(binaries)
    yield server
    server.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def backend(request):
    return request.param


@pytest.fixture
def deployment(request, backend):
    return request.getfixturevalue(f"{backend}_deployment")


@pytest.fixture
def sqlite_deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("sqlite")) as fresh:
        yield fresh


@pytest.fixture
def postgresql_deployment(tmp_path_factory, postgres):
    with Deployment(tmp_path_factory.mktemp("postgresql"), postgres.new_database()) as fresh:
        yield fresh


@pytest.fixture
def small_disk():
    folder = Path(tempfile.mkdtemp(prefix="fairshift-disk-"))
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        folder.rmdir()
        pytest.skip("A full disk needs the right to mount a small tmpfs.")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)
    folder.rmdir()


@pytest.fixture
def cramped(request, backend, small_disk, tmp_path):
    """A deployment whose tables lie on the small disk."""
    if backend == "sqlite":
        with Deployment(tmp_path, f"sqlite:///{small_disk}/fairshift.db") as deployment:
            yield deployment
        return
    postgres = request.getfixturevalue("postgres")
    (small_disk / "tables").mkdir()
    postgres.give(small_disk / "tables")
    postgres.execute(f"CREATE TABLESPACE small LOCATION '{small_disk}/tables'")
    url = postgres.new_database("TABLESPACE small")
    with Deployment(tmp_path, url) as deployment:
        yield deployment
    postgres.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
    postgres.execute("DROP TABLESPACE small")


@pytest.fixture(scope="session")
def sqlite_shared(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").new_database() if ON_POSTGRESQL else None
    with Deployment(tmp_path_factory.mktemp("shared-sqlite"), url) as deployment:
        deployment.serve()
        yield deployment


@pytest.fixture(scope="session")
def postgresql_shared(tmp_path_factory, postgres):
    with Deployment(tmp_path_factory.mktemp("shared-postgresql"), postgres.new_database()) as deployment:
        deployment.serve()
        yield deployment


@pytest.fixture
def shared(request, backend):
    """The deployment behind `client`."""
    return request.getfixturevalue(f"{backend}_shared")


@pytest.fixture
def server(shared):
    """The process behind `client`."""
    return shared.processes[0]


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture(scope="session")
def sqlite_client(sqlite_shared):
    return sqlite_shared.processes[0].client


@pytest.fixture(scope="session")
def sqlite_trained(sqlite_client):
    return _train(sqlite_client)


@pytest.fixture(scope="session")
def postgresql_trained(postgresql_shared):
    return _train(postgresql_shared.processes[0].client)


@pytest.fixture
def trained(request, backend):
    """A finished RFLearn1 job on `applicants()`, on `client`'s server. It is shared, so delete nothing of it."""
    return request.getfixturevalue(f"{backend}_trained")


@pytest.fixture(scope="session")
def store_model(sqlite_client, sqlite_trained):
    """Puts the model of `trained` into a migrated deployment and gives its id, which spares a worker and a job."""
    model = Model.from_bytes(sqlite_client.get(f"/models/{sqlite_trained['model_id']}/download").content)

    def store(deployment):
        with deployment.database.write() as session:
            return add_model(session, model, None)

    return store


def _train(client):
    spec = upload_applicants(client) | {"test": upload(client, applicants().test), "test_is_population": True}
    return finish(client, submit(client, **spec))
