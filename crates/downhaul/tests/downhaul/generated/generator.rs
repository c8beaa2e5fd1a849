//! Turns a recipe into a program. Each step takes earlier values, adapted to its needs, or new
//! arguments. Values that no step uses are the results.

use std::collections::{HashMap, HashSet};

use downhaul::Tensor;
use downhaul_dialects::stablehlo::{self, BroadcastInDim, Constant};
use downhaul_ir::{Builder, Dense, OpState, RegionId, Type, ValueId};

use super::reals::{self, Intervals};
use super::recipe::{Random, Recipe, Step};
use super::sizes::{self, Symbols};
use super::value::{Facts, Value, bf16, count, f16};
use super::{control, elementwise, indexing, layout, products, reductions, shardings};

/// Builds the ops of one step and returns their values: none, if its choices lead nowhere.
pub type Steps = &'static [fn(&mut Generator) -> Vec<Value>];

const FAMILIES: &[Steps] = &[
    elementwise::STEPS,
    layout::STEPS,
    reductions::STEPS,
    products::STEPS,
    indexing::STEPS,
    elementwise::STEPS,
    layout::STEPS,
    elementwise::STEPS,
    control::STEPS,
];

/// Often odd, or next to a multiple of a vector's length.
pub const SIZES: [i64; 24] =
    [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 64, 67, 128, 257, 1030, 40_009];

/// A value with a longer expression for a size is not used again.
const HEAVIEST_SIZE: u32 = 40;

/// What a step asks of an operand's elements.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Nothing,
    Exact,
}

pub struct Generator<'m> {
    pub builder: Builder<'m>,
    pub budget: i64,
    pub has_specials: bool,
    has_reals: bool,
    pub is_open: bool,
    sizes: &'static [i64],
    pub symbols: Symbols,
    /// What is known of the values of a program on real floats.
    pub intervals: HashMap<ValueId, Intervals>,
    /// The values in scope, oldest first.
    pub pool: Vec<Value>,
    pub used: HashSet<ValueId>,
    /// Each with its data in each run.
    pub arguments: Vec<(ValueId, Vec<Tensor>)>,
    entry: downhaul_ir::BlockId,
    /// The current step, and how many of its draws and bodies have been taken.
    step: Step,
    taken: (usize, usize),
}

impl<'m> Generator<'m> {
    /// `builder` stands in the function's block.
    pub fn new(builder: Builder<'m>, recipe: &Recipe) -> Self {
        let (symbols, intervals, pool, used, arguments, step, taken) = Default::default();
        let (entry, &Recipe { budget, has_reals, is_open, has_specials, .. }) =
            (builder.block, recipe);
        Self {
            builder,
            budget,
            has_specials,
            has_reals,
            is_open,
            sizes: if recipe.shardings.is_some() { &shardings::SIZES } else { &SIZES },
            symbols,
            intervals,
            pool,
            used,
            arguments,
            entry,
            step,
            taken,
        }
    }
}

/// Choices.
impl Generator<'_> {
    pub fn below(&mut self, limit: usize) -> usize {
        self.taken.0 += 1;
        self.step.draws.get(self.taken.0 - 1).map_or(0, |&draw| draw as usize % limit)
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == chances - 1
    }

    pub fn up_to(&mut self, most: i64) -> i64 {
        self.below(most as usize + 1) as i64
    }

    pub fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    pub fn permutation(&mut self, length: usize) -> Vec<i64> {
        let mut left: Vec<i64> = (0..length as i64).collect();
        (0..length).map(|_| left.remove(self.below(left.len()))).collect()
    }

    /// Some of the axes below `rank`, in order.
    pub fn axes(&mut self, rank: usize) -> Vec<i64> {
        (0..rank as i64).filter(|_| self.one_in(2)).collect()
    }

    /// A size of at most `most`.
    pub fn size(&mut self, most: i64) -> i64 {
        let size =
            self.choose(&self.sizes[..self.sizes.partition_point(|&size| size <= most).max(1)]);
        if self.one_in(90) { 0 } else { size }
    }

    /// Sizes whose product is at most `budget`.
    pub fn shape(&mut self, rank: usize, mut budget: i64) -> Vec<i64> {
        let mut shape = vec![0; rank];
        for axis in self.permutation(rank) {
            shape[axis as usize] = self.size(budget);
            budget /= shape[axis as usize].max(1);
        }
        shape
    }

    pub fn element(&mut self) -> Type {
        let (f32, i32) = (Type::F32, Type::I32);
        let [u8, u32] = [8, 32].map(Type::unsigned);
        self.choose(&[
            f32,
            f32,
            f32,
            f32,
            f32,
            i32,
            i32,
            Type::F64,
            Type::I1,
            Type::I64,
            u32,
            Type::I8,
            u8,
            Type::I16,
            f16(),
            bf16(),
        ])
    }
}

/// Operands.
impl Generator<'_> {
    /// A value in scope that passes `test`, most often a recent one.
    pub fn find(&mut self, need: Need, test: impl Fn(&Value) -> bool) -> Option<Value> {
        let is_tame = |x: &&Value| x.facts.bound <= 4096.0 && x.facts.error <= 0.02;
        let fits = |x: &&Value| test(x) && (need == Need::Nothing || x.facts.error == 0.0);
        let found: Vec<Value> =
            self.pool.iter().rev().filter(is_tame).filter(fits).copied().collect();
        let chosen =
            *found.get(self.choose(&[0, 0, 0, 0, 0, 1, 1, 2, 3, 5]) % found.len().max(1))?;
        // A value that is left unmarked becomes a result as well.
        if !self.one_in(8) {
            self.used.insert(chosen.id);
        }
        Some(chosen)
    }

    /// Any value of at least this rank.
    pub fn any(&mut self, need: Need, least_rank: usize) -> Value {
        let found =
            if self.one_in(8) { None } else { self.find(need, |x| x.ty.rank() >= least_rank) };
        found.unwrap_or_else(|| {
            let rank = self.choose(&[1, 2, 2, 2, 3, 3, 4, 0]).max(least_rank);
            let ty = Type::sized(&self.extents(rank, self.budget), self.element());
            self.argument(ty)
        })
    }

    /// A value of type `ty`: one that is in scope, one made to fit, a constant or an argument.
    pub fn like(&mut self, need: Need, ty: Type) -> Value {
        let found = match self.below(8) {
            0 => None,
            1..=4 => self.find(need, |x| x.ty == ty),
            5 => return self.literal(ty),
            _ => self.find(Need::Exact, |_| true).and_then(|x| layout::adapt(self, x, ty)),
        };
        found.unwrap_or_else(|| self.argument(ty))
    }

    pub fn argument(&mut self, ty: Type) -> Value {
        if self.has_reals {
            return reals::argument(self, ty);
        }
        let mut data = self.data(ty);
        self.checked_argument(ty, 4.0, |ty, _| data(ty)).unwrap_or_else(|| self.pattern(ty))
    }

    /// An argument that is the same in every run.
    pub fn argument_of(&mut self, data: Dense, bound: f64) -> Value {
        self.argument_in_runs(data.ty(), bound, |_, _| data.clone())
    }

    pub fn add_argument(&mut self, ty: Type, tensors: Vec<Tensor>, bound: f64) -> Value {
        let id = self.builder.add_argument(self.entry, ty);
        self.arguments.push((id, tensors));
        self.value(id, Facts { bound, error: 0.0 })
    }

    pub fn splat(&mut self, ty: Type, value: f64) -> Value {
        let facts = Facts { bound: value.abs(), error: 0.0 };
        if ty.is_open() {
            let scalar = self.splat(Type::tensor(&[], ty.element()), value);
            return self.emit(BroadcastInDim::state(scalar.id, &[], ty), facts);
        }
        self.emit(Constant::state(&Dense::splat(ty, value).into()), facts)
    }

    fn literal(&mut self, ty: Type) -> Value {
        if ty.is_open() || count(ty) > 64 || self.one_in(2) {
            let value = self.choose(&[1.0, 0.0, 2.0, -1.0, 3.0]);
            return self.splat(ty, value);
        }
        let data = self.data(ty)(ty).into();
        self.emit(Constant::state(&data), Facts { bound: 4.0, error: 0.0 })
    }

    /// Elements from -4 to 4, and now and then NaN, an infinity, or among integers any bits at all.
    fn data(&mut self, ty: Type) -> impl FnMut(Type) -> Dense + use<> {
        let (mut random, format) =
            (Random(self.below(1 << 16) as u64), ty.element().float_format());
        // A few in each tensor, so that not every sum is NaN.
        let rarity =
            (self.has_specials && self.one_in(2)).then(|| (self.count(ty) as u64 / 3).max(5));
        let mut element = move |_| match (format, random.below(9) as i64 - 4) {
            (Some(format), small) if rarity.is_some_and(|rarity| random.below(rarity) == 0) => {
                format
                    .encode([f64::NAN, f64::INFINITY, f64::NEG_INFINITY][(small + 4) as usize % 3])
            }
            (Some(format), small) => format.encode(small as f64),
            (None, _) if random.below(8) == 0 => random.below(u64::MAX),
            (None, small) => small as u64,
        };
        move |ty| Dense::from_bits(ty, (0..count(ty)).map(&mut element))
    }
}

/// Building.
impl Generator<'_> {
    pub fn value(&self, id: ValueId, facts: Facts) -> Value {
        let ty = self.builder.ty(id);
        Value { id, ty, facts: if ty.element().is_float() { facts } else { Facts::default() } }
    }

    pub fn emit(&mut self, state: OpState, facts: Facts) -> Value {
        self.emit_all(state, &[facts])[0]
    }

    pub fn emit_all(&mut self, state: OpState, facts: &[Facts]) -> Vec<Value> {
        let op = self.builder.try_create(state).unwrap_or_else(|error| panic!("{error}"));
        self.builder
            .results(op)
            .iter()
            .zip(facts)
            .map(|(&id, &facts)| self.value(id, facts))
            .collect()
    }

    /// A region that yields what `fill` returns. Values that it adds to the pool end with it.
    pub fn region(
        &mut self,
        types: &[Type],
        fill: impl FnOnce(&mut Self, &[ValueId]) -> Vec<ValueId>,
    ) -> RegionId {
        let (region, block) = self.builder.open_region(types);
        let (outer, in_scope) =
            (std::mem::replace(&mut self.builder.block, block), self.pool.len());
        let symbols = self.symbols.local.len();
        let yielded = fill(self, &self.builder.arguments(block));
        stablehlo::Return::build(&mut self.builder, &yielded);
        self.builder.block = outer;
        self.pool.truncate(in_scope);
        self.symbols.local.truncate(symbols);
        region
    }

    /// Runs the next list of steps that the current step holds.
    pub fn run_body(&mut self) {
        let (step, (draws, bodies)) = (std::mem::take(&mut self.step), self.taken);
        if let Some(body) = step.bodies.get(bodies) {
            self.run(body);
        }
        (self.step, self.taken) = (step, (draws, bodies + 1));
    }

    pub fn run(&mut self, steps: &[Step]) {
        for step in steps {
            (self.step, self.taken) = (step.clone(), (0, 0));
            let family = self.choose(if self.has_reals { reals::FAMILIES } else { FAMILIES });
            let family = if self.is_open && self.one_in(10) {
                self.choose(&[sizes::STEPS, control::GROWING])
            } else {
                family
            };
            for value in self.choose(family)(self) {
                let is_short = value.extents().iter().all(|size| size.weight() <= HEAVIEST_SIZE);
                if is_short && self.count(value.ty) <= 4 * self.budget && value.ty.rank() <= 5 {
                    self.pool.push(value);
                }
            }
        }
    }
}
