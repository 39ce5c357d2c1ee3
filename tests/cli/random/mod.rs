//! Random C in a region must compute what the host's compiler makes of it.
//!
//! [`tree`] draws statements without regard to their meaning, and [`expression`] and [`statement`]
//! write them as C with no undefined behaviour, which the sanitizer then confirms. `PROPTEST_RNG_SEED`
//! and `PROPTEST_CASES` ask for other programs, and for more.

mod expression;
mod few_threads;
mod planted;
mod statement;
mod tree;

use std::fmt::Write;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use self::expression::TYPES;
use self::statement::Writer;
use self::tree::Stmt;
use crate::support::{Project, Run};

/// Building a program costs far more than running it, so each holds many independent snippets.
const SNIPPETS: usize = 20;
const PROGRAMS: u32 = 6;

/// Runs each snippet on many rows of values, and prints a line for it with a hash of its results.
fn program(snippets: &[String]) -> String {
    let mut text = String::new();
    for ty in &TYPES {
        writeln!(text, "typedef {} {};", ty.name, ty.alias).unwrap();
    }
    let snippets = snippets.iter().enumerate().map(|(number, snippet)| {
        format!("{{\nconst int snippet = {number};\n{snippet}hashes[row][snippet] = hash;\n}}\n")
    });
    text + &include_str!("frame.c")
        .replace("SNIPPET_COUNT", &snippets.len().to_string())
        .replace("SNIPPETS", &snippets.collect::<String>())
}

fn agrees(device: &str, blocks: &[Vec<Stmt>]) -> Result<(), TestCaseError> {
    let snippets: Vec<String> =
        blocks.iter().enumerate().map(|(number, block)| Writer::snippet(number, block)).collect();
    let project = Project::main(&program(&snippets));
    let flags = "main.c -w -ffp-contract=off -fsanitize=undefined,float-cast-overflow \
                 -fsanitize-undefined-trap-on-error -o serial -lm";
    Run::of(Command::new("cc").args(flags.split(' ')).current_dir(project.path())).expect_status(0);
    let expected = Run::of(&mut Command::new(project.path().join("serial"))).expect_status(0);
    assert_eq!(expected.stdout.lines().count(), snippets.len());

    // `check` also shows that the region ran on the device, and not on the host in its stead.
    let report = project.check(device, &["main.c"]);
    let output = report.output();
    let lines = output.lines().zip(expected.stdout.lines());
    for ((actual, expected), snippet) in lines.zip(&snippets) {
        prop_assert!(actual == expected, "`{actual}` is not `{expected}` for:\n{snippet}");
    }
    prop_assert!(report.run.status == Some(0) && report.verdicts() == ["right"], "{report}");
    Ok(())
}

/// A runner that tries the same `cases` in every run, unless the environment asks for others.
pub fn seeded_runner(cases: u32) -> TestRunner {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    TestRunner::new(config)
}

fn expressions_and_loops_agree_with_the_host_compiler(device: &str) {
    let programs = prop::collection::vec(prop::collection::vec(tree::stmt(), 1..4), SNIPPETS);
    let result = seeded_runner(PROGRAMS).run(&programs, |blocks| agrees(device, &blocks));
    // The reason holds the snippet as C, which says more than the trees of the whole program.
    if let Err(proptest::test_runner::TestError::Fail(reason, _)) = &result {
        panic!("{reason}");
    }
    assert!(result.is_ok(), "proptest gave up");
}

crate::on_each_device!(expressions_and_loops_agree_with_the_host_compiler);
