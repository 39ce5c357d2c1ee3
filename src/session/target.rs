//! What the user asks to be run: C files, with a compiler's flags among them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;

/// Flags whose value may be the next argument.
const WITH_VALUE: [&str; 9] =
    ["-I", "-D", "-U", "-L", "-l", "-include", "-isystem", "-iquote", "-idirafter"];
/// How the other flags that go to the compiler begin.
const PREFIXES: [&str; 9] = ["-O", "-std=", "-f", "-m", "-W", "-w", "-g", "-pthread", "-ansi"];
/// Flags with which other compilers turn OpenACC on.
const IGNORED: [&str; 6] = ["-fopenacc", "-foffload", "-acc", "-gpu=", "-ta=", "-Minfo"];
/// Flags that change what types and constants mean, so that host and kernels would disagree.
const REFUSED: [&str; 7] = [
    if std::ffi::c_char::MIN == 0 { "-fsigned-char" } else { "-funsigned-char" },
    "-funsigned-bitfields",
    "-fshort-enums",
    "-fpack-struct",
    "-fsingle-precision-constant",
    "-m32",
    "-mlong-double-",
];

#[derive(Clone, Debug, Default)]
pub struct Target {
    /// Sources, and any objects and libraries to link with them.
    pub files: Vec<PathBuf>,
    pub flags: Vec<OsString>,
    /// For the program itself.
    pub arguments: Vec<OsString>,
    /// Contents to build in place of those that some of the files have.
    pub overlay: BTreeMap<Arc<str>, Vec<u8>>,
}

fn starts_with_any(argument: &OsStr, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| argument.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// Takes the compiler's flags out of a command line, up to any `--`. Each becomes one word.
pub fn extract_flags(
    command_line: impl IntoIterator<Item = OsString>,
) -> (Vec<OsString>, Vec<OsString>) {
    let (mut flags, mut rest) = (Vec::new(), Vec::new());
    let mut arguments = command_line.into_iter();
    while let Some(mut argument) = arguments.next() {
        if argument == "--" {
            rest.push(argument);
            rest.extend(arguments.by_ref());
        } else if starts_with_any(&argument, &IGNORED) {
        } else if starts_with_any(&argument, &WITH_VALUE) || starts_with_any(&argument, &PREFIXES) {
            if WITH_VALUE.iter().any(|flag| argument == *flag) {
                argument.extend(arguments.next());
            }
            flags.push(argument);
        } else {
            rest.push(argument);
        }
    }
    (flags, rest)
}

impl Target {
    /// The first flag that kernels could not follow.
    pub fn refused_flag(&self) -> Option<&OsStr> {
        self.flags.iter().map(OsString::as_os_str).find(|flag| starts_with_any(flag, &REFUSED))
    }

    /// The flags for preprocessing.
    pub fn preprocessor_flags(&self) -> impl Iterator<Item = &OsStr> {
        self.flags.iter().map(OsString::as_os_str).filter(|flag| {
            !starts_with_any(flag, &["-L", "-l", "-W"]) || starts_with_any(flag, &["-Wp,"])
        })
    }

    /// The flags for compiling preprocessed text and linking it.
    pub fn compiler_flags(&self) -> impl Iterator<Item = &OsStr> {
        self.flags
            .iter()
            .map(OsString::as_os_str)
            .filter(|flag| !starts_with_any(flag, &["-I", "-D", "-U", "-i"]))
    }
}
