"""A portfolio through HTTP: the whole loop, kills of the API, one-row speed, and a report on a million decisions.

The lender is `private-score` of `scenarios/books.py`. The part `speed` needs wrk.
"""

import json
import random
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd
import polars as pl
import psutil

from benchmarks import results
from benchmarks.books import job, scenarios
from benchmarks.results import Run
from benchmarks.scoring import KEY, running
from benchmarks.soak import database_url
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from fairshift_service.client import Client
from tests.service.deployments import Deployment, Process

_BOOK, _MONTHLY, _MONTHS, _CALLERS = "private-score", 4_000, 12, 32
_SHADOW = {"column": "decision", "approved": "approved"}
_TRIAL = {"chance": 0.25, "max_loans": 1_000_000}
_SCRIPT = """
local count = 0
function request()
  count = count + 1
  local body = [==[{%s"records": [{"id": "%s-]==] .. count .. '", ' .. rows[count %% #rows + 1] .. "]}"
  return wrk.format("POST", nil, {["Authorization"] = "Bearer %s", ["Content-Type"] = "application/json"}, body)
end
function done(summary)
  local e = summary.errors
  print(summary.requests / summary.duration * 1e6, e.connect + e.read + e.write + e.status + e.timeout)
end
rows = {%s}
"""


def trained(data: Path, folder: Path, method: str = "fairshift, without it", **options: Any) -> Path:
    spec, rows, _, _ = job(method, _BOOK, 0, data)
    fit_tables(Spec.parse(spec | options), rows).model.save(path := folder / f"{len(options)}.model")
    return path


def uploaded(client: httpx.Client, model: Path) -> str:
    return str(client.post("/models", content=model.read_bytes()).raise_for_status().json()["id"])


def month_of(data: Path, month: int, rows: int = _MONTHLY) -> pd.DataFrame:
    books, rng = scenarios(data), np.random.default_rng([month, 7])
    start = books.AS_OF + pd.offsets.MonthBegin(month + 1)
    days = start + pd.to_timedelta(rng.integers(start.days_in_month, size=rows), "D")
    return books.BOOKS[_BOOK].applicants(rows, rng).assign(id=np.arange(rows) + month * rows, applied_on=days)


def loop(server: Process, model: Path, data: Path, retrain: bool) -> Run:
    books, client, name = scenarios(data), Client(server.url), model.stem
    model_id = uploaded(server.client, model)
    client.set_portfolio(name, model_id, id_column="id", incumbent=_SHADOW, trial=_TRIAL)
    truth = books.BOOKS[_BOOK].applicants(200_000, np.random.default_rng(1))
    own = float(truth.bad[np.array(client.predict(model_id, truth).scores) > 0.5].mean())
    book, looks = [], {}
    for month in range(_MONTHS + books.HORIZON + 1):
        if month < _MONTHS:
            decided = client.decide(name, (rows := month_of(data, month)).drop(columns=books.SECRETS))
            book.append(rows[[each.action == "approve" for each in decided]].assign(decision="approved"))
        if month < _MONTHS or month % 6 == 0:
            as_of = books.AS_OF + pd.offsets.MonthEnd(month + 1)
            client.send_outcomes(name, books.as_seen(pd.concat(book), as_of)[["id", "status", "ended_on"]], as_of=as_of)
            looks[month + 1] = client.portfolio_report(name)
    trials = {month: each.trial for month, each in looks.items() if each.trial}
    rates = {month: each.bad_rate for month, each in trials.items() if each.bad_rate}
    found = {
        "true bad rate": own,
        "the old policy's": float(truth.bad[truth.decision == "approved"].mean()),
        "looks that hold it": f"{sum(each.low <= own <= each.high for each in rates.values())} of {len(rates)}",
        **{
            f"month {at}": f"{rates[at].low:.3f} to {rates[at].high:.3f}, {trials[at].status}" for at in (6, 12, 19, 37)
        },
        "width at the horizon": rates[37].high - rates[37].low,
        "the lot's loans": trials[37].loans,
        "alarms": sum(len(each.alarms) for each in looks.values()),
    }
    if retrain:
        made = client.portfolio_dataset(name)
        rate = client.report(new := client.wait(client.train(made, **made.spec))).bad_rate
        assert rate is not None
        true_rate = truth.bad[np.array(client.predict(new, truth).scores) > 0.5].mean()
        found["retrained"] = f"{rate.basis}, {rate.low:.3f} to {rate.high:.3f} for a true {true_rate:.3f}"
    return found


def kills(deployment: Deployment, model: Path, data: Path, total: int) -> Run:
    """Callers send a few records at a time, and again until they are answered. One of two servers is killed often."""
    servers, most = [deployment.serve(workers=0) for _ in range(2)], total // 50
    settings = {"id_column": "id", "model_id": uploaded(servers[0].client, model), "incumbent": _SHADOW}
    servers[1].client.put("/portfolios/p", json=settings | {"trial": _TRIAL | {"max_loans": most}}).raise_for_status()
    records = json.loads(
        month_of(data, 0).drop(columns=scenarios(data).SECRETS).to_json(orient="records", date_format="iso")
    )
    clients, answers, killed = [each.client for each in servers], [], 0

    def call(first: int) -> None:
        body = {"records": [records[at % len(records)] | {"id": at} for at in range(first, first + 20)]}
        while True:
            with suppress(httpx.TransportError):
                reply = random.choice(clients).post("/portfolios/p/decisions", json=body)
                answers.extend(reply.raise_for_status().json()["decisions"])
                return

    with ThreadPoolExecutor(8) as threads:
        calls = threads.map(call, range(0, total, 20))
        while len(answers) < 0.9 * total:
            time.sleep(0.05)
            if len(answers) > (killed + 1) * total / 8:
                servers[victim := killed % 2].kill()
                clients[victim], servers[victim] = clients[1 - victim], deployment.serve(workers=0)
                clients[victim], killed = servers[victim].client, killed + 1
        list(calls)
    names = "applicant_id, action, by, model_id, score, risk, approval_chance"
    with deployment.database.read() as session:
        stored = session.connection().exec_driver_sql(f"SELECT {names} FROM decisions").all()
    return {
        "kills": killed,
        "answered": len(answers),
        "stored": len(stored),
        "lost or changed": len({tuple(each.values())[:7] for each in answers} - set(map(tuple, stored))),
        "the lot's loans": f"{sum(row.by == 'trial' for row in stored)} of at most {most}",
    }


def speed(model: Path, data: Path, folder: Path, url: str | None, rounds: int) -> Run:
    """The model decides by itself, so nearly half of the answers carry reasons."""
    books, rows = scenarios(data), month_of(data, 0, 20_000)
    rows.to_csv(folder / "train.csv", index=False)
    cells = [json.dumps(each)[1:] for each in rows[["sex", *books.INPUTS]].head(500).to_dict("records")]
    serve = ["fairshift_service", "serve", "--workers", "0", "--data-dir", str(folder / "data"), "--port"]
    peer = ["benchmarks.scoring_peers", str(folder / "train.csv"), "bad", json.dumps(books.INPUTS)]

    def wrk(address: httpx.URL, round: int, first_field: str) -> float:
        script = _SCRIPT % (first_field, round, KEY, ", ".join(f"[==[{each}]==]" for each in cells))
        (folder / "calls.lua").write_text(script)
        command = [
            "wrk",
            "-t1",
            f"-c{_CALLERS}",
            "-d4s",
            "--timeout",
            "30s",
            "-s",
            str(folder / "calls.lua"),
            str(address),
        ]
        rate, errors = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-2:]
        assert not float(errors), "some requests failed"
        return float(rate)

    with (
        running(serve, folder, url) as ours,
        running(peer, folder) as theirs,
    ):
        ours.call("PUT", "/portfolios/p", json={"id_column": "id", "model_id": uploaded(ours.client, model)})
        routes = (
            (ours.client.base_url.join("/portfolios/p/decisions"), ""),
            (theirs.client.base_url.join("/logistic"), '"model_id": "", '),
        )
        rates = [[wrk(address, each, field) for address, field in routes] for each in range(rounds)]
    own, other = map(statistics.median, zip(*rates, strict=True))
    return {"decisions/s": round(own), "the pipeline's requests/s": round(other), "ratio": own / other}


def size(server: Process, model: Path, data: Path, rows: int) -> Run:
    """In the worker's processor time, without the wait for the queue."""
    books, client, found = scenarios(data), Client(server.url, timeout=3_600), {}
    model_id, as_of = uploaded(server.client, model), books.AS_OF + pd.offsets.MonthEnd(36)
    pool = pd.concat(month_of(data, month) for month in range(25))
    seen = pl.from_pandas(books.as_seen(pool, as_of))

    def seconds() -> float:
        return float(sum(server.trainer().cpu_times()[:4]))

    for count in rows // 10, rows:
        table = seen.sample(count, with_replacement=True, seed=0).with_columns(id=pl.int_range(pl.len()))
        client.set_portfolio(name := f"p{count}", model_id, id_column="id", incumbent=_SHADOW, trial=_TRIAL)
        client.portfolio_report(name)  # the worker's imports
        for part in table.iter_slices(100_000):
            approved = pl.Series(
                [each.action == "approve" for each in client.decide(name, part.drop("status", "ended_on"))]
            )
            client.send_outcomes(
                name, part.filter(approved)["id", "status", "ended_on"].fill_null("Current"), as_of=as_of
            )
        start = seconds()
        client.portfolio_report(name)
        found[f"report on {count:,}, s"], start = seconds() - start, seconds()
        client.portfolio_report(name)
        found[f"again on {count:,}, s"] = seconds() - start
    found["the worker's memory, MiB"] = psutil.Process(server.trainer().pid).memory_info().rss / 2**20
    made, start = client.portfolio_dataset(name), seconds()
    client.wait(client.train(made, **made.spec))
    return found | {"training on its data set, s": seconds() - start}


def main() -> None:
    parser, parts = results.arguments(__doc__), ["loop", "kills", "speed", "size"]
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    parser.add_argument("--decisions", type=results.at_least(1_000), default=100_000, help="among the kills")
    parser.add_argument("--rows", type=results.at_least(100_000), default=1_000_000, help="of the larger report")
    parser.add_argument("--rounds", type=results.at_least(1), default=3)
    options, runs = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name:
        model, data = trained(options.data, Path(name)), options.data
        for part in options.only:
            for database in ["sqlite", "postgresql"] if part in ("kills", "speed") else ["sqlite"]:
                with ExitStack() as stack:
                    folder, url = Path(tempfile.mkdtemp(dir=name)), database_url(parser, database, stack)
                    deployment = stack.enter_context(Deployment(folder, url))
                    if part == "loop":
                        better = trained(data, folder, "fairshift, with the old score", selection_rate=0.35)
                        server = deployment.serve()
                        found = [loop(server, model, data, retrain=True), loop(server, better, data, retrain=False)]
                    elif part == "kills":
                        found = [kills(deployment, model, data, options.decisions)]
                    elif part == "speed":
                        found = [speed(model, data, folder, url, options.rounds)]
                    else:
                        found = [size(deployment.serve(), model, data, options.rows)]
                runs += [{"part": f"{part}, {database}"} | each for each in found]
    runs = results.replace("portfolios", "part", runs, options.out)
    tables = [results.table([run["part"], "measured"], list(run.items())[1:]) for run in runs]
    results.publish("portfolios", "\n\n".join(tables), runs, options.out)


if __name__ == "__main__":
    main()
