//! Brings the device's bytes to the image's, so that all cores can compare or copy them.
//!
//! The bytes are downloaded in *slices*. The cores work on those that have arrived while the next are
//! on their way.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Memory;
use crate::device::{Device, Mark};

const SLICE_BYTES: usize = 2 << 20;
/// The bytes that one core takes at a time. Fewer than two such parts are not worth waking one for.
const PART_BYTES: usize = 128 << 10;
/// How long the calling thread polls for the other cores' parts before it sleeps.
const MAX_SPIN: Duration = Duration::from_micros(500);
/// Where a slice may start in the buffer.
const ALIGNMENT: usize = 256;

/// A range of the image, and the device address of the bytes that go with it.
pub type Pairing = (Range<u64>, u64);

/// Some of the device's bytes, beside those of the image.
pub struct Part<'a> {
    /// The position of its [`Pairing`].
    pub position: usize,
    /// The address of `image`.
    pub start: u64,
    pub device: &'a [u8],
    pub image: &'a mut [u8],
}

struct Slice {
    position: usize,
    start: u64,
    source: u64,
    length: usize,
}

impl Memory {
    /// Calls `work` with each part of the `pairings`, and returns its results in order. The bytes come
    /// through `buffer`, which should be pinned.
    pub fn map_parts<R: Send>(
        &mut self,
        pairings: impl IntoIterator<Item = Pairing>,
        buffer: &mut [u8],
        work: impl Fn(Part) -> R + Sync,
    ) -> Result<Vec<R>> {
        let (mut results, mut batch, mut used) = (Vec::new(), Vec::<Slice>::new(), 0);
        for (position, (range, source)) in pairings.into_iter().enumerate() {
            for start in range.clone().step_by(SLICE_BYTES) {
                let length = SLICE_BYTES.min((range.end - start) as usize);
                let overlaps = batch.last().is_some_and(|it| start < it.start + it.length as u64);
                if overlaps || used + length.next_multiple_of(ALIGNMENT) > buffer.len() {
                    results.extend(self.map_batch(&std::mem::take(&mut batch), buffer, &work)?);
                    used = 0;
                }
                used += length.next_multiple_of(ALIGNMENT);
                batch.push(Slice {
                    position,
                    start,
                    source: source + (start - range.start),
                    length,
                });
            }
        }
        results.extend(self.map_batch(&batch, buffer, &work)?);
        Ok(results)
    }

    /// [`Self::map_parts`] for slices that are in order, and that `buffer` has room for.
    fn map_batch<R: Send>(
        &mut self,
        slices: &[Slice],
        mut buffer: &mut [u8],
        work: &(impl Fn(Part) -> R + Sync),
    ) -> Result<Vec<R>> {
        let (mut rest, mut rest_start) = (&mut self.image[..], self.device.addresses().start);
        let mut started = Vec::new();
        for slice @ &Slice { start, source, length, .. } in slices {
            let (image, bytes);
            (image, rest) = rest[(start - rest_start) as usize..].split_at_mut(length);
            (bytes, buffer) = buffer.split_at_mut(length.next_multiple_of(ALIGNMENT));
            rest_start = start + length as u64;
            let bytes = &mut bytes[..length];
            let arrival = if self.device.is_remote() {
                self.device.download_with_guess(source, image, bytes).map(|()| None)?
            } else {
                // SAFETY: the bytes are not used before their mark is reached, or the device has died.
                unsafe { self.device.start_download(source, bytes) }?;
                Some(self.device.mark()?)
            };
            started.push((slice, arrival, &*bytes, image));
        }

        let count = slices.iter().map(|slice| slice.length.div_ceil(PART_BYTES)).sum();
        let mut results = Vec::from_iter(std::iter::repeat_with(|| None).take(count));
        let mut slots = results.iter_mut();
        let is_small = slices.iter().map(|slice| slice.length).sum::<usize>() < 2 * PART_BYTES;
        let device = &mut *self.device;
        let parts_on_arrival = started.into_iter().map(|(slice, arrival, bytes, image)| {
            arrival.into_iter().try_for_each(|mark| await_mark(device, mark))?;
            let starts = (slice.start..).step_by(PART_BYTES);
            let parts = starts.zip(bytes.chunks(PART_BYTES).zip(image.chunks_mut(PART_BYTES)));
            let position = slice.position;
            anyhow::Ok(parts.map(move |(start, (device, image))| Part {
                position,
                start,
                device,
                image,
            }))
        });
        if is_small {
            for parts in parts_on_arrival {
                parts?.zip(&mut slots).for_each(|(part, slot)| *slot = Some(work(part)));
            }
        } else {
            let (work, done) = (&work, &AtomicUsize::new(0));
            rayon::in_place_scope(|scope| {
                for parts in parts_on_arrival {
                    for (part, slot) in parts?.zip(&mut slots) {
                        scope.spawn(move |_| {
                            *slot = Some(work(part));
                            done.fetch_add(1, Relaxed);
                        });
                    }
                }
                // The scope would put this thread to sleep, and waking takes as long as a small job does.
                let arrived = Instant::now();
                while done.load(Relaxed) < count && arrived.elapsed() < MAX_SPIN {
                    std::thread::yield_now();
                }
                anyhow::Ok(())
            })?;
        }
        Ok(results.into_iter().flatten().collect())
    }
}

fn await_mark(device: &mut dyn Device, mark: Mark) -> Result<()> {
    while !device.poll(mark)? {}
    Ok(())
}
