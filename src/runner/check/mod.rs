//! Checks each launch: for causes by its checked variant, and against the CPU's run of the same
//! region from the same inputs.
//!
//! Because the inputs are the device's own, a region is blamed only for what it does itself, however
//! wrong the regions before it were.

mod cause;
mod compare;
mod comparer;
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

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::comparer::Comparer;
use self::difference::{combine, skipped};
pub use self::layout::TypeLayout;
use self::observe::Observer;
pub use self::view::{MemoryView, views};
use crate::model::recording::{Finding, Kind, Severity};
use crate::model::tolerance::Tolerances;
use crate::runner::runtime::{
    Launch, Noise, Purpose, Runtime, Snapshot, UncheckedReason, assume_coherent, run_serial,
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
    comparer: Comparer,
    observer: Observer,
}

impl Checker {
    pub fn new(options: Options) -> Self {
        Self { comparer: Comparer::new(options), observer: Observer::default() }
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
            self.comparer.run_reference(sides, runtime, launch, None)?;
            let differences = self.comparer.compare(runtime, launch, ordinal, None, false)?;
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
            let runs = sides.on_device(runtime, launch).and_then(|time| {
                self.comparer
                    .run_reference(sides, runtime, launch, Some((seen, &findings)))
                    .map(|()| time)
            });
            // What has been found may be why the program has died.
            time = runs.inspect_err(|_| runtime.findings.extend(findings.iter().cloned()))?;
            let is_racy = findings
                .iter()
                .any(|finding| finding.kind == Kind::Race && finding.severity == Severity::Error);
            let differences =
                self.comparer.compare(runtime, launch, ordinal, Some((&inputs, seen)), is_racy)?;
            combine(&mut findings, differences);
        }
        inputs.free(runtime.memory_mut());
        Ok(CheckResult { time, findings, probe_ns: seen.time_ns, ran })
    }
}
