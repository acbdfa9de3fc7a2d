"""Describes the hardware and the versions that a report was measured with."""

import os
import platform
import re
import subprocess

from case_folders import write_one_node_case
from clew_bench import BRIEFLY, CLEW

VECTORS = {"avx512f": "AVX-512", "avx2": "AVX2", "asimd": "NEON"}


def output_of(*command: object) -> str:
    return subprocess.check_output([*map(str, command)], text=True, env=os.environ | {"LC_ALL": "C"})


def lscpu() -> dict[str, str]:
    return dict(re.findall(r"^\s*(.+?):\s+(.+)$", output_of("lscpu"), re.MULTILINE))


def processor() -> str:
    cpu = lscpu()
    # A virtual machine may hide the full name, but not these numbers.
    numbers = f" (family {cpu['CPU family']}, model {cpu['Model']})" if "CPU family" in cpu else ""
    vectors = [f" with {name}" for flag, name in VECTORS.items() if flag in cpu["Flags"].split()]
    return "".join([cpu["Model name"], numbers, *vectors[:1]])


def hardware() -> str:
    cpu = lscpu()
    parts = [
        processor(),
        f"{os.cpu_count()} {'virtual' if 'Hypervisor vendor' in cpu else 'logical'} cores",
        *(f"{cpu[cache].partition(' (')[0]} of {cache}" for cache in ("L2 cache", "L3 cache") if cache in cpu),
        f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GiB of memory",
        platform.freedesktop_os_release()["PRETTY_NAME"],
    ]
    return ", ".join(parts)


def clew_version() -> str:
    return output_of(CLEW, "--version").split()[-1]


def ort_version() -> str:
    """Of the library that `clew bench` loads, which heads its table."""
    return output_of(CLEW, "bench", f"--seconds={BRIEFLY}", write_one_node_case()).splitlines()[0].split()[-1]
