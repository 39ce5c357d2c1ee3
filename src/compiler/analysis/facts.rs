//! The facts about a region that all passes share, and the goal of a schedule.

use super::access::{accesses, holds_pointers};
use super::definitions::Definitions;
use super::symbolic::SymbolicContext;
use crate::base::source::Diagnostic;
use crate::model::ir::{Capture, Expr, Module, Region, Sharing, Stmt, VarId, VarSet, changed};

#[derive(Clone, Copy, PartialEq)]
pub enum SchedulingGoal {
    Speed,
    /// Runs in parallel every loop that another compiler might, so that the checked variant sees
    /// its races.
    ExposeRaces,
}

pub struct RegionFacts {
    pub captured: VarSet,
    /// The integers whose values are known at launch.
    pub constants: VarSet,
    definitions: Definitions,
    /// The scalars whose final values the host may see.
    pub results: VarSet,
    /// The variables that are written, or written through.
    pub written: VarSet,
    /// No access follows a pointer that is kept in memory.
    pub direct: bool,
}

impl RegionFacts {
    pub fn new(module: &Module, region: &Region) -> Self {
        let captured: VarSet = region.captures.iter().map(|capture| capture.var).collect();
        let mut written = &changed(&region.body) | &written_roots(module, &region.body);
        written.extend(region.reductions.iter().map(|reduction| reduction.section.var));
        written.extend(&region.aliased_scalars);
        let is_result = |capture: &&Capture| {
            capture.sharing == Sharing::Mapped
                && (capture.named || capture.used_after || capture.in_routine)
                || region.aliased_scalars.contains(&capture.var)
        };
        let direct = accesses(&SymbolicContext::new(module, &[&region.body]), &region.body)
            .iter()
            .all(|access| {
                let ty = &module[access.root].ty;
                let held = ty.element().filter(|_| ty.is_pointer()).unwrap_or(ty);
                !captured.contains(&access.root) || !holds_pointers(module, held)
            });
        Self {
            constants: (&captured - &written)
                .into_iter()
                .filter(|&var| module[var].ty.is_integer())
                .collect(),
            results: region.captures.iter().filter(is_result).map(|capture| capture.var).collect(),
            definitions: Definitions::new(&[&region.body]),
            captured,
            written,
            direct,
        }
    }

    /// Whether `expr` reads only scalars that the region is given, and leaves as they are.
    pub fn is_invariant(&self, expr: &Expr) -> bool {
        let is_kept = |var| self.captured.contains(&var) && !self.written.contains(&var);
        expr.uses()
            .all(|(place, _)| place.ty.is_scalar() && place.as_variable().is_some_and(is_kept))
    }

    /// `expr` as the runtime can evaluate it before the launch.
    pub fn at_launch(&self, expr: &Expr) -> Option<Expr> {
        self.definitions.in_terms_of(expr, &self.constants)
    }
}

pub fn written_roots(module: &Module, block: &[Stmt]) -> VarSet {
    let all = accesses(&SymbolicContext::new(module, &[block]), block);
    all.iter().filter(|access| access.writes()).map(|access| access.root).collect()
}

pub fn size_unknown(module: &Module, var: VarId) -> Diagnostic {
    let name = &module[var].name;
    if name.is_empty() {
        let message = "this needs a temporary array whose size is not known when the region starts";
        return Diagnostic::at(module[var].span.clone(), message);
    }
    let message = format!(
        "a private array whose size is not known when the region starts, such as `{name}`, is not supported"
    );
    Diagnostic::at(module[var].span.clone(), message).underline(name)
}
