"""What the commands that call a running service share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from fairshift_service.cli.terminal import printable, refuse, write_json
from fairshift_service.errors import Invalid

if TYPE_CHECKING:
    from fairshift_service.client import Client

LOCAL = "http://127.0.0.1:8000"
Url = Annotated[str, typer.Option("--url", envvar="FAIRSHIFT_URL", help="The service.")]
ApiKey = Annotated[
    str | None, typer.Option("--api-key", envvar="FAIRSHIFT_API_KEY", help="Needed if the service has keys.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the service's reply as JSON.")]


@contextmanager
def connected(url: str, api_key: str | None) -> Iterator["Client"]:
    """A refusal of the service ends the command."""
    import httpx

    from fairshift_service.client import Client, ProblemError

    try:
        with Client(url, api_key=api_key) as client:
            yield client
    except ProblemError as error:
        refuse(error.detail)
    except (httpx.TransportError, httpx.InvalidURL) as error:
        raise Invalid("command.unreachable", reason=error) from None


def print_reply(reply: object, lines: Iterable[str], *, as_json: bool) -> None:
    if as_json:
        write_json(reply)
    else:
        typer.echo("\n".join(map(printable, lines)))


def when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
