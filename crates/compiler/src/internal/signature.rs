//! What a checkpoint declares must be what the module's code takes and gives, byte for byte.

use downhaul_dialects::downhaul::Checkpoint;
use downhaul_dialects::func::Func;
use downhaul_dialects::routine::Operand;
use downhaul_ir::text::separated;
use downhaul_ir::{Check, Op, Type, require};
use downhaul_reference::host_type;

use crate::Stage;
use crate::manifest::table_of;

pub fn check(checkpoint: Checkpoint<'_>, stage: Stage) -> Check {
    let (declared, module) = (checkpoint.entry(), checkpoint.module);
    let (inputs, outputs) = if stage < Stage::Place {
        let function = module.symbol(declared.sym_name()).and_then(Op::get::<Func>);
        let function = function.filter(|function| !function.body().is_empty());
        let function = function.ok_or(format!("the module defines no @{}", declared.sym_name()))?;
        (function.inputs(), function.outputs())
    } else {
        let table = table_of(module).ok_or("the module has no `downhaul.table`")?;
        (table.inputs(), table.outputs())
    };
    agree("takes", declared.inputs(), inputs)?;
    agree("gives", declared.outputs(), outputs)
}

fn agree(verb: &str, declared: &[Type], found: &[Type]) -> Check {
    let stored = |&ty: &Type| {
        let whole = Operand::whole(Type::from(&host_type(ty.emptied())?))?;
        Some((whole.element, whole.count))
    };
    let is_alike = |(declared, found)| stored(declared).is_some_and(|ty| Some(ty) == stored(found));
    let fits = declared.len() == found.len() && declared.iter().zip(found).all(is_alike);
    require!(
        fits,
        "it declares ({}), but the code {verb} ({})",
        separated(declared),
        separated(found)
    )
}
