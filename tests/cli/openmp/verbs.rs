//! `fix`, `tune`, `debug` and baselines on OpenMP's regions.

use serde_json::json;

use crate::advice::apply;
use crate::baselines::{check, departure};
use crate::stepping::assert_session;
use crate::support::{Dialect, EMULATOR, Project, fixture, versions};

const FIXED_C: &str = r#"#include <stdio.h>
int main(void) {
    int a[64], bins[4] = {0}, twice, sum = 0, last = 0;
    #pragma omp target data map(from: a) // was: from -> alloc
    {
        #pragma omp target teams distribute parallel for shared(a) private(twice) // was: a) private(twice) -> a, twice)
        for (int i = 0; i < 64; i++) {
            twice = 2 * i;
            a[i] = twice;
        }
        #pragma omp target teams map(sum) reduction(+:sum) // was:  reduction(+:sum) ->
        #pragma omp distribute parallel for reduction(+:sum) // was:  reduction(+:sum) ->
        for (int i = 0; i < 64; i++) {
            sum += a[i];
            #pragma omp atomic update // added
            bins[i % 4]++;
        }
        #pragma omp target map(tofrom: last) // was:  map(tofrom: last) ->
        last = a[63];
    }
    #pragma omp target teams loop reduction(+:bins) // was:  reduction(+:bins) ->
    for (int i = 0; i < 64; i++)
        bins[i % 3]++;
    #pragma omp target teams loop map(bins) nowait
    for (int i = 0; i < 4; i++)
        bins[i] += i;
    #pragma omp taskwait // added
    printf("%d %d %d %d\n", a[5], sum, bins[1], last);
}
"#;

const FIXED_FORTRAN: &str = "program fixed
  integer :: a(64), i, twice, total
  a = 1
  total = 0
  !$omp target data map(to: a)
  a(3) = 7
  !$omp target update to(a(3)) ! added
  !$omp target teams distribute parallel do map(total) private(twice) reduction(+:total) ! was: private(twice) reduction(+:total) -> shared(twice, total)
  do i = 1, 64
    twice = 2 * a(i)
    total = total + twice
  end do
  !$omp end target data
  print *, total
end
";

fn is_fixed(name: &str, text: &str, comment: &str) {
    let [faulty, fixed] = versions(text, comment);
    let project = Project::new(&[(name, &faulty)]);
    let run = project.subcommand("fix", EMULATOR, &[name]).expect_status(0);
    assert_eq!(project.read(name), fixed, "{run}");
}

#[test]
fn fix_writes_openmps_clauses_in_c() {
    is_fixed("main.c", FIXED_C, " // ");
}

#[test]
fn fix_writes_no_atomic_in_a_concurrent_loop() {
    let text = r#"#include <stdio.h>
int main(void) {
    int bins[4] = {0};
    #pragma omp target parallel for order(concurrent) reduction(+:bins) // was:  reduction(+:bins) ->
    for (int i = 0; i < 64; i++)
        bins[i % 3]++;
    printf("%d\n", bins[1]);
}
"#;
    is_fixed("main.c", text, " // ");
}

#[test]
fn no_atomic_is_offered_for_a_routine_or_a_numbered_thread_of_a_concurrent_loop() {
    let text = "int bins[4];
void count(int *bin) { ++*bin; }
int main(void) {
    #pragma omp target teams distribute parallel for ORDER
    for (int i = 0; i < 64; i++) count(&bins[i % 3]);
    #pragma omp target parallel num_threads(4)
    {
        #pragma omp for ORDER
        for (int i = 0; i < 64; i++)
            bins[i % 3]++;
        #pragma omp barrier
    }
}
";
    for (order, is_offered) in [("order(concurrent)", false), ("", true)] {
        let report = Project::main(&text.replace("ORDER", order)).check(EMULATOR, &["main.c"]);
        let races = report.of_kind("race").into_iter();
        let offers = races.map(|race| race["cures"].to_string().contains("atomic"));
        assert_eq!(Vec::from_iter(offers), [is_offered; 2], "{report}");
    }
}

#[test]
#[ignore = "needs gfortran"]
fn fix_writes_openmps_clauses_in_fortran() {
    is_fixed("main.f90", FIXED_FORTRAN, " ! ");
}

#[test]
#[ignore = "needs gfortran and git"]
fn advice_ends_a_data_construct_in_fortran_with_its_whole_name() {
    let text = "real :: a(4096) = 1
!$omp target data map(tofrom: a) ! added
do k = 1, 8
  !$omp target teams loop
  do i = 1, 4096
    a(i) = a(i) + 1
  end do
end do
!$omp end target data ! added
end
";
    let [slow, fast] = versions(text, " ! ");
    let project = Project::new(&[("main.f90", &slow)]);
    let report =
        project.subcommand("profile", EMULATOR, &["--format", "json", "main.f90"]).report();
    apply(&project, &report["advice"][0]);
    assert_eq!(project.read("main.f90"), fast);
}

const SUM: &str = r#"#include <stdio.h>
int main(void) {
    float a[4000], sum = 0;
    #pragma acc parallel loop copyout(a) reduction(+:sum)
    for (int i = 0; i < 4000; i++) {
        a[i] = 1.0f / (1 + i); // term
        sum += a[i];
    }
    printf("%.2f\n", sum);
}
"#;

#[test]
fn tune_varies_the_numbers_of_teams_and_threads() {
    let project = Project::main(&Dialect::OpenMp.write(SUM));
    let timed = "grep -q 'thread_limit(64)' built && echo time 1 || echo time 2";
    let commands = [
        "--search-by",
        "commands",
        "--build",
        "cp main.c built",
        "--run",
        timed,
        "--time-after",
        "time",
    ];
    let grid = ["--search", "grid", "--gangs=8", "--lanes=32,64", "--apply", "main.c"];
    let run =
        project.subcommand("tune", EMULATOR, &[&commands[..], &grid].concat()).expect_status(0);
    assert!(project.read("main.c").contains("(+:sum) num_teams(8) thread_limit(64)\n"), "{run}");
    assert!(!run.stdout.contains("gang"), "{run}");
}

#[test]
fn a_port_to_openmp_is_compared_with_its_openacc_baseline() {
    let project = Project::main(SUM);
    check(&project, EMULATOR, "--save-baseline good main.c").assert_clean();
    project.write("main.c", Dialect::OpenMp.write(SUM));
    check(&project, EMULATOR, "--baseline good main.c").assert_clean();
    let slipped = Dialect::OpenMp.write(SUM).replace("(1 + i)", "(2 + i)");
    project.write("main.c", &slipped);
    departure(&check(&project, EMULATOR, "--baseline good main.c"), &slipped, "#pragma");
}

#[test]
fn the_debugger_stops_in_an_iteration_and_in_a_numbered_thread() {
    let project = Project::main(&fixture("tests/cli/openmp/constructs.c"));
    let session = [
        ("break {singles = entered + 1}", json!({})),
        ("break {p->values[i] *= 2} if i == 50", json!({})),
        ("run", json!({"loop_variables": ["thread"], "iteration": [7]})),
        ("print entered", json!({"value": "8", "reference": "8"})),
        ("continue", json!({"loop_variables": ["i"], "iteration": [50]})),
        ("print p->values[i]", json!({"value": "50", "reference": "50"})),
    ];
    assert_session(&project, &["--device", EMULATOR, "main.c"], &session);
}

#[test]
fn a_nowait_that_cannot_be_checked_does_not_pass() {
    let project = Project::main(
        "int main(void) {
            int done = 0;
            #pragma omp target map(done) nowait
            done = 1;
            return done < 0;
        }",
    );
    for (flag, kind) in [("-O2", "skipped"), ("-fopenmp", "missing-wait")] {
        project.accscope(&["cc", flag, "main.c", "-o", "program"]).expect_status(0);
        assert_eq!(project.check(EMULATOR, &["./program"]).only_error()["kind"], kind);
    }
}
