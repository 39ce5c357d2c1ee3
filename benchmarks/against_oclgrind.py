#!/usr/bin/env python3
"""Times `accscope check` against Oclgrind with its checks for races and uninitialised values.

Each PROGRAM is an executable that uses OpenCL, and runs in its own folder:

    against_oclgrind.py --device emulator gemm/gemm atax/atax

Times are those of whole runs, one after another. The first check starts with empty caches, so it
includes compiling the kernels for the device and for the checks. Ratios are to that one.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import Command, argument_parser, print_table

OCLGRIND = ["oclgrind", "--data-races", "--uninitialized"]


def timed(command: Command, program: Path, cache: str) -> tuple[float, float, str]:
    """The seconds of wall time and of processor time that it takes, and its output."""
    environment = {**os.environ, "XDG_CACHE_HOME": cache, "CUDA_CACHE_PATH": cache}
    before, start = os.times(), time.monotonic()
    done = subprocess.run([*command, program], cwd=program.parent, env=environment, capture_output=True, text=True)
    wall, after = time.monotonic() - start, os.times()
    if done.returncode not in (0, 1):
        sys.exit(f"{done.stderr}{command[0]} ended with status {done.returncode}")
    busy = after.children_user + after.children_system - before.children_user - before.children_system
    return wall, busy, done.stdout


def measure(program: Path, check: Command, simulates: bool) -> list[str]:
    with tempfile.TemporaryDirectory() as cache:
        cold, cold_busy, output = timed(check, program, cache)
        warm, _, _ = timed(check, program, cache)
        regions = json.loads(output)["regions"]
        if not regions or any(region["checked"] != region["launches"] for region in regions):
            sys.exit(f"not every launch of {program} was checked")
        row = [program.name, f"{cold:.2f}", f"{warm:.2f}"]
        if not simulates:
            return row
        wall, busy, _ = timed(OCLGRIND, program, cache)
        return [*row, f"{wall:.1f}", f"{wall / cold:.1f}", f"{busy / cold_busy:.1f}"]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--alone", action="store_true", help="leave Oclgrind out")
    parser.add_argument("programs", metavar="PROGRAM", nargs="+", type=Path)
    options = parser.parse_args()
    if not options.alone and not shutil.which(OCLGRIND[0]):
        sys.exit("install Oclgrind, or give --alone")
    check = [Path(options.accscope).resolve(), "check", "--format", "json", "--device", options.device]
    rows = [measure(program.resolve(), check, not options.alone) for program in options.programs]
    header = ["program", "check, s", "again, s", "Oclgrind, s", "ratio", "in processor time"]
    print_table(header[: len(rows[0])], rows)


if __name__ == "__main__":
    main()
