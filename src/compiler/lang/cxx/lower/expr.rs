//! The expressions that C lacks, or that denote places only in C++.

use clang_sys::*;

use super::CxxLowerer;
use super::types::Part;
use crate::compiler::lang::c::lower::{Result, nothing};
use crate::compiler::lang::c::references::referent;
use crate::compiler::lang::c::syntax::Node;
use crate::compiler::lang::cxx::classes::is_empty;
use crate::compiler::lang::cxx::libclang::{Constant, Cursor};
use crate::compiler::lang::cxx::program::is_global;
use crate::compiler::lang::cxx::tree::may_have_effects;
use crate::model::ir::{BinaryOp, Denoted, Expr, ExprKind, Place, StmtKind, Type};

/// The object of type `ty` that starts `offset` bytes from `place`.
pub(super) fn at_offset(place: Place, offset: i64, ty: &Type) -> Place {
    let bytes = || place.clone().address().convert(&Type::CHAR.pointer());
    let start = if offset == 0 { place.clone() } else { bytes().index(Expr::long(offset)) };
    start.address().convert(&ty.clone().pointer()).index(Expr::long(0))
}

/// Whether an expression denotes a variable, a member or an element, and does not read it.
fn is_unconverted_place(cursor: Cursor) -> bool {
    match cursor.kind() {
        CXCursor_ParenExpr => cursor.operands().pop().is_some_and(is_unconverted_place),
        CXCursor_DeclRefExpr | CXCursor_MemberRefExpr => cursor.referenced().is_some_and(|it| {
            matches!(it.kind(), CXCursor_VarDecl | CXCursor_ParmDecl | CXCursor_FieldDecl)
        }),
        CXCursor_CallExpr => cursor.referenced().is_some_and(|it| it.result_type().is_reference()),
        CXCursor_UnaryOperator => cursor.operands().pop().is_some_and(|it| {
            it.ty().kind() == CXType_Pointer
                && it.ty().target().name() == cursor.ty().name()
                && cursor.ty().kind() != CXType_Bool
        }),
        kind => kind == CXCursor_ArraySubscriptExpr,
    }
}

impl<'t, 'u> CxxLowerer<'t, '_, 'u> {
    pub(super) fn cxx_operand(&mut self, node: Node<'t>) -> Option<Result<Denoted>> {
        if let Some(value) = self.target.frame.evaluated.get(&node.id()) {
            return Some(Ok(value.clone()));
        }
        Some(match node.kind() {
            "constant" => self.constant_value(node).map(Denoted::Value),
            "identifier" if self.target.program.cursor(node).is_some() => self.named(node),
            "this" => self.this(node).map(Denoted::Value),
            "captured" => {
                self.captured(node).map(|field| Denoted::Place(referent(&self.ir.module, field)))
            }
            "captured_this" => self.captured(node).map(|field| {
                Denoted::Value(if field.ty.is_pointer() { field.load() } else { field.address() })
            }),
            "field_expression" => self.member_place(node).map(Denoted::Place),
            "subscript_expression" if node.field("function").is_some() => self.cxx_call(node),
            "subscript_expression" if may_have_effects(node.field("index")?) => {
                self.element(node).map(Denoted::Place)
            }
            "assignment_expression" => match node.field("function").map(Node::kind) {
                Some("built_in") => self.assign_in_order(node).map(Denoted::Place),
                Some(_) => self.assign_object(node).map(Denoted::Place),
                None if may_have_effects(node.field("right")?) => self
                    .assign_in_order(node)
                    .and_then(|place| self.sema().load(node, place))
                    .map(|value| Denoted::Value(self.ir.spill(value))),
                None => return None,
            },
            "binary_expression" if matches!(node.field("operator")?.kind(), "<<" | ">>") => {
                self.shift(node).map(Denoted::Value)
            }
            "cast_expression" => self.cast(node),
            "object" | "lambda_expression" | "list_view" => self.temporary_object(node),
            "unsupported" => Err(node.unsupported(node.symbol())),
            _ => return None,
        })
    }

    pub(super) fn cxx_place(&mut self, node: Node<'t>) -> Option<Result<Place>> {
        Some(match node.kind() {
            "conditional_expression" => self.conditional_place(node),
            "call_expression" => self.call_for(node, true).map(|it| self.ir.materialize(it)),
            "identifier" if node.field("operator").is_some() => Ok(self.constant_place(node)?),
            "comma_expression" => node
                .part("left")
                .and_then(|it| self.effect(it))
                .and_then(|()| self.place(node.part("right")?)),
            "assignment_expression"
                if node.field("function").is_none() && may_have_effects(node.field("right")?) =>
            {
                self.assign_in_order(node)
            }
            "assignment_expression" | "update_expression"
                if !node.is_postfix() && node.field("function").is_none() =>
            {
                self.assigned_place(node)
            }
            "unary_expression" if node.field("operator")?.kind().starts_with("__") => {
                self.target(node)
            }
            _ => return None,
        })
    }

    pub(super) fn constant_value(&mut self, node: Node<'t>) -> Result<Expr> {
        let cursor = self.cursor(node)?;
        let ty = self.ir_type(cursor.ty());
        match cursor.evaluate() {
            Some(Constant::Integer(value)) if ty.is_integer() => Ok(Expr::int(value, ty)),
            Some(Constant::Real(value)) if ty.is_arithmetic() => Ok(Expr::float(value, ty)),
            None if ty.is_pointer() && cursor.kind() != CXCursor_DeclRefExpr => {
                Ok(Expr::long(0).convert(&ty))
            }
            _ if ty == Type::Void => Ok(nothing()),
            _ => {
                Err(node
                    .unsupported(self.ir.module.obstacle(&ty).unwrap_or("this constant".into())))
            }
        }
    }

    fn named(&mut self, node: Node<'t>) -> Result<Denoted> {
        if let Some(constant) = node.field("operator") {
            let (name, value) = (self.cursor(node)?.name(), self.constant_value(constant)?);
            let constants = &mut self.ir.module.constants;
            if self.target.inlining.is_empty()
                && !constants.contains(&(name.clone(), value.clone()))
            {
                constants.push((name, value.clone()));
            }
            return Ok(Denoted::Value(value));
        }
        if let Some(place) = self.target.frame.aliases.get(&node.symbol()) {
            return Ok(Denoted::Place(place.clone()));
        }
        let is_visible =
            |var: &_| self.body.result.is_none() || !self.target.host_variables.contains(var);
        let var = self.scopes.variable(&node.symbol()).filter(is_visible);
        let var = var.ok_or_else(|| {
            node.unsupported(format!("`{}`, a variable of another function,", node.text()))
        })?;
        if self.target.host_variables.contains(&var)
            && self.target.program.is_in_pack(self.cursor(node)?)
        {
            return Err(
                node.unsupported(format!("the parameter pack `{}` of host code", node.text()))
            );
        }
        self.body.uses.note(node, var);
        Ok(Denoted::Place(referent(&self.ir.module, self.ir.module.place(var))))
    }

    /// The memory of a constant. None if a temporary will do, since its address cannot outlive that.
    fn constant_place(&mut self, name: Node<'t>) -> Option<Place> {
        let declaration = self.target.program.cursor(name)?;
        if is_global(declaration) {
            self.body.result.as_ref().filter(|result| result.is_pointer())?;
            self.declare_host_variable(name, declaration);
        }
        let var = self.scopes.variable(&name.symbol());
        var.filter(|var| !self.target.host_variables.contains(var))
            .map(|var| self.ir.module.place(var))
    }

    pub(super) fn this(&mut self, node: Node<'t>) -> Result<Expr> {
        if let Some(this) = &self.target.frame.this {
            return Ok(this.clone());
        }
        let var =
            self.scopes.variable(&node.symbol()).ok_or_else(|| node.unsupported("`this` here"))?;
        self.body.uses.note(node, var);
        Ok(self.ir.module.place(var).address())
    }

    /// The field of the closure whose function is being lowered.
    fn captured(&mut self, node: Node<'t>) -> Result<Place> {
        let this = self.this(node)?;
        let closure = self.sema().index(node, this, Expr::long(0))?;
        self.part(node, closure, self.cursor(node)?)
    }

    /// The object that `node` denotes or points to.
    pub(super) fn whole_object(&mut self, node: Node<'t>) -> Result<Place> {
        let denoted = match self.cxx_place(node.unwrapped()) {
            Some(place) => Denoted::Place(place?),
            None => self.operand(node)?,
        };
        match denoted.ty().element() {
            Some(_) => self.sema().index(node, denoted.value(), Expr::long(0)),
            None => Ok(self.ir.materialize(denoted)),
        }
    }

    fn member_place(&mut self, node: Node<'t>) -> Result<Place> {
        let object = self.whole_object(node.part("argument")?)?;
        let field = self.part(node, object, self.cursor(node.part("field")?)?)?;
        Ok(referent(&self.ir.module, field))
    }

    /// The member or the base of `object` that has this `declaration`. A reference gives its pointer.
    pub(super) fn part(
        &mut self,
        node: Node,
        object: Place,
        declaration: Cursor<'u>,
    ) -> Result<Place> {
        let Some(class) = declaration.parent().filter(|_| declaration.kind() == CXCursor_FieldDecl)
        else {
            let ty = self.ir_type(declaration.ty());
            return self.as_class(node, object, &ty);
        };
        let class = self.ir_type(class.ty());
        let object = self.as_class(node, object, &class)?;
        let part = self.target.types.parts(&class).iter().find(|it| it.declaration == declaration);
        match (self.ir.module.obstacle(&class), part) {
            (None, Some(part)) => Ok(self.enter(object, part)),
            (obstacle, _) => Err(node.unsupported(
                obstacle.unwrap_or(format!("the type `{}`", declaration.ty().name())),
            )),
        }
    }

    fn enter(&self, object: Place, part: &Part) -> Place {
        match part.position {
            Some(position) => self.sema().field(object, position),
            None => at_offset(object, part.offset as i64, &part.ty),
        }
    }

    /// The object itself if it has the type `class`, and otherwise that base of it.
    pub(super) fn as_class(&self, node: Node, object: Place, class: &Type) -> Result<Place> {
        if let Some(obstacle) = self.ir.module.obstacle(&object.ty) {
            return Err(node.unsupported(obstacle));
        }
        let types = &self.target.types;
        match (types.path(&object.ty, class), types.class_of(class)) {
            (Some(path), _) => Ok(path.iter().fold(object, |outer, part| self.enter(outer, part))),
            (None, Some(base)) if is_empty(base) => Ok(at_offset(object, 0, class)),
            (None, Some(base)) => Err(node.unsupported(format!(
                "the base `{}`, whose place in its object is not known,",
                base.ty().name()
            ))),
            (None, None) => Err(node.unsupported("this conversion")),
        }
    }

    /// The bytes from an object of one class to its part of another, or back. None if neither is the other's base.
    fn base_offset(&self, from: &Type, to: &Type) -> Option<i64> {
        let offset = |from, to| {
            Some(self.target.types.path(from, to)?.iter().map(|it| it.offset as i64).sum::<i64>())
        };
        let is_empty = |ty| self.target.types.class_of(ty).is_some_and(is_empty);
        offset(from, to).or_else(|| offset(to, from).map(|it| -it)).or(is_empty(to).then_some(0))
    }

    fn cast(&mut self, node: Node<'t>) -> Result<Denoted> {
        let (cursor, operand) = (self.cursor(node)?, node.part("value")?);
        let to = self.ir_type(cursor.ty());
        if to.extent_variables().next().is_some() {
            return Err(node.unsupported("a variable-length type"));
        }
        let written =
            &node.source.text[node.start_byte()..operand.start_byte().max(node.start_byte())];
        let mut is_reference =
            written.iter().rfind(|byte| !b" >()\n".contains(byte)) == Some(&b'&');
        let is_class = |ty: &Type| matches!(ty, Type::Record(_));
        // An alias may hide the `&`. But a scalar value is never `const`, and is first read by an implicit conversion.
        let given = cursor
            .operands()
            .pop()
            .filter(|_| to.is_scalar() && cursor.kind() != CXCursor_UnexposedExpr);
        is_reference |= given.is_some_and(|it| cursor.ty().is_const() || is_unconverted_place(it));
        let denoted = match given {
            Some(given) if is_reference && self.ir_type(given.ty()) == to => {
                Denoted::Place(self.bound(operand, &to)?)
            }
            _ if is_reference => Denoted::Place(self.place(operand)?),
            _ => self.operand(operand)?,
        };
        let (from, is_raw) =
            (denoted.ty().clone(), cursor.kind() == CXCursor_CXXReinterpretCastExpr);
        let classes = [(Some(&from), Some(&to)), (from.element(), to.element())].into_iter();
        let offset = match classes
            .filter_map(|(from, to)| from.zip(to))
            .find(|(from, to)| is_class(from) && is_class(to))
        {
            Some((from, to)) if !is_raw => match self.base_offset(from, to) {
                None if [from, to].iter().any(|it| self.has_bases(it)) => {
                    return Err(node.unsupported("this conversion between classes"));
                }
                offset => offset.unwrap_or(0),
            },
            _ => 0,
        };
        Ok(match denoted {
            _ if from == to && (is_reference || !to.is_scalar()) => denoted,
            _ if to == Type::Void => Denoted::Value(nothing()),
            _ if is_reference || is_class(&to) => {
                let place = self.ir.materialize(denoted);
                Denoted::Place(
                    self.as_class(node, place.clone(), &to)
                        .ok()
                        .filter(|_| !is_raw && offset >= 0)
                        .unwrap_or(at_offset(place, offset, &to)),
                )
            }
            _ if offset != 0 => {
                let pointer = self.ir.repeatable(denoted.value());
                let moved = at_offset(
                    pointer.clone().index(Expr::long(0)),
                    offset,
                    to.element().unwrap_or(&to),
                );
                let is_null =
                    pointer.convert(&Type::SIZE).binary(BinaryOp::Eq, Expr::int(0, Type::SIZE));
                Denoted::Value(is_null.select(Expr::long(0).convert(&to), moved.address()))
            }
            Denoted::Place(place) => {
                Denoted::Value(self.sema().converted(node, self.sema().load(node, place)?, &to)?)
            }
            Denoted::Value(value) => Denoted::Value(self.sema().converted(node, value, &to)?),
        })
    }

    fn has_bases(&self, ty: &Type) -> bool {
        let (class, classes) = (self.target.types.class_of(ty), &self.target.program.classes);
        class.is_some_and(|class| {
            !classes.knows_bases(class) || classes.bases(class).iter().any(|it| it.offset.is_none())
        })
    }

    /// `c ? a : b`, where a reference is bound to it or it is assigned.
    fn conditional_place(&mut self, node: Node<'t>) -> Result<Place> {
        let ty = self.ir_type(self.cursor(node)?.ty());
        let condition = self.condition(node.part("condition")?)?;
        let pointer = self.ir.temporary(ty.clone().pointer());
        let mut branch = |field| {
            let (mut block, place) = self.collect(|this| this.bound(node.part(field)?, &ty))?;
            // A temporary must outlive its branch.
            let declarations = block.extract_if(.., |it| matches!(it.kind, StmtKind::Declare(_)));
            self.ir.block.extend(declarations);
            block.push(self.ir.module.assign(pointer, place.address(), &self.ir.span));
            Ok(block)
        };
        let (then, otherwise) = (branch("consequence")?, branch("alternative")?);
        self.ir.emit(StmtKind::If(condition, then, otherwise));
        Ok(self.ir.module.load(pointer).index(Expr::long(0)))
    }

    /// An assignment or a prefix `++`, which denotes its target.
    fn assigned_place(&mut self, node: Node<'t>) -> Result<Place> {
        let mut place = self.target(node.assigned()?)?;
        self.hold(&mut place);
        let value = self.stored(node, self.sema().load(node, place.clone())?, &place.ty)?;
        self.ir.assign(place.clone(), value);
        Ok(place)
    }

    /// Makes `place` stay the same place whatever is assigned later.
    pub(super) fn hold(&mut self, place: &mut Place) {
        for input in place.inputs_mut() {
            match &mut input.kind {
                ExprKind::Address(array) => self.hold(array),
                _ => *input = self.ir.spill(input.clone()),
            }
        }
    }

    /// The place that a reference to `ty` is bound to: what `node` denotes, a base of that, or a temporary.
    pub(super) fn bound(&mut self, node: Node<'t>, ty: &Type) -> Result<Place> {
        let place = self.place(node)?;
        match ty {
            Type::Record(_) => self.as_class(node, place, ty),
            _ if place.ty == *ty && self.ir.module.bit_field(&place).is_none() => Ok(place),
            Type::Array(..) => Ok(at_offset(place, 0, ty)),
            _ => {
                let value = self.sema().converted(node, self.sema().load(node, place)?, ty)?;
                Ok(self.ir.materialize(Denoted::Value(value)))
            }
        }
    }
}
