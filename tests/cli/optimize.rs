//! `accscope optimize`. Its search is tested beside its code.

use crate::support::{EMULATOR, GPU, Project, fixture, simulated};
use crate::terminal::Terminal;

/// Each step copies the array both ways, which the host needs only with `-DREADS`.
const COPIES: &str = r#"#include <stdio.h>
static double u[1 << 20];
int main(int count, char **arguments) {
    double seen = 0;
    for (int step = 0; step < 40; step++) {
        #pragma acc parallel loop copy(u)
        for (int i = 0; i < 1 << 20; i++) u[i] = 0.5 * u[i] + i;
#ifdef READS
        seen += u[step];
#endif
    }
    printf("%.1f %.1f\n", u[7], seen);
    return count - 1;
}
"#;

#[test]
fn a_program_that_cannot_be_timed_or_that_fails_is_left_alone() {
    let text = COPIES.replace("1 << 20", "64");
    let project = Project::main(&text);
    for (arguments, words) in [(&[][..], "needs a GPU"), (&["fail"], "exited with status 1")] {
        let run =
            project.subcommand("optimize", EMULATOR, &[&["main.c", "--"], arguments].concat());
        assert!(run.status == Some(2) && run.stderr.contains(words), "{run}");
    }
    assert_eq!(project.read("main.c"), text);
}

/// Simulated launches are slow with so few lanes. Any edit changes the printed error, and with `-DDIFFERS` a result.
/// With `-DVARIES`, it makes that result differ from run to run.
const NARROW: &str = r#"#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
static float a[512];
int main(void) {
    #pragma acc data copy(a)
    for (int step = 0; step < 20; step++) {
        #pragma acc parallel loop vector_length(2)
        for (int i = 0; i < 512; i++) a[i] = i;
    }
    struct stat source = {0};
#ifdef DIFFERS
    stat("main.c", &source);
#endif
    struct stat edited;
    stat("main.c", &edited);
    printf("error %.3e\n", 1e-15 * edited.st_size);
#ifdef VARIES
    char text[4096] = "", clause[] = "vector_length(_)";
    clause[14] = '2';
    fread(text, 1, sizeof text - 1, fopen("main.c", "r"));
    if (!strstr(text, clause)) fread(&source.st_size, 4, 1, fopen("/dev/urandom", "r"));
#endif
    printf("%.1f %ld\n%ld ticks\n", a[7], (long)source.st_size, (long)clock());
}
"#;

#[test]
fn an_edit_that_changes_the_output_is_not_written_in_a_full_or_a_sampled_proof() {
    for (flag, compare) in [
        ("-DDIFFERS", "all"),
        ("-DDIFFERS", "sampled"),
        ("-DVARIES", "sampled"),
        ("-UDIFFERS", "sampled"),
    ] {
        let (project, is_sound) = (Project::main(NARROW), flag == "-UDIFFERS");
        let run =
            project.subcommand("optimize", &simulated(20), &[flag, "--compare", compare, "main.c"]);
        let expected: &[&str] = match is_sound {
            true => &["applied:", "kernels alone", "a full check would take too long"],
            false => &["not verified", "it prints"],
        };
        assert!(expected.iter().all(|words| run.stdout.contains(words)), "{run}");
        assert_eq!(project.read("main.c") != NARROW, is_sound, "{run}");
    }
}

#[test]
fn the_tui_shows_the_steps_and_writes_and_undoes_them() {
    let project = Project::main(NARROW);
    let line =
        r#"exec "$0" --device "exec:ACCSCOPE_SIMULATED_MS=20 '$0' serve --device emulator" main.c"#;
    let mut terminal = Terminal::shell(&project, line);
    terminal.expect(&["finished"]);
    terminal.press("O");
    terminal.expect(&["tuning", "main.c:9", "verified", "write all"]);
    assert_eq!(project.read("main.c"), NARROW);
    terminal.press("a");
    terminal.expect(&["Written: 1 step"]);
    assert_ne!(project.read("main.c"), NARROW);
    terminal.press("u");
    terminal.expect(&["Undone", "verified"]);
    assert_eq!(project.read("main.c"), NARROW);
}

#[test]
fn an_edit_that_fuses_or_moves_regions_is_verified() {
    for (file, kind) in
        [("fusion.c", "fusion"), ("passes.c", "region-in-loop"), ("precision.c", "double-constant")]
    {
        // The kind's name on the screen must be that of the advice, and not of a comment.
        let project =
            Project::main(&fixture(format!("tests/cli/structure/{file}")).replace(kind, ""));
        let mut terminal = Terminal::shell(&project, r#"exec "$0" --device emulator main.c"#);
        terminal.expect(&["finished"]);
        terminal.press("5r");
        terminal.expect(&[kind]);
        terminal.press(&format!("/{kind}\ra"));
        terminal.expect(&["Verified and written"]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_copies_are_hoisted_only_if_the_host_does_not_need_them() {
    for (flag, is_hoisted) in [("-DREADS", false), ("-UREADS", true)] {
        let project = Project::main(COPIES);
        let output = || project.subcommand("run", GPU, &[flag, "main.c"]).expect_status(0).stdout;
        let before = output();
        let run = project.subcommand("optimize", GPU, &[flag, "main.c"]).expect_status(0);
        assert_eq!(project.read("main.c").contains("#pragma acc data"), is_hoisted, "{run}");
        assert_eq!(output(), before);
        project.check(GPU, &[flag, "main.c"]).assert_clean();
    }
}
