//! Rebuilds libclang's tree in the kinds and fields of C's grammar.
//!
//! Arithmetic conversions are left out, since C's rules give the same ones. What C++ does implicitly is
//! written out: `this`, default arguments, and the initialisation of each part of an object. A form that
//! C lacks has a kind of its own, and what device code cannot have is `unsupported`, with the reason as
//! its symbol.

mod call;
mod directive;
mod expr;
mod initializer;
mod stmt;

use std::collections::HashSet;
use std::ops::Range;

use clang_sys::*;

pub use self::call::is_operator_syntax;
pub use self::expr::may_have_effects;
use super::captures::Capture;
use super::libclang::Cursor;
use super::program::{
    Program, class_of_this, is_closure, is_dependent, is_function, is_global, qualified_name,
};
use crate::base::limits::DEPTH;
use crate::compiler::lang::c::syntax::{BuiltNode, NodeId, SyntaxTree};

type Children = Vec<(&'static str, NodeId)>;

pub struct TreeBuilder<'a, 'u> {
    program: &'a Program<'u>,
    source: &'a SyntaxTree,
    /// The symbol of `this` in the current function.
    this: String,
    /// The class that `this` points to.
    class: Option<Cursor<'u>>,
    /// What the lambda captures, in the body of one that is built as a routine.
    captures: Vec<Capture<'u>>,
    /// The name of the current function, which its lambdas share.
    function: String,
    /// Where the directives start that are in the tree.
    placed: HashSet<usize>,
    depth: usize,
    /// Where code nests too deep for the passes.
    pub too_deep: Option<usize>,
}

impl<'a, 'u> TreeBuilder<'a, 'u> {
    pub fn new(program: &'a Program<'u>, source: &'a SyntaxTree) -> Self {
        let (this, function, captures, placed) = Default::default();
        Self {
            program,
            source,
            this,
            class: None,
            captures,
            function,
            placed,
            depth: 0,
            too_deep: None,
        }
    }

    /// Builds the user's code. If `is_complete`, libclang has had no error in it.
    pub fn build_file(&mut self, is_complete: bool) {
        self.program.nodes.take();
        let mut items = Vec::new();
        for &declaration in &self.program.declarations {
            items.extend(match declaration.kind() {
                CXCursor_StaticAssert => self.probe(declaration).flatten(),
                CXCursor_VarDecl if is_dependent(declaration) => None,
                CXCursor_VarDecl => {
                    Some(self.declaration(self.program.range(declaration), &[declaration]))
                }
                _ if is_function(declaration)
                    && !is_dependent(declaration)
                    && body(declaration).is_some() =>
                {
                    Some(self.definition(declaration, false))
                }
                _ => Some(self.prototype(declaration)),
            });
        }
        items.extend(self.remaining_directives(is_complete));
        self.source.built().into_iter().for_each(|tree| tree.set_items(items.clone()));
    }

    /// The definition of a function that device code calls. None if the file has no body for it.
    pub fn routine(&mut self, function: Cursor<'u>) -> Option<NodeId> {
        let definition = function.definition().filter(|&it| body(it).is_some())?;
        let known = self.program.nodes.borrow().functions.get(&definition).copied();
        known.or_else(|| Some(self.definition(definition, true)))
    }

    fn add(&self, kind: &'static str, range: Range<usize>, children: Children) -> NodeId {
        self.add_node(BuiltNode { kind, range, children, ..BuiltNode::default() }, None)
    }

    /// Adds a node that stands for `cursor`.
    fn add_for(&self, kind: &'static str, cursor: Cursor<'u>, children: Children) -> NodeId {
        let range = self.program.range(cursor);
        self.add_node(BuiltNode { kind, range, children, ..BuiltNode::default() }, Some(cursor))
    }

    fn add_node(&self, node: BuiltNode, cursor: Option<Cursor<'u>>) -> NodeId {
        let id = self.source.built().expect("C++ has a built tree").add(node);
        self.program.nodes.borrow_mut().cursors.extend(cursor.map(|cursor| (id, cursor)));
        id
    }

    /// Adds a word that the text need not have at `offset`.
    fn add_word(&self, kind: &'static str, offset: usize, text: &str) -> NodeId {
        let text = Some(text.to_owned());
        self.add_node(BuiltNode { kind, range: offset..offset, text, ..BuiltNode::default() }, None)
    }

    /// Adds code that device code cannot have. It keeps its `children`, which host code may need.
    fn unsupported(&self, what: &str, range: Range<usize>, children: Children) -> NodeId {
        let symbol = Some(what.to_owned());
        self.add_node(
            BuiltNode { kind: "unsupported", range, children, symbol, ..BuiltNode::default() },
            None,
        )
    }

    fn range_of(&self, node: NodeId) -> Range<usize> {
        self.source.built_node(node).byte_range()
    }

    /// Has `build` add the node for `cursor`, unless that nests too deep.
    fn nested(&mut self, cursor: Cursor<'u>, build: impl FnOnce(&mut Self) -> NodeId) -> NodeId {
        if self.depth >= DEPTH {
            let range = self.program.range(cursor);
            self.too_deep.get_or_insert(range.start);
            return self.unsupported("code that nests this deep", range, Vec::new());
        }
        self.depth += 1;
        let node = build(self);
        self.depth -= 1;
        node
    }

    /// The name of a function, where `offset` is. Its symbol is the name with its scopes.
    fn function_name(&self, function: Cursor<'u>, offset: usize) -> NodeId {
        let (text, symbol) = (Some(function.name()), Some(self.program.routine_name(function)));
        let name = BuiltNode {
            kind: "identifier",
            range: offset..offset,
            text,
            symbol,
            ..BuiltNode::default()
        };
        self.add_node(name, Some(function))
    }

    /// A declaration of a function or its template. It stands at the name, which follows any directive for it.
    fn prototype(&self, function: Cursor<'u>) -> NodeId {
        let at = self.program.location(function);
        let kinds = ["function_declarator", "init_declarator", "declaration"];
        let name = self.function_name(function, at);
        kinds
            .into_iter()
            .fold(name, |inner, kind| self.add(kind, at..at, vec![("declarator", inner)]))
    }

    /// Outside a routine, a lambda's body names the variables of the function around it.
    fn definition(&mut self, function: Cursor<'u>, is_routine: bool) -> NodeId {
        let (range, body) = (self.program.range(function), body(function).expect("it is defined"));
        let closure = function.parent().filter(|&class| is_closure(class));
        self.captures =
            closure.filter(|_| is_routine).map_or(Vec::new(), |it| self.program.captures(it, body));
        self.class = class_of_this(function);
        self.this = self.class.map_or(String::new(), |it| self.program.symbol(it));
        self.function = qualified_name(function);
        let name = self.function_name(function, self.program.location(function));
        let mut children = vec![("declarator", self.signature(name, &function.arguments()))];
        if function.kind() == CXCursor_Constructor {
            children.extend(self.constructor_initializers(function));
        }
        children.push(("body", self.statement(body)));
        let symbol = function.pattern().map(|_| function.mangled_name());
        let node = BuiltNode {
            kind: "function_definition",
            range,
            children,
            symbol,
            ..BuiltNode::default()
        };
        let node = self.add_node(node, Some(function));
        if is_routine || closure.is_none() {
            self.program.nodes.borrow_mut().functions.insert(function, node);
        }
        node
    }

    fn signature(&self, name: NodeId, parameters: &[Cursor<'u>]) -> NodeId {
        let parameter = |&it: &Cursor<'u>| {
            (
                "",
                self.add_for(
                    "parameter_declaration",
                    it,
                    vec![("declarator", self.declarator(it))],
                ),
            )
        };
        let list = self.add(
            "parameter_list",
            self.range_of(name),
            parameters.iter().map(parameter).collect(),
        );
        self.add(
            "function_declarator",
            self.range_of(name),
            vec![("declarator", name), ("parameters", list)],
        )
    }

    /// The name of a variable, inside what tells whether it is a pointer, a reference or an array.
    fn declarator(&self, variable: Cursor<'u>) -> NodeId {
        let at = self.program.location(variable);
        let name = self.variable(variable, at..at + variable.name().len(), true);
        let kind = match variable.ty() {
            ty if ty.is_reference() => "reference_declarator",
            ty if ty.is_array() && variable.kind() != CXCursor_ParmDecl => "array_declarator",
            ty if ty.is_array() || ty.kind() == CXType_Pointer => "pointer_declarator",
            _ => return name,
        };
        self.add(kind, self.range_of(name), vec![("declarator", name)])
    }

    /// An identifier for a variable. With `is_qualified`, a global's text holds wherever it is repeated.
    fn variable(&self, variable: Cursor<'u>, range: Range<usize>, is_qualified: bool) -> NodeId {
        let symbol = self.program.symbol(variable);
        let text = match is_qualified && is_global(variable) {
            true => Some(symbol.clone()),
            false => range.is_empty().then(|| variable.name()),
        };
        let name = BuiltNode {
            kind: "identifier",
            range,
            text,
            symbol: Some(symbol),
            ..BuiltNode::default()
        };
        self.add_node(name, Some(variable))
    }

    /// The declarator of a variable, or those of a structured binding's parts.
    fn declared_names(&self, variable: Cursor<'u>) -> Children {
        if variable.kind() == CXCursor_VarDecl {
            return vec![("declarator", self.declarator(variable))];
        }
        let bindings =
            variable.children().into_iter().filter(|it| it.kind() == CXCursor_UnexposedDecl);
        bindings.map(|it| ("binding", self.declarator(it))).collect()
    }

    fn declaration(&mut self, range: Range<usize>, variables: &[Cursor<'u>]) -> NodeId {
        let mut specifiers = Vec::new();
        if let Some(&first) = variables.first() {
            if first.has_static_storage() && !first.has_external_linkage() {
                specifiers
                    .push(("", self.add_word("storage_class_specifier", range.start, "static")));
            }
            if first.ty().innermost().class().is_none() {
                specifiers.push(("", self.add_word("primitive_type", range.start, "")));
            }
        }
        let mut children =
            vec![("specifiers", self.add("specifiers", range.start..range.start, specifiers))];
        for &variable in variables {
            if let Some(closure) = variable.ty().class().filter(|&class| is_closure(class)) {
                let names = &mut self.program.nodes.borrow_mut().closure_names;
                names.entry(closure).or_insert_with(|| self.program.symbol(variable));
            }
            let value = variable.initializer().map(|value| ("value", self.expression(value)));
            let parts = self.declared_names(variable).into_iter().chain(value).collect();
            children.push(("declarator", self.add_for("init_declarator", variable, parts)));
        }
        self.add("declaration", range, children)
    }
}

/// The body of a function that has one. A defaulted function has none that libclang shows.
fn body(function: Cursor) -> Option<Cursor> {
    let is_body = |it: &Cursor| matches!(it.kind(), CXCursor_CompoundStmt | CXCursor_CXXTryStmt);
    function.children().pop().filter(is_body).filter(|_| !function.is_defaulted())
}
