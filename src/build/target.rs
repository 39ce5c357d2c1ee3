//! What the user asks to be run: C files with a compiler's flags among them, or an executable.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::recipe::{DEFAULT_FLAGS, Recipe, as_operand};
use super::{Errors, Flags, Linking, Program, one};
use crate::source::Diagnostic;
use crate::toolchain::Compiler;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Target {
    /// Sources, and any objects and libraries to link with them; or one executable.
    pub files: Vec<PathBuf>,
    pub flags: Flags,
    /// For the program itself.
    pub arguments: Vec<OsString>,
    /// The command that starts its ranks, as in `mpirun -n 4`, if it has any.
    pub launcher: Vec<OsString>,
    /// Contents to build in place of those that some of the files have.
    pub overlay: BTreeMap<Arc<str>, Vec<u8>>,
}

impl Target {
    /// Whether `file` is compiled by itself, and not only included.
    pub fn compiles(&self, file: &str) -> bool {
        self.recipes().iter().any(|recipe| &*recipe.name() == file)
    }

    /// How each C file is compiled, as far as that can be told.
    pub(super) fn recipes(&self) -> Vec<Recipe> {
        let sources = self.files.iter().filter(|file| file.extension() == Some("c".as_ref()));
        let compiler = Compiler::find();
        sources.filter_map(|file| Some(self.recipe(file, compiler.as_ref().ok()?))).collect()
    }

    fn recipe(&self, file: &Path, compiler: &Compiler) -> Recipe {
        // Calls to OpenCL are known by their return addresses.
        let lines = ["-g", "-fno-optimize-sibling-calls"];
        let lines = lines.iter().filter(|_| self.flags.has("-lOpenCL"));
        let flags = DEFAULT_FLAGS.iter().chain(lines).map(Into::into).chain(self.flags.0.clone());
        Recipe {
            folder: None,
            file: as_operand(file),
            compiler: compiler.clone(),
            flags: Flags(flags.collect()),
        }
    }

    /// Preprocesses the files. `work` is a folder for this run.
    pub(super) fn program(&self, work: &Path) -> Result<Program, Errors> {
        self.flags.approve().map_err(|error| vec![error])?;
        let compiler = Compiler::find().map_err(one)?;
        let (mut files, mut arguments) = (Vec::new(), Vec::<OsString>::new());
        for file in &self.files {
            std::fs::metadata(file)
                .with_context(|| format!("cannot read {}", file.display()))
                .map_err(one)?;
            match file.extension().and_then(OsStr::to_str) {
                Some("c") => {
                    let recipe = self.recipe(file, &compiler);
                    let overlay = self.overlay.get(&recipe.name());
                    let text = recipe.preprocess(overlay.map(Vec::as_slice), work)?;
                    files.push((recipe, text));
                }
                Some("o" | "a" | "so") => arguments.push(as_operand(file).into()),
                _ => {
                    return Err(vec![
                        Diagnostic::new(format!("{} is not a C source file", file.display()))
                            .help("name the program's .c files"),
                    ]);
                }
            }
        }
        arguments.extend(self.flags.for_compiling().map(Into::into));
        Ok(Program {
            name: self.files[0].file_stem().unwrap_or_default().into(),
            files,
            sources: self.overlay.clone(),
            linking: Linking { compiler, arguments },
            may_use_opencl: self.flags.has("-lOpenCL"),
            ..Program::default()
        })
    }
}
