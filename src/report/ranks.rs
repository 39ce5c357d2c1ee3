//! The words for a run of several ranks. A run without a launcher gets none.

use std::collections::BTreeSet;

use super::words::{self, counted};
use crate::recording::{Outcome, Recording};

/// `0-2,5`, from numbers in order.
pub fn numbers(ranks: &[u32]) -> String {
    let runs = ranks.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// `rank 2`, `ranks 0-2,5`.
pub fn named(ranks: &[u32]) -> String {
    format!("rank{} {}", if ranks.len() == 1 { "" } else { "s" }, numbers(ranks))
}

/// ` on rank 2`, if only some of the ranks ended as the run is said to have.
pub fn blame(recording: &Recording) -> String {
    let ranks = recording.ranks.iter().filter(|(_, rank)| rank.outcome == recording.outcome);
    let ranks: Vec<u32> = ranks.map(|(number, _)| *number).collect();
    let is_some = (1..recording.ranks.len()).contains(&ranks.len());
    if is_some { format!(" on {}", named(&ranks)) } else { String::new() }
}

/// How many there were and where; then, unless they all ended alike, a line for each way.
pub fn summary(recording: &Recording) -> Option<String> {
    let hosts: BTreeSet<&str> = recording.ranks.values().map(|rank| &*rank.host).collect();
    let place = match hosts.first()? {
        only if hosts.len() == 1 => only.to_string(),
        _ => counted(hosts.len() as u64, "node"),
    };
    let mut head = format!("{} on {place}", recording.ranks.len());
    let is_measured = !recording.profile.is_empty() || !recording.tuning.searches.is_empty();
    if let Some(chosen) = recording.chosen_rank().filter(|_| is_measured) {
        head += &format!("; the figures are rank {chosen}'s, and `--rank` chooses another");
    }
    let mut ways: Vec<(String, Vec<u32>)> = Vec::new();
    for (&number, rank) in &recording.ranks {
        let way = ending(recording, rank.outcome.as_ref());
        match ways.iter_mut().find(|(known, _)| *known == way) {
            Some((_, ranks)) => ranks.push(number),
            None => ways.push((way, vec![number])),
        }
    }
    let lines = ways.iter().filter(|_| ways.len() > 1);
    let lines = lines.map(|(way, ranks)| format!("\n{}: {way}", named(ranks)));
    Some(head + &lines.collect::<String>())
}

fn ending(recording: &Recording, outcome: Option<&Outcome>) -> String {
    let words = match (outcome, &recording.outcome) {
        (None, None) => "running".into(),
        (None, Some(_)) => "ended by the launcher".into(),
        (Some(Outcome::Interrupted { .. }), Some(run))
            if !matches!(run, Outcome::Interrupted { .. }) =>
        {
            words::outcome(recording, outcome).replacen("interrupted", "then stopped", 1)
        }
        _ => words::outcome(recording, outcome),
    };
    words.trim_start_matches("was ").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_are_joined() {
        assert_eq!(named(&[0, 1, 2, 5, 7, 8]), "ranks 0-2,5,7-8");
        assert_eq!(named(&[3]), "rank 3");
    }
}
