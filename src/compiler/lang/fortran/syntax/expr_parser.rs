//! Parses expressions with tree-sitter, but groups their operators itself, since the grammar does
//! that wrongly for `a**b**c`, `a/-b*c` and `.xor.`.
//!
//! Each is parsed by itself, as the argument of a call. So no word in it can be taken for a keyword,
//! and an error in one statement cannot change how another is read.

use std::cell::RefCell;

use tree_sitter::{Node, Parser};

use super::expr::{Expr, LoopControl};
use super::text::{is_name, items};
use crate::base::limits::DEPTH;

const OPENING: &str = "subroutine s\ncall f(";

/// The words that the grammar takes for a type at the start of an array constructor.
const TYPE_NAMES: [&str; 6] = ["integer", "double", "complex", "logical", "character", "byte"];

const RELATIONS: [(&str, &str); 6] =
    [(".lt.", "<"), (".le.", "<="), (".gt.", ">"), (".ge.", ">="), (".eq.", "=="), (".ne.", "/=")];

/// The intrinsic operators, from the loosest to the tightest.
const PRECEDENCE: [&[&str]; 9] = [
    &[".eqv.", ".neqv.", ".xor."],
    &[".or."],
    &[".and."],
    &[".not."],
    &["<", "<=", ">", ">=", "==", "/="],
    &["//"],
    &["+", "-"],
    &["*", "/"],
    &["**"],
];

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
    if text.bytes().all(|byte| byte.is_ascii_digit()) && !text.is_empty() {
        return Expr::Number(text.into(), None);
    }
    let source = format!("{OPENING}{text})\nend\n");
    // The grammar must not see the names that it reserves. Nodes take their text from `source`.
    let types = TYPE_NAMES.into_iter().filter(|_| !text.contains("::"));
    let mask = |source: String, name: &str| source.replace(name, &"q".repeat(name.len()));
    let masked = types.chain(["null"]).fold(source.clone(), mask);
    let tree = PARSER.with_borrow_mut(|parser| parser.parse(&masked, None));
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
    Some(match (node.kind(), &children(node)[..]) {
        _ if depth >= DEPTH => return None,
        ("identifier", _) => Expr::Name(text(node)),
        ("number_literal", _) => match text(node).split_once('_') {
            Some((digits, _)) => Expr::Number(digits.into(), Some(field("kind")?)),
            None => Expr::Number(text(node), None),
        },
        ("boolean_literal", _) => Expr::Logical(text(node).starts_with(".t")),
        ("string_literal", _) => Expr::String(text(node)),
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
        _ => {
            let mut tokens = operations(node)?;
            tokens.reverse();
            // Each term of a sum is a level.
            let depth = depth + tokens.iter().filter(|it| matches!(it, Token::Operator(_))).count();
            grouped(&mut tokens, 0, source, depth)?
        }
    })
}

enum Token<'t> {
    Operand(Node<'t>),
    Operator(Node<'t>),
}

/// The operators under `node` and their operands, in the order of the text. None if it has none.
fn operations(node: Node) -> Option<Vec<Token>> {
    node.child_by_field_name("operator")?;
    let (mut tokens, mut pending) = (Vec::new(), vec![Token::Operand(node)]);
    while let Some(token) = pending.pop() {
        match token {
            Token::Operand(node) if let Some(operator) = node.child_by_field_name("operator") => {
                let operand = |name| node.child_by_field_name(name).map(Token::Operand);
                pending.extend(operand("right").or(operand("argument")));
                pending.push(Token::Operator(operator));
                pending.extend(operand("left"));
            }
            token => tokens.push(token),
        }
    }
    Some(tokens)
}

/// How tightly a binary operator binds. Those that a program defines are the loosest.
fn precedence(operator: &str) -> usize {
    PRECEDENCE.iter().position(|level| level.contains(&operator)).map_or(0, |level| level + 1)
}

/// Takes from the end of `tokens` an expression whose operators have at least the precedence `least`.
fn grouped(tokens: &mut Vec<Token>, least: usize, source: &str, depth: usize) -> Option<Expr> {
    let spelling = |node: &Node| {
        let written = &source[node.byte_range()];
        RELATIONS.iter().find(|(old, _)| *old == written).map_or(written, |(_, new)| new)
    };
    let mut left = match tokens.pop().filter(|_| depth < DEPTH)? {
        Token::Operand(node) => convert(node, source, depth + 1)?,
        Token::Operator(node) => {
            let inner = match precedence(spelling(&node)) {
                0 => usize::MAX,
                own => least.max(own + 1),
            };
            Expr::Unary(spelling(&node).into(), grouped(tokens, inner, source, depth)?.into())
        }
    };
    while let Some(Token::Operator(node)) = tokens.last()
        && let operator = spelling(node)
        && precedence(operator) >= least
    {
        tokens.pop();
        let inner = precedence(operator) + usize::from(operator != "**");
        let right = grouped(tokens, inner, source, depth)?;
        left = Expr::Binary(operator.into(), left.into(), right.into());
    }
    Some(left)
}
