//! Ops that combine lanes: reductions, running totals and sums of products.

use downhaul_ir::affine::AffineMap;
use downhaul_ir::attr::{ArrayOf, AttrKind, Bool, I64, I64s};
use downhaul_ir::decl::{Directive, one};
use downhaul_ir::text::{Draft, Parsed, Parser};
use downhaul_ir::{Attr, Check, OpDef, Shape, Type, TypeRule, enum_attr, op, require};
use smallvec::smallvec;

use super::{Maskable, ROW, VECTOR};
use crate::arith::FastMath;
use crate::arith::rules::{has_type, is_signless};
use crate::fields::in_angles;
use crate::linalg::traits;

pub(super) const SUMS: &[&OpDef] =
    &[Reduction::DEF, MultiReduction::DEF, Scan::DEF, Contract::DEF, OuterProduct::DEF];

const KIND: &str = "The kind applies to the element type.";

enum_attr! {
    /// How a reduction combines two elements.
    pub enum CombiningKind("#vector.kind<", ">") {
        Add = "add", Mul = "mul", MinUI = "minui", MinSI = "minsi", MinNumF = "minnumf",
        MaxUI = "maxui", MaxSI = "maxsi", MaxNumF = "maxnumf", And = "and", Or = "or", Xor = "xor",
        MinimumF = "minimumf", MaximumF = "maximumf",
    }
}

enum_attr! {
    pub enum Iteration("#vector.iterator_type<", ">") { Parallel = "parallel", Reduction = "reduction" }
}

op! {
    /// Combines `acc` and all lanes into one scalar. Floats are added or multiplied in order,
    /// unless `fastmath` allows reassociation.
    "vector.reduction" Reduction(vector: VECTOR, acc: TypeRule::ANY?) {
        kind: CombiningKind,
        fastmath: FastMath = FastMath::NONE,
    } -> (result: TypeRule::ANY)
    traits(PURE)
    implements(Maskable(|op| op.operand(0).shape().into()))
    syntax "$SHORT_KIND, $vector$(, $acc)? $(fastmath$fastmath)? $attrs : $type(vector) into $type(result)"
    infer(|op| one(op.vector().ty().element()))
    requires {
        rank "The vector has at most one dimension." => |op| {
            require!(op.vector().rank() <= 1, "it is {}", op.vector().ty())
        },
        kind KIND => |op| op.kind().check(op.vector().ty()),
    }
    ensures {
        element "The accumulator and the result have the element type." => |op| {
            let mut scalars = op.acc().into_iter().chain([op.result()]);
            scalars.try_for_each(|scalar| has_type(scalar, op.vector().ty().element()))
        },
    }

    /// Combines `acc` with the lanes along some dimensions.
    "vector.multi_reduction" MultiReduction(source: VECTOR, acc: TypeRule::ANY) {
        kind: CombiningKind,
        reduction_dims: I64s,
    } -> (result: TypeRule::ANY)
    traits(PURE)
    implements(Maskable(|op| op.operand(0).shape().into()))
    syntax "$SHORT_KIND, $source, $acc $attrs $reduction_dims : $type(source) to $type(acc, result)"
    infer(|op| one(op.acc().ty()))
    requires { kind KIND => |op| op.kind().check(op.source().ty()), }
    ensures {
        result "The accumulator and the result have the source's other dimensions." => |op| {
            let ty = without(op.source().ty(), op.reduction_dims())?;
            let ty = if ty.rank() == 0 { ty.element() } else { ty };
            has_type(op.acc(), ty).and(has_type(op.result(), ty))
        },
    }

    /// The running totals along one dimension, and the last of them. An exclusive scan starts from
    /// `initial_value`.
    "vector.scan" Scan(source: VECTOR, initial_value: VECTOR) {
        kind: CombiningKind,
        reduction_dim: I64,
        inclusive: Bool,
    } -> (dest: VECTOR, accumulated_value: VECTOR)
    traits(PURE)
    syntax "$SHORT_KIND, $source, $initial_value $attrs : $type(source, dest), $type(initial_value, accumulated_value)"
    infer(|op| Ok(smallvec![op.source().ty(), op.initial_value().ty()]))
    requires { kind KIND => |op| op.kind().check(op.source().ty()), }
    ensures {
        results "The totals have the source's type, and the other values its other dimensions." => |op| {
            let rest = without(op.source().ty(), &[op.reduction_dim()])?;
            has_type(op.initial_value(), rest).and(has_type(op.accumulated_value(), rest))?;
            has_type(op.dest(), op.source().ty())
        },
    }

    /// Combines `acc` with the products of `lhs` and `rhs`. The maps say which element of each
    /// belongs to a point of the iteration. Narrower operands are widened first, with their signs.
    "vector.contract" Contract(lhs: VECTOR, rhs: VECTOR, acc: TypeRule::ANY) {
        indexing_maps: ArrayOf<AffineMap>,
        iterator_types: ArrayOf<Iteration>,
        kind: CombiningKind = CombiningKind::Add,
    } -> (result: TypeRule::ANY)
    traits(PURE)
    implements(Maskable(|op| op.get().and_then(|op: Contract| op.space().ok()).unwrap_or_default()))
    syntax "$TRAITS $lhs, $rhs, $acc $attrs : $type(lhs), $type(rhs) into $type(acc, result)"
    infer(|op| one(op.acc().ty()))
    requires {
        maps "Each map picks its operand's dimensions, whose sizes agree. There is a reduction, and \
            just the other dimensions are the accumulator's." => |op| op.space().map(drop),
        elements "The operands have one element type, and integers are signless." => |op| {
            let element = op.lhs().ty().element();
            has_type(op.rhs(), op.rhs().ty().with_element(element))?;
            require!(!element.is_integer() || is_signless(element), "they hold {element}")
        },
        kind KIND => |op| op.kind().check(op.acc().ty()),
    }
    ensures { result "The result has the type of `acc`." => |op| has_type(op.result(), op.acc().ty()), }

    /// Each lane of `lhs` times each lane of `rhs`, or times a scalar, combined with any `acc`.
    "vector.outerproduct" OuterProduct(lhs: ROW, rhs: TypeRule::ANY, acc: VECTOR?) {
        kind: CombiningKind = CombiningKind::Add,
    } -> (result: VECTOR)
    traits(PURE)
    implements(Maskable(|op| op.result(0).shape().into()))
    syntax "$lhs, $rhs$(, $acc)? $attrs : $type(lhs), $type(rhs)"
    infer(|op| one(op.product()))
    requires {
        operands "`rhs` is a row or a scalar of the elements of `lhs`." => |op| {
            let (lhs, rhs) = (op.lhs().ty(), op.rhs().ty());
            require!(rhs == lhs.element() || (ROW.accepts)(rhs) && rhs.element() == lhs.element(), "it is {rhs}")
        },
        kind KIND => |op| op.kind().check(op.lhs().ty()),
    }
    ensures {
        result "The accumulator and the result have a dimension for each vector operand." => |op| {
            op.acc().into_iter().chain([op.result()]).try_for_each(|it| has_type(it, op.product()))
        },
    }
}

impl CombiningKind {
    fn check(self, combined: Type) -> Check {
        let element = combined.element();
        let is_integer = element.is_integer() || element == Type::INDEX;
        let applies = match self {
            Self::Add | Self::Mul => is_integer || element.is_float(),
            Self::MinNumF | Self::MaxNumF | Self::MinimumF | Self::MaximumF => element.is_float(),
            _ => is_integer,
        };
        require!(applies, "`{}` cannot combine {element}", self.keyword())
    }
}

impl Contract<'_> {
    /// The dimensions of the iteration that each operand's are.
    pub fn axes(self) -> Option<[Vec<usize>; 3]> {
        let maps = self.indexing_maps().iter().filter_map(AffineMap::read);
        let picked =
            maps.map(|map| map.picked().filter(|_| map.dims == self.iterator_types().len()));
        picked.collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    /// The size of each dimension of the iteration.
    pub fn space(self) -> Result<Shape, String> {
        let axes =
            self.axes().ok_or("there are not three maps that pick dimensions of the iteration")?;
        let mut space = Shape::from_elem(0, self.iterator_types().len());
        for (axes, operand) in axes.iter().zip(self.operands()) {
            let is_shaped = operand.ty().is_vector() || operand.ty() == operand.ty().element();
            require!(
                is_shaped && axes.len() == operand.rank(),
                "a map has {} results for {}",
                axes.len(),
                operand.ty()
            )?;
            for (&axis, &size) in axes.iter().zip(operand.shape()) {
                let known = std::mem::replace(&mut space[axis], size);
                require!(known == 0 || known == size, "d{axis} is both {known} and {size}")?;
            }
        }
        let is_in = |operand: usize, axis| axes[operand].contains(&axis);
        for (axis, kind) in self.iterator_types().iter().enumerate() {
            require!(is_in(0, axis) || is_in(1, axis), "d{axis} belongs to neither factor")?;
            let is_summed = Iteration::read(kind) == Some(Iteration::Reduction);
            require!(
                is_summed != is_in(2, axis),
                "the accumulator does not suit the kind of d{axis}"
            )?;
        }
        let is_contracted = |axis| is_in(0, axis) && is_in(1, axis) && !is_in(2, axis);
        require!((0..space.len()).any(is_contracted), "the factors share no reduction")
            .map(|()| space)
    }
}

impl OuterProduct<'_> {
    fn product(self) -> Type {
        Type::vector(&[self.lhs().shape(), self.rhs().shape()].concat(), self.lhs().ty().element())
    }
}

fn without(vector: Type, axes: &[i64]) -> Result<Type, String> {
    let kept = vector.shape().iter().zip(0..).filter(|(_, axis)| !axes.contains(axis));
    let shape: Shape = kept.map(|(&size, _)| size).collect();
    require!(
        shape.len() + axes.len() == vector.rank(),
        "{axes:?} are not distinct dimensions of {vector}"
    )?;
    Ok(Type::vector(&shape, vector.element()))
}

/// `<add>`, or the whole attribute.
const SHORT_KIND: Directive = Directive::new(
    |p, draft| {
        let kind = if p.peek("#") { p.attribute() } else { in_angles(p, CombiningKind::parse) };
        kind.map(|kind| draft.set_attr("kind", kind))
    },
    |op, p| {
        op.attr("kind")
            .and_then(CombiningKind::read)
            .into_iter()
            .for_each(|it| write!(p, "<{}>", it.keyword()))
    },
)
.spelling(&["kind"]);

const TRAITS: Directive =
    Directive::new(parse_traits, |op, p| traits::print(op, SPELLED, p)).spelling(SPELLED);
const SPELLED: &[&str] = &["indexing_maps", "iterator_types", "kind"];

fn parse_traits<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let named = |word: &str| {
        Iteration::ALL.iter().find(|it| it.keyword() == word).map(|&it| Attr::dialect(it))
    };
    traits::parse(p, draft, named)
}
