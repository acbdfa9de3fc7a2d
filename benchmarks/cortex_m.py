"""Prints flash, RAM and instructions for one call on Cortex-M, beside those of the C that emx-onnx-cgen writes.

Flash and RAM include what is linked from the C library, but neither the inputs nor the start-up code. RAM is static
memory plus the stack that was used. QEMU counts instructions, not cycles.
"""

import argparse
import logging
import sys
from dataclasses import dataclass
from pathlib import Path

from boards import BOARDS, Board, costs, section_sizes
from callers import outputs
from cortex_m_peer import OPTIMIZATIONS, RefusedError, build_peer, generate_peer
from portable_models import MODELS, Model, amp

from programs import BUILD

AUDIO_BLOCK = 64


@dataclass
class Figures:
    flash: int
    static: int
    stack: int
    instructions: int

    def cells(self) -> str:
        return f"{self.flash:,} | {self.static + self.stack:,} | {self.stack:,} | {self.instructions:,}"


def measure(model: Model, board: Board, firmware: Path) -> Figures:
    """Counts the last call, as a first one may set memory up."""
    reports, sizes = board.run(firmware), section_sizes(firmware)
    model.check(outputs(model, reports))
    spare = sum(int.from_bytes(each, "little") for each in reports.get("spare", []))
    calls = costs(reports, "run")
    return Figures(
        flash=sum(sizes[name] for name in (".text", ".rodata", ".ARM.exidx", ".data")),
        static=sizes[".data"] + sizes[".bss"] - spare,
        stack=max(call.stack_bytes for call in calls),
        instructions=calls[-1].instructions,
    )


def peer_cells(model: Model, board: Board, folder: Path, own: Figures) -> str:
    try:
        generate_peer(model, folder)
    except RefusedError as refusal:
        return f"emx-onnx-cgen: {refusal} | | | | |"
    tried = {flags: measure(model, board, build_peer(board, folder, flags)) for flags in OPTIMIZATIONS}
    flags, best = min(tried.items(), key=lambda each: each[1].instructions)
    return f"emx-onnx-cgen, `{flags}` | {best.cells()} | {own.instructions / best.instructions:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS), metavar="NAME")
    parser.add_argument("--cpu", nargs="+", choices=BOARDS, default=list(BOARDS))
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--folder", type=Path, default=BUILD / "cortex-m", help="where the firmware is left")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    print("| Model | Processor | Compiler | Flash | RAM | Of it, stack | Instructions | Clew's share |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    for name in arguments.only:
        folders = {cpu: arguments.folder / name / cpu for cpu in arguments.cpu}
        for folder in folders.values():
            (folder / "peer").mkdir(parents=True, exist_ok=True)
        home = arguments.folder / name
        model = amp(home, [AUDIO_BLOCK] * 3) if name == "amp" else MODELS[name](home)
        for cpu, folder in folders.items():
            board = BOARDS[cpu]
            own = measure(model, board, board.build(model, folder))
            print(f"| {name} | {cpu} | Clew | {own.cells()} | |")
            if not arguments.no_peer:
                print(f"| {name} | {cpu} | {peer_cells(model, board, folder / 'peer', own)} |")
            sys.stdout.flush()


if __name__ == "__main__":
    main()
