//! Where the clauses and items of a `#pragma acc` line lie in the file.

use std::ops::Range;

use anyhow::{Context, Result};

use super::text::Text;

pub struct Directive {
    /// All its physical lines, with the last line end.
    pub line: Range<usize>,
    /// `#pragma acc`, as the user spaces it.
    pub introducer: Range<usize>,
    /// The words of the directive's name count as clauses with no arguments.
    pub clauses: Vec<Clause>,
}

pub struct Clause {
    /// In its current spelling: `copy` for `pcopy`.
    pub name: String,
    pub range: Range<usize>,
    /// The arguments after any modifier, as the `a` and `b[0:n]` of `copyin(readonly: a, b[0:n])`.
    pub items: Vec<Range<usize>>,
}

impl Directive {
    /// The directive that a change names.
    pub fn expect(text: &Text, at: usize) -> Result<Self> {
        Self::read(text, at).context("the directive comes from a macro or `_Pragma`")
    }

    pub fn read(text: &Text, at: usize) -> Option<Self> {
        let line = text.line(at);
        let mut end = line.start;
        for word in ["#", "pragma", "acc"] {
            end =
                text.token(end..line.end).filter(|token| text.spelling(token.clone()) == word)?.end;
        }
        let introducer = text.trim(line.start..end);
        let mut clauses = Vec::new();
        while let Some(word) = text.token(end..line.end) {
            end = word.end;
            let name = canonical(&text.spelling(word.clone())).to_owned();
            if name == "," {
                continue;
            }
            let mut items = Vec::new();
            if let Some(open) =
                text.token(end..line.end).filter(|next| text.code[next.start] == b'(')
            {
                end = text.group_end(open.start).filter(|&end| end <= line.end)?;
                items = arguments(text, open.end..end - 1)?;
            }
            clauses.push(Clause { name, range: word.start..end, items });
        }
        (!clauses.is_empty()).then_some(Self { line, introducer, clauses })
    }

    /// The first word of its name.
    pub fn name(&self) -> &str {
        &self.clauses[0].name
    }

    /// Just past its last token, so before any comment.
    pub fn end(&self) -> usize {
        self.clauses[self.clauses.len() - 1].range.end
    }
}

impl Clause {
    pub fn moves_data(&self) -> bool {
        let names = "copy copyin copyout create no_create present delete self device deviceptr \
                     attach detach device_resident link";
        names.split(' ').any(|name| name == self.name)
    }
}

pub fn canonical(name: &str) -> &str {
    match name {
        "pcopy" | "pcopyin" | "pcopyout" | "pcreate" => &name[1..],
        "host" => "self",
        _ => name.strip_prefix("present_or_").unwrap_or(name),
    }
}

/// Whether a directive that starts with this word is a statement, and not the head of one.
pub fn stands_alone(name: &str) -> bool {
    ["update", "wait", "enter", "exit", "init", "set", "shutdown", "cache", "declare"]
        .contains(&name)
}

/// An item's variable, and its first dimension, which is empty if it has none.
pub fn split_item(text: &Text, item: &Range<usize>) -> (String, Range<usize>) {
    let (mut variable, mut dimension) = (item.clone(), item.end..item.end);
    while text.code[variable.clone()].ends_with(b"]")
        && let Some(open) = text.group_start(variable.end - 1).filter(|&open| open > item.start)
    {
        dimension = open..variable.end;
        variable = text.trim(item.start..open);
    }
    (text.spelling(variable), dimension)
}

fn arguments(text: &Text, inside: Range<usize>) -> Option<Vec<Range<usize>>> {
    let mut items = Vec::new();
    let (mut start, mut at) = (inside.start, inside.start);
    while at < inside.end {
        match text.code[at] {
            b'(' | b'[' => at = text.group_end(at)? - 1,
            b':' => {
                items.clear();
                start = at + 1;
            }
            b',' => {
                items.push(text.trim(start..at));
                start = at + 1;
            }
            _ => {}
        }
        at += 1;
    }
    items.push(text.trim(start..inside.end));
    items.retain(|item| !item.is_empty());
    Some(items)
}
