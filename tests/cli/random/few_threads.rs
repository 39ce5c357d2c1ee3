//! Random loops of assignments must compute the same with their elements in registers.
//!
//! Only `run` and `profile` use the kernels for few threads, so the other random programs do not reach them.

use std::process::Command;

use proptest::prelude::*;
use proptest::sample::select;

use super::seeded_runner;
use crate::support::{Project, Run};

const REGIONS: usize = 24;

/// All are from 0 to 15. `i` counts from 2 to 13, `m` from 0 to 3, and `n` is 15.
fn subscript() -> impl Strategy<Value = &'static str> {
    select(
        &[
            "i",
            "i",
            "i + 1",
            "i - 1",
            "i + 2",
            "j",
            "j",
            "m",
            "m + i - 2",
            "3",
            "n - i",
            "(unsigned)i + -1",
            "(unsigned)i - 1",
            "order[t][i]",
            "k",
        ][..],
    )
}

fn element() -> impl Strategy<Value = String> {
    let forms = select(
        &[
            "grid[R][S][t]",
            "grid[R][S][t]",
            "grid[R][S][t]",
            "flat[t * 64 + R * 16 + S]",
            "rows[t][R][S]",
            "pairs[t][S].first",
            "pairs[t][S].second",
            "words[t][S].whole",
            "words[t][S].half",
            "own[S]",
            "(&pairs[t][S].first)[1]",
            "(&rows[t][0][0])[R * 16 + S]",
        ][..],
    );
    let forms = prop_oneof![30 => forms, 1 => Just("alias[S]")];
    (forms, select(&["0", "1", "3", "m"][..]), subscript())
        .prop_map(|(form, row, subscript)| form.replace('R', row).replace('S', subscript))
}

fn assignment() -> impl Strategy<Value = String> {
    let three = || (element(), element(), element());
    prop_oneof![
        10 => three().prop_map(|(a, b, c)| format!("{a} = {b} * 3u + {c} + i;")),
        4 => three().prop_map(|(a, b, _)| format!("{a} += {b} ^ sum;")),
        2 => three().prop_map(|(a, b, c)| format!("sum += {a} & 1 ? {b} : {c};")),
        1 => Just("sum += n < 0 ? flat[t + (1l << 40) + i] : 1;".to_owned()),
        2 => select(&["j = i + 1;", "j = i - 2;", "j = n - j;"][..]).prop_map(String::from),
        1 => element().prop_map(|a| format!("k = {a} % 16;")),
        1 => subscript().prop_map(|at| format!("order[t][{at}] = sum % 16;")),
        1 => (subscript(), subscript()).prop_map(|(a, b)| format!("pairs[t][{a}] = pairs[t][{b}];")),
    ]
}

fn statement() -> impl Strategy<Value = String> {
    let few = || prop::collection::vec(assignment(), 1..4).prop_map(|all| all.join(" "));
    prop_oneof![
        12 => assignment(),
        1 => (0..4).prop_map(|value| format!("m = {value};")),
        2 => few().prop_map(|body| format!("for (m = 0; m < 3; m++) {{ {body} }}")),
        1 => few().prop_map(|body| format!("if (sum & 2) {{ {body} }}")),
        1 => select(&["continue", "break"][..]).prop_map(|jump| format!("if (sum % 7 == 0) {jump};")),
    ]
}

fn region() -> impl Strategy<Value = String> {
    let heads =
        select(&["i = 2; i < n - 1; i++", "i = 13; i >= 2; i--", "i = 2; i <= 13; i += 3"][..]);
    (heads, prop::collection::vec(statement(), 1..14))
        .prop_map(|(head, body)| format!("REGION(for (int {head}) {{\n{}\n}})\n", body.join("\n")))
}

fn elements_in_registers_keep_their_values(device: &str) {
    let result = seeded_runner(2).run(&prop::collection::vec(region(), REGIONS), |regions| {
        let source = include_str!("few_threads.c").replace("REGIONS", &regions.concat());
        let project = Project::main(&source);
        let flags = ["main.c", "-w", "-o", "serial"];
        Run::of(Command::new("cc").args(flags).current_dir(project.path())).expect_status(0);
        let expected = Run::of(&mut Command::new(project.path().join("serial"))).expect_status(0);
        let actual = project.accscope(&["run", "--device", device, "main.c"]);
        prop_assert!(actual.status == Some(0) && actual.stderr.is_empty(), "{}", actual.stderr);
        for ((actual, expected), region) in
            actual.stdout.lines().zip(expected.stdout.lines()).zip(&regions)
        {
            prop_assert!(actual == expected, "`{actual}` is not `{expected}` for:\n{region}");
        }
        prop_assert_eq!(actual.stdout.lines().count(), regions.len());
        Ok(())
    });
    if let Err(error) = result {
        panic!("{error}");
    }
}

crate::on_each_device!(elements_in_registers_keep_their_values);
