//! Rewrites a test so that the compiler cannot compute its results while it compiles.
//!
//! Calls are inlined. Constants become arguments, and the operands of assertions become results,
//! which the host judges afterwards. An assertion inside a loop or a branch stays there, and so
//! does all that lies in the region of any other op.

mod hoister;

use downhaul_dialects::func::Func;
use downhaul_ir::{Diagnostic, Diagnostics, Module, Op};
use downhaul_reference::Criterion;
use downhaul_tensor::Tensor;

pub use self::hoister::hoist;
use crate::specialize::functions;

/// How to call a hoisted test, and what its results must be.
pub struct Hoisted<'m> {
    /// The name of the new function.
    pub entry: String,
    /// The constants that it takes.
    pub inputs: Vec<Tensor>,
    claims: Vec<Claim<'m>>,
}

struct Claim<'m> {
    op: Op<'m>,
    criterion: Criterion,
    actual: Side,
    expected: Side,
}

enum Side {
    Known(Tensor),
    Output(usize),
}

/// Replaces the tests of a module by their hoisted forms.
pub fn hoist_constants(module: &mut Module) -> Result<(), Diagnostics> {
    let mut hoisted = module.successor();
    for test in tests(module)? {
        hoist(test, &mut hoisted)?;
    }
    *module = hoisted;
    Ok(())
}

/// `@main`, or else every function without arguments.
pub fn tests(module: &Module) -> Result<Vec<Func<'_>>, Diagnostics> {
    let tests = match functions(module).find(|function| function.sym_name() == "main") {
        Some(main) if main.inputs().is_empty() => vec![main],
        Some(main) => return Err(main.error("entry", "a test cannot take arguments").into()),
        None => functions(module).filter(|function| function.inputs().is_empty()).collect(),
    };
    if tests.is_empty() {
        let message = format!("{} has no function without arguments", module.source().name());
        return Err(Diagnostic::error("entry", message).into());
    }
    Ok(tests)
}

impl Hoisted<'_> {
    /// Fails with every assertion that does not hold for these outputs.
    pub fn judge(&self, outputs: &[Tensor]) -> Result<(), Diagnostics> {
        let verdicts = self.claims.iter().map(|claim| {
            let [actual, expected] = [&claim.actual, &claim.expected].map(|side| match side {
                Side::Known(tensor) => tensor,
                Side::Output(number) => &outputs[*number],
            });
            claim.criterion.judge(claim.op, actual, expected)
        });
        Diagnostics(verdicts.filter_map(Result::err).collect()).into_result()
    }
}
