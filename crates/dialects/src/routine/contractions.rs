//! Matrix products, convolutions and attention, as strided loops.

use downhaul_ir::attr::{Size, SymbolName};
use downhaul_ir::{Check, Extent, OpView, Type, enum_attr, op, require};

use super::{Access, Callback, IsRoutine, MOST_ELEMENTS, Operand, Signature};
use crate::kernel::Role;
use crate::stablehlo::attrs::record::{Bare, keyword_fields, list_fields, records};

/// The steps of a row of scaled bytes that share a scale.
pub const GROUP: i64 = 32;

/// Leaves room to scale a count of operations without overflow.
const MOST_PRODUCTS: i64 = 1 << 56;

enum_attr! {
    /// What a contraction multiplies.
    pub enum Element(i64) {
        F32 = "f32",
        F64 = "f64",
        /// As `downhaul.paired_dot` does.
        I16Pairs = "i16_pairs",
        /// As `downhaul.paired_bf16_dot` does.
        Bf16Pairs = "bf16_pairs",
        /// Rows of such bytes, by panels of `i8`.
        U8 = "u8",
        I8 = "i8",
        /// Rows of `i8` by panels of blocks. Two more inputs have each group's scale and sum.
        ScaledI8 = "scaled_i8",
    }
}

enum_attr! {
    /// The blocks in which a kernel takes a contraction's result, which is then never whole.
    pub enum Epilogue(i64) { Tiles = "tiles", Rows = "rows" }
}

enum_attr! {
    pub enum Side(i64) { Lhs = "lhs", Rhs = "rhs" }
}

enum_attr! {
    /// Weights that are narrower than the sums: floats, or integers with a scale for each block.
    pub enum Narrow(i64) { F16 = "f16", Bf16 = "bf16", U4 = "u4", U8 = "u8" }
}

keyword_fields!(Element, Epilogue, Side, Narrow);
list_fields!(Axis);

records! {
    /// A loop, and the elements by which each of its trips moves through the three arrays.
    pub struct Axis("#routine.axis", complete = false) {
        size: Extent,
        lhs: Extent,
        rhs: Extent,
        out: Extent,
    }

    /// `out[batch, rows, columns]` is the sum over `depth` of `lhs[batch, rows, depth]` times
    /// `rhs[batch, depth, columns]`. Each index is a list of axes, outermost first.
    pub struct Contraction("#routine.contraction", complete = false) {
        element: Element,
        batch: Vec<Axis>,
        rows: Vec<Axis>,
        columns: Vec<Axis>,
        depth: Vec<Axis>,
        lhs_offset: Extent,
        rhs_offset: Extent,
        epilogue: Option<Epilogue>,
        /// Rules out Winograd's method.
        as_written: bool,
    }

    /// An operand in the layout in which the library reads it fastest.
    pub struct Panels("#routine.panels", complete = true) {
        operand: Side,
        elements: i64,
        narrow: Option<Narrow>,
        /// The depth of a block, and the zero point if all blocks have the same.
        block: Option<i64>,
        zero: Option<i64>,
    }
}

op! {
    /// Multiplies its two inputs. One of them may be panels, which the compiler or a `routine.pack`
    /// has written.
    "routine.contract" Contract() {
        sym_name: SymbolName,
        contraction: Bare<Contraction>,
        panels: Bare<Panels>?,
    } -> ()
    traits(SYMBOL)
    implements(IsRoutine(|op| Contract::wrap(op).signature()))
    syntax "$sym_name $contraction $(panels $panels)? $attrs"
    requires {
        axes "Each axis has a trip, and each kind moves through its own arrays only." => |op| op.contraction().check_axes(),
        reach "No position lies before an operand, or more than 2^48 elements into it." => |op| op.contraction().check_reach(),
        result "The result's strides name each of its elements once." => |op| op.contraction().check_result(),
        panels "Panels have a size, and do not hold pairs of bf16." => |op| {
            op.panels().map_or(Ok(()), |panels| panels.check(op.contraction()))
        },
    }

    /// Writes the panels of one operand of a contraction, for many calls to share.
    "routine.pack" Pack() {
        sym_name: SymbolName,
        contraction: Bare<Contraction>,
        panels: Bare<Panels>,
    } -> ()
    traits(SYMBOL)
    implements(IsRoutine(|op| Pack::wrap(op).signature()))
    syntax "$sym_name $contraction panels $panels $attrs"
    requires {
        contraction "The contraction is one that `routine.contract` takes." => |op| op.contraction().check(),
        panels "Panels have a size, and do not hold pairs of bf16." => |op| op.panels().check(op.contraction()),
    }

    /// Two contractions, and between them a kernel that rewrites whole rows of the first one's
    /// result into the second one's left operand. Only a block of those rows exists at a time, with
    /// `spare_bytes` beside it for the kernel.
    "routine.pipeline" Pipeline() {
        sym_name: SymbolName,
        first: Bare<Contraction>,
        second: Bare<Contraction>,
        spare_bytes: Size = Extent::ZERO,
    } -> ()
    traits(SYMBOL)
    implements(IsRoutine(|op| Pipeline::wrap(op).signature()))
    syntax "$sym_name $first then $second $(spare_bytes = $spare_bytes)? $attrs"
    requires {
        contractions "Both contractions are ones that `routine.contract` takes." => |op| {
            op.first().check().and_then(|()| op.second().check())
        },
        element "They have one element type, which is not pairs of bf16." => |op| {
            let (first, second) = (op.first().element, op.second().element);
            let agree = first == second && first != Element::Bf16Pairs;
            require!(agree, "they are {} and {}", first.keyword(), second.keyword())
        },
        sizes "The first one's result has the batches, rows and depth of the second." => |op| {
            let (first, second) = (op.first(), op.second());
            let given = [&first.batch, &first.rows, &first.columns].map(trips);
            let taken = [&second.batch, &second.rows, &second.depth].map(trips);
            require!(given == taken, "they are {given:?} and {taken:?}")
        },
        spare "The spare bytes are between 0 and 2^48." => |op| {
            let fits = op.spare_bytes().known().is_none_or(|bytes| (0..=MOST_ELEMENTS).contains(&bytes));
            require!(fits, "they are {}", op.spare_bytes())
        },
    }
}

impl Contract<'_> {
    fn signature(self) -> Signature {
        let contraction = self.contraction();
        let mut inputs = Vec::from([Side::Lhs, Side::Rhs].map(|side| contraction.input(side)));
        if let Some(panels) = self.panels() {
            inputs[panels.operand as usize] = panels.memory(contraction);
        }
        if contraction.element == Element::ScaledI8 {
            let groups = trips(&contraction.rows) * trips(&contraction.depth).div_floor(GROUP);
            inputs.extend([Operand::new(Type::F32, groups, Access::Whole); 2]);
        }
        let callback = contraction.epilogue.map(|epilogue| match epilogue {
            Epilogue::Tiles => contraction.tiles(Role::TileEpilogue),
            Epilogue::Rows => contraction.tiles(Role::RowEpilogue),
        });
        let outputs = Vec::from_iter(callback.is_none().then(|| contraction.output()));
        Signature { inputs, outputs, callback }
    }
}

impl Pack<'_> {
    fn signature(self) -> Signature {
        let (contraction, panels) = (self.contraction(), self.panels());
        let inputs = vec![contraction.input(panels.operand)];
        Signature { inputs, outputs: vec![panels.memory(contraction)], callback: None }
    }
}

impl Pipeline<'_> {
    fn signature(self) -> Signature {
        let (first, second) = (self.first(), self.second());
        Signature {
            inputs: vec![first.input(Side::Lhs), first.input(Side::Rhs), second.input(Side::Rhs)],
            outputs: vec![second.output()],
            callback: Some(first.tiles(Role::Transfer)),
        }
    }
}

impl Element {
    /// Of a product whose rows are plain numbers of this type.
    pub fn of_rows(element: Type) -> Self {
        match element {
            _ if element == Type::F64 => Self::F64,
            _ if element.is_float() => Self::F32,
            _ if element.is_unsigned() => Self::U8,
            _ => Self::I8,
        }
    }

    /// The element types of the left operand and of the sums.
    fn types(self) -> (Type, Type) {
        match self {
            Self::F32 => (Type::F32, Type::F32),
            Self::F64 => (Type::F64, Type::F64),
            Self::I16Pairs => (Type::I32, Type::I32),
            Self::Bf16Pairs => (Type::I32, Type::F32),
            Self::U8 => (Type::unsigned(8), Type::I32),
            Self::I8 => (Type::I8, Type::I32),
            Self::ScaledI8 => (Type::I8, Type::F32),
        }
    }
}

impl Panels {
    /// Of an operand that keeps its type.
    pub fn plain(operand: Side, elements: i64) -> Self {
        Self { operand, elements, narrow: None, block: None, zero: None }
    }

    /// The type of their tensor. Narrow numbers are held in words.
    pub fn ty(&self, element: Element) -> Type {
        let word = if self.narrow.is_some() { Type::I32 } else { element.types().1 };
        Type::tensor(&[self.elements], word)
    }

    fn memory(&self, contraction: &Contraction) -> Operand {
        Operand::new(self.ty(contraction.element).element(), self.elements, Access::Whole)
    }

    fn check(&self, contraction: &Contraction) -> Check {
        require!((1..=MOST_ELEMENTS).contains(&self.elements), "they have {}", self.elements)?;
        require!(
            self.zero.is_none_or(|zero| (0..256).contains(&zero)),
            "their zero point is no byte"
        )?;
        require!(contraction.element != Element::Bf16Pairs, "they hold such pairs")
    }
}

impl Contraction {
    fn axes(&self) -> impl Iterator<Item = &Axis> + Clone {
        [&self.batch, &self.rows, &self.columns, &self.depth].into_iter().flatten()
    }

    /// Whether a size, a stride or an offset is. The runtime then checks it for each call.
    pub fn is_open(&self) -> bool {
        let sizes = self.axes().flat_map(|axis| [axis.size, axis.lhs, axis.rhs, axis.out]);
        sizes.chain([self.lhs_offset, self.rhs_offset]).any(Extent::is_open)
    }

    /// The first and the last position that it reads of an operand, unless it is open.
    fn reach(&self, side: Side) -> (i128, i128) {
        let number = |size: Extent| i128::from(size.estimate());
        let offset = number([self.lhs_offset, self.rhs_offset][side as usize]);
        self.axes().fold((offset, offset), |(first, last), axis| {
            let span = number([axis.lhs, axis.rhs][side as usize]) * number(axis.size - 1);
            (first + span.min(0), last + span.max(0))
        })
    }

    fn input(&self, side: Side) -> Operand {
        let count = if self.is_open() { 0 } else { self.reach(side).1 as i64 + 1 };
        let is_signed = self.element == Element::U8 && side == Side::Rhs;
        Operand::new(
            if is_signed { Type::I8 } else { self.element.types().0 },
            count,
            Access::Strided,
        )
    }

    fn output(&self) -> Operand {
        let count = trips(&self.batch) * trips(&self.rows) * trips(&self.columns);
        Operand::new(self.element.types().1, count, Access::Whole)
    }

    fn tiles(&self, role: Role) -> Callback {
        let (rows, columns) = (trips(&self.batch) * trips(&self.rows), trips(&self.columns));
        Callback::Tiles { role, rows, columns, element: self.element.types().1 }
    }

    fn check(&self) -> Check {
        self.check_axes()?;
        self.check_reach()?;
        self.check_result()
    }

    fn check_axes(&self) -> Check {
        require!(self.axes().all(|axis| !axis.size.is_below(1)), "an axis is empty")?;
        require!(
            trips(self.axes()).bounds()[0] <= MOST_PRODUCTS,
            "it has more than 2^56 products"
        )?;
        require!(self.rows.iter().all(|axis| axis.rhs == 0), "a row moves through rhs")?;
        require!(self.columns.iter().all(|axis| axis.lhs == 0), "a column moves through lhs")?;
        require!(self.depth.iter().all(|axis| axis.out == 0), "the depth moves through out")
    }

    fn check_reach(&self) -> Check {
        if self.is_open() {
            return Ok(());
        }
        let mut strides = self.axes().flat_map(|axis| [axis.lhs, axis.rhs, axis.out]);
        let is_near =
            |stride: Extent| (-MOST_ELEMENTS..=MOST_ELEMENTS).contains(&stride.estimate());
        require!(strides.all(is_near), "a stride is longer than that")?;
        Side::ALL.iter().try_for_each(|&side| {
            let (first, last) = self.reach(side);
            let is_inside = first >= 0 && last < MOST_ELEMENTS.into();
            require!(is_inside, "it reads {} from {first} to {last}", side.keyword())
        })
    }

    fn check_result(&self) -> Check {
        let axes = [&self.batch, &self.rows, &self.columns].into_iter().flatten();
        let mut axes = Vec::from_iter(axes.filter(|axis| axis.size != 1));
        axes.sort_by_key(|axis| axis.out.magnitude());
        let mut inside = Extent::ONE;
        axes.into_iter().try_for_each(|axis| {
            require!(axis.out == inside, "it has the stride {} where {inside} is next", axis.out)?;
            inside *= axis.size;
            Ok(())
        })
    }
}

/// How many index tuples a list of axes has.
pub fn trips<'a>(axes: impl IntoIterator<Item = &'a Axis>) -> Extent {
    axes.into_iter().map(|axis| axis.size).product()
}
