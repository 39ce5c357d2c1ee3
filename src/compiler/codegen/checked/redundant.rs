//! Leaves out the checks that an earlier one in the same run of assignments stands for, in a large kernel.
//!
//! Unrolled code repeats a few subscripts and reads thousands of times. NVRTC's time grows with the
//! square of a kernel's calls, and a thread makes its checks one after another.

use super::{AccessKind, Checker, OPTIMIZED_SITES};
use crate::compiler::codegen::writer::KernelWriter;
use crate::model::ir::{BinaryOp, Expr, ExprKind, Place, Stmt, StmtKind, VarId};

/// Bounds the search for an earlier read.
const MAX_READS: usize = 512;

/// What has been checked in a run of assignments.
#[derive(Default)]
pub struct EarlierChecks {
    /// Pairs of a subscript and an extent.
    subscripts: Vec<[Expr; 2]>,
    /// Those of the current statement. None unless it is an assignment that evaluates all its parts.
    current: Option<Vec<[Expr; 2]>>,
    /// The places whose values have been used, each with the text that reads it again.
    reads: Vec<(Place, String)>,
    /// Whether the current statement only copies a value, and so has a scope of its own.
    copies: bool,
    /// The register that the current statement assigns.
    assigned: Option<VarId>,
}

fn uses<'a>(exprs: impl IntoIterator<Item = &'a Expr>, var: VarId) -> bool {
    exprs.into_iter().flat_map(Expr::descendants).any(|part| part.as_variable() == Some(var))
}

impl EarlierChecks {
    fn end_statement(&mut self) {
        self.subscripts.extend(self.current.take().into_iter().flatten());
        if let Some(var) = self.assigned.take() {
            self.subscripts.retain(|pair| !uses(pair, var));
            self.reads.retain(|(place, _)| !uses(place.inputs(), var));
        } else if self.copies {
            // The copy may have made any memory unset.
            self.reads.clear();
        }
    }
}

impl Checker {
    pub(super) fn begin_statement(&mut self, stmt: &Stmt) {
        self.earlier.end_statement();
        let StmtKind::Assign(place, value) = &stmt.kind else {
            return self.earlier = EarlierChecks::default();
        };
        let is_conditional = |expr: &Expr| {
            use {BinaryOp::*, ExprKind::*};
            matches!(expr.kind, Select(..) | Binary(And | Or, ..))
        };
        self.earlier.current = (!stmt.expressions().any(is_conditional)).then(Vec::new);
        self.earlier.copies = place.ty.is_pointer() || self.flows.may_copy_unset(value);
        self.earlier.assigned =
            place.as_variable().filter(|&var| place.ty.is_scalar() && self.is_register(var));
    }

    fn is_large(&self) -> bool {
        self.sites.len() > self.first_site + OPTIMIZED_SITES
    }

    fn is_register(&self, var: VarId) -> bool {
        !self.flows.escaped.contains(&var) && !self.flows.in_memory.contains(&var)
    }

    /// Whether only an assignment to one of its variables can change the value of any of `exprs`.
    fn are_steady<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> bool {
        (exprs.into_iter().flat_map(Expr::descendants))
            .filter(|part| matches!(part.kind, ExprKind::Load(_)))
            .all(|load| load.as_variable().is_some_and(|var| self.is_register(var)))
    }

    /// Whether `subscript` must be checked against `extent` in the current statement.
    pub(super) fn needs_check(&mut self, subscript: &Expr, extent: &Expr) -> bool {
        if !self.is_large() {
            return true;
        }
        let pair = [subscript.clone(), extent.clone()];
        if self.earlier.subscripts.contains(&pair) {
            return false;
        }
        if self.are_steady(&pair) {
            self.earlier.current.iter_mut().for_each(|it| it.push(pair.clone()));
        }
        true
    }
}

impl KernelWriter<'_> {
    /// The text of an access, which `hooked` writes unless an earlier read has checked the same.
    pub(super) fn checked_once(
        &mut self,
        place: &Place,
        access: AccessKind,
        hooked: impl FnOnce(&mut Self) -> String,
    ) -> String {
        let is_use = !access.writes && !access.atomic && access.source.is_none();
        let is_element = place.ty.is_arithmetic()
            && place.as_variable().is_none()
            && self.module.bit_field(place).is_none();
        let Some(checker) = self.checker().filter(|_| is_use && is_element) else {
            return hooked(self);
        };
        let EarlierChecks { reads, current, copies, .. } = &checker.earlier;
        if let Some((_, text)) = reads.iter().find(|(known, _)| known == place) {
            return text.clone();
        }
        let is_kept = checker.is_large()
            && !checker.is_work_item
            && current.is_some()
            && !copies
            && reads.len() < MAX_READS
            && checker.are_steady(place.inputs());
        let text = hooked(self);
        if !is_kept {
            return text;
        }
        // C++ allows a jump past a declaration only if that has no initialiser.
        let name = self.fresh("read");
        let declaration = self.declaration(&place.ty.clone().pointer(), &name);
        self.line(format!("{declaration}; {name} = &{text};"));
        let text = format!("(*{name})");
        self.checker()
            .into_iter()
            .for_each(|it| it.earlier.reads.push((place.clone(), text.clone())));
        text
    }
}
