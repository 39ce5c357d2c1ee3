//! The checked variant's log in device memory. `compiler/codegen/c/check_log.h` says what each field means.

use strum::FromRepr;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::compiler::codegen::DEPTH;

pub const REPORTS: usize = 1024;
pub const WITNESSES: usize = 16;
const SPARE: usize = 1 << 16;
/// Where the log's reports start, its spare bytes, and its areas.
pub const FIRST_REPORT: u64 = size_of::<LogHeader>() as u64;
pub const ZEROS: u64 = FIRST_REPORT + (REPORTS * size_of::<Report>()) as u64;
pub const AREAS: u64 = ZEROS + 2 * SPARE as u64;
/// `ACC_SLOTS`, and the room for an `acc_clock` or for `acc_releases`.
pub const SLOTS: u64 = 1 << 12;
pub const CLOCK_BYTES: u64 = 32;
/// `ACC_PRIVATE_AREA`.
pub const PRIVATE: u64 = 1 << 32;
/// The shadow of one element holds a writer and two readers.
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
    /// An iteration wrote a scalar that others read before they write it.
    CarriedOut,
    /// Another queue may still be working on the memory.
    Unwaited,
    /// The work-item is at a barrier, or at the kernel's end, and its group's first is at another.
    Diverged,
    Misaligned,
    /// The buffer's flags do not allow the access.
    Forbidden,
    /// A subscript, which stands for the address, lies outside an inner dimension of its array.
    PastDimension,
    /// An unset value has been stored, which is no fault until it is used.
    UnsetCopied,
    /// An access was refused, but its address came from a faulty value that has been reported.
    Consequence,
    /// The access meets an `async_work_group_copy` that has not been waited for.
    CopyPending,
    /// The kernel has ended without waiting for an `async_work_group_copy`.
    CopyAbandoned,
    /// An offset, which stands for the address, lies outside one of its site's dimensions.
    PastBounds,
    /// A NaN or an infinity has been stored in the program's data, where there was none.
    NonFinite,
}

/// `acc_log`, up to the parts that only kernels use.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct LogHeader {
    pub report_count: u64,
    pub witness_count: u64,
    pub area_count: u64,
    pub first_sorted: u64,
    pub memory_start: u64,
    pub memory_end: u64,
    pub mark_shift: u64,
    pub is_out_of_epochs: u64,
    pub has_non_finite: u64,
    pub seen: u64,
    pub clocks: u64,
    pub shifts: [u8; 8],
    pub witnesses: [Report; WITNESSES],
}

/// `acc_report`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Report {
    pub problem: u64,
    pub site: u64,
    pub call: u64,
    pub address: u64,
    pub area: u64,
    /// `own` and `other` in C: a race's two shadow words. Other problems keep a start, a use, an extent
    /// or an origin in the first.
    pub first: u64,
    pub second: u64,
    pub barrier: u64,
    pub iteration: [i64; DEPTH],
}

/// Where a faulty value was read or stored, as `compiler/codegen/c/validity.h` packs that into a word.
pub struct Origin {
    /// None for a scalar that was never assigned, and for where a value was stored.
    pub site: Option<usize>,
    /// The number of a variable in the kernel text. None in device memory.
    pub private: Option<usize>,
    pub offset: u64,
}

impl From<u64> for Origin {
    fn from(word: u64) -> Self {
        let bits = |first: u32, count: u32| word >> first & ((1 << count) - 1);
        let private = (bits(43, 1) != 0).then_some(bits(20, 23) as usize);
        Self {
            site: (bits(44, 20) as usize).checked_sub(1),
            private,
            offset: bits(0, if private.is_some() { 20 } else { 43 }),
        }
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
    pub origin: u64,
    pub block_shift: u64,
    pub written: u64,
    pub slots: u64,
    pub renewed: u64,
    pub marks: u64,
    pub group_flags: u64,
    pub plain_bytes: u64,
    pub shadowed_bytes: u64,
    pub rewritable_bytes: u64,
    pub stride: u64,
    pub instance_bytes: u64,
    pub team: u64,
    pub forbidden: u64,
    pub is_exclusive: u64,
    pub is_temporary: u64,
    pub uses: [u64; 2],
}

#[test]
fn the_structs_are_laid_out_as_in_c() {
    use crate::base::c_layout::{assert_c_layout, kernel_headers};
    assert_c_layout!(
        "#define ACC_WORK_ITEM 0\n".to_owned() + &kernel_headers(&["threads.h", "check_log.h"]),
        LogHeader = "acc_log" before "reports" {
            report_count, witness_count, area_count, first_sorted, memory_start, memory_end,
            mark_shift, is_out_of_epochs, has_non_finite, seen, clocks, shifts, witnesses,
        }
        [u8; ZEROS as usize] = "acc_log" before "zeros" {}
        [u8; AREAS as usize] = "acc_log" before "areas" {}
        Report = "acc_report" { problem, site, call, address, area, first, second, barrier, iteration }
        Area = "acc_area" {
            start, end, validity, shadow, shift, origin, block_shift, written, slots, renewed,
            marks, group_flags, plain_bytes, shadowed_bytes, rewritable_bytes, stride, instance_bytes, team, forbidden,
            is_exclusive, is_temporary, uses,
        }
    );
}
