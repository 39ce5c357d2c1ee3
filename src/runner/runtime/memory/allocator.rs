//! A best-fit allocator of device addresses.
//!
//! Each allocation is aligned, and is followed by padding. No gap ends at the top of the used addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;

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
    /// The size and start of each free range below `top`.
    gaps: BTreeSet<(u64, u64)>,
    /// The first address that can be allocated.
    bottom: u64,
    top: u64,
    bytes_in_use: u64,
}

impl Allocator {
    /// `base` is the device's first address.
    pub fn new(base: u64) -> Self {
        Self {
            allocations: BTreeMap::new(),
            gaps: BTreeSet::new(),
            bottom: base + MARGIN,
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
        let gap = self.gaps.range((padded, 0)..).next().copied();
        let start = gap.map_or(self.top, |(_, start)| start);
        if let Some((size, _)) = gap {
            self.gaps.remove(&(size, start));
            self.gaps.extend((size > padded).then_some((size - padded, start + padded)));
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
        let before = self.allocations.range(..allocation.start).next_back();
        let start = before.map_or(self.bottom, |(_, &end)| end);
        self.gaps.remove(&(allocation.start - start, start));
        match self.allocations.range(allocation.end..).next() {
            Some((&end, _)) => {
                self.gaps.remove(&(end - allocation.end, allocation.end));
                self.gaps.insert((end - start, start));
            }
            None => self.top = start,
        }
    }

    /// The allocation that holds `address`, with its padding.
    pub fn containing(&self, address: u64) -> Option<Range<u64>> {
        // Most addresses that are asked about are the host's.
        (self.bottom..self.top).contains(&address).then_some(())?;
        let (&start, &end) = self.allocations.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }

    pub fn bytes_in_use(&self) -> u64 {
        self.bytes_in_use
    }
}
