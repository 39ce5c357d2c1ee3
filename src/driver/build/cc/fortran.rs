//! Compiles one Fortran file to an object for `accscope fc`.
//!
//! The compiler runs in the user's folder with the user's flags, so it finds and writes module files
//! as it would by itself. Warnings and errors come from the text before the rewrite.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::Context;

use super::WITHOUT_OPENMP;
use super::arguments::{Input, Stage};
use super::{CompilerWrapper, Result, run, two_steps};
use crate::base::toolchain::Compiler;
use crate::compiler::directive::selection::has_target_directives;
use crate::compiler::lang::Answers;
use crate::compiler::lang::fortran::preprocess::marked;
use crate::compiler::lang::fortran::toolchain::checkable;
use crate::driver::build::compile_command::{CompileCommand, scratch_file};
use crate::driver::build::fortran::{Interfaces, REWRITTEN_FLAGS, constructors, module_flags};
use crate::driver::build::record::{CompiledFile, Record};
use crate::driver::build::{Flags, shim, work_folder};

/// The compiler does not see that a clause uses a name.
const SUPPRESSED_WARNINGS: [&str; 4] = [
    "-Wno-unused-variable",
    "-Wno-unused-dummy-argument",
    "-Wno-unused-parameter",
    "-Wno-unused-function",
];

impl CompilerWrapper {
    pub(super) fn compile_fortran(
        &self,
        input: &Input,
        stage: Stage,
        product: &Path,
    ) -> Result<()> {
        let (command, work) = (self.fortran_command(input)?, work_folder()?);
        self.list_dependencies(&command, input)?;
        let (text, command) = match two_steps::joined(&command) {
            Some((whole, text)) => (whole.expand_includes(&text)?, whole),
            None => (command.preprocess(None, work.path())?, command),
        };
        command.check_size(text.len() as u64)?;
        let compiler =
            |text: &[u8], is_rewritten| compiler(&command, text, is_rewritten, work.path());
        let check = || {
            let text = checkable(command.source_file(), &text);
            run(compiler(&text, false)?.arg("-fsyntax-only").args(SUPPRESSED_WARNINGS))
        };

        let source =
            command.parse(text.clone()).or_else(|errors| check().and(Err(errors.into())))?;
        let (mut used, made) = (Interfaces::new(), CompileCommand::provided_by(&*source));
        command.load_interfaces(&command.dependencies(&text), &mut used);
        let all = used.clone().into_iter().chain(made.clone()).collect();
        let mut answers = Answers::new();
        let translated = command.unit(&*source, false, &mut answers, &all);
        if stage == Stage::Syntax || !translated.as_ref().is_ok_and(|(_, host)| !host.is_rewritten)
        {
            check()?;
        }
        let (unit, host) = translated?;
        if source.has_directives() {
            command.flags.check_supported().map_err(|error| vec![error])?;
        }
        if stage != Stage::Syntax {
            let file = CompiledFile::new(command.clone(), &text, unit.key);
            let record = Record::File(CompiledFile { answers, interfaces: used.clone(), ..file });
            let assembly = [constructors(&host), record.assembly()?].concat().join("\n") + "\n";
            let mut compiler = compiler(&host.text, host.is_rewritten)?;
            compiler.args(REWRITTEN_FLAGS.iter().filter(|_| host.is_rewritten));
            compiler
                .args(command.added_flags(false).split_whitespace().filter(|_| host.is_rewritten));
            produce(compiler.arg("-fno-lto"), &assembly, stage, product)?;
        }
        Ok(command.save_interfaces(&made, &used)?)
    }

    fn fortran_command(&self, input: &Input) -> Result<CompileCommand> {
        let users = self.invocation.flags_before_linking().cloned();
        Ok(CompileCommand {
            folder: Some(std::env::current_dir().context("cannot tell the current folder")?),
            file: input.path.clone(),
            compiler: match self.compiler.is_fortran() {
                true => self.compiler.clone(),
                false => Compiler::find_fortran()?,
            },
            flags: Flags(input.stated_fortran_flags().into_iter().chain(users).collect())
                .for_fortran(),
        })
    }

    /// Writes the rules for make that flags such as `-MD` ask for. Only a compilation of the user's
    /// own file finds the modules among them.
    fn list_dependencies(&self, command: &CompileCommand, input: &Input) -> Result<()> {
        if self.invocation.dependencies.is_empty() {
            return Ok(());
        }
        let mut compiler = command.compiler.command();
        compiler.args(shim::openacc_flags()?).args(module_flags(&command.compiler)?);
        compiler.args(command.flags.iter()).args(self.dependency_flags(input));
        compiler.args(["-w", "-fsyntax-only"]).arg(&input.path);
        // Without OpenMP, the lines that start with `!$` are lost. So that is the second choice.
        let has_targets = std::fs::read(&input.path).is_ok_and(|text| has_target_directives(&text));
        if has_targets && compiler.output().is_ok_and(|it| it.status.success()) {
            return Ok(());
        }
        run(compiler.args(WITHOUT_OPENMP.iter().filter(|_| has_targets)))
    }
}

/// The command that compiles `text` in place of the user's file. The text goes to the folder `work`.
fn compiler(
    command: &CompileCommand,
    text: &[u8],
    is_rewritten: bool,
    work: &Path,
) -> Result<Command> {
    let name = format!("host{}", command.toolchain().preprocessed_suffix);
    // Under `-fpreprocessed`, the compiler takes the file's name and folder from the first line, and
    // damages the second unless that is a line marker too.
    let text = marked(&command.file.to_string_lossy(), text, false);
    std::fs::write(work.join(&name), text).context("cannot write to the temporary folder")?;
    let mut compiler = command.compiler.command();
    compiler.args(module_flags(&command.compiler)?).args(command.fortran_flags(is_rewritten));
    compiler.arg("-fpreprocessed").arg(work.join(name));
    Ok(compiler)
}

/// Runs `compiler`, so that its product also holds `assembly`.
fn produce(compiler: &mut Command, assembly: &str, stage: Stage, product: &Path) -> Result<()> {
    compiler.arg("-o").arg(product);
    if stage == Stage::Object {
        let added = scratch_file(assembly.as_bytes(), ".s")?;
        return run(compiler.args(["-c", "-Xassembler"]).arg(added.path()));
    }
    run(compiler.arg("-S"))?;
    let appended = match product == "-" {
        true => std::io::stdout().write_all(assembly.as_bytes()),
        false => (std::fs::File::options().append(true).open(product))
            .and_then(|mut file| file.write_all(assembly.as_bytes())),
    };
    Ok(appended.with_context(|| format!("cannot write {}", product.display()))?)
}
