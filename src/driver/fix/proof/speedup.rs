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
use crate::driver::fix::verify::{is_same_file, verify};
use crate::driver::session::{Checks, Options, ProofRole};
use crate::model::recording::{Outcome, Recording, Severity};
use crate::runner::check::{FIRST_LAUNCHES, sampled_launches};

/// How long the check of a sampled proof goes on, if nothing calls for its end.
const CHECK_LIMIT: Duration = Duration::from_secs(60);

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
            true => match self.prove_by_plain_runs(edit, &edited)? {
                Some(faulty) => faulty,
                None => return Ok(()),
            },
            false => prover(self.first()?).trial(&edited, self.first()?),
        };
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

    /// Compares the output of plain runs with and without the edit, and checks the edited program. If that has errors,
    /// returns its check, since only one of the unedited program can excuse them.
    fn prove_by_plain_runs(&self, edit: &Edit, edited: &Options) -> Result<Option<Run>> {
        let (before, after) =
            (self.plain_run(&self.options, false)?, self.plain_run(edited, false)?);
        let is_same = self.differences(&after, [&before, &before]).is_empty();
        let again = (!is_same).then(|| self.plain_run(&self.options, true)).transpose()?;
        let again = again.as_ref().unwrap_or(&before);
        let mut wrong = self.differences(&after, [&before, again]);

        // With the whole output known to be right, the check's start is enough.
        let mut trial = check(self.record, edited, wrong.is_empty().then_some(CHECK_LIMIT));
        let is_faulty = |run: &Run| run.recording.count(Severity::Error) > 0;
        if wrong.is_empty() && matches!(trial.recording.outcome, Some(Outcome::TimedOut { .. })) {
            if !is_faulty(&trial) && covers_edit(edit, &trial.recording, &after.recording) {
                return verify(edit, &[], &before.recording, &after.recording).map(|()| None);
            }
            trial = check(self.record, edited, None);
        }
        if is_interrupted(&trial) {
            return Err(Rejection::Interrupted.into());
        }
        if is_faulty(&trial) {
            return Ok(Some(trial));
        }
        verify(edit, &[], &before.recording, &trial.recording)?;
        // A change is put down to rounding if the edited program's plain runs agree on it, and its check has a third value.
        if !wrong.is_empty() {
            let steady = self.differences(&before, [&after, &self.plain_run(edited, true)?]);
            let changed_in_check = self.differences(&trial, [&before, again]);
            let alike_in_check = self.differences(&before, [&after, &trial]);
            wrong.retain(|item, _| {
                !steady.contains_key(item)
                    || !changed_in_check.contains_key(item)
                    || alike_in_check.contains_key(item)
            });
        }
        // It is too if the unedited program's check differs there from its plain run.
        if !wrong.is_empty() {
            let unexcused = self.differences(&after, [&before, self.first()?]);
            wrong.retain(|item, _| unexcused.contains_key(item));
        }
        Ok(reject_any(wrong).map(|()| None)?)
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

/// Whether a `check` that was cut short has seen the first launches of each region that a `whole` run has in the edited files.
fn covers_edit(edit: &Edit, check: &Recording, whole: &Recording) -> bool {
    let is_edited = |file: &str| edit.files.keys().any(|edited| is_same_file(edited, file));
    let mut regions =
        whole.regions.iter().zip(&check.regions).filter(|(it, _)| is_edited(&it.span.file));
    whole.regions.len() == check.regions.len()
        && regions.all(|(all, seen)| seen.tally.checked >= all.tally.launches.min(FIRST_LAUNCHES))
}

#[test]
fn a_short_check_must_have_seen_each_region_of_an_edited_file() {
    use crate::base::source::Span;
    use crate::model::recording::{Change, Event, Fix, Region, Tally};
    let at = |file: &str| Span { file: file.into(), line: 1 };
    let run = |counts: [u64; 3]| {
        let region = |(file, count)| {
            let (construct, function) = Default::default();
            let tally = Tally { launches: count, checked: count, ..Tally::default() };
            Region { span: at(file), last_line: 1, construct, function, tally }
        };
        let regions = ["a.c", "./a.c", "b.c"].into_iter().zip(counts).map(region).collect();
        let mut run = Recording { regions, ..Recording::default() };
        run.apply(Event::Source("a.c".into(), "#pragma acc parallel\n".into()));
        run
    };
    let (whole, clause) = (run([900, 1, 5]), "async".into());
    let edit =
        Edit::new(&Fix::new("", [Change::AddClause { directive: at("a.c"), clause }]), &whole)
            .unwrap();
    let covers = |counts| covers_edit(&edit, &run(counts), &whole);
    assert!(covers([3, 1, 0]) && !covers([2, 1, 5]) && !covers([9, 0, 5]));
}
