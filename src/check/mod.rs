//! Compares each launch with the CPU's run of the same region from the same inputs.
//!
//! Because the inputs are the device's own, a region is blamed only for what it does itself, however
//! wrong the regions before it were.

mod cause;
mod compare;
mod experiment;
mod layout;
mod tolerance;
pub mod transfer;
mod view;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::compare::{Sample, compare};
use self::experiment::{Cause, Snapshot, Suspect, investigate};
pub use self::tolerance::Tolerances;
use self::view::{View, views};
use crate::recording::{Difference, Element, Finding, Kind, Severity};
use crate::runtime::{Launch, Observations, Problem, Purpose, Runtime};

/// A later difference may be this many times one that experiments have put down to rounding.
const LEEWAY: f64 = 8.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    pub tolerances: Tolerances,
    /// After a mismatch, the program goes on with the CPU's values.
    pub continue_from_cpu: bool,
}

#[derive(Default)]
pub struct Checked {
    /// Of the plain kernels and of the checked ones, on a GPU.
    pub time: Option<Duration>,
    pub probe_ns: u64,
    pub findings: Vec<Finding>,
}

pub struct Checker {
    options: Options,
    /// What experiments have shown of each variable of each region, so that they need not be
    /// repeated at every launch.
    known: HashMap<(usize, String), Known>,
    /// The regions and sites whose races have had their other party named.
    witnessed: HashSet<(usize, usize)>,
}

#[derive(Clone, Copy)]
enum Known {
    Wrong,
    /// Rounding has caused an error of this share of the variable's largest value.
    Noisy(f64),
}

impl Checker {
    pub fn new(options: Options) -> Self {
        Self { options, known: HashMap::new(), witnessed: HashSet::new() }
    }

    /// Runs the launch on both sides. It is the region's `ordinal`th, from 1.
    pub fn check(
        &mut self,
        runtime: &mut Runtime,
        launch: &Launch,
        ordinal: u64,
    ) -> Result<Checked> {
        runtime.push_host_writes()?;
        runtime.refresh_image()?;
        let Some(inputs) = Snapshot::take(runtime, launch)? else {
            runtime.assume_coherent(launch)?;
            let time = runtime.execute(launch, Purpose::Real)?;
            let differences = self.compare(runtime, launch, ordinal, None, false)?;
            return Ok(Checked {
                time,
                findings: [differences, vec![skipped(launch)]].concat(),
                probe_ns: 0,
            });
        };
        let seen = self.observe(runtime, launch, &inputs)?;
        let mut findings = cause::findings(runtime, launch, &seen);
        let lost = findings.iter().filter(|finding| finding.kind == Kind::LostWrite);
        runtime.watch_lost_writes(
            launch,
            &lost.filter_map(|finding| finding.variable.as_deref()).collect::<Vec<_>>(),
        );
        findings.extend(seen.incomplete.then(|| skipped(launch)));

        // The checked variant has refused the accesses that would crash the plain one, or the CPU.
        let mut time = None;
        if findings
            .iter()
            .any(|finding| matches!(finding.kind, Kind::OutOfBounds | Kind::NotPresent))
        {
            launch.written.iter().for_each(|range| runtime.memory.invalidate(range.start));
        } else {
            inputs.restore(runtime)?;
            time = runtime.execute(launch, Purpose::Real)?;
            let is_racy = findings
                .iter()
                .any(|finding| finding.kind == Kind::Race && finding.severity == Severity::Error);
            let differences = self.compare(runtime, launch, ordinal, Some(&inputs), is_racy)?;
            combine(&mut findings, differences, launch, &seen);
        }
        inputs.free(runtime);
        Ok(Checked { time, findings, probe_ns: seen.time_ns })
    }

    /// Runs the checked variant, and runs it again to learn the other party of a race that is new.
    fn observe(
        &mut self,
        runtime: &mut Runtime,
        launch: &Launch,
        inputs: &Snapshot,
    ) -> Result<Observations> {
        let mut seen = runtime.probe(launch, None)?;
        let races = seen
            .reports
            .iter()
            .filter(|report| matches!(report.problem, Problem::Race | Problem::SameValue));
        if races.filter(|race| self.witnessed.insert((launch.number, race.site))).count() > 0 {
            inputs.restore(runtime)?;
            runtime.probe(launch, Some(&mut seen))?;
        }
        runtime.pull_device_writes(launch, &seen)?;
        Ok(seen)
    }

    /// Runs the region on the CPU, and compares. A known race needs no experiments to explain it.
    fn compare(
        &mut self,
        runtime: &mut Runtime,
        launch: &Launch,
        ordinal: u64,
        inputs: Option<&Snapshot>,
        racy: bool,
    ) -> Result<Vec<Finding>> {
        runtime.run_reference(launch)?;
        let views = views(launch, &runtime.present, &self.options.tolerances, true);
        let (mut new, mut familiar) = (Vec::new(), Vec::new());
        for view in &views {
            let differences = compare(runtime, view)?;
            if differences.count > 0 {
                let mut suspect = Suspect { view, differences, cause: Cause::Bug, writer: None };
                match self.known.get(&(launch.number, view.variable.clone())) {
                    Some(Known::Wrong) => familiar.push(suspect),
                    Some(&Known::Noisy(known)) if noise(runtime, &suspect) <= LEEWAY * known => {
                        suspect.cause = Cause::Rounding;
                        familiar.push(suspect);
                    }
                    _ => new.push(suspect),
                }
            }
        }
        if let Some(inputs) = inputs.filter(|_| !new.is_empty()) {
            investigate(runtime, launch, inputs, &mut new, racy)?;
        }
        new.iter().for_each(|suspect| self.learn(runtime, launch, suspect));

        let mut by_variable: BTreeMap<&str, Vec<&Suspect>> = BTreeMap::new();
        for suspect in new.iter().chain(&familiar) {
            by_variable.entry(&suspect.view.variable).or_default().push(suspect);
            if self.options.continue_from_cpu && suspect.cause >= Cause::Bug {
                runtime
                    .memory
                    .store_image(suspect.view.range.clone(), runtime.channel.staging())?;
            }
            runtime.memory.invalidate(suspect.view.range.start);
        }
        // The image is sure to be current only where it has just been compared.
        let is_compared =
            |start: u64| views.binary_search_by_key(&start, |view| view.range.start).is_ok();
        for range in
            launch.written.iter().filter(|range| !new.is_empty() || !is_compared(range.start))
        {
            runtime.memory.invalidate(range.start);
        }
        let findings = by_variable
            .into_values()
            .map(|suspects| finding(launch, ordinal, &views, &suspects, inputs.is_some()))
            .collect();
        Ok(findings)
    }

    fn learn(&mut self, runtime: &mut Runtime, launch: &Launch, suspect: &Suspect) {
        let known = self
            .known
            .entry((launch.number, suspect.view.variable.clone()))
            .or_insert(Known::Noisy(0.0));
        match known {
            _ if suspect.cause >= Cause::Bug => *known = Known::Wrong,
            Known::Noisy(most) => {
                *most = Some(noise(runtime, suspect))
                    .filter(|noise| noise.is_finite())
                    .map_or(*most, |noise| noise.max(*most))
            }
            Known::Wrong => {}
        }
    }
}

fn skipped(launch: &Launch) -> Finding {
    let message =
        "the device has no room for the checks of races and validity, so they were skipped here";
    let mut finding = Finding::new(Kind::Skipped, launch.translated.region.span.clone(), message);
    finding
        .notes
        .push("They need up to eight times the region's data. Try a smaller problem.".into());
    Finding { region: Some(launch.number), ..finding }
}

/// Adds the differences to the findings, as part of their cause where one is known.
fn combine(
    findings: &mut Vec<Finding>,
    differences: Vec<Finding>,
    launch: &Launch,
    seen: &Observations,
) {
    let is_cause = |finding: &Finding| {
        matches!(finding.kind, Kind::Race | Kind::Uninitialized | Kind::LostWrite)
            && finding.severity == Severity::Error
    };
    for mut symptom in differences {
        let causes = findings
            .iter_mut()
            .filter(|finding| is_cause(finding) && symptom.kind == Kind::Mismatch);
        match causes.min_by_key(|cause| cause.variable != symptom.variable) {
            Some(cause) if cause.variable == symptom.variable || cause.difference.is_none() => {
                cause.difference = symptom.difference
            }
            Some(_) => {}
            None if symptom.kind == Kind::Mismatch
                && launch.translated.depends_on_order
                && !seen.incomplete =>
            {
                (symptom.kind, symptom.severity) = (Kind::OrderDependent, Severity::Note);
                symptom.message = format!(
                    "`{}` depends on the order of atomic operations",
                    symptom.variable.as_deref().unwrap_or_default()
                );
                symptom.notes = vec!["The region has no race, but what its atomics capture or leave behind differs with their order.".into()];
                findings.push(symptom);
            }
            None => findings.push(symptom),
        }
    }
}

/// The worst error as a share of the view's largest value. Integers have no such measure.
fn noise(runtime: &mut Runtime, Suspect { view, differences, .. }: &Suspect) -> f64 {
    match differences.worst.filter(|_| !differences.has_integers) {
        Some(worst) => worst.error() / view.scale(runtime.memory.image(view.range.clone())),
        None => f64::INFINITY,
    }
}

/// One finding for all the differing parts of a variable, which speaks of the gravest of them.
fn finding(
    launch: &Launch,
    ordinal: u64,
    views: &[View],
    suspects: &[&Suspect],
    investigated: bool,
) -> Finding {
    let cause = suspects
        .iter()
        .map(|suspect| suspect.cause)
        .fold(Cause::Fusing, |a, b| if b > a { b } else { a });
    let suspects: Vec<&Suspect> = suspects
        .iter()
        .copied()
        .filter(|suspect| (suspect.cause >= Cause::Bug) == (cause >= Cause::Bug))
        .collect();
    let variable = &suspects[0].view.variable;
    let element = |(view, sample): (&View, &Sample)| Element {
        path: view.path(sample.cell),
        device: sample.cell.scalar.show(sample.device),
        reference: sample.cell.scalar.show(sample.reference),
        error: sample.error(),
    };
    let listed = suspects
        .iter()
        .flat_map(|suspect| suspect.differences.first.iter().map(|sample| (suspect.view, sample)));
    let worst = suspects
        .iter()
        .filter_map(|suspect| Some((suspect.view, suspect.differences.worst.as_ref()?)));
    let worst = worst
        .reduce(|a, b| if b.1.error() > a.1.error() { b } else { a })
        .expect("a suspect has a difference");

    let (kind, message, note) = match cause {
        Cause::Fusing => (
            Kind::Rounding,
            "differs from the CPU's only by rounding",
            "The difference vanishes when the device does not fuse multiplications with additions.",
        ),
        Cause::Rounding => (
            Kind::Rounding,
            "differs from the CPU's only by rounding",
            "Rounding errors injected into the region's operations move the result as far.",
        ),
        Cause::Bug if !investigated => (
            Kind::Mismatch,
            "differs from the CPU's result",
            "The device had no room to repeat the launch, so rounding has not been ruled out.",
        ),
        Cause::Bug => (
            Kind::Mismatch,
            "differs from the CPU's result",
            "Rounding cannot explain it, and the region is right when it runs in source order. Its iterations may depend on each other, or need a `reduction`, `private` or `atomic`.",
        ),
        Cause::Translation => (
            Kind::Mismatch,
            "differs from the CPU's result, even in source order",
            "Unless the region has undefined behaviour, such as reading a variable with no value, the fault is in accscope's translation and not in your program.",
        ),
    };
    Finding {
        region: Some(launch.number),
        variable: Some(variable.clone()),
        notes: vec![note.to_owned()],
        difference: Some(Difference {
            launch: ordinal,
            differing: suspects.iter().map(|suspect| suspect.differences.count).sum(),
            compared: views.iter().filter(|view| view.variable == *variable).map(View::count).sum(),
            elements: listed.take(256).map(element).collect(),
            worst: element(worst),
            writer: suspects[0].writer.clone(),
        }),
        ..Finding::new(
            kind,
            launch.translated.region.span.clone(),
            format!("`{variable}` {message}"),
        )
    }
}
