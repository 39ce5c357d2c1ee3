//! Verifies edits that are meant only to make a program faster.
//!
//! The edited program must print and write what the unedited one does, with no new error. A full proof also
//! compares it with its serial run. A sampled one checks only some launches, and has no serial run.

use std::cell::OnceCell;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;

use super::results::{Differences, Observable};
use super::text::ROUNDING_FLOOR;
use super::{Prover, Record, Rejection, Run, finished, is_interrupted, run, time_limit_after};
use crate::compiler::edit::Edit;
use crate::driver::fix::verify;
use crate::driver::session::{Checks, Options, ProofRole};
use crate::model::recording::{Outcome, Severity};
use crate::runner::check::sampled_launches;

pub struct SpeedupProver<'a> {
    record: Record<'a>,
    /// The options of a check of the program without the edits, and that check. A sampled proof may do without it.
    options: Options,
    first: OnceCell<Run>,
    pub is_sampled: bool,
}

/// Verifies an edit in full, without making it. `options` are those of the run that has found it.
pub fn prove_speedup(record: Record, options: &Options, checks: Checks, edit: &Edit) -> Result<()> {
    // An edit that cannot be tried fails before a long check.
    options.clone().with_edit(edit)?;
    SpeedupProver::new(record, options, checks, None)?.prove(edit)
}

impl<'a> SpeedupProver<'a> {
    /// Checks the unedited program in full. If that takes longer than `limit`, proofs are sampled.
    pub fn new(
        record: Record<'a>,
        options: &Options,
        checks: Checks,
        limit: Option<Duration>,
    ) -> Result<Self> {
        // An OpenCL edit has been held against its kernel's own results, and a check would take far longer.
        let checks = Some(checks).filter(|_| !options.target.may_use_opencl());
        let devices = options.devices[..1].to_vec();
        let mut options =
            Options { checks, devices, profile: false, tune: None, ..options.clone() };
        let is_too_long = |full: &Run| {
            limit.is_some() && matches!(full.recording.outcome, Some(Outcome::TimedOut { .. }))
        };
        let full = (limit != Some(Duration::ZERO)).then(|| check(record, &options, limit));
        let full = full.filter(|full| !is_too_long(full));
        let is_sampled = full.is_none();
        if let Some(checks) =
            options.checks.as_mut().filter(|it| is_sampled && it.launches.is_empty())
        {
            checks.launches = sampled_launches().map(|it| RangeInclusive::new(it, it)).collect();
        }
        let prover = Self {
            record,
            options,
            first: full.map_or(OnceCell::new(), OnceCell::from),
            is_sampled,
        };
        if !is_sampled {
            prover.first()?;
        }
        Ok(prover)
    }

    fn first(&self) -> Result<&Run, Rejection> {
        let first = self.first.get_or_init(|| check(self.record, &self.options, None));
        finished(first, "a run without the edit")
    }

    pub fn prove(&self, edit: &Edit) -> Result<()> {
        let edited = self.options.clone().with_edit(edit)?;
        let prover = |first| Prover::new(self.record, self.options.clone(), first);
        let trial = match self.is_sampled {
            true => check(self.record, &edited, None),
            false => prover(self.first()?).trial(&edited, self.first()?),
        };
        if is_interrupted(&trial) {
            return Err(Rejection::Interrupted.into());
        }
        // A check of the unedited program takes as long as the trial, and can only excuse the trial's errors.
        if self.is_sampled && trial.recording.count(Severity::Error) == 0 {
            let before = self.plain_run(&self.options, false)?;
            verify(edit, &[], &before.recording, &trial.recording)?;
            return Ok(self.compare_plain_runs(&before, &edited, &trial)?);
        }
        let first = self.first()?;
        verify(edit, &[], &first.recording, &trial.recording)?;
        if !self.is_sampled {
            prover(first).agrees_with_oracle(edit, &edited, &trial)?;
        }
        // OpenCL's oracle is the unedited program already.
        if !self.is_sampled && self.options.checks.is_none() {
            return Ok(());
        }
        let mut wrong = self.changed_output([first, &trial])?;
        if !wrong.is_empty() {
            let converse = self.differences(first, [&trial, &self.plain_run(&edited, true)?]);
            wrong.retain(|item, _| converse.contains_key(item));
        }
        Ok(reject_any(wrong)?)
    }

    /// Compares the output of a plain run without the edit, `before`, with that of one with it.
    ///
    /// What changes is put down to rounding if it differs between a check and a plain run of the unedited program.
    /// It is too if the edited program's plain runs agree on it, and its check, the `trial`, has a third value.
    fn compare_plain_runs(
        &self,
        before: &Run,
        edited: &Options,
        trial: &Run,
    ) -> Result<(), Rejection> {
        let after = self.plain_run(edited, false)?;
        if self.differences(&after, [before, before]).is_empty() {
            return Ok(());
        }
        let again = self.plain_run(&self.options, true)?;
        let mut wrong = self.differences(&after, [before, &again]);
        if !wrong.is_empty() {
            let steady = self.differences(before, [&after, &self.plain_run(edited, true)?]);
            let changed_in_check = self.differences(trial, [before, &again]);
            let alike_in_check = self.differences(before, [&after, trial]);
            wrong.retain(|item, _| {
                !steady.contains_key(item)
                    || !changed_in_check.contains_key(item)
                    || alike_in_check.contains_key(item)
            });
        }
        if !wrong.is_empty() {
            let unexcused = self.differences(&after, [before, self.first()?]);
            wrong.retain(|item, _| unexcused.contains_key(item));
        }
        reject_any(wrong)
    }

    /// How the output of a run with the edit differs from that of one without, but for what varies without it too.
    ///
    /// A check goes on from the CPU's values, and a plain run from the device's. So what differs between those
    /// two, with or without the edit, depends on rounding or on the plain run's skewed clocks, and is exempt.
    fn changed_output(&self, [before, after]: [&Run; 2]) -> Result<Differences, Rejection> {
        let changed = self.differences(after, [before, before]);
        if changed.is_empty() {
            return Ok(changed);
        }
        Ok(self.differences(after, [before, &self.plain_run(&self.options, true)?]))
    }

    fn differences(&self, run: &Run, expected: [&Run; 2]) -> Differences {
        let checks = self.options.checks.as_ref();
        let tolerances = checks.map(|it| it.options.tolerances.clone()).unwrap_or_default();
        let mut all = run.differences_above(ROUNDING_FLOOR, expected, &tolerances);
        all.retain(|item, _| !matches!(item, Observable::Variable(_) | Observable::Work));
        all
    }

    fn plain_run(&self, options: &Options, skews_clocks: bool) -> Result<Run, Rejection> {
        let time_limit = options.time_limit.or(self.first.get().map(time_limit_after));
        let plain =
            Options { checks: None, role: None, skews_clocks, time_limit, ..options.clone() };
        let run = run(self.record, plain);
        finished(
            &run,
            if skews_clocks { "a run with its clocks put forward" } else { "a run with no checks" },
        )?;
        Ok(run)
    }
}

fn check(record: Record, options: &Options, limit: Option<Duration>) -> Run {
    let time_limit = limit.into_iter().chain(options.time_limit).min();
    run(record, Options { role: Some(ProofRole::Trial), time_limit, ..options.clone() })
}

fn reject_any(wrong: Differences) -> Result<(), Rejection> {
    if wrong.is_empty() { Ok(()) } else { Err(Rejection::WrongResults(wrong)) }
}
