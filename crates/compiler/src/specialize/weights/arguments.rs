//! Turns the weights that a program names into the last arguments of its entry function.
//!
//! Each function takes the weights that it or anything it calls reads, and passes them on.

use std::collections::{BTreeMap, HashMap};

use downhaul_dialects::downhaul::NAME;
use downhaul_dialects::func::{Call, Func};
use downhaul_dialects::stablehlo::Composite;
use downhaul_ir::rewrite::replace;
use downhaul_ir::{
    self as ir, Attr, Builder, Diagnostics, NamedAttr, Op, OpId, OpState, Type, ValueId, Values,
};

use super::{Source, source};
use crate::specialize::Entry;

/// What MLIR's printer calls every constant that it leaves out. No file can give it a value.
const ELIDED: &str = "__elided__";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deferred {
    Named,
    /// Also those that were elided, for a program that will not be run.
    All,
}

pub fn defer(mut entry: Entry, deferred: Deferred) -> Result<Entry, Diagnostics> {
    let uses = Uses::of(entry.module(), deferred);
    if uses.weights.is_empty() {
        return Ok(entry);
    }
    let mut ir = ir::Module::clone(entry.module());
    let taken: HashMap<OpId, BTreeMap<usize, ValueId>> = (uses.needs().into_iter())
        .map(|(function, needs)| (function, uses.add_arguments(&mut ir, function, &needs)))
        .collect();
    replace(&mut ir, |builder: &mut Builder<'_>, op| {
        if let Some((function, weight)) = uses.reads.get(&op) {
            return Some(Values::from_slice(&[taken[function][weight]]));
        }
        let (caller, callee) = uses.calls.get(&op)?;
        let mut operands = builder.op(op).operands().to_ids();
        operands.extend(taken.get(callee)?.keys().map(|weight| taken[caller][weight]));
        let call = builder.create(OpState::like(builder.op(op), &operands));
        Some(builder.results(call))
    });
    entry.deferred_weights = taken.get(&entry.function().id).map_or(0, BTreeMap::len);
    entry.within(ir)
}

#[derive(Default)]
struct Uses {
    /// In the order of their first use.
    weights: Vec<(String, Type)>,
    /// For each op that reads a weight, its function and the weight's number.
    reads: BTreeMap<OpId, (OpId, usize)>,
    /// For each call, the functions that make and receive it.
    calls: BTreeMap<OpId, (OpId, OpId)>,
}

impl Uses {
    fn of(module: &ir::Module, deferred: Deferred) -> Self {
        let (mut uses, mut numbers) = (Self::default(), HashMap::new());
        for function in module.body().ops().filter(|op| op.is::<Func>()) {
            function.walk(&mut |op| match source(op) {
                Some(Source::Weight(name)) if name != ELIDED || deferred == Deferred::All => {
                    let name = match name {
                        ELIDED => format!("{ELIDED}{}", uses.weights.len()),
                        _ => name.to_owned(),
                    };
                    let number =
                        numbers.entry((name, op.result(0).ty())).or_insert_with_key(|weight| {
                            uses.weights.push(weight.clone());
                            uses.weights.len() - 1
                        });
                    uses.reads.insert(op.id, (function.id, *number));
                }
                _ => uses.calls.extend(callee(op).map(|callee| (op.id, (function.id, callee.id)))),
            });
        }
        uses
    }

    /// The weights that each function needs, if it needs any.
    fn needs(&self) -> BTreeMap<OpId, Vec<usize>> {
        let mut callers: HashMap<OpId, Vec<OpId>> = HashMap::new();
        for &(caller, callee) in self.calls.values() {
            callers.entry(callee).or_default().push(caller);
        }
        let mut known = std::collections::BTreeSet::new();
        let mut pending = Vec::from_iter(self.reads.values().copied());
        while let Some((function, weight)) = pending.pop() {
            if known.insert((function, weight)) {
                pending.extend(
                    callers.get(&function).into_iter().flatten().map(|&caller| (caller, weight)),
                );
            }
        }
        let mut needs: BTreeMap<OpId, Vec<usize>> = BTreeMap::new();
        known
            .into_iter()
            .for_each(|(function, weight)| needs.entry(function).or_default().push(weight));
        needs
    }

    fn add_arguments(
        &self,
        ir: &mut ir::Module,
        id: OpId,
        weights: &[usize],
    ) -> BTreeMap<usize, ValueId> {
        let function: Func = ir.op(id).get().expect("only functions need weights");
        let (block, outputs) = (function.body().entry().id, function.outputs().to_vec());
        let (mut inputs, mut attrs) = (function.inputs().to_vec(), function.arg_attrs().to_vec());
        attrs.resize(inputs.len(), Attr::dict(Vec::new()));
        let arguments = weights.iter().map(|&weight| {
            let (ref name, ty) = self.weights[weight];
            inputs.push(ty);
            attrs.push(Attr::dict(vec![NamedAttr { name: NAME, value: Attr::string(name) }]));
            (weight, ir.add_argument(block, ty))
        });
        let arguments = arguments.collect();
        ir.set_attr(id, "function_type", Some(Attr::Type(Type::function(&inputs, &outputs))));
        ir.set_attr(id, "arg_attrs", Some(Attr::Array(attrs.into())));
        arguments
    }
}

fn callee(op: Op<'_>) -> Option<Op<'_>> {
    match op.get::<Composite>() {
        Some(composite) => op.symbol(composite.decomposition()),
        None => op.get::<Call>()?.function().map(|function| *function),
    }
}
