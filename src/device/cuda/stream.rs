//! A CUDA stream that counts its progress in the host's memory.
//!
//! Unlike an event, that count costs nothing to read, and can still be read after a kernel has
//! faulted. So it tells which kernel was running.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Acquire};
use std::time::Instant;

use anyhow::Result;
use cudarc::driver::result as driver;
use cudarc::driver::sys::{self, CUresult};

use super::fault;
use super::submitter::{Submitter, Work};

/// How often the count is read between two queries to the driver, which alone knows of a fault.
const READS_PER_QUERY: usize = 2000;

pub struct Stream {
    handle: sys::CUstream,
    /// The event that other streams wait for.
    tail: sys::CUevent,
    /// The last mark that the GPU has passed, and the address at which the GPU writes it.
    progress: (&'static AtomicU64, sys::CUdeviceptr),
    marks: u64,
    /// The last mark at which the driver has found the stream idle.
    drained: u64,
    /// Whether the stream has been given work since its last mark.
    unmarked: bool,
    /// Shared by the device's streams.
    submitter: Option<Arc<Submitter>>,
    last_launch: Instant,
}

impl Stream {
    pub fn new(submitter: Option<Arc<Submitter>>) -> Result<Self> {
        // SAFETY: see the parent module's comment. The pinned word is aligned, and never freed.
        let progress = unsafe {
            let word = driver::malloc_host(8, sys::CU_MEMHOSTALLOC_DEVICEMAP)?;
            let mut address = 0;
            sys::cuMemHostGetDevicePointer_v2(&mut address, word, 0).result()?;
            word.cast::<u64>().write(0);
            (AtomicU64::from_ptr(word.cast()), address)
        };
        Ok(Self {
            handle: driver::stream::create(driver::stream::StreamKind::NonBlocking)?,
            tail: driver::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?,
            progress,
            marks: 0,
            drained: 0,
            unmarked: false,
            submitter,
            last_launch: Instant::now(),
        })
    }

    /// The handle, for a caller that is about to give it work.
    pub fn for_work(&mut self) -> sys::CUstream {
        self.unmarked = true;
        self.flushed()
    }

    /// The handle, once the driver has all the work so far.
    pub fn flushed(&self) -> sys::CUstream {
        self.submitter.iter().for_each(|submitter| submitter.flush());
        self.handle
    }

    /// Leaves a launch to the submitter if it is one of a quick series, each of which has a mark after it.
    /// Returns whether it has.
    pub fn defer(&mut self, launch: impl FnOnce() -> Work) -> bool {
        let last = std::mem::replace(&mut self.last_launch, Instant::now());
        let ready = self.submitter.as_ref().filter(|it| !self.unmarked && it.is_ready(last));
        let Some(submitter) = ready else { return false };
        submitter.submit(self.handle, launch());
        self.unmarked = true;
        true
    }

    fn check_submitter(&self) -> Result<()> {
        self.submitter.as_ref().and_then(|it| it.error()).map_or(Ok(()), |error| Err(fault(error)))
    }

    /// An event that follows all its work so far, until the next call.
    pub fn tail(&self) -> Result<sys::CUevent> {
        // SAFETY: see the parent module's comment.
        unsafe { driver::event::record(self.tail, self.flushed()) }.map_err(fault)?;
        Ok(self.tail)
    }

    pub fn mark(&mut self) -> Result<u64> {
        if std::mem::take(&mut self.unmarked) {
            self.marks += 1;
            let write = Work::Write(self.progress.1, self.marks);
            match self.submitter.as_ref().filter(|it| it.has_pending()) {
                Some(submitter) => submitter.submit(self.handle, write),
                None => write.submit(self.handle).map_err(fault)?,
            }
            self.check_submitter()?;
        }
        Ok(self.marks)
    }

    pub fn has_reached(&self, mark: u64) -> bool {
        self.progress.0.load(Acquire).max(self.drained) >= mark
    }

    pub fn poll(&mut self, mark: u64) -> Result<bool> {
        if (0..READS_PER_QUERY).any(|_| self.has_reached(mark)) {
            return self.check_submitter().map(|()| true);
        }
        // SAFETY: see the parent module's comment.
        match unsafe { sys::cuStreamQuery(self.flushed()) } {
            CUresult::CUDA_SUCCESS => self.drained = self.marks,
            CUresult::CUDA_ERROR_NOT_READY => {}
            status => status.result().map_err(fault)?,
        }
        self.check_submitter().map(|()| self.has_reached(mark))
    }

    pub fn wait(&mut self) -> Result<()> {
        if !self.unmarked && self.drained == self.marks {
            return Ok(());
        }
        // SAFETY: see the parent module's comment.
        unsafe { driver::stream::synchronize(self.flushed()) }.map_err(fault)?;
        (self.drained, self.unmarked) = (self.marks, false);
        self.check_submitter()
    }
}
