//! Kernels, and the ops that call them: first on tensors, then on memory.

use downhaul_ir::attr::{Bool, I32s, I64, I64s, SymbolName, SymbolRef};
use downhaul_ir::text::separated;
use downhaul_ir::{Check, Op, Type, TypeRule, enum_attr, op, require};

use super::primitives::TENSOR;
use crate::llvm;

/// Marks the ops of a kernel whose results are computed once, by loops of their own. Every other
/// op is computed where its result is used.
pub const STAGE: &str = "downhaul.stage";

/// Marks a stage that writes only what it changes, into the memory of its first operands.
pub const IN_PLACE: &str = "downhaul.in_place";

/// Marks a product that only a sum uses. If it is computed there, the two are rounded as one.
pub const UNROUNDED: &str = "downhaul.unrounded";

const POINTER: TypeRule = TypeRule::new("a pointer", |ty| ty == llvm::ptr());
const INDEX: TypeRule = TypeRule::new("an index", |ty| ty == Type::INDEX);
const MEMORY: TypeRule = TypeRule::new("a static memref", |ty| ty.is_memref() && ty.is_static());

enum_attr! {
    /// Who calls a kernel, and for which part of its work.
    pub enum Role("#downhaul<role ", ">") {
        /// The thread pool, for a range of its rows or of its loops.
        Loops = "loops",
        /// The program, once. Every loop is unrolled.
        Scalar = "scalar",
        /// A contraction, for each finished tile of its result, which is the first argument.
        TileEpilogue = "tile_epilogue",
        /// The same, for tiles of whole rows.
        RowEpilogue = "row_epilogue",
        /// A pair of contractions, to turn rows of the first one's result into the second one's
        /// operand. The first argument and the first result are that tile.
        Transfer = "transfer",
        /// A sort, to compare two positions.
        Comparator = "comparator",
    }
}

op! {
    /// Tensor ops that become one native function. With `rows`, every stage is cut into that many
    /// equal runs of elements, and run i of a stage reads only run i of the stages before it.
    "downhaul.kernel" Kernel() { sym_name: SymbolName, role: Role, rows: I64? } -> ()
    regions(body)
    traits(ISOLATED, SYMBOL, SINGLE_BLOCK)
    syntax "$sym_name $role $(rows = $rows)? $attributes $body"
    requires {
        terminator "The body ends in `downhaul.yield`." => |op| {
            let last = op.body().entry().terminator();
            require!(last.is_some_and(Op::is::<Yield>), "it ends in {}", last.map_or("", Op::name))
        },
        rows "`rows` divides the size of every stage." => |op| {
            let Some(rows) = op.rows() else { return Ok(()) };
            let stages = op.body().entry().ops().filter(|op| op.attr(STAGE).is_some());
            stages.flat_map(Op::results).try_for_each(|stage| {
                let divides = rows > 0 && stage.ty().element_count().is_some_and(|n| n % rows == 0);
                require!(divides, "{rows} rows do not divide {}", stage.ty())
            })
        },
    }

    /// Names the stages of a kernel that are needed outside it.
    "downhaul.yield" Yield(values: [TENSOR]) -> ()
    traits(TERMINATOR)
    syntax "$attrs $($values : $type(values))?"
    requires {
        parent "It ends a `downhaul.kernel`." => |op| {
            require!(op.parent().is_some_and(Op::is::<Kernel>), "it stands elsewhere")
        },
    }

    /// Runs a library routine on `inputs`, or a kernel on `arguments`, or a routine that calls a
    /// kernel back. `routine` indexes the module's `downhaul.routines`. The routine's results come
    /// first. `updates` and `reuses` are flat lists of pairs, a result and then an argument: the
    /// result must start out as the argument, or merely may take over its memory.
    ///
    /// `shifts` lets a routine read a dynamic slice where it lies. For each of its triples, one of
    /// the first inputs is not the routine's but an `i32` or `i64` start. The triple names one of the
    /// routine's inputs, the last start that fits, and the bytes to move for each step.
    "downhaul.launch" Launch(inputs: [TENSOR], arguments: [TENSOR]) {
        routine: I64?,
        kernel: SymbolRef?,
        updates: I64s = &[],
        reuses: I64s = &[],
        shifts: I64s = &[],
        operandSegmentSizes: I32s,
    } -> (outputs: [TENSOR])
    syntax "$(routine $routine($inputs))? $(kernel $kernel($arguments))? $attrs : $signature"
    requires {
        target "It names a routine or a kernel for the operands that it has." => |op| {
            check_targets(op.routine(), op.inputs().len(), op.kernel(), op.arguments().len())
        },
        shifts "Each shift has a start, and names an input." => |op| check_shifts(op.shifts(), op.inputs().len()),
        kernel "The kernel exists, and its last arguments are these." => |op| {
            let Some(name) = op.kernel() else { return Ok(()) };
            let taken = op.definition().ok_or(format!("there is no kernel @{name}"))?;
            let taken = taken.body().entry().arguments().types();
            require!(taken.ends_with(&op.arguments().types()), "it takes ({})", separated(&taken))
        },
    }
    ensures {
        pairs "`updates` and `reuses` pair results with arguments." => |op| {
            let (results, arguments) = (op.outputs().len() as i64, op.arguments().len() as i64);
            let mut pairs = op.updates().chunks(2).chain(op.reuses().chunks(2));
            let is_valid = |pair: &[i64]| {
                matches!(pair, [r, a] if (0..results).contains(r) && (0..arguments).contains(a))
            };
            require!(pairs.all(is_valid), "they are {:?} and {:?}", op.updates(), op.reuses())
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

    /// A `downhaul.launch` whose operands and results have been given memory. A kernel without a
    /// routine covers `items`, and is shared among threads in runs of `grain` if that is given.
    /// `table` is room for the pointers that are passed. If a routine that `may_fail` does, the
    /// function returns.
    "downhaul.dispatch" Dispatch(context: POINTER, table: MEMORY, inputs: [MEMORY], arguments: [MEMORY]) {
        routine: I64?,
        kernel: SymbolRef?,
        items: I64?,
        grain: I64?,
        may_fail: Bool = false,
        shifts: I64s = &[],
        operandSegmentSizes: I32s,
    } -> ()
    syntax "$context, $table : $type(table) $(routine $routine($inputs : $type(inputs)))? $(kernel $kernel($arguments : $type(arguments)))? $attrs"
    requires {
        target "It names a routine or a kernel for the operands that it has." => |op| {
            check_targets(op.routine(), op.inputs().len(), op.kernel(), op.arguments().len())
        },
        table "The table has 64 bits for each pointer." => |op| {
            let (ty, needed) = (op.table().ty(), (op.inputs().len() + op.arguments().len()) as i64);
            require!(ty.element().bits() == Some(64) && ty.element_count() >= Some(needed), "it is {ty}")
        },
        shifts "Each shift has a start, and names an input." => |op| check_shifts(op.shifts(), op.inputs().len()),
        kernel "The kernel exists." => |op| {
            op.kernel().map_or(Ok(()), |name| require!(op.symbol(name).is_some(), "there is no @{name}"))
        },
    }
}

impl<'m> Launch<'m> {
    pub fn definition(self) -> Option<Kernel<'m>> {
        self.symbol(self.kernel()?)?.get()
    }
}

impl Role {
    /// How many of a kernel's arguments, and of its results, are its caller's tile.
    pub fn tile_arguments_and_results(self) -> (usize, usize) {
        match self {
            Self::Loops | Self::Scalar | Self::Comparator => (0, 0),
            Self::TileEpilogue | Self::RowEpilogue => (1, 0),
            Self::Transfer => (1, 1),
        }
    }
}

fn check_shifts(shifts: &[i64], inputs: usize) -> Check {
    let own = 0..inputs as i64 - shifts.len() as i64 / 3;
    let is_valid =
        |shift: &[i64]| matches!(shift, [input, last, _] if own.contains(input) && *last >= 0);
    require!(shifts.chunks(3).all(is_valid), "they are {shifts:?}")
}

fn check_targets(
    routine: Option<i64>,
    inputs: usize,
    kernel: Option<&str>,
    arguments: usize,
) -> Check {
    require!(routine.is_some() || kernel.is_some(), "it names neither")?;
    require!(routine.is_some() || inputs == 0, "it has inputs but no routine")?;
    require!(kernel.is_some() || arguments == 0, "it has arguments but no kernel")
}
