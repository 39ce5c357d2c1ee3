//! Answers the calls about memory, copies and streams, which the runtime must know of. They need no
//! library, and so work on the emulator too.

use anyhow::Result;

use super::decode::{
    INVALID_VALUE, Intercepted, NO_MEMORY, NOT_READY, SUCCESS, StridedCopy, decode,
};
use super::{LibraryCall, STREAM_TAG};
use crate::model::ir::DataClause;
use crate::model::recording::Kind;
use crate::runner::runtime::data::{Piece, transfer};
use crate::runner::runtime::location::fatal;
use crate::runner::runtime::profile::CopyReason;
use crate::runner::runtime::queues::{self, SYNCHRONOUS};
use crate::runner::runtime::{Command, Runtime, api, watch};

/// Starts an operation in `queue`, or in the default stream, which waits for all queues.
pub fn start_in(runtime: &mut Runtime, queue: Option<i32>) -> Result<()> {
    queues::enqueue(runtime, queue.unwrap_or(SYNCHRONOUS), queue.is_none().then_some(&[]))?;
    runtime.if_watched(|watch| watch.push_host_writes())
}

impl LibraryCall<'_, '_> {
    /// Returns the call's status, or None if it must be forwarded.
    pub(super) fn intercept(&mut self, words: &[u64]) -> Result<Option<u64>> {
        let runtime = &mut *self.runtime;
        let Some(call) = decode(self.prototype, words, runtime.tracker.is_some()) else {
            return Ok(None);
        };
        match call {
            Intercepted::Allocate { result, size, failure } => match api::allocate(runtime, size) {
                Some(address) => self.store_output(result, &address.to_ne_bytes())?,
                None => return Ok(Some(failure)),
            },
            Intercepted::Free(address) => {
                match runtime.context.present.user_blocks.remove(&address) {
                    Some(_) => runtime.queues().free_when_idle(address)?,
                    None => return Ok(Some(INVALID_VALUE)),
                }
            }
            Intercepted::AllocateHost { result, size } => {
                let address = runtime.channel.command(Command::Reallocate, 0, &[size.max(1)])?;
                self.store_output(result, &address.to_ne_bytes())?;
                return Ok(Some(if address == 0 { NO_MEMORY } else { SUCCESS }));
            }
            Intercepted::FreeHost(address) => {
                runtime.queues().wait_for(&[])?;
                runtime.channel.command(Command::Reallocate, address, &[0])?;
            }
            Intercepted::Copy { queue, copy } => {
                start_in(runtime, queue)?;
                self.copy_strided(copy)?
            }
            Intercepted::Fill { queue, to, byte, size } => {
                start_in(runtime, queue)?;
                self.check_device_range(to, size)?;
                self.runtime.heap().give_to_device(&[(to..to + size, true)])?;
                self.runtime.memory_mut().device.fill(to, byte, size)?;
                watch::note_device_write(self.runtime, to..to + size)?
            }

            Intercepted::CreateStream { result } => {
                let stream = STREAM_TAG | runtime.context.libraries.create_queue() as u64;
                self.store_output(result, &stream.to_ne_bytes())?
            }
            Intercepted::Test(queue) if !runtime.queues().are_done(queue.as_slice())? => {
                return Ok(Some(NOT_READY));
            }
            Intercepted::Wait(queue) | Intercepted::Test(queue) => {
                queues::enqueue(runtime, SYNCHRONOUS, Some(queue.as_slice()))?
            }
            Intercepted::SynchronizeDevice => start_in(runtime, None)?,
            Intercepted::RecordEvent { event, queue } => {
                let event = runtime.context.libraries.queue_of_event(event);
                queues::record_order(runtime, event, Some(&[queue]));
                return Ok(None);
            }
            Intercepted::QueueWaitsForEvent { queue, event } => {
                let event = runtime.context.libraries.queue_of_event(event);
                queues::enqueue(runtime, queue, Some(&[event]))?
            }
            Intercepted::HostWaitsForEvent(event) => {
                let event = runtime.context.libraries.queue_of_event(event);
                queues::enqueue(runtime, SYNCHRONOUS, Some(&[event]))?;
                runtime.memory_mut().device.finish()?;
            }

            Intercepted::Store { result, value } => {
                self.store_output(result, &value.to_ne_bytes())?
            }
            Intercepted::Return(status) => return Ok(Some(status)),
            Intercepted::Unsupported(reason) => return Err(self.unsupported(reason)),
        }
        Ok(Some(SUCCESS))
    }

    fn store_output(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.runtime.heap().give_to_host(&Piece::whole(address, bytes.len() as u64).host)?;
        self.store(address, bytes)
    }

    /// Fails unless these bytes all lie in one block of data on the device.
    fn check_device_range(&self, start: u64, length: u64) -> Result<()> {
        let (kind, place) = match self.data_from(start) {
            _ if length == 0 => return Ok(()),
            Some(data) if length <= data.end - start => return Ok(()),
            Some(data) => (Kind::OutOfBounds, format!("where the device has {}", data.end - start)),
            None => (Kind::NotPresent, "that are not device memory".into()),
        };
        let message = format!("`{}` is given {length} bytes {place}", self.prototype.name);
        Err(fatal(self.runtime.location.finding(kind, message)))
    }

    fn copy_strided(&mut self, copy: StridedCopy) -> Result<()> {
        let StridedCopy { to, from, mut width, mut rows } = copy;
        if to.1 == width && from.1 == width {
            (width, rows) = (width.saturating_mul(rows), 1);
        }
        let row =
            |(start, pitch): (u64, u64), row: u64| start.wrapping_add(row.wrapping_mul(pitch));
        (0..rows)
            .filter(|_| width > 0)
            .try_for_each(|at| self.copy(row(to, at), row(from, at), width))
    }

    /// The addresses tell the direction.
    fn copy(&mut self, to: u64, from: u64, length: u64) -> Result<()> {
        let (target, source) = (Piece::whole(to, length).host, Piece::whole(from, length).host);
        let (function, addresses) =
            (&self.prototype.name, self.runtime.memory().device.addresses());
        let (to_device, from_device) = (addresses.contains(&to), addresses.contains(&from));
        // Only the CUDA runtime copies from host to host.
        if from_device || !to_device && !function.starts_with("cuda") {
            self.check_device_range(from, length)?;
        }
        if to_device {
            self.check_device_range(to, length)?;
        }
        if to_device && !from_device {
            self.check_host_read(from)?;
        }
        let runtime = &mut *self.runtime;
        match (to_device, from_device) {
            (true, true) => {
                runtime
                    .heap()
                    .give_to_device(&[(source.clone(), false), (target.clone(), true)])?;
                runtime.memory_mut().device.copy(to, from, length)?
            }
            (true, false) => {
                let reason = CopyReason::Clause(DataClause::UpdateDevice);
                transfer::copy(runtime, function, reason, source.clone(), to, true)?
            }
            (false, true) => {
                let reason = CopyReason::Clause(DataClause::UpdateHost);
                transfer::copy(runtime, function, reason, target.clone(), from, false)?
            }
            (false, false) => {
                runtime.queues().wait_for(&[])?;
                let bytes = runtime.channel.read_all(from, length)?;
                runtime.channel.write_all(to, &bytes)?
            }
        }
        if to_device {
            return watch::note_device_write(runtime, target);
        }
        // A copy from a mapping to its own host memory is an update by another name.
        let is_update = runtime.present().host_range(&source).as_ref() == Some(&target);
        runtime.if_watched(|watch| match is_update {
            true => watch.before_download(&target.into(), from, DataClause::UpdateHost).map(drop),
            false => watch.note_host_write(target),
        })
    }
}
