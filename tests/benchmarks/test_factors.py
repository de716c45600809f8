from benchmarks import factors, results


def test_the_optimism_that_a_logistic_model_allows_for_is_about_the_true_one(tmp_path):
    factors.main(["--learners", "logistic", "--runs", "6", "--processes", "1", "--out", str(tmp_path)])
    runs = [run for run in results.stored("factors", tmp_path) if "fit" in run]
    assert {run["fit"] for run in runs} == set(factors.FITS)
    for name in ("accuracy", "gap"):
        assert results.mean(runs, name) > 0.003
        assert abs(results.mean(runs, name) - results.mean(runs, f"true_{name}")) < 0.01
