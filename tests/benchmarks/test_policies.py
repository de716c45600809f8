from functools import partial

from benchmarks import policies


def test_behind_a_hidden_cut_off_the_model_is_good_and_its_range_honest(shared):
    def run(form, name):
        return policies.run(f"logistic, {form}", partial(policies.ours, "logistic", form), name, 0, shared / "data")

    one_file, two_files, limit = (run(form, "adult-hidden") for form in ("one file", "two files", "the limit"))
    lottery = run("random approvals", "adult-lottery")
    assert one_file["bad_rate"] < limit["bad_rate"] + 0.04 < one_file["at_random"] - 0.2
    assert abs(two_files["bad_rate"] - one_file["bad_rate"]) < 0.015
    assert lottery["bad_rate"] < limit["bad_rate"] + 0.015
    assert lottery["width"] < 0.07
    assert all(each["covered"] and each["rate_error"] < 0.02 for each in (one_file, two_files, lottery))
    assert "1 of 1" in policies.summarise([one_file, lottery, limit])


def test_a_peer_alone_is_summarised():
    run = {"method": "a peer", "policy": "adult-hidden", "bad_rate": 0.3, "gap": 0.2, "at_random": 0.75}
    summary = policies.summarise([run])
    assert "| a peer | 0.300 | 0.200 | 0 of 1 |" in summary
    assert "fairshift" not in summary
