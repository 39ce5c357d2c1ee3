//! Searches with the user's own commands, or has them confirm what a replay has found.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::anyhow;

use crate::compiler::edit::Edit;
use crate::driver::benchmark::{Benchmark, Commands};
use crate::driver::optimize::clauses::{edit, fixes};
use crate::driver::session;
use crate::model::plan::Plan;
use crate::model::recording::tuning::{Event, Point, Space};
use crate::model::recording::{Outcome, Recording};
use crate::perf::tune::{
    Bench, Candidate, Options, TimingBudget, TrialFailure, TunableRegion, paired_timing, points,
    search,
};
use crate::ui::cli::batch::interruption;
use crate::ui::report::progress::Progress;
use crate::ui::report::tune::{Confirmation, TuneReport};

const EFFORT: TimingBudget =
    TimingBudget { repeats: 0, finalists: 1, rounds: 11, spare: Duration::ZERO };
/// How many gangs the device is taken to run at once. It is not known, so this suits a large GPU.
const WAVE: u32 = 1024;

pub struct ExternalBenchmark<'a> {
    benchmark: Benchmark,
    options: &'a Options,
    interrupted: Arc<AtomicBool>,
}

impl<'a> ExternalBenchmark<'a> {
    pub fn new(commands: Commands, options: &'a Options, session: &session::Options) -> Self {
        let (tolerances, interrupted) = (options.tolerances.clone(), interruption());
        let benchmark = Benchmark::new(commands, tolerances, session, interrupted.clone());
        Self { benchmark, options, interrupted }
    }

    /// Does nothing for a program that did not translate.
    pub fn search(&mut self, recording: &mut Recording) {
        let Some(plan) = recording.plan.clone() else { return };
        recording.outcome = Some(Outcome::Exited(0));
        let searched = self.benchmark.calibrate().and_then(|()| {
            recording.started = true;
            let mut regions = (0..plan.regions.len()).filter(|&region| self.options.wants(region));
            regions.try_for_each(|region| self.search_region(recording, &plan, region))
        });
        self.close(recording, searched);
    }

    /// Gives those of the regions whose offers make the user's own build faster.
    pub fn confirm(
        &mut self,
        recording: &mut Recording,
        regions: Vec<usize>,
        ending: &mut TuneReport,
    ) -> Vec<usize> {
        let mut attempt = || {
            if !regions.is_empty() && recording.ran_to_its_end() {
                self.benchmark.calibrate()?;
                ending.confirmations = match self.benchmark.is_traced() {
                    true => self.confirm_by_regions(recording, &regions)?,
                    false => self.confirm_by_runs(recording, &regions)?,
                };
            }
            Ok(())
        };
        let result = attempt();
        self.close(recording, result);
        let gains = ending.confirmations.iter().filter(|it| matches!(it.result, Ok((_, true))));
        let gains = Vec::from_iter(gains.flat_map(|it| it.regions.iter().copied()));
        let (confirmed, refused): (Vec<_>, _) =
            regions.into_iter().partition(|region| gains.contains(region));
        let reason = || "your commands did not confirm it".into();
        ending.refused.extend(refused.into_iter().map(|region| (region, reason())));
        confirmed
    }

    fn confirm_by_regions(
        &mut self,
        recording: &Recording,
        regions: &[usize],
    ) -> Result<Vec<Confirmation>, TrialFailure> {
        let offers = fixes(recording, regions);
        let verdicts = self.benchmark.confirm_clauses((&Edit::default(), recording), &offers)?;
        let confirmations = offers.iter().zip(verdicts).map(|((region, _), result)| {
            let regions = recording.instances(*region).filter(|it| regions.contains(it)).collect();
            Confirmation { regions, result }
        });
        Ok(confirmations.collect())
    }

    /// The offers are tried together, since one alone may be lost in the noise, and one by one if that fails.
    fn confirm_by_runs(
        &mut self,
        recording: &Recording,
        regions: &[usize],
    ) -> Result<Vec<Confirmation>, TrialFailure> {
        let mut confirmations = Vec::new();
        for group in (regions.len() > 1).then_some(regions).into_iter().chain(regions.chunks(1)) {
            let edits = [edit(recording, group)?, Edit::default()];
            let time = |is_default| self.benchmark.time(&edits[usize::from(is_default)], &[]);
            let result = match paired_timing(EFFORT.rounds, time) {
                Err(TrialFailure::Dropped(reason)) => Err(reason),
                other => Ok(other?),
            };
            let has_all_won = group == regions && matches!(result, Ok((_, true)));
            confirmations.push(Confirmation { regions: group.to_vec(), result });
            if has_all_won {
                break;
            }
        }
        Ok(confirmations)
    }

    fn close(&mut self, recording: &mut Recording, result: Result<(), TrialFailure>) {
        let error = match (self.benchmark.restore_files(), result) {
            (Err(error), _) => error,
            _ if self.interrupted.load(Ordering::Relaxed) => {
                return recording.outcome = Some(Outcome::Interrupted { region: None });
            }
            (_, Ok(())) => return,
            (_, Err(TrialFailure::Fatal(error))) => error,
            (_, Err(TrialFailure::Dropped(reason))) => {
                anyhow!("with the files as they are, {reason}")
            }
        };
        recording.outcome = Some(Outcome::Failed(vec![error.into()]));
    }

    fn search_region(
        &mut self,
        recording: &mut Recording,
        plan: &Plan,
        region: usize,
    ) -> Result<(), TrialFailure> {
        let (began, options) = (Instant::now(), self.options);
        let subject = TunableRegion::of_recording(plan, recording, region, options);
        let searched = subject.map_err(TrialFailure::Dropped).and_then(|subject| {
            let space = subject.space(WAVE, options);
            let has_workers: Vec<bool> = (0..space.layouts.len())
                .map(|layout| {
                    subject.variant((layout, false)).is_ok_and(|variant| variant.has_workers())
                })
                .collect();
            let points = points(&space, |point| has_workers[point.layout]);
            let candidates: Vec<_> =
                points.into_iter().map(|point| Candidate { point, shape: None }).collect();
            let progress = Progress::new();
            let (subject, space_copy) = (&subject, space.clone());
            let mut bench = RegionBenchmark {
                benchmark: &mut self.benchmark,
                recording,
                region,
                subject,
                space: space_copy,
                progress,
            };
            let fix = |point, space: &_| subject.fix(point, space);
            search((region, &fix), (space, &candidates), options, EFFORT, &mut bench)
        });
        recording.tuning.apply(match searched {
            Ok(()) => Event::Ended(region, began.elapsed().as_secs_f64()),
            Err(TrialFailure::Dropped(reason)) => Event::Skipped(region, reason),
            Err(fatal) => return Err(fatal),
        });
        Ok(())
    }
}

/// Times the candidates of one region by the user's commands.
struct RegionBenchmark<'a> {
    benchmark: &'a mut Benchmark,
    recording: &'a mut Recording,
    region: usize,
    subject: &'a TunableRegion<'a>,
    space: Space,
    progress: Progress,
}

impl Bench for RegionBenchmark<'_> {
    fn verify(&mut self, point: Point) -> Result<f64, TrialFailure> {
        self.time(Some(point))
    }

    fn time(&mut self, point: Option<Point>) -> Result<f64, TrialFailure> {
        self.progress.update(self.recording);
        let edit =
            point.map(|point| Edit::new(&self.subject.fix(point, &self.space), self.recording));
        let edit = edit.transpose().map_err(|error| TrialFailure::Dropped(format!("{error:#}")))?;
        self.benchmark.time(&edit.unwrap_or_default(), &[&self.recording.regions[self.region]])
    }

    fn emit_event(&mut self, event: Event) {
        self.recording.tuning.apply(event);
    }
}
