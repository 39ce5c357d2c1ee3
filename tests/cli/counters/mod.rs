//! The hardware's counters in `accscope profile`.

use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::{EMULATOR, GPU, Project, Report, Run, line_of};

const KERNELS: &str = include_str!("kernels.c");

fn profile(source: &str, device: &str, counters: &str) -> Report {
    // Only one process at a time can sample a GPU's warps.
    static COUNTERS: Mutex<()> = Mutex::new(());
    let _turn = COUNTERS.lock();
    let arguments = ["--format", "json", "--counters", counters, "main.c"];
    Project::main(source).subcommand("profile", device, &arguments).report().expect_status(0)
}

fn missing(report: &Report) -> String {
    report["profile"]["missing_counters"].to_string()
}

#[test]
fn the_emulator_keeps_the_estimates_and_says_what_is_missing() {
    let source = KERNELS.replace("1 << 24", "64");
    let report = profile(&source, EMULATOR, "auto");
    let stream = &report.regions()[0]["profile"];
    assert_eq!(json!([stream["bytes"], stream["measured_bytes"]]), json!([3 * 64 * 16, null]));
    assert!(missing(&report).contains("NVIDIA GPU"), "{report}");
    assert_eq!(missing(&profile(&source, EMULATOR, "off")), "[]");
}

#[test]
#[ignore = "needs an NVIDIA GPU whose counters can be read"]
fn gpu_counters_find_the_bytes_the_spills_and_the_hot_line() {
    let report = profile(KERNELS, GPU, "all");
    let [stream, hot, private, pair] = [0, 1, 2, 3].map(|it| &report.regions()[it]["profile"]);
    let number = |value: &Value| value.as_f64().unwrap_or_else(|| panic!("{report}"));
    for region in [stream, pair] {
        let ratio = number(&region["measured_bytes"]) / number(&region["bytes"]);
        assert!((0.8..1.1).contains(&ratio), "{region}");
    }
    assert_eq!(stream["counters"]["stalls"][0]["reason"], "memory");
    assert_eq!(stream["counters"]["local_bytes"], 0);
    assert!(number(&private["counters"]["local_bytes"]) >= f64::from(512 << 20));
    assert_eq!(hot["counters"]["lines"][0]["line"], line_of(KERNELS, "sqrt(x + k)"));
}

#[test]
#[ignore = "needs an NVIDIA GPU whose counters can be read"]
fn gpu_memory_goes_to_the_program_before_saved_inputs() {
    let report = profile(include_str!("crowded.c"), GPU, "all");
    assert!(missing(&report).contains("no room"), "{report}");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn gpu_profile_without_cupti_says_how_to_get_it() {
    let project = Project::main(KERNELS);
    let mut command = project.command(&["profile", "--device", GPU, "main.c"]);
    let run = Run::of(command.env("ACCSCOPE_CUPTI", "/no/such/libcupti.so")).expect_status(0);
    assert!(run.stdout.contains("nvidia-cuda-cupti"), "{run}");
}

#[test]
#[ignore = "needs an NVIDIA GPU whose counters can be read"]
fn gpu_trials_measure_other_layouts() {
    let report = profile(include_str!("layouts.c"), GPU, "all");
    let advice =
        report["advice"].as_array().unwrap().iter().filter(|it| it["kind"] == "uncoalesced");
    let mut found = Vec::from_iter(advice.map(|it| format!("{}: {}", it["basis"], it["help"])));
    found.sort();
    let expected = [
        r#""measured": "keep each member of `bodies` in an array of its own""#,
        r#""measured": "store `table` so that `i` is the last subscript""#,
    ];
    assert_eq!(found, expected, "{report}");
}
