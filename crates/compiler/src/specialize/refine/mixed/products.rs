//! Knows a product, a convolution or a pooling by its maps and its body, whatever the nest's name.

use downhaul_dialects::linalg::Nest;
use downhaul_dialects::stablehlo::{self as hlo, ConvDimensionNumbers, DotDimensionNumbers};
use downhaul_ir::affine::{AffineExpr, AffineMap};
use downhaul_ir::{Extent, Extents, Op, Value};

use super::super::output::{Array, Refined};
use super::nests::Accumulation;
use super::scalars;

/// The index `stride * outer + dilation * inner`, in which only the inner loop is reduced.
#[derive(Clone, Copy)]
struct Window {
    axis: usize,
    inner: usize,
    stride: i64,
    dilation: i64,
}

/// A tensor with the loop along each axis. That of a window is its outer loop.
struct Labelled<'e> {
    array: Array<'e>,
    loops: Vec<usize>,
    windows: Vec<Window>,
}

/// The result of a nest whose loops have these `sizes`, if one op gives all its terms.
pub fn recognize<'e>(
    nest: &Nest<'_>,
    sizes: &[Extent],
    operands: &[Array<'e>],
) -> Refined<Option<Array<'e>>> {
    let is_plain = nest.inits().len() == 1 && nest.body().body().all(Op::is_pure);
    let (Some(&init), Some(kept)) = (operands.last(), nest.maps.last().and_then(AffineMap::picked))
    else {
        return Ok(None);
    };
    let Some(sum) = is_plain.then(|| Accumulation::of(nest, 0)).flatten() else { return Ok(None) };
    let input = |value| input(nest, operands, &kept, value);
    let terms = match sum.term.op().filter(|_| nest.factors().is_some()) {
        Some(product) => match (input(product.operand(0))?, input(product.operand(1))?) {
            (Some(a), Some(b))
                if !a.covers(&b, &kept, sizes.len()) || init.element().bits() == Some(1) =>
            {
                None
            }
            (Some(a), Some(b)) if a.windows.is_empty() && b.windows.is_empty() => {
                Some(dot(a, b, &kept)?)
            }
            (Some(a), Some(b)) if b.windows.is_empty() => convolution(a, b, &kept, sizes)?,
            (Some(a), Some(b)) if a.windows.is_empty() => convolution(b, a, &kept, sizes)?,
            _ => None,
        },
        None => {
            input(sum.term)?.map(|image| pooling(image, sum, &kept, sizes)).transpose()?.flatten()
        }
    };
    let Some(terms) = terms else { return Ok(None) };
    // A window may fit more often than the output has room for.
    let mut terms = terms.ordered(&kept)?;
    for (axis, &size) in (0..).zip(init.extents()) {
        terms = terms.narrow(axis, 0, size)?;
    }
    sum.apply(init, terms).map(Some)
}

/// The input whose element, or a conversion of it, is `value`.
fn input<'e>(
    nest: &Nest<'_>,
    operands: &[Array<'e>],
    kept: &[usize],
    value: Value<'_>,
) -> Refined<Option<Labelled<'e>>> {
    let Some((at, cast)) = nest.input_behind(value) else { return Ok(None) };
    let (map, mut windows) = (&nest.maps[at], Vec::new());
    let label = |(axis, expr): (usize, &AffineExpr)| {
        let terms = expr.linear(map.dims)?;
        let mut used = Vec::from_iter((0..=map.dims).filter(|&of| terms[of] != 0));
        used.sort_by_key(|of| !kept.contains(of));
        match used[..] {
            [outer, inner]
                if kept.contains(&outer) && !kept.contains(&inner) && inner < map.dims =>
            {
                windows.push(Window { axis, inner, stride: terms[outer], dilation: terms[inner] });
                (terms[outer].min(terms[inner]) > 0).then_some(outer)
            }
            _ => expr.dim(),
        }
    };
    let Some(loops) = map.results.iter().enumerate().map(label).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let array = cast.map_or(Ok(operands[at]), |cast| {
        scalars::translate(operands[at].e, cast, &[operands[at]]).map(|it| it[0])
    })?;
    let input = Labelled { array, loops, windows };
    Ok((0..map.dims).all(|of| input.count(of) <= 1).then_some(input))
}

impl<'e> Labelled<'e> {
    fn plain(array: Array<'e>, loops: Vec<usize>) -> Self {
        Self { array, loops, windows: Vec::new() }
    }

    fn count(&self, of: usize) -> usize {
        self.loops
            .iter()
            .chain(self.windows.iter().map(|window| &window.inner))
            .filter(|&&it| it == of)
            .count()
    }

    /// Whether each of the loops runs along at least two of both factors and the output.
    fn covers(&self, other: &Self, kept: &[usize], loops: usize) -> bool {
        (0..loops).all(|of| self.count(of) + other.count(of) + usize::from(kept.contains(&of)) >= 2)
    }

    fn axes(&self, loops: &[usize]) -> Vec<i64> {
        loops
            .iter()
            .filter_map(|of| self.loops.iter().position(|it| it == of))
            .map(|axis| axis as i64)
            .collect()
    }

    fn ordered(&self, loops: &[usize]) -> Refined<Array<'e>> {
        self.array.transpose(&self.axes(loops))
    }

    /// Its loops outside of windows that `other` has too, or lacks, and that are `kept`, or not.
    fn sharing(&self, other: &Self, is_shared: bool, kept: &[usize], is_kept: bool) -> Vec<usize> {
        let loops = self
            .loops
            .iter()
            .enumerate()
            .filter(|(axis, _)| self.windows.iter().all(|it| it.axis != *axis));
        loops
            .map(|it| *it.1)
            .filter(|&of| (other.count(of) > 0) == is_shared && kept.contains(&of) == is_kept)
            .collect()
    }
}

fn dot<'e>(a: Labelled<'e>, b: Labelled<'e>, kept: &[usize]) -> Refined<Labelled<'e>> {
    let (batch, summed) = (a.sharing(&b, true, kept, true), a.sharing(&b, true, kept, false));
    let numbers = DotDimensionNumbers {
        lhs_batching_dimensions: a.axes(&batch),
        rhs_batching_dimensions: b.axes(&batch),
        lhs_contracting_dimensions: a.axes(&summed),
        rhs_contracting_dimensions: b.axes(&summed),
    };
    let product = a.array.e.one(hlo::DotGeneral::plain(a.array.id, b.array.id, &numbers))?;
    Ok(Labelled::plain(
        product,
        [batch, a.sharing(&b, false, kept, true), b.sharing(&a, false, kept, true)].concat(),
    ))
}

fn convolution<'e>(
    image: Labelled<'e>,
    kernel: Labelled<'e>,
    kept: &[usize],
    sizes: &[Extent],
) -> Refined<Option<Labelled<'e>>> {
    let size = |loops: &[usize]| loops.iter().map(|&of| sizes[of]).product::<Extent>();
    let (batch, features) =
        (image.sharing(&kernel, false, kept, true), kernel.sharing(&image, false, kept, true));
    let (groups, summed) =
        (image.sharing(&kernel, true, kept, true), image.sharing(&kernel, true, kept, false));
    let each = |field: fn(&Window) -> i64| Vec::from_iter(image.windows.iter().map(field));
    let outer = Vec::from_iter(image.windows.iter().map(|window| image.loops[window.axis]));
    let inner = Vec::from_iter(image.windows.iter().map(|window| window.inner));
    let is_fixed = kernel.array.ty.is_static() && outer.iter().all(|&of| kernel.count(of) == 0);
    let Some(count) = size(&groups).known().filter(|_| is_fixed) else { return Ok(None) };
    let merged = |x: &Labelled<'e>, first: &[usize], second: &[usize], spatial: &[usize]| {
        let ordered = x.ordered(&[first, second, spatial].concat())?;
        ordered.regroup(0..first.len() + second.len(), &[size(first), size(second)])
    };
    let x = merged(&image, &batch, &[&groups[..], &summed].concat(), &outer)?;
    let w = merged(&kernel, &[&groups[..], &features].concat(), &summed, &inner)?;
    let numbers = ConvDimensionNumbers {
        input_batch_dimension: 0,
        input_feature_dimension: 1,
        input_spatial_dimensions: x.axes_from(2),
        kernel_input_feature_dimension: 1,
        kernel_output_feature_dimension: 0,
        kernel_spatial_dimensions: x.axes_from(2),
        output_batch_dimension: 0,
        output_feature_dimension: 1,
        output_spatial_dimensions: x.axes_from(2),
    };
    let (strides, dilations) = (each(|it| it.stride), each(|it| it.dilation));
    let state = hlo::Convolution::state(
        x.id,
        w.id,
        Some(&strides),
        None,
        None,
        Some(&dilations),
        None,
        &numbers,
        count,
        1,
    );
    let leading = [batch, groups, features].concat();
    let result =
        x.e.one(state)?.regroup(0..2, &Extents::from_iter(leading.iter().map(|&of| sizes[of])))?;
    Ok(Some(Labelled::plain(result, [leading, outer].concat())))
}

fn pooling<'e>(
    image: Labelled<'e>,
    sum: Accumulation<'_>,
    kept: &[usize],
    sizes: &[Extent],
) -> Refined<Option<Labelled<'e>>> {
    let is_whole = (0..sizes.len()).all(|of| image.count(of) == 1)
        && image.loops.iter().all(|of| kept.contains(of));
    if !is_whole
        || image.windows.is_empty()
        || image.windows.iter().any(|window| sizes[window.inner].is_open())
    {
        return Ok(None);
    }
    let [mut lengths, mut strides, mut dilations] = [(); 3].map(|()| vec![1; image.loops.len()]);
    for &Window { axis, inner, stride, dilation } in &image.windows {
        (lengths[axis], strides[axis], dilations[axis]) =
            (sizes[inner].estimate(), stride, dilation);
    }
    let (x, (neutral, body)) = (image.array, sum.reducer(image.array.e)?);
    let state = hlo::ReduceWindow::state(
        &[x.id],
        &[neutral.id],
        &lengths,
        Some(&strides),
        None,
        Some(&dilations),
        None,
        body,
    );
    Ok(Some(Labelled::plain(x.e.one(state)?, image.loops)))
}
