//! Expressions: the choice among their kinds, and their literals.

use super::types::{intrinsic_type, is_integer};
use super::value::Value;
use super::{Lowerer, Result, ast};
use crate::compiler::lang::fortran::syntax::Category;
use crate::model::ir::{Denoted, Expr, Float, Type};

impl Lowerer<'_> {
    pub fn value(&mut self, expr: &ast::Expr) -> Result<Value> {
        if let Some((_, old)) = self.body.atomic.as_ref().filter(|(target, _)| target == expr) {
            return Ok(Value::denoted(Denoted::Place(self.ir.module.place(*old))));
        }
        match expr {
            ast::Expr::Number(digits, kind) => {
                self.number(digits, kind.as_deref()).map(Value::scalar)
            }
            ast::Expr::Logical(value) => Ok(Value::scalar(Expr::int((*value).into(), Type::Bool))),
            ast::Expr::Complex(real, imaginary) => {
                let parts = [self.scalar(real)?, self.scalar(imaginary)?];
                let float = parts.iter().filter_map(|part| part.ty.float()).max();
                let ty = float.map_or(self.default_type(Category::Real), Type::Float);
                let [real, imaginary] = parts.map(|part| self.converted(part, &ty));
                Ok(Value::scalar(Expr::complex(real?, imaginary?)))
            }
            ast::Expr::Name(name) => self.named(name),
            ast::Expr::Member(outer, name) => {
                let outer = self.value(outer)?;
                self.member(outer, name, &[])
            }
            ast::Expr::Apply(outer, arguments) => self.apply(outer, arguments),
            ast::Expr::Parenthesized(inner) => {
                let inner = self.value(inner)?;
                self.elementwise(vec![inner], |_, values| Ok(values[0].clone()))
            }
            ast::Expr::Unary(operator, operand) => {
                let operands = vec![self.value(operand)?];
                self.operation(operator, operands)
            }
            ast::Expr::Binary(operator, left, _) if operator != "//" && self.is_text(left) => {
                self.text_comparison(expr).map(Value::scalar)
            }
            ast::Expr::Binary(..) => self.binary_operations(expr),
            ast::Expr::Constructor(ty, items) => self.constructor(ty.as_deref(), items),
            ast::Expr::String(_) => Err(self.unsupported("the type `character`")),
            _ => Err(self.unsupported(format!("the syntax `{expr}`"))),
        }
    }

    /// Lowers `outer(arguments)`: an element, a section or a function's result.
    fn apply(&mut self, outer: &ast::Expr, arguments: &[ast::Expr]) -> Result<Value> {
        match outer {
            ast::Expr::Name(name) if !self.is_array(name) => {
                self.function_reference(name, arguments)
            }
            ast::Expr::Member(object, name) => {
                let object = self.value(object)?;
                if self.ir.module.fields(&object.ty).iter().any(|field| field.name == *name) {
                    let subscripts = self.subscripts(arguments)?;
                    return self.member(object, name, &subscripts);
                }
                let result = self.bound_call(object, name, arguments)?;
                result.ok_or_else(|| {
                    self.unsupported(format!("the value of the subroutine `{name}`"))
                })
            }
            _ => {
                let (array, subscripts) = (self.value(outer)?, self.subscripts(arguments)?);
                self.section(array, &subscripts)
            }
        }
    }

    pub fn is_array(&self, name: &str) -> bool {
        self.binding(name).is_some()
            || self.scopes.lookup(&self.body.scope, name).is_some_and(|symbol| {
                let variable = symbol.variable();
                !variable.dimensions.is_empty() || variable.selector.is_some()
            })
    }

    pub fn scalar(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let value = self.value(expr)?;
        self.load(&value, &[])
    }

    pub fn integer(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let value = self.scalar(expr)?;
        let problem = || self.unsupported(format!("`{expr}`, which is no integer here,"));
        is_integer(&value.ty).then_some(value).ok_or_else(problem)
    }

    pub fn long(&mut self, expr: &ast::Expr) -> Result<Expr> {
        Ok(self.integer(expr)?.convert(&Type::LONG))
    }

    pub fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let value = self.scalar(expr)?;
        self.converted(value, &Type::Bool)
    }

    /// Converts a value as an assignment does.
    pub fn converted(&self, value: Expr, ty: &Type) -> Result<Expr> {
        match self.ir.module.obstacle(ty) {
            Some(what) => Err(self.unsupported(what)),
            None if value.ty == *ty => Ok(value),
            None if value.ty.is_arithmetic() && ty.is_arithmetic() => Ok(value.convert(ty)),
            None => Err(self.unsupported("this conversion")),
        }
    }

    fn number(&mut self, digits: &str, kind: Option<&ast::Expr>) -> Result<Expr> {
        let unreadable = self.unsupported(format!("the constant `{digits}`"));
        if let Some(bits) = bit_pattern(digits) {
            return Ok(Expr::int(
                bits as i64,
                if bits >> 32 == 0 { Type::INT } else { Type::LONG },
            ));
        }
        let category = match digits {
            _ if digits.contains('d') => Category::Double,
            _ if digits.contains(['.', 'e', 'q']) => Category::Real,
            _ => Category::Integer,
        };
        let scope = self.body.scope.clone();
        let kind = self.kind(&scope, category, kind).ok_or(unreadable.clone())?;
        let decimal = digits.replace('d', "e");
        let value = match intrinsic_type(category, kind) {
            Type::Opaque(what) => return Err(self.unsupported(what)),
            ty @ Type::Float(Float::Single) => {
                decimal.parse::<f32>().ok().map(|it| Expr::float(it.into(), ty))
            }
            ty @ Type::Float(_) => decimal.parse().ok().map(|it| Expr::float(it, ty)),
            ty => digits.parse::<u64>().ok().map(|it| Expr::int(it as i64, ty)),
        };
        value.ok_or(unreadable)
    }
}

/// The value of a constant such as `z'ff'`.
fn bit_pattern(text: &str) -> Option<u64> {
    let mut pieces = text.split(['\'', '"']);
    let (prefix, digits, suffix) = (pieces.next()?, pieces.next()?, pieces.next()?);
    let radix = match [prefix, suffix].concat().as_str() {
        "b" => 2,
        "o" => 8,
        _ => 16,
    };
    u64::from_str_radix(digits, radix).ok()
}
