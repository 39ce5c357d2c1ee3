//! Objects of `_Atomic` type, and the built-in functions behind `<stdatomic.h>`.

use super::{CodeTarget, Lowerer, Result, nothing};
use crate::compiler::lang::c::syntax::Node;
use crate::model::ir::{BinaryOp, Expr, Place, StmtKind, Type, UnaryOp};

const OPERATIONS: [(&str, BinaryOp); 5] = [
    ("add", BinaryOp::Add),
    ("sub", BinaryOp::Sub),
    ("and", BinaryOp::BitAnd),
    ("or", BinaryOp::BitOr),
    ("xor", BinaryOp::BitXor),
];

impl<'t, T: CodeTarget> Lowerer<'t, T> {
    /// Keeps other accesses from crossing the one that `lower` emits, if it `orders` them.
    fn fenced<R>(&mut self, orders: bool, lower: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let (block, result) = self.collect(lower)?;
        for stmt in block {
            let is_fenced = orders && matches!(stmt.kind, StmtKind::Atomic { .. });
            is_fenced.then(|| self.ir.fence());
            self.ir.block.push(stmt);
            is_fenced.then(|| self.ir.fence());
        }
        Ok(result)
    }

    pub fn atomic_load(&mut self, node: Node<'t>, place: Place) -> Result<Expr> {
        self.fenced(true, |this| this.exchange(node, place, |_, _| Ok(None)))
    }

    /// An assignment, `++` or `--` of an atomic object. Unlike under the `atomic` construct, a
    /// mention of the object on the right is a read of its own.
    pub fn atomic_assignment(&mut self, node: Node<'t>, place: Place) -> Result<Expr> {
        let old = self.old_value(node, &place)?;
        let (old, new) = self.fenced(true, |this| this.update_atomically(node, place, old))?;
        Ok(if node.is_postfix() { old } else { new })
    }

    /// Stores what `update` makes of the old value, which it returns.
    fn exchange(
        &mut self,
        node: Node<'t>,
        place: Place,
        update: impl FnOnce(&Self, Expr) -> Result<Option<Expr>>,
    ) -> Result<Expr> {
        let old = self.old_value(node, &place)?;
        let value = update(self, self.ir.module.load(old))?;
        self.ir.emit(StmtKind::Atomic { place, old, value });
        Ok(self.ir.module.load(old))
    }

    /// Lowers a call. None if `name` is not one of GCC's `__atomic_` or Clang's `__c11_atomic_`
    /// functions.
    pub fn atomic_builtin(
        &mut self,
        callee: Node<'t>,
        name: &str,
        nodes: &[Node<'t>],
    ) -> Result<Option<Expr>> {
        let of_clang = name.strip_prefix("__c11_atomic_");
        let Some(operation) = of_clang.or(name.strip_prefix("__atomic_")) else { return Ok(None) };
        let mut arguments = Vec::new();
        for &node in nodes {
            let value = self.value(node)?;
            arguments.push(self.ir.spill(value));
        }
        // The memory orders come last, and `memory_order_relaxed` is 0.
        let orders =
            if operation.starts_with("compare") { 2 } else { usize::from(operation != "init") };
        let orders = arguments.split_off(arguments.len().saturating_sub(orders));
        let orders = orders.iter().any(|order| order.constant() != Some(0));
        if operation.ends_with("_fence") {
            (orders && operation == "thread_fence").then(|| self.ir.fence());
            return Ok(Some(nothing()));
        }
        let Some((pointer, operands)) = arguments.split_first() else { return Ok(None) };
        let operation = match of_clang.is_some() {
            true if operation.starts_with("compare") => "compare_exchange_n",
            true if operation == "init" => "store_n",
            true if !operation.contains("fetch") => &format!("{operation}_n"),
            _ => operation,
        };
        let is_flag = ["test_and_set", "clear"].contains(&operation);
        let pointer = match is_flag {
            true => self.sema().converted(callee, pointer.clone(), &Type::Bool.pointer())?,
            false => pointer.clone(),
        };
        let place = self.sema().index(callee, pointer, Expr::long(0))?;
        // GCC moves a pointer by bytes, and Clang by elements.
        if place.ty.is_pointer() && operation.contains("fetch") && of_clang.is_none() {
            return Err(callee.unsupported(format!("`{name}` of a pointer")));
        }
        self.fenced(orders, |this| this.atomic_operation(callee, operation, place, operands))
    }

    /// Lowers one of the `__atomic_` operations. The forms with `_n` pass values, and the others
    /// pointers.
    fn atomic_operation(
        &mut self,
        callee: Node<'t>,
        operation: &str,
        place: Place,
        operands: &[Expr],
    ) -> Result<Option<Expr>> {
        let ty = place.ty.clone();
        let target = |this: &Self, pointer: &Expr| {
            let pointer = this.sema().converted(callee, pointer.clone(), &ty.clone().pointer())?;
            this.sema().index(callee, pointer, Expr::long(0))
        };
        let value_of = |this: &mut Self, operand: &Expr| match operation.ends_with("_n") {
            true => this.sema().converted(callee, operand.clone(), &ty),
            false => target(this, operand).map(|place| this.ir.spill(place.load())),
        };
        let (stored, receiver) = match (operation, operands) {
            ("load_n" | "load", receiver) => (None, receiver.first()),
            ("store_n" | "store" | "exchange_n" | "exchange", [value, receiver @ ..]) => {
                (Some(value_of(self, value)?), receiver.first())
            }
            ("test_and_set" | "clear", []) => {
                (Some(Expr::int((operation != "clear").into(), Type::Bool)), None)
            }
            ("compare_exchange_n" | "compare_exchange", [expected, desired, ..]) => {
                let (expected, desired) = (target(self, expected)?, value_of(self, desired)?);
                let wanted = self.ir.spill(expected.clone().load());
                let matches = |this: &Self, old| {
                    this.sema().truth(
                        callee,
                        this.sema().apply(callee, BinaryOp::Eq, old, wanted.clone())?,
                    )
                };
                let old = self.exchange(callee, place, |this, old| {
                    Ok(Some(matches(this, old.clone())?.select(desired, old)))
                })?;
                let succeeded = matches(self, old.clone())?;
                let renewal = vec![StmtKind::Assign(expected, old).at(&self.ir.span)];
                self.ir.emit(StmtKind::If(
                    succeeded.clone().unary(UnaryOp::Not),
                    renewal,
                    Vec::new(),
                ));
                return Ok(Some(succeeded));
            }
            (_, [operand]) => {
                let name = operation.strip_prefix("fetch_").or(operation.strip_suffix("_fetch"));
                let Some(&(_, op)) = OPERATIONS.iter().find(|(known, _)| Some(*known) == name)
                else {
                    return Ok(None);
                };
                let new = |this: &Self, old| {
                    this.sema().converted(
                        callee,
                        this.sema().apply(callee, op, old, operand.clone())?,
                        &ty,
                    )
                };
                let old = self.exchange(callee, place, |this, old| new(this, old).map(Some))?;
                return if operation.starts_with("fetch") { Ok(old) } else { new(self, old) }
                    .map(Some);
            }
            _ => return Ok(None),
        };
        let old = self.exchange(callee, place, |_, _| Ok(stored))?;
        if let Some(pointer) = receiver {
            self.ir.assign(target(self, pointer)?, old.clone());
        }
        Ok(Some(old))
    }
}
