//! A progress line on standard error during a long run. A short run shows nothing.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::words::{Totals, counted};
use crate::base::progress::{BuildProgress, BuildStep};
use crate::model::recording::Recording;

const INITIAL_DELAY: Duration = Duration::from_secs(2);
/// The time between lines in a log, where none can be redrawn.
const LOG_INTERVAL: Duration = Duration::from_secs(10);
/// From this time on, the line may name a faster way to check.
const LONG_RUN: Duration = Duration::from_secs(10);

pub struct Progress {
    began: Instant,
    sink: Sink,
    /// Whether the run was waiting for its device at the last update.
    is_waiting: bool,
}

enum Sink {
    /// Draws nothing before its first message.
    Spinner(ProgressBar),
    Log {
        due: Duration,
    },
}

impl Progress {
    pub fn new() -> Self {
        // indicatif also hides itself on a dumb terminal, which is then best treated as a log.
        let spinner = ProgressBar::new_spinner();
        let sink = if io::stderr().is_terminal() && !spinner.is_hidden() {
            let style = ProgressStyle::with_template("{spinner} {wide_msg}");
            Sink::Spinner(spinner.with_style(style.expect("the template is valid")))
        } else {
            Sink::Log { due: LOG_INTERVAL }
        };
        Self { began: Instant::now(), sink, is_waiting: false }
    }

    pub fn is_on_terminal(&self) -> bool {
        matches!(self.sink, Sink::Spinner(_))
    }

    /// Takes the line away while `print` writes to standard error.
    pub fn suspend(&self, print: impl FnOnce()) {
        match &self.sink {
            Sink::Spinner(spinner) if !spinner.message().is_empty() => spinner.suspend(print),
            _ => print(),
        }
    }

    /// Shows how far the run has come, if it is time to. Call it several times a second.
    pub fn update(&mut self, recording: &Recording) {
        let elapsed = self.began.elapsed();
        let is_waiting = recording.waiting.is_some();
        let began_waiting = !std::mem::replace(&mut self.is_waiting, is_waiting) && is_waiting;
        match &mut self.sink {
            Sink::Spinner(spinner) if elapsed >= INITIAL_DELAY => {
                spinner.set_message(status(recording, elapsed));
                spinner.tick();
            }
            Sink::Log { due } if elapsed >= *due || began_waiting => {
                *due = elapsed + LOG_INTERVAL;
                // A closed log is no reason to end the run.
                let _ = writeln!(io::stderr(), "accscope: {}", status(recording, elapsed));
            }
            _ => {}
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Sink::Spinner(spinner) = &self.sink {
            spinner.finish_and_clear();
        }
    }
}

/// What is being built, and how far that is.
pub fn building(recording: &Recording) -> String {
    let Some(BuildProgress { step, done, total }) = recording.building else {
        return "building".into();
    };
    let (work, unit) = match step {
        BuildStep::Preprocessing => ("preprocessing", "file"),
        BuildStep::Translating => ("translating", "file"),
        BuildStep::CompilingHost => ("compiling host code", "file"),
        BuildStep::Linking => return "building: linking".into(),
        BuildStep::CompilingKernels => ("compiling kernels", "region"),
    };
    format!("building: {work}, {done} of {}", counted(total as u64, unit))
}

fn status(recording: &Recording, elapsed: Duration) -> String {
    let seconds = elapsed.as_secs();
    if !recording.started {
        let words = recording.waiting.clone().unwrap_or_else(|| building(recording));
        return format!("{words} ({seconds} s)");
    }
    let tried: usize = recording.tuning.searches.values().map(|search| search.trials.len()).sum();
    if tried > 0 {
        return format!("tuning: {} tried ({seconds} s)", counted(tried as u64, "candidate"));
    }
    let totals = Totals::of(recording);
    let (launches, errors) = (counted(totals.launches, "launch"), counted(totals.errors, "error"));
    let estimate = sampled_time(recording, elapsed)
        .map(|time| format!("; about {} s with `--compare sampled`", time.as_secs().max(1)));
    let estimate = estimate.unwrap_or_default();
    let Totals { examined, checked, .. } = totals;
    let examined =
        if examined > checked { format!("{examined} examined, ") } else { String::new() };
    format!("{launches}, {examined}{checked} checked, {errors} ({seconds} s{estimate})")
}

/// How long a sampled check would have taken to get this far, if the run is long and that is much less.
fn sampled_time(recording: &Recording, elapsed: Duration) -> Option<Duration> {
    let avoidable: u64 = recording.regions.iter().map(|region| region.tally.avoidable_ns).sum();
    // Ranks compare side by side.
    let avoidable = Duration::from_nanos(avoidable / recording.ranks.len().max(1) as u64);
    (elapsed >= LONG_RUN && avoidable >= elapsed / 3).then(|| elapsed.saturating_sub(avoidable))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ui::report::fixture;

    #[test]
    fn status_follows_the_run() {
        assert_eq!(status(&Recording::default(), INITIAL_DELAY), "building (2 s)");
        assert_eq!(
            status(&fixture::heat(), INITIAL_DELAY),
            "202 launches, 202 checked, 1 error (2 s)"
        );
    }

    #[test]
    fn a_long_run_names_sampling_only_if_that_would_save_much() {
        let mut recording = fixture::heat();
        recording.regions[0].tally.avoidable_ns = 34_000_000_000;
        let after = |seconds| status(&recording, Duration::from_secs(seconds));
        assert!(after(40).ends_with("(40 s; about 6 s with `--compare sampled`)"), "{}", after(40));
        assert!(after(400).ends_with("(400 s)"), "{}", after(400));
    }
}
