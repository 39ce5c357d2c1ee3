//! Operators and assignments: the order in which their operands are evaluated, and their effects.

use super::sema::{common_type, conjugate, promoted};
use super::{CodeTarget, Lowerer, Result, nothing};
use crate::compiler::lang::c::syntax::Node;
use crate::model::ir::{BinaryOp, Denoted, Expr, StmtKind, Type, UnaryOp};

impl<'t, T: CodeTarget> Lowerer<'t, T> {
    pub fn unary(&mut self, node: Node<'t>) -> Result<Expr> {
        let argument = node.part("argument")?;
        let operator = node.part("operator")?.kind().trim_matches('_');
        if operator == "&&" {
            return Err(node.unsupported("the address of a label"));
        }
        let value = self.value(argument)?;
        if self.sema().is_vector(&value.ty) {
            return self.sema().vector_unary(node, operator, value);
        }
        if operator == "!" {
            return Ok(self.sema().truth(argument, value)?.unary(UnaryOp::Not).convert(&Type::INT));
        }
        if !value.ty.is_arithmetic() {
            return Err(argument.invalid("expected a number"));
        }
        let ty = promoted(&value.ty);
        let value = value.convert(&ty.computed());
        Ok(match (operator, &ty) {
            ("-", _) => value.unary(UnaryOp::Negate).convert(&ty),
            ("~", Type::Complex(_)) => conjugate(value).convert(&ty),
            ("~", _) => value.unary(UnaryOp::Complement),
            ("real", Type::Complex(float)) => {
                value.unary(UnaryOp::Real).convert(&Type::Float(*float))
            }
            ("imag", Type::Complex(float)) => {
                value.unary(UnaryOp::Imaginary).convert(&Type::Float(*float))
            }
            ("imag", _) => Expr::long(0).convert(&ty),
            _ => value.convert(&ty),
        })
    }

    pub fn binary(&mut self, node: Node<'t>) -> Result<Expr> {
        let op = binary_op(node, node.part("operator")?.kind())?;
        let (left, right) = (node.part("left")?, node.part("right")?);
        if matches!(op, BinaryOp::And | BinaryOp::Or) {
            return self.logical(op, left, right);
        }
        let (left, right) = (self.value(left)?, self.value(right)?);
        self.sema().apply(node, op, left, right)
    }

    pub fn conditional(&mut self, node: Node<'t>) -> Result<Expr> {
        let test = node.part("condition")?;
        let (condition, (mut then_block, then)) = match node.field("consequence") {
            Some(consequence) => {
                let value = self.value(test)?;
                if self.sema().is_vector(&value.ty) {
                    return self.blend(node, value);
                }
                (self.sema().truth(test, value)?, self.collect(|this| this.value(consequence))?)
            }
            None => {
                let value = self.value(test)?;
                let value = self.ir.spill(value);
                (self.sema().converted(test, value.clone(), &Type::Bool)?, (Vec::new(), value))
            }
        };
        let alternative = node.part("alternative")?;
        let (mut else_block, otherwise) = self.collect(|this| this.value(alternative))?;
        let ty = match (&then.ty, &otherwise.ty) {
            (a, b) if a.is_arithmetic() && b.is_arithmetic() => common_type(a, b),
            (_, b) if *b == Type::Void || self.sema().is_vector(b) => b.clone(),
            (a, b)
                if b.is_pointer() && (!a.is_pointer() || then.uncast().constant() == Some(0)) =>
            {
                b.clone()
            }
            (a, _) => a.clone(),
        };
        let (then, otherwise) =
            (self.sema().converted(node, then, &ty)?, self.sema().converted(node, otherwise, &ty)?);
        if ty == Type::Void {
            self.ir.emit(StmtKind::If(condition, then_block, else_block));
            return Ok(nothing());
        }
        if then_block.is_empty() && else_block.is_empty() {
            return Ok(condition.select(then, otherwise));
        }
        let result = self.ir.temporary(ty);
        then_block.push(self.ir.module.assign(result, then, &self.ir.span));
        else_block.push(self.ir.module.assign(result, otherwise, &self.ir.span));
        self.ir.emit(StmtKind::If(condition, then_block, else_block));
        Ok(self.ir.module.load(result))
    }

    /// `&&` and `||`.
    fn logical(&mut self, op: BinaryOp, left: Node<'t>, right: Node<'t>) -> Result<Expr> {
        let first = self.value(left)?;
        let (mut effects, second) = self.collect(|this| this.value(right))?;
        if self.sema().is_vector(&first.ty) || self.sema().is_vector(&second.ty) {
            self.ir.block.extend(effects);
            return self.sema().apply(left, op, first, second);
        }
        let (left, right) = (self.sema().truth(left, first)?, self.sema().truth(right, second)?);
        if effects.is_empty() {
            return Ok(left.binary(op, right).convert(&Type::INT));
        }
        let result = self.ir.temporary(Type::Bool);
        self.ir.assign(self.ir.module.place(result), left);
        effects.push(self.ir.module.assign(result, right, &self.ir.span));
        let so_far = self.ir.module.load(result);
        let undecided =
            if op == BinaryOp::And { so_far.clone() } else { so_far.clone().unary(UnaryOp::Not) };
        self.ir.emit(StmtKind::If(undecided, effects, Vec::new()));
        Ok(so_far.convert(&Type::INT))
    }

    /// The value that an assignment, `++` or `--` stores in a place of type `ty`, which held `old`.
    pub fn stored(&mut self, node: Node<'t>, old: Expr, ty: &Type) -> Result<Expr> {
        let operator = node.part("operator")?.kind();
        let right = match node.field("right") {
            Some(right) => self.value(right)?,
            None => Expr::int(1, Type::INT),
        };
        let value = match &operator[..operator.len() - 1] {
            "" => right,
            symbol => self.sema().apply(node, binary_op(node, symbol)?, old, right)?,
        };
        self.sema().converted(node, value, ty)
    }

    /// Lowers an assignment, `++` or `--`, whose value may be `wanted`.
    pub fn assignment(&mut self, node: Node<'t>, wanted: bool) -> Result<Expr> {
        let target = node.assigned()?.unwrapped();
        let mut place = match target.kind() {
            "field_expression" => match self.operand(target)? {
                Denoted::Value(swizzle) => return self.assign_components(node, swizzle),
                Denoted::Place(place) => place,
            },
            _ => self.target(target)?,
        };
        if self.is_atomic_place(target, &place) {
            return self.atomic_assignment(node, place);
        }
        if wanted {
            self.ir.pin(&mut place);
        }
        let mut old = self.sema().load(node, place.clone())?;
        let postfix = wanted && node.is_postfix();
        if postfix {
            old = self.ir.spill(old);
        }
        let value = self.stored(node, old.clone(), &place.ty)?;
        self.ir.assign(place.clone(), value);
        Ok(match (wanted, postfix) {
            (false, _) => nothing(),
            (true, true) => old,
            (true, false) => {
                let new = self.sema().load(node, place)?;
                self.ir.spill(new)
            }
        })
    }
}

fn binary_op(node: Node, symbol: &str) -> Result<BinaryOp> {
    BinaryOp::from_symbol(symbol).ok_or_else(|| node.unsupported("this operator"))
}
