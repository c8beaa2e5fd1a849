//! The memory of a placed function.

use downhaul_ir::attr::{Elements, I64, I64s, Size, Sizes, Str, SymbolName, SymbolRef, TypeAttr};

use downhaul_ir::{Attr, Check, Extents, Op, Type, TypeRule, op, require};

use super::Expect;
use super::primitives::TENSOR;
use crate::flags::Flag;
use crate::llvm;
use crate::routine::Operand;
use crate::stablehlo::{ListOf, Listed, Pairs};

pub(super) const POINTER: TypeRule = TypeRule::new("a pointer", |ty| ty == llvm::ptr());
pub(super) const MEMORY: TypeRule = TypeRule::new("a static memref without a layout", |ty| {
    ty.is_memref() && ty.is_static() && ty == Type::memref(ty.shape(), ty.element())
});

const INDEX: TypeRule = TypeRule::new("an index", |ty| ty == Type::INDEX);

impl Listed for Elements {
    const PLURAL: &'static str = "an array of dense constants";
}

op! {
    /// The table of pointers that the entry function is given. Slot 0 is an arena of `arena` bytes.
    /// The inputs and the results of `buffers` follow, and then `constants`. Each of `handovers` is
    /// an input and a result that a caller may give the same memory, to save a copy.
    ///
    /// If there are open `sizes`, the next slot is a table that starts with their values, and then
    /// come the `pointers` that sections set. Memory of an open size has the length 0 in its type.
    "downhaul.table" Table() {
        arena: I64,
        buffers: TypeAttr,
        constants: ListOf<Elements> = Vec::new(),
        handovers: Pairs = &[],
        sizes: Sizes = Extents::default(),
        pointers: I64 = 0,
    } -> ()
    syntax "arena = $arena, buffers = $buffers $(, handovers = $handovers)? \
            $(, sizes = $sizes)? $(, pointers = $pointers)? $(, constants = $constants)? $attrs"
    requires {
        parent "It stands at the top of the module." => |op| {
            require!(op.parent() == Some(op.module.root()), "it stands in {}", op.parent().map_or("", Op::name))
        },
        arena "The arena's size is not negative." => |op| require!(op.arena() >= 0, "it is {}", op.arena()),
        buffers "`buffers` is a function type on tensors of numbers." => |op| {
            let types = op.buffers().signature().map(|(inputs, results)| inputs.iter().chain(results));
            let fits = types.is_some_and(|mut types| types.all(|&ty| Operand::whole(ty).is_some()));
            require!(fits, "it is {}", op.buffers())
        },
        constants "Each constant holds its data, which are numbers." => |op| {
            op.constants().into_iter().try_for_each(|constant| {
                let is_held = matches!(constant, Attr::Dense(dense) if Operand::whole(dense.ty()).is_some());
                require!(is_held, "one is {}", constant.abridged())
            })
        },
        handovers "A handover pairs an input with a result of its size, and none is in two." => |op| {
            let bytes = |types: &[Type], at: i64| Some(Operand::whole(*types.get(at as usize)?)?.bytes());
            op.handovers().iter().try_for_each(|&[input, result]| {
                let sizes = bytes(op.inputs(), input).zip(bytes(op.outputs(), result));
                let fits = sizes.is_some_and(|(given, taken)| given == taken);
                require!(fits, "input {input} cannot become result {result}")
            })?;
            Pairs::are_one_to_one(op.handovers())
        },
    }

    /// The memory that starts `offset` bytes after pointer number `slot` of a table.
    "downhaul.buffer" Buffer(table: POINTER) { slot: I64, offset: I64? } -> (memory: MEMORY)
    traits(PURE)
    syntax "$table[$slot] $(+ $offset)? $attrs : $type(memory)"
    requires {
        position "Neither the slot nor the offset is negative." => |op| {
            let (slot, offset) = (op.slot(), op.offset().unwrap_or(0));
            require!(slot >= 0 && offset >= 0, "they are {slot} and {offset}")
        },
    }

    /// The memory that starts `offset` bytes into other memory.
    "downhaul.part" Part(whole: MEMORY) { offset: I64 } -> (memory: MEMORY)
    traits(PURE)
    syntax "$whole + $offset $attrs : $signature"
    requires {
        position "The offset is not negative." => |op| require!(op.offset() >= 0, "it is {}", op.offset()),
    }

    /// Starts to bring an element into the cache. The position may lie outside the memory.
    "downhaul.prefetch" Prefetch(memory: MEMORY, position: INDEX) -> ()
    syntax "$memory[$position] $attrs : $type(memory)"
    requires {
        rank "The memory has one dimension." => |op| require!(op.memory().rank() == 1, "it is {}", op.memory().ty()),
    }
}

impl Table<'_> {
    pub fn inputs(self) -> &'static [Type] {
        self.buffers().signature().unwrap_or_default().0
    }

    pub fn outputs(self) -> &'static [Type] {
        self.buffers().signature().unwrap_or_default().1
    }
}

op! {
    /// Copies a tensor into a cell: memory that lasts for the run, and grows to fit. It may go
    /// `after` so many elements of what is there.
    "downhaul.put" Put(operand: TENSOR) { cell: I64, after: Size? } -> ()
    syntax "$operand in $cell $(after $after)? $attrs : $type(operand)"
    requires {
        cell "The cell's number is below 2^20." => |op| is_cell(op.cell()),
    }

    /// A copy of what was last put into a cell, which must have this size.
    "downhaul.take" Take() { cell: I64 } -> (result: TENSOR)
    syntax "$cell $attrs : $type(result)"
    requires {
        cell "The cell's number is below 2^20." => |op| is_cell(op.cell()),
    }

    /// What the runtime does once the symbols in `measured` are in the table of sizes: it computes
    /// `needs`, makes the checks in the body, points each of `pointers` at so many `bytes` of its
    /// block of `memory`, and has the caller allocate `outputs`. The run starts with the first.
    /// If it `appends`, its first pointer keeps its bytes, and the second points right after them.
    "downhaul.section" Section() {
        sym_name: SymbolName,
        memory: I64,
        measured: Sizes = Extents::default(),
        meanings: ListOf<Str> = Vec::new(),
        needs: Sizes = Extents::default(),
        pointers: I64s = &[],
        bytes: Sizes = Extents::default(),
        outputs: I64s = &[],
        appends: Flag = false,
    } -> () regions(body)
    traits(SYMBOL, SINGLE_BLOCK, NO_TERMINATOR)
    syntax "$sym_name memory = $memory $attributes $body"
    requires {
        lists "Each measured symbol has a meaning, and each pointer a size." => |op| {
            let are_symbols = op.measured().iter().all(|extent| extent.as_symbol().is_some());
            let agree = op.measured().len() == op.meanings().len() && op.pointers().len() == op.bytes().len();
            require!(are_symbols && agree, "they do not")
        },
        body "The body holds only `downhaul.expect`." => |op| {
            require!(op.body().entry().ops().all(Op::is::<Expect>), "it holds more")
        },
    }

    /// Has the runtime carry out a section. If that fails, the function returns. `number` is the
    /// section's position among the module's, which lowering needs.
    "downhaul.enter" Enter(context: POINTER) { section: SymbolRef, number: I64 } -> ()
    syntax "$context, $section number $number $attrs"
    requires {
        section "It names a section." => |op| {
            require!(op.symbol(op.section()).is_some_and(Op::is::<Section>), "there is no such section")
        },
    }

    /// Returns from the function if someone has asked the run to stop.
    "downhaul.poll" Poll(context: POINTER) -> ()
    syntax "$context $attrs"
}

fn is_cell(number: i64) -> Check {
    require!((0..1 << 20).contains(&number), "it is {number}")
}

impl Listed for Str {
    const PLURAL: &'static str = "an array of strings";
}
