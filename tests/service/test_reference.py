"""The manual's reference tables are those of today's code."""

import re

from tests.reference import PAGE, current_page


def test_the_tables_are_current():
    assert PAGE.read_text(encoding="utf-8") == current_page(), "Run `python -m tests.reference`."


def test_every_route_of_a_running_service_is_there(sqlite_client):
    served = {
        (method.upper(), re.sub(r"\{\w+_id\}", "{id}", path))
        for path, methods in sqlite_client.get("/openapi.json").json()["paths"].items()
        for method in methods
    }
    assert set(re.findall(r"^\|`([A-Z]+) (/\S*)`\|", PAGE.read_text(encoding="utf-8"), re.MULTILINE)) == served
