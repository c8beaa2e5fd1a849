//! The `memref` dialect: buffers with a shape and a strided layout.

mod atomic;
mod global;
pub mod groups;
mod layout;
pub mod mixed;
mod view;
pub mod window;

use downhaul_ir::affine::AffineMap;
use downhaul_ir::attr::{Bool, I32, I32s, I64};
use downhaul_ir::decl::{Directive, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{
    Attr, Check, DYNAMIC, Dialect, Op, OpView, Traits, Type, TypeKind, TypeRule, op, require,
};

pub use self::atomic::*;
pub use self::global::{GetGlobal, Global};
pub use self::layout::*;
pub use self::view::*;
use crate::arith::rules::{INDEX, has_type, is_buffer};
use crate::regions::{parse_body, parse_results, print_body, print_results};
use crate::rules::{
    HAS_DIMENSION, INDICES, SIZES, compatible, ends_in, has_dimension, indexes, inside,
    sizes_given, takes,
};

pub static DIALECT: Dialect = Dialect::new(
    "memref",
    &[
        &[Alloc::DEF, Alloca::DEF, Realloc::DEF, Dealloc::DEF, AllocaScope::DEF, ScopeReturn::DEF],
        &[Load::DEF, Store::DEF, Copy::DEF, Prefetch::DEF, Dim::DEF, Rank::DEF],
        &[Global::DEF, GetGlobal::DEF],
        VIEWS,
        ATOMICS,
    ],
);

pub(crate) const MEMREF: TypeRule = TypeRule::new("a ranked memref", Type::is_memref);
const BUFFER: TypeRule = TypeRule::new("a memref", is_buffer);
const ROW: TypeRule = TypeRule::new("a plain memref of one dimension", |ty| {
    ty.is_memref() && ty.rank() == 1 && is_plain(ty)
});

pub(crate) const ALIGNMENT: &str = "The alignment is a power of two.";

macro_rules! allocations {
    ($(#[doc = $doc:literal] $name:literal $view:ident;)*) => {
        op! {$(
            #[doc = $doc]
            $name $view(sizes: [INDEX], symbols: [INDEX])
                { alignment: I64 = 0, operandSegmentSizes: I32s } -> (memref: MEMREF)
            syntax "($sizes)$([$symbols])? $attrs : $type(memref)"
            ensures {
                parent "It does not stand directly inside a module, if it is on the stack." => |op| {
                    let is_loose = op.parent().is_some_and(|parent| parent.has(Traits::SYMBOL_TABLE));
                    require!(!(is_loose && op.is::<Alloca>()), "it stands outside every function")
                },
                sizes SIZES => |op| sizes_given(op.memref().ty(), op.sizes()),
                symbols "There is one symbol for each dynamic number in the layout." => |op| {
                    let wanted = match op.memref().ty().kind() {
                        TypeKind::MemRef { layout: Some(Attr::Strided(numbers)), .. } => {
                            numbers.iter().filter(|&&number| number == DYNAMIC).count()
                        }
                        TypeKind::MemRef { layout: Some(map), .. } => {
                            map.get::<AffineMap>().map_or(0, |map| map.symbols)
                        }
                        _ => 0,
                    };
                    let found = op.symbols().len();
                    require!(found == wanted, "there are {found} symbols for {wanted} numbers")
                },
                alignment ALIGNMENT => |op| aligned(*op),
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
    /// A buffer of another length with the elements of `source`, which must not be used again.
    "memref.realloc" Realloc(source: ROW, size: INDEX?) { alignment: I64 = 0 } -> (result: ROW)
    syntax "$source$(($size))? $attrs : $type(source) to $type(result)"
    ensures {
        sizes SIZES => |op| sizes_given(op.result().ty(), op.operand_group(1)),
        result "Only the length changes." => |op| {
            has_type(op.result(), beside(op.source().ty(), op.result().shape(), op.source().ty().element()))
        },
        alignment ALIGNMENT => |op| aligned(*op),
    }

    /// Frees what `memref.alloc` returned.
    "memref.dealloc" Dealloc(memref: BUFFER) -> ()
    syntax "$memref $attrs : $type(memref)"

    /// Runs `body`, and then frees what that has put on the stack.
    "memref.alloca_scope" AllocaScope() -> (outputs: [TypeRule::ANY])
    regions(body)
    traits(PURE, SINGLE_BLOCK)
    syntax "$SCOPE $attrs"
    ensures {
        body "The body takes nothing and returns the results." => |op| {
            takes(op.body(), &[]).and_then(|()| ends_in(op.body(), ScopeReturn::DEF, &op.outputs().types()))
        },
    }

    /// Ends the body of `memref.alloca_scope`.
    "memref.alloca_scope.return" ScopeReturn(values: [TypeRule::ANY]) -> ()
    traits(TERMINATOR)
    syntax "$attrs $($values : $type(values))?"
    requires {
        parent "It stands directly inside a `memref.alloca_scope`." => |op| inside(*op, &[AllocaScope::DEF]),
    }

    /// Reads one element. An index out of bounds is undefined.
    "memref.load" Load(memref: MEMREF, indices: [INDEX])
        { nontemporal: Bool = false, alignment: I64 = 0 } -> (result: TypeRule::ANY)
    syntax "$memref[$indices] $attrs : $type(memref)"
    infer(|op| one(op.memref().ty().element()))
    requires {
        indices INDICES => |op| indexes(op.memref(), op.indices()),
        alignment ALIGNMENT => |op| aligned(*op),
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
        indices INDICES => |op| indexes(op.memref(), op.indices()),
        alignment ALIGNMENT => |op| aligned(*op),
        element "The value has the element type." => |op| {
            has_type(op.value(), op.memref().ty().element())
        },
    }

    /// Copies every element. The buffers must not overlap.
    "memref.copy" Copy(source: BUFFER, target: BUFFER) -> ()
    syntax "$source, $target $attrs : $type(source) to $type(target)"
    requires {
        types "The operands have one element type and compatible shapes." => |op| {
            let (source, target) = (op.source().ty(), op.target().ty());
            let have_ranks = source.is_memref() && target.is_memref();
            let fits = source.element() == target.element()
                && (!have_ranks || compatible(source.shape(), target.shape()));
            require!(fits, "it copies {source} to {target}")
        },
    }

    /// Hints that an element will soon be used, and how close to keep it, from 0 to 3.
    "memref.prefetch" Prefetch(memref: MEMREF, indices: [INDEX]) {
        isWrite: Bool,
        localityHint: I32,
        isDataCache: Bool,
    } -> ()
    syntax "$memref[$indices], $INTENT $attrs : $type(memref)"
    requires {
        indices INDICES => |op| indexes(op.memref(), op.indices()),
        locality "The locality is from 0 to 3." => |op| {
            require!((0..=3).contains(&op.localityHint()), "it is {}", op.localityHint())
        },
    }

    /// The number of dimensions.
    "memref.rank" Rank(source: BUFFER) -> (result: INDEX)
    traits(PURE)
    syntax "$source $attrs : $type(source)"
    infer(|_| one(Type::INDEX))

    /// The size of one dimension.
    "memref.dim" Dim(source: BUFFER, index: INDEX) -> (result: INDEX)
    traits(PURE)
    syntax "$attrs $source, $index : $type(source)"
    infer(|_| one(Type::INDEX))
    requires { rank HAS_DIMENSION => |op| has_dimension(op.source()), }
}

const SCOPE: Directive = Directive::new(
    |p, draft| parse_results(p, draft).and_then(|_| parse_body(p, draft, &[], ScopeReturn::DEF)),
    |op, p| {
        print_results(op, p);
        print_body(op.region(0), p);
    },
);

/// `write, locality<3>, data`
const INTENT: Directive = Directive::new(parse_intent, print_intent).spelling(&[
    "isWrite",
    "localityHint",
    "isDataCache",
]);

fn parse_intent<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let either = |p: &mut Parser<'s>, yes, no| match p.eat(yes) {
        true => Ok(Attr::Bool(true)),
        false => p.expect(no).map(|()| Attr::Bool(false)),
    };
    draft.set_attr("isWrite", either(p, "write", "read")?);
    [",", "locality", "<"].into_iter().try_for_each(|token| p.expect(token))?;
    draft.set_attr("localityHint", Attr::int(p.scalar_bits(Type::I32)? as i64, Type::I32));
    [">", ","].into_iter().try_for_each(|token| p.expect(token))?;
    either(p, "data", "instr").map(|is_data| draft.set_attr("isDataCache", is_data))
}

fn print_intent(op: Op<'_>, p: &mut Printer) {
    let op = Prefetch::wrap(op);
    let (access, cache) = (
        if op.isWrite() { "write" } else { "read" },
        if op.isDataCache() { "data" } else { "instr" },
    );
    write!(p, "{access}, locality<{}>, {cache}", op.localityHint());
}

pub(crate) fn aligned(op: Op<'_>) -> Check {
    let Some(alignment) = op.attr("alignment").and_then(Attr::as_int) else { return Ok(()) };
    require!(alignment > 0 && alignment.count_ones() == 1, "the alignment is {alignment}")
}
