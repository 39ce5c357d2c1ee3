//! Verifies and times a region's candidates on one device, by running its samples again.

use std::time::{Duration, Instant};

use super::kernels::CandidateKernels;
use super::sample::LaunchSample;
use super::verifier::{ExpectedResults, Verifier};
use super::watchdog::Watchdog;
use super::{NO_ROOM, emit_tuning};
use crate::compiler::codegen::Flavor;
use crate::device::{KernelFault, Timestamp};
use crate::model::recording::tuning::{Event, Point, Space, Trial};
use crate::perf::tune::{Bench, Candidate, Options, TimingBudget, TrialFailure, TunableRegion};
use crate::runner::reporter::Reporter;
use crate::runner::runtime::Memory;

/// A candidate has hung if it takes this long, and a hundred times as long as the default.
const TIMEOUT: Duration = Duration::from_secs(3);
/// A region that takes longer than this is repeated less often.
const SLOW: Duration = Duration::from_millis(20);
/// One that takes less than this is repeated more often, since its times vary by more than a candidate gains.
const QUICK: Duration = Duration::from_micros(400);
/// More candidates are tried while a region's search has taken less than this.
const SPARE: Duration = Duration::from_millis(1500);

/// A device that takes part in tuning, with what it needs for any region.
pub struct TuningDevice<'m> {
    pub memory: &'m mut Memory,
    pub verifier: Verifier,
    pub watchdog: &'m Watchdog,
    /// The address of the kernels' `acc_state`.
    pub state: u64,
}

pub struct SampleTimer<'a, 'm, 'p> {
    target: &'a mut TuningDevice<'m>,
    reporter: &'a Reporter,
    kernels: CandidateKernels<'a>,
    samples: &'a [&'a LaunchSample<'p>],
    /// One for each sample.
    expected: Vec<ExpectedResults>,
    /// The sample whose unwritten inputs are still in place.
    ran_last: Option<usize>,
    /// The longest run of the region as written. It is by the host's clock if the device has none.
    slowest_default: Duration,
    untimed: bool,
}

/// A sample's position, and the clauses to run it with.
type SampleRun = (usize, Option<Point>);

impl<'a, 'm, 'p> SampleTimer<'a, 'm, 'p> {
    pub fn new(
        target: &'a mut TuningDevice<'m>,
        (tunable, space): (&'a TunableRegion, &Space),
        samples: &'a [&'a LaunchSample<'p>],
        options: &Options,
        reporter: &'a Reporter,
    ) -> Self {
        Self {
            kernels: CandidateKernels::new(tunable, space, &samples[0].launch, target.state),
            target,
            reporter,
            samples,
            expected: Vec::new(),
            ran_last: None,
            slowest_default: Duration::ZERO,
            untimed: options.untimed,
        }
    }

    /// Learns the right results and how long they take, from the region as written.
    pub fn calibrate(&mut self) -> Result<TimingBudget, TrialFailure> {
        for (position, sample) in self.samples.iter().enumerate() {
            self.run(&[(position, None)])?;
            let expected = self.target.verifier.expect(self.target.memory, sample)?;
            self.expected.push(expected.ok_or(TrialFailure::Dropped(NO_ROOM.into()))?);
        }
        if let (_, Some(difference)) = self.run_and_compare(None)? {
            let reason = format!("its result changes from run to run: {difference}");
            return Err(TrialFailure::Dropped(reason));
        }
        Ok(match self.slowest_default {
            _ if self.untimed => {
                TimingBudget { repeats: 0, finalists: 0, rounds: 0, spare: Duration::ZERO }
            }
            time if time > SLOW => {
                TimingBudget { repeats: 1, finalists: 2, rounds: 11, spare: Duration::ZERO }
            }
            time if time > QUICK => {
                TimingBudget { repeats: 3, finalists: 4, rounds: 21, spare: SPARE }
            }
            _ => TimingBudget { repeats: 9, finalists: 8, rounds: 61, spare: SPARE },
        })
    }

    pub fn candidates(
        &mut self,
        space: &Space,
        thin: bool,
    ) -> Result<Vec<Candidate>, TrialFailure> {
        let compiled = self.kernels.compiled(self.target.memory, None, Flavor::Fast)?;
        let (_, capacity) = compiled.kernels[&self.samples[0].launch.number][0];
        Ok(self.kernels.candidates(space, self.samples, capacity, thin))
    }

    /// Runs the samples up to the first with a wrong result. Returns their time, and that difference.
    fn run_and_compare(
        &mut self,
        point: Option<Point>,
    ) -> Result<(f64, Option<String>), TrialFailure> {
        let (mut total, reorders) = (0.0, self.kernels.reorders());
        for (position, sample) in self.samples.iter().enumerate() {
            total += self.run(&[(position, point)])?[0];
            let (TuningDevice { verifier, memory, .. }, expected) =
                (&mut *self.target, &mut self.expected[position]);
            let difference = verifier.difference(memory, sample, expected, reorders)?;
            if difference.is_some() {
                return Ok((total, difference));
            }
        }
        Ok((total, None))
    }

    /// For each run, the time of all the launches that its sample stands for. The device gets them
    /// all before it is asked for any time.
    fn run(&mut self, runs: &[SampleRun]) -> Result<Vec<f64>, TrialFailure> {
        // Compile first, so that the time for that does not count as a hang.
        for &(position, point) in runs {
            let launch = &self.samples[position].launch;
            self.kernels.shapes(self.target.memory, point, launch)?;
        }
        let (began, watchdog) = (Instant::now(), self.target.watchdog);
        let (region, limit) = (self.samples[0].launch.number, 100 * self.slowest_default);
        let mut work = || {
            let stamps = runs.iter().map(|&run| self.start(run)).collect::<Result<Vec<_>, _>>()?;
            self.target.memory.device.finish()?;
            Ok(stamps)
        };
        let stamps = match runs.iter().find_map(|(_, point)| *point) {
            Some(point) => {
                let dropped = |reason: String| {
                    Event::Tried(region, Trial { point, result: Err(reason), shape: None })
                };
                let limit = TIMEOUT.max(limit * runs.len() as u32);
                let hung = dropped(format!("it had not ended after {} s", limit.as_secs()));
                match watchdog.guard(limit, hung, work) {
                    // A fault may have damaged anything, and a GPU accepts no more work after one.
                    Err(TrialFailure::Fatal(fault)) if fault.is::<KernelFault>() => {
                        watchdog.abandon(dropped(format!("its kernel failed: {fault}")))
                    }
                    stamps => stamps?,
                }
            }
            None => work()?,
        };
        let (elapsed, mut times) = (began.elapsed(), Vec::new());
        for (&(position, point), stamps) in runs.iter().zip(stamps) {
            let interval =
                stamps.map(|stamps| self.target.memory.device.interval(stamps)).transpose()?;
            let time = interval.flatten().map(|interval| interval.end - interval.start);
            if point.is_none() {
                self.slowest_default = self.slowest_default.max(time.unwrap_or(elapsed));
            }
            let time = time.filter(|_| !self.untimed).unwrap_or(Duration::ZERO);
            times.push(self.samples[position].weight * (time.as_nanos() as f64).max(1.0));
        }
        Ok(times)
    }

    fn start(
        &mut self,
        (position, point): SampleRun,
    ) -> Result<Option<[Timestamp; 2]>, TrialFailure> {
        let sample = self.samples[position];
        let TuningDevice { memory, verifier, state, .. } = self.target;
        let mut calls = self.kernels.calls(memory, point, &sample.launch)?;
        sample.restore(memory, self.ran_last.replace(position) == Some(position))?;
        verifier.keep_busy(memory)?;
        let start = memory.device.timestamp()?;
        for call in &mut calls.list {
            memory.device.launch(call.kernel, call.shape, &mut call.arguments)?;
        }
        let stop = memory.device.timestamp()?;
        if sample.launch.translated.prints {
            memory.discard_output(*state)?;
        }
        memory.device.barrier()?;
        calls.temporaries.into_iter().for_each(|(_, range)| memory.free(range.start));
        Ok(start.zip(stop).map(Into::into))
    }
}

impl Drop for SampleTimer<'_, '_, '_> {
    fn drop(&mut self) {
        self.expected.drain(..).for_each(|expected| expected.free(self.target.memory));
    }
}

impl Bench for SampleTimer<'_, '_, '_> {
    fn verify(&mut self, point: Point) -> Result<f64, TrialFailure> {
        match self.run_and_compare(Some(point))? {
            (time, None) => Ok(time),
            (_, Some(difference)) => {
                // It may also have written where it should not.
                self.ran_last = None;
                Err(TrialFailure::Dropped(format!("its result is wrong: {difference}")))
            }
        }
    }

    fn time(&mut self, point: Option<Point>) -> Result<f64, TrialFailure> {
        Ok(self.times(&[point])?[0])
    }

    fn times(&mut self, points: &[Option<Point>]) -> Result<Vec<f64>, TrialFailure> {
        let count = self.samples.len();
        let runs =
            points.iter().flat_map(|&point| (0..count).map(move |position| (position, point)));
        let times = self.run(&runs.collect::<Vec<_>>())?;
        Ok(times.chunks(count).map(|times| times.iter().sum()).collect())
    }

    fn emit_event(&mut self, event: Event) {
        emit_tuning(self.reporter, event);
    }

    fn is_remote(&self) -> bool {
        self.target.memory.device.is_remote()
    }
}
