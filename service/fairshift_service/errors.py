"""What the service refuses: a code with values, worded in `messages/`. Only `web.problems` knows the HTTP statuses."""

from pathlib import Path
from typing import Any

from fairshift.errors import InputError
from fairshift.wording import Catalogue

say = Catalogue(Path(__file__).parent / "messages").say


class ServiceError(Exception):
    """It has the shape of the library's `InputError`: `code` for programs, `message` for people, `field` and `row`."""

    def __init__(self, key: str, /, *, field: str | None = None, row: int | None = None, **values: Any) -> None:
        self.key, self.values, self.field, self.row = key, values, field, row
        self.code, self.message = key.partition(".")[0], say(key, field=field, row=row, **values)
        self.args = (self.message,)

    def __reduce__(self) -> tuple[Any, ...]:
        """Its state as it is, since the subclasses' constructors differ."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class Invalid(ServiceError, InputError):
    """Bad input that the service finds itself. Whatever catches the library's `InputError` catches this too."""


class TooLarge(Invalid):
    """Input that is larger than a configured limit allows."""


class NotFound(ServiceError):
    def __init__(self, kind: str, name: str) -> None:
        super().__init__("not_found", kind=kind, name=name)
        self.code = f"{kind}_not_found"


class Conflict(ServiceError):
    """The request does not fit the present state of what it names."""


class Blocked(Conflict):
    """The gate holds a model back. Its `causes` are among its values."""


class Forbidden(ServiceError):
    """The caller's role may use the route, but this caller may not do this."""


class TooBusy(ServiceError):
    """A queue is full. The same request may succeed later."""


class Unavailable(ServiceError):
    """Something that the service depends on is out of order. The same request may succeed later."""
