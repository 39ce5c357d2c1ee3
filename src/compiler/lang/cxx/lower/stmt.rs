//! Declarations, and the statements that C lacks or reads otherwise.

use super::CxxLowerer;
use super::call::Call;
use crate::compiler::lang::c::lower::{Result, Symbol};
use crate::compiler::lang::c::references::{elements_path, pointer_name, referent};
use crate::compiler::lang::c::syntax::Node;
use crate::compiler::lang::cxx::classes::Special;
use crate::compiler::lang::cxx::libclang::Cursor;
use crate::compiler::lang::cxx::program::qualified_name;
use crate::model::ir::{
    BinaryOp, Counter, Expr, Extent, LoopClauses, Place, StmtKind, Type, VarId,
};

impl<'t, 'u> CxxLowerer<'t, '_, 'u> {
    pub(super) fn cxx_statement(&mut self, node: Node<'t>) -> Option<Result<()>> {
        let is_jump = |it: Node| matches!(it.kind(), "break_statement" | "continue_statement");
        Some(match node.kind() {
            "declaration" => {
                node.fields("declarator").into_iter().try_for_each(|item| self.cxx_local(item))
            }
            "return_statement"
                if node.first_named().is_some() || self.target.frame.exit.is_some() =>
            {
                return self.cxx_return(node);
            }
            // A discarded branch may hold what device code cannot have.
            "if_statement" => match self.decided(node.field("condition")?)? {
                true => self.statement(node.field("consequence")?),
                false => node
                    .field("alternative")
                    .and_then(Node::first_named)
                    .map_or(Ok(()), |it| self.statement(it)),
            },
            "do_statement"
                if !self.decided(node.field("condition")?)? && !node.descendants().any(is_jump) =>
            {
                self.statement(node.field("body")?)
            }
            "try_statement" => Err(node.first_child().unsupported("catching an exception")),
            "unsupported" => Err(node.unsupported(node.symbol())),
            _ => return None,
        })
    }

    /// The value of a condition, if it is a constant or starts with one that decides it.
    fn decided(&mut self, condition: Node<'t>) -> Option<bool> {
        let condition = condition.unwrapped();
        match condition.field("operator").map(Node::kind) {
            Some(operator @ ("&&" | "||")) => match self.decided(condition.field("left")?)? {
                first if first == (operator == "||") => Some(first),
                _ => self.decided(condition.field("right")?),
            },
            _ => self.constant(condition).map(|value| value != 0),
        }
    }

    /// Adds a variable of device code for a `declaration` in the function of `node`.
    pub(super) fn add_variable(&mut self, declaration: Cursor<'u>, ty: Type, node: Node) -> VarId {
        let name = match declaration.name() {
            _ if !self.target.inlining.is_empty() => String::new(),
            name if declaration.ty().is_reference() => pointer_name(&name),
            name => name,
        };
        let span = node.source.span_at(self.target.program.location(declaration));
        let var = self.ir.module.add_variable(&name, ty, span);
        self.ir.module[var].restrict = declaration.ty().is_restrict();
        var
    }

    fn cxx_local(&mut self, item: Node<'t>) -> Result<()> {
        let (declaration, value) = (self.cursor(item)?, item.field("value"));
        if declaration.has_static_storage()
            && !declaration.ty().innermost().is_const()
            && !declaration.ty().is_const()
        {
            return Err(item.unsupported(format!("the static variable `{}`", declaration.name())));
        }
        let place = match value.filter(|_| declaration.ty().is_reference()) {
            Some(value) => {
                let ty = self.ir_type(declaration.ty().referent());
                let place = self.bound(value, &ty)?;
                self.declare_reference(item, place)?
            }
            None => {
                let place = self.declare_object(item)?;
                value
                    .map_or(Ok(()), |value| self.construct(place.clone(), value))
                    .map(|()| place)?
            }
        };
        self.bind_parts(item, place)
    }

    fn declare_object(&mut self, item: Node<'t>) -> Result<Place> {
        let declaration = self.cursor(item)?;
        let ty = self.object_type(item, declaration.ty())?;
        let var = self.add_variable(declaration, ty, item);
        if item.field("binding").is_some() {
            self.ir.module[var].name.clear();
        }
        let scope = item.parent().and_then(Node::parent);
        self.ir.module[var].last_line = scope.map(|scope| scope.end_span().line);
        self.scopes.bind(self.target.program.symbol(declaration), Symbol::Variable(var));
        self.ir.emit(StmtKind::Declare(var));
        Ok(self.ir.module.place(var))
    }

    /// Binds a reference to `place`. The user's own is a pointer, which the debugger can show. Any other
    /// name just stands for the place.
    fn declare_reference(&mut self, item: Node<'t>, mut place: Place) -> Result<Place> {
        let symbol = self.target.program.symbol(self.cursor(item)?);
        if !self.target.inlining.is_empty() || item.field("binding").is_some() {
            self.hold(&mut place);
            self.target.frame.aliases.insert(symbol, place.clone());
            return Ok(place);
        }
        let pointer = self.declare_object(item)?;
        self.ir.assign(pointer.clone(), place.address());
        Ok(pointer.load().index(Expr::long(0)))
    }

    /// Makes the names of a structured binding stand for the parts of `whole`.
    fn bind_parts(&mut self, item: Node<'t>, mut whole: Place) -> Result<()> {
        let names = item.fields("binding");
        if !names.is_empty() && self.has_own_get(&whole.ty) {
            return Err(item.unsupported("a structured binding through `get`"));
        }
        if let Some(path) = elements_path(&self.ir.module, &whole.ty) {
            whole =
                path.into_iter().fold(whole, |outer, position| self.sema().field(outer, position));
        }
        let fields = self.ir.module.fields(&whole.ty);
        let is_plain = fields.len() == names.len()
            && fields
                .iter()
                .all(|it| it.name.trim_start_matches('&').starts_with(char::is_alphabetic));
        for (position, name) in names.into_iter().enumerate() {
            let part = match whole.ty {
                Type::Array(..) => whole.clone().load().index(Expr::long(position as i64)),
                _ if is_plain => {
                    referent(&self.ir.module, self.sema().field(whole.clone(), position))
                }
                _ => return Err(item.unsupported("a structured binding of this type")),
            };
            self.target.frame.aliases.insert(name.declared_name().unwrap_or(name).symbol(), part);
        }
        Ok(())
    }

    /// Whether the user has a template `get` for a class, which a structured binding may call.
    fn has_own_get(&self, ty: &Type) -> bool {
        let Some(class) = self.target.types.class_of(ty) else { return false };
        let takes_class = |it: &Cursor<'u>| {
            it.parent() == Some(class)
                || it.arguments().iter().any(|it| it.ty().referent().class() == Some(class))
        };
        self.target
            .program
            .declarations
            .iter()
            .any(|it| it.pattern().is_some() && it.name() == "get" && takes_class(it))
    }

    /// None for the `return` of a region, which C's lowerer refuses.
    fn cxx_return(&mut self, node: Node<'t>) -> Option<Result<()>> {
        let exit = self.target.frame.exit;
        let ty = match exit {
            Some((result, _)) => result.map_or(Type::Void, |var| self.ir.module[var].ty.clone()),
            None => self.body.result.clone()?,
        };
        let value = node.first_named().map(|value| match ty.element() {
            Some(target) if self.target.frame.returns_reference => {
                self.bound(value, target).map(Place::address)
            }
            _ => self.passed(value, &ty),
        });
        Some(value.transpose().map(|value| {
            let value = value.filter(|_| ty != Type::Void);
            let Some((result, end)) = exit else { return self.ir.emit(StmtKind::Return(value)) };
            result
                .zip(value)
                .into_iter()
                .for_each(|(var, value)| self.ir.assign(self.ir.module.place(var), value));
            self.ir.goto(end);
        }))
    }

    /// A range-based `for` over contiguous elements, as a counted loop.
    pub(super) fn range_loop(
        &mut self,
        node: Node<'t>,
        variable: Node<'t>,
        clauses: Option<LoopClauses>,
    ) -> Result<()> {
        let (over, item) = (node.part("condition")?, variable.part("declarator")?);
        let mut range = self.place(over)?;
        self.hold(&mut range);
        let (first, count) = match range.ty {
            Type::Array(_, Extent::Fixed(_) | Extent::Runtime(_)) => {
                let length = range.ty.count().zip(range.ty.element().and_then(Type::count));
                (
                    range.clone().load(),
                    length.map_or(Expr::long(0), |(all, row)| all.binary(BinaryOp::Div, row)),
                )
            }
            _ => {
                let (first, end) =
                    (self.iterator(node, "begin", &range)?, self.iterator(node, "end", &range)?);
                (first.clone(), self.sema().apply(over, BinaryOp::Sub, end, first)?)
            }
        };
        let (first, count) = (self.ir.repeatable(first), self.ir.spill(count));
        let index = self.ir.temporary(Type::LONG);
        self.scoped(|this| {
            let (opening, ()) = this.collect(|this| {
                let (ty, element) = (
                    this.cursor(item)?.ty(),
                    this.sema().index(over, first, this.ir.module.load(index))?,
                );
                let is_same = this.ir_type(ty.referent()) == element.ty;
                if ty.is_reference() && is_same {
                    let place = this.declare_reference(item, element)?;
                    return this.bind_parts(item, place);
                } else if ty.is_reference() || Special::CopyConstructor.runs_code(ty) {
                    return Err(item.unsupported("this variable of a range-based `for`"));
                }
                let place = this.declare_object(item)?;
                let value =
                    this.sema().converted(item, this.sema().load(item, element)?, &place.ty)?;
                this.ir.assign(place.clone(), value);
                this.bind_parts(item, place)
            })?;
            this.counted_loop(node, Counter::upto(index, count), opening, clauses)
        })
    }

    /// The pointer that `begin` or `end` gives, or that the library's iterator holds.
    fn iterator(&mut self, node: Node<'t>, field: &str, range: &Place) -> Result<Expr> {
        let refusal = || {
            node.first_child()
                .unsupported("a range-based `for` over elements that are not contiguous")
        };
        let callee = node.field(field).ok_or_else(refusal)?;
        let iterator = self.call_function(Call {
            callee,
            object: Some((Vec::new(), range.clone())),
            order: self.argument_order(),
            arguments: Vec::new(),
        })?;
        match self.target.types.class_of(iterator.ty()).map(qualified_name).as_deref() {
            None if iterator.ty().is_pointer() => Ok(iterator.value()),
            Some(name)
                if name.ends_with("::__normal_iterator") || name.ends_with("::__wrap_iter") =>
            {
                let iterator = self.ir.materialize(iterator);
                Ok(self.sema().field(iterator, 0).load())
            }
            _ => Err(refusal()),
        }
    }
}
