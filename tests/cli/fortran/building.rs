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

const MAKEFILE: &str =
    "FFLAGS = -acc=gpu -gpu=cc80 -Minfo=accel -fast -mp=nonuma -r8 -Iinclude -DVALUE=2
app: main.o grid.o kinds.o old.o twice.o
\t$(FC) $(FFLAGS) $(LDFLAGS) $^ -o $@
%.o: %.f90
\t$(FC) $(FFLAGS) -c $<
%.o: %.F90
\t$(FC) $(FFLAGS) -MMD -c $<
main.o: grid.o
grid.o: kinds.o
";

#[test]
#[ignore = "needs gfortran and make"]
fn a_makefile_for_nvfortran_builds_in_parallel_and_stripped() {
    let project = application();
    project.write("Makefile", MAKEFILE);
    let commands = "ln -s \"$(command -v accscope)\" nvfortran
        make -s -j3 FC=./nvfortran LDFLAGS=-s
        ./app
        accscope check ./app
        rm *.mod *.f90 *.F90
        ./app";
    let run = script(&project, commands).expect_status(0);
    assert_eq!(words(&run.stdout).matches("7 2 6 8").count(), 3, "{run}");
    assert!(run.stderr.contains("main.f90:6: note: `parallel loop`"), "{run}");
    assert!(project.read("grid.d").contains("kinds.mod"));
}

#[test]
#[ignore = "needs gfortran"]
fn warnings_and_standards_apply_to_the_users_text_alone() {
    let text = "program strict
  implicit none
  integer :: i, gangs, a(4)
  gangs = 2
  !$acc parallel loop num_gangs(gangs) copyout(a)
  do i = 1, 4
    a(i) = i
  end do
  print *, a
end program
";
    let project = program(text);
    let build =
        "accscope fc -std=f2003 -pedantic-errors -Wall -Wextra -Werror -pipe -flto -S main.f90
        accscope fc main.s -o app
        ./app";
    assert_eq!(words(&script(&project, build).expect_status(0).stdout), "1 2 3 4");
    project.write("main.f90", text.replace("integer ::", "integer*4 ::"));
    let run = script(&project, build).expect_status(1);
    assert!(run.stderr.starts_with("main.f90:3:") && run.stderr.contains("Error"), "{run}");
}

#[test]
#[ignore = "needs gfortran"]
fn a_directive_added_to_a_module_reaches_users_that_were_not_compiled_again() {
    let module = "module store\n  real, allocatable :: a(:)\n  ! HERE\nend module\n";
    let project =
        program("use store\nuse openacc\nallocate (a(3))\nprint *, acc_is_present(a)\nend\n");
    project.write("store.f90", module);
    let link = "accscope fc store.o main.o -o app; ./app";
    let run = script(&project, &format!("accscope fc -c store.f90 main.f90; {link}"));
    assert_eq!(words(&run.expect_status(0).stdout), "F");
    project.write("store.f90", module.replace("! HERE", "!$acc declare create(a)"));
    let run = script(&project, &format!("accscope fc -c store.f90; {link}"));
    assert_eq!(words(&run.expect_status(0).stdout), "T");
}

const CMAKE_LISTS: &str = "cmake_minimum_required(VERSION 3.16)
project(app Fortran)
find_package(OpenACC REQUIRED)
add_library(kinds STATIC kinds.f90)
set_target_properties(kinds PROPERTIES Fortran_MODULE_DIRECTORY private POSITION_INDEPENDENT_CODE ON)
target_include_directories(kinds PUBLIC ${CMAKE_BINARY_DIR}/private)
add_library(grid SHARED grid.F90)
target_link_libraries(grid PRIVATE kinds)
add_executable(app main.F90)
add_compile_definitions(VALUE=2)
target_link_libraries(app grid OpenACC::OpenACC_Fortran)
";

#[test]
#[ignore = "needs gfortran, CMake and Ninja"]
fn a_program_that_ninja_has_preprocessed_is_fixed_in_its_source() {
    let main = "program stale
  use grid
  call fill
  !$acc data copyin(a)
  !$acc parallel loop
  do i = 1, n
    a(i) = a(i) * VALUE
  end do
  print *, nint(a(n))
  !$acc end data
end program
";
    let project = application();
    project.write("main.F90", main);
    project.write("CMakeLists.txt", CMAKE_LISTS);
    let commands = "FC='accscope fc' cmake -G Ninja -B build . > log
        cmake --build build > log
        accscope fix build/app > log || cat log
        cmake --build build > log
        build/app";
    let run = script(&project, commands).expect_status(0);
    assert!(words(&run.stdout).ends_with('4') && !run.stderr.contains("Usage"), "{run}");
    assert!(project.read("main.F90").contains("!$acc update"), "{run}");
}

#[test]
#[ignore = "needs gfortran"]
fn the_optimiser_knows_that_directives_keep_a_local_arrays_address() {
    let project = program(
        "real :: a(7)
a = 2
!$acc data copy(a)
!$acc parallel loop
do i = 1, 7
  a(i) = a(i) * 2
end do
early = a(7)
!$acc end data
print *, nint(early), nint(a(7))
end
",
    );
    let report = project.check(EMULATOR, &["main.f90"]);
    let error = report.only_error();
    assert!(error["kind"] == "stale-host" && error["line"] == 8, "{report}");
    assert_eq!(words(&project.subcommand("run", EMULATOR, &["main.f90"]).stdout), "2 4");
}

#[test]
#[ignore = "needs gfortran"]
fn stdpar_builds_loops_that_are_newer_than_the_compiler() {
    let project = program(
        "implicit none
integer :: total, square
integer, allocatable :: squares(:)
allocate (squares(4))
total = 0
do concurrent (integer(8) :: i = 1:4) local(square) reduce(+:total)
  square = i * i
  squares(i) = square
  total = total + square
end do
print *, total, squares(3) + 0
end
",
    );
    let run = script(&project, "accscope fc -stdpar=gpu main.f90; ./a.out").expect_status(0);
    assert_eq!(words(&run.stdout), "30 9");
}
