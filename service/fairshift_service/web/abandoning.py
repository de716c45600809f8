"""Stopping long work once nobody waits for it. A thread cannot be killed, so the work itself asks between its steps."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TypeVar

from anyio import CancelScope
from starlette.requests import ClientDisconnect, Request

T = TypeVar("T")

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)  # threads inherit it


def stop_if_abandoned() -> None:
    """Raise if this runs within `while_wanted`, and the client has gone or the server is stopping."""
    if (abandoned := _abandoned.get()) is not None and abandoned.is_set():
        raise ClientDisconnect


async def while_wanted(request: Request, work: Callable[[], Awaitable[T]]) -> T:
    """Await `work`, and cancel it if the client goes. The request's body must have been read."""
    abandoned, scope = threading.Event(), CancelScope()

    async def watch() -> None:
        try:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            scope.cancel()
        finally:
            # Also when the stopping server cancels its last tasks: one that awaits a thread ends only after the thread.
            abandoned.set()

    watcher, token = asyncio.create_task(watch()), _abandoned.set(abandoned)
    try:
        with scope:
            return await work()
        raise ClientDisconnect
    finally:
        abandoned.set()
        watcher.cancel()
        _abandoned.reset(token)
