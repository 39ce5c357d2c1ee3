//! The command line.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::remote::Devices;
use super::settings::Settings;
use crate::build::rebuild::BuildCommand;
use crate::build::{Flags, Target};
use crate::check::{self, Tolerances};
use crate::device::Choice;
use crate::link::Address;
use crate::session::{Checks, Options, Output, Place, launch_range};
use crate::source::Diagnostic;

/// The mebibytes of launches' inputs that a debugger keeps, unless it is told otherwise.
pub const SNAPSHOTS: u64 = 1024;

const TARGET_HELP: &str =
    "Compiler flags (-I, -D, -U, -O, -std=, -L, -l, -f..., -m...) may stand among the files.";

/// Finds where an OpenACC or OpenCL program goes wrong on the GPU. With no verb, shows the check on screen.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, arg_required_else_help = true, after_help = TARGET_HELP)]
pub struct CommandLine {
    #[command(subcommand)]
    pub verb: Option<Verb>,
    #[command(flatten)]
    pub program: Program,
    #[command(flatten)]
    pub comparison: Comparison,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Run the program on the device; its input, output and exit status pass through
    #[command(after_help = TARGET_HELP)]
    Run(Program),
    /// Compare each launch with the CPU, and report what differs
    #[command(after_help = TARGET_HELP)]
    Check {
        #[command(flatten)]
        program: Program,
        #[command(flatten)]
        comparison: Comparison,
        #[arg(long, value_enum, default_value = "text")]
        format: Format,
        /// Also write a recording, which opens anywhere, with the traces of the findings
        #[arg(long, value_name = "FILE")]
        record: Option<PathBuf>,
    },
    /// Check, and write into the source each edit that another run shows to be a cure
    #[command(after_help = TARGET_HELP)]
    Fix {
        #[command(flatten)]
        program: Program,
        /// Print the edits as a patch, and change nothing
        #[arg(long)]
        diff: bool,
        #[arg(long, value_enum, default_value = "text")]
        format: Format,
        #[command(flatten)]
        comparison: Comparison,
    },
    /// Step through kernels, forward and backward, beside the CPU
    #[command(after_help = TARGET_HELP)]
    Debug(super::debug::Arguments),
    /// Time regions and transfers, and give advice
    #[command(after_help = TARGET_HELP)]
    Profile(super::profile::Arguments),
    /// Search for faster clauses
    #[command(after_help = TARGET_HELP)]
    Tune(super::tune::Arguments),
    /// Stand in for the C compiler, as in: make CC="accscope cc"
    Cc {
        /// The compiler beneath, such as mpicc, if it is not cc; then its arguments
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
    /// Offer this machine's device on standard input and output
    Serve {
        /// auto, emulator, cuda or cuda:N, for a client that names none
        #[arg(long, default_value = "auto")]
        device: Choice,
        /// Offer the emulator with made-up times, at least this long for each timed launch
        #[arg(long, value_name = "MILLISECONDS", hide = true)]
        simulate: Option<u32>,
    },
    /// Copy this accscope to another machine, where --device ssh://HOST finds it
    Install {
        #[arg(value_name = "ssh://[USER@]HOST[:PORT]")]
        machine: Devices,
    },
    /// Say what a kind of finding means, with a faulty and a mended example
    Explain {
        /// As in `error[race]`; with none, the kinds are listed
        kind: Option<String>,
    },
    /// Show which compiler, driver and libraries were found, and how to get what is missing
    Doctor {
        #[arg(long, value_enum, default_value = "text")]
        format: TextOrJson,
    },
    /// Print the script that completes accscope's words in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, as in: accscope manual | man -l -
    Manual,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

#[derive(Args)]
pub struct Program {
    /// The program's C files, its executable, or a recording
    #[arg(required = true, value_name = "TARGET")]
    pub files: Vec<PathBuf>,
    /// The program's own arguments
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
    /// auto, emulator, cuda[:N], ssh://[USER@]HOST[:PORT][/DEVICE], slurm[:SRUN OPTIONS],
    /// exec:COMMAND, or a name from accscope.toml; may be repeated
    #[arg(long, default_value = "auto", env = "ACCSCOPE_DEVICE")]
    device: Vec<Devices>,
    /// End the program after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Shuffle the emulator's threads in another way
    #[arg(long, default_value = "1", value_name = "N")]
    seed: u64,
    /// The command that builds the program, for when its sources have changed
    #[arg(long, value_name = "COMMAND")]
    pub build: Option<String>,
    /// Read this file instead of the nearest accscope.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    ranks: super::ranks::Arguments,
}

#[derive(Args)]
#[command(next_help_heading = "Comparison")]
pub struct Comparison {
    /// Check only the region at this line; may be repeated
    #[arg(long, value_name = "[FILE:]LINE")]
    region: Vec<Place>,
    /// Check only these launches of each region, as in 1-3,50,100-
    #[arg(long, value_name = "RANGES", value_delimiter = ',', value_parser = launch_range)]
    launches: Vec<RangeInclusive<u64>>,
    /// Accept this much difference in a variable, in `float` or `double`, or in all
    #[arg(long, value_name = "[NAME:]abs=X,rel=X,ulps=N")]
    tolerance: Vec<Tolerances>,
    /// Whose values the program goes on with after a mismatch
    #[arg(long, value_enum, default_value = "device", value_name = "SIDE")]
    continue_from: Side,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Side {
    Device,
    Cpu,
}

fn seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Program {
    pub fn title(&self) -> String {
        self.files[0].file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// For the verbs that want nothing of the settings but the build command.
    pub fn approve_config(&self) -> Result<(), Diagnostic> {
        self.config.iter().try_for_each(|named| Settings::load(Some(named)).map(drop))
    }

    pub fn options(self, flags: Vec<OsString>, checks: Option<Checks>, output: Output) -> Options {
        let target = Target {
            files: self.files,
            flags: Flags(flags),
            arguments: self.arguments,
            build: self
                .build
                .map(|text| BuildCommand { text, folder: ".".into() })
                .or_else(|| Settings::build_command(self.config)),
            launcher: self.ranks.launcher.unwrap_or_default().0,
            ..Target::default()
        };
        Options {
            seed: self.seed,
            checks,
            time_limit: self.timeout,
            rank: self.ranks.rank,
            ..plain_run(
                target.with_operands(),
                self.device.into_iter().flat_map(|own| own.0).collect(),
                output,
            )
        }
    }
}

pub fn plain_run(target: Target, devices: Vec<Address>, output: Output) -> Options {
    Options {
        target,
        devices,
        seed: 1,
        checks: None,
        profile: false,
        tune: None,
        snapshots: SNAPSHOTS << 20,
        time_limit: None,
        output,
        rank: 0,
    }
}

impl Comparison {
    pub fn checks(self, program: &Program) -> Result<Checks, Diagnostic> {
        let settings = Settings::load(program.config.as_deref())?;
        let mut tolerances = settings.tolerance;
        self.tolerance.into_iter().for_each(|flag| tolerances.merge(flag));
        let options =
            check::Options { tolerances, continue_from_cpu: self.continue_from == Side::Cpu };
        let ignores = settings.ignore.into_iter().map(Into::into).collect();
        Ok(Checks { regions: self.region, launches: self.launches, options, ignores })
    }
}
