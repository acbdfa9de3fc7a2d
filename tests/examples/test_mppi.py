from programs import example


def test_the_pole_ends_upright():
    printed = example("mppi", "--rollouts", 1000).stdout
    assert printed.startswith("After 5.00 s the pole is ")
    assert float(printed.split()[6]) < 10
