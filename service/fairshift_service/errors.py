"""What the service refuses although the input is well formed. Bad input raises `fairshift.errors.InputError`."""


class ServiceError(Exception):
    """`code` is stable and meant for programs; `message` is for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class NotFound(ServiceError):
    def __init__(self, kind: str, name: str) -> None:
        super().__init__(f"{kind}_not_found", f"There is no {kind} {name[:100]!r}.")


class Conflict(ServiceError):
    """The request does not fit the present state of what it names."""


class TooBusy(ServiceError):
    """A queue is full. The same request may succeed later."""


class Unavailable(ServiceError):
    """Something that the service depends on is out of order. The same request may succeed later."""
