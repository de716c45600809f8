"""Writes the tables of docs/reference.md from the code: `python -m tests.reference`."""

import inspect
import json
import re
import tempfile
from contextlib import closing
from pathlib import Path

import fairshift
from fairshift.alternatives.options import SearchOptions
from fairshift.audit_spec import DecisionAuditSpec
from fairshift.options import SECTIONS
from fairshift.spec import Spec
from fairshift.tables import ReadOptions
from fairshift_service.app import create_app
from fairshift_service.cli import COMMANDS
from fairshift_service.client import Client
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
_TABLE = re.compile(r"<!-- ([a-z ]+) -->\n.*?<!-- end -->", re.DOTALL)
_ESTIMATORS = {"1": fairshift.RFLearn1, "2": fairshift.RFLearn2, "P": fairshift.PaperClassifier}


def _table(heads, rows):
    return "".join(f"|{'|'.join(row)}|\n" for row in [heads, ["---"] * len(heads), *rows])


def _first_sentence(text):
    return re.split(r"(?<=\.) ", " ".join(text.partition("\n\n")[0].split()))[0]


def _default(value):
    return "" if value in (None, [], {}) else f"`{json.dumps(value, default=str, separators=(',', ':'))}`"


def _option(name, each):
    shown = f"[`{name}`]({each.see})" if each.see else f"`{name}`"
    choices = f" One of {', '.join(f'`{value}`' for value in each.choices)}." if each.choices else ""
    return [shown, "needed" if each.required else _default(each.default), each.help + choices]


def options(spec=Spec):
    parameters = {mark: estimator().get_params() for mark, estimator in _ESTIMATORS.items()}
    rows, section = [], None
    for name, each in spec.declared().items():
        if each.section != section:
            section = each.section
            rows.append([f"**{SECTIONS[section]}**", "", "", ""])
        rows.append([*_option(name, each), ",".join(mark for mark in parameters if name in parameters[mark])])
    return _table(["option", "default", "", "estimators"], rows)


def further_options():
    declared = {**DecisionAuditSpec.declared(), **SearchOptions.declared()}
    rows = [_option(name, each) for name, each in declared.items() if name not in Spec.model_fields]
    return _table(["option", "default", ""], rows)


def read_options():
    rows = [[f"`{name}`", _first_sentence(field.description)] for name, field in ReadOptions.model_fields.items()]
    return _table(["option", ""], rows)


def openapi():
    with tempfile.TemporaryDirectory() as folder:
        configured = Settings(data_dir=Path(folder), database_url=None)
        with closing(Database(configured.url)) as database:
            return create_app(configured, database).openapi()


def routes():
    """A route without a description does what its name says, such as a list."""
    rows = []
    for path, methods in sorted(openapi()["paths"].items()):
        for method, operation in methods.items():
            about = operation.get("description", "").partition("Roles:")[0] or f"{operation['summary'].capitalize()}."
            rows.append([f"`{method.upper()} {re.sub(r'{[a-z]+_id}', '{id}', path)}`", _first_sentence(about)])
    return _table(["route", ""], rows)


def commands():
    return _table(["`fairshift`", ""], [[f"`{each.__name__}`", _first_sentence(each.__doc__)] for each in COMMANDS])


def settings():
    rows = [
        [f"`{name.upper()}`", _default(field.default), " ".join((field.description or "").partition("\n\n")[0].split())]
        for name, field in Settings.model_fields.items()
    ]
    return _table(["setting", "default", ""], rows)


def python():
    rows = [[f"`{name}`", _first_sentence(inspect.getdoc(getattr(fairshift, name)))] for name in fairshift.__all__]
    return _table(["in `fairshift`", ""], rows)


def client():
    return ", ".join(f"`{name}`" for name in dir(Client) if not name.startswith("_")) + ".\n"


_WRITERS = options, further_options, read_options, routes, commands, settings, python, client


def current_page():
    """The page with each table written anew. A comment such as `<!-- read options -->` names its function."""
    tables = {writer.__name__.replace("_", " "): writer() for writer in _WRITERS}
    return _TABLE.sub(lambda found: f"<!-- {found[1]} -->\n\n{tables[found[1]]}\n<!-- end -->", PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
