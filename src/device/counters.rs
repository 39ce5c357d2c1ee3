//! Reading a device's hardware counters while launches are replayed.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;

use super::{Argument, Device, KernelId};
use crate::compiler::analysis::Shape;
use crate::model::recording::counters::{Stall, Traffic};

/// A launch that can be run any number of times.
#[derive(Clone)]
pub struct Replay {
    pub inputs: Vec<SavedInput>,
    pub kernels: Vec<ReplayedKernel>,
    /// Kernel text that is equivalent to the kernels' own, and has each under its name.
    pub text: String,
    /// About how long the kernels take together.
    pub time: Duration,
}

#[derive(Clone)]
pub struct SavedInput {
    pub memory: Range<u64>,
    /// The address of a copy of what the memory held before the launch.
    pub copy: u64,
    pub is_written: bool,
}

#[derive(Clone)]
pub struct ReplayedKernel {
    pub id: KernelId,
    /// No other replay's text has this name.
    pub name: String,
    pub shape: Shape,
    pub arguments: Vec<Argument>,
}

pub struct LaunchCounts {
    pub traffic: Traffic,
    pub kernels: Vec<KernelActivity>,
}

#[derive(Clone, Copy)]
pub struct KernelActivity {
    /// The clock cycles of the multiprocessor that worked longest.
    pub cycles: f64,
    /// The share of the device's resident threads that was in use during those cycles.
    pub occupancy: f64,
}

/// How often a kernel's warps were found at one instruction, in one state.
pub struct WarpSamples {
    /// The line of [`Replay::text`], from 1. None for an instruction that has none.
    pub line: Option<u32>,
    pub stall: Stall,
    pub count: u64,
}

/// Both methods overwrite the replays' memory, and give one result for each replay.
pub trait CounterReader {
    /// `scratch` is memory of several times the cache's size, whose reading empties the cache.
    fn count(&mut self, replays: &mut [Replay], scratch: Range<u64>) -> Result<Vec<LaunchCounts>>;
    /// Samples the warps of each kernel of each replay. Call it after [`Self::count`].
    fn sample(&mut self, replays: &mut [Replay]) -> Result<Vec<Vec<Vec<WarpSamples>>>>;
}

impl Replay {
    /// Puts the inputs back. After a run of this same launch, only what it writes can have changed.
    pub fn restore(&self, device: &mut dyn Device, ran_last: bool) -> Result<()> {
        let mut changed = self.inputs.iter().filter(|input| input.is_written || !ran_last);
        changed.try_for_each(|SavedInput { memory, copy, .. }| {
            device.copy(memory.start, *copy, memory.end - memory.start)
        })
    }

    pub fn launch(&mut self, device: &mut dyn Device) -> Result<()> {
        self.kernels.iter_mut().try_for_each(|it| device.launch(it.id, it.shape, &mut it.arguments))
    }
}
