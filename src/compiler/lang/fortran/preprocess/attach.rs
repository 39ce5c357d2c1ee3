//! Turns the calls of `acc_attach` and `acc_detach` into the directives that mean the same.
//!
//! These routines need the address of a pointer, and Fortran has no interface that gives it for a
//! pointer of any type and rank. A directive is translated with the pointer's declaration at hand.

use super::marker;
use crate::base::source::Diagnostic;
use crate::compiler::lang::fortran::settings::{Form, Settings};
use crate::compiler::lang::fortran::syntax::text::{items, parenthesized, split_once, squeeze};
use crate::compiler::lang::fortran::syntax::{LineKind, logical_lines};

pub fn as_directives(text: Vec<u8>, settings: &Settings) -> Result<Vec<u8>, Diagnostic> {
    let is_named =
        |word: &[u8]| [b"acc_att", b"acc_det"].iter().any(|it| word.eq_ignore_ascii_case(*it));
    if !text.windows(7).any(is_named) {
        return Ok(text);
    }
    let (lines, mut output, mut copied) = (logical_lines(&text, settings), Vec::new(), 0);
    for line in lines.iter().filter(|line| line.kind == LineKind::Code) {
        let Some(directive) = directive(&squeeze(&line.text)) else { continue };
        if line.label.is_some() || lines.iter().filter(|it| it.range == line.range).count() > 1 {
            let message =
                "a call of `acc_attach` or `acc_detach` must be alone on its line, with no label";
            return Err(Diagnostic::at(line.span.clone(), message));
        }
        output.extend(&text[copied..line.range.start]);
        let width =
            if settings.form == Form::Fixed { settings.line_length - 6 } else { usize::MAX };
        for (number, piece) in directive.as_bytes().chunks(width).enumerate() {
            output.extend([if number == 0 { b"!$acc " } else { b"!$acc&" }, piece, b"\n"].concat());
        }
        output.extend(marker(&line.span.file, line.last_line.saturating_add(1), false).bytes());
        copied = line.range.end;
    }
    output.extend(&text[copied..]);
    Ok(output)
}

/// The directive for a squeezed statement, if that calls one of the routines.
fn directive(statement: &str) -> Option<String> {
    let (condition, call) = match statement.strip_prefix("if").and_then(parenthesized) {
        Some((condition, call)) => (Some(condition), call),
        None => (None, statement),
    };
    let call = call.strip_prefix("callacc_")?;
    let (name, arguments) = call.split_at(call.find('(')?);
    let (start, clause) = match name.trim_end_matches("_async") {
        "attach" => ("enter data", "attach"),
        "detach" => ("exit data", "detach"),
        "detach_finalize" => ("exit data finalize", "detach"),
        _ => return None,
    };
    let (mut pointer, mut queue) = (None, None);
    for (position, argument) in items(parenthesized(arguments)?.0).enumerate() {
        match (split_once(argument, "="), position) {
            (Some(("ptr_addr", value)), _) => pointer = Some(value),
            (Some(("async_arg", value)), _) => queue = Some(value),
            (_, 0) => pointer = Some(argument),
            (_, 1) => queue = Some(argument),
            _ => return None,
        }
    }
    let clauses = [(clause, Some(pointer?)), ("async", queue), ("if", condition)].into_iter();
    let clauses = clauses.filter_map(|(name, operand)| Some(format!(" {name}({})", operand?)));
    Some(start.to_owned() + &clauses.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(statements: &str) -> Result<String, Diagnostic> {
        let text = format!("# 1 \"a.f90\"\n{statements}\n").into_bytes();
        as_directives(text, &Settings::default()).map(|text| String::from_utf8(text).unwrap())
    }

    #[test]
    fn a_call_keeps_its_condition_its_queue_and_its_line() {
        let text =
            converted("IF (n > 0) CALL ACC_DETACH_FINALIZE_ASYNC(a(i)%p, &\n async_arg=2)\nx=1");
        let expected = "# 1 \"a.f90\"\n!$acc exit data finalize detach(a(i)%p) async(2) if(n>0)\n\
                        # 3 \"a.f90\"\nx=1\n";
        assert_eq!(text.unwrap(), expected);
    }

    #[test]
    fn a_call_that_shares_its_line_is_refused() {
        assert_eq!(converted("\nx = 1; call acc_attach(p)").unwrap_err().span.unwrap().line, 2);
    }
}
