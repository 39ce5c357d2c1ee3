//! The report of `optimize`: each edit that was tried, and what it has gained.

use serde_json::{Value, json};

use super::text::{GOOD, PLAIN, field};
use super::words::counted;
use crate::driver::optimize::{Gain, Phase, Search, Trial, TriedFix};
use crate::model::phrases::duration;

pub const SAMPLED: &str = "a full check would take too long, so launches 1, 2, 3, 6, 13, 26 and so on of each \
                           region were checked, for at least a minute or to the end, and the output was compared with the original's";
pub const UNCONFIRMED: &str = "the gains are those of accscope's kernels alone; `[external]` in accscope.toml \
                               confirms them with your compiler";

pub fn change([before_ns, after_ns]: [u64; 2]) -> String {
    let [before, after] = [before_ns, after_ns].map(|time| time as f64);
    format!("from {} to {}, {:.2}x as fast", duration(before), duration(after), before / after)
}

pub fn activity(phase: Phase) -> &'static str {
    match phase {
        Phase::Timing => "timing the program as it is",
        Phase::Trying => "trying edits",
        Phase::Tuning => "tuning the costliest regions",
        Phase::Verifying => "verifying the edits that gain",
        Phase::Ended => "ended",
    }
}

/// What a trial has come to, a line for each build.
pub fn outcome(trial: &Trial) -> Vec<String> {
    match &trial.result {
        None => vec!["being tried".into()],
        Some(Err(reason)) => vec![reason.clone()],
        Some(Ok(Gain { own_ns, external_ns })) => {
            let external = external_ns.map(|times| format!("with your build, {}", change(times)));
            [change(*own_ns)].into_iter().chain(external).collect()
        }
    }
}

/// One line on a trial that has just ended.
pub fn progress(trial: &Trial) -> String {
    let more = Some(trial.fixes.len() - 1).filter(|&more| more > 0);
    let more = more.map_or(String::new(), |more| format!(" and {more} more"));
    let verdict = if trial.gain().is_some() { "kept" } else { "refused" };
    format!(
        "{verdict} {} at {}{more}: {}",
        trial.kind(),
        trial.fixes[0].span,
        outcome(trial).join("; ")
    )
}

pub fn text(search: &Search, is_written: bool, color: bool) -> String {
    let mut text = String::from("\n");
    let refused = search.trials.iter().filter(|trial| !search.has_made(trial));
    for trial in search.steps().chain(refused) {
        let fixes = trial
            .fixes
            .iter()
            .map(|TriedFix { kind, span, title }| format!("{span}: {kind}: {title}"));
        let lines = Vec::from_iter(fixes.chain(outcome(trial))).join("\n");
        text += &match trial.gain() {
            Some(_) => {
                field(if is_written { "applied:" } else { "verified:" }, &lines, GOOD, color)
            }
            None => field("not made:", &lines, PLAIN, color),
        };
    }
    let mut fields = Vec::new();
    if search.untried > 0 {
        let edits = counted(search.untried as u64, "edit");
        fields.push(("untried:", format!("{edits}, for which a greater `--budget` has time")));
    }
    let count: usize = search.steps().map(|step| step.fixes.len()).sum();
    let time = match count {
        0 => duration(search.first_ns as f64),
        _ => change([search.first_ns, search.last_ns()]),
    };
    fields.push(("time:", format!("{time}, in directives and waits, with accscope's kernels")));
    if count == 0 {
        fields.push(("edits:", "nothing was changed".into()));
    } else {
        let external = search.external_ns().map(|times| change(times) + ", with your build");
        fields.push(("yours:", external.unwrap_or(UNCONFIRMED.into())));
        fields.extend(search.is_sampled.then(|| ("sampled:", SAMPLED.into())));
        let state = if is_written { " written" } else { ", not written" };
        fields.push(("edits:", counted(count as u64, "verified edit") + state));
    }
    text.extend(fields.iter().map(|(name, value)| field(name, value, PLAIN, color)));
    text
}

pub fn json(search: &Search, patch: &[u8], is_written: bool) -> String {
    let (mut edits, mut refused) = (Vec::new(), Vec::new());
    for (number, trial) in search.trials.iter().enumerate() {
        for TriedFix { kind, span, title } in &trial.fixes {
            let mut entry = json!({
                "trial": number, "kind": kind, "file": span.file, "line": span.line, "title": title
            });
            match trial.gain() {
                Some(Gain { own_ns, external_ns }) => {
                    entry["time_ns"] = own_ns[1].into();
                    entry["external_ns"] = external_ns.map(|times| times[1]).into();
                    edits.push(entry);
                }
                None if search.has_made(trial) => {}
                None => {
                    entry["reason"] = outcome(trial).concat().into();
                    refused.push(entry);
                }
            }
        }
    }
    let external = |[before, after]: [u64; 2]| json!({"before_ns": before, "after_ns": after});
    let optimize = json!({
        "before_ns": search.first_ns,
        "after_ns": search.last_ns(),
        "external": search.external_ns().map_or(Value::Null, external),
        "written": is_written && !edits.is_empty(),
        "edits": edits,
        "refused": refused,
        "untried": search.untried,
        "sampled": search.is_sampled,
        "diff": String::from_utf8_lossy(patch),
    });
    format!("{:#}\n", json!({"version": 1, "optimize": optimize}))
}
