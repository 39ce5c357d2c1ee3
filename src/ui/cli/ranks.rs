//! Launchers on the command line, and accscope under a launcher.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use super::arguments::Format;
use super::batch::{interruption, print, refusal, report};
use super::subcommands::Subcommand;
use crate::base::source::Diagnostic;
use crate::compiler::lang::is_source_file;
use crate::driver::session::ranks::{self, Rendezvous};

/// The launchers that need no `--launcher`. Their names may go on after a dot, as in `mpirun.mpich`.
const LAUNCHERS: [&str; 7] = ["mpirun", "mpiexec", "srun", "orterun", "prterun", "aprun", "jsrun"];

fn is_launcher(word: &OsStr) -> bool {
    let name = Path::new(word).file_prefix().and_then(OsStr::to_str);
    name.is_some_and(|name| LAUNCHERS.contains(&name)) && !is_source(word)
}

fn is_source(word: &OsStr) -> bool {
    let extension = Path::new(word).extension().and_then(OsStr::to_str);
    is_source_file(word.as_ref()) || matches!(extension, Some("o" | "a"))
}

/// Whether a word names an ELF file. A script does not count, so one that wraps each rank stays with the launcher.
fn is_executable(word: &OsStr) -> bool {
    let mut start = [0; 4];
    Path::new(word).is_file()
        && File::open(word).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"\x7fELF"
}

/// Turns `check mpirun -n 4 ./halo 100` into `check --launcher='mpirun -n 4' ./halo -- 100`, before
/// anything takes the launcher's flags for its own.
pub fn expand_launcher(mut line: Vec<OsString>) -> Result<Vec<OsString>, Diagnostic> {
    let is_program = |word: &OsString| is_source(word) || is_executable(word);
    let is_value = |at: usize| line[at - 1] == "--launcher";
    let first = (1..line.len())
        .find(|&at| is_launcher(&line[at]) && !is_value(at) || is_program(&line[at]));
    let Some(start) = first.filter(|&at| is_launcher(&line[at]) && line[1] != "cc") else {
        return Ok(line);
    };
    let Some(length) = line[start + 1..].iter().position(is_program) else {
        let error = format!("no source file or executable follows `{}`", line[start].display());
        return Err(Diagnostic::new(error).help("name the program by its path, as in ./halo"));
    };
    let mut program = line.split_off(start + 1 + length);
    let launcher = line.split_off(start);
    if program.iter().take_while(|word| *word != "--").any(|word| word == ":") {
        return Err(Diagnostic::new("all ranks must run one program, so `:` is not supported"));
    }
    if !is_source(&program[0]) && program.get(1).is_some_and(|next| next != "--") {
        program.insert(1, "--".into());
    }
    let command = shlex::bytes::try_join(launcher.iter().map(|word| word.as_encoded_bytes()));
    let command = command.expect("no argument holds a null byte");
    line.pop_if(|last| last == "--");
    line.push(OsString::from_vec([&b"--launcher="[..], &command].concat()));
    line.extend(program);
    Ok(line)
}

/// The exit status, if this process was started as a rank's agent.
pub fn as_agent(line: &[OsString]) -> Option<u8> {
    let [_, subcommand, folder] = line else { return None };
    (subcommand == ranks::SUBCOMMAND)
        .then(|| status(ranks::serve(folder.as_ref(), &interruption())))
}

fn status(result: anyhow::Result<()>) -> u8 {
    result.map_or_else(|error| report(&refusal(error.into()), Format::Text), |()| 0)
}

/// If a launcher has started accscope as several ranks, makes one run of them. The first rank goes
/// on with the subcommand, and must keep what it is given until it has printed its report.
pub fn gather(subcommand: Option<&Subcommand>) -> ControlFlow<u8, Option<ranks::RendezvousHost>> {
    let Some(rendezvous) = Rendezvous::of_this_process() else {
        return ControlFlow::Continue(None);
    };
    let result = match subcommand {
        Some(Subcommand::Check { .. } | Subcommand::Profile(_)) if rendezvous.rank == 0 => {
            match rendezvous.host(&interruption()) {
                Ok(host) => return ControlFlow::Continue(Some(host)),
                Err(error) => Err(error),
            }
        }
        Some(Subcommand::Check { .. } | Subcommand::Profile(_)) => match rendezvous
            .join(&interruption())
        {
            Ok(false) => {
                let rank = rendezvous.rank;
                let note = format!("accscope: rank {rank} has not met rank 0, and reports alone\n");
                print(std::io::stderr(), note);
                return ControlFlow::Continue(None);
            }
            result => result.map(drop),
        },
        // These run the program more than once.
        None | Some(Subcommand::Debug(_) | Subcommand::Fix { .. } | Subcommand::Tune(_))
            if rendezvous.rank == 0 =>
        {
            let error = Diagnostic::new("only `run`, `check` and `profile` work under a launcher");
            Err(error.help("put the launcher last, as in `accscope debug mpirun -n 4 ./a`").into())
        }
        None | Some(Subcommand::Debug(_) | Subcommand::Fix { .. } | Subcommand::Tune(_)) => Ok(()),
        _ => return ControlFlow::Continue(None),
    };
    ControlFlow::Break(status(result))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(line: &str) -> String {
        let words = expand_launcher(line.split(' ').map(Into::into).collect());
        words.map_or_else(
            |error| error.message,
            |words| words.join("|".as_ref()).display().to_string(),
        )
    }

    #[test]
    fn a_launcher_ends_at_the_first_c_file_or_executable() {
        assert_eq!(
            expanded("accscope check --seed 2 mpirun -f hosts -n 4 a.c -DN=3 -- in"),
            "accscope|check|--seed|2|--launcher=mpirun -f hosts -n 4|a.c|-DN=3|--|in"
        );
        assert_eq!(
            expanded("accscope -- /opt/mpiexec.hydra -n 2 /bin/sh -c ls"),
            "accscope|--launcher=/opt/mpiexec.hydra -n 2|/bin/sh|--|-c|ls"
        );
        assert_eq!(
            expanded("accscope check srun -n 4 nothing"),
            "no source file or executable follows `srun`"
        );
    }

    #[test]
    fn other_uses_of_a_launcher_s_name_are_left_alone() {
        for line in [
            "accscope run a.c -- mpirun b.c",
            "accscope run srun.c",
            "accscope run --launcher srun a.c",
        ] {
            assert_eq!(expanded(line), line.replace(' ', "|"));
        }
    }
}
