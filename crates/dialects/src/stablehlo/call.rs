//! Ops whose meaning lies elsewhere: in the runtime, or in another function.

use std::collections::HashSet;

use downhaul_ir::attr::{AnyAttr, AttrKind, Bool, Dict, I32, Str, SymbolName, SymbolRef};
use downhaul_ir::decl::Directive;
use downhaul_ir::text::RegionStyle;
use downhaul_ir::{Attr, Check, Dense, OpDef, Type, TypeKind, Types, op, require};

use super::rules::*;
use super::types::*;
use super::{ListOf, OutputOperandAlias, members};
use crate::func::Func;
use crate::rules::same_types;

pub(super) const OPS: &[&OpDef] = &[CustomCall::DEF, Composite::DEF];

op! {
    /// Calls something that the implementation provides.
    "stablehlo.custom_call" CustomCall(inputs: [FOREIGN]) {
        call_target_name: SymbolName,
        has_side_effect: Bool = false,
        backend_config: AnyAttr = const { &Attr::Unit },
        api_version: I32 = 1,
        called_computations: ListOf<SymbolRef> = Vec::new(),
        operand_layouts: ListOf<Layout> = Vec::new(),
        result_layouts: ListOf<Layout> = Vec::new(),
        output_operand_aliases: ListOf<OutputOperandAlias> = Vec::new(),
        result_tilings: ListOf<ListOf<Layout>> = Vec::new(),
    } -> (outputs: [FOREIGN])
    syntax "$call_target_name($inputs) $attrs : $signature"
    requires {
        config "`api_version` is 0 to 4, and `backend_config` is a dictionary for 4, else a string."
            => config_suits_version,
    }
    ensures {
        layouts "Layouts are given for all operands and results or for none, and each orders the \
                 axes of its tensor." => layouts_fit,
        aliases "Each alias names a part of an operand and a part of the results, of one type."
            => aliases_fit,
        buffers "`CreateBuffer` makes a buffer, `Pin` and `Unpin` turn a tensor into one and back, \
                 and any other call aliases each buffer that it gives to one operand." => buffers_fit,
    }

    /// An op with a name of its own, which means the same as a call of `decomposition`.
    "stablehlo.composite" Composite(inputs: [UNBUFFERED]) {
        name: Str,
        composite_attributes: Dict = &[],
        decomposition: SymbolRef,
        version: I32 = 0,
    } -> (outputs: [UNBUFFERED])
    regions([composite_regions])
    syntax "$name $inputs $REGIONS $attrs : $signature"
    requires {
        C1 "The name has a namespace, as in `my.op`."
            => |op| require!(is_namespaced(op.name()), "the name is {:?}", op.name()),
        C2 "`decomposition` is a function."
            => |op| require!(op.function().is_some(), "there is no function @{}", op.decomposition()),
        C3 "The operands have the decomposition's input types."
            => |op| same_types("it passes", &op.inputs().types(), op.function().map_or(&[], Func::inputs)),
    }
    ensures {
        C4 "The results have the decomposition's result types."
            => |op| same_types("it expects", &op.outputs().types(), op.function().map_or(&[], Func::outputs)),
    }
}

impl<'m> Composite<'m> {
    pub fn function(self) -> Option<Func<'m>> {
        self.symbol(self.decomposition())?.get()
    }
}

fn is_namespaced(name: &str) -> bool {
    let is_word = |word: &str, extra: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
    };
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.split_once('.').is_some_and(|(namespace, rest)| {
            is_word(namespace, "_") && rest.split('.').all(|word| is_word(word, "_$"))
        })
}

/// `({...}, {...})`, unless there is no region.
const REGIONS: Directive = Directive::new(
    |p, draft| match p.peek("(") {
        true => p.each("(", ")", |p| p.region(draft, &[]).map(drop)),
        false => Ok(()),
    },
    |op, p| {
        if op.regions().len() > 0 {
            p.text("(");
            p.each(op.regions(), |p, region| p.region(region, RegionStyle::FULL));
            p.text(")");
        }
    },
);

/// A list of axes or tile sizes.
pub struct Layout;

impl AttrKind for Layout {
    type Value<'a> = &'a Dense;
    const DESCRIPTION: &'static str = "a dense tensor of index with rank 1";

    fn read(attr: &Attr) -> Option<&Dense> {
        let Attr::Dense(dense) = attr else { return None };
        (dense.ty().rank() == 1 && dense.ty().element() == Type::INDEX).then_some(dense)
    }

    fn write(layout: &Dense) -> Attr {
        layout.clone().into()
    }
}

fn config_suits_version(op: CustomCall<'_>) -> Check {
    let version = op.api_version();
    require!((0..=4).contains(&version), "`api_version` is {version}")?;
    match op.attr("backend_config") {
        None => Ok(()),
        Some(Attr::Dict(_)) if version == 4 => Ok(()),
        Some(Attr::String(_) | Attr::Blob(_)) if version != 4 => Ok(()),
        Some(config) => {
            Err(format!("`backend_config` is {} for version {version}", config.abridged()))
        }
    }
}

/// The results as one type: the only one, or a tuple of them all.
fn whole_result(op: CustomCall<'_>) -> Type {
    match op.outputs().types()[..] {
        [only] => only,
        ref all => Type::new(TypeKind::Tuple(all.into())),
    }
}

fn layouts_fit(op: CustomCall<'_>) -> Check {
    match (op.attr("operand_layouts"), op.attr("result_layouts")) {
        (None, None) => return Ok(()),
        (Some(_), Some(_)) => {}
        _ => return Err("only one of `operand_layouts` and `result_layouts` is given".into()),
    }
    let results: Types = match whole_result(op).kind() {
        TypeKind::Tuple(members) => members.clone(),
        _ => op.outputs().types(),
    };
    let sides = [
        ("operand_layouts", op.operand_layouts(), op.inputs().types()),
        ("result_layouts", op.result_layouts(), results),
    ];
    sides.into_iter().try_for_each(|(name, layouts, types)| {
        has_length(name, &layouts, types.len())?;
        layouts.into_iter().zip(types).filter(|&(_, ty)| !is_unranked(ty)).try_for_each(
            |(layout, ty)| {
                require!(!matches!(ty.kind(), TypeKind::Tuple(_)), "{ty} cannot have a layout")?;
                require!(
                    layout.len() == ty.rank(),
                    "a layout of {} axes is given for {ty}",
                    layout.len()
                )?;
                let axes: Vec<i64> = layout.ints().collect();
                in_rank(name, &axes, ty.rank()).and(distinct(name, &axes))
            },
        )
    })
}

fn part(whole: Type, path: &[i64]) -> Result<Type, String> {
    let found = path.iter().try_fold(whole, |ty, &index| members(ty).get(index as usize).copied());
    found.ok_or_else(|| format!("{whole} has no part at {path:?}"))
}

fn aliased_operand(op: CustomCall<'_>, alias: &OutputOperandAlias) -> Result<Type, String> {
    let index = alias.operand_index;
    let operand = op
        .inputs()
        .ids
        .get(index as usize)
        .ok_or_else(|| format!("there is no operand {index}"))?;
    part(op.module.value(*operand).ty(), &alias.operand_tuple_indices)
}

fn aliases_fit(op: CustomCall<'_>) -> Check {
    let whole = whole_result(op);
    op.output_operand_aliases().into_iter().try_for_each(|alias| {
        let (from, to) = (aliased_operand(op, alias)?, part(whole, &alias.output_tuple_indices)?);
        require!(from == to, "an operand of type {from} is aliased to a result of type {to}")
    })
}

fn buffers_fit(op: CustomCall<'_>) -> Check {
    let (inputs, outputs) = (op.inputs().types(), op.outputs().types());
    let pins = |tensor: Type, buffer: Type| {
        (UNRANKED_TENSOR.accepts)(tensor)
            && buffer.is_memref()
            && tensor.element() == buffer.element()
            && shapes_agree(tensor, buffer)
    };
    let fits = match (op.call_target_name(), &inputs[..], &outputs[..]) {
        ("CreateBuffer", [], [buffer]) => buffer.is_memref(),
        ("Pin", [tensor], [buffer]) | ("Unpin", [buffer], [tensor]) => pins(*tensor, *buffer),
        ("CreateBuffer" | "Pin" | "Unpin", ..) => false,
        _ => return buffers_are_aliased(op),
    };
    require!(fits, "{} has the type {}", op.call_target_name(), Type::function(&inputs, &outputs))
}

fn buffers_are_aliased(op: CustomCall<'_>) -> Check {
    let (mut operands, mut results) = (HashSet::new(), HashSet::new());
    for alias in op.output_operand_aliases() {
        if aliased_operand(op, alias)?.is_memref() {
            let is_new = operands.insert((alias.operand_index, &alias.operand_tuple_indices));
            require!(
                is_new && results.insert(&alias.output_tuple_indices),
                "a buffer is aliased twice"
            )?;
        }
    }
    let (given, aliased) = (count_buffers(whole_result(op)), results.len());
    require!(given == aliased, "it gives {given} buffers, but aliases {aliased}")
}

fn count_buffers(ty: Type) -> usize {
    usize::from(ty.is_memref()) + members(ty).iter().copied().map(count_buffers).sum::<usize>()
}

/// The functions of one float that JAX calls by name on a CPU.
#[derive(Clone, Copy)]
pub enum NamedFunction {
    Lgamma,
    /// Unlike `chlo.digamma`, it is infinite at zero.
    Digamma,
}

impl CustomCall<'_> {
    pub fn named_function(self) -> Option<NamedFunction> {
        let function = match self.call_target_name() {
            "cpu_lgamma_ffi" => NamedFunction::Lgamma,
            "cpu_digamma_ffi" => NamedFunction::Digamma,
            _ => return None,
        };
        let types = self.inputs().types();
        let is_unary = matches!(types[..], [ty] if (FLOATS.accepts)(ty));
        (is_unary && types == self.outputs().types()).then_some(function)
    }
}
