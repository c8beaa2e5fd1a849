//! Rules about the signatures of regions, each of which has one block.

use std::fmt;

use downhaul_ir::text::separated;
use downhaul_ir::{Check, Region, Type, Types, require};

use super::{Dims, lists_agree, scalar, shapes_agree, sizes_agree, types_of};
use crate::quant::Quantized;
use crate::stablehlo::types::{class, class_of};

pub fn arguments(region: Region<'_>) -> Types {
    region.entry().arguments().types()
}

pub fn returned(region: Region<'_>) -> Types {
    region.entry().yielded().types()
}

pub fn has_signature(name: &str, region: Region<'_>, inputs: &[Type], outputs: &[Type]) -> Check {
    require!(
        lists_agree(&arguments(region), inputs) && lists_agree(&returned(region), outputs),
        "`{name}` has the type {}, but needs ({}) -> ({})",
        signature(region),
        separated(inputs),
        separated(outputs)
    )
}

/// The element types that a reducer accumulates in.
pub fn accumulators(reducer: Region<'_>) -> impl Iterator<Item = Type> {
    types_of(reducer.entry().yielded()).map(Type::element)
}

/// The region combines two scalars for each input into one, of a type that the input's
/// elements promote to.
pub fn reduces(name: &str, reducer: Region<'_>, inputs: &[Type]) -> Check {
    let initial: Types = inputs.iter().map(|ty| scalar(ty.element())).collect();
    reduces_blocks(name, reducer, &initial, Dims::new)
}

/// Like [`reduces`], for accumulators that have the shapes of the `initial` values. Upstream lets
/// those span some of the dimensions in `room`, though the specification does not.
pub fn reduces_blocks(
    name: &str,
    reducer: Region<'_>,
    initial: &[Type],
    room: impl Fn() -> Dims,
) -> Check {
    let (arguments, results) = (reducer.entry().arguments(), reducer.entry().yielded());
    let (count, shown) = (initial.len(), signature(reducer));
    require!(
        arguments.len() == 2 * count && results.len() == count,
        "`{name}` has the type {shown}, but needs {} arguments and {count} results",
        2 * count
    )?;
    initial.iter().zip(types_of(results)).enumerate().try_for_each(|(index, (&first, result))| {
        let pair = [index, count + index].map(|position| arguments.at(position).ty());
        require!(
            pair == [result; 2] && result.is_tensor() && shapes_agree(result, first),
            "`{name}` has the type {shown}, but arguments {index} and {} and result {index} \
             should all be {}",
            count + index,
            first.with_element(pair[0].element())
        )?;
        let (from, to) = (first.element(), result.element());
        require!(promotes(from, to), "`{name}` works on {to}, which {from} does not promote to")?;
        let mut room = if result.rank() == 0 { Dims::new() } else { room() }.into_iter();
        let fits = result.shape().iter().all(|&size| room.any(|dim| sizes_agree(dim.size(), size)));
        require!(fits, "`{name}` works on {result}, which is no part of what it reduces to")
    })
}

/// Whether `to` is of the same kind as `from`, and at least as wide.
pub fn promotes(from: Type, to: Type) -> bool {
    if let (Some(from), Some(to)) = (Quantized::of(from), Quantized::of(to)) {
        return from.expressed == to.expressed && from.storage.bits() <= to.storage.bits();
    }
    let both = class_of(from) | class_of(to);
    let same_kind = class_of(from) == class_of(to) || both & !(class::BOOL | class::INTEGER) == 0;
    same_kind && class_of(to) != 0 && from.bits() <= to.bits()
}

pub fn signature(region: Region<'_>) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        write!(f, "({}) -> ({})", separated(&arguments(region)), separated(&returned(region)))
    })
}
