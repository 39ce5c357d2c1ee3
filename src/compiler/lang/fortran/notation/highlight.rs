//! The colours of Fortran source, in either form.
//!
//! Fortran reserves no words. So a word counts as a keyword only where a statement can have one:
//! outside parentheses, before any `::` or `=`, and not as the target of an assignment.

use std::ops::Range;

use crate::compiler::lang::fortran::edit::layout;
use crate::compiler::lang::fortran::syntax::text::{
    Quotes, is_designator, is_in_name, split_once, squeeze,
};
use crate::compiler::lang::fortran::syntax::{Line, LineKind, logical_lines};
use crate::compiler::lang::notation::Highlight;

const TYPES: &str = "character class complex double integer logical precision real type";

const KEYWORDS: &str = "abstract allocatable allocate associate asynchronous backspace bind block \
    call case close common concurrent contains contiguous continue cycle data deallocate default \
    deferred dimension do elemental else elseif elsewhere end entry enum enumerator equivalence \
    error exit extends external final flush forall format function generic go goto if implicit \
    import impure include inquire intent interface intrinsic is module namelist none nopass nullify \
    only open optional parameter pass pointer print private procedure program protected public pure \
    read recursive result return rewind save select sequence stop submodule subroutine target then \
    to use value volatile where while write";

type Colours = Vec<(Range<usize>, Highlight)>;

pub fn highlight(file: &str, text: &str) -> Colours {
    let mut lines = logical_lines(text.as_bytes(), &layout::settings(file, text.as_bytes()));
    lines.dedup_by_key(|line| line.range.start);
    let segments =
        lines.iter().flat_map(|line| line.segments.iter().map(move |it| (line.kind, it)));
    let (mut segments, mut colours, mut start) = (segments.peekable(), Vec::new(), 0);
    for row in text.split_inclusive('\n') {
        let end = start + row.trim_end().len();
        let indented = end - row.trim().len();
        let comment = match segments.next_if(|(_, segment)| segment.start < start + row.len()) {
            Some((kind, segment)) => {
                let code_end = text.floor_char_boundary(segment.end.min(end));
                let mark = text[code_end..end].trim_start().strip_prefix('&');
                let comment = mark.map_or(code_end, |rest| end - rest.len());
                colours.extend(
                    (kind == LineKind::Pragma).then_some((indented..comment, Highlight::Directive)),
                );
                comment
            }
            None if row.starts_with('#') => {
                colours.push((start..end, Highlight::Directive));
                end
            }
            None => indented,
        };
        colours.extend((comment < end).then_some((comment..end, Highlight::Comment)));
        start += row.len();
    }
    for line in lines.iter().filter(|line| line.kind == LineKind::Code) {
        code(text, line, &mut colours);
    }
    colours
}

/// Colours the statements of a logical line.
fn code(text: &str, line: &Line, colours: &mut Colours) {
    // The code as ASCII, with a quote for each byte of a character constant, and each byte's offset.
    let (mut code, mut offsets, mut quotes) = (String::new(), Vec::new(), Quotes::default());
    for segment in line.segments.iter() {
        for at in segment.start..text.floor_char_boundary(segment.end) {
            code.push(match text.as_bytes()[at] {
                byte if quotes.step(byte) => '"',
                byte if byte.is_ascii() => byte.to_ascii_lowercase().into(),
                _ => '?',
            });
            offsets.push(at);
        }
        code.push(' ');
        offsets.push(segment.end);
    }

    let (mut at, mut depth, mut takes_keywords) = (0, 0_usize, true);
    while let Some(rest) = code.get(at..).filter(|rest| !rest.is_empty()) {
        let (length, mut colour) = token(rest);
        let word = &rest[..length];
        match word {
            "(" | "[" => depth += 1,
            ")" | "]" => depth = depth.saturating_sub(1),
            "=" | ":" if depth == 0 && (word == "=" || rest.starts_with("::")) => {
                takes_keywords = false;
            }
            ";" => (depth, takes_keywords) = (0, true),
            _ if takes_keywords && depth == 0 => {
                colour = colour.or(keyword(word).filter(|_| !is_assigned(rest, length)));
            }
            _ => {}
        }
        colours.extend(colour.map(|colour| (offsets[at]..offsets[at + length - 1] + 1, colour)));
        at += length;
    }
}

/// The length of the token that `code` starts with, and its colour unless it is a word.
fn token(code: &str) -> (usize, Option<Highlight>) {
    let run = |from: usize, holds: fn(char) -> bool| {
        code[from..].find(|c| !holds(c)).map_or(code.len(), |length| from + length)
    };
    let operator = |from: usize| {
        let end = run(from + 1, |c| c.is_ascii_alphabetic());
        (end > from + 1 && code[end..].starts_with('.')).then_some(end + 1)
    };
    match code.as_bytes() {
        [b'"', ..] => (run(0, |c| c == '"'), Some(Highlight::Constant)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let mut end = run(0, is_in_name);
            if code[end..].starts_with('.') && operator(end).is_none() {
                end = run(end + 1, is_in_name);
            }
            if code[..end].ends_with(['e', 'd']) && code[end..].starts_with(['+', '-']) {
                end = run(end + 1, is_in_name);
            }
            (end, Some(Highlight::Constant))
        }
        [b'.', ..] if let Some(end) = operator(0) => {
            let is_constant = matches!(&code[..end], ".true." | ".false.");
            (end, Some(if is_constant { Highlight::Constant } else { Highlight::Keyword }))
        }
        _ => (run(0, is_in_name).max(1), None),
    }
}

fn keyword(word: &str) -> Option<Highlight> {
    let has = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let ends_construct =
        word.strip_prefix("end").is_some_and(|it| has(KEYWORDS, it) || it == "type");
    let is_keyword = has(KEYWORDS, word) || ends_construct;
    has(TYPES, word).then_some(Highlight::Type).or(is_keyword.then_some(Highlight::Keyword))
}

/// Whether `code`, whose first word has this `length`, starts with the target of an assignment.
fn is_assigned(code: &str, length: usize) -> bool {
    let is_followed_by_word = code[length..].trim_start().starts_with(is_in_name);
    let statement = squeeze(code.split(';').next().unwrap_or_default().as_bytes());
    !is_followed_by_word
        && split_once(&statement, "=").is_some_and(|(target, _)| is_designator(target))
}
