import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import results


@pytest.mark.slow
def test_as_a_script_it_reaches_its_workers_and_finds_every_turned_effect_warned_of(shared, tmp_path):
    options = ["--data", shared / "data", "--out", tmp_path, "--seeds", "1", "--wide", "200", "50", "--processes", "2"]
    subprocess.run([sys.executable, "-m", "benchmarks.directions", *options], cwd=Path(__file__).parents[2], check=True)
    runs = results.stored("directions", tmp_path)
    assert any(run["turned"] for run in runs)
    assert not any(run["missed"] for run in runs)
