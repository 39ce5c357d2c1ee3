//! A region whose directives give a GPU few threads, though its loops have iterations for many.

use super::Advice;
use super::distribution::distribute;
use super::occupancy::{FEW_THREADS, MANY_STEPS, Occupancy};
use super::rewrite::rewrites;
use super::run::{ProfiledRegion, ProfiledRun};
use crate::compiler::directive::{ClauseKind, Terms};
use crate::compiler::edit::typed::{has_clause, terms};
use crate::model::ir::{GangMode, LoopMode, Region, only_loop};

/// How many times less a thread must have to do after the change.
const GAIN: f64 = 4.0;
/// A thread with fewer iterations than this is done in the time that a launch takes.
const LONG: f64 = 8.0;
/// A change must give more threads than one gang can have.
const SMALL: u64 = 1024;

pub fn advise(run: &ProfiledRun) -> Vec<Advice> {
    run.for_each_region(|profiled| {
        widen(run, profiled)
            .or_else(|| divide(run, profiled))
            .or_else(|| split(profiled))
            .or_else(|| rename(profiled))
    })
}

/// The occupancy of a region whose few threads each have much to do.
fn narrow_occupancy(profiled: &ProfiledRegion) -> Option<Occupancy> {
    Occupancy::as_run(profiled).filter(|now| now.threads < FEW_THREADS && now.steps >= LONG)
}

fn widen(run: &ProfiledRun, profiled: &ProfiledRegion) -> Option<Advice> {
    let now = narrow_occupancy(profiled)?;
    let tried = rewrites(run, profiled).filter_map(|rewrite| {
        Some((Occupancy::of_longest(profiled, &rewrite.kernels, rewrite.sizes)?, rewrite.fix?))
    });
    let better = tried.filter(|(then, _)| then.threads > SMALL && then.steps * GAIN <= now.steps);
    // A larger change must earn its place.
    let (then, fix) = better
        .reduce(|best, next| if next.0.steps * GAIN <= best.0.steps { next } else { best })?;

    let shorter = profiled.time_ns().map(|time| time * (1.0 - then.steps / now.steps));
    let saving = shorter.zip(profiled.excess_ns()).map(|(shorter, excess)| shorter.min(excess));
    let mut advice = describe(profiled, now, saving)?;
    advice.evidence.push(format!(
        "Each running thread has about {:.0} iterations. After the change there are {}.",
        now.steps,
        then.describe()
    ));
    Some(Advice { fix: Some(fix), ..advice })
}

/// Advice for a parallel loop that holds several loops, which only a split lets run in parallel too.
fn divide(run: &ProfiledRun, profiled: &ProfiledRegion) -> Option<Advice> {
    let now = narrow_occupancy(profiled)?;
    let (fix, iterations) = distribute(run, profiled)?;
    (iterations > SMALL && iterations as f64 >= GAIN * now.threads as f64).then_some(())?;
    let mut advice = describe(profiled, now, profiled.excess_ns())?;
    advice.evidence.push(format!(
        "After the change each region has at least {iterations} iterations to share."
    ));
    Some(Advice { fix: Some(fix), ..advice })
}

/// Advice to split a long region of one gang that is not a parallel nest, so that no clause can widen it.
fn split(profiled: &ProfiledRegion) -> Option<Advice> {
    let clauses = only_loop(&profiled.region.body).and_then(|nest| nest.clauses.as_ref());
    let is_nest = clauses.is_some_and(|clauses| clauses.mode != LoopMode::Sequential);
    (profiled.region.policy.gangs == GangMode::Redundant && !is_nest).then_some(())?;
    let now = Occupancy::as_run(profiled)
        .filter(|now| now.shape.gang_count() == 1 && now.steps >= MANY_STEPS)?;
    let Terms { gang, parallel_loop, .. } = terms(&profiled.region.span);
    let help = format!(
        "{gang}s cannot wait for each other, so make each loop whose iterations are independent a \
         `{parallel_loop}` of its own, and run the loops around them on the host"
    );
    let mut advice = describe(profiled, now, profiled.excess_ns())?;
    advice.evidence.push(format!("Each thread has about {:.0} iterations.", now.steps));
    Some(Advice { help: Some(help), ..advice })
}

/// Advice for a parallel nest whose directive's name leaves out the teams, or their threads.
fn rename(profiled: &ProfiledRegion) -> Option<Advice> {
    let Region { body, policy, span, teams, .. } = profiled.region;
    let levels =
        only_loop(body)?.clauses.as_ref().filter(|it| it.mode == LoopMode::Independent)?.levels;
    let is_partial = policy.gangs == GangMode::Single || (levels.gang && !levels.vector);
    (is_partial && teams.numbered.is_empty() && !has_clause(span, ClauseKind::Gang))
        .then_some(())?;
    let now = Occupancy::as_run(profiled)?;
    let is_idle = match now.shape.gang_count() {
        1 => now.steps >= MANY_STEPS,
        gangs => gangs > SMALL && now.shape.lanes * now.shape.workers == 1,
    };
    let advice = describe(profiled, now, profiled.excess_ns()).filter(|_| is_idle)?;
    let Terms { gang, parallel_loop, .. } = terms(span);
    Some(Advice {
        help: Some(format!(
            "write `{parallel_loop}`, which uses all {gang}s and all their threads"
        )),
        ..advice
    })
}

fn describe(profiled: &ProfiledRegion, now: Occupancy, saving_ns: Option<f64>) -> Option<Advice> {
    let message =
        format!("this region runs on {}, which leaves most of a GPU idle", now.describe());
    profiled.advice(&profiled.region.span, message, saving_ns)
}
