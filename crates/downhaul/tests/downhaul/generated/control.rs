//! Steps with steps inside: branches and loops.

use downhaul_dialects::stablehlo::*;
use downhaul_ir::{Extent, Extents, RegionId, Type};

use super::elementwise::{arithmetic, binary, compare_with};
use super::generator::{Generator, Need, Steps};
use super::layout::{adapt, part, part_shape, prefix, starts};
use super::value::{Facts, Value, ids};

pub const STEPS: Steps = &[branch, repeat, repeat];

/// Those that change sizes.
pub const GROWING: Steps = &[branch, growing, growing];

/// The first branch decides the types, and the others find values to match. In an open program,
/// some sizes may differ.
fn branch(g: &mut Generator) -> Vec<Value> {
    let branches = g.choose(&[2, 2, 1, 3]);
    let is_if = branches == 2 && !g.one_in(4);
    let mut selector = g.like(Need::Exact, Type::tensor(&[], Type::I32));
    if is_if {
        selector = compare_with(g, selector);
    }
    // Each with the type that it leaves under, and the greatest size of each axis.
    let (mut results, outer) = (Vec::<(Value, Vec<i64>)>::new(), g.symbols.local.len());
    let fill = |g: &mut Generator, results: &mut Vec<(Value, Vec<i64>)>| {
        g.run_body();
        if results.is_empty() {
            let count = g.below(2);
            let first = |_| {
                let x = g.any(Need::Nothing, 0);
                let inner = g.symbols.local[outer..].to_vec();
                let size = |&size: &Extent| {
                    let is_inner =
                        size.symbols().iter().any(|name| inner.contains(&Extent::symbol(name)));
                    if is_inner || (g.is_open && g.one_in(3)) { Extent::UNKNOWN } else { size }
                };
                let ty =
                    Type::sized(&Extents::from_iter(x.extents().iter().map(size)), x.element());
                (
                    Value { id: g.loosen(x, ty), ty, ..x },
                    x.extents().iter().map(|&size| g.most(size)).collect(),
                )
            };
            results.extend((0..=count).map(first));
            return results.iter().map(|result| result.0.id).collect();
        }
        let matching = |(result, most): &mut (Value, Vec<i64>)| {
            let mut sizes = Extents::of(result.extents());
            for (size, most) in sizes.iter_mut().zip(most).filter(|pair| *pair.0 == Extent::UNKNOWN)
            {
                *size = g.extent(*most);
                *most = g.most(*size).max(*most);
            }
            let value = g.like(Need::Nothing, Type::sized(&sizes, result.element()));
            result.facts = result.facts.or(value.facts);
            g.loosen(value, result.ty)
        };
        results.iter_mut().map(matching).collect()
    };
    let regions: Vec<RegionId> =
        (0..branches).map(|_| g.region(&[], |g, _| fill(g, &mut results))).collect();
    let state = if is_if {
        If::state(selector.id, regions[0], regions[1])
    } else {
        Case::state(selector.id, &regions)
    };
    let values = g.emit_all(state, &Vec::from_iter(results.iter().map(|result| result.0.facts)));
    values.into_iter().zip(results).map(|(value, (_, most))| g.pin(value, &most)).collect()
}

/// Carried floats are exact and stay within this bound, so it holds for every iteration.
const CARRIED: Facts = Facts { bound: 32.0, error: 0.0 };

fn repeat(g: &mut Generator) -> Vec<Value> {
    let index = Type::tensor(&[], Type::I32);
    let mut initial = vec![g.splat(index, 0.0)];
    for _ in 0..=g.below(3) {
        // Carries of one type can trade places.
        let twin = initial[initial.len() - 1].ty;
        let value = if g.one_in(2) { g.like(Need::Exact, twin) } else { g.any(Need::Exact, 0) };
        initial.push(bounded(g, value));
    }
    let (types, trips) = (Vec::from_iter(initial.iter().map(|value| value.ty)), trips(g));
    let limit = match g.one_in(3) {
        true => g.argument_of(downhaul_ir::Dense::splat(index, trips.into()), 0.0),
        false => g.splat(index, trips.into()),
    };
    let condition = g.region(&types, |g, carries| {
        vec![Compare::build(&mut g.builder, carries[0], limit.id, ComparisonDirection::Lt, None)]
    });
    let body = g.region(&types, |g, carries| {
        let carries: Vec<Value> = carries.iter().map(|&id| g.value(id, CARRIED)).collect();
        g.pool.extend(&carries);
        g.run_body();
        let one = g.splat(index, 1.0);
        let counter = binary(g, Add::DEF, carries[0], one);
        let next = carries[1..].iter().map(|&carry| advance(g, carry, &carries));
        ids(&Vec::from_iter([counter].into_iter().chain(next)))
    });
    let results =
        g.emit_all(While::state(&ids(&initial), condition, body), &vec![CARRIED; types.len()]);
    results[1..].to_vec()
}

/// A loop whose carry gains or loses rows on each trip, as a cache does.
fn growing(g: &mut Generator) -> Vec<Value> {
    let (index, x, trips) =
        (Type::tensor(&[], Type::I32), g.any(Need::Exact, 1), g.choose(&[2, 1, 3, 5, 0]));
    let (x, axis) = (bounded(g, x), g.below(x.ty.rank()));
    let added = g.extent(3);
    let with = |size| {
        let mut sizes = Extents::of(x.extents());
        sizes[axis] = size;
        Type::sized(&sizes, x.element())
    };
    let most = vec![g.most(x.extents()[axis]) + trips * g.most(added); x.ty.rank()];
    let (types, limit) = ([index, with(Extent::UNKNOWN)], g.splat(index, trips as f64));
    let initial = [g.splat(index, 0.0).id, g.loosen(x, types[1])];
    let condition = g.region(&types, |g, carries| {
        vec![Compare::build(&mut g.builder, carries[0], limit.id, ComparisonDirection::Lt, None)]
    });
    let body = g.region(&types, |g, carries| {
        let [counter, carry] = [0, 1].map(|at| g.value(carries[at], CARRIED));
        let carry = g.pin(carry, &most);
        g.pool.extend([counter, carry]);
        g.run_body();
        let mut next = advance(g, carry, &[counter, carry]);
        if g.one_in(3) {
            let kept = part(g, next.extents()[axis]);
            next = prefix(g, next, with(kept).extents());
        }
        let rows = computed(g, with(added));
        let mut parts = [next, bounded(g, rows)];
        parts.rotate_left(g.below(2));
        let next = g.emit(Concatenate::state(&ids(&parts), axis as i64), CARRIED);
        let one = g.splat(index, 1.0);
        vec![binary(g, Add::DEF, counter, one).id, g.loosen(next, types[1])]
    });
    let results = g.emit_all(While::state(&initial, condition, body), &[CARRIED; 2]);
    vec![g.pin(results[1], &most)]
}

/// Few enough to unroll, or, where the reference engine can afford it, too many.
fn trips(g: &mut Generator) -> i32 {
    let many = if g.budget <= 200 { 19 } else { 6 };
    g.choose(&[2, 1, 3, 5, many, many, 0])
}

/// The next value of `carry`. The first of `carries` is the counter.
fn advance(g: &mut Generator, carry: Value, carries: &[Value]) -> Value {
    let next = match g.below(5) {
        0 => computed(g, carry.ty),
        1 => Some(arithmetic(g, carry)).filter(|next| next.facts.error == 0.0).unwrap_or(carry),
        2 => {
            g.choose(&Vec::from_iter(carries.iter().copied().filter(|other| other.ty == carry.ty)))
        }
        _ => update_in_place(g, carry, carries[0]),
    };
    bounded(g, next)
}

/// What the body has computed last, made to fit `ty`.
fn computed(g: &mut Generator, ty: Type) -> Value {
    let recent = g.find(Need::Exact, |_| true).and_then(|x| adapt(g, x, ty));
    recent.unwrap_or_else(|| g.like(Need::Exact, ty))
}

/// Writes a slice where the counter points. It is often computed from a slice of the same carry.
fn update_in_place(g: &mut Generator, carry: Value, counter: Value) -> Value {
    let sizes = part_shape(g, carry);
    let at_counter = |g: &mut Generator| match g.one_in(4) {
        true => starts(g, carry),
        false => sizes
            .iter()
            .map(|_| if g.one_in(3) { g.splat(counter.ty, 1.0).id } else { counter.id })
            .collect(),
    };
    let update = if g.one_in(2) {
        let from = at_counter(g);
        let old = g.emit(DynamicSlice::state(carry.id, &from, Extents::of(&sizes)), CARRIED);
        Some(arithmetic(g, old)).filter(|new| new.facts.error == 0.0).unwrap_or(old)
    } else {
        computed(g, Type::sized(&sizes, carry.element()))
    };
    let (update, to) = (bounded(g, update), at_counter(g));
    g.emit(DynamicUpdateSlice::state(carry.id, update.id, &to), CARRIED)
}

fn bounded(g: &mut Generator, x: Value) -> Value {
    if x.facts.bound <= CARRIED.bound {
        return x;
    }
    let [min, max] = [-CARRIED.bound, CARRIED.bound].map(|limit| g.splat(x.scalar(), limit));
    g.emit(Clamp::state(min.id, x.id, max.id), CARRIED)
}
