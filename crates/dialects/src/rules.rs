//! The checks that the ops of several dialects share.

use downhaul_ir::text::separated;
use downhaul_ir::{Check, DYNAMIC, Op, OpDef, Region, Type, Value, ValueList, require};

/// `what` leads into the list that was found, as "it returns" does.
pub fn same_types(what: &str, found: &[Type], expected: &[Type]) -> Check {
    require!(
        found == expected,
        "{what} ({}), but ({}) is expected",
        separated(found),
        separated(expected)
    )
}

/// The op stands directly inside one of `parents`.
pub fn inside(op: Op<'_>, parents: &[&OpDef]) -> Check {
    let fits = op.parent().is_some_and(|parent| parents.contains(&parent.def()));
    require!(fits, "it stands inside {}", op.parent().map_or("nothing", Op::name))
}

pub fn takes(region: Region<'_>, expected: &[Type]) -> Check {
    same_types("the region takes", &region.entry().arguments().types(), expected)
}

/// The region's one block ends in a `terminator` whose operands have the expected types.
pub fn ends_in(region: Region<'_>, terminator: &OpDef, expected: &[Type]) -> Check {
    let last = region.entry().terminator().map_or("nothing", Op::name);
    require!(last == terminator.name, "the region ends in {last}")?;
    same_types("the region yields", &region.entry().yielded().types(), expected)
}

/// Whether two lists of sizes agree wherever both are known.
pub fn compatible(a: &[i64], b: &[i64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a == b || a == DYNAMIC || b == DYNAMIC)
}

/// There is one value for each size that `ty` leaves open.
pub fn sizes_given(ty: Type, sizes: ValueList<'_>) -> Check {
    let (wanted, found) = (ty.shape().iter().filter(|&&size| size == DYNAMIC).count(), sizes.len());
    require!(found == wanted, "there are {found} sizes for {wanted} dimensions")
}

pub const SIZES: &str = "There is one size for each dynamic dimension.";
pub const INDICES: &str = "There is one index for each dimension.";

pub fn indexes(shaped: Value<'_>, indices: ValueList<'_>) -> Check {
    let count = indices.len();
    require!(count == shaped.rank(), "there are {count} indices into {}", shaped.ty())
}

pub fn is_permutation(axes: &[i64], rank: usize) -> Check {
    let mut sorted = axes.to_vec();
    sorted.sort_unstable();
    require!(sorted.into_iter().eq(0..rank as i64), "{axes:?} is no order of {rank} dimensions")
}

pub const HAS_DIMENSION: &str = "The source has a dimension.";

/// One of an unknown rank may have one.
pub fn has_dimension(source: Value<'_>) -> Check {
    let (ty, is_ranked) = (source.ty(), source.ty().is_tensor() || source.ty().is_memref());
    require!(ty.rank() > 0 || !is_ranked, "the source is {ty}")
}
