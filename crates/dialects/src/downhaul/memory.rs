//! The memory of a placed function.

use downhaul_ir::attr::{Elements, I64, TypeAttr};
use downhaul_ir::{Attr, Op, Type, TypeRule, op, require};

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
    "downhaul.table" Table() {
        arena: I64,
        buffers: TypeAttr,
        constants: ListOf<Elements> = Vec::new(),
        handovers: Pairs = &[],
    } -> ()
    syntax "arena = $arena, buffers = $buffers $(, handovers = $handovers)? $(, constants = $constants)? $attrs"
    requires {
        parent "It stands at the top of the module." => |op| {
            require!(op.parent() == Some(op.module.root()), "it stands in {}", op.parent().map_or("", Op::name))
        },
        arena "The arena's size is not negative." => |op| require!(op.arena() >= 0, "it is {}", op.arena()),
        buffers "`buffers` is a function type on static tensors of numbers." => |op| {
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
