//! Replays the saved launches after the program's end, and reports their counters.
//!
//! The profile is complete by then, so a failure here is only reported as missing counters.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::layout::try_layout;
use super::shares::{self, Shares};
use super::{CountedLaunch, CounterSampler};
use crate::base::ranges::overlap;
use crate::compiler::codegen::{self, KernelText};
use crate::device::counters::{LaunchCounts, Replay, ReplayedKernel, SavedInput};
use crate::model::recording::counters::Counters;
use crate::model::recording::profile::{Event, RegionProfile};
use crate::runner::profiler::emit;
use crate::runner::protocol::{CounterScope, Ending};
use crate::runner::reporter::Reporter;
use crate::runner::runtime::Runtime;

/// A region matters if it has this share of the kernels' time.
const LEAST_SHARE: f64 = 0.01;
/// Unless all regions are asked for, the replayed launches take at most this long together, in each pass.
const MAX_PASS_TIME: Duration = Duration::from_secs(1);
/// The replays have hung if they take this long, and a hundred times as long as their launches did.
const TIMEOUT: Duration = Duration::from_secs(120);
/// Reading this many times the cache's size empties it.
const CACHES: u64 = 4;
const NO_ROOM: &str = "the device has no room for the replays";

/// A saved launch, with the profile of its region.
struct Chosen<'a, 'p> {
    saved: &'a CountedLaunch<'p>,
    profile: RegionProfile,
}

impl<'p> CounterSampler<'p> {
    /// Called once the program is gone.
    pub fn finish(&self, runtime: &mut Runtime<'p>, reporter: &Reporter) {
        let missing = |text: String| emit(reporter, [Event::MissingCounters(text)]);
        let (chosen, left_out) = self.choose(runtime);
        if left_out > 0.0 {
            let help = match self.scope {
                CounterScope::All => "the device has no room for a copy of their data",
                _ => "try `--counters all`",
            };
            let percent = 100.0 * left_out;
            missing(format!("no hardware counters for {percent:.0}% of the kernels' time; {help}"));
        }
        if let Err(error) = measure(&chosen, runtime, reporter) {
            missing(format!("{error:#}"));
        }
    }

    /// The launches to replay, and the share of the kernels' time in regions that matter and have none.
    fn choose(&self, runtime: &Runtime) -> (Vec<Chosen<'_, 'p>>, f64) {
        let total_ns = |profile: &RegionProfile| profile.times.unwrap_or_default().total_ns;
        let mut regions = Vec::from_iter(runtime.profile.iter().flat_map(|it| it.regions()));
        regions.sort_by_key(|(_, profile)| std::cmp::Reverse(total_ns(profile)));
        let all_ns: u64 = regions.iter().map(|(_, profile)| total_ns(profile)).sum();
        let (least_share, mut time_left) = match self.scope {
            CounterScope::All => (0.0, Duration::MAX),
            _ => (LEAST_SHARE, MAX_PASS_TIME),
        };
        let (mut chosen, mut left_out) = (Vec::new(), 0.0);
        for (region, profile) in regions {
            let share = total_ns(&profile) as f64 / all_ns.max(1) as f64;
            let has_inputs = runtime.memory().expendable(region).is_some();
            let saved = self.saved.get(&region).filter(|_| has_inputs);
            match saved.map(|saved| Chosen { saved, profile }) {
                _ if share < least_share => break,
                Some(launch) if launch.time() <= time_left => {
                    time_left -= launch.time();
                    chosen.push(launch);
                }
                _ => left_out += share,
            }
        }
        (chosen, left_out)
    }
}

impl<'p> Chosen<'_, 'p> {
    /// The value of [`Counters::weight`].
    fn weight(&self) -> f64 {
        match self.saved.work.bytes {
            0 => self.profile.launches as f64,
            bytes => self.profile.work.bytes as f64 / bytes as f64,
        }
    }

    /// About how long the launch has taken.
    fn time(&self) -> Duration {
        let total_ns = self.profile.times.unwrap_or_default().total_ns;
        Duration::from_nanos((total_ns as f64 / self.weight().max(1.0)) as u64)
    }

    /// The launch's kernels, and their text.
    fn replay(&self, runtime: &mut Runtime<'p>) -> Result<(Replay, KernelText)> {
        let launch = &self.saved.launch;
        let findings = runtime.findings.len();
        let calls = runtime.launcher().calls(launch, launch.plain_flavor(), true)?;
        // The launch has already said why it runs on one thread.
        runtime.findings.truncate(findings);

        let names = (0..).map(|position| codegen::kernel_name(launch.number, position));
        let named = Vec::from_iter(names.zip(&launch.translated.schedule.kernels));
        let text = codegen::kernels(launch.module, &named, calls.compiled.flavor);
        let kernels = calls.list.into_iter().zip(named).map(|(call, (name, _))| ReplayedKernel {
            id: call.kernel,
            name,
            shape: call.shape,
            arguments: call.arguments,
        });

        let snapshot = runtime.memory().expendable(launch.number).context(NO_ROOM)?;
        let inputs = snapshot.parts().map(|(memory, copy)| SavedInput {
            is_written: launch.written.iter().any(|it| overlap(it, &memory)),
            memory,
            copy,
        });
        let (inputs, kernels) = (inputs.collect(), kernels.collect());
        Ok((Replay { inputs, kernels, text: text.text.clone(), time: self.time() }, text))
    }

    fn counters(&self, LaunchCounts { traffic, kernels }: &LaunchCounts) -> Counters {
        let occupancies = shares::of_kernels(kernels).zip(kernels);
        Counters {
            launch: self.saved.ordinal,
            weight: self.weight(),
            traffic: *traffic,
            occupancy: occupancies.map(|(share, kernel)| share * kernel.occupancy).sum(),
            ..Counters::default()
        }
    }
}

/// Reports the launches' bytes, and then the same with their stalls and lines.
fn measure<'p>(
    chosen: &[Chosen<'_, 'p>],
    runtime: &mut Runtime<'p>,
    reporter: &Reporter,
) -> Result<()> {
    if chosen.is_empty() {
        return Ok(());
    }
    let _watchdog =
        watch(TIMEOUT + 100 * chosen.iter().map(Chosen::time).sum::<Duration>(), reporter)?;
    let (mut replays, texts) = replays(chosen, runtime).context("no hardware counters")?;
    // CUPTI would slow the trials, once it has started.
    let mut layouts = Vec::new();
    for ((launch, replay), text) in chosen.iter().zip(&mut replays).zip(&texts) {
        let trial = try_layout(
            &mut *runtime.memory_mut().device,
            &launch.saved.launch,
            (replay, text.flavor),
        );
        layouts
            .push(trial.context("no hardware counters, since a trial of another layout failed")?);
    }
    let report = |position: usize, counters| {
        let counters = Counters { layout: layouts[position].clone(), ..counters };
        emit(reporter, [Event::Counters(chosen[position].saved.launch.number, Box::new(counters))])
    };
    let counts = count(&mut replays, runtime).context("no hardware counters")?;
    (0..chosen.len())
        .for_each(|position| report(position, chosen[position].counters(&counts[position])));

    let samples = runtime.memory_mut().device.counter_reader()?.sample(&mut replays);
    let samples = samples.context("no stalls or lines from the hardware counters")?;
    for (position, launch) in chosen.iter().enumerate() {
        let (counts, directive) = (&counts[position], &launch.saved.launch.translated.region.span);
        let shares = Shares::new(
            &counts.kernels,
            &samples[position],
            &texts[position].source_map,
            directive,
        );
        let (stalls, lines) = (shares.stalls(), shares.lines());
        report(position, Counters { stalls, lines, ..launch.counters(counts) });
    }
    Ok(())
}

fn replays<'p>(
    chosen: &[Chosen<'_, 'p>],
    runtime: &mut Runtime<'p>,
) -> Result<(Vec<Replay>, Vec<KernelText>)> {
    runtime.queues().drain()?;
    let replays = chosen.iter().map(|launch| launch.replay(runtime));
    let (replays, memory) = (replays.collect::<Result<_>>()?, runtime.memory());
    // The memory for a later replay's temporaries may have come from an earlier one's inputs.
    ensure!(chosen.iter().all(|it| memory.expendable(it.saved.launch.number).is_some()), NO_ROOM);
    Ok(replays)
}

fn count(replays: &mut [Replay], runtime: &mut Runtime) -> Result<Vec<LaunchCounts>> {
    let memory = runtime.memory_mut();
    let length = CACHES * memory.device.cache_bytes()?;
    let scratch = memory.try_allocate(length)?.context(NO_ROOM)?;
    memory.device.counter_reader()?.count(replays, scratch..scratch + length)
}

/// Ends the runner unless the result is dropped within `limit`. A kernel that waits for another never ends alone.
fn watch(limit: Duration, reporter: &Reporter) -> Result<Sender<()>> {
    let ((sender, receiver), reporter) = (channel(), reporter.clone());
    std::thread::Builder::new().spawn(move || {
        if receiver.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            let text =
                "a replay for the hardware counters did not end; `--counters off` makes none";
            emit(&reporter, [Event::MissingCounters(text.into())]);
            let mut outbox = reporter.outbox();
            let on_crash = outbox.on_crash.take();
            outbox.end(Ending::ProgramGone { on_crash, on_exit: Vec::new() })
        }
    })?;
    Ok(sender)
}
