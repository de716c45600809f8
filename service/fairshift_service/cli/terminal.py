"""What the commands share: their settings, their input files, and what they tell the person at the terminal."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from fairshift.errors import InputError
from fairshift_service.errors import Invalid, say

if TYPE_CHECKING:
    from fairshift_service.settings import Settings

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Text from a user's file with its control characters spelled out, so that it cannot drive the terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def tell(message: str) -> None:
    typer.echo(printable(message), err=True)


def write_json(value: object) -> None:
    """Records, or a list of them, to standard output."""
    from pydantic_core import to_json

    sys.stdout.buffer.write(to_json(value, indent=2) + b"\n")
    sys.stdout.buffer.flush()


def refuse(message: str) -> NoReturn:
    tell(f"Error: {message}")
    sys.exit(1)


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
        reason = first["msg"].removeprefix("Value error, ")
        raise Invalid("command.wrong_setting", name=first["loc"][0], reason=reason) from None
    configure_logging(settings.log_level)
    if flags.get("data_dir") is not None and settings.database_url is not None:
        tell(f"Note: {say('command.data_dir_unused')}")
    return settings


@contextmanager
def about_file(path: Path | None) -> Iterator[None]:
    """Name the file in a refusal of its content, and refuse one that cannot be opened or written."""
    try:
        yield
    except InputError as error:
        raise Invalid("command.in_file", path=path, cause=error) from None
    except BrokenPipeError:
        raise  # `| head` has seen enough, which Typer takes quietly
    except OSError as error:
        raise Invalid("command.unreadable", path=path or error.filename, reason=error.strerror or error) from None


@contextmanager
def input_file(path: Path) -> Iterator[Path]:
    """A file that can be read more than once: a pipe, or `-` for standard input, is copied first."""
    with about_file(path):
        if str(path) != "-" and path.is_file():
            yield path
            return
        with TemporaryDirectory(prefix="fairshift-") as folder:
            copy = Path(folder, "input")
            with sys.stdin.buffer if str(path) == "-" else path.open("rb") as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
            yield copy
