from functools import partial

import pytest

from tests.core.export.targets import on_onnxruntime, on_postgres, on_sqlite
from tests.service.conftest import postgres  # noqa: F401


@pytest.fixture
def run(request, target):
    """Exports a model for the test's target, and scores a frame there."""
    if target == "onnx":
        return lambda model, frame: on_onnxruntime(model.export("onnx"), frame)
    runner = on_sqlite if target == "sqlite" else partial(on_postgres, request.getfixturevalue("postgres").url())
    return lambda model, frame, **options: runner(model.export("sql", dialect=target, **options), frame)
