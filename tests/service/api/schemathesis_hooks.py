"""Puts real names into most generated requests, so that they get past the first 404 or unknown column."""

import json
import os
from itertools import cycle

import schemathesis

from fairshift_service.scoring.schemas import EXAMPLE_ROW

REAL = json.loads(os.environ["REAL_NAMES"])
_turns = cycle([True, True, True, False])


@schemathesis.hook
def before_call(context, case, kwargs):
    if "wait" in (case.query or {}):
        case.query["wait"] = 0
    if case.method not in ("GET", "POST") or not next(_turns):
        return
    for part in (case.path_parameters, case.query, case.body):
        for name in REAL.keys() & part.keys() if isinstance(part, dict) else ():
            if type(part[name]) is type(REAL[name]):
                part[name] = REAL[name]
    if isinstance(case.body, dict) and isinstance(rows := case.body.get("records"), list):
        case.body["records"] = [EXAMPLE_ROW | row if isinstance(row, dict) else row for row in rows]
