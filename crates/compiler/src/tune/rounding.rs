//! Decides, once for each product, whether it is rounded on its way into a sum.
//!
//! Fusion may compute a value in several places. Each must give the same bits, or else no element
//! of a row need equal the row's maximum. So nothing after this pass has a choice in the matter.

use downhaul_dialects::downhaul::UNROUNDED;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Attr, Module, Op, OpId, Type, Uses, Value};

use crate::analysis::reductions::combiners;

/// Marks the products that a fused multiply-add may take, and no others.
pub fn contract_products(module: &mut Module, function: OpId, may_contract: bool) {
    let (uses, mut products) = (Uses::of(module.op(function)), Vec::new());
    module.op(function).walk(&mut |op| {
        if op.is::<hlo::Multiply>() {
            products.push((op.id, may_contract && only_enters_a_sum(op.result(0), &uses)));
        }
    });
    for (product, is_unrounded) in products {
        module.set_attr(product, UNROUNDED, is_unrounded.then_some(Attr::Unit));
    }
}

/// A second user would see the product rounded, and disagree with the first.
fn only_enters_a_sum(product: Value<'_>, uses: &Uses) -> bool {
    let mut term = product;
    while let Some(reshape) = uses.only_user(term).and_then(Op::get::<hlo::Reshape>) {
        term = reshape.result();
    }
    let Some(user) = uses.only_user(term) else { return false };
    let is_sum = match user.get::<hlo::Reduce>() {
        Some(reduce) => {
            combiners(reduce.body().entry()).is_some_and(|ops| ops[0].is::<hlo::Add>())
                && reduce.inputs().ids.contains(&term.id)
        }
        // Two products are treated alike, so that `a * b - b * a` is zero.
        None => {
            (user.is::<hlo::Add>() || user.is::<hlo::Subtract>())
                && user.operands().iter().all(|operand| operand == term || !is_product(operand))
        }
    };
    is_sum && [Type::F32, Type::F64].contains(&product.ty().element())
}

fn is_product(value: Value<'_>) -> bool {
    crate::analysis::holder(value).producer::<hlo::Multiply>().is_some()
}
