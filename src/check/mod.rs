//! Compares each launch with the CPU's run of the same region from the same inputs.
//!
//! Because the inputs are the device's own, a region is blamed only for what it does itself, however
//! wrong the regions before it were.

mod compare;
mod experiment;
mod layout;
mod tolerance;
mod view;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::compare::{Sample, compare};
use self::experiment::{Cause, Snapshot, Suspect, investigate};
pub use self::tolerance::Tolerances;
use self::view::{View, views};
use crate::recording::{Difference, Element, Finding, Kind};
use crate::runtime::{Launch, Purpose, Runtime};

/// A later difference may be this many times one that experiments have put down to rounding.
const LEEWAY: f64 = 8.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    pub tolerances: Tolerances,
    /// After a mismatch, the program goes on with the CPU's values.
    pub continue_from_cpu: bool,
}

pub struct Checker {
    options: Options,
    /// What experiments have shown of each variable of each region, so that they need not be
    /// repeated at every launch.
    known: HashMap<(usize, String), Known>,
}

#[derive(Clone, Copy)]
enum Known {
    Wrong,
    /// Rounding has caused an error of this share of the variable's largest value.
    Noisy(f64),
}

impl Checker {
    pub fn new(options: Options) -> Self {
        Self { options, known: HashMap::new() }
    }

    /// Runs the launch on both sides. It is the region's `ordinal`th, from 1.
    pub fn check(
        &mut self,
        runtime: &mut Runtime,
        launch: &Launch,
        ordinal: u64,
    ) -> Result<(Option<Duration>, Vec<Finding>)> {
        runtime.refresh_image()?;
        let inputs = Snapshot::take(runtime, launch)?;
        let time = runtime.execute(launch, Purpose::Real)?;
        runtime.run_reference(launch)?;

        let views = views(launch, &runtime.present, &self.options.tolerances);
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
        if let Some(inputs) = inputs.as_ref().filter(|_| !new.is_empty()) {
            investigate(runtime, launch, inputs, &mut new)?;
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
        inputs.into_iter().for_each(|inputs| inputs.free(runtime));
        Ok((time, findings))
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
