//! What is read is printed, and what is printed is read back the same.

use downhaul_ir::text::{self, Form};
use downhaul_ir::{Attr, Type};
use expect_test::expect;

use crate::toy::{complaints, parse, printed};

fn attribute(spelling: &str) -> Attr {
    let module = parse(&format!("toy.use {{a = {spelling}}}")).unwrap_or_else(|e| panic!("{e}"));
    module.body().ops().next().unwrap().attr("a").unwrap().clone()
}

#[test]
fn canonical_spellings_print_as_they_were_read() {
    for spelling in [
        "-128 : i8",
        "18446744073709551615 : ui64",
        "0.1 : f32",
        "1.0e-7 : f64",
        "0x7FC00001 : f32",
        "-0.0 : bf16",
        r#""tab\09quote\22caf\C3\A9""#,
        r#""\FF""#,
        r#"@outer::@"in ner""#,
        r#"[true, {a, "b c"}, []]"#,
        "array<i64: 1, -2>",
        "array<i1>",
        "dense<[[1, 2], [3, 4]]> : tensor<2x2xi4>",
        "dense<(1.0, -2.0)> : tensor<3xcomplex<f32>>",
        "dense<> : tensor<0x4xf32>",
        "dense<7> : tensor<0xi32>",
        "tensor<?x0xf8E4M3FN, #other.encoding<(a) -> b, \">\">>",
        "tensor<*xsi16>",
        "memref<4x?xf32, strided<[?, 1], offset: 2>>",
        "(tuple<>, vector<4xindex>) -> (() -> i1)",
        "!other.type<[1]>",
    ] {
        assert_eq!(attribute(spelling).to_string(), spelling);
    }
}

#[test]
fn equal_values_are_equal_however_they_are_spelled() {
    for [a, b] in [
        ["255 : i8", "-1 : i8"],
        ["0x3F800000 : f32", "1.0 : f32"],
        ["dense<[7, 7]> : tensor<2xi32>", "dense<7> : tensor<2xi32>"],
        [r#"dense<"0x0100FFFF"> : tensor<2xi16>"#, "dense<[1, -1]> : tensor<2xi16>"],
        [r#"dense<"0x05"> : tensor<3xi1>"#, "dense<[true, false, true]> : tensor<3xi1>"],
        ["{b = 1, a = 2}", "{a = 2, b = 1}"],
        ["tensor< 2 x 3 x f32 >", "tensor<2x3xf32>"],
    ] {
        assert_eq!(attribute(a), attribute(b));
    }
}

#[test]
fn every_float_of_a_narrow_format_survives_printing() {
    for name in ["f4E2M1FN", "f8E4M3FNUZ", "f8E5M2", "f8E8M0FNU"] {
        let Attr::Type(ty) = attribute(name) else { panic!("{name} is a type") };
        for bits in 0..1 << ty.bits().unwrap() {
            assert_eq!(attribute(&Attr::Float(bits, ty).to_string()), Attr::Float(bits, ty));
        }
    }
    assert_eq!(attribute("1"), Attr::int(1, Type::I64));
}

const PROGRAM: &str = r#"
!word = i64
#note = {kept = "yes"}
toy.scope @f {
^entry(%x: !word):
  "toy.jump"()[^define] : () -> ()
^use:
  %a, %b:2 = toy.pick [%late] [%x, %x] order = [1, 0] : (i64, i64, i64) -> (i1, i8, i8) loc(#here)
  toy.group { toy.use %b#1 {other.note = #note} : i8 }
  "toy.jump"() : () -> ()
^define:
  %late = toy.number 7 // a comment
  "toy.jump"()[^use] : () -> ()
}
#here = loc("model.py":3:4)
"#;

#[test]
fn a_program_prints_in_both_forms_and_reads_back() {
    let module = parse(PROGRAM).unwrap();
    assert_eq!(complaints(PROGRAM), "");
    expect![[r#"
        module {
          toy.scope @f {
          ^bb0(%arg0: i64):
            "toy.jump"()[^bb2] : () -> ()
          ^bb1:
            %0:3 = toy.pick [%1] [%arg0, %arg0] order = [1, 0] : (i64, i64, i64) -> (i1, i8, i8)
            toy.group {
              toy.use %0#2 {other.note = {kept = "yes"}} : i8
            }
            "toy.jump"() : () -> ()
          ^bb2:
            %1 = toy.number 7
            "toy.jump"()[^bb1] : () -> ()
          }
        }
    "#]]
    .assert_eq(&printed(&module));
    for form in [Form::Custom, Form::Generic] {
        assert_eq!(printed(&parse(&text::print(&module, form)).unwrap()), printed(&module));
    }
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let saved = format!("\u{feff}{}", PROGRAM.trim_end().replace('\n', "\r\n"));
    assert_eq!(printed(&parse(&saved).unwrap()), printed(&parse(PROGRAM).unwrap()));
}

#[test]
fn no_truncation_or_stray_character_causes_a_panic() {
    for at in 0..PROGRAM.len() {
        let (before, after) = PROGRAM.split_at(at);
        let strays =
            ["é", "}", "\"", "%", "<", "\0"].map(|stray| format!("{before}{stray}{after}"));
        for program in strays.iter().chain([&before.into(), &format!("{before}{}", &after[1..])]) {
            let found = parse(program).map_or_else(|errors| errors, |module| module.diagnose());
            assert!(
                found
                    .0
                    .iter()
                    .all(|error| error.position().is_some() && !error.to_string().is_empty())
            );
        }
    }
}

#[test]
fn spellings_that_repeat_or_nearly_do_keep_their_meaning() {
    let long = "tensor<1x2x3x4x5x6x7x8x9x10x11x12x13x14x";
    let each = [
        "dense<1> : tensor<i32>",
        "dense<1> : tensor<i64>",
        "dense<10> : tensor<i32>",
        "tensor<1x2x3x4x5xf32>",
        "tensor<1x2x3x4x5xf64>",
        "tensor<2xcomplex<f32>>",
        "tensor<2xcomplex<f32>, \"encoded\">",
        &format!("{long}f32>"),
        &format!("{long}f64>"),
    ];
    let list = format!("[{}]", [each, each].concat().join(", "));
    assert_eq!(attribute(&list).to_string(), list);
}

#[test]
fn a_name_means_the_same_wherever_it_stands() {
    let names =
        ["%0", "%00", "%1", "%01", "%1a", "%1-", "%999999999", "%4294967295", "%4294967297"];
    let definitions = names.map(|name| format!("{name} = toy.number 7\n")).concat();
    for (index, name) in names.iter().enumerate() {
        // Names near the end of the text are read another way.
        let program = format!(
            "{definitions}toy.use {name} : i64\n\"toy.use\"({name}) : (i64) -> ()\ntoy.use {name}"
        );
        let module = parse(&program).unwrap_or_else(|errors| panic!("{errors}"));
        let ops = Vec::from_iter(module.body().ops());
        assert!(
            ops[names.len()..].iter().all(|op| op.operand(0) == ops[index].result(0)),
            "{name}"
        );
    }
}
