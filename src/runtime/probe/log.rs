//! The checked variant's log in device memory. `codegen/c/probe.h` says what each field means.

use strum::FromRepr;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::codegen::DEPTH;

const REPORTS: usize = 128;
pub const WITNESSES: usize = 16;
const SITES: usize = 1 << 13;
const SPARE: usize = 1 << 16;
/// Where the log's areas start.
pub const AREAS: u64 = (size_of::<Head>() + 4 * SITES + 2 * SPARE) as u64;
/// `ACC_PRIVATE_AREA`.
pub const PRIVATE: u64 = 1 << 32;
/// A writer and two readers.
pub const SHADOW_BYTES: u64 = 24;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromRepr)]
#[repr(u64)]
pub enum Problem {
    Outside,
    Unmapped,
    Unset,
    Old,
    Race,
    SameValue,
    /// An iteration read a scalar that it had not written.
    CarriedIn,
    /// An iteration wrote such a scalar.
    CarriedOut,
    /// Another queue may still be working on it.
    Unwaited,
    /// The work-item is at a barrier, or at the kernel's end, and its group's first is at another.
    Diverged,
    Misaligned,
    /// The buffer's flags do not allow it.
    Forbidden,
    /// A subscript, which stands for the address, lies outside an inner dimension of its array.
    PastDimension,
}

/// `acc_log`, up to the parts that only kernels use.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Head {
    pub report_count: u64,
    pub witness_count: u64,
    pub area_count: u64,
    pub first_sorted: u64,
    pub memory_start: u64,
    pub memory_end: u64,
    pub own_tag: u64,
    pub reports: [Report; REPORTS],
    pub witnesses: [Report; WITNESSES],
    pub unordered: [u64; 1 << 10],
}

/// `acc_report`.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Report {
    pub problem: u64,
    pub site: u64,
    pub address: u64,
    pub area: u64,
    /// A race's shadow words. Other problems keep a start, a tag or an extent in the first.
    pub own: u64,
    pub other: u64,
    pub iteration: [i64; DEPTH],
}

impl Report {
    pub fn other_site(&self) -> usize {
        (self.other >> 3) as usize % SITES
    }

    /// For a launch with so many lanes.
    pub fn is_across_gangs(&self, lanes: u64) -> bool {
        let thread_bits = if lanes > 1024 { 12 } else { 10 };
        (self.own ^ self.other) >> (38 + thread_bits) != 0
    }
}

/// `acc_area`.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Area {
    pub start: u64,
    pub end: u64,
    pub validity: u64,
    pub shadow: u64,
    pub shift: u64,
    pub renewed: u64,
    pub tags: u64,
    pub plain_bytes: u64,
    pub stride: u64,
    pub instance_bytes: u64,
    pub forbidden: u64,
}
