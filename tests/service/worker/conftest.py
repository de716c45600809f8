import pytest

from tests.service.helpers import finish, submit, upload_applicants
from tests.service.midjob import ROWS, model_file


@pytest.fixture(scope="session")
def undisturbed(sqlite_client):
    """The model file of the job that these tests disturb."""
    job = submit(sqlite_client, **upload_applicants(sqlite_client, ROWS))
    return model_file(sqlite_client, finish(sqlite_client, job))
