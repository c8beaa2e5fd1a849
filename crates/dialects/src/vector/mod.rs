//! The `vector` dialect: values of a fixed number of lanes, and the ways to move those around.

mod lanes;
mod masks;
mod memory;
mod pieces;
mod sums;
mod transfer;

use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::decl::{Directive, one};
use downhaul_ir::text::{Parsed, Parser};
use downhaul_ir::{Attr, Dialect, OpView, Type, TypeRule, Types, Value, enum_attr, op, require};

pub use self::lanes::*;
pub use self::masks::*;
pub use self::memory::*;
pub use self::pieces::*;
pub use self::sums::*;
pub use self::transfer::*;
use crate::arith::rules::{has_type, one_type};
use crate::fields::in_angles;

pub static DIALECT: Dialect = Dialect {
    parse_attr: Some(parse_attr),
    ..Dialect::new(
        "vector",
        &[&[Step::DEF, Fma::DEF, Print::DEF], LANES, PIECES, SUMS, MEMORY, TRANSFERS, MASKS],
    )
};

const VECTOR: TypeRule = TypeRule::new("a vector", Type::is_vector);
const ROW: TypeRule =
    TypeRule::new("a vector of one dimension", |ty| ty.is_vector() && ty.rank() == 1);
const MASK: TypeRule =
    TypeRule::new("a vector of i1", |ty| ty.is_vector() && ty.element() == Type::I1);
const SHAPED: TypeRule =
    TypeRule::new("a ranked memref or tensor", |ty| ty.is_memref() || ty.is_tensor());
const PRINTABLE: TypeRule = TypeRule::new("a number or a vector of them", |ty| {
    (ty.is_vector() || ty == ty.element()) && ty.element().bits().is_some() && !ty.is_complex()
});
const FLOATS: TypeRule =
    TypeRule::new("a vector of floats", |ty| ty.is_vector() && ty.element().is_float());

enum_attr! {
    /// What `vector.print` writes after its value.
    pub enum Punctuation("#vector.punctuation<", ">") {
        None = "no_punctuation", NewLine = "newline", Comma = "comma", Open = "open", Close = "close",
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

    /// Writes a number, a vector or a string to standard output.
    "vector.print" Print(source: PRINTABLE?) {
        punctuation: Punctuation = Punctuation::NewLine,
        stringLiteral: Str?,
    } -> ()
    syntax "$($source : $type(source))? $(str $stringLiteral)? $PUNCTUATION $attrs"
    requires {
        string "A string stands alone." => |op| {
            let is_alone = op.source().is_none() && op.punctuation() == Punctuation::NewLine;
            require!(is_alone || op.stringLiteral().is_none(), "it comes with a value or punctuation")
        },
    }
}

const UPDATED: &str = "Writing to a tensor gives a tensor of its type, and to a memref nothing.";

fn updated(base: Value<'_>) -> Types {
    base.ty().is_tensor().then_some(base.ty()).into_iter().collect()
}

const PUNCTUATION: Directive = Directive::new(
    |p, draft| {
        if p.eat("punctuation") {
            draft.set_attr("punctuation", in_angles(p, Punctuation::parse)?);
        }
        Ok(())
    },
    |op, p| match Print::wrap(op).punctuation() {
        Punctuation::NewLine => {}
        other => write!(p, "punctuation <{}>", other.keyword()),
    },
)
.spelling(&["punctuation"]);

fn parse_attr(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    match mnemonic {
        "kind" => in_angles(p, CombiningKind::parse).map(Some),
        "iterator_type" => in_angles(p, Iteration::parse).map(Some),
        "punctuation" => in_angles(p, Punctuation::parse).map(Some),
        _ => Ok(None),
    }
}
