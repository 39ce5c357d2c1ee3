//! Queries for performance advice: how a region's lanes step through memory.
//!
//! Nothing here changes a schedule.

use super::access::{MemoryAccess, PathStep, accesses};
use super::symbolic::SymbolicContext;
use crate::base::source::Span;
use crate::model::ir::{
    Counter, Expr, Kernel, Module, Stmt, StmtKind, Use, VarId, VarSet, declared, statements,
};

/// Lanes that are fewer elements apart than this still share most of their memory transactions.
const FAR_ELEMENTS: i64 = 4;

/// An access that the lanes of a vector loop make side by side.
pub struct LaneAccess {
    pub array: VarId,
    /// The position of the first of its subscripts that differs between lanes, from the outermost.
    pub dimension: Option<usize>,
    pub text: String,
    pub span: Span,
    pub stride: Stride,
    /// The counter that tells the lanes apart.
    pub lane: VarId,
    pub lane_trips: Expr,
    /// The trip counts of the loops around the access.
    pub trips: Vec<Expr>,
}

/// The distance between the elements that neighbouring lanes access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stride {
    Same,
    Near,
    /// The distance depends on values in memory.
    Unknown,
    /// Each lane has an inner loop over a separate run of elements.
    Runs,
    Far,
}

pub fn lane_accesses(module: &Module, kernel: &Kernel) -> Vec<LaneAccess> {
    let mut found = Vec::new();
    let mut pending = vec![(&kernel.body, Vec::new())];
    let locals = declared(&kernel.body);
    while let Some((block, around)) = pending.pop() {
        for stmt in block {
            let (counters, lanes): (Vec<&Counter>, _) = match &stmt.kind {
                StmtKind::For(counted) => (vec![&counted.counter], None),
                // A partition with no directives was made by the scheduler.
                StmtKind::Partition(nest) if !nest.directives.is_empty() => {
                    let axis = nest.axes.iter().find(|axis| axis.spread.lanes);
                    let lane = axis.and_then(|axis| Some((axis.counters.last()?, &nest.body)));
                    (nest.axes.iter().flat_map(|axis| &axis.counters).collect(), lane)
                }
                _ => Default::default(),
            };
            let around = [around.clone(), counters].concat();
            let Some((lane, body)) = lanes else {
                pending.extend(stmt.parts().blocks.into_iter().map(|b| (b, around.clone())));
                continue;
            };
            let symbolic = SymbolicContext::new(module, &[&kernel.body, body]);
            let shared = |access: &MemoryAccess| !locals.contains(&access.root);
            found.extend(accesses(&symbolic, body).into_iter().filter(shared).map(|access| {
                let loops = around.iter().chain(&access.loops);
                let lanes = VarSet::from([lane.var]);
                let mut subscripts = access
                    .path
                    .iter()
                    .filter_map(|step| if let PathStep::At(it) = step { Some(it) } else { None });
                LaneAccess {
                    array: access.root,
                    dimension: subscripts.position(|it| symbolic.depends_on(it, &lanes)),
                    stride: stride(&symbolic, &access, lane),
                    lane: lane.var,
                    lane_trips: symbolic.expand(&lane.trips()),
                    trips: loops.map(|counter| symbolic.expand(&counter.trips())).collect(),
                    span: access.span.clone(),
                    text: access.text,
                }
            }));
        }
    }
    found
}

fn stride(symbolic: &SymbolicContext, access: &MemoryAccess, lane: &Counter) -> Stride {
    let lanes = VarSet::from([lane.var]);
    let starts_apart = |inner: &&&Counter| {
        let start = symbolic.poly(&inner.start);
        inner.step.constant() == Some(1)
            && start.linear_in(lane.var).is_some_and(|(_, rest)| symbolic.depends_on(&rest, &lanes))
    };
    let runs: VarSet = access.loops.iter().filter(starts_apart).map(|inner| inner.var).collect();
    let last = access.path.iter().rposition(|step| matches!(step, PathStep::At(_)));
    let strides = access.path.iter().enumerate().map(|(position, step)| {
        let subscript = match step {
            PathStep::At(subscript) => subscript,
            PathStep::Anywhere => return Stride::Unknown,
            PathStep::Field(_) | PathStep::Follow => return Stride::Same,
        };
        let steps_with = |&var: &VarId| {
            subscript.linear_in(var).is_some_and(|(slope, _)| slope.as_constant() == Some(1))
        };
        match subscript.linear_in(lane.var) {
            _ if runs.iter().any(steps_with) => Stride::Runs,
            Some((slope, rest)) if !symbolic.depends_on(&rest, &(&lanes | &runs)) => {
                let elements = slope.as_constant().zip(lane.step.constant());
                match elements.map(|(slope, step)| slope.saturating_mul(step).saturating_abs()) {
                    _ if slope.as_constant() == Some(0) => Stride::Same,
                    Some(..FAR_ELEMENTS) if Some(position) == last => Stride::Near,
                    _ => Stride::Far,
                }
            }
            _ => Stride::Unknown,
        }
    });
    strides.max().unwrap_or(Stride::Same)
}

/// Whether a store on this line picks its element by a value that is kept in memory.
pub fn scatters(module: &Module, block: &[Stmt], line: &Span) -> bool {
    let symbolic = SymbolicContext::new(module, &[block]);
    let stores = statements(block).filter(|stmt| stmt.span == *line);
    stores.filter_map(|stmt| stmt.parts().place).flat_map(|place| place.inputs()).any(|input| {
        let index = symbolic.expand(input);
        let mut reads = index.uses().filter(|(_, how)| *how == Use::Read);
        index.ty.is_integer() && reads.any(|(place, _)| !place.inputs().is_empty())
    })
}
