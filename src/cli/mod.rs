//! The verbs. Each turns its arguments into a session, and the session's recording into output and
//! an exit status.

mod arguments;
mod batch;
mod doctor;
mod settings;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::sync::Arc;

use clap::Parser;

use self::arguments::{CommandLine, Comparison, Format, Program, Verb};
use self::batch::{print, refusal, report};
use crate::session::{Output, Session, extract_flags};
use crate::source::Diagnostic;
use crate::tui;

/// Returns the exit status.
pub fn main() -> u8 {
    let (flags, rest) = extract_flags(std::env::args_os());
    let command_line = CommandLine::parse_from(rest);
    match command_line.verb {
        Some(Verb::Run(program)) => batch::run(program.options(flags, None, Output::Inherit)),
        Some(Verb::Check { program, comparison, format }) => {
            let output = if format == Format::Text { Output::Inherit } else { Output::Stderr };
            match comparison.checks() {
                Ok(checks) => batch::check(program.options(flags, Some(checks), output), format),
                Err(error) => report(&refusal(error), format),
            }
        }
        Some(Verb::Doctor { format }) => {
            let (text, works) = doctor::doctor(format);
            print(std::io::stdout(), &text);
            if works { 0 } else { 2 }
        }
        None => on_screen(command_line.program, command_line.comparison, flags)
            .unwrap_or_else(|error| report(&refusal(error), Format::Text)),
    }
}

fn on_screen(
    program: Program,
    comparison: Comparison,
    flags: Vec<OsString>,
) -> Result<u8, Diagnostic> {
    if let Some(missing) = program.files.iter().find(|file| !file.exists()) {
        let error = Diagnostic::new(format!("{} is neither a verb nor a file", missing.display()));
        return Err(error.help("`accscope --help` lists the verbs"));
    }
    if !std::io::stdout().is_terminal() {
        return Err(Diagnostic::new("the interactive view needs a terminal")
            .help("`accscope check` prints the same findings"));
    }
    let title = program.files[0].file_name().unwrap_or_default().to_string_lossy().into_owned();
    let options = program.options(flags, Some(comparison.checks()?), Output::Capture);
    Ok(tui::run(&title, &|| Session::start(options.clone(), Arc::default()))?.exit_status())
}
