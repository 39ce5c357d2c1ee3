//! Whether an edited program does the right work and ends with the right results.
//!
//! `verify` looks only at findings, which an edit can make go away by doing harm. So before an edit
//! is written, its trial is compared with an *oracle*: a run whose results are right by definition.
//! For a program with directives, that is its serial run. For OpenCL, which has no directives to
//! ignore, it is the program before the edit.
//!
//! The oracle runs a second time, with its clocks put forward, only to tell which differences are noise.

mod privates;
mod results;
mod speedup;
pub mod text;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use self::privates::without_privates;
use self::results::{Differences, other_work};
pub use self::results::{Observable, Run};
pub use self::speedup::{SpeedupProver, prove_speedup};
use crate::compiler::edit::Edit;
use crate::driver::fix::verify;
use crate::driver::session::{Options, Output, ProofRole};
use crate::model::ir::{Sharing, changed};
use crate::model::phrases;
use crate::model::plan::Translated;
use crate::model::recording::{Event, Finding, Kind, Outcome, Recording, Region, Severity};

/// A trial may take this many times as long as the run before it, and a margin more. A fix such
/// as `seq` can cost much.
const SLOWDOWN: u32 = 20;
const MARGIN: Duration = Duration::from_secs(30);
/// A run that was cut short says little of how long a whole one takes.
const MARGIN_AFTER_ABORT: Duration = Duration::from_secs(600);
const MAX_OUTPUT: usize = 256 << 20;

/// Runs a program to its end, and shows each event to the second argument.
pub type Record<'a> = &'a dyn Fn(Options, &mut dyn FnMut(&Event)) -> Recording;

/// Why an edit is not proven.
pub enum Rejection {
    /// The results that are wrong, of which there is at least one.
    WrongResults(Differences),
    NoOracle(String),
    Interrupted,
}

impl From<Rejection> for anyhow::Error {
    fn from(rejection: Rejection) -> Self {
        anyhow!("{rejection}")
    }
}

impl std::fmt::Display for Rejection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::WrongResults(differences) => {
                let first = differences.values().next().map_or("", String::as_str);
                write!(f, "the edited program has wrong results: {first}")
            }
            Self::NoOracle(reason) => {
                write!(f, "there are no known results to compare with: {reason}")
            }
            Self::Interrupted => f.write_str("the run was interrupted"),
        }
    }
}

/// Proves the edits of one program.
pub struct Prover<'a> {
    record: Record<'a>,
    /// The options of a check of the program without the edits.
    options: Options,
    /// A check of the program without the edits.
    first: &'a Run,
    /// A trial of the program without the edits, made when its results are first needed.
    unedited: OnceCell<Run>,
}

impl<'a> Prover<'a> {
    pub fn new(record: Record<'a>, options: Options, first: &'a Run) -> Self {
        Self { record, options, first, unedited: OnceCell::new() }
    }

    /// Checks an edited program. `before` is its run without the last edit, and sets the time limit.
    pub fn trial(&self, edited: &Options, before: &Run) -> Run {
        self.rerun(edited, Some(ProofRole::Trial), before)
    }

    fn rerun(&self, options: &Options, role: Option<ProofRole>, like: &Run) -> Run {
        let time_limit = self.options.time_limit.or(Some(time_limit_after(like)));
        run(self.record, Options { role, time_limit, ..options.clone() })
    }

    fn unedited(&self) -> &Run {
        self.unedited.get_or_init(|| self.trial(&self.options, self.first))
    }

    /// `trial` is the run of the program that `edited` names, which has the `edit`.
    pub fn prove(&self, edit: &Edit, edited: &Options, trial: &Run) -> Result<(), Rejection> {
        self.is_repeatable(trial)?;
        self.agrees_with_oracle(edit, edited, trial)
    }

    fn agrees_with_oracle(
        &self,
        edit: &Edit,
        edited: &Options,
        trial: &Run,
    ) -> Result<(), Rejection> {
        let (before, after) = (&self.first.recording, &trial.recording);
        let is_opencl = after.regions.iter().any(|region| region.construct == Region::KERNEL);
        if is_opencl && errors(after).count() < errors(before).count() {
            // Its fixes only make the host wait for a command, which is what a serial run would do.
            return Ok(());
        }
        let (plain, privates) = without_privates(edit);
        let oracle = match privates.is_empty() {
            _ if is_opencl => Ok(self.options.clone()),
            true => Ok(edited.clone()),
            false => edited.clone().with_edit(&plain),
        };
        let oracle = oracle.map_err(|error| Rejection::NoOracle(format!("{error:#}")))?;
        let mut wrong = self.differences(&oracle, trial, &privates)?;
        let has_other_cause = errors(after).next().is_some() || errors(before).next().is_none();
        if !wrong.is_empty() && has_other_cause && !is_opencl {
            self.excuse_unchanged(trial, &mut wrong)?;
        }
        if wrong.is_empty() {
            wrong = self.uses_after_private_writes(edited, trial)?;
        }
        if wrong.is_empty() { Ok(()) } else { Err(Rejection::WrongResults(wrong)) }
    }

    /// A serial run gives regions their private copies, which a build with directives ignored does not. The two
    /// differ only where a variable is used after a region has written a private copy of it.
    fn uses_after_private_writes(
        &self,
        edited: &Options,
        trial: &Run,
    ) -> Result<Differences, Rejection> {
        let writes_private = |Translated { region, .. }: &Translated| {
            let assigned = changed(&region.body);
            let mut scalars = region.captures.iter().filter(|capture| capture.used_after);
            region.all_privates().next().is_some()
                || scalars.any(|capture| {
                    capture.sharing == Sharing::Private && assigned.contains(&capture.var)
                })
        };
        let plan = trial.recording.plan.iter();
        if !plan.flat_map(|plan| plan.regions.iter().flatten()).any(writes_private) {
            return Ok(Differences::new());
        }
        let run = self.rerun(edited, Some(ProofRole::UnsetPrivatized), trial);
        let run = &finished(&run, "a run that follows private variables")?.recording;
        let is_lost = |old: &Finding, error: &Finding| {
            old.kind == Kind::LostWrite && old.variable == error.variable
        };
        let is_new = |error: &&Finding| {
            error.kind == Kind::Uninitialized
                && !errors(&trial.recording)
                    .any(|old| old.span == error.span || is_lost(old, error))
        };
        let uses = errors(run).filter(is_new).map(|error| {
            let how = format!(
                "{} uses a value that a region has written only to a private copy",
                error.span
            );
            (Observable::Variable(error.variable.clone().unwrap_or_default()), how)
        });
        Ok(uses.collect())
    }

    /// A program that reads a socket, say, may do other work in every run but the first.
    fn is_repeatable(&self, trial: &Run) -> Result<(), Rejection> {
        let first = &self.first.recording;
        if !first.ran_to_its_end() || other_work(&trial.recording, first).is_none() {
            return Ok(());
        }
        let again = self.rerun(&self.options, None, self.first);
        let again = &finished(&again, "a second run")?.recording;
        match other_work(again, first).filter(|_| other_work(again, &trial.recording).is_none()) {
            Some(work) => Err(Rejection::NoOracle(format!("in a second run with no edit, {work}"))),
            None => Ok(()),
        }
    }

    /// What has become `private` no longer comes back, which matters only if the host uses it.
    fn differences(
        &self,
        oracle: &Options,
        trial: &Run,
        privates: &BTreeSet<String>,
    ) -> Result<Differences, Rejection> {
        let checks = self.options.checks.as_ref();
        let tolerances = checks.map(|checks| checks.options.tolerances.clone()).unwrap_or_default();
        let oracle = Options { checks: None, ..oracle.clone() };
        let run = |skews_clocks| {
            self.rerun(&Options { skews_clocks, ..oracle.clone() }, Some(ProofRole::Serial), trial)
        };
        let differences = |expected| {
            let mut all = trial.differences(expected, &tolerances);
            all.retain(
                |item, _| !matches!(item, Observable::Variable(name) if privates.contains(name)),
            );
            all
        };
        let first = run(false);
        let first = finished(&first, "the serial run")?;
        if differences([first, first]).is_empty() {
            return Ok(Differences::new());
        }
        let second = run(true);
        let second = finished(&second, "the serial run, with its clocks put forward,")?;
        // Where the data varies too, as after `srand(time(0))`, output that varies is no mere time.
        match second.differences([first, second], &tolerances).into_values().next() {
            Some(how) => {
                Err(Rejection::NoOracle(format!("from one serial run to the next, {how}")))
            }
            None => Ok(differences([first, second])),
        }
    }

    /// While a fault remains, a result may stay wrong, but only just as it was. That does not hold
    /// for a variable whose own faults are said to be fixed.
    fn excuse_unchanged(&self, trial: &Run, wrong: &mut Differences) -> Result<(), Rejection> {
        let unedited = self.unedited();
        if is_interrupted(unedited) {
            return Err(Rejection::Interrupted);
        }
        if !unedited.recording.ran_to_its_end() {
            return Ok(());
        }
        let changed = trial.differences([unedited, unedited], &Default::default());
        let faulty = |run| -> BTreeSet<&String> {
            errors(run).filter_map(|error| error.variable.as_ref()).collect()
        };
        let fixed = &faulty(&self.first.recording) - &faulty(&trial.recording);
        wrong.retain(|item, _| match item {
            Observable::Variable(name) if fixed.contains(name) => true,
            Observable::Output(_) if changed.contains_key(&Observable::Output(None)) => true,
            Observable::File(path, _)
                if changed.contains_key(&Observable::File(path.clone(), None)) =>
            {
                true
            }
            _ => changed.contains_key(item),
        });
        Ok(())
    }
}

/// An edit that the user has chosen, and that is not yet in their files.
pub struct Proposal {
    pub title: String,
    pub edit: Edit,
    /// The options of a check of the files as they are.
    pub options: Options,
    /// The finding that the edit is to fix, and the check that found it. An edit for speed has none.
    pub fault: Option<(Finding, Recording)>,
}

impl Proposal {
    pub fn prove(&self, record: Record) -> Result<()> {
        let Self { edit, options, .. } = self;
        let Some((finding, check)) = &self.fault else {
            return prove_speedup(
                record,
                options,
                options.checks.clone().unwrap_or_default(),
                edit,
            );
        };
        let edited = options.clone().with_edit(edit)?;
        let trial = run(record, Options { role: Some(ProofRole::Trial), ..edited.clone() });
        verify(edit, &[finding], check, &trial.recording)?;
        let first = Run::first(check.clone(), trial.took);
        let prover = Prover::new(record, options.clone(), &first);
        Ok(prover.prove(edit, &edited, &trial)?)
    }
}

/// The time that a run may take after one `like` it.
fn time_limit_after(like: &Run) -> Duration {
    like.took * SLOWDOWN + if like.recording.ran_to_its_end() { MARGIN } else { MARGIN_AFTER_ABORT }
}

fn failure(error: anyhow::Error) -> Run {
    let outcome = Some(Outcome::Failed(vec![error.into()]));
    Run::first(Recording { outcome, ..Recording::default() }, Duration::ZERO)
}

fn run(record: Record, options: Options) -> Run {
    let began = Instant::now();
    let (options, rerun) = match (Options { output: Output::Capture, ..options }).rerun() {
        Ok(both) => both,
        Err(error) => return failure(error),
    };
    let mut output = Some(Vec::new());
    let mut recording = record(options, &mut |event| {
        if let Event::Output(bytes) = event {
            output.iter_mut().for_each(|all| all.extend(bytes));
            output.take_if(|all| all.len() > MAX_OUTPUT);
        }
    });
    recording.output = Vec::new();
    Run { recording, took: began.elapsed(), output, rerun: Some(rerun) }
}

pub fn is_interrupted(run: &Run) -> bool {
    matches!(run.recording.outcome, None | Some(Outcome::Interrupted { .. }))
}

/// The run, if it can serve as an oracle. `name` says which it is.
fn finished<'r>(run: &'r Run, name: &str) -> Result<&'r Run, Rejection> {
    Err(Rejection::NoOracle(match &run.recording.outcome {
        _ if is_interrupted(run) => return Err(Rejection::Interrupted),
        Some(Outcome::Exited(_)) if run.output.is_some() => return Ok(run),
        Some(Outcome::Exited(_)) => format!("{name} prints over {} MiB", MAX_OUTPUT >> 20),
        Some(Outcome::Failed(errors)) => {
            format!("{name} failed: {}", errors.first().map_or("", |error| &error.message))
        }
        _ => format!("{name} {}", phrases::ending(&run.recording)),
    }))
}

/// The errors of a run, with the silenced ones, which change its results too.
fn errors(run: &Recording) -> impl Iterator<Item = &Finding> {
    run.findings.iter().chain(&run.silenced).filter(|finding| finding.severity == Severity::Error)
}
