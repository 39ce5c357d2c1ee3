//! The client of a device in another process or on another machine. [`worker`] is the server.
//!
//! A call that needs no answer is only added to a frame, which is sent when the device has
//! something to run or to report. So its failure shows at some later call, as a GPU's does. A
//! separate thread receives the replies, so that neither side can block waiting for the other to
//! read.

/// Sends a request, and takes its answer apart by a pattern.
macro_rules! ask {
    ($endpoint:expr, $request:expr, $pattern:pat => $value:expr) => {
        match $endpoint.ask(&$request)? {
            $pattern => Ok::<_, anyhow::Error>($value),
            _ => bail!("the remote side sent an unexpected answer"),
        }
    };
}

mod inbox;
mod long_messages;
mod opencl;
#[cfg(test)]
mod tests;
pub mod transport;
pub mod wire;
pub mod worker;

use std::collections::HashSet;
use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use twox_hash::XxHash3_128;

use self::inbox::Inbox;
pub use self::opencl::OpenCl;
use self::wire::{Answer, Frame, LOST, MAX_COPY, Properties, Request};
use super::{Argument, Call, Device, KernelId, Mark, ModuleId, Reply, Timestamp, Usage};
use crate::compiler::analysis::{Capacity, Shape};
use crate::model::recording::DeviceInfo;
use crate::model::recording::profile::Rates;

/// Memory is asked for in steps of this size, since each takes a round trip.
const GROWTH: u64 = 32 << 20;
/// How long a poll waits for a reply.
const POLL_TIMEOUT: Duration = Duration::from_micros(200);

pub struct RemoteDevice {
    endpoint: Endpoint,
    properties: Properties,
    /// When the remote side's clock was at zero, plus the latency of the connection.
    epoch: Instant,
    usable_end: u64,
    selected: usize,
    marks: u64,
    /// The last mark of each stream that has had no work since.
    marked: Vec<Mark>,
    /// The streams whose work may not all be done.
    busy_streams: HashSet<usize>,
    timestamps: usize,
    /// The hashes of the texts that the remote side holds.
    precompiled: Vec<u128>,
}

struct Endpoint {
    socket: UnixStream,
    outgoing: Frame,
    inbox: Arc<Inbox>,
}

impl Endpoint {
    fn flush(&mut self) -> Result<()> {
        if !self.outgoing.bytes().is_empty() {
            self.outgoing
                .send(&self.socket)
                .context(LOST)
                .map_err(|error| self.inbox.fail(error))?;
        }
        Ok(())
    }

    fn ask(&mut self, request: &Request) -> Result<Answer> {
        self.outgoing.push(request);
        self.flush()?;
        Ok(self.inbox.wait(|received| received.answer.take())??)
    }
}

/// A device that has been asked to start. Several can do so side by side.
pub struct PendingDevice(Endpoint);

impl PendingDevice {
    pub fn new(socket: UnixStream, seed: u64, base: u64) -> Result<Self> {
        let inbox = Inbox::listen(socket.try_clone()?)?;
        let mut endpoint = Endpoint { socket, outgoing: Frame::default(), inbox };
        endpoint.outgoing.push(&Request::Start { seed, base });
        endpoint.flush().map(|()| Self(endpoint))
    }

    pub fn finish(self) -> Result<RemoteDevice> {
        let Self(endpoint) = self;
        let (answer, epoch) = endpoint
            .inbox
            .wait(|received| received.answer.take().zip(received.first_answer_time))?;
        let Answer::Started(properties) = answer? else { bail!("the remote side has not started") };
        let Range { start, end } = properties.addresses;
        anyhow::ensure!(
            start < end && end - start <= super::MAX_MEMORY,
            "the remote side has no memory"
        );
        Ok(RemoteDevice {
            endpoint,
            properties,
            epoch,
            usable_end: start,
            selected: 0,
            marks: 0,
            marked: Vec::new(),
            busy_streams: HashSet::new(),
            timestamps: 0,
            precompiled: Vec::new(),
        })
    }
}

impl RemoteDevice {
    fn note_work(&mut self) {
        self.marked.retain(|mark| mark.stream != self.selected);
        self.busy_streams.insert(self.selected);
    }

    fn enqueue(&mut self, work: &Request) -> Result<()> {
        self.note_work();
        self.endpoint.outgoing.push(work);
        if self.endpoint.outgoing.is_full() { self.endpoint.flush() } else { Ok(()) }
    }

    /// # Safety
    /// As for [`Device::start_download`].
    unsafe fn request_bytes(&mut self, from: u64, bytes: &mut [u8], guessed: bool) -> Result<()> {
        for (from, part) in (from..).step_by(MAX_COPY).zip(bytes.chunks_mut(MAX_COPY)) {
            let known = if guessed { wire::hashes(part) } else { Vec::new() };
            // SAFETY: the caller vouches for the bytes.
            unsafe { self.endpoint.inbox.expect(part) }?;
            self.enqueue(&Request::Download { from, length: part.len(), known })?;
        }
        Ok(())
    }

    fn fetch(&mut self, from: u64, bytes: &mut [u8], guessed: bool) -> Result<()> {
        // SAFETY: it returns only when the bytes have come, or after a failure, when none will.
        unsafe { self.request_bytes(from, bytes, guessed) }?;
        self.endpoint.flush()?;
        self.endpoint.inbox.wait(|received| received.has_all_bytes().then_some(()))
    }
}

impl Device for RemoteDevice {
    fn info(&self) -> DeviceInfo {
        self.properties.info.clone()
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn has_timer(&self) -> bool {
        self.properties.has_timer
    }

    fn addresses(&self) -> Range<u64> {
        self.properties.addresses.clone()
    }

    fn grow(&mut self, end: u64) -> Result<bool> {
        if end > self.usable_end {
            let end = end.next_multiple_of(GROWTH).min(self.properties.addresses.end);
            if !ask!(self.endpoint, Request::Grow(end), Answer::Grown(grown) => grown)? {
                return Ok(false);
            }
            self.usable_end = end;
        }
        Ok(true)
    }

    fn upload(&mut self, to: u64, bytes: &[u8]) -> Result<()> {
        for (to, part) in (to..).step_by(MAX_COPY).zip(bytes.chunks(MAX_COPY)) {
            let mut ahead = Frame::default();
            for run in wire::runs(part, &[]) {
                ahead.push(&Request::Stage(run));
                if ahead.is_full() {
                    ahead.send(&self.endpoint.socket).context(LOST)?;
                }
            }
            ahead.send(&self.endpoint.socket).context(LOST)?;
            self.enqueue(&Request::Upload(to))?;
            // The next upload's bytes must not get ahead of this one.
            self.endpoint.flush()?;
        }
        Ok(())
    }

    fn download(&mut self, from: u64, bytes: &mut [u8]) -> Result<()> {
        self.fetch(from, bytes, false)
    }

    fn download_with_guess(&mut self, from: u64, guess: &[u8], bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(guess);
        self.fetch(from, bytes, true)
    }

    fn copy(&mut self, to: u64, from: u64, length: u64) -> Result<()> {
        self.enqueue(&Request::Copy { to, from, length })
    }

    fn fill(&mut self, to: u64, byte: u8, length: u64) -> Result<()> {
        self.enqueue(&Request::Fill { to, byte, length })
    }

    fn fuses_multiply_add(&self) -> bool {
        self.properties.fuses_multiply_add
    }

    fn precompile(&mut self, mut texts: Vec<&str>) {
        let mut bytes = 0;
        texts.retain(|text| {
            bytes += text.len();
            bytes < wire::MAX_FRAME / 4
        });
        self.precompiled = texts.iter().map(|text| XxHash3_128::oneshot(text.as_bytes())).collect();
        self.endpoint.outgoing.push(&Request::Precompile(texts));
    }

    fn load(&mut self, text: &str, fused: bool) -> Result<ModuleId> {
        let hash = XxHash3_128::oneshot(text.as_bytes());
        let held = self.precompiled.iter().position(|&known| known == hash && fused);
        let request = held.map_or(Request::Load { text, fused }, Request::LoadPrecompiled);
        ask!(self.endpoint, request, Answer::Module(module) => module)
    }

    fn kernel(&mut self, module: ModuleId, name: &str) -> Result<(KernelId, Capacity)> {
        ask!(self.endpoint, Request::Kernel(module, name), Answer::Kernel(id, room) => (id, room))
    }

    fn launch(&mut self, kernel: KernelId, shape: Shape, arguments: &mut [Argument]) -> Result<()> {
        self.enqueue(&Request::Launch(kernel, shape, arguments.to_vec()))
    }

    fn start_clock(&mut self) -> Result<()> {
        self.enqueue(&Request::StartClock)
    }

    fn finish(&mut self) -> Result<Option<Duration>> {
        self.busy_streams.remove(&self.selected);
        ask!(self.endpoint, Request::Finish, Answer::Time(time) => time)
    }

    fn barrier(&mut self) -> Result<()> {
        if self.busy_streams.remove(&self.selected) {
            self.endpoint.outgoing.push(&Request::Barrier);
        }
        Ok(())
    }

    fn call(&mut self, call: &Call) -> Result<Reply> {
        self.note_work();
        ask!(self.endpoint, Request::Call(Box::new(call.clone())), Answer::Called(reply) => reply)
    }

    fn opencl(&self) -> Result<OpenCl> {
        OpenCl::sharing(&self.endpoint)
    }

    fn select_stream(&mut self, stream: usize) -> Result<()> {
        self.selected = stream;
        self.endpoint.outgoing.push(&Request::SelectStream(stream.try_into()?));
        Ok(())
    }

    fn wait_for_stream(&mut self, stream: usize) -> Result<()> {
        self.enqueue(&Request::WaitForStream(stream.try_into()?))
    }

    unsafe fn start_download(&mut self, from: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the bytes.
        unsafe { self.request_bytes(from, bytes, false) }
    }

    fn mark(&mut self) -> Result<Mark> {
        if let Some(mark) = self.marked.iter().find(|mark| mark.stream == self.selected) {
            return Ok(*mark);
        }
        self.marks += 1;
        let mark = Mark { stream: self.selected, count: self.marks };
        self.marked.push(mark);
        self.endpoint.outgoing.push(&Request::Mark(mark));
        self.endpoint.flush().map(|()| mark)
    }

    fn has_reached(&self, mark: Mark) -> bool {
        self.endpoint.inbox.received().has_reached(mark)
    }

    fn poll(&mut self, mark: Mark) -> Result<bool> {
        let reached = self
            .endpoint
            .inbox
            .wait_for(POLL_TIMEOUT, |received| received.has_reached(mark).then_some(()));
        Ok(reached?.is_some())
    }

    fn timestamp(&mut self) -> Result<Option<Timestamp>> {
        if !self.properties.has_timer {
            return Ok(None);
        }
        self.timestamps += 1;
        // Not `enqueue`, which might send the timestamp without the work that it times.
        self.note_work();
        self.endpoint.outgoing.push(&Request::Timestamp(self.timestamps));
        Ok(Some(Timestamp(self.timestamps)))
    }

    fn interval(&mut self, [_, Timestamp(stop)]: [Timestamp; 2]) -> Result<Option<Range<Instant>>> {
        if !self.endpoint.inbox.received().intervals.contains_key(&stop) {
            self.endpoint.flush()?;
        }
        let Range { start, end } =
            self.endpoint.inbox.wait(|received| received.intervals.remove(&stop))?;
        let [start, end] = [start, end].map(|time| self.epoch.checked_add(time));
        Ok(start.zip(end).map(|(start, end)| start..end))
    }

    fn usage(&mut self, kernel: KernelId, shape: Shape) -> Result<Option<Usage>> {
        ask!(self.endpoint, Request::Usage(kernel, shape), Answer::Usage(usage) => usage)
    }

    fn cache_bytes(&self) -> Result<u64> {
        Ok(self.properties.cache_bytes)
    }

    fn rates(&mut self, scratch: Range<u64>, _: &mut [u8]) -> Result<Option<(Rates, Duration)>> {
        ask!(self.endpoint, Request::Rates(scratch), Answer::Rates(rates) => rates)
    }
}
