"""`fairshift upload`."""

from pathlib import Path
from typing import Annotated

import typer

from fairshift_service.cli.remote import LOCAL, ApiKey, AsJson, Url, connected, print_reply
from fairshift_service.cli.terminal import input_file


def upload(
    model: Annotated[Path, typer.Argument(help="A model file.", show_default=False)],
    *,
    name: Annotated[str | None, typer.Option(help="What lists call it.", show_default="the file's name")] = None,
    url: Url = LOCAL,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Store a model file on a running service, and print its id there."""
    with connected(url, api_key) as client, input_file(model) as path:
        stored = client.upload_model(path.read_bytes() if path != model else path, name=name)
    print_reply(stored, [stored.id], as_json=as_json)
