//! Preprocesses Fortran, and finds the files that it includes.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::modules::compilers_folders;
use crate::base::limits::SOURCE;
use crate::base::source::{Diagnostic, Span};
use crate::compiler::lang::fortran::preprocess::{Included, expand, marked, unindented};
use crate::driver::build::compile_command::CompileCommand;
use crate::driver::build::{Errors, headers, to_errors};

impl CompileCommand {
    /// Preprocesses the file, or `overlay` in its place. `work` is a folder for this run.
    pub(in crate::driver::build) fn preprocess_fortran(
        &self,
        overlay: Option<&[u8]>,
        work: &Path,
    ) -> Result<Vec<u8>, Errors> {
        let name = self.file.to_string_lossy();
        let read = || std::fs::read(self.resolve(&self.file));
        let bytes = overlay.map_or_else(read, |bytes| Ok(bytes.to_vec()));
        let bytes = bytes.with_context(|| format!("cannot read {name}")).map_err(to_errors)?;
        if !self.has_macros() {
            return self.expand_includes(&marked(&name, &bytes, false));
        }
        let moved = unindented(self.source_file(), &bytes);
        let text = self.expand_macros(moved.as_deref().or(overlay), work)?;
        // The markers before the file's own may name a temporary copy.
        let start = marked(&name, b"", false);
        let own = text.windows(start.len()).position(|marker| marker == start);
        self.expand_includes(&text[own.unwrap_or(0)..])
    }

    pub(in crate::driver::build) fn expand_includes(&self, text: &[u8]) -> Result<Vec<u8>, Errors> {
        expand(self.source_file(), text, &|name, span| self.open_included(name, span))
            .map_err(|error| vec![error])
    }

    fn open_included(&self, name: &str, span: &Span) -> Result<Included, Diagnostic> {
        let find = |folders: Vec<PathBuf>| {
            let mut paths = folders.into_iter().map(|folder| folder.join(name));
            paths.find(|path| self.resolve(path).is_file())
        };
        // nvfortran also looks beside the file that has the line, and in the current folder.
        let nvfortrans = vec![Path::new(&*span.file).with_file_name(""), PathBuf::new()];
        let ours = headers()?;
        let (path, is_system) = (find(self.include_folders()).map(|path| (path, false)))
            .or_else(|| Some((find(vec![ours])?, true)))
            .or_else(|| Some((find(compilers_folders(&self.compiler))?, true)))
            .or_else(|| Some((find(nvfortrans)?, false)))
            .ok_or_else(|| {
                Diagnostic::at(span.clone(), format!("cannot find the included file `{name}`"))
                    .help("name its folder with `-I`")
            })?;
        let mut bytes = Vec::new();
        let read = |file| std::io::copy(&mut std::io::Read::take(file, SOURCE + 1), &mut bytes);
        std::fs::File::open(self.resolve(&path)).and_then(read).map_err(|error| {
            Diagnostic::at(span.clone(), format!("cannot read {}: {error}", path.display()))
        })?;
        Ok(Included { name: path.to_string_lossy().into(), bytes, is_system })
    }
}
