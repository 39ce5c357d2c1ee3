//! Takes the `private` and `firstprivate` items that an edit has added out of it again. A serial run
//! obeys those clauses, so an oracle that was built with the items would repeat their effect.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use crate::base::source::Span;
use crate::compiler::edit::Edit;
use crate::compiler::edit::directive::{ClauseText, clauses, split_item};
use crate::compiler::edit::masked::MaskedText;
use crate::compiler::lang::language_of;

const NAMES: [&str; 2] = ["private", "firstprivate"];

/// The edit with blanks for the items that it has put into private clauses, and their variables.
pub fn without_privates(edit: &Edit) -> (Edit, BTreeSet<String>) {
    let (mut plain, mut names) = (edit.clone(), BTreeSet::new());
    for ((file, revision), blanked) in edit.files.iter().zip(plain.files.values_mut()) {
        let language = language_of(Path::new(&**file));
        let [old, new] = [&revision.before, &revision.after].map(|it| language.mask(file, it));
        let old_clauses = private_clauses(&old);
        for (line, ClauseText { range, items, .. }) in private_clauses(&new) {
            let origin = edit.origin(&Span { file: file.clone(), line }).line;
            let is_known = |item: &Range<usize>| {
                let same_line = old_clauses.iter().filter(|(line, _)| *line == origin);
                let mut known = same_line.flat_map(|(_, clause)| &clause.items);
                known.any(|known| old.compact(known.clone()) == new.compact(item.clone()))
            };
            let first_kept = items.iter().position(is_known);
            for (position, item) in items.iter().enumerate().filter(|(_, item)| !is_known(item)) {
                names.insert(split_item(&new, item).0);
                let removed = match first_kept {
                    None => range.clone(),
                    Some(kept) if position < kept => item.start..items[position + 1].start,
                    Some(_) => items[position - 1].end..item.end,
                };
                removed.filter(|&at| new.code[at] != b' ').for_each(|at| blanked.after[at] = b' ');
            }
        }
    }
    (plain, names)
}

/// The private clauses of a file, each with the number of the line on which its directive starts.
fn private_clauses(text: &MaskedText) -> Vec<(u32, ClauseText)> {
    let clause = |word: Range<usize>| {
        NAMES.iter().find(|name| text.code[word.clone()] == *name.as_bytes())?;
        let line = text.line(word.start);
        let open = text.token(word.end..line.end).filter(|open| text.code[open.start] == b'(')?;
        let clause = clauses(text, word.start..text.group_end(open.start)?)?.pop()?;
        let earlier_lines = text.bytes[..line.start].iter().filter(|&&byte| byte == b'\n');
        Some((earlier_lines.count() as u32 + 1, clause))
    };
    text.tokens(0..text.code.len()).filter_map(clause).collect()
}
