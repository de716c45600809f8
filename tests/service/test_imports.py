"""What an import really loads. import-linter reads the source, and misses what an `__init__` or a library adds."""

import subprocess
import sys

FEATURES = {
    f"fairshift_service.{name}"
    for name in ("audits", "datasets", "jobs", "keys", "models", "pages", "portfolios", "scoring", "searches")
}
EVERY_WEB_MODULE = """
import importlib, pkgutil, fairshift_service.web as web
for module in pkgutil.walk_packages(web.__path__, "fairshift_service.web."):
    importlib.import_module(module.name)
"""


def modules_after(code):
    command = [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_the_client_loads_no_server_code_sql_or_scipy():
    loaded = modules_after("import fairshift_service.client")
    libraries = {"sqlalchemy", "scipy", "sklearn", "fastapi", "starlette", "uvicorn", "dbos", "alembic", "matplotlib"}
    assert not libraries & loaded
    inside = {name for name in loaded - FEATURES if name.startswith("fairshift_service.")}
    assert {name.split(".")[1] for name in inside if not name.endswith(".schemas")} == {"client"}


def test_web_loads_no_feature():
    loaded = modules_after(EVERY_WEB_MODULE)
    assert "fairshift_service.web.routing" in loaded
    assert not FEATURES & loaded
