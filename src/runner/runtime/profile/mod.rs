//! Counts and times what the runtime does, for a profile.
//!
//! The profile's clock stands still while kernels are compiled and their work is counted. To keep out of the program's way, the
//! recorder does its sums, and reads the timestamps of earlier work, while the device runs a kernel.

mod builder;
mod counts;
mod footprint;
mod ranges;
mod sampling;
mod sums;
mod work;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;

pub use self::builder::ProfileBuilder;
pub use self::counts::WorkKey;
use self::sampling::{LaunchClass, SHORT, TimingSampler};
use super::location::Location;
use super::queues::Queues;
use super::{Channel, KernelCalls, Launch, Memory};
use crate::compiler::analysis::Shape;
use crate::compiler::edit::typed::clause_name;
use crate::device::{Device, Mark, Timestamp};
use crate::model::ir::{DataClause, Directive};
use crate::model::recording::profile::{
    Activity, Captured, Event, KernelProfile, RegionProfile, Slice, Track, Transfer, Work,
};

/// Enough slabs for a synchronous copy, whose time should not include pinning them.
const PINNED_SLABS: usize = 4;

#[derive(Default)]
pub struct ProfileRecorder {
    builder: ProfileBuilder,
    is_timed: bool,
    /// What the timestamps around a kernel add to its time, when its stream was idle.
    lag: Duration,
    /// When the program started, put later by all the compiling since.
    origin: Option<Instant>,
    /// When the program last made a request or was answered.
    last_switch_ns: u64,
    /// How long the program ran before its last request.
    host_ran_ns: u64,
    /// The iterations and work of the launch that is about to start, if they have been asked for ahead.
    next_work: Option<(u64, Work)>,
    /// The region that the current request has launched.
    launching: Option<usize>,
    /// The number of the transfer that the current copy belongs to.
    copying: Option<usize>,
    /// The timestamps that have yet to be read, by device number and track.
    unread: BTreeMap<(usize, Track), VecDeque<Timing>>,
    sampler: TimingSampler,
    kernel_time: Duration,
    /// When the last work that has been read has ended, by device number and track.
    ends_ns: BTreeMap<(usize, Track), u64>,
}

/// What has asked for a copy.
#[derive(Clone, Copy)]
pub enum CopyReason {
    /// A data clause, written or implicit, or a call that does as that clause does.
    Clause(DataClause),
    Firstprivate,
}

/// The timestamp before some work.
pub struct Started {
    /// None for a launch that sampling has passed over.
    timestamp: Option<Timestamp>,
    /// None for a copy.
    class: Option<LaunchClass>,
    requested: Instant,
    was_idle: bool,
}

/// The timestamps around some work.
struct Timing {
    activity: Activity,
    /// The NVTX range in which it was requested.
    range: Option<usize>,
    timestamps: Option<[Timestamp; 2]>,
    class: Option<LaunchClass>,
    requested: Instant,
    /// How long the host has waited for work with no timestamps.
    waited: Duration,
    lag: Duration,
    origin: Instant,
    completion: Completion,
}

#[derive(Clone, Copy)]
enum Completion {
    /// The host waits for the work. Its request places the work among the host's copies better than the
    /// device's clock would.
    Awaited,
    /// The work is left running, and ends at this mark.
    AtMark(Mark),
}

fn since(origin: Instant, instant: Instant) -> u64 {
    instant.saturating_duration_since(origin).as_nanos() as u64
}

impl Started {
    /// Takes a timestamp in the selected stream. None if the device has no timer.
    pub fn now(queues: &mut Queues) -> Result<Option<Self>> {
        let (requested, was_idle) = (Instant::now(), queues.state.streams.is_idle());
        let timestamp = queues.memory.device.timestamp()?;
        Ok(timestamp.is_some().then_some(Self { timestamp, class: None, requested, was_idle }))
    }
}

impl Timing {
    /// The start and the length of the work, which must have ended.
    fn read(
        self,
        device: &mut dyn Device,
        sampler: &mut TimingSampler,
    ) -> Result<Option<(Instant, Duration)>> {
        let span = match (self.timestamps, self.class) {
            (Some(timestamps), _) if matches!(self.completion, Completion::Awaited) => {
                device.length(timestamps)?.map(|length| (self.requested, length))
            }
            (Some(timestamps), _) => {
                device.interval(timestamps)?.map(|it| (it.start, it.end - it.start))
            }
            (None, Some(class)) if self.waited < 2 * SHORT => {
                return Ok(Some((self.requested + self.lag, sampler.estimate(class))));
            }
            (None, _) => Some((self.requested, self.waited)),
        };
        let Some((start, length)) = span else { return Ok(None) };
        // The lag is a median, so that of a short kernel may be less.
        let lag = self.lag.min(length * 7 / 8);
        self.class.inspect(|&class| sampler.add(class, length - lag));
        Ok(Some((start + lag, length - lag)))
    }
}

impl ProfileRecorder {
    /// `lag` is what timestamps add to the time of a kernel in an idle stream.
    pub fn new(Queues { memory, channel, .. }: Queues, lag: Duration) -> Self {
        for _ in 0..PINNED_SLABS {
            channel.grow_pool(&mut *memory.device);
        }
        Self { is_timed: memory.device.has_timer(), lag, ..Self::default() }
    }

    /// Reads the times that a device has ready. After a kernel's fault, its last times are lost.
    pub fn poll(&mut self, memory: &mut Memory) {
        if self.read_timestamps(memory).is_err() {
            self.unread.retain(|(device, _), _| *device != memory.device_number);
        }
    }

    /// Takes the changes to the profile since the last call.
    pub fn take_events(&mut self) -> Vec<Event> {
        self.builder.take_events()
    }

    /// A region's profile so far.
    pub fn region(&self, number: usize) -> RegionProfile {
        self.builder.region_so_far(number)
    }

    /// The profile so far of each region that has been launched.
    pub fn regions(&self) -> impl Iterator<Item = (usize, RegionProfile)> {
        self.builder.launched_regions().map(|number| (number, self.region(number)))
    }

    /// The time of the kernels whose times have been read.
    pub fn kernel_time(&self) -> Duration {
        self.kernel_time
    }

    /// The program has made a request, or has exited.
    pub(super) fn begin_request(&mut self, channel: &Channel) {
        if !self.is_timed {
            return;
        }
        let Range { start, end } = channel.lifetime();
        let now_ns = since(*self.origin.get_or_insert(start), end).max(self.last_switch_ns);
        let (start_ns, duration_ns) = (self.last_switch_ns, now_ns - self.last_switch_ns);
        let (track, activity) = (Track::Host, Activity::Host);
        self.builder.add_slice(Slice { track, activity, start_ns, duration_ns });
        (self.last_switch_ns, self.host_ran_ns) = (now_ns, duration_ns);
    }

    /// The program is about to go on.
    pub(super) fn end_request(&mut self) {
        let Some(origin) = self.origin else { return };
        let asked_ns = std::mem::replace(&mut self.last_switch_ns, since(origin, Instant::now()));
        if let Some(number) = self.launching.take() {
            let region = self.builder.region(number);
            region.held_ns += self.last_switch_ns.saturating_sub(asked_ns);
            region.host_before_ns += self.host_ran_ns;
        }
    }

    /// Takes time that has just passed off the profile's clock.
    pub fn exclude(&mut self, time: Duration) {
        self.origin = self.origin.map(|origin| origin + time);
    }

    /// The requesting thread begins a range, whose name is at this address.
    pub(super) fn push_range(&mut self, channel: &mut Channel, name: u64) -> Result<()> {
        let name = channel.read(name, ranges::NAME_BYTES)?.split(|&byte| byte == 0).next();
        let name = String::from_utf8_lossy(name.unwrap_or_default()).trim().to_owned();
        let name = if name.is_empty() { "(unnamed)".into() } else { name };
        self.builder.ranges.push(channel.thread(), name, self.last_switch_ns);
        Ok(())
    }

    pub(super) fn pop_range(&mut self, channel: &Channel) {
        let slice = self.builder.ranges.pop(channel.thread(), self.last_switch_ns);
        slice.into_iter().filter(|_| self.is_timed).for_each(|it| self.builder.add_slice(it));
    }

    /// The host has waited for queues from `started` until now.
    pub(super) fn record_wait(&mut self, started: Instant) {
        self.record_until_now(Track::Host, Activity::Wait, started);
    }

    /// A launch's kernels are about to be started. Pass the result to [`Self::record_launch`].
    pub(super) fn begin_launch(
        &mut self,
        queues: &mut Queues,
        launch: &Launch,
    ) -> Result<(Option<Started>, Work)> {
        let (iterations, work) = self.next_work.take().unwrap_or_else(|| self.count(launch));
        let class = LaunchClass::new(launch.number, iterations, launch.facts().is_steady);
        let started = match !self.is_timed || self.sampler.is_due(class, queues.leaves_running()) {
            true => {
                // A queue that ran dry between the timestamp and the kernel would add an unknown part of the lag.
                if self.is_timed && !queues.runs_ahead() && self.sampler.was_short(class) {
                    queues.await_idle(SHORT / 2)?;
                }
                Started::now(queues)?
            }
            false => Some(Started {
                timestamp: None,
                class: None,
                requested: Instant::now(),
                was_idle: true,
            }),
        };
        Ok((started.map(|started| Started { class: Some(class), ..started }), work))
    }

    /// The host has waited for a launch. If that was long, its clock tells the time that no timestamps do.
    pub(super) fn end_wait(&mut self, device: usize) {
        let last = self.unread.get_mut(&(device, Track::Synchronous)).and_then(VecDeque::back_mut);
        if let Some(timing) = last.filter(|timing| timing.timestamps.is_none()) {
            timing.waited = timing.requested.elapsed();
        }
    }

    /// A launch's kernels have just been started.
    pub(super) fn record_launch(
        &mut self,
        queues: &mut Queues,
        (started, work): (Option<Started>, Work),
        launch: &Launch,
        calls: &KernelCalls,
    ) -> Result<()> {
        if let Some(started) = started {
            self.stop_timing(queues, started, Activity::Region(launch.number))?;
        }
        self.launching = Some(launch.number);
        if let Some(range) = self.builder.ranges.innermost(queues.channel.thread()) {
            self.builder.ranges.add_launch(range, launch.number);
        }
        let size = work.size();
        let largest =
            self.builder.add_launch(launch.number, queues.state.streams.queue(), work, size);
        let Some(region) = largest else { return Ok(()) };
        region.sizes = launch.sizes;
        region.captures = (launch.captures())
            .map(|(capture, _, bound)| {
                let ty = &launch.module[capture.var].ty;
                let value = if ty.is_integer() { ty.wrap(bound.argument.word() as i64) } else { 0 };
                Captured { value, memory: bound.memory.clone() }
            })
            .collect();
        region.kernels.clear();
        for call in &calls.list {
            let usage = queues.memory.device.usage(call.kernel, call.shape)?;
            let (registers, occupancy) = usage.map(|used| (used.registers, used.occupancy)).unzip();
            let Shape { gangs, workers, lanes } = call.shape;
            region.kernels.push(KernelProfile { gangs, workers, lanes, registers, occupancy });
        }
        Ok(())
    }

    /// A copy of `variable` to or from the device's `memory` is about to start.
    pub(super) fn begin_copy(
        &mut self,
        location: &Location,
        variable: &str,
        reason: CopyReason,
        memory: Range<u64>,
        to_device: bool,
        is_async: bool,
    ) {
        let Some(span) = &location.span else { return };
        let omits =
            |directive: &Directive| directive.items.iter().all(|item| item.name != variable);
        let (clause, implicit) = match reason {
            CopyReason::Clause(clause) => {
                (clause_name(span, clause), location.directive.is_some_and(omits))
            }
            CopyReason::Firstprivate => ("firstprivate", false),
        };
        self.copying = Some(self.builder.add_copy(Transfer {
            span: span.clone(),
            region: location.region(),
            variable: variable.into(),
            clause: clause.into(),
            implicit,
            to_device,
            repeated_by: location.directive.and_then(|directive| directive.repeated_by.clone()),
            bytes: memory.end - memory.start,
            memory,
            copies: 1,
            queued: is_async.into(),
            time_ns: None,
        }));
    }

    /// A chunk of the current copy has just been started, and is left running.
    pub(super) fn record_chunk(&mut self, queues: &mut Queues, started: Started) -> Result<()> {
        let activity = self.copying.map(Activity::Transfer);
        activity.map_or(Ok(()), |activity| self.stop_timing(queues, started, activity))
    }

    /// The current copy has ended. `started` is when it began, unless its chunks have been timed.
    pub(super) fn end_copy(&mut self, started: Option<Instant>) {
        if let Some((number, started)) = self.copying.take().zip(started) {
            self.record_until_now(Track::Synchronous, Activity::Transfer(number), started);
        }
    }

    fn record_until_now(&mut self, track: Track, activity: Activity, start: Instant) {
        if let Some(origin) = self.origin {
            let (start_ns, duration_ns) = (since(origin, start), since(start, Instant::now()));
            self.builder.add_slice(Slice { track, activity, start_ns, duration_ns });
        }
    }

    /// Takes the timestamp after some work, and meanwhile reads those of earlier work.
    fn stop_timing(
        &mut self,
        queues: &mut Queues,
        started: Started,
        activity: Activity,
    ) -> Result<()> {
        let Started { timestamp, class, requested, was_idle } = started;
        let stop = if timestamp.is_some() { queues.memory.device.timestamp()? } else { None };
        let Some(origin) = self.origin else { return Ok(()) };
        let completion = match queues.leaves_running() {
            true => Completion::AtMark(queues.memory.device.mark()?),
            false => Completion::Awaited,
        };
        self.read_timestamps(queues.memory)?;
        let lags = was_idle && matches!(activity, Activity::Region(_));
        let lag = if lags { self.lag } else { Duration::ZERO };
        let range = self.builder.ranges.innermost(queues.channel.thread());
        let (timestamps, waited) = (timestamp.zip(stop).map(Into::into), Duration::ZERO);
        let timing = Timing {
            activity,
            range,
            timestamps,
            class,
            requested,
            waited,
            lag,
            origin,
            completion,
        };
        let track = queues.state.streams.queue().map_or(Track::Synchronous, Track::Queue);
        self.unread.entry((queues.memory.device_number, track)).or_default().push_back(timing);
        Ok(())
    }

    fn read_timestamps(&mut self, memory: &mut Memory) -> Result<()> {
        let Memory { device, device_number, .. } = memory;
        let tracks = self.unread.iter_mut().filter(|((number, _), _)| number == device_number);
        for (&key @ (_, track), unread) in tracks {
            while let Some(timing) = unread.pop_front_if(|timing| match timing.completion {
                Completion::Awaited => true,
                Completion::AtMark(mark) => device.has_reached(mark),
            }) {
                let (activity, end_ns) = (timing.activity, self.ends_ns.entry(key).or_default());
                let (range, origin) = (timing.range, timing.origin);
                let Some((start, length)) = timing.read(&mut **device, &mut self.sampler)? else {
                    continue;
                };
                let (start_ns, duration_ns) =
                    (since(origin, start).max(*end_ns), length.as_nanos() as u64);
                *end_ns = start_ns + duration_ns;
                self.builder.add_slice(Slice { track, activity, start_ns, duration_ns });
                if let Activity::Region(region) = activity {
                    self.kernel_time += length;
                    range
                        .inspect(|&range| self.builder.ranges.add_time(range, region, duration_ns));
                }
            }
        }
        self.unread.retain(|(_, track), unread| !unread.is_empty() || *track == Track::Synchronous);
        Ok(())
    }

    /// The work of the next launch, which is then not looked up again when it starts.
    pub fn work_ahead(&mut self, launch: &Launch) -> Work {
        let counted = self.count(launch);
        self.next_work.insert(counted).1
    }

    /// The iterations and work of a launch that is about to start.
    fn count(&mut self, launch: &Launch) -> (u64, Work) {
        let iterations = launch.iterations();
        (iterations, self.work(launch, iterations))
    }

    /// The work of a launch that is about to start. Counting it is no part of the program's time.
    fn work(&mut self, launch: &Launch, iterations: u64) -> Work {
        let key = WorkKey::of(launch, iterations);
        self.builder.counts.get(&key).unwrap_or_else(|| {
            let started = Instant::now();
            let work = launch.work();
            self.exclude(started.elapsed());
            self.builder.counts.insert(key, work)
        })
    }
}
