//! Puts accscope between a program and OpenCL.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::Options;

/// `folder` lasts as long as the run.
pub fn interpose(_program: &mut Command, _options: &Options, _folder: &Path) -> Result<()> {
    Ok(())
}
