from benchmarks import books, profit


def test_on_real_loans_a_fair_policy_for_profit_earns_twice_the_old_one(shared):
    old, own = (
        profit.run(method, "real", options, 0, shared / "data")
        for method, options in (("the old policy", None), ("ours", {"objective": "profit"}))
    )
    assert (own["profit"] > 2 * old["profit"], own["covered"]) == (True, True)
    assert own["gap"] < 0.075 < old["gap"]  # the limit, and two standard errors of counting on 7,500 rows


def test_an_unstated_rule_is_kept_and_a_cliff_suggested(shared):
    found = profit.run("ours", "knock-outs", {}, 0, shared / "data")
    assert (found["bankrupt"], "debt_ratio" in found["suggested"], found["bad_rate_covered"]) == (0, True, True)


def test_a_young_book_gives_the_old_policys_true_bad_rate(shared):
    found = books.run("fairshift, with the old score", "real-young", 0, shared / "data")
    assert (found["old_error"] < 0.015, found["covered"]) == (True, True)
