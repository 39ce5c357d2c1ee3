//! What `fix` must prove before it writes, and how it searches.

mod support;

use serde_json::Value;
use support::{EMULATOR, Project, Report};

fn fix(project: &Project, options: &[&str]) -> Report {
    project
        .subcommand("fix", EMULATOR, &[options, &["--format", "json", "main.c"]].concat())
        .report()
}

fn titles(attempts: &Value) -> Vec<&str> {
    let attempts = attempts.as_array().into_iter().flatten();
    attempts.map(|attempt| attempt["title"].as_str().unwrap()).collect()
}

fn printed(project: &Project) -> String {
    project.subcommand("run", EMULATOR, &["main.c"]).stdout
}

/// A missing `reduction`, with `before` and `after` around it.
fn sum(before: &str, after: &str) -> String {
    format!(
        r#"#include <openacc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
int main(void) {{
    float sum = 0;
    int n = 3000;
    {before}
    #pragma acc parallel loop copy(sum)
    for (int i = 0; i < n; i++)
        sum += 1.0f / (1 + i);
    {after}
}}
"#
    )
}

const RUNNING_SUM: &str = "static int a[200];
    #pragma acc parallel loop copy(a)
    for (int i = 1; i < 200; i++)
        a[i] = a[i - 1] + 1;";

#[test]
fn a_value_that_the_host_sets_late_reaches_the_time_loop_once() {
    let project = Project::main(
        r#"#include <stdio.h>
int main(void) {
    long level[50] = {0};
    #pragma acc data copy(level)
    {
        for (int i = 0; i < 50; i++)
            level[i] = 3;
        for (int step = 0; step < 3; step++) {
            #pragma acc parallel loop
            for (int i = 0; i < 50; i++)
                level[i] *= 2;
        }
    }
    printf("%ld\n", level[9]);
}
"#,
    );
    fix(&project, &[]).assert_clean();
    assert_eq!(printed(&project), "24\n");
}

/// The run is too short for the host's second increment, which would read a stale value.
#[test]
fn a_host_increment_in_a_time_loop_first_fetches_the_devices_values() {
    let project = Project::main(
        r#"#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    long level[50] = {0};
    #pragma acc data copy(level)
    for (int step = 0; step < (argc > 1 ? atoi(argv[1]) : 3); step++) {
        if (step % 10 == 0) {
            for (int i = 0; i < 50; i++)
                level[i] += 1;
        }
        #pragma acc parallel loop
        for (int i = 0; i < 50; i++)
            level[i] += 100;
    }
    printf("%ld\n", level[9]);
}
"#,
    );
    fix(&project, &[]).assert_clean();
    assert_eq!(project.subcommand("run", EMULATOR, &["main.c", "--", "25"]).stdout, "2503\n");
}

/// `private` ends the race, but the host then misses the last iteration's values.
#[test]
fn a_fix_that_ends_its_finding_with_wrong_results_is_not_written() {
    let saves = r#"FILE *out = fopen("out", "w"); fprintf(out, "%d", pair[1]); fclose(out);"#;
    for (ending, reason) in [
        (r#"printf("%d\n", pair[1]);"#, "it prints `0` and not `198`"),
        (saves, "it writes `0` and not `198` into out"),
        (
            "#pragma acc parallel loop copy(a)\nfor (int i = 0; i < pair[1] + 1; i++) a[i]++;",
            "other values back in `a`",
        ),
    ] {
        let source = format!(
            "#include <stdio.h>
int a[200], pair[2];
int main(void) {{
    #pragma acc parallel loop copy(a, pair)
    for (int i = 0; i < 100; i++) {{
        pair[0] = i;
        pair[1] = 2 * i;
        a[i] = pair[0] + pair[1];
    }}
    {ending}
}}
"
        );
        let project = Project::main(&source);
        let report = fix(&project, &[]).expect_status(1);
        assert_eq!(project.read("main.c"), source);
        assert!(report["fix"]["refused"].to_string().contains(reason), "{report}");
        assert_eq!(report["fix"]["offer"]["verified"], true, "{report}");
    }
}

/// The outputs hide the lost values: one is within rounding, and one goes to a file with a new name.
#[test]
fn no_edit_is_written_while_a_value_is_lost_in_a_private_copy() {
    let scratch = "{ t[0] = i; t[1] = 1 + 1e-9 * i; a[i] = t[0] + t[1]; }";
    let saves = r#"char name[32]; sprintf(name, "out%d", getpid()); fprintf(fopen(name, "w"), "%g", t[0]);"#;
    let rereads = "#pragma acc parallel loop copy(a)\nfor (int i = 0; i < 100; i++) a[i] += t[1];";
    let takes_scalar = "#pragma acc serial copy(a)\na[0] = s;";
    let takes_array = "#pragma acc serial copy(a) firstprivate(t)\na[0] = t[1];";
    let sums = "{ s = i; sum += s; }";
    for (clauses, body, ending, is_written) in [
        ("copy(a, t)", scratch, r#"printf("%.12f\n", t[1]);"#, false),
        ("copy(a, t)", scratch, saves, false),
        ("copy(a, t)", scratch, rereads, false),
        ("copy(a, t)", scratch, r#"t[1] = 2; printf("%g %g\n", t[1], a[7]);"#, true),
        (
            "copy(a) copyin(p[0:2])",
            &scratch.replace('t', "p"),
            r#"printf("%.12f\n", p[1]);"#,
            false,
        ),
        ("copy(a) copyin(p[0:2])", &scratch.replace('t', "p"), "free(p);", true),
        ("firstprivate(t)", "t[i % 2] += 1;", r#"printf("%g\n", t[0]);"#, false),
        ("copy(sum) private(s)", sums, r#"printf("%g %g\n", sum, s);"#, false),
        ("copy(sum) private(s)", sums, takes_scalar, false),
        ("copy(a, t)", scratch, takes_array, false),
        ("copy(sum)", "sum += i;", r#"printf("%g\n", sum / i);"#, false),
        ("copy(sum)", "for (j = 0; j < 3; j++) sum += i;", r#"printf("%g\n", sum / j);"#, false),
        (
            "copy(sum)",
            "for (j = 0; j < 3; j++) sum += i;",
            "for (j = 0; j < 3; j++) a[j] = sum;",
            true,
        ),
        (
            "copy(sum) private(t[0:1])",
            "{ t[0] = i; sum += t[0]; }",
            r#"printf("%g\n", t[1]);"#,
            true,
        ),
        ("copy(sum) private(s)", sums, r#"s = 1; printf("%g %g\n", sum, s);"#, true),
    ] {
        let source = format!(
            "#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {{
    double a[100] = {{0}}, t[2] = {{1, 1}}, *p = malloc(sizeof t), s = 0, sum = 0;
    int i = 1, j = 1;
    p[0] = p[1] = 1;
    #pragma acc parallel loop {clauses}
    for (i = 0; i < 100; i++)
        {body}
    {ending}
}}
"
        );
        let project = Project::main(&source);
        let report = fix(&project, &[]).expect_status(if is_written { 0 } else { 1 });
        assert_eq!(project.read("main.c") != source, is_written, "{source}{report}");
    }
}

#[test]
fn rounding_timers_and_the_devices_own_memory_refuse_no_right_edit() {
    let before = "time_t began = time(NULL);
    int *block = acc_malloc(sizeof n);
    acc_memcpy_to_device(block, &n, sizeof n);
    #pragma acc serial deviceptr(block)
    block[0]++;
    acc_memcpy_from_device(&n, block, sizeof n);
    acc_free(block);
    // A whole second, but only where regions run on the device.
    if (acc_copyin(&n, sizeof n) != &n) sleep(1);
    acc_delete(&n, sizeof n);";
    let after = r#"printf("%a on %d in %ld s\n", sum, acc_get_device_type(), time(NULL) - began);"#;
    let report = fix(&Project::main(&sum(before, after)), &[]);
    report.assert_clean();
    assert_eq!(titles(&report["fix"]["edits"]), ["add `reduction(+:sum)`"], "{report}");
}

#[test]
fn with_no_oracle_an_edit_is_only_offered() {
    let maps =
        "static int block[4];\nacc_map_data(block, acc_malloc(16), 16);\nacc_unmap_data(block);";
    for (before, reason) in
        [("sum = getpid();", "one serial run to the next"), (maps, "acc_map_data")]
    {
        let source = sum(before, r#"printf("%g\n", sum);"#).replace("float sum", "double sum");
        let project = Project::main(&source);
        let report = fix(&project, &[]).expect_status(1);
        let offer = &report["fix"]["offer"];
        assert!(offer["reason"].as_str().unwrap().contains(reason), "{report}");
        assert!(offer["diff"].as_str().unwrap().contains("reduction(+:sum)"), "{report}");
        assert_eq!((project.read("main.c"), &report["fix"]["diff"]), (source, &"".into()));
    }
}

#[test]
fn a_sequential_loop_is_written_only_when_asked_for() {
    let project = Project::main(&sum(RUNNING_SUM, r#"printf("%.2f\n%d\n", sum, a[199]);"#));
    let run = project.subcommand("fix", EMULATOR, &["main.c"]).expect_status(1);
    for words in ["cost: the 199 iterations over i run one after another", "--allow-sequential"] {
        assert!(run.stdout.contains(words), "{run}");
    }
    let text = project.read("main.c");
    assert!(text.contains("reduction(+:sum)") && !text.contains("seq"), "{text}");
    fix(&project, &["--allow-sequential"]).assert_clean();
    assert_eq!(printed(&project), "8.58\n199\n");
}

#[test]
fn a_fix_is_held_back_if_a_fault_that_remains_spoils_its_result() {
    let source = sum(RUNNING_SUM, r#"printf("%g\n", sum);"#).replace("1.0f /", "a[i % 200] *");
    let project = Project::main(&source);
    let report = fix(&project, &[]).expect_status(1);
    assert_eq!(project.read("main.c"), source);
    assert_eq!(titles(&report["fix"]["offer"]["edits"]).len(), 2, "{report}");
}

/// Of nine races, the first fix of the fourth gives a wrong result.
#[test]
fn independent_faults_are_fixed_together_around_a_fix_that_fails() {
    let function = |number: i32| {
        let (body, result) = match number {
            3 => ("{ pair[0] = i; pair[1] = i + pair[0]; a[i] = pair[1]; }", "pair[1]"),
            _ => ("sum += i;", "sum"),
        };
        format!(
            "long f{number}(void) {{
    long sum = {number}, a[100] = {{0}}, pair[2] = {{0}};
    #pragma acc parallel loop copy({})
    for (int i = 0; i < 100; i++)
        {body}
    return {result};
}}
",
            if number == 3 { "a, pair" } else { "sum" }
        )
    };
    let calls: String =
        (0..9).map(|number| format!("printf(\"%ld\\n\", f{number}());\n")).collect();
    let functions: String = (0..9).map(function).collect();
    let project =
        Project::main(&format!("#include <stdio.h>\n{functions}int main(void) {{\n{calls}}}\n"));
    fix(&project, &["--allow-sequential"]).assert_clean();
    assert_eq!(printed(&project), "4950\n4951\n4952\n198\n4954\n4955\n4956\n4957\n4958\n");
}
