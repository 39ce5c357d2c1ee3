//! `accscope explain`, whose examples must do what their pages say.

use crate::support::{EMULATOR, Project, Run};

fn explain(arguments: &[&str]) -> Run {
    Project::new(&[]).accscope(&[&["explain"], arguments].concat())
}

#[test]
fn an_unknown_kind_gets_the_list() {
    let (list, unknown) = (explain(&[]).expect_status(0), explain(&["rcae"]).expect_status(2));
    assert!(unknown.stderr.ends_with(&list.stdout), "{unknown}");
}

#[test]
fn each_faulty_example_draws_its_kind_and_its_fixed_version_is_clean() {
    check_examples("c", "main.c");
}

#[test]
#[ignore = "needs gfortran"]
fn so_it_is_in_fortran() {
    check_examples("fortran", "main.f90");
}

fn check_examples(language: &str, file: &str) {
    let fence = format!("```{language}\n");
    let list = explain(&[]).stdout;
    let mut failures = Vec::new();
    for kind in list.lines().map_while(|line| line.split_whitespace().next()) {
        let page = explain(&[kind]).expect_status(0).stdout;
        assert!(page.starts_with(&format!("# {kind}\n")), "{page}");
        assert_eq!(page.matches(&fence).count(), page.matches("```c\n").count(), "{page}");
        let programs = page.split(&fence).skip(1).filter_map(|rest| rest.split("```").next());
        for (program, is_faulty) in programs.zip([true, false]) {
            let report = Project::new(&[(file, program)]).check(EMULATOR, &[file]);
            let is_drawn = !report.of_kind(kind).is_empty();
            if is_drawn != is_faulty || (!is_faulty && report.run.status != Some(0)) {
                let found: Vec<_> =
                    report.findings().iter().map(|found| &found["message"]).collect();
                failures.push(format!("{kind}, faulty: {is_faulty}, has {found:?}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
