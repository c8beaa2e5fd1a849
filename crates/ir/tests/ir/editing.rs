//! Building, copying and rewriting.

use downhaul_ir::rewrite::{self, Rewrite};
use downhaul_ir::{Builder, Mapping, Module, Op, Type};
use expect_test::expect;

use crate::toy::{Add, Number, Pick, Use, parse, printed};

#[test]
fn builders_infer_results_and_refuse_invalid_ops() {
    let mut module = Module::default();
    let builder = &mut Builder::at_top(&mut module);
    let one = Number::build(builder, 1);
    let sum = Add::build(builder, one, one);
    let pick = Pick::build(builder, &[one], &[sum, sum], None, &[Type::I8]);
    let narrow = builder.results(pick)[0];
    assert_eq!(builder.op(pick).get::<Pick>().unwrap().second().ids, [sum, sum]);
    assert_eq!(builder.infer(Add::state(narrow, narrow)).unwrap()[..], [Type::I8]);
    assert_eq!(builder.try_create(Add::state(sum, narrow)).unwrap_err().code, "toy.add.types");
    Use::build(builder, &[sum]);
    expect![[r#"
        module {
          %0 = toy.number 1
          %1 = toy.add %0, %0 : i64
          %2 = toy.pick [%0] [%1, %1] : (i64, i64, i64) -> i8
          toy.use %1 : i64
        }
    "#]]
    .assert_eq(&printed(&module));
}

const SUMS: &str = "
    %one = toy.number 1
    %two = toy.add %one, %one : i64
    %unused = toy.number 9
    toy.group {
      %again = toy.add %one, %one : i64
      %four = toy.add %two, %again : i64
      toy.use %again, %four : i64, i64
    }
    toy.use %two : i64
";

#[test]
fn a_copy_prints_like_its_original() {
    let original = parse(SUMS).unwrap();
    let (mut copy, mut mapping) = (original.successor(), Mapping::default());
    for op in original.body().ops() {
        Builder::at_top(&mut copy).import(op, &mut mapping);
    }
    assert_eq!(printed(&copy), printed(&original));
}

#[test]
fn rewriting_folds_merges_and_removes_dead_ops() {
    fn fold(op: Op<'_>) -> Option<Rewrite> {
        let add = op.get::<Add>()?;
        let sum = add.lhs().producer::<Number>()?.value() + add.rhs().producer::<Number>()?.value();
        Rewrite::with(move |builder| Number::build(builder, sum))
    }
    let mut module = parse(SUMS).unwrap();
    let root = module.root().id;
    rewrite::apply(&mut module, root, &mut fold);
    expect![[r#"
        module {
          %0 = toy.number 2
          toy.group {
            %1 = toy.number 4
            toy.use %0, %1 : i64, i64
          }
          toy.use %0 : i64
        }
    "#]]
    .assert_eq(&printed(&module));
}
