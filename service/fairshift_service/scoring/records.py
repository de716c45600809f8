"""Answering a call whose rows are JSON."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import orjson
from fastapi import Request, Response

from fairshift.report import Caution
from fairshift_service.models.cache import Served
from fairshift_service.scoring.bulk import EXPLANATIONS, ROW_WARNINGS, as_data, further_answers, slice_rows
from fairshift_service.scoring.outage import stale_headers, stale_warnings
from fairshift_service.scoring.payload import Run, in_thread
from fairshift_service.web.abandoning import stop_if_abandoned, while_wanted


async def answer_records(
    request: Request, run: Run, name: str, rows: list[dict[str, Any]], explain: bool, remarks: Sequence[Caution] = ()
) -> Response:
    state = request.app.state
    served = await state.model_cache.for_scoring(name)
    work = partial(_score, served, rows, explain, remarks)
    if len(rows) > slice_rows(served.model):
        reply = await while_wanted(request, lambda: in_thread(work))
    else:
        reply = await (in_thread if explain else run)(work)
    state.metrics.rows_scored.inc(len(rows))
    return Response(reply, headers=stale_headers(served) or None, media_type="application/json")


def _score(served: Served, rows: list[dict[str, Any]], explain: bool, remarks: Sequence[Caution]) -> bytes:
    """A slice at a time, which bounds both the memory and how long other threads are kept waiting."""
    reply: dict[str, Any] = {"model_id": served.id, "predictions": [], "scores": [], "risks": None}
    reply |= {name: [] for name in (*further_answers(served.model), "row_warnings")}
    warnings = dict.fromkeys([*stale_warnings(served), *remarks])
    step = slice_rows(served.model)
    for start in range(0, len(rows), step):
        stop_if_abandoned()
        scored = served.model.score_records(rows[start : start + step], explain=explain, first_row=start + 1)
        reply["predictions"] += scored.predictions
        reply["scores"] += scored.scores
        if scored.risks is not None:
            reply["risks"] += scored.risks
        if scored.points is not None:
            reply["points"] += scored.points
        warnings |= dict.fromkeys(scored.warnings)
        if scored.row_warnings:
            reply["row_warnings"].append(orjson.Fragment(ROW_WARNINGS.dump_json(scored.row_warnings)[1:-1]))
        if scored.reasons is not None:
            reply.setdefault("reasons", []).append(orjson.Fragment(EXPLANATIONS.dump_json(scored.reasons)[1:-1]))
    return orjson.dumps(reply | {"warnings": as_data(warnings)})
