//! Runs variants of the sampled launches once the application has ended: for `tune`, and for the advice
//! of `profile`. `perf` chooses the variants.

mod rates;
mod runner;
mod sampler;

use std::time::{Duration, Instant};

use anyhow::Result;
use opencl_sys::{
    CL_DEVICE_LOCAL_MEM_SIZE, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, CL_DEVICE_MAX_WORK_GROUP_SIZE,
};

use self::rates::measure_rates;
use self::runner::TrialRunner;
pub use self::sampler::LaunchSampler;
use self::sampler::{KernelHistory, SampledLaunch};
use super::api::{ClDevice, Loader};
use super::application::CallContext;
use super::private_context::PrivateContext;
use super::programs::{KernelFunction, ProgramSource};
use crate::base::source::Span;
use crate::model::plan::Plan;
use crate::model::recording::Event;
use crate::model::recording::profile::{self, MeasuredSpeedup};
use crate::model::recording::tuning::{self, Point};
use crate::perf::advice::opencl::{VariantTimer, Winner, run_experiments};
use crate::perf::tune::opencl::{KernelFacts, KernelSubject, KernelVariant};
use crate::perf::tune::{self, TimingBudget, TrialFailure, paired_timing, search};
use crate::runner::Server;
use crate::runner::protocol::Report;
use crate::runner::reporter::Reporter;
use crate::runner::tuner::{Watchdog, emit_tuning};

/// A kernel with less than this share of all kernels' time gets no advice.
const MIN_TIME_SHARE: f64 = 0.05;
/// The least speed-up that is worth advice, and the same where few rounds of timing can be afforded.
const MIN_SPEEDUP: f64 = 1.05;
const MIN_SPEEDUP_IN_FEW_ROUNDS: f64 = 1.15;

pub fn run_trials(
    cx: &CallContext,
    LaunchSampler { advises, tune, kernels }: LaunchSampler,
) -> Result<()> {
    let Some(device) = kernels.values().next().map(|history| &*history.device) else {
        return Ok(());
    };
    let loader = cx.application.remote.clone().map(Loader::Remote);
    let loader = loader.map_or_else(|| Loader::open(&cx.application.loader), Ok);
    let mut context =
        match loader.and_then(|loader| PrivateContext::open(loader, |other| other == device)) {
            // A profile is still of use without peak rates and advice.
            Err(_) if advises => return Ok(()),
            context => context?,
        };
    let Server { reporter, tallies, runtime, .. } = &*cx.server;
    let watchdog = Watchdog::start(Reporter::clone(reporter))?;
    watchdog.outlive_program();
    watchdog.catch_faults();
    if advises && let Ok(rates) = measure_rates(&mut context, device) {
        cx.emit(Event::Profile(profile::Event::Rates(rates)));
    }
    let total_ns: u64 = tallies.iter().filter_map(|tally| tally.time_ns).sum();
    for (&region, history) in &kernels {
        if advises
            && (tallies[region].time_ns.unwrap_or(0) as f64) < MIN_TIME_SHARE * total_ns as f64
        {
            continue;
        }
        let began = Instant::now();
        let mut attempt = || {
            if let Some(reason) =
                tune.as_ref().and_then(|options| options.earlier.skipped.get(&region))
            {
                return Err(TrialFailure::Dropped(reason.clone()));
            }
            let (facts, sample, source) =
                kernel_facts(runtime.plan, history, device, &mut context)?;
            let runner = TrialRunner::new(&mut context, &watchdog, &facts, sample)?;
            let weight = history.work_items as f64 / sample.range.work_items() as f64;
            let Some(options) = &tune else {
                let deadline = runner.deadline();
                return Ok(run_experiments(
                    &facts,
                    weight,
                    &mut AdviceTimer { runner, source, reporter, deadline },
                )?);
            };
            let sources = kernels.values().filter_map(|other| other.kernel.source.as_deref());
            let is_only_kernel = sources.filter(|&other| std::ptr::eq(other, source)).count() == 1;
            let subject = KernelSubject::new(&facts, options);
            let (space, candidates) =
                subject.space().map_err(|reason| TrialFailure::Dropped(reason.into()))?;
            let fix = |point, space: &_| {
                subject
                    .fix(point, space, &sample.span, is_only_kernel, |offset| source.place(offset))
            };
            let effort = match runner.affordable_rounds() {
                _ if options.untimed => {
                    TimingBudget { repeats: 0, finalists: 0, rounds: 0, spare: Duration::ZERO }
                }
                rounds @ ..11 => TimingBudget {
                    repeats: 0,
                    finalists: 1,
                    rounds: rounds.max(3),
                    spare: Duration::ZERO,
                },
                _ => TimingBudget { repeats: 3, finalists: 4, rounds: 21, spare: Duration::ZERO },
            };
            let mut timer = CandidateTimer { runner, subject: &subject, weight, reporter };
            search((region, &fix), (space, &candidates), options, effort, &mut timer)
        };
        let ending = match attempt() {
            Ok(()) => tuning::Event::Ended(region, began.elapsed().as_secs_f64()),
            Err(TrialFailure::Dropped(reason)) => tuning::Event::Skipped(region, reason),
            Err(TrialFailure::Fatal(error)) => return Err(error),
        };
        if tune.is_some() {
            emit_tuning(reporter, ending);
        }
    }
    Ok(())
}

/// Fails with [`TrialFailure::Dropped`] if the kernel can have no trials on `device`.
fn kernel_facts<'h>(
    plan: &Plan,
    history: &'h KernelHistory,
    device: &ClDevice,
    context: &mut PrivateContext,
) -> Result<(KernelFacts, &'h SampledLaunch, &'h ProgramSource), TrialFailure> {
    let KernelFunction { name, region, source, options, .. } = &*history.kernel;
    let dropped = |reason: &str| TrialFailure::Dropped(reason.into());
    let translated = plan.regions[*region].as_ref().zip(source.as_deref());
    let (translated, source) = translated.ok_or(dropped("accscope could not translate it"))?;
    let sample = history.sample.as_ref().ok_or(dropped("no launch's inputs could be kept"))?;
    (*history.device == *device).then_some(()).ok_or(dropped("it runs on a second device"))?;
    let text =
        String::from_utf8(source.text.clone()).map_err(|_| dropped("its source is not UTF-8"))?;
    let read_only = translated
        .buffer_parameters()
        .filter(|&(_, is_written)| !is_written && !history.is_aliased);
    let read_only = read_only
        .filter_map(|(position, _)| Some((position, *history.buffer_sizes.get(&position)?)));
    let facts = KernelFacts {
        name: name.clone(),
        region: *region,
        original: KernelVariant {
            text,
            options: options.clone(),
            range: sample.range,
            is_inexact: false,
        },
        observes_groups: translated.observes_groups(),
        is_aliased: history.is_aliased,
        divisors: history.divisors,
        read_only: read_only.collect(),
        largest_group: context.device_property(CL_DEVICE_MAX_WORK_GROUP_SIZE)?,
        constant_bytes: context.device_property(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)?.min(64 << 10),
        local_bytes: context.device_property(CL_DEVICE_LOCAL_MEM_SIZE)?.min(48 << 10),
    };
    Ok((facts, sample, source))
}

/// Runs the candidates of a search.
struct CandidateTimer<'a> {
    runner: TrialRunner<'a>,
    subject: &'a KernelSubject<'a>,
    /// How many launches like the sampled one would do the work of the whole run.
    weight: f64,
    reporter: &'a Reporter,
}

impl CandidateTimer<'_> {
    fn select(&mut self, point: Point) -> KernelVariant {
        self.runner.point = point;
        self.subject.variant(point).unwrap_or_else(|| self.runner.facts.original.clone())
    }
}

impl tune::Bench for CandidateTimer<'_> {
    fn verify(&mut self, point: Point) -> Result<f64, TrialFailure> {
        let variant = self.select(point);
        Ok(self.weight * self.runner.verify(&variant)?.0)
    }

    fn time(&mut self, point: Option<Point>) -> Result<f64, TrialFailure> {
        let variant = self.select(point.unwrap_or_default());
        Ok(self.weight * self.runner.time(&variant)?)
    }

    fn emit_event(&mut self, event: tuning::Event) {
        emit_tuning(self.reporter, event);
    }
}

/// Runs the variants that the rules of advice propose.
struct AdviceTimer<'a> {
    runner: TrialRunner<'a>,
    source: &'a ProgramSource,
    reporter: &'a Reporter,
    deadline: Instant,
}

impl VariantTimer for AdviceTimer<'_> {
    fn fastest(
        &mut self,
        baseline: &KernelVariant,
        variants: &[KernelVariant],
    ) -> Result<Option<Winner>> {
        let (runner, mut correct) = (&mut self.runner, Vec::new());
        for (index, variant) in
            variants.iter().enumerate().take_while(|_| Instant::now() < self.deadline)
        {
            match runner.verify(variant) {
                Ok((time_ns, error)) => correct.push((index, time_ns, error)),
                Err(TrialFailure::Dropped(_)) => {}
                Err(TrialFailure::Fatal(error)) => return Err(error),
            }
        }
        let Some((index, _, error)) = correct.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)) else {
            return Ok(None);
        };
        let rounds = runner.affordable_rounds();
        let timed = paired_timing(rounds, |is_baseline| {
            runner.time(if is_baseline { baseline } else { &variants[index] })
        });
        let Ok(([time_ns, baseline_ns], true)) = timed else { return Ok(None) };
        let needed = if rounds < 5 { MIN_SPEEDUP_IN_FEW_ROUNDS } else { MIN_SPEEDUP };
        Ok((baseline_ns / time_ns >= needed).then_some(Winner {
            index,
            time_ns,
            baseline_ns,
            error,
        }))
    }

    fn place(&self, offset: usize) -> (Span, usize) {
        self.source.place(offset)
    }

    fn emit(&mut self, speedup: MeasuredSpeedup) {
        let event = profile::Event::MeasuredSpeedup(Box::new(speedup));
        self.reporter.outbox().send(&Report::Event(Event::Profile(event)));
    }
}
