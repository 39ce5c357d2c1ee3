//! What accscope makes of ranks, with a shell script for the launcher, so that no MPI is needed.

use std::process::Command;

use serde_json::json;

use super::assert_cleared;
use crate::support::{EMULATOR, Project, Run, binary, line_of};

/// Starts three ranks as MPICH would, and fails if one does.
const SCRIPT: &str = r#"
for rank in 0 1 2; do PMI_RANK=$rank PMI_SIZE=3 "$@" & ranks="$ranks $!"; done
for rank in $ranks; do wait $rank || status=$?; done
exit ${status:-0}
"#;
const LAUNCHER: &str = "--launcher=sh launch.sh";

/// Each rank launches once more than the one before it. All but the first have a race.
const PROGRAM: &str = r#"
#include <stdio.h>
#include <stdlib.h>
int main(void) {
    int rank = atoi(getenv("PMI_RANK")), a[64], sum = 0;
    for (int round = 0; round <= rank; round++) {
        #pragma acc parallel loop copyout(a) copy(sum)
        for (int i = 0; i < 64; i++) {
            a[i] = 10 * rank + i;
            if (rank) sum += i;
        }
    }
    return a[0] != 10 * rank || sum < 0;
}
"#;

fn project() -> Project {
    Project::new(&[("main.c", PROGRAM), ("launch.sh", SCRIPT)])
}

#[test]
fn a_finding_is_reported_once_with_its_ranks_wherever_the_launcher_stands() {
    let project = project();
    let mut outside = Command::new("sh");
    outside.arg("launch.sh").arg(binary()).current_dir(project.path());
    // As from a shell that `srun --pty` has started.
    outside.envs([("SLURM_PTY_PORT", "9"), ("SLURM_PROCID", "0"), ("SLURM_STEP_NUM_TASKS", "1")]);
    outside.args(["check", "--device", EMULATOR, "--format", "json", "main.c"]);
    for report in [project.check(EMULATOR, &[LAUNCHER, "main.c"]), Run::of(&mut outside).report()] {
        let report = report.expect_status(1);
        let [race] = report.of_kind("race")[..] else { panic!("{report}") };
        assert_eq!((&race["ranks"], &race["count"]), (&json!([1, 2]), &json!(5)), "{report}");
        assert_eq!(report["regions"][0]["checked"], 6);
        let ranks = report["ranks"].as_array().unwrap();
        assert_eq!(Vec::from_iter(ranks.iter().map(|rank| &rank["checked"])), [1, 2, 3]);
        assert_cleared(&project);
    }
}

#[test]
fn the_debugger_steps_the_chosen_rank_and_follows_a_finding_to_another() {
    let stop = format!("break {}", line_of(PROGRAM, "a[i] ="));
    let commands = [&stop, "run", "print rank", "delete", "continue", "finding 1", "print rank"];
    let mut arguments = vec!["--batch", "--rank", "2", LAUNCHER, "main.c"];
    arguments.extend(commands.iter().flat_map(|command| ["-x", command]));
    let project = project();
    let run = project.subcommand("debug", EMULATOR, &arguments).expect_status(1);
    let values: Vec<_> = run.stdout.lines().filter(|line| line.starts_with("rank =")).collect();
    assert_eq!(values, ["rank = 2", "rank = 1"], "{run}");
    assert!(run.stdout.contains(", rank 1, launch 1"), "{run}");
    assert_cleared(&project);
}

#[test]
fn one_recording_holds_every_rank_and_the_traces_of_their_findings() {
    let project = project();
    project
        .subcommand("check", EMULATOR, &["--record", "all", LAUNCHER, "main.c"])
        .expect_status(1);
    let run = project.accscope(&["check", "all"]).expect_status(1);
    assert!(run.stdout.contains("on ranks 1-2; this is rank 1's first"), "{run}");
    let run = project.accscope(&["debug", "--batch", "all", "-x", "finding 1", "-x", "print rank"]);
    assert!(run.stdout.contains("rank = 1"), "{run}");
}

#[test]
fn a_fix_is_verified_on_all_ranks() {
    let project = project();
    project.subcommand("fix", EMULATOR, &[LAUNCHER, "main.c"]).expect_status(0);
    assert!(project.read("main.c").contains("reduction(+:sum)"));
}

#[test]
fn a_profile_is_of_the_chosen_rank() {
    let arguments = ["--format", "json", "--rank", "1", LAUNCHER, "main.c"];
    let report = project().subcommand("profile", EMULATOR, &arguments).report();
    assert_eq!(report["regions"][0]["launches"], 2, "{report}");
    assert_eq!(report["ranks"][1]["chosen"], true);
}

#[test]
fn a_launcher_that_names_no_ranks_has_them_numbered() {
    let program = PROGRAM.replace(r#"atoi(getenv("PMI_RANK"))"#, "0");
    let project = Project::new(&[("main.c", &program), ("launch.sh", r#""$@" & "$@"; wait"#)]);
    let report = project.check(EMULATOR, &[LAUNCHER, "main.c"]);
    report.assert_clean();
    assert_eq!(
        (&report["ranks"][1]["rank"], &report["summary"]["checked"]),
        (&json!(1), &json!(2))
    );
}

#[test]
fn what_cannot_be_launched_is_refused_clearly() {
    let project = project();
    for (arguments, message) in [
        (&["--launcher=no-such-launcher", "main.c"][..], "cannot run the launcher"),
        (&["--launcher=false", "main.c"], "the launcher started no rank"),
        (&[LAUNCHER, "--rank", "3", "main.c"], "there is no rank 3"),
        (&["mpirun", "-n", "2"], "no source file or executable follows `mpirun`"),
        (&["mpirun", "main.c", ":", "main.c"], "all ranks must run one program"),
    ] {
        let run = project.subcommand("check", EMULATOR, arguments).expect_status(2);
        assert!(run.stderr.contains(message), "{run}");
        assert_cleared(&project);
    }
}
