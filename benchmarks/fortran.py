#!/usr/bin/env python3
"""Times the benchmark's kernels in Fortran beside the same in C, and beside gfortran's OpenACC.

Prints a Markdown table. Exits with 1 if the three disagree on any result.
"""

import sys
import tempfile
from pathlib import Path

from common import GCC_FLAGS, HERE, argument_parser, gcc_environment, print_table, run
from run import disagreements, parse

IN_FORTRAN = [HERE / "kernels.c", HERE / "kernels.f90", "-DIN_FORTRAN"]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--gcc-binary",
        metavar="PATH",
        type=Path,
        help=f"kernels.c and kernels.f90 built elsewhere with `gfortran {' '.join(GCC_FLAGS)} "
        "-DIN_FORTRAN`; libgomp and its nvptx plugin may lie beside it",
    )
    parser.add_argument("--scale", default="1", help="shrinks every side (default: 1)")
    options = parser.parse_args()

    command = [options.accscope, "run", "--device", options.device]
    in_c = parse(run([*command, HERE / "kernels.c", "--", options.scale]))
    in_fortran = parse(run([*command, *IN_FORTRAN, "--", options.scale]))
    with tempfile.TemporaryDirectory() as scratch:
        binary: Path = options.gcc_binary or Path(scratch) / "kernels-gfortran"
        if not options.gcc_binary:
            run(["gfortran", *GCC_FLAGS, *IN_FORTRAN, f"-J{scratch}", "-o", binary])
        gfortran = parse(run([binary.resolve(), options.scale], gcc_environment(binary.parent)))

    def row(name: str) -> list[str]:
        fortran, c, peer = (results[name].microseconds for results in (in_fortran, in_c, gfortran))
        times = [f"{time:.1f}" for time in (fortran, c, peer)]
        return [name, *times, f"{fortran / c:.2f}x", f"{peer / fortran:.2f}x"]

    print_table(
        ["Kernel", "Fortran, us", "C, us", "gfortran, us", "Time over C", "Speed-up over gfortran"],
        [*map(row, in_c)],
    )
    wrong = disagreements("Fortran", in_fortran, in_c) + disagreements("gfortran", gfortran, in_c)
    if wrong:
        sys.exit("\n".join(["checksums differ:", *wrong]))


if __name__ == "__main__":
    main()
