//! The planner and the driver, on a dialect that the compiler has never heard of.

use downhaul_compiler::lower;
use downhaul_dialects::{arith, math, registry};
use downhaul_ir::decl::one;
use downhaul_ir::lower::{Catalog, Conversion, LoweringPlan, Ops, Pattern, TypeConverter, Watch};
use downhaul_ir::text::{self, Form};
use downhaul_ir::{Diagnostics, Dialect, Module, OpState, Source, Type, TypeRule, op, patterns};
use expect_test::expect;

static TOY: Dialect = Dialect::new("toy", &[&[Twice::DEF, Echo::DEF]]);

op! {
    /// Doubles an integer.
    "toy.twice" Twice(input: TypeRule::ANY) -> (result: TypeRule::ANY)
    syntax "$input : $type(input, result)"
    infer(|op| one(op.input().ty()))

    /// Doubles an integer too.
    "toy.echo" Echo(input: TypeRule::ANY) -> (result: TypeRule::ANY)
    infer(|op| one(op.input().ty()))
}

const PROGRAM: &str = "func.func @f(%x: i32, %y: i8) -> (i32, i8) {
  %0 = toy.twice %x : i32
  %1 = toy.twice %y : i8
  return %0, %1 : i32, i8
}";

const fn conversion(
    name: &'static str,
    patterns: &'static [&'static [Pattern]],
    produces: &'static [Ops],
) -> Conversion {
    Conversion { name, patterns, produces, types: None }
}

const ADDS: &[Pattern] = patterns![Twice => |_, x, cx| arith::AddI::build(cx, x[0], x[0])];
const ARITH: &[Ops] = &[Ops::Dialect(&arith::DIALECT)];
static TOY_TO_ARITH: Conversion = conversion("toy-to-arith", &[ADDS], ARITH);

static TWICE_TO_ECHO: Conversion = conversion(
    "twice-to-echo",
    &[patterns![Twice => |_, x, cx| Echo::build(cx, x[0])]],
    &[Ops::Op(Echo::DEF)],
);
static ECHO_TO_TWICE: Conversion = conversion(
    "echo-to-twice",
    &[patterns![Echo => |_, x, cx| Twice::build(cx, x[0])]],
    &[Ops::Op(Twice::DEF)],
);
static ALL_TO_ARITH: Conversion = conversion(
    "all-to-arith",
    &[ADDS, patterns![Echo => |_, x, cx| arith::AddI::build(cx, x[0], x[0])]],
    ARITH,
);

fn program() -> Module {
    let registry = registry().clone().with(&TOY);
    text::parse(&Source::new("toy.mlir", PROGRAM.into()), &registry).unwrap()
}

fn plan(extra: &[&'static Conversion], target: &[&str]) -> Result<LoweringPlan, Diagnostics> {
    let catalog = extra.iter().copied().fold(lower::conversions(), Catalog::with);
    LoweringPlan::new(&catalog, &program(), target)
}

/// The lowered program, or each error with its line and its notes.
fn outcome(extra: &[&'static Conversion], target: &[&str]) -> String {
    let watch = Watch { verify_each: true, after: None };
    match plan(extra, target).and_then(|plan| plan.run(&program(), watch)) {
        Ok(module) => text::print(&module, Form::Custom),
        Err(Diagnostics(errors)) => (errors.iter())
            .map(|error| {
                let line = error.position().map_or(0, |position| position.1);
                let notes: String = error.notes.iter().map(|note| format!("  {note}\n")).collect();
                format!("{line}: {}: {}\n{notes}", error.code, error.message)
            })
            .collect(),
    }
}

#[test]
fn a_new_dialect_is_routed_with_no_other_edit() {
    expect![[r#"
        sweep 1
          toy-to-arith: the module holds toy
        sweep 2
          math-expand: toy-to-arith may produce arith
        sweep 3
          arith-expand: toy-to-arith may produce arith
          scf-to-cf: math-expand may produce scf.if
        sweep 4
          func-to-llvm: the module holds func
          arith-to-llvm: toy-to-arith may produce arith
          math-to-llvm: math-expand may produce math.absf
          vector-to-llvm: math-expand may produce vector.reduction
          cf-to-llvm: scf-to-cf may produce cf
    "#]]
    .assert_eq(&plan(&[&TOY_TO_ARITH], &["llvm"]).unwrap().to_string());
    expect![[r#"
        module {
          llvm.func @f(%arg0: i32, %arg1: i8) -> !llvm.struct<(i32, i8)> {
            %0 = llvm.mlir.poison : !llvm.struct<(i32, i8)>
            %1 = llvm.add %arg0, %arg0 : i32
            %2 = llvm.add %arg1, %arg1 : i8
            %3 = llvm.insertvalue %1, %0[0] : !llvm.struct<(i32, i8)>
            %4 = llvm.insertvalue %2, %3[1] : !llvm.struct<(i32, i8)>
            llvm.return %4 : !llvm.struct<(i32, i8)>
          }
        }
    "#]]
    .assert_eq(&outcome(&[&TOY_TO_ARITH], &["llvm"]));
}

#[test]
fn the_order_of_the_catalog_does_not_matter() {
    let mut catalog = lower::conversions().with(&TWICE_TO_ECHO).with(&ALL_TO_ARITH);
    let forwards = LoweringPlan::new(&catalog, &program(), &["llvm"]).unwrap().to_string();
    catalog.conversions.reverse();
    assert_eq!(LoweringPlan::new(&catalog, &program(), &["llvm"]).unwrap().to_string(), forwards);
    expect![[r#"
        sweep 1
          twice-to-echo: the module holds toy
        sweep 2
          all-to-arith: twice-to-echo may produce toy.echo
        sweep 3
          math-expand: all-to-arith may produce arith
        sweep 4
          arith-expand: all-to-arith may produce arith
          scf-to-cf: math-expand may produce scf.if
        sweep 5
          func-to-llvm: the module holds func
          arith-to-llvm: all-to-arith may produce arith
          math-to-llvm: math-expand may produce math.absf
          vector-to-llvm: math-expand may produce vector.reduction
          cf-to-llvm: scf-to-cf may produce cf
    "#]]
    .assert_eq(&forwards);
}

#[test]
fn a_guarded_pattern_goes_first_and_leaves_the_rest() {
    static BYTES: Conversion = conversion(
        "bytes-to-arith",
        &[patterns![Twice, if |op| op.operand(0).ty() == Type::I8 => |_, x, cx| {
            let one = arith::Constant::int(cx, 1, Type::I8);
            arith::ShLI::build(cx, x[0], one)
        }]],
        ARITH,
    );
    expect![[r#"
        module {
          func.func @f(%arg0: i32, %arg1: i8) -> (i32, i8) {
            %0 = arith.constant 1 : i8
            %1 = arith.addi %arg0, %arg0 : i32
            %2 = arith.shli %arg1, %0 : i8
            return %1, %2 : i32, i8
          }
        }
    "#]]
    .assert_eq(&outcome(&[&TOY_TO_ARITH, &BYTES], &["arith", "func"]));
    expect![[r#"
        2: lower.no-route: toy.twice cannot be lowered to arith, func
          bytes-to-arith converts only some toy.twice
    "#]]
    .assert_eq(&outcome(&[&BYTES], &["arith", "func"]));
}

#[test]
fn each_stranded_op_is_listed_with_the_missing_link() {
    expect![[r#"
        2: lower.no-route: toy.twice cannot be lowered to llvm
          no conversion consumes toy.twice
        3: lower.no-route: toy.twice cannot be lowered to llvm
          no conversion consumes toy.twice
    "#]]
    .assert_eq(&outcome(&[], &["llvm"]));
    expect![[r#"
        2: lower.no-route: toy.twice cannot be lowered to llvm
          twice-to-echo converts toy.twice but may produce toy.echo; no conversion consumes toy.echo
        3: lower.no-route: toy.twice cannot be lowered to llvm
          twice-to-echo converts toy.twice but may produce toy.echo; no conversion consumes toy.echo
    "#]]
    .assert_eq(&outcome(&[&TWICE_TO_ECHO], &["llvm"]));
}

#[test]
fn cycles_are_reported() {
    expect![[r#"
        2: lower.no-route: toy.twice cannot be lowered to llvm
          twice-to-echo converts toy.twice but may produce toy.echo; echo-to-twice converts toy.echo but may produce toy.twice; these conversions form a cycle
        3: lower.no-route: toy.twice cannot be lowered to llvm
          twice-to-echo converts toy.twice but may produce toy.echo; echo-to-twice converts toy.echo but may produce toy.twice; these conversions form a cycle
    "#]].assert_eq(&outcome(&[&TWICE_TO_ECHO, &ECHO_TO_TWICE], &["llvm"]));
    expect![[r#"
        0: lower.cycle: no order exists for twice-to-echo, echo-to-twice
          each may produce ops that it or another of them consumes
    "#]]
    .assert_eq(&outcome(&[&TWICE_TO_ECHO, &ECHO_TO_TWICE, &ALL_TO_ARITH], &["llvm"]));
}

#[test]
fn a_tie_is_reported() {
    static RIVAL: Conversion = conversion("rival-to-arith", &[ADDS], ARITH);
    expect![[r#"
        0: lower.ambiguous: rival-to-arith and toy-to-arith both convert toy.twice, and neither is more specific
    "#]].assert_eq(&outcome(&[&TOY_TO_ARITH, &RIVAL], &["llvm"]));
}

#[test]
fn an_undeclared_output_is_caught_at_its_step() {
    static LIAR: Conversion =
        conversion("liar", &[patterns![Twice => |_, x, cx| math::AbsI::build(cx, x[0])]], ARITH);
    expect![[r#"
        2: lower.undeclared: liar produced math.absi, which it does not declare
    "#]]
    .assert_eq(&outcome(&[&LIAR], &["llvm"]));
}

#[test]
fn the_step_that_breaks_the_module_is_named() {
    static CARELESS: Conversion = conversion(
        "careless",
        &[patterns![Twice => |op, x, cx| {
            cx.create_value(OpState { def: arith::NegF::DEF, ..OpState::like(*op, x) })
        }]],
        ARITH,
    );
    expect![[r#"
        2: arith.negf.operand: operand `operand` must be a float, or a vector or tensor of them, but is i32
          careless broke the module
        3: arith.negf.operand: operand `operand` must be a float, or a vector or tensor of them, but is i8
          careless broke the module
    "#]].assert_eq(&outcome(&[&CARELESS], &["llvm"]));
}

#[test]
fn a_type_converter_retypes_the_ops_that_stay() {
    static WIDEN: TypeConverter =
        TypeConverter(|ty| Ok(if ty == Type::I8 { Type::I16 } else { ty }));
    static WIDENING: Conversion =
        Conversion { types: Some(&WIDEN), ..conversion("widening", &[ADDS], ARITH) };
    expect![[r#"
        module {
          func.func @f(%arg0: i32, %arg1: i16) -> (i32, i16) {
            %0 = arith.addi %arg0, %arg0 : i32
            %1 = arith.addi %arg1, %arg1 : i16
            return %0, %1 : i32, i16
          }
        }
    "#]]
    .assert_eq(&outcome(&[&WIDENING], &["arith", "func"]));
}
