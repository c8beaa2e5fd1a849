//! Kernels.

use downhaul_ir::attr::{I64, SymbolName};
use downhaul_ir::{Op, enum_attr, op, require};

use super::primitives::TENSOR;

/// Marks the ops of a kernel whose results are computed once, by loops of their own. Every other
/// op is computed where its result is used.
pub const STAGE: &str = "downhaul.stage";

/// Marks a stage that writes only what it changes, into the memory of its first operands.
pub const IN_PLACE: &str = "downhaul.in_place";

/// Marks a product that only a sum uses. If it is computed there, the two are rounded as one.
pub const UNROUNDED: &str = "downhaul.unrounded";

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
