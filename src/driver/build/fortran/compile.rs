//! Compiles Fortran for a subcommand, apart from the user's module files.
//!
//! gfortran looks for a module in its current folder first, whatever its flags say. So it runs in an
//! empty folder, and the modules that it leaves there go to a folder that the program's files share.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_bytes::ByteBuf;

use super::modules::{module_file, module_flags};
use crate::base::toolchain::output;
use crate::compiler::lang::fortran::toolchain::checkable;
use crate::compiler::lang::{Dependencies, HostProgram};
use crate::driver::build::cache_key::cached_product;
use crate::driver::build::compile_command::CompileCommand;
use crate::driver::build::flags::starts_with_any;
use crate::driver::build::{Errors, instrumentation, to_errors, work_folder};

/// Rewritten text uses GNU's extensions, and link-time code would lose the assembly that is added to
/// it. These come after the user's own flags.
pub const REWRITTEN_FLAGS: [&str; 3] = ["-w", "-Wno-pedantic", "-fno-lto"];
/// These are for the preprocessor, or would keep the assembler from reading a second file.
const LEFT_OUT: [&str; 5] = ["-D", "-U", "-cpp", "-fpreprocessed", "-pipe"];
const OBJECT: &str = "host.o";

/// The files that the compiler has made, by their names.
type Products = BTreeMap<String, ByteBuf>;

/// The assembly that has a host program's constructors run.
pub fn constructors(host: &HostProgram) -> Vec<String> {
    let entry = |(priority, symbol): &(u16, String)| {
        format!(
            ".pushsection .init_array.{priority:05},\"aw\"; .balign 8; .quad {symbol}; .popsection"
        )
    };
    host.constructors.iter().map(entry).collect()
}

impl CompileCommand {
    /// The user's flags for compiling preprocessed Fortran. Only the user's own text is held to a
    /// standard.
    pub(in crate::driver::build) fn fortran_flags(
        &self,
        is_rewritten: bool,
    ) -> impl Iterator<Item = &OsStr> {
        let is_strict = move |flag| is_rewritten && starts_with_any(flag, &["-std=f", "-pedantic"]);
        self.flags.iter().filter(move |flag| !starts_with_any(flag, &LEFT_OUT) && !is_strict(flag))
    }

    /// Has the compiler check the user's own text, and adds its modules to the folder `modules`.
    pub(in crate::driver::build) fn check_fortran(
        &self,
        text: &[u8],
        modules: &Path,
    ) -> Result<(), Errors> {
        let flags: Vec<&OsStr> =
            self.fortran_flags(false).chain(["-w", "-fsyntax-only"].map(OsStr::new)).collect();
        let text = checkable(self.source_file(), text);
        save(self.run_apart(&text, "", &flags, modules)?, modules, None).map_err(to_errors)
    }

    /// Compiles a host program through the cache, and adds its modules to the folder `modules`.
    pub(in crate::driver::build) fn compile_fortran(
        &self,
        host: &HostProgram,
        dependencies: &Dependencies,
        instrumented: bool,
        modules: &Path,
        object: &Path,
    ) -> Result<(), Errors> {
        let (added, assembly) =
            (self.added_flags(instrumented), constructors(host).join("\n") + "\n");
        let hooks = instrumentation::FORTRAN.split(' ').filter(|_| instrumented);
        let ours = added.split_whitespace().chain(hooks).chain(REWRITTEN_FLAGS);
        let ours = ours.chain(["-Wa,added.s", "-c", "-o", OBJECT]).map(OsStr::new);
        let flags: Vec<&OsStr> = self.fortran_flags(host.is_rewritten).chain(ours).collect();

        let compile = || self.run_apart(&host.text, &assembly, &flags, modules);
        if !self.is_cacheable(&host.text) {
            return save(compile()?, modules, Some(object)).map_err(to_errors);
        }
        let [our_modules, _] = module_flags(&self.compiler).map_err(to_errors)?;
        let inputs = [self.settings(), self.used_modules(dependencies, modules)].concat();
        let words = [self.file.as_ref(), &*our_modules].into_iter().chain(flags.iter().copied());
        let key = words.map(OsStr::as_encoded_bytes).chain([assembly.as_bytes(), &host.text]);
        let entry = cached_product(key.chain(inputs.iter().map(Vec::as_slice)), "cbor", |entry| {
            let mut bytes = Vec::new();
            ciborium::into_writer(&compile()?, &mut bytes).map_err(to_errors)?;
            fs::write(entry, bytes).map_err(to_errors)
        })?;
        let unpack = || save(ciborium::from_reader(&fs::read(entry)?[..])?, modules, Some(object));
        unpack().map_err(to_errors)
    }

    /// The contents of the module files that the compiler will read.
    fn used_modules(&self, dependencies: &Dependencies, modules: &Path) -> Vec<Vec<u8>> {
        let files = dependencies.requires.difference(&dependencies.provides).filter_map(|name| {
            let built = Some(modules.join(module_file(name))).filter(|path| path.exists());
            built.or_else(|| self.find_module(name))
        });
        // A submodule reads its ancestor's private names from a second file.
        let files = files.flat_map(|path| [path.with_extension("smod"), path]);
        files.map(|path| fs::read(path).unwrap_or_default()).collect()
    }

    fn run_apart(
        &self,
        text: &[u8],
        assembly: &str,
        flags: &[&OsStr],
        modules: &Path,
    ) -> Result<Products, Errors> {
        let work = work_folder().map_err(to_errors)?;
        let input = format!("host{}", self.toolchain().preprocessed_suffix);
        let prepare = || -> Result<_> {
            let folder = work.path().canonicalize()?;
            fs::write(folder.join(&input), text)?;
            fs::write(folder.join("added.s"), assembly)?;
            let mut command = self.compiler.command();
            command
                .arg("-I")
                .arg(std::path::absolute(modules)?)
                .args(module_flags(&self.compiler)?);
            self.module_folders().iter().for_each(|folder| _ = command.arg("-I").arg(folder));
            // The line markers name files from the current folder.
            let mut renaming = OsString::from("-fdebug-prefix-map=");
            renaming.extend([folder.as_ref(), OsStr::new("="), std::env::current_dir()?.as_ref()]);
            command.args(flags.iter().filter(|flag| !starts_with_any(flag, &["-I", "-J"])));
            command.arg(renaming).args(["-fno-diagnostics-show-caret", &input]).current_dir(folder);
            Ok(command)
        };
        output(&mut prepare().map_err(to_errors)?)?;
        products(work.path()).map_err(to_errors)
    }
}

fn products(folder: &Path) -> Result<Products> {
    let mut products = Products::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name == OBJECT || name.ends_with("mod") {
            products.insert(name.clone(), fs::read(folder.join(name))?.into());
        }
    }
    Ok(products)
}

fn save(products: Products, modules: &Path, object: Option<&Path>) -> Result<()> {
    for (name, bytes) in products {
        let object = object.filter(|_| name == OBJECT);
        fs::write(object.map_or(modules.join(name), Path::to_owned), bytes)?;
    }
    Ok(())
}
