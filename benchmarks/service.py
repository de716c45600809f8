"""What does a service cost when idle, and what does a large upload do to it? `python -m benchmarks.service`

It starts `fairshift serve` with one worker and one aliased model, and measures the CPU time of all its processes at
rest. It then sends two large files at once, times small uploads beside them, and watches the API process's memory.
"""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks import results
from benchmarks.soak import add_database_option, database_url
from fairshift.synthetic import loan_applicants
from tests.service.deployments import Deployment, Process

SETTLE_SECONDS = 10  # for a worker to go to rest, and for allocators to give back what was freed
COLUMNS = 30
MIB = 2**20


def idle_share(server: Process, seconds: float) -> float:
    """Of one core, over all of the service's processes. PostgreSQL's own are not among them."""
    data = loan_applicants(rows=2_000)
    dataset = server.client.post("/datasets", content=data.train.write_csv()).json()["id"]
    job = server.client.post("/jobs", json=data.spec | {"train": dataset}).json()
    model_id = server.client.get(f"/jobs/{job['id']}?wait=110").json()["model_id"]
    server.client.put("/aliases/production", json={"model_id": model_id}).raise_for_status()
    time.sleep(SETTLE_SECONDS)
    family = server.family()

    def used() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in family)

    before = used()
    time.sleep(seconds)
    return (used() - before) / seconds


def beside_large_uploads(server: Process, folder: Path, rows: int) -> dict[str, float]:
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(rows, COLUMNS)))
    path, small = folder / "large.csv", frame.head(1_000).write_csv()
    frame.write_csv(path, float_precision=4)
    api = psutil.Process(server.pid)
    before = peak = api.memory_info().rss

    def upload_large() -> None:
        with path.open("rb") as file:
            server.client.post("/datasets", content=file, timeout=None).raise_for_status()

    waits = []
    with ThreadPoolExecutor() as pool:
        uploads = [pool.submit(upload_large) for _ in range(2)]
        while not all(upload.done() for upload in uploads):
            start = time.monotonic()
            server.client.post("/datasets", content=small).raise_for_status()
            waits.append(time.monotonic() - start)
            peak = max(peak, api.memory_info().rss)
            time.sleep(0.2)
        for upload in uploads:
            upload.result()
    time.sleep(SETTLE_SECONDS)
    return {
        "each_large_file_mib": path.stat().st_size / MIB,
        "small_upload_median_seconds": statistics.median(waits),
        "small_upload_max_seconds": max(waits),
        "memory_before_mib": before / MIB,
        "memory_highest_seen_mib": peak / MIB,
        "memory_after_mib": api.memory_info().rss / MIB,
    }


def main() -> None:
    parser = results.arguments(__doc__, needs_data=False)
    add_database_option(parser, default="sqlite")
    parser.add_argument("--rows", type=results.at_least(1_000), default=2_000_000, help="of each large file")
    parser.add_argument("--idle-seconds", type=results.at_least(1), default=60)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        url = database_url(parser, arguments.database, stack)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(Deployment(folder, url)).serve()
        result = {
            "database": arguments.database,
            "idle_percent_of_a_core": 100 * idle_share(server, arguments.idle_seconds),
        }
        result |= beside_large_uploads(server, folder, arguments.rows)
    lines = [[name.replace("_", " "), value] for name, value in result.items()]
    results.publish("service", results.table(["", "measured"], lines), [result], arguments.out)


if __name__ == "__main__":
    main()
