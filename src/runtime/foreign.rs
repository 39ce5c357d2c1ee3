//! Calls that the program makes to CUDA's libraries.

use anyhow::{Result, bail};

use super::Runtime;

impl Runtime<'_> {
    pub(super) fn foreign(&mut self, _call: u64, _words: &[u64]) -> Result<u64> {
        bail!("the program has overwritten its channel to accscope")
    }
}
