//! Finds what a thread's sequential loop can fetch into the cache some iterations before it needs it.
//!
//! A GPU's compiler overlaps no iterations of a loop that stores. A prefetch changes no value, so it needs no proof
//! of independence. Its address must be valid, so it is one that a later iteration is sure to load.

use super::scalar_replacement::{Element, ScalarReplacement, Segment, needed_variables};
use crate::model::ir::{
    BinaryOp, Callee, Counter, Expr, For, Place, Procedure, Stmt, StmtKind, Type, VarSet, changed,
    jumps_out, statements,
};

/// How many of a thread's elements may be on their way, and how many iterations early at most.
const IN_FLIGHT: usize = 64;
const MAX_DISTANCE: usize = 8;

pub struct Prefetch {
    /// Holds at the start of an iteration if the one that loads the places is still to come.
    pub condition: Expr,
    pub places: Vec<Place>,
}

impl ScalarReplacement<'_> {
    pub fn prefetch(&self, For { counter, body, .. }: &For) -> Option<Prefetch> {
        let module = self.symbolic.module;
        let mut varying = &changed(body) | &self.escaped;
        varying.retain(|&var| module[var].ty.is_scalar());
        let step = counter.step.constant().filter(|_| runs_to_its_bound(counter, &varying))?;
        // A line that arrives after a fence could be older than what the fence has ordered.
        let synchronizes = module.reachable(body).any(|it| {
            matches!(
                it.kind,
                StmtKind::Atomic { .. }
                    | StmtKind::Call {
                        callee: Callee::Library(Procedure::Fence | Procedure::MemoryFence),
                        ..
                    }
            )
        });
        (!jumps_out(body) && !synchronizes && stores_across(counter, body, &varying))
            .then_some(())?;

        // Every iteration gets as far as the first jump.
        let has_jump = |part: &[_]| statements(part).any(|it| matches!(it.kind, StmtKind::Goto(_)));
        let sure = &body[..body.chunks(1).position(has_jump).unwrap_or(body.len())];
        let runs = self.segments(sure).into_iter().filter_map(|segment| match segment {
            Segment::Run(run) => Some(run.elements),
            Segment::Other(_) => None,
        });
        let mut elements = Vec::from_iter(runs.flatten());
        elements.retain(|it| {
            it.is_exact()
                && it.is_certain
                && needed_variables(&it.place, &it.span).is_disjoint(&varying)
        });

        let ahead = |iterations: usize| {
            let distance = Expr::long(step.wrapping_mul(iterations as i64));
            module.load(counter.var).convert(&Type::LONG).binary(BinaryOp::Add, distance)
        };
        let later = |element: &Element, iterations: usize| {
            let (mut place, value) =
                (element.place.clone(), ahead(iterations).convert(&counter.start.ty));
            for input in place.inputs_mut() {
                input.substitute(&mut |it| {
                    (it.as_variable() == Some(counter.var)).then(|| value.clone())
                });
            }
            place
        };
        // What an iteration shares with the one before is in the cache already.
        let mut known = Vec::from_iter(elements.iter().map(|it| (it.root, it.path.clone())));
        let is_new = |element: &&Element| {
            let next = self.locate(&later(element, 1)).filter(|it| !known.contains(it));
            next.map(|next| known.push(next)).is_some()
        };
        let new = Vec::from_iter(elements.iter().filter(|it| it.is_loaded).filter(is_new));
        let distance = IN_FLIGHT.checked_div(new.len())?.clamp(1, MAX_DISTANCE);
        Some(Prefetch {
            condition: ahead(distance)
                .binary(counter.test, counter.bound.clone().convert(&Type::LONG)),
            places: new.into_iter().map(|element| later(element, distance)).collect(),
        })
    }
}

/// Whether the test of a later iteration can be made now, in a `long`.
fn runs_to_its_bound(counter: &Counter, varying: &VarSet) -> bool {
    use BinaryOp::{Ge, Gt, Le, Lt};
    let is_steady = |(place, _): (&Place, _)| {
        place.as_variable().is_some_and(|var| !varying.contains(&var) && var != counter.var)
    };
    let direction = counter.step.constant().unwrap_or(0).signum();
    matches!((counter.test, direction), (Lt | Le, 1) | (Gt | Ge, -1))
        && matches!(counter.start.ty, Type::Int { bytes: 4.., .. })
        && counter.bound.ty.is_integer()
        && !varying.contains(&counter.var)
        && counter.bound.uses().all(is_steady)
}

/// Whether a loop's body stores to different elements from one iteration to the next.
fn stores_across(counter: &Counter, body: &[Stmt], varying: &VarSet) -> bool {
    let inputs = statements(body).filter_map(|stmt| stmt.parts().place).flat_map(Place::inputs);
    inputs.flat_map(Expr::variables).any(|var| var == counter.var || varying.contains(&var))
}
