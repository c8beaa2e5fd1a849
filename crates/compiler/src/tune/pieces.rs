//! Adds up values that are zero but for one small piece, such as the gradients of slices, by
//! updating one tensor in place. Written out, `n` of them would take `n` times its time and memory.
//!
//! Every element meets its terms in the program's order and grouping, so no bit changes.

use downhaul_builder::expr::{Expr, Operand, ids, with_exprs};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Extents, Type, Value, ValueId, Values};
use foldhash::{HashMap, HashSet};

use crate::analysis::constants::{int_of, number_of};
use crate::cost::{self, elements};
use crate::rules::{self, Matcher, Survey};

/// A value amid zeros.
struct Piece {
    source: ValueId,
    /// The zeros between its elements along each axis, and its sizes with those.
    gaps: Vec<i64>,
    sizes: Vec<i64>,
    starts: Starts,
}

enum Starts {
    Known(Vec<i64>),
    Computed(Values),
}

/// What is added to a running sum next.
enum Addend {
    Piece(Piece),
    Whole(ValueId),
    /// Pieces that may overlap, and so must be added to each other first.
    Group(Vec<Addend>),
}

/// What a tree of additions holds.
#[derive(Clone, Copy, Default)]
struct Leaves {
    pieces: usize,
    has_others: bool,
}

struct Sums<'a, 'm> {
    survey: &'a Survey<'m>,
    /// For each addition that has a piece beneath it.
    leaves: HashMap<ValueId, Leaves>,
    /// The additions that are part of a later one's addends.
    absorbed: HashSet<ValueId>,
}

pub fn add_in_place(survey: &Survey<'_>) -> Option<Matcher> {
    let mut sums = Sums { survey, leaves: HashMap::default(), absorbed: HashSet::default() };
    let mut roots = Vec::new();
    for op in survey.ops.iter().filter_map(|op| op.get::<hlo::Add>()) {
        let [lhs, rhs] = [op.lhs(), op.rhs()].map(|operand| sums.leaves_of(operand));
        let pieces = lhs.pieces + rhs.pieces;
        if pieces > 0 {
            let has_others = lhs.has_others || rhs.has_others;
            sums.leaves.insert(op.result().id, Leaves { pieces, has_others });
            roots.push(op);
        }
    }
    let mut planned = HashMap::default();
    for root in roots.into_iter().rev() {
        if sums.absorbed.contains(&root.result().id) {
            continue;
        }
        let (addends, ty) = (sums.addends(root), root.result().ty());
        let sizes =
            Vec::from_iter(pieces(&addends).iter().map(|piece| piece.sizes.iter().product()));
        if cost::pieces::pays_in_place(ty, &sizes, &survey.target) {
            planned.extend(rewrite(addends, ty).map(|rewrite| (root.id, rewrite)));
        }
    }
    rules::planned(planned)
}

impl<'m> Sums<'_, 'm> {
    /// The addition that gives `value`, if nothing but one more addition needs its result.
    fn inner(&self, value: Value<'m>) -> Option<hlo::Add<'m>> {
        let (op, user) = (value.producer::<hlo::Add>()?, self.survey.uses.only_user(value)?);
        (self.leaves.contains_key(&value.id) && user.block() == op.block()).then_some(op)
    }

    fn leaves_of(&self, value: Value<'m>) -> Leaves {
        match Piece::of(value) {
            Some(_) => Leaves { pieces: 1, has_others: false },
            None if self.inner(value).is_some() => self.leaves[&value.id],
            None => Leaves { pieces: 0, has_others: true },
        }
    }

    /// The running sum follows the operands with more pieces, so groups nest at most `log n` deep.
    fn addends(&mut self, root: hlo::Add<'m>) -> Vec<Addend> {
        let (mut addends, mut next) = (Vec::new(), Some(root));
        while let Some(op) = next {
            self.absorbed.insert(op.result().id);
            let mut operands = [op.rhs(), op.lhs()];
            operands.sort_by_key(|&operand| self.leaves_of(operand).pieces);
            let [lighter, heavier] = operands;
            match self.inner(lighter).filter(|_| !self.leaves_of(lighter).has_others) {
                Some(group) => match self.addends(group) {
                    members if are_apart(&members) => addends.extend(members),
                    members => addends.push(Addend::Group(members)),
                },
                None => addends.push(Addend::of(lighter)),
            }
            next = self.inner(heavier);
            addends.extend(next.is_none().then(|| Addend::of(heavier)));
        }
        addends.reverse();
        addends
    }
}

impl Addend {
    fn of(value: Value<'_>) -> Self {
        Piece::of(value).map_or(Self::Whole(value.id), Self::Piece)
    }
}

impl Piece {
    fn of(value: Value<'_>) -> Option<Self> {
        value.ty().is_static().then_some(())?;
        let is_zero = |filler| number_of(filler).is_some_and(|number| number.to_bits() == 0);
        let piece = if let Some(op) = value.producer::<hlo::Pad>() {
            let (low, high) =
                (Extents::known(&op.edge_padding_low())?, Extents::known(&op.edge_padding_high())?);
            if !is_zero(op.padding_value()) || low.iter().chain(&high).any(|&amount| amount < 0) {
                return None;
            }
            let sizes = (0..low.len()).map(|axis| value.shape()[axis] - low[axis] - high[axis]);
            let (source, gaps) = (op.operand().id, op.interior_padding().to_vec());
            Self { source, gaps, sizes: sizes.collect(), starts: Starts::Known(low.to_vec()) }
        } else {
            let op = value
                .producer::<hlo::DynamicUpdateSlice>()
                .filter(|op| is_zero(op.operand()) && op.update().ty().is_static())?;
            let sizes = op.update().shape().to_vec();
            let known = op.start_indices().iter().enumerate().map(|(axis, start)| {
                let fits = |start: &i64| (0..=value.shape()[axis] - sizes[axis]).contains(start);
                int_of(start).filter(fits)
            });
            let computed = || Starts::Computed(op.start_indices().to_ids());
            let starts = known.collect::<Option<_>>().map_or_else(computed, Starts::Known);
            Self { source: op.update().id, gaps: vec![0; sizes.len()], sizes, starts }
        };
        (1..=elements(value.ty()) / 2).contains(&piece.sizes.iter().product()).then_some(piece)
    }

    /// Where it starts and ends along an axis, if that is known.
    fn span(&self, axis: usize) -> Option<(i64, i64)> {
        let Starts::Known(starts) = &self.starts else { return None };
        Some((starts[axis], starts[axis] + self.sizes[axis]))
    }

    fn starts<'t>(&self, like: Expr<'t>) -> Vec<Expr<'t>> {
        match &self.starts {
            Starts::Known(starts) => {
                Vec::from_iter(starts.iter().map(|&start| like.full(&[], Type::I64, start as f64)))
            }
            Starts::Computed(starts) => like.siblings(starts),
        }
    }

    fn contents<'t>(&self, like: Expr<'t>) -> Expr<'t> {
        let (zero, edges) = (like.full(&[], like.element(), 0.0).id, vec![0; self.gaps.len()]);
        like.build(|b| {
            hlo::Pad::build(
                b,
                self.source,
                zero,
                Extents::of(&edges),
                Extents::of(&edges),
                &self.gaps,
            )
        })
    }

    /// The elements of `whole` in this piece's place.
    fn read<'t>(&self, whole: Expr<'t>) -> Expr<'t> {
        let starts = ids(&self.starts(whole));
        whole.build(|b| hlo::DynamicSlice::build(b, whole.id, &starts, Extents::of(&self.sizes)))
    }

    fn write<'t>(&self, whole: Expr<'t>, elements: Expr<'t>) -> Expr<'t> {
        let starts = ids(&self.starts(whole));
        whole.build(|b| hlo::DynamicUpdateSlice::build(b, whole.id, elements.id, &starts))
    }
}

fn pieces(addends: &[Addend]) -> Vec<&Piece> {
    let within = addends.iter().flat_map(|addend| match addend {
        Addend::Piece(piece) => vec![piece],
        Addend::Whole(_) => Vec::new(),
        Addend::Group(members) => pieces(members),
    });
    within.collect()
}

/// The spans of all pieces along each axis, sorted, without those that are not known.
fn spans(pieces: &[&Piece]) -> impl Iterator<Item = Vec<(i64, i64)>> {
    (0..pieces[0].sizes.len()).map(|axis| {
        let mut spans = Vec::from_iter(pieces.iter().filter_map(|piece| piece.span(axis)));
        spans.sort_unstable();
        spans
    })
}

/// Whether these are all pieces, and known not to overlap.
fn are_apart(addends: &[Addend]) -> bool {
    let follow = |spans: Vec<(i64, i64)>| {
        spans.len() == addends.len() && spans.windows(2).all(|pair| pair[0].1 <= pair[1].0)
    };
    addends.iter().all(|addend| matches!(addend, Addend::Piece(_)))
        && spans(&pieces(addends)).any(follow)
}

fn rewrite(addends: Vec<Addend>, ty: Type) -> Option<Rewrite> {
    Rewrite::with_all(move |b| {
        with_exprs(b, &[pieces(&addends)[0].source], |operands| {
            let (zeros, all) =
                (operands[0].full(ty.extents(), ty.element(), 0.0), pieces(&addends));
            vec![if are_apart(&addends) {
                // The zeros of the other pieces turn a negative zero into a positive one.
                all.iter().fold(zeros, |sum, piece| piece.write(sum, piece.contents(sum) + 0.0))
            } else {
                add(background(zeros, &all), &addends, &mut Vec::new())
            }]
        })
    })
}

/// `spare` holds tensors of negative zeros, which leave as it is whatever is added to them. A group
/// borrows one, and clears just the places of its pieces again.
fn add<'t>(sum: Expr<'t>, addends: &[Addend], spare: &mut Vec<Expr<'t>>) -> Expr<'t> {
    addends.iter().fold(sum, |mut sum, addend| match addend {
        Addend::Piece(piece) => piece.write(sum, piece.read(sum) + piece.contents(sum)),
        Addend::Whole(value) => sum + sum.sibling(*value),
        Addend::Group(members) => {
            let blank = spare.pop().unwrap_or_else(|| (-0.0).like(sum));
            let mut group = add(blank, members, spare);
            for piece in pieces(members) {
                let part = piece.read(group);
                sum = piece.write(sum, piece.read(sum) + part);
                group = piece.write(group, (-0.0).like(part));
            }
            spare.push(group);
            sum
        }
    })
}

/// The sum of the zeros around the pieces. Where all of them overlap there is no such zero, and so
/// nothing that would turn a negative zero into a positive one.
fn background<'t>(zeros: Expr<'t>, pieces: &[&Piece]) -> Expr<'t> {
    let misses = |spans: Vec<(i64, i64)>| {
        spans.last().is_some_and(|last| spans.iter().any(|span| span.1 <= last.0))
    };
    if !zeros.element().is_float() || spans(pieces).any(misses) {
        return zeros;
    }
    let within_all = zeros.ty().shape().iter().enumerate().map(|(axis, &length)| {
        let spans = pieces.iter().map(|piece| {
            let given = piece.starts(zeros)[axis];
            let (start, last) = (given.to(Type::I64), length - piece.sizes[axis]);
            let below = if given.element().is_unsigned() { last } else { 0 };
            let start = start.min(last).except(start.lt(0), below);
            (start, start + piece.sizes[axis])
        });
        let shared = spans.reduce(|all, span| (all.0.max(span.0), all.1.min(span.1)));
        let (start, end) = shared.expect("there are pieces");
        let position = zeros.positions(axis);
        position.ge(start.spread(zeros.extents())) & position.lt(end.spread(zeros.extents()))
    });
    zeros.except(within_all.reduce(|all, one| all & one).expect("a piece has an axis"), -0.0)
}
