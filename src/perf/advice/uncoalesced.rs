//! Vector lanes that reach elements far apart, so that a warp's access takes many transactions.

use super::occupancy::trips;
use super::rewrite::rewrites;
use super::run::{ProfiledRegion, ProfiledRun};
use super::{Advice, Basis, listed};
use crate::compiler::analysis::advice_queries::{LaneAccess, Stride, lane_accesses};
use crate::compiler::lang::notation;
use crate::model::ir::{ArrayOrder, Kernel, Module};
use crate::model::phrases::duration;
use crate::model::recording::counters::LayoutTrial;

/// A shorter loop than this would leave most of a warp idle.
const SHORTEST: u64 = 16;

pub fn advise(run: &ProfiledRun) -> Vec<Advice> {
    let advice = |profiled: &ProfiledRegion| {
        let accesses = all_lane_accesses(profiled.module, &profiled.translated.schedule.kernels);
        let trial =
            run.recording.profile.counters.get(&profiled.number).and_then(|it| it.layout.as_ref());
        reorder(run, profiled, &accesses).or_else(|| match trial {
            Some(trial) => lay_out_as_tried(profiled, trial),
            None => lay_out(profiled, &accesses),
        })
    };
    run.for_each_region(advice)
}

fn all_lane_accesses(module: &Module, kernels: &[Kernel]) -> Vec<LaneAccess> {
    kernels.iter().flat_map(|kernel| lane_accesses(module, kernel)).collect()
}

/// How often the accesses of these strides are made.
fn count(profiled: &ProfiledRegion, accesses: &[LaneAccess], strides: &[Stride]) -> f64 {
    let matching = accesses.iter().filter(|access| strides.contains(&access.stride));
    matching
        .map(|access| access.trips.iter().map(|count| trips(profiled, count)).product::<f64>())
        .sum()
}

/// Advice to give the lanes another loop, along which more accesses are contiguous.
fn reorder(
    run: &ProfiledRun,
    profiled: &ProfiledRegion,
    accesses: &[LaneAccess],
) -> Option<Advice> {
    let far = count(profiled, accesses, &[Stride::Far]);
    // A few stray accesses beside a long inner loop cost nothing.
    (far > 0.0 && 4.0 * far >= count(profiled, accesses, &[Stride::Near])).then_some(())?;
    let mut better = rewrites(run, profiled).filter_map(|rewrite| {
        let then = all_lane_accesses(&rewrite.module, &rewrite.kernels);
        let is_long = |access: &LaneAccess| profiled.size_of(&access.lane_trips) >= Some(SHORTEST);
        let near = then.iter().find(|access| access.stride == Stride::Near)?;
        let left = count(profiled, &then, &[Stride::Far, Stride::Runs]) / far;
        let lane = rewrite.module[near.lane].name.clone();
        (left <= 0.5 && then.iter().all(is_long)).then_some((left, lane, rewrite.fix))
    });
    let mut best = better.next()?;
    if best.2.is_none() {
        best = better.find(|(.., fix)| fix.is_some()).unwrap_or(best);
    }
    let (left, lane, fix) = best;
    let saving = profiled.excess_ns().map(|excess| excess * (1.0 - left));
    let mut advice = describe(profiled, accesses, Stride::Far, saving)?;
    advice
        .evidence
        .push(format!("Along `{lane}`, neighbouring lanes would reach neighbouring elements."));
    advice.help =
        Some(format!("for any compiler, make the loop over `{lane}` the innermost, vector loop"));
    Some(Advice { fix, ..advice })
}

/// Which subscript runs through neighbouring elements, in the region's language.
fn contiguous_subscript(profiled: &ProfiledRegion) -> &'static str {
    match notation::of_module(profiled.module).array_order() {
        ArrayOrder::ColumnMajor => "first",
        _ => "last",
    }
}

/// Advice to store arrays in the order that a trial has measured to be faster.
fn lay_out_as_tried(profiled: &ProfiledRegion, trial: &LayoutTrial) -> Option<Advice> {
    let LayoutTrial { transposed, split, lane, before_ns, after_ns } = trial;
    let saving = profiled.time_ns()? * (1.0 - *after_ns as f64 / *before_ns as f64);
    let arrays = listed(transposed.iter().chain(split));
    let message = format!(
        "the vector lanes run along `{lane}`, so they reach elements of {arrays} far from each other"
    );
    let mut advice = profiled.advice(&profiled.region.span, message, Some(saving))?;
    let [before, after] = [before_ns, after_ns].map(|&time| duration(time as f64));
    advice.evidence.push(format!(
        "In a trial with the other layout, a launch took {after} in place of {before}."
    ));
    advice.evidence.push("Other regions that use the data may then be slower.".into());
    let end = contiguous_subscript(profiled);
    let changes = [
        (
            transposed,
            format!("store {} so that `{lane}` is the {end} subscript", listed(transposed)),
        ),
        (split, format!("keep each member of {} in an array of its own", listed(split))),
    ];
    let changes = Vec::from_iter(
        changes.into_iter().filter(|(arrays, _)| !arrays.is_empty()).map(|(_, text)| text),
    );
    Some(Advice { help: Some(changes.join(", and ")), basis: Basis::Measured, ..advice })
}

/// Advice to change the layout of the data, where there has been no trial. Caches often hide the cost, so it must have been measured.
fn lay_out(profiled: &ProfiledRegion, accesses: &[LaneAccess]) -> Option<Advice> {
    let near = count(profiled, accesses, &[Stride::Near]);
    let mostly = |&stride: &Stride| count(profiled, accesses, &[stride]) > 2.0 * near;
    let stride = [Stride::Runs, Stride::Far].into_iter().find(mostly)?;
    let advice = describe(profiled, accesses, stride, Some(profiled.excess_ns()?))?;
    let help = match stride {
        Stride::Runs => {
            "interleave the entries of neighbouring rows, as the sliced ELLPACK format does; or, if \
             rows have 32 entries or more, make the inner loop a vector loop"
        }
        _ => &format!(
            "store the data so that the vector loop's counter is the {} subscript",
            contiguous_subscript(profiled)
        ),
    };
    Some(Advice { help: Some(help.into()), ..advice })
}

fn describe(
    profiled: &ProfiledRegion,
    accesses: &[LaneAccess],
    stride: Stride,
    saving: Option<f64>,
) -> Option<Advice> {
    let strided: Vec<_> = accesses.iter().filter(|access| access.stride == stride).collect();
    let message = format!(
        "the vector lanes run along `{}`, so they reach {} far from each other",
        profiled.name(strided.first()?.lane),
        listed(strided.iter().map(|access| &access.text))
    );
    let mut labels: Vec<_> =
        strided.iter().map(|access| (access.span.clone(), "not coalesced".into())).collect();
    labels.dedup();
    Some(Advice { labels, ..profiled.advice(&profiled.region.span, message, saving)? })
}
