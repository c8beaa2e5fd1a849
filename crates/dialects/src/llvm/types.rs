//! The dialect's own types, and which builtin types LLVM has too.
//!
//! The parser takes any member type. Whether a type can be used is for the op that uses it to say.

use std::fmt::{self, Display};
use std::sync::LazyLock;

use downhaul_ir::text::{Parsed, Parser, Spelling, separated};
use downhaul_ir::{Signedness, Type, TypeKind, Types};
use downhaul_tensor::FloatFormat;

use crate::fields::in_angles;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LlvmType {
    Void,
    Pointer {
        address_space: u32,
    },
    Array {
        length: u64,
        element: Type,
    },
    /// An opaque struct has no `fields`.
    Struct {
        name: Option<String>,
        packed: bool,
        fields: Option<Types>,
    },
    Function(Signature),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub inputs: Types,
    /// `None` for `void`.
    pub result: Option<Type>,
    pub is_variadic: bool,
}

/// `!llvm.ptr`
pub fn ptr() -> Type {
    static POINTER: LazyLock<Type> =
        LazyLock::new(|| Type::dialect(LlvmType::Pointer { address_space: 0 }));
    *POINTER
}

pub fn array(length: u64, element: Type) -> Type {
    Type::dialect(LlvmType::Array { length, element })
}

/// A struct with no name and natural padding.
pub fn structure(fields: &[Type]) -> Type {
    Type::dialect(LlvmType::Struct { name: None, packed: false, fields: Some(fields.into()) })
}

pub fn function_type(inputs: &[Type], result: Option<Type>) -> Type {
    let signature = Signature { inputs: inputs.into(), result, is_variadic: false };
    Type::dialect(LlvmType::Function(signature))
}

impl Signature {
    pub fn of(ty: Type) -> Option<&'static Self> {
        match ty.get()? {
            LlvmType::Function(signature) => Some(signature),
            _ => None,
        }
    }
}

/// The address space, if this is a pointer.
pub fn address_space(ty: Type) -> Option<u32> {
    match ty.get()? {
        LlvmType::Pointer { address_space } => Some(*address_space),
        _ => None,
    }
}

pub fn is_pointer(ty: Type) -> bool {
    address_space(ty).is_some()
}

pub fn is_integer(ty: Type) -> bool {
    const WIDEST: u32 = 1 << 23;
    matches!(ty.kind(), TypeKind::Integer { width: 1..=WIDEST, sign: Signedness::Signless })
}

pub fn is_float(ty: Type) -> bool {
    use FloatFormat::{BF16, F16, F32, F64};
    matches!(ty.float_format(), Some(F16 | BF16 | F32 | F64))
        || matches!(ty.kind(), TypeKind::WideFloat(_))
}

/// The length of a vector that LLVM can have. Anything else has no lanes.
pub fn lanes(ty: Type) -> Option<u32> {
    match ty.shape() {
        &[length] if ty.is_vector() => length.try_into().ok(),
        _ => None,
    }
}

/// The element of a vector that LLVM can have. Any other type is its own.
pub fn lane_type(ty: Type) -> Type {
    if lanes(ty).is_some() { ty.element() } else { ty }
}

/// Whether this is a number, a pointer or a vector of either.
pub fn is_primitive(ty: Type) -> bool {
    let lane = lane_type(ty);
    is_integer(lane) || is_float(lane) || is_pointer(lane)
}

/// The bits of a number, a pointer or a vector of either.
pub(super) fn bits(ty: Type) -> u64 {
    u64::from(lanes(ty).unwrap_or(1)) * u64::from(ty.element().bits().unwrap_or(64))
}

/// Whether this is an LLVM type with a size, which is what values and memory can hold.
pub fn is_sized(ty: Type) -> bool {
    match ty.get() {
        Some(LlvmType::Array { element, .. }) => is_sized(*element),
        Some(LlvmType::Struct { fields: Some(fields), .. }) => fields.iter().all(|&f| is_sized(f)),
        _ => is_primitive(ty),
    }
}

/// How many members an array or a struct has.
pub fn member_count(ty: Type) -> Option<u64> {
    match ty.get()? {
        LlvmType::Array { length, .. } => Some(*length),
        LlvmType::Struct { fields, .. } => Some(fields.as_ref()?.len() as u64),
        _ => None,
    }
}

/// The type of one member of an array or a struct.
pub fn member(ty: Type, index: u64) -> Option<Type> {
    match ty.get()? {
        LlvmType::Array { length, element } => (index < *length).then_some(*element),
        LlvmType::Struct { fields, .. } => fields.as_ref()?.get(index as usize).copied(),
        _ => None,
    }
}

pub(super) fn parse(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Type>> {
    // Aliases can double a type's size with every line.
    const MOST_PARTS: usize = 1 << 16;
    let start = p.offset();
    let ty = Type::dialect(match mnemonic {
        "void" => LlvmType::Void,
        "ptr" if !p.peek("<") => return Ok(Some(ptr())),
        "ptr" => in_angles(p, parse_pointer)?,
        "array" => in_angles(p, parse_array)?,
        "struct" => in_angles(p, parse_struct)?,
        "func" => in_angles(p, parse_function)?,
        _ => return Ok(None),
    });
    match parts(ty) <= MOST_PARTS {
        true => Ok(Some(ty)),
        false => Err(p.error_at(start, format!("a type has at most {MOST_PARTS} parts"))),
    }
}

fn parts(ty: Type) -> usize {
    let sum = |types: &[Type]| types.iter().copied().map(parts).sum();
    1 + match ty.get() {
        Some(LlvmType::Array { element, .. }) => parts(*element),
        Some(LlvmType::Struct { fields: Some(fields), .. }) => sum(fields),
        Some(LlvmType::Function(it)) => sum(&it.inputs) + sum(it.result.as_slice()),
        _ => 0,
    }
}

/// Inside an LLVM type, the others go without their prefix.
fn parse_member(p: &mut Parser<'_>) -> Parsed<Type> {
    let (start, word) = (p.offset(), p.peek_word());
    if !word.is_empty()
        && p.eat(word)
        && let Some(ty) = parse(p, word)?
    {
        return Ok(ty);
    }
    p.rewind(start);
    p.ty()
}

fn parse_pointer(p: &mut Parser<'_>) -> Parsed<LlvmType> {
    let (start, space) = (p.offset(), p.integer()?);
    match (0..1 << 24).contains(&space) {
        true => Ok(LlvmType::Pointer { address_space: space as u32 }),
        false => Err(p.error_at(start, "an address space must fit in 24 bits")),
    }
}

fn parse_array(p: &mut Parser<'_>) -> Parsed<LlvmType> {
    let (start, length) = (p.offset(), p.integer()?);
    let length = length.try_into().map_err(|_| p.error_at(start, "a length cannot be negative"))?;
    if !p.eat_prefix("x") {
        return Err(p.expected("`x`"));
    }
    Ok(LlvmType::Array { length, element: parse_member(p)? })
}

fn parse_struct(p: &mut Parser<'_>) -> Parsed<LlvmType> {
    let name = p.peek("\"").then(|| p.string().map(String::from)).transpose()?;
    if name.is_some() {
        p.expect(",")?;
        if p.eat("opaque") {
            return Ok(LlvmType::Struct { name, packed: false, fields: None });
        }
    }
    let packed = p.eat("packed");
    Ok(LlvmType::Struct { name, packed, fields: Some(p.list("(", ")", parse_member)?) })
}

fn parse_function(p: &mut Parser<'_>) -> Parsed<LlvmType> {
    let result = Some(parse_member(p)?).filter(|ty| ty.get() != Some(&LlvmType::Void));
    let mut signature = Signature { inputs: Types::new(), result, is_variadic: false };
    p.each("(", ")", |p| {
        if signature.is_variadic {
            return Err(p.error("`...` must come last"));
        }
        match p.eat("...") {
            true => signature.is_variadic = true,
            false => signature.inputs.push(parse_member(p)?),
        }
        Ok(())
    })?;
    Ok(LlvmType::Function(signature))
}

impl Display for LlvmType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("!llvm.")?;
        self.write_bare(f)
    }
}

impl LlvmType {
    fn write_bare(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Pointer { address_space: 0 } => f.write_str("ptr"),
            Self::Pointer { address_space } => write!(f, "ptr<{address_space}>"),
            Self::Array { length, element } => write!(f, "array<{length} x {}>", Member(element)),
            Self::Struct { name, packed, fields } => {
                f.write_str("struct<")?;
                if let Some(name) = name {
                    write!(f, "{}, ", Spelling::Quoted(name.as_bytes()))?;
                }
                let Some(fields) = fields else { return f.write_str("opaque>") };
                let packed = if *packed { "packed " } else { "" };
                write!(f, "{packed}({})>", separated(fields.iter().map(Member)))
            }
            Self::Function(Signature { inputs, result, is_variadic }) => {
                match result {
                    Some(result) => write!(f, "func<{} (", Member(result))?,
                    None => f.write_str("func<void (")?,
                }
                let rest = if inputs.is_empty() { "..." } else { ", ..." };
                let rest = if *is_variadic { rest } else { "" };
                write!(f, "{}{rest})>", separated(inputs.iter().map(Member)))
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Member<'a>(&'a Type);

impl Display for Member<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.get::<LlvmType>() {
            Some(own) => own.write_bare(f),
            None => self.0.fmt(f),
        }
    }
}
