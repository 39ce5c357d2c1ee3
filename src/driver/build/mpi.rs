//! Builds the wrappers of MPI's functions, for a program that calls any.
//!
//! MPI's types and constants differ between its implementations, so this is compiled against the
//! very header that the program has included, or for Fortran the one beside its `mpif.h` or module.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::compile_command::CompileCommand;
use super::fortran::Interfaces;
use super::shim::headers;
use crate::base::toolchain::Compiler;

const SOURCE: &str = concat!(
    include_str!("../../shim/mpi/fortran.c"),
    include_str!("../../shim/mpi/buffers.c"),
    include_str!("../../shim/mpi/requests.c"),
    include_str!("../../shim/mpi/mpi.c"),
    include_str!("../../shim/mpi/mpi_calls.c"),
    include_str!("../../shim/mpi/mpi_calls.c"),
);

/// The `mpi.h` for a file with this preprocessed text, which reads the `interfaces`. A serial stand-in,
/// which has no profiling interface, does not count.
pub fn header(command: &CompileCommand, text: &[u8], interfaces: &Interfaces) -> Option<PathBuf> {
    if command.is_fortran() { for_fortran(command, text, interfaces) } else { for_c(command, text) }
}

fn for_fortran(command: &CompileCommand, text: &[u8], interfaces: &Interfaces) -> Option<PathBuf> {
    let is_library = |name: &&str| interfaces.get(*name).is_some_and(|it| !it.is_from_source);
    let included = marked_file(&mut text.split(|&byte| byte == b'\n'), "mpif.h");
    if included.is_none() && !["mpi", "mpi_f08"].iter().any(is_library) {
        return None;
    }
    let folders = match included {
        Some(included) => vec![command.resolve(included).with_file_name("")],
        None => command.library_folders(),
    };
    let declares = |header: PathBuf| std::fs::read(header).is_ok_and(|text| has_profiling(&text));
    let is_real =
        |folder: &PathBuf| ["mpi.h", "mpi_proto.h"].iter().any(|name| declares(folder.join(name)));
    folders.into_iter().find(is_real)?.join("mpi.h").canonicalize().ok()
}

fn for_c(command: &CompileCommand, text: &[u8]) -> Option<PathBuf> {
    let mut lines = text.split(|&byte| byte == b'\n');
    let name = marked_file(&mut lines, "mpi.h")?;
    lines.find(|line| has_profiling(line))?;
    command.resolve(name).canonicalize().ok()
}

/// Skips to the first line marker for a file of this name, and returns its path.
fn marked_file<'a>(lines: &mut impl Iterator<Item = &'a [u8]>, name: &str) -> Option<&'a Path> {
    lines.filter(|line| line.starts_with(b"# ")).find_map(|marker| {
        let path = Path::new(OsStr::from_bytes(marker.split(|&byte| byte == b'"').nth(1)?));
        path.ends_with(name).then_some(path)
    })
}

fn has_profiling(text: &[u8]) -> bool {
    text.windows(9).any(|word| word == b"PMPI_Send")
}

/// The wrappers' object file, which must be linked before the MPI library.
pub fn object(compiler: &Compiler, header: &Path) -> Result<PathBuf> {
    // An upgrade of MPI must not find the old object in the cache.
    let stamp = format!("-DACC_MPI_INSTALLED={}", header.metadata()?.mtime());
    let (our_headers, mpi_headers) = (headers()?, header.parent().unwrap_or(header));
    let flags = ["-c", "-O1", "-fPIC", "-std=gnu11", &stamp, "-I"].map(OsStr::new);
    let folders = [our_headers.as_os_str(), "-I".as_ref(), mpi_headers.as_os_str()];
    compiler.build(SOURCE, "o", &[&flags[..], &folders].concat())
}
