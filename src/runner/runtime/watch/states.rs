//! The state of each byte of the program's memory that has to do with the device.
//!
//! The states are shared with the program, whose hooks consult them at each access;
//! `shim/watch/watch.c` is that side. A directory says which mebibytes have any, so the rest of memory costs nothing.
//!
//! The program's other threads run on during a request, and change the states of what they write. So
//! a state is stored only to change it: writing back the one just read could undo their change.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;

use anyhow::Result;
use memmap2::{Advice, MmapMut, MmapOptions};
use rayon::prelude::*;

use crate::base::ranges::set_of;
use crate::base::source::Shortage;
use crate::runner::runtime::{CHANNEL_BYTES, STACK_TABLE_BYTES};

const CHUNK: u64 = 1 << 20;
const PAGE: u64 = 4096;
const LINE: u64 = 256;
/// The bytes that share a record of their last writer.
const WRITER_BYTES: u64 = 16;
/// The bit of a writer that is a [`Writer::Stack`].
const WRITER_HAS_STACK: u32 = 1 << 30;
const DIRECTORY_BYTES: usize = 4 << 28;
/// Where the members of `struct chunk` start. Its states come first.
const KNOWN: usize = CHUNK as usize;
const WRITERS: usize = KNOWN + CHUNK as usize;
const PAGES: usize = WRITERS + (4 * CHUNK / WRITER_BYTES) as usize;
const START: usize = PAGES + (CHUNK / PAGE) as usize;
const CALLS: usize = START + 8;
const DIRTY: usize = CALLS + 8;
const CHUNK_BYTES: usize = PAGES + 64 * LINE as usize;
/// Enough for half a tebibyte of mapped data. Only what is used takes memory.
const CHUNKS: usize = 1 << 19;
/// So many chunks are worth waking other threads for.
const MANY_CHUNKS: usize = 4;

/// What a checked run adds to the channel's shared memory.
pub fn watch_bytes() -> u64 {
    DIRECTORY_BYTES as u64 + crate::base::limits::addresses((CHUNKS * CHUNK_BYTES) as u64)
}

/// The state of one byte of the program's memory.
///
/// The hooks report a write from `Leaving` and `Arriving`, and a read from `Arriving` on.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum HostState {
    Unwatched,
    /// Both sides have the same value.
    Shared,
    /// The host has written it, and the device's validity does not say so yet.
    Written,
    /// The host has written it, and the device's validity says so.
    Ahead,
    /// Its heap block has been freed, or its function has returned.
    Freed,
    /// An asynchronous copy may still be reading it.
    Leaving = 8,
    /// An asynchronous copy may still be writing it.
    Arriving,
    /// The device holds, or held, a newer value.
    Behind,
    /// It was copied back from device memory that nothing had written.
    Garbage,
    /// The host's value was overwritten by an older one from the device.
    Clobbered,
    /// A region has assigned its private copy of it.
    Lost,
    /// It is the device's memory. No byte holds this state, since its address tells.
    OnDevice,
}

/// What has last written or freed some bytes.
pub enum Writer {
    /// The return address of a hook or a call, as an offset into the executable.
    Code(u64),
    /// An entry of the stack table.
    Stack(u64),
}

pub struct HostStates {
    memory: MmapMut,
    /// The number of each watched mebibyte's chunk, from 1.
    chunks: BTreeMap<u64, usize>,
    /// There was no chunk left for some memory.
    pub is_exhausted: bool,
    call_count: u64,
}

impl HostStates {
    pub fn new(channel: &File) -> Result<Self> {
        // SAFETY: any bytes are valid, and one that the program changes meanwhile does no harm.
        let memory = unsafe {
            MmapOptions::new()
                .offset(CHANNEL_BYTES + STACK_TABLE_BYTES)
                .len(watch_bytes() as usize)
                .no_reserve_swap()
                .map_mut(channel)
        }
        .map_err(Shortage::of_shared_memory)?;
        Ok(Self { memory, chunks: BTreeMap::new(), is_exhausted: false, call_count: 0 })
    }

    fn chunk(&self, address: u64) -> Option<&[u8]> {
        Some(
            &self.memory[DIRECTORY_BYTES + self.chunks.get(&(address / CHUNK))? * CHUNK_BYTES..]
                [..CHUNK_BYTES],
        )
    }

    /// The chunk of an address, which is watched from now on.
    fn chunk_mut(&mut self, address: u64) -> &mut [u8] {
        // When the chunks run out, the last stands for all the rest, and the hooks never see it.
        let last = (self.memory.len() - DIRECTORY_BYTES) / CHUNK_BYTES - 1;
        let (index, next) = (address / CHUNK, (self.chunks.len() + 1).min(last));
        let number = *self.chunks.entry(index).or_insert(next);
        let (directory, chunks) = self.memory.split_at_mut(DIRECTORY_BYTES);
        self.is_exhausted |= number == last;
        if number == next && number != last {
            chunks[number * CHUNK_BYTES + START..][..8]
                .copy_from_slice(&(index * CHUNK).to_ne_bytes());
            chunks[START..][..8].copy_from_slice(&(number as u64).to_ne_bytes());
            directory.as_chunks_mut().0[index as usize % (1 << 28)] = (number as u32).to_ne_bytes();
        }
        &mut chunks[number * CHUNK_BYTES..][..CHUNK_BYTES]
    }

    /// Has all cores take the memory for a large range's states and known values. One core would spend
    /// most of a large mapping's time on page faults.
    pub fn reserve(&mut self, range: Range<u64>) {
        let whole = parts(range).filter(|part| part.end - part.start == CHUNK);
        let new = Vec::from_iter(whole.filter(|part| self.chunk(part.start).is_none()));
        let numbers = Vec::from_iter(new.iter().map(|part| {
            self.chunk_mut(part.start);
            self.chunks[&(part.start / CHUNK)]
        }));
        if numbers.len() >= MANY_CHUNKS {
            numbers.into_par_iter().for_each(|number| {
                let offset = DIRECTORY_BYTES + number * CHUNK_BYTES;
                // Before Linux 5.14 this fails, and the pages come on first use.
                let _ = self.memory.advise_range(Advice::PopulateWrite, offset, WRITERS);
            });
        }
    }

    /// The states of a range that lies within one of [`parts`].
    pub fn states(&mut self, part: &Range<u64>) -> &mut [u8] {
        let (chunk, bytes) = (self.chunk_mut(part.start), offsets(part));
        chunk[PAGES..][bytes.start / PAGE as usize..bytes.end.div_ceil(PAGE as usize)].fill(0);
        &mut chunk[bytes]
    }

    /// Calls `work` on all cores, with the start, the states and the known values of each of the [`parts`]
    /// of `range`.
    pub fn update_parts(&mut self, range: Range<u64>, work: impl Fn(u64, &mut [u8], &[u8]) + Sync) {
        let mut numbered = BTreeMap::new();
        for part in parts(range).filter(|part| !part.is_empty()) {
            self.states(&part);
            numbered.insert(self.chunks[&(part.start / CHUNK)], part);
        }
        let (mut chunks, mut next) = (self.memory[DIRECTORY_BYTES..].chunks_mut(CHUNK_BYTES), 0);
        let found = Vec::from_iter(numbered.into_iter().filter_map(|(number, part)| {
            Some((part, chunks.nth(number - std::mem::replace(&mut next, number + 1))?))
        }));
        let update = |(part, chunk): (Range<u64>, &mut [u8])| {
            let (states, known) = chunk.split_at_mut(KNOWN);
            work(part.start, &mut states[offsets(&part)], &known[offsets(&part)]);
        };
        match found.len() < MANY_CHUNKS {
            true => found.into_iter().for_each(update),
            false => found.into_par_iter().for_each(update),
        }
    }

    /// Records `bytes` as the host's last known values from `start` on, wherever a byte is in `state`.
    pub fn remember(&mut self, start: u64, bytes: &[u8], state: HostState) {
        for part in parts(start..start + bytes.len() as u64) {
            let (states, known) = self.chunk_mut(part.start).split_at_mut(KNOWN);
            let (states, known) = (&states[offsets(&part)], &mut known[offsets(&part)]);
            let bytes = &bytes[(part.start - start) as usize..][..states.len()];
            if are_all(states, state as u8) {
                known.copy_from_slice(bytes);
                continue;
            }
            for ((current, known), byte) in states.iter().zip(known).zip(bytes) {
                if *current == state as u8 {
                    *known = *byte;
                }
            }
        }
    }

    pub fn has(&self, range: Range<u64>, state: HostState) -> bool {
        let all = parts(range).filter_map(|part| Some(&self.chunk(part.start)?[offsets(&part)]));
        let (all, has) = (Vec::from_iter(all), |states: &&[u8]| states.contains(&(state as u8)));
        if all.len() < MANY_CHUNKS { all.iter().any(has) } else { all.par_iter().any(has) }
    }

    /// The part of `part` from its first byte in `state` to its last. It must lie within one of [`parts`].
    pub fn hull(&mut self, part: &Range<u64>, state: HostState) -> Option<Range<u64>> {
        // This search is much faster than the two below, and usually fails.
        let states = Some(self.states(part)).filter(|states| states.contains(&(state as u8)))?;
        let first = states.iter().position(|&byte| byte == state as u8)?;
        let last = states.iter().rposition(|&byte| byte == state as u8)?;
        Some(part.start + first as u64..part.start + last as u64 + 1)
    }

    /// How many calls to libraries have been given an address in or near `range`.
    pub fn library_calls(&self, range: Range<u64>) -> u64 {
        let chunks = parts(range).filter_map(|part| self.chunk(part.start)?[CALLS..].first_chunk());
        chunks.fold(0, |sum, calls| sum.wrapping_add(u64::from_ne_bytes(*calls)))
    }

    /// A number that has grown since this was last asked if the program has called any library meanwhile.
    /// Calls are seen only on x86-64.
    pub fn any_library_calls(&mut self) -> u64 {
        let flag = &mut self.memory[DIRECTORY_BYTES + CALLS];
        let has_called = (*flag != 0 && std::mem::take(flag) != 0) || !cfg!(target_arch = "x86_64");
        self.call_count += u64::from(has_called);
        self.call_count
    }

    pub fn is(&self, address: u64, state: HostState) -> bool {
        self.chunk(address).is_some_and(|chunk| chunk[(address % CHUNK) as usize] == state as u8)
    }

    pub fn set(&mut self, range: Range<u64>, state: HostState) {
        self.update_parts(range, |_, states, _| states.fill(state as u8));
    }

    pub fn replace(&mut self, range: Range<u64>, from: &[HostState], to: HostState) {
        for (part, from) in
            parts(range).flat_map(|part| from.iter().map(move |from| (part.clone(), *from as u8)))
        {
            match self.states(&part) {
                states if are_all(states, from) => states.fill(to as u8),
                states if !states.contains(&from) => {}
                states => states.iter_mut().filter(|it| **it == from).for_each(|it| *it = to as u8),
            }
        }
    }

    /// Stops watching a range.
    pub fn clear(&mut self, range: Range<u64>) {
        let watched = set_of(parts(range).filter(|part| self.chunk(part.start).is_some()));
        watched.into_iter().for_each(|range| self.set(range, HostState::Unwatched));
    }

    /// The mebibytes in which the host has written since the last call.
    pub fn take_dirty(&mut self) -> Vec<Range<u64>> {
        let dirty = self.chunks.iter().filter(|(_, number)| {
            let flag = &mut self.memory[DIRECTORY_BYTES + *number * CHUNK_BYTES + DIRTY];
            *flag != 0 && std::mem::take(flag) != 0
        });
        dirty.map(|(index, _)| index * CHUNK..(index + 1) * CHUNK).collect()
    }

    /// What last wrote, or freed, at or near `address`.
    pub fn writer(&self, address: u64) -> Option<Writer> {
        let writers = self.chunk(address)?[WRITERS..].as_chunks().0;
        let word = u32::from_ne_bytes(writers[(address % CHUNK / WRITER_BYTES) as usize]);
        Some(match word & WRITER_HAS_STACK {
            0 => Writer::Code(word.into()),
            _ => Writer::Stack((word ^ WRITER_HAS_STACK).into()),
        })
    }
}

/// Whether all `bytes` have one value. This takes no longer than `memcmp`.
pub fn are_all(bytes: &[u8], value: u8) -> bool {
    bytes.split_first().is_none_or(|(first, rest)| *first == value && *rest == bytes[..rest.len()])
}

/// Where one of [`parts`] lies in its chunk.
fn offsets(part: &Range<u64>) -> Range<usize> {
    let start = (part.start % CHUNK) as usize;
    start..start + (part.end - part.start) as usize
}

/// A range, cut where one chunk ends.
pub fn parts(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    (range.start / CHUNK..range.end.div_ceil(CHUNK))
        .map(move |index| range.start.max(index * CHUNK)..range.end.min((index + 1) * CHUNK))
}
