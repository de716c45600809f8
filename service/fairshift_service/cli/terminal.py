"""What the commands share: their input files, and what they tell the person at the terminal."""

import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import typer

from fairshift_service.cli.startup import refuse

if TYPE_CHECKING:
    from fairshift.tables import Note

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


def tell_notes(path: Path, notes: Iterable["Note"], *, verbose: bool) -> None:
    for note in notes:
        if verbose or not note.routine:
            tell(f"Note: {path.name}: {note.message}")


@contextmanager
def refusing(path: Path | None = None) -> Iterator[None]:
    """Turn bad input, or a file that cannot be opened, into one line and a non-zero exit."""
    from fairshift.errors import InputError

    try:
        yield
    except InputError as error:
        refuse(printable(f"{path}: {error.message}" if path else error.message))
    except BrokenPipeError:
        raise  # `| head` has seen enough, which Typer takes quietly
    except OSError as error:
        refuse(printable(f"{path or error.filename or 'A file'}: {error.strerror or error}."))


@contextmanager
def input_file(path: Path) -> Iterator[Path]:
    """A file that can be read more than once: a pipe, or `-` for standard input, is copied first."""
    with refusing(path):
        if str(path) != "-" and path.is_file():
            yield path
            return
        with TemporaryDirectory(prefix="fairshift-") as folder:
            copy = Path(folder, "input")
            with sys.stdin.buffer if str(path) == "-" else path.open("rb") as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
            yield copy
