//! Integer folds agree with Rust's arithmetic on bytes, and give poison exactly where Rust has no
//! answer.

use downhaul_compiler::lower;
use downhaul_dialects::{arith, func, registry, ub};
use downhaul_ir::{Attr, Builder, Module, OpState, Type, ValueId};

type Oracle = fn(i8, i8) -> Option<i8>;

const BYTES: [i8; 11] = [i8::MIN, -127, -7, -2, -1, 0, 1, 2, 7, 8, i8::MAX];

const ORACLES: &[(&str, Oracle)] = &[
    ("addi", |a, b| Some(a.wrapping_add(b))),
    ("subi", |a, b| Some(a.wrapping_sub(b))),
    ("muli", |a, b| Some(a.wrapping_mul(b))),
    ("andi", |a, b| Some(a & b)),
    ("ori", |a, b| Some(a | b)),
    ("xori", |a, b| Some(a ^ b)),
    ("maxsi", |a, b| Some(a.max(b))),
    ("minsi", |a, b| Some(a.min(b))),
    ("maxui", |a, b| Some((a as u8).max(b as u8) as i8)),
    ("minui", |a, b| Some((a as u8).min(b as u8) as i8)),
    ("divsi", i8::checked_div),
    ("divui", |a, b| Some((a as u8).checked_div(b as u8)? as i8)),
    ("remsi", |a, b| (b != 0).then(|| a.wrapping_rem(b))),
    ("remui", |a, b| Some((a as u8).checked_rem(b as u8)? as i8)),
    ("floordivsi", |a, b| a.checked_div(b).map(|_| (f32::from(a) / f32::from(b)).floor() as i8)),
    ("ceildivsi", |a, b| a.checked_div(b).map(|_| (f32::from(a) / f32::from(b)).ceil() as i8)),
    ("ceildivui", |a, b| (b != 0).then(|| (a as u8).div_ceil(b as u8) as i8)),
    ("shli", |a, b| a.checked_shl((b as u8).into())),
    ("shrsi", |a, b| a.checked_shr((b as u8).into())),
    ("shrui", |a, b| Some((a as u8).checked_shr((b as u8).into())? as i8)),
];

#[test]
fn constants_fold_as_bytes_compute() {
    let pairs = || BYTES.into_iter().flat_map(|a| BYTES.map(|b| [a, b]));
    for &(name, oracle) in ORACLES {
        let folded = fold(name, pairs().map(|pair| pair.map(Some)));
        for ([a, b], found) in pairs().zip(folded) {
            assert_eq!(found, oracle(a, b).map_or(Folded::Poison, Folded::Byte), "{name} {a}, {b}");
        }
    }
}

#[test]
fn a_fold_with_one_unknown_operand_holds_for_every_value_of_it() {
    let pairs = || BYTES.into_iter().flat_map(|known| [[Some(known), None], [None, Some(known)]]);
    for &(name, oracle) in ORACLES {
        for ([a, b], found) in pairs().zip(fold(name, pairs())) {
            let holds = |unknown: i8| {
                let expected = oracle(a.unwrap_or(unknown), b.unwrap_or(unknown));
                match found {
                    Folded::Byte(byte) => expected == Some(byte),
                    Folded::Argument => expected == Some(unknown),
                    Folded::Poison => expected.is_none(),
                    Folded::Not => true,
                }
            };
            assert!((i8::MIN..=i8::MAX).all(holds), "{name} {a:?}, {b:?} became {found:?}");
        }
    }
}

#[derive(Debug, PartialEq)]
enum Folded {
    Byte(i8),
    Argument,
    Poison,
    Not,
}

/// What becomes of the op on each pair of operands, where `None` is the function's argument.
fn fold(name: &str, pairs: impl Iterator<Item = [Option<i8>; 2]>) -> Vec<Folded> {
    let def = registry().op(&format!("arith.{name}")).unwrap();
    let (mut module, mut results) = (Module::default(), Vec::<ValueId>::new());
    let mut builder = Builder::at_top(&mut module);
    let body = builder.build_region(&[Type::I8], |b, arguments| {
        for pair in pairs {
            let operands = pair.into_iter().map(|operand| {
                operand.map_or(arguments[0], |byte| arith::Constant::int(b, byte.into(), Type::I8))
            });
            let state = OpState { operands: operands.collect(), ..OpState::new(def) };
            results.push(b.create_value(state));
        }
        func::Return::build(b, &results);
    });
    let ty = Type::function(&[Type::I8], &builder.types(&results));
    func::Func::build(&mut builder, "f", ty, None, body);
    let lowered = lower::to(&module, &["arith", "func", "ub"]).unwrap();
    let returned = lowered.symbol("f").unwrap().region(0).entry().yielded();
    let classify = |value: downhaul_ir::Value<'_>| match value.op() {
        None => Folded::Argument,
        Some(op) if op.is::<ub::Poison>() => Folded::Poison,
        Some(op) => op
            .attr("value")
            .and_then(Attr::as_int)
            .map_or(Folded::Not, |number| Folded::Byte(number as i8)),
    };
    returned.iter().map(classify).collect()
}
