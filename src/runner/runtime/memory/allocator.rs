//! A first-fit allocator of device addresses.
//!
//! Each allocation is aligned, and is followed by padding. No gap ends at the top of the used addresses.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use rangemap::RangeSet;

use crate::device::Device;

/// The alignment of an allocation, and the least padding after its data.
pub const ALIGNMENT: u64 = 256;
/// Left unused before the first allocation and after the last, so that an index slightly out of
/// bounds gives a wrong value to report and not a fault.
const MARGIN: u64 = 1 << 20;

#[derive(Clone)]
pub struct Allocator {
    /// The start and end of each allocation.
    allocations: BTreeMap<u64, u64>,
    /// The free ranges below `top`.
    gaps: RangeSet<u64>,
    top: u64,
    bytes_in_use: u64,
}

impl Allocator {
    /// `base` is the device's first address.
    pub fn new(base: u64) -> Self {
        Self {
            allocations: BTreeMap::new(),
            gaps: RangeSet::new(),
            top: base + MARGIN,
            bytes_in_use: 0,
        }
    }

    /// The end of the addresses that the device must back.
    pub fn end(&self) -> u64 {
        self.top + MARGIN
    }

    /// None if the device has no room.
    pub fn allocate(&mut self, device: &mut dyn Device, size: u64) -> Result<Option<u64>> {
        let addresses = device.addresses();
        let limit = addresses.end - MARGIN;
        if size > limit - addresses.start {
            return Ok(None);
        }
        let padded = size.next_multiple_of(ALIGNMENT) + ALIGNMENT;
        let gap = self.gaps.iter().find(|gap| gap.end - gap.start >= padded).map(|gap| gap.start);
        let start = gap.unwrap_or(self.top);
        if gap.is_some() {
            self.gaps.remove(start..start + padded);
        } else if start + padded <= limit && device.grow(start + padded + MARGIN)? {
            self.top += padded;
        } else {
            return Ok(None);
        }
        self.allocations.insert(start, start + padded);
        self.bytes_in_use += padded;
        Ok(Some(start))
    }

    pub fn free(&mut self, allocation: Range<u64>) {
        self.allocations.remove(&allocation.start);
        self.bytes_in_use -= allocation.end - allocation.start;
        if allocation.end != self.top {
            return self.gaps.insert(allocation);
        }
        self.top = allocation.start;
        if let Some(gap) = self.gaps.last().filter(|gap| gap.end == self.top).cloned() {
            self.top = gap.start;
            self.gaps.remove(gap);
        }
    }

    /// The allocation that holds `address`, with its padding.
    pub fn containing(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &end) = self.allocations.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }

    pub fn bytes_in_use(&self) -> u64 {
        self.bytes_in_use
    }
}
