//! The `tensor` dialect: the elements, sizes and slices of tensors, as exporters use them.

mod slices;

use downhaul_ir::attr::{I64, I64s};
use downhaul_ir::decl::one;
use downhaul_ir::{Check, DYNAMIC, Dialect, Op, Shape, Type, TypeKind, TypeRule, op, require};

pub use self::slices::*;
use crate::arith::rules::{INDEX, has_type, is_integer_or_index};
use crate::memref::groups::{self, Groups, OUTPUT_SHAPE};
use crate::rules::{
    HAS_DIMENSION, INDICES, SIZES, compatible, ends_in, has_dimension, indexes, inside,
    sizes_given, takes,
};
use crate::stablehlo::rules::{all_types, same_elements, same_shapes};

pub static DIALECT: Dialect = Dialect::new(
    "tensor",
    &[
        &[Empty::DEF, Splat::DEF, FromElements::DEF, Generate::DEF, Yield::DEF],
        &[Dim::DEF, Rank::DEF, Extract::DEF, Insert::DEF],
        &[Cast::DEF, Reshape::DEF, ExpandShape::DEF, CollapseShape::DEF, Concat::DEF],
        SLICES,
    ],
);

pub(crate) const TENSOR: TypeRule = TypeRule::new("a tensor", |ty| {
    matches!(ty.kind(), TypeKind::Tensor { .. } | TypeKind::UnrankedTensor(_))
});
pub(crate) const RANKED: TypeRule = TypeRule::new("a ranked tensor", Type::is_tensor);
const SHAPE: TypeRule = TypeRule::new("a tensor of integers with one dimension", |ty| {
    ty.is_tensor() && ty.rank() == 1 && is_integer_or_index(ty.element())
});

const ELEMENT: &str = "The scalar has the tensor's element type.";
const BODY: &str = "The body takes an index for each dimension, and yields an element.";

op! {
    /// A tensor whose elements may be anything.
    "tensor.empty" Empty(sizes: [INDEX]) -> (result: RANKED)
    traits(PURE, MOVEMENT)
    syntax "($sizes) $attrs : $type(result)"
    ensures { sizes SIZES => |op| sizes_given(op.result().ty(), op.sizes()), }

    /// A tensor in which every element is `input`.
    "tensor.splat" Splat(input: TypeRule::ANY, sizes: [INDEX]) -> (result: RANKED)
    traits(PURE, MOVEMENT)
    syntax "$input$([$sizes])? $attrs : $type(result)"
    ensures {
        sizes SIZES => |op| sizes_given(op.result().ty(), op.sizes()),
        element ELEMENT => |op| has_type(op.input(), op.result().ty().element()),
    }

    /// A tensor of scalars, in row-major order.
    "tensor.from_elements" FromElements(elements: [TypeRule::ANY]) -> (result: RANKED)
    traits(PURE)
    syntax "$elements $attrs : $type(result)"
    ensures {
        elements "There is one operand of the element type for each element." => |op| {
            let (count, ty) = (op.elements().len() as i64, op.result().ty());
            require!(ty.element_count() == Some(count), "there are {count} elements for {ty}")?;
            op.elements().iter().try_for_each(|element| has_type(element, ty.element()))
        },
    }

    /// A tensor of what `body` yields at each position.
    "tensor.generate" Generate(sizes: [INDEX]) -> (result: RANKED)
    regions(body)
    traits(PURE, SINGLE_BLOCK)
    syntax "$sizes $body $attrs : $type(result)"
    ensures {
        sizes SIZES => |op| sizes_given(op.result().ty(), op.sizes()),
        body BODY => |op| yields_elements(*op),
    }

    /// Ends the body of `tensor.generate` or `tensor.pad`.
    "tensor.yield" Yield(value: TypeRule::ANY) -> ()
    traits(TERMINATOR)
    syntax "$value $attrs : $type(value)"
    requires {
        parent "It stands directly inside `tensor.generate` or `tensor.pad`." => |op| inside(*op, &[Generate::DEF, Pad::DEF]),
    }

    /// The size of one dimension.
    "tensor.dim" Dim(source: TENSOR, index: INDEX) -> (result: INDEX)
    traits(PURE)
    syntax "$attrs $source, $index : $type(source)"
    infer(|_| one(Type::INDEX))
    requires { rank HAS_DIMENSION => |op| has_dimension(op.source()), }

    /// The number of dimensions.
    "tensor.rank" Rank(source: TENSOR) -> (result: INDEX)
    traits(PURE)
    syntax "$source $attrs : $type(source)"
    infer(|_| one(Type::INDEX))

    /// One element. An index out of bounds is undefined.
    "tensor.extract" Extract(source: RANKED, indices: [INDEX]) -> (result: TypeRule::ANY)
    traits(PURE)
    syntax "$source[$indices] $attrs : $type(source)"
    infer(|op| one(op.source().ty().element()))
    requires { indices INDICES => |op| indexes(op.source(), op.indices()), }
    ensures { element ELEMENT => |op| has_type(op.result(), op.source().ty().element()), }

    /// `dest` with one element replaced. An index out of bounds is undefined.
    "tensor.insert" Insert(scalar: TypeRule::ANY, dest: RANKED, indices: [INDEX]) -> (result: RANKED)
    traits(PURE)
    syntax "$scalar into $dest[$indices] $attrs : $type(dest, result)"
    infer(|op| one(op.dest().ty()))
    requires {
        indices INDICES => |op| indexes(op.dest(), op.indices()),
        element ELEMENT => |op| has_type(op.scalar(), op.dest().ty().element()),
    }
    ensures { result LIKE_DEST => |op| has_type(op.result(), op.dest().ty()), }

    /// The same tensor, under a type that says more or less about its shape.
    "tensor.cast" Cast(source: TENSOR) -> (dest: TENSOR)
    traits(PURE, MOVEMENT)
    syntax "$source $attrs : $type(source) to $type(dest)"
    ensures {
        types "Both types have the same elements, and could describe the same shape."
            => |op| same_elements(all_types(*op)).and(same_shapes(all_types(*op))),
    }

    /// The same elements, under the sizes that `shape` holds.
    "tensor.reshape" Reshape(source: TENSOR, shape: SHAPE) -> (result: TENSOR)
    traits(PURE, MOVEMENT)
    syntax "$source($shape) $attrs : $signature"
    ensures {
        types "The elements stay the same, and `shape` has an entry for each dimension of the result." => |op| {
            let (from, to) = (op.source().ty(), op.result().ty());
            let has_rank = !to.is_tensor() || op.shape().shape() == [to.rank() as i64];
            let has_count = from.element_count().zip(to.element_count()).is_none_or(|(a, b)| a == b);
            require!(from.element() == to.element() && has_rank && has_count, "it reshapes {from} to {to} by {}", op.shape().ty())
        },
    }

    /// Splits dimensions.
    "tensor.expand_shape" ExpandShape(source: RANKED, output_shape: [INDEX]) {
        reassociation: Groups,
        static_output_shape: I64s,
    } -> (result: RANKED)
    traits(PURE, MOVEMENT)
    syntax "$source $reassociation output_shape $OUTPUT_SHAPE $attrs : $type(source) into $type(result)"
    ensures {
        groups groups::GROUPED => |op| groups::check(op.reassociation(), op.result().ty(), op.source().ty()),
        output_shape groups::SPELLED => |op| groups::check_output_shape(*op),
    }

    /// Joins dimensions.
    "tensor.collapse_shape" CollapseShape(source: RANKED) { reassociation: Groups } -> (result: RANKED)
    traits(PURE, MOVEMENT)
    syntax "$source $reassociation $attrs : $type(source) into $type(result)"
    ensures {
        groups groups::GROUPED => |op| groups::check(op.reassociation(), op.source().ty(), op.result().ty()),
    }

    /// The inputs, end to end along one dimension.
    "tensor.concat" Concat(inputs: [RANKED]) { dim: I64 } -> (result: RANKED)
    traits(PURE, MOVEMENT)
    syntax "dim($dim) $inputs $attrs : $signature"
    ensures {
        types "The inputs are as long together as the result, and like it otherwise." => |op| {
            let (to, axis) = (op.result().ty(), op.dim() as usize);
            require!(!op.inputs().is_empty() && axis < to.rank(), "it joins {} tensors along {}", op.inputs().len(), op.dim())?;
            let mut shape = Shape::from_slice(to.shape());
            shape[axis] = DYNAMIC;
            let total = op.inputs().iter().map(|input| {
                let fits = input.ty().element() == to.element() && compatible(input.shape(), &shape);
                require!(fits, "{} is no part of {to}", input.ty()).map(|()| input.shape()[axis])
            });
            let total = total.collect::<Result<Shape, _>>()?.into_iter().fold(0, sum);
            require!(compatible(&[total], &to.shape()[axis..=axis]), "they are {total} long, unlike {to}")
        },
    }
}

/// Unknown if either is, or if the sum overflows.
fn sum(a: i64, b: i64) -> i64 {
    if a == DYNAMIC || b == DYNAMIC { DYNAMIC } else { a.checked_add(b).unwrap_or(DYNAMIC) }
}

fn yields_elements(op: Op<'_>) -> Check {
    let ty = op.result(0).ty();
    takes(op.region(0), &vec![Type::INDEX; ty.rank()])?;
    ends_in(op.region(0), Yield::DEF, &[ty.element()])
}
