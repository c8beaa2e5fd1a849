//! Descriptions of the library routines that generated code can call. They are plain data, fixed
//! at compile time; only the addresses of the operands arrive with a call.
//!
//! Compiled programs store them as JSON, and must load in every later version. So nothing here is
//! renamed or changes its meaning, and a new field has `#[serde(default, skip_serializing_if)]`.

use downhaul_calls::CallSite;
use serde::{Deserialize, Serialize};

/// One call site's worth of work for the kernel library.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Routine {
    /// Operands: `[lhs, rhs, out]`, without `out` if there is an epilogue.
    Contract(Contraction),
    /// Operands: `[operand, panels]`.
    Pack(Prepacked),
    /// Like `Contract`, with panels in place of that operand. With [`Element::ScaledI8`], the scales
    /// and the sums of the groups come before `out`.
    ContractPacked(Prepacked),
    /// Operands: `[first.lhs, first.rhs, second.rhs, out]`.
    Pipeline(Pipeline),
    /// Operands: `[keys, out]`.
    Argsort(Argsort),
    /// Operands: `[out]`.
    SortBy(SortBy),
    /// Operands: the parts of the input, then those of the output, as its [`Signal`] says.
    Fourier(Fourier),
    /// Operands: `[from, to]`.
    Copy { bytes: usize },
    /// Operands: `[out]`, which gets the eight bytes of `pattern` over and over, the lowest first.
    Fill { bytes: usize, pattern: i64 },
    /// Operands: `[counters]`, which are pairs of `u64`. Adds the nanoseconds since the last lap,
    /// and one, to this pair. Pair 0 holds the time of the last lap, so lap 0 starts the clock.
    Lap { counter: usize },
    /// Operands: the site's operands, then its results. Its handler can fail.
    Custom(CallSite),
    /// A routine whose sizes, strides and offsets are the numbers of slots, whose values are known
    /// when it is called. Any size may be 0. It can fail, for want of memory.
    Open(Box<Routine>),
}

/// `out[b, m, n] = sum over k of lhs[b, m, k] * rhs[b, k, n]`, where each index stands for a list
/// of strided axes, outermost first. Overlapping strides make it a convolution.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Contraction {
    pub element: Element,
    pub batch: Vec<Axis>,
    /// Axes whose `rhs` stride is zero.
    pub rows: Vec<Axis>,
    /// Axes whose `lhs` stride is zero.
    pub columns: Vec<Axis>,
    /// Axes whose `out` stride is zero.
    pub depth: Vec<Axis>,
    /// Where in `lhs` the element with all indices zero is.
    pub lhs_offset: i64,
    /// Where in `rhs` the element with all indices zero is.
    pub rhs_offset: i64,
    pub epilogue: Epilogue,
    /// Whether each product must be made as it is written, which rules out Winograd's method.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub as_written: bool,
}

/// A contraction with an operand that is packed once for many calls. Its strides say where `Pack`
/// finds it, and along which batch axes it changes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Prepacked {
    pub contraction: Contraction,
    pub operand: Operand,
    #[serde(default, skip_serializing_if = "Storage::is_plain")]
    pub storage: Storage,
}

/// How panels hold a matrix. The layout is the same on every processor.
///
/// A panel has as many columns as a line of 64 bytes has sums, and the whole depth. Any values
/// fill the spare columns of the last. Each panel is whole lines, and the next follows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Storage {
    /// A line for each step of depth. Of bytes, a line has four steps of each column, and zeros
    /// make the lines even in number. Two `u64` follow for each 64 pairs of lines. They mark the
    /// pairs, and then those with a single line, whose products may not add up in 16 bits.
    #[default]
    Plain,
    /// Half a line for each step.
    F16,
    Bf16,
    Blocks(Blocks),
}

/// Weights that are `(stored - zero) * scale`, with a scale for each column of each block.
///
/// A block is a line of scales, a line of negated zero points unless they are all the same, and
/// the unsigned integers. A line of those has four steps of each column, a byte for each; with
/// four bits, the high halves of the bytes are the next four steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blocks {
    /// 4 or 8.
    pub bits: u32,
    /// The steps of depth in a block: a power of two from 8 to 256. The last may have fewer, but a
    /// multiple of 8.
    pub length: usize,
    pub zero: Option<u8>,
}

/// An input of a contraction. Its value is its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operand {
    Lhs = 0,
    Rhs = 1,
}

/// The type of a contraction's operands, sums and result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Element {
    F32,
    F64,
    /// An operand's element is two `i16`, and a product the sum of both of theirs. Sums are `i32`
    /// and wrap.
    I16Pair,
    /// Likewise with two `bf16`, and sums of `f32`. Only for [`Routine::Contract`].
    Bf16Pair,
    /// Rows of bytes times panels of `i8`, into sums of `i32` that wrap. The last axis of the depth
    /// is contiguous in `lhs`, and a multiple of four.
    U8,
    I8,
    /// Contiguous rows of `i8` times [`Blocks`], into sums of `f32`. For each [`Blocks::GROUP`] steps
    /// a row has an `f32` that scales them, and one that is their sum.
    ScaledI8,
}

/// A loop of a contraction. Strides count elements; an operand's may be zero or negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Axis {
    /// At least 1, unless the routine is open.
    pub size: usize,
    pub lhs: i64,
    pub rhs: i64,
    pub out: i64,
}

/// Where a contraction's result goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Epilogue {
    /// To `out`.
    None,
    /// To a [`TileCallback`], in blocks of any shape.
    Tiles,
    /// To a [`TileCallback`], in blocks of whole rows.
    Rows,
}

/// Receives each block of a result exactly once, on any thread, and may overwrite it.
///
/// Row `b * M + m` and column `n` count row-major over the axes as given. A block lies within one
/// batch. `column_begin` is a multiple of 16, and `column_end` is one too or is `N`. `tile` points
/// at the block's first element, columns are contiguous, and rows are `stride` elements apart.
///
/// `spare` is a table of one pointer: to [`Pipeline::spare_bytes`] of the calling thread's own,
/// aligned to 64 bytes, or null if there are none.
pub type TileCallback = unsafe extern "C" fn(
    table: *const *mut u8,
    row_begin: i64,
    row_end: i64,
    column_begin: i64,
    column_end: i64,
    tile: *mut u8,
    stride: i64,
    spare: *const *mut u8,
);

/// Two contractions with a [`TileCallback`] between them that rewrites whole rows in place, as in
/// attention. The intermediate matrix exists only a block of rows at a time.
///
/// Both have the same number of batches and of rows, and the depth of `second` is the columns of
/// `first`. The epilogues, `first`'s `out` strides and `second`'s `lhs` strides are ignored.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pipeline {
    pub first: Contraction,
    pub second: Contraction,
    /// Room for the callback's temporaries. It holds nothing from one call to the next.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub spare_bytes: usize,
}

fn is_zero(bytes: &usize) -> bool {
    *bytes == 0
}

/// For each row of `length` unsigned keys, the `i32` positions of its `keep` smallest, ascending.
/// Equal keys keep their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Argsort {
    pub rows: usize,
    pub length: usize,
    pub keep: usize,
    pub key: Key,
}

/// The type of the keys of an [`Argsort`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Key {
    U32,
    U64,
}

/// For each row, the `i32` positions `0..length` in the order of a [`CompareCallback`]. The sort is
/// stable, and gives some permutation even if the order is inconsistent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SortBy {
    pub rows: usize,
    pub length: usize,
}

/// Nonzero if the element at flat position `a` (`row * length + i`) goes before the one at `b`.
pub type CompareCallback = unsafe extern "C" fn(table: *const *mut u8, a: i64, b: i64) -> i32;

/// The discrete Fourier transform along the middle axis of an `[outer, length, inner]` array, whose
/// real and imaginary parts are separate operands. `length` is one that [`Fourier::suits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fourier {
    /// `F32` or `F64`.
    pub element: Element,
    pub signal: Signal,
    pub outer: usize,
    pub length: usize,
    pub inner: usize,
}

/// What a [`Fourier`] reads and writes. Of a real signal's spectrum, only the first
/// `length / 2 + 1` elements are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Signal {
    /// Two parts to two.
    Complex,
    /// One part to two.
    FromReal,
    /// Two parts to one: the inverse transform, not divided by the length.
    ToReal,
    /// One part to one operand, in which the two parts take turns along the axis.
    FromRealToPairs,
}

/// The number of index tuples of `axes`.
pub(crate) fn extent(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.size).product()
}

pub(crate) type Verdict = Result<(), &'static str>;

pub(crate) fn require(condition: bool, otherwise: &'static str) -> Verdict {
    if condition { Ok(()) } else { Err(otherwise) }
}

impl Routine {
    pub const WORK_PER_SORTED_KEY: i64 = 200;

    /// A rough measure of its time, in arithmetic operations on single elements. An open routine
    /// must be [resolved](Self::resolved) first.
    pub fn work(&self) -> f64 {
        match self {
            Routine::Contract(_) | Routine::ContractPacked(_) | Routine::Pipeline(_) => {
                self.contractions().iter().map(|product| product.products()).sum()
            }
            Routine::Pack(packed) => packed.elements() as f64,
            Routine::Lap { .. } | Routine::Custom(_) | Routine::Open(_) => 0.0,
            Routine::Argsort(Argsort { rows, length, .. })
            | Routine::SortBy(SortBy { rows, length }) => {
                *rows as f64 * *length as f64 * Self::WORK_PER_SORTED_KEY as f64
            }
            Routine::Fourier(fourier) => fourier.work(),
            Routine::Copy { bytes } | Routine::Fill { bytes, .. } => *bytes as f64,
        }
    }

    /// What it does, in a word.
    pub fn name(&self) -> &'static str {
        match self {
            Routine::Contract(_) | Routine::ContractPacked(_) => "contract",
            Routine::Pack(_) => "pack",
            Routine::Pipeline(_) => "pipeline",
            Routine::Argsort(_) | Routine::SortBy(_) => "sort",
            Routine::Fourier(_) => "fft",
            Routine::Copy { .. } => "copy",
            Routine::Fill { .. } => "fill",
            Routine::Lap { .. } => "lap",
            Routine::Custom(_) => "call",
            Routine::Open(inner) => inner.name(),
        }
    }

    /// What an open routine stands for; any other routine itself.
    pub fn inner(&self) -> &Routine {
        if let Routine::Open(inner) = self { inner } else { self }
    }

    /// The contractions that it computes.
    pub fn contractions(&self) -> Vec<&Contraction> {
        match self {
            Routine::Contract(dot) => vec![dot],
            Routine::ContractPacked(packed) => vec![&packed.contraction],
            Routine::Pipeline(pipeline) => vec![&pipeline.first, &pipeline.second],
            _ => Vec::new(),
        }
    }

    /// Checks the rules stated on the types above. Those of an open routine wait for its sizes.
    pub(crate) fn validate(&self) -> Verdict {
        let sortable = |length| require(i32::try_from(length).is_ok(), "a row is too long to sort");
        let not_bf16 = |product: &Contraction| {
            require(product.element != Element::Bf16Pair, "pairs of bf16 need a plain contraction")
        };
        let not_bytes =
            |product: &Contraction| require(!product.element.has_bytes(), "bytes need panels");
        match self {
            Routine::Contract(contraction) => contraction.validate().and(not_bytes(contraction)),
            Routine::Pack(packed) | Routine::ContractPacked(packed) => {
                packed.contraction.validate().and(not_bf16(&packed.contraction))?;
                let is_written = !matches!(self, Routine::Pack(_)) || packed.storage.is_plain();
                require(is_written, "only a compiler writes such panels").and(packed.validate())?;
                require(packed.contraction.allows_right(packed.operand), "its epilogue is too wide")
            }
            Routine::Pipeline(Pipeline { first, second, .. }) => {
                first.validate().and(not_bf16(first)).and(not_bytes(first))?;
                second.validate()?;
                require(first.element == second.element, "its stages differ in element type")?;
                require(
                    extent(&first.batch) == extent(&second.batch)
                        && extent(&first.rows) == extent(&second.rows)
                        && extent(&first.columns) == extent(&second.depth),
                    "the result of its first stage does not fit the second",
                )
            }
            Routine::Argsort(sort) => {
                require(sort.keep <= sort.length, "it keeps more keys than a row has")?;
                sortable(sort.length)
            }
            Routine::SortBy(sort) => sortable(sort.length),
            Routine::Fourier(fourier) => {
                let is_float = matches!(fourier.element, Element::F32 | Element::F64);
                require(is_float, "its elements are not floats")?;
                require(
                    Fourier::suits(fourier.length),
                    "it cannot transform signals of that length",
                )?;
                let signals = fourier.outer.saturating_mul(fourier.inner);
                require((1..=1 << 48).contains(&signals), "it has no signals, or more than 2^48")
            }
            Routine::Copy { .. } | Routine::Fill { .. } | Routine::Lap { .. } => Ok(()),
            Routine::Custom(site) => crate::devices::validate(site).unwrap_or(Ok(())),
            Routine::Open(inner) => {
                if let Routine::Custom(site) = &**inner {
                    require(
                        crate::devices::validate(site).is_none(),
                        "an exchange has fixed sizes",
                    )?;
                }
                require(!matches!(**inner, Routine::Open(_)), "it is open twice")
            }
        }
    }
}

impl Element {
    /// Of a sum.
    pub(crate) fn bytes(self) -> usize {
        if self == Element::F64 { 8 } else { 4 }
    }

    pub(crate) fn has_bytes(self) -> bool {
        matches!(self, Element::U8 | Element::I8 | Element::ScaledI8)
    }
}

impl Fourier {
    pub(crate) fn work(&self) -> f64 {
        let [outer, length, inner] = [self.outer, self.length, self.inner].map(|size| size as f64);
        4.0 * outer * inner * length * length.log2()
    }
}

impl Contraction {
    /// How many multiplications it makes, and as many additions.
    pub fn products(&self) -> f64 {
        let lists = [&self.batch, &self.rows, &self.columns, &self.depth];
        lists.into_iter().map(|axes| extent(axes) as f64).product()
    }

    /// How far an operand reaches below and above the element whose indices are zero.
    pub(crate) fn reach(&self, side: fn(&Axis) -> i64) -> (i64, i64) {
        let Contraction { batch, rows, columns, depth, .. } = self;
        let spans = [batch, rows, columns, depth].into_iter().flatten();
        let spans = spans.map(|axis| side(axis) * (axis.size as i64 - 1));
        spans.fold((0, 0), |(below, above), span| (below - span.min(0), above + span.max(0)))
    }

    fn validate(&self) -> Verdict {
        /// Leaves room to scale an operation count without overflow.
        const MAX_PRODUCTS: usize = 1 << 56;
        let axes = [&self.batch, &self.rows, &self.columns, &self.depth].into_iter().flatten();
        let products = axes.fold(1, |count: usize, axis| count.saturating_mul(axis.size));
        require(products > 0, "an axis is empty")?;
        require(products <= MAX_PRODUCTS, "it has more than 2^56 products")?;
        require(self.rows.iter().all(|axis| axis.rhs == 0), "a row axis moves through rhs")?;
        require(self.columns.iter().all(|axis| axis.lhs == 0), "a column axis moves through lhs")?;
        require(self.depth.iter().all(|axis| axis.out == 0), "a depth axis moves through out")
    }
}
