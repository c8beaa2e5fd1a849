//! Other views of the same memory.

use downhaul_ir::affine::AffineMap;
use downhaul_ir::attr::{AttrKind, I32, I32s, I64s};
use downhaul_ir::decl::{Directive, one};
use downhaul_ir::{
    Attr, Check, DYNAMIC, OpDef, Shape, Type, TypeKind, TypeRule, Types, op, require,
};

use super::groups::{self, Groups, OUTPUT_SHAPE};
use super::window::{self, OFFSETS, SIZES, STRIDES};
use super::{BUFFER, Layout, MEMREF, beside, is_plain, mixed, product, space};
use crate::arith::rules::{INDEX, has_type, is_integer_or_index};
use crate::rules::{self, compatible, same_types, sizes_given};

pub(super) const VIEWS: &[&OpDef] = &[
    Cast::DEF,
    MemorySpaceCast::DEF,
    SubView::DEF,
    ReinterpretCast::DEF,
    ExpandShape::DEF,
    CollapseShape::DEF,
    Reshape::DEF,
    Transpose::DEF,
    View::DEF,
    ExtractStridedMetadata::DEF,
    ExtractAlignedPointer::DEF,
    AssumeAlignment::DEF,
    DistinctObjects::DEF,
];

const STRIDED: TypeRule = TypeRule::new("a memref with strides", |ty| Layout::of(ty).is_some());
const BYTES: TypeRule = TypeRule::new("a plain memref of i8 with one dimension", |ty| {
    ty.is_memref() && ty.rank() == 1 && ty.element() == Type::I8 && is_plain(ty)
});
const SHAPE: TypeRule = TypeRule::new("a memref of integers with one dimension", |ty| {
    ty.is_memref() && ty.rank() == 1 && is_integer_or_index(ty.element())
});

const FOLLOWS: &str = "The result's layout follows from the source's.";

op! {
    /// Forgets or asserts the rank, sizes, strides and the offset.
    "memref.cast" Cast(source: BUFFER) -> (result: BUFFER)
    traits(PURE)
    syntax "$source $attrs : $type(source) to $type(result)"
    ensures {
        types "The types agree in whatever both of them know, and one has a rank." => |op| {
            let (from, to) = (op.source().ty(), op.result().ty());
            same_memory(from, to)?;
            let fits = match Layout::of(from).zip(Layout::of(to)) {
                Some((a, b)) => {
                    // Nothing ever steps along a dimension of size 1.
                    let is_alike = |axis: usize| from.shape()[axis] == 1 || to.shape()[axis] == 1 || compatible(&[a.strides[axis]], &[b.strides[axis]]);
                    compatible(from.shape(), to.shape()) && (0..from.rank()).all(is_alike) && compatible(&[a.offset], &[b.offset])
                }
                None => from.is_memref() != to.is_memref() || from == to && from.is_memref(),
            };
            require!(fits, "it casts {from} to {to}")
        },
    }

    /// The same buffer, as another memory space sees it.
    "memref.memory_space_cast" MemorySpaceCast(source: BUFFER) -> (dest: BUFFER)
    traits(PURE)
    syntax "$source $attrs : $type(source) to $type(dest)"
    ensures {
        types "The types differ only in their memory spaces." => |op| {
            let parts = |ty: Type| match ty.kind() {
                TypeKind::MemRef { shape, element, layout, .. } => (Some((shape, layout)), *element),
                _ => (None, ty.element()),
            };
            let (from, to) = (op.source().ty(), op.dest().ty());
            require!(parts(from) == parts(to), "it casts {from} to {to}")
        },
    }

    /// A strided window of a buffer. The result may leave out dimensions of size 1.
    "memref.subview" SubView(source: STRIDED, offsets: [INDEX], sizes: [INDEX], strides: [INDEX]) {
        static_offsets: I64s,
        static_sizes: I64s,
        static_strides: I64s,
        operandSegmentSizes: I32s,
    } -> (result: STRIDED)
    traits(PURE)
    syntax "$source$OFFSETS $SIZES $STRIDES $attrs : $type(source) to $type(result)"
    requires {
        window window::COMPLETE => |op| window::check_complete(*op, op.source().ty()),
        bounds window::WITHIN => |op| window::check_within(*op, op.source().ty()),
    }
    ensures {
        result "The result has the window's sizes, strides and offset." => |op| {
            let (from, to) = (op.source().ty(), op.result().ty());
            same_memory(from, to)?;
            require!(op.kept_axes().is_some(), "this window of {from} is not a {to}")
        },
    }

    /// The buffer that `source` lies in, under any offset, sizes and strides.
    "memref.reinterpret_cast" ReinterpretCast(
        source: BUFFER, offsets: [INDEX], sizes: [INDEX], strides: [INDEX],
    ) {
        static_offsets: I64s,
        static_sizes: I64s,
        static_strides: I64s,
        operandSegmentSizes: I32s,
    } -> (result: STRIDED)
    traits(PURE)
    syntax "$source to offset: $OFFSETS, sizes: $SIZES, strides: $STRIDES $attrs \
        : $type(source) to $type(result)"
    ensures {
        result "The lists give one offset, and all sizes and strides, as the result's type knows them." => |op| {
            let (to, layout) = (op.result().ty(), strided(op.result().ty()));
            same_memory(op.source().ty(), to)?;
            let known: [&[i64]; 3] = [&[layout.offset], to.shape(), &layout.strides];
            window::lists(*op).into_iter().zip(known).try_for_each(|((numbers, values), known)| {
                let agree = numbers.iter().zip(known).all(|(&given, &it)| it == DYNAMIC || given == it);
                require!(numbers.len() == known.len() && agree, "they do not describe {to}")?;
                mixed::check(numbers, values)
            })
        },
    }

    /// Splits dimensions.
    "memref.expand_shape" ExpandShape(source: STRIDED, output_shape: [INDEX]) {
        reassociation: Groups,
        static_output_shape: I64s,
    } -> (result: STRIDED)
    traits(PURE)
    syntax "$source $reassociation output_shape $OUTPUT_SHAPE $attrs : $type(source) into $type(result)"
    ensures {
        groups groups::GROUPED => |op| groups::check(op.reassociation(), op.result().ty(), op.source().ty()),
        output_shape groups::SPELLED => |op| groups::check_output_shape(*op),
        layout FOLLOWS => |op| {
            let (from, to) = (op.source().ty(), op.result().ty());
            let mut layout = Layout { strides: Shape::from_elem(1, to.rank()), ..strided(from) };
            for (group, mut stride) in groups::ranges(op.reassociation()).zip(strided(from).strides) {
                for axis in group.rev() {
                    (layout.strides[axis], stride) = (stride, product(stride, to.shape()[axis]));
                }
            }
            has_layout(from, to, if is_plain(from) { Layout::row_major(to.shape()) } else { layout })
        },
    }

    /// Joins dimensions, whose elements must follow each other at one stride.
    "memref.collapse_shape" CollapseShape(source: STRIDED) { reassociation: Groups } -> (result: STRIDED)
    traits(PURE)
    syntax "$source $reassociation $attrs : $type(source) into $type(result)"
    ensures {
        groups groups::GROUPED => |op| groups::check(op.reassociation(), op.source().ty(), op.result().ty()),
        layout FOLLOWS => |op| has_layout(op.source().ty(), op.result().ty(), op.layout()?),
    }

    /// The elements of a plain buffer, under the sizes that `shape` holds.
    "memref.reshape" Reshape(source: BUFFER, shape: SHAPE) -> (result: BUFFER)
    syntax "$source($shape) $attrs : $signature"
    ensures {
        types "Both types are plain, and `shape` has an entry for each dimension of the result." => |op| {
            let (from, to) = (op.source().ty(), op.result().ty());
            let has_rank = !to.is_memref() || op.shape().shape() == [to.rank() as i64];
            let fits = from.element() == to.element() && is_plain(from) && is_plain(to) && has_rank;
            require!(fits, "it reshapes {from} to {to} by {}", op.shape().ty())
        },
    }

    /// The same elements with the dimensions in another order.
    "memref.transpose" Transpose(source: STRIDED) { permutation: AffineMap } -> (result: STRIDED)
    traits(PURE)
    syntax "$source $PERMUTATION $attrs : $type(source) to $type(result)"
    ensures {
        layout "The result has the source's sizes and strides, in the order of the permutation." => |op| {
            let (from, to, map) = (op.source().ty(), op.result().ty(), op.permutation());
            let order = map.picked().filter(|it| it.len() == map.dims && map.dims == from.rank());
            let order = order.ok_or_else(|| format!("{map} is no order of the dimensions of {from}"))?;
            let permuted = |list: &[i64]| Shape::from_iter(order.iter().map(|&axis| list[axis]));
            require!(permuted(from.shape())[..] == *to.shape(), "it transposes {from} to {to}")?;
            has_layout(from, to, Layout { strides: permuted(&strided(from).strides), ..strided(from) })
        },
    }

    /// Elements of any type, in the bytes from `byte_shift` on.
    "memref.view" View(source: BYTES, byte_shift: INDEX, sizes: [INDEX]) -> (result: MEMREF)
    traits(PURE)
    syntax "$source[$byte_shift][$sizes] $attrs : $type(source) to $type(result)"
    ensures {
        sizes rules::SIZES => |op| sizes_given(op.result().ty(), op.sizes()),
        result "The result is plain, and in the source's memory space." => |op| {
            has_type(op.result(), beside(op.source().ty(), op.result().shape(), op.result().ty().element()))
        },
    }

    /// The buffer that a memref lies in, its offset there, its sizes and its strides.
    "memref.extract_strided_metadata" ExtractStridedMetadata(source: STRIDED)
        -> (base: MEMREF, offset: INDEX, sizes: [INDEX], strides: [INDEX])
    traits(PURE)
    syntax "$source : $type(source) -> $RESULTS $attrs"
    infer(|op| Ok(metadata(op.source().ty())))
    ensures {
        results "The base has no dimensions, and there is a size and a stride for each of the source's."
            => |op| same_types("the results are", &op.results().types(), &metadata(op.source().ty())),
    }

    /// The address of the buffer that a memref lies in.
    "memref.extract_aligned_pointer_as_index" ExtractAlignedPointer(source: BUFFER) -> (address: INDEX)
    traits(PURE)
    syntax "$source : $type(source) -> $type(address) $attrs"
    infer(|_| one(Type::INDEX))

    /// The same memref, with a promise about its address.
    "memref.assume_alignment" AssumeAlignment(memref: MEMREF) { alignment: I32 } -> (result: MEMREF)
    traits(PURE)
    syntax "$memref, $alignment $attrs : $type(memref, result)"
    infer(|op| one(op.memref().ty()))
    requires { alignment super::ALIGNMENT => |op| super::aligned(*op), }
    ensures { result "The result has the operand's type." => |op| has_type(op.result(), op.memref().ty()), }

    /// The same memrefs, with a promise that they do not overlap.
    "memref.distinct_objects" DistinctObjects(memrefs: [MEMREF]) -> (outputs: [MEMREF])
    traits(PURE)
    syntax "$memrefs $attrs : $type(memrefs)"
    infer(|op| Ok(op.memrefs().types()))
    ensures {
        results "There is an operand, and the results have the operands' types." => |op| {
            require!(!op.memrefs().is_empty(), "there is no operand")?;
            same_types("the results are", &op.outputs().types(), &op.memrefs().types())
        },
    }
}

impl SubView<'_> {
    /// The source's axis for each of the result's. `None` if the result type does not fit.
    pub fn kept_axes(self) -> Option<Vec<usize>> {
        let (source, result) = (strided(self.source().ty()), strided(self.result().ty()));
        let mut starts =
            self.static_offsets().iter().zip(&source.strides).filter(|(start, _)| **start != 0);
        let offset = starts.try_fold(source.offset, |offset, (&start, &stride)| {
            match (offset, product(start, stride)) {
                (DYNAMIC, _) | (_, DYNAMIC) => Some(DYNAMIC),
                (before, skipped) => before.checked_add(skipped),
            }
        })?;
        let strides =
            source.strides.iter().zip(self.static_strides()).map(|(&a, &b)| product(a, b));
        let kept = self.result().shape().iter().copied().zip(result.strides);
        window::kept_axes(self.static_sizes().iter().copied().zip(strides), kept)
            .filter(|_| offset == result.offset)
    }
}

impl CollapseShape<'_> {
    fn layout(self) -> Result<Layout, String> {
        let (from, source) = (self.source().ty(), strided(self.source().ty()));
        if is_plain(from) {
            return Ok(Layout::row_major(self.result().shape()));
        }
        let stride = |group: std::ops::Range<usize>| {
            // Nothing ever steps along a dimension of size 1, but one that is dynamic may be that.
            let axes = Vec::from_iter(group.clone().filter(|&axis| from.shape()[axis] != 1));
            for pair in axes.windows(2) {
                let spanned = product(source.strides[pair[1]], from.shape()[pair[1]]);
                require!(
                    compatible(&[spanned], &[source.strides[pair[0]]]),
                    "{from} has gaps within a group"
                )?;
            }
            let last = axes.last().copied().unwrap_or(group.start);
            Ok(if from.shape()[last] == DYNAMIC && last > group.start {
                DYNAMIC
            } else {
                source.strides[last]
            })
        };
        let strides =
            groups::ranges(self.reassociation()).map(stride).collect::<Result<_, String>>()?;
        Ok(Layout { strides, ..source })
    }
}

fn strided(memref: Type) -> Layout {
    Layout::of(memref).expect("the op's structure is verified")
}

fn same_memory(from: Type, to: Type) -> Check {
    let is_same = from.element() == to.element() && space(from) == space(to);
    require!(is_same, "{from} and {to} differ in their elements or their memory space")
}

fn has_layout(from: Type, to: Type, expected: Layout) -> Check {
    same_memory(from, to)?;
    let shown =
        Attr::Strided([expected.offset].into_iter().chain(expected.strides.clone()).collect());
    require!(strided(to) == expected, "{to} does not have the layout {shown}")
}

fn metadata(source: Type) -> Types {
    let numbers = std::iter::repeat_n(Type::INDEX, 1 + 2 * source.rank());
    [beside(source, &[], source.element())].into_iter().chain(numbers).collect()
}

const RESULTS: Directive = Directive::new(
    |p, draft| p.types().map(|types| draft.set_results(&types)),
    |op, p| write!(p, "{}", downhaul_ir::text::separated(&op.results().types())),
);

/// An affine map without its keyword and angles.
const PERMUTATION: Directive = Directive::new(
    |p, draft| {
        AffineMap::parse_bare(p).map(|map| draft.set_attr("permutation", Attr::dialect(map)))
    },
    |op, p| {
        op.attr("permutation")
            .and_then(AffineMap::read)
            .into_iter()
            .for_each(|map| write!(p, "{}", map.bare()))
    },
)
.spelling(&["permutation"]);
