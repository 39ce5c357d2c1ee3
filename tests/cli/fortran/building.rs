//! Source targets in Fortran, and `accscope fc`.

use super::{program, words};
use crate::building::script;
use crate::support::{EMULATOR, Project, Run};

const KINDS: &str = "module kinds\n  integer, parameter :: n = 7\nend module\n";
const GRID: &str = "module grid
  use kinds
  real :: a(n)
contains
  subroutine fill
    a = VALUE
  end subroutine
end module
";
const OLD: &str = "\u{feff}      subroutine old(m)\r\n      include 'sizes.h'\r\n      m = limit\r\n      end\r\n";
const TWICE: &str = "int twice_(int *x) { return 2 * *x; }\n";
const MAIN: &str = "use grid
use kinds
integer, external :: twice
call fill
call old(m)
!$acc parallel loop
do i = 1, n
  a(i) = a(i) + 0
end do
!@acc m = twice(m)
print *, n, nint(a(1)), m, kind(a)
end
";

/// Modules, both forms and C. It prints 7, `VALUE`, 6 and the kind of `real`.
fn application() -> Project {
    Project::new(&[
        ("main.f90", MAIN),
        ("grid.F90", GRID),
        ("kinds.f90", KINDS),
        ("old.f", OLD),
        ("twice.c", TWICE),
        ("include/sizes.h", "      parameter (limit = 3)"),
    ])
}

const FILES: [&str; 7] =
    ["main.f90", "grid.F90", "kinds.f90", "old.f", "twice.c", "-Iinclude", "-DVALUE=2"];

#[test]
fn a_missing_compiler_comes_with_advice() {
    for arguments in [["run", "main.f90"], ["fc", "main.f90"]] {
        let run = Run::of(program("end\n").command(&arguments).env("ACCSCOPE_FC", "no-such-fc"));
        assert!(run.status != Some(0) && run.stderr.contains("install gfortran"), "{run}");
    }
}

#[test]
#[ignore = "needs gfortran"]
fn files_are_built_in_the_order_of_their_modules_and_apart_from_stale_ones() {
    let project = application();
    project.write("stale.f90", KINDS.replace('7', "9"));
    script(&project, "gfortran -fsyntax-only stale.f90").expect_status(0);
    let run = project.subcommand("run", EMULATOR, &FILES).expect_status(0);
    assert_eq!(words(&run.stdout), "7 2 6 4");
    assert!(!project.path().join("grid.mod").exists());

    // The main program's text is the same, but its cached object has the old value.
    project.write("kinds.f90", KINDS.replace('7', "5"));
    let report = project.check(EMULATOR, &[&FILES[..], &["-r8", "-Wall", "-Werror"]].concat());
    assert_eq!(words(&report.expect_status(0).output()), "5 2 6 8");
    assert_eq!(words(&project.subcommand("run", EMULATOR, &FILES).stdout), "5 2 6 4");
}

#[test]
#[ignore = "needs gfortran"]
fn errors_name_their_file_and_line() {
    let project = application();
    for (text, place, message) in [
        ("\n      limit = = 3", "include/sizes.h:2", "at (1)"),
        ("      include 'sizes.h'", "include/sizes.h:1", "includes itself"),
        ("\n\n      include 'gone.h'", "include/sizes.h:3", "cannot find the included file"),
    ] {
        project.write("include/sizes.h", text);
        let run = project.subcommand("run", EMULATOR, &FILES).expect_status(2);
        assert!(run.stderr.contains(place) && run.stderr.contains(message), "{run}");
    }
}

#[test]
#[ignore = "needs gfortran"]
fn an_executable_is_checked_with_no_module_files() {
    // The linker takes no member for `kinds`, so the executable has no record of its source.
    let commands = "mkdir modules
        accscope fc -c -acc -fast -module modules -Iinclude -DVALUE=2 kinds.f90 grid.F90 old.f main.f90
        ar rcs libgrid.a kinds.o grid.o old.o
        accscope cc main.o twice.c libgrid.a -o app
        rm -r modules *.o
        ./app
        accscope check ./app";
    let run = script(&application(), commands).expect_status(0);
    assert!(words(&run.stdout).starts_with("7 2 6 4 7 2 6 4"), "{run}");
}
