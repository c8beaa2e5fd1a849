//! How LLVM IR spells types, names, strings and numbers.

use std::fmt::{self, Display, Write};

use downhaul_dialects::llvm::{LlvmType, address_space, lanes};
use downhaul_ir::text::separated;
use downhaul_ir::{Attr, Type, TypeKind};
use downhaul_tensor::FloatFormat;

/// A type. A struct is spelled by its fields even if it has a name.
#[derive(Clone, Copy)]
pub struct Ty(pub Type);

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.kind(), self.0.get()) {
            (TypeKind::Float(FloatFormat::F16), _) => f.write_str("half"),
            (TypeKind::Float(FloatFormat::BF16), _) => f.write_str("bfloat"),
            (TypeKind::Float(FloatFormat::F32), _) => f.write_str("float"),
            (TypeKind::Float(FloatFormat::F64), _) => f.write_str("double"),
            (TypeKind::WideFloat(80), _) => f.write_str("x86_fp80"),
            (TypeKind::WideFloat(_), _) => f.write_str("fp128"),
            (TypeKind::Vector { shape, element }, _) => {
                write!(f, "<{} x {}>", shape[0], Ty(*element))
            }
            (_, Some(LlvmType::Pointer { address_space: 0 })) => f.write_str("ptr"),
            (_, Some(LlvmType::Pointer { address_space })) => {
                write!(f, "ptr addrspace({address_space})")
            }
            (_, Some(LlvmType::Array { length, element })) => {
                write!(f, "[{length} x {}]", Ty(*element))
            }
            (_, Some(LlvmType::Struct { fields: Some(fields), .. })) => {
                let [open, close] = brackets(self.0);
                write!(f, "{open}{}{close}", separated(fields.iter().copied().map(Ty)))
            }
            // Only the declaration of a global can be opaque.
            (_, Some(LlvmType::Struct { fields: None, .. })) => f.write_str("{}"),
            (_, Some(LlvmType::Function(it))) => {
                write!(f, "{} (", Returned(it.result))?;
                let inputs = it.inputs.iter().map(|&ty| Ty(ty).to_string());
                write!(f, "{})", separated(inputs.chain(it.is_variadic.then(|| "...".into()))))
            }
            // Integers are spelled alike, and LLVM refuses anything else by name.
            _ => self.0.fmt(f),
        }
    }
}

/// What encloses the members of a constant of this type.
pub fn brackets(ty: Type) -> [&'static str; 2] {
    match ty.get() {
        Some(LlvmType::Struct { packed: true, .. }) => ["<{", "}>"],
        Some(LlvmType::Struct { .. }) => ["{", "}"],
        Some(_) => ["[", "]"],
        None => ["<", ">"],
    }
}

/// A function's result type.
pub struct Returned(pub Option<Type>);

impl Display for Returned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(ty) => Ty(ty).fmt(f),
            None => f.write_str("void"),
        }
    }
}

/// A number, pointer or vector type, as it appears in an intrinsic's name.
pub struct Mangled(pub Type);

impl Display for Mangled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(lanes) = lanes(self.0) {
            write!(f, "v{lanes}")?;
        }
        match address_space(self.0.element()) {
            Some(space) => write!(f, "p{space}"),
            None => self.0.element().fmt(f),
        }
    }
}

/// The name of a function or a global.
pub struct Name<'a>(pub &'a str);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}", Quoted(self.0.as_bytes()))
    }
}

pub struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.0.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into()),
            _ => write!(f, "\\{byte:02X}"),
        })?;
        f.write_char('"')
    }
}

/// An integer or float attribute, as a constant of the given type.
pub struct Number<'a>(pub &'a Attr, pub Type);

impl Display for Number<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0, self.1.float_format()) {
            (Attr::Float(bits, _), Some(FloatFormat::F16)) => write!(f, "0xH{bits:04X}"),
            (Attr::Float(bits, _), Some(FloatFormat::BF16)) => write!(f, "0xR{bits:04X}"),
            (Attr::Float(bits, _), Some(FloatFormat::F32)) => {
                write!(f, "0x{:016X}", widened(*bits as u32))
            }
            (Attr::Float(bits, _), Some(_)) => write!(f, "0x{bits:016X}"),
            (Attr::Float(bits, _), None) => write!(f, "{bits}"),
            (Attr::Int(value, ty), _) if ty.is_unsigned() && self.1.bits() > Some(64) => {
                write!(f, "{}", *value as u64)
            }
            (integer, _) => {
                let value = integer.as_int().expect("a verified constant");
                write!(f, "{}", Attr::int(value, self.1).as_int().unwrap_or(value))
            }
        }
    }
}

/// The bits of a number of more than 64, as a constant of the given type.
pub struct WideNumber(pub i128, pub Type);

impl Display for WideNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.1.kind() {
            TypeKind::WideFloat(80) => write!(f, "0xK{:020X}", self.0),
            TypeKind::WideFloat(_) => write!(f, "0xL{:032X}", self.0.rotate_left(64)),
            _ => self.0.fmt(f),
        }
    }
}

/// LLVM writes an f32 as the f64 of the same value. A NaN keeps its payload and its quiet bit.
fn widened(bits: u32) -> u64 {
    let value = f32::from_bits(bits);
    if !value.is_nan() {
        return f64::from(value).to_bits();
    }
    u64::from(bits >> 31) << 63 | 0x7FF << 52 | u64::from(bits & 0x7F_FFFF) << 29
}
