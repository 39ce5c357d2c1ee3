//! The program's queues as streams of the device, and the work that is in flight in them.
//!
//! Only two things are ordered that the program has not ordered: memory is reused only when all earlier
//! work is done, and the host's bytes are not read or overwritten while a download to them is in flight.
//! Work is retired in order, and only during a request, since the program must store the bytes that
//! have arrived.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::QueueState;
use crate::device::Mark;
use crate::runner::runtime::data::Attachments;
use crate::runner::runtime::launch::LaunchId;
use crate::runner::runtime::memory::STATE_HEADER_BYTES;
use crate::runner::runtime::{Channel, Command, DigestInput, Memory};

/// Queues whose numbers differ by this share a stream.
const STREAMS: i32 = 64;
/// The program is held up when a stream has this many tasks in flight.
const MAX_IN_FLIGHT: usize = 4096;
/// The program is held up when this much memory is waiting to be freed.
const MAX_GARBAGE_BYTES: u64 = 2 << 30;

/// The last task in each of some streams.
type StreamEnds = Vec<(usize, Mark)>;

#[derive(Default)]
pub struct Streams {
    /// If false, all work is done at once on stream 0.
    overlaps: bool,
    /// The queue of the current operation, if that is left running.
    queue: Option<i32>,
    /// The address of each stream's `acc_state` header. Stream 0 does the synchronous work, and has none.
    kernel_states: BTreeMap<usize, u64>,
    /// The work of each stream that has any, oldest first.
    in_flight: BTreeMap<usize, VecDeque<InFlight>>,
    last_serial: u64,
    /// How many of the chunks in flight are downloads.
    downloads: usize,
    /// The allocations to free once the work up to a serial number is done: that number, their address
    /// and their size.
    garbage: VecDeque<(u64, u64, u64)>,
    garbage_bytes: u64,
    /// The work that each thread was waiting for when it was told to retry. Later work is left out, or
    /// a wait for all queues might never end.
    interrupted_waits: HashMap<u64, StreamEnds>,
}

struct InFlight {
    serial: u64,
    queue: Option<i32>,
    mark: Mark,
    task: Task,
}

pub enum Task {
    Launch(LaunchId),
    Copy(Chunk),
    /// A wait for other queues, or the small copies and fills of a directive.
    Other,
}

/// Bytes that are being copied through the pinned pool.
pub struct Chunk {
    pub place: Range<usize>,
    /// For a download, its host address, and the pointers in it that were attached when it started.
    pub destination: Option<(u64, Attachments)>,
}

/// The error for a wait that holds up another thread. The channel serves one request at a time, so the
/// waiting thread is told to retry.
#[derive(Debug)]
pub struct WouldBlock;

impl std::fmt::Display for WouldBlock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("another thread wants the channel")
    }
}

impl std::error::Error for WouldBlock {}

fn stream_of(queue: Option<i32>) -> usize {
    queue.map_or(0, |queue| 1 + queue.rem_euclid(STREAMS) as usize)
}

impl Streams {
    pub fn new(overlaps: bool) -> Self {
        Self { overlaps, ..Self::default() }
    }

    /// Whether asynchronous work is left running.
    pub fn overlaps(&self) -> bool {
        self.overlaps
    }

    /// The queue of the current operation, if that is asynchronous and is left running.
    pub fn queue(&self) -> Option<i32> {
        self.queue
    }

    /// The header of an `acc_state`, in which only the selected stream's kernels count their gangs.
    pub fn kernel_state(&self) -> Option<u64> {
        self.kernel_states.get(&stream_of(self.queue)).copied()
    }

    /// Whether the selected stream had nothing to do when work was last retired.
    pub fn is_idle(&self) -> bool {
        !self.in_flight.contains_key(&stream_of(self.queue))
    }

    /// Whether any stream had work when work was last retired.
    pub fn has_work(&self) -> bool {
        !self.in_flight.is_empty()
    }
}

/// The view through which work is started on the selected device's streams, and waited for.
pub struct Queues<'a> {
    pub state: &'a mut QueueState,
    pub memory: &'a mut Memory,
    pub channel: &'a mut Channel,
    pub digest_inputs: &'a mut Option<Vec<DigestInput>>,
}

impl Queues<'_> {
    /// Has all work done at once from now on, as in a checked run. Call it between requests.
    pub fn disable_overlap(&mut self) {
        self.state.streams.overlaps = false;
    }

    /// Whether synchronous work is left running too. On a remote device, to hear of its end would take
    /// longer than the work. The program can tell only by the clock.
    pub fn runs_ahead(&self) -> bool {
        self.state.streams.overlaps && self.memory.device.is_remote()
    }

    /// Whether the current operation is left running.
    pub fn leaves_running(&self) -> bool {
        self.state.streams.queue.is_some() || self.runs_ahead()
    }

    /// Sends later work to the stream of `queue`, or to the synchronous stream.
    pub fn select(&mut self, queue: Option<i32>) -> Result<()> {
        let streams = &mut self.state.streams;
        let (old, new) = (stream_of(streams.queue), stream_of(queue));
        streams.queue = queue;
        if old == new {
            return Ok(());
        }
        if old == 0 {
            // Small copies and fills are not waited for, and must not be overtaken.
            self.memory.device.barrier()?;
        }
        self.memory.device.select_stream(new)?;
        if new != 0 && streams.kernel_state().is_none() {
            let state = self.memory.allocate(STATE_HEADER_BYTES)?;
            self.memory.reset_state(state)?;
            streams.kernel_states.insert(new, state);
        }
        Ok(())
    }

    /// Has the selected stream wait for the work in `queues`.
    pub(super) fn follow(&mut self, queues: &[i32]) -> Result<()> {
        for (stream, _) in self.ends(queues) {
            if stream != stream_of(self.state.streams.queue) {
                self.memory.device.wait_for_stream(stream)?;
            }
        }
        self.push(Task::Other)
    }

    /// Records the task that the selected stream has just been given.
    pub fn push(&mut self, task: Task) -> Result<()> {
        let streams = &mut self.state.streams;
        let (mark, queue) = (self.memory.device.mark()?, streams.queue);
        let work = streams.in_flight.entry(stream_of(queue)).or_default();
        match task {
            Task::Other
                if work.back().is_some_and(|last| (last.mark, last.queue) == (mark, queue)) =>
            {
                return Ok(());
            }
            Task::Copy(Chunk { destination: Some(_), .. }) => streams.downloads += 1,
            _ => {}
        }
        streams.last_serial += 1;
        work.push_back(InFlight { serial: streams.last_serial, queue, mark, task });
        let oldest = (work.len() > MAX_IN_FLIGHT).then(|| work[0].mark);
        oldest.map_or(Ok(()), |mark| self.wait_until(mark))
    }

    pub fn end_operation(&mut self) -> Result<()> {
        if self.state.streams.queue.is_some() {
            self.push(Task::Other)?;
        }
        self.retire()?;
        while self.state.streams.garbage_bytes > MAX_GARBAGE_BYTES
            && self.state.streams.garbage.len() > 1
        {
            self.wait_for_oldest()?;
        }
        Ok(())
    }

    fn ends(&self, queues: &[i32]) -> StreamEnds {
        let queues: Vec<_> = queues.iter().map(|&queue| self.state.names.resolve(queue)).collect();
        let is_named = |work: &&InFlight| queues.is_empty() || queues.contains(&work.queue);
        let has_named = |stream: usize| {
            queues.is_empty() || queues.iter().any(|&queue| stream_of(queue) == stream)
        };
        (self.state.streams.in_flight.iter().filter(|(stream, _)| has_named(**stream)))
            .filter_map(|(&stream, work)| Some((stream, work.iter().rfind(is_named)?.mark)))
            .collect()
    }

    pub fn are_done(&mut self, queues: &[i32]) -> Result<bool> {
        (self.ends(queues).into_iter())
            .try_fold(true, |done, (_, mark)| Ok(done && self.memory.device.poll(mark)?))
    }

    pub fn wait_for(&mut self, queues: &[i32]) -> Result<()> {
        self.ends(queues).into_iter().try_for_each(|(_, mark)| self.wait_until(mark))
    }

    /// Waits for `queues`, but fails with [`WouldBlock`] as soon as another thread wants the channel.
    pub(super) fn wait_unless_contended(&mut self, queues: &[i32]) -> Result<()> {
        let thread = self.channel.thread();
        let interrupted = self.state.streams.interrupted_waits.remove(&thread);
        let ends = interrupted.unwrap_or_else(|| self.ends(queues));
        for &(_, mark) in &ends {
            while !self.memory.device.poll(mark)? {
                self.retire()?;
                if self.channel.is_contended() {
                    self.state.streams.interrupted_waits.insert(thread, ends);
                    return Err(WouldBlock.into());
                }
            }
        }
        self.retire()
    }

    /// Waits until the selected stream has at most `left` tasks in flight.
    pub fn catch_up(&mut self, left: usize) -> Result<()> {
        let work = self.state.streams.in_flight.get(&stream_of(self.state.streams.queue));
        let mark = work.and_then(|work| Some(work.iter().nth_back(left)?.mark));
        mark.map_or(Ok(()), |mark| self.wait_until(mark))
    }

    /// Waits for the selected stream to become idle, but no longer than `limit`.
    pub fn await_idle(&mut self, limit: Duration) -> Result<()> {
        let work = self.state.streams.in_flight.get(&stream_of(self.state.streams.queue));
        let Some(mark) = work.and_then(|work| Some(work.back()?.mark)) else { return Ok(()) };
        let started = Instant::now();
        while !self.memory.device.has_reached(mark) && started.elapsed() < limit {
            std::hint::spin_loop();
        }
        self.retire()
    }

    pub fn wait_for_oldest(&mut self) -> Result<()> {
        let fronts = self.state.streams.in_flight.values().filter_map(VecDeque::front);
        match fronts.min_by_key(|work| work.serial) {
            Some(oldest) => self.wait_until(oldest.mark),
            None => self.retire(),
        }
    }

    /// Waits for the downloads to `host` that are in flight, but for those in the queue `except`.
    pub fn wait_for_downloads(&mut self, host: &Range<u64>, except: Option<i32>) -> Result<()> {
        if self.state.streams.downloads == 0 || host.is_empty() {
            return Ok(());
        }
        let is_wanted = |work: &&InFlight| match &work.task {
            Task::Copy(Chunk { place, destination: Some((start, _)) }) if work.queue != except => {
                *start < host.end && host.start < start + place.len() as u64
            }
            _ => false,
        };
        let wanted = self.state.streams.in_flight.values().flatten().filter(is_wanted);
        let mut wanted: Vec<_> = wanted.map(|work| (work.serial, work.mark)).collect();
        wanted.sort_by_key(|(serial, _)| *serial);
        wanted.into_iter().try_for_each(|(_, mark)| self.wait_until(mark))
    }

    /// Retires work as it ends, so that the program stores some bytes while others are in flight.
    fn wait_until(&mut self, mark: Mark) -> Result<()> {
        loop {
            let is_reached = self.memory.device.poll(mark)?;
            self.retire()?;
            if is_reached {
                return Ok(());
            }
        }
    }

    /// Waits for all queues. It retires nothing, and so works after the program has exited.
    pub fn drain(&mut self) -> Result<()> {
        for (_, mark) in self.ends(&[]) {
            self.memory.device.await_mark(mark)?;
        }
        Ok(())
    }

    /// The launch that each stream is running, oldest first.
    pub fn running_launches(&self) -> Vec<LaunchId> {
        let is_unfinished = |work: &&InFlight| !self.memory.device.has_reached(work.mark);
        let streams = self.state.streams.in_flight.values();
        let mut fronts: Vec<_> =
            streams.filter_map(|work| work.iter().find(is_unfinished)).collect();
        fronts.sort_by_key(|work| work.serial);
        let launch = |work: &InFlight| match work.task {
            Task::Launch(launch) => Some(launch),
            _ => None,
        };
        fronts.into_iter().filter_map(launch).collect()
    }

    /// Forgets the work that has ended, stores its downloads, and frees the memory that waited for it.
    pub fn retire(&mut self) -> Result<()> {
        let (streams, device) = (&mut self.state.streams, &self.memory.device);
        let mut done = Vec::new();
        streams.in_flight.retain(|_, work| {
            let is_done = |work: &mut InFlight| device.has_reached(work.mark);
            done.extend(std::iter::from_fn(|| work.pop_front_if(is_done)));
            !work.is_empty()
        });
        for work in done {
            let Task::Copy(Chunk { place, destination }) = work.task else { continue };
            self.channel.pool.release(&place);
            if let Some((host, attachments)) = destination {
                streams.downloads -= 1;
                attachments.use_host_values(host, self.channel.pool_bytes(&place));
                self.channel.copy_pooled(Command::Write, host, &place)?;
            }
        }
        let oldest =
            streams.in_flight.values().map(|work| work[0].serial).min().unwrap_or(u64::MAX);
        while let Some((_, address, size)) =
            streams.garbage.pop_front_if(|(serial, ..)| *serial < oldest)
        {
            streams.garbage_bytes -= size;
            self.memory.free(address);
        }
        Ok(())
    }

    /// Frees the allocation that holds `address`, once no queue can be using it.
    pub fn free_when_idle(&mut self, address: u64) -> Result<()> {
        if self.state.streams.queue.is_some() {
            self.push(Task::Other)?;
        }
        let Some(allocation) = self.memory.allocation(address) else { return Ok(()) };
        if let Some(inputs) = self.digest_inputs {
            inputs.push(DigestInput::Freed(allocation.clone()));
        }
        self.state.pending.forget(&allocation);
        self.state.threads.forget(&allocation);
        let streams = &mut self.state.streams;
        // All later work comes after stream 0's.
        if streams.in_flight.keys().any(|&stream| stream != 0) {
            let size = allocation.end - allocation.start;
            streams.garbage.push_back((streams.last_serial, address, size));
            streams.garbage_bytes += size;
        } else {
            self.memory.free(address);
        }
        Ok(())
    }

    /// Calls `allocate`. If that fails, waits for the memory that is to be freed, and calls it again.
    pub fn allocate_with(&mut self, allocate: impl Fn(&mut Memory) -> Result<u64>) -> Result<u64> {
        match allocate(self.memory) {
            Err(_) if !self.state.streams.garbage.is_empty() => {
                self.wait_for(&[])?;
                allocate(self.memory)
            }
            address => address,
        }
    }
}
