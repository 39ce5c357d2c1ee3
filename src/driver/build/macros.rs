//! Expands the program's macros in expressions that the user types.

use super::compile_command::{CompileCommand, scratch_file};
use super::{Target, work_folder};
use crate::base::toolchain::output;

impl Target {
    /// `text` as it would be preprocessed at the end of the first file where that changes it.
    pub fn expand(&self, text: &str) -> String {
        let mut expansions =
            self.compile_commands().into_iter().filter_map(|command| expand(&command, text));
        expansions.find(|expansion| expansion != text).unwrap_or(text.to_owned())
    }
}

fn expand(command: &CompileCommand, text: &str) -> Option<String> {
    // Finds the text in the output, and keeps it from being read as a directive.
    const MARK: &str = "accscope_expression";
    let line = format!("{MARK} {}\n", text.replace(['\n', '\r'], " "));
    let output = if command.is_fortran() {
        after_file(command, &line)
    } else {
        with_macros(command, &line)
    }?;
    Some(String::from_utf8_lossy(&output).split_once(MARK)?.1.trim().replace('\n', " "))
}

/// Preprocesses `line` after the whole file, since gfortran has no `-imacros`.
fn after_file(command: &CompileCommand, line: &str) -> Option<Vec<u8>> {
    let file =
        std::fs::read(command.resolve(&command.file)).ok().filter(|_| command.has_macros())?;
    let text = [&file[..], b"\n", line.as_bytes()].concat();
    command.preprocess(Some(&text), work_folder().ok()?.path()).ok()
}

fn with_macros(command: &CompileCommand, line: &str) -> Option<Vec<u8>> {
    let input = scratch_file(line.as_bytes(), ".c").ok()?;
    let mut preprocessor = command.preprocessor().ok()?;
    output(preprocessor.args(["-P", "-imacros"]).arg(&command.file).arg(input.path())).ok()
}
