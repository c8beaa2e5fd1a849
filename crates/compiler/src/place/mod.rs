//! Gives every tensor of a fused function its memory.
//!
//! `assign` maps values to buffers, sharing one where an update or a loop can work in place and
//! copying where it cannot. `arena` packs the buffers that are not arguments, results or constants
//! into one block of memory, and `emit` writes the function again on memrefs.
//!
//! A buffer of an open size belongs to the section in which it is born: the ops from one measured
//! size to the next, or to the end of their block. `sections` lets those take turns in its places.

mod arena;
mod assign;
mod emit;
mod lives;
mod sections;
mod table;

use downhaul_dialects::downhaul::{Expect, Launch, Measure};
use downhaul_ir::{Attr, Extent, IdVec, Module, Op, id_type};

pub fn place(module: &Module) -> Module {
    let function = crate::analysis::entry_of(module);
    let mut plan = assign::assign(function);
    let events = lives::events(&plan);
    let arena_bytes = arena::pack(&mut plan, &events);
    sections::share_blocks(&mut plan, &events);
    sections::share_places(&mut plan, &events);
    emit::emit(function, &plan, arena_bytes)
}

id_type!(BufferId);
id_type!(SectionId);

#[derive(Default)]
struct Placement<'m> {
    steps: Vec<Step<'m>>,
    buffers: IdVec<BufferId, Buffer>,
    /// In the order of their slots.
    constants: Vec<Attr>,
    /// The run starts in the first.
    sections: IdVec<SectionId, Section<'m>>,
    /// How many of them the sections set.
    pointers: i64,
}

/// What the runtime does when some sizes have become known.
struct Section<'m> {
    /// Each with the buffer that holds its number.
    measures: Vec<(Measure<'m>, BufferId)>,
    checks: Vec<Expect<'m>>,
    /// What stands for all its places. It lives as long as any of them.
    block: BufferId,
    /// Pointers, each with the bytes that it gets.
    places: Vec<(i64, Extent)>,
    /// Whether the first keeps what it holds, and the second follows it.
    appends: bool,
    outputs: Vec<i64>,
}

struct Buffer {
    bytes: Extent,
    home: Home,
}

#[derive(Clone, Copy, PartialEq)]
enum Home {
    /// A pointer in the table that the entry function is given.
    Slot(i64),
    /// An offset into the arena; 0 until the arena is packed.
    Arena(i64),
    /// In this section, until it has been given a place there.
    Section(SectionId),
    /// A pointer that a section sets.
    Place(i64),
    /// A block of the runtime's, in which sections take turns. `None` until it has its number.
    Block(Option<i64>),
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
    Enter(SectionId),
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

impl Buffer {
    fn born_in(section: SectionId, bytes: Extent) -> Self {
        Self { bytes, home: if bytes.is_open() { Home::Section(section) } else { Home::Arena(0) } }
    }
}

impl Placement<'_> {
    /// A section without anything to do, whose places will lie in `block`.
    fn section(&mut self, block: Option<i64>) -> SectionId {
        let block = self.buffers.push(Buffer { bytes: Extent::ZERO, home: Home::Block(block) });
        let (measures, checks, places, appends, outputs) = Default::default();
        self.sections.push(Section { measures, checks, block, places, appends, outputs })
    }

    /// The buffer that owns the memory.
    fn resolve(&self, mut buffer: BufferId) -> BufferId {
        while let Home::Alias(other) = self.buffers[buffer].home {
            buffer = other;
        }
        buffer
    }
}
