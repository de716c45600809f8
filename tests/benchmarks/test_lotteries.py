from benchmarks import lotteries


def test_a_lot_among_the_swap_ins_pins_a_frozen_models_bad_rate(shared):
    found = lotteries.trial("0.25 among the swap-ins", "audit", 0, shared / "data")
    assert (found["covered"], found["width"] < 0.025, found["bounded"]) == (True, True, 0)
