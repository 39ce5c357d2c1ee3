//! The intrinsic operators. Those on real constants are folded, as a named constant needs.

use super::types::{is_integer, is_logical};
use super::value::Value;
use super::{Lowerer, Result, ast};
use crate::model::ir::BinaryOp::{
    self, Add, And, BitAnd, Div, Eq, Ge, Gt, Le, Lt, Mul, Ne, Or, Shr, Sub,
};
use crate::model::ir::{Expr, ExprKind, Intrinsic, StmtKind, Type, UnaryOp};

const ARITHMETIC: [(&str, BinaryOp); 10] = [
    ("+", Add),
    ("-", Sub),
    ("*", Mul),
    ("/", Div),
    ("==", Eq),
    ("/=", Ne),
    ("<", Lt),
    ("<=", Le),
    (">", Gt),
    (">=", Ge),
];

const LOGICAL: [(&str, BinaryOp); 5] =
    [(".and.", And), (".or.", Or), (".eqv.", Eq), (".neqv.", Ne), (".xor.", Ne)];

pub fn is_numeric(ty: &Type) -> bool {
    ty.is_arithmetic() && !is_logical(ty)
}

/// The type in which an operation on these numbers is done.
pub fn common_type<'t>(types: impl IntoIterator<Item = &'t Type> + Clone) -> Type {
    let float = types.clone().into_iter().filter_map(Type::float).max();
    let is_complex = types.clone().into_iter().any(|ty| matches!(ty, Type::Complex(_)));
    let bytes = |ty: &&Type| if let Type::Int { bytes, .. } = ty { *bytes } else { 0 };
    match float {
        Some(float) if is_complex => Type::Complex(float),
        Some(float) => Type::Float(float),
        None => types.into_iter().max_by_key(bytes).cloned().unwrap_or(Type::INT),
    }
}

pub fn real_constant(value: &Expr) -> Option<f64> {
    if let ExprKind::Float(value) = value.kind { Some(value) } else { None }
}

/// Applies an operator to two numbers of any types.
pub fn arithmetic(left: Expr, op: BinaryOp, right: Expr) -> Expr {
    let ty = common_type([&left.ty, &right.ty]);
    let (left, right) = (left.convert(&ty), right.convert(&ty));
    match (real_constant(&left), op, real_constant(&right)) {
        (Some(a), Add, Some(b)) => Expr::float(a + b, ty),
        (Some(a), Sub, Some(b)) => Expr::float(a - b, ty),
        (Some(a), Mul, Some(b)) => Expr::float(a * b, ty),
        (Some(a), Div, Some(b)) => Expr::float(a / b, ty),
        _ => left.binary(op, right),
    }
}

pub fn negated(value: Expr) -> Expr {
    match real_constant(&value) {
        Some(constant) => Expr::float(-constant, value.ty),
        None => value.unary(UnaryOp::Negate),
    }
}

/// A small number of the type of `like`.
pub fn number(value: i64, like: &Expr) -> Expr {
    Expr::long(value).convert(&like.ty)
}

fn find(table: &[(&str, BinaryOp)], operator: &str) -> Option<BinaryOp> {
    table.iter().find(|it| it.0 == operator).map(|it| it.1)
}

impl Lowerer<'_> {
    /// Lowers `a + b - c ...`. A run of arithmetic is one operation on all its operands, since one
    /// for each operator would copy all that comes before it.
    pub fn binary_operations(&mut self, mut first: &ast::Expr) -> Result<Value> {
        let mut rest = Vec::new();
        while let ast::Expr::Binary(operator, left, right) = first
            && (operator == "//" || !self.is_text(left))
        {
            rest.push((operator, right));
            first = left;
        }
        let (mut operands, mut ops) = (vec![self.value(first)?], Vec::new());
        for (operator, right) in rest.into_iter().rev() {
            let right = self.value(right)?;
            let both =
                |is_suited: fn(&Type) -> bool| is_suited(&operands[0].ty) && is_suited(&right.ty);
            let op =
                find(&ARITHMETIC, operator).filter(|op| both(is_numeric) && !op.is_comparison());
            if let Some(op) = op.or(find(&LOGICAL, operator).filter(|_| both(is_logical))) {
                operands.push(right);
                ops.push(op);
            } else {
                let left = self.run_of_operations(operands, std::mem::take(&mut ops))?;
                operands = vec![self.operation(operator, vec![left, right])?];
            }
        }
        self.run_of_operations(operands, ops)
    }

    fn run_of_operations(&mut self, mut operands: Vec<Value>, ops: Vec<BinaryOp>) -> Result<Value> {
        if ops.is_empty() {
            return Ok(operands.remove(0));
        }
        self.elementwise(operands, move |_, x| {
            let apply = |left: Expr, (&op, right): (_, &Expr)| match left.ty {
                Type::Bool => left.binary(op, right.clone()),
                _ => arithmetic(left, op, right.clone()),
            };
            Ok(ops.iter().zip(&x[1..]).fold(x[0].clone(), apply))
        })
    }

    pub fn operation(&mut self, operator: &str, operands: Vec<Value>) -> Result<Value> {
        let is_complex = operands.iter().any(|operand| matches!(operand.ty, Type::Complex(_)));
        let is_defined = |op: &BinaryOp| !is_complex || !matches!(op, Lt | Le | Gt | Ge);
        let find = |table| find(table, operator).filter(is_defined);
        let numeric = operands.iter().all(|operand| is_numeric(&operand.ty));
        let logical = operands.iter().all(|operand| is_logical(&operand.ty));
        match (operator, operands.len()) {
            ("+", 1) if numeric => self.elementwise(operands, |_, x| Ok(x[0].clone())),
            ("-", 1) if numeric => self.elementwise(operands, |_, x| Ok(negated(x[0].clone()))),
            (".not.", 1) if logical => {
                self.elementwise(operands, |_, x| Ok(x[0].clone().unary(UnaryOp::Not)))
            }
            ("**", 2) if numeric => {
                self.elementwise(operands, |this, x| Ok(this.power(x[0].clone(), x[1].clone())))
            }
            (_, 2) if let (true, Some(op)) = (numeric, find(&ARITHMETIC)) => self
                .elementwise(operands, move |_, x| Ok(arithmetic(x[0].clone(), op, x[1].clone()))),
            (_, 2) if let (true, Some(op)) = (logical, find(&LOGICAL)) => {
                self.elementwise(operands, move |_, x| Ok(x[0].clone().binary(op, x[1].clone())))
            }
            _ => {
                let result = self.defined_operation(&format!("operator({operator})"), operands)?;
                result
                    .flatten()
                    .ok_or_else(|| self.unsupported(format!("`{operator}` on these types")))
            }
        }
    }

    fn power(&mut self, base: Expr, exponent: Expr) -> Expr {
        let ty = common_type([&base.ty, &exponent.ty]);
        let base = base.convert(&ty);
        let real = real_constant(&exponent);
        // gfortran multiplies for the real exponents -1, 0, 1 and 2 as well.
        let whole = exponent
            .constant()
            .or(real.filter(|it| [-1.0, 0.0, 1.0, 2.0].contains(it)).map(|it| it as i64));
        match (real_constant(&base), real.or(whole.map(|it| it as f64)), whole) {
            (Some(base), Some(exponent), _) => Expr::float(base.powf(exponent), ty),
            (.., Some(count @ 0..=64)) => self.product_of(base, count as u64),
            (.., Some(..0)) if let Some(..-1 | 2..) = base.constant() => Expr::int(0, ty),
            (.., Some(count @ -64..0)) if !is_integer(&ty) => {
                number(1, &base).binary(Div, self.product_of(base, count.unsigned_abs()))
            }
            _ if is_integer(&exponent.ty) => self.integer_power(base, exponent),
            _ => Expr::intrinsic(Intrinsic::Pow, vec![base, exponent.convert(&ty)], ty),
        }
    }

    fn product_of(&mut self, base: Expr, count: u64) -> Expr {
        match count {
            0 => number(1, &base),
            1 => base,
            _ => {
                let base = self.repeatable(base);
                let half = self.product_of(base.clone(), count / 2);
                let half = self.repeatable(half);
                let square = half.clone().binary(Mul, half);
                if count.is_multiple_of(2) { square } else { square.binary(Mul, base) }
            }
        }
    }

    /// Multiplies by repeated squaring, as libgfortran does.
    fn integer_power(&mut self, base: Expr, exponent: Expr) -> Expr {
        let (one, exponent) = (number(1, &base), self.repeatable(exponent.convert(&Type::LONG)));
        let is_negative = exponent.clone().binary(Lt, Expr::long(0));
        if base.constant() == Some(2) {
            return is_negative.select(number(0, &base), one.binary(BinaryOp::Shl, exponent));
        }
        let base = self.repeatable(base);
        let factor = is_negative.clone().select(one.clone().binary(Div, base.clone()), base);
        let count = is_negative.select(negated(exponent.clone()), exponent);
        let [product, factor, count] = [one, factor, count].map(|value| self.variable_for(&value));
        let (module, span) = (&mut self.ir.module, &self.ir.span);
        let end = module.new_label();
        let [p, f, n] = [product, factor, count].map(|var| module.load(var));
        let is_odd = n.clone().binary(BitAnd, Expr::long(1)).binary(Ne, Expr::long(0));
        let multiply = module.assign(product, p.clone().binary(Mul, f.clone()), span);
        let body = vec![
            StmtKind::If(is_odd, vec![multiply], Vec::new()).at(span),
            module.assign(count, n.clone().binary(Shr, Expr::long(1)), span),
            StmtKind::If(
                n.binary(Le, Expr::long(0)),
                vec![StmtKind::Goto(end).at(span)],
                Vec::new(),
            )
            .at(span),
            module.assign(factor, f.clone().binary(Mul, f), span),
        ];
        let block = vec![StmtKind::Loop(body).at(span), StmtKind::Label(end).at(span)];
        self.ir.emit(StmtKind::Block(block));
        p
    }
}
