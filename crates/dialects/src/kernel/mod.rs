//! The `kernel` dialect: loop nests over index expressions.
//!
//! A kernel reads its arguments and writes tensors of its own, each by row-major address. Inside a
//! nest an element is a tensor of rank 0, on which StableHLO's elementwise ops compute.
//!
//! The constraints here concern one op each. Those that need the range of an address, such as that
//! every access is in bounds, are the compiler's.

mod indices;
mod statements;
mod syntax;

use downhaul_ir::attr::{AttrKind, I64, I64s, Size, Sizes, SymbolName};
use downhaul_ir::text::{Parsed, Parser, separated};
use downhaul_ir::{
    Attr, Dialect, Extent, Op, Type, TypeRule, Value, ValueList, enum_attr, op, require,
};

pub use self::indices::*;
pub use self::statements::*;
use self::syntax::LOOPS;
use crate::flags::Flag;
use crate::rules::inside;

pub static DIALECT: Dialect = Dialect {
    parse_attr: Some(parse_attr),
    ..Dialect::new(
        "kernel",
        &[
            &[Kernel::DEF, Tensor::DEF, Nest::DEF, Return::DEF],
            &[Row::DEF, Sum::DEF, Quotient::DEF, Remainder::DEF, Position::DEF, Iota::DEF],
            &[Load::DEF, Current::DEF, Accumulator::DEF, Store::DEF, Fold::DEF],
            &[Guard::DEF, Owner::DEF, Prefetch::DEF],
        ],
    )
};

/// No index, and no count of trips, is further from zero than this.
pub const MOST_INDEX: i64 = 1 << 56;
/// The widest vector that a loop may ask for.
const MOST_LANES: i64 = 256;

const TENSOR: TypeRule =
    TypeRule::new("a tensor of static shape", |ty| ty.is_tensor() && ty.is_sized());
const ELEMENT: TypeRule =
    TypeRule::new("a tensor of rank 0", |ty| (TENSOR.accepts)(ty) && ty.rank() == 0);
const INDEX: TypeRule = TypeRule::new("an index", |ty| ty == Type::INDEX);

enum_attr! {
    /// Who calls a kernel, and for which part of its work.
    pub enum Role("#kernel<role ", ">") {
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
        /// A sort. The counters of the one nest are two positions, and what it stores is whether
        /// the first goes before the second.
        Comparator = "comparator",
    }
}

enum_attr! {
    /// How the trips of a loop depend on each other.
    pub enum LoopKind(i64) {
        /// Not at all.
        Free = "free",
        /// They carry the accumulators of the nest's folds.
        Folded = "folded",
        /// They may write to the same address.
        Ordered = "ordered",
    }
}

op! {
    /// Nests that become one native function, and run one after the other.
    ///
    /// With `rows`, they run once for each row, and a tensor that is not returned holds only the
    /// current row. Without, threads divide `items` among them, and each runs that share of every
    /// nest's shared loop. A `cold` kernel does too little to be worth optimising.
    "kernel.func" Kernel() {
        sym_name: SymbolName,
        role: Role,
        rows: Size?,
        items: I64?,
        cold: Flag = false,
    } -> ()
    regions(body)
    traits(ISOLATED, SYMBOL, SINGLE_BLOCK)
    syntax "$sym_name $role $(rows = $rows)? $(items = $items)? $(cold$cold)? $attributes $body"
    requires {
        arguments "The arguments are tensors of static shape." => |op| {
            let types = op.arguments().types();
            require!(types.iter().copied().all(TENSOR.accepts), "they are ({})", separated(&types))
        },
        body "The body holds tensors and nests, and ends in `kernel.return`." => |op| {
            let body = op.body().entry();
            let stray = body.body().find(|inner| !inner.is::<Tensor>() && !inner.is::<Nest>());
            let stray = stray.or(body.terminator().filter(|last| !last.is::<Return>()));
            require!(stray.is_none(), "it holds {}", stray.map_or("", Op::name))
        },
        rows "A kernel on tiles has rows, a scalar one or a comparator has none." => |op| {
            let allowed = match op.role() {
                Role::Loops => true,
                Role::Scalar | Role::Comparator => op.rows().is_none(),
                _ => op.rows().is_some(),
            };
            require!(allowed, "its role is {}", op.role().keyword())?;
            let rows = op.rows().and_then(Extent::known).unwrap_or(1);
            require!((1..=MOST_INDEX).contains(&rows), "it has {rows} rows")
        },
        items "Only loops without rows have items, and at most 2^20." => |op| {
            let Some(items) = op.items() else { return Ok(()) };
            let allowed = op.role() == Role::Loops && op.rows().is_none();
            require!(allowed && (1..=Kernel::MOST_ITEMS).contains(&items), "it has {items}")
        },
        tile "It has the tile that its role needs; a transfer returns one of the same size." => |op| {
            let (arguments, results) = op.role().tile_arguments_and_results();
            let has_tile = op.arguments().len() >= arguments && op.results().len() >= results;
            require!(has_tile, "it has too few arguments or results")?;
            let size = |tile: Value<'_>| (tile.ty().element(), tile.ty().count());
            let is_alike = results == 0 || size(op.arguments().at(0)) == size(op.results().at(0));
            require!(is_alike, "it returns {}", op.results().at(0).ty())
        },
    }

    /// A tensor that the kernel's nests write. It is a result if it is returned.
    "kernel.tensor" Tensor() -> (tensor: TENSOR)
    syntax "$attrs : $type(tensor)"
    requires {
        parent "It stands in a `kernel.func`." => |op| inside(*op, &[Kernel::DEF]),
    }

    /// Loops, outermost first, around statements that run in order. The body takes the counters.
    ///
    /// A schedule adds `vector`, the number of the loop that runs across the lanes of a vector and
    /// the number of those lanes, and `shared`, the number of the loop that threads divide.
    "kernel.nest" Nest() { extents: Sizes, kinds: I64s, vector: I64s = &[], shared: I64? } -> ()
    regions(body)
    traits(SINGLE_BLOCK, NO_TERMINATOR)
    syntax "$LOOPS"
    requires {
        parent "It stands in a `kernel.func`." => |op| inside(*op, &[Kernel::DEF]),
        loops "Each loop has a counter, an extent and a kind; folded loops come last." => |op| {
            let (counters, kinds) = (op.body().entry().arguments(), Vec::from_iter(op.loop_kinds()));
            let agree = [op.extents().len(), op.kinds().len(), kinds.len()] == [counters.len(); 3];
            require!(agree && counters.iter().all(|counter| counter.ty() == Type::INDEX), "they do not agree")?;
            let are_last = kinds.is_sorted_by_key(|&kind| kind == LoopKind::Folded);
            require!(are_last, "a folded loop encloses another kind")
        },
        extents "Each loop that is not open makes a trip, and together they make at most 2^56." => |op| {
            let trips = op.extents().iter().fold(1, |trips, extent| extent.known().unwrap_or(2).max(0).saturating_mul(trips));
            require!((1..=MOST_INDEX).contains(&trips), "they are {:?}", op.extents())
        },
        vector "The vector loop is not ordered, and its lanes are a power of two from 2 to 256." => |op| {
            let fits = match *op.vector() {
                [] => true,
                [number, lanes] => {
                    op.kind_of(number).is_some_and(|kind| kind != LoopKind::Ordered)
                        && (2..=MOST_LANES).contains(&lanes)
                        && lanes.count_ones() == 1
                }
                _ => false,
            };
            require!(fits, "its number and lanes are {:?}", op.vector())
        },
        shared "The shared loop is free." => |op| {
            let Some(number) = op.shared() else { return Ok(()) };
            require!(op.kind_of(number) == Some(LoopKind::Free), "it is loop {number}")
        },
    }

    /// Names the tensors of a kernel that are needed outside it.
    "kernel.return" Return(tensors: [TENSOR]) -> ()
    traits(TERMINATOR)
    syntax "$attrs $($tensors : $type(tensors))?"
    requires {
        parent "It ends a `kernel.func`." => |op| inside(*op, &[Kernel::DEF]),
        tensors "Each is a different `kernel.tensor`." => |op| {
            let mut distinct = op.tensors().to_ids();
            distinct.sort_unstable();
            distinct.dedup();
            require!(distinct.len() == op.tensors().len(), "one is returned twice")?;
            statements::are_own(op.tensors())
        },
    }
}

impl<'m> Kernel<'m> {
    /// Few enough that scaling a position among them to a loop's trips cannot overflow.
    pub const MOST_ITEMS: i64 = 1 << 20;

    pub fn arguments(self) -> ValueList<'m> {
        self.body().entry().arguments()
    }

    pub fn results(self) -> ValueList<'m> {
        self.body().entry().yielded()
    }

    pub fn tensors(self) -> impl Iterator<Item = Value<'m>> {
        self.body().entry().ops().filter_map(Op::get).map(Tensor::tensor)
    }

    pub fn nests(self) -> impl Iterator<Item = Nest<'m>> {
        self.body().entry().ops().filter_map(Op::get)
    }

    /// What a caller must cover to run all of it.
    pub fn range(self) -> Extent {
        self.rows().unwrap_or(self.items().unwrap_or(1).into())
    }

    /// Whether it needs the table of sizes, which is then the last of its pointers.
    pub fn is_open(self) -> bool {
        let mut is_open = self.arguments().iter().any(|argument| argument.ty().is_open());
        self.walk(&mut |op| is_open |= crate::downhaul::open_extents(op).next().is_some());
        is_open
    }
}

impl Nest<'_> {
    pub fn loop_kinds(self) -> impl Iterator<Item = LoopKind> {
        self.kinds().iter().filter_map(|&kind| LoopKind::ALL.get(kind as usize).copied())
    }

    fn kind_of(self, number: i64) -> Option<LoopKind> {
        self.loop_kinds().nth(number as usize)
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

fn parse_attr(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    (mnemonic == "role").then(|| Role::parse(p)).transpose()
}
