//! Random numbers, from the counter-based generators of Salmon et al., "Parallel random numbers: as
//! easy as 1, 2, 3". The bits are laid out as the reference engine's are.

use std::f64::consts::TAU;

use downhaul_builder::expr::{Expr, Operand, formulas, resized, with_exprs};
use downhaul_dialects::stablehlo::{self as hlo, RngAlgorithm, RngDistribution};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{
    BlockId, Builder, Extent, Mapping, Module, Op, OpId, OpState, Type, ValueId, Values,
};

use super::Rules;
use super::bits::unsigned;
use super::dynamic::require_sizes;
use crate::build;

use crate::legalize::foreign;
use crate::legalize::foreign::require;

pub const RULES: Rules = &[(hlo::RngBitGenerator::DEF, bit_generator)];

/// The state is a key of 64 bits and then a counter, which advances by the blocks that were used.
fn bit_generator(op: Op<'_>) -> Option<Rewrite> {
    let (state, ty) = (op.operand(0).ty(), op.result(1).ty());
    let is_threefry = op.get::<hlo::RngBitGenerator>()?.rng_algorithm() == RngAlgorithm::ThreeFry;
    let (&[words @ (2 | 3)], Some(64)) = (state.shape(), state.element().bits()) else {
        return None;
    };
    let bits = unsigned(ty.element())?;
    // Which axis Threefry's pairs lie along must be the same in every run.
    let mut evens =
        ty.extents().iter().skip_while(|size| size.known().is_some_and(|size| size % 2 == 1));
    let has_one_layout =
        evens.next().is_none_or(|size| size.div_exact(2).is_some()) || ty.rank() == 1;
    (!is_threefry || ty.element().bits() == Some(64) || has_one_layout).then_some(())?;
    formulas(op, move |x| {
        let given = x[0].bitcast(Type::unsigned(64));
        let (key, counter) = (given.at(0), [given.at(1), given.at(2 % words as usize)]);
        let (output, blocks) = match is_threefry {
            true => threefry_bits(key, counter[0], ty),
            false => philox_bits(key, counter, ty),
        };
        let [low, high] = advanced(counter, blocks.like(key));
        let next = Expr::stack(&[key, low, high][..words as usize], 0);
        vec![next.bitcast(state.element()), output.to(bits).bitcast(ty.element())]
    })
}

/// A block makes one element of 64 bits, or two narrower ones that are neighbours along the first
/// axis of even size, or else along the longest.
fn threefry_bits<'t>(key: Expr<'t>, counter: Expr<'t>, ty: Type) -> (Expr<'t>, Extent) {
    let (shape, axes) = (ty.extents(), 0..ty.rank());
    let blocks = |shape: &[Extent]| {
        let numbers = numbered(counter, shape);
        (threefry(key.spread(shape), counter.spread(shape) + numbers), numbers.ty().count())
    };
    let longest = axes.clone().rev().max_by_key(|&axis| shape[axis].estimate());
    let split = axes.clone().find(|&axis| shape[axis].div_exact(2).is_some()).or(longest);
    let Some(axis) = split.filter(|_| ty.element().bits() < Some(64)) else {
        let (words, count) = blocks(shape);
        return (joined(words), count);
    };
    let half = shape[axis].div_ceil(2);
    let (words, count) = blocks(&resized(shape, axis, half));
    let pairs = Expr::stack(&words, axis + 1).reshape(&resized(shape, axis, half * 2));
    (pairs.slice(axis, Extent::ZERO..shape[axis]), count)
}

/// An element narrower than 32 bits takes the low bits of a whole word.
fn philox_bits<'t>(key: Expr<'t>, counter: [Expr<'t>; 2], ty: Type) -> (Expr<'t>, Extent) {
    let (count, per_block) = (ty.count(), if ty.element().bits() == Some(64) { 2 } else { 4 });
    let blocks = count.div_ceil(per_block);
    let counters = advanced(counter.map(|word| word.spread(&[blocks])), numbered(key, &[blocks]));
    let words = philox(key.spread(&[blocks]), counters);
    let all = match per_block {
        2 => Expr::stack(&words.map(joined), 1),
        _ => Expr::stack(words.as_flattened(), 1),
    };
    (all.flatten().slice(0, Extent::ZERO..count).reshape(ty.extents()), blocks)
}

/// Threefry-2x32 with 20 rounds.
fn threefry<'t>(key: Expr<'t>, counter: Expr<'t>) -> [Expr<'t>; 2] {
    let ([k0, k1], [c0, c1]) = (words(key), words(counter));
    let schedule = [k0, k1, k0 ^ k1 ^ 0x1BD1_1BDA];
    (1..=5).fold([c0 + k0, c1 + k1], |state, injection| {
        let rotations = if injection % 2 == 1 { [13, 15, 26, 6] } else { [17, 29, 16, 24] };
        let [x, y] = rotations
            .iter()
            .fold(state, |[x, y], &by: &i64| [x + y, (y << by | y >> (32 - by)) ^ (x + y)]);
        [x + schedule[injection % 3], y + schedule[(injection + 1) % 3] + injection as i64]
    })
}

/// Philox-4x32 with 10 rounds.
fn philox<'t>(key: Expr<'t>, counter: [Expr<'t>; 2]) -> [[Expr<'t>; 2]; 2] {
    let [k0, k1] = words(key);
    (0..10i64).fold(counter.map(words), |[[a, b], [c, d]], round| {
        let [p, q] = [(a, 0xD251_1F53), (c, 0xCD9E_8D57)]
            .map(|(word, factor): (_, i64)| words(word.to(key.element()) * factor));
        let keys = [k0 + round * 0x9E37_79B9, k1 + round * 0xBB67_AE85];
        [[q[1] ^ b ^ keys[0], q[0]], [p[1] ^ d ^ keys[1], p[0]]]
    })
}

/// The low and the high 32 bits.
fn words(x: Expr<'_>) -> [Expr<'_>; 2] {
    [x, x >> 32].map(|half| half.to(Type::unsigned(32)))
}

fn joined(words: [Expr<'_>; 2]) -> Expr<'_> {
    let [low, high] = words.map(|word| word.to(Type::unsigned(64)));
    low | high << 32
}

/// Adds to a counter of 128 bits.
fn advanced<'t>([low, high]: [Expr<'t>; 2], by: Expr<'t>) -> [Expr<'t>; 2] {
    [low + by, high + (low + by).lt(low).to(low.element())]
}

/// The row-major positions of a shape.
fn numbered<'t>(like: Expr<'t>, shape: &[Extent]) -> Expr<'t> {
    like.iota(&[shape.iter().product()], 0, like.element()).reshape(shape)
}

/// Only a loop's body can advance the count of draws, so a condition with effects moves to its end.
pub fn test_in_the_body(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::While>().filter(|op| !op.cond().entry().body().all(Op::is_pure))?;
    let (inits, cond, body) = (op.operand().to_ids(), op.cond().entry().id, op.body().entry().id);
    Rewrite::with_all(move |b| {
        let tested = |b: &mut Builder<'_>, mut carries: Values| {
            carries.extend(b.inline(cond, &carries));
            carries
        };
        let (count, first) = (inits.len(), tested(b, inits));
        let types = b.types(&first);
        let cond =
            b.build_region(&types, |b, carries| _ = hlo::Return::build(b, &carries[count..]));
        let body = b.build_region(&types, |b, carries| {
            let next = b.inline(body, &carries[..count]);
            let next = tested(b, next);
            hlo::Return::build(b, &next);
        });
        let rotated = hlo::While::build(b, &first, cond, body);
        b.results(rotated)[..count].into()
    })
}

/// Decomposes each `rng` of a function without calls. A run gets a key and counts the samples that
/// it has drawn, so that count is passed from one to the next, through loops and branches.
pub fn number_the_draws(module: &mut Module, function: OpId) {
    let body = module.op(function).region(0).entry().id;
    let (ops, b) = (module.take_ops(body), &mut Builder::new(module, body));
    let (key, none) = (foreign::key_of_the_run(b), build::scalar(b, 0.0, Type::unsigned(64)));
    let (&terminator, ops) = ops.split_last().expect("a function returns");
    let mapping = &mut Mapping::default();
    copy_counting(b, ops, mapping, key, none);
    b.duplicate(terminator, mapping);
}

/// Copies `ops`, and returns the count of draws after them.
fn copy_counting(
    b: &mut Builder<'_>,
    ops: &[OpId],
    mapping: &mut Mapping,
    key: ValueId,
    mut drawn: ValueId,
) -> ValueId {
    for &id in ops {
        let op = b.op(id);
        let (mut state, old) =
            (OpState::like(op, &mapping.get_all(op.operands().ids)), b.results(id));
        let (location, ty) = (op.location(), op.results().first().map(|result| result.ty()));
        let is_loop = op.is::<hlo::While>();
        let mut new = if let Some((rng, ty)) = op.get::<hlo::Rng>().zip(ty) {
            let is_normal = rng.rng_distribution() == RngDistribution::Normal;
            b.location = location;
            let [first, second, sizes] = [0, 1, 2].map(|number| state.operands[number]);
            with_exprs(b, &[first, second, drawn, key, sizes], |x| {
                // `specialize` has made an open shape of these very sizes.
                if ty.is_static() {
                    require_sizes(x[4], ty.shape());
                }
                let message = "there is no such distribution for a = {0} and b = {1}";
                let has_values = if is_normal { x[1].ge(0.0) } else { x[0].lt(x[1]) };
                require(has_values, "run", message, &x[..2]);
                vec![draw(x, is_normal, ty), x[2] + ty.count()]
            })
        } else if !op.is_pure() && (is_loop || op.is::<hlo::If>() || op.is::<hlo::Case>()) {
            let blocks: Vec<BlockId> = op.regions().map(|region| region.entry().id).collect();
            b.location = location;
            state.operands.extend(is_loop.then_some(drawn));
            state.results.iter_mut().for_each(|types| types.push(b.ty(drawn)));
            let carried = if is_loop { b.types(&state.operands) } else { Default::default() };
            for (number, block) in blocks.into_iter().enumerate() {
                state.regions.push(b.build_region(&carried, |b, arguments| {
                    let (&before, own) = arguments.split_last().unwrap_or((&drawn, &[]));
                    mapping.insert_all(&b.arguments(block), own);
                    let inner = Vec::from_iter(b.block(block).body().map(|op| op.id));
                    let after = copy_counting(b, &inner, mapping, key, before);
                    let mut yielded: Values = mapping.get_all(b.block(block).yielded().ids);
                    yielded.extend((!is_loop || number == 1).then_some(after));
                    hlo::Return::build(b, &yielded);
                }));
            }
            let counting = b.create(state);
            b.results(counting)
        } else {
            b.duplicate(id, mapping);
            continue;
        };
        drawn = new.pop().expect("the count comes last");
        mapping.insert_all(&old, &new);
    }
    drawn
}

/// Takes the two parameters of the distribution, the count of earlier draws, and the key.
fn draw<'t>(operands: &[Expr<'t>], is_normal: bool, ty: Type) -> Expr<'t> {
    let [a, b, drawn, key] = [0, 1, 2, 3].map(|number| operands[number].spread(ty.extents()));
    let zero = 0.like(drawn);
    let [low, high] = philox(key, [drawn + numbered(drawn, ty.extents()) + 1, zero]).map(joined);
    if ty.element().is_integer() {
        let [a, b] = [a, b].map(|bound| bound.to(low.element()));
        return (a + remainder([low, high], b - a)).to(ty.element());
    }
    let [u, v] = [low, high].map(|word| (word >> 11).to(Type::I64).to(Type::F64) / 2f64.powi(53));
    let (first, second) = (a.to(Type::F64), b.to(Type::F64));
    if is_normal {
        return (first + second * (-2.0 * (1.0 - u).ln()).sqrt() * (TAU * v).cos())
            .to(ty.element());
    }
    // Rounding may reach the end that the interval excludes.
    let sample = (first * (1.0 - u) + second * u).to(ty.element());
    sample.except(sample.eq(b), a)
}

/// Of a number of 128 bits, by long division.
fn remainder<'t>([low, high]: [Expr<'t>; 2], divisor: Expr<'t>) -> Expr<'t> {
    Expr::repeat(64, &[high % divisor, low], |_, state| {
        let doubled = state[0] << 1 | state[1] >> 63;
        let exceeds = (state[0] >> 63).ne(0) | doubled.ge(divisor);
        vec![doubled.except(exceeds, doubled - divisor), state[1] << 1]
    })[0]
}
