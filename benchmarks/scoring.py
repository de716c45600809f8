"""Scoring speed, side by side in one run: `python -m benchmarks.scoring`. Needs wrk.

Each server is one process with one numerical thread. fairshift runs as it ships, with its access log and metrics on,
and with an API key. Requests per second are measured over 16 connections; latency over one, so that it holds no queue.
The routes take turns, and each figure is the median of the rounds.
"""

import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import polars as pl
import psutil

from benchmarks import results
from fairshift.synthetic import loan_applicants

KEY = "benchmark"
CONNECTIONS = 16
LOGISTIC, TREES, PARSE = "fairshift, logistic", "fairshift, boosted trees", "FastAPI, parsing only"
PEER_LOGISTIC, PEER_TREES = "FastAPI + scikit-learn, logistic", "FastAPI + scikit-learn, HistGradientBoosting"
GOALS = [(LOGISTIC, PEER_LOGISTIC, 25), (LOGISTIC, PARSE, 0.5), (TREES, PEER_TREES, 25)]
_SCRIPT = """
wrk.method, wrk.body = "POST", [==[%s]==]
wrk.headers["Content-Type"], wrk.headers["Authorization"] = "application/json", "Bearer %s"
function done(summary, latency)
  local e = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


@dataclass(frozen=True)
class Server:
    client: httpx.Client
    process: psutil.Process

    def call(self, method: str, path: str, **options: Any) -> Any:
        return self.client.request(method, path, **options).raise_for_status().json()


@dataclass(frozen=True)
class Target:
    server: Server
    path: str
    body: dict[str, Any]


@contextmanager
def running(arguments: list[str], folder: Path, database_url: str | None = None) -> Iterator[Server]:
    """Run `python -m ARGUMENTS PORT` until the block ends."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FAIRSHIFT_")}
    environment |= {"FAIRSHIFT_API_KEYS": KEY, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment["FAIRSHIFT_DATABASE_URL"] = database_url or ""
    log_path, headers = folder / f"{port}.log", {"Authorization": f"Bearer {KEY}"}
    with (
        log_path.open("wb") as log,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=900, trust_env=False) as client,
        subprocess.Popen(
            [sys.executable, "-m", *arguments, str(port)], env=environment, stdout=log, stderr=log
        ) as child,
    ):
        try:
            while not _answers(client):
                if child.poll() is not None:
                    sys.exit(f"{arguments[0]} did not start:\n{log_path.read_text()}")
                time.sleep(0.1)
            yield Server(client, psutil.Process(child.pid))
        finally:
            child.terminate()


def _answers(client: httpx.Client) -> bool:
    try:
        client.get("/healthz")
    except httpx.TransportError:
        return False
    return True


def wrk(target: Target, connections: int, seconds: int) -> list[float]:
    """Requests per second, and the median and 99th percentile in milliseconds."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(_SCRIPT % (json.dumps(target.body), KEY))
        script.flush()
        url = str(target.server.client.base_url.join(target.path))
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", script.name, url]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    *figures, errors = map(float, output.splitlines()[-1].split())
    if errors:
        sys.exit(f"{errors:.0f} requests to {url} failed.")
    return figures


def measure(targets: dict[str, Target], rounds: int, seconds: int) -> dict[str, dict[str, float]]:
    runs: dict[str, list[list[float]]] = {name: [] for name in targets}
    for _ in range(rounds):
        for name, target in targets.items():
            target.server.call("POST", target.path, json=target.body)  # warms up, and waits out the last run's queue
            runs[name].append([wrk(target, CONNECTIONS, seconds)[0], *wrk(target, 1, seconds)[1:]])
    keys = ("requests_per_second", "p50_ms", "p99_ms")
    return {
        name: dict(zip(keys, map(statistics.median, zip(*run, strict=True)), strict=True)) for name, run in runs.items()
    }


def upload_spec(server: Server, rows: int) -> dict[str, Any]:
    data = loan_applicants(rows=rows, seed=0)
    tables = {"train": data.train, "population": data.population}
    ids = {name: server.call("POST", "/datasets", content=frame.write_csv())["id"] for name, frame in tables.items()}
    return {**data.spec, **ids, "test_is_population": False}


def train(server: Server, spec: dict[str, Any]) -> str:
    job = server.call("GET", f"/jobs/{server.call('POST', '/jobs', json=spec)['id']}?wait=800")
    if job["status"] != "succeeded":
        sys.exit(f"A job did not succeed: {job}")
    return str(job["model_id"])


@contextmanager
def training(server: Server) -> Iterator[None]:
    """Keep the worker busy for as long as the block runs."""
    spec = upload_spec(server, 200_000) | {"learner": "boosted_trees", "frontier": True}
    jobs = [server.call("POST", "/jobs", json=spec | {"seed": seed})["id"] for seed in range(8)]
    yield
    if server.call("GET", f"/jobs/{jobs[-1]}")["status"] not in ("queued", "running"):
        sys.exit("The jobs ended before the measurement did.")
    for job in reversed(jobs):
        server.client.post(f"/jobs/{job}/cancel")


def bulk(target: Target, rows: int, folder: Path) -> dict[str, float]:
    """Score one file while watching the server's memory, and how long one-row calls take meanwhile."""
    server, path = target.server, folder / "bulk.csv"
    loan_applicants(rows=100_000, seed=1).population.sample(rows, with_replacement=True, seed=0).write_csv(path)
    server.call("POST", target.path, json=target.body)

    def score() -> int:
        params = {"model_id": target.body["model_id"]}
        with path.open("rb") as file, server.client.stream("POST", "/predict", params=params, content=file) as reply:
            return sum(chunk.count(b"\n") for chunk in reply.raise_for_status().iter_bytes()) - 1

    memory, waits, start = [server.process.memory_info().rss], [], time.perf_counter()
    with ThreadPoolExecutor() as pool:
        scored = pool.submit(score)
        while not scored.done():
            memory.append(server.process.memory_info().rss)
            waits.append(server.client.post(target.path, json=target.body).raise_for_status().elapsed.total_seconds())
            time.sleep(0.01)
    if scored.result() != rows:
        sys.exit(f"{rows} rows gave {scored.result()} answers.")
    return {
        "rows": rows,
        "file_mib": path.stat().st_size / 2**20,
        "seconds": time.perf_counter() - start,
        "idle_mib": memory[0] / 2**20,
        "peak_mib": max(memory) / 2**20,
        "one_row_p50_ms": statistics.median(waits) * 1e3,
        "one_row_max_ms": max(waits) * 1e3,
    }


def run(folder: Path, rounds: int, seconds: int, bulk_rows: int) -> dict[str, Any]:
    serve = ["fairshift_service", "serve", "--data-dir", str(folder / "data")]
    data = loan_applicants(rows=20_000, seed=0)
    data.train.write_csv(folder / "train.csv")
    with running([*serve, "--port"], folder) as ours:
        spec = upload_spec(ours, 20_000)
        logistic, trees = (train(ours, spec | {"learner": learner}) for learner in ("logistic", "boosted_trees"))
        features = [column["name"] for column in ours.call("GET", f"/models/{logistic}")["inputs"]]
        row: pl.DataFrame = data.test.select(features).drop_nulls().head(1)
        body = {"model_id": logistic, "records": json.loads(row.write_json())}
        own = {LOGISTIC: Target(ours, "/predict", body), TREES: Target(ours, "/predict", body | {"model_id": trees})}
        peer = ["benchmarks.scoring_peers", str(folder / "train.csv"), data.spec["label"], json.dumps(features)]
        with running(peer, folder) as theirs:
            paths = {PARSE: "/parse", PEER_LOGISTIC: "/logistic", PEER_TREES: "/trees"}
            routes = measure(own | {name: Target(theirs, path, body) for name, path in paths.items()}, rounds, seconds)
        with training(ours):
            routes |= measure({f"{name}, while a job trains": target for name, target in own.items()}, rounds, seconds)
    files = []
    for rows in (bulk_rows, 4 * bulk_rows):  # the second shows whether memory grows with the file
        with running([*serve, "--workers", "0", "--port"], folder) as fresh:
            files.append(bulk(Target(fresh, "/predict", body), rows, folder))
    speed = {name: figures["requests_per_second"] for name, figures in routes.items()}
    return {
        "method": {"columns": len(features), "connections": CONNECTIONS, "rounds": rounds, "seconds": seconds},
        "routes": routes,
        "ratios": [{"of": a, "to": b, "ratio": speed[a] / speed[b], "goal": goal} for a, b, goal in GOALS],
        "bulk": files,
    }


def markdown(run: dict[str, Any]) -> str:
    routes = [
        [name, round(route["requests_per_second"]), f"{route['p50_ms']:.2f}", f"{route['p99_ms']:.2f}"]
        for name, route in run["routes"].items()
    ]
    goals = [
        (f"{each['of']}, over {each['to']}", f"{each['goal']}×", f"{each['ratio']:.2f}×", each["ratio"] >= each["goal"])
        for each in run["ratios"]
    ]
    columns = {
        "file_mib": "file, MiB",
        "seconds": "seconds",
        "idle_mib": "idle, MiB",
        "peak_mib": "peak, MiB",
        "one_row_p50_ms": "one row meanwhile: p50, ms",
        "one_row_max_ms": "slowest, ms",
    }
    files = [[file["rows"], *(round(file[key]) for key in columns)] for file in run["bulk"]]
    return "\n\n".join(
        [
            results.hardware("fastapi"),
            results.table(
                [f"one row of {run['method']['columns']} columns", "requests/s", "p50, ms", "p99, ms"], routes
            ),
            results.goals(goals),
            results.table(["rows in the file", *columns.values()], files, text_columns=0),
        ]
    )


def main() -> None:
    parser = results.arguments(__doc__, needs_data=False)
    parser.add_argument("--rounds", type=results.at_least(1), default=3)
    parser.add_argument("--seconds", type=results.at_least(1), default=3, help="of each wrk run")
    parser.add_argument("--bulk-rows", type=results.at_least(1), default=1_000_000)
    options = parser.parse_args()
    if shutil.which("wrk") is None:
        sys.exit("Install wrk first, such as with `apt-get install wrk`.")
    with tempfile.TemporaryDirectory() as folder:
        measured = run(Path(folder), options.rounds, options.seconds, options.bulk_rows)
    results.publish("scoring", markdown(measured), [measured], options.out)


if __name__ == "__main__":
    main()
