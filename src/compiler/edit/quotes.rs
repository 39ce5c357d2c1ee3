//! Puts the user's macros back into text that a fix has taken from preprocessed code.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::{Result, ensure};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::masked::MaskedText;

/// The user's own spellings, learnt from `Change::Quote` and `Change::QuoteMacros`.
///
/// A fix takes its text from preprocessed code, and these put the macros back.
#[derive(Default)]
pub struct Quotes {
    /// Items of data clauses with their macros expanded, each with the item as it is written.
    items: Vec<(String, String)>,
    /// The tokens that macros expand to, each with the macro's name. The longest come first.
    macros: Vec<(Vec<String>, String)>,
}

fn tokens(text: &MaskedText, range: Range<usize>) -> (Vec<Range<usize>>, Vec<String>) {
    text.tokens(range).map(|token| (token.clone(), text.compact(token))).unzip()
}

impl Quotes {
    /// Notes that the item `expanded` is written as the range `item` has it.
    pub fn learn_item(&mut self, text: &MaskedText, item: Range<usize>, expanded: &str) {
        let written = String::from_utf8(text.one_line(item));
        self.items.extend(written.map(|written| (expanded.to_owned(), written)));
    }

    /// Notes the macros that the range `code` uses, by comparing it with its expansion.
    pub fn learn_macros(&mut self, text: &MaskedText, code: Range<usize>, expanded: &MaskedText) {
        let (places, written) = tokens(text, code);
        let (_, expanded) = tokens(expanded, 0..expanded.code.len());
        for operation in capture_diff_slices(Algorithm::Myers, &written, &expanded) {
            let (DiffTag::Replace, old, mut new) = operation.as_tag_tuple() else { continue };
            // The macro's first or last bracket may have been matched with one beside it.
            let count =
                |bracket| expanded[new.clone()].iter().filter(|word| *word == bracket).count();
            new.start = new.start.saturating_sub(count(")").saturating_sub(count("(")));
            let mut depth = 0;
            let end = (new.start..expanded.len()).find(|&at| {
                depth += i32::from(expanded[at] == "(") - i32::from(expanded[at] == ")");
                at + 1 >= new.end && depth <= 0
            });
            if let (Some(end), [name]) = (end, &places[old]) {
                let name = String::from_utf8_lossy(&text.bytes[name.clone()]);
                self.macros.push((expanded[new.start..=end].to_vec(), name.into()));
            }
        }
        self.macros.sort_by_key(|(tokens, _)| Reverse(tokens.len()));
    }

    /// `text` as `spell` writes it, but with each quoted item as the user wrote it.
    pub fn restore_items(&self, text: &str, spell: impl Fn(&str) -> String) -> String {
        self.items.iter().fold(spell(text), |text, (expanded, written)| {
            text.replace(&spell(&format!("({expanded})")), &format!("({written})"))
        })
    }

    /// `text` with each quoted macro by its name. `is_bound` is given the words up to one, and tells
    /// whether that one is in a section's bound that comes from the user's code.
    pub fn restore_macros(
        &self,
        text: &MaskedText,
        is_bound: impl Fn(&[String]) -> bool,
    ) -> Result<String> {
        let quoted = str::from_utf8(text.bytes)?;
        let (tokens, words) = tokens(text, 0..quoted.len());
        let (mut restored, mut copied, mut at) = (String::new(), 0, 0);
        while at < words.len() {
            let is_bound = is_bound(&words[..=at]);
            let mut fitting = (self.macros.iter())
                .filter(|(expansion, _)| is_bound && words[at..].starts_with(expansion));
            let Some((expansion, name)) = fitting.next() else {
                at += 1;
                continue;
            };
            ensure!(
                fitting.all(|(other, other_name)| other != expansion || other_name == name),
                "several macros there stand for `{}`",
                expansion.concat()
            );
            restored += &quoted[copied..tokens[at].start];
            restored += name;
            at += expansion.len();
            copied = tokens[at - 1].end;
        }
        Ok(restored + &quoted[copied..])
    }
}
