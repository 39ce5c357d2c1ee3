//! Which edit `accscope fix` makes, and where.
//!
//! A file in `fixes/` is both a faulty program and the sound one that `fix` must make of it. A line that
//! it must add ends in `! added`, one that it must take away in `! removed`, and one to change in
//! `! was: NEW -> OLD`.

use super::program;
use crate::support::{EMULATOR, Project, fixture, versions};

/// `files` are in the order of their modules. `form` converts each text.
#[track_caller]
fn fixes_in(files: &[&str], form: fn(String) -> String) {
    let versions =
        |name| versions(&fixture(format!("tests/cli/fortran/fixes/{name}")), " ! ").map(form);
    let (project, twin) = (Project::new(&[]), Project::new(&[]));
    for name in files {
        let [faulty, sound] = versions(name);
        project.write(name, faulty);
        twin.write(name, sound);
    }
    let report = twin.check(EMULATOR, files);
    assert!(report.run.status == Some(0) && report.findings().is_empty(), "{report}");
    let run = project.subcommand("fix", EMULATOR, files);
    for name in files {
        assert!(project.read(name) == twin.read(name), "{}{run}", project.read(name));
    }
    run.expect_status(0);
}

#[track_caller]
fn fixes(files: &[&str]) {
    fixes_in(files, |text| text);
}

#[test]
#[ignore = "needs gfortran"]
fn an_update_goes_at_the_write_and_outside_the_loops_that_do_not_need_it() {
    fixes(&["updates.f90"]);
}

#[test]
#[ignore = "needs gfortran"]
fn sections_are_widened_and_mapped_in_the_names_of_each_place() {
    fixes(&["sections.f90"]);
}

#[test]
#[ignore = "needs gfortran"]
fn clauses_keep_the_case_and_the_macros_of_a_windows_file() {
    fixes_in(&["clauses.F90"], |text| format!("\u{feff}{}", text.replace('\n', "\r\n")));
}

#[test]
#[ignore = "needs gfortran"]
fn fixed_form_keeps_its_columns_and_its_labelled_loops() {
    fixes(&["cards.f"]);
}

#[test]
#[ignore = "needs gfortran"]
fn regions_are_split_and_taken_apart_with_their_ends() {
    fixes(&["sweeps.f90"]);
}

#[test]
#[ignore = "needs gfortran"]
fn a_write_in_another_files_module_is_followed_to_its_call() {
    fixes(&["state.f90", "driver.f90"]);
}

#[test]
#[ignore = "needs gfortran"]
fn a_one_line_if_becomes_a_block_around_its_atomic() {
    let faulty = "integer :: bins(4) = 0
!$acc parallel loop copy(bins)
do i = 1, 600
  k = mod(i, 4) + 1
  if (mod(i, 3) > 0) bins(k) = bins(k) + 1 ! most
end do
print *, bins
end
";
    let project = program(faulty);
    project.subcommand("fix", EMULATOR, &["main.f90"]).expect_status(0);
    let block = "then\n    !$acc atomic update\n    bins(k) = bins(k) + 1 ! most\n  end if";
    assert_eq!(project.read("main.f90"), faulty.replace("bins(k) = bins(k) + 1 ! most", block));
}

/// `private` ends the race, but the host then prints an old value.
#[test]
#[ignore = "needs gfortran"]
fn a_fix_that_ends_its_finding_with_wrong_results_is_not_written() {
    let faulty = "INTEGER :: A(100), PAIR(2) = 0
!$ACC PARALLEL LOOP GANG COPYOUT(A)
DO I = 1, 100
  PAIR(1) = I
  PAIR(2) = 2 * I
  A(I) = PAIR(1) + PAIR(2)
END DO
PRINT *, A(5), PAIR(2)
END
";
    let project = program(faulty);
    let run = project.subcommand("fix", EMULATOR, &["main.f90"]).expect_status(1);
    assert!(format!("{run}").contains("wrong results"), "{run}");
    assert_eq!(project.read("main.f90"), faulty);

    project.subcommand("fix", EMULATOR, &["--allow-sequential", "main.f90"]).expect_status(0);
    assert!(
        project.read("main.f90").contains("LOOP COPYOUT(A) SEQ"),
        "{}",
        project.read("main.f90")
    );
}

#[test]
#[ignore = "needs gfortran"]
fn needless_copies_and_absent_data_get_their_edits() {
    let project = program(
        "real :: a(4000) = 1, b(4000)
!$acc update device(b)
do k = 1, 20
  !$acc parallel loop copyin(a) copyout(b)
  do i = 1, 4000
    b(i) = k * a(i)
  end do
  print *, b(k)
end do
end
",
    );
    let diffs = |kind: &str| {
        let report = project.check(EMULATOR, &["main.f90"]);
        let [finding] = report.of_kind(kind)[..] else { panic!("{report}") };
        finding["cures"].to_string()
    };
    assert!(diffs("not-present").contains("+!$acc update device(b) if_present"));
    project
        .write("main.f90", project.read("main.f90").replace("device(b)", "device(b) if_present"));
    let hoisted = diffs("redundant-transfer");
    assert!(hoisted.contains("+!$acc data copyin(a)") && hoisted.contains("+!$acc end data"));
}
