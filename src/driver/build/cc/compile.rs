//! Compiles one C or C++ file to an object for `accscope cc`.
//!
//! Warnings and errors come from the file as the user wrote it, since preprocessed text has lost the
//! macros and comments that excuse some. A file with no directives is compiled as it is.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Context;

use super::WITHOUT_OPENMP;
use super::arguments::{Input, InputKind, Invocation, Stage};
use super::{CompilerWrapper, Result, run, succeeded};
use crate::compiler::directive::selection::has_target_directives;
use crate::compiler::lang::line_markers::quoted;
use crate::compiler::lang::{Answers, Unit, cxx};
use crate::driver::build::Flags;
use crate::driver::build::compile_command::{CompileCommand, scratch_file};
use crate::driver::build::fortran::Interfaces;
use crate::driver::build::record::{CompiledFile, Record};

/// The underlying compiler does not see that a clause uses a variable, or gives it a value.
const SUPPRESSED_WARNINGS: [&str; 6] = [
    "-Wno-unknown-pragmas",
    "-Wno-unused-variable",
    "-Wno-unused-parameter",
    "-Wno-unused-but-set-variable",
    "-Wno-unused-function",
    "-Wno-uninitialized",
];

impl CompilerWrapper {
    pub(super) fn compile(&self, input: &Input, stage: Stage, product: &Path) -> Result<()> {
        if input.kind() == InputKind::Fortran {
            return self.compile_fortran(input, stage, product);
        }
        let mut flags = Flags(self.invocation.flags_before_linking().cloned().collect());
        if input.is_cxx(self.is_cxx) && !cxx::has_extension(&input.path) {
            flags.0.push(cxx::LANGUAGE_FLAG.into());
        }
        let compile_command = CompileCommand {
            folder: Some(std::env::current_dir().context("cannot tell the current folder")?),
            file: input.path.clone(),
            compiler: self.compiler.clone(),
            flags: if self.compiler.is_fortran() { flags.for_c() } else { flags },
        };
        let toolchain = compile_command.toolchain();
        let mut preprocessor = compile_command.preprocessor()?;
        preprocessor
            .args(self.dependency_flags(input))
            .arg(toolchain.language_flag)
            .arg(&input.path);
        let output = preprocessor.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
        let output = output.context("cannot run the C compiler")?;
        succeeded(output.status)?;
        let source = compile_command.parse(output.stdout)?;

        // Standard input can be read only once.
        let piped = (input.path == Path::new("-"))
            .then(|| scratch_file(source.text(), toolchain.preprocessed_suffix))
            .transpose()?;
        let as_written = || -> Result<Command> {
            let mut command = self.command()?;
            command.args(compile_command.flags.iter()).arg(toolchain.language_flag);
            command.arg(piped.as_ref().map_or(&*input.path, |copy| copy.path()));
            Ok(command)
        };
        let mut answers = Answers::new();
        let unit = compile_command.unit(&*source, false, &mut answers, &Interfaces::new());
        if stage == Stage::Syntax
            || unit.as_ref().is_ok_and(|(_, host)| host.is_rewritten)
            || unit.is_err()
        {
            let hides_openmp =
                compile_command.flags.has_openmp() && has_target_directives(source.text());
            let mut check = as_written()?;
            check.args(WITHOUT_OPENMP.iter().filter(|_| hides_openmp));
            run(check.arg("-fsyntax-only").args(SUPPRESSED_WARNINGS))?;
        }
        let (Unit { key, .. }, host) = unit?;
        if source.has_directives() {
            compile_command.flags.check_supported().map_err(|error| vec![error])?;
        }
        if stage == Stage::Syntax {
            return Ok(());
        }

        let host = host.is_rewritten.then_some(host.text);
        let file = CompiledFile::new(compile_command.clone(), source.text(), key);
        let record = Record::File(CompiledFile { answers, ..file });
        let lines: Vec<String> =
            record.assembly()?.iter().map(|line| quoted(&format!("{line}\n"))).collect();
        let record = format!("\n__asm__({});\n", lines.join("\n"));
        let (scratch, mut command);
        match host {
            Some(host) => {
                scratch = scratch_file(
                    &[&host, record.as_bytes()].concat(),
                    toolchain.preprocessed_suffix,
                )?;
                command = self.compiler.command();
                command.args(compile_command.flags.for_compiling()).arg("-w").arg(scratch.path());
                command.args(compile_command.added_flags(false).split_whitespace());
            }
            None => {
                scratch =
                    scratch_file(format!("#pragma GCC system_header{record}").as_bytes(), ".h")?;
                command = as_written()?;
                command.arg("-include").arg(scratch.path());
            }
        }
        run(command.arg(if stage == Stage::Assembly { "-S" } else { "-c" }).arg("-o").arg(product))
    }

    /// A preprocessor that writes to a pipe must be told the names that it would take from `-o`.
    pub(super) fn dependency_flags(&self, input: &Input) -> Vec<OsString> {
        let Invocation { dependencies, output, .. } = &self.invocation;
        let given = Flags(dependencies.clone());
        let target = output.clone().unwrap_or(input.product("o"));
        let mut flags = dependencies.clone();
        if given.has("-MD") || given.has("-MMD") {
            if !given.has("-MF") {
                flags.extend(["-MF".into(), target.with_extension("d").into()]);
            }
            if !given.has("-MT") && !given.has("-MQ") {
                flags.extend(["-MQ".into(), target.into()]);
            }
        }
        flags
    }
}
