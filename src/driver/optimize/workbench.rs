//! The search's trials as real runs: reruns of accscope's build, and the commands of the user's.

use std::cell::{Cell, OnceCell};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use super::search::{Candidate, Search, Workbench};
use super::timing::Timing;
use super::{DEFAULT_BUDGET, Task, clauses};
use crate::compiler::edit::Edit;
use crate::driver::benchmark::Benchmark;
use crate::driver::fix::proof::{Record, SpeedupProver};
use crate::driver::session::{Options, Output};
use crate::model::phrases::{self, duration};
use crate::model::recording::{Fix, Outcome, Recording, Severity};
use crate::perf::advice::{Advice, advise_in_full, beside};
use crate::perf::tune::{self, TrialFailure};

/// A region is tuned only if it has this share of the kernels' time.
const LEAST_SHARE: f64 = 0.03;
/// About how long a region's tuning takes.
const TUNING_TIME: Duration = Duration::from_secs(4);
/// An edited program is stopped after twice the time of the original, and this much more for compiling.
const MARGIN: Duration = Duration::from_secs(120);
/// A full proof takes about as long as this many checks, and a check at least as long as this many runs, and
/// as this many times a run's directives.
const CHECKS_IN_A_PROOF: u32 = 7;
const RUNS_IN_A_CHECK: u32 = 5;
const DIRECTIVES_IN_A_CHECK: u32 = 40;

pub struct Reruns<'a> {
    record: Record<'a>,
    is_interrupted: &'a Cell<bool>,
    task: Task,
    observe: &'a mut dyn FnMut(&Search),
    began: Instant,
    /// How long the unedited program runs.
    wall: Duration,
    /// The last profile of each program, by its patch.
    profiles: HashMap<Vec<u8>, Recording>,
    /// The advice for each program that has been asked for, by its patch.
    advice: HashMap<Vec<u8>, Vec<Candidate>>,
    benchmark: Option<Benchmark>,
    /// Why the user's commands cannot go on.
    failure: Option<anyhow::Error>,
    prover: OnceCell<Result<SpeedupProver<'a>>>,
}

fn candidates(advice: Vec<Advice>, run: &Recording) -> Vec<Candidate> {
    let proven = advice.into_iter().filter(|advice| !advice.is_conditional);
    let candidates = proven.filter_map(|Advice { kind, span, region, fix, saving_ns, .. }| {
        let (edit, fix) = (Edit::new(fix.as_ref()?, run).ok()?, fix?);
        Some(Candidate { kind, span, region, fix, edit, saving_ns })
    });
    candidates.collect()
}

impl<'a> Reruns<'a> {
    /// `record` sets the flag beside it when a run is interrupted.
    pub fn new(
        (record, is_interrupted): (Record<'a>, &'a Cell<bool>),
        mut task: Task,
        wall: Duration,
        observe: &'a mut dyn FnMut(&Search),
    ) -> Self {
        task.options = Options { output: Output::Capture, checks: None, ..task.options };
        let benchmark = task.external.take().map(|commands| {
            let tolerances = task.checks.options.tolerances.clone();
            Benchmark::new(commands, tolerances, &task.options, task.interrupted.clone())
        });
        let (began, (profiles, advice, failure, prover)) = (Instant::now(), Default::default());
        Self {
            record,
            is_interrupted,
            task,
            observe,
            began,
            wall,
            profiles,
            advice,
            benchmark,
            failure,
            prover,
        }
    }

    /// Fails if the user's build does not work as it is.
    pub fn calibrate(&mut self) -> Result<()> {
        self.with_users_build(|benchmark, _| benchmark.calibrate()).map(drop)
    }

    /// Fails if the search was cut short, so that its steps are not to be written.
    pub fn finish(self) -> Result<()> {
        let is_interrupted = self.is_interrupted.get();
        self.failure.map_or(Ok(()), Err)?;
        ensure!(!is_interrupted, "interrupted while trying an edit, so nothing was changed");
        Ok(())
    }

    fn rerun(&self, options: Options, edit: &Edit) -> Result<Recording> {
        let (options, _files) = options.with_edit(edit)?.rerun()?;
        Ok((self.record)(options, &mut |_| {}))
    }

    /// Does `work` if there is such a build, and then restores the files. `work` also gets the profiles.
    fn with_users_build<T>(
        &mut self,
        work: impl FnOnce(&mut Benchmark, &HashMap<Vec<u8>, Recording>) -> Result<T, TrialFailure>,
    ) -> Result<Option<T>> {
        let Some(benchmark) = &mut self.benchmark else { return Ok(None) };
        let result = work(benchmark, &self.profiles);
        match (benchmark.restore_files(), result) {
            (Ok(()), Ok(value)) => return Ok(Some(value)),
            (Ok(()), Err(TrialFailure::Dropped(reason))) => {
                return Err(anyhow!("with your build, {reason}"));
            }
            (Ok(()), _) if self.task.interrupted.load(Ordering::Relaxed) => {
                self.is_interrupted.set(true)
            }
            (Err(error), _) | (_, Err(TrialFailure::Fatal(error))) => self.failure = Some(error),
        }
        Err(anyhow!("the search was stopped"))
    }
}

impl Workbench for Reruns<'_> {
    fn time(&mut self, edit: &Edit) -> Result<Timing> {
        let options = self.task.options.clone();
        let time_limit = options.time_limit.or(Some(2 * self.wall + MARGIN));
        let run = self.rerun(Options { profile: true, time_limit, ..options }, edit)?;
        let is_sound = run.outcome == Some(Outcome::Exited(0)) && run.count(Severity::Error) == 0;
        ensure!(is_sound, "the program {}", phrases::ending(&run));
        let timing = Timing::of(&run).context("the run has no times")?;
        self.profiles.insert(edit.plain_patch(), run);
        Ok(timing)
    }

    fn advice(&mut self, edit: &Edit) -> Vec<Candidate> {
        let patch = edit.plain_patch();
        let Some(run) = self.profiles.get(&patch) else { return Vec::new() };
        self.advice.entry(patch).or_insert_with(|| candidates(advise_in_full(run), run)).clone()
    }

    fn clauses(&mut self, edit: &Edit, limit: Duration) -> Vec<Candidate> {
        let Some(profiled) = self.profiles.get(&edit.plain_patch()) else { return Vec::new() };
        let time = |region| Some(profiled.profile.regions.get(&region)?.times?.total_ns);
        let times = Vec::from_iter((0..profiled.regions.len()).map(|it| time(it).unwrap_or(0)));
        let mut costliest = times.clone();
        costliest.sort_by_key(|&time| Reverse(time));
        let count = limit.saturating_sub(self.wall).div_duration_f64(TUNING_TIME) as usize;
        let least = (LEAST_SHARE * times.iter().sum::<u64>() as f64) as u64;
        let least = least.max(costliest.get(count.saturating_sub(1)).copied().unwrap_or(0));
        let tune = Some(tune::Options {
            regions: times.iter().map(|&time| time >= least).collect(),
            tolerances: self.task.checks.options.tolerances.clone(),
            seed: self.task.options.seed,
            ..tune::Options::default()
        });
        let options = Options { tune, profile: false, ..self.task.options.clone() };
        let Ok(run) = self.rerun(options, edit) else { return Vec::new() };
        let offers = clauses::fixes(&run, &clauses::offers(&run).0).into_iter();
        let candidates = offers.filter_map(|(region, fix)| {
            let (span, edit) = (run.regions[region].span.clone(), Edit::new(&fix, &run).ok()?);
            Some(Candidate {
                kind: "tuning",
                span,
                region: Some(region),
                fix,
                edit,
                saving_ns: None,
            })
        });
        candidates.collect()
    }

    fn schedules(&mut self, edit: &Edit) -> Vec<Candidate> {
        let found = self.with_users_build(|benchmark, profiles| {
            let both = benchmark.traces(edit)?.last().zip(profiles.get(&edit.plain_patch()));
            Ok(both.map(|(external, own)| candidates(beside::slow_schedules(external, own), own)))
        });
        found.ok().flatten().flatten().unwrap_or_default()
    }

    fn join(&self, edit: &Edit, batch: &[Candidate]) -> Result<Edit> {
        let run = self.profiles.get(&edit.plain_patch()).context("the program has no profile")?;
        Edit::new(&Fix::joined(batch.iter().map(|candidate| &candidate.fix)), run)
    }

    fn judge_clauses(&mut self, edit: &Edit, batch: &[Candidate]) -> Vec<Option<String>> {
        let verdicts = self.with_users_build(|benchmark, profiles| {
            let run = profiles.get(&edit.plain_patch()).context("the program has no profile")?;
            let offer = |it: &Candidate| Some((it.region?, it.fix.clone()));
            let offers: Option<Vec<_>> = batch.iter().map(offer).collect();
            benchmark.confirm_clauses((edit, run), &offers.context("clauses have no region")?)
        });
        let verdicts = match verdicts {
            Ok(Some(verdicts)) => verdicts,
            other => return vec![other.err().map(|error| format!("{error:#}")); batch.len()],
        };
        let refusals = verdicts.into_iter().map(|verdict| match verdict {
            Ok((_, true)) => None,
            Ok((times, false)) => {
                let [new, old] = times.map(duration);
                Some(format!("with your build, the region goes from {old} to {new}"))
            }
            Err(reason) => Some(format!("with your build, {reason}")),
        });
        refusals.collect()
    }

    fn confirm(&mut self, before: &Edit, after: &Edit) -> Result<Option<[u64; 2]>> {
        self.with_users_build(|benchmark, _| benchmark.confirm_edit(before, after))
    }

    fn verify(&mut self, edit: &Edit) -> Result<bool> {
        let Task { options, checks, budget, .. } = &self.task;
        let prover = self.prover.get_or_init(|| {
            let limit = DEFAULT_BUDGET.max(*budget) / CHECKS_IN_A_PROOF;
            let unedited = self.profiles.get(&Edit::default().plain_patch()).and_then(Timing::of);
            let directives =
                Duration::from_nanos(unedited.map_or(0, |it| it.total_ns - it.setup_ns));
            let least = (RUNS_IN_A_CHECK * self.wall).max(DIRECTIVES_IN_A_CHECK * directives);
            let may_fit = !checks.options.is_sampled && least < limit;
            let limit = if may_fit { limit } else { Duration::ZERO };
            SpeedupProver::new(self.record, options, checks.clone(), Some(limit))
        });
        let prover = prover.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        prover.prove(edit).map(|()| prover.is_sampled)
    }

    fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.get() || self.failure.is_some()
    }

    fn show(&mut self, search: &Search) {
        (self.observe)(search);
    }
}
