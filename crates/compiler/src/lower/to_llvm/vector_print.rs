//! `vector.print`, in the format of MLIR's own runner: `( ( 1, 2 ), ( 3, 4 ) )`.

use downhaul_dialects::llvm;
use downhaul_dialects::vector::{self, Punctuation};
use downhaul_ir::lower::{Lowered, Sweep};
use downhaul_ir::{Type, ValueId};

use super::number::Number;
use super::{computable, lanes, libc, resize};
use crate::scalars::cast;

pub fn print(op: vector::Print<'_>, value: Option<ValueId>, cx: &mut Sweep<'_>) -> Lowered<()> {
    computable(*op)?;
    let (mut format, mut numbers) = (String::new(), Vec::new());
    if let Some((ty, value)) = op.source().map(|source| source.ty()).zip(value) {
        let (element, held) = (ty.element(), cx.ty(value));
        let is_signed =
            !(element.is_unsigned() || element.bits() == Some(1) || element == Type::INDEX);
        let (wide, one) = match element {
            _ if element.bits() > Some(64) => {
                return Err(format!("{element} is too wide to print").into());
            }
            _ if element.is_float() => (cast(cx, llvm::FPExt::DEF, value, Type::F64), "%g"),
            _ => (
                resize(cx, value, held.with_element(Type::I64), is_signed),
                if is_signed { "%lld" } else { "%llu" },
            ),
        };
        let shape = if ty.is_vector() { vector::at_least_a_row(ty.shape()) } else { &[] };
        let enclose =
            |inner: String, &size: &i64| format!("( {} )", vec![inner; size as usize].join(", "));
        format = shape.iter().rev().fold(one.into(), enclose);
        numbers = match held.shape() {
            &[count] => (0..count).map(|lane| lanes::get(cx, wide, Number::Known(lane))).collect(),
            _ => vec![wide],
        };
    }
    format += &match (op.stringLiteral(), op.punctuation()) {
        (Some(text), _) => text.replace('%', "%%"),
        (_, Punctuation::None) => String::new(),
        (_, Punctuation::NewLine) => "\n".into(),
        (_, Punctuation::Comma) => ", ".into(),
        (_, Punctuation::Open) => "( ".into(),
        (_, Punctuation::Close) => " )".into(),
    };
    libc::print(cx, 1, &format, &numbers);
    Ok(())
}
