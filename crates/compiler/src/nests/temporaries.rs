//! Where the tensors live that a kernel does not return: in registers if they can, and otherwise on
//! the stack or, between two products, in the spare memory that the runtime lends each thread.

use downhaul_dialects::kernel::{Kernel, Role};
use downhaul_ir::{Extent, Value, ValueId};
use foldhash::HashSet;

use super::Scheduled;
use crate::cost::{CACHE_LINE, exact_bytes};
use crate::formula::{Access, Formula, Formulas, Index, LoopKind, Nest};

/// What a kernel may keep on the stack, which may be a small one of the caller's.
pub const MOST_STACK_BYTES: i64 = 384 << 10;

/// Which loads take a stored value straight from its register.
pub struct Registers {
    /// The tensors that are written one known element at a time. Their registers outlive the nest.
    lasting: HashSet<ValueId>,
    /// The tensors that some load must find in memory.
    reloaded: HashSet<ValueId>,
}

impl Registers {
    pub fn of(nests: &[Scheduled], formulas: &Formulas<'_>) -> Self {
        let nests = || nests.iter().map(|scheduled| &scheduled.nest);
        let (mut singles, mut others) = (HashSet::default(), HashSet::default());
        for nest in nests() {
            for write in nest.writes() {
                if is_one_element(nest, &write, formulas) {
                    singles.insert(write);
                } else {
                    others.insert(write.value);
                }
            }
        }
        singles.retain(|write| !others.contains(&write.value));
        let mut reloaded = HashSet::default();
        for nest in nests() {
            let is_fresh =
                |load: &Access| is_per_trip(nest, &load.address, formulas) && nest.stores_at(load);
            let loads = formulas.loads(nest).into_iter();
            reloaded.extend(
                loads
                    .filter(|load| !singles.contains(load) && !is_fresh(load))
                    .map(|load| load.value),
            );
            reloaded.extend(formulas.nodes(nest).into_iter().filter_map(|node| {
                match formulas.formula(node) {
                    Formula::Current(target, _) => Some(*target),
                    _ => None,
                }
            }));
        }
        Self { lasting: singles.into_iter().map(|write| write.value).collect(), reloaded }
    }

    /// Whether later loads may take what a nest stores at `address` from its register.
    pub fn forward(
        &self,
        nest: &Nest,
        target: ValueId,
        address: &Index,
        formulas: &Formulas<'_>,
    ) -> bool {
        self.lasting.contains(&target) || is_per_trip(nest, address, formulas)
    }

    /// The temporaries that need memory.
    pub fn spilled<'m>(&self, kernel: Kernel<'m>) -> impl Iterator<Item = Value<'m>> {
        temporaries(kernel).filter(|tensor| self.reloaded.contains(&tensor.id))
    }
}

/// Whether a nest writes this element alone, once, wherever the data leads.
fn is_one_element(nest: &Nest, write: &Access, formulas: &Formulas<'_>) -> bool {
    let is_counter = |(atom, _)| matches!(formulas.formula(atom), Formula::Variable { .. });
    nest.guards.is_empty()
        && nest.loops.iter().all(|each| each.kind == LoopKind::Folded)
        && nest.folds().all(|fold| !fold.is_scan)
        && write.address.terms().all(is_counter)
        && (nest.loops.is_empty() || !nest.stores_at(write))
}

/// Whether an address moves with every loop, so that nothing known of it outlives a trip.
fn is_per_trip(nest: &Nest, address: &Index, formulas: &Formulas<'_>) -> bool {
    let loops = (1 << nest.loops.len()) - 1;
    loops != 0 && formulas.index_dependencies(address) & loops == loops
}

pub(super) fn temporaries(kernel: Kernel<'_>) -> impl Iterator<Item = Value<'_>> {
    let results = HashSet::from_iter(kernel.results().ids);
    kernel.tensors().filter(move |tensor| !results.contains(&tensor.id))
}

/// The start and the end of each temporary's row in the spare memory, if the kernel is lent any.
pub fn spare_offsets(kernel: Kernel<'_>) -> impl Iterator<Item = (ValueId, [Extent; 2])> {
    let lent = temporaries(kernel).filter(move |_| kernel.role() == Role::Transfer);
    lent.scan(Extent::ZERO, move |end, tensor| {
        let (start, lines) =
            (*end, exact_bytes(tensor.ty()).div_floor(kernel.range()).div_floor(CACHE_LINE) + 1);
        *end = start + lines * CACHE_LINE;
        Some((tensor.id, [start, *end]))
    })
}

pub fn spare_bytes(kernel: Kernel<'_>) -> Extent {
    spare_offsets(kernel).last().map_or(Extent::ZERO, |(_, [_, end])| end)
}
