//! An op of `arith` or `math` has two translations: on vectors to LLVM, and on tensors to
//! StableHLO. They share no code, so each checks the other.

use downhaul::{Engine, Module, Options, Tensor, read_tensors};

use crate::command::{downhaul, finish, transcript};

/// Each line is ops, and what follows their names. `%a` and `%b` are i8, `%p` and `%q` are i64,
/// `%x` and `%y` are f32, and `%n` is a number of bits. `T` stands for the shape.
const CASES: &str = "
    addi subi muli andi ori xori maxsi minsi maxui minui | %a, %b : T i8> | i8
    divsi divui remsi remui floordivsi ceildivsi ceildivui | %a, %b : T i8> | i8
    shli shrsi shrui | %a, %n : T i8> | i8
    math.absi math.ctlz math.cttz math.ctpop | %a : T i8> | i8
    mulsi_extended mului_extended | %a, %b : T i8> | i8 i8
    mulsi_extended mului_extended | %p, %q : T i64> | i64 i64
    addui_extended | %p, %q : T i64>, T i1> | i64 i1
    cmpi eq, cmpi ne, cmpi slt, cmpi sle, cmpi sgt, cmpi sge, | %a, %b : T i8> | i1
    cmpi ult, cmpi ule, cmpi ugt, cmpi uge, | %a, %b : T i8> | i1
    cmpf oeq, cmpf ogt, cmpf oge, cmpf olt, cmpf ole, cmpf one, cmpf ord, | %x, %y : T f32> | i1
    cmpf ueq, cmpf ugt, cmpf uge, cmpf ult, cmpf ule, cmpf une, cmpf uno, | %x, %y : T f32> | i1
    extsi extui | %a : T i8> to T i32> | i32
    trunci | %p : T i64> to T i1> | i1
    sitofp uitofp | %p : T i64> to T f32> | f32
    addf subf mulf divf remf maximumf minimumf maxnumf minnumf math.copysign | %x, %y : T f32> | f32
    negf math.absf math.floor math.ceil math.trunc math.round math.roundeven | %x : T f32> | f32
    math.exp2 math.log2 math.log10 math.asin math.acos math.atan | %x : T f32> | f32
    math.sinh math.cosh math.asinh math.acosh math.atanh | %x : T f32> | f32
    math.isnan math.isinf math.isfinite | %x : T f32> | i1
    math.fma | %x, %y, %x : T f32> | f32";

const OPERANDS: &str = "
    %a = arith.constant dense<[-128, -7, -7, -1, 0, 7, 7, 127]> : T i8>
    %b = arith.constant dense<[3, -2, 2, -1, 5, -2, 7, -128]> : T i8>
    %n = arith.constant dense<[0, 1, 2, 3, 4, 5, 6, 7]> : T i8>
    %p = arith.constant dense<[-1, -1, 0x7FFFFFFFFFFFFFFF, -4294967297, 0, 3, 4294967296, -9]> : T i64>
    %q = arith.constant dense<[-1, 1, 0x7FFFFFFFFFFFFFFF, 99999999999, 5, -3, 4294967296, 9]> : T i64>
    %x = arith.constant dense<[0x7FC00000, 2.5, -0.5, -0.0, 0xFF800000, 1.0, 0.75, -7.5]> : T f32>
    %y = arith.constant dense<[1.0, 0x7FC00000, -0.5, 3.0, 2.0, 0x7F800000, -0.0, 2.0]> : T f32>";

/// The program, and the op that gives each of its results.
fn program(kind: &str) -> (String, Vec<String>) {
    let (mut body, mut ops, mut types) = (String::from(OPERANDS), Vec::new(), Vec::new());
    for line in CASES.trim().lines() {
        let [names, rest, results] = Vec::from_iter(line.trim().split(" | "))[..] else { panic!() };
        for name in names.split_inclusive(if names.ends_with(',') { ',' } else { ' ' }) {
            let dialect = if name.contains('.') { "" } else { "arith." };
            let defined = results.split(' ').map(|element| {
                ops.push(format!("{name} {rest}"));
                types.push(format!("T {element}>"));
                format!("%{}", ops.len() - 1)
            });
            let defined = Vec::from_iter(defined).join(", ");
            body += &format!("\n{defined} = {dialect}{} {rest}", name.trim());
        }
    }
    let values = Vec::from_iter((0..ops.len()).map(|at| format!("%{at}"))).join(", ");
    let types = types.join(", ");
    let text = format!("func.func @main() -> ({types}) {{ {body}\nreturn {values} : {types} }}");
    (text.replace("T ", &format!("{kind}<8x")), ops)
}

fn agree(found: &Tensor, expected: &Tensor) -> bool {
    let (Some(found), Some(expected)) = (found.as_slice::<f32>(), expected.as_slice::<f32>())
    else {
        return found.ty() == expected.ty() && found.bytes() == expected.bytes();
    };
    let is_near =
        |(a, b): (&f32, &f32)| (a.is_nan() && b.is_nan()) || a.to_bits().abs_diff(b.to_bits()) <= 2;
    found.iter().zip(expected).all(is_near)
}

#[test]
fn tensors_and_vectors_agree() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = downhaul(folder.path(), &["run", "-", "--outputs", "lanes.safetensors"]);
    let output = finish(&mut run, program("vector").0.as_bytes());
    assert!(output.status.success(), "{}", transcript(&output));
    let lanes = read_tensors(folder.path().join("lanes.safetensors")).unwrap();
    let (text, ops) = program("tensor");
    for engine in [Engine::Reference, Engine::Native] {
        let executable = Module::parse(&text).unwrap().compile(&Options::new().engine(engine));
        for (at, found) in executable.unwrap().run(&[]).unwrap().iter().enumerate() {
            let expected = &lanes.iter().find(|it| it.0 == format!("result{at}")).unwrap().1;
            assert!(agree(found, expected), "{} on {engine:?}: {found:?}, {expected:?}", ops[at]);
        }
    }
}
