//! What a GPU's hardware counters say of one launch of a region, which was replayed after the program's end.

use serde::{Deserialize, Serialize};

use crate::base::source::Span;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    /// Which of the region's launches was replayed, from 1.
    pub launch: u64,
    /// How many launches like that one would do the work of all the region's launches.
    pub weight: f64,
    pub traffic: Traffic,
    /// The share of the device's resident threads that was in use on average, from 0 to 1.
    pub occupancy: f64,
    /// What the warps spent their time on, the greatest share first. Empty if they were not sampled.
    pub stalls: Vec<(Stall, f64)>,
    /// The source lines that were sampled, the greatest share first.
    pub lines: Vec<LineShare>,
    pub layout: Option<LayoutTrial>,
}

/// The launch's time with some arrays stored in another order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LayoutTrial {
    /// The arrays whose innermost dimension became that of the counter `lane`.
    pub transposed: Vec<String>,
    /// The arrays of structs that became an array for each member.
    pub split: Vec<String>,
    pub lane: String,
    pub before_ns: u64,
    pub after_ns: u64,
}

/// The bytes that a launch moves at each level of memory, when it starts with an empty cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traffic {
    pub dram_read: u64,
    pub dram_written: u64,
    /// The results that are still in the cache at the launch's end, and go to DRAM later.
    pub dram_written_later: u64,
    pub l2: u64,
    pub l1: u64,
    /// The part of `l1` that is in local memory: spilled registers and private arrays.
    pub local: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LineShare {
    pub span: Span,
    /// Its share of the time of the region's kernels, from 0 to 1.
    pub share: f64,
    /// What the warps at this line spent most of their time on.
    pub stall: Stall,
}

/// Why a warp did not issue its next instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stall {
    /// It waited for a load from global or local memory.
    Memory,
    /// A queue of memory instructions was full.
    MemoryQueue,
    /// It waited for shared memory, a shuffle or a special function.
    SharedMemory,
    Constants,
    /// An arithmetic unit was busy.
    Arithmetic,
    /// It waited for the result of its own last arithmetic.
    Dependence,
    Barrier,
    /// It waited for instructions, or for the target of a branch.
    Fetch,
    /// It was ready, and either issued or gave way to another warp.
    Ready,
    Other,
}

impl Traffic {
    /// All that the launch makes DRAM read and write.
    pub fn dram(&self) -> u64 {
        self.dram_read.saturating_add(self.dram_written).saturating_add(self.dram_written_later)
    }
}

impl Stall {
    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::MemoryQueue => "memory queue",
            Self::SharedMemory => "shared memory",
            Self::Constants => "constants",
            Self::Arithmetic => "arithmetic",
            Self::Dependence => "dependence",
            Self::Barrier => "barrier",
            Self::Fetch => "fetch",
            Self::Ready => "ready",
            Self::Other => "other",
        }
    }
}
