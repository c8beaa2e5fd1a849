//! What an optimiser may assume or should try: the annotations of loops, and what may alias.

use downhaul_ir::attr::{AnyInt, ArrayOf, AttrKind, Bool, Distinct, I64, Loc, Node, Str};
use downhaul_ir::decl::AttrDef;
use downhaul_ir::{Check, attrs, nodes, require};

use super::Text;
use crate::fields::{Listed, one_of, spelled};

/// What any op that touches memory may say of it.
pub const ALIASING: &[AttrDef] = attrs! {
    access_groups: ArrayOf<AccessGroup>,
    alias_scopes: ArrayOf<AliasScope>,
    noalias_scopes: ArrayOf<AliasScope>,
    tbaa: ArrayOf<TbaaTag>,
};

pub const LOOPING: &[AttrDef] = attrs! { loop_annotation: LoopAnnotation };

nodes! {
    LOOPS;
    /// All that is said of one loop, on the branch that closes it.
    "llvm.loop_annotation" LoopAnnotation {
        disableNonforced?: Bool, vectorize?: LoopVectorize, interleave?: LoopInterleave,
        unroll?: LoopUnroll, unrollAndJam?: LoopUnrollAndJam, licm?: LoopLicm,
        distribute?: LoopDistribute, pipeline?: LoopPipeline, peeled?: LoopPeeled,
        unswitch?: LoopUnswitch, mustProgress?: Bool, isVectorized?: Bool, startLoc?: Loc,
        endLoc?: Loc, parallelAccesses?: Listed<AccessGroup>,
    } shared();
    /// Whether and how to vectorise.
    "llvm.loop_vectorize" LoopVectorize {
        disable?: Bool, predicateEnable?: Bool, scalableEnable?: Bool, width?: AnyInt,
        followupVectorized?: LoopAnnotation, followupEpilogue?: LoopAnnotation,
        followupAll?: LoopAnnotation,
    };
    /// How many rounds to interleave.
    "llvm.loop_interleave" LoopInterleave { count: AnyInt };
    /// Whether and how to unroll.
    "llvm.loop_unroll" LoopUnroll {
        disable?: Bool, count?: AnyInt, runtimeDisable?: Bool, full?: Bool,
        followupUnrolled?: LoopAnnotation, followupRemainder?: LoopAnnotation,
        followupAll?: LoopAnnotation,
    };
    /// Whether and how to unroll an outer loop into an inner one.
    "llvm.loop_unroll_and_jam" LoopUnrollAndJam {
        disable?: Bool, count?: AnyInt, followupOuter?: LoopAnnotation,
        followupInner?: LoopAnnotation, followupRemainderOuter?: LoopAnnotation,
        followupRemainderInner?: LoopAnnotation, followupAll?: LoopAnnotation,
    };
    /// Whether to hoist what does not change.
    "llvm.loop_licm" LoopLicm { disable?: Bool, versioningDisable?: Bool };
    /// Whether to split the loop.
    "llvm.loop_distribute" LoopDistribute {
        disable?: Bool, followupCoincident?: LoopAnnotation, followupSequential?: LoopAnnotation,
        followupFallback?: LoopAnnotation, followupAll?: LoopAnnotation,
    };
    /// Whether and how to overlap rounds.
    "llvm.loop_pipeline" LoopPipeline { disable?: Bool, initiationinterval?: AnyInt };
    /// How many rounds have been taken off.
    "llvm.loop_peeled" LoopPeeled { count?: AnyInt };
    /// Whether to move conditions out.
    "llvm.loop_unswitch" LoopUnswitch { partialDisable?: Bool };
}

nodes! {
    ALIASES;
    /// Accesses that a parallel loop may reorder.
    "llvm.access_group" AccessGroup { id: Distinct } shared();
    /// A family of scopes.
    "llvm.alias_scope_domain" AliasDomain { id: Identity, description?: Text } shared();
    /// Accesses that others can promise not to overlap.
    "llvm.alias_scope" AliasScope { id: Identity, domain: AliasDomain, description?: Text } shared();
    /// The root of one language's types.
    "llvm.tbaa_root" TbaaRoot { id?: Text } shared() bare();
    /// A type, by its members or else by its parent.
    "llvm.tbaa_type_desc" TbaaType { id: Text, members: Members } shared() checked(in_order);
    /// A type at an offset.
    "llvm.tbaa_member" TbaaMember { typeDesc: TbaaNode, offset: I64 } unnamed(", ");
    /// An access to a member of a type.
    "llvm.tbaa_tag" TbaaTag { base_type: TbaaType, access_type: TbaaType, offset: I64, constant?: Bool }
    shared();
}

one_of! {
    Identity "a string or a `distinct[N]<>`" = Str | Distinct;
    TbaaNode "a #llvm.tbaa_root or a #llvm.tbaa_type_desc" = TbaaRoot | TbaaType;
}

spelled! {
    /// `{<#type, 0>, <#type, 8>}`
    Members: ArrayOf<TbaaMember>, "a list of #llvm.tbaa_member",
        |p| p.list::<_, 4>("{", "}", TbaaMember::parse).map(|all| Members::write(&all)),
        |all, p| {
            p.text("{");
            p.each(all, |p, member| TbaaMember::print(member, p));
            p.text("}");
        };
}

fn in_order(ty: Node) -> Check {
    let members = ty.field("members").and_then(Members::read).unwrap_or_default();
    let offsets = members.iter().filter_map(|member| member.as_node()?.number("offset"));
    require!(offsets.is_sorted(), "the offsets of the members do not rise")
}
