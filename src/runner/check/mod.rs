//! Checks each launch: for causes by its checked variant, and against the CPU's run of the same
//! region from the same inputs.
//!
//! Because the inputs are the device's own, a region is blamed only for what it does itself, however
//! wrong the regions before it were.

mod cause;
mod compare;
mod comparer;
mod difference;
mod directed;
mod distributor;
mod experiment;
mod fixes;
mod floats;
mod fusing;
mod grid;
mod layout;
mod long_double;
mod non_finite;
mod observe;
mod order;
mod sampling;
mod sparse;
mod stale_originals;
pub mod transfer;
mod unset_locals;
mod view;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::comparer::Comparer;
use self::difference::{combine, skipped};
pub use self::layout::TypeLayout;
use self::non_finite::NonFiniteSearch;
use self::observe::{Observed, Observer};
pub use self::order::may_affect;
use self::sampling::Sampler;
pub use self::sampling::{FIRST_LAUNCHES, sampled_launches};
use self::sparse::SparseLaunches;
pub use self::view::{Cell, MemoryView, views};
use crate::base::ranges::set_of;
use crate::model::recording::{Finding, Kind, Severity};
use crate::model::tolerance::Tolerances;
use crate::runner::runtime::{
    Launch, Mapping, Noise, Purpose, Runtime, UncheckedReason, run_serial, with_guarded_image,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    pub tolerances: Tolerances,
    /// After a mismatch, the program goes on with the CPU's values.
    pub continue_from_cpu: bool,
    /// Only some of the launches in which the device finds nothing are run on the CPU.
    pub is_sampled: bool,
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
    /// The launch had the device's checks, but sampling kept it from the CPU.
    pub is_uncompared: bool,
    /// The time that sampling would have saved.
    pub avoidable: Duration,
}

/// The two runs of a launch that are compared.
pub trait Sides {
    /// Runs the launch in device memory, and gives its time if that was taken on a GPU.
    fn on_device(&mut self, runtime: &mut Runtime, launch: &Launch) -> Result<Option<Duration>>;

    /// Runs the launch in the image, which is the host's copy of device memory.
    fn on_cpu(&mut self, runtime: &mut Runtime, launch: &Launch) -> Result<()> {
        DefaultSides.on_cpu(runtime, launch)
    }

    /// Whether a run of the user's text on all cores may take the place of [`Self::on_cpu`].
    fn allows_chunks(&self) -> bool {
        false
    }
}

/// The translated kernels against the user's own text, or against the IR if the CPU cannot run that text in their place.
pub struct DefaultSides;

impl Sides for DefaultSides {
    fn on_device(&mut self, runtime: &mut Runtime, launch: &Launch) -> Result<Option<Duration>> {
        runtime.launcher().execute(launch, Purpose::Real)
    }

    fn on_cpu(&mut self, runtime: &mut Runtime, launch: &Launch) -> Result<()> {
        match launch.has_text() {
            true => runtime.reference().run(launch),
            false => run_serial(runtime, launch, Noise::Exact, 0, &[]).map(drop),
        }
    }

    fn allows_chunks(&self) -> bool {
        true
    }
}

pub struct Checker {
    is_sampled: bool,
    continues_from_cpu: bool,
    /// The regions whose results have been wrong, if the program continues from the CPU's.
    corrected: HashSet<usize>,
    /// The devices on which an unchecked launch may have written any data since the last check.
    unwatched_devices: HashSet<usize>,
    sampler: Sampler,
    sparse: SparseLaunches,
    observer: Observer,
    comparer: Comparer,
    non_finite: NonFiniteSearch,
}

impl Checker {
    pub fn new(options: Options) -> Self {
        Self {
            is_sampled: options.is_sampled,
            continues_from_cpu: options.continue_from_cpu,
            corrected: HashSet::new(),
            unwatched_devices: HashSet::new(),
            sampler: Sampler::default(),
            sparse: SparseLaunches::default(),
            observer: Observer::default(),
            comparer: Comparer::new(options),
            non_finite: NonFiniteSearch::default(),
        }
    }

    /// Notes a launch that runs with no checks, between others that have them.
    pub fn note_unchecked(&mut self, launch: &Launch) {
        if !self.unwatched_devices.contains(&launch.device) && launch.follows_addresses() {
            self.unwatched_devices.insert(launch.device);
        }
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
        if self.unwatched_devices.remove(&launch.device) {
            invalidate_all(runtime);
        }
        let is_due = self.sampler.is_due(launch) || self.corrected.contains(&launch.number);
        let started = Instant::now();
        if is_due || !self.is_sampled {
            runtime.reference().refresh_image()?;
        }
        let mut result = CheckResult { avoidable: started.elapsed(), ..CheckResult::default() };
        result.findings = cause::scalars(runtime, launch)?;
        let is_sparse = self.sparse.expects(runtime.memory(), launch);
        let mut observed = self.observer.observe(runtime, launch, is_sparse)?;
        result.probe_ns = observed.seen.time_ns;
        result.ran = explain(runtime, &observed, &mut result.findings)?;
        let is_searched =
            result.ran && self.non_finite.run(runtime, &mut observed, &mut result.findings)?;
        let is_due = is_due || is_searched || !result.findings.is_empty();
        result.is_uncompared = self.is_sampled && !is_due;
        if result.ran {
            // What has been found may be why the program has died.
            self.run_sides(sides, runtime, &mut observed, ordinal, &mut result)
                .inspect_err(|_| runtime.findings.extend(result.findings.iter().cloned()))?;
        } else {
            invalidate(runtime, &observed.launch);
        }
        observed.inputs.free(runtime.memory_mut());
        if self.continues_from_cpu && result.findings.iter().any(is_wrong_result) {
            self.corrected.insert(launch.number);
        }
        Ok(CheckResult { avoidable: result.avoidable * u32::from(!is_due), ..result })
    }

    /// Runs the plain launch from the inputs that the checked variant had, and compares it with the CPU's.
    fn run_sides(
        &mut self,
        sides: &mut dyn Sides,
        runtime: &mut Runtime,
        observed: &mut Observed,
        ordinal: u64,
        result: &mut CheckResult,
    ) -> Result<()> {
        let narrowed = self.sparse.narrowed(observed);
        let Observed { launch: whole, seen, inputs, .. } = observed;
        let (mut launch, mut guarded) = (Cow::Borrowed(&*whole), Vec::new());
        if let Some(narrowed) = &narrowed {
            inputs.narrow(narrowed);
            launch = Cow::Owned(sparse::narrow(whole, narrowed));
            guarded = sparse::skipped_by(narrowed, whole);
        }
        inputs.add_from_image(runtime.memory_mut(), set_of(launch.written.clone()));
        inputs.restore(runtime.memory_mut())?;
        if result.is_uncompared {
            invalidate(runtime, &launch);
            result.time = sides.on_device(runtime, &launch)?;
            return Ok(());
        }
        runtime.reference().refresh_image()?;
        result.time = sides.on_device(runtime, &launch)?;

        let started = Instant::now();
        let findings = &mut result.findings;
        let has_strayed = with_guarded_image(runtime, &guarded, |runtime| {
            let observed = narrowed.is_none().then_some((&*seen, &findings[..]));
            self.comparer.run_reference(sides, runtime, &launch, observed)
        })?;
        if has_strayed {
            self.sparse.note_unsteady(whole);
            let memory = runtime.memory_mut();
            guarded.iter().try_for_each(|range| inputs.add_from_device(memory, range))?;
            launch = Cow::Borrowed(whole);
        }
        let is_racy = findings
            .iter()
            .any(|finding| finding.kind == Kind::Race && finding.severity == Severity::Error);
        let differences =
            self.comparer.compare(runtime, &launch, ordinal, (inputs, seen), is_racy)?;
        // Plain kernels that have gone wrong may have written anywhere.
        if narrowed.is_some() && differences.iter().any(is_wrong_result) {
            self.sparse.note_unsteady(whole);
            invalidate(runtime, whole);
        }
        combine(findings, differences);
        self.non_finite.note_rounding(runtime, (&launch, seen), findings);
        result.avoidable += started.elapsed();
        Ok(())
    }
}

/// Adds the findings for what the checked variant has seen. Returns whether the launch can run
/// without its hooks, which have refused the accesses that would crash the plain kernels or the CPU.
fn explain(
    runtime: &mut Runtime,
    observed: &Observed,
    findings: &mut Vec<Finding>,
) -> Result<bool> {
    let Observed { launch, seen, .. } = observed;
    findings.extend(cause::findings(runtime, launch, seen));
    let mut strays = cause::nonconforming(launch);
    let conforms = strays.is_empty();
    strays.extend(cause::written_gaps(runtime, launch, seen)?);
    // A finding that names the iteration says more.
    strays
        .retain(|it| findings.iter().all(|known| (known.kind, &known.span) != (it.kind, &it.span)));
    findings.extend(strays);
    let mut in_clauses = cause::bypassed_mappings(runtime, launch);
    in_clauses.extend(stale_originals::stale_originals(runtime, launch)?);
    in_clauses.extend(cause::unreduced_among_teams(launch));
    in_clauses.extend(cause::unordered_tasks(launch));
    in_clauses.retain(|it| {
        findings
            .iter()
            .all(|known| known.severity != Severity::Error || known.variable != it.variable)
    });
    findings.extend(in_clauses);
    let lost = findings.iter().filter(|finding| finding.kind == Kind::LostWrite);
    let reported: Vec<_> = lost.filter_map(|finding| finding.variable.as_deref()).collect();
    if let Some(mut watch) = runtime.host_watch() {
        watch.watch_lost_writes(launch, &reported)?;
    }
    findings.extend(seen.unchecked.map(|reason| skipped(launch, reason)));
    let has_inputs = seen.unchecked != Some(UncheckedReason::InputsLost);
    Ok(conforms && has_inputs && !cause::is_harmful(launch, seen))
}

fn is_wrong_result(finding: &Finding) -> bool {
    finding.difference.is_some() && finding.severity == Severity::Error
}

/// Notes that the image lacks a launch's results.
fn invalidate(runtime: &mut Runtime, launch: &Launch) {
    launch.written.iter().for_each(|range| runtime.memory_mut().invalidate_range(range.clone()));
}

/// Notes that the image may lack any of the device's data. Managed memory has its own way back there.
fn invalidate_all(runtime: &mut Runtime) {
    let is_managed = |range: &Range<u64>| {
        runtime.present().overlapping_device(range).is_some_and(Mapping::is_managed)
    };
    let data = Vec::from_iter(runtime.memory().tracked().filter(|range| !is_managed(range)));
    data.into_iter().for_each(|range| runtime.memory_mut().invalidate_range(range));
}
