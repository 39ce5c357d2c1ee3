//! Finds the punctuation of a statement, outside its character constants and brackets.
//!
//! Blanks mean nothing in fixed form, and never change a valid statement's meaning in free form. So
//! statements are read *squeezed*: without blanks, and in lower case, but for their constants.

/// Follows a text into and out of its character constants.
#[derive(Default)]
pub struct Quotes(Option<u8>);

impl Quotes {
    /// Takes the next byte, and tells whether it belongs to a constant.
    pub fn step(&mut self, byte: u8) -> bool {
        let was_open = self.is_open();
        match self.0 {
            Some(quote) if quote == byte => self.0 = None,
            None if matches!(byte, b'\'' | b'"') => self.0 = Some(byte),
            _ => {}
        }
        was_open || self.is_open()
    }

    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }
}

/// The bytes of the squeezed text, each with its offset in `text`.
pub fn significant(text: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let mut quotes = Quotes::default();
    text.iter().enumerate().filter_map(move |(at, &byte)| match quotes.step(byte) {
        true => Some((at, byte)),
        false => (!byte.is_ascii_whitespace()).then_some((at, byte.to_ascii_lowercase())),
    })
}

pub fn squeeze(text: &[u8]) -> String {
    String::from_utf8_lossy(&significant(text).map(|(_, byte)| byte).collect::<Vec<_>>()).into()
}

/// The offsets of the bytes that are in no constant and no brackets, and of the outermost brackets.
fn outermost(text: &str) -> impl Iterator<Item = usize> {
    let (mut quotes, mut depth) = (Quotes::default(), 0_usize);
    (0..text.len()).filter(move |&at| match text.as_bytes()[at] {
        byte if quotes.step(byte) => false,
        b'(' | b'[' => {
            depth += 1;
            depth == 1
        }
        b')' | b']' => {
            depth = depth.saturating_sub(1);
            depth == 0
        }
        byte => depth == 0 && byte.is_ascii(),
    })
}

/// The text before and after the first outermost `separator`.
pub fn split_once<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let at = outermost(text).find(|&at| text[at..].starts_with(separator))?;
    Some((&text[..at], &text[at + separator.len()..]))
}

/// The pieces between the outermost `separator`s.
pub fn split(text: &str, separator: u8) -> Vec<&str> {
    let ends = outermost(text).filter(|&at| text.as_bytes()[at] == separator).chain([text.len()]);
    let mut start = 0;
    ends.map(|end| &text[std::mem::replace(&mut start, end + 1)..end]).collect()
}

/// The items of a list with commas.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    split(text, b',').into_iter().filter(|item| !item.is_empty())
}

/// If `text` starts with a parenthesis: its contents, and the text after it.
pub fn parenthesized(text: &str) -> Option<(&str, &str)> {
    let close = outermost(text).nth(1).filter(|_| text.starts_with('('))?;
    Some((&text[1..close], &text[close + 1..]))
}

pub fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$'
}

/// If `text` starts with a name: that name, and the text after it.
pub fn name(text: &str) -> Option<(&str, &str)> {
    let end = text.find(|c| !is_in_name(c)).unwrap_or(text.len());
    text.starts_with(|c: char| c.is_ascii_alphabetic()).then(|| text.split_at(end))
}

pub fn is_name(text: &str) -> bool {
    matches!(name(text), Some((_, "")))
}

/// If `text` starts with digits: their value, and the text after them.
pub fn number(text: &str) -> Option<(u32, &str)> {
    let end = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    Some((text[..end].parse().ok()?, &text[end..]))
}

/// If `text` starts with a character constant: its value, and the text after it.
pub fn unquoted(text: &str) -> Option<(String, &str)> {
    let (quote, mut quotes) =
        (text.get(..1).filter(|it| ["'", "\""].contains(it))?, Quotes::default());
    let end = text.bytes().position(|byte| !quotes.step(byte)).unwrap_or(text.len());
    Some((text[1..end].strip_suffix(quote)?.replace(&quote.repeat(2), quote), &text[end..]))
}

/// Whether `text` has the shape of `a(i)%b`.
pub fn is_designator(text: &str) -> bool {
    split(text, b'%').into_iter().all(|part| {
        name(part).is_some_and(|(_, rest)| {
            outermost(rest).all(|at| b"()[]".contains(&rest.as_bytes()[at]))
        })
    })
}
