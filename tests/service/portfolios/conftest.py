import pytest

from tests.service.portfolios.lending import stored_model


@pytest.fixture
def model_id(shared, client):
    return stored_model(shared)


@pytest.fixture
def api(sqlite_client):
    return sqlite_client


@pytest.fixture
def api_model(sqlite_shared, api):
    return stored_model(sqlite_shared)
