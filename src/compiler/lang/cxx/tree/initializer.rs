//! The initialisation of each part of an object. libclang shows only what is written, and lists as they
//! are written, so this adds the default values and the braces that were left out.
//!
//! An `aggregate` node is first cleared if it has the field `zero`. It has an `initializer` for each of a
//! class's parts, or an `element` for each of an array's first ones and a value for the `rest`.

use std::collections::VecDeque;
use std::ops::Range;

use clang_sys::*;

use super::call::{is_temporary, own_name};
use super::expr::unwrapped;
use super::{Children, TreeBuilder};
use crate::compiler::lang::c::syntax::{BuiltNode, NodeId};
use crate::compiler::lang::cxx::classes::{
    Special, default_initializer, has_default, is_aggregate, is_polymorphic,
};
use crate::compiler::lang::cxx::libclang::{Cursor, Type};

/// The members and bases that have been given values, with those.
type Written<'u> = Vec<(Cursor<'u>, NodeId)>;

impl<'u> TreeBuilder<'_, 'u> {
    /// Gives a `value` to a `part`, which is a member, a base, or the class itself.
    pub(super) fn initializer(&self, part: Cursor<'u>, value: NodeId) -> NodeId {
        let (range, children) = (self.range_of(value), vec![("value", value)]);
        self.add_node(
            BuiltNode { kind: "initializer", range, children, ..BuiltNode::default() },
            Some(part),
        )
    }

    pub(super) fn constructor_initializers(&mut self, constructor: Cursor<'u>) -> Children {
        let (mut written, mut member) = (Written::new(), None);
        for child in constructor.children() {
            if child.kind() == CXCursor_MemberRef {
                member = child.referenced();
            } else if child.is_expression()
                && let Some(part) = member.take().or(child.ty().class())
            {
                written.push((part, self.expression(child)));
            }
        }
        match constructor.parent() {
            Some(class) if written.iter().all(|(part, _)| *part != class) => {
                let at = self.program.location(constructor);
                self.parts(class, written, at..at)
            }
            _ => written
                .into_iter()
                .map(|(class, value)| ("initializer", self.initializer(class, value)))
                .collect(),
        }
    }

    /// A call of a constructor that a class has from its base, which libclang shows with no initialisers.
    pub(super) fn inherited_construction(
        &mut self,
        (class, constructor): (Cursor<'u>, Cursor<'u>),
        arguments: &[Cursor<'u>],
        range: Range<usize>,
    ) -> NodeId {
        let classes = &self.program.classes;
        let signature = |it: Cursor| {
            (own_name(it), Vec::from_iter(it.arguments().iter().map(|it| it.ty().name())))
        };
        let mut candidates =
            classes.bases(class).into_iter().flat_map(|base| classes.methods(base.class));
        let original = candidates.find(|&it| signature(it) == signature(constructor));
        let Some((original, base)) = original.and_then(|it| Some((it, it.parent()?))) else {
            return self.unsupported("this inherited constructor", range, Vec::new());
        };
        let value = self.constructor_call(original, arguments, range.clone());
        let parts = self.parts(class, vec![(base, value)], range.clone());
        self.aggregate(range, parts, false)
    }

    /// An initialiser for each base and member of a class that gets a value, in their order.
    fn parts(
        &mut self,
        class: Cursor<'u>,
        mut written: Written<'u>,
        range: Range<usize>,
    ) -> Children {
        let classes = &self.program.classes;
        if is_polymorphic(class) {
            return vec![(
                "initializer",
                self.unsupported("making an object that has virtual functions", range, Vec::new()),
            )];
        } else if !classes.knows_bases(class)
            && Special::DefaultConstructor.runs_code_in_parts(class)
        {
            return vec![(
                "initializer",
                self.unsupported(
                    "making an object of a template with this base",
                    range,
                    Vec::new(),
                ),
            )];
        }
        let bases = classes.bases(class).into_iter().map(|base| base.class);
        let takes_defaults = class.kind() != CXCursor_UnionDecl || written.is_empty();
        let mut children = Children::new();
        for part in bases.chain(class.ty().fields()) {
            let own =
                written.iter().position(|(given, _)| *given == part).map(|at| written.remove(at).1);
            let value =
                own.or_else(|| takes_defaults.then(|| self.default_part(part, range.clone()))?);
            // The members of an anonymous struct or union have its place in the order.
            let anonymous = part.ty().class().filter(|it| it.is_anonymous_member());
            let is_inside = |(member, _): &mut (Cursor<'u>, NodeId)| {
                anonymous.is_some()
                    && std::iter::successors(member.parent(), |it| it.parent())
                        .any(|it| Some(it) == anonymous)
            };
            for (part, value) in
                value.map(|it| (part, it)).into_iter().chain(written.extract_if(.., is_inside))
            {
                children.push(("initializer", self.initializer(part, value)));
            }
        }
        // A base that is not known to be one fails in the lowerer.
        children.extend(
            written.into_iter().map(|(part, value)| ("initializer", self.initializer(part, value))),
        );
        children
    }

    fn default_part(&mut self, part: Cursor<'u>, range: Range<usize>) -> Option<NodeId> {
        let Some(value) =
            Some(part).filter(|it| it.kind() == CXCursor_FieldDecl).and_then(default_initializer)
        else {
            if part.bit_width().is_some() && has_default(part) {
                return Some(self.unsupported("a bit-field's default value", range, Vec::new()));
            }
            return Special::DefaultConstructor
                .runs_code(part.ty())
                .then(|| self.default_object(part.ty(), range, false));
        };
        // Its `this` is the new object, also inside a lambda.
        let captures = std::mem::take(&mut self.captures);
        let value = self.expression(value);
        self.captures = captures;
        Some(self.add("default_value", range, vec![("value", value)]))
    }

    fn aggregate(&self, range: Range<usize>, mut children: Children, is_zeroed: bool) -> NodeId {
        children.extend(is_zeroed.then(|| ("zero", self.add_word("zero", range.start, ""))));
        self.add("aggregate", range, children)
    }

    /// An object that is made with no arguments.
    pub(super) fn default_object(
        &mut self,
        ty: Type<'u>,
        range: Range<usize>,
        is_zeroed: bool,
    ) -> NodeId {
        let children = match ty.class() {
            Some(class) if is_polymorphic(class) => {
                self.parts(class, Written::new(), range.clone())
            }
            _ if !Special::DefaultConstructor.runs_code(ty) => Children::new(),
            None => vec![("rest", self.default_object(ty.element(), range.clone(), false))],
            Some(class) => {
                let mut constructors = self.program.classes.methods(class).into_iter();
                match constructors.find(|it| it.is_default_constructor() && !it.is_defaulted()) {
                    Some(constructor) => return self.constructor_call(constructor, &[], range),
                    None if Special::DefaultConstructor.is_provided(class) => {
                        return self.unsupported("this default constructor", range, Vec::new());
                    }
                    None => self.parts(class, Written::new(), range.clone()),
                }
            }
        };
        self.aggregate(range, children, is_zeroed)
    }

    /// A list in braces, for an object of type `ty`.
    pub(super) fn list(&mut self, ty: Type<'u>, list: Cursor<'u>) -> NodeId {
        let (range, mut items) = (self.program.range(list), VecDeque::from(list.operands()));
        let is_whole = |item: &Cursor| match ty.class() {
            Some(class) => item.ty().class() == Some(class) && item.kind() != CXCursor_InitListExpr,
            None => {
                !ty.is_array()
                    || (item.kind() == CXCursor_StringLiteral && ty.element().size() == Some(1))
            }
        };
        let value = match (items.make_contiguous(), ty.class()) {
            (&mut [only], _) if is_whole(&only) => self.whole_item(ty, only),
            (&mut [real, imaginary], _) if ty.kind() == CXType_Complex => {
                let parts = vec![("", self.expression(real)), ("", self.expression(imaginary))];
                self.add("complex", range, parts)
            }
            ([], _) => self.default_object(ty, range, true),
            (arguments, Some(class)) if !is_aggregate(class) => {
                self.converted(class, arguments, range)
            }
            _ => self.listed_parts(ty, &mut items, range),
        };
        self.add_for("object", list, vec![("value", value)])
    }

    /// Inside a list, libclang does not show which constructor takes `arguments`. Their number may tell.
    fn converted(
        &mut self,
        class: Cursor<'u>,
        arguments: &[Cursor<'u>],
        range: Range<usize>,
    ) -> NodeId {
        let fits = |it: &Cursor| {
            let parameters = it.arguments();
            let takes = |(parameter, argument): (&Cursor, &Cursor)| {
                let is_scalar = |ty: Type| ty.class().is_none() && ty.kind() != CXType_Complex;
                let (wanted, given) = (parameter.ty().referent(), argument.ty());
                (is_scalar(wanted) && is_scalar(given))
                    || (wanted.class().is_some() && wanted.class() == given.class())
            };
            it.kind() == CXCursor_Constructor
                && parameters
                    .get(arguments.len()..)
                    .is_some_and(|rest| rest.iter().all(|it| it.initializer().is_some()))
                && parameters.iter().zip(arguments).all(takes)
        };
        match Vec::from_iter(self.program.classes.methods(class).into_iter().filter(fits))[..] {
            [constructor] => self.constructor_call(constructor, arguments, range),
            _ => {
                let children = arguments.iter().map(|&it| ("", self.expression(it))).collect();
                self.unsupported(
                    "a constructor's call that does not name its class, in a list,",
                    range,
                    children,
                )
            }
        }
    }

    /// Gives the first of `items` to the parts of an array or an aggregate.
    fn listed_parts(
        &mut self,
        ty: Type<'u>,
        items: &mut VecDeque<Cursor<'u>>,
        range: Range<usize>,
    ) -> NodeId {
        let Some(class) = ty.class() else {
            let (mut children, length) = (Children::new(), ty.length().unwrap_or(0) as usize);
            while children.len() < length
                && let Some(element) = self.next_part(ty.element(), items)
            {
                children.push(("element", element));
            }
            if children.len() < length && Special::DefaultConstructor.runs_code(ty) {
                children.push(("rest", self.default_object(ty.element(), range.clone(), false)));
            }
            return self.aggregate(range, children, true);
        };
        let bases = self.program.classes.bases(class).into_iter().map(|base| base.class);
        let is_padding = |it: &Cursor| it.bit_width().is_some() && it.name().is_empty();
        let mut written = Written::new();
        for part in bases.chain(ty.fields().into_iter().filter(|it| !is_padding(it))) {
            if let Some(&[designator, value]) = items.front().map(|it| it.children()).as_deref()
                && designator.kind() == CXCursor_MemberRef
            {
                if designator.referenced() != Some(part) {
                    continue;
                }
                items[0] = value;
            } else if class.kind() == CXCursor_UnionDecl && !written.is_empty() {
                break;
            }
            written.extend(self.next_part(part.ty(), items).map(|value| (part, value)));
        }
        let children = self.parts(class, written, range.clone());
        self.aggregate(range, children, true)
    }

    /// The value of a part of type `ty`, from as many of `items` as it takes.
    fn next_part(&mut self, ty: Type<'u>, items: &mut VecDeque<Cursor<'u>>) -> Option<NodeId> {
        let item = *items.front()?;
        let (range, class) = (self.program.range(item), ty.class());
        let is_whole = match class {
            Some(class) => item.ty().class() == Some(class),
            None => {
                !ty.is_array()
                    || (unwrapped(item).kind() == CXCursor_StringLiteral
                        && ty.element().size() == Some(1))
            }
        };
        if item.kind() != CXCursor_InitListExpr && !is_whole && class.is_none_or(is_aggregate) {
            return Some(self.listed_parts(ty, items, range));
        }
        items.pop_front();
        Some(match class {
            _ if item.kind() == CXCursor_InitListExpr => self.list(ty, item),
            Some(class) if !is_whole => self.converted(class, &[item], range),
            _ => self.whole_item(ty, item),
        })
    }

    /// An item of a list that is the whole value of an object of type `ty`. libclang shows no call that copies it.
    fn whole_item(&mut self, ty: Type<'u>, item: Cursor<'u>) -> NodeId {
        match Special::CopyConstructor.runs_code(ty) && !is_temporary(item) {
            true => self.refused("a copy constructor's call in a list", item),
            false => self.expression(item),
        }
    }
}
