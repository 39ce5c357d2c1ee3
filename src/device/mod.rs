//! Devices that run kernels: memory, copies, modules, launches and streams. Nothing here knows a
//! language or a dialect.
//!
//! A device's memory is one range of addresses, which it backs from the start as far as it is asked
//! to. The range lies where no process has anything of its own. So the program can map an image of
//! it at the same addresses, and pointers kept in device memory hold there as well.

mod background;
mod checksum;
pub mod counters;
mod cuda;
mod emulator;
mod host_arguments;
pub mod library;
mod nvrtc;
pub mod opencl;
pub mod remote;
#[cfg(debug_assertions)]
mod simulation;

use std::ops::Range;
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

pub use self::checksum::checksum;
use self::counters::CounterReader;
pub use self::cuda::describe_gpus;
use self::library::{Call, Reply};
pub use self::nvrtc::{GpuTarget, Nvrtc};
use crate::base::launcher;
use crate::base::source::Diagnostic;
use crate::base::toolchain::Compiler;
use crate::compiler::analysis::{Capacity, Shape};
use crate::model::recording::DeviceInfo;
use crate::model::recording::profile::Rates;

/// The most memory that a device can have.
pub const MAX_MEMORY: u64 = 1 << 40;
/// The number of devices whose memory fits above any heap and below any executable, library or
/// stack.
pub const MAX_DEVICES: usize = 32;

/// The preferred start of the memory of the device with this number.
pub fn base_address(number: usize) -> u64 {
    0x2000_0000_0000 + number as u64 * MAX_MEMORY
}

/// A kernel's argument: any scalar, stored in the first bytes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[repr(C, align(16))]
pub struct Argument(pub [u8; 32]);

impl Argument {
    pub fn word(self) -> u64 {
        u64::from_ne_bytes(std::array::from_fn(|position| self.0[position]))
    }
}

impl From<u64> for Argument {
    fn from(word: u64) -> Self {
        let mut argument = Self::default();
        argument.0[..8].copy_from_slice(&word.to_ne_bytes());
        argument
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ModuleId(usize);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct KernelId(usize);

/// A point in a stream's work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    stream: usize,
    count: u64,
}

/// A handle to the time at which a stream reaches some point.
pub struct Timestamp(usize);

/// The share of a GPU's resources that a kernel uses in some launch shape.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Usage {
    pub registers: u32,
    pub occupancy: f64,
}

/// A fault in a kernel, after which the device cannot be used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum KernelFault {
    /// It accessed memory that it has no right to, or overflowed its stack. In the device's words.
    Memory(String),
    /// The GPU's watchdog ended it.
    Timeout,
    Other(String),
}

impl KernelFault {
    /// The error for a kernel that the GPU's watchdog has ended, which need not be the program's fault.
    pub fn timeout(&self) -> Option<Diagnostic> {
        (*self == Self::Timeout).then(|| {
            Diagnostic::new(format!("a kernel was stopped: {self}")).help(
                "a GPU that drives a display limits each kernel to a few seconds, and checked \
                 kernels are slower; use less data, another GPU or `--device emulator`",
            )
        })
    }
}

impl std::fmt::Display for KernelFault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Memory(message) | Self::Other(message) => message,
            Self::Timeout => "it ran for longer than the GPU's watchdog allows",
        })
    }
}

impl std::error::Error for KernelFault {}

/// Evenly spaced addresses on a device.
#[derive(Clone, Copy)]
pub struct Rows {
    pub start: u64,
    pub stride: u64,
}

impl Rows {
    fn row(self, number: u64) -> u64 {
        self.start + number * self.stride
    }
}

/// Work goes to the selected stream, which does it in the order asked for. A copy to or from the
/// host is complete when it returns, unless it is only started.
///
/// The provided methods suit a device that is synchronous and has no timer.
pub trait Device: Send {
    fn info(&self) -> DeviceInfo;
    /// Whether an answer takes a round trip, so that callers should wait only when they must.
    fn is_remote(&self) -> bool {
        false
    }
    fn has_timer(&self) -> bool {
        false
    }
    fn addresses(&self) -> Range<u64>;
    /// Makes the addresses below `end` usable. False if the memory is used up.
    fn grow(&mut self, end: u64) -> Result<bool>;
    /// How much memory the device had free when it was opened.
    fn capacity(&self) -> u64 {
        self.addresses().end - self.addresses().start
    }
    /// Allocates some of the host's memory, which kernels and copies then reach as they do the
    /// device's, but slowly. None if that cannot be done.
    fn allocate_on_host(&mut self, _size: u64) -> Option<u64> {
        None
    }
    fn free_on_host(&mut self, _start: u64) {}

    /// Pins `buffer` for faster copies. It must outlive the device.
    fn pin(&mut self, _buffer: &mut [u8]) {}
    fn upload(&mut self, to: u64, bytes: &[u8]) -> Result<()>;
    fn download(&mut self, from: u64, bytes: &mut [u8]) -> Result<()>;
    /// Downloads bytes that probably equal `guess`. A remote device sends only the differences.
    fn download_with_guess(&mut self, from: u64, _guess: &[u8], bytes: &mut [u8]) -> Result<()> {
        self.download(from, bytes)
    }
    fn copy(&mut self, to: u64, from: u64, length: u64) -> Result<()>;
    /// Copies `count` rows of `length` bytes within the device.
    fn copy_rows(&mut self, to: Rows, from: Rows, length: u64, count: u64) -> Result<()> {
        (0..count).try_for_each(|row| self.copy(to.row(row), from.row(row), length))
    }
    fn fill(&mut self, to: u64, byte: u8, length: u64) -> Result<()>;

    /// The sum of the [`checksum`]s of these ranges. None if it would be no quicker than a download.
    fn checksum(&mut self, _ranges: &[Range<u64>]) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Whether kernels fuse multiplications with additions, unless they are loaded unfused.
    fn fuses_multiply_add(&self) -> bool;
    fn load(&mut self, text: &str, fused: bool) -> Result<ModuleId>;
    /// Starts to compile these texts in the background, for a later fused [`Self::load`], which
    /// waits for its own text and reports any failure.
    fn precompile(&mut self, _texts: Vec<&str>) {}
    /// As [`Self::precompile`], for loads that are not fused.
    fn precompile_unfused(&mut self, _texts: Vec<&str>) {}
    fn kernel(&mut self, module: ModuleId, name: &str) -> Result<(KernelId, Capacity)>;
    fn launch(&mut self, kernel: KernelId, shape: Shape, arguments: &mut [Argument]) -> Result<()>;
    /// Starts a stopwatch for the launches up to the next [`Self::finish`].
    fn start_clock(&mut self) -> Result<()> {
        Ok(())
    }
    /// Waits for the launches, and gives their time if it was taken on a GPU.
    fn finish(&mut self) -> Result<Option<Duration>>;
    /// Orders all later work, in any stream, after the selected stream's work so far.
    fn barrier(&mut self) -> Result<()> {
        self.finish().map(drop)
    }

    /// Calls a function of a library, such as cuBLAS, that works on device memory.
    fn call(&mut self, call: &Call) -> Result<Reply>;

    /// The OpenCL runtime of a remote device's machine.
    fn opencl(&self) -> Result<remote::OpenCl> {
        bail!("the device is not remote")
    }

    /// Streams are numbered from 0, which is selected at first, and run side by side.
    fn select_stream(&mut self, _stream: usize) -> Result<()> {
        Ok(())
    }
    /// Orders the selected stream's later work after another stream's work so far.
    fn wait_for_stream(&mut self, _stream: usize) -> Result<()> {
        Ok(())
    }
    /// # Safety
    /// `bytes` must stay as they are until a later mark is reached.
    unsafe fn start_upload(&mut self, to: u64, bytes: &[u8]) -> Result<()> {
        self.upload(to, bytes)
    }
    /// # Safety
    /// `bytes` must stay valid and unused until a later mark is reached.
    unsafe fn start_download(&mut self, from: u64, bytes: &mut [u8]) -> Result<()> {
        self.download(from, bytes)
    }
    /// Marks the end of the selected stream's work so far.
    fn mark(&mut self) -> Result<Mark> {
        Ok(Mark::default())
    }
    /// Whether the work before `mark` is done. This is cheap, and still accurate after a fault.
    fn has_reached(&self, _mark: Mark) -> bool {
        true
    }
    /// As [`Self::has_reached`], but fails if a fault keeps the mark from ever being reached.
    fn poll(&mut self, _mark: Mark) -> Result<bool> {
        Ok(true)
    }
    /// Polls until the mark is reached.
    fn await_mark(&mut self, mark: Mark) -> Result<()> {
        while !self.poll(mark)? {}
        Ok(())
    }

    /// Records a timestamp in the selected stream. Timestamps are taken in pairs: start, then stop.
    fn timestamp(&mut self) -> Result<Option<Timestamp>> {
        Ok(None)
    }
    /// The instants at which the stream reached a pair of timestamps.
    fn interval(&mut self, _stamps: [Timestamp; 2]) -> Result<Option<Range<Instant>>> {
        Ok(None)
    }
    /// The length of [`Self::interval`], which may cost less than its place does.
    fn length(&mut self, stamps: [Timestamp; 2]) -> Result<Option<Duration>> {
        Ok(self.interval(stamps)?.map(|interval| interval.end - interval.start))
    }
    fn usage(&mut self, _kernel: KernelId, _shape: Shape) -> Result<Option<Usage>> {
        Ok(None)
    }
    fn cache_bytes(&self) -> Result<u64> {
        Ok(0)
    }
    /// Fails with the reason why the device has no counters to read.
    fn counter_reader(&mut self) -> Result<&mut dyn CounterReader> {
        bail!("they need an NVIDIA GPU on the machine that runs accscope")
    }
    /// Measures the peak rates, and what timestamps add to the time of a kernel in an idle stream.
    fn rates(
        &mut self,
        _scratch: Range<u64>,
        _pinned: &mut [u8],
    ) -> Result<Option<(Rates, Duration)>> {
        Ok(None)
    }
}

/// The user's choice among the devices of one machine.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DeviceChoice {
    Auto,
    Emulator,
    /// Any GPU.
    Gpu,
    Cuda(usize),
    /// As `Auto`, for a program that may need a context of its own on the GPU.
    BesideOpenCl,
}

impl DeviceChoice {
    pub fn beside_opencl(self) -> Self {
        if self == Self::Auto { Self::BesideOpenCl } else { self }
    }

    /// Fails if a GPU must be left to the program: one in exclusive-process mode allows one
    /// context.
    fn check_gpu_is_free(self, is_exclusive: bool) -> Result<()> {
        ensure!(
            !(is_exclusive && self == Self::BesideOpenCl),
            "the GPU is in exclusive-process mode, and is left to the program"
        );
        Ok(())
    }
}

impl FromStr for DeviceChoice {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match (text, text.strip_prefix("cuda:").map(str::parse)) {
            ("auto", _) => Self::Auto,
            ("emulator", _) => Self::Emulator,
            ("cuda", _) => Self::Gpu,
            (_, Some(Ok(number))) => Self::Cuda(number),
            _ => bail!("expected `auto`, `emulator`, `cuda` or `cuda:N`"),
        })
    }
}

/// Opens the chosen device. `compiler` is called only for the emulator.
pub fn open(
    choice: DeviceChoice,
    compiler: impl FnOnce() -> Result<Compiler>,
    seed: u64,
    base: u64,
) -> Result<Box<dyn Device>> {
    let emulator = |reason: Option<String>| -> Result<Box<dyn Device>> {
        Ok(Box::new(emulator::Emulator::open(compiler()?, seed, base, reason)?))
    };
    let gpu_of_rank = || -> Result<cuda::Cuda> {
        let (_, gpus) = describe_gpus()?;
        let number = launcher::variables().gpu(gpus.len());
        choice.check_gpu_is_free(gpus.get(number).is_some_and(|gpu| gpu.is_exclusive))?;
        cuda::Cuda::open(number, base)
    };
    match choice {
        DeviceChoice::Emulator => emulator(None),
        DeviceChoice::Cuda(number) => Ok(Box::new(cuda::Cuda::open(number, base)?)),
        DeviceChoice::Gpu => Ok(Box::new(gpu_of_rank()?)),
        DeviceChoice::Auto | DeviceChoice::BesideOpenCl => match gpu_of_rank() {
            Ok(gpu) => Ok(Box::new(gpu)),
            Err(error) => emulator(Some(format!("{error:#}"))),
        },
    }
}

pub fn host_name() -> Option<String> {
    Some(std::fs::read_to_string("/proc/sys/kernel/hostname").ok()?.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exclusive_gpu_is_left_to_a_program_that_uses_opencl() {
        let takes =
            |choice: DeviceChoice, is_exclusive| choice.check_gpu_is_free(is_exclusive).is_ok();
        assert!(!takes(DeviceChoice::Auto.beside_opencl(), true));
        assert!(
            takes(DeviceChoice::Auto.beside_opencl(), false) && takes(DeviceChoice::Auto, true)
        );
        assert!(takes(DeviceChoice::Gpu.beside_opencl(), true));
    }
}
