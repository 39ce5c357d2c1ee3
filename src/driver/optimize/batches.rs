//! Groups advice for its trials, so that time goes where the program's does.
//!
//! A run cannot tell a small gain from noise. So small edits of one kind are tried together, and those that
//! come to too little are not tried.

use std::cmp::Reverse;
use std::ops::{Range, RangeInclusive};

use super::search::Candidate;
use crate::compiler::edit::Revision;

/// The shares of the program's time that advice must save to be tried alone, and to be tried at all.
const LARGE: f64 = 0.15;
const LEAST: f64 = 0.01;

pub type Batch = Vec<Candidate>;

/// Advice with no estimate counts as large.
fn saving_ns(batch: &[Candidate]) -> u64 {
    batch.iter().fold(0, |sum, it| it.saving_ns.unwrap_or(u64::MAX).saturating_add(sum))
}

pub fn is_worth_a_trial(batch: &[Candidate], time_ns: u64) -> bool {
    saving_ns(batch) as f64 >= LEAST * time_ns as f64
}

/// The bytes from an edit's first change to its last.
fn changed_bytes(Revision { before, after, .. }: &Revision) -> Range<usize> {
    let start = before.iter().zip(after).take_while(|(old, new)| old == new).count();
    let ends = before[start..].iter().rev().zip(after[start..].iter().rev());
    start..before.len() - ends.take_while(|(old, new)| old == new).count()
}

fn are_apart(one: &Candidate, other: &Candidate) -> bool {
    one.edit.files.iter().all(|(file, revision)| {
        other.edit.files.get(file).map(changed_bytes).is_none_or(|other| {
            let one = changed_bytes(revision);
            one.end < other.start || other.end < one.start
        })
    })
}

/// Those of the candidates that can be made together, where the earlier ones go first.
pub fn compatible(candidates: impl IntoIterator<Item = Candidate>) -> Batch {
    let mut batch = Batch::new();
    for new in candidates {
        if batch.iter().all(|old| are_apart(old, &new)) {
            batch.push(new);
        }
    }
    batch
}

/// The lines of each file from a candidate's first change to its last.
pub fn changed_lines(candidate: &Candidate) -> impl Iterator<Item = (&str, RangeInclusive<u32>)> {
    candidate.edit.files.iter().map(|(file, revision)| {
        let line = |end: usize| revision.before[..end].split(|&byte| byte == b'\n').count() as u32;
        let bytes = changed_bytes(revision);
        (&**file, line(bytes.start)..=line(bytes.end))
    })
}

/// The batches for a program that takes `time_ns`, the greatest saving first. `advice` comes in that order too. An
/// edit waits for a later round if it would take the text of a better one.
pub fn batches(advice: impl IntoIterator<Item = Candidate>, time_ns: u64) -> Vec<Batch> {
    let is_small =
        |it: &Candidate| it.saving_ns.is_some_and(|it| (it as f64) < LARGE * time_ns as f64);
    let mut batches: Vec<Batch> = Vec::new();
    for new in compatible(advice) {
        let goes_with = |old: &Candidate| old.kind == new.kind && is_small(old) && is_small(&new);
        match batches.iter_mut().find(|batch| batch.iter().all(goes_with)) {
            Some(batch) => batch.push(new),
            None => batches.push(vec![new]),
        }
    }
    batches.retain(|batch| is_worth_a_trial(batch, time_ns));
    batches.sort_by_key(|batch| Reverse(saving_ns(batch)));
    batches
}
