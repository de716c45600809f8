import httpx
import pytest

from tests.service.api.support import KEY, LIMITS, SCORING_KEY
from tests.service.deployments import PATIENCE
from tests.service.helpers import applicants


@pytest.fixture(scope="session")
def api(sqlite_client):
    return sqlite_client


@pytest.fixture(scope="session")
def model_id(sqlite_trained):
    return sqlite_trained["model_id"]


@pytest.fixture(scope="session")
def inputs(api, model_id):
    """The model's input columns by type."""
    found = {}
    for column in api.get(f"/models/{model_id}").json()["inputs"]:
        found.setdefault(column["type"], []).append(column["name"])
    return found


@pytest.fixture
def rows():
    return applicants().test.head(40)


@pytest.fixture(scope="session")
def guarded_server(sqlite_shared, api, tmp_path_factory):
    """A second server on `api`'s database, with keys and small limits."""
    temp_dir = tmp_path_factory.mktemp("uploads")
    server = sqlite_shared.serve(
        workers=0, api_keys=f"other, {KEY}", scoring_keys=SCORING_KEY, temp_dir=temp_dir, **LIMITS
    )
    server.temp_dir = temp_dir
    return server


@pytest.fixture
def guarded(guarded_server):
    headers = {"Authorization": f"Bearer {KEY}"}
    with httpx.Client(base_url=guarded_server.url, headers=headers, timeout=PATIENCE, trust_env=False) as client:
        yield client
