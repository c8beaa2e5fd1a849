//! Each kind of bad text gets its own code, on its own line.

use expect_test::expect;

use crate::toy::complaints;

#[test]
fn malformed_literals_and_types() {
    let program = r#"
        toy.use {a = 256 : i8}
        toy.use {a = 1 : f32}
        toy.use {a = 99999999999999999999999999999999999999999}
        toy.use {a = dense<[1, 2]> : tensor<3xi32>}
        toy.use {a = dense<"0x00F"> : tensor<1xi16>}
        toy.use {a = dense<0> : tensor<?xi32>}
        toy.use {a = tensor<99999999999999999999xf32>}
        toy.use {a = tensor<2xtensor<f32>>}
        toy.use {a = #undefined}
        toy.use {a, a}
    "#;
    expect![[r#"
        2 syntax: 256 is out of range for i8
        3 syntax: f32 needs a float, such as 1.0
        4 syntax: this integer is too large
        5 syntax: this list has 2 items, not 3
        6 syntax: expected a string of hexadecimal bytes
        7 syntax: a constant needs a tensor or vector type of static shape, but the type is tensor<?xi32>
        8 syntax: this size is too large
        9 syntax: a tensor cannot hold tensor<f32>
        10 syntax: the alias #undefined is not defined
        11 syntax: `a` is given twice
    "#]].assert_eq(&complaints(program));
}

#[test]
fn structure_that_the_declaration_rules_out() {
    let program = r#"
        %n = toy.number 13
        %f = toy.pick [] [] : () -> f32
        %0 = "toy.add"(%n) : (i64) -> i64
        %1 = "toy.add"(%n, %f) : (i64, f32) -> i64
        %2 = "toy.number"() {valeu = 1} : () -> i64
        %3 = "toy.number"() {value = "one"} : () -> i64
        "toy.pick"(%n) {operandSegmentSizes = array<i32: 1, 1>} : (i64) -> ()
        toy.pick [] [] {ordre = array<i64>} : () -> ()
        "toy.group"() : () -> ()
        toy.scope @f { toy.use }
        toy.scope @g { "toy.jump"() : () -> () }
        toy.scope @g { "toy.jump"() : () -> () }
    "#;
    expect![[r#"
        2 toy.number.lucky: it is
        4 toy.add.operand: expected 2 operands, but found 1
        5 toy.add.operand: operand `rhs` must be an integer, but is f32
        6 toy.number.attribute: the attribute `value` (an integer of type i64) is missing; did you mean it by `valeu`?
        7 toy.number.attribute: `value` must be an integer of type i64, but is "one"
        8 toy.pick.operand: `operandSegmentSizes` is [1, 1], which does not divide 1 operands into the op's 2 groups
        9 toy.pick.attribute: the attribute `ordre` has no effect; did you mean `order`?
        10 toy.group.region: expected 1 region, but found 0
        11 toy.scope.region: a block ends in toy.use, which is not a terminator
        13 duplicate-symbol: @g is already defined
    "#]].assert_eq(&complaints(program));
}

#[test]
fn values_that_are_not_visible() {
    let program = r#"
        %outer = toy.number 1
        toy.group { %inner = toy.number 2 }
        toy.use %inner : i64
        toy.scope @f {
          toy.use %outer : i64
          "toy.jump"()[^left, ^right] : () -> ()
        ^left:
          %left = toy.number 3
          "toy.jump"()[^right] : () -> ()
        ^right:
          toy.use %left : i64
          "toy.jump"() : () -> ()
        }
    "#;
    expect![[r#"
        4 syntax.undefined-value: %inner is not defined here
        6 syntax.undefined-value: %outer is not defined here
        12 dominance: operand 0 of toy.use is not defined on every path to here
    "#]]
    .assert_eq(&complaints(program));
}

#[test]
fn an_unreadable_op_hides_no_other_error_and_causes_none() {
    let program = r#"toy.scope @f {
        %a = toy.numbr 1
        %b = toy.add %a, %a : i8
        %c = toy.add %b %b : i8
        toy.use %b : i16
        %d = "toy.add"(%b, %c) : (i8, i32) -> i8
        "toy.jump"() : () -> ()
    }"#;
    expect![[r#"
        2 unknown-op: unknown op `toy.numbr`
        4 syntax: expected `,`, but found `%`
        5 syntax.value-type: %b has the type i8, but is used as i16
        6 toy.add.types: `rhs` is i32
    "#]]
    .assert_eq(&complaints(program));
}

#[test]
fn text_past_a_limit_is_refused_at_once() {
    let nested = |open: &str| complaints(&format!("toy.use {{a = {}", open.repeat(100_000)));
    for found in [nested("["), nested("tuple<"), complaints(&"toy.group {".repeat(100_000))] {
        assert_eq!(found, "1 syntax.nesting: nesting is deeper than the limit of 128\n");
    }
    let aliases = |line: fn(usize) -> String| {
        complaints(&(1..1000).map(line).fold("!t0 = i1\n#a0 = 1\n".to_owned(), |all, it| all + &it))
    };
    assert!(aliases(|n| format!("!t{n} = tuple<!t{}>\n", n - 1)).contains("syntax.nesting"));
    assert!(aliases(|n| format!("#a{n} = [#a{0}, #a{0}]\n", n - 1)).contains("syntax.size"));
    assert_eq!(complaints(&"toy.unknown\n".repeat(1000)).lines().count(), 100);
}

#[test]
fn numbered_names_clash_only_with_themselves() {
    let define = |name: String| format!("%{name} = toy.number 1\n");
    let names = ["500", "07", "4000000000"].map(String::from).into_iter();
    let program: String =
        names.chain((0..500).map(|number| number.to_string())).map(define).collect();
    assert_eq!(complaints(&format!("{program}toy.use %500, %07, %7 : i64, i64, i64")), "");
    for name in ["500", "7", "07"] {
        let again = program.clone() + &define(name.into());
        assert_eq!(complaints(&again), format!("504 syntax: %{name} is already defined\n"));
    }
}
