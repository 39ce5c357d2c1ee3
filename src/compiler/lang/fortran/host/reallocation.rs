//! The statements other than `allocate` and `deallocate` that give a declared variable new memory,
//! which its device copy must follow: assignment and `move_alloc`.

use super::HostWalker;
use super::declare::follows_allocation;
use super::site::{Site, address_of, word};
use crate::compiler::lang::fortran::lower::Result;
use crate::compiler::lang::fortran::syntax::{Expr, Node, Statement};
use crate::model::ir::{Action, DataClause};

const CREATE: DataClause = DataClause::Create { zero: false };

impl HostWalker<'_> {
    pub(super) fn follow_reallocation(&mut self, node: &Node) -> Result<()> {
        match node.statement.action() {
            Statement::Assignment(target, _) if self.is_declared_allocatable(target) => {
                self.follow_assignment(node, target)
            }
            Statement::Call(Expr::Apply(callee, arguments))
                if callee.as_name() == Some("move_alloc") =>
            {
                let argument = |position: usize, name: &str| {
                    let mut all = arguments.iter().map(Expr::keyword_and_value).enumerate();
                    all.find(|(at, (keyword, _))| {
                        keyword.as_ref().map_or(*at == position, |it| it == name)
                    })
                    .map(|(_, (_, value))| value)
                };
                let ends = argument(0, "from").zip(argument(1, "to"));
                ends.map_or(Ok(()), |(from, to)| self.follow_move(node, from, to))
            }
            _ => Ok(()),
        }
    }

    fn is_declared_allocatable(&self, object: &Expr) -> bool {
        let symbol =
            object.as_name().and_then(|name| self.lowerer.scopes.lookup(&self.scope, name));
        symbol.is_some_and(|it| it.variable().has("allocatable") && follows_allocation(&it))
            && self.allows_blocks()
            && !self.must_be_pure()
            && !self.lowerer.routines.has_directive(&self.unit_scope())
    }

    /// Replaces the device's copy if the assignment has changed the address or the size.
    fn follow_assignment(&mut self, node: &Node, target: &Expr) -> Result<()> {
        let mut site = Site::default();
        let old = self.data_item(&mut site, DataClause::Delete, target)?;
        let mut has_moved = format!("{}/={}", address_of(&target.to_string()), word(old.base));
        if self.lowerer.designator_type(&self.scope, target)?.rank > 0 {
            has_moved +=
                &format!(".or.accscope_size({target},kind=8)/={}", word(old.dimensions[0].length));
        }
        let number = self.add_directive(node, &mut site, None, (Action::ExitData, None, vec![old]));
        self.unit.directives[number].0.finalize = true;
        let after = [
            vec![format!("if ({has_moved}) then"), "call accscope_execute(accscope_w)".into()],
            self.request(node, Action::EnterData, &[(CREATE, target.clone())], "accscope_execute")?,
            vec!["end if".into(), "end block".into()],
        ];
        let before = [self.implicit_mentions(node), site.opening(number)];
        self.rewrite.surround(node, before.concat(), after.concat());
        Ok(())
    }

    /// Memory that passes from one declared variable to another keeps its device copy.
    fn follow_move(&mut self, node: &Node, from: &Expr, to: &Expr) -> Result<()> {
        let (ended, begun) =
            match (self.is_declared_allocatable(from), self.is_declared_allocatable(to)) {
                (false, false) => return Ok(()),
                (true, true) => (to, None),
                (true, false) => (from, None),
                (false, true) => (to, Some((CREATE, to.clone()))),
            };
        let ended = [(DataClause::Delete, ended.clone())];
        let before = self.request(node, Action::ExitData, &ended, "accscope_execute")?;
        let after = self.request(node, Action::EnterData, begun.as_slice(), "accscope_execute")?;
        self.rewrite.surround(node, before, after);
        Ok(())
    }
}
