//! Proves that no iteration of a loop touches memory that another one writes.
//!
//! What only the launch can tell, such as whether two pointers alias or a row is as long as its
//! stride, becomes a [`LaunchCondition`] that the runtime tests.

use super::access::{MemoryAccess, PathStep, accesses};
use super::poly::Poly;
use super::symbolic::SymbolicContext;
use crate::base::source::Span;
use crate::model::ir::{
    Counter, For, LaunchCondition, StmtKind, Use, VarSet, changed, declared, jumps_out, statements,
};

/// Why a loop must stay sequential.
pub struct Obstacle {
    pub reason: String,
    pub variable: Option<String>,
    pub labels: Vec<(Span, String)>,
}

impl Obstacle {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), variable: None, labels: Vec::new() }
    }
}

/// What is known about the code around the loop that is being proved independent.
pub struct LoopContext<'a> {
    pub symbolic: &'a SymbolicContext<'a>,
    /// The host's variables, whose memory the runtime can tell apart.
    pub captured: &'a VarSet,
    /// The variables whose values are known at launch.
    pub constants: &'a VarSet,
    /// The variables of which each iteration has a private copy.
    pub private: VarSet,
}

/// Proves the loop's iterations independent. Returns the conditions that the proof needs at launch.
pub fn prove(counted: &For, context: &LoopContext) -> Result<Vec<LaunchCondition>, Obstacle> {
    let (counter, body, module) = (&counted.counter, &counted.body, context.symbolic.module);
    if jumps_out(body) {
        return Err(Obstacle::new("an iteration can leave it early"));
    }
    let prints = |block| {
        statements(block).any(|stmt| matches!(stmt.kind, StmtKind::Print { fatal: false, .. }))
    };
    if prints(body) || module.callees(body).into_iter().any(|id| prints(&module[id].body)) {
        return Err(Obstacle::new("its output must come in order"));
    }
    let moved = changed(body);
    let local = declared(body);
    let mut shared = accesses(context.symbolic, body);
    shared.retain(|access| match access.depth() {
        0 => !local.contains(&access.root) && !context.private.contains(&access.root),
        _ => !context.private.contains(&access.root) || moved.contains(&access.root),
    });

    let shared = without_repeats(shared);

    let mut varying = moved.clone();
    varying.extend(
        shared
            .iter()
            .filter(|access| access.writes() && !writes_member_array(access))
            .map(|access| access.root),
    );
    let mut limits = counter.bound.variables().chain(counter.step.variables()).chain([counter.var]);
    if let Some(var) = limits.find(|var| varying.contains(var)) {
        return Err(Obstacle::new(format!(
            "its body changes `{}`, which controls it",
            module[var].name
        )));
    }
    varying.insert(counter.var);

    let test = DependenceTest { context, counter, varying, moved };
    let mut conditions = Vec::new();
    for write in shared.iter().filter(|access| access.writes()) {
        for other in
            shared.iter().filter(|other| (write.how, other.how) != (Use::Atomic, Use::Atomic))
        {
            conditions.extend(test.accesses_differ(write, other).ok_or_else(|| {
                let verb = if other.writes() { "writes" } else { "reads" };
                let mut labels =
                    vec![(write.span.clone(), format!("one iteration writes {}", write.text))];
                labels.push((other.span.clone(), format!("another {verb} {}", other.text)));
                let reason = format!(
                    "one iteration writes `{}` where another may {} `{}`",
                    write.text,
                    verb.trim_end_matches('s'),
                    other.text
                );
                Obstacle { reason, variable: Some(module[write.root].name.clone()), labels }
            })?);
        }
    }
    Ok(conditions)
}

/// Keeps the first of the accesses that use the same memory in the same way.
fn without_repeats(accesses: Vec<MemoryAccess>) -> Vec<MemoryAccess> {
    let innermost = |it: &MemoryAccess| it.loops.last().map(|&counter| std::ptr::from_ref(counter));
    let mut kept: Vec<MemoryAccess> = Vec::new();
    for access in accesses {
        let is_same = |it: &MemoryAccess| {
            (it.root, it.how, &it.path) == (access.root, access.how, &access.path)
                && innermost(it) == innermost(&access)
        };
        if !kept.iter().any(is_same) {
            kept.push(access);
        }
    }
    kept
}

/// Whether the write goes to an array inside or behind a struct, and so cannot change the counts
/// and strides that the struct holds.
fn writes_member_array(write: &MemoryAccess) -> bool {
    let mut after_field = write.path.iter().skip_while(|step| !matches!(step, PathStep::Field(_)));
    after_field.any(|step| matches!(step, PathStep::At(_)))
}

struct DependenceTest<'a> {
    context: &'a LoopContext<'a>,
    counter: &'a Counter,
    /// The variables that may differ between iterations, or lead to memory that does.
    varying: VarSet,
    /// The variables that the body assigns.
    moved: VarSet,
}

impl DependenceTest<'_> {
    /// What must hold for two accesses to differ whenever their iterations do.
    fn accesses_differ(&self, a: &MemoryAccess, b: &MemoryAccess) -> Option<Vec<LaunchCondition>> {
        let module = self.context.symbolic.module;
        let untraced = |access: &MemoryAccess| {
            access.depth() > 0
                && (!self.context.captured.contains(&access.root)
                    || (module[access.root].ty.is_pointer() && self.moved.contains(&access.root)))
        };
        if untraced(a) || untraced(b) {
            return None;
        }
        if a.root != b.root {
            let promised =
                |access: &MemoryAccess| access.depth() == 1 && module[access.root].restrict;
            let certain = a.depth() + b.depth() == 0 || promised(a) || promised(b);
            return Some(if certain { Vec::new() } else { vec![LaunchCondition::Unaliased] });
        }
        if a.depth() != b.depth() && !a.is_imprecise() && !b.is_imprecise() {
            return Some(Vec::new());
        }
        for (position, steps) in a.path.iter().zip(&b.path).enumerate() {
            let conditions = match steps {
                (PathStep::Follow, PathStep::Follow) => None,
                (PathStep::Field(x), PathStep::Field(y)) => (x != y).then(Vec::new),
                (PathStep::At(x), PathStep::At(y)) => {
                    self.subscripts_differ(x, &a.loops, y, &b.loops)
                }
                _ => return None,
            };
            if let Some(mut conditions) = conditions {
                if a.path[position..].contains(&PathStep::Follow) {
                    conditions.push(LaunchCondition::Unaliased);
                }
                return Some(conditions);
            }
        }
        None
    }

    /// What must hold for two subscripts to differ whenever their iterations do.
    fn subscripts_differ(
        &self,
        f: &Poly,
        f_loops: &[&Counter],
        g: &Poly,
        g_loops: &[&Counter],
    ) -> Option<Vec<LaunchCondition>> {
        // Unrolled code has millions of pairs, and most of their subscripts are constants.
        if let (Some(f), Some(g)) = (f.as_constant(), g.as_constant()) {
            return (f != g).then(Vec::new);
        }
        let symbolic = self.context.symbolic;
        let (slope, f_rest) = f.linear_in(self.counter.var)?;
        let (g_slope, g_rest) = g.linear_in(self.counter.var)?;
        if slope != g_slope || symbolic.depends_on(&slope, &self.varying) {
            return None;
        }
        let step = self.counter.step.constant().map_or(1, i64::wrapping_abs);
        let stride = &slope * &Poly::constant(slope.sign()? * step);
        let fixed = !symbolic.depends_on(&f_rest, &self.varying)
            && !symbolic.depends_on(&g_rest, &self.varying);
        match ((&f_rest - &g_rest).as_constant(), stride.as_constant()) {
            (Some(gap), Some(0)) => return (fixed && gap != 0).then(Vec::new),
            (Some(gap), Some(stride)) if fixed => {
                return (gap == 0 || gap % stride != 0).then(Vec::new);
            }
            (None, Some(0)) => return None,
            _ => {}
        }
        // Each iteration keeps to a row, and the rows are a stride apart.
        let in_rows = self.within(&stride, &f_rest, f_loops, &g_rest, g_loops);
        // Or it keeps to a column, and the inner loops move by whole rows.
        let in_columns = f_loops.iter().filter_map(|inner| {
            let (row, _) = f.linear_in(inner.var)?;
            let [(atoms, factor)] = row.terms().collect::<Vec<_>>()[..] else { return None };
            let (f_column, g_column) = (f.divide(atoms, factor).1, g.divide(atoms, factor).1);
            if factor <= 0 || f_column == *f || symbolic.depends_on(&row, &self.varying) {
                return None;
            }
            let conditions = self.within(&row, &f_column, f_loops, &g_column, g_loops)?;
            Some(
                [conditions, self.subscripts_differ(&f_column, f_loops, &g_column, g_loops)?]
                    .concat(),
            )
        });
        in_rows.into_iter().chain(in_columns).min_by_key(Vec::len)
    }

    /// What must hold for `f` and `g` always to be less than `distance` apart.
    fn within(
        &self,
        distance: &Poly,
        f: &Poly,
        f_loops: &[&Counter],
        g: &Poly,
        g_loops: &[&Counter],
    ) -> Option<Vec<LaunchCondition>> {
        let LoopContext { symbolic, constants, .. } = self.context;
        let range = |poly: &Poly, loops: &[&Counter]| {
            let (least, most) = symbolic.range(poly, &[&[self.counter], loops].concat())?;
            (!symbolic.depends_on(&least, &self.varying)
                && !symbolic.depends_on(&most, &self.varying))
            .then_some((least, most))
        };
        let ((f_least, f_most), (g_least, g_most)) = (range(f, f_loops)?, range(g, g_loops)?);
        let at_launch =
            |poly: &Poly| symbolic.definitions.in_terms_of(&symbolic.expr(poly), constants);
        let mut conditions = Vec::new();
        // The ranges above assume that the inner loops' strides have the signs that they are
        // written with.
        for (poly, inner) in
            f_loops.iter().map(|inner| (f, inner)).chain(g_loops.iter().map(|inner| (g, inner)))
        {
            let (slope, _) = poly.linear_in(inner.var)?;
            if slope.as_constant().is_none() {
                let size = &slope * &Poly::constant(slope.sign()?);
                conditions.extend(at_launch(&size).map(LaunchCondition::NonNegative));
            }
        }
        for width in [&f_most - &g_least, &g_most - &f_least] {
            let room = &(distance - &width) - &Poly::constant(1);
            match room.as_constant() {
                Some(0..) => {}
                // With a distance of one element, a condition would depend on the data and not on
                // the array's shape.
                None if distance.as_constant() != Some(1) => {
                    conditions.push(LaunchCondition::NonNegative(at_launch(&room)?));
                }
                _ => return None,
            }
        }
        Some(conditions)
    }
}
