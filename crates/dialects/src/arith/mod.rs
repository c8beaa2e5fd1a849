//! The `arith` dialect: integer and float arithmetic on scalars, and elementwise on vectors and
//! tensors.

mod binary;
mod cast;
mod compare;
mod flags;
pub(crate) mod rules;

use downhaul_ir::attr::AnyAttr;
use downhaul_ir::decl::one;
use downhaul_ir::{Attr, Builder, Dense, Dialect, Type, TypeRule, ValueId, op, require};

pub use self::binary::*;
pub use self::cast::*;
pub use self::compare::*;
pub use self::flags::{FastMath, Overflow};

pub static DIALECT: Dialect = Dialect {
    parse_attr: Some(flags::parse_attr),
    ..Dialect::new(
        "arith",
        &[&[Constant::DEF], WRAPPING, EXACT, INTEGER, FLOAT, OTHER, CASTS, SCALING, COMPARISONS],
    )
};

op! {
    /// A number, or a vector or tensor of numbers.
    "arith.constant" Constant() { value: AnyAttr } -> (result: TypeRule::ANY)
    traits(PURE, CONSTANT, MOVEMENT)
    syntax "$attrs $value"
    infer(|op| one(op.value().ty().unwrap_or(Type::NONE)))
    requires {
        value "`value` is a number or a dense constant." => |op| {
            require!(op.value().ty().is_some(), "`value` is {}", op.value().abridged())
        },
    }
    ensures {
        result "The result has the type of `value`." => |op| {
            rules::has_type(op.result(), op.value().ty().unwrap_or(Type::NONE))
        },
        signless "An integer constant is signless." => |op| {
            let ty = op.result().ty();
            require!(!ty.is_integer() || rules::is_signless(ty), "the type is {ty}")
        },
    }
}

impl Constant<'_> {
    /// An integer or index of type `ty`, in every element if that is a vector or tensor.
    pub fn int(builder: &mut Builder<'_>, value: i64, ty: Type) -> ValueId {
        Self::build(builder, &splat(value as u64, ty))
    }

    /// The nearest float of type `ty`, in every element if that is a vector or tensor.
    pub fn float(builder: &mut Builder<'_>, value: f64, ty: Type) -> ValueId {
        let format = ty.element().float_format().expect("a float type");
        Self::build(builder, &splat(format.encode(value), ty))
    }
}

/// The attribute of type `ty` in which every element has these bits.
pub fn splat(bits: u64, ty: Type) -> Attr {
    match ty {
        _ if ty.element() != ty => Dense::from_bits(ty, [bits]).into(),
        _ if ty.is_float() => Attr::Float(bits, ty),
        _ => Attr::int(bits as i64, ty),
    }
}
