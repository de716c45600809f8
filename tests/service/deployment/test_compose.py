"""With no Docker engine at hand, the Dockerfile's install step and the compose file's commands are run directly."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.service.deployments import PATIENCE, until
from tests.service.helpers import applicants, finish, submit, upload_applicants
from tests.service.postgres import free_port

ROOT = Path(__file__).parents[3]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
PREFIX = "/opt/fairshift"


def instructions(name):
    return re.findall(rf"^{name} (.*)$", DOCKERFILE, re.MULTILINE)


def services():
    with_defaults = re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", (ROOT / "docker-compose.yml").read_text())
    return yaml.safe_load(with_defaults)["services"]


@pytest.fixture
def image(tmp_path):
    """What the image has under PREFIX. Only the dependencies are borrowed from here, to spare their download."""
    context, prefix = tmp_path / "src", tmp_path / "opt"
    context.mkdir()
    let_in = (ROOT / ".dockerignore").read_text().split()
    for copy in instructions("COPY"):
        *sources, target = copy.split()
        for source in sources if not copy.startswith("--from") else ():
            assert f"!{source}" in let_in
            (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, context / target)
    [install] = [line for line in instructions("RUN") if "pip install" in line]
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PIP_IGNORE_INSTALLED": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    borrowed = {"PYTHONPATH": os.pathsep.join(site.getsitepackages()), "PATH": f"{Path(sys.executable).parent}:/bin"}
    command = install.replace(PREFIX, str(prefix))
    subprocess.run(command, shell=True, cwd=context, env=os.environ | offline | borrowed, check=True)
    shutil.rmtree(context)
    [packages] = prefix.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return prefix


@pytest.mark.slow
def test_the_compose_file_serves_and_trains_from_the_installed_package(image, postgres, postgresql_deployment):
    port = free_port()

    def local(text):
        text = text.replace("postgresql://fairshift@postgres:5432/fairshift", postgresql_deployment.database_url)
        text = text.replace(PREFIX, str(image)).replace("$PATH", f"{postgres.binaries}:/bin")
        text = text.replace("0.0.0.0", "127.0.0.1").replace(":8000", f":{port}")
        return {"/data": str(postgresql_deployment.data_dir), "5432": str(postgres.port)}.get(text, text)

    def start(name, command):
        variables = dict(pair.split("=") for line in instructions("ENV") for pair in line.split())
        variables = {key: local(value or "") for key, value in (variables | services()[name]["environment"]).items()}
        return postgresql_deployment.run(
            list(map(local, command)), variables | {"FAIRSHIFT_PORT": str(port), "PYTHONPATH": ""}
        )

    def healthy(name):
        return start(name, services()[name]["healthcheck"]["test"][1:]).popen.wait(PATIENCE) == 0

    assert [healthy(name) for name in ("postgres", "api", "worker")] == [True, False, False]
    entrypoint = json.loads(*instructions("ENTRYPOINT"))
    api, *workers = (start(name, entrypoint + services()[name]["command"]) for name in ("api", "worker", "worker"))

    job = finish(api.client, submit(api.client, **upload_applicants(api.client)))
    records = applicants().test.head(3).to_dicts()
    assert (
        len(api.client.post("/predict", json={"model_id": job["model_id"], "records": records}).json()["scores"]) == 3
    )
    assert api.client.get(f"/jobs/{job['id']}/report").json()["model_id"] == job["model_id"]
    until(lambda: postgresql_deployment.scalar("SELECT count(*) FROM workers") == 2, "both workers")
    hosts = ("api:8000", "elsewhere.example:8000")  # the names that another container and another site would send
    assert [api.client.get("/jobs", headers={"Host": host}).status_code for host in hosts] == [200, 403]
    assert api.client.get(f"/models/{job['model_id']}/export?format=onnx").status_code == 200
    assert healthy("api")
    assert healthy("worker")
    assert not postgresql_deployment.data_dir.exists()
    assert [process.stop() for process in (api, *workers)] == [0, 0, 0]


def test_ports_stay_on_loopback_data_in_a_volume_and_root_outside():
    ports = {name: service.get("ports") for name, service in services().items()}
    assert ports == {"postgres": None, "api": ["127.0.0.1:8000:8000"], "worker": None}
    assert services()["postgres"]["volumes"] == ["postgres:/var/lib/postgresql/data"]
    assert "container_name" not in services()["worker"]  # it would forbid --scale
    assert int(*instructions("USER")) > 0


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not installed.")
def test_docker_compose_accepts_the_file():
    subprocess.run(["docker-compose", "config", "--quiet"], cwd=ROOT, check=True)
