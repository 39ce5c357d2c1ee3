//! Where the user has named no levels, gives the lanes to the loop along which memory is
//! contiguous.

use super::access::{PathStep, accesses};
use super::builder::KernelBuilder;
use super::facts::SchedulingGoal;
use super::nest::{LoopNest, is_parallel};
use super::symbolic::SymbolicContext;
use crate::base::source::Span;
use crate::model::ir::{
    Axis, BinaryOp, Block, Counter, Expr, For, LoopClauses, Spread, Stmt, StmtKind, VarSet,
    mentioned, statements,
};

/// The most that the limits of a short loop are apart.
const SHORT: u64 = 4;

impl KernelBuilder<'_> {
    /// Whether the lanes are better spent on the nest than on the parallel loops inside it.
    pub(super) fn suits_lanes(&self, nest: &LoopNest, inner: &[(&For, &LoopClauses)]) -> bool {
        let innermost: Vec<&For> = inner
            .iter()
            .map(|(counted, _)| *counted)
            .filter(|counted| !statements(&counted.body).any(is_parallel))
            .collect();
        let inside: usize = innermost
            .iter()
            .map(|counted| self.scattered(&counted.counter, &counted.body, &counted.body))
            .sum();
        let outside = |counter: &Counter| {
            innermost
                .iter()
                .map(|counted| self.scattered(counter, &nest.body, &counted.body))
                .sum::<usize>()
        };
        let all_scalar =
            nest.clauses.privates.iter().all(|private| self.is_scalar(&private.section));
        self.goal == SchedulingGoal::Speed
            && all_scalar
            && !self.has_gang_storage
            && (inner.iter().all(|(counted, _)| self.is_short(&counted.counter))
                || nest.counters.iter().any(|counter| outside(counter) <= inside))
    }

    /// Whether a loop always has too few trips for a warp, as one from `k` to `k + 1` does.
    fn is_short(&self, Counter { start, bound, .. }: &Counter) -> bool {
        let symbolic = SymbolicContext::new(self.module, &[]);
        (&symbolic.poly(bound) - &symbolic.poly(start))
            .as_constant()
            .is_some_and(|it| it.unsigned_abs() <= SHORT)
    }

    /// How many of the accesses in `part` of a loop's body do not move to an adjacent element as
    /// its counter steps.
    fn scattered(&self, counter: &Counter, body: &[Stmt], part: &[Stmt]) -> usize {
        let symbolic = SymbolicContext::new(self.module, &[body]);
        let mut irregular = VarSet::new();
        for stmt in statements(body) {
            let parts = stmt.parts();
            let mut reads = parts.exprs.iter().flat_map(|expr| expr.variables());
            if reads.any(|var| var == counter.var || irregular.contains(&var)) {
                irregular.extend(
                    parts
                        .sets
                        .into_iter()
                        .copied()
                        .chain(parts.place.and_then(|place| place.as_variable())),
                );
            }
        }
        irregular.insert(counter.var);
        let is_scattered = |path: &[PathStep]| {
            let last = path.iter().rposition(|step| matches!(step, PathStep::At(_)));
            path.iter().enumerate().any(|(position, step)| {
                let PathStep::At(subscript) = step else { return false };
                subscript.linear_in(counter.var).is_none_or(|(slope, rest)| {
                    let reach = i64::from(Some(position) == last);
                    symbolic.depends_on(&rest, &irregular)
                        || slope.as_constant().is_none_or(|slope| slope.abs() > reach)
                })
            })
        };
        accesses(&symbolic, part).iter().filter(|access| is_scattered(&access.path)).count()
    }

    /// Gives each loop a dimension of the grid, which saves dividing a collapsed counter.
    pub(super) fn grid(&self, nest: &LoopNest) -> Vec<Axis> {
        let (outer, inner) = nest.counters.split_at(nest.counters.len() - 2);
        let mut groups = vec![outer.to_vec(), vec![inner[0].clone()], vec![inner[1].clone()]];
        groups.retain(|group| !group.is_empty());
        let mut order: Vec<usize> = (0..groups.len()).rev().collect();
        order.sort_by_key(|&axis| {
            self.scattered(&groups[axis][groups[axis].len() - 1], &nest.body, &nest.body)
        });
        let axis = |(position, counters): (usize, Vec<Counter>)| {
            let dimension = order.iter().position(|&axis| axis == position);
            Axis {
                counters,
                spread: Spread {
                    gangs: dimension,
                    workers: dimension == Some(1),
                    lanes: dimension == Some(0),
                },
            }
        };
        groups.into_iter().enumerate().map(axis).collect()
    }

    /// A stencil's loop starts just past the edge of its arrays. Starting it at their lower bound,
    /// with the first lanes idle, keeps each warp within whole cache lines.
    pub(super) fn align(&self, axis: &mut Axis, body: &mut Block, span: &Span) {
        let bound =
            mentioned(body).iter().find_map(|&var| self.module[var].shape.innermost_bound());
        if let [counter] = &mut axis.counters[..]
            && let Some(edge) = bound.map_or(Some(0), |bound| bound.expr()?.constant())
            && let Some(1..=8) = counter.start.constant().and_then(|start| start.checked_sub(edge))
            && matches!(counter.test, BinaryOp::Lt | BinaryOp::Le)
            && counter.step.constant() == Some(1)
        {
            let edge = Expr::int(edge, counter.start.ty.clone());
            let inside = self
                .module
                .load(counter.var)
                .binary(BinaryOp::Ge, std::mem::replace(&mut counter.start, edge));
            *body = vec![StmtKind::If(inside, std::mem::take(body), Block::new()).at(span)];
        }
    }
}
