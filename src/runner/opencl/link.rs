//! The runner's end of the library in `session/opencl/layer.c`: the calls that it tells of, and the
//! program's own runtime as an [`Api`].

use std::ops::Index;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::api::{self, ARGUMENTS, Api, Argument, In, Out, Refusal, Word};
use super::far::Far;
use crate::runtime::{Channel, Command};

/// Where the members of `struct call` are, in words.
const NAME: usize = ARGUMENTS;
const RESULT: usize = NAME + 5;
const EVENT: usize = RESULT + 2;
const NOTE: usize = RESULT + 3;
const FRAMES: usize = RESULT + 7;
const SCRIPT: usize = FRAMES + 12;
const LENGTH: usize = SCRIPT + 1 + 32;

const PATH_BYTES: usize = 4096;
/// Where, in the staging area, bytes are left for a call that the program has yet to make.
const LEFT: usize = 24 << 20;

/// A call that the program is about to make, or has made. Indexing gives its arguments, of which
/// those of 32 bits have anything in their upper half.
pub struct Call {
    pub name: String,
    words: Vec<u64>,
}

/// What the library is to do about a call.
pub enum Order {
    Proceed,
    /// Return this status, since the runner has done the work.
    Done(i32),
    /// Return what the far side's runtime has.
    Forwarded(u64),
    /// Wait for this queue, which the runner must not do while it holds the channel. Then ask again.
    Drain(u64),
    /// Tell of no more calls.
    StandAside,
}

impl Index<usize> for Call {
    type Output = u64;

    fn index(&self, position: usize) -> &u64 {
        &self.words[position]
    }
}

impl Call {
    pub fn new(words: Vec<u64>) -> Result<Self> {
        let words = Some(words).filter(|words| words.len() == LENGTH);
        let words = words.context("the program has overwritten its channel to accscope")?;
        Ok(Self { name: api::text(&api::bytes(&words[NAME..RESULT])), words })
    }

    pub fn small(&self, position: usize) -> u64 {
        (self[position] as u32).into()
    }

    pub fn set(&mut self, position: usize, word: u64) {
        self.words[position] = word;
    }

    pub fn result(&self) -> u64 {
        self[RESULT]
    }

    pub fn refusal(&self) -> Option<Refusal> {
        Refusal::of(self[RESULT + 1])
    }

    /// A word that lasts from before the call to after it.
    pub fn note(&self) -> u64 {
        self[NOTE]
    }

    pub fn set_note(&mut self, note: u64) {
        self.set(NOTE, note);
    }

    /// The address of room for an event that only the runner wants.
    pub fn event_room(&self) -> u64 {
        self[NOTE + 1].wrapping_add(8 * EVENT as u64)
    }

    pub fn invoker(&self) -> u64 {
        self[NOTE + 2]
    }

    /// The guarded address that the program has touched since its last call.
    pub fn touched(&self) -> Option<u64> {
        Some(self[NOTE + 3]).filter(|&address| address != 0)
    }

    /// The return addresses, innermost first.
    pub fn frames(&self) -> impl Iterator<Item = u64> {
        self.words[FRAMES..SCRIPT].iter().copied().take_while(|&address| address != 0)
    }

    /// The file and line, if Python made the call.
    pub fn script(&self) -> Option<(String, u32)> {
        let line = Some(self[SCRIPT] as u32).filter(|&line| line > 0)?;
        Some((api::text(&api::bytes(&self.words[SCRIPT + 1..])), line))
    }

    pub fn answer(mut self, channel: &mut Channel, order: Order) {
        // A forwarded call may have stored an event in its room.
        let last = if let Order::Forwarded(_) = order { RESULT } else { NOTE };
        let (kind, result) = match order {
            Order::Proceed => (0, self.result()),
            Order::Done(status) => (1, status as u64),
            Order::Forwarded(result) => (1, result),
            Order::Drain(queue) => (2, queue),
            Order::StandAside => (3, self.result()),
        };
        self.set(RESULT, result);
        channel.answer(kind, &self.words[..=last]);
    }
}

/// The program, while it waits for an answer.
pub struct Link<'a> {
    pub channel: &'a mut Channel,
    pub invoker: u64,
    /// The runtime that stands in for its own.
    pub far: Option<Far>,
}

impl Api for Link<'_> {
    /// Beside OpenCL's functions, it reaches the C library's and the library's own.
    fn call(&mut self, name: &str, arguments: &mut [Argument]) -> Result<u64> {
        if let Some(far) = self.far.clone().filter(|_| name.starts_with("cl")) {
            return far.call(Some(self), name, arguments);
        }
        let (mut words, mut end) = (vec![0; ARGUMENTS], 0);
        let mut places = Vec::new();
        for (word, argument) in words.iter_mut().zip(&*arguments) {
            let bytes: &[u8] = match argument {
                Word(_) => &[],
                In(bytes) => bytes,
                Out(bytes) => bytes,
            };
            self.channel.staging()[end..][..bytes.len()].copy_from_slice(bytes);
            *word = if let Word(own) = argument { *own } else { self.channel.staged_at(end) };
            places.push(end);
            end += bytes.len().next_multiple_of(64);
        }
        words.extend(api::words(&[name.as_bytes(), &[0; 8]].concat()));
        let result = self.channel.command(Command::Invoke, self.invoker, &words)?;
        for (argument, start) in arguments.iter_mut().zip(places) {
            if let Out(bytes) = argument {
                bytes.copy_from_slice(&self.channel.staging()[start..][..bytes.len()]);
            }
        }
        Ok(result)
    }
}

impl Link<'_> {
    /// Empty for a null pointer, here and below.
    pub fn bytes(&mut self, address: u64, length: u64) -> Result<Vec<u8>> {
        self.channel.read_all(address, if address == 0 { 0 } else { length })
    }

    pub fn words(&mut self, address: u64, count: u64) -> Result<Vec<u64>> {
        Ok(api::words(&self.bytes(address, 8 * count)?))
    }

    pub fn word(&mut self, address: u64) -> Result<Option<u64>> {
        Ok(self.words(address, 1)?.pop())
    }

    pub fn string(&mut self, address: u64) -> Result<String> {
        let length = if address == 0 { 0 } else { self.call("strlen", &mut [Word(address)])? };
        Ok(api::text(&self.bytes(address, length)?))
    }

    /// Leaves words where the program's next call can read them, and gives their address.
    pub fn leave(&mut self, words: &[u64]) -> u64 {
        let bytes = api::bytes(words);
        self.channel.staging()[LEFT..][..bytes.len()].copy_from_slice(&bytes);
        self.channel.staged_at(LEFT)
    }

    pub fn folder(&mut self) -> Result<PathBuf> {
        let mut path = [0; PATH_BYTES];
        self.call("getcwd", &mut [Out(&mut path), Word(PATH_BYTES as u64)])?;
        Ok(api::text(&path).into())
    }

    /// The file that holds some code, and how far it was moved on loading. 0 is the loader's code.
    pub fn locate(&mut self, code: u64) -> Result<(PathBuf, u64)> {
        let mut path = [0; PATH_BYTES];
        let size = Word(PATH_BYTES as u64);
        let bias = self.call("accscope_locate", &mut [Word(code), Out(&mut path), size])?;
        Ok((api::text(&path).into(), bias))
    }

    /// The files that the program has opened last, as it named them.
    pub fn opened(&mut self) -> Result<Vec<PathBuf>> {
        const NAME_BYTES: usize = 512;
        let table = self.call("accscope_opened", &mut [])?;
        let names = self.bytes(table, 128 * NAME_BYTES as u64)?;
        Ok(names.chunks(NAME_BYTES).map(|name| api::text(name).into()).collect())
    }
}
