//! C++: the programs of this folder, and the findings in them.

mod building;
mod verbs;

use crate::building::script_on;
use crate::causes::assert_marked_findings;
use crate::support::{Dialect, EMULATOR, Project, fixture};

/// A project with one of this folder's programs.
fn project(name: &str) -> Project {
    Project::copy_of(&[&format!("tests/cli/cxx/{name}"), "tests/causes/either.h"])
}

/// A project whose only file is `main.cpp`.
fn program(text: &str) -> Project {
    Project::new(&[("main.cpp", text)])
}

/// Every region is right, and the program prints what it does when g++ ignores its directives.
fn assert_runs_as_serial(project: &Project, device: &str) {
    let serial = script_on(device, project, "g++ -std=c++20 -w main.cpp -o serial; ./serial");
    let report = project.check(device, &["-std=c++20", "main.cpp"]);
    report.assert_clean();
    assert!(report.verdicts().iter().all(|it| ["right", "not-run"].contains(it)), "{report}");
    assert_eq!(report.output(), serial.expect_status(0).stdout);
}

fn runs_as_serial(name: &str, device: &str) {
    assert_runs_as_serial(&program(&fixture(format!("tests/cli/cxx/programs/{name}"))), device);
}

fn classes(device: &str) {
    runs_as_serial("classes.cpp", device);
}

fn templates(device: &str) {
    runs_as_serial("templates.cpp", device);
}

fn library(device: &str) {
    runs_as_serial("library.cpp", device);
}

fn implicit(device: &str) {
    runs_as_serial("implicit.cpp", device);
}

fn openmp(device: &str) {
    runs_as_serial("openmp.cpp", device);
}

fn faults(device: &str) {
    assert_marked_findings(&project("faults.cpp"), "faults.cpp", device, &[]);
}

fn faults_of_results(device: &str) {
    assert_marked_findings(&project("results.cpp"), "results.cpp", device, &[]);
}

crate::on_each_device!(
    ignore = ["needs g++ and libclang", "needs g++, libclang and an NVIDIA GPU"],
    classes,
    templates,
    library,
    implicit,
    openmp,
    faults,
    faults_of_results
);

#[test]
#[ignore = "needs g++ and libclang"]
fn threads_are_ordered_without_the_hosts_openmp() {
    let project = project("threads.cpp");
    let check = |flag: &str| {
        project.accscope(&["c++", "-pthread", flag, "threads.cpp"]).expect_status(0);
        project.check(EMULATOR, &["./a.out"])
    };
    assert_eq!(check("-DFAULTY").only_error()["kind"], "skipped");
    for flag in ["-DSOUND", "-DWITH_OPENACC"] {
        let sound = check(flag);
        sound.assert_clean();
        assert!(sound.findings().is_empty(), "{sound}");
    }
}

#[test]
#[ignore = "needs g++ and libclang"]
fn a_crash_names_the_member_function() {
    let text = "struct Tree {
    int depth(int n) const {
        if (n == LEAF) return 0;
        return depth(n - 1) % 5 + 1;
    }
};
int main() {
    int a[8];
    #pragma acc parallel loop copyout(a)
    for (int i = 0; i < 8; i++) a[i] = Tree().depth(i % 2);
}
";
    let project = program(text);
    let report = project.check(EMULATOR, &["-DLEAF=2", "main.cpp"]);
    let crash = report.only_error();
    assert!(crash["kind"] == "crash" && crash["line"] == 4, "{report}");
    assert!(crash["message"].as_str().unwrap().contains("`Tree::depth`"), "{report}");
    project.check(EMULATOR, &["-DLEAF=0", "main.cpp"]).assert_clean();
}

#[test]
#[ignore = "needs g++ and libclang"]
fn virtual_calls_exceptions_and_allocation_are_unsupported_with_their_calls() {
    let text = "struct Shape { virtual int sides() { return 4; } int corners() { return 4; } };
int called_virtually(Shape &shape) { return shape.sides(); }
int throwing(Shape &shape) { if (shape.corners() < 3) throw 1; return 4; }
int allocating(Shape &) { return *new int(4); }
int sound(Shape &shape) { return shape.corners(); }
template <int (*count)(Shape &)> int twice(Shape &shape) { return 2 * count(shape); }
int main() {
    Shape shape;
    int a[4] = {};
    #pragma acc serial copy(a)
    a[0] = twice<called_virtually>(shape);
    #pragma acc serial copy(a)
    a[1] = twice<throwing>(shape);
    #pragma acc serial copy(a)
    a[2] = twice<allocating>(shape);
    #pragma acc serial copy(a)
    a[3] = twice<sound>(shape);
    return a[0] + a[1] + a[2] + a[3] != 32;
}
";
    let report = program(text).check(EMULATOR, &["main.cpp"]);
    let found = report.of_kind("unsupported");
    let expected = [(2, "virtual"), (3, "exception"), (4, "`new`")];
    assert_eq!(found.len(), expected.len(), "{report}");
    for (finding, (line, word)) in found.into_iter().zip(expected) {
        assert!(
            finding["labels"][0]["line"] == line
                && finding["message"].as_str().unwrap().contains(word),
            "{finding}"
        );
        assert!(finding.to_string().contains("twice"), "{finding}");
    }
    assert_eq!(report.verdicts(), ["unsupported", "unsupported", "unsupported", "right"]);
}

#[test]
#[ignore = "needs g++ and libclang"]
fn what_would_be_translated_wrongly_is_unsupported() {
    let classes = "#include <vector>
struct Copied { int x = 0; Copied() {} Copied(const Copied &it) : x(it.x + 1) {} };
struct Dropped { int x; ~Dropped() { x++; } };
template <class Base> struct Over : Base {};
template <class T> struct Holder { T held; };
template <class T> struct Holding : Holder<T> {};
struct Flags { unsigned low : 3 = 5; };
struct Small { int own[2], *first = own; Small() {} Small(const Small &) {} };
Small made() { return Small(); }
const Copied &same(const Copied &it) { return it; }
template <class... Terms> void run(Terms... terms) {
    int a[4] = {}, k = 0;
    std::vector<bool> bits(4);
    std::vector<int> rows[65];
    auto counting = [a = &a[0], k]() mutable { a[k++] = 1; };
";
    let cases = [
        ("Over<Copied> b, c = b;", "copy constructors"),
        ("Over<Dropped> b;", "destructor"),
        ("Holding<Dropped> b;", "destructor"),
        ("Flags flags;", "bit-field's default"),
        ("made();", "point into itself"),
        ("Copied b; Holder<Copied> c{same(b)};", "in a list"),
        ("Copied b; Holder<Copied> c{{b}};", "in a list"),
        ("k = bits[1];", "vector<bool>"),
        ("k = rows[1].size();", "vectors in an array"),
        ("counting();", "`firstprivate` copy"),
        ("for (k++; int b : a) k += b;", "parentheses"),
        ("switch (k++; k) { default: k++; }", "parentheses"),
        ("k = (terms + ...);", "parameter pack"),
    ];
    let regions = cases
        .map(|(code, _)| format!("#pragma acc serial firstprivate(counting)\n{{ {code} }}\n"))
        .concat();
    let text = format!("{classes}{regions}}}\nint main() {{ run(1, 2); }}\n");
    let report = program(&text).check(EMULATOR, &["-std=c++20", "main.cpp"]);
    let found = report.of_kind("unsupported");
    assert_eq!(found.len(), cases.len(), "{report}");
    for (finding, (_, words)) in found.into_iter().zip(cases) {
        assert!(finding["message"].as_str().unwrap().contains(words), "{finding}");
    }
}

#[test]
#[ignore = "needs g++ and libclang"]
fn a_copy_that_old_standards_leave_out_is_no_call() {
    let text = "struct Sum { double value; Sum(double a, double b = 1) : value(a + b) {} };
int main() {
    double a[4];
    #pragma acc parallel loop copyout(a)
    for (int i = 0; i < 4; i++) {
        Sum named = Sum(i, 2), converted = i;
        a[i] = named.value * converted.value;
    }
    return a[3] != 20;
}
";
    program(text).subcommand("run", EMULATOR, &["-std=c++11", "main.cpp"]).expect_status(0);
}

#[test]
#[ignore = "needs g++ and libclang"]
fn a_file_with_a_byte_order_mark_and_crlf_is_read_in_either_dialect() {
    let text = "#include <cstdio>
template <class T> T sum(const T (&values)[4]) {
\tT total = 0;
\t#pragma acc parallel loop copyin(values) reduction(+:total)
\tfor (int i = 0; i < 4; i++) total += values[i];
\treturn total;
}
int main() { std::printf(\"%d %g\\n\", sum({1, 2, 3, 4}), sum({.5, 1., 1., 1.})); }
";
    for dialect in [Dialect::OpenAcc, Dialect::OpenMp] {
        let saved = format!("\u{feff}{}", dialect.write(text).replace('\n', "\r\n"));
        assert_runs_as_serial(&program(&saved), EMULATOR);
    }
}
