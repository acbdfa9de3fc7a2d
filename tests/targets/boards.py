"""Builds firmware for Cortex-M, and runs it on QEMU."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from callers import Reports, read_reports, write_caller
from portable_models import Model
from tools import HARNESS, LLVM, STRICT, installed

from programs import run

TARGET = "thumbv7em-none-eabihf"
SECONDS_ALLOWED = 120


class Cost(NamedTuple):
    instructions: int
    stack_bytes: int


def costs(reports: Reports, label: str) -> list[Cost]:
    return [Cost(*struct.unpack("<II", each)) for each in reports.get(label, [])]


@dataclass(frozen=True)
class Board:
    cpu: str
    fpu: str
    machine: str

    def gcc(self, *arguments: object) -> None:
        processor = f"-mcpu={self.cpu}", f"-mfpu={self.fpu}", "-mthumb", "-mfloat-abi=hard"
        run(installed("arm-none-eabi-gcc"), *processor, "-ffunction-sections", "-fdata-sections", *arguments)

    def link(self, caller: Path, library: Path, *options: str) -> Path:
        sources = [HARNESS / "cortex_m.c", HARNESS / "report.c", caller]
        objects = [caller.with_name(f"{source.stem}.o") for source in sources]
        for source, compiled in zip(sources, objects, strict=True):
            self.gcc(*STRICT, "-c", source, "-o", compiled)
        firmware = caller.with_name("firmware.elf")
        bare = "-nostartfiles", "--specs=nano.specs", "-T", HARNESS / "cortex_m.ld"
        self.gcc(*bare, "-Wl,--gc-sections", *options, *objects, library, "-lm", "-o", firmware)
        return firmware

    def build(self, model: Model, folder: Path) -> Path:
        return self.link(write_caller(model, folder, TARGET, "--cpu", self.cpu), folder / "libmodel.a")

    def run(self, firmware: Path) -> Reports:
        qemu = installed("qemu-system-arm"), "-machine", self.machine, "-nodefaults", "-display", "none"
        printed = firmware.with_suffix(".txt")
        console = "-chardev", f"file,id=console,path={printed}", "-semihosting-config", "enable=on,chardev=console"
        command = SECONDS_ALLOWED, *qemu, *console, "-icount", "shift=7", "-kernel", firmware
        result = run(Path("timeout"), *command, status=None)
        assert result.returncode == 0, f"{firmware}: exit {result.returncode}\n{result.stderr}" + (
            printed.read_text()[-500:] if printed.exists() else ""
        )
        reports = read_reports(printed.read_text())
        assert costs(reports, "known_loop") == [Cost(100_006, 400)], "the board does not measure exactly"
        return reports


BOARDS = {
    board.cpu: board
    for board in (Board("cortex-m4", "fpv4-sp-d16", "mps2-an386"), Board("cortex-m7", "fpv5-d16", "mps2-an500"))
}


def section_sizes(firmware: Path) -> dict[str, int]:
    listed = run(LLVM / "llvm-size", "-A", firmware).stdout
    found = {name: int(size) for name, size in re.findall(r"^(\.\S+) +(\d+)", listed, re.MULTILINE)}
    return dict.fromkeys([".text", ".rodata", ".ARM.exidx", ".data", ".bss"], 0) | found
