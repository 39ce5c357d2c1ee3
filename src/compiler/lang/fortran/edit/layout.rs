//! The source form of a file and the columns that its compiler reads, as far as its text shows them.
//!
//! An edit is also made from a recording, which does not have the compiler's flags.

use std::path::Path;

use crate::base::source::includes;
use crate::compiler::lang::fortran::settings::{Form, Settings};
use crate::compiler::lang::fortran::syntax::logical_lines;

/// The last column of a statement by the standard.
pub fn standard_limit(form: Form) -> usize {
    match form {
        Form::Fixed => 72,
        Form::Free => 132,
    }
}

/// How to read `text`, which has no lines for the preprocessor.
pub fn settings(file: &str, text: &[u8]) -> Settings {
    let lines = || text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
    let of_includer = || Form::of(Path::new(&*includes::includer(file)?));
    let form = match Form::of(Path::new(file)).or_else(of_includer) {
        _ if lines().any(suits_only_free_form) => Form::Free,
        _ if lines().any(suits_only_fixed_form) => Form::Fixed,
        implied => implied.unwrap_or(Form::Free),
    };
    let unlimited = Settings { form, line_length: usize::MAX, ..Settings::default() };
    let limit = standard_limit(form);
    let passes_limit = |end: usize| {
        let start = text[..end].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let line = text[start..end].trim_ascii_end();
        line.len() > limit && !is_sequence_field(&line[limit - 1..])
    };
    let is_extended = || {
        let segments =
            logical_lines(text, &unlimited).into_iter().flat_map(|line| line.segments.to_vec());
        segments.map(|segment| segment.end).any(passes_limit)
    };
    match form == Form::Free || is_extended() {
        true => unlimited,
        false => Settings { line_length: limit, ..unlimited },
    }
}

/// Whether a statement starts where fixed form has its labels, or a line ends with an `&` that fixed
/// form would read.
fn suits_only_free_form(line: &[u8]) -> bool {
    if line.first().is_none_or(|first| b"cCdD*".contains(first)) || line.starts_with(b"!") {
        return false;
    }
    let first = line.iter().position(|byte| !matches!(byte, b' ' | b'0'..=b'9'));
    let is_continued = line.ends_with(b"&") && (7..=72).contains(&line.len());
    first.is_some_and(|at| at < 5 && line[at].is_ascii_alphabetic())
        || (is_continued && !line.contains(&b'!'))
}

fn suits_only_fixed_form(line: &[u8]) -> bool {
    matches!(line, [b'c' | b'C' | b'*', b'$', ..])
}

/// Whether a line, from the last column that is read, ends with the number of a card, or with the `&`
/// that makes it suit both forms.
fn is_sequence_field(end: &[u8]) -> bool {
    let field = &end[1..];
    let is_number = field.last().is_some_and(u8::is_ascii_digit)
        && field.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b' ');
    field == b"&" || (is_number && (field.len() == 8 || (field.len() < 8 && end[0] == b' ')))
}
