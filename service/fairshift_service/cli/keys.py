"""`fairshift keys`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fairshift_service.cli.remote import LOCAL, ApiKey, AsJson, Url, connected, print_reply, when
from fairshift_service.cli.terminal import tell
from fairshift_service.errors import Invalid, say

if TYPE_CHECKING:
    from fairshift_service.keys.schemas import Key


def keys(
    name: Annotated[str | None, typer.Argument(help="Who holds the key.", show_default=False)] = None,
    *,
    role: Annotated[
        Literal["admin", "developer", "reviewer", "scorer"] | None,
        typer.Option(help="Make a key with this role, and print it.", show_default=False),
    ] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="Revoke the key with this name or id.")] = False,
    url: Url = LOCAL,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Make or revoke an API key of a running service. With no NAME, list its keys."""
    if sum([role is not None, revoke]) != (name is not None):
        raise Invalid("command.keys_arguments")
    with connected(url, api_key) as client:
        if name is None:
            stored = client.list_keys()
            print_reply(stored, [_listed(key) for key in stored] or ["No key is stored."], as_json=as_json)
        elif role is not None:
            made = client.create_key(name, role)
            print_reply(made, [made.key], as_json=as_json)
            tell(f"Note: {say('command.key_shown_once', is_first=made.actor is None)}")
        else:
            # Of the keys that have had this name, only the newest can be in use.
            if (key := next((each for each in client.list_keys() if name in (each.name, each.id)), None)) is None:
                raise Invalid("not_found", kind="key", name=name)
            client.revoke_key(key)
            print_reply(None, [f"The key of {key.name} is revoked."], as_json=as_json)


def _listed(key: "Key") -> str:
    revoked = f" (revoked {when(key.revoked_at)})" if key.revoked_at else ""
    return f"{key.id}  {when(key.created_at)}  {key.role:<9}  {key.name}{revoked}"
