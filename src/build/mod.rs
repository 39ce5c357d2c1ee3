//! From what the user names to an executable, and the plan that goes with it.

mod flags;
mod macros;
mod mpi;
mod recipe;
mod shim;
mod target;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::flags::{Flags, extract_flags};
use self::recipe::Recipe;
use self::shim::Shim;
pub use self::shim::headers;
pub use self::target::Target;
use crate::plan::Plan;
use crate::recording::{Finding, Region};
use crate::source::Diagnostic;
use crate::toolchain::Compiler;
use crate::translate::{Translation, link};

pub type Errors = Vec<Diagnostic>;

pub fn one(error: impl Into<anyhow::Error>) -> Errors {
    vec![error.into().into()]
}

pub fn work_folder() -> anyhow::Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("accscope-").tempdir().context("cannot make a temporary folder")
}

/// All that a run needs to know of its program.
#[derive(Serialize, Deserialize)]
pub struct Built {
    pub plan: Arc<Plan>,
    pub regions: Vec<Region>,
    /// What could not be translated as the user wished.
    pub findings: Vec<Finding>,
    /// The user's files that the plan speaks of.
    pub sources: BTreeMap<Arc<str>, Vec<u8>>,
    pub executable: PathBuf,
    /// What the program is told that it is called.
    pub name: OsString,
    /// Whether it reports its own accesses.
    pub watched: bool,
    pub may_use_opencl: bool,
}

/// A program after preprocessing.
#[derive(Default)]
struct Program {
    name: OsString,
    files: Vec<(Recipe, Vec<u8>)>,
    /// The contents of those of the user's files that are not to be read from the disk.
    sources: BTreeMap<Arc<str>, Vec<u8>>,
    linking: Linking,
    may_use_opencl: bool,
}

/// How a program is linked, but for the objects that are made of its C files.
#[derive(Default, Serialize, Deserialize)]
struct Linking {
    compiler: Compiler,
    arguments: Vec<OsString>,
}

/// A program whose plan is known, but whose executable may not be there yet.
pub struct Prepared {
    pub built: Built,
    /// Each file's host code.
    files: Vec<(Recipe, Vec<u8>)>,
    linking: Linking,
    shim: Shim,
}

/// Translates a target. Its executable will be in the folder `work`, and ready to be `checked`.
pub fn prepare(target: &Target, work: &Path, checked: bool) -> Result<Prepared, Errors> {
    let Program { name, files, mut sources, linking, may_use_opencl } = target.program(work)?;
    let has = |flag: &str| files.iter().any(|(recipe, _)| recipe.flags.has(flag));
    // The hooks are the thread sanitizer's, which cannot stand beside another sanitizer.
    let shim = Shim { watched: checked && !has("-fsanitize"), managed: has(flags::MANAGED) };
    let translated = in_parallel(files, |(recipe, text)| {
        let (unit, host) = recipe.translate(text, shim.watched)?;
        Ok((unit, (recipe, host)))
    })?;
    let (units, files) = translated.into_iter().unzip();
    let Translation { plan, regions, findings, .. } = link(units);
    let sources = plan.files.iter().filter_map(|file| {
        Some((file.clone(), sources.remove(file).or_else(|| std::fs::read(&**file).ok())?))
    });
    let built = Built {
        sources: sources.collect(),
        plan: Arc::new(plan),
        regions,
        findings,
        executable: work.join("program"),
        name,
        watched: shim.watched,
        may_use_opencl,
    };
    Ok(Prepared { built, files, linking, shim })
}

impl Prepared {
    /// Compiles and links the host code.
    pub fn finish(&self) -> Result<&Built, Errors> {
        let Self { built, files, linking: Linking { compiler, arguments }, shim } = self;
        let objects = in_parallel(files.iter().enumerate().collect(), |(at, (recipe, host))| {
            let object = built.executable.with_file_name(format!("{at}.o"));
            recipe.compile(host, &object, shim.watched).map(|()| object)
        })?;
        let header = files.iter().find_map(|(recipe, host)| mpi::header(recipe, host));
        let mpi = header.map(|header| mpi::object(compiler, &header)).transpose().map_err(one)?;
        let inputs = objects.into_iter().chain(mpi).chain([shim.object(compiler).map_err(one)?]);
        let output = ["-o".into(), built.executable.clone().into()];
        let flags = arguments.iter().cloned().chain(shim.link_flags().map(Into::into));
        compiler.run(inputs.map(OsString::from).chain(flags).chain(output))?;
        Ok(built)
    }
}

/// Generated code can nest expressions thousands deep, and every pass recurses over them.
pub const STACK: usize = 1 << 30;

/// Fails with the errors of the first item that has any.
fn in_parallel<T: Send, R: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> Result<R, Errors> + Send + Sync,
) -> Result<Vec<R>, Errors> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(items.len().clamp(1, cores.min(16)));
    let pool = pool.stack_size(STACK).build().map_err(one)?;
    pool.install(|| items.into_par_iter().map(work).collect::<Vec<_>>()).into_iter().collect()
}
