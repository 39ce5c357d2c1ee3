//! What a check builds again after an edit, and when it starts.

use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::PermissionsExt;

use crate::support::{EMULATOR, Project, Report, Run, line_of};
use crate::terminal::Terminal;

/// A C compiler that logs what it builds. It holds back kernels that use a variable `held` until
/// there is a file `go`.
const COMPILER: &str = r#"#!/bin/sh
case $* in
*-shared*)
    echo kernels >> log
    tries=600
    while grep -q 'held_[0-9]' "$2" && [ ! -e go ]; do
        [ $((tries -= 1)) = 0 ] && exit 1
        sleep 0.1
    done;;
*" -c -o "*) echo object >> log;;
esac
exec cc "$@"
"#;

/// A project with [`COMPILER`], whose `steps.c` has a region for each of the `statements`.
fn project(statements: &[&str], main: &str) -> Project {
    // No earlier run of a test can have left these kernels in the cache.
    let salt = RandomState::new().hash_one(0) >> 1;
    let region = |(number, statement)| {
        format!(
            "void step{number}(long *a) {{
                #pragma acc parallel loop copy(a[0:4])
                for (int i = 0; i < 4; i++) {{
                    long pair[2];
                    pair[i % 2] = a[i] == {salt};
                    a[i] += pair[i % 2];
                    {statement}
                }}
            }}\n"
        )
    };
    let steps: String = statements.iter().enumerate().map(region).collect();
    let main = format!(
        "#include <stdio.h>
        #define STEP(n) {{ void step##n(long *); step##n(a); }}
        int main(void) {{ long a[4] = {{0}}; {main} printf(\"%ld\", a[0]); }}"
    );
    let project = Project::new(&[("steps.c", &steps), ("main.c", &main), ("compiler", COMPILER)]);
    std::fs::set_permissions(project.path().join("compiler"), PermissionsExt::from_mode(0o755))
        .unwrap();
    project
}

/// The report, and how many objects and how many kernel texts were compiled for it.
fn check(project: &Project) -> (Report, [usize; 2]) {
    project.write("log", "");
    let mut command =
        project.command(&["check", "--device", EMULATOR, "--format=json", "main.c", "steps.c"]);
    let report = Run::of(command.env("ACCSCOPE_CC", project.path().join("compiler"))).report();
    (report, ["object", "kernels"].map(|word| project.read("log").matches(word).count()))
}

#[test]
fn an_edit_rebuilds_only_its_file_and_its_batch_of_kernels() {
    let mut statements = ["a[i] += 1;"; 16];
    (statements[0], statements[8]) = ("/* edit */", "a[i] += 10;");
    let project = project(&statements, "STEP(0) STEP(8)");
    let outcome = || {
        let (report, counts) = check(&project);
        report.assert_clean();
        (report.output(), counts)
    };
    assert_eq!(outcome(), ("10".into(), [2, 4]));
    assert_eq!(outcome(), ("10".into(), [0, 0]));
    let added = "\n int more = 0; again: if (++more < 5) goto again;\n a[i] += more;";
    project.write("steps.c", project.read("steps.c").replace("/* edit */", added));
    assert_eq!(outcome(), ("15".into(), [1, 2]));
}

#[test]
fn a_later_batch_is_compiled_while_the_first_launch_is_checked() {
    let mut statements = [""; 16];
    statements[8] = "int held = 1; a[i] += held;";
    statements[9] = "a[i] += pair[1 - i % 2]; /* unset */";
    let project = project(&statements, "STEP(0) fclose(fopen(\"go\", \"w\")); STEP(8) STEP(9)");
    let (report, _) = check(&project);
    let error = report.only_error();
    assert_eq!(error["variable"], "pair", "{report}");
    assert_eq!(error["line"], line_of(&project.read("steps.c"), "/* unset */"), "{report}");
}

#[test]
fn a_file_that_the_assembler_includes_is_read_again() {
    let project = Project::main(
        r#"#include <stdio.h>
        __asm__(".pushsection .rodata; word: .incbin \"word\"; .byte 0; .popsection");
        extern const char word[];
        int main(void) { fputs(word, stdout); }"#,
    );
    for word in ["old", "new"] {
        project.write("word", word);
        assert_eq!(project.subcommand("run", EMULATOR, &["main.c"]).expect_status(0).stdout, word);
    }
}

#[test]
fn a_program_that_runs_by_itself_shows_its_build_on_a_terminal() {
    let project = project(&["int held = 42; a[i] += held;"], "STEP(0) printf(\"the result is \");");
    project.accscope(&["cc", "main.c", "steps.c"]).expect_status(0);
    let line = "ACCSCOPE_DEVICE=emulator ACCSCOPE_CC=./compiler ./a.out";
    let terminal = Terminal::shell(&project, line);
    terminal.expect(&["building: compiling kernels, 0 of 1 region"]);
    project.write("go", "");
    terminal.expect(&["the result is 42"]);
}
