//! Gives every tensor of a fused function its memory.
//!
//! `assign` maps values to buffers, sharing one where an update or a loop can work in place and
//! copying where it cannot. `arena` packs the buffers that are not arguments, results or constants
//! into one block of memory, and `emit` writes the function again on memrefs.

mod arena;
mod assign;
mod emit;

use downhaul_dialects::downhaul::Launch;
use downhaul_ir::{Attr, IdVec, Module, Op, id_type};

pub fn place(module: &Module) -> Module {
    let function = crate::analysis::entry_of(module);
    let mut plan = assign::assign(function);
    let arena_bytes = arena::pack(&mut plan);
    emit::emit(function, &plan, arena_bytes)
}

id_type!(BufferId);

#[derive(Default)]
struct Placement<'m> {
    steps: Vec<Step<'m>>,
    buffers: IdVec<BufferId, Buffer>,
    /// In the order of their slots.
    constants: Vec<Attr>,
}

struct Buffer {
    bytes: i64,
    home: Home,
}

#[derive(Clone, Copy, PartialEq)]
enum Home {
    /// A pointer in the table that the entry function is given.
    Slot(i64),
    /// An offset into the arena; 0 until the arena is packed.
    Arena(i64),
    /// The same memory as another buffer.
    Alias(BufferId),
}

enum Step<'m> {
    Launch {
        op: Launch<'m>,
        /// An argument that is updated has its result's buffer.
        operands: Vec<BufferId>,
        results: Vec<BufferId>,
    },
    Copy {
        from: BufferId,
        to: BufferId,
    },
    Loop(Loop<'m>),
    /// Runs the branch that the selector picks, by the rules of `op`.
    Branch {
        op: Op<'m>,
        selector: BufferId,
        branches: Vec<Vec<Step<'m>>>,
    },
}

struct Loop<'m> {
    op: Op<'m>,
    test: Vec<Step<'m>>,
    condition: BufferId,
    body: Vec<Step<'m>>,
    /// Carries that the body writes to a spare buffer. The two trade places after each trip.
    alternating: Vec<[BufferId; 2]>,
}

impl Placement<'_> {
    /// The buffer that owns the memory.
    fn resolve(&self, mut buffer: BufferId) -> BufferId {
        while let Home::Alias(other) = self.buffers[buffer].home {
            buffer = other;
        }
        buffer
    }
}
