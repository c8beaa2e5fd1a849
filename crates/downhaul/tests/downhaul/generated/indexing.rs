//! Steps whose data decides where elements go: gather, scatter and sorts.

use downhaul_dialects::chlo::TopK;
use downhaul_dialects::stablehlo::*;
use downhaul_ir::{Dense, Extent, Extents, Type};

use super::elementwise::{binary, finite};
use super::generator::{Generator, Need, Steps};
use super::layout::part;
use super::recipe::Random;
use super::reductions::{body, combiner};
use super::value::{Value, count, ids};

pub const STEPS: Steps = &[gather, gather, scatter, scatter, histogram, sort, top_k];

/// Slices of a tensor at a batch of indices, as a gather reads them and a scatter writes them.
struct Slices {
    numbers: GatherDimensionNumbers,
    sizes: Vec<Extent>,
    indices: Value,
    /// The shape of all the slices together.
    shape: Vec<Extent>,
    count: Extent,
}

fn slices(g: &mut Generator, x: Value) -> Slices {
    let (mut numbers, mut sizes, mut window) =
        (GatherDimensionNumbers::default(), Vec::new(), Vec::new());
    for (axis, &size) in (0..).zip(x.extents()) {
        let role = if size == 0 { 1 } else { g.below(7) };
        // An axis that may be empty has no element to take.
        let role = if role < 6 && g.least(size) == 0 { 1 } else { role };
        sizes.push(if (1..5).contains(&role) { part(g, size) } else { Extent::ONE });
        match role {
            0 | 5 => numbers.collapsed_slice_dims.push(axis),
            6 => numbers.operand_batching_dims.push(axis),
            _ => window.push(sizes[axis as usize]),
        }
    }
    let indexed = g
        .permutation(x.ty.rank())
        .into_iter()
        .filter(|axis| !numbers.operand_batching_dims.contains(axis));
    numbers.start_index_map = indexed.filter(|_| !g.one_in(3)).collect();

    // Each axis of the batch, with the operand's batching axis that it is paired with, if any.
    let paired =
        numbers.operand_batching_dims.iter().map(|&axis| (x.extents()[axis as usize], Some(axis)));
    let mut batch: Vec<(Extent, Option<i64>)> = paired.collect();
    let taken = g.product(batch.iter().map(|axis| axis.0).chain(window.iter().copied()));
    let rank = g.choose(&[1, 1, 0, 2]);
    for size in g.extents(rank, g.budget / taken.max(1)) {
        batch.insert(g.below(batch.len() + 1), (size, None));
    }
    let mut axes = batch.clone();
    numbers.index_vector_dim = batch.len() as i64;
    if numbers.start_index_map.len() != 1 || !g.one_in(3) {
        numbers.index_vector_dim -= g.choose(&[0, 0, 1, 2]).min(numbers.index_vector_dim);
        axes.insert(
            numbers.index_vector_dim as usize,
            ((numbers.start_index_map.len() as i64).into(), None),
        );
    }
    let place = |&axis: &i64| axes.iter().position(|&(_, pair)| pair == Some(axis)).unwrap() as i64;
    numbers.start_indices_batching_dims = numbers.operand_batching_dims.iter().map(place).collect();
    let reach = numbers
        .start_index_map
        .iter()
        .map(|&axis| g.most(x.extents()[axis as usize]))
        .min()
        .unwrap_or(0);
    let indices = indices(g, &Vec::from_iter(axes.iter().map(|axis| axis.0)), reach);

    let rank = batch.len() + window.len();
    let order = if g.one_in(3) { g.permutation(rank) } else { (0..rank as i64).collect() };
    numbers.offset_dims = order[batch.len()..].to_vec();
    numbers.offset_dims.sort();
    let mut shape: Vec<Extent> = batch.iter().map(|axis| axis.0).collect();
    let count = shape.iter().product();
    numbers
        .offset_dims
        .iter()
        .zip(window)
        .for_each(|(&axis, size)| shape.insert(axis as usize, size));
    Slices { numbers, sizes, indices, shape, count }
}

/// Integers from just below 0 to just above `reach`, or now and then any.
fn indices(g: &mut Generator, shape: &[Extent], reach: i64) -> Value {
    let ty = Type::sized(
        shape,
        g.choose(&[Type::I32, Type::I32, Type::I64, Type::unsigned(32), Type::I8]),
    );
    if g.one_in(3) {
        return g.like(Need::Exact, ty);
    }
    let mut random = Random(g.below(1 << 16) as u64);
    let data = |ty, _| {
        Dense::from_ints(ty, (0..count(ty)).map(|_| random.below(reach as u64 + 2) as i64 - 1))
    };
    g.checked_argument(ty, 0.0, data).unwrap_or_else(|| g.pattern(ty))
}

fn gather(g: &mut Generator) -> Vec<Value> {
    let x = g.any(Need::Nothing, 1);
    let Slices { numbers, sizes, indices, .. } = slices(g, x);
    vec![g.emit(Gather::state(x.id, indices.id, &numbers, Extents::of(&sizes)), x.facts)]
}

fn scatter(g: &mut Generator) -> Vec<Value> {
    let x = g.any(Need::Nothing, 1);
    let Slices { numbers, indices, shape, count, .. } = slices(g, x);
    let updates = g.like(Need::Nothing, Type::sized(&shape, x.element()));
    // Overwriting has a defined result only where no two slices can meet.
    let batched: Extent =
        numbers.operand_batching_dims.iter().map(|&axis| x.extents()[axis as usize]).product();
    let body = if count.is_at_most(batched) && !g.one_in(3) {
        g.region(&[x.scalar(); 2], |_, pair| vec![pair[1]])
    } else {
        let def = combiner(g, x);
        body(g, def, x)
    };
    let numbers = ScatterDimensionNumbers {
        update_window_dims: numbers.offset_dims,
        inserted_window_dims: numbers.collapsed_slice_dims,
        input_batching_dims: numbers.operand_batching_dims,
        scatter_indices_batching_dims: numbers.start_indices_batching_dims,
        scatter_dims_to_operand_dims: numbers.start_index_map,
        index_vector_dim: numbers.index_vector_dim,
    };
    let facts = x.facts.or(updates.facts).summed(g.most(count) + 1, x.epsilon());
    vec![g.emit(Scatter::state(&[x.id], indices.id, &[updates.id], &numbers, body), facts)]
}

/// Many updates that are added into few places.
fn histogram(g: &mut Generator) -> Vec<Value> {
    let (bins, count, element) = (g.size(67), g.budget - g.up_to(g.budget / 4), g.element());
    let [bins, count] = [bins, count].map(|size| g.or_open(size, size));
    let [x, updates] =
        [bins, count].map(|size| g.like(Need::Nothing, Type::sized(&[size], element)));
    let (indices, body) = (indices(g, &[count, Extent::ONE], g.most(bins)), body(g, Add::DEF, x));
    let numbers = ScatterDimensionNumbers {
        inserted_window_dims: vec![0],
        scatter_dims_to_operand_dims: vec![0],
        index_vector_dim: 1,
        ..Default::default()
    };
    let facts = x.facts.or(updates.facts).summed(g.most(count) + 1, x.epsilon());
    vec![g.emit(Scatter::state(&[x.id], indices.id, &[updates.id], &numbers, body), facts)]
}

fn sort(g: &mut Generator) -> Vec<Value> {
    let key = g.any(Need::Exact, 1);
    if g.count(key.ty) > 50_000 {
        return Vec::new();
    }
    let mut inputs = vec![finite(g, key)];
    for _ in 0..g.below(3) {
        let ty = key.ty.with_element(g.element());
        inputs.push(g.like(Need::Nothing, ty));
    }
    let types: Vec<Type> = inputs.iter().flat_map(|input| [input.scalar(); 2]).collect();
    let direction = g.choose(&[ComparisonDirection::Lt, ComparisonDirection::Gt]);
    let comparator = g.region(&types, |g, pairs| {
        vec![Compare::build(&mut g.builder, pairs[0], pairs[1], direction, None)]
    });
    let axis = g.below(key.ty.rank()) as i64;
    let facts: Vec<_> = inputs.iter().map(|input| input.facts).collect();
    g.emit_all(Sort::state(&ids(&inputs), Some(axis), Some(true), comparator), &facts)
}

fn top_k(g: &mut Generator) -> Vec<Value> {
    let mut x = g.any(Need::Exact, 1);
    if x.element().is_float() {
        // The order tells -0 from 0, which the order of a sum's terms may decide.
        let zero = g.splat(x.ty, 0.0);
        x = finite(g, x);
        x = binary(g, Add::DEF, x, zero);
    }
    let length = g.least(x.extents()[x.ty.rank() - 1]);
    let k = part(g, length.into());
    let k = g.least(k);
    g.emit_all(TopK::state(x.id, k), &[x.facts; 2])
}
