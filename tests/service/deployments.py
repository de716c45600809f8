"""Real `fairshift serve` and `fairshift worker` processes on one database."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import psutil
from sqlalchemy import text

from fairshift.processes import family, kill_family
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database

T = TypeVar("T")

# Seconds. Only a failing test waits this long; a machine that is shared five ways takes over a minute for some jobs.
PATIENCE = int(os.environ.get("TEST_PATIENCE", "300"))
ON_POSTGRESQL = {"sqlite": False, "postgresql": True}[os.environ.get("TEST_DATABASE", "sqlite")]


def until(condition: Callable[[], T | None], what: str) -> T:
    """Poll until `condition` gives something true, and return it."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Waited {PATIENCE} s in vain for {what}."
        time.sleep(0.03)
    return result


def is_gone(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def command_line(process: psutil.Process) -> str:
    """Empty once the process has ended."""
    with suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline())
    return ""


class Process:
    """One running command, with its output in a file."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str], log_path: Path) -> None:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("FAIRSHIFT_")}
        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        self._log_path = log_path
        with log_path.open("wb") as log:
            environment = {**inherited, **one_thread, **variables}
            self.popen = subprocess.Popen(command, env=environment, stdout=log, stderr=log, cwd=log_path.parent)
        self.pid = self.popen.pid

    def log(self) -> str:
        return self._log_path.read_text(errors="replace")

    def events(self, message: str) -> list[dict[str, Any]]:
        """The log records with this message."""
        records = [json.loads(line) for line in self.log().splitlines() if line.startswith("{") and line.endswith("}")]
        return [record for record in records if record["message"] == message]

    def wait_for(self, pattern: str) -> re.Match[str]:
        def found() -> re.Match[str] | None:
            ended = self.popen.poll() is not None
            match = re.search(pattern, self.log())
            assert match or not ended, f"The process ended without printing {pattern!r}:\n{self.log()}"
            return match

        return until(found, f"{pattern!r} in {self._log_path}")

    @cached_property
    def url(self) -> str:
        return self.wait_for(r"serving on (\S+)")[1]

    @cached_property
    def client(self) -> httpx.Client:
        return httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)

    def trainer(self) -> psutil.Process:
        """The child in which this process's worker trains now."""
        self.wait_for("job process started")
        return psutil.Process(self.events("job process started")[-1]["pid"])

    def family(self) -> list[psutil.Process]:
        return family(self.pid)

    def stop(self) -> int:
        """SIGTERM. Returns the exit code."""
        self.popen.terminate()
        return self.popen.wait(PATIENCE)

    def kill(self) -> None:
        """`kill -9`, of this process alone."""
        self.popen.kill()
        self.popen.wait()

    def close(self) -> None:
        if "client" in vars(self):
            self.client.close()
        if self.popen.poll() is None:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(self.pid).suspend()  # or it would replace the children that we kill
            kill_family(self.pid)
            self.popen.wait()


class Deployment:
    """A database, SQLite unless a URL is given, and the processes on it. Keywords are settings."""

    def __init__(self, folder: Path, database_url: str | None = None) -> None:
        self.folder = folder
        self.data_dir = folder / "data"
        self.database_url = database_url
        self.processes: list[Process] = []

    def serve(self, *flags: str, **settings: object) -> Process:
        """Returns at once; `url` and `client` wait for the server."""
        return self.fairshift("serve", *flags, **{"port": 0} | settings)

    def worker(self, **settings: object) -> Process:
        return self.fairshift("worker", **settings)

    def fairshift(self, *arguments: str, **settings: object) -> Process:
        return self.run([sys.executable, "-m", "fairshift_service", *arguments], self.variables(**settings))

    def variables(self, **settings: object) -> dict[str, str]:
        settings = {"data_dir": self.data_dir, "database_url": self.database_url} | settings
        return {f"FAIRSHIFT_{name.upper()}": str(value) for name, value in settings.items() if value is not None}

    def run(self, command: Sequence[str], variables: Mapping[str, str]) -> Process:
        self.processes.append(Process(command, variables, self.folder / f"process-{len(self.processes)}.log"))
        return self.processes[-1]

    @cached_property
    def database(self) -> Database:
        return Database(Settings(data_dir=self.data_dir, database_url=self.database_url).url)

    def scalar(self, query: str, **parameters: object) -> Any:
        with self.database.read() as session:
            return session.scalar(text(query), parameters)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.close()
        if "database" in vars(self):
            self.database.close()
