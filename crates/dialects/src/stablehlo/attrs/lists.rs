//! Kinds of attribute that builtin attributes hold.

use std::marker::PhantomData;

use downhaul_ir::attr::{Array, AttrKind, I64s, SymbolRef};
use downhaul_ir::text::{Parsed, Parser, Printer};
use downhaul_ir::{Attr, Check, Dense, Type, require};

use crate::stablehlo::{Layout, OutputOperandAlias, Precision};

/// A splat can claim any size, and no table of processes or axes is this large.
const LARGEST: usize = 1 << 24;

/// A table of integers, read as its rows.
pub struct Matrix;

impl Matrix {
    /// The constant, if it is a table.
    pub(crate) fn dense(attr: &Attr) -> Option<&Dense> {
        let Attr::Dense(dense) = attr else { return None };
        let (ty, is_small) = (dense.ty(), |size: &i64| *size as usize <= LARGEST);
        let fits = ty.rank() == 2 && ty.shape().iter().all(is_small) && dense.len() <= LARGEST;
        (ty.element() == Type::I64 && fits).then_some(dense)
    }
}

impl AttrKind for Matrix {
    type Value<'a> = Vec<Vec<i64>>;
    const DESCRIPTION: &'static str = "a dense tensor of i64 with rank 2";

    fn read(attr: &Attr) -> Option<Vec<Vec<i64>>> {
        let dense = Self::dense(attr)?;
        let (shape, mut values) = (dense.ty().shape(), dense.ints());
        Some((0..shape[0]).map(|_| values.by_ref().take(shape[1] as usize).collect()).collect())
    }

    fn write(rows: Vec<Vec<i64>>) -> Attr {
        let shape = [rows.len() as i64, rows.first().map_or(0, Vec::len) as i64];
        Dense::from_ints(Type::tensor(&shape, Type::I64), rows.into_iter().flatten()).into()
    }
}

/// The low and the high padding of each axis.
pub struct Padding;

impl AttrKind for Padding {
    type Value<'a> = Vec<[i64; 2]>;
    const DESCRIPTION: &'static str = "a dense tensor of i64 with rank 2 and two columns";

    fn read(attr: &Attr) -> Option<Vec<[i64; 2]>> {
        let dense = Matrix::dense(attr).filter(|dense| dense.ty().shape()[1] == 2)?;
        let at = |position| dense.bits(position) as i64;
        Some((0..dense.len() / 2).map(|row| [at(2 * row), at(2 * row + 1)]).collect())
    }

    fn write(pairs: Vec<[i64; 2]>) -> Attr {
        let ty = Type::tensor(&[pairs.len() as i64, 2], Type::I64);
        Dense::from_ints(ty, pairs.into_iter().flatten()).into()
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Attr> {
        let pairs = p.list::<_, 4>("[", "]", |p| {
            let (start, pair) = (p.offset(), p.integers()?);
            pair[..].try_into().map_err(|_| p.error_at(start, "expected a low and a high padding"))
        })?;
        Ok(Self::write(pairs.into_vec()))
    }

    fn print(attr: &Attr, printer: &mut Printer) {
        write!(printer, "{:?}", Self::read(attr).unwrap_or_default());
    }
}

/// Pairs of positions, which custom syntax writes as `[[0, 1], [2, 0]]`.
pub struct Pairs;

impl Pairs {
    pub(crate) fn are_one_to_one(pairs: &[[i64; 2]]) -> Check {
        (0..2).try_for_each(|side| {
            let mut positions = Vec::from_iter(pairs.iter().map(|pair| pair[side]));
            positions.sort_unstable();
            require!(positions.is_sorted_by(|a, b| a < b), "they are {pairs:?}")
        })
    }
}

impl AttrKind for Pairs {
    type Value<'a> = &'a [[i64; 2]];
    const DESCRIPTION: &'static str = "an `array<i64: ...>` of even length";

    fn read(attr: &Attr) -> Option<&[[i64; 2]]> {
        let (pairs, rest) = I64s::read(attr)?.as_chunks();
        rest.is_empty().then_some(pairs)
    }

    fn write(pairs: &[[i64; 2]]) -> Attr {
        I64s::write(pairs.as_flattened())
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Attr> {
        let pairs = p.list::<[i64; 2], 4>("[", "]", |p| {
            let (start, pair) = (p.offset(), p.integers()?);
            pair[..].try_into().map_err(|_| p.error_at(start, "expected a pair"))
        })?;
        Ok(Self::write(&pairs))
    }

    fn print(attr: &Attr, printer: &mut Printer) {
        write!(printer, "{:?}", Self::read(attr).unwrap_or_default());
    }
}

/// An array whose items are all of one kind.
pub struct ListOf<K>(PhantomData<K>);

/// A kind of attribute that ops take arrays of.
pub trait Listed: AttrKind {
    /// Describes such an array.
    const PLURAL: &'static str;
}

impl Listed for SymbolRef {
    const PLURAL: &'static str = "an array of symbols";
}

impl Listed for ListOf<SymbolRef> {
    const PLURAL: &'static str = "an array of arrays of symbols";
}

impl Listed for Precision {
    const PLURAL: &'static str = "an array of the precisions DEFAULT, HIGH and HIGHEST";
}

impl Listed for crate::chlo::Precision {
    const PLURAL: &'static str = Precision::PLURAL;
}

impl Listed for OutputOperandAlias {
    const PLURAL: &'static str = "an array of `#stablehlo.output_operand_alias<...>`";
}

impl Listed for Layout {
    const PLURAL: &'static str = "an array of dense tensors of index with rank 1";
}

impl Listed for ListOf<Layout> {
    const PLURAL: &'static str = "an array of arrays of dense tensors of index with rank 1";
}

impl<K: Listed> AttrKind for ListOf<K> {
    type Value<'a> = Vec<K::Value<'a>>;
    const DESCRIPTION: &'static str = K::PLURAL;

    fn read(attr: &Attr) -> Option<Self::Value<'_>> {
        Array::read(attr)?.iter().map(K::read).collect()
    }

    fn write(items: Self::Value<'_>) -> Attr {
        Attr::Array(items.into_iter().map(K::write).collect())
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Attr> {
        Ok(Attr::Array(p.list::<_, 2>("[", "]", K::parse)?.into_iter().collect()))
    }

    fn print(attr: &Attr, printer: &mut Printer) {
        printer.text("[");
        printer.each(Array::read(attr).unwrap_or_default(), |p, item| K::print(item, p));
        printer.text("]");
    }
}

/// A float of type f32.
pub struct Epsilon;

impl AttrKind for Epsilon {
    type Value<'a> = f64;
    const DESCRIPTION: &'static str = "a float of type f32";

    fn read(attr: &Attr) -> Option<f64> {
        attr.as_float().filter(|_| attr.ty() == Some(Type::F32))
    }

    fn write(value: f64) -> Attr {
        Attr::float(value, Type::F32)
    }
}
