//! `accscope cc`, and what it builds.

mod driver;
mod programs;

use std::process::Command;

use crate::support::{EMULATOR, Project, Run, binary};

const MAIN: &str = r#"#include <stdio.h>
#include "scale.h"
int main(void) {
    static double a[N];
    for (int i = 0; i < N; i++) a[i] = i;
    #pragma acc data copy(a)
    scale(a);
    printf("%g\n", sum(a));
    return 0;
}
"#;
const HEADER: &str = "#define N 100\nvoid scale(double *a);\ndouble sum(const double *a);\n";
const SCALE: &str = r#"#include "scale.h"
void scale(double *a) {
    #pragma acc parallel loop present(a[0:N])
    for (int i = 0; i < N; i++) a[i] *= FACTOR;
}
"#;
/// A file with no directive.
const SUM: &str = r#"#include "scale.h"
double sum(const double *a) {
    double total = 0;
    for (int i = 0; i < N; i++) total += a[i];
    return total;
}
"#;

/// Three files in two folders, which print 9900 when `FACTOR` is 2.
fn application() -> Project {
    let project = Project::new(&[("main.c", MAIN)]);
    std::fs::create_dir(project.path().join("lib")).unwrap();
    for (name, text) in [("lib/scale.h", HEADER), ("lib/scale.c", SCALE), ("lib/sum.c", SUM)] {
        project.write(name, text);
    }
    project
}

/// Runs shell commands up to the first that fails, with `accscope` on the path.
pub fn script_on(device: &str, project: &Project, commands: &str) -> Run {
    let folder = binary().parent().unwrap().to_owned();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-ec", commands]).current_dir(project.path());
    Run::of(shell.env("PATH", path).env("ACCSCOPE_DEVICE", device))
}

pub fn script(project: &Project, commands: &str) -> Run {
    script_on(EMULATOR, project, commands)
}

const WITH_ARCHIVE: &str = "
    (cd lib; accscope cc -acc -gpu=cc80 -O2 -D FACTOR=2 -c scale.c sum.c; ar rcs libscale.a scale.o sum.o)
    accscope cc -fopenacc -Ilib main.c -L lib -lscale -o app";
