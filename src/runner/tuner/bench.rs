//! The device as a bench, on which one region's samples are replayed.

use std::time::{Duration, Instant};

use super::kernels::Kernels;
use super::sample::Sample;
use super::verifier::{Expected, Verifier};
use super::watchdog::Watchdog;
use super::{NO_ROOM, tell};
use crate::codegen::Flavor;
use crate::device::KernelFault;
use crate::recording::tuning::{Event, Point, Trial};
use crate::runner::reporter::Reporter;
use crate::runtime::Runtime;
use crate::tune::{Bench, Effort, Failure, Method, Options, Subject, search};

/// A candidate has hung if it takes this long, and a hundred times as long as the default.
const PATIENCE: Duration = Duration::from_secs(3);
/// A region that takes longer than this is repeated less often.
const SLOW: Duration = Duration::from_millis(20);

pub struct Replay<'a, 'p> {
    runtime: &'a mut Runtime<'p>,
    verifier: &'a Verifier,
    watchdog: &'a Watchdog,
    reporter: &'a Reporter,
    kernels: Kernels<'a>,
    samples: &'a [&'a Sample<'p>],
    /// One for each sample.
    expected: Vec<Expected>,
    ran_last: Option<usize>,
    /// By the host's clock.
    slowest_default: Duration,
    untimed: bool,
}

impl<'p> Replay<'_, 'p> {
    /// Fails with [`Failure::Dropped`] if the region cannot be tuned.
    pub fn tune(
        runtime: &mut Runtime<'p>,
        samples: &[&Sample<'p>],
        options: &Options,
        (verifier, watchdog, reporter): (&Verifier, &Watchdog, &Reporter),
    ) -> Result<(), Failure> {
        let began = Instant::now();
        let launch = &samples[0].launch;
        let own = (&launch.translated.region, &launch.translated.schedule);
        let subject =
            Subject::new(launch.module, own, launch.sizes, options).map_err(Failure::Dropped)?;
        let space = subject.space(verifier.wave, options);
        let mut replay = Replay {
            runtime,
            verifier,
            watchdog,
            reporter,
            kernels: Kernels::new(&subject, &space, launch),
            samples,
            expected: Vec::new(),
            ran_last: None,
            slowest_default: Duration::ZERO,
            untimed: options.untimed,
        };
        let searched = replay.calibrate().and_then(|effort| {
            let compiled = replay.kernels.compiled(replay.runtime, None, Flavor::Fast)?;
            let (_, capacity) = compiled.kernels[&launch.number][0];
            let thin = matches!(options.method, Method::Model | Method::Grid);
            let candidates = replay.kernels.candidates(&space, samples, capacity, thin);
            let cure = |point, space: &_| subject.cure(point, space);
            search((launch.number, &cure), (space, &candidates), options, effort, &mut replay)
        });
        replay.expected.into_iter().for_each(|own| own.free(&mut runtime.memory));
        searched
            .map(|()| tell(reporter, Event::Ended(launch.number, began.elapsed().as_secs_f64())))
    }

    /// Learns the right results and how long they take, from the region as written.
    fn calibrate(&mut self) -> Result<Effort, Failure> {
        for (position, sample) in self.samples.iter().enumerate() {
            self.run(position, None)?;
            let expected = self.verifier.expect(&mut self.runtime.memory, sample)?;
            self.expected.push(expected.ok_or(Failure::Dropped(NO_ROOM.into()))?);
        }
        if let (_, Some(difference)) = self.run_and_compare(None)? {
            let reason = format!("its result changes from run to run: {difference}");
            return Err(Failure::Dropped(reason));
        }
        Ok(match self.slowest_default {
            _ if self.untimed => Effort { repeats: 0, finalists: 0, rounds: 0 },
            time if time > SLOW => Effort { repeats: 1, finalists: 2, rounds: 11 },
            _ => Effort { repeats: 3, finalists: 4, rounds: 21 },
        })
    }

    /// The time of all samples, up to the first with a wrong result.
    fn run_and_compare(&mut self, point: Option<Point>) -> Result<(f64, Option<String>), Failure> {
        let (mut total, reorders) = (0.0, self.kernels.reorders());
        for (position, sample) in self.samples.iter().enumerate() {
            total += self.run(position, point)?;
            let expected = &mut self.expected[position];
            let difference = self.verifier.difference(self.runtime, sample, expected, reorders)?;
            if difference.is_some() {
                return Ok((total, difference));
            }
        }
        Ok((total, None))
    }

    /// The time of all the launches that one sample stands for.
    fn run(&mut self, position: usize, point: Option<Point>) -> Result<f64, Failure> {
        let sample @ Sample { launch, weight, .. } = self.samples[position];
        let flavor = if launch.aliased { Flavor::General } else { Flavor::Fast };
        let mut calls = self.kernels.calls(self.runtime, point, launch, flavor)?;
        let memory = &mut self.runtime.memory;
        sample.restore(memory, self.ran_last.replace(position) == Some(position))?;
        self.verifier.linger(memory)?;

        let began = Instant::now();
        let mut work = || {
            memory.device.start_clock()?;
            let mut list = calls.list.iter_mut();
            list.try_for_each(|own| {
                memory.device.launch(own.kernel, own.shape, &mut own.arguments)
            })?;
            memory.device.finish()
        };
        let time = if let Some(point) = point {
            let dropped = |reason: String| {
                Event::Tried(launch.number, Trial { point, result: Err(reason), shape: None })
            };
            let limit = PATIENCE.max(100 * self.slowest_default);
            let hung = dropped(format!("it had not ended after {} s", limit.as_secs()));
            match self.watchdog.guard(limit, hung, work) {
                // What it has damaged is not known, and a GPU takes no more work after one.
                Err(fault) if fault.is::<KernelFault>() => {
                    self.watchdog.abandon(dropped(format!("its kernel failed: {fault}")))
                }
                time => time?,
            }
        } else {
            let time = work()?;
            self.slowest_default = self.slowest_default.max(began.elapsed());
            time
        };
        self.runtime.finish_calls(launch, calls, false)?;
        let time = time.filter(|_| !self.untimed).unwrap_or(Duration::ZERO);
        Ok(weight * (time.as_nanos() as f64).max(1.0))
    }
}

impl Bench for Replay<'_, '_> {
    fn verify(&mut self, point: Point) -> Result<f64, Failure> {
        match self.run_and_compare(Some(point))? {
            (time, None) => Ok(time),
            (_, Some(difference)) => {
                // It may also have written where it should not.
                self.ran_last = None;
                Err(Failure::Dropped(format!("its result is wrong: {difference}")))
            }
        }
    }

    fn time(&mut self, point: Option<Point>) -> Result<f64, Failure> {
        (0..self.samples.len()).map(|position| self.run(position, point)).sum()
    }

    fn tell(&mut self, event: Event) {
        tell(self.reporter, event);
    }
}
