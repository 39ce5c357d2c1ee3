//! The format of a `print` or a `write`, as a flat list of edit descriptors.

use super::text::{number, parenthesized, unquoted};

/// The most edit descriptors that a format may expand to.
const LONGEST: usize = 10_000;
/// The widest field, and the most digits.
const WIDEST: u32 = 1000;
const DEEPEST: usize = 20;

/// Longer names come before their prefixes.
const DATA: [&str; 12] = ["es", "en", "e", "d", "f", "g", "i", "b", "o", "z", "l", "a"];

#[derive(Clone, Debug, PartialEq)]
pub enum Descriptor {
    Text(String),
    /// `x` or `tr`.
    Skip(usize),
    /// `t`, with a column that counts from 1.
    Tab(usize),
    /// `/`.
    NewRecord,
    /// `:`.
    EndIfDone,
    /// `$`.
    NoAdvance,
    /// `p`.
    Scale(i32),
    /// `sp`, or else `ss` or `s`.
    Plus(bool),
    Data(DataDescriptor),
}

/// Such as `es12.4e3`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DataDescriptor {
    pub letters: &'static str,
    pub width: Option<usize>,
    pub digits: Option<usize>,
    pub exponent_digits: Option<usize>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Format {
    pub descriptors: Vec<Descriptor>,
    /// The position of the descriptor with which it starts again if items are left.
    pub reversion: usize,
    /// It ends with `*(...)`, and so starts again in the same record.
    pub is_unlimited: bool,
}

impl Format {
    /// Parses [squeezed](super::text) text. None if it has a descriptor that is not known here.
    pub fn parse(text: &str) -> Option<Self> {
        Self::of_list(parenthesized(text)?.0, 0)
    }

    fn of_list(mut text: &str, depth: usize) -> Option<Self> {
        let mut format = Self::default();
        loop {
            text = text.trim_start_matches(',');
            if text.is_empty() {
                return Some(format);
            }
            format.is_unlimited = text.starts_with('*');
            let (is_negative, unsigned) =
                (text.starts_with('-'), text.trim_start_matches(['*', '-', '+']));
            let (count, rest) = number(unsigned).unwrap_or((1, unsigned));
            let (repeats, once, rest) = match parenthesized(rest) {
                Some((group, rest)) if depth < DEEPEST => {
                    format.reversion = format.descriptors.len();
                    (count, Self::of_list(group, depth + 1)?.descriptors, rest)
                }
                _ if let Some(rest) = rest.strip_prefix('p').filter(|_| count <= WIDEST) => {
                    let scale = if is_negative { -(count as i32) } else { count as i32 };
                    (1, vec![Descriptor::Scale(scale)], rest)
                }
                _ => descriptor(rest).map(|(descriptor, rest)| (count, vec![descriptor], rest))?,
            };
            let added = once.len() * repeats as usize;
            (format.descriptors.len() + added <= LONGEST).then_some(())?;
            format.descriptors.extend(once.iter().cycle().take(added).cloned());
            text = rest;
        }
    }
}

/// Reads the number after `prefix`, if `text` starts with both.
fn take_number(text: &mut &str, prefix: &str) -> Option<usize> {
    let (value, rest) = number(text.strip_prefix(prefix)?).filter(|(value, _)| *value <= WIDEST)?;
    *text = rest;
    Some(value as usize)
}

fn descriptor(mut text: &str) -> Option<(Descriptor, &str)> {
    use Descriptor::*;
    let plain = [
        ("x", Skip(1)),
        ("/", NewRecord),
        (":", EndIfDone),
        ("$", NoAdvance),
        ("sp", Plus(true)),
        ("ss", Plus(false)),
        ("s", Plus(false)),
    ];
    let found = plain.into_iter().find_map(|(name, it)| Some((it, text.strip_prefix(name)?)));
    if let Some(found) = found.or_else(|| unquoted(text).map(|(it, rest)| (Text(it), rest))) {
        return Some(found);
    }
    if let Some(tab) =
        take_number(&mut text, "tr").map(Skip).or_else(|| take_number(&mut text, "t").map(Tab))
    {
        return Some((tab, text));
    }
    let letters = DATA.into_iter().find(|letters| text.starts_with(letters))?;
    text = &text[letters.len()..];
    let [width, digits, exponent_digits] = ["", ".", "e"].map(|mark| take_number(&mut text, mark));
    let is_whole = !text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '.');
    is_whole.then_some((Data(DataDescriptor { letters, width, digits, exponent_digits }), text))
}
