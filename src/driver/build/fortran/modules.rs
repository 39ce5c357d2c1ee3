//! Where gfortran looks for module files, and the modules that accscope provides.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Result, bail};

use crate::base::toolchain::{Compiler, cached, output};
use crate::compiler::lang::fortran::toolchain::INTRINSIC_MODULES;
use crate::driver::build::compile_command::CompileCommand;
use crate::driver::build::flags::after;
use crate::shim::FORTRAN_MODULES;

/// The flags that put accscope's modules ahead of the compiler's own `openacc`.
pub fn module_flags(compiler: &Compiler) -> Result<[OsString; 2]> {
    let source = FORTRAN_MODULES.concat();
    let folder = cached([compiler.version.as_bytes(), source.as_bytes()], "modules", |folder| {
        std::fs::create_dir(folder)?;
        std::fs::write(folder.join("accscope.f90"), &source)?;
        let mut command = compiler.command();
        command.args(["-fsyntax-only", "-w", "-fno-diagnostics-show-caret", "accscope.f90"]);
        if let Err(errors) = output(command.current_dir(folder)) {
            bail!("{} cannot compile accscope's modules: {}", compiler.version, errors[0].message);
        }
        Ok(())
    })?;
    let with_folder = |flag: &str| OsString::from_iter([flag.as_ref(), folder.as_os_str()]);
    Ok(["-I", "-fintrinsic-modules-path="].map(with_folder))
}

/// The folders that a compiler searches unasked, such as MPI's under `mpif90`.
pub fn compilers_folders(compiler: &Compiler) -> Vec<PathBuf> {
    static KNOWN: Mutex<BTreeMap<OsString, Vec<PathBuf>>> = Mutex::new(BTreeMap::new());
    let ask = || {
        let mut command = compiler.command();
        command.args(["-###", "-c", "-xf95", "-ffree-form", "/dev/null"]);
        let printed = command.output().map(|output| output.stderr).unwrap_or_default();
        let lines = printed.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b" "));
        let words: Vec<_> = lines.filter_map(shlex::bytes::split).flatten().collect();
        let named = words.array_windows().filter_map(|[flag, next]| match &flag[..] {
            b"-I" | b"-fintrinsic-modules-path" => Some(&next[..]),
            _ => flag.strip_prefix(b"-I").or(flag.strip_prefix(b"-fintrinsic-modules-path=")),
        });
        named.map(|folder| OsString::from_vec(folder.to_vec()).into()).collect()
    };
    let mut known = KNOWN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    known.entry(compiler.program.clone()).or_insert_with(ask).clone()
}

/// The name of the file that gfortran writes for a module or a submodule.
pub fn module_file(name: &str) -> String {
    format!("{name}.{}", if name.contains('@') { "smod" } else { "mod" })
}

impl CompileCommand {
    /// The folders in which `include` lines are looked up, as the compiler's folder sees them.
    pub(super) fn include_folders(&self) -> Vec<PathBuf> {
        let named = |start| self.flags.iter().filter_map(move |flag| after(flag, start));
        let named = ["-I", "-J", "-fintrinsic-modules-path="].into_iter().flat_map(named);
        [self.file.with_file_name("")].into_iter().chain(named.map(Into::into)).collect()
    }

    /// The folders in which the user's command looks for modules, by their absolute names.
    pub(super) fn module_folders(&self) -> Vec<PathBuf> {
        let folders = [".".into()].into_iter().chain(self.include_folders());
        let absolute = |folder: PathBuf| self.resolve(&folder).join(".").canonicalize().ok();
        folders.filter_map(absolute).collect()
    }

    /// The folders in which the compiler finds a library's headers and modules.
    pub(in crate::driver::build) fn library_folders(&self) -> Vec<PathBuf> {
        [self.module_folders(), compilers_folders(&self.compiler)].concat()
    }

    /// The file that the user's command reads for a module.
    pub(super) fn find_module(&self, name: &str) -> Option<PathBuf> {
        if INTRINSIC_MODULES.contains(&name) {
            return None;
        }
        let find = |folders: Vec<PathBuf>| {
            folders.iter().map(|folder| folder.join(module_file(name))).find(|path| path.is_file())
        };
        find(self.module_folders()).or_else(|| find(compilers_folders(&self.compiler)))
    }
}
