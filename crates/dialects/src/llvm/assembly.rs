//! Inline assembly.

use downhaul_ir::attr::{Array, AttrKind, Dict, Str, TypeAttr, lookup};
use downhaul_ir::{Check, OpDef, Type, TypeRule, enum_attr, op, require};

use super::rules::*;
use super::{Flag, LlvmType, TailCall, is_pointer, is_sized};

pub(super) const ASSEMBLY: &[&OpDef] = &[InlineAsm::DEF];

const RESULT: TypeRule = TypeRule::new("an LLVM type with a size, or !llvm.void", |ty| {
    is_sized(ty) || ty.get() == Some(&LlvmType::Void)
});

enum_attr! {
    pub enum AssemblySyntax(i64) { Att = "att", Intel = "intel" }
}

op! {
    /// Runs instructions that are given as text. `constraints` says where they want each result
    /// and operand, and what else they change.
    "llvm.inline_asm" InlineAsm(arguments: [SIZED]) {
        asm_string: Str,
        constraints: Str,
        has_side_effects: Flag = false,
        is_align_stack: Flag = false,
        tail_call_kind: TailCall = TailCall::None,
        asm_dialect: AssemblySyntax = AssemblySyntax::Att,
        operand_attrs: Array = &[],
    } -> (res: RESULT?)
    syntax "$(has_side_effects$has_side_effects)? $(is_align_stack$is_align_stack)? \
        $(tail_call_kind = <$tail_call_kind>)? $(asm_dialect = $asm_dialect)? \
        $(operand_attrs = $operand_attrs)? $attrs $asm_string, $constraints $arguments : $signature"
    requires {
        parent IN_CODE => |op| in_code(*op),
        tail "It is no `musttail` call." => |op| {
            require!(op.tail_call_kind() != TailCall::MustTail, "it is one")
        },
    }
    ensures {
        constraints "The constraints name the results, then the operands, then what is clobbered. \
            Just the indirect operands have an `elementtype`, and are pointers." => check_constraints,
    }
}

impl InlineAsm<'_> {
    pub fn result_type(self) -> Option<Type> {
        self.res().map(|result| result.ty()).filter(|&ty| is_sized(ty))
    }

    /// What an indirect operand points to.
    pub fn element_type(self, index: usize) -> Option<Type> {
        TypeAttr::read(lookup(Dict::read(self.operand_attrs().get(index)?)?, "elementtype")?)
    }
}

fn check_constraints(op: InlineAsm<'_>) -> Check {
    let (mut outputs, mut indirect, mut stage) = (0, Vec::new(), 0);
    for constraint in op.constraints().split(',').filter(|_| !op.constraints().is_empty()) {
        let own = match constraint.as_bytes() {
            [b'~', b'{', .., b'}'] => 2,
            [b'=', b'*', _, ..] | [b'*', _, ..] => {
                indirect.push(true);
                usize::from(!constraint.starts_with('='))
            }
            [b'=', b'&', _, ..] | [b'=', b'a'..=b'z' | b'A'..=b'Z' | b'{' | b'^' | b'@', ..] => {
                outputs += 1;
                0
            }
            [b'=' | b'~' | b'!' | b'&' | b'*', ..] | [] => {
                return Err(format!("{constraint:?} is no constraint"));
            }
            _ => {
                let tied = constraint.parse::<usize>().ok();
                require!(
                    tied.is_none_or(|output| output < outputs),
                    "there is no result {constraint}"
                )?;
                indirect.push(false);
                1
            }
        };
        require!(std::mem::replace(&mut stage, own) <= own, "{constraint:?} comes too late")?;
    }
    let results = match op.result_type().map(|ty| ty.get()) {
        Some(Some(LlvmType::Struct { fields: Some(fields), .. })) if outputs > 1 => fields.len(),
        Some(Some(LlvmType::Struct { .. })) => usize::MAX,
        result => result.iter().len(),
    };
    require!(results == outputs, "the constraints name {outputs} results")?;
    require!(
        op.arguments().len() == indirect.len(),
        "the constraints name {} operands",
        indirect.len()
    )?;
    op.arguments().iter().zip(indirect).enumerate().try_for_each(
        |(index, (operand, is_indirect))| {
            let fits = match op.element_type(index) {
                Some(element) => is_indirect && is_pointer(operand.ty()) && is_sized(element),
                None => !is_indirect,
            };
            require!(fits, "operand {index} does not suit its constraint")
        },
    )
}
