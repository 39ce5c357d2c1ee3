//! Executables and libraries that are linked with `-s`, which hold no source.
//!
//! The record of each file then has its translated device code, and a hash of each of its sources.
//! If those sources are unchanged on the disk, a subcommand reads them back, and goes on as for any
//! executable.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::{Object, ReadCache};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use sha2::{Digest, Sha256};

use super::compile_command::{CompileCommand, scratch_file};
use super::record::{CompiledFile, Record, SECTION, records};
use super::{Errors, to_errors, work_folder};
use crate::base::parallel::in_parallel;
use crate::compiler::lang::Unit;

/// The IR has no version of its own, so only this release reads the device code that it has written.
/// The suffix tells apart the forms that a [`Unit`] has had under one version.
const RELEASE: &str = concat!(env!("CARGO_PKG_VERSION"), "+2");

#[derive(Serialize, Deserialize)]
pub struct Stripped {
    /// The hash of each source file, by its name.
    pub digests: BTreeMap<String, ByteBuf>,
    release: String,
    code: ByteBuf,
}

pub fn digest(source: &[u8]) -> ByteBuf {
    Sha256::digest(source).to_vec().into()
}

/// Removes the source from the records of a linked file, if the linker has removed its symbols.
pub fn follow_linker(path: &Path) -> Result<(), Errors> {
    let file = std::fs::File::open(path).map(ReadCache::new).map_err(to_errors)?;
    if !object::File::parse(&file).is_ok_and(|object| object.section_by_name(".symtab").is_none()) {
        return Ok(());
    }
    let lines = in_parallel(records(path).map_err(to_errors)?, |mut record| {
        if let Record::File(file) = &mut record {
            file.strip()?;
        }
        Ok(record.line().map_err(to_errors)? + "\n")
    })?;
    if lines.is_empty() {
        Ok(())
    } else {
        replace_section(path, &lines.concat()).map_err(to_errors)
    }
}

fn replace_section(path: &Path, contents: &str) -> Result<()> {
    let contents = scratch_file(contents.as_bytes(), ".records")?;
    let update = format!("--update-section={SECTION}={}", contents.path().display());
    let status = Command::new("objcopy").arg(update).arg(path).status();
    ensure!(status.context("cannot run `objcopy`")?.success(), "`objcopy` failed");
    Ok(())
}

impl CompiledFile {
    fn strip(&mut self) -> Result<(), Errors> {
        let source = self.compile_command.parse(std::mem::take(&mut self.text).into_vec())?;
        let mut interfaces = std::mem::take(&mut self.interfaces);
        interfaces.extend(CompileCommand::provided_by(&*source));
        let answers = &mut std::mem::take(&mut self.answers);
        let (unit, _) = self.compile_command.unit(&*source, false, answers, &interfaces)?;
        let sources = std::mem::take(&mut self.sources).into_iter();
        self.stripped = Some(Stripped {
            digests: sources.map(|(name, bytes)| (name, digest(&bytes))).collect(),
            release: RELEASE.into(),
            code: unit.pack().map_err(to_errors)?.into(),
        });
        Ok(())
    }

    /// Reads a stripped file's text back, if all its sources are as they were built.
    pub(super) fn restore(&mut self) -> Option<()> {
        let digests = &self.stripped.as_ref()?.digests;
        let folder = self.compile_command.folder.as_ref().filter(|_| !digests.is_empty())?;
        let read = |(name, built): (&String, &ByteBuf)| {
            let bytes =
                std::fs::read(folder.join(name)).ok().filter(|bytes| digest(bytes) == *built)?;
            Some((name.clone(), bytes.into()))
        };
        let sources = digests.iter().map(read).collect::<Option<_>>()?;
        let text = self.compile_command.preprocess(None, work_folder().ok()?.path()).ok()?;
        (self.text, self.sources, self.stripped) = (text.into(), sources, None);
        Some(())
    }
}

impl Stripped {
    pub(super) fn is_readable(&self) -> bool {
        self.release == RELEASE
    }

    pub(super) fn unit(&self) -> Result<Unit> {
        Unit::unpack(&self.code).context("cannot read the program's device code; build it again")
    }
}
