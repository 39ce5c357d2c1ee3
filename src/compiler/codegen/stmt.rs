//! Statements in kernel text, except those that involve several threads.

use super::checked::AccessKind;
use super::types::suffix;
use super::writer::{KernelWriter, Variant};
use crate::base::source::Span;
use crate::model::ir::{
    BinaryOp, Callee, Expr, ExprKind, Float, For, FunctionId, Place, Stmt, StmtKind, Type, UnaryOp,
    VarId,
};

impl KernelWriter<'_> {
    pub fn block(&mut self, block: &[Stmt]) {
        if let Some(replacement) = self.replacement.clone() {
            return self.block_in_runs(&replacement, block);
        }
        self.forget_checks();
        block.iter().for_each(|stmt| self.statement(stmt));
        self.forget_checks();
    }

    pub(super) fn statement(&mut self, stmt: &Stmt) {
        let outer = self.origin.replace(stmt.span.clone());
        self.check_statement(stmt);
        self.watch_statement(stmt);
        self.trace_before(stmt);
        match &stmt.kind {
            StmtKind::Declare(var) => self.allocate(*var),
            StmtKind::Assign(place, value) => self.assign(place, value),
            StmtKind::Zero(place) => {
                let target = self.reached(place, AccessKind { hash: "0", ..AccessKind::WRITE });
                let address = if place.ty.is_array() { target } else { format!("&{target}") };
                let line = format!("memset({address}, 0, {});", self.size_of(&place.ty));
                self.line(line);
            }
            StmtKind::Call { result, callee, arguments } => self.call(*result, callee, arguments),
            StmtKind::Atomic { place, old, value } => {
                self.braces("", |this| this.atomic(place, *old, value.as_ref()))
            }
            StmtKind::Print { format, arguments, fatal } => {
                if matches!(self.variant, Variant::Plain | Variant::Checked(_)) {
                    self.print(format, arguments, *fatal, &stmt.span);
                }
            }
            StmtKind::Block(body) => self.group(stmt, body),
            StmtKind::If(condition, then, otherwise) => {
                let head = format!("if ({})", self.expr(condition));
                self.braces(head, |this| this.block(then));
                if !otherwise.is_empty() {
                    self.braces("else", |this| this.block(otherwise));
                }
            }
            StmtKind::Loop(body) => self.braces("for (;;)", |this| {
                let is_atomic = |inner: &Stmt| matches!(inner.kind, StmtKind::Atomic { .. });
                if this.item.is_some() || this.module.reachable(body).any(is_atomic) {
                    this.line("acc_maybe_yield();");
                }
                this.trace_trip(body, &stmt.span);
                this.block(body);
                if let [_, attempt, Stmt { kind: StmtKind::If(..), .. }] = &body[..]
                    && is_atomic(attempt)
                {
                    this.line("acc_yield_while_waiting();");
                }
            }),
            StmtKind::For(counted) => self.counted(counted, &stmt.span),
            StmtKind::Label(label) => self.line(format!("{}:;", self.label_name(*label))),
            StmtKind::Goto(label) => self.line(format!("goto {};", self.label_name(*label))),
            StmtKind::Return(Some(value)) if self.checker().is_some() => self.checked_return(value),
            StmtKind::Return(value) => {
                let value = value.as_ref().map_or(String::new(), |value| self.expr(value));
                self.line(format!("return {value};"));
            }
            StmtKind::Partition(_)
            | StmtKind::Single { .. }
            | StmtKind::Barrier(_)
            | StmtKind::Reduce { .. }
            | StmtKind::WorkItem(_)
            | StmtKind::GroupBarrier(_)
            | StmtKind::LastGang(_) => self.collective(stmt),
        }
        match &stmt.kind {
            StmtKind::Assign(place, _) => self.follow_assignment(place),
            StmtKind::Call { result: Some(var), .. } => {
                self.follow_assignment(&self.module.place(*var))
            }
            _ => {}
        }
        if let Some(place) = stmt.parts().place.filter(|place| !self.is_local(place)) {
            self.watch_store(stmt, place);
        }
        self.trace_after(stmt);
        self.origin = outer;
    }

    fn assign(&mut self, place: &Place, value: &Expr) {
        if self.checker().is_some() {
            return self.checked_assign(place, value);
        }
        let value = self.stored(place, place, value);
        if self.traced_store(place, &value) {
            return;
        }
        let line = match self.is_local(place) {
            true => format!("{} = {value};", self.place(place)),
            false => format!("ACC_STORE({}, {value});", self.place(place)),
        };
        self.line(line);
    }

    /// The place, reached through the variant's hooks.
    pub fn reached(&mut self, place: &Place, access: AccessKind) -> String {
        match self.variant {
            Variant::Traced(_) => self.traced_place(place, access.writes, access.atomic),
            _ => self.accessed(place, access),
        }
    }

    /// Whether only this thread can reach the place.
    pub fn is_local(&self, place: &Place) -> bool {
        place.owner().is_some_and(|var| !self.indirect.contains(&var))
    }

    pub fn variable(&mut self, var: VarId) -> String {
        self.place(&self.module.place(var))
    }

    /// Allocates a variable-length array on the heap. Only serial text needs that: kernels use
    /// scratch memory.
    fn allocate(&mut self, var: VarId) {
        let ty = &self.module[var].ty;
        if self.module.size(ty).is_none() && !self.indirect.contains(&var) {
            let line = format!("{0} = realloc({0}, {1});", self.name(var), self.size_of(ty));
            self.line(line);
        }
    }

    fn counted(&mut self, counted @ For { counter, .. }: &For, span: &Span) {
        let place = self.module.place(counter.var);
        let var = match self.is_local(&place) {
            true => self.place(&place),
            false => self.accessed(&place, AccessKind::WRITE),
        };
        let test = self
            .module
            .load(counter.var)
            .convert(&counter.bound.ty)
            .binary(counter.test, counter.bound.clone());
        let step = counter.step.clone().convert(&counter.start.ty);
        let head = format!(
            "for ({var} = {}; {}; {var} += {})",
            self.expr(&counter.start),
            self.expr(&test),
            self.expr(&step)
        );
        match self.variant {
            Variant::Traced(_) => self.traced_loop(counted, head, span),
            _ if let Some(replacement) = self.replacement.clone() => {
                self.prefetching_loop(&replacement, counted, head)
            }
            _ => self.watch_loop(counted, head),
        }
    }

    fn call(&mut self, result: Option<VarId>, callee: &Callee, arguments: &[Expr]) {
        if self.checker().is_some() {
            return self.checked_call(result, callee, arguments);
        }
        let call = match callee {
            Callee::Library(procedure) => self.library_call(*procedure, arguments),
            Callee::Routine(id) => {
                let arguments = self.list(arguments);
                self.routine_call(*id, arguments, Vec::new())
            }
        };
        let line = match result {
            Some(var) => format!("{} = {};", self.variable(var), self.result_of(var, &call)),
            None => format!("{call};"),
        };
        self.line(line);
    }

    /// The text of a call. A routine takes the state, its declared `arguments`, the globals that it
    /// uses, and any `more`.
    pub fn routine_call(
        &mut self,
        id: FunctionId,
        arguments: Vec<String>,
        more: Vec<String>,
    ) -> String {
        let mut all = vec![if self.has_context() { "acc, acc_ctx" } else { "acc" }.to_owned()];
        all.extend(arguments);
        for (var, by_address) in self.hidden_parameters[&id].clone() {
            let place = self.module.place(var);
            all.push(if by_address { self.address(&place) } else { self.place(&place) });
        }
        all.extend(more);
        format!("{}({})", self.routine_name(id), all.join(", "))
    }

    /// A call, with the type of the variable that gets its result.
    pub fn result_of(&mut self, var: VarId, call: &str) -> String {
        let ty = &self.module[var].ty;
        if ty.is_pointer() { self.cast(ty, call) } else { call.to_owned() }
    }

    fn atomic(&mut self, place: &Place, old: VarId, value: Option<&Expr>) {
        let reads = value.is_none_or(|value| value.variables().any(|var| var == old));
        let writes = value.is_some() || matches!(self.variant, Variant::Traced(_));
        let hash = if reads { "1" } else { "0" };
        let target = self.reached(place, AccessKind { writes, atomic: true, hash, source: None });
        let line =
            format!("{} = &{target};", self.declaration(&place.ty.clone().pointer(), "acc_place"));
        self.line(line);
        let [before, after] = self.synchronization(old, value.is_some());
        before.into_iter().for_each(|line| self.line(line));
        self.atomic_operation(place, old, value);
        self.note_atomic(place, old, value);
        let seen = format!("&{}", self.variable(old));
        let checks = self.checks_of_finite(place, ["acc_place", &seen, "*acc_place"]);
        after.into_iter().chain(checks).for_each(|line| self.line(line));
    }

    /// Writes an atomic operation on the place that `acc_place` points to.
    fn atomic_operation(&mut self, place: &Place, old: VarId, value: Option<&Expr>) {
        let (address, seen) = ("acc_place", self.variable(old));
        if self.is_local(place) || matches!(self.variant, Variant::Serial(_)) {
            self.line(format!("{seen} = *{address};"));
            if let Some(value) = value {
                let value = self.stored(place, &self.module.place(old), value);
                let line = format!("*{address} = {value};");
                self.line(line);
            }
        } else if let Some((op, operand)) = value.and_then(|value| hardware_atomic(value, old)) {
            let line = format!(
                "{seen} = acc_fetch_{op}_{}({address}, {});",
                suffix(&place.ty),
                self.expr(&operand)
            );
            self.line(line);
        } else {
            self.line(format!("acc_peek({address}, &{seen}, sizeof {seen});"));
            let Some(value) = value else { return };
            self.braces("for (;;)", |this| {
                let line =
                    format!("{} = {};", this.declaration(&place.ty, "acc_next"), this.expr(value));
                this.line(line);
                this.line(format!(
                    "if (acc_swap({address}, &{seen}, &acc_next, sizeof {seen})) break;"
                ));
            });
        }
    }
}

/// The operation and operand of an update that a GPU has one instruction for.
fn hardware_atomic(value: &Expr, old: VarId) -> Option<(&'static str, Expr)> {
    let ExprKind::Binary(op, left, right) = &value.kind else { return None };
    let operand = match (left.as_variable(), right.as_variable()) {
        (Some(var), _) if var == old => right,
        (_, Some(var)) if var == old && *op != BinaryOp::Sub => left,
        _ => return None,
    };
    let suits = matches!(
        value.ty,
        Type::Int { bytes: 4 | 8, .. } | Type::Float(Float::Single | Float::Double)
    );
    let operand = Some((**operand).clone())
        .filter(|operand| suits && operand.variables().all(|var| var != old))?;
    Some(match op {
        BinaryOp::Add => ("add", operand),
        BinaryOp::Sub => ("add", operand.unary(UnaryOp::Negate)),
        BinaryOp::BitAnd => ("and", operand),
        BinaryOp::BitOr => ("or", operand),
        BinaryOp::BitXor => ("xor", operand),
        _ => return None,
    })
}
