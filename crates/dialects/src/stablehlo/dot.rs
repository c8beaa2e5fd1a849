//! Matrix products and their generalisations.

use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::decl::{Directive, Inferred, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Attr, Check, Op, OpDef, OpState, Type, ValueId, op, require};

use super::attrs::record::{self, Field};
use super::compression::{each_extra_has_one_role, groups_fit, scales_cover};
use super::rules::*;
use super::types::*;
use super::{
    BlockScalingConfig, DotAlgorithm, DotDimensionNumbers, ListOf, Precision, SparsityConfig,
};
use crate::quant::Quantized;

pub(super) const OPS: &[&OpDef] = &[DotGeneral::DEF, Dot::DEF, Einsum::DEF, UnaryEinsum::DEF];

op! {
    /// Sums products over the contracting axes, for each position along the batching axes. The
    /// result's axes are the batching ones, then the rest of `lhs`, then the rest of `rhs`.
    /// `ext_operands` are the scales, zero points and indices of operands that are scaled in
    /// blocks or sparse.
    "stablehlo.dot_general" DotGeneral(lhs: TENSOR, rhs: ANY_TENSOR, ext_operands: [TENSOR]) {
        dot_dimension_numbers: DotDimensionNumbers,
        precision_config: ListOf<Precision> = Vec::new(),
        algorithm: Algorithm = None,
        block_scaling_config: BlockScalingConfig?,
        sparsity_config: SparsityConfig?,
    } -> (result: ANY_TENSOR)
    traits(PURE, CONTRACTION)
    syntax "$lhs, $rhs, $([$ext_operands], )?$DOT_DIMENSIONS$(, precision = $precision_config)?\
            $(, algorithm = $algorithm)? $attrs : $signature"
    infer(|op| contracted(op.lhs().ty(), op.rhs().ty(), op.dot_dimension_numbers()))
    requires {
        C1 "Both operands have the same number of batching axes."
            => |op| same_length(op.batching(0), op.batching(1)),
        C2 "Both operands have the same number of contracting axes."
            => |op| same_length(op.contracting(0), op.contracting(1)),
        C3 "No axis of `lhs` is named twice." => |op| disjoint(op.batching(0), op.contracting(0)),
        C4 "No axis of `rhs` is named twice." => |op| disjoint(op.batching(1), op.contracting(1)),
        C5 "The batching axes of `lhs` exist." => |op| exist(op.batching(0), op.lhs().ty()),
        C6 "The contracting axes of `lhs` exist." => |op| exist(op.contracting(0), op.lhs().ty()),
        C7 "The batching axes of `rhs` exist." => |op| exist(op.batching(1), op.rhs().ty()),
        C8 "The contracting axes of `rhs` exist." => |op| exist(op.contracting(1), op.rhs().ty()),
        extras "The configurations name each extra operand once. With any, all types are integers \
                or floats." => each_extra_has_one_role,
        scaling "The blocks fill a scaled operand, and each has a scale and perhaps a zero point."
            => |op| scales_cover(op, 0).and(scales_cover(op, 1)),
        sparsity "A sparse operand keeps one element of each group along a contracting axis, and \
                  has an index for each." => |op| groups_fit(op, 0).and(groups_fit(op, 1)),
        C9 "Paired batching axes have the same size." => |op| {
            paired_sizes((op.lhs().ty(), op.batching(0).1), (op.rhs().ty(), op.batching(1).1))
        },
        C10 "Paired contracting axes have the same size." => |op| {
            paired_sizes((op.dense(0), op.contracting(0).1), (op.dense(1), op.contracting(1).1))
        },
        C11 "`precision_config` has at most two entries." => |op| precisions_at_most_two(*op),
        C11 warning "`precision_config`, if it is given, has an entry for each operand."
            => |op| precisions_for_both(*op),
        C21 "With an algorithm, every precision is DEFAULT." => |op| {
            let is_default = || op.precision_config().iter().all(|&precision| precision == Precision::Default);
            require!(op.algorithm().is_none() || is_default(), "there is another precision too")
        },
        C22 "An algorithm splits `lhs` into at least one component."
            => |op| counts(op, "lhs_component_count", |algorithm| algorithm.lhs_component_count),
        C23 "An algorithm splits `rhs` into at least one component."
            => |op| counts(op, "rhs_component_count", |algorithm| algorithm.rhs_component_count),
        C24 "An algorithm has at least one primitive operation."
            => |op| counts(op, "num_primitive_operations", |algorithm| algorithm.num_primitive_operations),
        algorithm "The algorithm is one that some hardware is known to support."
            => |op| op.algorithm().map_or(Ok(()), is_known),
    }
    ensures {
        C12 "The result's shape is the batching sizes, then the other sizes of `lhs` and of `rhs`."
            => |op| inferred_shapes(*op),
        C13 warning "Operands that are not quantized have one element type."
            => |op| if op.ext_operands().is_empty() { unquantized_operands_match(*op) } else { Ok(()) },
        C14 "If anything is quantized, `rhs` is, and `lhs` is exactly when the result is."
            => |op| quantized_together(*op),
        C15 "The zero points of a quantized `rhs` are 0." => |op| {
            let mut parameters = Quantized::of(op.rhs().ty()).into_iter().flat_map(|quantized| &quantized.parameters);
            require!(parameters.all(|parameter| parameter.zero_point == 0), "`rhs` is {}", op.rhs().ty())
        },
        C16 "`rhs` is not quantized along a contracting axis." => |op| {
            let axis = Quantized::axis_of(op.rhs().ty()).filter(|axis| op.contracting(1).1.contains(axis));
            axis.map_or(Ok(()), |axis| Err(format!("`rhs` is quantized along axis {axis}")))
        },
        C17 "Quantized operands have one storage type." => |op| one_storage_type(*op),
        C18 "Quantized operands and their result have one expressed type." => |op| one_expressed_type(*op),
        C19 "If `rhs` is quantized per tensor, a quantized result is too." => |op| stays_per_tensor(*op),
        C20 "If only `rhs` is quantized, it expresses the element type of `lhs` and the result."
            => |op| weights_express_elements(*op),
    }

    /// The product of two vectors or matrices.
    "stablehlo.dot" Dot(lhs: TENSOR, rhs: ANY_TENSOR) {
        precision_config: ListOf<Precision> = Vec::new(),
    } -> (result: ANY_TENSOR)
    traits(PURE, CONTRACTION)
    syntax "$lhs, $rhs$(, precision = $precision_config)? $attrs : $signature"
    infer(|op| contracted(op.lhs().ty(), op.rhs().ty(), &op.dot_dimension_numbers()))
    requires {
        ranks "Each operand is a vector or a matrix." => |op| {
            types_of(op.operands()).try_for_each(|ty| require!(matches!(ty.rank(), 1 | 2), "one is {ty}"))
        },
        sizes "The last axis of `lhs` and the first of `rhs` have the same size."
            => |op| paired_sizes((op.lhs().ty(), &[op.lhs().rank() as i64 - 1]), (op.rhs().ty(), &[0])),
        precision "`precision_config` has at most two entries." => |op| precisions_at_most_two(*op),
    }
    ensures { shape "The result has the operands' other axes." => |op| inferred_shapes(*op), }

    /// A contraction of two tensors in Einstein's notation.
    "stablehlo.einsum" Einsum(lhs: TENSOR, rhs: TENSOR) { einsum_config: Str } -> (result: TENSOR)
    traits(PURE, CONTRACTION)
    syntax "$lhs, $rhs, config = $einsum_config $attrs : $signature"

    /// A contraction of one tensor in Einstein's notation.
    "stablehlo.unary_einsum" UnaryEinsum(operand: TENSOR) { einsum_config: Str } -> (result: TENSOR)
    traits(PURE)
    syntax "$operand, config = $einsum_config $attrs : $signature"
}

impl<'m> DotGeneral<'m> {
    /// Describes the op for operands that are neither scaled nor sparse.
    pub fn plain(lhs: ValueId, rhs: ValueId, numbers: &DotDimensionNumbers) -> OpState {
        Self::state(lhs, rhs, &[], numbers, None, None)
    }

    fn batching(self, side: usize) -> Named<'m> {
        self.dot_dimension_numbers().batching()[side]
    }

    fn contracting(self, side: usize) -> Named<'m> {
        self.dot_dimension_numbers().contracting()[side]
    }
}

impl DotDimensionNumbers {
    /// The batch axes of the left and of the right operand.
    pub fn batches(&self) -> [&[i64]; 2] {
        self.batching().map(|(_, axes)| axes)
    }

    /// The contracted axes of the left and of the right operand.
    pub fn depths(&self) -> [&[i64]; 2] {
        self.contracting().map(|(_, axes)| axes)
    }

    pub(crate) fn batching(&self) -> [Named<'_>; 2] {
        [
            ("lhs_batching_dimensions", &self.lhs_batching_dimensions),
            ("rhs_batching_dimensions", &self.rhs_batching_dimensions),
        ]
    }

    pub(crate) fn contracting(&self) -> [Named<'_>; 2] {
        [
            ("lhs_contracting_dimensions", &self.lhs_contracting_dimensions),
            ("rhs_contracting_dimensions", &self.rhs_contracting_dimensions),
        ]
    }
}

impl Dot<'_> {
    /// The numbers of the `dot_general` that does the same.
    pub fn dot_dimension_numbers(self) -> DotDimensionNumbers {
        DotDimensionNumbers {
            lhs_contracting_dimensions: vec![self.lhs().rank() as i64 - 1],
            rhs_contracting_dimensions: vec![0],
            ..Default::default()
        }
    }
}

/// The shape of a product. Its element type is free, and that of `lhs` unless it is spelled.
pub(crate) fn contracted(lhs: Type, rhs: Type, numbers: &DotDimensionNumbers) -> Inferred {
    let (batching, contracting) = (numbers.batching(), numbers.contracting());
    let (left, right) = (dims(lhs), dims(rhs));
    let pairs = batching[0].1.iter().zip(batching[1].1);
    let batch = pairs.map(|(&i, &j)| left[i as usize].meet(right[j as usize]));
    let mut all: Dims = batch.collect::<Option<_>>().ok_or("a batching size exceeds its bound")?;
    all.extend(dims_without(lhs, &[batching[0].1, contracting[0].1]));
    all.extend(dims_without(rhs, &[batching[1].1, contracting[1].1]));
    one(tensor_of(&all, lhs.element()))
}

fn precision_count(op: Op<'_>) -> usize {
    if let Some(Attr::Array(entries)) = op.attr("precision_config") { entries.len() } else { 0 }
}

pub(crate) fn precisions_at_most_two(op: Op<'_>) -> Check {
    require!(precision_count(op) <= 2, "it has {}", precision_count(op))
}

pub(super) fn precisions_for_both(op: Op<'_>) -> Check {
    require!(precision_count(op) != 1, "it has one")
}

fn counts(op: DotGeneral<'_>, name: &str, count: fn(&DotAlgorithm) -> i64) -> Check {
    positive(name, op.algorithm().map(count).as_slice())
}

fn is_known(algorithm: &DotAlgorithm) -> Check {
    let types =
        [algorithm.lhs_precision_type, algorithm.rhs_precision_type, algorithm.accumulation_type];
    let [lhs, rhs, sum] = types.map(|ty| ty.float_format().map_or("", |format| format.name()));
    let is_f8 = |name: &str| name.starts_with("f8") && !name.ends_with("FNU");
    let is_known = match (lhs, sum, algorithm.num_primitive_operations) {
        (_, "f32", 1) if is_f8(lhs) && is_f8(rhs) => true,
        _ if lhs != rhs || algorithm.allow_imprecise_accumulation => false,
        ("bf16", "f32", 1 | 3 | 6 | 9) | ("tf32", "f32", 1 | 3) | ("f16", "f32", 1) => true,
        ("f16" | "bf16" | "f32" | "f64", _, 1) => lhs == sum,
        _ => false,
    };
    let is_whole = algorithm.lhs_component_count == 1 && algorithm.rhs_component_count == 1;
    require!(is_known && is_whole, "the algorithm is {}", algorithm.show())
}

/// A [`DotAlgorithm`] that may be absent, and that custom syntax writes without its prefix.
pub struct Algorithm;

impl AttrKind for Algorithm {
    type Value<'a> = Option<&'a DotAlgorithm>;
    const DESCRIPTION: &'static str = DotAlgorithm::DESCRIPTION;

    fn read(attr: &Attr) -> Option<Self::Value<'_>> {
        attr.get().map(Some)
    }

    fn write(algorithm: Self::Value<'_>) -> Attr {
        algorithm.map_or(Attr::Unit, DotAlgorithm::write)
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Attr> {
        if p.peek("<") { record::parse::<DotAlgorithm>(p) } else { p.attribute() }
    }

    fn print(attr: &Attr, p: &mut Printer) {
        attr.get::<DotAlgorithm>()
            .into_iter()
            .for_each(|algorithm| write!(p, "{}", algorithm.show()));
    }
}

/// `batching_dims = [0] x [0], contracting_dims = [2] x [1]`
const DOT_DIMENSIONS: Directive =
    Directive::new(parse_dimensions, print_dimensions).spelling(&["dot_dimension_numbers"]);

fn parse_dimensions<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let pair = |p: &mut Parser<'s>| -> Parsed<_> {
        p.expect("=")?;
        let lhs = p.integers()?.into_vec();
        p.expect("x")?;
        Ok((lhs, p.integers()?.into_vec()))
    };
    let mut numbers = DotDimensionNumbers::default();
    if p.eat("batching_dims") {
        (numbers.lhs_batching_dimensions, numbers.rhs_batching_dimensions) = pair(p)?;
        p.expect(",")?;
    }
    p.expect("contracting_dims")?;
    (numbers.lhs_contracting_dimensions, numbers.rhs_contracting_dimensions) = pair(p)?;
    draft.set_attr("dot_dimension_numbers", Attr::dialect(numbers));
    Ok(())
}

fn print_dimensions(op: Op<'_>, p: &mut Printer) {
    let Some(op) = op.get::<DotGeneral>() else { return };
    if !op.batching(0).1.is_empty() {
        write!(p, "batching_dims = {:?} x {:?}, ", op.batching(0).1, op.batching(1).1);
    }
    write!(p, "contracting_dims = {:?} x {:?}", op.contracting(0).1, op.contracting(1).1);
}
