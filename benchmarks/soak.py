"""Is any job lost, or published twice, while processes are killed at random? `python -m benchmarks.soak`

Two API processes and three workers share one database. Clients submit training jobs, with a search and two audits in
every twenty, under idempotency keys, and retry as real ones would. Every few jobs an API process, a worker or a
worker's child gets `kill -9`, and what died is started again. Afterwards, on the quiet system, it times how soon a job
starts and how soon a cancel ends its process.
"""

import argparse
import hashlib
import json
import random
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import psutil
from sqlalchemy import text

from benchmarks import results
from fairshift.synthetic import loan_applicants
from tests.service.deployments import Deployment, Process, is_gone, until
from tests.service.postgres import Postgres, find_binaries, free_port

SEEDS = 5  # jobs with equal seeds must give equal model files, however often they were killed
ROUND = ["jobs"] * 20
ROUND[2], ROUND[4], ROUND[14] = "searches", "audits", "audits"
SEARCH = {"learners": ["logistic"], "limits": [0.05, 0.03], "drop_features": 0}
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

        return until(answered, f"an answer to {path}")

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

    def run(number: int, collection: str, path: str, body: dict[str, Any]) -> dict[str, Any]:
        headers = {"Idempotency-Key": f"soak-{number}", "Prefer": "respond-async"}
        work: dict[str, Any] = cluster.call("POST", path, json=body, headers=headers).json()
        deadline = time.monotonic() + 900
        while work["status"] in ("queued", "running") and time.monotonic() < deadline:
            work = cluster.call("GET", f"/{collection}/{work['id']}?wait=30").json()
        cluster.finished.append(work["id"])
        return work

    def run_number(number: int) -> dict[str, Any]:
        kind = kinds[number]
        if kind == "audits":
            return run(number, "jobs", f"/models/{first['model_id']}/audits", {"dataset": spec["population"]})
        varied = {"search": SEARCH} if kind == "searches" else {"seed": number % SEEDS}
        return run(number, kind, f"/{kind}", spec | varied)

    kinds = [ROUND[number % len(ROUND)] for number in range(count)]
    start, stop = time.monotonic(), threading.Event()
    first = run_number(0)  # the audits need a model
    with ThreadPoolExecutor(1) as killer, ThreadPoolExecutor(12) as clients:
        killing = killer.submit(cluster.kill_at_random, kill_every, stop)
        try:
            ended = [first, *clients.map(run_number, range(1, count))]
        finally:
            stop.set()
        killing.result()
    seconds = time.monotonic() - start
    with suppress(AssertionError):
        until(lambda: all(map(is_gone, cluster.orphans)), "killed workers' children to end")
    by_kind = {kind: [work for work, its in zip(ended, kinds, strict=True) if its == kind] for kind in ROUND}
    succeeded = {kind: [work for work in works if work["status"] == "succeeded"] for kind, works in by_kind.items()}
    with cluster.deployment.database.read() as session:
        attempts = Counter(session.scalars(text("SELECT attempts FROM jobs")))
    return {
        "submitted": dict(Counter(kinds)),
        "succeeded": sum(map(len, succeeded.values())),
        "faults": faults(cluster, Counter(kinds), succeeded),
        "jobs_by_attempts": dict(sorted(attempts.items())),
        "kills": dict(cluster.kills),
        "retried_requests": len(cluster.retries),
        "seconds": round(seconds, 1),
    }


def faults(cluster: Cluster, submitted: Counter[str], succeeded: dict[str, list[dict[str, Any]]]) -> list[str]:
    """Whatever was lost, stored twice, or changed by a kill."""
    jobs, searches, audits = (succeeded[kind] for kind in ("jobs", "searches", "audits"))
    candidates = [each for search in searches for each in search["candidates"] if each["job_id"]]
    scalar = cluster.deployment.scalar

    def model_file(work: dict[str, Any]) -> bytes:
        return hashlib.sha256(cluster.call("GET", f"/models/{work['model_id']}/download").content).digest()

    def figures(job: dict[str, Any]) -> str:
        audit = cluster.call("GET", f"/audits/{job['audit_id']}").json()
        return json.dumps([audit[name] for name in ("verdict", "metrics", "drift")])

    models = len(jobs) + len(candidates)
    found_and_expected = {
        **{f"{kind} that succeeded": (len(succeeded[kind]), submitted[kind]) for kind in submitted},
        "stored jobs": (scalar("SELECT count(*) FROM jobs"), models + len(audits)),
        "stored searches": (scalar("SELECT count(*) FROM searches"), len(searches)),
        "stored audits": (scalar("SELECT count(*) FROM audits"), len(audits)),
        "stored models": (scalar("SELECT count(*) FROM models"), models),
        "jobs with a model": (scalar("SELECT count(DISTINCT model_id) FROM jobs"), models),
        "distinct models": (len(set(map(model_file, jobs))), len({job["spec"]["seed"] for job in jobs})),
        "distinct searches": (
            len({tuple(model_file(each) for each in one["candidates"] if each["model_id"]) for one in searches}),
            min(len(searches), 1),
        ),
        "distinct audits": (len(set(map(figures, audits))), min(len(audits), 1)),
        "processes left behind": (sum(not is_gone(process) for process in cluster.orphans), 0),
    }
    return [f"{name}: {found}, not {right}" for name, (found, right) in found_and_expected.items() if found != right]


def time_start_and_cancel(cluster: Cluster, runs: int) -> dict[str, Any]:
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


def add_database_option(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--database", choices=["postgresql", "sqlite"], default=default)


def database_url(parser: argparse.ArgumentParser, database: str, stack: ExitStack) -> str | None:
    """That of a new PostgreSQL, which lasts as long as `stack`; or None for SQLite."""
    if database == "sqlite":
        return None
    if (binaries := find_binaries()) is None:
        parser.error("PostgreSQL is not installed. Install it, or pass --database sqlite.")
    return stack.enter_context(closing(Postgres(binaries))).new_database()


def main() -> None:
    parser = results.arguments(__doc__, needs_data=False)
    parser.add_argument("--jobs", type=results.at_least(1), default=200)
    add_database_option(parser, default="postgresql")
    parser.add_argument("--kill-every", type=results.at_least(1), default=6, metavar="JOBS")
    parser.add_argument("--timed-runs", type=results.at_least(1), default=5, help="of a start and a cancel")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        url = database_url(parser, arguments.database, stack)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = Cluster(stack.enter_context(Deployment(folder, url)))
        result = {"database": arguments.database, **soak(cluster, arguments.jobs, arguments.kill_every)}
        result |= time_start_and_cancel(cluster, arguments.timed_runs)
    result["passed"] = not result["faults"]
    lines = [[name.replace("_", " "), str(value)] for name, value in result.items()]
    results.publish("soak", results.table(["", "measured"], lines), [result], arguments.out)
    sys.exit(0 if result["passed"] else 1)


if __name__ == "__main__":
    main()
