//! `accscope fix`.
//!
//! Cures are tried on an overlay, one at a time, and each that is verified becomes the ground for
//! the next. The user's files are written once, at the end.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::arguments::Format;
use super::batch::{self, print, wants_color};
use crate::edit::{Edit, disk, verify};
use crate::recording::{Cure, Finding, Outcome, Recording, Severity};
use crate::report::mending::{Attempt, Mending};
use crate::report::{json, sarif, text};
use crate::session::{Options, Output};

/// Cures that each bring on the need for another must stop somewhere.
const MOST_EDITS: usize = 200;
/// A trial may take this many times as long as the run before it, and a margin more. A cure such
/// as `seq` can cost much.
const SLOWDOWN: u32 = 20;
const MARGIN: Duration = Duration::from_secs(30);
/// A run that was cut short says little of how long a whole one takes.
const MARGIN_AFTER_ABORT: Duration = Duration::from_secs(600);

/// The program with some edits made, and its run.
#[derive(Clone)]
struct State {
    edit: Edit,
    options: Options,
    recording: Recording,
    took: Duration,
}

pub fn fix(options: Options, format: Format, diff_only: bool) -> u8 {
    let first = State::run(Edit::default(), options.clone());
    if !first.recording.started || first.recording.exit_status() == 2 {
        return batch::report(&first.recording, format);
    }
    let mut search = Search {
        state: first.clone(),
        time_limit: options.time_limit,
        seen: Vec::new(),
        mending: Mending::default(),
        interrupted: false,
    };
    while search.mending.edits.len() < MOST_EDITS && search.advance() {}

    let Search { mut state, mut mending, interrupted, .. } = search;
    mending.patch = state.edit.patch(disk::locate);
    let written = match (interrupted, diff_only) {
        (true, _) => Err(anyhow::anyhow!("interrupted while trying an edit")),
        (_, true) => Ok(false),
        (_, false) => disk::apply(&state.edit).map(|()| true),
    };
    match written {
        Ok(written) => mending.written = written,
        Err(error) => (state, mending.failure) = (first, Some(format!("{error:#}"))),
    }
    report(&state.recording, &mending, format, diff_only);
    if mending.failure.is_some() { 2 } else { state.recording.exit_status() }
}

fn report(recording: &Recording, mending: &Mending, format: Format, diff_only: bool) {
    let (stdout, stderr) = (std::io::stdout(), std::io::stderr());
    let whole = |color| text::render(recording, color) + &text::mending(mending, color);
    match format {
        Format::Text if diff_only => {
            print(&stderr, whole(wants_color(&stderr)));
            print(&stdout, text::patch(&mending.patch, std::io::IsTerminal::is_terminal(&stdout)));
        }
        Format::Text => print(&stdout, whole(wants_color(&stdout))),
        Format::Json => print(&stdout, json::render_mended(recording, mending)),
        Format::Sarif => {
            print(&stderr, text::mending(mending, wants_color(&stderr)));
            print(&stdout, sarif::render(recording));
        }
    }
}

impl State {
    fn run(edit: Edit, options: Options) -> Self {
        let began = Instant::now();
        let recording = batch::record_with_progress(options.clone());
        Self { edit, options, recording, took: began.elapsed() }
    }
}

struct Search {
    state: State,
    /// The user's own, which then holds for trials too.
    time_limit: Option<Duration>,
    /// The patches tried so far, so that no two cures can undo each other for ever.
    seen: Vec<Vec<u8>>,
    mending: Mending,
    interrupted: bool,
}

impl Search {
    /// Makes the first edit that can be verified, and says whether there was one.
    fn advance(&mut self) -> bool {
        let mut findings = self.state.recording.findings.clone();
        findings.retain(|finding| finding.severity > Severity::Note);
        findings.sort_by_key(|finding| Reverse(finding.severity));
        // An edit can clear the way for a cure that failed, so only the last round's failures stand.
        self.mending.refused.clear();
        for finding in &findings {
            for cure in &finding.cures {
                let mut attempt = Attempt::new(finding, cure);
                match self.attempt(finding, cure) {
                    Ok(state) => {
                        let earlier = std::mem::replace(&mut self.state, state);
                        attempt.span = earlier.edit.origin(&attempt.span);
                        self.mending.edits.push(attempt);
                        self.seen.push(earlier.edit.patch(|file| file.into()));
                        return true;
                    }
                    Err(_) if self.interrupted => return false,
                    Err(reason) => self.mending.refused.push((attempt, format!("{reason:#}"))),
                }
            }
        }
        false
    }

    fn attempt(&mut self, finding: &Finding, cure: &Cure) -> Result<State> {
        let State { edit: so_far, options, recording, took } = &self.state;
        let edit = Edit::new(cure, recording)?;
        let total = so_far.clone().then(edit.clone());
        anyhow::ensure!(
            !self.seen.contains(&total.patch(|file| file.into())),
            "it undoes an earlier edit"
        );
        let margin = if recording.ran_to_its_end() { MARGIN } else { MARGIN_AFTER_ABORT };
        let options = Options {
            output: Output::Capture,
            time_limit: self.time_limit.or(Some(*took * SLOWDOWN + margin)),
            ..options.clone().with_edit(&edit)?
        };
        let trial = State::run(total, options);
        self.interrupted = matches!(trial.recording.outcome, Some(Outcome::Interrupted { .. }));
        verify(&edit, finding, recording, &trial.recording).context("tried")?;
        Ok(trial)
    }
}
