//! The `openacc` module and `openacc_lib.h`, and modules that come with no source.

use super::{program, words};
use crate::building::script;
use crate::support::{Project, fixture, line_of};

crate::with_gfortran!(
    every_form_of_the_routines_works,
    a_finding_names_the_line_of_a_call,
    a_strided_section_is_refused,
    pointers_of_any_rank_are_attached,
    a_region_takes_names_from_a_module_with_no_source,
);

const FIXED_FORM: &str = "      subroutine fixed_form
      implicit none
      include 'openacc_lib.h'
      real x(4)
      x = 1
      call acc_copyin(x)
      if (.not. acc_is_present(x)) stop 20
      call acc_delete(x)
      end
";

fn library() -> Project {
    let project = program(&fixture("tests/cli/fortran/library.f90"));
    project.write("fixed.f", FIXED_FORM);
    project
}

fn every_form_of_the_routines_works(device: &str) {
    for flags in [["-O2", "-g"], ["-i8", "-r8"]] {
        let arguments = [["main.f90", "fixed.f"], flags].concat();
        let run = library().subcommand("run", device, &arguments).expect_status(0);
        assert_eq!(words(&run.stdout), "done");
    }
}

fn a_finding_names_the_line_of_a_call(device: &str) {
    let project = library();
    let report = project.check(device, &["main.f90", "fixed.f"]);
    let (error, text) = (report.errors()[0], project.read("main.f90"));
    assert_eq!(error["kind"], "stale-device");
    let labels = error["labels"].as_array().unwrap();
    assert!(labels.iter().any(|label| label["line"] == line_of(&text, "older values")), "{report}");
}

fn a_strided_section_is_refused(device: &str) {
    let project = program("use openacc\nreal :: a(9) = 0\ncall acc_copyin(a(::2))\nend\n");
    let run = project.subcommand("run", device, &["main.f90"]).expect_status(1);
    assert!(run.stderr.contains("acc_copyin was given an array that is not contiguous"), "{run}");
}

fn pointers_of_any_rank_are_attached(device: &str) {
    let project = program(
        "use openacc
type :: cell
  real, pointer :: values(:), scale
end type
type(cell) :: c
allocate (c%values(3), c%scale)
c%values = 1
c%scale = 5
call acc_copyin(c)
call acc_copyin(c%values)
call acc_copyin(c%scale)
call acc_attach(c%values)
if (associated(c%scale)) call acc_attach(c%scale)
!$acc parallel loop present(c)
do i = 1, 3
  c%values(i) = i * c%scale
end do
call acc_detach(c%values)
call acc_detach_finalize(c%scale)
call acc_copyout(c%values)
call acc_delete(c%scale)
call acc_delete(c)
print *, nint(c%values)
end
",
    );
    let report = project.check(device, &["main.f90"]);
    report.assert_clean();
    assert_eq!(words(&report.output()), "5 10 15");
}

fn a_region_takes_names_from_a_module_with_no_source(device: &str) {
    let constants = "module constants
  integer, parameter :: dp = 8, table(0:1, 2) = reshape([1, -2, 3, 4], [2, 2])
  real(dp), parameter :: third = 1 / 3.0_dp
  type :: pair
    integer(2) :: tag
    real(dp) :: value
  end type
  type(pair) :: offset = pair(1, 100)
end module
";
    let project = program(
        "use constants
real(dp) :: a(2)
!$acc parallel loop copyout(a) copyin(offset)
do i = 1, 2
  a(i) = 3 * third * table(1, i) + offset%value
end do
print *, nint(a)
end
",
    );
    project.write("constants.f90", constants);
    script(&project, "gfortran -c constants.f90; rm constants.f90").expect_status(0);
    let report = project.check(device, &["main.f90", "constants.o"]);
    report.assert_clean();
    assert_eq!((words(&report.output()), report.verdicts().len()), ("98 104".into(), 1));
    assert!(report.of_kind("unsupported").is_empty(), "{report}");
}
