//! Translates and compiles a program's files, each after those whose modules it uses.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::compile_command::CompileCommand;
use super::fortran::Interfaces;
use super::{Errors, mpi, to_errors, work_folder};
use crate::base::parallel::in_parallel;
use crate::base::progress::{BuildObserver, BuildStep, StepCounter};
use crate::compiler::lang::fortran::toolchain::{MODULE_SOURCE_FLAGS, module_source};
use crate::compiler::lang::{Answers, Dependencies, HostProgram, ParsedFile, Unit};
use crate::compiler::translate::stages;

pub struct PreprocessedFile {
    pub command: CompileCommand,
    pub text: Vec<u8>,
    /// The interfaces of the modules that it was compiled with, if it is from an executable.
    pub interfaces: Interfaces,
}

/// A file that has its place in the order of compilation.
struct StagedFile {
    file: PreprocessedFile,
    dependencies: Dependencies,
}

/// The translated files of a program.
pub struct HostCode {
    /// Each stage uses only the modules of earlier ones.
    stages: Vec<Vec<StagedFile>>,
    /// One for each file, in the order of the stages.
    programs: Vec<HostProgram>,
    /// The interfaces that the files provide, and those that have been read from the disk.
    interfaces: Interfaces,
}

impl StagedFile {
    fn new(file: PreprocessedFile) -> Self {
        Self { dependencies: file.command.dependencies(&file.text), file }
    }

    /// Also returns the interfaces that the file has read and provides.
    fn translate(
        &self,
        source: &dyn ParsedFile,
        instrumented: bool,
        answers: &Answers,
        provided: &Interfaces,
    ) -> Result<(Unit, HostProgram, Interfaces), Errors> {
        let PreprocessedFile { command, interfaces, .. } = &self.file;
        // A build system compiles a module's users again only if its module file has changed, and
        // that holds no directives. So the program's own interfaces replace the recorded ones.
        let mut interfaces = interfaces.clone();
        interfaces.extend(provided.clone());
        command.load_interfaces(&self.dependencies, &mut interfaces);
        interfaces.extend(CompileCommand::provided_by(source));
        let (unit, host) = command.unit(source, instrumented, &mut answers.clone(), &interfaces)?;
        Ok((unit, host, interfaces))
    }

    fn check_syntax(&self, modules: &Path) -> Result<(), Errors> {
        let PreprocessedFile { command, text, .. } = &self.file;
        if command.is_fortran() {
            command.check_fortran(text, modules)
        } else {
            command.check(text)
        }
    }
}

impl HostCode {
    pub fn translate(
        files: Vec<PreprocessedFile>,
        instrumented: bool,
        answers: &Answers,
        observer: BuildObserver,
    ) -> Result<(Self, Vec<Unit>), Errors> {
        let counter = StepCounter::begin(BuildStep::Translating, files.len(), observer);
        let files = in_parallel(files, |file| {
            file.command.check_size(file.text.len() as u64).map(|()| StagedFile::new(file))
        })?;
        let stages = stages(files, |file| file.dependencies.clone());
        let mut this = Self { stages, programs: Vec::new(), interfaces: Interfaces::new() };
        let mut units = Vec::new();
        for (number, stage) in this.stages.iter().enumerate() {
            let translated = in_parallel(stage.iter().collect(), |file| {
                // What looks like a fault in a directive may be one in the code around it.
                let confirm = |errors| this.check_syntax(file, number).and(Err(errors));
                let PreprocessedFile { command, text, .. } = &file.file;
                let source = match command.parse(text.clone()) {
                    Err(errors) if command.is_fortran() => return confirm(errors),
                    parsed => parsed?,
                };
                let translated = file.translate(&*source, instrumented, answers, &this.interfaces);
                translated.or_else(confirm).inspect(|_| counter.add(1))
            })?;
            for (file, (unit, host, interfaces)) in stage.iter().zip(translated) {
                let is_new = |(name, _): &(String, _)| {
                    file.dependencies.provides.contains(name)
                        || !(this.interfaces.contains_key(name)
                            || file.file.interfaces.contains_key(name))
                };
                let new: Interfaces = interfaces.into_iter().filter(is_new).collect();
                this.interfaces.extend(new);
                units.push(unit);
                this.programs.push(host);
            }
        }
        Ok((this, units))
    }

    /// The `mpi.h` that the files are compiled with.
    pub fn mpi_header(&self) -> Option<PathBuf> {
        self.stages.iter().flatten().find_map(|StagedFile { file, .. }| {
            let mut interfaces = file.interfaces.clone();
            interfaces.extend(self.interfaces.clone());
            mpi::header(&file.command, &file.text, &interfaces)
        })
    }

    /// Has the compiler check the user's own text of a file in the stage of this `number`.
    fn check_syntax(&self, file: &StagedFile, number: usize) -> Result<(), Errors> {
        let modules = work_folder().map_err(to_errors)?;
        if !file.dependencies.requires.is_empty() {
            let earlier = self.stages[..number].iter().flatten();
            let unlinked = self.unlinked_modules();
            let all = stages(earlier.chain(&unlinked).collect(), |file| file.dependencies.clone());
            let mut providers =
                all.iter().flatten().filter(|it| !it.dependencies.provides.is_empty());
            providers.try_for_each(|provider| provider.check_syntax(modules.path()))?;
        }
        file.check_syntax(modules.path())
    }

    /// Stand-ins for the modules that an executable's files were compiled with, but whose own objects
    /// the linker has left out, and whose module files have changed or are gone.
    fn unlinked_modules(&self) -> Vec<StagedFile> {
        let files = || self.stages.iter().flatten();
        let mut known: BTreeSet<String> =
            files().flat_map(|file| file.dependencies.provides.clone()).collect();
        let mut stand_ins = Vec::new();
        for StagedFile { file: PreprocessedFile { command, interfaces, .. }, dependencies } in
            files()
        {
            let mut wanted = Vec::from_iter(dependencies.requires.clone());
            while let Some(name) = wanted.pop() {
                let recorded = interfaces.get(&name).filter(|interface| interface.is_from_source);
                let Some(recorded) = recorded.filter(|_| !known.contains(&name)) else { continue };
                if command
                    .interfaces_on_disk(&name)
                    .is_some_and(|it| it.get(&name) == Some(recorded))
                {
                    continue;
                }
                let mut command = command.clone();
                command.flags.0.extend(MODULE_SOURCE_FLAGS.map(Into::into));
                let text = module_source(&recorded.text);
                let stand_in = StagedFile::new(PreprocessedFile {
                    command,
                    text,
                    interfaces: Interfaces::new(),
                });
                wanted.extend(stand_in.dependencies.requires.clone());
                stand_ins.push(stand_in);
                known.insert(name);
            }
        }
        stand_ins
    }

    /// Returns the objects. New files go to `folder`.
    pub fn compile(
        &self,
        folder: &Path,
        instrumented: bool,
        observer: BuildObserver,
    ) -> Result<Vec<PathBuf>, Errors> {
        let counter = StepCounter::begin(BuildStep::CompilingHost, self.programs.len(), observer);
        let modules = tempfile::tempdir_in(folder).map_err(to_errors)?;
        let (modules, unlinked) = (modules.path(), self.unlinked_modules());
        let files = self.stages.iter().flatten().zip(self.programs.iter().map(Some));
        let files = files.chain(unlinked.iter().map(|stand_in| (stand_in, None)));
        let compile = |(at, (staged, host)): (usize, (&StagedFile, Option<&HostProgram>))| {
            let Some(host) = host else { return staged.check_syntax(modules).map(|()| None) };
            let (command, mut object) = (&staged.file.command, folder.join(format!("{at}.o")));
            if command.is_fortran() {
                // An error in the user's own text is clearer than its echoes in the rewritten one.
                command
                    .compile_fortran(host, &staged.dependencies, instrumented, modules, &object)
                    .or_else(|errors| staged.check_syntax(modules).and(Err(errors)))?;
            } else if command.is_cacheable(&host.text) {
                object = command.compile_cached(&host.text, instrumented)?;
            } else {
                command.compile(&host.text, &object, instrumented)?;
            }
            counter.add(1);
            Ok(Some(object))
        };
        let mut objects = Vec::new();
        for stage in stages(files.enumerate().collect(), |(_, (file, _))| file.dependencies.clone())
        {
            objects.extend(in_parallel(stage, compile)?.into_iter().flatten());
        }
        Ok(objects)
    }
}
