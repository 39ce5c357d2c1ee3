//! How one source file is compiled, and the steps that the user's compiler performs on it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::cache_key::cached_product;
use super::fortran::{Interface, Interfaces};
use super::line_markers::local_name;
use super::{Errors, Flags, instrumentation, shim, to_errors};
use crate::base::limits::SOURCE;
use crate::base::source::{BOM, Diagnostic};
use crate::base::toolchain::{Compiler, output};
use crate::compiler::directive::openmp::sharing_by_default;
use crate::compiler::directive::selection::has_target_directives;
use crate::compiler::lang::fortran::Form;
use crate::compiler::lang::fortran::toolchain::needs_cpp;
use crate::compiler::lang::line_markers::quoted;
use crate::compiler::lang::{
    Answers, Dependencies, HostProgram, Instrumentation, ParsedFile, SourceFile, Toolchain,
    TranslateOptions, Unit, cxx, frontend_of,
};

/// The reference must not fuse what the source keeps apart, and a program with no `-O` should still
/// be checked quickly. The user's own flags come after these.
pub const DEFAULT_FLAGS: [&str; 3] = ["-O2", "-ffp-contract=off", "-w"];

#[derive(Clone, Serialize, Deserialize)]
pub struct CompileCommand {
    /// The folder in which the compiler runs, if not the current one.
    pub folder: Option<PathBuf>,
    pub file: PathBuf,
    pub compiler: Compiler,
    pub flags: Flags,
}

impl CompileCommand {
    /// The file's name in spans.
    pub fn name(&self) -> Arc<str> {
        match &self.folder {
            Some(folder) => local_name(folder, &self.file),
            None => self.file.to_string_lossy().into(),
        }
    }

    /// A path that the compiler is given, as the current folder sees it.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.folder.as_deref().unwrap_or("".as_ref()).join(path)
    }

    pub fn is_fortran(&self) -> bool {
        Form::of(&self.file).is_some()
    }

    pub fn is_cxx(&self) -> bool {
        cxx::is_cxx(self.source_file())
    }

    pub fn has_macros(&self) -> bool {
        !self.is_fortran() || needs_cpp(self.source_file())
    }

    pub fn toolchain(&self) -> Toolchain {
        frontend_of(self.source_file()).toolchain(self.source_file(), &self.compiler)
    }

    pub fn source_file(&self) -> SourceFile<'_> {
        SourceFile { path: &self.file, flags: &self.flags.0 }
    }

    pub fn dependencies(&self, preprocessed: &[u8]) -> Dependencies {
        frontend_of(self.source_file()).dependencies(self.source_file(), preprocessed)
    }

    pub fn parse(&self, preprocessed: Vec<u8>) -> Result<Box<dyn ParsedFile>, Errors> {
        frontend_of(self.source_file())
            .parse(self.source_file(), preprocessed)
            .map_err(|error| vec![error])
    }

    /// The command that preprocesses the files that are added to it.
    pub fn preprocessor(&self) -> Result<Command> {
        let mut command = self.compiler.command();
        command
            .args(["-E", "-w"])
            .args(self.toolchain().expansion_flags)
            .args(shim::openacc_flags()?);
        // The host's OpenMP is on only if the user's own flags say so.
        command.args((!self.flags.has_openmp()).then_some("-U_OPENMP"));
        // Fortified, the calls that a check watches would go by other names.
        command.args(self.flags.for_preprocessing()).arg("-U_FORTIFY_SOURCE");
        command.args(self.is_fortran().then_some("-fno-diagnostics-show-caret"));
        self.folder.iter().for_each(|folder| _ = command.current_dir(folder));
        Ok(command)
    }

    /// Preprocesses the file, or `overlay` in its place. `work` is a folder for this run.
    pub fn preprocess(&self, overlay: Option<&[u8]>, work: &Path) -> Result<Vec<u8>, Errors> {
        let size = self.resolve(&self.file).metadata();
        self.check_size(size.map_or(0, |metadata| metadata.len()))?;
        match self.is_fortran() {
            true => self.preprocess_fortran(overlay, work),
            false => self.expand_macros(overlay, work),
        }
    }

    pub fn expand_macros(&self, overlay: Option<&[u8]>, work: &Path) -> Result<Vec<u8>, Errors> {
        let mut command = self.preprocessor().map_err(to_errors)?;
        command.arg(self.toolchain().language_flag);
        let Some(bytes) = overlay else { return output(command.arg(&self.file)) };
        let copy = self.write_overlay(bytes, work).map_err(to_errors)?;
        let folder =
            self.file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let text = output(command.arg("-iquote").arg(folder).arg(&copy))?;
        // The copy's name differs in each run, and so would keep the object out of the cache.
        let [temporary, name] = [&copy, &self.file].map(|path| quoted(&path.to_string_lossy()));
        let lines =
            text.split_inclusive(|&byte| byte == b'\n').map(|line| match str::from_utf8(line) {
                Ok(marker) if marker.starts_with("# ") => {
                    marker.replace(&temporary, &name).into_bytes()
                }
                _ => line.to_vec(),
            });
        Ok(lines.flatten().collect())
    }

    pub fn check_size(&self, size: u64) -> Result<(), Errors> {
        if size > SOURCE {
            let message = format!("{} is over the limit of {} MiB", self.name(), SOURCE >> 20);
            let help =
                "that counts its headers; compile large tables by themselves, and link the object";
            return Err(vec![Diagnostic::new(message).help(help)]);
        }
        Ok(())
    }

    /// Writes `bytes` to a temporary copy with the file's name, and returns its path.
    fn write_overlay(&self, bytes: &[u8], work: &Path) -> Result<PathBuf> {
        let line = format!("#line 1 {}\n", quoted(&self.file.to_string_lossy()));
        let copy =
            tempfile::tempdir_in(work)?.keep().join(self.file.file_name().unwrap_or_default());
        std::fs::write(
            &copy,
            [line.as_bytes(), bytes.strip_prefix(BOM).unwrap_or(bytes)].concat(),
        )?;
        Ok(copy)
    }

    /// The interfaces of the modules that a file defines.
    pub fn provided_by(source: &dyn ParsedFile) -> Interfaces {
        let from_source = |text: String| Interface { text: text.into(), is_from_source: true };
        source.interfaces().into_iter().map(|(name, text)| (name, from_source(text))).collect()
    }

    /// Translates a parsed file. The compiler is asked only what `answers` does not tell.
    pub fn unit(
        &self,
        source: &dyn ParsedFile,
        instrumented: bool,
        answers: &mut Answers,
        interfaces: &Interfaces,
    ) -> Result<(Unit, HostProgram), Errors> {
        let instrumentation = instrumented.then(|| Instrumentation {
            is_clang: self.compiler.is_clang(),
            has_openmp: self.flags.has_openmp(),
        });
        let check_claims = &|text: &[u8]| self.refuted_claims(source.text(), text);
        let options = TranslateOptions {
            file: self.name(),
            instrumentation,
            answers,
            check_claims,
            interface: &|name| Some(interfaces.get(name)?.text.to_string()),
        };
        let (unit, mut host) = source.translate(options)?;
        if host.is_rewritten && self.flags.has_openmp() {
            host.text = sharing_by_default(&host.text);
        }
        Ok((unit, host))
    }

    /// The flags that instrument the host code, or else those for a run at full speed.
    pub fn added_flags(&self, instrumented: bool) -> String {
        if instrumented {
            instrumentation::flags(&self.compiler, &self.flags)
        } else {
            instrumentation::flags_for_speed(&self.compiler, &self.flags)
        }
    }

    /// Has the compiler check preprocessed C.
    pub fn check(&self, text: &[u8]) -> Result<(), Errors> {
        let flags = ["-fsyntax-only"]
            .into_iter()
            .chain(has_target_directives(text).then_some("-fno-openmp"));
        self.run(text, &Vec::from_iter(flags.map(OsStr::new)))
    }

    /// Compiles preprocessed C.
    pub fn compile(&self, host: &[u8], object: &Path, instrumented: bool) -> Result<(), Errors> {
        let added = self.added_flags(instrumented);
        let added = added.split_whitespace().map(OsStr::new);
        let flags = added.chain(["-c".as_ref(), "-o".as_ref(), object.as_os_str()]);
        self.run(host, &flags.collect::<Vec<_>>())
    }

    /// As [`Self::compile`], but through the cache. Returns the object's path.
    pub fn compile_cached(&self, host: &[u8], instrumented: bool) -> Result<PathBuf, Errors> {
        let (settings, added) = (self.settings(), self.added_flags(instrumented));
        let key = settings.iter().map(Vec::as_slice).chain([added.as_bytes(), host]);
        cached_product(key, "o", |object| self.compile(host, object, instrumented))
    }

    fn run(&self, text: &[u8], flags: &[&OsStr]) -> Result<(), Errors> {
        let input = scratch_file(text, self.toolchain().preprocessed_suffix).map_err(to_errors)?;
        let flags = self.flags.for_compiling().chain(flags.iter().copied());
        self.compiler.run(flags.chain([input.path().as_os_str()])).map(drop)
    }
}

/// A temporary file with these contents, which is deleted when the result is dropped.
pub fn scratch_file(contents: &[u8], suffix: &str) -> Result<tempfile::NamedTempFile> {
    let file = tempfile::Builder::new().prefix("accscope-").suffix(suffix).tempfile();
    let written = file.and_then(|file| std::fs::write(&file, contents).map(|()| file));
    written.context("cannot write to the temporary folder")
}

/// Keeps a file's name from being read as a flag or a response file.
pub fn as_operand(file: &Path) -> PathBuf {
    match file.as_os_str().as_encoded_bytes().first() {
        Some(b'-' | b'@') => Path::new(".").join(file),
        _ => file.to_owned(),
    }
}
