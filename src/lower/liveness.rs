//! Whether the host may still want a scalar after a region.
//!
//! Host code is not lowered, so this reads its syntax: a variable is dead if the next thing that
//! happens to it is a plain assignment, or if nothing more happens to it at all.

use super::Lowerer;
use crate::ir::VarId;
use crate::syntax::{Children, Node};

impl<'t> Lowerer<'t> {
    pub(super) fn used_after(&self, var: VarId, region: Node<'t>) -> bool {
        let ancestors: Vec<Node> = std::iter::successors(region.parent(), Node::parent).collect();
        let Some(function) = ancestors.iter().find(|node| node.kind() == "function_definition")
        else {
            return true;
        };
        let name = self.module[var].name.as_bytes();
        let is_mention =
            |node: &Node| node.kind() == "identifier" && self.source.bytes(*node) == name;
        let mentions: Vec<Node> =
            function.descendants().filter(is_mention).filter(|&node| !in_directive(node)).collect();
        if mentions.iter().any(|&mention| is_address(mention)) {
            return true;
        }
        let next_from =
            |offset: usize| mentions.iter().copied().find(|mention| mention.start_byte() >= offset);
        let reads = |mention: Node<'t>| !overwrites(mention, &mentions);
        let mut loops = ancestors.iter().copied().filter(is_loop);
        loops.any(|node| {
            next_from(node.field("initializer").map_or(node.start_byte(), |first| first.end_byte()))
                .is_some_and(reads)
        }) || next_from(region.end_byte()).map_or(self.module[var].global, reads)
    }
}

pub fn is_loop(node: &Node) -> bool {
    matches!(node.kind(), "for_statement" | "while_statement" | "do_statement")
}

fn in_directive(mention: Node) -> bool {
    mention.parent().is_some_and(|parent| parent.kind() == "acc_arguments")
}

fn is_address(mention: Node) -> bool {
    let parent = mention.parent().filter(|parent| parent.kind() == "pointer_expression");
    parent
        .and_then(|parent| parent.field("operator"))
        .is_some_and(|operator| operator.kind() == "&")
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
