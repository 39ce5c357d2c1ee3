//! What regions print, and how they stop.

use super::grammar::Grammar;
use super::{cases, data, reference};
use crate::fortran::program;

crate::with_gfortran!(
    random_output_is_gfortrans,
    special_values_are_gfortrans,
    stop_ends_the_program_as_gfortran_does,
    check_names_a_stop_that_reports_failure,
);

const STATEMENTS: usize = 300;

fn assert_prints_alike(device: &str, text: &str) {
    let project = program(text);
    let expected = reference(&project, "main.f90").expect_status(0).stdout;
    let run = project
        .subcommand("run", device, &["main.f90", "-ffree-line-length-none"])
        .expect_status(0);
    assert!(!run.stderr.contains("unsupported"), "{run}");
    let difference =
        similar::TextDiff::from_lines(&expected, &run.stdout).unified_diff().to_string();
    assert!(run.stdout == expected, "{difference}");
}

fn random_output_is_gfortrans(device: &str) {
    let rules = data("output.txt");
    let grammar = Grammar::new(&rules);
    for mut random in cases(1) {
        let statements: String =
            (0..STATEMENTS).map(|_| grammar.expand("statement", &mut random) + "\n").collect();
        assert_prints_alike(
            device,
            &data("output.f90").replace("STATEMENTS", &statements.replace("; ", "\n")),
        );
    }
}

fn special_values_are_gfortrans(device: &str) {
    assert_prints_alike(device, &data("special_values.f90"));
}

fn stopping(statement: &str) -> String {
    format!(
        "integer :: i = 0\n!$acc serial copy(i)\ndo\ni = i + 1\nprint *, i\nif (i == 3) {statement}\nend do\n\
         !$acc end serial\nprint *, 'not reached'\nend\n"
    )
}

fn stop_ends_the_program_as_gfortran_does(device: &str) {
    for (statement, status, message) in [
        ("stop", 0, ""),
        ("stop 'at 100%'", 0, "STOP at 100%\n"),
        ("stop i + 4", 7, "STOP 7\n"),
        ("error stop", 1, "ERROR STOP \n"),
    ] {
        let run = program(&stopping(statement))
            .subcommand("run", device, &["main.f90"])
            .expect_status(status);
        assert_eq!(crate::fortran::words(&run.stdout), "1 2 3");
        assert!(run.stderr.contains(message) && !run.stderr.contains("error["), "{run}");
    }
}

fn check_names_a_stop_that_reports_failure(device: &str) {
    let report = program(&stopping("stop 'diverged'")).check(device, &["main.f90"]);
    let error = report.only_error();
    assert_eq!(error["message"], "the program ended with `STOP diverged` on the device");
    assert_eq!(error["line"], 6);
}
