//! Keeps a value's name through the stages that rebuild a program, so that a run can show it.

use downhaul_ir::attr::{ArrayOf, AttrKind, Str, Unit};
use downhaul_ir::{Attr, OpState, TypeRule, ValueId, op, require};

op! {
    /// Shows a value to whoever traces a run of the reference engine. It is saved under the first
    /// of its `names`. The rest describes the op that made it: what to call that, and the names of
    /// its operands and of what its regions or its callee give back.
    "downhaul.watch" Watch(value: TypeRule::ANY) {
        names: ArrayOf<Str>, maker: Str, made_of: ArrayOf<Str>, made_inside: ArrayOf<Str>,
        repeats: Unit?
    } -> ()
    requires {
        named "It has a name." => |op| require!(!op.names().is_empty(), "it has none"),
    }
}

/// What a [`Watch`] says of its value.
#[derive(Clone, Default)]
pub struct Watched {
    pub names: Vec<String>,
    pub maker: String,
    pub made_of: Vec<String>,
    pub made_inside: Vec<String>,
    /// Whether it is in a loop or a function, so that a run may compute it many times.
    pub repeats: bool,
}

impl Watched {
    /// The maker of an argument of the entry function.
    pub const INPUT: &str = "an input";

    pub fn state(&self, value: ValueId) -> OpState {
        let list = |names: &[String]| Vec::from_iter(names.iter().map(|name| Attr::string(name)));
        let (names, made_of, inside) =
            (list(&self.names), list(&self.made_of), list(&self.made_inside));
        Watch::state(value, &names, &self.maker, &made_of, &inside, self.repeats.then_some(()))
    }
}

impl<'m> Watch<'m> {
    pub fn value_name(self) -> &'m str {
        Str::read(&self.names()[0]).unwrap_or_default()
    }

    pub fn watched(self) -> Watched {
        let list = |names: &[Attr]| names.iter().filter_map(Str::read).map(String::from).collect();
        Watched {
            names: list(self.names()),
            maker: self.maker().into(),
            made_of: list(self.made_of()),
            made_inside: list(self.made_inside()),
            repeats: self.repeats().is_some(),
        }
    }
}
