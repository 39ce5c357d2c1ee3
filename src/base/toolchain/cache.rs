//! A cache of build products, each named by a hash of its inputs. Entries appear atomically, so any
//! number of runs can share the folder. The least recently used are evicted.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::base::files::is_owned_by_user;
use crate::base::sync::lock;

const CAPACITY: u64 = 1 << 30;
/// An entry used within this time is never evicted, since another run may hold its path.
const IN_USE: Duration = Duration::from_secs(3600);

/// Creates the cache's folder. Code in it is loaded and run, so only the user may have access.
pub fn cache_folder() -> Result<PathBuf> {
    const ADVICE: &str = "set XDG_CACHE_HOME to a writable folder of your own";
    let named =
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = named.or_else(|| Some(std::env::home_dir()?.join(".cache"))).context(ADVICE)?;
    let folder = base.join("accscope");
    let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder);
    let metadata = (made.and_then(|()| folder.metadata()))
        .with_context(|| format!("cannot create {}; {ADVICE}", folder.display()))?;
    ensure!(is_owned_by_user(&metadata), "{} is another user's; {ADVICE}", folder.display());
    if metadata.mode() & 0o077 != 0 {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
    }
    Ok(folder)
}

/// The file for `key`, which `build` writes if it is not there yet. If another thread is building it,
/// this waits for that one. `build` may use the rest of its path's folder for scratch files.
pub fn cached<'a>(
    key: impl IntoIterator<Item = &'a [u8]>,
    extension: &str,
    build: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    // A cluster's nodes share a home, and may differ in their processors alone.
    let mut hash = Sha256::new_with_prefix(std::env::consts::ARCH);
    for part in key {
        hash.update(part.len().to_le_bytes());
        hash.update(part);
    }
    let name = hex::encode(&hash.finalize()[..16]);
    let folder = cache_folder()?;
    let path = folder.join(name).with_extension(extension);
    static ENTRIES: Mutex<BTreeMap<PathBuf, Arc<Mutex<()>>>> = Mutex::new(BTreeMap::new());
    let entry = lock(&ENTRIES).entry(path.clone()).or_default().clone();
    let _only_builder = lock(&entry);
    if let Ok(file) = File::open(&path) {
        let _ = file.set_modified(SystemTime::now());
        return Ok(path);
    }
    static TRIMMED: Once = Once::new();
    TRIMMED.call_once(|| trim(&folder, CAPACITY));
    let work = tempfile::tempdir_in(&folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let unfinished = work.path().join("unfinished");
    build(&unfinished)?;
    // Another run may have finished the same folder first, which is as good.
    fs::rename(&unfinished, &path)
        .or_else(|error| if path.exists() { Ok(()) } else { Err(error) })?;
    Ok(path)
}

/// Evicts files beyond `capacity` bytes, and what killed runs have left unfinished. Folders of
/// headers stay, since the user's dependency files name them.
fn trim(folder: &Path, capacity: u64) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let described = entries.filter_map(|entry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?.elapsed().unwrap_or_default(), metadata.len(), entry))
    });
    let mut entries: Vec<_> = described.collect();
    entries.sort_by_key(|(age, ..)| *age);
    let mut total = 0;
    for (age, size, entry) in entries {
        total += size;
        if age > IN_USE && entry.file_name().as_encoded_bytes().starts_with(b".") {
            let _ = fs::remove_dir_all(entry.path());
        } else if age > IN_USE && total > capacity {
            let _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_files_are_evicted_unless_they_may_be_in_use() {
        let folder = tempfile::tempdir().unwrap();
        let left = |capacity| {
            trim(folder.path(), capacity);
            let names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name());
            let mut names: Vec<String> = names.map(|name| name.into_string().unwrap()).collect();
            names.sort();
            names.join(" ")
        };
        for (name, hours) in [("fresh", 0), ("older", 2), ("oldest", 3), (".unfinished", 4)] {
            let path = folder.path().join(name);
            if hours < 4 { fs::write(&path, [0; 100]) } else { fs::create_dir(&path) }.unwrap();
            let used = SystemTime::now() - Duration::from_secs(3600 * hours);
            File::open(path).unwrap().set_modified(used).unwrap();
        }
        assert_eq!(left(300), "fresh older oldest");
        assert_eq!(left(250), "fresh older");
        assert_eq!(left(0), "fresh");
    }
}
