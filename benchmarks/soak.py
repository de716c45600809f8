"""Is any job lost, or published twice, while processes are killed at random? `python -m benchmarks.soak`

Two API processes and three workers share one database. Clients submit jobs with idempotency keys and retry as real
ones would. Every few jobs an API process, a worker or a worker's training child gets `kill -9`, and what died is
started again. Afterwards, on the quiet system, it times how soon a job starts and how soon a cancel ends its process.
"""

import hashlib
import random
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks import results
from fairshift.synthetic import loan_applicants
from tests.service.deployments import Deployment, Process, is_gone, until
from tests.service.postgres import Postgres, find_binaries, free_port

SEEDS = 5  # jobs with equal seeds must give equal model files, however often they were killed
# With the default of 3 attempts, chance alone would now and then kill one job three times and rightly fail it.
SETTINGS = {"max_attempts": 10, "access_log": False}


class Cluster:
    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self.ports = [free_port(), free_port()]
        self.apis = [self._api(port) for port in self.ports]
        self.workers = [deployment.worker(**SETTINGS) for _ in range(3)]
        self.kills: Counter[str] = Counter()
        self.finished: list[str] = []
        self.retries: list[str] = []
        self.orphans: list[psutil.Process] = []
        self._client = httpx.Client(timeout=60, trust_env=False)

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Ask either API process, until one answers."""

        def answered() -> httpx.Response | None:
            with suppress(httpx.TransportError):
                reply = self._client.request(method, f"http://127.0.0.1:{random.choice(self.ports)}{path}", **options)
                if reply.status_code != 503:
                    return reply.raise_for_status()
            self.retries.append(path)
            return None

        return until(answered, f"an answer to {path}", 600)

    def kill_at_random(self, every: int, stop: threading.Event) -> None:
        """Paced by finished jobs and not by the clock, so that a slow machine meets as many kills as a fast one."""
        chance = random.Random(0)
        while not stop.wait(random.uniform(0.1, 0.5)):
            if len(self.finished) < every * (self.kills.total() + 0.5):
                continue
            kind, api, worker = chance.choice(["api", "worker", "trainer"]), chance.randrange(2), chance.randrange(3)
            if kind == "api":
                self.apis[api].kill()
                self.apis[api] = self._api(self.ports[api])
            elif kind == "worker":
                self.orphans += self.workers[worker].family()
                self.workers[worker].kill()
                self.workers[worker] = self.deployment.worker(**SETTINGS)
            else:
                try:
                    self.workers[worker].trainer().kill()
                except psutil.NoSuchProcess:
                    continue
            self.kills[kind] += 1

    def _api(self, port: int) -> Process:
        return self.deployment.serve(workers=0, port=port, **SETTINGS)


def upload(cluster: Cluster, rows: int) -> dict[str, Any]:
    data = loan_applicants(rows=rows)
    tables = {"train": data.train, "population": data.population}
    ids = {name: cluster.call("POST", "/datasets", content=t.write_csv()).json()["id"] for name, t in tables.items()}
    return data.spec | ids


def soak(cluster: Cluster, count: int, kill_every: int) -> dict[str, Any]:
    spec = upload(cluster, 10_000)

    def run_job(number: int) -> dict[str, Any]:
        request = {"json": spec | {"seed": number % SEEDS}, "headers": {"Idempotency-Key": f"soak-{number}"}}
        job: dict[str, Any] = cluster.call("POST", "/jobs", **request).json()
        deadline = time.monotonic() + 900
        while job["status"] in ("queued", "running") and time.monotonic() < deadline:
            job = cluster.call("GET", f"/jobs/{job['id']}?wait=30").json()
        cluster.finished.append(job["id"])
        return job

    start, stop = time.monotonic(), threading.Event()
    with ThreadPoolExecutor(1) as killer, ThreadPoolExecutor(12) as clients:
        killing = killer.submit(cluster.kill_at_random, kill_every, stop)
        try:
            jobs = list(clients.map(run_job, range(count)))
        finally:
            stop.set()
        killing.result()
    seconds = time.monotonic() - start
    succeeded = [job for job in jobs if job["status"] == "succeeded"]
    models_of = partial(cluster.deployment.scalar, "SELECT count(*) FROM models WHERE job_id = :id")
    files = {
        hashlib.sha256(cluster.call("GET", f"/models/{j['model_id']}/download").content).digest() for j in succeeded
    }
    with suppress(AssertionError):
        until(lambda: all(map(is_gone, cluster.orphans)), "killed workers' children to end", 20)
    return {
        "jobs": count,
        "stored_jobs": cluster.deployment.scalar("SELECT count(*) FROM jobs"),
        "succeeded": len(succeeded),
        "with_exactly_one_model": sum(models_of(id=job["id"]) == 1 for job in jobs),
        "stored_models": cluster.deployment.scalar("SELECT count(*) FROM models"),
        "distinct_model_files": len(files),
        "jobs_by_attempts": dict(sorted(Counter(job["attempts"] for job in jobs).items())),
        "kills": dict(cluster.kills),
        "retried_requests": len(cluster.retries),
        "processes_left_behind": sum(not is_gone(process) for process in cluster.orphans),
        "seconds": round(seconds, 1),
    }


def time_start_and_cancel(cluster: Cluster, runs: int = 5) -> dict[str, Any]:
    for worker in cluster.workers[1:]:
        worker.stop()
    cluster.workers[0].wait_for("worker ready")
    spec = upload(cluster, 100_000)

    def once() -> tuple[float, float]:
        job = cluster.call("POST", "/jobs", json=spec).json()
        accepted = time.monotonic()
        stage = partial(cluster.deployment.scalar, "SELECT stage FROM jobs WHERE id = :id", id=job["id"])
        until(lambda: stage() != "queued", "the job to start")
        started = time.monotonic()
        until(lambda: stage() != "starting", "training to begin")
        trainer, asked = cluster.workers[0].trainer(), time.monotonic()
        cluster.call("POST", f"/jobs/{job['id']}/cancel")
        until(lambda: is_gone(trainer), "the training process to end")
        return started - accepted, time.monotonic() - asked

    times = zip(("start_seconds", "cancel_seconds"), zip(*(once() for _ in range(runs)), strict=True), strict=True)
    return {name: {"median": round(statistics.median(each), 3), "max": round(max(each), 3)} for name, each in times}


def main() -> None:
    parser = results.arguments(__doc__, needs_data=False)
    parser.add_argument("--jobs", type=results.at_least(1), default=200)
    parser.add_argument("--database", choices=["postgresql", "sqlite"], default="postgresql")
    parser.add_argument("--kill-every", type=results.at_least(1), default=6, metavar="JOBS")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        url = None
        if arguments.database == "postgresql":
            if (binaries := find_binaries()) is None:
                parser.error("PostgreSQL is not installed. Install it, or pass --database sqlite.")
            postgres = Postgres(binaries)
            stack.callback(postgres.close)
            url = postgres.new_database()
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = Cluster(stack.enter_context(Deployment(folder, url)))
        result = {"database": arguments.database, **soak(cluster, arguments.jobs, arguments.kill_every)}
        result |= time_start_and_cancel(cluster)
    counts = {result[name] for name in ("jobs", "stored_jobs", "succeeded", "with_exactly_one_model", "stored_models")}
    result["passed"] = (
        len(counts) == 1 and result["distinct_model_files"] <= SEEDS and not result["processes_left_behind"]
    )
    lines = [[name.replace("_", " "), str(value)] for name, value in result.items()]
    results.publish("soak", results.table(["", "measured"], lines), [result], arguments.out)
    sys.exit(0 if result["passed"] else 1)


if __name__ == "__main__":
    main()
