"""Running an export as its user would: with a database driver, onnxruntime or the csv module, and no fairshift."""

import csv
import io
import json
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnxruntime
import polars as pl
import psycopg


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def sql_type(dtype):
    types = {pl.Float64: "DOUBLE PRECISION", pl.Int64: "BIGINT", pl.Date: "DATE", pl.Boolean: "BOOLEAN"}
    return "TIMESTAMP" if dtype == pl.Datetime else types.get(type(dtype), "TEXT")


def create(frame, table, types, name=quoted):
    columns = (f"{name(each.name)} {(types or {}).get(each.name) or sql_type(each.dtype)}" for each in frame)
    return f"CREATE TEMPORARY TABLE {table} ({', '.join(columns)})"


def answers(cursor):
    rows = cursor.fetchall()
    return {column[0]: [row[place] for row in rows] for place, column in enumerate(cursor.description)}


def on_sqlite(query, frame=None, table="applicants", types=None):
    with closing(sqlite3.connect(":memory:")) as database:
        if frame is not None:
            database.execute(create(frame, table, types))
            rows = frame.cast({pl.Date: pl.String, pl.Datetime: pl.String}).rows()
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * frame.width)})", rows)
        return answers(database.execute(query))


def on_postgres(url, query, frame=None, table="applicants", types=None):
    with psycopg.connect(url) as database, database.transaction(force_rollback=True), database.cursor() as cursor:
        if frame is not None:
            cursor.execute(create(frame, table, types).encode())
            with cursor.copy(f"COPY {table} FROM STDIN".encode()) as copy:
                for row in frame.rows():
                    copy.write_row(row)
        return answers(cursor.execute(query.encode()))


def on_duckdb(query, frame=None, types=None):
    with duckdb.connect(config={"threads": 1}) as database:
        if frame is not None:
            database.execute(create(frame, "applicants", types))
            database.register("given_rows", frame.to_arrow())
            database.execute("INSERT INTO applicants SELECT * FROM given_rows")
        return answers(database.execute(query))


def on_mysql(server, query, frame=None, types=None, **connection):
    with server.connect(autocommit=True, **connection) as database, database.cursor() as cursor:
        if frame is not None:
            types = {each.name: "DATETIME" for each in frame if each.dtype == pl.Datetime} | (types or {})
            # Not a temporary table, which MySQL lets a query read only once.
            statement = create(frame, "applicants", types, lambda name: f"`{name.replace('`', '``')}`")
            cursor.execute("DROP TABLE IF EXISTS applicants")
            cursor.execute(statement.replace(" TEMPORARY", "", 1))
            cursor.executemany(f"INSERT INTO applicants VALUES ({', '.join(['%s'] * frame.width)})", frame.rows())
        cursor.execute(query)
        return answers(cursor)


def on_onnxruntime(file, frame):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, feed = onnxruntime.InferenceSession(file, options), {}
    for wanted in session.get_inputs():
        cells = frame[wanted.name if wanted.name in frame.columns else wanted.name.removesuffix("_input")]
        if wanted.type == "tensor(string)":
            feed[wanted.name] = np.array(cells.cast(pl.String).fill_null("").to_list(), object).reshape(-1, 1)
        else:
            feed[wanted.name] = cells.cast(pl.Float64).to_numpy().reshape(-1, 1)
    results = session.run(None, feed)
    assert {result.shape for result in results} == {(len(frame), 1)}
    return {each.name: result[:, 0].tolist() for each, result in zip(session.get_outputs(), results, strict=True)}


def by_adding_points(text, frame):
    """Each row's points and whether they reach the cut-off, by the rules of docs/scoring.md."""
    columns, fixed, rules = {}, {}, {}
    for line in csv.DictReader(io.StringIO(text, newline="")):
        line["values"] = json.loads(line["values"] or "[]")
        if line["kind"] in ("base", "cut_off", "money"):
            fixed[line["kind"]] = line
        elif line["kind"] == "rule":
            rules[line["bin"]] = rules.get(line["bin"], True) & meets(frame[json.loads(line["column_json"])], line)
        else:
            columns.setdefault(json.loads(line["column_json"]), []).append(line)
    totals = np.full(len(frame), int(fixed["base"]["points"]))
    for name, bins in columns.items():
        points = {cell: int(bin_of(cell, bins, fixed["base"]["values"])["points"]) for cell in frame[name].unique()}
        totals += [points[cell] for cell in frame[name]]
    needed = int(fixed["cut_off"]["points"]) + (
        further_points(frame, fixed["money"]["values"]) if "money" in fixed else 0
    )
    return totals.tolist(), ((totals >= needed) & ~np.any([*rules.values()], axis=0)).tolist()


def meets(cells, line):
    values = [each.lower() if isinstance(each, str) else each for each in line["values"]]
    listed = np.array([(cell.lower() if isinstance(cell, str) else cell) in values for cell in cells])
    if not (line["low"] or line["high"]):
        return listed
    return (
        ~listed & (cells.to_numpy() >= float(line["low"] or "-inf")) & (cells.to_numpy() < float(line["high"] or "inf"))
    )


def further_points(frame, money):
    gain, loss = (
        money[of]["times"] * np.prod([frame[name] for name in money[of]["columns"]], axis=0) for of in ("gain", "loss")
    )
    gain, loss = gain - money["on_gain"], loss + money["on_loss"]
    odds = np.maximum(loss / np.where(gain > 0, gain, 1), money["least_loss"])
    return np.where(gain > 0, np.floor((np.log(odds) - money["usual"]) / money["unit"] + 0.5), np.inf)


def bin_of(cell, bins, blanks):
    text = "" if cell is None else " ".join(str(cell).split())
    for fold in (str, str.lower):
        for each in bins:
            if fold(text) in [fold(value) for value in each["values"] if isinstance(value, str)]:
                return each
    if not text or text.lower() in blanks:
        return next(each for each in bins if each["kind"] == "missing")
    if bins[0]["type"] == "category":
        return next(each for each in bins if each["kind"] == "other")
    read = float if bins[0]["type"] == "number" else str
    value = read(text)
    within = [
        each
        for each in bins
        if (each["kind"] == "range" or each["low"] or each["high"])
        and (not each["low"] or read(each["low"]) <= value)
        and (not each["high"] or value < read(each["high"]))
    ]
    assert [each["kind"] for each in within] in (["range"], ["range", "missing"])
    return next((each for each in bins if value in each["values"]), within[-1])
