//! `profile` and `tune` on the MRI-Q sample. What wins depends on the device, and is not asserted.

use crate::support::{Project, Report};

fn project() -> Project {
    let project =
        Project::copy_of(&["samples/mriq/mriq.c", "samples/mriq/plain.cl", "samples/mriq/fast.cl"]);
    project.write(
        "mriq.c",
        project
            .read("mriq.c")
            .replace("samples = 256, voxels = 8192", "samples = 16, voxels = 2048"),
    );
    project
}

fn run(project: &Project, command: &str) -> Report {
    let command = command.replacen(' ', " --format json mriq.c -lOpenCL ", 1);
    project.accscope(&command.split(' ').collect::<Vec<_>>()).report().expect_status(0)
}

#[test]
#[ignore = "needs OpenCL"]
fn a_profile_counts_and_times_and_its_edits_leave_the_results_right() {
    let project = project();
    let report = run(&project, "profile --apply -- plain.cl 1");
    let region = &report.regions()[0];
    assert!(region["launches"] == 5 && region["time_ns"].as_u64() > Some(0), "{report}");
    // Four arrays of samples and five of voxels are read, and two of those are written.
    assert_eq!(region["profile"]["bytes"], 5 * 4 * (4 * 16 + 7 * 2048), "{report}");
    assert!(report["profile"]["limits"].is_object(), "{report}");
    let has_fix =
        report["advice"].as_array().unwrap().iter().any(|advice| advice["cure"].is_object());
    // An edit that has won may still be only offered.
    let is_written = report.run.stderr.contains("accscope: wrote ");
    let is_changed = project.read("plain.cl") != crate::support::fixture("samples/mriq/plain.cl");
    assert!(is_changed == is_written && (has_fix || !is_written), "{report}");
    run(&project, "check --launches 1 -- plain.cl 1");
}

#[test]
#[ignore = "needs OpenCL"]
fn tune_tries_groups_and_macros_and_drops_what_is_wrong() {
    let project = project();
    let trials = |command: &str| -> Vec<(String, bool)> {
        let report = run(&project, command);
        let trials = report["tune"]["searches"][0]["trials"]
            .as_array()
            .unwrap_or_else(|| panic!("{report}"));
        trials
            .iter()
            .map(|trial| (trial["clauses"].as_str().unwrap().into(), trial["dropped"].is_null()))
            .collect()
    };
    let groups = trials("tune --untimed --search grid --lanes 32,48 -- plain.cl 1");
    assert_eq!(groups, [("groups of 32".into(), true)]);
    let command = "tune --untimed --search grid --define VOXELS=8 --define TWO_PI=6.2831853071795865f,3 --per-item VOXELS -- fast.cl 4";
    assert_eq!(
        Vec::from_iter(trials(command).into_iter().map(|(_, is_right)| is_right)),
        [true, false]
    );
}

#[test]
#[ignore = "needs OpenCL"]
fn a_trial_that_does_not_build_says_nothing_on_the_terminal() {
    let command = "tune mriq.c -lOpenCL --format json --untimed --define TWO_PI=lost -- fast.cl 4";
    let run = project().accscope(&command.split(' ').collect::<Vec<_>>()).expect_status(0);
    assert!(run.stdout.contains("it does not build"), "{run}");
    // The compiler would say "3 errors generated". The program's own build may draw a warning.
    assert!(!run.stderr.contains("errors generated"), "{run}");
}
