"""The manual names every route and every command."""

import re
from pathlib import Path
from unittest import mock

import typer

from fairshift_service import cli

DOCS = Path(__file__).resolve().parents[2] / "docs"
COLLECTION_OR_ITEM = re.compile(r"(/\w+)(/\{id\})?")  # one sentence covers the lists and their items


def test_every_route_is_in_the_manual(sqlite_client):
    manual, absent = (DOCS / "api.md").read_text(encoding="utf-8"), []
    for route in sqlite_client.get("/openapi.json").json()["paths"]:
        path = re.sub(r"\{\w+_id\}", "{id}", route)
        if whole := COLLECTION_OR_ITEM.fullmatch(path.replace("{name}", "{id}")):
            path = whole[1]
        if not re.search(rf"{re.escape(path.removeprefix('/v2/models/{name}'))}[`?]", manual):
            absent.append(route)
    assert absent == []


def test_every_command_is_in_the_manuals_table():
    table = (DOCS / "cli.md").read_text(encoding="utf-8").partition("\n## ")[0]
    with mock.patch.object(typer.Typer, "__call__", autospec=True) as run:
        cli.main()
    assert set(re.findall(r"`(\w+)`", table)) == {"fairshift", *typer.main.get_command(run.call_args.args[0]).commands}
