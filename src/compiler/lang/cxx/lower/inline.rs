//! Inlines the functions of system headers. Their code takes the line of the user's call.

use super::call::{Call, through};
use super::{CxxLowerer, Frame};
use crate::base::source::Span;
use crate::compiler::lang::c::lower::{Result, Symbol, nothing};
use crate::compiler::lang::c::syntax::Node;
use crate::compiler::lang::cxx::libclang::Cursor;
use crate::compiler::lang::{LowerError, Temporaries};
use crate::model::ir::{Denoted, Expr, Stmt, StmtKind, Type, declared};

fn move_to(block: &mut [Stmt], span: &Span) {
    for stmt in block {
        stmt.span = span.clone();
        stmt.parts_mut().blocks.into_iter().for_each(|inner| move_to(inner, span));
    }
}

impl<'t, 'u> CxxLowerer<'t, '_, 'u> {
    pub(super) fn inline(&mut self, call: Call<'t>, definition: Node<'t>) -> Result<Denoted> {
        let (callee, function) = (call.callee, self.cursor(definition)?);
        if self.target.inlining.contains(&function) {
            return Err(callee.unsupported("a recursive function of a library"));
        }
        self.declare_names(definition, true);
        self.target.headers.insert(definition.span().file);
        let first_new = self.ir.module.variables.len();
        let (mut block, result) = self.collect(|this| {
            this.scoped(|this| {
                let frame = this.pass_arguments(call, function)?;
                let (outer, jumps) = (
                    std::mem::replace(&mut this.target.frame, frame),
                    std::mem::take(&mut this.body.jumps),
                );
                this.target.inlining.push(function);
                let result = this.inlined_body(function, definition);
                this.target.inlining.pop();
                (this.target.frame, this.body.jumps) = (outer, jumps);
                result.map_err(|error| this.at_call(callee, error))
            })
        })?;

        // What only works out a result leaves no statements.
        let mut pure = result.clone();
        if let Some(temporaries) = Temporaries::of(block.clone(), first_new)
            && temporaries.remove_from(&mut pure).variables().all(|var| var.0 < first_new)
        {
            return Ok(pure);
        }
        move_to(&mut block, &self.ir.span);
        declared(&block)
            .into_iter()
            .for_each(|var| self.ir.module[var].span = self.ir.span.clone());
        self.ir.block.extend(block);
        Ok(result)
    }

    /// An error in a library's code, as one of the call that has led there.
    fn at_call(&self, callee: Node, error: LowerError) -> LowerError {
        let mut problem = error.diagnostic();
        if problem.span.as_ref().is_some_and(|span| self.target.headers.contains(&span.file)) {
            (problem.span, problem.word) = (Some(callee.span()), Some(callee.text()));
        }
        through(callee, LowerError::Unsupported(problem))
    }

    /// A reference stands for its argument's place. Any other parameter is a temporary.
    fn pass_arguments(&mut self, call: Call<'t>, function: Cursor<'u>) -> Result<Frame> {
        let mut frame =
            Frame { returns_reference: function.result_type().is_reference(), ..Frame::default() };
        let has_object = call.object.is_some();
        // An argument may hold a call of the same function, so no name is bound before all have been lowered.
        let operands = self.call_operands(call, function, |this, node, ty| {
            let var = this.ir.temporary(ty);
            let place = this.ir.module.place(var);
            this.construct(place.clone(), node).map(|()| Denoted::Place(place))
        })?;
        let parameters = function.arguments().into_iter().map(Some);
        for (parameter, operand) in
            has_object.then_some(None).into_iter().chain(parameters).zip(operands)
        {
            let mut place = self.ir.materialize(operand);
            self.hold(&mut place);
            let Some(parameter) = parameter else {
                frame.this = Some(place.address());
                continue;
            };
            let symbol = self.target.program.symbol(parameter);
            match place.as_variable().filter(|_| !parameter.ty().is_reference()) {
                Some(var) => self.scopes.bind(symbol, Symbol::Variable(var)),
                None => _ = frame.aliases.insert(symbol, place),
            }
        }
        Ok(frame)
    }

    fn inlined_body(&mut self, function: Cursor<'u>, definition: Node<'t>) -> Result<Denoted> {
        definition.check_syntax()?;
        let ty = self.object_type(definition, function.result_type())?;
        if let Some(this) = self.target.frame.this.clone() {
            let object = self.sema().index(definition, this, Expr::long(0))?;
            self.initialize_parts(&object, definition)?;
        }
        let (body, is_return) =
            (definition.part("body")?, |it: &Node| it.kind() == "return_statement");
        let mut statements = body.named();
        if body.descendants().filter(is_return).all(|it| Some(&it) == statements.last()) {
            let value = statements.pop_if(|last| is_return(last)).and_then(Node::first_named);
            statements.into_iter().try_for_each(|it| self.statement(it))?;
            return match (value, ty.element()) {
                (Some(value), Some(target)) if self.target.frame.returns_reference => {
                    self.bound(value, target).map(Denoted::Place)
                }
                (Some(value), _) => self.passed(value, &ty).map(Denoted::Value),
                (None, _) => Ok(Denoted::Value(nothing())),
            };
        }
        let result = (ty != Type::Void).then(|| self.ir.temporary(ty));
        let end = self.ir.module.new_label();
        self.target.frame.exit = Some((result, end));
        let (mut block, ()) = self.collect(|this| this.statement(body))?;
        block.push(StmtKind::Label(end).at(&self.ir.span));
        self.ir.emit(StmtKind::Block(block));
        Ok(match result.map(|var| self.ir.module.load(var)) {
            Some(pointer) if self.target.frame.returns_reference => {
                Denoted::Place(pointer.index(Expr::long(0)))
            }
            value => Denoted::Value(value.unwrap_or(nothing())),
        })
    }
}
