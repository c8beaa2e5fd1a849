//! From a routine with any sizes to one that the planners take: without empty axes or axes of 1.
//!
//! Neighbouring axes are not merged. Planners do that for each operand on its own, and a
//! convolution is known by its separate axes.

use crate::{
    Argsort, Axis, Contraction, Element, Epilogue, Fourier, Pipeline, Prepacked, Routine, SortBy,
};

pub struct Reduced {
    pub routine: Routine,
    /// Its operands, unless they are those of the original.
    pub sources: Option<[Source; 4]>,
}

#[derive(Clone, Copy)]
pub enum Source {
    Operand(usize),
    /// One element, which is zero.
    Zero,
}

impl Reduced {
    /// None if `routine` has nothing to do.
    pub fn of(routine: Routine) -> Option<Reduced> {
        let routine = match routine {
            Routine::Contract(product)
            | Routine::ContractPacked(Prepacked { contraction: product, .. })
                if is_empty(&product.depth) =>
            {
                let out = if product.epilogue == Epilogue::None {
                    Source::Operand(2)
                } else {
                    Source::Zero
                };
                return Reduced::zeros(product, out);
            }
            Routine::Pack(packed) if is_empty(&packed.contraction.depth) => return None,
            Routine::Contract(product) => Routine::Contract(proper(product)?),
            Routine::Pack(packed) => {
                Routine::Pack(Prepacked { contraction: proper(packed.contraction)?, ..packed })
            }
            Routine::ContractPacked(packed) => Routine::ContractPacked(Prepacked {
                contraction: proper(packed.contraction)?,
                ..packed
            }),
            Routine::Pipeline(pipeline) => return Reduced::pipeline(pipeline),
            Routine::Argsort(Argsort { rows: 0, .. } | Argsort { keep: 0, .. })
            | Routine::SortBy(SortBy { rows: 0, .. } | SortBy { length: 0, .. }) => return None,
            Routine::Fourier(Fourier { outer, length, inner, .. })
                if [outer, length, inner].contains(&0) =>
            {
                return None;
            }
            other => other,
        };
        Some(Reduced { routine, sources: None })
    }

    fn zeros(product: Contraction, out: Source) -> Option<Reduced> {
        let routine = Routine::Contract(proper(of_zeros(product))?);
        Some(Reduced { routine, sources: Some([Source::Zero, Source::Zero, out, Source::Zero]) })
    }

    fn pipeline(Pipeline { mut first, second, spare_bytes }: Pipeline) -> Option<Reduced> {
        let mut sources = None;
        if is_empty(&first.columns) {
            let second = Contraction { epilogue: Epilogue::None, ..second };
            return Reduced::zeros(second, Source::Operand(3));
        }
        if is_empty(&first.depth) {
            first = of_zeros(first);
            sources = Some([Source::Zero, Source::Zero, Source::Operand(2), Source::Operand(3)]);
        }
        let pipeline = Pipeline { first: proper(first)?, second: proper(second)?, spare_bytes };
        Some(Reduced { routine: Routine::Pipeline(pipeline), sources })
    }
}

fn is_empty(axes: &[Axis]) -> bool {
    axes.iter().any(|axis| axis.size == 0)
}

/// Without axes of size 1, or None if it has no results.
fn proper(mut product: Contraction) -> Option<Contraction> {
    let Contraction { batch, rows, columns, depth, .. } = &mut product;
    if [&batch, &rows, &columns].into_iter().any(|axes| is_empty(axes)) {
        return None;
    }
    for axes in [batch, rows, columns, depth] {
        axes.retain(|axis| axis.size != 1);
    }
    Some(product)
}

/// A contraction with the same results, each of which is the product of two single elements.
fn of_zeros(mut product: Contraction) -> Contraction {
    for axis in [&mut product.batch, &mut product.rows, &mut product.columns].into_iter().flatten()
    {
        (axis.lhs, axis.rhs) = (0, 0);
    }
    // All sums of four bytes have the same zero.
    let element = if product.element.has_bytes() { Element::F32 } else { product.element };
    Contraction { element, depth: Vec::new(), lhs_offset: 0, rhs_offset: 0, ..product }
}
