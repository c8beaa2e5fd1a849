//! Notes on each launch which ops it stands for. A kernel's own locations cannot tell, since equal
//! kernels share one definition.

use downhaul_dialects::downhaul::{SOURCES, Transfer};
use downhaul_ir::attr::{AttrKind, I64s};
use downhaul_ir::{Builder, Id, Op, Traits};
use foldhash::HashSet;

use super::Outliner;
use crate::fuse::group::{Group, Unit};
use crate::fuse::product::Product;

impl<'m> Outliner<'m> {
    /// The builder's last op must be the launch of `unit`, if that has one.
    pub(super) fn list_sources(&self, b: &mut Builder<'_>, unit: &Unit<'m>) {
        let roots = |group: &Group<'m>| group.roots.iter().map(|root| root.op).collect();
        let cube =
            |product: &Product<'m>| [product.dot].into_iter().chain(product.result.op()).collect();
        let lists: Vec<Vec<Op<'m>>> = match unit {
            Unit::Control(_) => return,
            Unit::Routine(op) | Unit::Fill(op) => vec![vec![*op]],
            Unit::Kernel(group) => vec![roots(group)],
            Unit::Product(product) => vec![cube(product)],
            Unit::Epilogue(product, group) => vec![cube(product), roots(group)],
            Unit::Pipeline(first, group, second) => vec![cube(first), roots(group), cube(second)],
        };
        let (mut pending, mut found) = (lists.concat(), HashSet::default());
        while let Some(op) = pending.pop() {
            if found.insert(op.id) {
                let inlined =
                    op.operands().iter().filter(|&operand| !self.fusion.storage.is_stored(operand));
                pending.extend(
                    inlined
                        .filter_map(|source| source.op())
                        .filter(|source| !source.has(Traits::CONSTANT)),
                );
            }
        }
        let module = self.fusion.formulas.module;
        let launch = b.block(b.block).ops().next_back().expect("the unit was launched").id;
        // A transfer stands for nothing in the source.
        let found = found.into_iter().filter(|&id| !module.op(id).is::<Transfer>());
        let mut found = Vec::from_iter(found.map(|id| id.index() as i64));
        found.sort_unstable();
        b.set_attr(launch, SOURCES, Some(I64s::write(&found)));
    }
}
