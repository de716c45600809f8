"""What `serve` and `worker` do first: read the settings and migrate the database, or say why they cannot."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

if TYPE_CHECKING:
    from fairshift_service.settings import Settings

DataDir = Annotated[
    Path | None,
    typer.Option(help="The folder of the SQLite database.", show_default="fairshift-data"),
]

_DATABASE_WAIT_SECONDS = 20  # for a PostgreSQL that was started at the same time, as by Compose


def refuse(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)


def load_settings(**flags: Any) -> "Settings":
    """The environment's settings, overridden by the flags that were given."""
    from fairshift_service.processes import give_back_freed_memory

    give_back_freed_memory()
    from pydantic import ValidationError

    from fairshift_service.logs import configure_logging
    from fairshift_service.settings import Settings

    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        refuse(f"FAIRSHIFT_{str(first['loc'][0]).upper()}: {first['msg'].removeprefix('Value error, ')}.")
    configure_logging(settings.log_level)
    if flags.get("data_dir") is not None and settings.database_url is not None:
        typer.echo("Note: FAIRSHIFT_DATABASE_URL is set, so nothing is stored in --data-dir.", err=True)
    return settings


def prepare_database(settings: "Settings") -> None:
    from sqlalchemy.exc import DBAPIError

    from fairshift_service.storage.database import Database, StorageUnavailableError
    from fairshift_service.storage.migrate import UnusableDatabaseError, migrate

    database = Database(settings.url)
    try:
        migrate(database, wait_seconds=_DATABASE_WAIT_SECONDS)
        if database.file:
            database.file.keep_reserve()
    except OSError as error:
        refuse(f"Cannot make the data folder {error.filename}: {error.strerror}.")
    except UnusableDatabaseError as error:
        refuse(str(error))
    except (StorageUnavailableError, DBAPIError) as error:
        reason = str(getattr(error, "orig", error)).partition("\n")[0]
        refuse(f"Cannot use the database {database.url.set(query={})}: {reason}")  # a URL prints without its password
    finally:
        database.close()
