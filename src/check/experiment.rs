//! Tells rounding from a bug, by running the launch again in other ways.
//!
//! A race and a reordered sum both vanish in source order, so that alone decides nothing. What does:
//!
//! 1. If the device gives the CPU's result once it stops fusing multiplications with additions, and
//!    repeats its own result otherwise, fusing was the cause.
//! 2. Otherwise the IR runs on the CPU in source order, with an error of rounding size injected into
//!    each operation. That measures how far rounding can move each element, through any sum,
//!    cancellation or library call. A difference within that reach is rounding.

use anyhow::Result;

use super::compare::{Differences, Sample, compare};
use super::view::View;
use crate::recording::Writer;
use crate::runtime::{Launch, Noise, Purpose, Runtime, Snapshot};

/// A difference may be this many times the largest one that injected errors have caused.
const MARGIN: f64 = 2.0;
/// More samples are drawn only while most differences are within this factor of what they cause.
const HOPELESS: f64 = 1e4;
/// Or within this share of the largest value, since the one error that mattered may have been so
/// small as to be rounded away.
const SLIGHT: f64 = 1e-5;
const RANDOM_RUNS: usize = 12;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Cause {
    Fusing,
    Rounding,
    Bug,
    /// The IR does not do what the user's compiler does, even in source order.
    Translation,
}

/// A view that differs, and what the experiments have found.
pub struct Suspect<'a> {
    pub view: &'a View,
    /// For a bug, only the elements that rounding does not account for.
    pub differences: Differences,
    pub cause: Cause,
    pub writer: Option<Writer>,
}

/// What is known of one suspect while the experiments run.
struct Case<'s, 'a> {
    suspect: &'s mut Suspect<'a>,
    reference: Vec<u8>,
    device: Vec<u8>,
    /// The IR's own result, from which the reach of rounding is measured.
    exact: Vec<u8>,
    /// The same, if it is beyond the tolerance.
    serial: Option<Vec<u8>>,
}

/// Leaves device memory as it was, and the image with the CPU's results. In a `racy` launch, it only
/// finds what wrote each suspect.
pub fn investigate(
    runtime: &mut Runtime,
    launch: &Launch,
    inputs: &Snapshot,
    suspects: &mut [Suspect],
    racy: bool,
) -> Result<()> {
    // A work-item's results are not those of kernels that accscope can build another way.
    if runtime.seat.memory.device.fuses() && !racy && launch.work_item().is_none() {
        without_fusing(runtime, launch, inputs, suspects)?;
    }
    let mut cases = Vec::new();
    for suspect in suspects {
        let range = suspect.view.range.clone();
        let mut device = vec![0; (range.end - range.start) as usize];
        runtime.seat.memory.device.download(range.start, &mut device)?;
        cases.push(Case {
            suspect,
            reference: runtime.seat.memory.image(range).to_vec(),
            device,
            exact: Vec::new(),
            serial: None,
        });
    }
    let run = |runtime: &mut Runtime, noise: Noise, seed: usize, watched: &[u64]| {
        inputs.load_into_image(runtime)?;
        runtime.run_serial(launch, noise, seed as u64, watched)
    };
    let first_addresses = |cases: &[Case]| {
        cases.iter().map(|case| case.suspect.differences.first[0].cell.address).collect::<Vec<_>>()
    };

    let watched = first_addresses(&cases);
    let mut writers = run(runtime, Noise::Exact, 0, &watched)?;
    for case in &mut cases {
        let serial = runtime.seat.memory.image(case.suspect.view.range.clone());
        case.serial = (case.remaining(serial).count > 0).then(|| serial.to_vec());
        case.exact = serial.to_vec();
    }
    let noises = [Noise::Random, Noise::Upward, Noise::Downward]
        .into_iter()
        .chain([Noise::Random; RANDOM_RUNS]);
    let mut hopeful = launch.translated.rounds && !racy;
    for (seed, noise) in noises.enumerate() {
        if !hopeful || cases.iter().all(Case::is_explained) {
            break;
        }
        run(runtime, noise, seed, &[])?;
        let hopes: Vec<bool> = cases
            .iter_mut()
            .map(|case| case.explain(runtime.seat.memory.image(case.suspect.view.range.clone())))
            .collect();
        // Errors that all lean one way can cancel, so only random ones can end the search.
        hopeful = hopes.contains(&true) || !matches!(noise, Noise::Random);
    }
    cases.iter_mut().for_each(Case::conclude);
    if first_addresses(&cases) != watched {
        writers = run(runtime, Noise::Exact, 0, &first_addresses(&cases))?;
    }
    for (case, writer) in cases.into_iter().zip(writers) {
        runtime.seat.memory.image(case.suspect.view.range.clone()).copy_from_slice(&case.reference);
        case.suspect.writer = writer;
    }
    Ok(())
}

fn without_fusing(
    runtime: &mut Runtime,
    launch: &Launch,
    inputs: &Snapshot,
    suspects: &mut [Suspect],
) -> Result<()> {
    let Some(results) = (if launch.translated.rounds {
        Snapshot::take(&mut runtime.seat.memory, &launch.written)?
    } else {
        None
    }) else {
        return Ok(());
    };
    let mut rerun = |purpose: Purpose| -> Result<Vec<Differences>> {
        inputs.restore(&mut runtime.seat.memory)?;
        runtime.execute(launch, purpose)?;
        suspects.iter().map(|suspect| compare(runtime, suspect.view)).collect()
    };
    // A race may vanish by luck, but then it will not give the very same result twice either.
    let (repeated, unfused) = (rerun(Purpose::Repeat)?, rerun(Purpose::Unfused)?);
    for ((suspect, repeated), unfused) in suspects.iter_mut().zip(repeated).zip(unfused) {
        let outline = |differences: &Differences| {
            (differences.count, differences.worst.map(|worst| (worst.cell.address, worst.error())))
        };
        if unfused.count == 0 && outline(&repeated) == outline(&suspect.differences) {
            suspect.cause = Cause::Fusing;
        }
    }
    results.restore(&mut runtime.seat.memory)?;
    results.free(&mut runtime.seat.memory);
    Ok(())
}

impl Case<'_, '_> {
    fn remaining(&self, bytes: &[u8]) -> Differences {
        let mut found = Differences::default();
        let view = self.suspect.view;
        view.compare(view.range.start, bytes, &self.reference, |cell, device, reference| {
            found.add(Sample { cell, device, reference })
        });
        found
    }

    fn is_explained(&self) -> bool {
        self.suspect.cause == Cause::Fusing || self.remaining(&self.device).count == 0
    }

    /// Strikes out the differences that are within reach of those in `blurred`. Returns whether
    /// another sample might strike out more.
    fn explain(&mut self, blurred: &[u8]) -> bool {
        let view = self.suspect.view;
        let (mut near, mut far, slight) = (0, 0, SLIGHT * view.scale(&self.reference));
        for bytes in [Some(&mut self.device), self.serial.as_mut()].into_iter().flatten() {
            let mut explained = Vec::new();
            view.compare(view.range.start, bytes, &self.reference, |cell, value, reference| {
                let at = (cell.address - view.range.start) as usize;
                let (error, reach) = (
                    value.distance(reference),
                    cell.scalar.read(&blurred[at..]).distance(cell.scalar.read(&self.exact[at..])),
                );
                // A blurred run that overflows or takes a root of less than zero measures nothing.
                match reach.is_finite() {
                    true if error <= MARGIN * reach => explained.push((at, cell.scalar.size())),
                    true if error <= slight.max(HOPELESS * reach) => near += 1,
                    _ => far += 1,
                }
            });
            explained.into_iter().for_each(|(at, size)| {
                bytes[at..at + size].copy_from_slice(&self.reference[at..at + size])
            });
        }
        near > 0 && near >= far
    }

    fn conclude(&mut self) {
        if self.suspect.cause == Cause::Fusing {
            return;
        }
        let remaining = self.remaining(&self.device);
        if remaining.count == 0 {
            self.suspect.cause = Cause::Rounding;
            return;
        }
        if self.serial.as_ref().is_some_and(|serial| self.remaining(serial).count > 0) {
            self.suspect.cause = Cause::Translation;
        }
        self.suspect.differences = remaining;
    }
}
