//! Whether the host may still want a scalar after a region.
//!
//! Host code is not lowered, so this reads its syntax: a variable is dead if the next thing that
//! happens to it is a plain assignment, or if nothing more happens to it at all.

use std::collections::HashMap;

use super::Lowerer;
use crate::ir::VarId;
use crate::syntax::{Children, Node};

/// Where a function has a name, outside its directives.
#[derive(Default)]
pub struct Mentions<'t> {
    nodes: Vec<Node<'t>>,
    has_address: bool,
}

pub type Names<'t> = HashMap<Vec<u8>, Mentions<'t>>;

impl<'t> Lowerer<'t> {
    pub(super) fn used_after(&self, var: VarId, region: Node<'t>) -> bool {
        let ancestors: Vec<Node> = std::iter::successors(region.parent(), Node::parent).collect();
        let Some(function) = ancestors.iter().find(|node| node.kind() == "function_definition")
        else {
            return true;
        };
        let mut functions = self.host.mentions.borrow_mut();
        let all = functions.entry(function.id()).or_insert_with(|| self.mentions(*function));
        let Mentions { nodes: mentions, has_address } =
            all.entry(self.module[var].name.as_bytes().into()).or_default();
        if *has_address {
            return true;
        }
        let next_from =
            |offset: usize| mentions.iter().copied().find(|mention| mention.start_byte() >= offset);
        let reads = |mention: Node<'t>| !overwrites(mention, mentions);
        let mut loops = ancestors.iter().copied().filter(is_loop);
        loops.any(|node| {
            next_from(node.field("initializer").map_or(node.start_byte(), |first| first.end_byte()))
                .is_some_and(reads)
        }) || next_from(region.end_byte()).map_or(self.module[var].global, reads)
    }

    fn mentions(&self, function: Node<'t>) -> Names<'t> {
        let mut all = Names::new();
        for parent in function.descendants().filter(|node| node.kind() != "acc_arguments") {
            for node in parent.named().into_iter().filter(|node| node.kind() == "identifier") {
                let own = all.entry(self.source.bytes(node).into()).or_default();
                own.nodes.push(node);
                own.has_address |= parent.kind() == "pointer_expression"
                    && parent.field("operator").is_some_and(|operator| operator.kind() == "&");
            }
        }
        all.values_mut().for_each(|own| own.nodes.sort_by_key(Node::start_byte));
        all
    }
}

pub fn is_loop(node: &Node) -> bool {
    matches!(node.kind(), "for_statement" | "while_statement" | "do_statement")
}

/// Whether this mention gives the name a value that does not depend on its old one.
fn overwrites(mention: Node, mentions: &[Node]) -> bool {
    let Some(parent) = mention.parent() else { return false };
    let alone =
        mentions.iter().filter(|other| parent.byte_range().contains(&other.start_byte())).count()
            == 1;
    let assigns = parent.field("left") == Some(mention)
        && parent.field("operator").is_some_and(|operator| operator.kind() == "=");
    parent.field("declarator") == Some(mention) || (assigns && alone)
}
