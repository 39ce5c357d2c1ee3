//! Accesses between the elements of a section. The device has memory there, which nothing has set.

use anyhow::Result;

use crate::model::recording::{Finding, Kind};
use crate::model::tolerance::Tolerances;
use crate::runner::check::view::views;
use crate::runner::runtime::{
    Launch, Mapping, Observations, ProbeReport, Problem, Runtime, Validity,
};

fn is_gap(mapping: &Mapping, device: u64) -> bool {
    mapping.section_at(mapping.piece.host.start + (device - mapping.device)).is_none()
}

/// Whether the unset value of a report was read from a gap.
pub fn is_read_in_gap(runtime: &Runtime, report: &ProbeReport) -> bool {
    matches!(report.problem, Problem::Unset | Problem::UnsetCopied)
        && report.area.temporary.is_none()
        && runtime.present().at_device(report.address).is_some_and(|it| is_gap(it, report.address))
}

/// The findings for the gaps that a launch has written. Those become unset again.
pub fn written_gaps(
    runtime: &mut Runtime,
    launch: &Launch,
    seen: &Observations,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (range, site) in &seen.renewed {
        let mapping = runtime.present().at_device(range.start).filter(|it| !it.parts.is_empty());
        let Some(mapping) = mapping.cloned() else { continue };
        let marks = runtime.memory_mut().read_validity(&mapping.device_range())?;
        let is_stray =
            |(mark, at): &(&u8, u64)| **mark == Validity::New as u8 && is_gap(&mapping, *at);
        let stray =
            Vec::from_iter(marks.iter().zip(mapping.device..).filter(is_stray).map(|it| it.1));
        let Some(&first) = stray.first() else { continue };
        for run in stray.chunk_by(|at, next| at + 1 == *next) {
            runtime.memory_mut().mark(run[0]..run[0] + run.len() as u64, Validity::Unset)?;
        }
        let all = views(launch, runtime.present(), &Tolerances::default(), false);
        let mut around = all.iter().filter(|view| view.range.contains(&first));
        let site = &seen.sites()[*site];
        let element = around.find_map(|view| view.name_at(first)).unwrap_or(site.text.clone());
        let Mapping { name, text, span, .. } = mapping.parts[0].clone();
        let message = format!("the region writes `{element}`, outside the section `{text}`");
        findings.push(Finding {
            region: Some(launch.number),
            variable: Some(name),
            labels: Vec::from_iter(span.map(|span| (span, format!("`{text}` is mapped here")))),
            ..Finding::new(Kind::OutOfBounds, site.span.clone(), message)
        });
    }
    Ok(findings)
}
