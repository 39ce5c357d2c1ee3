//! The variables that device code declares itself: a routine's, and those of a `block`.
//!
//! Each is declared when it is first used, by statements that go to the start of its scope.

use std::rc::Rc;

use super::derived::column_major;
use super::types::{ObjectType, Storage, bounds};
use super::value::{Value, array_type, non_negative};
use super::{Lowerer, Result, ast};
use crate::compiler::lang::fortran::scope::{Scope, Symbol};
use crate::model::ir::BinaryOp::Sub;
use crate::model::ir::{ArrayShape, Block, Expr, Extent, LowerBound, StmtKind, Type, VarId};

impl Lowerer<'_> {
    /// Has `lower` emit the code of `scope`, whose variables are the device's.
    pub fn with_locals(
        &mut self,
        scope: &Rc<Scope>,
        lower: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut bindings = self.body.bindings.clone();
        bindings.retain(|(name, _)| !scope.defines(name));
        self.body.prologues.push((scope.clone(), Block::new()));
        let code = self.block(|this| this.in_scope(scope, bindings, lower));
        self.ir
            .block
            .extend(self.body.prologues.pop().into_iter().flat_map(|(_, prologue)| prologue));
        self.ir.block.extend(code?);
        Ok(())
    }

    /// None for a variable of the host.
    pub fn local(&mut self, symbol: &Symbol) -> Result<Option<Value>> {
        let (declared, name) = (symbol.variable(), &symbol.name);
        let level =
            self.body.prologues.iter().position(|(scope, _)| Rc::ptr_eq(scope, &symbol.scope));
        let Some(level) = level.filter(|_| declared.common.is_none()) else { return Ok(None) };
        if declared.initial.is_some() && !self.may_change(symbol) {
            return self.named_constant(symbol).map(Some);
        }
        if declared.initial.is_some() || declared.has("save") {
            return Err(self.unsupported(format!("`{name}`, which keeps its value between calls,")));
        }
        if !self.body.locals.contains_key(&symbol.path()) {
            let (code, value) = self.collect(|this| {
                this.ir.span = declared.span.clone();
                this.in_scope(&symbol.scope, Vec::new(), |this| this.declare(symbol))
            })?;
            self.body.prologues[level].1.extend(code);
            self.body.locals.insert(symbol.path(), value);
        }
        let value = self.body.locals[&symbol.path()].clone();
        // A Cray pointee is wherever its pointer says at each reference.
        if let Some((address, pointer)) = declared
            .address
            .as_ref()
            .zip(value.exists.as_ref().and_then(|it| it.variables().next()))
        {
            let address = self.long(&ast::Expr::Name(address.clone()))?;
            self.ir.assign(
                self.ir.module.place(pointer),
                address.convert(&self.ir.module[pointer].ty),
            );
        }
        Ok(Some(value))
    }

    fn declare(&mut self, symbol: &Symbol) -> Result<Value> {
        let (ty, name) = (self.object_type(symbol)?, &symbol.name);
        if let Some(what) = self.ir.module.obstacle(&ty.element) {
            return Err(self.unsupported(format!("{what}, which `{name}` has,")));
        }
        let parameters = self.body.dummies.get(&symbol.path()).cloned();
        let var = match parameters.as_deref() {
            Some(&[scalar]) if ty.rank == 0 => scalar,
            Some([address, descriptor @ ..]) => {
                let (array, shape) = self.declared_array(symbol, &ty, descriptor)?;
                let var = self.add_local(symbol, array.clone().pointer(), shape);
                self.ir.declare_with(var, self.ir.module.load(*address).convert(&array.pointer()));
                var
            }
            _ if ty.is_deferred() || self.has_allocatables(&ty.element) => {
                return Err(self.unsupported(format!("the local pointer or allocatable `{name}`")));
            }
            _ => {
                let (array, shape) = self.declared_array(symbol, &ty, &[])?;
                let is_pointee = symbol.variable().address.is_some();
                let var =
                    self.add_local(symbol, if is_pointee { array.pointer() } else { array }, shape);
                self.ir.emit(StmtKind::Declare(var));
                var
            }
        };
        let value = self.variable(var);
        if parameters.is_none() || symbol.variable().is_intent("out") {
            self.initialize(&value)?;
        }
        Ok(Value { is_polymorphic: ty.is_polymorphic, ..value })
    }

    pub fn variable(&self, var: VarId) -> Value {
        Value::object(&self.ir.module, self.ir.module.place(var), &self.ir.module[var].shape)
    }

    pub fn add_local(&mut self, symbol: &Symbol, ty: Type, shape: ArrayShape) -> VarId {
        let node = &symbol.scope.node;
        let var = self.ir.module.add_variable(&symbol.name, ty, symbol.variable().span.clone());
        let variable = &mut self.ir.module[var];
        (variable.shape, variable.last_line) = (shape, Some(node.last_span().line));
        var
    }

    /// Evaluates the bounds in a declaration. An array of assumed size gives the type of its rows.
    /// `descriptor` has each dimension's lower bound, extent and stride, if a caller passes them.
    pub fn declared_array(
        &mut self,
        symbol: &Symbol,
        ty: &ObjectType,
        descriptor: &[VarId],
    ) -> Result<(Type, ArrayShape)> {
        let (mut lower_bounds, mut extents) = (Vec::new(), Vec::new());
        for (at, dimension) in symbol.variable().dimensions.iter().enumerate() {
            let (lower, upper) = bounds(dimension);
            let passed = descriptor.as_chunks::<3>().0.get(at);
            let lower = match passed {
                Some(&[lower, ..]) if ty.is_deferred() => self.ir.module.load(lower),
                _ => lower.map_or(Ok(Expr::long(1)), |lower| self.long(lower))?,
            };
            lower_bounds.push(self.lower_bound(&lower));
            extents.push(match (passed, upper) {
                _ if ty.storage == Storage::AssumedSize && at + 1 == ty.rank => break,
                (Some(&[_, length, stride]), _) if ty.is_strided => {
                    Extent::Strided { length, stride }
                }
                (Some(&[_, length, _]), _) => Extent::Runtime(length),
                (None, upper) => {
                    let upper = self.long(upper.unwrap_or(&ast::Expr::Star))?;
                    self.extent(upper.binary(Sub, lower.binary(Sub, Expr::long(1))))
                }
            });
        }
        Ok((array_type(&ty.element, extents), column_major(lower_bounds)))
    }

    fn lower_bound(&mut self, value: &Expr) -> LowerBound {
        value
            .constant()
            .map_or_else(|| LowerBound::Runtime(self.variable_for(value)), LowerBound::Fixed)
    }

    fn extent(&mut self, value: Expr) -> Extent {
        let value = non_negative(value);
        value.constant().map_or_else(
            || Extent::Runtime(self.variable_for(&value)),
            |it| Extent::Fixed(it as u64),
        )
    }

    /// Declares a variable with the shape and the bounds of `like`, and elements of type `element`.
    pub fn temporary_like(&mut self, name: &str, element: &Type, like: &Value) -> VarId {
        let extents: Vec<_> = like.extents.iter().map(|it| self.extent(it.clone())).collect();
        let shape =
            column_major(Vec::from_iter(like.lower_bounds.iter().map(|it| self.lower_bound(it))));
        let var = self.ir.temporary(array_type(element, extents));
        let variable = &mut self.ir.module[var];
        (variable.name, variable.shape) = (name.into(), shape);
        var
    }

    /// Whether the statements of a variable's scope may assign it, or let a procedure do so.
    pub fn may_change(&self, Symbol { scope, name }: &Symbol) -> bool {
        use ast::Statement::*;
        let is_it = |expr: &ast::Expr| match expr {
            ast::Expr::Keyword(_, value) => value.root() == Some(name),
            _ => expr.root() == Some(name),
        };
        let passes = |expr: &ast::Expr| {
            let (callee, arguments) = expr.subscripted();
            let is_harmless = |callee: &str| match self.scopes.lookup(scope, callee) {
                Some(symbol) => !symbol.variable().dimensions.is_empty(),
                None => super::intrinsics::is_intrinsic(callee),
            };
            arguments.iter().any(is_it)
                && callee.as_name().is_some_and(|callee| !is_harmless(callee))
        };
        scope.node.descendants().any(|node| {
            let changes = match node.statement.action() {
                Assignment(target, _) => is_it(target),
                Where(_, Some(inner)) | Forall(_, Some(inner)) => {
                    inner.exprs().into_iter().take(1).any(is_it)
                }
                Call(call) => is_it(call) || call.subscripted().1.iter().any(is_it),
                PointerAssignment(..) | Associate(_) => {
                    node.statement.exprs().into_iter().any(is_it)
                }
                _ => node.counter() == Some(name),
            };
            changes
                || node.statement.exprs().into_iter().flat_map(ast::Expr::descendants).any(passes)
        })
    }
}
