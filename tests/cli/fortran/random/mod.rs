//! Random Fortran in a region must compute and print what gfortran makes of it.
//!
//! [`grammar`] draws statements with no undefined behaviour, which gfortran's checks then confirm, and
//! [`layout`] writes them out. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` ask for other programs, and
//! for more.

mod grammar;
mod layout;
mod output;

use std::process::Command;

use self::grammar::{DEPTH, Grammar, Random};
use crate::random::seeded_runner;
use crate::support::{Project, Run, fixture};

crate::with_gfortran!(regions_agree_with_gfortran);

/// Building a program costs far more than running it, so each holds many independent regions.
const REGIONS: usize = 8;
const PROGRAMS: u32 = 2;

const STATE: &str = "i, j, ia, iv, im, r, ra, rm, d, dm, x, z, za, l, la, order, n, byte, h, big";

/// The ways in which a region's `BODY` runs on the device.
const SETTINGS: [&str; 4] = [
    "do row = 1, rows; FILL; !$acc serial copy(STATE); BODY; !$acc end serial; STORE; end do",
    "do row = 1, rows; FILL; !$acc kernels copy(STATE); BODY; !$acc end kernels; STORE; end do",
    "!$acc parallel loop copyout(out) private(STATE, COUNTS); do row = 1, rows; FILL; BODY; STORE; end do",
    "!$acc parallel loop copyout(out); do row = 1, rows; call routineNUMBER(row, out); end do",
];

const ROUTINE: &str = "subroutine routineNUMBER(row, out); !$acc routine seq; LOCALS; FILL; BODY; STORE; end subroutine";

/// A source of random numbers for each case that is asked for.
fn cases(count: u32) -> impl Iterator<Item = Random> {
    let mut runner = seeded_runner(count);
    (0..runner.config().cases).map(move |_| Random(runner.new_rng()))
}

fn data(name: &str) -> String {
    fixture(format!("tests/cli/fortran/random/{name}"))
}

/// Runs the program that plain gfortran builds from `file`.
fn reference(project: &Project, file: &str) -> Run {
    let flags = [
        "-w",
        "-ffree-line-length-none",
        "-ffp-contract=off",
        "-fcheck=bounds,do,bits",
        "-ftrapv",
        "-o",
        "serial",
        file,
    ];
    let built = Run::of(Command::new("gfortran").args(flags).current_dir(project.path()));
    assert_eq!(built.status, Some(0), "{built}");
    Run::of(&mut Command::new(project.path().join("serial")))
}

/// Runs each body on some rows of values, and prints a line with its results.
fn program(bodies: &[String]) -> String {
    let numbered =
        |name: &str| Vec::from_iter((0..=DEPTH).map(|at| format!("{name}{at}"))).join(", ");
    let locals = format!(
        "DECLARATIONS; integer :: row, p, q, COUNTS, {}, {}; real(dp) :: out(values, rows)",
        numbered("k"),
        numbered("m")
    );
    let (mut procedures, mut calls) = (String::new(), String::new());
    for (number, body) in bodies.iter().enumerate() {
        let setting = SETTINGS[number % SETTINGS.len()];
        let routine = if setting.contains("BODY") { "" } else { ROUTINE };
        procedures += &format!(
            "{routine}\nsubroutine regionNUMBER; LOCALS; {setting}; print *, out; end subroutine\n"
        )
        .replace("FILL", "call fill(row + rows * NUMBER, STATE)")
        .replace("NUMBER", &number.to_string())
        .replace("BODY", body);
        calls += &format!("call region{number}\n");
    }
    let frame = data("frame.f90");
    format!("{frame}module regions; use helpers; implicit none; contains\n{procedures}end module\nuse regions\n{calls}end")
        .replace("LOCALS", &locals)
        .replace("DECLARATIONS", &data("declarations.f90"))
        .replace("STORE", "call store(out(:, row), STATE)")
        .replace("STATE", STATE)
        .replace("COUNTS", &numbered("w"))
        .replace("; ", "\n")
}

fn assert_agrees(actual: &str, expected: &str, bodies: &[String]) {
    assert_eq!(actual.lines().count(), bodies.len(), "{actual}");
    for (number, (actual, expected)) in actual.lines().zip(expected.lines()).enumerate() {
        let numbers = |line: &str| {
            Vec::from_iter(line.split_whitespace().map(|it| it.parse::<f64>().unwrap()))
        };
        for (at, (a, b)) in numbers(actual).into_iter().zip(numbers(expected)).enumerate() {
            let body = bodies[number].replace("; ", "\n");
            assert!(
                (a - b).abs() <= 1e-4 * (1.0 + b.abs()),
                "value {at} is {a}, not {b}, in region {number}:\n{body}"
            );
        }
    }
}

fn regions_agree_with_gfortran(device: &str) {
    let rules = data("grammar.txt");
    let grammar = Grammar::new(&rules);
    for (case, mut random) in cases(PROGRAMS).enumerate() {
        let bodies: Vec<String> =
            (0..REGIONS).map(|_| grammar.expand("region", &mut random)).collect();
        let file = ["main.f90", "main.f"][case % 2];
        let project =
            Project::new(&[(file, &layout::render(&program(&bodies), case % 2 == 1, &mut random))]);
        let expected = reference(&project, file).expect_status(0).stdout;
        assert_eq!(expected.lines().count(), REGIONS);

        let run = project.subcommand("run", device, &[file]).expect_status(0);
        assert_agrees(&run.stdout, &expected, &bodies);
        // `check` also shows that each region ran on the device, and not on the host in its stead.
        let report = project.check(device, &[file]);
        report.assert_clean();
        let agreeing =
            report.verdicts().into_iter().filter(|it| ["right", "rounding"].contains(it));
        assert!(agreeing.count() == REGIONS && report["summary"]["warnings"] == 0, "{report}");
    }
}
