import re

from programs import example


def test_bit_structs_take_half_the_memory_and_stay_close():
    printed = example("particles", "--count", 1001, "--steps", 50).stdout
    assert re.search(r"floats +16016 .*\npacked +8008 ", printed)
    mean, largest = map(float, re.search(r"differ by (\S+) on average and (\S+) at most", printed).groups())
    assert 0 < mean < 1e-3
    assert largest < 1e-2
