//! Findings about a difference from the CPU, alone or as the symptom of a known cause.

use super::compare::Sample;
use super::experiment::{Cause, Mismatch};
use super::view::MemoryView;
use crate::model::recording::{Difference, Element, Finding, Kind, Severity};
use crate::runner::runtime::{Launch, UncheckedReason};

/// The finding that part of the check of a launch was not made.
pub fn skipped(launch: &Launch, reason: UncheckedReason) -> Finding {
    let (message, note) = match reason {
        UncheckedReason::OutOfMemory => (
            "the device has no room for all the checks, so some were skipped here",
            "They need a little more memory than the data itself. Try a smaller problem.",
        ),
        UncheckedReason::InputsLost => (
            "this launch writes through a device address that is kept in data, so it could not be \
             repeated to find races",
            "`--compare all` keeps the copy that a repeat needs.",
        ),
        UncheckedReason::TooManySites => (
            "the file's device code has too many accesses to memory, so the last are not checked",
            "Split the file.",
        ),
        UncheckedReason::TooManyReports => (
            "this launch has more to report than the device's log holds",
            "Fix what has been found, and check again.",
        ),
        UncheckedReason::TooManyBarriers => (
            "this launch passes more barriers than the check of races can count, so it stopped there",
            "Try fewer steps in one launch.",
        ),
    };
    let finding = Finding::new(Kind::Skipped, launch.translated.region.span.clone(), message);
    Finding { region: Some(launch.number), notes: vec![note.into()], ..finding }
}

/// Adds the differences to the findings, as part of their cause where one is known.
pub fn combine(findings: &mut Vec<Finding>, differences: Vec<Finding>) {
    let is_cause = |finding: &Finding| {
        matches!(finding.kind, Kind::Race | Kind::Uninitialized | Kind::LostWrite)
            && finding.severity == Severity::Error
    };
    for symptom in differences {
        let causes = findings
            .iter_mut()
            .filter(|finding| is_cause(finding) && symptom.kind == Kind::Mismatch);
        match causes.min_by_key(|cause| cause.variable != symptom.variable) {
            Some(cause) if cause.variable == symptom.variable || cause.difference.is_none() => {
                cause.difference = symptom.difference
            }
            Some(_) => {}
            None => findings.push(symptom),
        }
    }
}

/// One finding for all the differing parts of a variable, which describes the gravest of them.
pub fn finding(
    launch: &Launch,
    ordinal: u64,
    views: &[MemoryView],
    mismatches: &[&Mismatch],
) -> Finding {
    let cause = mismatches
        .iter()
        .map(|mismatch| mismatch.cause)
        .fold(Cause::Fusing, |a, b| if b > a { b } else { a });
    let mismatches: Vec<&Mismatch> = mismatches
        .iter()
        .copied()
        .filter(|mismatch| (mismatch.cause >= Cause::Bug) == (cause >= Cause::Bug))
        .collect();
    let variable = &mismatches[0].view.variable;
    let element = |(view, sample): (&MemoryView, &Sample)| Element {
        path: view.path(sample.cell),
        device: sample.cell.scalar.show(sample.device),
        reference: sample.cell.scalar.show(sample.reference),
        error: sample.error(),
    };
    let listed = mismatches.iter().flat_map(|mismatch| {
        mismatch.differences.first.iter().map(|sample| (mismatch.view, sample))
    });
    let worst = mismatches
        .iter()
        .filter_map(|mismatch| Some((mismatch.view, mismatch.differences.worst.as_ref()?)));
    let worst = worst
        .reduce(|a, b| if b.1.error() > a.1.error() { b } else { a })
        .expect("a mismatch has a difference");

    let mut of_variable = Vec::from_iter(views.iter().filter(|view| view.variable == *variable));
    of_variable.dedup_by_key(|view| view.whole());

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
        Cause::Order => (
            Kind::OrderDependent,
            "depends on the order of atomic operations",
            "The region has no race, but what its atomics capture or leave behind differs with \
             their order.",
        ),
        Cause::Bug if launch.work_item().is_some() => (
            Kind::Mismatch,
            "differs from the CPU's result",
            "The errors that OpenCL allows its operations cannot explain it. The kernel may rest \
             on undefined behaviour, such as a signed overflow, a division by zero or a conversion \
             out of range, or else the device's compiler is at fault.",
        ),
        Cause::Bug => (
            Kind::Mismatch,
            "differs from the CPU's result",
            "Rounding cannot explain it, and the region is right when it runs in source order. \
             Its iterations may depend on each other, or need a `reduction`, `private` or \
             `atomic`.",
        ),
        Cause::Translation => (
            Kind::Mismatch,
            "differs from the CPU's result, even in source order",
            "Unless the region has undefined behaviour, such as reading a variable with no \
             value, the fault is in accscope's translation and not in your program.",
        ),
    };
    Finding {
        region: Some(launch.number),
        variable: Some(variable.clone()),
        notes: vec![note.to_owned()],
        parties: Vec::from_iter(mismatches[0].writer.clone()),
        difference: Some(Difference {
            launch: ordinal,
            differing: mismatches.iter().map(|mismatch| mismatch.differences.count).sum(),
            compared: of_variable.into_iter().map(MemoryView::count).sum(),
            elements: listed.take(256).map(element).collect(),
            worst: element(worst),
            writer: mismatches[0].writer.clone(),
        }),
        ..Finding::new(
            kind,
            launch.translated.region.span.clone(),
            format!("`{variable}` {message}"),
        )
    }
}
