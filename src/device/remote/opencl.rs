//! The use of a link for calls to the far side's OpenCL. A call or an answer may be longer than a
//! frame, so its encoding crosses in runs.

use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::Line;
use super::inbox::LOST;
use super::wire::{self, Answer, Frame, Request, Run};
use crate::device::opencl;

/// What an answer may have beside the bytes that calls have asked for.
const SLACK: u64 = 32 << 20;

/// It shares the device's stream, and must not be used while another thread uses the device.
pub struct OpenCl {
    line: Line,
    /// The bytes that calls have asked for, and that have not come.
    wanted: u64,
}

/// Adds a run to a message that may grow to `limit`.
pub(super) fn append(message: &mut Vec<u8>, run: &Run, limit: u64) -> Result<()> {
    let (start, length) = (message.len(), run.length());
    ensure!(length as u64 <= limit.saturating_sub(start as u64), "a message is too long");
    message.try_reserve(length)?;
    match *run {
        Run::Bytes(bytes) => message.extend_from_slice(bytes),
        Run::Repeated(byte, _) => message.extend_from_slice(&vec![byte; length]),
        Run::Known(_) => bail!("a frame is malformed"),
    }
    Ok(())
}

struct Runs<F>(F);

impl<F: FnMut(Run) -> Result<()>> Write for Runs<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        wire::runs(bytes, &[]).try_for_each(&mut self.0).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Hands over a message's encoding as it is made, with no copy of its long parts.
pub(super) fn encode(message: &impl Serialize, take: impl FnMut(Run) -> Result<()>) -> Result<()> {
    postcard::to_io(message, BufWriter::new(Runs(take))).context(LOST).map(drop)
}

impl OpenCl {
    pub(super) fn beside(Line { socket, inbox, .. }: &Line) -> Result<Self> {
        let (socket, inbox) = (socket.try_clone()?, inbox.clone());
        Ok(Self { line: Line { socket, outgoing: Frame::default(), inbox }, wanted: 0 })
    }

    /// A call that is not answered waits for a later one, or for [`Self::flush`].
    pub fn send(&mut self, call: &opencl::Call) -> Result<Option<opencl::Answer>> {
        self.wanted += call.wanted();
        encode(call, |run| {
            self.line.outgoing.push(&Request::OpenClPart(run));
            if self.line.outgoing.is_full() { self.line.flush() } else { Ok(()) }
        })?;
        if !call.is_answered {
            self.line.outgoing.push(&Request::OpenCl);
            return Ok(None);
        }
        self.line.inbox.news().opencl_limit = self.wanted + SLACK;
        ask!(self.line, Request::OpenCl, Answer::OpenCl => ())?;
        let message = std::mem::take(&mut self.line.inbox.news().opencl);
        let answer: opencl::Answer =
            postcard::from_bytes(&message).context("a frame is malformed")?;
        let come = answer.outputs.iter().chain(answer.ended.iter().map(|ended| &ended.bytes));
        self.wanted = self.wanted.saturating_sub(come.map(|bytes| bytes.len() as u64).sum());
        Ok(Some(answer))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.line.flush()
    }
}
