//! The state of each byte of the program's memory that has to do with the device.
//!
//! The states are shared with the program, whose hooks in `codegen/c/watch.c` consult them at each
//! access. A directory says which mebibytes have any, so the rest of memory costs nothing.
//!
//! The program's other threads run on during a request, and change the states of what they write. So
//! a state is stored only to change it: writing back the one just read could undo their change.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use memmap2::{MmapMut, MmapOptions};

use super::channel::CHANNEL_BYTES;
use crate::source::{Shortage, Span};

const CHUNK: u64 = 1 << 20;
const LINE: u64 = 256;
const DIRECTORY_BYTES: usize = 4 << 28;
const DIRTY: usize = (CHUNK + 4 * CHUNK / LINE) as usize;
const CHUNK_BYTES: usize = DIRTY + 64 * LINE as usize;
/// Enough for half a tebibyte of mapped data. Only what is used takes memory.
const CHUNKS: usize = 1 << 19;

/// What a checked run adds to the channel's shared memory.
pub fn watch_bytes() -> u64 {
    DIRECTORY_BYTES as u64 + crate::limits::addresses((CHUNKS * CHUNK_BYTES) as u64)
}

/// The hooks report a write from `Leaving` and `Arriving`, and a read from `Arriving` on.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum State {
    Unwatched,
    Shared,
    /// The host has written it, and the device's validity does not say so yet.
    Written,
    /// The host has written it.
    Ahead,
    /// An asynchronous copy may still be reading it.
    Leaving,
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
}

pub struct HostStates {
    memory: MmapMut,
    /// The number of each watched mebibyte's chunk, from 1.
    chunks: BTreeMap<u64, usize>,
}

impl HostStates {
    pub fn new(channel: &File) -> Result<Self> {
        // SAFETY: any bytes are valid, and one that the program changes meanwhile does no harm.
        let memory = unsafe {
            MmapOptions::new()
                .offset(CHANNEL_BYTES)
                .len(watch_bytes() as usize)
                .no_reserve_swap()
                .map_mut(channel)
        }
        .map_err(Shortage::of_shared_memory)?;
        Ok(Self { memory, chunks: BTreeMap::new() })
    }

    fn chunk(&self, address: u64) -> Option<&[u8]> {
        Some(
            &self.memory[DIRECTORY_BYTES + self.chunks.get(&(address / CHUNK))? * CHUNK_BYTES..]
                [..CHUNK_BYTES],
        )
    }

    /// The states of a range that lies within one of [`parts`]. It is watched from now on.
    pub fn states(&mut self, part: &Range<u64>) -> &mut [u8] {
        // When the chunks run out, the last stands for all the rest, and the hooks never see it.
        let last = (self.memory.len() - DIRECTORY_BYTES) / CHUNK_BYTES - 1;
        let next = (self.chunks.len() + 1).min(last);
        let number = *self.chunks.entry(part.start / CHUNK).or_insert(next);
        self.memory[..DIRECTORY_BYTES].as_chunks_mut().0
            [(part.start / CHUNK) as usize % (1 << 28)] = ((number % last) as u32).to_ne_bytes();
        let start = DIRECTORY_BYTES + number * CHUNK_BYTES + (part.start % CHUNK) as usize;
        &mut self.memory[start..start + (part.end - part.start) as usize]
    }

    pub fn is(&self, address: u64, state: State) -> bool {
        self.chunk(address).is_some_and(|chunk| chunk[(address % CHUNK) as usize] == state as u8)
    }

    pub fn set(&mut self, range: Range<u64>, state: State) {
        parts(range).for_each(|part| self.states(&part).fill(state as u8));
    }

    pub fn replace(&mut self, range: Range<u64>, from: &[State], to: State) {
        for (part, from) in
            parts(range).flat_map(|part| from.iter().map(move |from| (part.clone(), *from as u8)))
        {
            let states = self.states(&part).iter_mut();
            states.filter(|state| **state == from).for_each(|state| *state = to as u8);
        }
    }

    /// The hooks then pass every access.
    pub fn forget_all(&mut self) {
        for index in std::mem::take(&mut self.chunks).into_keys() {
            self.memory[..DIRECTORY_BYTES].as_chunks_mut().0[index as usize % (1 << 28)] = [0; 4];
        }
    }

    /// The mebibytes in which the host has written since the last call.
    pub fn take_dirty(&mut self) -> Vec<Range<u64>> {
        let dirty = self.chunks.iter().filter(|(_, number)| {
            let flag = &mut self.memory[DIRECTORY_BYTES + *number * CHUNK_BYTES + DIRTY];
            *flag != 0 && std::mem::take(flag) != 0
        });
        dirty.map(|(index, _)| index * CHUNK..(index + 1) * CHUNK).collect()
    }

    /// The code that last wrote at or near `address`.
    pub fn writer(&self, address: u64) -> Option<u64> {
        let writers = self.chunk(address)?[CHUNK as usize..].as_chunks().0;
        Some(u32::from_ne_bytes(writers[(address % CHUNK / LINE) as usize]).into())
    }
}

/// A range, cut where one chunk ends.
pub fn parts(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    (range.start / CHUNK..range.end.div_ceil(CHUNK))
        .map(move |index| range.start.max(index * CHUNK)..range.end.min((index + 1) * CHUNK))
}

/// The user's line for an address in the program's code.
pub struct Lines {
    loader: Option<addr2line::Loader>,
    files: Vec<Arc<str>>,
}

impl Lines {
    /// `files` are the names that spans use.
    pub fn new(executable: &Path, files: Vec<Arc<str>>) -> Self {
        Self { loader: addr2line::Loader::new(executable).ok(), files }
    }

    /// The line of the call that returns to `address`.
    pub fn of_call(&self, address: u64) -> Option<Span> {
        let location = self.loader.as_ref()?.find_location(address.checked_sub(1)?).ok()??;
        let path = Path::new(location.file?);
        let known = self
            .files
            .iter()
            .filter(|file| path.ends_with(file.trim_start_matches("./")))
            .max_by_key(|file| file.len());
        Some(Span { file: known.cloned().unwrap_or(location.file?.into()), line: location.line? })
    }
}
