//! Works out the [`RegionFacts`]. A walk over a large region takes longer than a small launch does.

use super::Launch;
use crate::compiler::analysis::{
    exclusive_arrays, first_in_long_double, flow, gains_from_registers, holds_pointers,
};
use crate::model::ir::{
    Callee, Expr, ExprKind, For, Kernel, Module, Place, Stmt, StmtKind, Type, VarId, VarSet,
    changed, statements,
};
use crate::model::plan::{KernelFacts, LoopNest, Need, RegionFacts, Translated};

impl<'p> Launch<'p> {
    pub fn facts(&self) -> &'p RegionFacts {
        self.translated.facts(self.module)
    }
}

impl Translated {
    pub fn facts(&self, module: &Module) -> &RegionFacts {
        self.facts.get_or_init(|| region_facts(module, self))
    }
}

fn region_facts(module: &Module, translated: &Translated) -> RegionFacts {
    let body = &translated.region.body;
    let is_made_up = |expr: &Expr| {
        matches!(&expr.kind, ExprKind::Cast(from)
            if expr.ty.is_pointer() && from.ty.is_integer() && from.kind != ExprKind::Int(0))
    };
    let is_address_as_number = |expr: &Expr| matches!(&expr.kind, ExprKind::Cast(from) if from.ty.is_pointer() && expr.ty.is_integer());
    let stores_address = |stmt: &Stmt| {
        let is_in_memory = |place: &Place| place.as_variable().is_none() || !place.ty.is_scalar();
        stmt.parts().place.is_some_and(|it| is_in_memory(it) && holds_pointers(module, &it.ty))
            || stmt.expressions().any(is_address_as_number)
            || matches!(stmt.kind, StmtKind::Call { callee: Callee::Library(_), .. })
    };
    let changed = changed(body);
    let trips = statements(body).filter_map(|stmt| match &stmt.kind {
        StmtKind::For(counted) => Some(steady_trips(counted, &changed)),
        _ => None,
    });
    let kernels = translated.schedule.checked_kernels.iter();
    let mut positions = Vec::from_iter(translated.region.captures.iter().map(|it| it.var).zip(0..));
    positions.sort_unstable();
    RegionFacts {
        positions,
        overwritten: &changed - &flow::from_entry(body, &changed).read,
        is_steady: is_steady(module, body, &changed),
        trips: trips.collect(),
        nests: [nests(body, &changed), guarded_nests(body, &changed)].concat(),
        changed,
        gains_from_registers: translated.schedule.kernels.iter().any(gains_from_registers),
        makes_addresses: module.reachable(body).flat_map(Stmt::expressions).any(is_made_up),
        stores_addresses: module.reachable(body).any(stores_address),
        first_in_long_double: first_in_long_double(module, body).map(|stmt| stmt.span.clone()),
        kernels: kernels.map(|kernel| kernel_facts(module, translated, kernel)).collect(),
    }
}

fn steady_trips(counted: &For, changed: &VarSet) -> Option<Expr> {
    Some(counted.counter.trips()).filter(|it| it.variables().all(|var| !changed.contains(&var)))
}

fn is_steady(module: &Module, block: &[Stmt], changed: &VarSet) -> bool {
    let is_loop =
        |stmt: &Stmt| matches!(stmt.kind, StmtKind::For(_) | StmtKind::Loop(_) | StmtKind::Goto(_));
    block.iter().all(|stmt| match &stmt.kind {
        StmtKind::For(counted) => {
            let is_known =
                |trips: Expr| trips.uses().all(|(place, _)| place.as_variable().is_some());
            steady_trips(counted, changed).is_some_and(is_known)
                && is_steady(module, &counted.body, changed)
        }
        _ => !module.reachable(std::slice::from_ref(stmt)).any(is_loop),
    })
}

fn nests(block: &[Stmt], changed: &VarSet) -> Vec<LoopNest> {
    let nest = |stmt: &Stmt| {
        let StmtKind::For(counted) = &stmt.kind else { return None };
        let inner = nests(&counted.body, changed);
        Some(LoopNest { trips: steady_trips(counted, changed), inner })
    };
    block.iter().filter_map(nest).collect()
}

/// Each branch of an `if` in `block` that has loops, as a loop of one trip or none around those.
fn guarded_nests(block: &[Stmt], changed: &VarSet) -> Vec<LoopNest> {
    let mut found = Vec::new();
    for stmt in block {
        let StmtKind::If(condition, then, otherwise) = &stmt.kind else { continue };
        let is_steady = condition.variables().all(|var| !changed.contains(&var));
        for (branch, taken) in [(then, 1), (otherwise, 0)] {
            let inner = [nests(branch, changed), guarded_nests(branch, changed)].concat();
            let trips = condition.clone().select(Expr::long(taken), Expr::long(1 - taken));
            found.extend(
                (!inner.is_empty())
                    .then_some(LoopNest { trips: is_steady.then_some(trips), inner }),
            );
        }
    }
    found
}

fn kernel_facts(module: &Module, translated: &Translated, kernel: &Kernel) -> KernelFacts {
    let is_mapped = |var: VarId| {
        let mut captures = translated.region.captures.iter().zip(&translated.schedule.bindings);
        !module[var].ty.is_pointer()
            && captures.any(|(it, binding)| it.var == var && !matches!(binding.need, Need::Value))
    };
    let code = || module.reachable(&kernel.body);
    let accessed = code().flat_map(|stmt| stmt.uses()).map(|(place, _)| place);
    let accessed = accessed.filter(|place| place.owner().is_none_or(is_mapped));
    // A kernel may write smaller parts through a cast than its variables' types show.
    let stored = code().filter_map(|stmt| stmt.parts().place).filter(|it| it.owner().is_none());
    KernelFacts {
        smallest_access: accessed.map(|place| access_granule(module, place)).min().unwrap_or(1),
        smallest_store: stored.map(|place| access_granule(module, place)).min().unwrap_or(8),
        has_epochs: code().any(|stmt| {
            use StmtKind::*;
            matches!(stmt.kind, Barrier(_) | Reduce { .. } | GroupBarrier(_) | Atomic { .. })
        }),
        exclusive: exclusive_arrays(module, kernel),
    }
}

/// The size of the smallest number in a type, or in what it points to within a few steps.
pub(super) fn granule(module: &Module, ty: &Type, depth: usize) -> u64 {
    match ty {
        Type::Array(element, _) => granule(module, element, depth),
        Type::Pointer(target) if depth < 3 => granule(module, target, depth + 1),
        Type::Record(_) => module
            .fields(ty)
            .iter()
            .map(|field| field.bits.map_or_else(|| granule(module, &field.ty, depth), |_| 1))
            .min()
            .unwrap_or(8),
        _ => module.align(ty).unwrap_or(1).min(8),
    }
}

/// The [`granule`] of an access to `place`. A bit-field's is one byte.
fn access_granule(module: &Module, place: &Place) -> u64 {
    if module.bit_field(place).is_some() { 1 } else { granule(module, &place.ty, 3) }
}
