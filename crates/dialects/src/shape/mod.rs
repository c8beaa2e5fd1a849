//! The `shape` dialect: what exporters compute about sizes that stay open.
//!
//! A shape is a `tensor<Nxindex>` or a `!shape.shape`, and a size an `index` or a `!shape.size`. A
//! `!shape.witness` stands for a condition that has been checked.

use std::fmt;

use downhaul_ir::attr::{AnyInt, Bool, Elements, Str};
use downhaul_ir::decl::{Directive, one};
use downhaul_ir::text::{Parsed, Parser, separated};
use downhaul_ir::{
    Attr, Check, DYNAMIC, Dense, Dialect, Op, Type, TypeKind, TypeRule, op, require,
};

use crate::arith::rules::{BOOL, INDEX};
use crate::fields::spelled;
use crate::regions::{parse_body, parse_results, print_body, print_results};
use crate::rules::{compatible, ends_in, inside, takes};
use crate::tensor::TENSOR;

pub static DIALECT: Dialect = Dialect {
    parse_type: Some(parse_type),
    ..Dialect::new(
        "shape",
        &[
            &[ShapeOf::DEF, ConstShape::DEF, FromExtents::DEF, Broadcast::DEF, Concat::DEF],
            &[ToExtentTensor::DEF, ConstSize::DEF, Dim::DEF, GetExtent::DEF, Rank::DEF],
            &[NumElements::DEF, Add::DEF, Mul::DEF, IndexToSize::DEF, SizeToIndex::DEF],
            &[ConstWitness::DEF, Broadcastable::DEF, Equal::DEF, Require::DEF, AssumingAll::DEF],
            &[Assuming::DEF, AssumingYield::DEF],
        ],
    )
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShapeType {
    Shape,
    Size,
    Witness,
}

impl ShapeType {
    const NAMES: [(Self, &str); 3] =
        [(Self::Shape, "shape"), (Self::Size, "size"), (Self::Witness, "witness")];

    pub fn ty(self) -> Type {
        Type::dialect(self)
    }
}

impl fmt::Display for ShapeType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "!shape.{}", Self::NAMES[*self as usize].1)
    }
}

fn parse_type(_: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Type>> {
    Ok(ShapeType::NAMES.iter().find(|known| known.1 == mnemonic).map(|known| known.0.ty()))
}

const EXTENTS: TypeRule = TypeRule::new("a tensor of indices with one dimension", |ty| {
    ty.is_tensor() && ty.rank() == 1 && ty.element() == Type::INDEX
});
const SHAPE: TypeRule =
    TypeRule::new("a tensor of indices with one dimension, or !shape.shape", |ty| {
        (EXTENTS.accepts)(ty) || ty.get() == Some(&ShapeType::Shape)
    });
const SIZE: TypeRule = TypeRule::new("index or !shape.size", |ty| {
    ty == Type::INDEX || ty.get() == Some(&ShapeType::Size)
});
const WITNESS: TypeRule =
    TypeRule::new("!shape.witness", |ty| ty.get() == Some(&ShapeType::Witness));

const LENGTH: &str = "The result has an entry for each dimension, as far as both are known.";
const SEVERAL: &str = "There are at least two shapes.";

op! {
    /// The sizes of a tensor.
    "shape.shape_of" ShapeOf(source: TENSOR) -> (result: SHAPE)
    traits(PURE)
    syntax "$source $attrs : $type(source) -> $type(result)"
    ensures {
        length LENGTH => |op| match op.source().ty().kind() {
            TypeKind::Tensor { shape, .. } => has_length(*op, shape.len() as i64),
            _ => Ok(()),
        },
    }

    /// Sizes that are known.
    "shape.const_shape" ConstShape() { shape: Sizes } -> (result: SHAPE)
    traits(PURE)
    syntax "$shape $attrs : $type(result)"
    ensures {
        length LENGTH => |op| match op.shape() {
            Attr::Dense(sizes) if (EXTENTS.accepts)(sizes.ty()) => has_length(*op, sizes.len() as i64),
            other => Err(format!("`shape` is {}", other.abridged())),
        },
    }

    /// The shape with these sizes.
    "shape.from_extents" FromExtents(extents: [SIZE]) -> (result: SHAPE)
    traits(PURE)
    syntax "$extents $attrs : $type(extents)"
    infer(|_| one(ShapeType::Shape.ty()))

    /// The shape that all the shapes broadcast to, aligned at their ends.
    "shape.broadcast" Broadcast(shapes: [SHAPE]) { error: Str? } -> (result: SHAPE)
    traits(PURE)
    syntax "$shapes $attrs : $type(shapes) -> $type(result)"
    ensures {
        length LENGTH => |op| {
            let lengths = op.shapes().iter().map(|shape| length(shape.ty()));
            let longest = lengths.reduce(|a, b| if a.min(b) == DYNAMIC { DYNAMIC } else { a.max(b) });
            has_length(*op, longest.ok_or("there is no shape")?)
        },
    }

    /// The sizes of `lhs`, and then those of `rhs`.
    "shape.concat" Concat(lhs: SHAPE, rhs: SHAPE) -> (result: SHAPE)
    traits(PURE)
    syntax "$lhs, $rhs $attrs : $type(lhs), $type(rhs) -> $type(result)"

    /// The same shape, as a tensor.
    "shape.to_extent_tensor" ToExtentTensor(input: SHAPE) -> (result: EXTENTS)
    traits(PURE)
    syntax "$input $attrs : $type(input) -> $type(result)"

    /// A size that is known.
    "shape.const_size" ConstSize() { value: Index } -> (result: SIZE)
    traits(PURE)
    syntax "$value $attrs"
    infer(|_| one(ShapeType::Size.ty()))

    /// The size of one dimension of a tensor.
    "shape.dim" Dim(source: TENSOR, index: SIZE) -> (result: SIZE)
    traits(PURE)
    syntax "$source, $index $attrs : $type(source), $type(index) -> $type(result)"

    /// One size of a shape.
    "shape.get_extent" GetExtent(shape: SHAPE, index: SIZE) -> (result: SIZE)
    traits(PURE)
    syntax "$shape, $index $attrs : $type(shape), $type(index) -> $type(result)"

    /// The number of sizes in a shape.
    "shape.rank" Rank(shape: SHAPE) -> (result: SIZE)
    traits(PURE)
    syntax "$shape $attrs : $type(shape) -> $type(result)"

    /// The product of the sizes in a shape.
    "shape.num_elements" NumElements(shape: SHAPE) -> (result: SIZE)
    traits(PURE)
    syntax "$shape $attrs : $type(shape) -> $type(result)"

    /// The sum of two sizes.
    "shape.add" Add(lhs: SIZE, rhs: SIZE) -> (result: SIZE)
    traits(PURE, COMMUTATIVE)
    syntax "$lhs, $rhs $attrs : $type(lhs), $type(rhs) -> $type(result)"

    /// The product of two sizes.
    "shape.mul" Mul(lhs: SIZE, rhs: SIZE) -> (result: SIZE)
    traits(PURE, COMMUTATIVE)
    syntax "$lhs, $rhs $attrs : $type(lhs), $type(rhs) -> $type(result)"

    /// An index as a size.
    "shape.index_to_size" IndexToSize(input: INDEX) -> (result: SIZE)
    traits(PURE)
    syntax "$input $attrs"
    infer(|_| one(ShapeType::Size.ty()))

    /// A size as an index.
    "shape.size_to_index" SizeToIndex(input: SIZE) -> (result: INDEX)
    traits(PURE)
    syntax "$input $attrs : $type(input)"
    infer(|_| one(Type::INDEX))

    /// A condition that is known to hold, or to fail.
    "shape.const_witness" ConstWitness() { passing: Bool } -> (result: WITNESS)
    traits(PURE)
    syntax "$passing $attrs"
    infer(|_| one(ShapeType::Witness.ty()))

    /// Checks that the shapes broadcast to one.
    "shape.cstr_broadcastable" Broadcastable(shapes: [SHAPE]) -> (result: WITNESS)
    syntax "$shapes $attrs : $type(shapes)"
    infer(|_| one(ShapeType::Witness.ty()))
    requires { shapes SEVERAL => |op| require!(op.shapes().len() > 1, "there are {}", op.shapes().len()), }

    /// Checks that the shapes are equal.
    "shape.cstr_eq" Equal(shapes: [SHAPE]) -> (result: WITNESS)
    syntax "$shapes $attrs : $type(shapes)"
    infer(|_| one(ShapeType::Witness.ty()))

    /// Checks a condition. `msg` says what is wrong if it fails.
    "shape.cstr_require" Require(condition: BOOL) { msg: Str } -> (result: WITNESS)
    syntax "$condition, $msg $attrs"
    infer(|_| one(ShapeType::Witness.ty()))

    /// Stands for all of some conditions.
    "shape.assuming_all" AssumingAll(inputs: [WITNESS]) -> (result: WITNESS)
    traits(PURE)
    syntax "$inputs $attrs"
    infer(|_| one(ShapeType::Witness.ty()))

    /// Runs `body` once its condition has been checked.
    "shape.assuming" Assuming(witness: WITNESS) -> (outputs: [TypeRule::ANY])
    regions(body)
    traits(PURE, SINGLE_BLOCK)
    syntax "$witness $BODY $attrs"
    ensures {
        body "The body takes nothing and yields the results." => |op| {
            takes(op.body(), &[]).and_then(|()| ends_in(op.body(), AssumingYield::DEF, &op.outputs().types()))
        },
    }

    /// Ends the body of `shape.assuming`.
    "shape.assuming_yield" AssumingYield(values: [TypeRule::ANY]) -> ()
    traits(TERMINATOR)
    syntax "$attrs $($values : $type(values))?"
    requires { parent "It stands directly inside a `shape.assuming`." => |op| inside(*op, &[Assuming::DEF]), }
}

fn length(shape: Type) -> i64 {
    shape.shape().first().copied().unwrap_or(DYNAMIC)
}

fn has_length(op: Op<'_>, expected: i64) -> Check {
    let ty = op.result(0).ty();
    require!(compatible(&[length(ty)], &[expected]), "{ty} cannot hold {expected} sizes")
}

spelled! {
    /// A dense constant that custom syntax writes as `[2, 3]`.
    Sizes: Elements, "a dense constant",
        |p| p.integers().map(|it| Dense::from_ints(Type::tensor(&[it.len() as i64], Type::INDEX), it).into()),
        |sizes, p| if let Attr::Dense(sizes) = sizes { write!(p, "[{}]", separated(sizes.ints())) };
    /// An `index` that custom syntax writes without its type.
    Index: AnyInt, "an integer",
        |p| p.integer().map(|value| Attr::Int(value, Type::INDEX)),
        |value, p| write!(p, "{value}");
}

const BODY: Directive = Directive::new(
    |p, draft| parse_results(p, draft).and_then(|_| parse_body(p, draft, &[], AssumingYield::DEF)),
    |op, p| {
        print_results(op, p);
        print_body(op.region(0), p);
    },
);
