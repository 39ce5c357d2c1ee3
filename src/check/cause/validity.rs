//! Reads of device memory that does not hold the value the program means.

use super::race::overtakes_write;
use super::{Scene, iteration};
use crate::check::cures::{change_clause, cure, insert_update};
use crate::check::{blanks, transfer};
use crate::ir::DataClause;
use crate::recording::{Change, Finding, Kind, Severity};
use crate::runtime::{Mapping, Problem, Report, State};
use crate::source::Span;

pub fn uninitialized(scene: &Scene, report: &Report) -> Option<Finding> {
    (report.problem == Problem::Unset && !overtakes_write(scene, report)).then_some(())?;
    let reader = iteration(scene.site(report.site), Some(report.iteration));
    let message = format!(
        "{reader} reads `{}`, which nothing has written on the device",
        scene.element(report)
    );
    let mut finding = scene.finding(Kind::Uninitialized, report, message);
    if scene.seen.ignores_blanks && blanks::is_read(scene.launch, report) {
        let note = "The results are the same with other values there, so it does no harm here.";
        return Some(Finding { severity: Severity::Note, notes: vec![note.into()], ..finding });
    }
    if scene.site(report.site).in_work_item {
        let note = match report.area.temporary {
            None => "A buffer has no values until the host writes or fills it, or a kernel does.",
            Some(_) => {
                "Local and private memory start with no values, in each group and work-item."
            }
        };
        return Some(Finding { notes: vec![note.into()], ..finding });
    }
    let Some(mapping) = scene.mapping(report) else {
        let (name, directive) =
            (scene.variable(report), scene.launch.translated.region.span.clone());
        finding
            .notes
            .push("A private copy starts with no value, unless it is `firstprivate`.".into());
        let change = Change::MoveItem {
            directive,
            variable: name.clone(),
            from: "private".into(),
            to: Some("firstprivate".into()),
        };
        finding.cures.push(cure(format!("make `{name}` firstprivate"), [change]));
        return Some(finding);
    };
    let label = format!(
        "`{}({})` takes the memory and copies nothing in",
        mapping.clause.name(),
        mapping.text
    );
    finding.labels.extend(mapping.span.clone().map(|span| (span, label)));
    finding.labels.extend(idle_clause(scene, mapping));
    finding.notes.push("Copy the host's values in, or write them on the device first.".into());
    finding.cures.extend(change_clause(
        mapping,
        if matches!(mapping.clause, DataClause::CopyOut { .. }) { "copy" } else { "copyin" },
    ));
    Some(finding)
}

pub fn stale_device(scene: &Scene, report: &Report) -> Option<Finding> {
    (report.problem == Problem::Old).then_some(())?;
    let (mapping, reader) =
        (scene.mapping(report)?, iteration(scene.site(report.site), Some(report.iteration)));
    let address = mapping.piece.host.start + (report.address - mapping.device);
    let dropped = scene.runtime.tracker.as_ref().and_then(|tracker| {
        let history = tracker.history(address)?;
        // This launch's own writes may have changed the state, so that alone cannot clear the host.
        let is_untouched = !history.host_wrote || tracker.states.is(address, State::Shared);
        history.dropped.as_ref().filter(|_| is_untouched)
    });
    if let Some(dropped) = dropped {
        let message = format!(
            "{reader} reads `{}`, whose newer value an earlier mapping did not copy back",
            scene.element(report)
        );
        return Some(transfer::stale_host(
            scene.finding(Kind::StaleHost, report, message),
            dropped,
        ));
    }
    let message = format!(
        "{reader} reads `{}`, which the host has changed since it was copied",
        scene.element(report)
    );
    let mut finding = scene.finding(Kind::StaleDevice, report, message);
    let written = scene.runtime.host_writer(address);
    finding
        .labels
        .extend(written.map(|span| (span, "the host writes the newer value here".to_owned())));
    finding.labels.extend(idle_clause(scene, mapping));
    let region = &scene.launch.translated.region.span;
    finding.notes.push(format!(
        "An `update device` belongs between that write and the region at line {}.",
        region.line
    ));
    let before = |text: String| Change::InsertBefore { statement: region.clone(), text };
    finding.cures.extend(insert_update(&scene.launch.in_own_words(mapping), "device", before));
    Some(finding)
}

/// A label for a clause of the region that looks as if it gave the data its values.
fn idle_clause(scene: &Scene, mapping: &Mapping) -> Option<(Span, String)> {
    use DataClause::*;
    let region = &scene.launch.translated.region.span;
    let item = scene.runtime.items_in_hand().iter().find(|item| {
        item.name == mapping.name
            && matches!(item.clause, Copy | CopyIn | Create { zero: true } | CopyOut { zero: true })
    })?;
    let label =
        format!("`{}` does nothing here, since `{}` is present", item.clause.name(), item.name);
    (mapping.span.as_ref() != Some(region)).then(|| (region.clone(), label))
}
