//! Checks each launch: for causes by its checked variant, and against the CPU's run of the same
//! region from the same inputs.
//!
//! Because the inputs are the device's own, a region is blamed only for what it does itself, however
//! wrong the regions before it were.

mod cause;
mod compare;
mod difference;
mod experiment;
mod fixes;
mod grid;
mod layout;
mod long_double;
mod observe;
mod order;
pub mod transfer;
mod unset_locals;
mod view;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::compare::compare;
use self::difference::{combine, finding, skipped};
use self::experiment::{Cause, Mismatch, investigate};
pub use self::layout::TypeLayout;
use self::observe::Observer;
use self::view::results;
pub use self::view::{MemoryView, views};
use crate::model::recording::{Finding, Kind, Severity};
use crate::model::tolerance::Tolerances;
use crate::runner::runtime::{
    Launch, Noise, Observations, Purpose, Runtime, Snapshot, UncheckedReason, assume_coherent,
    run_serial,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    pub tolerances: Tolerances,
    /// After a mismatch, the program goes on with the CPU's values.
    pub continue_from_cpu: bool,
}

/// The result of checking one launch.
#[derive(Default)]
pub struct CheckResult {
    /// The time of the plain kernels, on a GPU.
    pub time: Option<Duration>,
    /// The time of the checked kernels, on a GPU.
    pub probe_ns: u64,
    pub findings: Vec<Finding>,
    /// False if the launch was too harmful to run. Memory then holds the checked variant's results.
    pub ran: bool,
}

/// The two runs of a launch that are compared.
pub trait Sides {
    /// Runs the launch in device memory, and gives its time if that was taken on a GPU.
    fn on_device(&mut self, runtime: &mut Runtime, launch: &Launch) -> Result<Option<Duration>>;

    /// Runs the launch in the image, which is the host's copy of device memory.
    fn on_cpu(&mut self, runtime: &mut Runtime, launch: &Launch) -> Result<()> {
        DefaultSides.on_cpu(runtime, launch)
    }
}

/// The translated kernels against the user's own text, or against the IR if no C compiler takes that.
pub struct DefaultSides;

impl Sides for DefaultSides {
    fn on_device(&mut self, runtime: &mut Runtime, launch: &Launch) -> Result<Option<Duration>> {
        runtime.launcher().execute(launch, Purpose::Real)
    }

    fn on_cpu(&mut self, runtime: &mut Runtime, launch: &Launch) -> Result<()> {
        match launch.work_item() {
            Some(_) => run_serial(runtime, launch, Noise::Exact, 0, &[]).map(drop),
            None => runtime.reference().run(launch),
        }
    }
}

pub struct Checker {
    options: Options,
    /// The cause of the last difference in each variable of each region. A cause other than rounding
    /// needs no experiments again.
    known: HashMap<(usize, String), Cause>,
    observer: Observer,
}

impl Checker {
    pub fn new(options: Options) -> Self {
        Self { options, known: HashMap::new(), observer: Observer::default() }
    }

    /// Checks a launch that `sides` runs. It is its region's `ordinal`th, from 1.
    pub fn check(
        &mut self,
        sides: &mut dyn Sides,
        runtime: &mut Runtime,
        launch: &Launch,
        ordinal: u64,
    ) -> Result<CheckResult> {
        runtime.if_watched(|watch| watch.before_launch(launch))?;
        transfer::note_layouts(runtime, launch);
        runtime.reference().refresh_image()?;
        let Some(mut inputs) = Snapshot::take(runtime.memory_mut(), &launch.written)? else {
            assume_coherent(runtime, launch)?;
            let time = sides.on_device(runtime, launch)?;
            sides.on_cpu(runtime, launch)?;
            let differences = self.compare(runtime, launch, ordinal, None, false)?;
            return Ok(CheckResult {
                time,
                findings: [differences, vec![skipped(launch, UncheckedReason::OutOfMemory)]]
                    .concat(),
                probe_ns: 0,
                ran: true,
            });
        };
        let mut findings = cause::scalars(runtime, launch)?;
        let (launch, seen) = &self.observer.observe(runtime, launch, &mut inputs)?;
        findings.extend(cause::findings(runtime, launch, seen));
        let mut strays = cause::nonconforming(launch);
        let conforms = strays.is_empty();
        strays.extend(cause::written_gaps(runtime, launch, seen)?);
        // A finding that names the iteration says more.
        strays.retain(|it| {
            findings.iter().all(|known| (known.kind, &known.span) != (it.kind, &it.span))
        });
        findings.extend(strays);
        let lost = findings.iter().filter(|finding| finding.kind == Kind::LostWrite);
        let reported: Vec<_> = lost.filter_map(|finding| finding.variable.as_deref()).collect();
        if let Some(mut watch) = runtime.host_watch() {
            watch.watch_lost_writes(launch, &reported);
        }
        findings.extend(seen.unchecked.map(|reason| skipped(launch, reason)));

        // The checked variant has refused the accesses that would crash the plain one, or the CPU.
        let mut time = None;
        let ran = conforms && !cause::is_harmful(launch, seen);
        if !ran {
            launch.written.iter().for_each(|range| runtime.memory_mut().invalidate(range.start));
        } else {
            inputs.restore(runtime.memory_mut())?;
            let runs = sides
                .on_device(runtime, launch)
                .and_then(|time| sides.on_cpu(runtime, launch).map(|()| time));
            // What has been found may be why the program has died.
            time = runs.inspect_err(|_| runtime.findings.extend(findings.iter().cloned()))?;
            let is_racy = findings
                .iter()
                .any(|finding| finding.kind == Kind::Race && finding.severity == Severity::Error);
            let differences =
                self.compare(runtime, launch, ordinal, Some((&inputs, seen)), is_racy)?;
            combine(&mut findings, differences);
        }
        inputs.free(runtime.memory_mut());
        Ok(CheckResult { time, findings, probe_ns: seen.time_ns, ran })
    }

    /// Compares the device's results with the CPU's. A known race needs no experiments to explain it.
    fn compare(
        &mut self,
        runtime: &mut Runtime,
        launch: &Launch,
        ordinal: u64,
        observed: Option<(&Snapshot, &Observations)>,
        racy: bool,
    ) -> Result<Vec<Finding>> {
        let (inputs, seen) = observed.unzip();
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
        if let Some(inputs) = inputs.filter(|_| !new.is_empty()) {
            investigate(runtime, launch, inputs, &mut new, racy)?;
        }
        let has_no_race = !racy && seen.is_some_and(|seen| seen.unchecked.is_none());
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
            runtime.memory_mut().invalidate(mismatch.view.range.start);
        }
        // The image is sure to be current only where it has just been compared.
        let is_compared =
            |start: u64| views.binary_search_by_key(&start, |view| view.range.start).is_ok();
        for range in
            launch.written.iter().filter(|range| !new.is_empty() || !is_compared(range.start))
        {
            runtime.memory_mut().invalidate(range.start);
        }
        let findings = by_variable
            .into_values()
            .map(|mismatches| {
                let mut finding = finding(launch, ordinal, &views, &mismatches, inputs.is_some());
                long_double::explain(runtime, launch, &mismatches, &mut finding);
                finding
            })
            .collect();
        Ok(findings)
    }
}
