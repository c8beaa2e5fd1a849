//! The `memref` dialect: buffers with a shape and a strided layout.

mod global;
pub mod mixed;
mod view;

use downhaul_ir::attr::{Bool, I32s, I64};
use downhaul_ir::decl::one;
use downhaul_ir::{
    Attr, Check, DYNAMIC, Dialect, Op, Shape, Type, TypeKind, TypeRule, Value, ValueList, op,
    require,
};

pub use self::global::{GetGlobal, Global};
pub use self::view::{Cast, SubView};
use crate::arith::rules::{INDEX, has_type};

pub static DIALECT: Dialect = Dialect::new(
    "memref",
    &[
        &[Alloc::DEF, Alloca::DEF, Dealloc::DEF, Load::DEF, Store::DEF, Copy::DEF, Dim::DEF],
        &[Cast::DEF, SubView::DEF, Global::DEF, GetGlobal::DEF],
    ],
);

pub(crate) const MEMREF: TypeRule = TypeRule::new("a ranked memref", Type::is_memref);

macro_rules! allocations {
    ($(#[doc = $doc:literal] $name:literal $view:ident;)*) => {
        op! {$(
            #[doc = $doc]
            $name $view(sizes: [INDEX], symbols: [INDEX])
                { alignment: I64 = 0, operandSegmentSizes: I32s } -> (memref: MEMREF)
            syntax "($sizes)$([$symbols])? $attrs : $type(memref)"
            ensures {
                sizes "There is one size for each dynamic dimension." => |op| {
                    let wanted = op.memref().shape().iter().filter(|&&size| size == DYNAMIC).count();
                    let found = op.sizes().len();
                    require!(found == wanted, "there are {found} sizes for {wanted} dimensions")
                },
                symbols "There is one symbol for each dynamic number in the layout." => |op| {
                    let wanted = match op.memref().ty().kind() {
                        TypeKind::MemRef { layout: Some(Attr::Strided(numbers)), .. } => {
                            numbers.iter().filter(|&&number| number == DYNAMIC).count()
                        }
                        _ => 0,
                    };
                    let found = op.symbols().len();
                    require!(found == wanted, "there are {found} symbols for {wanted} numbers")
                },
                alignment "The alignment is a power of two." => |op| aligned(*op),
            }
        )*}
    };
}

allocations! {
    /// An uninitialised buffer on the heap, which lives until it is deallocated.
    "memref.alloc" Alloc;
    /// An uninitialised buffer on the stack, which lives until the function returns.
    "memref.alloca" Alloca;
}

op! {
    /// Frees what `memref.alloc` returned.
    "memref.dealloc" Dealloc(memref: MEMREF) -> ()
    syntax "$memref $attrs : $type(memref)"

    /// Reads one element. An index out of bounds is undefined.
    "memref.load" Load(memref: MEMREF, indices: [INDEX])
        { nontemporal: Bool = false, alignment: I64 = 0 } -> (result: TypeRule::ANY)
    syntax "$memref[$indices] $attrs : $type(memref)"
    infer(|op| one(op.memref().ty().element()))
    requires {
        indices "There is one index for each dimension." => |op| indexes(op.memref(), op.indices()),
        alignment "The alignment is a power of two." => |op| aligned(*op),
    }
    ensures {
        element "The result has the element type." => |op| {
            has_type(op.result(), op.memref().ty().element())
        },
    }

    /// Writes one element. An index out of bounds is undefined.
    "memref.store" Store(value: TypeRule::ANY, memref: MEMREF, indices: [INDEX])
        { nontemporal: Bool = false, alignment: I64 = 0 } -> ()
    syntax "$value, $memref[$indices] $attrs : $type(memref)"
    requires {
        indices "There is one index for each dimension." => |op| indexes(op.memref(), op.indices()),
        alignment "The alignment is a power of two." => |op| aligned(*op),
        element "The value has the element type." => |op| {
            has_type(op.value(), op.memref().ty().element())
        },
    }

    /// Copies every element. The buffers must not overlap.
    "memref.copy" Copy(source: MEMREF, target: MEMREF) -> ()
    syntax "$source, $target $attrs : $type(source) to $type(target)"
    requires {
        types "The operands have one element type and compatible shapes." => |op| {
            let (source, target) = (op.source().ty(), op.target().ty());
            let fits = source.element() == target.element()
                && compatible(source.shape(), target.shape());
            require!(fits, "it copies {source} to {target}")
        },
    }

    /// The size of one dimension.
    "memref.dim" Dim(source: MEMREF, index: INDEX) -> (result: INDEX)
    traits(PURE)
    syntax "$attrs $source, $index : $type(source)"
    infer(|_| one(Type::INDEX))
    requires {
        rank "The source has a dimension." => |op| {
            require!(op.source().rank() > 0, "the source is {}", op.source().ty())
        },
    }
}

/// Where a memref's elements lie, counted in elements. Any number may be [`DYNAMIC`].
#[derive(Clone, PartialEq, Eq)]
pub struct Layout {
    pub offset: i64,
    pub strides: Shape,
}

impl Layout {
    /// `None` if the layout is an affine map.
    pub fn of(memref: Type) -> Option<Self> {
        match memref.kind() {
            TypeKind::MemRef { layout: Some(Attr::Strided(numbers)), .. } => {
                Some(Self { offset: numbers[0], strides: numbers[1..].into() })
            }
            TypeKind::MemRef { layout: None, shape, .. } => Some(Self::row_major(shape)),
            _ => None,
        }
    }

    pub fn row_major(shape: &[i64]) -> Self {
        let mut strides = Shape::from_elem(1, shape.len());
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = product(strides[axis], shape[axis]);
        }
        Self { offset: 0, strides }
    }
}

/// Unknown if either factor is, or if the product overflows.
fn product(a: i64, b: i64) -> i64 {
    match (a, b) {
        (DYNAMIC, _) | (_, DYNAMIC) => DYNAMIC,
        _ => a.checked_mul(b).unwrap_or(DYNAMIC),
    }
}

fn compatible(a: &[i64], b: &[i64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a == b || a == DYNAMIC || b == DYNAMIC)
}

pub(crate) fn indexes(memref: Value<'_>, indices: ValueList<'_>) -> Check {
    let count = indices.len();
    require!(count == memref.rank(), "there are {count} indices into {}", memref.ty())
}

pub(crate) fn aligned(op: Op<'_>) -> Check {
    let Some(alignment) = op.attr("alignment").and_then(Attr::as_int) else { return Ok(()) };
    require!(alignment > 0 && alignment.count_ones() == 1, "the alignment is {alignment}")
}
