//! The records that `accscope cc` leaves in the files that it makes, so that a subcommand needs
//! only the executable.
//!
//! A record is one line in the section `.accscope`, which the linker concatenates from its objects:
//! the format's version, a space, and CBOR that is gzipped and in Base64. Fields go by name, so
//! keep the name of a renamed one with `#[serde(rename)]`. Unless they are
//! [stripped](super::strip), records hold source text and no IR, so a later accscope can translate
//! them in its own way.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use object::{Object, ObjectSection, ReadCache};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::compile_command::CompileCommand;
use super::fortran::Interfaces;
use super::line_markers::users_files;
use super::strip::Stripped;
use crate::base::toolchain::Compiler;
use crate::compiler::lang::Answers;

pub const SECTION: &str = ".accscope";
/// Version 2 added `answers` and `stripped`, and allows compiler flags that change the layout of
/// types. A reader of version 1 would ignore all of these, and translate the program wrongly.
/// Version 3 added Fortran, which an earlier reader would take for C. Only Fortran's records have it.
const VERSION: u32 = 3;
const VERSION_FOR_C: u32 = 2;

#[derive(Serialize, Deserialize)]
pub enum Record {
    File(CompiledFile),
    Link(Link),
}

#[derive(Serialize, Deserialize)]
pub struct CompiledFile {
    #[serde(rename = "recipe")]
    pub compile_command: CompileCommand,
    /// The text of the file after preprocessing.
    pub text: ByteBuf,
    /// The user's files that went into the text, by the names that its line markers give them.
    pub sources: BTreeMap<String, ByteBuf>,
    /// The [key](crate::compiler::lang::Unit::key) that its object code goes by.
    pub key: u64,
    #[serde(default)]
    pub answers: Answers,
    /// The interfaces of the modules that it uses, and of those that they use.
    #[serde(default)]
    pub interfaces: Interfaces,
    /// Replaces the text, the sources, the answers and the interfaces, in a file that was linked with `-s`.
    #[serde(default)]
    pub stripped: Option<Stripped>,
}

/// How an executable or a shared library was linked.
#[derive(Serialize, Deserialize)]
pub struct Link {
    pub folder: PathBuf,
    pub compiler: Compiler,
    /// The linker's arguments, without the objects that have records. Files and `-L` folders have
    /// absolute names.
    pub arguments: Vec<OsString>,
    /// The [edition](super::shim::edition) of its shim.
    pub shim: u64,
}

impl CompiledFile {
    /// The record of preprocessed text, whose sources it reads from the current folder.
    pub fn new(compile_command: CompileCommand, text: &[u8], key: u64) -> Self {
        let read = |name: String| Some((name.clone(), std::fs::read(name).ok()?.into()));
        Self {
            compile_command,
            text: text.to_vec().into(),
            sources: users_files(text).into_iter().filter_map(read).collect(),
            key,
            answers: Answers::new(),
            interfaces: Interfaces::new(),
            stripped: None,
        }
    }
}

impl Record {
    pub fn line(&self) -> Result<String> {
        let (mut cbor, mut packed) = (Vec::new(), GzEncoder::new(Vec::new(), Compression::fast()));
        ciborium::into_writer(self, &mut cbor).context("cannot record how this was built")?;
        std::io::copy(&mut &cbor[..], &mut packed)?;
        let is_fortran = matches!(self, Self::File(file) if file.compile_command.is_fortran());
        let version = if is_fortran { VERSION } else { VERSION_FOR_C };
        Ok(format!("{version} {}", BASE64_STANDARD.encode(packed.finish()?)))
    }

    /// The assembler directives that put the record in its section.
    pub fn assembly(&self) -> Result<Vec<String>> {
        let line = self.line()?;
        let pieces = line.as_bytes().chunks(400);
        let pieces = pieces.map(|piece| format!(".ascii \"{}\"", piece.escape_ascii()));
        let opening = format!(".pushsection {SECTION},\"\",%progbits");
        Ok([opening].into_iter().chain(pieces).chain([".byte 10; .popsection".into()]).collect())
    }

    fn parse(line: &str) -> Result<Self> {
        let (version, packed) = line.split_once(' ').unwrap_or_default();
        let is_known = version.parse().is_ok_and(|version: u32| (1..=VERSION).contains(&version));
        ensure!(is_known, "it was built by a later accscope, or is damaged");
        let packed = BASE64_STANDARD.decode(packed)?;
        Ok(ciborium::from_reader(std::io::BufReader::new(GzDecoder::new(&packed[..])))?)
    }
}

/// The records of a file. A file that is not ELF has none.
pub fn records(path: &Path) -> Result<Vec<Record>> {
    let read = || {
        let file = ReadCache::new(File::open(path)?);
        let Ok(object) = object::File::parse(&file) else { return Ok(Vec::new()) };
        let section = object.section_by_name(SECTION).map(|section| section.data()).transpose()?;
        str::from_utf8(section.unwrap_or_default())?.lines().map(Record::parse).collect()
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

#[cfg(test)]
mod tests {
    use ciborium::Value;

    use super::*;
    use crate::model::recording::assert_nothing_lost;

    #[test]
    fn version_1_opens_whole() {
        let contents = |line: &str| -> Value {
            let packed = BASE64_STANDARD.decode(line.split_once(' ').unwrap().1).unwrap();
            ciborium::from_reader(GzDecoder::new(&packed[..])).unwrap()
        };
        for old in std::fs::read_to_string("tests/cli/building/version1.records").unwrap().lines() {
            let new = Record::parse(old).unwrap().line().unwrap();
            assert_nothing_lost(&contents(&new), &contents(old), &[], "record");
        }
    }
}
