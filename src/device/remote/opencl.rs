//! The use of a link for calls to the far side's OpenCL.

use anyhow::{Context, Result, bail};

use super::Line;
use super::parts::encode;
use super::wire::{Answer, Frame, Request};
use crate::device::opencl;

/// What an answer may have beside the bytes that calls have asked for.
const SLACK: u64 = 32 << 20;

/// It shares the device's stream, and must not be used while another thread uses the device.
pub struct OpenCl {
    line: Line,
    /// The bytes that calls have asked for, and that have not come.
    wanted: u64,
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
