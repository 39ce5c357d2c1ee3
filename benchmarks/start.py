#!/usr/bin/env python3
"""Times `accscope check` up to its first checked launch, in generated programs of many regions.

Each program is checked with an empty cache, again unchanged, and after a line is added to a region.
It prints a line after its first region, which marks the time. The user's own build is not counted.
"""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from common import Command, argument_parser, finish, print_table, run, start

MARK = "first launch done"


@dataclass
class Language:
    extension: str
    wrapper: str
    # A function with one region. The edit adds `added` before the line that holds `edited`.
    function: str
    edited: str
    added: str
    file: Callable[[int, str], str]
    main: Callable[[int, int], str]


def c_main(regions: int, files: int) -> str:
    declarations = "".join(f"double step{number}(int, double *, double *);\n" for number in range(regions))
    calls = [f"    step{number}(16, a, b);\n" for number in range(regions)]
    calls.insert(1, f'    puts("{MARK}"), fflush(stdout);\n')
    return f"#include <stdio.h>\n{declarations}int main(void) {{\n    static double a[256], b[256];\n{''.join(calls)}}}\n"


def fortran_main(regions: int, files: int) -> str:
    uses = "".join(f"  use part{number}\n" for number in range(files))
    calls = [f"  call step{number}(16, a, b, total)\n" for number in range(regions)]
    calls.insert(1, f"  print '(a)', '{MARK}'\n  flush(6)\n")
    return f"program main\n{uses}  real(8) :: a(16, 16) = 0, b(16, 16) = 0, total\n{''.join(calls)}end program\n"


LANGUAGES = {
    "c": Language(
        extension="c",
        wrapper="cc",
        function="""
double step{number}(int n, double *a, double *b) {{
    double total = 0;
    #pragma acc parallel loop collapse(2) copyin(a[0:n*n]) copy(b[0:n*n]) reduction(+:total)
    for (int j = 1; j < n - 1; j++)
        for (int i = 1; i < n - 1; i++) {{
            double flux = a[j*n + i - 1] + a[j*n + i + 1] + a[(j-1)*n + i] + a[(j+1)*n + i];
            b[j*n + i] += {number} * fabs(flux - 4 * a[j*n + i]) + i;
            total += b[j*n + i];
        }}
    return total;
}}
""",
        edited="total += ",
        added="            double half = flux / 2; b[j*n + i] += half;\n",
        file=lambda _, functions: f"#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n{functions}",
        main=c_main,
    ),
    "fortran": Language(
        extension="f90",
        wrapper="fc",
        function="""
subroutine step{number}(n, a, b, total)
  integer :: n, i, j
  real(8) :: a(n, n), b(n, n), total, flux
  total = 0
  !$acc parallel loop collapse(2) copyin(a) copy(b) reduction(+:total) private(flux)
  do j = 2, n - 1
    do i = 2, n - 1
      flux = a(i - 1, j) + a(i + 1, j) + a(i, j - 1) + a(i, j + 1)
      b(i, j) = b(i, j) + {number} * abs(flux - 4 * a(i, j)) + i
      total = total + b(i, j)
    end do
  end do
end subroutine
""",
        edited="total = total + ",
        added="      b(i, j) = b(i, j) + flux / 2\n",
        file=lambda number, functions: f"module part{number}\ncontains\n{functions}end module\n",
        main=fortran_main,
    ),
}


def write_program(folder: Path, language: Language, regions: int, files: int) -> list[Path]:
    """Writes `files` files of regions, and then the main program. Returns them in that order."""
    texts = []
    for part in range(files):
        numbers = range(part * regions // files, (part + 1) * regions // files)
        texts.append(language.file(part, "".join(language.function.format(number=number) for number in numbers)))
    paths = [folder / f"part{part}.{language.extension}" for part in range(files + 1)]
    for path, text in zip(paths, [*texts, language.main(regions, files)]):
        path.write_text(text)
    return paths


def add_line(path: Path, language: Language) -> None:
    """Edits the file's first region, which moves all the others down."""
    lines = path.read_text().splitlines(keepends=True)
    lines.insert(next(at for at, line in enumerate(lines) if language.edited in line), language.added)
    path.write_text("".join(lines))


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_check(command: Command) -> str:
    """The seconds until the first launch is checked, until the end, and of processor time."""
    began, used = time.monotonic(), processor_seconds()
    process = start(command)
    assert process.stdout
    if not any(MARK in line for line in process.stdout):
        sys.exit("the program did not get past its first region")
    first = time.monotonic() - began
    finish(process)
    return f"{first:.1f} / {time.monotonic() - began:.1f} / {processor_seconds() - used:.1f} s"


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--regions", type=int, default=200)
    parser.add_argument("--files", type=int, nargs="+", default=[1, 20], help="how many files share the regions")
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES, default=list(LANGUAGES))
    parser.add_argument("--targets", nargs="+", choices=["sources", "executable"], default=["sources", "executable"])
    options = parser.parse_args()
    accscope = Path(options.accscope).resolve()
    rows = []
    for name, files, target in product(options.languages, options.files, options.targets):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
            language = LANGUAGES[name]
            paths = write_program(Path(), language, options.regions, files)
            objects = [path.with_suffix(".o") for path in paths]
            figures = []
            for changed in [paths, [], paths[:1]]:
                if len(figures) == 2:
                    add_line(paths[0], language)
                if changed and target == "executable":
                    run([accscope, language.wrapper, "-O2", "-c", *changed])
                    run([accscope, language.wrapper, *objects, "-lm"])
                operands: Command = ["./a.out"] if target == "executable" else [*paths, "-lm"]
                figures.append(time_check([accscope, "check", "--device", options.device, *operands]))
            rows.append([f"{name}, {target}", str(files), *figures])
    print("Each figure is the time to the first checked launch / to the end / of all processors.\n")
    print_table(["Program", "Files", "Empty cache", "Unchanged", "One line added"], rows)


if __name__ == "__main__":
    main()
