//! Keeps weights out of a module's text, as `util.global`s that name them.

use downhaul_dialects::downhaul::NAME;
use downhaul_dialects::stablehlo::Constant;
use downhaul_dialects::util::{Global, GlobalLoad};
use downhaul_ir::text::Opaque;
use downhaul_ir::{Attr, Builder, Dense, Mapping, Module, OpState, Origin, Type};
use downhaul_tensor::Tensor;
use foldhash::HashSet;

use super::{Array, Output};
use crate::error::Outcome;

impl Output {
    /// The weight called `name`, whose value is given when the module is compiled.
    pub fn external(&self, name: &str, ty: Type) -> Outcome<Array<'_>> {
        super::check_size(ty)?;
        let is_new = self.globals.borrow_mut().insert(name.into());
        let state = load(&mut self.cursor.module.borrow_mut(), name, ty, is_new);
        // The function is not in the module yet, so its symbols are checked at the end.
        Ok(self.emitter().array(self.emitter().edit(|b| b.create_value(state))))
    }

    /// A weight that stays in the module. It keeps its name, so that a run which is given another
    /// value for it can refuse.
    pub fn inline_weight(&self, name: &str, value: &Tensor) -> Outcome<Array<'_>> {
        super::check_size(value.ty().into())?;
        let state = Constant::state(&Dense::from_tensor(value).into());
        self.emitter().one(state.with_attr(NAME, Attr::string(name)))
    }
}

/// Moves the constants of at least `least_bytes` out of `module`, and returns them with the names
/// by which it now refers to them.
pub fn externalize(module: &mut Module, least_bytes: usize) -> Vec<(String, Tensor)> {
    let (mut blocks, mut users, mut taken) = (Vec::new(), Vec::new(), HashSet::default());
    module.root().walk(&mut |op| {
        taken.extend(op.get::<Global>().and_then(Global::weight).map(String::from));
        // The regions of reductions and the like must stay free of loads.
        let holds_weights = op.parent().is_some_and(|parent| parent.parent().is_none());
        blocks.extend(op.regions().filter(|_| holds_weights).map(|region| region.entry().id));
        users.push(op.id);
    });
    let (mut moved, mut mapping) = (Vec::new(), Mapping::default());
    for block in blocks {
        for id in module.take_ops(block) {
            let op = module.op(id);
            let value = match op.get().map(Constant::value) {
                Some(Attr::Dense(it))
                    if it.data().len() >= least_bytes && it.len() > 1 && !it.is_splat() =>
                {
                    it.to_tensor().ok().filter(|tensor| tensor.element_type().bits() >= 8)
                }
                _ => None,
            };
            let Some(value) = value else {
                module.append(block, id);
                continue;
            };
            let (old, ty, location) = (op.result(0).id, op.result(0).ty(), op.location());
            let mut name = match location.origin.map(|origin| module.origin(origin)) {
                Some(Origin::Named(node, _)) => node.to_string(),
                _ => "constant".into(),
            };
            while !taken.insert(name.clone()) {
                name = format!("{name}.{}", moved.len());
            }
            let state = load(module, &name, ty, true);
            let mut builder = Builder::new(module, block);
            builder.location = location;
            mapping.insert(old, builder.create_value(state));
            moved.push((name, value));
        }
    }
    for user in users {
        for operand in
            module.operands_mut(user).iter_mut().filter(|operand| mapping.contains(**operand))
        {
            *operand = mapping.get(*operand);
        }
    }
    moved
}

/// An op that loads the weight `name`, whose global is declared first if it is new.
fn load(module: &mut Module, name: &str, ty: Type, is_new: bool) -> OpState {
    // A global is named after its weight, except where the function has that name.
    let symbol = if name == "main" { "main.weight" } else { name };
    if is_new {
        let is_plain =
            name.chars().all(|letter| letter.is_ascii_graphic() && !"\"\\<>{}".contains(letter));
        let parameter = format!("#flow.parameter.named<\"model\"::\"{name}\">");
        let value = is_plain.then(|| Attr::dialect(Opaque(parameter.into())));
        Global::build(&mut Builder::at_top(module), symbol, ty, Some("private"), value.as_ref());
    }
    GlobalLoad::state(symbol, ty)
}
