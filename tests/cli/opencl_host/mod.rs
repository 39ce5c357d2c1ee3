//! The host's side of OpenCL programs, on whichever runtime is installed.

mod caches;
mod speed;
mod waits;

use std::process::Command;

use crate::building::script;
use crate::support::{Project, Report, Run, fixture, line_of};

const FOLDER: &str = "tests/cli/opencl_host";

fn host() -> String {
    fixture(format!("{FOLDER}/host.c"))
}

fn project() -> Project {
    let kernels = fixture(format!("{FOLDER}/kernels.cl"));
    Project::new(&[("host.c", &host()), ("kernels/kernels.cl", &kernels)])
}

fn compile(project: &Project, arguments: &[&str]) {
    project.cc(&[&["-g", "-o", "program"], arguments].concat());
}

fn check(project: &Project, target: &[&str], arguments: &[&str]) -> Report {
    project
        .accscope(&[&["check", "--format", "json"], target, &["--"], arguments].concat())
        .report()
}

const SOURCES: &[&str] = &["host.c", "-lOpenCL"];

/// Each finding's kind, file and line.
fn found(report: &Report) -> Vec<(&str, &str, u64)> {
    let all = report.findings().iter();
    all.map(|finding| {
        (
            finding["kind"].as_str().unwrap(),
            finding["file"].as_str().unwrap(),
            finding["line"].as_u64().unwrap(),
        )
    })
    .collect()
}

#[test]
#[ignore = "needs OpenCL"]
fn each_fault_of_the_host_is_found_at_its_line() {
    let (project, host) = (project(), host());
    for (case, kind, marker) in [
        ("early_read", "missing-wait", "/* the early read */"),
        ("early_write", "missing-wait", "/* the early write */"),
        ("two_queues", "missing-wait", "/* unordered */"),
        ("idle_copies", "redundant-transfer", "/* the idle copy */"),
        ("leak", "leak", "cl_mem spare"),
        ("unset_result", "uninitialized", "/* never written */"),
    ] {
        let report = check(&project, SOURCES, &[case]);
        assert_eq!(found(&report), [(kind, "host.c", line_of(&host, marker))], "{report}");
    }
}

#[test]
#[ignore = "needs OpenCL"]
fn the_fixed_program_is_clean_and_prints_what_it_does_alone() {
    let project = project();
    compile(&project, SOURCES);
    let alone =
        Run::of(Command::new("./program").args(["all", "sound"]).current_dir(project.path()));
    for target in [SOURCES, &["./program"]] {
        let report = check(&project, target, &["all", "sound"]);
        report.assert_clean();
        assert_eq!((found(&report), report.output()), (vec![], alone.stdout.clone()), "{report}");
        assert_eq!(report["device"]["kind"], "opencl");
    }
    let run = project.accscope(&["run", "./program", "--", "all", "sound"]).expect_status(0);
    assert_eq!((run.stdout, run.stderr), (alone.stdout, alone.stderr));
}

#[test]
#[ignore = "needs OpenCL"]
fn a_buffer_may_be_written_through_an_image() {
    let report = check(&project(), SOURCES, &["through_image", "sound"]);
    assert_eq!((found(&report), &*report.output()), (vec![], "y[3] = 6\n"), "{report}");
    let report = check(&project(), SOURCES, &["through_image"]);
    assert_eq!(found(&report), [("uninitialized", "kernels/kernels.cl", 5)], "{report}");
}

#[test]
#[ignore = "needs OpenCL"]
fn an_executable_is_checked_whatever_it_asks_of_the_runtime() {
    let (project, host) = (project(), host());
    compile(&project, SOURCES);
    let in_host = |marker: &str| ("host.c", line_of(&host, marker));
    let in_kernels = |line: u64| ("kernels/kernels.cl", line);
    for (case, kind, (file, line), words, printed) in [
        ("early_read", "missing-wait", in_host("the early read's copy"), "`output`", "y[3] = 6"),
        (
            "failed_call",
            "api-error",
            in_host("/* refused */"),
            "CL_INVALID_WORK_GROUP_SIZE",
            "status -54",
        ),
        (
            "bad_source",
            "api-error",
            in_host("/* does not build */"),
            "CL_BUILD_PROGRAM_FAILURE",
            "lost",
        ),
        ("from_binary", "out-of-bounds", in_kernels(9), "`y`", "y[3] = 6"),
        ("wild_write", "out-of-bounds", in_kernels(9), "`y`", "y[3] = 6"),
        ("unset_moved", "uninitialized", in_host("the unset output"), "`output[2048]`", "y[3] = 3"),
        ("forbidden_read", "api-error", in_host("/* forbidden */"), "INVALID_OPERATION", "-59"),
        ("unset_input", "uninitialized", in_kernels(5), "`x[", "y[3]"),
    ] {
        let report = check(&project, &["./program"], &[case]);
        assert_eq!(found(&report), [(kind, file, line)], "{report}");
        assert!(report.findings()[0]["message"].as_str().unwrap().contains(words), "{report}");
        assert!(
            report.output().contains(printed) && report["program"]["exit_code"] == 0,
            "{report}"
        );
        let mut launched = report.regions().iter().filter(|region| region["launches"] != 0);
        assert!(launched.any(|region| region["time_ns"].is_u64()), "{report}");
    }
}

#[test]
#[ignore = "needs OpenCL"]
fn a_kernel_that_does_not_build_is_shown_in_its_file() {
    let project = project();
    compile(&project, SOURCES);
    project
        .write("kernels/kernels.cl", project.read("kernels/kernels.cl").replace("= 7", "= lost"));
    let report = check(&project, &["./program", "plain"], &[]);
    let label = &report.findings()[0]["labels"][0];
    assert!(label["file"] == "kernels/kernels.cl" && label["line"] == 9, "{report}");
}

#[test]
#[ignore = "needs OpenCL's headers"]
fn the_library_that_is_missing_is_named() {
    let run = project().accscope(&["run", "host.c"]).expect_status(2);
    assert!(run.stderr.contains("add `-lOpenCL`"), "{run}");
}

#[test]
#[ignore = "needs OpenCL"]
fn fix_makes_a_copy_block() {
    let project = project();
    project.accscope(&["fix", "host.c", "-lOpenCL", "--", "early_read"]).expect_status(0);
    assert_eq!(project.read("host.c"), host().replacen("CL_FALSE", "CL_TRUE", 1));
}

#[test]
#[ignore = "needs OpenCL"]
fn no_platform_is_a_clear_error() {
    let project = project();
    std::fs::create_dir(project.path().join("none")).unwrap();
    let mut command = project.command(&["run", "host.c", "-lOpenCL", "--", "plain"]);
    let run = Run::of(command.env("OCL_ICD_VENDORS", project.path().join("none"))).expect_status(2);
    assert!(run.stderr.contains("no OpenCL platform") && run.stderr.contains("pocl"), "{run}");
}

#[test]
#[ignore = "needs OpenCL"]
fn a_program_that_loads_opencl_late_is_followed() {
    let source = fixture(format!("{FOLDER}/late.c"));
    let project = Project::main(&source);
    compile(&project, &["main.c", "-ldl"]);
    let report = check(&project, &["./program"], &[]);
    assert_eq!(found(&report), [("api-error", "main.c", line_of(&source, "refused"))], "{report}");
}

#[test]
#[ignore = "needs OpenCL and g++"]
fn a_host_program_may_be_in_cxx() {
    let source = fixture(format!("{FOLDER}/host.cpp"));
    let kernel = fixture(format!("{FOLDER}/mirror.cl"));
    let project = Project::new(&[("host.cpp", &source), ("mirror.cl", &kernel)]);
    script(&project, "g++ -g host.cpp -o program -lOpenCL").expect_status(0);
    let faulty = check(&project, &["./program"], &["faulty"]);
    let mut findings = found(&faulty);
    findings.sort();
    let expected = [
        ("api-error", "host.cpp", line_of(&source, "// refused")),
        ("barrier-divergence", "mirror.cl", line_of(&kernel, "barrier(")),
    ];
    assert_eq!(findings, expected, "{faulty}");
    let sound = check(&project, &["./program"], &[]);
    sound.assert_clean();
    assert_eq!((found(&sound), &*sound.output()), (vec![], "15\n"), "{sound}");
}

#[test]
#[ignore = "needs OpenCL, and PyOpenCL for python3"]
fn a_script_has_its_own_lines_and_its_string_is_a_file() {
    let script = fixture(format!("{FOLDER}/script.py"));
    let report = check(&Project::new(&[("script.py", &script)]), &["script.py"], &[]);
    let expected = [
        ("out-of-bounds", "<program 1>", 3),
        ("api-error", "script.py", line_of(&script, "# refused")),
    ];
    assert_eq!(found(&report), expected, "{report}");
    assert!(report.output().lines().any(|line| line == "63"), "{report}");
}

#[test]
fn an_executable_with_neither_opencl_nor_our_code_is_refused() {
    let project = Project::main("int main(void) {}\n");
    compile(&project, &["main.c"]);
    let run = project.accscope(&["check", "./program"]).expect_status(2);
    assert!(format!("{run}").contains("`accscope cc`"), "{run}");
}
