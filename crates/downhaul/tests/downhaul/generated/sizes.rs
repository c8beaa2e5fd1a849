//! Open sizes: the symbols of a program, the values that each run gives them, and arguments that
//! have such sizes. A program is valid in each of its runs, whatever its data.

use std::collections::HashMap;

use downhaul_dialects::downhaul::{Expect, Measure, Pin, Relation, SizeValues, Stretch};
use downhaul_dialects::stablehlo::*;
use downhaul_dialects::tensor::Cast;
use downhaul_ir::{Dense, Extent, Extents, Type, ValueId};

use super::elementwise::{binary, compare_with, convert};
use super::generator::{Generator, Need, SIZES, Steps};
use super::layout::prefix;
use super::recipe::Random;
use super::reductions::reduce;
use super::value::{Facts, Value};

/// How many sets of inputs a program with open sizes is run on.
pub const RUNS: usize = 4;

pub const STEPS: Steps = &[compress, compress, size_as_data];

/// The least and the greatest value in each run.
type Ranges = [[i64; 2]; RUNS];

#[derive(Default)]
pub struct Symbols {
    ranges: HashMap<&'static str, Ranges>,
    /// Those that arguments bind, each with an argument that has no other purpose.
    pub of_arguments: Vec<(Extent, ValueId)>,
    /// Those that were measured or pinned, and are in scope.
    pub local: Vec<Extent>,
}

impl Symbols {
    /// What `extent` may be in one run. The extents here are extreme where their symbols are.
    fn range(&self, extent: Extent, run: usize) -> [i64; 2] {
        let is_uncertain = |name: &&str| self.ranges[name][run][0] < self.ranges[name][run][1];
        let uncertain = Vec::from_iter(extent.symbols().iter().copied().filter(is_uncertain));
        let corners = (0..1usize << uncertain.len()).map(|corner| {
            let end = |name| {
                uncertain.iter().position(|&own| own == name).map_or(0, |bit| corner >> bit & 1)
            };
            extent.evaluate(&|name| Some(self.ranges[name][run][end(name)])).unwrap()
        });
        corners.fold([i64::MAX, i64::MIN], |[least, most], size| [least.min(size), most.max(size)])
    }

    /// Its value in each run, unless that depends on data.
    fn values(&self, extent: Extent) -> Option<[i64; RUNS]> {
        let is_certain = |name: &&str| self.ranges[name].iter().all(|range| range[0] == range[1]);
        extent
            .symbols()
            .iter()
            .all(is_certain)
            .then(|| std::array::from_fn(|run| self.range(extent, run)[0]))
    }

    fn add(&mut self, ranges: Ranges) -> Extent {
        let symbol = Extent::symbol(&format!("n{}", self.ranges.len()));
        self.ranges.insert(symbol.as_symbol().unwrap(), ranges);
        symbol
    }
}

/// Sizes.
impl Generator<'_> {
    pub fn most(&self, extent: Extent) -> i64 {
        (0..RUNS).map(|run| self.symbols.range(extent, run)[1]).max().unwrap()
    }

    /// A number that `extent` is surely not below.
    pub fn least(&self, extent: Extent) -> i64 {
        self.symbols.values(extent).map_or(0, |values| values.into_iter().min().unwrap())
    }

    /// About the most elements that a tensor with these sizes has.
    pub fn product(&self, sizes: impl IntoIterator<Item = Extent>) -> i64 {
        sizes.into_iter().map(|size| self.most(size)).fold(1, i64::saturating_mul)
    }

    pub fn count(&self, ty: Type) -> i64 {
        self.product(ty.extents().iter().copied())
    }

    /// Like [`Self::size`], and in an open program most often a symbol.
    pub fn extent(&mut self, most: i64) -> Extent {
        let size = self.size(most);
        self.or_open(size, most)
    }

    /// `size`, or a symbol that is at most `most`: an old one, or one that is `size` in the first run.
    pub fn or_open(&mut self, size: i64, most: i64) -> Extent {
        let kind = if self.is_open { self.below(8) } else { 0 };
        if kind < 3 {
            return size.into();
        }
        let known =
            self.symbols.of_arguments.iter().map(|bound| bound.0).chain(self.symbols.local.clone());
        let known = Vec::from_iter(known.filter(|&symbol| self.most(symbol) <= most));
        if kind == 4 && !known.is_empty() {
            return self.choose(&known);
        }
        let mut random = Random(self.below(1 << 16) as u64);
        let options = &SIZES[..SIZES.partition_point(|&size| size <= most).max(1)];
        let mut values = [(); RUNS].map(|()| options[random.below(options.len() as u64) as usize]);
        values[0] = size;
        for (value, special) in values[2..].iter_mut().zip([1, 0]) {
            *value = [special, *value][random.below(2) as usize];
        }
        if kind < 7 {
            return self.argument_symbol(values);
        }
        let scalar = Type::tensor(&[], Type::I64);
        let size =
            self.argument_in_runs(scalar, 0.0, |_, run| Dense::from_ints(scalar, [values[run]]));
        self.measure(size, values.map(|value| [value; 2]))
    }

    /// Like [`Self::shape`].
    pub fn extents(&mut self, rank: usize, mut budget: i64) -> Vec<Extent> {
        let mut shape = vec![Extent::ZERO; rank];
        for axis in self.permutation(rank) {
            shape[axis as usize] = self.extent(budget);
            budget /= self.most(shape[axis as usize]).max(1);
        }
        shape
    }

    fn argument_symbol(&mut self, values: [i64; RUNS]) -> Extent {
        let symbol = self.symbols.add(values.map(|value| [value; 2]));
        let empty = Type::sized(&[symbol, Extent::ZERO], Type::I8);
        let carrier = self.argument_in_runs(empty, 0.0, |ty, _| Dense::from_bits(ty, []));
        self.symbols.of_arguments.push((symbol, carrier.id));
        symbol
    }

    fn measure(&mut self, size: Value, ranges: Ranges) -> Extent {
        let symbol = self.symbols.add(ranges);
        Measure::build(&mut self.builder, size.id, symbol, "a size");
        self.symbols.local.push(symbol);
        symbol
    }
}

/// Values.
impl Generator<'_> {
    /// An argument whose open sizes are all symbols of arguments, with its data for each run.
    pub fn argument_in_runs(
        &mut self,
        ty: Type,
        bound: f64,
        mut data: impl FnMut(Type, usize) -> Dense,
    ) -> Value {
        let in_run = |run| {
            let fixed = ty.map_extents(&mut |extent| self.symbols.range(extent, run)[0].into());
            data(fixed, run).to_tensor().unwrap()
        };
        let tensors = (0..if self.is_open { RUNS } else { 1 }).map(in_run).collect();
        self.add_argument(ty, tensors, bound)
    }

    /// A value from an argument, whose sizes a run finds to be those of `ty`, or to stretch to them.
    /// `None` if they depend on data.
    pub fn checked_argument(
        &mut self,
        ty: Type,
        bound: f64,
        data: impl FnMut(Type, usize) -> Dense,
    ) -> Option<Value> {
        let values: Vec<_> =
            ty.extents().iter().map(|&size| self.symbols.values(size)).collect::<Option<_>>()?;
        let (mut own, stretches) = (Extents::of(ty.extents()), self.is_open && self.one_in(6));
        for (size, mut values) in own.iter_mut().zip(values) {
            let is_bound = self.symbols.of_arguments.iter().any(|bound| bound.0 == *size);
            if (is_bound || !size.is_open())
                && !(self.is_open && self.one_in(if stretches { 2 } else { 16 }))
            {
                continue;
            }
            if stretches {
                let ones = self.below(1 << RUNS);
                (0..RUNS).filter(|run| ones >> run & 1 == 1).for_each(|run| values[run] = 1);
            }
            let wanted = std::mem::replace(size, self.argument_symbol(values));
            if !stretches {
                Expect::build(&mut self.builder, *size, Relation::Equal, wanted, "{0} is not {1}");
            }
        }
        let x = self.argument_in_runs(Type::sized(&own, ty.element()), bound, data);
        Some(match x.ty == ty {
            true => x,
            false if stretches => self.emit(Stretch::state(x.id, ty), x.facts),
            false => prefix(self, x, ty.extents()),
        })
    }

    /// Elements from -4 to 4 that follow from their positions.
    pub fn pattern(&mut self, ty: Type) -> Value {
        let (integers, facts) = (ty.with_element(Type::I32), Facts { bound: 4.0, error: 0.0 });
        let first = self.below(9) as f64;
        let mut sum = self.splat(integers, first);
        for axis in 0..ty.rank() as i64 {
            let (places, step) = (
                self.emit(Iota::state(axis, integers), facts),
                self.splat(integers, 1.0 + 3.0 * axis as f64),
            );
            let steps = binary(self, Multiply::DEF, places, step);
            sum = binary(self, Add::DEF, sum, steps);
        }
        let [period, middle] = [9.0, 4.0].map(|value| self.splat(integers, value));
        let rest = binary(self, Remainder::DEF, sum, period);
        let small = binary(self, Subtract::DEF, rest, middle);
        self.emit(Convert::state(small.id, ty), facts)
    }

    /// `x` under a type that has a `?` for some sizes.
    pub fn loosen(&mut self, x: Value, ty: Type) -> ValueId {
        if x.ty == ty { x.id } else { Cast::build(&mut self.builder, x.id, ty) }
    }

    /// `x` with a symbol for each `?`, which is at most the size in `most`.
    pub fn pin(&mut self, x: Value, most: &[i64]) -> Value {
        if x.ty.is_sized() {
            return x;
        }
        let mut sizes = Extents::of(x.extents());
        for (size, &most) in sizes.iter_mut().zip(most).filter(|pair| *pair.0 == Extent::UNKNOWN) {
            *size = self.symbols.add([[0, most]; RUNS]);
            self.symbols.local.push(*size);
        }
        self.emit(Pin::state(x.id, Type::sized(&sizes, x.element())), x.facts)
    }
}

/// As many rows of a value as a comparison along them finds, which is how `NonZero` works.
fn compress(g: &mut Generator) -> Vec<Value> {
    let x = g.any(Need::Nothing, 1);
    let axis = g.below(x.ty.rank());
    let keys = g.like(Need::Exact, Type::sized(&[x.extents()[axis]], Type::I32));
    let kept = compare_with(g, keys);
    let kept = convert(g, kept, Type::I64);
    let count = reduce(g, Add::DEF, kept, &[0]);
    let mut sizes = x.extents().to_vec();
    let ranges = std::array::from_fn(|run| [0, g.symbols.range(sizes[axis], run)[1]]);
    sizes[axis] = g.measure(count, ranges);
    vec![prefix(g, x, &sizes)]
}

fn size_as_data(g: &mut Generator) -> Vec<Value> {
    let x = g.any(Need::Nothing, 1);
    let (size, element) = (g.choose(x.extents()), g.choose(&[Type::I64, Type::I32]));
    let number = g.emit(
        SizeValues::state(Extents::of(&[size]), Type::tensor(&[], element)),
        Facts::default(),
    );
    let spread =
        g.emit(BroadcastInDim::state(number.id, &[], x.ty.with_element(element)), number.facts);
    let spread = convert(g, spread, x.element());
    vec![binary(g, Maximum::DEF, x, spread), number]
}
