//! Which fixes can be tried in one run, because none of them is likely to change the need for another.

use crate::model::recording::{Change, Finding, Fix, Kind};

pub fn are_independent((a, fix): (&Finding, &Fix), (b, other): (&Finding, &Fix)) -> bool {
    let shares_region = a.region.is_some() && a.region == b.region;
    let shares_line = lines(a).any(|line| lines(b).any(|other_line| other_line == line));
    let is_one_fault = a.variable == b.variable && (shares_region || shares_line);
    let repeats = fix.changes.iter().any(|change| other.changes.contains(change));
    // One wait may end both, and the other would then pass wherever it stands.
    let both_wait = a.kind == Kind::MissingWait && b.kind == Kind::MissingWait;
    !is_one_fault
        && !both_wait
        && !repeats
        && !(shares_region && (reshapes(fix) || reshapes(other)))
}

/// The lines that a finding names. A stale value's labels show its mapping and its last write, which two findings may have in common.
fn lines(finding: &Finding) -> impl Iterator<Item = &crate::base::source::Span> {
    finding.labels.iter().map(|(span, _)| span).chain([&finding.span])
}

/// Whether a fix changes how a whole region runs.
fn reshapes(fix: &Fix) -> bool {
    let divides =
        |change: &Change| matches!(change, Change::SplitRegion { .. } | Change::Dissolve { .. });
    fix.cost.is_some() || fix.changes.iter().any(divides)
}
