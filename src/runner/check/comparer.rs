//! Compares a launch's results on the device with the CPU's, and has each difference explained.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::compare::compare;
use super::difference::finding;
use super::distributor::Distributor;
use super::experiment::{Cause, Mismatch, investigate};
use super::view::{MemoryView, results};
use super::{Options, Sides, long_double, order};
use crate::model::recording::Finding;
use crate::runner::runtime::{Launch, Observations, Outcome, Runtime, Snapshot};

pub struct Comparer {
    options: Options,
    /// The cause of the last difference in each variable of each region. A cause other than rounding
    /// needs no experiments again.
    known: HashMap<(usize, String), Cause>,
    distributor: Distributor,
    /// How the CPU has run the launch that is to be compared.
    outcome: Outcome,
}

impl Comparer {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            known: HashMap::new(),
            distributor: Distributor::new(),
            outcome: Outcome::InSourceOrder,
        }
    }

    /// Runs a launch on the CPU. `observed` is what its checked variant has seen and found. With it,
    /// the run may be in chunks, and [`Self::compare`] must be given all the inputs.
    pub fn run_reference(
        &mut self,
        sides: &mut dyn Sides,
        runtime: &mut Runtime,
        launch: &Launch,
        observed: Option<(&Observations, &[Finding])>,
    ) -> Result<()> {
        self.outcome =
            match observed.filter(|_| sides.allows_chunks() && launch.work_item().is_none()) {
                Some(observed) => self.distributor.run(runtime, launch, observed)?,
                None => sides.on_cpu(runtime, launch).map(|()| Outcome::InSourceOrder)?,
            };
        Ok(())
    }

    /// Compares the device's results with the CPU's. A known race needs no experiments to explain it.
    pub fn compare(
        &mut self,
        runtime: &mut Runtime,
        launch: &Launch,
        ordinal: u64,
        (inputs, seen): (&Snapshot, &Observations),
        racy: bool,
    ) -> Result<Vec<Finding>> {
        let views = results(runtime, launch, seen, &self.options.tolerances)?;
        let (mut new, explained) = match self.outcome {
            Outcome::InSourceOrder => self.judge(runtime, launch, inputs, &views, racy)?,
            _ => self.judge_chunks(runtime, launch, inputs, &views)?,
        };
        let has_no_race = !racy && seen.unchecked.is_none();
        for Mismatch { view, cause, .. } in &mut new {
            if *cause == Cause::Bug && has_no_race && order::may_affect(launch, &view.variable) {
                *cause = Cause::Order;
            }
            let known = self.known.entry((launch.number, view.variable.clone())).or_insert(*cause);
            *known = if *known < *cause { *cause } else { *known };
        }

        let mut by_variable: BTreeMap<&str, Vec<&Mismatch>> = BTreeMap::new();
        for mismatch in new.iter().chain(&explained) {
            by_variable.entry(&mismatch.view.variable).or_default().push(mismatch);
            if self.options.continue_from_cpu && mismatch.cause >= Cause::Bug {
                let (memory, staging) = runtime.memory_and_staging();
                memory.store_image(mismatch.view.range.clone(), staging)?;
            }
            runtime.memory_mut().invalidate_range(mismatch.view.range.clone());
        }
        // The image is sure to be current only where it has just been compared.
        let is_compared =
            |start: u64| views.binary_search_by_key(&start, |view| view.range.start).is_ok();
        for range in
            launch.written.iter().filter(|range| !new.is_empty() || !is_compared(range.start))
        {
            runtime.memory_mut().invalidate_range(range.clone());
        }
        let findings = by_variable
            .into_values()
            .map(|mismatches| {
                let mut finding = finding(launch, ordinal, &views, &mismatches);
                long_double::explain(runtime, launch, &mismatches, &mut finding);
                finding
            })
            .collect();
        Ok(findings)
    }

    fn mismatches<'v>(
        &self,
        runtime: &mut Runtime,
        launch: &Launch,
        views: &'v [MemoryView],
    ) -> Result<Vec<Mismatch<'v>>> {
        let mut mismatches = Vec::new();
        for view in views {
            let differences = compare(runtime, view)?;
            if differences.count > 0 {
                let earlier = self.known.get(&(launch.number, view.variable.clone())).copied();
                mismatches.push(Mismatch {
                    view,
                    differences,
                    cause: Cause::Bug,
                    writer: None,
                    earlier,
                });
            }
        }
        Ok(mismatches)
    }

    /// Returns the mismatches that experiments have examined, and those whose cause was known.
    fn judge<'v>(
        &self,
        runtime: &mut Runtime,
        launch: &Launch,
        inputs: &Snapshot,
        views: &'v [MemoryView],
        racy: bool,
    ) -> Result<(Vec<Mismatch<'v>>, Vec<Mismatch<'v>>)> {
        let (mut new, mut explained) = (Vec::new(), Vec::new());
        for mismatch in self.mismatches(runtime, launch, views)? {
            match mismatch.earlier.filter(|&cause| cause >= Cause::Order) {
                Some(cause) => explained.push(Mismatch { cause, ..mismatch }),
                None => new.push(mismatch),
            }
        }
        if !new.is_empty() {
            investigate(runtime, launch, inputs, &mut new, racy)?;
        }
        Ok((new, explained))
    }

    /// As [`Self::judge`], after a run in chunks. That run can clear a launch, or count it under a note
    /// on rounding that source order has already given. All else is decided by a run in source order.
    fn judge_chunks<'v>(
        &mut self,
        runtime: &mut Runtime,
        launch: &Launch,
        inputs: &Snapshot,
        views: &'v [MemoryView],
    ) -> Result<(Vec<Mismatch<'v>>, Vec<Mismatch<'v>>)> {
        let is_harmless = |cause| cause <= Cause::Rounding;
        if self.outcome == Outcome::InChunks {
            let mut mismatches = self.mismatches(runtime, launch, views)?;
            if !mismatches.is_empty()
                && mismatches.iter().all(|it| it.earlier.is_some_and(is_harmless))
            {
                investigate(runtime, launch, inputs, &mut mismatches, false)?;
            }
            if mismatches.iter().all(|it| is_harmless(it.cause)) {
                return Ok((mismatches, Vec::new()));
            }
        }
        inputs.load_into_image(runtime)?;
        runtime.reference().run(launch)?;
        let (new, explained) = self.judge(runtime, launch, inputs, views, false)?;
        // Chunks spare nothing in a region that is wrong, or whose text they run wrongly.
        let were_wrong = new.is_empty() && self.distributor.is_exact(launch);
        if were_wrong || new.iter().chain(&explained).any(|it| !is_harmless(it.cause)) {
            self.distributor.stop(launch);
        }
        Ok((new, explained))
    }
}
