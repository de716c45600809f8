"""The benchmarks' own arithmetic and bookkeeping. No test here looks at how long anything takes."""

import re
from importlib import import_module
from itertools import product
from pathlib import Path

import pytest

import fairshift
from benchmarks import growth, paper, peers, plot, results, speed
from benchmarks.methods import METHODS, resample
from benchmarks.scenarios import NAMES, build


def cells(markdown, *words):
    (line,) = (line for line in markdown.splitlines() if line.startswith("|") and all(word in line for word in words))
    return line.strip("| ").split(" | ")


def made_up(method, unfair=0, accuracy=0.8):
    return [
        {"method": method, "scenario": name, "seed": seed, "accuracy": accuracy}
        | {"risk_difference": 0.051 if place < unfair else 0.05}
        for place, (name, seed) in enumerate(product(NAMES, range(5)))
    ]


def test_a_table_formats_each_kind_of_cell():
    text = results.table(["a", "b", "c"], [["x", 0.12345, 12_000], ["y", None, "z"]])
    assert text == "| a | b | c |\n| --- | --: | --: |\n| x | 0.123 | 12,000 |\n| y |  | z |"


def test_a_folder_without_the_data_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit):
        peers.main(["--data", str(tmp_path)])
    assert "has no adult.csv" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (made_up("rflearn1", unfair=3), ["42", "yes"]),
        (made_up("rflearn1", unfair=4), ["41", "**no**"]),
        (made_up("rflearn1")[:-1], ["not run in full", "**no**"]),
    ],
)
def test_a_goal_is_reached_only_by_enough_fair_runs_of_a_full_set(runs, expected):
    assert cells(peers.markdown(runs), "RFLearn1, logistic", "42 of 45 runs")[2:] == expected


def test_accuracy_is_not_rounded_up_to_its_goal():
    assert cells(peers.markdown(made_up("rflearn1-free", accuracy=0.7879)), "≥ 0.788")[2:] == ["0.7879", "**no**"]


@pytest.mark.slow
def test_only_replaces_one_methods_runs_and_keeps_the_others(shared, tmp_path):
    results.publish("peers", "", made_up("plain") + made_up("rflearn1"), tmp_path)
    short = ["--scenarios", "compas-priors", "--seeds", "1", "--out", str(tmp_path)]
    peers.main(["--data", str(shared / "data"), "--only", "rflearn1", *short])
    *kept, fresh = results.stored("peers", tmp_path)
    assert kept == made_up("plain")

    scenario = build("compas-priors", 0, shared / "data")
    tested = fairshift.train(scenario.spec, scenario.train, scenario.population, scenario.test).report.test
    assert [fresh["accuracy"], fresh["risk_difference"]] == pytest.approx([tested.accuracy, tested.risk_difference])
    assert f"{tested.accuracy:.3f} / {tested.risk_difference:.3f}" in (tmp_path / "peers.md").read_text("utf-8")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("method", "least", "most"), [("gradient", 0.045, 0.055), ("threshold", 0, 0.001)])
@pytest.mark.slow
def test_fairlearn_is_given_the_bound_that_its_title_says(shared, method, least, most):
    scenario = build("compas-priors", 0, shared / "data")
    rule = METHODS[method].fit(scenario, 0)
    assert least <= scenario.measure(scenario.train, rule.approves(scenario.train))[1] <= most


def test_resampling_undoes_most_of_the_selection(shared):
    scenario = build("adult-paper", 0, shared / "data")
    biased, mended, true = (
        (rows["education_num"] >= 10).mean() for rows in (scenario.train, resample(scenario, 0), scenario.test)
    )
    assert abs(mended - true) < abs(biased - true) / 4


def test_the_unbiased_sample_is_as_large_and_unbiased(shared):
    scenario = build("dutch-paper", 0, shared / "data")
    rows = paper.unbiased(scenario, 0).train
    assert len(rows) == len(scenario.train)
    married = [(each["marital_status"] == 2).mean() for each in (rows, scenario.candidates)]
    assert married[0] == pytest.approx(married[1], abs=0.01)


def test_the_papers_figures_are_copied_as_printed(shared):
    text = (shared / "paper.txt").read_text("utf-8")
    for row in (row for rows in paper.TABLES.values() for row in rows):
        assert row.printed.replace(".", "0.") in text


def test_each_figure_lands_in_its_column_and_a_default_option_shares_table_1s_runs():
    figures = {"train_accuracy": 0.1, "test_accuracy": 0.2, "train_risk_difference": 0.3, "test_risk_difference": 0.4}
    run = {"side": "letter", "scenario": "dutch-paper", "seed": 0, "row": "rflearn2", "feasible": False, **figures}
    line = cells(paper.markdown([run | {"converged": True}]), "ρ = 0.4", "0.100")
    assert line[1:] == ["0.6479 / 0.0321", "0.6755 / 0.0373", "0.1000 / 0.3000", "0.2000 / 0.4000", "", "", "1 / 0"]


def test_speed_compares_totals_of_medians():
    seconds = {speed.OURS: [1, 1, 9], speed.GRADIENT: [9, 8, 7], speed.NEWTON: [4, 4, 4]}
    seconds |= {speed.JOB: [8, 9, 9], speed.JOB_WITH_TEST: [2, 2, 2]}
    text = speed.markdown(
        [
            {"what": what, "scenario": name, "seed": seed, "seconds": each[seed]}
            for (what, each), name, seed in product(seconds.items(), speed.LARGE, range(3))
        ]
    )
    assert cells(text, "total") == ["total", "7.00", "56.00 (8.0×)", "28.00 (4.0×)"]
    assert [cells(text, word)[-1] for word in ("faster", "holdout", "test set")] == ["**no**", "**no**", "yes"]


def test_growth_is_held_to_time_and_memory():
    runs = [("rflearn1", 10**5, 1, 1), ("rflearn1", 10**6, 12.5, 2047), ("rflearn2", 10**5, 1, 1)]
    runs += [("rflearn2", 10**6, 11.5, 2049), ("book", 10**5, 1, 1), ("book", 10**6, 11, 3071)]
    text = growth.markdown([dict(zip(["algorithm", "rows", "seconds", "peak_mib"], run, strict=True)) for run in runs])
    assert [line.split()[-2] for line in text.splitlines()[-6:]] == ["**no**", "yes", "yes", "**no**", "yes", "yes"]


def test_the_plot_names_every_method_with_its_fair_runs(tmp_path):
    results.publish("peers", "", [run for method in METHODS for run in made_up(method, unfair=5)], tmp_path)
    plot.main(["--out", str(tmp_path), "--image", str(tmp_path / "plot.svg")])
    drawn = (tmp_path / "plot.svg").read_text("utf-8")
    assert [method.title for method in METHODS.values() if f"{method.title}: 40 of 45 fair" not in drawn] == []


def test_every_benchmark_of_make_bench_takes_the_data_folder(monkeypatch, capsys):
    makefile = (Path(__file__).resolve().parents[2] / "Makefile").read_text("utf-8")
    monkeypatch.setattr("sys.argv", ["benchmark", "--help"])
    for name in re.search(r"BENCHMARKS \?= (.*)", makefile.replace("\\\n", ""))[1].split():
        with pytest.raises(SystemExit):
            import_module(f"benchmarks.{name}").main()
        assert "--data FOLDER" in capsys.readouterr().out, name
