//! What a checkpoint declares must be what the module's code takes and gives, byte for byte.

use downhaul_dialects::downhaul::Checkpoint;
use downhaul_dialects::func::Func;
use downhaul_dialects::routine::Operand;
use downhaul_ir::text::separated;
use downhaul_ir::{Attr, Check, Op, Type, require};
use downhaul_reference::host_type;

use crate::Stage;
use crate::analysis::processes::Grid;
use crate::checkpoint::tiling_among;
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
    agree("takes", &parts(checkpoint, declared.inputs(), declared.arg_attrs())?, inputs)?;
    agree("gives", &parts(checkpoint, declared.outputs(), declared.res_attrs())?, outputs)
}

/// What one device has of each.
fn parts(checkpoint: Checkpoint<'_>, types: &[Type], attrs: &[Attr]) -> Result<Vec<Type>, String> {
    let devices = Grid::of(checkpoint.module).devices();
    let part = |(number, &ty): (usize, &Type)| {
        if devices > 1 && ty.is_open() {
            return Err(format!("several devices cannot run a program on a {ty}"));
        }
        let Some(tiling) = attrs.get(number).map(tiling_among).transpose()?.flatten() else {
            return Ok(ty);
        };
        let whole = host_type(ty).filter(|whole| tiling.suits(whole, devices) && devices > 1);
        Ok(Type::from(
            &tiling.part_of(&whole.ok_or(format!("the tiling of {ty} does not fit it"))?),
        ))
    };
    types.iter().enumerate().map(part).collect()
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
