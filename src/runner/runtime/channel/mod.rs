//! The runner's end of the channel to the program. `shim/shim.c` is the other end.
//!
//! The two processes take turns at a block of shared memory: a header, a staging area and a pinned
//! pool. The program makes a request; the runner gives it commands and then an answer. A side that has
//! waited for long sleeps on a socket, which also tells it when the other has died. Whatever the
//! program wrote is untrusted, since it may have damaged its memory.

mod messages;
mod origin;
mod pool;

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use memmap2::{MmapOptions, MmapRaw};
use rustix::time::{ClockId, clock_gettime};

pub use self::messages::{
    ApiRequest, ChildUse, Command, HeapOperation, HookEvent, HookReport, Query, Request,
};
use self::origin::THREAD_SLOTS;
pub use self::origin::{HostTask, Origin, OtherThreads, VectorClock};
pub use self::pool::SLAB_BYTES;
use self::pool::{POOL_BYTES, PinnedPool};
use crate::base::source::Shortage;
use crate::device::{Argument, Device};

/// The error for a request that the shim cannot have made.
pub const DAMAGED: &str = "the program has overwritten its channel to accscope";

const WORDS: usize = 8000;
const STAGING_OFFSET: usize = 1 << 16;
/// Bulk data crosses in pieces of at most this size.
pub const STAGING: usize = 32 << 20;
/// The size of the shared memory. Only the pages that are used take any.
pub const CHANNEL_BYTES: u64 = (STAGING_OFFSET + STAGING + POOL_BYTES) as u64;

/// The program copies with one thread for each so many bytes, up to a number that fills the bus.
const BYTES_PER_COPIER: usize = 512 << 10;
const MAX_COPIERS: usize = 8;

const PROGRAM: u32 = 0;
const RUNNER: u32 = 1;

/// `struct channel` in `shim/shim.c`.
#[repr(C)]
struct Header {
    /// The address of the staging area in the program.
    staging: AtomicU64,
    /// When the program started and exited, in microseconds of the monotonic clock; or zero.
    lifetime: [AtomicU64; 2],
    /// The range that holds all devices' addresses.
    device: [AtomicU64; 2],
    /// The kind of a forked child's first request, plus one, and its argument; or zeros.
    child: [AtomicU64; 2],
    /// The number of the requesting thread.
    thread: AtomicU64,
    /// The words of an [`Origin`].
    origin: [AtomicU64; 9],
    /// The requesting thread's [`VectorClock`].
    clock: [AtomicU64; THREAD_SLOTS],
    /// How many other threads are waiting to make a request.
    waiting: AtomicU64,
    padding: [AtomicU64; 6],
    /// The start of a cache line, so that a short message crosses between the cores as one.
    turn: AtomicU32,
    asleep: [AtomicU32; 2],
    spin_microseconds: AtomicU32,
    kind: AtomicU64,
    argument: AtomicU64,
    count: AtomicU64,
    words: [AtomicU64; WORDS],
}

const _: () = assert!(size_of::<Header>() <= STAGING_OFFSET);
const _: () = assert!(std::mem::offset_of!(Header, turn) % 64 == 0);

/// The error for the end of the program, whether it has crashed or not.
#[derive(Debug)]
pub struct ProgramExited;

impl std::fmt::Display for ProgramExited {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the program has ended")
    }
}

impl std::error::Error for ProgramExited {}

pub struct Channel {
    memory: MmapRaw,
    doorbell: UnixStream,
    spin: Duration,
    cores: usize,
    pub(super) pool: PinnedPool,
}

impl Channel {
    /// Each side waits for `spin` before it sleeps.
    pub fn new(memory: &File, doorbell: UnixStream, spin: Duration) -> Result<Self> {
        let memory = MmapOptions::new().len(CHANNEL_BYTES as usize).map_raw(memory);
        let channel = Self {
            memory: memory.map_err(Shortage::of_shared_memory)?,
            doorbell,
            spin,
            cores: crate::base::parallel::cores(),
            pool: PinnedPool::default(),
        };
        channel.header().spin_microseconds.store(spin.as_micros() as u32, Relaxed);
        Ok(channel)
    }

    fn header(&self) -> &Header {
        // SAFETY: the mapping is large enough and aligned, and any bytes are valid atomics.
        unsafe { &*self.memory.as_ptr().cast() }
    }

    pub fn staging(&mut self) -> &mut [u8] {
        // SAFETY: it is inside the mapping, and the program touches it only when told to.
        unsafe {
            std::slice::from_raw_parts_mut(self.memory.as_mut_ptr().add(STAGING_OFFSET), STAGING)
        }
    }

    /// The address at which the program sees a byte of the staging area.
    pub fn staged_at(&self, offset: usize) -> u64 {
        self.header().staging.load(Relaxed).wrapping_add(offset as u64)
    }

    /// The bytes at a place in the pinned pool.
    pub fn pool_bytes(&mut self, place: &Range<usize>) -> &mut [u8] {
        assert!(place.end <= POOL_BYTES);
        // SAFETY: as for the staging area. The device works only on other places.
        unsafe {
            let start = self.memory.as_mut_ptr().add(STAGING_OFFSET + STAGING + place.start);
            std::slice::from_raw_parts_mut(start, place.len())
        }
    }

    /// Pins another slab of the pool. False if all are pinned already.
    pub fn grow_pool(&mut self, device: &mut dyn Device) -> bool {
        self.pool.grow().map(|slab| device.pin(self.pool_bytes(&slab))).is_some()
    }

    /// Has the program `Read` its memory at `address` into a place in the pool, or `Write` it from there.
    pub fn copy_pooled(
        &mut self,
        command: Command,
        address: u64,
        place: &Range<usize>,
    ) -> Result<()> {
        let offset = (STAGING + place.start) as u64;
        let length = place.len() as u64;
        self.command(command, self.helpers(length), &[address, offset, length]).map(drop)
    }

    /// How many more threads the program should use to go through so many bytes.
    fn helpers(&self, bytes: u64) -> u64 {
        (bytes as usize / BYTES_PER_COPIER).clamp(1, self.cores.min(MAX_COPIERS)) as u64 - 1
    }

    /// Has the program `Read` these ranges of its memory into the staging area, one after another, or
    /// `Write` them from there.
    pub fn copy_packed(
        &mut self,
        command: Command,
        ranges: impl Iterator<Item = Range<u64>>,
    ) -> Result<()> {
        let (mut ranges, mut end) = (ranges.peekable(), 0);
        while ranges.peek().is_some() {
            let words = ranges.by_ref().take(WORDS / 3).flat_map(|range| {
                let (offset, length) = (end, range.end - range.start);
                end += length;
                [range.start, offset, length]
            });
            self.command(command, 0, &words.collect::<Vec<_>>())?;
        }
        Ok(())
    }

    pub fn announce_device_addresses(&self, addresses: Range<u64>) {
        self.header().device[0].store(addresses.start, Relaxed);
        self.header().device[1].store(addresses.end, Relaxed);
    }

    /// The number of the requesting thread.
    pub fn thread(&self) -> u64 {
        self.header().thread.load(Relaxed)
    }

    /// The origin of the last directive or API call.
    pub fn origin(&self) -> Origin {
        Origin::new(self.thread(), self.header().origin.each_ref().map(|word| word.load(Relaxed)))
    }

    /// What is ordered before the last directive or API call. Only a check keeps it.
    pub fn clock(&self) -> VectorClock {
        VectorClock(self.header().clock.each_ref().map(|word| word.load(Relaxed)))
    }

    /// Whether another thread is waiting for the current request to end.
    pub fn is_contended(&self) -> bool {
        self.header().waiting.load(Relaxed) > 0
    }

    /// Takes the record that a forked child has left, if one has needed the runner.
    pub fn take_child_use(&self) -> Option<ChildUse> {
        let [kind, argument] = self.header().child.each_ref().map(|word| word.swap(0, Relaxed));
        Some(ChildUse::decode(kind.checked_sub(1)?, argument))
    }

    /// The time from the program's start to its exit, or to now.
    pub fn lifetime(&self) -> Range<Instant> {
        let now = Instant::now();
        let clock = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
        let [start, end] = self.header().lifetime.each_ref().map(|time| match time.load(Relaxed) {
            0 => now,
            time => {
                now.checked_sub(clock.saturating_sub(Duration::from_micros(time))).unwrap_or(now)
            }
        });
        start..end
    }

    pub fn receive(&mut self) -> Result<Request> {
        self.wait()?;
        let header = self.header();
        let words = header.words.iter().take(header.count.load(Relaxed) as usize);
        let words = words.map(|word| word.load(Relaxed)).collect();
        Request::decode(header.kind.load(Relaxed), header.argument.load(Relaxed), words)
            .context(DAMAGED)
    }

    /// Waits for the program's next request, or its exit. False if the deadline comes first.
    pub fn has_request_before(&self, deadline: Instant) -> bool {
        Instant::now() < deadline && self.wait_until(Some(deadline)).unwrap_or(true)
    }

    /// Ends the program's request. `words` replace the first of its operands.
    pub fn answer(&mut self, value: u64, words: &[u64]) {
        self.send(Command::Answer, value, words);
    }

    /// Ends the program's request, and has the program make it again after other threads' requests.
    pub fn ask_to_retry(&mut self) {
        self.send(Command::Retry, 0, &[]);
    }

    /// Has the program carry out a command, and returns its result.
    pub fn command(&mut self, command: Command, argument: u64, words: &[u64]) -> Result<u64> {
        self.send(command, argument, words);
        self.wait()?;
        Ok(self.header().argument.load(Relaxed))
    }

    pub fn query(&mut self, query: Query, ranges: &[Range<u64>]) -> Result<()> {
        ranges.chunks(WORDS / 2).try_for_each(|batch| {
            let words = batch.iter().flat_map(|range| [range.start, range.end - range.start]);
            let longest = batch.iter().map(|range| range.end - range.start).max().unwrap_or(0);
            let argument = query as u64 | self.helpers(longest) << 8;
            self.command(Command::Query, argument, &words.collect::<Vec<_>>()).map(drop)
        })
    }

    /// Brings bytes of the program's memory to the start of the staging area.
    pub fn read(&mut self, address: u64, length: usize) -> Result<&mut [u8]> {
        self.command(Command::Read, 0, &[address, 0, length as u64])?;
        Ok(&mut self.staging()[..length])
    }

    /// Reads scalars of the program's into `values`, each by its address and its size, in few cache lines.
    pub fn read_scalars<'a>(
        &mut self,
        scalars: &[(u64, u64)],
        mut values: impl Iterator<Item = &'a mut Argument>,
    ) -> Result<()> {
        let offsets = |size: u64| (0..size.min(size_of::<Argument>() as u64)).step_by(8);
        for scalars in scalars.chunks(WORDS / 4) {
            let mut words = Vec::with_capacity(scalars.len());
            for &(address, size) in scalars {
                let word = |at: u64| address.wrapping_add(at) << 8 >> 8 | (size - at).min(8) << 56;
                words.extend(offsets(size).map(word));
            }
            if !words.is_empty() {
                self.command(Command::ReadWords, 0, &words)?;
            }
            let mut read = self.header().words.iter().map(|word| word.load(Relaxed).to_ne_bytes());
            for (&(_, size), value) in scalars.iter().zip(&mut values) {
                let parts = value.0.as_chunks_mut().0.iter_mut().take(offsets(size).count());
                parts.zip(&mut read).for_each(|(part, word)| *part = word);
            }
        }
        Ok(())
    }

    /// Stores the start of the staging area in the program's memory.
    pub fn write_staged(&mut self, address: u64, length: usize) -> Result<()> {
        self.command(Command::Write, 0, &[address, 0, length as u64]).map(drop)
    }

    pub fn read_all(&mut self, address: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for (offset, length) in pieces(length) {
            bytes.extend_from_slice(self.read(address + offset, length)?);
        }
        Ok(bytes)
    }

    pub fn write_all(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        for (offset, length) in pieces(bytes.len() as u64) {
            self.staging()[..length].copy_from_slice(&bytes[offset as usize..][..length]);
            self.write_staged(address + offset, length)?;
        }
        Ok(())
    }

    /// Writes only if the program has other bytes there, so that constants can be restored too.
    pub fn write_if_different(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        if self.read_all(address, bytes.len() as u64)? != bytes {
            self.write_all(address, bytes)?;
        }
        Ok(())
    }

    fn send(&mut self, command: Command, argument: u64, words: &[u64]) {
        let header = self.header();
        header.kind.store(command as u64, Relaxed);
        header.argument.store(argument, Relaxed);
        header.count.store(words.len().min(WORDS) as u64, Relaxed);
        header.words.iter().zip(words).for_each(|(slot, &word)| slot.store(word, Relaxed));
        header.turn.store(PROGRAM, SeqCst);
        if header.asleep[PROGRAM as usize].load(SeqCst) != 0 {
            // If the program has died, the next wait says so.
            let _ = self.doorbell.write(&[0]);
        }
    }

    fn wait(&self) -> Result<()> {
        self.wait_until(None).map(drop)
    }

    /// Returns whether it is the runner's turn.
    fn wait_until(&self, deadline: Option<Instant>) -> Result<bool> {
        let header = self.header();
        let my_turn = || header.turn.load(SeqCst) == RUNNER;
        let start = Instant::now();
        while start.elapsed() < self.spin {
            if my_turn() {
                return Ok(true);
            }
            if start.elapsed() > self.spin / 64 {
                std::thread::yield_now();
            }
        }
        let left =
            deadline.map(|deadline| deadline.saturating_duration_since(start).max(self.spin));
        self.doorbell.set_read_timeout(left)?;
        header.asleep[RUNNER as usize].store(1, SeqCst);
        while !my_turn() {
            match (&self.doorbell).read(&mut [0]) {
                Ok(1..) => {}
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                _ => return Err(ProgramExited.into()),
            }
        }
        header.asleep[RUNNER as usize].store(0, SeqCst);
        Ok(my_turn())
    }
}

/// The offset and length of each piece in which `length` bytes cross the staging area.
pub fn pieces(length: u64) -> impl Iterator<Item = (u64, usize)> {
    (0..length)
        .step_by(STAGING)
        .map(move |offset| (offset, (length - offset).min(STAGING as u64) as usize))
}

#[test]
fn the_structs_are_laid_out_as_in_c() {
    use crate::base::c_layout::assert_c_layout;
    assert_c_layout!(
        crate::shim::with_headers(),
        Header = "struct channel" {
            turn, asleep, spin_microseconds, staging, lifetime = "started", device, child, thread,
            origin, clock, waiting, padding, kind, argument, count, words,
        }
    );
}
