"""Runs clang-tidy on the project's sources, except those that passed before with the same inputs.

A pass is remembered in the user's cache folder, under a hash of the tool, its settings, the compile command and every
file that the source includes. No path of the checkout enters the hash, so checkouts share their results.
"""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
ENV = ROOT / ".env"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "clew-tidy"

Command = dict[str, str]


def compile_commands() -> dict[Path, Command]:
    """How Clang compiles each source that is neither generated nor a dependency's."""
    commands = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if (
            source.is_relative_to(ROOT)
            and not source.is_relative_to(BUILD)
            and not source.is_relative_to(ENV.resolve())
        ):
            sysroot = next(ENV.glob("*-conda-*/sysroot"))
            commands[source] = entry | {"command": f'{entry["command"]} "--sysroot={sysroot}"'}
    return commands


def included_files(database: Path) -> dict[Path, list[str]]:
    """What each source reads. A source that cannot be scanned is left out, and clang-tidy then says why."""
    scan = [str(ENV / "bin/clang-scan-deps"), "-format=experimental-full", f"-compilation-database={database}"]
    units = json.loads(subprocess.run(scan, capture_output=True, check=False).stdout)["translation-units"]
    return {Path(job["input-file"]).resolve(): job["file-deps"] for unit in units for job in unit["commands"]}


@functools.cache
def digest(path: str | Path) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def cache_entry(command: Command, inputs: list[str]) -> Path:
    key = hashlib.sha256(command["command"].replace(str(ROOT), "").encode())
    for path in (ENV / "bin/clang-tidy", ROOT / ".clang-tidy", *inputs):
        key.update(digest(path))
    return CACHE / key.hexdigest()


def check(source: Path, database: Path, entry: Path | None) -> bool:
    tidy = [str(ENV / "bin/clang-tidy"), "--quiet", "-p", str(database.parent), str(source)]
    result = subprocess.run(tidy, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
    elif entry:
        entry.touch()
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="sources or folders (default: all)")
    wanted = [path.resolve() for path in parser.parse_args().paths]
    commands = compile_commands()
    for path in wanted:
        if not any(source.is_relative_to(path) for source in commands):
            parser.error(f"the build compiles no source at or under {path}")
    commands = {source: entry for source, entry in commands.items() if any(map(source.is_relative_to, wanted))}

    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        database = Path(folder) / "compile_commands.json"
        database.write_text(json.dumps(list(commands.values())))
        entries = {source: cache_entry(commands[source], files) for source, files in included_files(database).items()}
        stale = [source for source in commands if source not in entries or not entries[source].exists()]
        failed = list(pool.map(lambda source: check(source, database, entries.get(source)), stale)).count(False)
    print(f"clang-tidy: {len(stale)} checked, {len(commands) - len(stale)} unchanged, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
