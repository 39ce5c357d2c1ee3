//! Input at the limits of `docs/limits.md` and past them, with the address space limited too.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{Project, Run, binary};

pub fn capped(project: &Project, gibibytes: u32, arguments: &[&str]) -> Run {
    limited(project, &format!("-v {}", gibibytes << 20), arguments)
}

fn limited(project: &Project, limit: &str, arguments: &[&str]) -> Run {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("ulimit {limit}; exec \"$@\""), "sh"]).arg(binary());
    Run::of(command.args(arguments).arg("--device=emulator").current_dir(project.path()))
}

#[track_caller]
fn assert_refused(project: &Project, target: &str, words: &str) {
    let run = capped(project, 4, &["check", target]).expect_status(2);
    assert!(run.stderr.contains(words), "{}", &run.stderr[..run.stderr.len().min(500)]);
}

fn with_value(value: &str) -> Project {
    Project::main(&format!(
        "int main(void) {{\nint x = 1, y;\n#pragma acc serial copyout(y)\ny = {value};\nreturn y != 1;\n}}\n"
    ))
}

#[test]
fn a_source_that_is_too_large() {
    let project = Project::main("#define A \"0123456789abcdef0123456789abcdef\"\n");
    File::create(project.path().join("large.c")).unwrap().set_len(1 << 33).unwrap();
    assert_refused(&project, "large.c", "large.c is over the limit of 32 MiB");
    project.write("main.c", format!("#define A \"{}\"\n{}", "a".repeat(1 << 20), "A\n".repeat(33)));
    assert_refused(&project, "main.c", "main.c is over the limit of 32 MiB");
}

#[test]
fn nesting_that_is_too_deep() {
    let brackets = |depth| format!("{}x{}", "(".repeat(depth), ")".repeat(depth));
    for value in [brackets(100_000), "x".to_owned() + &"*x".repeat(100_000)] {
        assert_refused(&with_value(&value), "main.c", "nests more than 10000 levels deep");
    }
    capped(&with_value(&brackets(9_900)), 4, &["check", "main.c"]).expect_status(0);
}

#[test]
fn a_recording_that_is_too_large() {
    let project = Project::new(&[("run", "accscope recording, version 1\n")]);
    File::options().write(true).open(project.path().join("run")).unwrap().set_len(1 << 33).unwrap();
    assert_refused(&project, "run", "more than the limit of");

    // One block of zeros in gzip's raw form can be repeated, so this is quick to make.
    let mut packer = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(&[0; 1 << 20]).and_then(|()| packer.flush()).unwrap();
    let head = b"accscope recording, version 1\n\x1f\x8b\x08\0\0\0\0\0\0\xff";
    project.write("run", [&head[..], &packer.get_ref().repeat(1100)].concat());
    assert_refused(&project, "run", "more than the limit of");
}

#[test]
fn a_trace_that_is_too_long() {
    let project = with_value("x;\n#pragma acc serial copy(y)\nwhile (y++ < 9999999)\nx ^= y");
    let run = capped(&project, 4, &["debug", "--batch", "main.c", "-x", "break 7", "-x", "run"]);
    assert!(run.stdout.contains("the trace limit of 524288"), "{run}");
}

#[test]
fn too_many_devices() {
    let run = Project::main("int main(void) {}\n").subcommand(
        "run",
        &["emulator"; 33].join(","),
        &["main.c"],
    );
    assert!(run.status == Some(2) && run.stderr.contains("at most 32 devices"), "{run}");
}

#[test]
fn too_little_shared_memory() {
    for limit in ["-f 100000", "-f 2000000"] {
        let run = limited(&with_value("x"), limit, &["run", "main.c"]).expect_status(2);
        assert!(run.stderr.contains("cannot reserve shared memory"), "{run}");
        assert!(run.stderr.contains("lift them"), "{run}");
    }
}

#[test]
fn too_little_host_memory() {
    // The kernel ends a process that takes too much with this signal.
    for (signal, is_explained) in [("SIGKILL", true), ("SIGTERM", false)] {
        let source = format!("#include <signal.h>\nint main(void) {{ raise({signal}); }}\n");
        let run = Project::main(&source).subcommand("check", "emulator", &["main.c"]);
        assert_eq!(run.stdout.contains("out of host memory"), is_explained, "{run}");
    }
}

#[test]
fn a_full_disk() {
    let project = with_value("x");
    let script = "case $* in *-shared*) exec cp \"$0\" /dev/full;; esac; exec cc \"$@\"";
    project.write("full", format!("#!/bin/sh\n{script}\n"));
    let compiler = project.path().join("full");
    std::fs::set_permissions(&compiler, PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = project.command(&["run", "--device=emulator", "main.c"]);
    let run = Run::of(command.env("ACCSCOPE_CC", compiler).env("XDG_CACHE_HOME", project.path()));
    assert!(run.status == Some(2) && run.stderr.contains("a disk is full"), "{run}");
    assert!(!run.stderr.contains("fault in accscope"), "{run}");
}

#[test]
fn the_cache_is_made_private() {
    let project = Project::new(&[("accscope/left", "")]);
    Run::of(project.command(&["doctor"]).env("XDG_CACHE_HOME", project.path())).expect_status(0);
    let mode = project.path().join("accscope").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);
}
