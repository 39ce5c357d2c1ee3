//! The use of a link for calls to the far side's OpenCL. A call or an answer may be longer than a
//! frame, so its encoding crosses in runs.

use anyhow::{Context, Result, bail, ensure};

use super::Line;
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
    message.resize(start + length, 0);
    run.store(&mut message[start..]).map(drop)
}

impl OpenCl {
    pub(super) fn beside(Line { socket, inbox, .. }: &Line) -> Result<Self> {
        let (socket, inbox) = (socket.try_clone()?, inbox.clone());
        Ok(Self { line: Line { socket, outgoing: Frame::default(), inbox }, wanted: 0 })
    }

    /// A call that is not answered waits for a later one, or for [`Self::flush`].
    pub fn send(&mut self, call: opencl::Call) -> Result<Option<opencl::Answer>> {
        let (is_answered, message) = (call.is_answered, postcard::to_stdvec(&call)?);
        self.wanted += call.wanted();
        drop(call);
        for run in wire::runs(&message, &[]) {
            self.line.outgoing.push(&Request::OpenClPart(run));
            if self.line.outgoing.is_full() {
                self.line.flush()?;
            }
        }
        if !is_answered {
            self.line.outgoing.push(&Request::OpenCl);
            return Ok(None);
        }
        self.line.inbox.news().opencl_limit = self.wanted + SLACK;
        let Answer::OpenCl = self.line.ask(&Request::OpenCl)? else {
            bail!("the far side has answered another question")
        };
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
