//! Runs a launch's checked variant as often as it takes to know all that it does.

use std::collections::HashSet;

use anyhow::Result;
use rangemap::RangeSet;

use super::cause;
use super::unset_locals::{self, FIRST_FILL};
use crate::base::ranges::set_of;
use crate::runner::runtime::{
    Launch, Observations, Pass, ProbeReport, Problem, Runtime, Snapshot, UncheckedReason,
    total_size,
};

/// Telling a kernel of this many areas that it is unlikely to reach costs next to nothing.
const FEW_AREAS: usize = 32;

#[derive(Default)]
pub struct Observer {
    /// The regions that have accessed memory outside what their variables lead to.
    straying: HashSet<usize>,
    /// The region and site of each race whose other access a further pass has already looked for.
    identified_races: HashSet<(usize, usize)>,
}

/// A launch whose checked variant has run.
pub struct Observed<'p> {
    /// The launch, with all the memory that it has turned out to write. Kernels can reach more than
    /// their variables show, through device addresses that are kept in data.
    pub launch: Launch<'p>,
    pub seen: Observations,
    /// What the written memory held before. The image has what this lacks of `launch.written`.
    pub inputs: Snapshot,
    /// False once memory has been written of which neither had the old bytes.
    has_inputs: bool,
}

impl Observer {
    /// Runs the checked variant. For a launch that is expected to be `sparse`, nothing is saved or
    /// shadowed until a first pass has shown what it writes.
    pub fn observe<'p>(
        &mut self,
        runtime: &mut Runtime,
        launch: &Launch<'p>,
        sparse: bool,
    ) -> Result<Observed<'p>> {
        let (memory, staging) = runtime.memory_and_staging();
        let is_saved = !sparse && total_size(&launch.written) <= memory.room() / 2;
        let inputs = if is_saved { Snapshot::take(memory, &launch.written)? } else { None };
        let strays = self.straying.contains(&launch.number);
        if strays {
            memory.refresh_image(staging)?;
        } else if inputs.is_none() {
            memory.refresh_image_in(&launch.written, staging)?;
        }
        let window = if sparse { RangeSet::new() } else { set_of(launch.written.clone()) };
        let has_much_data = memory.tracked().nth(launch.reached.len() + FEW_AREAS).is_some();
        let mut launch = launch.clone();
        // Only a current image can undo a write that nothing has predicted.
        launch.is_confined = !strays && (has_much_data || !memory.is_image_current());
        let seen = first_pass(runtime, &launch, &window)?;
        let mut observed =
            Observed { launch, seen, inputs: inputs.unwrap_or_default(), has_inputs: true };
        let has_left = observed.seen.reports.iter().any(|it| it.problem == Problem::Outside);
        if observed.launch.is_confined && has_left {
            self.straying.insert(observed.launch.number);
            observed.repeat_unconfined(runtime, &window)?;
        }
        if !observed.seen.unpredicted_writes.is_empty() {
            self.straying.insert(observed.launch.number);
        }
        observed.add_unpredicted_writes();
        if observed.find_remaining_races(runtime)? {
            self.identify_races(runtime, &mut observed)?;
            let Observed { launch, seen, inputs, .. } = &mut observed;
            seen.ignores_unset_locals = unset_locals::are_ignored(runtime, launch, inputs, seen)?;
        } else {
            observed.seen.unchecked = Some(UncheckedReason::InputsLost);
        }
        let Observed { launch, seen, .. } = &observed;
        cause::note_unset_origins(runtime, launch, seen)?;
        runtime.if_watched(|watch| watch.pull_device_writes(launch, seen))?;
        Ok(observed)
    }

    /// Finds the other access of each race, if any race is new.
    fn identify_races(&mut self, runtime: &mut Runtime, observed: &mut Observed) -> Result<()> {
        let races = || observed.seen.reports.iter().filter(|report| report.is_race());
        let region = observed.launch.number;
        if races().filter(|race| self.identified_races.insert((region, race.site))).count() > 0 {
            let window = set_of(races().map(|race| race.address..race.address + 1));
            observed.inputs.restore(runtime.memory_mut())?;
            let Observed { launch, seen, .. } = observed;
            let again =
                runtime.launcher().probe(launch, Pass::Witness(seen), &window, FIRST_FILL)?;
            seen.written.extend(again.written);
            observed.save_inputs(runtime);
        }
        Ok(())
    }
}

fn first_pass(
    runtime: &mut Runtime,
    launch: &Launch,
    window: &RangeSet<u64>,
) -> Result<Observations> {
    let seen = runtime.launcher().probe(launch, Pass::First, window, FIRST_FILL);
    seen.map_err(|error| cause::explain_stack_overflow(launch, error))
}

impl Observed<'_> {
    /// Makes the first pass again, with all data within reach. What the confined pass has learnt from
    /// validity is kept, since it has changed that.
    fn repeat_unconfined(&mut self, runtime: &mut Runtime, window: &RangeSet<u64>) -> Result<()> {
        self.launch.is_confined = false;
        self.add_unpredicted_writes();
        if !self.save_inputs(runtime) {
            return Ok(());
        }
        self.inputs.restore(runtime.memory_mut())?;
        runtime.reference().refresh_image()?;
        let again = first_pass(runtime, &self.launch, window)?;
        let confined = std::mem::replace(&mut self.seen, again);
        let is_of_validity = |it: &ProbeReport| matches!(it.problem, Problem::Unset | Problem::Old);
        self.seen.reports.extend(confined.reports.into_iter().filter(is_of_validity));
        self.seen.renewed.extend(confined.renewed);
        self.seen.unpredicted_writes.extend(confined.unpredicted_writes);
        self.seen.written.extend(confined.written);
        Ok(())
    }

    fn add_unpredicted_writes(&mut self) {
        let Self { launch, seen, .. } = self;
        for (range, _) in &seen.unpredicted_writes {
            launch.written.retain(|known| !range.contains(&known.start));
            launch.written.push(range.clone());
            seen.written.insert(range.clone());
            seen.unshadowed.insert(range.clone());
        }
        launch.written.sort_by_key(|range| range.start);
    }

    /// The parts of `launch.written` that some pass may have written.
    pub fn written(&self) -> RangeSet<u64> {
        &self.seen.written & &set_of(self.launch.written.clone())
    }

    /// Completes `inputs` for what has been written. False if the image was out of date there.
    fn save_inputs(&mut self, runtime: &mut Runtime) -> bool {
        let written = self.written();
        self.has_inputs &= self.inputs.add_from_image(runtime.memory_mut(), written);
        self.has_inputs
    }

    /// Repeats the launch until each written byte has had a shadow. False if it cannot be repeated.
    fn find_remaining_races(&mut self, runtime: &mut Runtime) -> Result<bool> {
        let mut has_room = true;
        while self.save_inputs(runtime) {
            let window = &self.written() & &self.seen.unshadowed;
            if window.is_empty() || !has_room {
                self.seen.unchecked = (self.seen.unchecked)
                    .or((!window.is_empty()).then_some(UncheckedReason::OutOfMemory));
                return Ok(true);
            }
            self.inputs.restore(runtime.memory_mut())?;
            let again =
                runtime.launcher().probe(&self.launch, Pass::Repeat, &window, FIRST_FILL)?;
            has_room = &window & &again.unshadowed != window;
            self.add_repeat(again);
        }
        Ok(false)
    }

    fn add_repeat(&mut self, again: Observations) {
        let seen = &mut self.seen;
        // A repeat follows no validity, and so cannot tell the accesses that an unset index has misled.
        let has_unset = seen.reports.iter().any(|report| report.problem == Problem::Unset);
        for race in again.reports.into_iter().filter(|report| report.is_race()) {
            let is_known = (seen.reports.iter())
                .any(|known| (known.problem, known.site) == (race.problem, race.site));
            if !(is_known || has_unset && seen.sites()[race.site].indirect) {
                seen.reports.push(race);
            }
        }
        seen.unchecked = seen.unchecked.or(again.unchecked);
        seen.unshadowed = &seen.unshadowed & &again.unshadowed;
        // A launch that writes other memory each time may write any.
        if &seen.written & &again.written != again.written {
            seen.written.extend(set_of(self.launch.written.clone()));
        }
    }
}
