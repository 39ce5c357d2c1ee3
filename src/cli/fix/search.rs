//! The search for verified edits.
//!
//! Cures are tried on an overlay, and each that is verified becomes the ground for the next. Two
//! faults can share a site, so that the finding outlasts the cure of either. Then the cure that it
//! asks for next is added, and the two are verified as one edit.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::cli::batch::record_with_progress;
use crate::edit::{Edit, survivor, verify};
use crate::recording::{Cure, Finding, Kind, Outcome, Recording, Severity};
use crate::report::mending::{Attempt, Mending};
use crate::session::{Options, Output};
use crate::source::Span;

/// Cures that each bring on the need for another must stop somewhere.
const MOST_EDITS: usize = 200;
const MOST_CURES_IN_AN_EDIT: usize = 3;
/// A trial may take this many times as long as the run before it, and a margin more. A cure such
/// as `seq` can cost much.
const SLOWDOWN: u32 = 20;
const MARGIN: Duration = Duration::from_secs(30);
/// A run that was cut short says little of how long a whole one takes.
const MARGIN_AFTER_ABORT: Duration = Duration::from_secs(600);

/// The program with some edits made, and its run.
pub struct State {
    pub edit: Edit,
    pub recording: Recording,
    options: Options,
    took: Duration,
}

impl State {
    pub fn run(edit: Edit, options: Options) -> Rc<Self> {
        let began = Instant::now();
        let recording = record_with_progress(options.clone());
        Rc::new(Self { edit, recording, options, took: began.elapsed() })
    }
}

/// Some cures that are not yet verified, and where they lead.
#[derive(Clone)]
struct Branch {
    titles: Vec<String>,
    /// From the last verified state.
    edit: Edit,
    state: Rc<State>,
}

pub struct Search {
    /// The last that was verified.
    pub state: Rc<State>,
    pub mending: Mending,
    pub interrupted: bool,
    /// The user's own, which then holds for trials too.
    time_limit: Option<Duration>,
    /// The patches of earlier states, so that no two cures can undo each other for ever.
    seen: Vec<Vec<u8>>,
    /// The findings for which a cure has failed, at their lines before any edit.
    stubborn: Vec<(Kind, Span)>,
}

impl Search {
    pub fn run(first: Rc<State>) -> Self {
        let (time_limit, mending) = (first.options.time_limit, Mending::default());
        let (seen, stubborn) = Default::default();
        let mut search =
            Self { state: first, mending, interrupted: false, time_limit, seen, stubborn };
        while search.mending.edits.len() < MOST_EDITS && search.advance() {}
        search
    }

    /// Makes the first edit that can be verified, and says whether there was one.
    fn advance(&mut self) -> bool {
        let ground = self.state.clone();
        let site = |finding: &Finding| (finding.kind, ground.edit.origin(&finding.span));
        let mut findings: Vec<_> = ground.recording.findings.iter().collect();
        findings.retain(|finding| finding.severity > Severity::Note);
        findings
            .sort_by_key(|found| (Reverse(found.severity), self.stubborn.contains(&site(found))));
        // An edit can clear the way for a cure that failed, so only the last round's failures stand.
        self.mending.refused.clear();
        for finding in findings {
            if let Some(Branch { titles, state, .. }) = self.mend(finding) {
                let (kind, span) = site(finding);
                self.mending.edits.push(Attempt { kind, span, title: titles.join(", and ") });
                self.seen.push(ground.edit.patch(|file| file.into()));
                self.state = state;
                return true;
            } else if self.interrupted {
                break;
            }
            self.stubborn.push(site(finding));
        }
        false
    }

    /// Tries each of a finding's cures alone before any two together.
    fn mend(&mut self, finding: &Finding) -> Option<Branch> {
        let root = Branch { titles: Vec::new(), edit: Edit::default(), state: self.state.clone() };
        let mut queue: VecDeque<_> =
            finding.cures.iter().map(|cure| (root.clone(), cure.clone())).collect();
        while let Some((parent, cure)) = queue.pop_front().filter(|_| !self.interrupted) {
            let reason = match self.extend(&parent, &cure) {
                Err(reason) => format!("{reason:#}"),
                Ok(branch) => {
                    let (before, after) = (&self.state.recording, &branch.state.recording);
                    let Err(reason) = verify(&branch.edit, finding, before, after) else {
                        return Some(branch);
                    };
                    let left = survivor(&branch.edit, finding, before, after);
                    let left = left.filter(|_| branch.titles.len() < MOST_CURES_IN_AN_EDIT);
                    // The same advice again would be for the same fault, and has its own turn.
                    let next = left.into_iter().flat_map(|left| &left.cures).filter(|next| {
                        !finding.cures.iter().any(|own| own.title == next.title)
                            && !branch.titles.contains(&next.title)
                    });
                    queue.extend(next.map(|next| (branch.clone(), next.clone())));
                    format!("tried, but {reason:#}")
                }
            };
            if parent.titles.is_empty() {
                let attempt =
                    Attempt { kind: finding.kind, span: finding.span.clone(), title: cure.title };
                self.mending.refused.push((attempt, reason));
            }
        }
        None
    }

    /// Runs the program with one cure more.
    fn extend(&mut self, parent: &Branch, cure: &Cure) -> Result<Branch> {
        let State { edit: so_far, options, recording, took } = &*parent.state;
        let step = Edit::new(cure, recording)?;
        let total = so_far.clone().then(step.clone());
        ensure!(!self.seen.contains(&total.patch(|file| file.into())), "it undoes an earlier edit");
        let margin = if recording.ran_to_its_end() { MARGIN } else { MARGIN_AFTER_ABORT };
        let options = Options {
            output: Output::Capture,
            time_limit: self.time_limit.or(Some(*took * SLOWDOWN + margin)),
            ..options.clone().with_edit(&step)?
        };
        let state = State::run(total, options);
        self.interrupted = matches!(state.recording.outcome, Some(Outcome::Interrupted { .. }));
        let titles = [&parent.titles[..], std::slice::from_ref(&cure.title)].concat();
        Ok(Branch { titles, edit: parent.edit.clone().then(step), state })
    }
}
