//! Blocks as values, as in C's `goto *address`.

use std::collections::{HashMap, HashSet};

use downhaul_ir::attr::{AttrKind, I32s, SymbolRef};
use downhaul_ir::decl::{Directive, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Block, Check, Op, OpDef, OpView, ValueList, op, require};

use super::control::PASSES;
use super::metadata::{Tag, TaggedBlock};
use super::rules::*;
use super::{Func, ptr};
use crate::cf::{self, syntax};

pub(super) const LABELS: &[&OpDef] = &[BlockTag::DEF, BlockAddress::DEF, IndirectBr::DEF];

op! {
    /// Names the block that it stands in.
    "llvm.blocktag" BlockTag() { tag: Tag } -> ()
    syntax "$tag $attrs"
    requires { parent IN_CODE => |op| in_code(*op), }

    /// The address of a block.
    "llvm.blockaddress" BlockAddress() { block_addr: TaggedBlock } -> (res: LOCAL)
    traits(PURE)
    syntax "$block_addr $attrs : $type(res)"
    infer(|_| one(ptr()))
    requires {
        parent IN_CODE => |op| in_code(*op),
        block "The function has a block with the tag, which is not its first." => |op| {
            require!(op.target().is_some(), "there is no block {}", op.block_addr())
        },
    }

    /// Continues at the block whose address is `addr`, which must be one of the targets.
    "llvm.indirectbr" IndirectBr(addr: POINTER, succOperands: [SIZED]) { indbr_operand_segments: I32s }
        -> ()
    successors([targets])
    traits(TERMINATOR)
    syntax "$addr : $type(addr), $TARGETS $attrs"
    requires { arguments PASSES => check_edges, }
}

/// The number in the first tag of a block.
pub fn tag_of(block: Block<'_>) -> Option<i64> {
    tags(block).next()
}

fn tags(block: Block<'_>) -> impl Iterator<Item = i64> {
    let tags = block.ops().filter(|op| op.is::<BlockTag>());
    tags.filter_map(|op| Tag::read(op.attr("tag")?)?.number("id"))
}

impl<'m> BlockAddress<'m> {
    pub fn target(self) -> Option<(Func<'m>, Block<'m>)> {
        let name = SymbolRef::read(self.block_addr().field("function")?)?;
        let tag = self.block_addr().field("tag")?.as_node()?.number("id")?;
        let function: Func = self.symbol(name)?.get()?;
        let mut blocks = function.regions().next()?.blocks().skip(1);
        Some((function, blocks.find(|&block| tags(block).any(|own| own == tag))?))
    }
}

impl<'m> IndirectBr<'m> {
    /// Each target, with the values that are passed to it.
    pub fn edges(self) -> impl Iterator<Item = (Block<'m>, ValueList<'m>)> {
        self.targets().zip(cf::segments(self.succOperands(), self.indbr_operand_segments()))
    }
}

fn check_edges(op: IndirectBr<'_>) -> Check {
    cf::divides(op.indbr_operand_segments(), op.succOperands(), op.targets().len())?;
    let mut passed = HashMap::new();
    op.edges().try_for_each(|(target, values)| {
        cf::passes(values, target)?;
        let is_same = *passed.entry(target).or_insert(values.ids) == values.ids;
        require!(is_same, "it passes two lists of values to one block")
    })
}

pub(super) fn check_tags(op: Func<'_>) -> Check {
    let (mut all, mut seen) = (op.body().blocks().flat_map(tags), HashSet::new());
    all.try_for_each(|tag| require!(seen.insert(tag), "the tag {tag} occurs twice"))
}

const TARGETS: Directive =
    Directive::new(parse_targets, print_targets).spelling(&["indbr_operand_segments"]);

fn parse_targets<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let sizes =
        p.list::<_, 8>("[", "]", |p| syntax::parse_target(p, draft, 1).map(|size| size as i64))?;
    draft.set_attr("indbr_operand_segments", I32s::write(&sizes));
    Ok(())
}

fn print_targets(op: Op<'_>, p: &mut Printer) {
    p.text("[");
    p.each(IndirectBr::wrap(op).edges(), |p, (target, values)| {
        syntax::print_target(target, values, p)
    });
    p.text("]");
}
