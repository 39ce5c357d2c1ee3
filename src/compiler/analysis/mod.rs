//! From a region to the kernels that run it.
//!
//! The passes run in this order, each on the IR that the one before leaves:
//!
//! 1. [`independence`] decides which loops are parallel, by [`dependence`] where the user has not.
//! 2. [`pieces`] cuts the region into kernels, and [`builder`] takes each through the rest.
//! 3. [`levels`] distributes the loops over gangs, workers and lanes, a [`nest`] at a time.
//! 4. [`privatize`] turns their clauses into variables and statements.
//! 5. [`barriers`] adds barriers, and leaves the writes between loops to one thread.
//!
//! [`inline`] and then [`teams`] come before them all, and [`shape`] last, at each launch. Debug builds validate the
//! IR after each. No pass knows a source language or a dialect: a region's
//! [policy](crate::model::ir::SchedulingPolicy) says what is left to them.

mod access;
pub mod advice_queries;
mod aliasing;
mod barriers;
mod binding;
mod builder;
mod definitions;
mod dependence;
mod elementwise;
mod exclusive;
mod facts;
pub mod flow;
mod grid;
mod idiom;
mod independence;
mod inline;
mod levels;
mod nest;
mod pieces;
mod poly;
mod precision;
mod prefetch;
mod privatize;
mod registers;
pub mod reliance;
pub mod restructuring;
mod scalar_replacement;
mod shape;
mod symbolic;
mod teams;
mod tile;
pub mod transposition;

pub use self::access::holds_pointers;
pub use self::aliasing::alias_scalars;
use self::builder::{FreeThreads, KernelBuilder};
pub use self::dependence::Obstacle;
pub use self::exclusive::exclusive_arrays;
use self::facts::{RegionFacts, SchedulingGoal, size_unknown};
pub use self::idiom::{reduction as reduction_operator, update_operator};
pub use self::inline::inline;
use self::nest::is_parallel;
use self::pieces::{is_nest, localize, shared_copies, split, take_guards};
pub use self::precision::first_in_long_double;
pub use self::registers::gains_from_registers;
pub use self::scalar_replacement::{Run, ScalarReplacement, Segment};
pub use self::shape::{Capacity, Shape};
pub use self::symbolic::simplified;
pub use self::teams::expand_teams;
use crate::base::source::{Diagnostic, Span};
use crate::model::ir::{
    GangMode, Kernel, Module, Region, SchedulingPolicy, Sharing, Stmt, StmtKind, ThreadScope,
    VarId, debug_validate, statements,
};
use crate::model::plan::Schedule;

/// Schedules a region. Also returns each loop that stays sequential because its independence could
/// not be proved.
pub fn schedule(
    module: &mut Module,
    region: &Region,
) -> Result<(Schedule, Vec<(Span, Obstacle)>), Diagnostic> {
    let facts = RegionFacts::new(module, region);
    let decide = |goal| independence::decide(module, region, &facts, goal);
    let decisions = decide(SchedulingGoal::ExposeRaces);
    let SchedulingPolicy { infers_reductions, shares_scalars, .. } = region.policy;
    let for_speed = (infers_reductions || shares_scalars).then(|| decide(SchedulingGoal::Speed));
    let mut body = region.body.clone();
    decisions.apply(&mut body);
    debug_validate(module, "dependence analysis", |validator| validator.block(&body));

    let (mut pieces, top_level) = split(module, (region, &facts), body);
    let mut in_memory = top_level.clone();
    let mapped = region.captures.iter().filter(|capture| capture.sharing == Sharing::Mapped);
    in_memory.extend(
        mapped
            .map(|capture| capture.var)
            .filter(|&var| !module[var].ty.is_scalar() || facts.written.contains(&var)),
    );
    if shares_scalars {
        in_memory.extend(shared_copies(module, region));
    } else {
        localize(module, &mut pieces, &mut in_memory, &facts.results);
    }

    let available = &facts.captured | &in_memory;
    let (mut kernels, mut checked_kernels) = (Vec::new(), Vec::new());
    for mut piece in pieces {
        let is_guarded = region.policy.gangs == GangMode::PerNest
            && code_of(&piece).len() == 1
            && piece.last().is_some_and(|last| is_nest(&facts, last));
        let guards = if is_guarded { take_guards(&mut piece) } else { Vec::new() };
        let one_nest = matches!(code_of(&piece)[..], [only] if is_parallel(only));
        let free = FreeThreads {
            gang_dimensions: match region.policy.gangs {
                GangMode::Single => 0,
                GangMode::Redundant => 3,
                GangMode::PerNest => one_nest.into(),
            },
            grid: one_nest,
            scope: ThreadScope::Gang,
        };
        let loops = statements(&piece).filter_map(|stmt| {
            if let StmtKind::For(counted) = &stmt.kind { Some(counted.id) } else { None }
        });
        let assumptions: Vec<_> =
            loops.filter_map(|id| decisions.assumptions.get(&id)).flatten().cloned().collect();
        let mut fast = piece.clone();
        for_speed.iter().for_each(|decisions| decisions.apply(&mut fast));
        for (goal, piece, list) in [
            (SchedulingGoal::Speed, fast, &mut kernels),
            (SchedulingGoal::ExposeRaces, piece, &mut checked_kernels),
        ] {
            let kernel = KernelBuilder::build(
                module,
                region,
                &facts,
                (piece, &guards),
                &in_memory,
                (free, goal),
            )?;
            debug_validate(module, "scheduling", |validator| validator.kernel(&kernel, &available));
            list.push(Kernel { assumptions: assumptions.clone(), ..kernel });
        }
    }

    let sized = |var: VarId| {
        let size = module.size_expr(&module[var].ty).and_then(|size| facts.at_launch(&size));
        Ok((var, size.ok_or_else(|| size_unknown(module, var))?))
    };
    let locals =
        (&top_level & &in_memory).into_iter().map(sized).collect::<Result<_, Diagnostic>>()?;
    let bindings = binding::bindings(module, region, &facts, [&kernels, &checked_kernels])?;
    let privatized = decisions.privatized;
    Ok((Schedule { kernels, checked_kernels, bindings, locals, privatized }, decisions.obstacles))
}

fn code_of(piece: &[Stmt]) -> Vec<&Stmt> {
    piece.iter().filter(|stmt| !matches!(stmt.kind, StmtKind::Declare(_))).collect()
}
