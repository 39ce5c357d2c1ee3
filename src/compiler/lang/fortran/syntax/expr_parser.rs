//! Parses expressions with tree-sitter, and corrects the operators that its grammar groups wrongly.
//!
//! Each is parsed by itself, as the argument of a call. So no word in it can be taken for a keyword,
//! and an error in one statement cannot change how another is read.

use std::cell::RefCell;

use tree_sitter::{Node, Parser};

use super::expr::{Expr, LoopControl};
use super::text::{is_name, items};
use crate::base::limits::DEPTH;

const OPENING: &str = "subroutine s\ncall f(";

const RELATIONS: [(&str, &str); 6] =
    [(".lt.", "<"), (".le.", "<="), (".gt.", ">"), (".ge.", ">="), (".eq.", "=="), (".ne.", "/=")];

thread_local! {
    static PARSER: RefCell<Parser> = {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_fortran::LANGUAGE.into()).expect("the grammar suits");
        RefCell::new(parser)
    };
}

/// Parses [squeezed](super::text) text.
pub fn expr(text: &str) -> Expr {
    if is_name(text) {
        return Expr::Name(text.into());
    }
    let source = format!("{OPENING}{text})\nend\n");
    let tree = PARSER.with_borrow_mut(|parser| parser.parse(&source, None));
    let converted = tree.filter(|tree| !tree.root_node().has_error()).and_then(|tree| {
        let call = tree.root_node().named_child(0)?.named_child(1)?;
        let [argument] = children(call.named_child(1)?)[..] else { return None };
        convert(argument, &source, 0).filter(|_| argument.byte_range().len() == text.len())
    });
    converted.unwrap_or_else(|| Expr::Invalid(text.into()))
}

/// Parses a list with commas.
pub fn exprs(text: &str) -> Vec<Expr> {
    items(text).map(expr).collect()
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

fn convert(node: Node, source: &str, depth: usize) -> Option<Expr> {
    let text = |node: Node| source[node.byte_range()].to_owned();
    let inner = |node: Node| convert(node, source, depth + 1).filter(|_| depth < DEPTH);
    let all = |nodes: &[Node]| nodes.iter().map(|&node| inner(node)).collect::<Option<Vec<_>>>();
    let field = |name: &str| inner(node.child_by_field_name(name)?).map(Box::new);
    let operator = node.child_by_field_name("operator").map(text);
    Some(match (node.kind(), &children(node)[..]) {
        _ if depth >= DEPTH => return None,
        ("identifier", _) => Expr::Name(text(node)),
        ("number_literal", _) => match text(node).split_once('_') {
            Some((digits, _)) => Expr::Number(digits.into(), Some(field("kind")?)),
            None => Expr::Number(text(node), None),
        },
        ("boolean_literal", _) => Expr::Logical(text(node).starts_with(".t")),
        ("string_literal", _) => Expr::String(text(node)),
        ("null_literal", molds) => Expr::Apply(Expr::Name("null".into()).into(), all(molds)?),
        ("complex_literal", &[a, b]) => Expr::Complex(inner(a)?.into(), inner(b)?.into()),
        ("parenthesized_expression", &[only]) => Expr::Parenthesized(inner(only)?.into()),
        ("derived_type_member_expression", &[outer, member]) => {
            Expr::Member(inner(outer)?.into(), text(member))
        }
        ("call_expression", [outer, lists @ ..]) => {
            lists.iter().try_fold(inner(*outer)?, |outer, &list| {
                Some(Expr::Apply(outer.into(), all(&children(list))?))
            })?
        }
        ("keyword_argument", &[name, value]) => Expr::Keyword(text(name), inner(value)?.into()),
        ("assumed_size", _) => Expr::Star,
        ("assumed_shape", _) => Expr::Triplet(Box::default()),
        ("extent_specifier", _) => {
            let (mut parts, mut position) = (Box::<[Option<Expr>; 3]>::default(), 0);
            for child in node.children(&mut node.walk()) {
                match child.is_named() {
                    true => *parts.get_mut(position)? = Some(inner(child)?),
                    false => position += child.byte_range().len(),
                }
            }
            Expr::Triplet(parts)
        }
        ("array_literal", items) => match node.child_by_field_name("type") {
            Some(ty) => Expr::Constructor(Some(text(ty)), all(items.get(1..)?)?),
            None => Expr::Constructor(None, all(items)?),
        },
        ("implied_do_loop_expression", [items @ .., control]) => {
            let [counter, start, end, step @ ..] = &all(&children(*control))?[..] else {
                return None;
            };
            let (counter, step) = (counter.to_string(), step.first().cloned());
            let control = LoopControl { counter, start: start.clone(), end: end.clone(), step };
            Expr::ImpliedDo(all(items)?, control.into())
        }
        _ if node.child_by_field_name("argument").is_some() => {
            Expr::Unary(operator?, field("argument")?)
        }
        _ => {
            let written = operator?;
            let modern = RELATIONS.iter().find(|(old, _)| *old == written).map(|(_, new)| *new);
            binary(modern.unwrap_or(&written), *field("left")?, *field("right")?)
        }
    })
}

/// Groups `a**b**c` from the right, and ends the sign in `a/-b*c` at `b`.
fn binary(operator: &str, left: Expr, right: Expr) -> Expr {
    let is_product = |operator: &str| matches!(operator, "*" | "/");
    match (left, right) {
        (left, Expr::Unary(sign, operand)) if is_product(operator) || operator == "**" => {
            match *operand {
                Expr::Binary(outer, first, last) if is_product(&outer) => Expr::Binary(
                    outer,
                    binary(operator, left, Expr::Unary(sign, first)).into(),
                    last,
                ),
                operand => power(operator, left, Expr::Unary(sign, operand.into())),
            }
        }
        (left, right) => power(operator, left, right),
    }
}

fn power(operator: &str, left: Expr, right: Expr) -> Expr {
    match left {
        Expr::Binary(inner, base, exponent) if inner == "**" && operator == "**" => {
            Expr::Binary(inner, base, power(operator, *exponent, right).into())
        }
        left => Expr::Binary(operator.into(), left.into(), right.into()),
    }
}
