//! What the C preprocessor leaves undone in Fortran: `include` lines, nvfortran's `!@acc`, and the
//! [calls](attach) that stand for directives.

mod attach;

use std::sync::Arc;

use super::settings::{Form, Settings};
use crate::base::limits::SOURCE;
use crate::base::source::{BOM, Diagnostic, Span};
use crate::compiler::lang::SourceFile;
use crate::compiler::lang::line_markers::{LineMap, quoted};

/// Follows a comment character, to mark code that is compiled only with OpenACC.
const SENTINEL: &[u8] = b"@acc";
/// How the C preprocessor's directives begin.
const CPP_DIRECTIVES: [&str; 9] =
    ["if", "elif", "else", "endif", "define", "undef", "include", "error", "warning"];
const MAX_INCLUDE_DEPTH: usize = 100;

/// The file that an `include` line names.
pub struct Included {
    pub name: String,
    pub bytes: Vec<u8>,
    /// It belongs to a compiler or a library, and not to the user's program.
    pub is_system: bool,
}

/// Finds and reads a file by its name in the `include` line at a span.
pub type Opener<'a> = &'a dyn Fn(&str, &Span) -> Result<Included, Diagnostic>;

/// A file's bytes under the line marker that names it.
pub fn marked(name: &str, bytes: &[u8], is_system: bool) -> Vec<u8> {
    [marker(name, 1, is_system).as_bytes(), bytes.strip_prefix(BOM).unwrap_or(bytes)].concat()
}

fn marker(name: &str, line: u32, is_system: bool) -> String {
    format!("# {line} {}{}\n", quoted(name), if is_system { " 3" } else { "" })
}

/// The file with its directives for the C preprocessor moved to column 1, if any is not there.
/// nvfortran takes them anywhere, and gfortran does not.
pub fn unindented(file: SourceFile, bytes: &[u8]) -> Option<Vec<u8>> {
    let is_fixed = Settings::of(file).form == Form::Fixed;
    let moved = bytes.split_inclusive(|&byte| byte == b'\n').flat_map(|line| {
        let text = line.trim_ascii_start();
        let is_continuation = is_fixed && line.len() - text.len() == 5;
        let is_directive = text.strip_prefix(b"#").is_some_and(|rest| {
            CPP_DIRECTIVES.iter().any(|word| rest.trim_ascii_start().starts_with(word.as_bytes()))
        });
        if is_directive && !is_continuation { text } else { line }
    });
    Some(moved.copied().collect::<Vec<_>>()).filter(|moved| moved != bytes)
}

/// Puts each included file in its line's place, and makes code of the lines that `!@acc` marks.
/// `text` must start with a line marker.
pub fn expand(file: SourceFile, text: &[u8], open: Opener) -> Result<Vec<u8>, Diagnostic> {
    let settings = Settings::of(file);
    let mut expander = Expander { settings, open, includers: Vec::new(), output: Vec::new() };
    expander.append(text)?;
    attach::as_directives(expander.output, &settings)
}

struct Expander<'a> {
    settings: Settings,
    open: Opener<'a>,
    /// The files whose `include` lines are being expanded.
    includers: Vec<Arc<str>>,
    output: Vec<u8>,
}

impl Expander<'_> {
    fn append(&mut self, text: &[u8]) -> Result<(), Diagnostic> {
        let (map, mut offset) = (LineMap::new(text), 0);
        for written in text.split_inclusive(|&byte| byte == b'\n') {
            let line = without_sentinel(written, self.settings.form);
            match included_name(&line, &self.settings) {
                Some(name) => {
                    self.include(&name, map.span(offset), map.in_system_header(offset))?
                }
                None => self.output.extend(line),
            }
            offset += written.len();
        }
        if !self.output.ends_with(b"\n") {
            self.output.push(b'\n');
        }
        Ok(())
    }

    fn include(&mut self, name: &str, span: Span, is_in_system: bool) -> Result<(), Diagnostic> {
        let included = (self.open)(name, &span)?;
        self.includers.push(span.file.clone());
        let is_cycle = self.includers.iter().any(|includer| **includer == included.name);
        if is_cycle || self.includers.len() > MAX_INCLUDE_DEPTH {
            return Err(Diagnostic::at(span, format!("`{name}` includes itself")));
        }
        if (self.output.len() + included.bytes.len()) as u64 > SOURCE {
            let message =
                format!("with `{name}`, the file is over the limit of {} MiB", SOURCE >> 20);
            return Err(Diagnostic::at(span, message));
        }
        self.append(&marked(&included.name, &included.bytes, included.is_system))?;
        self.includers.pop();
        self.output.extend(marker(&span.file, span.line.saturating_add(1), is_in_system).bytes());
        Ok(())
    }
}

fn without_sentinel(written: &[u8], form: Form) -> Vec<u8> {
    let (start, comment_characters): (usize, &[u8]) = match form {
        Form::Free => (written.len() - written.trim_ascii_start().len(), b"!"),
        Form::Fixed => (0, b"!cC*"),
    };
    let (mut line, end) = (written.to_vec(), start + 1 + SENTINEL.len());
    if let Some([first, word @ ..]) = written.get(start..end)
        && comment_characters.contains(first)
        && word.eq_ignore_ascii_case(SENTINEL)
        && (form == Form::Fixed || !written.get(end).is_some_and(u8::is_ascii_alphanumeric))
    {
        line[start..end].fill(b' ');
    }
    line
}

/// The name in a line such as `include 'sizes.h' ! limits`.
fn included_name(mut line: &[u8], settings: &Settings) -> Option<String> {
    let is_fixed = settings.form == Form::Fixed;
    line = if is_fixed { &line[..line.len().min(settings.line_length)] } else { line.trim_ascii() };
    line = match line {
        [b'!', b'$', b' ' | b'\t', rest @ ..] if settings.has_openmp => rest,
        [b'c' | b'C' | b'*', b'$', b' ', rest @ ..] if settings.has_openmp && is_fixed => rest,
        _ => line,
    };
    for letter in b"include" {
        let (first, rest) = if is_fixed { line.trim_ascii_start() } else { line }.split_first()?;
        line = first.eq_ignore_ascii_case(letter).then_some(rest)?;
    }
    let [quote @ (b'\'' | b'"'), rest @ ..] = line.trim_ascii_start() else { return None };
    let (name, after) = rest.split_at(rest.iter().position(|byte| byte == quote)?);
    matches!(after[1..].trim_ascii(), [] | [b'!', ..]).then(|| String::from_utf8_lossy(name).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Expands the first of `files`, which are names with their texts.
    fn expanded(files: &[(&str, &str)]) -> Result<String, String> {
        let open = |wanted: &str, _: &Span| {
            let (name, text) = files.iter().find(|(name, _)| *name == wanted).unwrap();
            Ok(Included { name: name.to_string(), bytes: text.as_bytes().into(), is_system: false })
        };
        let (name, text) = files[0];
        let file = SourceFile { path: name.as_ref(), flags: &[] };
        match expand(file, &marked(name, text.as_bytes(), false), &open) {
            Ok(text) => Ok(String::from_utf8(text).unwrap()),
            Err(error) => Err(format!("{}: {}", error.span.unwrap(), error.message)),
        }
    }

    #[test]
    fn included_lines_keep_their_places() {
        let main = "\u{feff}x = 1\r\n  INCLUDE \"b\" ! note\r\ninclude = 'b'\n";
        let text = expanded(&[("a.f90", main), ("b", "include'c'\ny = 2"), ("c", "")]);
        let expected = "# 1 \"a.f90\"\nx = 1\r\n# 1 \"b\"\n# 1 \"c\"\n# 2 \"b\"\ny = 2\n\
                        # 3 \"a.f90\"\ninclude = 'b'\n";
        assert_eq!(text.unwrap(), expected);
    }

    #[test]
    fn fixed_form_ignores_blanks_and_the_last_columns() {
        let main = format!("{:72}00000010\nc     include 'b'\n", "      in clude 'b'");
        let text = expanded(&[("a.f", &main), ("b", "")]);
        assert_eq!(text.unwrap(), "# 1 \"a.f\"\n# 1 \"b\"\n# 2 \"a.f\"\nc     include 'b'\n");
    }

    #[test]
    fn only_directives_are_unindented() {
        let moved = |name: &str, text: &str| {
            unindented(SourceFile { path: name.as_ref(), flags: &[] }, text.as_bytes())
        };
        assert_eq!(moved("a.F90", "\t # ifdef A\n\n x = 1\n").unwrap(), b"# ifdef A\n\n x = 1\n");
        assert_eq!(moved("a.F", "#if A\n      x =\n     #iffy\n"), None);
    }

    #[test]
    fn a_cycle_is_an_error_at_its_line() {
        let text = expanded(&[("a.f90", "include 'b'"), ("b", "\ninclude 'a.f90'")]);
        assert_eq!(text.unwrap_err(), "b:2: `a.f90` includes itself");
    }

    #[test]
    fn the_conditional_sentinel_becomes_blanks() {
        let free = expanded(&[("a.f90", " !@ACC use openacc\n!@account\n")]);
        assert_eq!(free.unwrap(), "# 1 \"a.f90\"\n       use openacc\n!@account\n");
        let fixed = expanded(&[("a.f", "c@acc x = 1\n*@acc+ + 2\n")]);
        assert_eq!(fixed.unwrap(), "# 1 \"a.f\"\n      x = 1\n     + + 2\n");
    }
}
