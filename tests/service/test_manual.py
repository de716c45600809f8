"""The commands and code of the README and the manual, run as they are written against a real service.

Those of each release run too: a program that follows a release's docs keeps working.
"""

import re

import pytest

from tests.service.examples import NOT_RUN, PAGES, ROOT, examples, run_page, script
from tests.service.programs import require

# What a program would act on, so a page prints it in every release. Sentences are for people, and may be reworded.
ANSWERS = {
    "README.md": ['"predictions":["'],
    "files.md": ["('12', 1234.5, datetime.date(2024, 1, 31)), ('7', None, datetime.date(2024, 2, 1))"],
    "training.md": ["Debt above the maximum"],
    "report.md": ["sex female against male", "age <35 against 35+", "recommended: "],
    "scoring.md": ["id,prediction,score,risk,points\n", "Debt is high for the income", "wrong rows: []"],
    "portfolio.md": ["['review_required']", "trial: running", "backtest: as_expected", "random_approvals", "not_met"],
    "operations.md": ['fairshift_ready{check="database"} 1'],
    "method.md": ["paper:rflearn1 not_met", "\nrflearn1 met"],
    # Pages of releases 0.1.0 and 0.2.0.
    "walkthrough.md": ["reason_1", "not_met"],
    "api.md": ['"status":"succeeded"', '"predictions":["', '"verdict":'],
    "cli.md": ["true"],
    "export.md": ["column,bin,points", "SQL 2 "],
    "library.md": ["Explanation("],
    "review.md": ["sex female against male"],
    "effects.md": ["income increasing"],
    "monitoring.md": ["2025-12"],
    "scorecard.md": ["against a cut-off of"],
}
# What today's pages print besides.
WORDS = {
    "README.md": ["The limit is met on the population", "within 24 months", '"predictions":["Paid off"]'],
    "training.md": ["Verdict: met", "within 24 months", "earns"],
    "reference.md": ["Score JSON records"],
    "architecture.md": ["weighting", "solving", "reporting"],
}
# What a release's page prints besides, on the data that it used.
RELEASED_ANSWERS = {f"{release}-README.md": ['"predictions":["yes"]'] for release in ("0.1.0", "0.2.0")}
# Its first key would lock the server that the other tests share.
NEEDS_OWN_SERVER = "operations.md"
MOST_WORDS = 16_000

RELEASED = sorted(ROOT.glob("tests/fixtures/*/examples/*.md"), reverse=True)


def is_within(page, other):
    """Whether `other` has all the examples of `page`, unchanged and in order."""
    rest = iter(examples(other))
    return all(block in rest for block in examples(page))


def distinct(pages):
    """The pages that have an example to run which no page before them has."""
    return [
        page
        for index, page in enumerate(pages)
        if examples(page) and page.name not in NOT_RUN and not any(is_within(page, other) for other in pages[:index])
    ]


def title(page):
    return f"{page.parents[1].name}-{page.name}" if page in RELEASED else page.name


def case(page):
    return pytest.param(page, id=title(page), marks=[pytest.mark.slow] if page in RELEASED else [])


@pytest.mark.parametrize("page", [case(page) for page in distinct([*PAGES, *RELEASED])])
def test_a_page_does_what_it_says(page, request, tmp_path):
    require(*{"curl", "jq"} & set(re.findall(r"\w+", script(page))))
    if page.name == NEEDS_OWN_SERVER:
        client = request.getfixturevalue("sqlite_deployment").serve(workers=0).client
    else:
        client = request.getfixturevalue("sqlite_client")
        client.delete("/aliases/production")  # another page's model may need fewer columns, which blocks a move
    output = run_page(page, tmp_path, str(client.base_url).rstrip("/"))
    expected = ANSWERS.get(page.name, []) + (WORDS | RELEASED_ANSWERS).get(title(page), [])
    assert [words for words in expected if words not in output] == [], output


def test_the_manual_is_short_enough_to_read():
    words = {page.name: len(page.read_text("utf-8").split()) for page in PAGES}
    assert sum(words.values()) <= MOST_WORDS, words


@pytest.mark.parametrize("page", [page for page in PAGES if page.name not in NOT_RUN], ids=title)
def test_a_page_opens_with_an_example(page):
    opening = page.read_text("utf-8").partition("\n## ")[0]
    assert re.search(r"^```(sh|python)$", opening, re.MULTILINE)


def test_a_released_page_runs_unless_all_its_examples_still_do(tmp_path):
    pages = {"today": "abc", "shorter": "ac", "changed": "ad", "changed_too": "ad", "reordered": "ca"}
    for name, commands in pages.items():
        (tmp_path / name).write_text("".join(f"```sh\n{command}\n```\n" for command in commands))
    assert [page.name for page in distinct([tmp_path / name for name in pages])] == ["today", "changed", "reordered"]


def test_an_example_that_the_service_refuses_fails(sqlite_client, tmp_path):
    require("curl")
    (tmp_path / "page.md").write_text("```sh\ncurl localhost:8000/jobs/none\n```\n")
    with pytest.raises(AssertionError, match="404"):
        run_page(tmp_path / "page.md", tmp_path, str(sqlite_client.base_url).rstrip("/"))


def leads_somewhere(link, folder):
    target, _, anchor = link.partition("#")
    if not (linked := folder / target).exists():
        return False
    headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE) if anchor else []
    return not anchor or anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=title)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)(.*?)\)", page.read_text("utf-8"))
    whole = [page.name + link if link.startswith("#") else link for link in links]
    assert [link for link in whole if not leads_somewhere(link, page.parent)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in readme] == []


def test_links_in_the_source_lead_somewhere():
    """The spec's `see` links are in the reference page, and are checked there."""
    files = [ROOT / name for name in ("Makefile", "Dockerfile", "docker-compose.yml", "pyproject.toml", ".ci/run")]
    for folder in ("core", "service", "migrations", "benchmarks", "tests"):
        files += [file for file in (ROOT / folder).rglob("*") if file.suffix in (".py", ".toml", ".js", ".html")]
    links = {link for file in files for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", file.read_text("utf-8"))}
    assert "docs/operations.md" in links
    assert [link for link in links if not leads_somewhere(link, ROOT)] == []
