//! Preprocesses Fortran, and finds the files that it includes.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::modules::compilers_folders;
use crate::base::limits::SOURCE;
use crate::base::source::{Diagnostic, Span};
use crate::compiler::lang::fortran::preprocess::{Included, expand, marked};
use crate::driver::build::compile_command::CompileCommand;
use crate::driver::build::{Errors, headers, to_errors};

impl CompileCommand {
    /// The text of a file that does not go through the C preprocessor, or of `overlay` in its place.
    pub(in crate::driver::build) fn read_marked(
        &self,
        overlay: Option<&[u8]>,
    ) -> Result<Vec<u8>, Errors> {
        let name = self.file.to_string_lossy();
        let read = || std::fs::read(self.resolve(&self.file));
        let bytes = overlay.map_or_else(read, |bytes| Ok(bytes.to_vec()));
        let bytes = bytes.with_context(|| format!("cannot read {name}")).map_err(to_errors)?;
        Ok(marked(&name, &bytes, false))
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
