//! An NVIDIA GPU, through the driver's API.
//!
//! Every `unsafe` block here calls the driver with this device's own live handles, on a thread
//! that has made its context current. Nothing is released: the runner's exit does that.

mod checksum;
mod clock;
mod cupti;
mod gpus;
mod rates;
mod stream;
mod submitter;

use std::collections::BTreeSet;
use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::{CString, c_void};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result as driver};

use self::checksum::ChecksumKernel;
use self::clock::GpuClock;
use self::cupti::Cupti;
pub use self::gpus::describe_gpus;
use self::gpus::{start_driver, target};
use self::stream::Stream;
use self::submitter::{Submitter, Work};
use super::background::CompileQueue;
use super::counters::CounterReader;
use super::library::{self, Libraries};
use super::{
    Argument, Call, Device, KernelFault, KernelId, Mark, ModuleId, Nvrtc, Reply, Rows, Timestamp,
    Usage,
};
use crate::base::limits::STACK;
use crate::base::source::Diagnostic;
use crate::compiler::analysis::{Capacity, Shape};
use crate::model::recording::profile::Rates;
use crate::model::recording::{DeviceInfo, DeviceKind};

/// Memory is taken from the driver in steps of this size, a multiple of every GPU's page.
const GROWTH: u64 = 32 << 20;

pub struct Cuda {
    device: sys::CUdevice,
    name: String,
    nvrtc: Arc<Nvrtc>,
    /// For unfused texts, and for fused ones.
    queues: [CompileQueue; 2],
    /// The major version of CUDA that the driver supports.
    version: i32,
    libraries: Libraries,
    /// Loaded on first use.
    cupti: Option<Arc<Cupti>>,
    streams: BTreeMap<usize, Stream>,
    selected: usize,
    submitter: Option<Arc<Submitter>>,
    /// The kernels that have been launched in a queue, each with the workers and lanes of its gangs.
    launched: BTreeSet<(usize, u32, u32)>,
    clock: GpuClock,
    stopwatch: Option<Timestamp>,
    checksum: Option<ChecksumKernel>,
    addresses: Range<u64>,
    usable_end: u64,
    capacity: u64,
    modules: Vec<sys::CUmodule>,
    kernels: Vec<sys::CUfunction>,
}

// SAFETY: the handles are plain numbers. On a thread that lacks the context, calls fail and do no harm.
unsafe impl Send for Cuda {}

fn describe(error: DriverError) -> String {
    error
        .error_string()
        .map_or(format!("{:?}", error.0), |text| text.to_string_lossy().into_owned())
}

/// Interprets a stream's error: after a kernel faults, every call on a stream fails with that
/// fault.
fn fault(error: DriverError) -> anyhow::Error {
    match error.0 {
        CUresult::CUDA_ERROR_LAUNCH_TIMEOUT => KernelFault::Timeout.into(),
        CUresult::CUDA_ERROR_ILLEGAL_ADDRESS | CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR => {
            KernelFault::Memory(describe(error)).into()
        }
        _ => KernelFault::Other(describe(error)).into(),
    }
}

/// Interprets a launch's error. A launch that the driver rejects has not run, and harms nothing.
fn launch_error(error: DriverError) -> anyhow::Error {
    let help = match error.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY | CUresult::CUDA_ERROR_INVALID_VALUE => {
            "the GPU keeps local arrays for all threads that it can hold at once, and at most \
             512 KiB for each; make large ones smaller"
        }
        CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES => "ask for fewer workers or lanes",
        _ => return fault(error),
    };
    Diagnostic::new(format!("the GPU cannot start a kernel: {}", describe(error))).help(help).into()
}

impl Cuda {
    pub fn open(number: usize, wanted_base: u64) -> Result<Self> {
        let version = start_driver()?;
        let count = driver::device::get_count()?;
        ensure!(number < count as usize, "there is no GPU number {number}; the driver has {count}");
        let device = driver::device::get(number as i32)?;
        let nvrtc = Nvrtc::find(target(device, version)?)?;
        let mut base = 0;
        // SAFETY: see the module's comment.
        let size = unsafe {
            driver::ctx::set_current(
                driver::primary_ctx::retain(device).context("cannot open the GPU")?,
            )?;
            let size = (driver::device::total_mem(device)? as u64).next_multiple_of(GROWTH);
            sys::cuMemAddressReserve(&mut base, size as usize, 0, wanted_base, 0)
                .result()
                .map_err(|error| {
                    anyhow!("cannot reserve addresses for the GPU's memory: {}", describe(error))
                })?;
            size
        };
        let submitter = Submitter::start().map(Arc::new);
        let mut stream = Stream::new(submitter.clone())?;
        Ok(Self {
            device,
            name: driver::device::get_name(device)?,
            nvrtc: nvrtc.into(),
            queues: Default::default(),
            version: version / 1000,
            libraries: Libraries::default(),
            cupti: None,
            clock: GpuClock::new(stream.for_work())?,
            stopwatch: None,
            checksum: None,
            streams: [(0, stream)].into(),
            selected: 0,
            submitter,
            launched: BTreeSet::new(),
            addresses: base..base + size,
            usable_end: base,
            capacity: driver::mem_get_info()?.0 as u64,
            modules: Vec::new(),
            kernels: Vec::new(),
        })
    }

    fn attribute(&self, attribute: Attribute) -> Result<u64> {
        // SAFETY: see the module's comment.
        Ok(unsafe { driver::device::get_attribute(self.device, attribute) }? as u64)
    }

    /// Loads what NVRTC has compiled.
    fn load_code(&mut self, code: &[u8]) -> Result<ModuleId> {
        // SAFETY: see the module's comment. A cubin says how long it is, and PTX ends with a zero.
        self.modules.push(
            unsafe { driver::module::load_data(code.as_ptr().cast()) }
                .context("cannot load the kernels")?,
        );
        Ok(ModuleId(self.modules.len() - 1))
    }

    fn start_queue(&mut self, texts: Vec<&str>, fused: bool) {
        let nvrtc = self.nvrtc.clone();
        let compile = move |text: &str| drop(nvrtc.compile(text, fused));
        self.queues[usize::from(fused)] = CompileQueue::start(texts, STACK, compile);
    }

    fn stream_at(&mut self, stream: usize) -> &mut Stream {
        self.streams.get_mut(&stream).expect("a stream is selected before it is named")
    }

    fn stream(&mut self) -> &mut Stream {
        self.stream_at(self.selected)
    }

    fn stream_for_work(&mut self) -> sys::CUstream {
        self.stream().for_work()
    }
}

impl Device for Cuda {
    fn info(&self) -> DeviceInfo {
        DeviceInfo { kind: DeviceKind::Cuda, name: self.name.clone(), fallback: None, host: None }
    }

    fn has_timer(&self) -> bool {
        true
    }

    fn addresses(&self) -> Range<u64> {
        self.addresses.clone()
    }

    fn grow(&mut self, end: u64) -> Result<bool> {
        let Some(missing) = end.checked_sub(self.usable_end).filter(|&missing| missing > 0) else {
            return Ok(true);
        };
        let size = missing.next_multiple_of(GROWTH) as usize;
        let location = sys::CUmemLocation {
            type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
            id: self.device,
        };
        let access = sys::CUmemAccessDesc {
            location,
            flags: sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        // SAFETY: see the module's comment. Zero is a valid value of each property.
        unsafe {
            let properties = sys::CUmemAllocationProp {
                type_: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
                location,
                ..std::mem::zeroed()
            };
            let mut handle = 0;
            match sys::cuMemCreate(&mut handle, size, &properties, 0) {
                CUresult::CUDA_ERROR_OUT_OF_MEMORY => return Ok(false),
                status => status.result()?,
            }
            sys::cuMemMap(self.usable_end, size, 0, handle, 0).result()?;
            sys::cuMemSetAccess(self.usable_end, size, &access, 1).result()?;
        }
        self.usable_end += size as u64;
        Ok(true)
    }

    fn capacity(&self) -> u64 {
        self.capacity
    }

    fn allocate_on_host(&mut self, size: u64) -> Option<u64> {
        // SAFETY: see the module's comment. Such memory has one address for the host and the GPU.
        let start =
            unsafe { driver::malloc_host(size.max(1) as usize, sys::CU_MEMHOSTALLOC_DEVICEMAP) };
        start.ok().map(|start| start as u64)
    }

    fn free_on_host(&mut self, start: u64) {
        self.stream().flushed();
        // SAFETY: see the module's comment. The driver waits for the work that may use the memory.
        let _ = unsafe { driver::free_host(start as *mut c_void) };
    }

    fn pin(&mut self, buffer: &mut [u8]) {
        // SAFETY: the buffer outlives the device. If it cannot be pinned, copies are only slower.
        let _ = unsafe { sys::cuMemHostRegister_v2(buffer.as_mut_ptr().cast(), buffer.len(), 0) };
    }

    fn upload(&mut self, to: u64, bytes: &[u8]) -> Result<()> {
        // The driver takes a small copy from ordinary memory into its own before it returns, which
        // spares a wait for each reduction's starting value and each table of the checks.
        if bytes.len() <= 16 << 10 {
            let unpinned = bytes.to_vec();
            // SAFETY: the driver is done with the bytes.
            return unsafe { self.start_upload(to, &unpinned) };
        }
        // SAFETY: the copy ends before the bytes can change.
        unsafe { self.start_upload(to, bytes) }?;
        self.stream().wait()
    }

    fn download(&mut self, from: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the copy ends before the bytes can be read.
        unsafe { self.start_download(from, bytes) }?;
        self.stream().wait()
    }

    fn copy(&mut self, to: u64, from: u64, length: u64) -> Result<()> {
        // SAFETY: see the module's comment.
        unsafe { driver::memcpy_dtod_async(to, from, length as usize, self.stream_for_work()) }
            .map_err(fault)
    }

    fn copy_rows(&mut self, to: Rows, from: Rows, length: u64, count: u64) -> Result<()> {
        let copy = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_DEVICE,
            srcHost: std::ptr::null(),
            srcDevice: from.start,
            srcArray: std::ptr::null_mut(),
            srcPitch: from.stride as usize,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_DEVICE,
            dstHost: std::ptr::null_mut(),
            dstDevice: to.start,
            dstArray: std::ptr::null_mut(),
            dstPitch: to.stride as usize,
            WidthInBytes: length as usize,
            Height: count as usize,
        };
        // SAFETY: see the module's comment.
        match unsafe { sys::cuMemcpy2DAsync_v2(&copy, self.stream_for_work()) } {
            // The driver may refuse any pitch that it has not chosen itself.
            CUresult::CUDA_ERROR_INVALID_VALUE => {
                (0..count).try_for_each(|row| self.copy(to.row(row), from.row(row), length))
            }
            outcome => outcome.result().map_err(fault),
        }
    }

    fn fill(&mut self, to: u64, byte: u8, length: u64) -> Result<()> {
        // SAFETY: see the module's comment.
        unsafe { driver::memset_d8_async(to, byte, length as usize, self.stream_for_work()) }
            .map_err(fault)
    }

    fn checksum(&mut self, ranges: &[Range<u64>]) -> Result<Option<u64>> {
        let kernel = self.checksum.map_or_else(|| ChecksumKernel::load(self), Ok)?;
        self.checksum = Some(kernel);
        kernel.run(self, ranges).map(Some)
    }

    fn fuses_multiply_add(&self) -> bool {
        true
    }

    fn load(&mut self, text: &str, fused: bool) -> Result<ModuleId> {
        self.queues[usize::from(fused)].take(text);
        let code = self.nvrtc.compile(text, fused)?;
        self.load_code(&code)
    }

    fn precompile(&mut self, texts: Vec<&str>) {
        self.start_queue(texts, true);
    }

    fn precompile_unfused(&mut self, texts: Vec<&str>) {
        self.start_queue(texts, false);
    }

    fn kernel(&mut self, module: ModuleId, name: &str) -> Result<(KernelId, Capacity)> {
        const TYPICAL_GANG: i32 = 256;
        let cores = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        // SAFETY: see the module's comment.
        let (threads, gangs) = unsafe {
            let function =
                driver::module::get_function(self.modules[module.0], CString::new(name)?)?;
            self.kernels.push(function);
            let most = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
            let threads = driver::function::get_function_attribute(function, most)?;
            (
                threads,
                driver::occupancy::max_active_block_per_multiprocessor(function, TYPICAL_GANG, 0)?,
            )
        };
        let resident_threads = cores * (gangs.max(1) * TYPICAL_GANG) as u64;
        Ok((
            KernelId(self.kernels.len() - 1),
            Capacity { threads_per_gang: threads as u64, resident_threads, cheap_gangs: true },
        ))
    }

    fn launch(&mut self, kernel: KernelId, shape: Shape, arguments: &mut [Argument]) -> Result<()> {
        let function = self.kernels[kernel.0];
        // The driver may refuse a kernel's first launch with gangs of some size, which must be known at once.
        let is_proven =
            self.selected != 0 && !self.launched.insert((kernel.0, shape.workers, shape.lanes));
        if is_proven && self.stream().defer(|| Work::Launch(function, shape, arguments.to_vec())) {
            return Ok(());
        }
        // SAFETY: see the module's comment. The arguments match the kernel's parameters.
        unsafe { submitter::launch(self.stream_for_work(), function, shape, arguments) }
            .map_err(launch_error)
    }

    fn start_clock(&mut self) -> Result<()> {
        self.stopwatch = self.timestamp()?;
        Ok(())
    }

    fn finish(&mut self) -> Result<Option<Duration>> {
        let Some(start) = self.stopwatch.take() else { return self.stream().wait().map(|()| None) };
        let stream = self.stream_for_work();
        let stop = self.clock.timestamp(stream)?;
        self.stream().wait()?;
        self.clock.length(start, stop).map(Some)
    }

    fn call(&mut self, call: &Call) -> Result<Reply> {
        if call.is_synchronous {
            self.stream().wait()?;
        }
        let (stream, version) = (self.stream_for_work() as u64, self.version);
        let reply =
            self.libraries.call(call, stream, || library::find(&call.prototype, version))?;
        if call.is_synchronous {
            driver::ctx::synchronize().map_err(fault)?;
        }
        Ok(reply)
    }

    fn select_stream(&mut self, stream: usize) -> Result<()> {
        if let Entry::Vacant(place) = self.streams.entry(stream) {
            place.insert(Stream::new(self.submitter.clone())?);
        }
        self.selected = stream;
        Ok(())
    }

    fn wait_for_stream(&mut self, stream: usize) -> Result<()> {
        let tail = self.stream_at(stream).tail()?;
        let flags = sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
        // SAFETY: see the module's comment.
        unsafe { driver::stream::wait_event(self.stream_for_work(), tail, flags) }.map_err(fault)
    }

    unsafe fn start_upload(&mut self, to: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: see the module's comment. The caller vouches for the bytes.
        unsafe { driver::memcpy_htod_async(to, bytes, self.stream_for_work()) }.map_err(fault)
    }

    unsafe fn start_download(&mut self, from: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: see the module's comment. The caller vouches for the bytes.
        unsafe { driver::memcpy_dtoh_async(bytes, from, self.stream_for_work()) }.map_err(fault)
    }

    fn mark(&mut self) -> Result<Mark> {
        Ok(Mark { stream: self.selected, count: self.stream().mark()? })
    }

    fn has_reached(&self, mark: Mark) -> bool {
        self.streams[&mark.stream].has_reached(mark.count)
    }

    fn poll(&mut self, mark: Mark) -> Result<bool> {
        self.stream_at(mark.stream).poll(mark.count)
    }

    fn timestamp(&mut self) -> Result<Option<Timestamp>> {
        let stream = self.stream_for_work();
        self.clock.timestamp(stream).map(Some)
    }

    fn interval(&mut self, [start, stop]: [Timestamp; 2]) -> Result<Option<Range<Instant>>> {
        self.clock.interval(start, stop).map(Some)
    }

    fn length(&mut self, [start, stop]: [Timestamp; 2]) -> Result<Option<Duration>> {
        self.clock.length(start, stop).map(Some)
    }

    fn usage(&mut self, kernel: KernelId, shape: Shape) -> Result<Option<Usage>> {
        let (function, threads) = (self.kernels[kernel.0], shape.workers * shape.lanes);
        let registers = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS;
        // SAFETY: see the module's comment.
        let (registers, gangs) = unsafe {
            (
                driver::function::get_function_attribute(function, registers)?,
                driver::occupancy::max_active_block_per_multiprocessor(
                    function,
                    threads as i32,
                    0,
                )?,
            )
        };
        let cores = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let threads_per_core =
            self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
        let resident = shape.gang_count().min(cores * gangs as u64) * u64::from(threads);
        let occupancy = resident as f64 / (cores * threads_per_core) as f64;
        Ok(Some(Usage { registers: registers as u32, occupancy }))
    }

    fn cache_bytes(&self) -> Result<u64> {
        self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)
    }

    fn counter_reader(&mut self) -> Result<&mut dyn CounterReader> {
        self.cupti()?;
        Ok(self)
    }

    fn rates(
        &mut self,
        scratch: Range<u64>,
        pinned: &mut [u8],
    ) -> Result<Option<(Rates, Duration)>> {
        rates::measure(self, scratch, pinned).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watchdog_timeout_is_distinguished_from_a_kernel_fault() {
        let stopped = fault(DriverError(CUresult::CUDA_ERROR_LAUNCH_TIMEOUT));
        let error = stopped.downcast::<KernelFault>().unwrap().timeout().unwrap();
        assert!(error.message.contains("watchdog"));
        assert!(
            KernelFault::Memory("an illegal memory access was encountered".into())
                .timeout()
                .is_none()
        );
    }
}
