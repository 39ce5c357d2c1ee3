//! The memory that a block touches, each access as a path from the variable it starts at.

use super::poly::Poly;
use super::symbolic::SymbolicContext;
use crate::base::source::Span;
use crate::compiler::lang::notation;
use crate::model::ir::{
    Callee, Counter, Expr, ExprKind, FunctionId, Module, Place, PlaceKind, Stmt, StmtKind, Type,
    Use, VarId, changed, declared,
};

#[derive(Clone)]
pub struct MemoryAccess<'a> {
    pub root: VarId,
    pub path: Vec<PathStep>,
    pub how: Use,
    /// The access as the user wrote it.
    pub text: String,
    pub span: &'a Span,
    /// The counted loops around the access within the block, outermost first.
    pub loops: Vec<&'a Counter>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PathStep {
    Field(usize),
    /// Follows the pointer that is kept here. An `At` comes next.
    Follow,
    At(Poly),
    /// Any part of the object reached so far, or any memory that it points to.
    Anywhere,
}

impl MemoryAccess<'_> {
    pub fn writes(&self) -> bool {
        matches!(self.how, Use::Write | Use::Atomic)
    }

    /// How many pointers the access follows.
    pub fn depth(&self) -> usize {
        self.path.iter().filter(|step| **step == PathStep::Follow).count()
    }

    pub fn is_imprecise(&self) -> bool {
        self.path.contains(&PathStep::Anywhere)
    }
}

/// Collects the accesses of `block`, less those of scalar variables, whose flow is followed
/// exactly. A pointer that is passed on or stored counts as an access to anything that it leads to.
pub fn accesses<'a>(symbolic: &SymbolicContext, block: &'a [Stmt]) -> Vec<MemoryAccess<'a>> {
    within(symbolic, block, &[])
}

fn within<'a>(
    symbolic: &SymbolicContext,
    block: &'a [Stmt],
    callers: &[FunctionId],
) -> Vec<MemoryAccess<'a>> {
    let mut collector = AccessCollector { symbolic, callers, loops: Vec::new(), found: Vec::new() };
    collector.block(block);
    // A write through a pointer of unknown origin may reach any memory whose address has escaped.
    let unknown = &changed(block) | &declared(block);
    let has_untraced_write = collector.found.iter().any(|access| {
        access.writes()
            && access.depth() > 0
            && unknown.contains(&access.root)
            && variable_holds_pointers(symbolic.module, access.root)
    });
    for access in collector.found.iter_mut().filter(|access| access.how == Use::Escape) {
        access.how = if has_untraced_write { Use::Write } else { Use::Read };
    }
    collector.found
}

fn variable_holds_pointers(module: &Module, var: VarId) -> bool {
    holds_pointers(module, &module[var].ty)
}

pub fn holds_pointers(module: &Module, ty: &Type) -> bool {
    let ty = ty.innermost();
    ty.is_pointer() || module.fields(ty).iter().any(|field| holds_pointers(module, &field.ty))
}

struct AccessCollector<'f, 'a> {
    symbolic: &'f SymbolicContext<'f>,
    /// The routines whose bodies are being looked into, to end recursion.
    callers: &'f [FunctionId],
    loops: Vec<&'a Counter>,
    found: Vec<MemoryAccess<'a>>,
}

type AccessPath = (VarId, Vec<PathStep>);

impl<'a> AccessCollector<'_, 'a> {
    fn block(&mut self, block: &'a [Stmt]) {
        let module = self.symbolic.module;
        for stmt in block {
            for (place, how) in stmt.uses() {
                if how != Use::Escape && !(place.as_variable().is_some() && place.ty.is_scalar()) {
                    self.add(
                        stmt,
                        paths(self.symbolic, place),
                        how,
                        notation::show_place(module, place),
                    );
                }
            }
            match &stmt.kind {
                StmtKind::Assign(place, _)
                    if place.as_variable().is_some_and(|var| {
                        self.symbolic.is_defined(var) && place.ty.is_pointer()
                    }) => {}
                StmtKind::Assign(_, value) | StmtKind::Return(Some(value)) => {
                    self.pass_pointer(stmt, value, Use::Escape)
                }
                StmtKind::Call { callee: Callee::Routine(id), arguments, .. } => {
                    self.call(stmt, *id, arguments)
                }
                StmtKind::Call { callee: Callee::Library(procedure), arguments, .. } => {
                    for (position, argument) in arguments.iter().enumerate() {
                        let writes = procedure.writes_argument(position);
                        self.pass_pointer(
                            stmt,
                            argument,
                            if writes { Use::Write } else { Use::Read },
                        );
                    }
                }
                StmtKind::Print { arguments, .. } => {
                    arguments.iter().for_each(|text| self.pass_pointer(stmt, text, Use::Read))
                }
                _ => {}
            }
            let depth = self.loops.len();
            if let StmtKind::For(counted) = &stmt.kind
                && !changed(&counted.body).contains(&counted.counter.var)
            {
                self.loops.push(&counted.counter);
            }
            stmt.parts().blocks.into_iter().for_each(|inner| self.block(inner));
            self.loops.truncate(depth);
        }
    }

    fn add(&mut self, stmt: &'a Stmt, paths: Vec<AccessPath>, how: Use, text: String) {
        for (root, path) in paths {
            self.found.push(MemoryAccess {
                root,
                path,
                how,
                text: text.clone(),
                span: &stmt.span,
                loops: self.loops.clone(),
            });
        }
    }

    fn pass_pointer(&mut self, stmt: &'a Stmt, value: &Expr, how: Use) {
        let module = self.symbolic.module;
        if holds_pointers(module, &value.ty) || value.uncast().ty.is_pointer() {
            let targets = targets(self.symbolic, &self.symbolic.expand(value)).into_iter().map(
                |(root, mut path)| {
                    path.pop_if(|last| matches!(last, PathStep::At(_)));
                    path.push(PathStep::Anywhere);
                    (root, path)
                },
            );
            self.add(stmt, targets.collect(), how, notation::show_expr(module, value));
        }
    }

    fn call(&mut self, stmt: &'a Stmt, id: FunctionId, arguments: &[Expr]) {
        let module = self.symbolic.module;
        let function = &module[id];
        if self.callers.contains(&id) {
            return arguments
                .iter()
                .for_each(|argument| self.pass_pointer(stmt, argument, Use::Escape));
        }
        let inner = within(
            &SymbolicContext::new(module, &[&function.body]),
            &function.body,
            &[self.callers, &[id]].concat(),
        );
        let written = |var: VarId| inner.iter().any(|access| access.root == var && access.writes());
        for (&parameter, argument) in function.parameters.iter().zip(arguments) {
            self.pass_pointer(
                stmt,
                argument,
                if written(parameter) { Use::Write } else { Use::Escape },
            );
        }
        let assigned = crate::model::ir::used(&function.body, &[Use::Write, Use::Atomic]);
        for global in module.globals_of(id) {
            let how =
                if written(global) || assigned.contains(&global) { Use::Write } else { Use::Read };
            let follow = module[global].ty.is_pointer().then_some(PathStep::Follow);
            let path = follow.into_iter().chain([PathStep::Anywhere]).collect();
            self.add(
                stmt,
                vec![(global, path)],
                how,
                format!("{} in {}()", module[global].name, function.name),
            );
        }
    }
}

/// The path to a place. There is more than one if a condition picks the pointer.
pub fn paths(symbolic: &SymbolicContext, place: &Place) -> Vec<AccessPath> {
    let (mut found, step) = match &place.kind {
        PlaceKind::Var(var) => return vec![(*var, Vec::new())],
        PlaceKind::Field(record, position) => {
            let overlaps = matches!(record.ty, Type::Record(id) if symbolic.module[id].union)
                || symbolic.module.fields(&record.ty)[*position].bits.is_some();
            (
                paths(symbolic, record),
                if overlaps { PathStep::Anywhere } else { PathStep::Field(*position) },
            )
        }
        PlaceKind::Index(pointer, index) => {
            (targets(symbolic, &symbolic.expand(pointer)), PathStep::At(symbolic.poly(index)))
        }
    };
    for (_, path) in &mut found {
        match (path.last_mut(), &step) {
            (Some(PathStep::At(start)), PathStep::At(offset)) => *start = &*start + offset,
            (Some(PathStep::Anywhere), _) => {}
            _ => path.push(step.clone()),
        }
    }
    found
}

/// The paths to the places that a pointer may point to.
fn targets(symbolic: &SymbolicContext, pointer: &Expr) -> Vec<AccessPath> {
    let then = |mut found: Vec<AccessPath>, steps: &[PathStep]| {
        found.iter_mut().for_each(|(_, path)| path.extend_from_slice(steps));
        found
    };
    let first = PathStep::At(Poly::default());
    match &pointer.without_extents().kind {
        ExprKind::Load(place) => then(paths(symbolic, place), &[PathStep::Follow, first]),
        ExprKind::Address(place) if pointer.ty.element() == Some(&place.ty) => {
            paths(symbolic, place)
        }
        ExprKind::Address(array) => then(paths(symbolic, array), &[first]),
        ExprKind::Select(_, a, b) => [targets(symbolic, a), targets(symbolic, b)].concat(),
        _ => {
            let sources = pointer
                .operands()
                .into_iter()
                .filter(|operand| operand.descendants().any(|part| part.ty.is_pointer()));
            let mut found: Vec<AccessPath> =
                sources.flat_map(|operand| targets(symbolic, operand)).collect();
            found
                .iter_mut()
                .for_each(|(_, path)| drop(path.pop_if(|last| matches!(last, PathStep::At(_)))));
            then(found, &[PathStep::Anywhere])
        }
    }
}
