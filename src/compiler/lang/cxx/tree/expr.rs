//! Expressions.

use std::ops::Range;

use clang_sys::*;

use super::TreeBuilder;
use crate::compiler::lang::c::syntax::tokens::{self, TokenKind};
use crate::compiler::lang::c::syntax::{BuiltNode, Node, NodeId};
use crate::compiler::lang::cxx::libclang::{Cursor, Type};
use crate::compiler::lang::cxx::program::is_function;

/// Where one starts another, the longer comes first.
const OPERATORS: &str = "<=> <<= >>= ->* ++ -- += -= *= /= %= &= |= ^= << >> <= >= == != && || .* \
                         + - * / % & | ^ < > = ! ~ , __real__ __real __imag__ __imag __extension__";
const ALTERNATIVES: [(&str, &str); 11] = [
    ("and_eq", "&="),
    ("or_eq", "|="),
    ("xor_eq", "^="),
    ("not_eq", "!="),
    ("and", "&&"),
    ("or", "||"),
    ("not", "!"),
    ("xor", "^"),
    ("bitand", "&"),
    ("bitor", "|"),
    ("compl", "~"),
];

/// The operator that `code` starts with, and the code after it.
fn operator(code: &[u8]) -> Option<(&'static str, &[u8])> {
    let mut spellings = OPERATORS.split(' ').map(|it| (it, it)).chain(ALTERNATIVES);
    let code = code.trim_ascii_start();
    spellings.find_map(|(spelling, symbol)| Some((symbol, code.strip_prefix(spelling.as_bytes())?)))
}

/// The expression under any implicit conversions and temporaries.
pub(super) fn unwrapped(cursor: Cursor) -> Cursor {
    match (cursor.kind(), &cursor.children()[..]) {
        (CXCursor_UnexposedExpr | CXCursor_ParenExpr, &[inner]) => unwrapped(inner),
        _ => cursor,
    }
}

/// Whether an expression holds an assignment, an increment or a call.
pub fn may_have_effects(node: Node) -> bool {
    node.descendants().any(|it| {
        matches!(it.kind(), "assignment_expression" | "update_expression")
            || it.field("function").is_some()
    })
}

impl<'a, 'u: 'a> TreeBuilder<'a, 'u> {
    pub(super) fn expression(&mut self, cursor: Cursor<'u>) -> NodeId {
        self.nested(cursor, |this| this.any_expression(cursor))
    }

    fn any_expression(&mut self, cursor: Cursor<'u>) -> NodeId {
        let (range, operands) = (self.program.range(cursor), cursor.operands());
        let (kind, fields): (_, &[_]) = match (cursor.kind(), &operands[..]) {
            _ if cursor.ty().kind() == CXType_Dependent => {
                return self.refused("code that libclang does not understand", cursor);
            }
            (CXCursor_UnexposedExpr, _) => return self.implicit(cursor, &operands),
            (CXCursor_ParenExpr, [_]) => ("parenthesized_expression", &[""]),
            (
                CXCursor_IntegerLiteral
                | CXCursor_FloatingLiteral
                | CXCursor_CharacterLiteral
                | CXCursor_CXXBoolLiteralExpr
                | CXCursor_CXXNullPtrLiteralExpr
                | CXCursor_GNUNullExpr
                | CXCursor_UnaryExpr
                | CXCursor_SizeOfPackExpr
                | CXCursor_ConceptSpecializationExpr
                | CXCursor_RequiresExpr,
                _,
            ) => ("constant", &[]),
            (CXCursor_ImaginaryLiteral, _) => ("number_literal", &[]),
            (CXCursor_StringLiteral, _) => return self.string(range),
            (CXCursor_DeclRefExpr | CXCursor_MemberRefExpr, _) => return self.name(cursor),
            (CXCursor_CXXThisExpr, _) => return self.this(range),
            (CXCursor_CallExpr, _) => return self.call(cursor),
            (CXCursor_InitListExpr, _) => return self.list(cursor.ty(), cursor),
            (CXCursor_LambdaExpr, _) => return self.lambda(cursor),
            (CXCursor_UnaryOperator, &[operand]) => return self.unary(cursor, operand),
            (CXCursor_BinaryOperator | CXCursor_CompoundAssignOperator, &[left, right]) => {
                return self.binary(cursor, left, right);
            }
            (CXCursor_ArraySubscriptExpr, [_, _]) => {
                ("subscript_expression", &["argument", "index"])
            }
            (CXCursor_ConditionalOperator, [_, _, _]) => {
                ("conditional_expression", &["condition", "consequence", "alternative"])
            }
            (
                CXCursor_CStyleCastExpr
                | CXCursor_CXXStaticCastExpr
                | CXCursor_CXXReinterpretCastExpr
                | CXCursor_CXXConstCastExpr
                | CXCursor_CXXFunctionalCastExpr
                | CXCursor_CompoundLiteralExpr,
                &[.., operand],
            ) => {
                let operand = self.expression(operand);
                return self.add_for("cast_expression", cursor, vec![("value", operand)]);
            }
            (CXCursor_StmtExpr, _) => {
                let body =
                    cursor.children().into_iter().map(|it| ("", self.statement(it))).collect();
                return self.add("parenthesized_expression", range, body);
            }
            (CXCursor_CXXNewExpr, _) => return self.refused("allocation by `new`", cursor),
            (CXCursor_CXXDeleteExpr, _) => return self.refused("`delete`", cursor),
            (CXCursor_CXXThrowExpr, _) => return self.refused("throwing an exception", cursor),
            (CXCursor_CXXDynamicCastExpr, _) => return self.refused("`dynamic_cast`", cursor),
            _ => return self.refused("this expression", cursor),
        };
        let children =
            fields.iter().zip(operands).map(|(field, it)| (*field, self.expression(it))).collect();
        self.add_for(kind, cursor, children)
    }

    pub(super) fn refused(&mut self, what: &str, cursor: Cursor<'u>) -> NodeId {
        let children = cursor.operands().into_iter().map(|it| ("", self.expression(it))).collect();
        self.unsupported(what, self.program.range(cursor), children)
    }

    /// An expression that libclang has no kind for: most often a conversion, or a temporary.
    fn implicit(&mut self, cursor: Cursor<'u>, operands: &[Cursor<'u>]) -> NodeId {
        let range = self.program.range(cursor);
        let pointee = |ty: Type<'u>| ty.target().class().filter(|_| ty.kind() == CXType_Pointer);
        let kind = match operands {
            _ if self.source.text[range.clone()].starts_with(b"__")
                && cursor.ty().is_array()
                && range.len() < 20
                && !matches!(
                    unwrapped(cursor).kind(),
                    CXCursor_DeclRefExpr | CXCursor_MemberRefExpr
                ) =>
            {
                return self.add("identifier", range, Vec::new());
            }
            [operand]
                if pointee(cursor.ty())
                    .zip(pointee(operand.ty()))
                    .is_some_and(|(to, from)| to != from) =>
            {
                "cast_expression"
            }
            // An enumeration may be promoted to another type than its underlying one.
            [operand] if operand.ty().kind() == CXType_Enum && cursor.ty().kind() == CXType_Int => {
                "cast_expression"
            }
            [] if cursor.ty().is_array() || cursor.ty().class().is_some() => {
                let value = self.default_object(cursor.ty(), range, true);
                return self.add_for("object", cursor, vec![("value", value)]);
            }
            [operand] if cursor.ty().class().is_some() && operand.ty().is_array() => "list_view",
            &[operand] if cursor.children().len() == 1 => return self.expression(operand),
            // A trait, or a scalar's `T()`.
            _ if operands.is_empty() || cursor.evaluate().is_some() => {
                return self.add_for("constant", cursor, Vec::new());
            }
            _ => return self.refused("this expression", cursor),
        };
        let operand = self.expression(operands[0]);
        self.add_for(kind, cursor, vec![("value", operand)])
    }

    fn string(&mut self, range: Range<usize>) -> NodeId {
        let pieces = tokens::scan(&self.source.text[range.clone()], &|_, _| false);
        if pieces.iter().any(|it| it.kind == TokenKind::Word) {
            return self.unsupported("a wide or raw string", range, Vec::new());
        }
        let pieces = pieces.into_iter().filter(|it| it.kind == TokenKind::Quoted);
        let piece = |it: tokens::Token| {
            (
                "",
                self.add(
                    "string_piece",
                    range.start + it.range.start..range.start + it.range.end,
                    Vec::new(),
                ),
            )
        };
        self.add("string_literal", range.clone(), pieces.map(piece).collect())
    }

    /// A variable, a member or a constant.
    fn name(&mut self, cursor: Cursor<'u>) -> NodeId {
        let range = self.program.range(cursor);
        let Some(declaration) = cursor.referenced() else {
            return self.add_for("constant", cursor, Vec::new());
        };
        match declaration.kind() {
            CXCursor_FieldDecl if cursor.kind() == CXCursor_MemberRefExpr => {
                let (object, is_pointer) = self.object(cursor);
                let operator = self.add(
                    if is_pointer { "->" } else { "." },
                    range.start..range.start,
                    Vec::new(),
                );
                let text = Some(declaration.name());
                let name = BuiltNode {
                    kind: "field_identifier",
                    range: range.end..range.end,
                    text,
                    ..BuiltNode::default()
                };
                let name = self.add_node(name, Some(declaration));
                self.add_for(
                    "field_expression",
                    cursor,
                    vec![("argument", object), ("operator", operator), ("field", name)],
                )
            }
            CXCursor_VarDecl | CXCursor_ParmDecl | CXCursor_UnexposedDecl => {
                // A constant needs no capture, and no memory.
                let is_constant = cursor.ty().is_const()
                    && declaration.kind() != CXCursor_ParmDecl
                    && !declaration.ty().is_reference();
                let value = (is_constant && cursor.evaluate().is_some())
                    .then(|| self.add_for("constant", cursor, Vec::new()));
                let variable = self.use_of(declaration, range, value);
                self.after_object(cursor, variable)
            }
            _ if is_function(declaration) => self.unsupported(
                &format!("a pointer to the function `{}`", declaration.name()),
                range,
                Vec::new(),
            ),
            CXCursor_FieldDecl => self.unsupported("a pointer to a member", range, Vec::new()),
            _ => self.add_for("constant", cursor, Vec::new()),
        }
    }

    /// The `use_` of a static `member`, after any calls that give the object it is named through.
    pub(super) fn after_object(&mut self, member: Cursor<'u>, use_: NodeId) -> NodeId {
        let has_calls = || member.descendants().iter().any(|it| it.kind() == CXCursor_CallExpr);
        if member.kind() != CXCursor_MemberRefExpr || !has_calls() {
            return use_;
        }
        let object = self.object(member).0;
        self.add("comma_expression", self.range_of(use_), vec![("left", object), ("right", use_)])
    }

    /// A use of a variable, which has a `value` if it is a constant.
    fn use_of(
        &mut self,
        variable: Cursor<'u>,
        range: Range<usize>,
        value: Option<NodeId>,
    ) -> NodeId {
        match (value, self.captures.iter().find(|it| it.variable == Some(variable))) {
            (Some(value), _) => {
                let (symbol, children) =
                    (Some(self.program.symbol(variable)), vec![("operator", value)]);
                self.add_node(
                    BuiltNode {
                        kind: "identifier",
                        range,
                        symbol,
                        children,
                        ..BuiltNode::default()
                    },
                    Some(variable),
                )
            }
            (None, Some(capture)) => self.add_node(
                BuiltNode { kind: "captured", range, ..BuiltNode::default() },
                Some(capture.field),
            ),
            (None, None) => self.variable(variable, range, false),
        }
    }

    /// `this`, whose range is empty where it is implied.
    pub(super) fn this(&mut self, range: Range<usize>) -> NodeId {
        let field = self.captures.iter().find(|it| it.is_this()).map(|it| it.field);
        let kind = if field.is_some() { "captured_this" } else { "this" };
        let (text, symbol) = (Some("this".into()), Some(self.this.clone()));
        self.add_node(
            BuiltNode { kind, range, text, symbol, ..BuiltNode::default() },
            field.or(self.class),
        )
    }

    /// The object whose member an expression names, and whether that is given by a pointer.
    pub(super) fn object(&mut self, member: Cursor<'u>) -> (NodeId, bool) {
        let (start, at) = (member.extent().start, self.program.range(member).start);
        let Some(mut object) = member.operands().into_iter().find(|it| it.extent().start == start)
        else {
            return (self.this(at..at), true);
        };
        let is_pointer = object.ty().kind() == CXType_Pointer || object.ty().is_array();
        // The lowerer finds the base that has the member.
        while let (CXCursor_UnexposedExpr, &[inner]) = (object.kind(), &object.children()[..]) {
            object = inner;
        }
        (self.expression(object), is_pointer)
    }

    /// The file's text without what may stand between the tokens at `offset`. That leaves out directives, unless
    /// the offset is in one.
    fn code_around(&self, offset: usize) -> &'a [u8] {
        if self.program.input.is_in_pragma(offset) {
            &self.source.text
        } else {
            &self.program.input.code
        }
    }

    fn unary(&mut self, cursor: Cursor<'u>, operand: Cursor<'u>) -> NodeId {
        let (range, inner) = (self.program.range(cursor), self.program.range(operand));
        let is_postfix = range.start == inner.start;
        let Some((symbol, _)) = operator(
            &self.code_around(range.start)[if is_postfix { inner.end } else { range.start }..],
        ) else {
            return self.refused("this operator", cursor);
        };
        let kind = match symbol {
            "__extension__" => return self.expression(operand),
            "++" | "--" => "update_expression",
            "*" | "&" => "pointer_expression",
            _ => "unary_expression",
        };
        // `a != b` may stand for `!(a == b)`.
        let symbol = if symbol == "!=" { "!" } else { symbol };
        let mut children = vec![
            ("operator", self.add_word(symbol, range.start, symbol)),
            ("argument", self.expression(operand)),
        ];
        children.rotate_left(usize::from(is_postfix));
        self.add_for(kind, cursor, children)
    }

    fn binary(&mut self, cursor: Cursor<'u>, left: Cursor<'u>, right: Cursor<'u>) -> NodeId {
        let (first, second) = (self.program.range(left), self.program.range(right));
        let code = self.code_around(first.start);
        // In a fold, both operands may be the pack, and the operator is beside the dots.
        let is_fold = |(_, rest): &(_, &[u8])| {
            first.end <= second.start || rest.trim_ascii_start().starts_with(b"...")
        };
        // The range of an operand that is a fold lacks its parentheses.
        let between = code.get(first.end..second.start).unwrap_or_default();
        let after_left =
            first.end + between.iter().rposition(|&byte| byte == b')').map_or(0, |at| at + 1);
        let after_dots = || {
            let dots = code[..second.start].windows(3).rposition(|it| it == b"...")?;
            operator(&code[dots + 3..])
        };
        let Some((symbol, _)) = operator(&code[after_left..]).filter(is_fold).or_else(after_dots)
        else {
            return self.refused("this operator", cursor);
        };
        let kind = match symbol {
            "," => "comma_expression",
            "==" | "!=" | "<=" | ">=" => "binary_expression",
            _ if symbol.ends_with('=') => "assignment_expression",
            _ => "binary_expression",
        };
        let [left, right] = [left, right].map(|side| self.expression(side));
        let operator = self.add_word(symbol, first.end, symbol);
        let mut children = vec![("left", left), ("operator", operator), ("right", right)];
        // C's lowerer starts with the left side, but leaves to C++'s an assignment that has a `function`.
        if kind == "assignment_expression" && may_have_effects(self.source.built_node(left)) {
            children.push(("function", self.add_word("built_in", first.end, "operator=")));
        }
        self.add_for(kind, cursor, children)
    }

    /// A lambda, with an initialiser for each of its closure's fields that its body uses.
    fn lambda(&mut self, cursor: Cursor<'u>) -> NodeId {
        let (Some(closure), Some(body)) = (cursor.ty().class(), cursor.children().pop()) else {
            return self.refused("this lambda", cursor);
        };
        let (at, mut children) = (self.program.range(cursor).start, Vec::new());
        for capture in self.program.captures(closure, body) {
            let own = capture.variable.filter(|it| it.location() > cursor.extent().start);
            let value = match (own.and_then(Cursor::initializer), capture.variable) {
                (Some(value), _) => self.expression(value),
                (None, Some(variable)) => self.use_of(variable, at..at, None),
                _ if capture.is_this() => self.this(at..at),
                _ => continue,
            };
            children.push(("initializer", self.initializer(capture.field, value)));
        }
        children.extend(self.lambda_body(cursor, body).map(|it| ("definition", it)));
        self.add_for("lambda_expression", cursor, children)
    }
}
