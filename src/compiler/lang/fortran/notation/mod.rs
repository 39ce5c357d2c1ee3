//! How Fortran's users write and read expressions.

mod show;

use crate::compiler::lang::c::C;
use crate::compiler::lang::notation::*;
use crate::model::ir::*;
use std::ops::Range;

impl Notation for super::Fortran {
    fn show_place(&self, module: &Module, place: &Place) -> String {
        show::place(module, place)
    }
    fn show_expr(&self, module: &Module, expr: &Expr) -> String {
        show::expr(module, expr)
    }
    fn show_part(&self, name: &str, selectors: &[Selector]) -> String {
        let mut text = name.to_owned();
        let are_subscripts =
            |a: &_, b: &_| matches!((a, b), (Selector::Index(_), Selector::Index(_)));
        for group in selectors.chunk_by(are_subscripts) {
            let subscripts = group.iter().filter_map(|selector| match selector {
                Selector::Index(subscript) => Some(subscript.to_string()),
                _ => None,
            });
            match group[0] {
                Selector::Index(_) => {
                    text += &format!("({})", Vec::from_iter(subscripts).join(","))
                }
                Selector::Member("") | Selector::Target => {}
                Selector::Member(member) => text += &format!("%{member}"),
            }
        }
        text
    }
    fn show_section(&self, name: &str, ranges: &[SectionRange]) -> String {
        let subscripts = ranges.iter().rev().map(|range| match range {
            SectionRange::Subscript(subscript) => subscript.to_string(),
            SectionRange::Counter(counter) => format!("{}:{}", counter.start, counter.bound),
            SectionRange::Leading(length) => format!("1:{length}"),
            SectionRange::Bounds { first: Some(first), last } => format!("{first}:{last}"),
            SectionRange::Bounds { first: None, last } => format!(":{last}"),
            SectionRange::All => ":".into(),
        });
        let subscripts: Vec<String> = subscripts.collect();
        match subscripts.iter().all(|subscript| subscript == ":") {
            true => name.to_owned(),
            false => format!("{name}({})", subscripts.join(",")),
        }
    }
    fn explain_section(&self) -> &'static str {
        "A section is a first and a last subscript."
    }

    fn array_order(&self) -> ArrayOrder {
        ArrayOrder::ColumnMajor
    }

    fn show_precision(&self, precision: Float) -> &'static str {
        if precision == Float::Single { "real" } else { "double precision" }
    }

    fn show_constant(&self, value: f64, precision: Float) -> String {
        let text = format!("{value:?}");
        match text.split_once('e').unwrap_or((&text, "0")) {
            (digits, exponent) if precision != Float::Single => format!("{digits}d{exponent}"),
            _ => text,
        }
    }

    fn narrowed_function(&self, _name: &str) -> Option<String> {
        None
    }

    fn show_aggregate(&self, items: &[(Option<&str>, String)], is_truncated: bool) -> String {
        let is_record = items.iter().any(|(name, _)| name.is_some());
        let items = items.iter().filter_map(|(name, value)| match name {
            Some("") => None,
            Some(name) => Some(format!("{name} = {value}")),
            None => Some(value.clone()),
        });
        let items = Vec::from_iter(items.chain(is_truncated.then(|| "...".into()))).join(", ");
        if is_record { format!("({items})") } else { format!("[{items}]") }
    }
    fn parse_expr(&self, module: &Module, scope: &[VarId], text: &str) -> Result<Denoted, String> {
        C.parse_expr(module, scope, text)
    }
    fn parse_condition(
        &self,
        module: &Module,
        scope: &[VarId],
        text: &str,
    ) -> Result<Expr, String> {
        C.parse_condition(module, scope, text)
    }
    fn parse_range(&self, text: &str) -> Option<SubscriptRange> {
        C.parse_range(text)
    }
    fn subscripted_array<'a>(&self, element: &'a str) -> Option<&'a str> {
        element.split_once('(').map(|(array, _)| array)
    }
    fn is_directive_line(&self, line: &str) -> bool {
        match line.as_bytes() {
            [b'!' | b'c' | b'C' | b'*', b'$', sentinel, ..] => sentinel.is_ascii_alphabetic(),
            // Such as `!dir$` and `!gcc$`.
            [b'!', _, _, _, b'$', ..] | [b'#', ..] => true,
            _ => false,
        }
    }
    fn highlight(&self, text: &str) -> Vec<(Range<usize>, Highlight)> {
        C.highlight(text)
    }
}
