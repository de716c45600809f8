"""Does any request hold up one-row scoring? `python -m benchmarks.stalls`

One client scores rows at a set rate, while another process sends one kind of long request over and over. Quiet and busy
spells take turns, and each is compared with the quiet one before it. The server is one process, and trains nothing.
It also times the scoring of trees in this process, with and without a category that training never had.
"""

import http.client
import json
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import polars as pl

from benchmarks import results
from benchmarks.results import Run
from benchmarks.scoring import KEY, Server, running, train, upload_spec
from fairshift import Model
from fairshift.spec import Spec
from fairshift.synthetic import loan_applicants
from fairshift.training.fit import fit_tables

_MOST_SLOWDOWN = 3
_HEADERS = {"Authorization": f"Bearer {KEY}"}
Call = tuple[str, str, bytes, int]
"""A method, a path, a body, and the status that is expected."""


def fit_trees(monotone: object) -> Model:
    loans = loan_applicants(20_000)
    spec = Spec.parse(loans.spec | {"learner": "boosted_trees", "monotone": monotone})
    return fit_tables(spec, loans.train, loans.population).model


def long_requests(spec: dict[str, Any], job: str, model: str, rows: pl.DataFrame) -> dict[str, Call]:
    def post(path: str, body: dict[str, Any], status: int) -> Call:
        return "POST", path, json.dumps(body).encode(), status

    many = [f"value {n}" for n in range(45_000)]
    rules = [{"name": f"Rule {n}", "where": {"region": many[1_000 * n : 1_000 * n + 990]}} for n in range(10)]
    at_limits = {"rules": rules, "special_values": {"income": list(range(5_000))}, "pending_label": many[:1_000]}
    records, file = rows.to_dicts(), rows.write_csv().encode()
    return {
        "A job that lists 45,000 values, refused": post("/jobs", spec | {"pending_label": many}, 422),
        "An audit that lists 45,000, refused": post(f"/models/{model}/audits", {"dataset": "", "monitor": many}, 422),
        "A job with three lists at their limits": post("/jobs", spec | at_limits, 202),
        "An audit of 20,000 rows": post(f"/models/{model}/audits", {"dataset": spec["population"]}, 201),
        "An upload of 20,000 rows": ("POST", "/datasets", file, 201),
        "A file of 20,000 rows to score": ("POST", f"/predict?model_id={model}", file, 200),
        "20,000 records to score": post("/predict", {"model_id": model, "records": records}, 200),
        "1,000 records with reasons": post(
            "/predict", {"model_id": model, "records": records[:1_000], "explain": True}, 200
        ),
        "A report's page": ("GET", f"/jobs/{job}/report.html", b"", 200),
        "Trees as SQL": ("GET", f"/models/{model}/export?format=sql", b"", 200),
    }


def send(url: str, call: Call, seconds: float) -> float:
    """Over and over, and at least once. Gives the median time that it took."""
    (method, path, body, status), taken, end = call, list[float](), time.monotonic() + seconds
    with httpx.Client(base_url=url, headers=_HEADERS, timeout=900, trust_env=False) as client:
        while not taken or time.monotonic() < end:
            reply = client.request(method, path, content=body)
            assert reply.status_code == status, reply.text
            taken.append(reply.elapsed.total_seconds())
    return float(np.median(taken))


def latencies(url: httpx.URL, body: bytes, rate: int, is_over: Callable[[], bool]) -> list[float]:
    """The median and the 90th percentile, in milliseconds. Each call is due at its own time, and counts from then if
    the one before is still out, so that a stall counts for all the calls that it holds up."""
    connection, taken, due = http.client.HTTPConnection(url.host, url.port), [], time.perf_counter()
    while not is_over():
        if (spare := due - time.perf_counter()) > 0:
            time.sleep(spare)
            due = time.perf_counter()
        connection.request("POST", "/predict", body, _HEADERS)
        reply = connection.getresponse()
        assert (reply.read(), reply.status)[1] == 200
        taken.append(time.perf_counter() - due)
        due += 1 / rate
    connection.close()
    return [1e3 * float(each) for each in np.percentile(taken, [50, 90])]


def beside(server: Server, calls: dict[str, Call], one_row: bytes, rate: int, seconds: float) -> list[Run]:
    runs, url = [], server.client.base_url
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        other.submit(send, str(url), ("POST", "/predict", one_row, 200), 0).result()
        for name, call in calls.items():
            end = time.monotonic() + seconds
            quiet = latencies(url, one_row, rate, lambda end=end: time.monotonic() > end)  # type: ignore[misc]
            if quiet[0] > 1e3 / rate:
                sys.exit("The server cannot keep up even when it is quiet. Give a lower --rate.")
            sending = other.submit(send, str(url), call, seconds)
            busy = latencies(url, one_row, rate, sending.done)
            runs.append({"request": name, "seconds": sending.result(), "quiet_ms": quiet, "busy_ms": busy})
            results.progress(str(runs[-1]))
    return runs


def unseen_cost(model: Model, rows: pl.DataFrame) -> dict[str, float]:
    """How many times the processor time, the least of three turns, if every row has an unseen category."""

    def least(work: Callable[[pl.DataFrame], object]) -> float:
        taken = np.zeros((3, 2))
        for turn, is_unseen in np.ndindex(taken.shape):
            started = time.process_time()
            work(rows.with_columns(housing=pl.lit("boat")) if is_unseen else rows)
            taken[turn, is_unseen] = time.process_time() - started
        return float(taken[:, 1].min() / taken[:, 0].min())

    return {
        "table": least(model.score),
        "one_row": least(lambda own: [model.score_records([row]) for row in own.head(500).to_dicts()]),
    }


def markdown(runs: list[Run], unseen: dict[str, dict[str, float]]) -> str:
    lines = [
        [run["request"], run["seconds"], *(f"{ms:.2f}" for ms in (*run["quiet_ms"], *run["busy_ms"]))] for run in runs
    ]
    header = ["meanwhile", "its seconds", "quiet p50, ms", "quiet p90", "busy p50", "busy p90"]
    worst = np.max([np.divide(run["busy_ms"], run["quiet_ms"]) for run in runs], axis=0)
    goals = [
        (f"Busy over quiet, {name}", f"at most {_MOST_SLOWDOWN}×", f"{ratio:.1f}×", ratio <= _MOST_SLOWDOWN)
        for name, ratio in zip(("p50", "p90"), worst, strict=True)
    ]
    costs = [[name, f"{cost['table']:.1f}×", f"{cost['one_row']:.1f}×"] for name, cost in unseen.items()]
    return "\n\n".join(
        [
            results.hardware("fastapi"),
            results.table(header, lines),
            results.goals(goals),
            results.table(["trees with an unseen category", "20,000 rows", "one row"], costs),
        ]
    )


def main() -> None:
    parser = results.arguments(__doc__, needs_data=False)
    parser.add_argument("--seconds", type=results.at_least(1), default=3, help="of each spell, at least")
    parser.add_argument("--rate", type=results.at_least(1), default=200, help="of one-row calls, each second")
    options = parser.parse_args()
    rows = loan_applicants(20_000, seed=1).population
    models = {"directions held": fit_trees("auto"), "none held": fit_trees({})}
    with tempfile.TemporaryDirectory() as folder:
        serve = ["fairshift_service", "serve", "--data-dir", str(Path(folder, "data"))]
        with running([*serve, "--port"], Path(folder)) as server:
            spec = upload_spec(server, 20_000)
            job = server.call("GET", f"/models/{train(server, spec)}")["job_id"]
            held = server.call("POST", "/models", content=models["directions held"].to_bytes())["id"]
        with running([*serve, "--workers", "0", "--port"], Path(folder)) as server:
            one_row = json.dumps({"model_id": held, "records": rows.head(1).to_dicts()}).encode()
            runs = beside(server, long_requests(spec, job, held, rows), one_row, options.rate, options.seconds)
    unseen = {name: unseen_cost(model, rows) for name, model in models.items()}
    results.publish("stalls", markdown(runs, unseen), [*runs, unseen], options.out)


if __name__ == "__main__":
    main()
