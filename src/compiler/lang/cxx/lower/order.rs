//! The order in which operands are evaluated: C++17's where it has one, and otherwise that of the host's
//! compiler, so that the device agrees with the CPU reference.
//!
//! An operand is lowered to statements and a pure expression, which is evaluated only where it is used. So an
//! operand is kept in a temporary if the statements of a later one may change what it reads.

use clang_sys::*;

use super::CxxLowerer;
use crate::compiler::analysis::holds_pointers;
use crate::compiler::lang::c::lower::Result;
use crate::compiler::lang::c::syntax::Node;
use crate::compiler::lang::cxx::libclang::Cursor;
use crate::compiler::lang::cxx::tree::{is_operator_syntax, may_have_effects};
use crate::model::ir::{
    BinaryOp, Block, Callee, Denoted, Expr, ExprKind, Module, Place, Stmt, StmtKind, Use, VarId,
    VarSet, declared, statements, used,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    LeftToRight,
    RightToLeft,
    /// A method's object, and then the arguments from right to left.
    ObjectThenRightToLeft,
}

/// What an operand denotes, with the statements that it needs first.
pub type Operand = (Block, Denoted);

/// What a block may store to, other than its own variables.
struct Stores {
    variables: VarSet,
    /// It stores through a pointer, or calls a routine that may.
    is_indirect: bool,
    /// Some of what it stores may be a pointer.
    has_pointers: bool,
}

impl Stores {
    fn of(module: &Module, block: &[Stmt]) -> Self {
        let mut variables = used(block, &[Use::Write, Use::Atomic]);
        let mut is_indirect = false;
        for stmt in statements(block) {
            is_indirect |= stmt.parts().place.is_some_and(|place| place.owner().is_none());
            let StmtKind::Call { arguments, .. } = &stmt.kind else { continue };
            let call = std::slice::from_ref(stmt);
            if module.reachable(call).any(|it| has_unseen_stores(module, it)) {
                is_indirect = true;
            } else if module.reachable(call).any(|it| stores_outside_locals(module, it)) {
                is_indirect |= !module.globals_of_callees(call).is_empty();
                for argument in arguments {
                    match &argument.kind {
                        ExprKind::Address(place)
                            if let Some(var) = place.owner()
                                && !holds_pointers(module, &module[var].ty) =>
                        {
                            variables.insert(var);
                        }
                        _ => is_indirect |= holds_pointers(module, &argument.ty),
                    }
                }
            }
        }
        let variables = &variables - &declared(block);
        let has_pointers = module.reachable(block).any(|stmt| {
            let stores_pointer = |place: &Place| {
                holds_pointers(module, &place.ty)
                    && place
                        .owner()
                        .is_none_or(|var| module[var].global || variables.contains(&var))
            };
            has_unseen_stores(module, stmt) || stmt.parts().place.is_some_and(stores_pointer)
        });
        Self { variables, is_indirect, has_pointers }
    }

    fn may_change(&self, place: &Place) -> bool {
        let is_stored =
            place.owner().map_or(!self.variables.is_empty(), |var| self.variables.contains(&var));
        (is_stored || self.is_indirect) && (self.has_pointers || !place.ty.is_pointer())
    }
}

/// Whether a statement calls what has no body in the module, as yet.
fn has_unseen_stores(module: &Module, stmt: &Stmt) -> bool {
    match &stmt.kind {
        StmtKind::Call { callee: Callee::Routine(id), .. } => module[*id].body.is_empty(),
        kind => matches!(kind, StmtKind::Call { .. }),
    }
}

fn stores_outside_locals(module: &Module, stmt: &Stmt) -> bool {
    stmt.parts().place.is_some_and(|place| place.owner().is_none_or(|var| module[var].global))
}

impl<'t, 'u> CxxLowerer<'t, '_, 'u> {
    /// The order of a function's arguments in parentheses.
    pub(super) fn argument_order(&self) -> Order {
        match self.target.program.input.reverses_arguments {
            true => Order::ObjectThenRightToLeft,
            false => Order::LeftToRight,
        }
    }

    /// The order of the operands in a `call` of `function`, which may be an overloaded operator.
    pub(super) fn call_order(&self, call: Cursor<'u>, function: Cursor<'u>) -> Order {
        let name = function.name();
        let is_operator = call.kind() == CXCursor_CallExpr && is_operator_syntax(call, function);
        match name.strip_prefix("operator").filter(|_| is_operator) {
            None | Some("()") => self.argument_order(),
            Some("[]" | "<<" | ">>" | "&&" | "||" | "," | "->*") => Order::LeftToRight,
            Some(symbol)
                if symbol.ends_with('=') && !["==", "!=", "<=", ">="].contains(&symbol) =>
            {
                Order::RightToLeft
            }
            _ if self.argument_order() == Order::LeftToRight => Order::LeftToRight,
            _ => Order::RightToLeft,
        }
    }

    /// Emits the statements of `operands`, which are as they are written, in this `order`. Returns what each denotes
    /// at its turn.
    pub(super) fn sequence(
        &mut self,
        mut operands: Vec<Operand>,
        order: Order,
        has_object: bool,
    ) -> Vec<Denoted> {
        let reversed = match order {
            Order::LeftToRight => operands.len(),
            Order::RightToLeft => 0,
            Order::ObjectThenRightToLeft => usize::from(has_object),
        };
        operands[reversed..].reverse();
        let later = operands.iter().skip(1).map(|(block, _)| Stores::of(&self.ir.module, block));
        let later = Vec::from_iter(later);
        let mut results = Vec::new();
        for (position, (block, denoted)) in operands.into_iter().enumerate() {
            self.ir.block.extend(block);
            results.push(self.kept_across(denoted, &later[position..]));
        }
        results[reversed..].reverse();
        results
    }

    /// The same value or place, in a form that `stores` do not change.
    fn kept_across(&mut self, denoted: Denoted, stores: &[Stores]) -> Denoted {
        // An inlined function's variables have no names either, and it may pass them by reference.
        let is_temporary =
            |var: VarId| self.target.inlining.is_empty() && self.ir.module[var].name.is_empty();
        let is_changed = |expr: &Expr| {
            expr.uses().any(|(place, how)| {
                how == Use::Read
                    && !place.as_variable().is_some_and(is_temporary)
                    && stores.iter().any(|it| it.may_change(place))
            })
        };
        match denoted {
            Denoted::Place(mut place) if is_changed(&place.clone().address()) => {
                self.hold(&mut place);
                Denoted::Place(place)
            }
            // An array that stays a place can still be told by its name.
            Denoted::Value(Expr { kind: ExprKind::Address(mut place), ty })
                if is_changed(&place.clone().address()) =>
            {
                self.hold(&mut place);
                Denoted::Value(Expr::new(ExprKind::Address(place), ty))
            }
            // An object that is passed by value is a temporary already.
            Denoted::Value(value) if value.ty.is_scalar() && is_changed(&value) => {
                Denoted::Value(self.ir.spill(value))
            }
            unchanged => unchanged,
        }
    }

    fn value_operand(&mut self, node: Node<'t>) -> Result<Operand> {
        self.collect(|this| this.value(node).map(Denoted::Value))
    }

    /// Evaluates `nodes` in this `order`, and has `lower` find their values when it comes to them.
    pub(super) fn with_evaluated<R>(
        &mut self,
        nodes: &[Node<'t>],
        order: Order,
        lower: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        if nodes.len() < 2 || !nodes.iter().copied().any(may_have_effects) {
            return lower(self);
        }
        let operands = nodes.iter().map(|&it| self.value_operand(it)).collect::<Result<_>>()?;
        let ids = nodes.iter().map(|it| it.unwrapped().id());
        let values = ids.zip(self.sequence(operands, order, false)).collect();
        let outer = std::mem::replace(&mut self.target.frame.evaluated, values);
        let result = lower(self);
        self.target.frame.evaluated = outer;
        result
    }

    /// A shift, whose left operand is evaluated first.
    pub(super) fn shift(&mut self, node: Node<'t>) -> Result<Expr> {
        let sides = [node.part("left")?, node.part("right")?];
        self.with_evaluated(&sides, Order::LeftToRight, |this| this.binary(node))
    }

    /// A built-in subscript, whose left operand is evaluated first.
    pub(super) fn element(&mut self, node: Node<'t>) -> Result<Place> {
        let (left, right) = (node.part("argument")?, node.part("index")?);
        let operands = vec![self.value_operand(left)?, self.value_operand(right)?];
        let mut sides = self.sequence(operands, Order::LeftToRight, false);
        sides.sort_by_key(|side| !side.ty().is_pointer());
        self.sema().index(node, sides.remove(0).value(), sides.remove(0).value())
    }

    /// Emits the statements of an assignment's sides, the right side's first. Returns the target and the source.
    pub(super) fn assignment_sides(&mut self, left: Operand, right: Operand) -> (Place, Denoted) {
        let mut sides = self.sequence(vec![left, right], Order::RightToLeft, false);
        let (source, target) = (sides.remove(1), sides.remove(0));
        (self.ir.materialize(target), source)
    }

    /// An assignment of a scalar, whose sides may have side effects. It denotes its target.
    pub(super) fn assign_in_order(&mut self, node: Node<'t>) -> Result<Place> {
        let left = self.collect(|this| this.target(node.assigned()?).map(Denoted::Place))?;
        let right = self.value_operand(node.part("right")?)?;
        let (mut place, right) = self.assignment_sides(left, right);
        if node.parent().is_none_or(|it| it.kind() != "expression_statement") {
            self.ir.pin(&mut place);
        }
        let symbol = node.part("operator")?.kind().trim_end_matches('=');
        let value = match BinaryOp::from_symbol(symbol) {
            Some(op) => self.sema().apply(
                node,
                op,
                self.sema().load(node, place.clone())?,
                right.value(),
            )?,
            None => right.value(),
        };
        let value = self.sema().converted(node, value, &place.ty)?;
        self.ir.assign(place.clone(), value);
        Ok(place)
    }
}
