//! The text that libclang reads, and the way back from its offsets to those of the preprocessed file.
//!
//! libclang makes no nodes for pragmas. So each directive becomes a *probe*: code that holds the
//! expressions of its clauses, and that then governs the directive's statement.

use std::collections::HashMap;
use std::ops::Range;

use crate::compiler::directive::{ClauseKind, DirectiveKind, ParsedDirective};
use crate::compiler::lang::c::syntax::tokens::{self, TokenKind};
use crate::compiler::lang::c::syntax::{HOST_SYNTAX, after_opening};

/// The uses of GCC's `__integer_pack` in its library, and what Clang has for each.
const INTEGER_PACKS: [(&str, &str); 3] = [
    (
        "integer_sequence<_Tp, __integer_pack(_Num)...>",
        "__make_integer_seq<integer_sequence, _Tp, _Num>",
    ),
    (
        "integer_sequence<_Tp, __integer_pack(_Tp(_Num))...>",
        "__make_integer_seq<integer_sequence, _Tp, _Num>",
    ),
    (
        "_Index_tuple<__integer_pack(_Num)...>",
        "typename __make_integer_seq<accscope_sequence, size_t, _Num>::template as<_Index_tuple>",
    ),
];

#[derive(Default)]
pub struct Input {
    pub text: Vec<u8>,
    /// The file's text with blanks for the lines that start with `#`, and `x` for what is in quotes.
    pub code: Vec<u8>,
    pub pragmas: Vec<Range<usize>>,
    /// Whether the host's compiler evaluates a call's arguments from right to left, as GCC does on x86-64.
    pub reverses_arguments: bool,
    /// The directive's line for each probe, by the probe's offset in `text`.
    pub probes: HashMap<usize, Range<usize>>,
    /// Where those lines start, in order.
    probed: Vec<usize>,
    /// Where an expression of a clause starts in the file, by the offset of its parenthesis in a probe.
    pub expressions: HashMap<usize, usize>,
    /// The parts of the file that `text` has, each with its offset there.
    copies: Vec<(usize, Range<usize>)>,
}

/// A clause's argument, taken apart at its first section.
pub struct Item {
    pub object: Range<usize>,
    /// The end of each pair of brackets from there on, and the parts between its colons.
    pub brackets: Vec<(usize, Vec<Range<usize>>)>,
}

impl Input {
    pub fn new(file: &[u8]) -> Self {
        let (mut input, mut edits) = (Self { code: file.to_vec(), ..Self::default() }, Vec::new());
        input.reverses_arguments = cfg!(target_arch = "x86_64") && !is_from_clang(file);
        for token in tokens::scan(file, &|_, _| false) {
            let (range, word) = (token.range.clone(), &file[token.range]);
            match token.kind {
                TokenKind::Line => input.code[range.clone()].fill(b' '),
                TokenKind::Quoted if word.len() > 2 => {
                    input.code[range.start + 1..range.end - 1].fill(b'x')
                }
                _ => {}
            }
            if word.starts_with(b"#pragma") {
                input.pragmas.push(range.clone());
                edits.extend((!word.starts_with(b"#pragma pack")).then_some((range, None)));
            } else if word == b"__integer_pack" {
                edits.extend(INTEGER_PACKS.iter().find_map(|(old, new)| {
                    let start = range.start.checked_sub(old.find("__")?)?;
                    let is_there = file[start..].starts_with(old.as_bytes());
                    is_there.then_some((start..start + old.len(), Some(*new)))
                }));
            }
        }
        let mut copied = 0;
        for (range, replacement) in edits {
            input.copy(file, copied..range.start);
            copied = range.end;
            match replacement {
                Some(text) => input.text.extend(text.bytes()),
                None => input.add_probe(file, range),
            }
        }
        input.copy(file, copied..file.len());
        input
    }

    fn copy(&mut self, file: &[u8], range: Range<usize>) {
        self.copies.push((self.text.len(), range.clone()));
        self.text.extend(&file[range]);
    }

    fn add_probe(&mut self, file: &[u8], line: Range<usize>) {
        use DirectiveKind::{Declare, DeclareEnd, Ignored, Mapper, Routine};
        let Some(directive) = directive_on(file, &line) else { return };
        let (opening, separator, closing) = match directive.kind {
            Routine | DeclareEnd | Mapper | Ignored => return,
            // It may stand outside any function.
            Declare => ("static_assert(sizeof(", ",", "0), \"\");"),
            kind if kind.governs_statement() => ("if (0) {", ";", "} else"),
            _ => ("if (0) {", ";", "} else;"),
        };
        self.probed.push(line.start);
        self.probes.insert(self.text.len(), line);
        self.text.extend(opening.bytes());
        let clauses =
            directive.clauses.iter().filter(|it| !matches!(it.kind, ClauseKind::Mapper(_)));
        for argument in clauses.flat_map(|clause| &clause.arguments) {
            let Item { object, brackets } = Item::split(file, argument.clone());
            let parts = brackets.into_iter().flat_map(|(_, parts)| parts);
            for part in [object].into_iter().chain(parts).filter(|part| !part.is_empty()) {
                self.text.extend(b"(void)");
                self.expressions.insert(self.text.len(), part.start);
                self.text.push(b'(');
                self.copy(file, part);
                self.text.extend([")", separator].concat().bytes());
            }
        }
        self.text.extend(closing.bytes());
    }

    /// The offset in the file of the byte at `offset` in the text. New code is where the last copy ends.
    pub fn original(&self, offset: usize) -> usize {
        let (start, range) = &self.copies[self.copies.partition_point(|it| it.0 <= offset) - 1];
        range.end.min(range.start + offset - start)
    }

    pub fn is_probed(&self, line: &Range<usize>) -> bool {
        self.probed.binary_search(&line.start).is_ok()
    }

    /// Whether the file's byte `at` is on a pragma's line.
    pub fn is_in_pragma(&self, at: usize) -> bool {
        let line = self.pragmas.get(self.pragmas.partition_point(|line| line.end < at));
        line.is_some_and(|line| line.start <= at)
    }
}

/// Whether Clang has preprocessed a file. Only its line markers enter `<built-in>` as an included file.
fn is_from_clang(file: &[u8]) -> bool {
    let lines = file.split(|&byte| byte == b'\n');
    lines.take_while(|line| line.starts_with(b"#")).any(|line| line.ends_with(b"\"<built-in>\" 1"))
}

/// The directive on one of the file's lines, with the file's offsets. None for another pragma.
pub fn directive_on(file: &[u8], line: &Range<usize>) -> Option<ParsedDirective> {
    let (dialect, text) = after_opening(&file[line.clone()])?;
    let start = line.end - text.len();
    Some(dialect.parse(text, &HOST_SYNTAX).ok()?.map(|it| start + it.start..start + it.end))
}

impl Item {
    pub fn split(file: &[u8], argument: Range<usize>) -> Self {
        let trimmed = |range: Range<usize>| {
            let start = range.end - file[range.clone()].trim_ascii_start().len();
            start..start + file[range].trim_ascii().len()
        };
        let mut item = Self { object: argument.clone(), brackets: Vec::new() };
        let (mut depth, mut questions, mut separators) = (0, 0, Vec::new());
        for at in argument.clone() {
            let is_scope = || file[at - 1] == b':' || file[at + 1] == b':';
            match (file[at], depth) {
                (b'[', 0) => (depth, questions, separators) = (1, 0, vec![at]),
                (b'[' | b'(', _) => {
                    (depth, separators) =
                        (depth + 1, if depth == 0 { Vec::new() } else { separators })
                }
                (b'?', 1) => questions += 1,
                (b':', 1) if is_scope() => {}
                (b':', 1) if questions > 0 => questions -= 1,
                (b':', 1) => separators.push(at),
                (b']', 1) if separators.len() > 1 || !item.brackets.is_empty() => {
                    separators.push(at);
                    if item.brackets.is_empty() {
                        item.object = trimmed(argument.start..separators[0]);
                    }
                    let parts = separators.windows(2).map(|pair| trimmed(pair[0] + 1..pair[1]));
                    item.brackets.push((at + 1, parts.collect()));
                    depth = 0;
                }
                (b']' | b')', _) => depth -= 1,
                _ => {}
            }
        }
        // What has more than subscripts after a section is left whole, and names nothing.
        match item.brackets.last() {
            Some((end, _)) if *end < argument.end => {
                Self { object: argument, brackets: Vec::new() }
            }
            _ => item,
        }
    }
}
