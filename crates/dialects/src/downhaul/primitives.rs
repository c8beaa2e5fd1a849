//! Tensor ops that several StableHLO ops decompose into.

use downhaul_ir::attr::{Bool, I64, I64s, Size, SymbolName};
use downhaul_ir::decl::{Inferred, one};
use downhaul_ir::text::separated;
use downhaul_ir::{Check, Extent, Extents, Region, Type, TypeRule, Types, op, require};

use super::launches::admit;
use crate::routine::Site;
use crate::stablehlo::attrs::record::Bare;
use crate::stablehlo::rules::inferred_exactly;
use crate::stablehlo::{window_positions, with_gaps};

pub(super) const TENSOR: TypeRule =
    TypeRule::new("a tensor of static shape", |ty| ty.is_tensor() && ty.is_sized());

pub(super) const FLOATS: TypeRule =
    TypeRule::new("a tensor of floats", |ty| (TENSOR.accepts)(ty) && ty.element().is_float());

const WIDE_FLOATS: TypeRule = TypeRule::new("a tensor of f32 or f64", |ty| {
    (TENSOR.accepts)(ty) && [Type::F32, Type::F64].contains(&ty.element())
});

/// Marks a product that only a sum uses. If it is computed there, the two are rounded as one.
pub const UNROUNDED: &str = "downhaul.unrounded";

/// Marks a `math.exp` that stands for a `downhaul.exp_nonpositive`.
pub const NONPOSITIVE: &str = "downhaul.nonpositive";

/// How many updates a scatter sends to one place at most, where its maker knows that.
pub const MOST_REPEATS: &str = "downhaul.most_repeats";

/// Marks a scatter each of whose windows lies wholly inside its inputs or wholly outside.
pub const WHOLE_WINDOWS: &str = "downhaul.whole_windows";

/// Marks a scatter of `f32` that adds in `f64` only because so many of its updates may meet.
pub const WIDENED: &str = "downhaul.widened";

const KEYS: TypeRule = TypeRule::new("a tensor of ui32 or ui64", |ty| {
    (TENSOR.accepts)(ty) && ty.element().is_unsigned() && ty.element().bits() >= Some(32)
});

op! {
    /// Every position of a sliding window, without copying: the result has an axis for the position
    /// along each of the operand's axes, and then one for the offset within the window along each.
    "downhaul.windows" Windows(operand: TENSOR) { sizes: I64s, strides: I64s, dilations: I64s }
        -> (result: TENSOR)
    traits(PURE, MOVEMENT)
    syntax "$operand, sizes = $sizes, strides = $strides, dilations = $dilations $attrs : $signature"
    infer(infer_windows)
    requires {
        window "There is a positive size, stride and dilation for each axis." => |op| {
            let lists = [op.sizes(), op.strides(), op.dilations()];
            let fits = |list: &[i64]| list.len() == op.operand().rank() && list.iter().all(|&n| n > 0);
            require!(lists.into_iter().all(fits), "they are {lists:?}")
        },
    }
    ensures {
        result "The result holds every window that fits." => |op| inferred_exactly(*op),
    }

    /// The exponential of floats of which none is above zero. It takes a quarter fewer instructions.
    "downhaul.exp_nonpositive" ExpNonpositive(operand: FLOATS) -> (result: FLOATS)
    traits(PURE, ELEMENTWISE)
    syntax "$operand $attrs : $type(operand, result)"
    infer(|op| one(op.operand().ty()))
    ensures {
        result "The result has the operand's type." => |op| inferred_exactly(*op),
    }

    /// The greater of two floats; either, if one is NaN or both are zero. It is one instruction.
    "downhaul.greater" Greater(lhs: FLOATS, rhs: FLOATS) -> (result: FLOATS)
    traits(PURE, ELEMENTWISE, COMMUTATIVE)
    syntax "$lhs, $rhs $attrs : $type(lhs, rhs, result)"
    infer(|op| one(op.lhs().ty()))
    requires {
        operands "The operands have one type." => |op| {
            require!(op.lhs().ty() == op.rhs().ty(), "they are {} and {}", op.lhs().ty(), op.rhs().ty())
        },
    }
    ensures {
        result "The result has the operands' type." => |op| inferred_exactly(*op),
    }

    /// The running reduction along one axis, each element included in its own result. As in
    /// `stablehlo.reduce`, the grouping and how often `init` enters are open.
    "downhaul.scan" Scan(input: TENSOR, init: TENSOR) { dimension: I64, reverse: Bool }
        -> (result: TENSOR)
    regions(body)
    traits(PURE, SINGLE_BLOCK)
    syntax "$input, $init, dim = $dimension, reverse = $reverse $attributes $body : $signature"
    infer(|op| one(op.input().ty()))
    requires {
        dimension "`dimension` is an axis of the input." => |op| {
            let (axis, rank) = (op.dimension(), op.input().rank() as i64);
            require!((0..rank).contains(&axis), "it is {axis}, and the rank is {rank}")
        },
        init "`init` is a scalar of the input's element type." => |op| {
            require!(op.init().ty() == scalar_of(op.input().ty()), "it is {}", op.init().ty())
        },
        body "The body combines two such scalars into one." => |op| {
            has_type(op.body(), &[op.init().ty(); 2], op.init().ty())
        },
    }
    ensures {
        result "The result has the input's type." => |op| inferred_exactly(*op),
    }

    /// The positions of the `keep` smallest keys along the last axis, ascending and stable.
    "downhaul.argsort" Argsort(keys: KEYS) { keep: Size } -> (positions: TENSOR)
    traits(PURE)
    syntax "$keys, keep = $keep $attrs : $signature"
    infer(|op| {
        let rows = &op.keys().extents()[..op.keys().rank() - 1];
        one(Type::sized(&[rows, &[op.keep()]].concat(), Type::I32))
    })
    requires {
        keep "The last axis has at least `keep` keys." => |op| {
            let fits = !op.keep().is_below(0) && op.keys().extents().last().is_some_and(|n| !n.is_below(op.keep()));
            require!(fits, "it keeps {} of {}", op.keep(), op.keys().ty())
        },
        length "An `i32` can count the last axis." => |op| is_countable(op.keys().ty()),
    }
    ensures {
        result "The result holds `keep` positions for each row." => |op| inferred_exactly(*op),
    }

    /// The positions that stably sort the last axis, by a comparator like `stablehlo.sort`'s.
    "downhaul.sort_by" SortBy(inputs: [TENSOR]) -> (positions: TENSOR)
    regions(comparator)
    traits(PURE, SINGLE_BLOCK)
    syntax "$inputs $attributes $comparator : $signature"
    infer(|op| one(op.inputs().at(0).ty().with_element(Type::I32)))
    requires {
        inputs "The inputs share one shape, which has an axis." => |op| {
            let shape = op.inputs().first().map_or(&[][..], |first| first.extents());
            let agree = op.inputs().iter().all(|input| input.extents() == shape);
            require!(agree && !shape.is_empty(), "they are ({})", separated(op.inputs().types()))
        },
        length "An `i32` can count the last axis." => |op| is_countable(op.inputs().at(0).ty()),
        comparator "The comparator takes two scalars of each input and gives a boolean." => |op| {
            let pairs: Types = op.inputs().iter().flat_map(|input| [scalar_of(input.ty()); 2]).collect();
            has_type(op.comparator(), &pairs, scalar_of(Type::I1))
        },
    }
    ensures {
        result "The result holds a position for each element." => |op| inferred_exactly(*op),
    }

    /// The Fourier transform along `axis`, from real and imaginary parts to such parts. A lone
    /// input is a real signal, and gives the first half of its spectrum. A lone output is the real
    /// signal that has such a spectrum, times its length. If both are lone, the parts of that half
    /// take turns along the axis.
    "downhaul.fourier" Fourier(inputs: [WIDE_FLOATS]) { axis: I64 } -> (outputs: [WIDE_FLOATS])
    traits(PURE)
    syntax "$_($inputs) $attrs : $signature"
    requires {
        inputs "There are one or two inputs of one type, which has the axis." => |op| {
            let types = op.inputs().types();
            let has_axis = is_parts(&types) && (0..types[0].rank() as i64).contains(&op.axis());
            require!(has_axis, "they are ({})", separated(&types))
        },
    }
    ensures {
        outputs "The outputs are the parts of the transform." => |op| {
            let (inputs, outputs) = (op.inputs().types(), op.outputs().types());
            let fits = is_parts(&outputs) && match (&inputs[..], &outputs[..]) {
                (&[real], &[pairs]) => real.is_static() && pairs.is_static() && real.element() == pairs.element() && {
                    let mut shape = real.shape().to_vec();
                    shape[op.axis() as usize] = shape[op.axis() as usize] / 2 * 2 + 2;
                    shape == pairs.shape()
                },
                (&[real], &[half, _]) | (&[half, _], &[real]) => is_half(half, real, op.axis()),
                _ => inputs == outputs,
            };
            require!(fits, "they are ({})", separated(&outputs))
        },
    }

    /// Runs the handler of `target`, which may have effects or fail the run. Each operand and result
    /// is the plain tensor that has the bytes which the site describes.
    "downhaul.call" Call(inputs: [TENSOR]) { target: SymbolName, site: Bare<Site> } -> (outputs: [TENSOR])
    syntax "$target($inputs) $site $attrs : $signature"
    requires {
        tensors "The site has static tensors of numbers, and a layout names each axis once." => |op| op.site().check_tensors(),
        aliases "Only a result has an alias, which is an operand of its type." => |op| op.site().check_aliases(),
        inputs "The inputs hold the site's operands." => |op| admit("input", &op.site().signature().inputs, op.inputs()),
    }
    ensures {
        outputs "The outputs hold the site's results." => |op| admit("output", &op.site().signature().outputs, op.outputs()),
    }
}

fn infer_windows(op: Windows<'_>) -> Inferred {
    let positions = op.operand().extents().iter().enumerate().map(|(axis, &length)| {
        let span = with_gaps(op.sizes()[axis].into(), op.dilations()[axis] - 1);
        window_positions(length, span, op.strides()[axis])
    });
    let shape: Extents = positions.chain(Extents::of(op.sizes())).collect();
    one(Type::sized(&shape, op.operand().ty().element()))
}

fn is_countable(ty: Type) -> Check {
    require!(ty.shape().last().is_some_and(|&length| length <= i32::MAX.into()), "it sorts {ty}")
}

fn is_parts(types: &[Type]) -> bool {
    matches!(types, [_]) || matches!(types, [re, im] if re == im)
}

/// Whether `half` holds the first half of the spectrum of `real`, along `axis`.
fn is_half(half: Type, real: Type, axis: i64) -> bool {
    let size = |(&n, at): (&Extent, i64)| if at == axis { n.div_floor(2) + 1 } else { n };
    half == Type::sized(
        &Extents::from_iter(real.extents().iter().zip(0..).map(size)),
        real.element(),
    )
}

fn scalar_of(ty: Type) -> Type {
    Type::tensor(&[], ty.element())
}

fn has_type(region: Region<'_>, inputs: &[Type], result: Type) -> Check {
    let block = region.entry();
    let found = Type::function(&block.arguments().types(), &block.yielded().types());
    require!(found == Type::function(inputs, &[result]), "it has the type {found}")
}
