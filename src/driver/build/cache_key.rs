//! What a compiler's product depends on beside its text, so that the cache never gives a stale one.

use std::path::{Path, PathBuf};

use super::compile_command::CompileCommand;
use super::flags::starts_with_any;
use super::{Errors, to_errors};
use crate::base::toolchain::cached;
use crate::device::host_name;

/// The flags with which a compiler reads or writes files that the cache knows nothing of.
const WITH_OTHER_FILES: &str = "@ -B -specs --specs -fplugin -fpass-plugin -fprofile -fauto-profile \
    --coverage -ftest-coverage -gsplit-dwarf -save-temps -fsanitize-blacklist -fsanitize-ignorelist";

impl CompileCommand {
    /// Whether all that the compiler makes of the preprocessed `text` follows from it and the
    /// [settings](Self::settings).
    pub(super) fn is_cacheable(&self, text: &[u8]) -> bool {
        let prefixes = Vec::from_iter(WITH_OTHER_FILES.split(' '));
        let text = String::from_utf8_lossy(text);
        let assembles_files = text.contains(".incbin") || text.contains(".include ");
        !assembles_files && !self.flags.iter().any(|flag| starts_with_any(flag, &prefixes))
    }

    /// The compiler, its flags and its surroundings, as parts of a key.
    pub(super) fn settings(&self) -> Vec<Vec<u8>> {
        let flags = || self.flags.iter().map(|flag| flag.as_encoded_bytes().to_vec());
        // A cluster's nodes share the cache, and `-march=native` means another processor on each.
        let is_native = flags().any(|flag| flag.ends_with(b"=native"));
        let machine = is_native.then(host_name).flatten().unwrap_or_default();
        // A compiler that is replaced, or a wrapper that is edited, may keep its version.
        let program = which::which(&self.compiler.program).unwrap_or_default();
        let modified = program.metadata().and_then(|file| file.modified()).ok();
        let (version, here) = (&self.compiler.version, std::env::current_dir().ok());
        let surroundings = format!("{program:?} {modified:?} {version} {here:?} {machine}");
        flags().chain([surroundings.into_bytes()]).collect()
    }
}

/// As [`cached`], for a `build` that fails with all the compiler's errors.
pub fn cached_product<'a>(
    key: impl IntoIterator<Item = &'a [u8]>,
    extension: &str,
    build: impl FnOnce(&Path) -> Result<(), Errors>,
) -> Result<PathBuf, Errors> {
    let mut errors = None;
    let build = |entry: &Path| Ok(build(entry).map_err(|all| errors.insert(all)[0].clone())?);
    cached(key, extension, build).map_err(|error| errors.unwrap_or_else(|| to_errors(error)))
}
