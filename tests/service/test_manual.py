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
    "walkthrough.md": ["reason_1", "not_met"],
    "api.md": ['"status":"succeeded"', '"predictions":["', '"verdict":'],
    "cli.md": ["true"],
    "export.md": ["column,bin,points", "SQL 2 "],
    "library.md": ["Explanation("],
    "review.md": ["sex female against male"],
    "effects.md": ["income increasing"],
    "monitoring.md": ["2025-12"],
}
# What today's pages print besides.
WORDS = {
    "portfolio.md": ["The lot has approved", "random_approvals"],
    "README.md": ["The limit is met on the population.", "within 24 months", '"predictions":["Paid off"]'],
    "walkthrough.md": [
        "The limit is not met.",
        "Verdict: met, but the model may make many more bad loans",
        "The book by vintage",
        "old_score,",
        "Income too low for the amount requested",
        "12000 decisions agree",
        "not_met ['2026-07', '2026-08', '2026-09', '2026-10', '2026-11', '2026-12']",
        "That is within what chance",
        "For each applicant the policy earns about",
        ",Debt above the maximum",
        "not_met on the service",
    ],
    "library.md": ["The limit is met on the population.", "The limit is not met."],
    "declined.md": ["At the old policy's approval rate of 50%", "if they all go bad"],
    "review.md": ["The limit is met on the population."],
    "search.md": ["Recommended: Logistic, limit 0.05"],
    "scorecard.md": ["against a cut-off of"],
    "app.md": ["The limit is met on the population."],
    "going-live.md": ["['review_required']", "cards is live"],
    "paper.md": ["The limit is not met."],
}
# What the releases' pages print besides, on the data that they used.
RELEASED_ANSWERS = {"README.md": ['"predictions":["yes"]']}
SLOW = ("api.md", "app.md", "cli.md", "library.md", "paper.md", "search.md")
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


def case(page):
    if page in RELEASED:
        return pytest.param(page, id=f"{page.parents[1].name}-{page.name}", marks=pytest.mark.slow)
    return pytest.param(page, id=page.name, marks=[pytest.mark.slow] if page.name in SLOW else [])


@pytest.mark.parametrize("page", [case(page) for page in distinct([*PAGES, *RELEASED])])
def test_a_page_does_what_it_says(page, sqlite_client, tmp_path):
    require(*{"curl", "jq"} & set(re.findall(r"\w+", script(page))))
    sqlite_client.delete("/aliases/production")  # another page's model may need fewer columns, which blocks a move
    output = run_page(page, tmp_path, str(sqlite_client.base_url).rstrip("/"))
    expected = ANSWERS.get(page.name, []) + (WORDS if page in PAGES else RELEASED_ANSWERS).get(page.name, [])
    assert [words for words in expected if words not in output] == []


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.*?)\)", page.read_text("utf-8"))
    ):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
