"""`fairshift serve`."""

import ipaddress
import socket
from typing import TYPE_CHECKING, Annotated

import typer

from fairshift_service.cli.startup import DataDir, load_settings, prepare_database, refuse

if TYPE_CHECKING:
    from fairshift_service.settings import Settings

_BACKLOG = 2048  # uvicorn's own default; connections wait there while the database is migrated


def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="0 picks a free one.", show_default="8000")] = None,
    data_dir: DataDir = None,
    workers: Annotated[
        int | None, typer.Option(min=0, help="Workers to run beside the API; 0 for none.", show_default="1")
    ] = None,
    api_processes: Annotated[
        int | None, typer.Option(min=1, help="API processes that share the port.", show_default="1")
    ] = None,
    allow_no_keys: Annotated[
        bool, typer.Option("--allow-no-keys", help="Listen beyond loopback although no API key is set.")
    ] = False,
    demo: Annotated[
        bool, typer.Option("--demo", help="Also train on generated applicants and show the result.")
    ] = False,
) -> None:
    """Migrate the database, then serve the API and train its jobs."""
    from fairshift_service.logs import configure_logging

    settings = load_settings(
        host=host,
        port=port,
        data_dir=data_dir,
        workers=workers,
        api_processes=api_processes,
        allow_no_keys=allow_no_keys or None,
    )
    if demo and "log_level" not in settings.model_fields_set:
        settings.log_level = "warning"  # so that no log line runs through the demo's result
        configure_logging(settings.log_level)
    with _listen(settings) as listener:
        prepare_database(settings)
        from fairshift_service.server import run_server

        run_server(settings, listener, demo=demo)


def _listen(settings: "Settings") -> socket.socket:
    """Take the port before anything slow, so that a port in use is reported at once."""
    try:
        found = socket.getaddrinfo(
            settings.host or None, settings.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if not (ipaddress.ip_address(address[0]).is_loopback or settings.has_keys or settings.allow_no_keys):
            refuse(
                f"Anyone who can reach {address[0]} could read and delete your data. Set FAIRSHIFT_API_KEYS, "
                "or pass --allow-no-keys if something else guards the port."
            )
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        refuse(f"Cannot listen on {settings.host}:{settings.port} ({error}). Choose another --host or --port.")
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
