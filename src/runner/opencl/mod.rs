//! What the runner does about a program's calls to OpenCL.

use anyhow::{Result, bail};

use super::Server;

#[derive(Default)]
pub struct State {}

impl Server<'_> {
    pub(super) fn opencl(&mut self, _call: u64, _words: Vec<u64>) -> Result<()> {
        bail!("the program has overwritten its channel to accscope")
    }
}
