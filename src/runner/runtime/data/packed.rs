//! Copies of sections with gaps, which leave the gaps alone on both sides.
//!
//! Many short runs cross the bus packed together. The program packs and unpacks them in the staging
//! area, and the device in a buffer of its own. Such a copy has ended when its directive has.

use std::ops::Range;

use anyhow::Result;

use super::{Runs, transfer};
use crate::device::Rows;
use crate::runner::runtime::channel::STAGING;
use crate::runner::runtime::{Command, Runtime, Validity};

/// So few runs, or runs so long, are copied one by one.
const FEW_RUNS: u64 = 4;
const LONG_RUN: u64 = 256 << 10;

pub(super) fn is_packed(runs: &Runs) -> bool {
    runs.count() > FEW_RUNS && runs.length() < LONG_RUN
}

/// Copies the host's runs to or from the device, where the first is at `device`.
pub fn copy_runs(runtime: &mut Runtime, host: &Runs, device: u64, to_device: bool) -> Result<()> {
    let on_device = host.at(device);
    if !is_packed(host) {
        let copy = if to_device { transfer::upload } else { transfer::download };
        let mut runs = host.iter().zip(on_device.iter());
        return runs.try_for_each(|(host, device)| copy(runtime, host, device.start));
    }
    runtime.queues().wait_for_downloads(&host.hull(), None)?;
    let per_batch = host.count().min(STAGING as u64 / host.length());
    let buffer = runtime.queues().allocate_with(|it| it.allocate(per_batch * host.length()))?;
    for first in (0..host.count()).step_by(per_batch as usize) {
        let numbers = first..host.count().min(first + per_batch);
        let batch = Batch { host, on_device: &on_device, numbers, buffer };
        if to_device { batch.upload(runtime)? } else { batch.download(runtime)? }
    }
    if to_device {
        runtime.memory_mut().invalidate(device);
        runtime.memory_mut().mark_runs(&on_device, Validity::Shared)?;
    }
    runtime.queues().free_when_idle(buffer)
}

/// As many of the runs as fit in the staging area.
struct Batch<'a> {
    host: &'a Runs,
    on_device: &'a Runs,
    numbers: Range<u64>,
    /// Where the device has them packed.
    buffer: u64,
}

impl Batch<'_> {
    fn upload(&self, runtime: &mut Runtime) -> Result<()> {
        runtime.channel.copy_packed(Command::Read, self.runs())?;
        let packed = &mut runtime.channel.staging()[..self.bytes()];
        for (run, bytes) in self.runs().zip(packed.chunks_mut(self.host.length() as usize)) {
            runtime.context.present.attachments.use_device_values(run.start, bytes);
        }
        let device = &mut runtime.context.memory.device;
        device.upload(self.buffer, packed)?;
        self.rows().try_for_each(|(spread, packed, count)| {
            device.copy_rows(spread, packed, self.host.length(), count)
        })
    }

    fn download(&self, runtime: &mut Runtime) -> Result<()> {
        let device = &mut runtime.context.memory.device;
        self.rows().try_for_each(|(spread, packed, count)| {
            device.copy_rows(packed, spread, self.host.length(), count)
        })?;
        let packed = &mut runtime.channel.staging()[..self.bytes()];
        device.download(self.buffer, packed)?;
        for (run, bytes) in self.runs().zip(packed.chunks_mut(self.host.length() as usize)) {
            runtime.context.present.attachments.use_host_values(run.start, bytes);
        }
        runtime.channel.copy_packed(Command::Write, self.runs())
    }

    fn bytes(&self) -> usize {
        ((self.numbers.end - self.numbers.start) * self.host.length()) as usize
    }

    fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        self.numbers.clone().map(|number| self.host.run(number))
    }

    /// Each evenly spaced group of runs on the device: in the mapping, in the buffer, and its size.
    fn rows(&self) -> impl Iterator<Item = (Rows, Rows, u64)> {
        self.on_device.rows(self.numbers.clone()).map(|(first, row)| {
            let (length, before) = (self.host.length(), first - self.numbers.start);
            let spread = Rows { start: self.on_device.run(first).start, stride: row.stride };
            (spread, Rows { start: self.buffer + before * length, stride: length }, row.count)
        })
    }
}
