//! How many devices a program is for.

use downhaul_dialects::downhaul::GRID;
use downhaul_dialects::func::Func;
use downhaul_dialects::sdy::{Sharding, Shardings, Spelled};
use downhaul_ir::attr::{AttrKind, I64s};
use downhaul_ir::{Attr, Module, Op};
use downhaul_runtime::MAX_DEVICES;

/// A device's number is `replica * partitions + partition`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    pub replicas: usize,
    pub partitions: usize,
}

impl Grid {
    pub const ONE: Self = Self { replicas: 1, partitions: 1 };

    /// What `specialize` or `partition` has found.
    pub fn of(module: &Module) -> Self {
        module.root().attr(GRID).and_then(Self::read).unwrap_or(Self::ONE)
    }

    pub fn read(attr: &Attr) -> Option<Self> {
        let &[replicas, partitions] = I64s::read(attr)? else { return None };
        Some(Self { replicas: replicas as usize, partitions: partitions as usize })
            .filter(|grid| grid.is_valid())
    }

    pub fn mark(self, module: &mut Module) {
        let sizes = I64s::write(&[self.replicas as i64, self.partitions as i64]);
        module.set_attr(module.root().id, GRID, (self != Self::ONE).then_some(sizes));
    }

    pub fn devices(self) -> usize {
        self.replicas.saturating_mul(self.partitions)
    }

    pub fn is_valid(self) -> bool {
        (1..=MAX_DEVICES).contains(&self.devices())
    }
}

/// Every sharding that an op itself holds.
pub fn shardings_on(op: Op<'_>) -> impl Iterator<Item = &Sharding> {
    let own =
        op.attrs().iter().filter(|attr| matches!(attr.value, Attr::Dialect(_))).flat_map(|attr| {
            let listed = Shardings::of(&attr.value).into_iter().flat_map(|list| &list.0);
            listed.chain(Sharding::of(&attr.value))
        });
    let signature =
        op.get::<Func>().into_iter().flat_map(|op| op.arg_attrs().iter().chain(op.res_attrs()));
    own.chain(signature.filter_map(Sharding::among))
}
