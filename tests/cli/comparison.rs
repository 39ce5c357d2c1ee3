//! What `check` says of a difference, and which differences it lets pass.
//!
//! Most faults here come from `ON_DEVICE` in `planted.c`. Unlike a race, it gives the same
//! wrong values on every device and in every run.

use serde_json::{Value, json};

use crate::support::{EMULATOR, Project, Report, line_of};

pub fn program(main: &str) -> Project {
    Project::main(&format!("{}int main(void) {{{main}\n}}\n", include_str!("planted.c")))
}

fn line(project: &Project, marker: &str) -> u64 {
    line_of(&project.read("main.c"), marker)
}

fn element(name: &str, value: &str, reference: &str) -> Value {
    json!({"element": name, "value": value, "reference": reference})
}

/// The variables that errors name.
fn blamed(report: &Report) -> Vec<&str> {
    let mut names: Vec<&str> =
        report.errors().iter().map(|error| error["variable"].as_str().unwrap()).collect();
    names.sort();
    names
}

fn elements_have_the_users_indices(device: &str) {
    let project = program(
        "
        int rows = 9, columns = 37;
        int (*grid)[columns] = calloc(rows, sizeof *grid);
        #pragma acc parallel loop collapse(2) copy(grid[2:6][0:columns])
        for (int j = 2; j < 8; j++)
            for (int i = 0; i < columns; i++) {
                int extra = j == 3 && i == 5 ? 1 : j == 6 && i == 30 ? 70 : j == 7 && i == 1 ? 2 : 0;
                grid[j][i] = 100 * j + i + ON_DEVICE * extra;
            }",
    );
    let report = project.check(device, &["main.c"]);
    let error = report.only_error();
    let difference = &error["difference"];
    assert_eq!(error["variable"], "grid");
    assert_eq!(error["region"]["line"], line(&project, "acc parallel"));
    assert_eq!((&difference["differing"], &difference["compared"]), (&json!(3), &json!(6 * 37)));
    assert_eq!(difference["first"], element("grid[3][5]", "306", "305"));
    assert_eq!(difference["worst"], element("grid[6][30]", "700", "630"));
    let writer = json!({
        "file": "main.c",
        "line": line(&project, "grid[j][i] ="),
        "iteration": [3, 5],
        "loop_variables": ["j", "i"],
    });
    assert_eq!(difference["written_by"], writer);
}

fn members_rows_and_bit_fields_are_named(device: &str) {
    let project = program(
        "
        static struct { char tag; struct { double x[3]; } at; } bodies[50];
        static struct { unsigned alive : 1, state : 5; int charge : 3; } cells[50];
        long *rows[4];
        for (int j = 0; j < 4; j++) rows[j] = calloc(50, sizeof(long));
        #pragma acc parallel loop copy(bodies, cells, rows[0:4][0:50])
        for (int i = 0; i < 50; i++) {
            bodies[i].at.x[1] = i + (i == 7) * ON_DEVICE * 0.5;
            cells[i].state = 9;
            cells[i].charge = i == 11 && ON_DEVICE ? -2 : 1;
            rows[2][i] = (1L << 60) + (i == 13) * ON_DEVICE;
        }",
    );
    let report = project.check(device, &["main.c"]).expect_status(1);
    let first = |variable: &str| {
        let error = report.errors().into_iter().find(|error| error["variable"] == variable);
        let difference = &error.unwrap_or_else(|| panic!("no {variable}: {report}"))["difference"];
        assert_eq!(difference["differing"], 1, "{report}");
        difference["first"].clone()
    };
    assert_eq!(first("bodies"), element("bodies[7].at.x[1]", "7.5", "7.0"));
    assert_eq!(first("cells"), element("cells[11].charge", "-2", "1"));
    // Integers compare exactly, also beyond the 53 bits of a double.
    assert_eq!(first("rows"), element("rows[2][13]", "1152921504606846977", "1152921504606846976"));
}

fn padding_never_counts(device: &str) {
    let project = program(
        "
        static struct { char tag; double mass; unsigned flag : 3; } items[40];
        #pragma acc parallel loop copy(items)
        for (int i = 0; i < 40; i++) {
            memset(&items[i], ON_DEVICE ? 0xff : 0, sizeof items[i]);
            items[i].tag = 'a';
            items[i].mass = i;
            items[i].flag = 5;
        }",
    );
    project.check(device, &["main.c"]).assert_clean();
}

fn nan_equals_only_nan(device: &str) {
    let project = program(
        "
        double both[8], one[8], infinite[8];
        #pragma acc parallel loop copyout(both, one, infinite)
        for (int i = 0; i < 8; i++) {
            both[i] = ON_DEVICE ? NAN : -NAN;
            one[i] = i == 4 && ON_DEVICE ? NAN : 1.0;
            infinite[i] = INFINITY;
        }",
    );
    let report = project.check(device, &["main.c", "--tolerance", "abs=1e300"]);
    let first = &report.only_error()["difference"]["first"];
    assert_eq!(first["element"], "one[4]");
    assert!(first["value"].as_str().unwrap().eq_ignore_ascii_case("nan"), "{report}");
}

/// `coarse` and `fine` are both off by a thousandth.
const SLIGHTLY_OFF: &str = "
    float coarse[8];
    double fine[8];
    #pragma acc parallel loop copyout(coarse, fine)
    for (int i = 0; i < 8; i++) {
        coarse[i] = ON_DEVICE ? 1001 : 1000;
        fine[i] = ON_DEVICE ? 1.001 : 1;
    }";

#[test]
fn flags_set_tolerances_by_variable_and_type() {
    let project = program(SLIGHTLY_OFF);
    for (tolerance, wrong) in [
        ("abs=0", &["coarse", "fine"][..]),
        ("rel=2e-3", &[]),
        ("abs=0.01", &["coarse"]),
        ("coarse:abs=1", &["fine"]),
        ("double:rel=2e-3", &["coarse"]),
        // A float near 1000 has 2^14 steps to the unit.
        ("float:ulps=16384", &["fine"]),
        ("float:ulps=16383", &["coarse", "fine"]),
    ] {
        let report = project.check(EMULATOR, &["main.c", "--tolerance", tolerance]);
        assert_eq!(blamed(&report), wrong, "with {tolerance}");
    }
}

#[test]
fn the_nearest_settings_file_sets_tolerances_and_flags_override_it() {
    let project = program(SLIGHTLY_OFF);
    project.write("accscope.toml", "version = 1\n[tolerance.fine]\nrel = 2e-3\n");
    project.write("other.toml", "[tolerance]\nfloat = { abs = 1 }\n");
    let check = |flags: &[&str]| project.check(EMULATOR, &[&["main.c"], flags].concat());
    assert_eq!(blamed(&check(&[])), ["coarse"]);
    assert_eq!(blamed(&check(&["--config", "other.toml"])), ["fine"]);
    assert_eq!(blamed(&check(&["--tolerance", "fine:rel=1e-9"])), ["coarse", "fine"]);

    project.write("below/empty", "");
    let mut command =
        project.command(&["check", "--device", EMULATOR, "--format", "json", "../main.c"]);
    let report = crate::support::Run::of(command.current_dir(project.path().join("below")));
    assert_eq!(blamed(&report.report()), ["coarse"]);
}

#[test]
fn no_tolerance_applies_to_integers() {
    let project = program(
        "
        int count[8];
        #pragma acc parallel loop copyout(count)
        for (int i = 0; i < 8; i++) count[i] = 1000000000 + ON_DEVICE;",
    );
    let report = project.check(EMULATOR, &["main.c", "--tolerance", "count:abs=10,rel=1"]);
    assert_eq!(blamed(&report), ["count"]);
}

fn million_terms(clause: &str) -> Project {
    program(&format!(
        "
        enum {{ N = 1000000 }};
        static float x[N];
        for (int i = 0; i < N; i++) x[i] = 0.1f + i % 7 * 0.01f;
        float sum = 0;
        #pragma acc parallel loop copyin(x) {clause}
        for (int i = 0; i < N; i++) sum += x[i];
        printf(\"%g\\n\", sum);"
    ))
}

fn a_long_float_sum_is_rounding(device: &str) {
    let report = million_terms("reduction(+:sum)").check(device, &["main.c"]);
    report.assert_clean();
    assert_eq!(report.verdicts(), ["rounding"]);
    let note = report.of_kind("rounding")[0];
    assert_eq!((&note["severity"], &note["variable"]), (&json!("note"), &json!("sum")));
}

fn the_same_sum_without_its_reduction_is_an_error(device: &str) {
    let report = million_terms("copy(sum)").check(device, &["main.c"]);
    assert_eq!(report.only_error()["variable"], "sum");
    assert_eq!(report.verdicts(), ["wrong"]);
}

/// Two wrong regions, each followed by a right one that reads its results.
const CHAIN: &str = "
    int a[64], b[64], c[64], total = 0;
    #pragma acc data create(a, b, c)
    for (int step = 0; step < 5; step++) {
        #pragma acc parallel loop // first
        for (int i = 0; i < 64; i++) a[i] = i + (step >= 2) * ON_DEVICE;
        #pragma acc parallel loop
        for (int i = 0; i < 64; i++) b[i] = 2 * a[i];
        #pragma acc parallel loop // third
        for (int i = 0; i < 64; i++) c[i] = b[i] + 10 * ON_DEVICE;
        #pragma acc parallel loop reduction(+:total)
        for (int i = 0; i < 64; i++) total += c[i];
    }
    printf(\"%d\\n\", total);";

fn every_wrong_region_is_blamed_and_none_downstream(device: &str) {
    let project = program(CHAIN);
    let report = project.check(device, &["main.c"]).expect_status(1);
    assert_eq!(report.verdicts(), ["wrong", "right", "wrong", "right"]);
    let errors = report.errors();
    let launches = |error: &&Value| {
        json!([error["region"]["line"], error["difference"]["launch"], error["count"]])
    };
    assert_eq!(
        errors.iter().map(launches).collect::<Vec<_>>(),
        [json!([line(&project, "third"), 1, 5]), json!([line(&project, "first"), 3, 3])]
    );
}

fn the_run_can_go_on_from_the_cpus_values(device: &str) {
    let project = program(CHAIN);
    let total = |side: &str| {
        let report = project.check(device, &["main.c", "--continue-from", side]).expect_status(1);
        report.output().trim().parse::<i32>().unwrap()
    };
    let serial = 5 * 63 * 64;
    assert_eq!(total("cpu"), serial);
    assert_eq!(total("device"), serial + 3 * 2 * 64 + 5 * 10 * 64);
}

#[test]
fn regions_and_launches_narrow_the_check() {
    let project = program(CHAIN);
    let first = format!("main.c:{}", line(&project, "first"));
    let checked = |report: &Report| -> Vec<u64> {
        report.regions().iter().map(|region| region["checked"].as_u64().unwrap()).collect()
    };

    let report = project.check(EMULATOR, &["main.c", "--region", &first]);
    assert_eq!(report.verdicts(), ["wrong", "unchecked", "unchecked", "unchecked"]);
    assert_eq!(checked(&report), [5, 0, 0, 0]);
    assert_eq!(report["summary"]["launches"], 20);

    let report = project.check(EMULATOR, &["main.c", "--region", &first, "--launches", "1-2"]);
    assert_eq!(checked(&report.expect_status(0)), [2, 0, 0, 0]);

    let report = project.check(EMULATOR, &["main.c", "--launches", "1,4-"]);
    assert_eq!(checked(&report), [3; 4]);
    assert_eq!(report.errors()[1]["difference"]["launch"], 4);

    let report = project.check(EMULATOR, &["main.c", "--region", "1"]).expect_status(2);
    assert!(report["errors"][0]["help"].as_str().unwrap().contains(&first), "{report}");
}

crate::on_each_device!(
    elements_have_the_users_indices,
    members_rows_and_bit_fields_are_named,
    padding_never_counts,
    nan_equals_only_nan,
    a_long_float_sum_is_rounding,
    the_same_sum_without_its_reduction_is_an_error,
    every_wrong_region_is_blamed_and_none_downstream,
    the_run_can_go_on_from_the_cpus_values,
);
