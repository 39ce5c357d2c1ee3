#!/usr/bin/env python3
"""Measures the time and host memory of `accscope check` in both modes, against the serial program and `run`.

Other arguments are C files and compiler flags, and those after `--` are the program's:

    check_cost.py --mapped-bytes 96000000 gemm.c -Iinclude -DLARGE -- 2000

With no C files it measures stencil.c. Times include the builds, with warm caches.
Exits with 1 if the check finds an error.
"""

import json
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import HERE, Command, argument_parser, finish, print_table, run, start

# Reading smaps_rollup walks the page tables under a lock, so frequent samples slow the run.
SAMPLE_SECONDS = 0.25
STENCIL_SIDE = 4096
# Enough to build a program and its kernels.
WARM_UP_SECONDS = "5"


def read_proc(path: Path) -> str:
    """The text of a /proc file, or nothing if its process has ended."""
    try:
        return path.read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def process_tree(root: int) -> list[int]:
    children = defaultdict(list)
    for folder in Path("/proc").iterdir():
        if folder.name.isdigit() and (stat := read_proc(folder / "stat")):
            # The parent follows the state, after a name that may itself hold brackets.
            parent = int(stat.rpartition(")")[2].split()[1])
            children[parent].append(int(folder.name))
    tree = [root]
    for pid in tree:
        tree.extend(children.pop(pid, []))
    return tree


def pss_bytes(pid: int) -> int:
    """Pss splits each shared page among its users, so a sum over processes counts it once."""
    # Kernels and sandboxes with no rollup give the same figure one mapping at a time.
    text = read_proc(Path(f"/proc/{pid}/smaps_rollup")) or read_proc(Path(f"/proc/{pid}/smaps"))
    return sum(1024 * int(line.split()[1]) for line in text.splitlines() if line.startswith("Pss:"))


def peak_pss_bytes(root: int, done: threading.Event) -> int:
    peak = 0
    while not done.wait(SAMPLE_SECONDS):
        peak = max(peak, sum(map(pss_bytes, process_tree(root))))
    return peak


def time_serial(target: Command, arguments: Command) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        binary = Path(scratch) / "serial"
        run(["cc", "-O2", *target, "-o", binary])
        began = time.monotonic()
        run([binary, *arguments])
        return time.monotonic() - began


def measure_check(command: Command, accepted: Collection[int] = (0, 1)) -> tuple[str, float, int]:
    """The report, the seconds taken, and the peak bytes of host memory."""
    began = time.monotonic()
    process = start(command)
    done = threading.Event()
    with ThreadPoolExecutor() as sampler:
        peak = sampler.submit(peak_pss_bytes, process.pid, done)
        try:
            # Status 1 still comes with a report, and the cost of a finding is of interest.
            report = finish(process, accepted)
            seconds = time.monotonic() - began
        finally:
            done.set()
    return report, seconds, peak.result()


def main() -> None:
    our_arguments = sys.argv[1:]
    arguments: list[str] = []
    if "--" in our_arguments:
        split = our_arguments.index("--")
        our_arguments, arguments = our_arguments[:split], our_arguments[split + 1 :]
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--mapped-bytes",
        metavar="BYTES",
        type=int,
        help="how much data the program maps at once (known for stencil.c)",
    )
    options, target = parser.parse_known_args(our_arguments)
    mapped = options.mapped_bytes
    if not any(word.endswith(".c") for word in target):
        target.insert(0, str(HERE / "stencil.c"))
        side = int(arguments[0]) if arguments else STENCIL_SIDE
        mapped = mapped or 2 * side * side * 8
    target.append("-lm")

    serial = time_serial(target, arguments)
    program = ["--device", options.device, "-O2", *target, "--", *arguments]
    rows = [["serial program", f"{serial:.2f} s", "", "", ""]]
    is_clean = True
    for words in [["run"], ["check", "--compare", "sampled"], ["check"]]:
        is_check = words[0] == "check"
        command = [options.accscope, *words, *(["--format", "json"] if is_check else [])]
        measure_check([*command, "--timeout", WARM_UP_SECONDS, *program], accepted=range(256))
        text, seconds, peak = measure_check([*command, *program])
        memory = f"{peak / 2**20:.0f} MiB" + (f", {peak / mapped:.1f}x the data" if mapped else "")
        compared = ""
        if is_check:
            report = json.loads(text)
            summary = report["summary"]
            compared = f"{summary['checked']} of {summary['launches']}"
            is_clean &= summary["errors"] == 0 and report["program"]["exit_code"] == 0
        rows.append([" ".join(words), f"{seconds:.2f} s", f"{seconds / serial:.2f}x", compared, memory if peak else "not sampled"])
    print_table(["Command", "Time", "Over serial", "Launches compared", "Host memory"], rows)
    if not is_clean:
        sys.exit("a check was not clean")


if __name__ == "__main__":
    main()
