//! Reads source in either form as logical lines: one for each statement or directive, with its
//! continuations joined and its comments removed.

use std::ops::Range;
use std::rc::Rc;

use super::text::Quotes;
use crate::base::source::Span;
use crate::compiler::lang::fortran::settings::{Form, Settings};
use crate::compiler::lang::line_markers::LineMap;

#[derive(Clone, Debug)]
pub struct Line {
    pub kind: LineKind,
    pub label: Option<u32>,
    /// As written, without the label or the `!$`.
    pub text: Vec<u8>,
    pub span: Span,
    pub last_line: u32,
    /// The physical lines that hold it. Statements that `;` separates share theirs.
    pub range: Range<usize>,
    /// The part of each of those lines that has gone into the text.
    pub segments: Rc<Vec<Range<usize>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineKind {
    Code,
    /// A comment that starts with `!$` and a word, as every dialect's directives do.
    Pragma,
}

/// The part of one physical line that belongs to a logical line.
struct Segment<'a> {
    /// A pragma's first word. Empty for code.
    sentinel: &'a [u8],
    label: &'a [u8],
    text: &'a [u8],
    /// It has the mark of a continuation: column 6 in fixed form, and a leading `&` in free form.
    is_marked: bool,
}

/// A logical line that further segments may continue.
struct OpenLine<'a> {
    line: Line,
    sentinel: &'a [u8],
    quotes: Quotes,
    /// In free form, the last segment ended with `&`.
    expects_more: bool,
    /// In fixed form, the columns that the last segment left empty.
    padding: usize,
}

pub fn logical_lines(text: &[u8], settings: &Settings) -> Vec<Line> {
    let (map, mut lines, mut end) = (LineMap::new(text), Vec::new(), 0);
    let mut open: Option<OpenLine> = None;
    for physical in text.split_inclusive(|&byte| byte == b'\n') {
        let start = end;
        end += physical.len();
        let segment = match settings.form {
            _ if physical.starts_with(b"#") => None,
            Form::Free => free_segment(physical.trim_ascii(), settings),
            Form::Fixed => fixed_segment(physical.trim_ascii_end(), settings),
        };
        let Some(segment) = segment else { continue };
        let expects = |open: &OpenLine| match settings.form {
            Form::Free => open.expects_more,
            Form::Fixed => segment.is_marked,
        };
        match &open {
            Some(it) if expects(it) && it.sentinel.eq_ignore_ascii_case(segment.sentinel) => {}
            // To the compiler, a pragma between a statement's lines is a comment.
            Some(it) if expects(it) && it.sentinel.is_empty() => continue,
            _ => {
                let finished = open.replace(OpenLine::new(&segment, map.span(start), start));
                lines.extend(finished.into_iter().flat_map(OpenLine::finish));
            }
        }
        if let Some(open) = &mut open {
            let offset = segment.text.as_ptr().addr() - text.as_ptr().addr();
            open.append(&segment, offset, settings);
            (open.line.range.end, open.line.last_line) = (end, map.span(start).line);
        }
    }
    lines.extend(open.into_iter().flat_map(OpenLine::finish));
    lines
}

fn leading_letters(text: &[u8]) -> &[u8] {
    &text[..text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()]
}

fn free_segment<'a>(line: &'a [u8], settings: &Settings) -> Option<Segment<'a>> {
    let (sentinel, text) = match line {
        [b'!', b'$', b' ' | b'\t' | b'&', ..] if settings.has_openmp => (&line[..0], &line[2..]),
        [b'!', b'$', rest @ ..] if !leading_letters(rest).is_empty() => {
            rest.split_at(leading_letters(rest).len())
        }
        [] | [b'!', ..] => return None,
        _ => (&line[..0], line),
    };
    let marked = text.trim_ascii_start().strip_prefix(b"&");
    Some(Segment {
        sentinel,
        label: b"",
        text: marked.unwrap_or(text),
        is_marked: marked.is_some(),
    })
}

fn fixed_segment<'a>(line: &'a [u8], settings: &Settings) -> Option<Segment<'a>> {
    // A tab in the first six columns leads to column 7, or to column 6 if a digit follows.
    let (head, mark, text) = match line.iter().take(6).position(|&byte| byte == b'\t') {
        Some(tab) => match &line[tab + 1..] {
            [mark @ b'1'..=b'9', text @ ..] => (&line[..tab], *mark, text),
            text => (&line[..tab], b' ', text),
        },
        None if line.len() > 5 => (&line[..5], line[5], &line[6..]),
        None => (line, b' ', &line[..0]),
    };
    let text = &text[..text.len().min(settings.line_length - 6)];
    let is_marked = !b" 0".contains(&mark);
    let (sentinel, label) = match head {
        [b'c' | b'C' | b'*' | b'!', b'$', rest @ ..] => match leading_letters(rest).len() {
            3 => (rest, &rest[..0]),
            0 if settings.has_openmp => (&rest[..0], rest),
            _ => return None,
        },
        [b'd' | b'D', rest @ ..] if settings.has_debug_lines => (&rest[..0], rest),
        _ if head.iter().all(|byte| byte.is_ascii_digit() || *byte == b' ') => (&head[..0], head),
        _ => return None,
    };
    let is_empty = matches!(text.trim_ascii_start(), [] | [b'!', ..]);
    (is_marked || !is_empty).then_some(Segment { sentinel, label, text, is_marked })
}

impl<'a> OpenLine<'a> {
    fn new(first: &Segment<'a>, span: Span, start: usize) -> Self {
        let kind = if first.sentinel.is_empty() { LineKind::Code } else { LineKind::Pragma };
        let digits: Vec<u8> = first.label.iter().copied().filter(u8::is_ascii_digit).collect();
        let text = [first.sentinel, &digits, b" "].concat();
        Self {
            line: Line {
                kind,
                label: None,
                text,
                last_line: span.line,
                span,
                range: start..start,
                segments: Rc::default(),
            },
            sentinel: first.sentinel,
            quotes: Quotes::default(),
            expects_more: false,
            padding: 0,
        }
    }

    fn append(&mut self, segment: &Segment, offset: usize, settings: &Settings) {
        let blanks = match settings.form {
            Form::Free => usize::from(!segment.is_marked),
            Form::Fixed if self.quotes.is_open() => self.padding,
            Form::Fixed => self.padding.min(1),
        };
        self.line.text.extend(std::iter::repeat_n(b' ', blanks));
        let is_code = |byte: &&u8| self.quotes.step(**byte) || **byte != b'!';
        let mut code = &segment.text[..segment.text.iter().take_while(is_code).count()];
        let continued = code.trim_ascii_end().strip_suffix(b"&");
        self.expects_more = settings.form == Form::Free && continued.is_some();
        code = continued.filter(|_| self.expects_more).unwrap_or(code);
        self.line.text.extend(code);
        Rc::make_mut(&mut self.line.segments).push(offset..offset + code.len());
        let is_limited = settings.line_length < usize::MAX;
        self.padding =
            if is_limited { (settings.line_length - 6).saturating_sub(code.len()) } else { 0 };
    }

    /// Splits code at its semicolons, and takes the label off each statement.
    fn finish(self) -> Vec<Line> {
        let mut line = self.line;
        if line.kind == LineKind::Pragma {
            return vec![line];
        }
        let (text, mut quotes) = (std::mem::take(&mut line.text), Quotes::default());
        let statement = |text: &[u8]| {
            let text = text.trim_ascii();
            let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let label = String::from_utf8_lossy(&text[..digits]).parse().ok();
            let text = text[digits..].trim_ascii().to_vec();
            (!text.is_empty()).then(|| Line { label, text, ..line.clone() })
        };
        text.split(|&byte| !quotes.step(byte) && byte == b';').filter_map(statement).collect()
    }
}
