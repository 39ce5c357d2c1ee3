//! Reads the hardware's counters for a profile.
//!
//! While the program runs, one launch of each region is saved with its inputs, within a [budget](Budget). After the
//! program's end, those of the regions that matter are [replayed](replay). So no counter is on while a launch is timed.

mod budget;
mod layout;
mod replay;
mod shares;

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use anyhow::Result;

use self::budget::{Budget, Claim};
use super::profiler::emit;
use super::protocol::CounterScope;
use super::reporter::Reporter;
use super::runtime::{Launch, Memory, Runtime, total_size};
use crate::model::recording::profile::{Event, Work};

/// Unless all regions are asked for, saved inputs take at most this much, and an eighth of the device.
const MAX_SAVED_BYTES: u64 = 4 << 30;

pub struct CounterSampler<'p> {
    scope: CounterScope,
    budget: Budget,
    /// By region. Their inputs are [expendable](Memory::expendable), so some may be gone.
    saved: BTreeMap<usize, CountedLaunch<'p>>,
    /// For each region whose launch the budget has refused, the ordinal from which to ask again.
    retries: HashMap<usize, u64>,
}

/// The launch that stands for all of its region's.
struct CountedLaunch<'p> {
    launch: Launch<'p>,
    ordinal: u64,
    work: Work,
}

impl<'p> CounterSampler<'p> {
    /// Called before the program starts. None if no counters are to be read, or none can be.
    pub fn new(
        scope: CounterScope,
        memory: &mut Memory,
        bandwidth: Option<f64>,
        reporter: &Reporter,
    ) -> Result<Option<Self>> {
        let bytes = match scope {
            CounterScope::Off => return Ok(None),
            CounterScope::Auto => MAX_SAVED_BYTES.min(memory.device.capacity() / 8),
            CounterScope::All => memory.device.capacity() / 2,
        };
        if let Err(error) = memory.device.counter_reader() {
            emit(reporter, [Event::MissingCounters(format!("no hardware counters: {error:#}"))]);
            return Ok(None);
        }
        // The driver takes longer to provide memory than the device takes to fill it.
        let room = memory.try_allocate(bytes.min(MAX_SAVED_BYTES))?;
        room.into_iter().for_each(|start| memory.free(start));
        let budget = Budget::new(bytes, bandwidth.filter(|_| scope == CounterScope::Auto));
        Ok(Some(Self { scope, budget, saved: BTreeMap::new(), retries: HashMap::new() }))
    }

    /// Saves a launch that is about to run, if it is its region's first or has twice the work of the saved one.
    pub fn before_launch(
        &mut self,
        runtime: &mut Runtime<'p>,
        launch: &Launch<'p>,
        ordinal: u64,
    ) -> Result<()> {
        let (Some(profile), region) = (&mut runtime.profile, launch.number) else { return Ok(()) };
        let work = profile.work_ahead(launch);
        if self.saved.get(&region).is_some_and(|saved| work.size() / 2 <= saved.work.size())
            || self.retries.get(&region).is_some_and(|&retry| ordinal < retry)
        {
            return Ok(());
        }
        let claim = |launch: &Launch, work: Work| Claim {
            moved: work.bytes,
            bytes: total_size(&launch.reached),
            kernel_ns: profile.region(launch.number).times.unwrap_or_default().total_ns,
        };
        let others = self.saved.iter().filter(|(other, _)| **other != region);
        let others =
            others.map(|(&other, saved)| (other, claim(&saved.launch, saved.work))).collect();
        let Some(evicted) = self.budget.admit(claim(launch, work), &others, profile.kernel_time())
        else {
            self.retries.insert(region, ordinal + ordinal / 8 + 1);
            return Ok(());
        };
        for region in &evicted {
            self.saved.remove(region);
        }
        self.saved.insert(region, CountedLaunch { launch: launch.clone(), ordinal, work });
        let saving = self.save_inputs(runtime, launch, &evicted);
        saving.map_err(|error| runtime.launcher().blame(None, error))
    }

    /// Saves a launch's inputs in place of those of the `evicted` regions. The host waits for the copy only in
    /// an idle queue, so that it keeps its lead over any other.
    fn save_inputs(
        &mut self,
        runtime: &mut Runtime,
        launch: &Launch,
        evicted: &[usize],
    ) -> Result<()> {
        let (started, (queues, profile)) = (Instant::now(), runtime.queues_and_profile());
        evicted.iter().try_for_each(|&region| queues.memory.drop_expendable(region))?;
        queues.memory.save_expendable(launch.number, &launch.reached)?;
        if queues.state.streams.is_idle() {
            queues.memory.device.finish()?;
        }
        let time = started.elapsed();
        self.budget.spend(total_size(&launch.reached), time);
        profile.into_iter().for_each(|profile| profile.exclude(time));
        Ok(())
    }
}
