//! Named constants, and the arrays that are lists of expressions.

use std::rc::Rc;

use super::derived::constant_array;
use super::types::{Storage, is_integer, value_type};
use super::value::Value;
use super::{Lowerer, Result, ast};
use crate::base::source::Span;
use crate::compiler::lang::fortran::scope::{Scope, Symbol};
use crate::model::ir::BinaryOp::{Add, Div, Eq, Mul, Rem};
use crate::model::ir::{Expr, LocalConstant, Type};

/// The most elements that a constant array may have.
pub const LONGEST: usize = 10_000;
/// An element of a longer list is chosen in memory, and not by comparisons.
pub const LONGEST_CHOICE: usize = 8;

/// The position in array element order of the element at `offsets`.
pub fn linear(offsets: &[Expr], extents: &[Expr]) -> Expr {
    offsets
        .iter()
        .zip(extents)
        .rev()
        .fold(None, |outer: Option<Expr>, (offset, extent)| {
            let start = outer.map_or(Expr::long(0), |outer| outer.binary(Mul, extent.clone()));
            Some(start.binary(Add, offset.clone()))
        })
        .unwrap_or(Expr::long(0))
}

/// The inverse of [`linear`].
pub fn offsets_at(mut position: Expr, extents: &[Expr]) -> Vec<Expr> {
    let mut offsets = Vec::new();
    for extent in &extents[..extents.len().saturating_sub(1)] {
        offsets.push(position.clone().binary(Rem, extent.clone()));
        position = position.binary(Div, extent.clone());
    }
    offsets.extend(extents.last().map(|_| position));
    offsets
}

fn extents_and_lower_bounds(bounds: &[(i64, u64)]) -> (Vec<Expr>, Vec<Expr>) {
    bounds.iter().map(|&(lower, extent)| (Expr::long(extent as i64), Expr::long(lower))).unzip()
}

impl Value {
    /// An array of these `items` in array element order, which have the type `ty`.
    pub fn list(ty: Type, extents: Vec<Expr>, items: Vec<Expr>) -> Self {
        Self::computed(ty.clone(), extents.clone(), move |this, at| {
            let position = linear(at, &extents);
            match (position.constant(), &items[..]) {
                (Some(position), _) if let Some(item) = items.get(position as usize) => {
                    Ok(item.clone())
                }
                (_, [others @ .., last]) if items.len() <= LONGEST_CHOICE => {
                    let position = this.repeatable(position);
                    Ok(others.iter().enumerate().rev().fold(
                        last.clone(),
                        |otherwise, (at, item)| {
                            position
                                .clone()
                                .binary(Eq, Expr::long(at as i64))
                                .select(item.clone(), otherwise)
                        },
                    ))
                }
                _ => Ok(this.table(&ty, &items).index(position).load()),
            }
        })
    }
}

impl Lowerer<'_> {
    /// Stores `items` in a new array, and returns the pointer to it.
    pub fn table(&mut self, ty: &Type, items: &[Expr]) -> Expr {
        let table = self.ir.temporary(constant_array(ty, &[(0, items.len().max(1) as u64)]).0);
        let start = self.ir.module.load(table);
        for (at, item) in (0..).zip(items) {
            self.ir.assign(start.clone().index(Expr::long(at)), item.clone());
        }
        start
    }

    /// The value of an integer constant expression in `scope`.
    pub fn constant_in(&mut self, scope: &Rc<Scope>, expr: &ast::Expr) -> Option<i64> {
        self.in_new_body(scope, |this| this.integer(expr)).ok()?.1.constant()
    }

    pub fn constant(&mut self, expr: &ast::Expr) -> Option<i64> {
        self.constant_in(&self.body.scope.clone(), expr)
    }

    /// The initial value of a named constant, a variable or a component.
    pub fn named_constant(&mut self, symbol: &Symbol) -> Result<Value> {
        if let Some(known) = self.constants.get(&symbol.path()) {
            return Ok(known.clone());
        }
        let (statements, value) =
            self.in_new_body(&symbol.scope, |this| this.initial_value(symbol))?;
        if statements.is_empty() {
            self.constants.insert(symbol.path(), value.clone());
        }
        self.ir.block.extend(statements);
        Ok(value)
    }

    /// The value of the named constant `symbol`, which the debugger then knows as `name` in this scope.
    pub fn constant_named(&mut self, name: &str, symbol: &Symbol) -> Result<Value> {
        let value = self.named_constant(symbol)?;
        let is_number = value.rank() == 0 && value.ty.is_arithmetic();
        if is_number && self.constants.contains_key(&symbol.path()) {
            let node = self.body.scope.node.clone();
            // Device code may be in a file that the scope includes.
            let (span, last_line) = match self.ir.span.file == node.span.file {
                true => (node.span.clone(), node.last_span().line),
                false => (Span { line: 1, ..self.ir.span.clone() }, u32::MAX),
            };
            let constant = LocalConstant {
                name: name.into(),
                value: self.load(&value, &[])?,
                span,
                last_line,
            };
            let known = &mut self.ir.module.local_constants;
            known.extend((!known.contains(&constant)).then_some(constant));
        }
        Ok(value)
    }

    fn initial_value(&mut self, symbol: &Symbol) -> Result<Value> {
        let unknown = self.unsupported(format!("the value of `{}`", symbol.name));
        let initial = symbol.variable().initial.clone().ok_or(unknown.clone())?;
        let ty = self.object_type(symbol)?;
        let element = value_type(&ty.element);
        // Its value may ask for its own shape or kind.
        let mut own = Vec::new();
        if let Storage::Constant(bounds) = &ty.storage {
            let (extents, lower_bounds) = extents_and_lower_bounds(bounds);
            let problem = unknown.clone();
            let shape = Value::computed(element.clone(), extents, move |_, _| Err(problem.clone()));
            own.push((symbol.name.clone(), Value { lower_bounds, ..shape }));
        }
        let (code, (rank, items)) = self.collect(|this| {
            let value = this.with_bindings(own, |this| this.value(&initial))?;
            Ok((value.rank(), this.items(&value)?))
        })?;
        if items.iter().any(|item| item.variables().next().is_some()) {
            self.ir.block.extend(code);
        }
        let items = items.into_iter().map(|item| self.converted(item, &element));
        let mut items = items.collect::<Result<Vec<_>>>()?;
        let bounds = match ty.storage {
            Storage::Constant(bounds) => bounds,
            Storage::AssumedSize if ty.rank == 1 => {
                let declared = symbol.variable();
                let (lower, _) = super::types::bounds(&declared.dimensions[0]);
                let lower = lower.map_or(Some(1), |lower| self.constant(lower));
                vec![(lower.ok_or(unknown.clone())?, items.len() as u64)]
            }
            _ => return Err(unknown),
        };
        let (extents, lower_bounds) = extents_and_lower_bounds(&bounds);
        let size = bounds.iter().fold(1_u64, |size, (_, extent)| size.saturating_mul(*extent));
        let array = match items.len() {
            1 if bounds.is_empty() => return Ok(Value::scalar(items.remove(0))),
            1 if rank == 0 => Value::computed(element, extents, move |_, _| Ok(items[0].clone())),
            count if count as u64 == size => Value::list(element, extents, items),
            _ => return Err(unknown),
        };
        Ok(Value { lower_bounds, ..array })
    }

    /// The elements of a value whose size is a constant.
    pub fn items(&mut self, value: &Value) -> Result<Vec<Expr>> {
        let size = value.size().constant().filter(|&size| size as usize <= LONGEST);
        let size = size.ok_or_else(|| self.unsupported("an array of this size in this place"))?;
        (0..size).map(|at| self.load(value, &offsets_at(Expr::long(at), &value.extents))).collect()
    }

    /// The type of an index that is local to its construct, which is that of a variable of its name.
    pub fn index_type(&mut self, name: &str) -> Result<Type> {
        let outer = self.scopes.variable(&self.body.scope, name).ok();
        let ty = outer.map(|symbol| self.object_type(&symbol)).transpose()?.map(|ty| ty.element);
        Ok(ty.filter(is_integer).unwrap_or(self.default_type(ast::Category::Integer)))
    }
}
