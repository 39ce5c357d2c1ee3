//! Edits of Fortran source.

use anyhow::{Result, bail};

use super::syntax::{DIALECT, HOST_SYNTAX};
use crate::compiler::directive::{Dialect, DirectiveKind, HostSyntax};
use crate::compiler::edit::{Quotes, Revision, Splice};
use crate::compiler::lang::Editor;
use crate::model::recording::Change;

impl Editor for super::Fortran {
    fn directive_syntax(&self) -> (&'static dyn Dialect, &'static HostSyntax) {
        (DIALECT, &HOST_SYNTAX)
    }

    fn directive_on(&self, _line: &str) -> Option<DirectiveKind> {
        None
    }

    fn splices(&self, _: &Revision, _: &Change, _: &mut Quotes) -> Result<Vec<Splice>> {
        bail!("accscope cannot edit Fortran")
    }
}
