//! A thread that passes a quick series of queued launches to the driver.
//!
//! The driver takes as long to start a kernel as the runner takes to prepare it, so the two overlap. All other
//! work of a stream first [flushes](Submitter::flush) what is pending, so the driver sees the runner's order.

use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{DriverError, result as driver};

use crate::compiler::analysis::Shape;
use crate::device::Argument;

/// The thread sleeps after this long with no work. It is woken by a series with shorter gaps.
const SPIN: Duration = Duration::from_micros(200);
const MAX_PENDING: usize = 256;

pub enum Work {
    Launch(sys::CUfunction, Shape, Vec<Argument>),
    /// Has the stream write a number to an address.
    Write(sys::CUdeviceptr, u64),
}

/// Work for a stream. The stream is an address, since a handle cannot be sent. None only wakes the thread.
struct Job(Option<(usize, Work)>);

// SAFETY: the handles are plain numbers, which hold in every thread that has their context.
unsafe impl Send for Job {}

pub struct Submitter {
    jobs: SyncSender<Job>,
    sent: AtomicU64,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    done: AtomicU64,
    is_awake: AtomicBool,
    error: OnceLock<DriverError>,
}

/// # Safety
/// The handles are live, and the arguments match the kernel's parameters.
pub unsafe fn launch(
    stream: sys::CUstream,
    function: sys::CUfunction,
    shape: Shape,
    arguments: &mut [Argument],
) -> Result<(), DriverError> {
    let mut pointers: Vec<*mut c_void> =
        arguments.iter_mut().map(|argument| (&raw mut *argument).cast()).collect();
    let (grid, block) = (shape.gangs.into(), (shape.lanes, shape.workers, 1));
    // SAFETY: the caller vouches for it.
    unsafe { driver::launch_kernel(function, grid, block, 0, stream, &mut pointers) }
}

impl Work {
    pub fn submit(self, stream: sys::CUstream) -> Result<(), DriverError> {
        // SAFETY: see the parent module's comment. The arguments match the kernel's parameters.
        match self {
            Self::Launch(function, shape, mut arguments) => unsafe {
                launch(stream, function, shape, &mut arguments)
            },
            Self::Write(address, value) => {
                match unsafe { sys::cuStreamWriteValue64_v2(stream, address, value, 0) } {
                    // Progress is then known only when the driver reports the stream idle.
                    CUresult::CUDA_ERROR_NOT_SUPPORTED => Ok(()),
                    status => status.result(),
                }
            }
        }
    }
}

impl Submitter {
    /// Starts the thread, asleep, in the current context. None if it would take a core from the program or the runner.
    pub fn start() -> Option<Self> {
        (crate::base::parallel::cores() > 2).then_some(())?;
        let context = driver::ctx::get_current().ok()?? as usize;
        let ((jobs, received), shared) = (sync_channel(MAX_PENDING), Arc::<Shared>::default());
        let own = shared.clone();
        std::thread::Builder::new().spawn(move || own.serve(context, &received)).ok()?;
        Some(Self { jobs, sent: AtomicU64::new(0), shared })
    }

    /// Whether work would be passed on at once. If not, and the last launch came at `last`, the next one may be.
    pub fn is_ready(&self, last: Instant) -> bool {
        let is_awake = self.shared.is_awake.load(Relaxed);
        if !is_awake && last.elapsed() < SPIN / 4 {
            drop(self.jobs.try_send(Job(None)));
        }
        is_awake
    }

    pub fn submit(&self, stream: sys::CUstream, work: Work) {
        let job = Job(Some((stream as usize, work)));
        self.sent.fetch_add(self.jobs.send(job).is_ok().into(), Relaxed);
    }

    pub fn has_pending(&self) -> bool {
        self.shared.done.load(Acquire) < self.sent.load(Relaxed)
    }

    pub fn flush(&self) {
        while self.has_pending() {
            std::thread::yield_now();
        }
    }

    /// The first failure of any work that it has passed on.
    pub fn error(&self) -> Option<DriverError> {
        self.shared.error.get().copied()
    }
}

impl Shared {
    fn serve(&self, context: usize, jobs: &Receiver<Job>) {
        // SAFETY: see the parent module's comment.
        let has_context = unsafe { driver::ctx::set_current(context as sys::CUcontext) };
        while let Some(Job(job)) = self.next(jobs) {
            let Some((stream, work)) = job else { continue };
            if let Err(error) = has_context.and_then(|()| work.submit(stream as sys::CUstream)) {
                self.error.get_or_init(|| error);
            }
            self.done.fetch_add(1, Release);
        }
    }

    fn next(&self, jobs: &Receiver<Job>) -> Option<Job> {
        let started = Instant::now();
        while self.is_awake.load(Relaxed) && started.elapsed() < SPIN {
            if let Ok(job) = jobs.try_recv() {
                return Some(job);
            }
        }
        self.is_awake.store(false, Relaxed);
        jobs.recv().ok().inspect(|_| self.is_awake.store(true, Relaxed))
    }
}
