//! Compares device memory with the image, in which the CPU has run the same launch.

use std::sync::LazyLock;

use anyhow::Result;

use super::view::{Cell, MemoryView};
use crate::base::parallel::cores;
use crate::model::value::Number;
use crate::runner::runtime::{Runtime, pieces};

/// How many differing elements a finding lists.
const LISTED: usize = 256;
/// Fewer bytes than this are not worth a thread.
const BYTES_PER_THREAD: usize = 1 << 20;

static CORES: LazyLock<usize> = LazyLock::new(cores);

/// One number that differs between the device and the CPU.
#[derive(Clone, Copy)]
pub struct Sample {
    pub cell: Cell,
    pub device: Number,
    pub reference: Number,
}

/// The numbers of one view that differ.
#[derive(Clone, Default)]
pub struct Differences {
    pub count: u64,
    pub first: Vec<Sample>,
    pub worst: Option<Sample>,
}

impl Sample {
    pub fn error(&self) -> f64 {
        self.device.distance(self.reference)
    }
}

impl Differences {
    pub fn add(&mut self, sample: Sample) {
        self.count += 1;
        self.first.extend((self.first.len() < LISTED).then_some(sample));
        self.consider(sample);
    }

    fn consider(&mut self, sample: Sample) {
        if self.worst.is_none_or(|worst| sample.error() > worst.error()) {
            self.worst = Some(sample);
        }
    }

    fn append(&mut self, later: Self) {
        self.count += later.count;
        self.first.extend(later.first.into_iter().take(LISTED - self.first.len()));
        later.worst.into_iter().for_each(|worst| self.consider(worst));
    }
}

/// Compares one view. Where the two sides agree, the image takes the device's exact bytes, and so is
/// ready for the next launch without another copy. Elsewhere it keeps the CPU's.
pub fn compare(runtime: &mut Runtime, view: &MemoryView) -> Result<Differences> {
    let mut all = Differences::default();
    for (offset, length) in pieces(view.range.end - view.range.start) {
        let start = view.range.start + offset;
        let (memory, staging) = runtime.memory_and_staging();
        let device = &mut staging[..length];
        memory.download(start, device)?;
        let image = memory.image(start..start + length as u64);

        let share = length.div_ceil(*CORES).next_multiple_of(BYTES_PER_THREAD);
        let mut parts =
            device.chunks(share).zip(image.chunks_mut(share)).zip((start..).step_by(share));
        let work = |((device, image), start): ((&[u8], &mut [u8]), u64)| {
            let mut found = Differences::default();
            if device != image {
                view.compare(start, device, image, |cell, device, reference| {
                    found.add(Sample { cell, device, reference })
                });
                if found.count == 0 {
                    view.copy(start, image, device);
                }
            }
            found
        };
        std::thread::scope(|scope| {
            let first = parts.next();
            let others: Vec<_> = parts.map(|part| scope.spawn(move || work(part))).collect();
            first.into_iter().for_each(|part| all.append(work(part)));
            others
                .into_iter()
                .for_each(|other| all.append(other.join().expect("comparing does not panic")));
        });
    }
    Ok(all)
}
