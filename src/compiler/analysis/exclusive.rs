//! Finds the arrays of which each element is accessed by at most one iteration of a kernel's loops.
//!
//! No race can be on such an *exclusive* array, so the checks need no shadow for it. The rule is much
//! weaker than that of [`dependence`](super::dependence), whose proofs the checks go on testing: each
//! parallel loop's counter must be the subscript of one dimension, in every access alike. That holds
//! only while all subscripts keep to their dimensions, which the checks test.

use std::collections::BTreeMap;

use crate::model::ir::{
    BinaryOp, Counter, Expr, ExprKind, Extent, Kernel, Module, Partition, Passing, Place,
    PlaceKind, Spread, Stmt, StmtKind, Type, Use, VarId, VarSet, changed, has_jumps, mentioned,
};

/// Each exclusive array, with the levels over which the loops around its accesses are spread. Threads
/// that differ only at another level would run the same iterations.
pub fn exclusive_arrays(module: &Module, kernel: &Kernel) -> BTreeMap<VarId, Vec<Spread>> {
    let mut collector = Collector {
        module,
        nest: Vec::new(),
        accesses: BTreeMap::new(),
        ruled_out: module.globals_of_callees(&kernel.body),
    };
    collector.block(&kernel.body, true);
    let by_value = kernel.parameters.iter().filter(|it| matches!(it.passing, Passing::Value));
    let constants = &VarSet::from_iter(by_value.map(|it| it.var)) - &changed(&kernel.body);
    let Collector { mut accesses, ruled_out, .. } = collector;
    accesses.retain(|var, _| {
        !ruled_out.contains(var) && (constants.contains(var) || !module[*var].ty.is_pointer())
    });
    let spreads = |(var, accesses): (VarId, Accesses)| {
        let axes = || accesses.nest.iter().flat_map(|partition| &partition.axes);
        let is_kept_apart = |counter: &Counter| {
            accesses.nest.iter().all(|it| !assigns_counter(it, counter.var))
                && kernel.parameters.iter().all(|it| it.var != counter.var)
                && counter.step.constant().is_some_and(|step| step != 0)
                && accesses.common.iter().flatten().any(|it| is_shift(it, counter.var, &constants))
        };
        let is_exclusive = axes().flat_map(|axis| &axis.counters).all(is_kept_apart);
        is_exclusive.then(|| (var, axes().map(|axis| axis.spread).collect()))
    };
    accesses.into_iter().filter_map(spreads).collect()
}

/// What all accesses to one array share.
struct Accesses<'a> {
    /// The parallel loops around them, outermost first.
    nest: Vec<&'a Partition>,
    /// For each dimension, the subscript if it is the same in all.
    common: Vec<Option<&'a Expr>>,
}

struct Collector<'a> {
    module: &'a Module,
    nest: Vec<&'a Partition>,
    accesses: BTreeMap<VarId, Accesses<'a>>,
    ruled_out: VarSet,
}

impl<'a> Collector<'a> {
    /// A parallel loop counts only if it `runs_once` in an iteration of those around it.
    fn block(&mut self, block: &'a [Stmt], runs_once: bool) {
        let runs_once = runs_once && !has_jumps(block);
        for stmt in block {
            self.statement(stmt);
            match &stmt.kind {
                StmtKind::Partition(partition) if runs_once => {
                    self.block(&partition.prologue, false);
                    self.nest.push(partition);
                    self.block(&partition.body, true);
                    self.nest.pop();
                }
                StmtKind::Partition(_) => {
                    self.ruled_out.extend(mentioned(std::slice::from_ref(stmt)))
                }
                kind => {
                    let runs_once = runs_once && matches!(kind, StmtKind::If(..));
                    stmt.parts().blocks.into_iter().for_each(|it| self.block(it, runs_once));
                }
            }
        }
    }

    fn statement(&mut self, stmt: &'a Stmt) {
        // The pointers that the statement loads, and that no access has accounted for.
        let mut loads: BTreeMap<VarId, isize> = BTreeMap::new();
        for (place, how) in stmt.uses() {
            match (element(place), place.as_variable()) {
                (Some((array, subscripts)), _) if matches!(how, Use::Read | Use::Write) => {
                    *loads.entry(array).or_default() -=
                        isize::from(self.module[array].ty.is_pointer());
                    self.add(array, subscripts);
                }
                (_, Some(pointer)) if place.ty.is_pointer() => {
                    *loads.entry(pointer).or_default() += 1;
                }
                _ => self.ruled_out.extend(place.owner()),
            }
        }
        self.ruled_out.extend(loads.into_iter().filter(|(_, left)| *left != 0).map(|(var, _)| var));
    }

    fn add(&mut self, array: VarId, subscripts: Vec<&'a Expr>) {
        let Accesses { nest, common } = self.accesses.entry(array).or_insert_with(|| Accesses {
            nest: self.nest.clone(),
            common: subscripts.iter().copied().map(Some).collect(),
        });
        let is_alike = subscripts.len() == common.len()
            && nest.len() == self.nest.len()
            && nest.iter().zip(&self.nest).all(|(a, b)| std::ptr::eq(*a, *b));
        self.ruled_out.extend((!is_alike).then_some(array));
        for (known, subscript) in common.iter_mut().zip(subscripts) {
            known.take_if(|known| *known != subscript);
        }
    }
}

fn assigns_counter(partition: &Partition, counter: VarId) -> bool {
    let is_own = partition.axes.iter().flat_map(|it| &it.counters).any(|it| it.var == counter);
    is_own && changed(&partition.body).contains(&counter)
}

/// The array or pointer of which `place` is a number, and its subscripts from the outermost.
fn element(place: &Place) -> Option<(VarId, Vec<&Expr>)> {
    let (mut rest, mut subscripts) = (place, Vec::new());
    place.ty.is_arithmetic().then_some(())?;
    while let PlaceKind::Index(pointer, subscript) = &rest.kind {
        subscripts.insert(0, subscript);
        // The checks may let a subscript leave a row of one element.
        let is_unchecked = matches!(rest.ty, Type::Array(_, Extent::Unknown | Extent::Fixed(..=1)));
        rest = match &pointer.kind {
            _ if is_unchecked => return None,
            ExprKind::Address(array) if array.ty.element() == Some(&rest.ty) => array,
            _ => return Some((pointer.as_variable()?, subscripts)),
        };
        rest.ty.is_array().then_some(())?;
    }
    rest.as_variable().filter(|_| !subscripts.is_empty()).map(|var| (var, subscripts))
}

/// Whether `subscript` is the `counter` with at most some `constants` added, so that no two values of
/// the counter give the same.
fn is_shift(subscript: &Expr, counter: VarId, constants: &VarSet) -> bool {
    let is_constant = |expr: &Expr| {
        expr.descendants().all(|part| match &part.kind {
            ExprKind::Load(place) => place.as_variable().is_some_and(|it| constants.contains(&it)),
            kind => matches!(kind, ExprKind::Int(_) | ExprKind::Binary(..) | ExprKind::Cast(_)),
        })
    };
    let bytes =
        |expr: &Expr| if let Type::Int { bytes, .. } = expr.ty { Some(bytes) } else { None };
    match &subscript.kind {
        _ if bytes(subscript).is_none() => false,
        ExprKind::Cast(from) => {
            bytes(from) <= bytes(subscript) && is_shift(from, counter, constants)
        }
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, a, b) => [(a, b), (b, a)]
            .into_iter()
            .any(|(moving, fixed)| is_constant(fixed) && is_shift(moving, counter, constants)),
        _ => subscript.as_variable() == Some(counter),
    }
}
