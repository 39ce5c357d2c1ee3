//! Hands a directive's text to its dialect, and parses the expressions of the result.

use super::expr::Expr;
use super::expr_parser::expr;
use super::lines::Line;
use super::statement::Statement;
use super::text::{is_in_name, squeeze};
use crate::base::source::Diagnostic;
use crate::compiler::directive::openacc::OpenAcc;
use crate::compiler::directive::{Dialect, DirectiveError, HostSyntax, ParsedDirective};
use crate::model::ir::{BinaryOp, ReductionOp};

pub const DIALECT: &dyn Dialect = &OpenAcc;

pub const HOST_SYNTAX: HostSyntax = HostSyntax {
    introducer: "!$",
    section: "a(first:last)",
    reduction_operators: &[
        ("+", ReductionOp::Binary(BinaryOp::Add)),
        ("-", ReductionOp::Binary(BinaryOp::Add)),
        ("*", ReductionOp::Binary(BinaryOp::Mul)),
        ("max", ReductionOp::Max),
        ("min", ReductionOp::Min),
        ("iand", ReductionOp::Binary(BinaryOp::BitAnd)),
        ("ior", ReductionOp::Binary(BinaryOp::BitOr)),
        ("ieor", ReductionOp::Binary(BinaryOp::BitXor)),
        (".and.", ReductionOp::Binary(BinaryOp::And)),
        (".or.", ReductionOp::Binary(BinaryOp::Or)),
        (".eqv.", ReductionOp::Binary(BinaryOp::Eq)),
        (".neqv.", ReductionOp::Binary(BinaryOp::Ne)),
    ],
};

/// A directive whose arguments are Fortran expressions.
pub type Pragma = ParsedDirective<Expr>;

pub fn pragma(line: &Line) -> Statement {
    let lower = line.text.to_ascii_lowercase();
    let text = lower.strip_prefix(DIALECT.sentinel().as_bytes());
    let Some(text) = text.filter(|text| !text.first().is_some_and(|&it| is_in_name(it.into())))
    else {
        return Statement::OtherPragma;
    };
    if let Some(name) = squeeze(text).strip_prefix("end") {
        return Statement::EndDirective(name.into());
    }
    let written = &line.text[lower.len() - text.len()..];
    let parsed = DIALECT.parse(text, &HOST_SYNTAX).map_err(|error| {
        let DirectiveError { range, message, help } = error;
        let word = (!range.is_empty()).then(|| String::from_utf8_lossy(&written[range]).into());
        Diagnostic { word, help, ..Diagnostic::at(line.span.clone(), message) }
    });
    Statement::Directive(parsed.map(|parsed| parsed.map(|range| expr(&squeeze(&written[range])))))
}
