"""Packs the tests and benchmarks of GPUs into one archive, for a machine that has only the driver."""

import argparse
import re
import shutil
import tempfile
from pathlib import Path

from on_device import native_node_cases

from programs import BUILD, ROOT, run

PROGRAMS = ("bin/clew", "bin/clew_tests", "benchmarks/gpu", "examples/life", "examples/mppi", "examples/particles")
MOST_BYTES = 60e6


def add_programs(kit: Path) -> None:
    """With every library that they load from the checkout."""
    files = {BUILD / program: kit / "bin" / Path(program).name for program in PROGRAMS}
    for program in PROGRAMS:
        for name, path in re.findall(r"(\S+) => (\S+)", run(Path("ldd"), BUILD / program).stdout):
            if any(Path(path).resolve().is_relative_to(folder.resolve()) for folder in (BUILD, ROOT / ".env")):
                files[Path(path)] = kit / "lib" / name
    for source, copy in files.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        run(ROOT / ".env/bin/llvm-strip", source, "-o", copy)
        run(ROOT / ".env/bin/patchelf", "--set-rpath", "$ORIGIN/../lib", copy)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    archive = parser.parse_args().archive
    with tempfile.TemporaryDirectory() as folder:
        kit = Path(folder) / "gpu-kit"
        add_programs(kit)
        for case in native_node_cases():
            shutil.copytree(case, kit / "cases" / case.name)
        shutil.copy(ROOT / "tests/gpu/run.sh", kit)
        # The programs each hold LLVM, which a long window then stores once.
        run(
            Path("tar"),
            "--create",
            "--sort=name",
            "--use-compress-program=xz --lzma2=preset=3,dict=512MiB",
            "--file",
            archive,
            "-C",
            folder,
            kit.name,
        )
    size = archive.stat().st_size
    print(f"{archive}: {size / 1e6:.1f} MB")
    if size > MOST_BYTES:
        raise SystemExit("that is too large")


if __name__ == "__main__":
    main()
