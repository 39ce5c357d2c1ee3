//! The loop of `optimize`: try the best edit, keep it if it is measured to gain, and repeat.
//!
//! It knows programs and the clock only through [`Workbench`], so it runs no process itself.

use std::collections::{HashSet, VecDeque};
use std::fmt;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use super::batches::{Batch, batches, changed_lines, compatible, is_worth_a_trial};
use super::timing::Timing;
use crate::base::source::Span;
use crate::compiler::edit::Edit;
use crate::model::recording::Fix;

/// The share of the time that an edit must save, in each of its runs against each of the runs without it.
const LEAST_GAIN: f64 = 0.02;
/// How many runs a program is timed in. One fewer does for an edit that saves [`CLEAR_GAIN`].
const RUNS: usize = 3;
const CLEAR_GAIN: f64 = 0.1;
/// Advice's share of the budget that is left once the program is timed, and tuning's share of what is left then.
const ADVICE_SHARE: f64 = 0.6;
const TUNING_SHARE: f64 = 0.7;
/// The share of the budget after which the edits that each gain too little are tried together.
const SINGLES_SHARE: f64 = 0.9;

/// A fix that may make a program faster. It belongs to the program with the steps so far.
#[derive(Clone)]
pub struct Candidate {
    /// The name of a kind of advice, or of tuning.
    pub kind: &'static str,
    pub span: Span,
    pub region: Option<usize>,
    pub fix: Fix,
    pub edit: Edit,
    pub saving_ns: Option<u64>,
}

/// A candidate's kind and its line in the unedited files, which stay the same from one round to the next.
type CandidateKey = (&'static str, Span);

impl Candidate {
    /// `made` is the edit of the program that the candidate was found in.
    fn key(&self, made: &Edit) -> CandidateKey {
        (self.kind, made.origin(&self.span))
    }
}

/// A fix at its line in the files as the user has them.
#[derive(Clone, PartialEq)]
pub struct TriedFix {
    pub kind: &'static str,
    pub span: Span,
    pub title: String,
}

/// Some fixes that are tried together. Those that gain are a *step*.
#[derive(Clone)]
pub struct Trial {
    /// There is at least one.
    pub fixes: Vec<TriedFix>,
    /// The edit from the program with the steps before it.
    pub edit: Edit,
    /// The gain, or why the edit is not made. `None` while it is being tried.
    pub result: Option<Result<Gain, String>>,
}

/// Times before and after a step. accscope's are for the work that the unedited program does.
#[derive(Clone, Copy)]
pub struct Gain {
    pub own_ns: [u64; 2],
    /// In the user's own build, if the settings name one.
    pub external_ns: Option<[u64; 2]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    Timing,
    Trying,
    Tuning,
    Verifying,
    Ended,
}

#[derive(Clone, Default)]
pub struct Search {
    pub phase: Phase,
    /// The time with no edit.
    pub first_ns: u64,
    pub trials: Vec<Trial>,
    /// How many pieces of advice were left when the budget ran out.
    pub untried: usize,
    /// Whether the steps were verified at only some launches.
    pub is_sampled: bool,
}

/// Runs a program with edits made. Each `edit` is from the user's files.
pub trait Workbench {
    /// The times of one run.
    fn time(&mut self, edit: &Edit) -> Result<Timing>;
    /// What advice offers for the program that was timed last with this `edit`, the best first.
    fn advice(&mut self, edit: &Edit) -> Vec<Candidate>;
    /// The clauses that tuning finds for that program's regions within `limit`.
    fn clauses(&mut self, edit: &Edit, limit: Duration) -> Vec<Candidate>;
    /// The clauses that give accscope's schedule to the regions that the user's build runs far slower.
    fn schedules(&mut self, edit: &Edit) -> Vec<Candidate>;
    /// The edit that makes several candidates for that program.
    fn join(&self, edit: &Edit, batch: &[Candidate]) -> Result<Edit>;
    /// For each region's clauses, why the user's build refuses them, if it does.
    fn judge_clauses(&mut self, edit: &Edit, batch: &[Candidate]) -> Vec<Option<String>>;
    /// The times of the user's build, if there is one. Fails if `after` makes that slower or wrong.
    fn confirm(&mut self, before: &Edit, after: &Edit) -> Result<Option<[u64; 2]>>;
    /// Fails unless the edited program has the results of the original, and no new error. Returns whether
    /// that was seen at only some launches.
    fn verify(&mut self, edit: &Edit) -> Result<bool>;
    fn elapsed(&self) -> Duration;
    fn is_interrupted(&self) -> bool;
    /// Called whenever the search has changed.
    fn show(&mut self, search: &Search);
}

impl Trial {
    /// The kind of the fixes, if they have the same.
    pub fn kind(&self) -> &'static str {
        let kind = self.fixes[0].kind;
        if self.fixes.iter().all(|fix| fix.kind == kind) { kind } else { "small edits" }
    }

    pub fn gain(&self) -> Option<Gain> {
        self.result.as_ref()?.as_ref().ok().copied()
    }
}

impl Search {
    pub fn steps(&self) -> impl Iterator<Item = &Trial> {
        self.trials.iter().filter(|trial| trial.gain().is_some())
    }

    /// Whether a step has made all the fixes of a trial, as after its refusal they may gain among others.
    pub fn has_made(&self, trial: &Trial) -> bool {
        trial.fixes.iter().all(|fix| self.steps().any(|step| step.fixes.contains(fix)))
    }

    /// The first `count` steps as one edit.
    pub fn edit_of(&self, count: usize) -> Edit {
        self.steps().take(count).fold(Edit::default(), |edit, step| edit.then(step.edit.clone()))
    }

    /// All the steps as one edit.
    pub fn edit(&self) -> Edit {
        self.edit_of(usize::MAX)
    }

    pub fn last_ns(&self) -> u64 {
        self.steps().filter_map(Trial::gain).last().map_or(self.first_ns, |gain| gain.own_ns[1])
    }

    /// The times of the user's build before and after all the steps.
    pub fn external_ns(&self) -> Option<[u64; 2]> {
        let times = Vec::from_iter(self.steps().filter_map(|step| step.gain()?.external_ns));
        Some([times.first()?[0], times.last()?[1]])
    }
}

/// Whose times a trial must improve.
#[derive(Clone, Copy, PartialEq)]
enum Judge {
    Accscope,
    UsersBuild,
}

/// The refusal of an edit for a run that took this share of the time without it.
#[derive(Debug)]
struct TooSlow(f64);

impl fmt::Display for TooSlow {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "a run took {:.2}x the time", self.0)
    }
}

/// The refusal of a batch for those of its edits, by their positions, that slow their own regions.
#[derive(Debug)]
struct SlowEdits(Vec<usize>);

impl fmt::Display for SlowEdits {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the regions of {} of these edits became slower", self.0.len())
    }
}

pub struct Searcher<'a> {
    bench: &'a mut dyn Workbench,
    search: Search,
    /// The kinds and the lines of the advice that has failed.
    refused: HashSet<CandidateKey>,
    /// The kinds and the lines of the candidates whose last trial has gained, but too little.
    marginal: HashSet<CandidateKey>,
    /// The clauses from tuning, as long as no step has changed the program that they belong to.
    clauses: Vec<Candidate>,
    first: Timing,
    /// A run with the steps so far, and how many times the first run's iterations it does.
    last_run: (Timing, f64),
}

impl<'a> Searcher<'a> {
    /// Starts no trial after the `budget`. `first` is the program's first run.
    pub fn run(
        bench: &'a mut dyn Workbench,
        first: Timing,
        budget: Duration,
        tunes: bool,
    ) -> Result<Search> {
        let (search, refused, marginal, clauses) = Default::default();
        let mut searcher = Self {
            bench,
            search,
            refused,
            marginal,
            clauses,
            first: first.clone(),
            last_run: (first.clone(), 1.0),
        };
        searcher.enter(Phase::Timing);
        searcher.search.first_ns = first.total_ns;
        for _ in 1..RUNS {
            let run = searcher.bench.time(&Edit::default())?;
            let time_ns = run.scaled_ns(run.work_against(&first, &Edit::default()), &first);
            searcher.search.first_ns = searcher.search.first_ns.min(time_ns);
        }
        let timed = searcher.bench.elapsed();
        searcher.follow_advice(timed + budget.saturating_sub(timed).mul_f64(ADVICE_SHARE));
        if let Some(left) = searcher.time_until(budget).filter(|_| tunes) {
            searcher.enter(Phase::Tuning);
            let clauses =
                searcher.bench.clauses(&searcher.search.edit(), left.mul_f64(TUNING_SHARE));
            searcher.clauses = clauses.clone();
            searcher.try_clauses(clauses, Judge::Accscope);
        }
        if searcher.time_until(budget).is_some() {
            let clauses = searcher.bench.schedules(&searcher.search.edit());
            searcher.try_clauses(clauses, Judge::UsersBuild);
        }
        searcher.follow_advice(budget.mul_f64(SINGLES_SHARE));
        searcher.combine_marginal(budget);
        searcher.follow_advice(budget);
        if !searcher.bench.is_interrupted() {
            searcher.keep_verified();
        }
        Ok(Search { phase: Phase::Ended, ..searcher.search })
    }

    fn enter(&mut self, phase: Phase) {
        self.search.phase = phase;
        self.bench.show(&self.search);
    }

    /// `None` once the search is to stop.
    fn time_until(&self, deadline: Duration) -> Option<Duration> {
        deadline.checked_sub(self.bench.elapsed()).filter(|_| !self.bench.is_interrupted())
    }

    fn fresh_batches(&mut self) -> VecDeque<Batch> {
        let edit = self.search.edit();
        let is_new = |it: &Candidate| !self.refused.contains(&it.key(&edit));
        batches(self.bench.advice(&edit).into_iter().filter(is_new), self.search.last_ns()).into()
    }

    /// A gain changes what is worth doing, so advice is then taken afresh. A batch that fails is halved.
    fn follow_advice(&mut self, deadline: Duration) {
        let mut pending = self.fresh_batches();
        while self.time_until(deadline).is_some()
            && let Some(mut batch) = pending.pop_front()
        {
            if self.try_batch(&batch, Judge::Accscope) {
                pending = self.fresh_batches();
                continue;
            }
            let (edit, time_ns) = (self.search.edit(), self.search.last_ns());
            batch.retain(|it| !self.refused.contains(&it.key(&edit)));
            for half in batch.chunks(batch.len().div_ceil(2).max(1)).rev() {
                match batch.len() > 1 && is_worth_a_trial(half, time_ns) {
                    true => pending.push_front(half.to_vec()),
                    false => self.refused.extend(half.iter().map(|it| it.key(&edit))),
                }
            }
            if pending.is_empty() {
                pending = self.fresh_batches();
            }
        }
        self.search.untried = pending.iter().map(Vec::len).sum();
    }

    /// Tries together the edits that were refused only for gaining too little. Of two that change the same
    /// text, one is left for the next round.
    fn combine_marginal(&mut self, deadline: Duration) {
        while self.time_until(deadline).is_some() {
            let edit = self.search.edit();
            let offered = self.bench.advice(&edit).into_iter().chain(self.clauses.clone());
            let batch = compatible(offered.filter(|it| self.marginal.contains(&it.key(&edit))));
            if batch.len() < 2 || self.has_tried_last(&batch) {
                return;
            }
            if !self.try_batch(&batch, Judge::Accscope) {
                return;
            }
        }
    }

    /// Whether just this batch has been tried since the last step.
    fn has_tried_last(&self, batch: &[Candidate]) -> bool {
        let fixes = self.as_tried(batch);
        let mut refused = self.search.trials.iter().rev().take_while(|it| it.gain().is_none());
        refused.any(|trial| trial.fixes == fixes)
    }

    /// Tries together the regions' clauses that the user's build does not refuse.
    fn try_clauses(&mut self, clauses: Vec<Candidate>, judge: Judge) {
        if clauses.is_empty() || self.bench.is_interrupted() {
            return;
        }
        let refusals = self.bench.judge_clauses(&self.search.edit(), &clauses);
        let mut batch = Vec::new();
        for (candidate, refusal) in clauses.into_iter().zip(refusals) {
            match refusal {
                Some(reason) => {
                    self.begin_trial(std::slice::from_ref(&candidate), candidate.edit.clone());
                    self.end_trial(Err(anyhow!(reason)));
                }
                None => batch.push(candidate),
            }
        }
        if !batch.is_empty() && !self.bench.is_interrupted() {
            self.try_batch(&batch, judge);
        }
    }

    fn as_tried(&self, batch: &[Candidate]) -> Vec<TriedFix> {
        let base = self.search.edit();
        let tried = |it: &Candidate| TriedFix {
            kind: it.kind,
            span: base.origin(&it.span),
            title: it.fix.title.clone(),
        };
        batch.iter().map(tried).collect()
    }

    fn begin_trial(&mut self, batch: &[Candidate], edit: Edit) {
        self.search.trials.push(Trial { fixes: self.as_tried(batch), edit, result: None });
        self.enter(Phase::Trying);
    }

    fn end_trial(&mut self, result: Result<Gain>) {
        if let Some(trial) = self.search.trials.last_mut() {
            trial.result = Some(result.map_err(|error| format!("{error:#}")));
        }
        self.bench.show(&self.search);
    }

    /// Returns whether the batch has gained, and so is a new step. Edits that slow their own regions are taken out.
    fn try_batch(&mut self, batch: &[Candidate], judge: Judge) -> bool {
        let base = self.search.edit();
        let step = self.bench.join(&base, batch);
        self.begin_trial(batch, step.as_ref().cloned().unwrap_or_default());
        let result = step.and_then(|step| self.measure(&base, (batch, step), judge));
        if let Some(SlowEdits(slow)) = result.as_ref().err().and_then(|error| error.downcast_ref())
        {
            self.refused.extend(slow.iter().map(|&at| batch[at].key(&base)));
            let rest = (0..batch.len()).filter(|at| !slow.contains(at));
            let rest = Vec::from_iter(rest.map(|at| batch[at].clone()));
            self.end_trial(result);
            return !self.bench.is_interrupted() && self.try_batch(&rest, judge);
        }
        let too_slow = result.as_ref().err().and_then(|error| error.downcast_ref::<TooSlow>());
        for place in batch.iter().map(|it| it.key(&base)) {
            match too_slow {
                Some(&TooSlow(share)) if share < 1.0 => self.marginal.insert(place),
                _ => self.marginal.remove(&place),
            };
        }
        let has_gained = result.is_ok();
        self.end_trial(result);
        has_gained
    }

    fn measure(
        &mut self,
        base: &Edit,
        (batch, step): (&[Candidate], Edit),
        judge: Judge,
    ) -> Result<Gain> {
        let (edit, mut last_run) = (&base.clone().then(step.clone()), self.last_run.clone());
        let (before_ns, mut times) = (self.search.last_ns(), Vec::new());
        let share = |time_ns: u64| time_ns as f64 / before_ns as f64;
        while times.len()
            < RUNS - usize::from(times.iter().all(|&it| share(it) <= 1.0 - CLEAR_GAIN))
        {
            let run = self.bench.time(edit)?;
            let more_work = run.work_against(&self.last_run.0, &step);
            let is_slow = |&at: &usize| {
                run.is_slower_at(
                    &self.last_run.0,
                    &step,
                    &Vec::from_iter(changed_lines(&batch[at])),
                    more_work,
                )
            };
            if judge == Judge::Accscope && times.is_empty() {
                let slow = Vec::from_iter((0..batch.len()).filter(is_slow));
                ensure!(slow.is_empty() || slow.len() == batch.len(), SlowEdits(slow));
            }
            let work = self.last_run.1 * more_work;
            let time_ns = run.scaled_ns(work, &self.first);
            last_run = (run, work);
            let is_fast_enough = judge == Judge::UsersBuild || share(time_ns) <= 1.0 - LEAST_GAIN;
            ensure!(is_fast_enough, TooSlow(share(time_ns)));
            times.push(time_ns);
        }
        let own_ns = [before_ns, times.into_iter().min().unwrap_or(before_ns)];
        let external_ns = self.bench.confirm(base, edit)?;
        (self.last_run, self.clauses) = (last_run, Vec::new());
        Ok(Gain { own_ns, external_ns })
    }

    /// Keeps the steps before the first that is not verified. A check takes far longer than a run, so all
    /// steps are verified at once, and only a failure is bisected.
    fn keep_verified(&mut self) {
        let count = self.search.steps().count();
        if count == 0 {
            return;
        }
        self.enter(Phase::Verifying);
        let mut doubt = String::new();
        let mut is_verified = |count: &usize| {
            let proof = match self.bench.is_interrupted() {
                true => Err(anyhow!("interrupted")),
                false => self.bench.verify(&self.search.edit_of(*count)),
            };
            let proof = proof.map(|is_sampled| self.search.is_sampled = is_sampled);
            proof.map_err(|error| doubt = format!("not verified: {error:#}")).is_ok()
        };
        if is_verified(&count) {
            return;
        }
        let verified = Vec::from_iter(1..count).partition_point(is_verified);
        let later = std::iter::repeat("it follows an edit that is not verified".into());
        let steps = self.search.trials.iter_mut().filter(|trial| trial.gain().is_some());
        for (step, reason) in steps.skip(verified).zip([doubt].into_iter().chain(later)) {
            step.result = Some(Err(reason));
        }
    }
}
