"""`fairshift serve` and `fairshift worker`."""

import socket
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairshift_service.cli.terminal import load_settings, refuse
from fairshift_service.errors import Invalid

if TYPE_CHECKING:
    from fairshift_service.settings import Settings

DataDir = Annotated[Path | None, typer.Option(help="The folder of the SQLite database.", show_default="fairshift-data")]
_DATABASE_WAIT_SECONDS = 20  # for a PostgreSQL that was started at the same time, as by Compose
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
        _prepare_database(settings)
        from fairshift_service.server import run_server

        run_server(settings, listener, demo=demo)


def worker(
    data_dir: DataDir = None,
    check: Annotated[
        bool, typer.Option("--check", help="Start nothing, and fail unless a worker on this host is alive.")
    ] = False,
) -> None:
    """Train queued jobs, one at a time. Start as many workers as you like on one database."""
    settings = load_settings(data_dir=data_dir)
    if check:
        from fairshift_service.worker.heartbeat import is_alive_on_this_host

        if not is_alive_on_this_host(settings):
            raise Invalid("command.no_live_worker")
        return
    from fairshift_service.job_kinds import JOB_KINDS
    from fairshift_service.worker.main import run_worker

    _prepare_database(settings)
    run_worker(settings, JOB_KINDS)


def _prepare_database(settings: "Settings") -> None:
    from sqlalchemy.exc import DBAPIError

    from fairshift_service.storage.database import Database, StorageUnavailableError
    from fairshift_service.storage.migrate import UnusableDatabaseError, migrate

    database = Database(settings.url)
    try:
        migrate(database, wait_seconds=_DATABASE_WAIT_SECONDS)
        if database.file:
            database.file.keep_reserve()
    except OSError as error:
        raise Invalid("command.no_data_dir", path=error.filename, reason=error.strerror) from None
    except UnusableDatabaseError as error:
        refuse(str(error))
    except (StorageUnavailableError, DBAPIError) as error:
        reason = str(getattr(error, "orig", error)).partition("\n")[0]
        url = database.url.set(query={})  # it prints without its password
        raise Invalid("command.no_database", url=url, reason=reason) from None
    finally:
        database.close()


def _has_stored_keys(settings: "Settings") -> bool:
    from fairshift_service.storage.database import Database
    from fairshift_service.web.keyring import stored_actors

    with closing(Database(settings.url)) as database:
        if database.file and not database.file.path.exists():
            return False  # and a start that is refused leaves no data folder
        _prepare_database(settings)
        return bool(stored_actors(database))


def _listen(settings: "Settings") -> socket.socket:
    """Take the port before anything slow, so that a port in use is reported at once."""
    try:
        found = socket.getaddrinfo(
            settings.host or None, settings.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if settings.needs_keys_on(str(address[0])) and not (settings.has_keys or _has_stored_keys(settings)):
            raise Invalid("command.unguarded_port", address=address[0])
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        raise Invalid("command.no_port", host=settings.host, port=settings.port, reason=error) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
