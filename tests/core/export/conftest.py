from functools import cache, partial

import pytest

from tests.core.export.mysql import MySQL, find_server
from tests.core.export.targets import on_duckdb, on_mysql, on_onnxruntime, on_postgres, on_sqlite
from tests.service.conftest import postgres  # noqa: F401
from tests.service.programs import lacking


@cache
def exported(model, target):
    return model.export("onnx") if target == "onnx" else model.export("sql", dialect=target)


@pytest.fixture(scope="session")
def mysql():
    if (program := find_server()) is None:
        lacking("Neither MariaDB nor MySQL is installed (no mariadbd or mysqld in /usr/sbin or on PATH).")
    server = MySQL(program)
    yield server
    server.close()


@pytest.fixture
def execute(request, target):
    """Runs a query in the test's database, with a frame as the table `applicants`."""
    if target == "postgres":
        return partial(on_postgres, request.getfixturevalue("postgres").url())
    if target == "mysql":
        return partial(on_mysql, request.getfixturevalue("mysql"))
    return {"sqlite": on_sqlite, "duckdb": on_duckdb, "onnx": None}[target]


@pytest.fixture
def run(target, execute):
    """Exports a model for the test's target, and scores a frame there. `types` are those of some of its columns."""
    if target == "onnx":
        return lambda model, frame: on_onnxruntime(exported(model, target), frame)

    def in_database(model, frame, types=None, **options):
        query = model.export("sql", dialect=target, **options) if options else exported(model, target)
        return execute(query, frame, types=types)

    return in_database
