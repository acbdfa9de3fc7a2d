"""Published and generated cases give their expected results on a GPU."""

import pytest
from on_device import DEVICE, EVERY, YARDSTICK, is_wholly_on_the_device, native_node_cases

import generate
from programs import example, faults


def test_each_native_node_case_passes():
    cases = native_node_cases()
    assert faults(*cases, "--no-fallback", "--device", DEVICE) == {}
    whole = sum(map(is_wholly_on_the_device, cases))
    print(f"{len(cases)} node cases pass, and {whole} have every kernel on the device")
    assert len(cases) * EVERY >= 1500
    assert whole >= 0.9 * len(cases)


@pytest.mark.parametrize("kind", YARDSTICK)
def test_the_yardstick_passes(kind, tmp_path):
    cases = generate.write(tmp_path, only=[kind])
    assert faults(*cases, "--no-fallback", "--device", DEVICE) == {}
    partly = [case.name for case in cases if not is_wholly_on_the_device(case)]
    print(f"{kind}: {len(cases)} pass, and these are partly on the CPU: {partly}")
    assert kind != "fused" or partly == []


def on_both_sides(name, *options):
    on_the_cpu, on_the_gpu = (example(name, *options, "--device", device).stdout for device in ("cpu", DEVICE))
    assert ": 0 steps on the CPU" in on_the_gpu
    assert on_the_gpu.count("steps on the CPU") == on_the_gpu.count(": 0 steps on the CPU")
    return on_the_cpu.splitlines(), on_the_gpu.splitlines()


def test_life_is_wholly_on_the_device():
    assert "It matches plain C++ with a byte for each cell." in on_both_sides("life", "--size", 777, "--picture", "")[1]


def test_particles_are_wholly_on_the_device():
    on_the_cpu, on_the_gpu = on_both_sides("particles", "--count", 10001)
    assert on_the_gpu[-1] == on_the_cpu[-1]


def test_mppi_is_wholly_on_the_device():
    for lines in on_both_sides("mppi", "--rollouts", 1000):
        assert float(lines[0].split()[6]) < 10, lines
