"""A template is rendered only when its fault occurs, so each call is checked against its template here."""

import ast
import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from jinja2 import meta

from fairshift.wording import Catalogue, _flattened
from fairshift_service.pages.labels import LABELS, in_form_words

ROOT = Path(__file__).parent.parent
SOURCES = {path: ast.parse(path.read_text()) for top in ("core", "service") for path in (ROOT / top).rglob("*.py")}
FILES = sorted(file for top in ("core", "service") for file in (ROOT / top).rglob("messages/*.toml"))
# What the error or the warning passes on by itself.
ALWAYS_GIVEN = {"field", "row", "column"}
SERVICE_ERRORS = {"ServiceError", "Invalid", "TooLarge", "Conflict", "TooBusy", "Unavailable", "UnusableDatabaseError"}


def variables():
    """Each key that the code may name, with the values that its templates read."""
    found = {}
    for catalogue in map(Catalogue, {file.parent for file in FILES}):
        for key, text in catalogue.templates.items():
            catalogue.environment.from_string(text)  # an unknown filter fails here
            read = meta.find_undeclared_variables(catalogue.environment.parse(text))
            found.setdefault(re.sub(r"\.(message|remedy|reservation)$", "", key), set()).update(read)
    return found


VARIABLES = variables()


def calls():
    for path, tree in SOURCES.items():
        for node in ast.walk(tree):
            if (
                isinstance(node, ast.Call)
                and node.args
                and isinstance(key := getattr(node.args[0], "value", None), str)
            ):
                yield f"{path.relative_to(ROOT)}:{node.lineno}", ast.unparse(node.func), key, node


def speaks(callee):
    return callee in SERVICE_ERRORS or callee.endswith(("InputError", "LimitError", "Caution.of", "say"))


def test_each_call_names_a_template_and_gives_the_values_that_it_reads():
    faults = []
    for place, callee, key, node in calls():
        if callee == "context.note":  # the reader's notes
            callee, key = "say", f"note.{key}"
            node.keywords = [keyword for keyword in node.keywords if keyword.arg not in ("option", "routine")]
        if not speaks(callee):
            continue
        given = {keyword.arg for keyword in node.keywords}
        if key not in VARIABLES:
            faults.append(f"{place}: no template {key}")
        elif None not in given and (VARIABLES[key] - given or given - VARIABLES[key] - ALWAYS_GIVEN):
            faults.append(f"{place}: {key} reads {sorted(VARIABLES[key])}, and is given {sorted(given)}")
    assert not faults


def test_each_template_is_used():
    texts = {node.value for tree in SOURCES.values() for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    texts |= {f"note.{text}" for text in texts}
    # A case may be chosen at run time, as in f"invalid_weight.{fault}".
    assert not [key for key in VARIABLES if key not in texts and f"{key.rpartition('.')[0]}." not in texts]


@pytest.mark.parametrize("folder", sorted({file.parent for file in FILES}), ids=lambda folder: folder.parent.name)
def test_no_key_is_worded_twice(folder):
    keys = Counter(key for file in folder.glob("*.toml") for key, _ in _flattened(tomllib.loads(file.read_text())))
    assert not [key for key, count in keys.items() if count > 1]


# These are read by programmers alone, or name what a request or a command must hold.
NOT_ON_PAGES = {"cli.toml", "web.toml", "scoring.toml"}


@pytest.mark.parametrize("file", [each for each in FILES if each.name not in NOT_ON_PAGES], ids=lambda file: file.name)
def test_a_page_can_show_each_option_of_a_message_by_its_label(file):
    names = "|".join(name for name in LABELS if "_" in name)
    for key, template in _flattened(tomllib.loads(file.read_text())):
        words = in_form_words(re.sub(r"`?\w*\{\{.*?\}\}`?|\{%.*?%\}", " ", template))
        assert not re.findall(rf"`|\b(?:{names})\b(?!=)", words), key
