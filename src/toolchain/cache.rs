//! Files named by a hash of all that went into them. They appear whole or not at all, so any number
//! of runs can share the folder.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

pub fn cache_folder() -> Result<PathBuf> {
    let named =
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = named
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .context("set HOME or XDG_CACHE_HOME")?;
    let folder = base.join("accscope");
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).with_context(|| {
        format!("cannot create {}; set XDG_CACHE_HOME to a writable folder", folder.display())
    })?;
    Ok(folder)
}

/// The file for `key`, which `build` writes if it is not there yet.
pub fn cached<'a>(
    key: impl IntoIterator<Item = &'a [u8]>,
    extension: &str,
    build: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let mut hash = Sha256::new();
    for part in key {
        hash.update(part.len().to_le_bytes());
        hash.update(part);
    }
    let name: String = hash.finalize().iter().take(16).map(|byte| format!("{byte:02x}")).collect();
    let folder = cache_folder()?;
    let path = folder.join(name).with_extension(extension);
    if !path.exists() {
        let work = tempfile::tempdir_in(&folder)
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        let unfinished = work.path().join("unfinished");
        build(&unfinished)?;
        // Another run may have finished the same folder first, which is as good.
        std::fs::rename(&unfinished, &path)
            .or_else(|error| if path.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(path)
}
