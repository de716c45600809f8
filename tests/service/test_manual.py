"""The commands and code of the README and the manual, run as they are written against a real service."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_page(name, folder, url):
    """One shell runs the page's blocks in order. Python blocks that follow one another are one program."""
    text = re.sub(r"(http://)?(localhost|127\.0\.0\.1):8000", url, (ROOT / name).read_text(encoding="utf-8"))
    script = ""
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            script += f"python - <<'BLOCK'\n{code}BLOCK\n"
        elif not code.startswith("make "):  # the server here stands for `make run`, and this is `make test`
            script += code.replace("source .venv/bin/activate\n", "")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-euo", "pipefail", "-c", script.replace("BLOCK\npython - <<'BLOCK'\n", "")]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "README.md",
            ["The limit is met on the population.", "At the old policy's approval rate", '"predictions":["yes"]'],
        ),
        (
            "docs/walkthrough.md",
            [
                "The limit is not met.",
                "Verdict: met, but the model may make many more bad loans",
                "months_since_arrears,-9,",
                "Income too low for the amount requested",
                "12000 decisions agree",
                "not_met ['2025-07', '2025-08', '2025-09', '2025-10', '2025-11', '2025-12']",
                "not_met on the service",
            ],
        ),
        ("docs/export.md", ["column,bin,points", "SQL 2 "]),
        pytest.param(
            "docs/library.md",
            ["The limit is met on the population.", "Explanation(", "The limit is not met."],
            marks=pytest.mark.slow,
        ),
        ("docs/declined.md", ["At the old policy's approval rate of 50%", "if they all go bad"]),
        ("docs/review.md", ["The limit is met on the population.", "sex female against male"]),
        pytest.param("docs/search.md", ["Recommended: Logistic, limit 0.05"], marks=pytest.mark.slow),
        ("docs/scorecard.md", ["against a cut-off of"]),
        ("docs/effects.md", ["income increasing"]),
        ("docs/monitoring.md", ["2025-12"]),
        pytest.param("docs/app.md", ["The limit is met on the population."], marks=pytest.mark.slow),
        pytest.param("docs/paper.md", ["The limit is not met."], marks=pytest.mark.slow),
    ],
)
def test_a_page_does_what_it_says(name, expected, sqlite_client, tmp_path):
    output = run_page(name, tmp_path, str(sqlite_client.base_url).rstrip("/"))
    assert [words for words in expected if words not in output] == []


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
