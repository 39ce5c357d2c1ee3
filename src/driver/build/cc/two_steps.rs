//! Fortran that is preprocessed by one command and compiled by another, as under CMake with Ninja.
//!
//! The second command names neither the user's file nor its macros, and an edit of that file must be
//! preprocessed with them. So the first command leaves them in a comment at the end of its output.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;

use anyhow::{Context, Result};

use super::CompilerWrapper;
use super::arguments::InputKind;
use crate::driver::build::compile_command::CompileCommand;
use crate::driver::build::flags::starts_with_any;

const NOTE: &[u8] = b"! accscope preprocessed ";
const PREPROCESSED: &str = "-fpreprocessed";

impl CompilerWrapper {
    /// Adds the comment to the file that the compiler has preprocessed Fortran into, if it has.
    pub(super) fn note_origin(&self) -> Result<()> {
        let invocation = &self.invocation;
        let (Some(output), [input]) =
            (&invocation.output, &invocation.inputs().collect::<Vec<_>>()[..])
        else {
            return Ok(());
        };
        let macros = invocation.flags().filter(|flag| starts_with_any(flag, &["-D", "-U"]));
        let words = [input.path.as_os_str()].into_iter().chain(macros.map(OsString::as_os_str));
        let words = shlex::bytes::try_join(words.map(|word| word.as_encoded_bytes()))?;
        let is_text =
            invocation.stage_flags == ["-E"] && !invocation.flags().any(|flag| flag == "-P");
        let is_fortran = input.is_translated() && input.kind() == InputKind::Fortran;
        if !is_text || !is_fortran || !output.is_file() || words.contains(&b'\n') {
            return Ok(());
        }
        let file = std::fs::File::options().append(true).open(output);
        file.and_then(|mut file| file.write_all(&[NOTE, &words, b"\n"].concat()))
            .with_context(|| format!("cannot write {}", output.display()))
    }
}

/// If `command` compiles the output of a first step: the one command that does as both, and that
/// output without its comment.
pub fn joined(command: &CompileCommand) -> Option<(CompileCommand, Vec<u8>)> {
    command.flags.iter().find(|flag| *flag == PREPROCESSED)?;
    let mut text = std::fs::read(&command.file).ok()?;
    let last_line = text.trim_ascii_end().iter().rposition(|&byte| byte == b'\n')? + 1;
    let words = shlex::bytes::split(text.split_off(last_line).strip_prefix(NOTE)?)?;
    let mut words = words.into_iter().map(OsString::from_vec);
    let mut whole = CompileCommand { file: words.next()?.into(), ..command.clone() };
    whole.flags.0.retain(|flag| flag != PREPROCESSED);
    whole.flags.0.extend(words.chain(["-cpp".into()]));
    whole.is_fortran().then_some((whole, text))
}
