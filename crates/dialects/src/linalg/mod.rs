//! The `linalg` dialect: nests of loops over whole tensors or memrefs.
//!
//! Every op is [`Structured`]: at each point of the loops, maps pick an element of each operand,
//! and the body makes the outputs' new elements of them. The named ops only imply their maps and
//! their body, so whatever reads one op reads all.

mod body;
mod named;
mod nest;
mod syntax;
pub(crate) mod traits;

use downhaul_ir::affine::AffineMap;
use downhaul_ir::attr::{ArrayOf, AttrKind, I32s, I64, I64s, Str};
use downhaul_ir::decl::one;
use downhaul_ir::text::{Parsed, Parser};
use downhaul_ir::{Attr, Dialect, OpView, Type, TypeRule, enum_attr, op, require};

pub use self::named::*;
use self::nest::{BODY, OUTPUTS, SHAPES};
pub use self::nest::{Nest, Structured};
use self::syntax::{EXTRA, IMPLIED, INS_OUTS, PAYLOAD, RESULTS, TRAITS};
use crate::arith::rules::INDEX;
use crate::fields::in_angles;
use crate::rules::is_permutation;
use crate::tensor::RANKED;

pub static DIALECT: Dialect = Dialect {
    parse_attr: Some(parse_attr),
    ..Dialect::new(
        "linalg",
        &[
            &[
                Generic::DEF,
                Yield::DEF,
                Index::DEF,
                Transpose::DEF,
                Broadcast::DEF,
                Reduce::DEF,
                Map::DEF,
            ],
            PRODUCTS,
            WINDOWS,
            POINTWISE,
        ],
    )
};

const SHAPED: TypeRule =
    TypeRule::new("a ranked tensor or memref", |ty| ty.is_tensor() || ty.is_memref());

enum_attr! {
    pub enum Iteration("#linalg.iterator_type<", ">") { Parallel = "parallel", Reduction = "reduction" }
}

enum_attr! {
    /// How a named op takes its inputs to the output's element type.
    pub enum Widening("#linalg.type_fn<", ">") { Signed = "cast_signed", Unsigned = "cast_unsigned" }
}

op! {
    /// A nest whose maps and body are written out.
    "linalg.generic" Generic(inputs: [TypeRule::ANY], inits: [SHAPED]) {
        indexing_maps: ArrayOf<AffineMap>,
        iterator_types: ArrayOf<Iteration>,
        doc: Str?,
        library_call: Str?,
        operandSegmentSizes: I32s,
    } -> (outputs: [RANKED])
    regions(body)
    traits(SINGLE_BLOCK)
    implements(Structured(|op| Ok(Generic::wrap(op).loops())))
    syntax "$TRAITS $INS_OUTS $EXTRA $body $RESULTS"
    ensures {
        shapes SHAPES => |op| nest::check_shapes(*op),
        body BODY => |op| nest::check_body(*op),
        outputs OUTPUTS => |op| nest::check_outputs(*op),
    }

    /// Ends the body of a nest with the new element of each output.
    "linalg.yield" Yield(values: [TypeRule::ANY]) -> ()
    traits(TERMINATOR)
    syntax "$values $attrs $(: $type(values))?"
    requires {
        parent "It stands directly inside an op of the linalg dialect." => |op| {
            let parent = op.parent().filter(|parent| parent.interface::<Structured>().is_none());
            parent.map_or(Ok(()), |parent| Err(format!("it stands inside {}", parent.name())))
        },
    }

    /// The counter of one of the loops of the nest that it stands in.
    "linalg.index" Index() { dim: I64 } -> (result: INDEX)
    traits(PURE)
    syntax "$dim $attrs : $type(result)"
    infer(|_| one(Type::INDEX))
    requires {
        dim "It stands directly inside a nest that has this loop." => |op| {
            let nest = op.parent().filter(|it| it.interface::<Structured>().is_some()).ok_or("it stands in no nest")?;
            let count = Nest::try_of(nest).map_or(i64::MAX, |nest| nest.reduces.len() as i64);
            require!((0..count).contains(&op.dim()), "there is no loop {}", op.dim())
        },
    }

    /// Dimension `i` of the output is dimension `permutation[i]` of the input.
    "linalg.transpose" Transpose(input: SHAPED, init: SHAPED) { permutation: I64s } -> (outputs: [RANKED])
    regions(body)
    traits(SINGLE_BLOCK, MOVEMENT)
    implements(Structured(|op| Transpose::wrap(op).loops()), body::Implied::Move)
    syntax "$INS_OUTS permutation = $permutation $attrs$IMPLIED"
    infer(|op| Ok(nest::outputs(*op)))
    ensures {
        shapes SHAPES => |op| nest::check_shapes(*op),
        body BODY => |op| nest::check_body(*op),
        outputs OUTPUTS => |op| nest::check_outputs(*op),
    }

    /// Repeats the input along the output's `dimensions`.
    "linalg.broadcast" Broadcast(input: SHAPED, init: SHAPED) { dimensions: I64s } -> (outputs: [RANKED])
    regions(body)
    traits(SINGLE_BLOCK, MOVEMENT)
    implements(Structured(|op| Broadcast::wrap(op).loops()), body::Implied::Move)
    syntax "$INS_OUTS dimensions = $dimensions $attrs$IMPLIED"
    infer(|op| Ok(nest::outputs(*op)))
    ensures {
        shapes SHAPES => |op| nest::check_shapes(*op),
        body BODY => |op| nest::check_body(*op),
        outputs OUTPUTS => |op| nest::check_outputs(*op),
    }

    /// Combines the outputs with the inputs' elements along `dimensions`.
    "linalg.reduce" Reduce(inputs: [SHAPED], inits: [SHAPED]) { dimensions: I64s } -> (outputs: [RANKED])
    regions(body)
    traits(SINGLE_BLOCK)
    implements(Structured(|op| Reduce::wrap(op).loops()))
    syntax "$PAYLOAD"
    infer(|op| Ok(nest::outputs(*op)))
    ensures {
        shapes SHAPES => |op| nest::check_shapes(*op),
        body BODY => |op| nest::check_body(*op),
        outputs OUTPUTS => |op| nest::check_outputs(*op),
    }

    /// Makes each element of the output from the inputs' elements at its position.
    "linalg.map" Map(inputs: [SHAPED], init: SHAPED) -> (outputs: [RANKED])
    regions(body)
    traits(SINGLE_BLOCK)
    implements(Structured(|op| Ok(nest::pointwise(op))))
    syntax "$PAYLOAD"
    infer(|op| Ok(nest::outputs(*op)))
    ensures {
        shapes SHAPES => |op| nest::check_shapes(*op),
        body BODY => |op| nest::check_body(*op),
        outputs OUTPUTS => |op| nest::check_outputs(*op),
    }
}

/// The map of each operand, and for each loop whether it reduces.
type Loops = (Vec<AffineMap>, Vec<bool>);

impl Generic<'_> {
    fn loops(self) -> Loops {
        let reduces = self
            .iterator_types()
            .iter()
            .map(|it| Iteration::read(it) == Some(Iteration::Reduction));
        (
            self.indexing_maps().iter().filter_map(AffineMap::read).cloned().collect(),
            reduces.collect(),
        )
    }
}

impl Transpose<'_> {
    fn loops(self) -> Result<Loops, String> {
        let rank = self.init().rank();
        is_permutation(self.permutation(), rank)?;
        let loop_of = |axis| self.permutation().iter().position(|&it| it == axis);
        let input = AffineMap::picking(rank, (0..rank as i64).filter_map(loop_of));
        Ok((vec![input, AffineMap::picking(rank, 0..rank)], vec![false; rank]))
    }
}

impl Broadcast<'_> {
    fn loops(self) -> Result<Loops, String> {
        let rank = self.init().rank();
        Ok((
            vec![others(rank, self.dimensions())?, AffineMap::picking(rank, 0..rank)],
            vec![false; rank],
        ))
    }
}

impl Reduce<'_> {
    fn loops(self) -> Result<Loops, String> {
        let (count, rank) =
            (self.inputs().len(), self.inputs().first().ok_or("there is no input")?.rank());
        require!(self.dimensions().is_sorted(), "the dimensions are not in order")?;
        let maps = [
            vec![AffineMap::picking(rank, 0..rank); count],
            vec![others(rank, self.dimensions())?; count],
        ];
        Ok((
            maps.concat(),
            (0..rank as i64).map(|axis| self.dimensions().contains(&axis)).collect(),
        ))
    }
}

/// The map to all of `rank` dimensions but `axes`.
fn others(rank: usize, axes: &[i64]) -> Result<AffineMap, String> {
    let map = AffineMap::picking(rank, (0..rank).filter(|&axis| !axes.contains(&(axis as i64))));
    require!(
        map.results.len() + axes.len() == rank,
        "{axes:?} are not distinct dimensions of {rank}"
    )
    .map(|()| map)
}

fn parse_attr(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    match mnemonic {
        "iterator_type" => in_angles(p, Iteration::parse).map(Some),
        "type_fn" => in_angles(p, Widening::parse).map(Some),
        _ => Ok(None),
    }
}
