"""The commands and code in a page of the manual, and the one way to run them."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.service.deployments import PATIENCE

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# It needs the public data. Elsewhere, commands that need a database host are in `text` blocks, which are not run.
NOT_RUN = ("benchmarks.md",)

_FILES = """python - <<'FILES'
import json
import polars as pl
from fairshift.synthetic import loan_applicants

loans = loan_applicants(4_000)
loans.applicants.with_row_index("applicant_id").write_csv("applicants.csv")
loans.test.with_row_index("application_id").write_csv("new.csv")
loans.test.write_csv("march.csv")
race = pl.col("sex").replace({"male": "White", "female": "Black"})
decided = loans.applicants.with_columns(race=race, approved=pl.col("repaid").is_not_null())
decided.write_csv("decided.csv")
for name, rows in [("train.data", loans.train), ("test.data", loans.test), ("rows.txt", loans.train)]:
    rows.select("age", "sex", "income", "repaid").write_csv(name, include_header=False)
with open("spec.json", "w") as file:
    json.dump(loans.spec | {"unlabelled": "unselected", "features": ["income", "housing"]}, file)
FILES
"""
_IDS = """field() { python -c "import json, sys; print(json.load(sys.stdin)$1)"; }
DATASET=$(curl localhost:8000/datasets -F file=@decided.csv | field "['id']")
JOB=$(curl localhost:8000/jobs -F train=@applicants.csv -F 'spec=<spec.json' | field "['id']")
MODEL=$(curl "localhost:8000/jobs/$JOB?wait=600" | field "['model_id']")
curl -X PUT localhost:8000/aliases/production -d "{\\"model_id\\": \\"$MODEL\\"}"
"""
_SEARCH = """SEARCH=$(curl localhost:8000/searches | field "['items'][0]['id']")\n"""
# Some pages of releases 0.1.0 and 0.2.0 take files and ids to be at hand.
# Each step runs before the first line that has its words.
_AT_HAND = {
    "api.md": {"$SEARCH": _SEARCH, "curl": _FILES + _IDS},
    "cli.md": {"fairshift audit decisions.csv": "cp decided.csv decisions.csv\n", "fairshift": _FILES},
    "inputs.md": {
        "python -": "printf 'branch;income\\n12;1234,5\\n7;987,25\\n' > export.csv\n",
        "curl": "printf '41;female;1234,5;yes\\n35;male;987,25;no\\n' > export.csv\n",
    },
}
_STRICT_CURL = 'curl() { command curl --noproxy "*" --fail --no-progress-meter "$@"; }\n'  # or a 422 would pass


def examples(page):
    """The page's blocks, each as its language and its code."""
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def script(page):
    """One shell runs the page's blocks in order. Python blocks that follow one another are one program."""
    text = ""
    for language, code in examples(page):
        if language == "python":
            text += f"python - <<'BLOCK'\n{code}BLOCK\n"
        elif not code.startswith("make "):  # the tests' server stands for `make run`, and this is `make test`
            text += code.replace("source .venv/bin/activate\n", "")
    for words, step in _AT_HAND.get(page.name, {}).items():
        if words in text:
            start = text.rfind("\n", 0, text.index(words)) + 1
            text = text[:start] + step + text[start:]
    return text.replace("BLOCK\npython - <<'BLOCK'\n", "")


def run_page(page, folder, url):
    """What the page's examples print. Any command that fails fails the test."""
    text = _STRICT_CURL + re.sub(r"(http://)?(localhost|127\.0\.0\.1):8000", url, script(page))
    text = re.sub(r"\?wait=\d+", "?wait=600", text)  # on a busy machine a minute may not do
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "FAIRSHIFT_URL": url}
    command = ["bash", "-euo", "pipefail", "-c", text]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=5 * PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout
