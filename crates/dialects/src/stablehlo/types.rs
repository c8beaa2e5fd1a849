//! StableHLO's own types, and the sets of types that its ops accept.

use std::fmt;

use downhaul_ir::text::{Parsed, Parser, separated};
use downhaul_ir::{Signedness, Type, TypeKind, TypeRule, Types};

use super::rules::shape::{Dim, dims};
use crate::quant::Quantized;

/// `!stablehlo.token`: a value that only orders side effects.
#[derive(PartialEq, Eq, Hash)]
pub struct Token;

/// `!stablehlo.future<...>`: tensors that an asynchronous op will have produced.
#[derive(PartialEq, Eq, Hash)]
pub struct Future(pub Types);

impl Token {
    pub fn ty() -> Type {
        Type::dialect(Token)
    }
}

impl Future {
    pub(super) fn of(types: Types) -> Result<Type, &'static str> {
        let fits = types.iter().all(|&ty| (ANY_TENSOR.accepts)(ty));
        fits.then(|| Type::dialect(Self(types))).ok_or("a future can hold only tensors")
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("!stablehlo.token")
    }
}

impl fmt::Display for Future {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "!stablehlo.future<{}>", separated(&self.0))
    }
}

pub(super) fn parse(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Type>> {
    Ok(match mnemonic {
        "token" => Some(Token::ty()),
        "future" => {
            let (start, types) = (p.offset(), p.list("<", ">", Parser::ty)?);
            Some(Future::of(types).map_err(|problem| p.invalid_type(start, problem))?)
        }
        _ => None,
    })
}

/// The classes of element type, as bits of a set.
pub(crate) mod class {
    pub const BOOL: u8 = 1;
    pub const SIGNED: u8 = 1 << 1;
    pub const UNSIGNED: u8 = 1 << 2;
    pub const FLOAT: u8 = 1 << 3;
    pub const COMPLEX: u8 = 1 << 4;
    pub const PER_TENSOR: u8 = 1 << 5;
    pub const PER_AXIS: u8 = 1 << 6;
    pub const INDEX: u8 = 1 << 7;

    pub const INTEGER: u8 = SIGNED | UNSIGNED;
    pub const PLAIN: u8 = BOOL | INTEGER | FLOAT | COMPLEX;
    pub const QUANTIZED: u8 = PER_TENSOR | PER_AXIS;
}

use class::*;

/// The class of the elements of `ty`, or the empty set if StableHLO has no such elements.
#[inline]
pub(crate) fn class_of(ty: Type) -> u8 {
    if ty.element() == Type::F32 { FLOAT } else { class_of_any(ty) }
}

#[inline(never)]
fn class_of_any(ty: Type) -> u8 {
    match *ty.element().kind() {
        // TensorFloat32 only names a precision, and wider floats do not exist.
        TypeKind::Float(format) if matches!(format.bits(), 4 | 6 | 8 | 16 | 32 | 64) => FLOAT,
        TypeKind::Integer { width: 1, sign: Signedness::Signless } => BOOL,
        TypeKind::Integer { width: 2 | 4 | 8 | 16 | 32 | 64, sign } => match sign {
            Signedness::Signless => SIGNED,
            Signedness::Unsigned => UNSIGNED,
            Signedness::Signed => 0,
        },
        TypeKind::Complex(part) if class_of(part) == FLOAT && part.bits() >= Some(16) => COMPLEX,
        TypeKind::Index => INDEX,
        _ => Quantized::of(ty).map_or(0, |quantized| quantized_class(quantized, ty)),
    }
}

fn quantized_class(quantized: &Quantized, ty: Type) -> u8 {
    let range = quantized.storage_min..=quantized.storage_max;
    let is_sound = class_of(quantized.storage) & INTEGER != 0
        && quantized.parameters.iter().all(|parameter| range.contains(&parameter.zero_point));
    let Some(axis) = quantized.axis else { return if is_sound { PER_TENSOR } else { 0 } };
    let count = quantized.parameters.len() as i64;
    let size = ty.shape().get(axis as usize);
    let fits = !ty.is_tensor() || size.is_some_and(|&size| super::rules::sizes_agree(size, count));
    if is_sound && fits { PER_AXIS } else { 0 }
}

#[inline]
fn is_tensor_of(ty: Type, classes: u8) -> bool {
    ty.is_tensor() && class_of(ty) & classes != 0
}

const fn tensor_of<const CLASSES: u8>(description: &'static str) -> TypeRule {
    TypeRule::new(description, |ty| is_tensor_of(ty, CLASSES))
}

/// Like [`tensor_of`], but the rank may be unknown.
pub(crate) const fn maybe_unranked<const CLASSES: u8>(description: &'static str) -> TypeRule {
    TypeRule::new(description, |ty| {
        (ty.is_tensor() || matches!(ty.kind(), TypeKind::UnrankedTensor(_)))
            && class_of(ty) & CLASSES != 0
    })
}

pub const ANY_TENSOR: TypeRule =
    tensor_of::<{ PLAIN | QUANTIZED }>("a ranked tensor of StableHLO elements");
pub const TENSOR: TypeRule = tensor_of::<{ PLAIN | PER_TENSOR }>(
    "a ranked tensor of StableHLO elements that is not quantized per axis",
);
pub const PLAIN_TENSOR: TypeRule =
    tensor_of::<PLAIN>("a ranked tensor of StableHLO elements that is not quantized");
pub const BOOLS: TypeRule = tensor_of::<BOOL>("a tensor of i1");
pub const INTEGERS: TypeRule = tensor_of::<INTEGER>("a tensor of integers");
pub const BITS: TypeRule = tensor_of::<{ BOOL | INTEGER }>("a tensor of booleans or integers");
pub const FLOATS: TypeRule = tensor_of::<FLOAT>("a tensor of floats");
pub const COMPLEXES: TypeRule = tensor_of::<COMPLEX>("a tensor of complex numbers");
pub const FLOATS_OR_COMPLEXES: TypeRule =
    tensor_of::<{ FLOAT | COMPLEX }>("a tensor of floats or complex numbers");
pub const INTEGERS_OR_FLOATS: TypeRule =
    tensor_of::<{ INTEGER | FLOAT }>("a tensor of integers or floats");
pub const SAMPLES: TypeRule =
    tensor_of::<{ BOOL | INTEGER | FLOAT }>("a tensor of booleans, integers or floats");
pub const REALS: TypeRule =
    tensor_of::<{ FLOAT | PER_TENSOR }>("a tensor of floats, or one quantized per tensor");
pub const INEXACT: TypeRule = tensor_of::<{ FLOAT | COMPLEX | PER_TENSOR }>(
    "a tensor of floats or complex numbers, or one quantized per tensor",
);
pub const NUMBERS: TypeRule = tensor_of::<{ INTEGER | FLOAT | COMPLEX | PER_TENSOR }>(
    "a tensor of integers, floats or complex numbers, or one quantized per tensor",
);
pub const SIGNED_NUMBERS: TypeRule = tensor_of::<{ SIGNED | FLOAT | COMPLEX | PER_TENSOR }>(
    "a tensor of signed integers, floats or complex numbers, or one quantized per tensor",
);
pub const QUANTIZED_TENSOR: TypeRule = tensor_of::<QUANTIZED>("a quantized tensor");
pub const QUANTIZABLE: TypeRule =
    tensor_of::<{ FLOAT | QUANTIZED }>("a tensor of floats, or a quantized one");
pub const INDICES: TypeRule = tensor_of::<{ INTEGER | INDEX }>("a tensor of integers or indices");
pub const UNRANKED_TENSOR: TypeRule =
    maybe_unranked::<{ PLAIN | QUANTIZED }>("a tensor of StableHLO elements");

/// Declares rules that narrow another.
macro_rules! narrowed {
    ($($name:ident = $base:ident $description:literal |$ty:ident| $condition:expr;)*) => {$(
        pub const $name: TypeRule =
            TypeRule::new($description, |$ty| ($base.accepts)($ty) && $condition);
    )*};
}

narrowed! {
    SCALAR = TENSOR "a tensor of rank 0" |ty| ty.rank() == 0;
    SCALAR_BOOL = BOOLS "a `tensor<i1>`" |ty| ty.rank() == 0;
    SCALAR_INTEGER = INTEGERS "an integer tensor of rank 0" |ty| ty.rank() == 0;
    SCALAR_I32 = SCALAR "a `tensor<i32>`" |ty| ty.element() == Type::I32;
    SCALAR_U32 = SCALAR "a `tensor<ui32>`" |ty| ty.element() == Type::unsigned(32);
    SCALAR_SAMPLE = SAMPLES "a boolean, integer or float tensor of rank 0" |ty| ty.rank() == 0;
    REAL_VECTOR = REALS "a float or per-tensor quantized tensor of rank 1" |ty| ty.rank() == 1;
    COMPLEX_PARTS = FLOATS "a tensor of f16, bf16, f32 or f64" |ty| ty.element().bits() >= Some(16);
    SIZES = INDICES "a static integer tensor of rank 1" |ty| ty.rank() == 1 && ty.is_static();
    SIZE_PAIRS = INTEGERS "a static integer tensor of rank 2" |ty| ty.rank() == 2 && ty.is_static();
    STATIC_TENSOR = ANY_TENSOR "a tensor with a static shape" |ty| ty.is_static();
    STATIC_NUMBERS = NUMBERS "a tensor of numbers with a static shape" |ty| ty.is_sized();
    STATIC_INTEGERS_OR_FLOATS = INTEGERS_OR_FLOATS
        "a tensor of integers or floats with a static shape" |ty| ty.is_sized();
    NEARLY_STATIC = ANY_TENSOR "a tensor whose shape is static but for one bounded dimension"
        |ty| ty.is_sized() || has_one_bounded_dimension(ty);
}

fn has_one_bounded_dimension(ty: Type) -> bool {
    let mut dynamic = dims(ty).into_iter().filter(|dim| !dim.is_static());
    dynamic.next().and_then(Dim::limit).is_some() && dynamic.next().is_none()
}

pub const TOKEN: TypeRule = TypeRule::new("a token", |ty| ty.get::<Token>().is_some());
pub const FUTURE: TypeRule = TypeRule::new("a future", |ty| ty.get::<Future>().is_some());
pub const BUFFER: TypeRule = TypeRule::new("a ranked memref", |ty| {
    ty.is_memref() && class_of(ty) & (PLAIN | PER_TENSOR) != 0
});
pub const TUPLE: TypeRule = TypeRule::new("a tuple of tensors, tokens, buffers and tuples", |ty| {
    is_tuple_of(ty, VALUE.accepts)
});

/// Declares rules that accept what any of several others does.
macro_rules! unions {
    ($($name:ident = $description:literal $($member:ident)|+;)*) => {$(
        pub const $name: TypeRule = TypeRule::new($description, |ty| $(($member.accepts)(ty))||+);
    )*};
}

unions! {
    TENSOR_OR_TOKEN = "a ranked tensor or a token" ANY_TENSOR | TOKEN;
    STATIC_TENSOR_OR_TOKEN = "a tensor with a static shape, or a token" STATIC_TENSOR | TOKEN;
    ORDERED = "a token, or a ranked tensor that is not quantized per axis" TENSOR | TOKEN;
    CARRIED = "a ranked tensor, a token or a buffer" ANY_TENSOR | TOKEN | BUFFER;
    UNBUFFERED = "a ranked tensor, a token or a tuple" ANY_TENSOR | TOKEN | TUPLE;
}

pub const VALUE: TypeRule =
    TypeRule::new("a ranked tensor, a token, a buffer or a tuple", is_value);
pub const FOREIGN: TypeRule =
    TypeRule::new("a tensor, a token, a buffer, a future or a tuple", is_foreign);

fn is_value(ty: Type) -> bool {
    (CARRIED.accepts)(ty) || is_tuple_of(ty, is_value)
}

fn is_foreign(ty: Type) -> bool {
    [UNRANKED_TENSOR, TOKEN, BUFFER, FUTURE].iter().any(|rule| (rule.accepts)(ty))
        || is_tuple_of(ty, is_foreign)
}

fn is_tuple_of(ty: Type, accepts: fn(Type) -> bool) -> bool {
    matches!(ty.kind(), TypeKind::Tuple(members) if members.iter().copied().all(accepts))
}
