//! The `vector` dialect: values of a fixed number of lanes, and the ways to move those around.

mod lanes;
mod memory;

use downhaul_ir::attr::AttrKind;
use downhaul_ir::decl::one;
use downhaul_ir::text::{Parsed, Parser};
use downhaul_ir::{Attr, Dialect, Type, TypeRule, enum_attr, op, require};

pub use self::lanes::*;
pub use self::memory::*;
use crate::arith::FastMath;
use crate::arith::rules::{has_type, one_type};

pub static DIALECT: Dialect = Dialect {
    parse_attr: Some(parse_attr),
    ..Dialect::new("vector", &[&[Step::DEF, Fma::DEF, Reduction::DEF], LANES, MEMORY])
};

const VECTOR: TypeRule = TypeRule::new("a vector", Type::is_vector);
const ROW: TypeRule =
    TypeRule::new("a vector of one dimension", |ty| ty.is_vector() && ty.rank() == 1);
const FLOATS: TypeRule =
    TypeRule::new("a vector of floats", |ty| ty.is_vector() && ty.element().is_float());

enum_attr! {
    /// How a reduction combines two elements.
    pub enum CombiningKind("#vector.kind<", ">") {
        Add = "add", Mul = "mul", MinUI = "minui", MinSI = "minsi", MinNumF = "minnumf",
        MaxUI = "maxui", MaxSI = "maxsi", MaxNumF = "maxnumf", And = "and", Or = "or", Xor = "xor",
        MinimumF = "minimumf", MaximumF = "maximumf",
    }
}

op! {
    /// The indices 0, 1, 2 and so on.
    "vector.step" Step() -> (result: ROW)
    traits(PURE)
    syntax "$attrs : $type(result)"
    ensures {
        element "The elements are of type `index`." => |op| {
            has_type(op.result(), op.result().ty().with_element(Type::INDEX))
        },
    }

    /// `lhs * rhs + acc`, fused where the machine can.
    "vector.fma" Fma(lhs: FLOATS, rhs: FLOATS, acc: FLOATS) -> (result: FLOATS)
    traits(PURE, ELEMENTWISE)
    syntax "$lhs, $rhs, $acc $attrs : $type(lhs, rhs, acc, result)"
    infer(|op| one(op.lhs().ty()))
    ensures { types "The operands and the result have one type." => |op| one_type(*op), }

    /// Combines `acc` and all lanes into one scalar. Floats are added or multiplied in order,
    /// unless `fastmath` allows reassociation.
    "vector.reduction" Reduction(vector: VECTOR, acc: TypeRule::ANY?) {
        kind: CombiningKind,
        fastmath: FastMath = FastMath::NONE,
    } -> (result: TypeRule::ANY)
    traits(PURE)
    syntax " <$kind>, $vector$(, $acc)? $(fastmath$fastmath)? $attrs : $type(vector) into $type(result)"
    infer(|op| one(op.vector().ty().element()))
    requires {
        rank "The vector has at most one dimension." => |op| {
            require!(op.vector().rank() <= 1, "it is {}", op.vector().ty())
        },
        kind "The kind applies to the element type." => |op| {
            let (kind, element) = (op.kind(), op.vector().ty().element());
            require!(kind.applies_to(element), "`{}` cannot combine {element}", kind.keyword())
        },
    }
    ensures {
        element "The accumulator and the result have the element type." => |op| {
            let mut scalars = op.acc().into_iter().chain([op.result()]);
            scalars.try_for_each(|scalar| has_type(scalar, op.vector().ty().element()))
        },
    }
}

impl CombiningKind {
    fn applies_to(self, element: Type) -> bool {
        let is_integer = element.is_integer() || element == Type::INDEX;
        match self {
            Self::Add | Self::Mul => is_integer || element.is_float(),
            Self::MinNumF | Self::MaxNumF | Self::MinimumF | Self::MaximumF => element.is_float(),
            _ => is_integer,
        }
    }
}

fn parse_attr(parser: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    if mnemonic != "kind" {
        return Ok(None);
    }
    parser.expect("<")?;
    let kind = CombiningKind::parse(parser)?;
    parser.expect(">").map(|()| Some(kind))
}
