//! Silencing findings, by a comment in the source or by a table in the settings.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Finding, Kind, Recording};
use crate::base::source::Span;

const MARKER: &str = "accscope:";

/// Silences the findings that match all of its fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ignore {
    pub kind: Kind,
    pub file: Option<PathBuf>,
    /// The line of the finding, or of its region.
    pub line: Option<u32>,
    pub variable: Option<String>,
}

impl Ignore {
    /// Either path may leave out leading folders, since the run may start in any of them.
    pub fn covers(&self, file: &str) -> bool {
        let file = Path::new(file.trim_start_matches("./"));
        self.file.as_ref().is_none_or(|named| {
            file.ends_with(named.strip_prefix(".").unwrap_or(named)) || named.ends_with(file)
        })
    }

    fn matches(&self, finding: &Finding, place: &Span) -> bool {
        self.kind == finding.kind
            && self.covers(&place.file)
            && self.line.is_none_or(|line| line == place.line)
            && (self.variable.is_none() || self.variable == finding.variable)
    }
}

impl Recording {
    pub(super) fn silences(&self, finding: &Finding) -> bool {
        let region = finding.region.and_then(|region| self.regions.get(region));
        [&finding.span].into_iter().chain(region.map(|region| &region.span)).any(|place| {
            self.ignores.iter().any(|ignore| ignore.matches(finding, place))
                || self.sources.get(&place.file).is_some_and(|text| {
                    comment_lines(text, place.line).any(|line| ignores_kind(line, finding.kind))
                })
        })
    }
}

/// The lines on which a comment applies to `line`: that line with its continuations, and the line
/// before it unless that has code.
fn comment_lines(text: &str, line: u32) -> impl Iterator<Item = &str> {
    let index = (line as usize).saturating_sub(1);
    let before = index.checked_sub(1).and_then(|index| text.lines().nth(index));
    let is_comment = |line: &&str| {
        let is_card =
            line.strip_prefix(['c', 'C']).is_some_and(|it| it.trim_start().starts_with(MARKER));
        let starts = ["//", "/*", "* ", "#", "! ", "!$", "!accscope", MARKER];
        is_card || starts.iter().any(|start| line.trim_start().starts_with(start))
    };
    let is_continued =
        |line: &&str| line.ends_with('\\') || (line.ends_with('&') && !line.ends_with("&&"));
    let continued = text.lines().skip(index).take_while(is_continued).count();
    before.filter(is_comment).into_iter().chain(text.lines().skip(index).take(continued + 1))
}

/// Whether a line has a comment such as `accscope: ignore race, leak` that names `kind`. A reason
/// may follow the list.
fn ignores_kind(line: &str, kind: Kind) -> bool {
    let list =
        line.split_once(MARKER).and_then(|(_, rest)| rest.trim_start().strip_prefix("ignore "));
    let is_name = |c: char| c.is_ascii_lowercase() || c == '-';
    for item in list.into_iter().flat_map(|list| list.split(',')).map(str::trim) {
        let reason = item.trim_start_matches(is_name);
        if item.strip_suffix(reason) == Some(kind.name()) {
            return true;
        } else if !reason.is_empty() {
            break;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_silenced(text: &str, line: u32) -> bool {
        comment_lines(text, line).any(|line| ignores_kind(line, Kind::Race))
    }

    #[test]
    fn a_comment_names_whole_kinds_before_its_reason() {
        assert!(is_silenced("x++; // accscope: ignore race", 1));
        assert!(is_silenced("x++; /* accscope: ignore leak, race*/", 1));
        assert!(is_silenced("x++; // accscope: ignore race (any writer will do)", 1));
        assert!(!is_silenced("x++; // accscope: ignore leak (no, race is wrong, race)", 1));
        assert!(!is_silenced("x++; // accscope: ignore races", 1));
    }

    #[test]
    fn a_comment_reaches_the_next_line_only_from_a_line_without_a_statement() {
        assert!(is_silenced("  // accscope: ignore race\r\nx++;", 2));
        assert!(!is_silenced("// accscope: ignore race\n\nx++;", 3));
        assert!(!is_silenced("y++; // accscope: ignore race\nx++;", 2));
        assert!(is_silenced("#pragma acc parallel \\\n loop // accscope: ignore race", 1));
        assert!(is_silenced("  ! accscope: ignore race\nx = 1", 2));
        assert!(is_silenced("C accscope: ignore race\n      X = 1", 2));
        assert!(!is_silenced("c = 1 ! accscope: ignore race\nx = 1", 2));
        assert!(is_silenced("!$acc parallel &\n!$acc loop ! accscope: ignore race", 1));
    }
}
