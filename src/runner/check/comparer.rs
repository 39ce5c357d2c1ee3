//! Compares a launch's results on the device with the CPU's, and has each difference explained.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::compare::compare;
use super::difference::finding;
use super::experiment::{Cause, Mismatch, investigate};
use super::view::results;
use super::{Options, Sides, long_double, order};
use crate::model::recording::Finding;
use crate::runner::runtime::{Launch, Observations, Runtime, Snapshot};

pub struct Comparer {
    options: Options,
    /// The cause of the last difference in each variable of each region. A cause other than rounding
    /// needs no experiments again.
    known: HashMap<(usize, String), Cause>,
}

impl Comparer {
    pub fn new(options: Options) -> Self {
        Self { options, known: HashMap::new() }
    }

    /// Runs a launch on the CPU. `_observed` is what its checked variant has seen and found.
    pub fn run_reference(
        &mut self,
        sides: &mut dyn Sides,
        runtime: &mut Runtime,
        launch: &Launch,
        _observed: Option<(&Observations, &[Finding])>,
    ) -> Result<()> {
        sides.on_cpu(runtime, launch)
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
        let (mut new, mut explained) = (Vec::new(), Vec::new());
        for view in &views {
            let differences = compare(runtime, view)?;
            if differences.count > 0 {
                let earlier = self.known.get(&(launch.number, view.variable.clone())).copied();
                let mismatch =
                    Mismatch { view, differences, cause: Cause::Bug, writer: None, earlier };
                match earlier.filter(|&cause| cause >= Cause::Order) {
                    Some(cause) => explained.push(Mismatch { cause, ..mismatch }),
                    None => new.push(mismatch),
                }
            }
        }
        if !new.is_empty() {
            investigate(runtime, launch, inputs, &mut new, racy)?;
        }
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
}
