#!/usr/bin/env python3
"""Times OpenACC kernels under accscope and GCC, beside hand-written CUDA.

Prints a Markdown table. Exits with 1 if the three disagree on any result.
"""

import math
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from common import GCC_FLAGS, HERE, argument_parser, gcc_environment, print_table, run

# Sums are reordered and multiply-adds fused, so checksums agree only to rounding.
DOUBLE_TOLERANCE = 1e-9
FLOAT_TOLERANCE = 1e-5
FLOAT_KERNELS = {"nbody"}

# It measures the cost of a launch, not the quality of a kernel.
LAUNCH_KERNEL = "tiny"


class Result(NamedTuple):
    microseconds: float
    checksum: float


Results = dict[str, Result]


def parse(output: str) -> Results:
    rows = (line.split() for line in output.splitlines())
    return {name: Result(float(time), float(checksum)) for name, time, checksum in rows}


def run_cuda(scratch: Path, scale: str) -> Results:
    binary = scratch / "kernels-cuda"
    run(["nvcc", "-O3", "-arch=native", HERE / "kernels.cu", "-o", binary])
    return parse(run([binary, scale]))


def run_gcc(binary: Path | None, scratch: Path, scale: str) -> Results:
    if not binary:
        binary = scratch / "kernels-gcc"
        run(["gcc", *GCC_FLAGS, HERE / "kernels.c", "-o", binary, "-lm"])
    return parse(run([binary.resolve(), scale], gcc_environment(binary.parent)))


def disagreements(label: str, results: Results, expected: Results) -> list[str]:
    if results.keys() != expected.keys():
        sys.exit(f"{label} ran {list(results)}, and not {list(expected)}")
    found = []
    for name, result in results.items():
        tolerance = FLOAT_TOLERANCE if name in FLOAT_KERNELS else DOUBLE_TOLERANCE
        if not math.isclose(result.checksum, expected[name].checksum, rel_tol=tolerance):
            found.append(f"{name}: {label} gives {result.checksum}, not {expected[name].checksum}")
    return found


def print_comparison(accscope: Results, cuda: Results, gcc: Results) -> None:
    cost = {name: accscope[name].microseconds / cuda[name].microseconds for name in cuda}
    speed_up = {name: gcc[name].microseconds / accscope[name].microseconds for name in cuda}

    def row(name: str) -> list[str]:
        times = [f"{results[name].microseconds:.1f}" for results in (accscope, cuda, gcc)]
        return [name, *times, f"{cost[name]:.2f}x", f"{speed_up[name]:.2f}x"]

    kernels = [name for name in cuda if name != LAUNCH_KERNEL]
    means = [statistics.geometric_mean(of[name] for name in kernels) for of in (cost, speed_up)]
    summary = ["geometric mean", "", "", "", *(f"{mean:.2f}x" for mean in means)]
    print_table(
        ["Kernel", "accscope, us", "CUDA, us", "GCC, us", "Time over CUDA", "Speed-up over GCC"],
        [*map(row, kernels), summary, row(LAUNCH_KERNEL)],
    )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--gcc-binary",
        metavar="PATH",
        type=Path,
        help=f"kernels.c built elsewhere with `gcc {' '.join(GCC_FLAGS)}`; "
        "libgomp and its nvptx plugin may lie beside it",
    )
    parser.add_argument("--scale", default="1", help="shrinks every side (default: 1)")
    parser.add_argument("--tune", action="store_true", help="tunes accscope's kernels first")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        source = shutil.copy(HERE / "kernels.c", scratch)
        target = ["--device", options.device, source, f"-I{HERE}", "--", options.scale]
        if options.tune:
            print(run([options.accscope, "tune", "--apply", *target]), file=sys.stderr)
        accscope = parse(run([options.accscope, "run", *target]))
        cuda = run_cuda(Path(scratch), options.scale)
        gcc = run_gcc(options.gcc_binary, Path(scratch), options.scale)

    wrong = disagreements("accscope", accscope, cuda) + disagreements("GCC", gcc, cuda)
    print_comparison(accscope, cuda, gcc)
    if wrong:
        sys.exit("\n".join(["checksums differ:", *wrong]))


if __name__ == "__main__":
    main()
