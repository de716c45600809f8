"""Who is calling, and which roles may call which route. The rule is checked before any of a body is read."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, Request

Role = Literal["admin", "developer", "reviewer", "scorer"]

_READERS: tuple[Role, ...] = ("developer", "reviewer")
# The first pattern that matches "METHOD /path" names the roles besides admin. What none matches is for admins alone.
_RULE: dict[str, tuple[Role, ...]] = {
    # Scoring stores nothing, and whoever may read a model could download it and score at home.
    r"\w+ /(predict|invocations|v2|v2/models/.*)": ("scorer", *_READERS),
    r"GET /(datasets|jobs|searches|models|aliases|audits|portfolios|views)(/.*)?": _READERS,
    r"GET /(docs(/.*)?|openapi\.json|metrics)": _READERS,
    r"POST /models/[^/]+/reviews": ("reviewer",),
    r"POST /portfolios/[^/]+/(decisions|outcomes)": ("scorer", "developer"),
    r"POST /(datasets|jobs|searches|models|audits|rules/counts)": ("developer",),
    r"POST /((jobs|searches)/[^/]+/cancel|models/[^/]+/audits)": ("developer",),
    r"POST /(aliases/[^/]+/rollback|portfolios/[^/]+/datasets)": ("developer",),
    r"PUT /(aliases|portfolios)/[^/]+": ("developer",),
    r"DELETE /(datasets|jobs|searches|models|audits|aliases|portfolios)/[^/]+": ("developer",),
}
_PATTERNS = [(re.compile(pattern, re.DOTALL), roles) for pattern, roles in _RULE.items()]


@dataclass(frozen=True)
class Actor:
    name: str | None
    """The key's name, which is what records keep. None on a server without keys, where every caller is an admin."""
    role: Role


def roles_for(method: str, path: str) -> tuple[Role, ...]:
    call = f"{'GET' if method == 'HEAD' else method} {path}"
    return (*next((roles for pattern, roles in _PATTERNS if pattern.fullmatch(call)), ()), "admin")


def actor_of(request: Request) -> Actor:
    actor: Actor = request.scope["actor"]
    return actor


async def _actor(request: Request) -> Actor:
    return actor_of(request)  # FastAPI would run a plain function in a thread


ActorDep = Annotated[Actor, Depends(_actor)]
