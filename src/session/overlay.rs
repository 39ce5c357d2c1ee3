//! Trying an edit without touching the user's files.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, ensure};

use super::{Options, Target};
use crate::edit::Edit;
use crate::source::BOM;

impl Options {
    /// Keeps the lines that the user named on the code that they meant.
    pub fn following(mut self, edit: &Edit) -> Self {
        let Some(checks) = &mut self.checks else { return self };
        for (file, revision) in &edit.files {
            for place in checks.regions.iter_mut().filter(|place| place.covers(file)) {
                place.line = revision.follow(place.line).unwrap_or(place.line);
            }
            for ignore in checks.ignores.iter_mut().filter(|ignore| ignore.covers(file)) {
                ignore.line = ignore.line.map(|line| revision.follow(line).unwrap_or(line));
            }
        }
        self
    }

    /// The options for a run of the program as it would be after the edit.
    pub fn with_edit(mut self, edit: &Edit) -> Result<Self> {
        for (file, revision) in &edit.files {
            ensure!(
                self.target
                    .files
                    .iter()
                    .any(|named| super::translate::as_operand(named) == Path::new(&**file)),
                "{file} is an included file, where an edit cannot be tried without making it"
            );
            self.target.overlay.insert(file.clone(), revision.after.clone());
        }
        Ok(self.following(edit))
    }
}

impl Target {
    /// The preprocessor's arguments for reading `file`. One that is overlaid is read from a copy in
    /// `folder`, which goes by the file's name and finds the file's neighbours.
    pub(super) fn input(&self, file: &Path, folder: &Path) -> Result<Vec<OsString>> {
        let name = file.to_string_lossy();
        let Some(bytes) = self.overlay.get(&*name) else { return Ok(vec![file.into()]) };
        let line = format!("#line 1 \"{}\"\n", name.replace('\\', r"\\").replace('"', "\\\""));
        let copy = folder.join(file.file_name().unwrap_or_default());
        std::fs::create_dir(folder)?;
        std::fs::write(
            &copy,
            [line.as_bytes(), bytes.strip_prefix(BOM).unwrap_or(bytes)].concat(),
        )?;
        let home = file.parent().filter(|home| *home != Path::new("")).unwrap_or(Path::new("."));
        Ok(vec!["-iquote".into(), home.into(), copy.into()])
    }
}
