//! The interfaces of modules that were compiled apart from the files that use them.
//!
//! `accscope fc` writes an interface file beside each module file. Like a module file, it also holds
//! what the module takes from others, whose folders a user of the module need not know.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use flate2::read::GzDecoder;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::modules::module_file;
use crate::base::toolchain::cached;
use crate::compiler::lang::Dependencies;
use crate::compiler::lang::fortran::module_file::interface_of;
use crate::driver::build::compile_command::CompileCommand;
use crate::driver::build::flags::after;
use crate::driver::build::strip::digest;
use crate::shim::OPENACC_MODULE;

const MAX_MODULE_BYTES: u64 = 1 << 28;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Interface {
    pub text: Arc<str>,
    /// It is taken from the module's source, and so is enough to make the module's file again.
    pub is_from_source: bool,
}

/// By the name of the module.
pub type Interfaces = BTreeMap<String, Interface>;

#[derive(Serialize, Deserialize)]
struct InterfaceFile {
    /// Tells if another compiler has replaced the module file since.
    module_digest: ByteBuf,
    interfaces: Interfaces,
}

/// It ends as module files do, so that the rules that install and clean those take it too.
fn interface_path(module: &Path) -> PathBuf {
    module.with_extension("accscope.mod")
}

/// The interfaces that go with a module file.
fn read(module: &Path) -> Option<Interfaces> {
    let bytes = std::fs::read(interface_path(module)).ok()?;
    let file: InterfaceFile = ciborium::from_reader(&bytes[..]).ok()?;
    (file.module_digest == digest(&std::fs::read(module).ok()?)).then_some(file.interfaces)
}

/// The interface of a module that another compiler has made, from its file.
fn derive(name: &str, module: &Path) -> Result<String> {
    let packed = std::fs::read(module)?;
    let key = [env!("CARGO_PKG_VERSION").as_bytes(), name.as_bytes(), &packed];
    let entry = cached(key, "interface", |entry| {
        let mut text = Vec::new();
        GzDecoder::new(&packed[..]).take(MAX_MODULE_BYTES).read_to_end(&mut text)?;
        let interface = interface_of(name, &String::from_utf8_lossy(&text));
        Ok(std::fs::write(entry, interface.context("the module file is of an unknown version")?)?)
    })?;
    Ok(std::fs::read_to_string(entry)?)
}

fn write(module: &Path, interfaces: Interfaces) -> Result<()> {
    let file = InterfaceFile { module_digest: digest(&std::fs::read(module)?), interfaces };
    let mut bytes = Vec::new();
    ciborium::into_writer(&file, &mut bytes)?;
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(0o666));
    let unfinished = builder.tempfile_in(module.with_file_name("."))?;
    std::fs::write(&unfinished, bytes)?;
    Ok(unfinished.persist(interface_path(module)).map(drop)?)
}

impl CompileCommand {
    /// Adds to `known` the interfaces that the file requires and that it lacks, from the disk.
    pub(in crate::driver::build) fn load_interfaces(
        &self,
        Dependencies { provides, requires }: &Dependencies,
        known: &mut Interfaces,
    ) {
        let mut indirect = Interfaces::new();
        for name in requires.difference(provides) {
            if !known.contains_key(name) {
                let mut found = self.interfaces_on_disk(name).unwrap_or_default();
                known.extend(found.remove_entry(name));
                indirect.append(&mut found);
            }
        }
        for (name, interface) in indirect {
            known.entry(name).or_insert(interface);
        }
    }

    /// The interface of a module, with those that it needs.
    pub(in crate::driver::build) fn interfaces_on_disk(&self, name: &str) -> Option<Interfaces> {
        let alone = |text| [(name.into(), Interface { text, is_from_source: false })].into();
        if name == "openacc" {
            return Some(alone(OPENACC_MODULE.into()));
        }
        let module = self.find_module(name)?;
        read(&module).or_else(|| Some(alone(derive(name, &module).ok()?.into())))
    }

    /// Writes an interface file for each of the modules that the compiler has just `made`.
    pub(in crate::driver::build) fn save_interfaces(
        &self,
        made: &Interfaces,
        used: &Interfaces,
    ) -> Result<()> {
        let folder = self.flags.iter().find_map(|flag| after(flag, "-J")).unwrap_or_default();
        let all: Interfaces = used.clone().into_iter().chain(made.clone()).collect();
        for name in made.keys() {
            let module = self.resolve(folder.as_ref()).join(module_file(name));
            write(&module, all.clone())
                .with_context(|| format!("cannot write {}", interface_path(&module).display()))?;
        }
        Ok(())
    }
}
