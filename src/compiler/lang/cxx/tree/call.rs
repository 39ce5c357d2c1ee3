//! Calls, of which overloaded operators and constructors are some.

use std::ops::Range;

use clang_sys::*;

use super::expr::unwrapped;
use super::{Children, TreeBuilder};
use crate::compiler::lang::c::syntax::NodeId;
use crate::compiler::lang::cxx::classes::Special;
use crate::compiler::lang::cxx::libclang::Cursor;
use crate::compiler::lang::cxx::program::is_function;

/// Whether an expression makes a new object, which need not be copied to where it goes.
pub(super) fn is_temporary(cursor: Cursor) -> bool {
    let cursor = unwrapped(cursor);
    match cursor.kind() {
        CXCursor_CallExpr => cursor
            .referenced()
            .is_some_and(|it| is_function(it) && !it.result_type().is_reference()),
        kind => matches!(
            kind,
            CXCursor_CXXFunctionalCastExpr | CXCursor_InitListExpr | CXCursor_LambdaExpr
        ),
    }
}

/// The function that a call names, or that is the argument of the template's parameter that it names.
fn callee(call: Cursor) -> Option<Cursor> {
    let argument = || {
        let parameter = unwrapped(*call.operands().first()?);
        let mut names = parameter.descendants().into_iter().filter_map(Cursor::referenced);
        names.next_back().filter(|_| {
            parameter.kind() == CXCursor_DeclRefExpr && parameter.referenced().is_none()
        })
    };
    call.referenced().or_else(argument).filter(|&it| is_function(it))
}

/// Whether a call is written as an operator, and not with the name of its `function`.
pub fn is_operator_syntax<'u>(call: Cursor<'u>, function: Cursor<'u>) -> bool {
    !call.operands().first().map(|&it| unwrapped(it)).is_some_and(|first| {
        matches!(first.kind(), CXCursor_DeclRefExpr | CXCursor_MemberRefExpr)
            && first.referenced() == Some(function)
    })
}

/// The name of a class or a constructor, without the parameters of its template.
pub(super) fn own_name(declaration: Cursor) -> String {
    declaration.name().split('<').next().unwrap_or_default().into()
}

fn is_defaulted(function: Cursor) -> bool {
    function.definition().unwrap_or(function).is_defaulted()
}

impl<'u> TreeBuilder<'_, 'u> {
    pub(super) fn call(&mut self, cursor: Cursor<'u>) -> NodeId {
        let (range, mut arguments) = (self.program.range(cursor), cursor.arguments());
        let Some(function) = callee(cursor) else {
            return match cursor.operands()[..] {
                // Before C++17, the copy of a temporary is in the tree although compilers leave it out.
                [source]
                    if cursor.ty().class().is_some_and(|it| source.ty().class() == Some(it)) =>
                {
                    self.expression(source)
                }
                _ => self.refused("a call through a function pointer", cursor),
            };
        };
        if function.kind() == CXCursor_Constructor {
            return self.construction(cursor, function, &arguments);
        }
        let is_callee =
            |it: &Cursor| it.kind() == CXCursor_MemberRefExpr && it.referenced() == Some(function);
        let member = cursor.operands().first().map(|&it| unwrapped(it)).filter(is_callee);
        let object = match member {
            _ if function.kind() == CXCursor_FunctionDecl || function.is_static_method() => None,
            Some(member) => Some(self.object(member).0),
            // An operator's first operand.
            None if arguments.is_empty() => return self.refused("this call", cursor),
            None => Some(self.expression(arguments.remove(0))),
        };
        let (name, operator) = (self.function_name(function, range.start), function.name());
        let (kind, children) = match (object, &*operator, &arguments[..]) {
            (Some(object), "operator[]", &[index]) => (
                "subscript_expression",
                vec![("argument", object), ("index", self.expression(index)), ("function", name)],
            ),
            (Some(object), "operator=", &[source]) if is_defaulted(function) => {
                if function
                    .parent()
                    .is_some_and(|class| Special::Assignment.runs_code_in_parts(class))
                {
                    return self.refused(
                        "assigning an object whose members have their own `operator=`",
                        cursor,
                    );
                }
                let equals = self.add_word("=", range.start, "=");
                (
                    "assignment_expression",
                    vec![
                        ("left", object),
                        ("operator", equals),
                        ("right", self.expression(source)),
                        ("function", name),
                    ],
                )
            }
            _ => {
                let object = object.map(|object| ("object", object));
                let arguments = self.arguments(function, &arguments, range);
                (
                    "call_expression",
                    object.into_iter().chain([("function", name), arguments]).collect(),
                )
            }
        };
        let call = self.add_for(kind, cursor, children);
        match member {
            Some(member) if function.is_static_method() => self.after_object(member, call),
            _ => call,
        }
    }

    /// The list of the `given` arguments, and of the default ones for the rest.
    fn arguments(
        &mut self,
        function: Cursor<'u>,
        given: &[Cursor<'u>],
        range: Range<usize>,
    ) -> (&'static str, NodeId) {
        let parameters = function.arguments();
        let mut children = Children::new();
        for position in 0..given.len().max(parameters.len()) {
            // A postfix operator is passed a 0 that is not written.
            let is_given =
                |it: &Cursor| it.extent().end > 0 || it.kind() == CXCursor_IntegerLiteral;
            let written = given.get(position).copied().filter(is_given);
            children.push((
                "",
                match written.or_else(|| parameters.get(position)?.initializer()) {
                    Some(argument) => self.expression(argument),
                    None => self.unsupported("this default argument", range.clone(), Vec::new()),
                },
            ));
        }
        ("arguments", self.add("argument_list", range, children))
    }

    fn construction(
        &mut self,
        cursor: Cursor<'u>,
        constructor: Cursor<'u>,
        arguments: &[Cursor<'u>],
    ) -> NodeId {
        let (range, ty) = (self.program.range(cursor), cursor.ty());
        let copies = constructor.is_copy_constructor() || constructor.is_move_constructor();
        let value = match *arguments {
            [source]
                if copies
                    && is_temporary(source)
                    && unwrapped(source).ty().class() == ty.class() =>
            {
                return self.expression(source);
            }
            [source] if copies && is_defaulted(constructor) => {
                if ty
                    .class()
                    .is_some_and(|class| Special::CopyConstructor.runs_code_in_parts(class))
                {
                    return self.refused(
                        "copying an object whose members have their own copy constructors",
                        cursor,
                    );
                }
                let source = self.expression(source);
                self.add("copy", range, vec![("value", source)])
            }
            _ if ty.is_array() || (arguments.is_empty() && is_defaulted(constructor)) => {
                let is_zeroed = matches!(self.source.text[range.clone()].last(), Some(b')' | b'}'));
                self.default_object(ty, range, is_zeroed)
            }
            _ => self.constructor_call(constructor, arguments, range),
        };
        self.add_for("object", cursor, vec![("value", value)])
    }

    pub(super) fn constructor_call(
        &mut self,
        constructor: Cursor<'u>,
        arguments: &[Cursor<'u>],
        range: Range<usize>,
    ) -> NodeId {
        if let Some(class) =
            constructor.parent().filter(|&class| own_name(class) != own_name(constructor))
        {
            return self.inherited_construction((class, constructor), arguments, range);
        }
        let name = self.function_name(constructor, range.start);
        let arguments = self.arguments(constructor, arguments, range.clone());
        self.add("construction", range, vec![("function", name), arguments])
    }
}
