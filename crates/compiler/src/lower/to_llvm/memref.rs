//! `memref-to-llvm`

use downhaul_dialects::llvm::{self, ICmpPredicate, Linkage};
use downhaul_dialects::memref::{self, Layout};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::lower::{Conversion, Lowered, Pattern, Sweep};
use downhaul_ir::{
    Attr, DYNAMIC, Dense, Op, OpState, Traits, Type, Uses, Value, ValueId, patterns,
};

use super::buffer::{Buffer, row_major, size_of};
use super::number::{Number, Numbers};
use super::{arith, libc, memref_atomic, memref_views};
use crate::lower::with_parent;

pub static CONVERSION: Conversion = super::conversion(
    "memref-to-llvm",
    &[PATTERNS, memref_views::PATTERNS, memref_atomic::PATTERNS],
);

const PATTERNS: &[Pattern] = patterns![
    memref::Alloc => |op, sizes, cx| allocate(*op, sizes, on_heap, cx)?.pack(op.memref().ty(), cx),
    memref::Alloca => |op, sizes, cx| allocate(*op, sizes, on_stack, cx)?.pack(op.memref().ty(), cx),
    memref::Realloc => reallocate,
    memref::Dealloc => |op, _, cx| Buffer::of(op.memref(), cx).map(|buffer| free(&buffer, cx)),
    memref::AllocaScope => |op, _, cx| {
        let top = llvm::StackSave::build(cx);
        cx.inline_block(op.body().entry(), &[]).inspect(|_| _ = llvm::StackRestore::build(cx, top))
    },
    memref::ScopeReturn => |_, _, _| with_parent(),
    memref::Load => load,
    memref::Store => store,
    memref::Copy => |op, _, cx| copy(op, cx),
    memref::Prefetch => |op, operands, cx| Buffer::of(op.memref(), cx).map(|buffer| {
        let address = buffer.address(&Number::all(cx, &operands[1..]), cx);
        llvm::Prefetch::build(cx, address, op.isWrite().into(), op.localityHint(), op.isDataCache().into())
    }),
    memref::Dim => dimension,
    memref::Rank => |op, _, cx| Buffer::of(op.source(), cx).map(|buffer| buffer.rank.value(cx)),
    memref::Global => |op, _, cx| global(op, cx),
    memref::GetGlobal => |op, _, cx| llvm::AddressOf::build(cx, op.name()),
];

/// Given the op, the type of the elements and their number, finds memory for them.
type Allocator = fn(Op<'_>, Type, Number, &mut Sweep<'_>) -> Lowered;

fn allocate(
    op: Op<'_>,
    sizes: &[ValueId],
    allocator: Allocator,
    cx: &mut Sweep<'_>,
) -> Lowered<Buffer> {
    let ty = op.result(0).ty();
    let element = cx.convert(ty.element())?;
    require_row_major(ty)?;
    let mut known = ty.shape().iter().filter(|&&size| size != DYNAMIC);
    let bytes = known.try_fold(size_of(element)?, |bytes, &size| bytes.checked_mul(size));
    bytes.ok_or_else(|| format!("{ty} is larger than any memory"))?;
    let mut given = Number::all(cx, sizes).into_iter();
    let size = |&size: &i64| if size == DYNAMIC { given.next() } else { Some(Number::Known(size)) };
    let sizes: Numbers = ty.shape().iter().filter_map(size).collect();
    let (strides, count) = row_major(&sizes, cx);
    let start = allocator(op, element, count, cx)?;
    let (offset, rank) = (Number::Known(0), Number::Known(ty.rank() as i64));
    Ok(Buffer { start, element, sizes, strides, offset, rank })
}

fn reallocate(op: memref::Realloc<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered {
    let (old, new) = (Buffer::of(op.source(), cx)?, allocate(*op, &operands[1..], on_heap, cx)?);
    let [had, has] = [&old, &new].map(|buffer| buffer.sizes[0].value(cx));
    let kept = Number::Value(llvm::SMin::build(cx, had, has));
    let bytes = kept.times(Number::Known(size_of(old.element)?), cx).value(cx);
    llvm::Memcpy::build(cx, new.start, old.start, bytes, false);
    free(&old, cx);
    new.pack(op.result().ty(), cx)
}

fn free(buffer: &Buffer, cx: &mut Sweep<'_>) {
    let base = buffer.base(cx);
    libc::call(cx, "free", &[base], None);
}

fn on_heap(op: Op<'_>, element: Type, count: Number, cx: &mut Sweep<'_>) -> Lowered {
    let size = size_of(element)?;
    let alignment = declared_alignment(op).unwrap_or(0).max(size).max(16);
    // `aligned_alloc` takes a multiple of the alignment, and may fail on zero.
    let bytes = count.times(Number::Known(size), cx).plus(Number::Known(alignment), cx).value(cx);
    let [alignment, mask] = [alignment, -alignment].map(|number| Number::Known(number).value(cx));
    let bytes = llvm::And::build(cx, bytes, mask);
    let start = libc::call(cx, "aligned_alloc", &[alignment, bytes], Some(llvm::ptr()));
    let (start, null) = (start.expect("the call has a result"), llvm::Zero::build(cx, llvm::ptr()));
    let succeeded = llvm::ICmp::build(cx, start, null, ICmpPredicate::Ne);
    libc::abort_unless(cx, succeeded, "memref.alloc: out of memory");
    Ok(start)
}

/// A slot of known size is reserved once for the whole function, so that a loop does not grow the
/// stack, unless one round could hand its slot to the next.
fn on_stack(op: Op<'_>, element: Type, count: Number, cx: &mut Sweep<'_>) -> Lowered {
    let reserve = |cx: &mut Sweep<'_>| {
        let mut state = llvm::Alloca::state(count.value(cx), element);
        if let Some(alignment) = declared_alignment(op) {
            state = state.with_attr("alignment", I64::write(alignment));
        }
        cx.create_value(state)
    };
    let is_shared = matches!(count, Number::Known(_)) && !escapes(op.result(0), cx.uses());
    Ok(if is_shared { cx.at_entry(reserve) } else { reserve(cx) })
}

fn escapes(buffer: Value<'_>, uses: &Uses) -> bool {
    let mut views = vec![buffer];
    while let Some(view) = views.pop() {
        for user in uses.users(view) {
            let is_stored = user.get::<memref::Store>().is_some_and(|store| store.value() == view);
            // Its address may be carried as a number.
            let is_stored = is_stored || user.is::<memref::ExtractAlignedPointer>();
            if is_stored || user.has(Traits::TERMINATOR) || user.regions().len() > 0 {
                return true;
            }
            let is_derived = |result: &Value<'_>| result.ty().is_memref();
            // Following only first operands visits each view once.
            match user.results().iter().find(is_derived) {
                Some(_) if user.operand(0) != view => return true,
                _ => views.extend(user.results().iter().filter(is_derived)),
            }
        }
    }
    false
}

fn load(op: memref::Load<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered {
    let buffer = Buffer::of(op.memref(), cx)?;
    let address = buffer.address(&Number::all(cx, &operands[1..]), cx);
    Ok(cx.create_value(with_hints(
        *op,
        llvm::Load::state(address, buffer.element),
        lane_alignment(buffer.element),
    )))
}

fn store(op: memref::Store<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered<()> {
    let address = Buffer::of(op.memref(), cx)?.address(&Number::all(cx, &operands[2..]), cx);
    let alignment = lane_alignment(cx.ty(operands[0]));
    cx.create(with_hints(*op, llvm::Store::state(operands[0], address), alignment));
    Ok(())
}

/// A memref of vectors may be a view of one of scalars.
pub(super) fn lane_alignment(element: Type) -> Option<i64> {
    size_of(element.element()).ok().filter(|_| element.is_vector())
}

/// Gives a load or a store the `nontemporal` of `op`, and its alignment or else `assumed`.
pub(super) fn with_hints(op: Op<'_>, mut access: OpState, assumed: Option<i64>) -> OpState {
    if let Some(alignment) = declared_alignment(op).or(assumed) {
        access = access.with_attr("alignment", I64::write(alignment));
    }
    match op.attr("nontemporal") {
        Some(Attr::Bool(true)) => access.with_attr("nontemporal", Attr::Unit),
        _ => access,
    }
}

pub(super) fn declared_alignment(op: Op<'_>) -> Option<i64> {
    op.attr("alignment").and_then(I64::read)
}

/// Copies the longest runs that are contiguous on both sides, in loops over the other dimensions.
fn copy(op: memref::Copy<'_>, cx: &mut Sweep<'_>) -> Lowered<()> {
    let (mut source, mut target) = (Buffer::of(op.source(), cx)?, Buffer::of(op.target(), cx)?);
    let rank = source.sizes.len().min(target.sizes.len());
    [&mut source, &mut target].into_iter().for_each(|buffer| buffer.resize(rank));
    let (mut outer, mut run) = (source.sizes.len(), Number::Known(1));
    let is_whole = is_row_major(op.source().ty()) && is_row_major(op.target().ty());
    while outer > 0
        && (is_whole || [&source, &target].iter().all(|buffer| buffer.strides[outer - 1] == run))
    {
        outer -= 1;
        run = run.times(source.sizes[outer], cx);
    }
    let bytes = run.times(Number::Known(size_of(source.element)?), cx).value(cx);
    for_each_index(&source.sizes[..outer], &mut Numbers::new(), cx, &|indices, cx| {
        let (to, from) = (target.address(indices, cx), source.address(indices, cx));
        llvm::Memcpy::build(cx, to, from, bytes, false);
    });
    Ok(())
}

fn for_each_index(
    sizes: &[Number],
    indices: &mut Numbers,
    cx: &mut Sweep<'_>,
    visit: &dyn Fn(&[Number], &mut Sweep<'_>),
) {
    let Some(size) = sizes.get(indices.len()) else { return visit(indices, cx) };
    let (head, body, exit) = (cx.new_block(&[Type::I64]), cx.new_block(&[]), cx.new_block(&[]));
    let (zero, size, index) = (Number::Known(0).value(cx), size.value(cx), cx.arguments(head)[0]);
    llvm::Br::build(cx, &[zero], head);
    cx.enter(head);
    let goes_on = llvm::ICmp::build(cx, index, size, ICmpPredicate::Slt);
    llvm::CondBr::build(cx, goes_on, &[], &[], body, exit);
    cx.enter(body);
    indices.push(Number::Value(index));
    for_each_index(sizes, indices, cx, visit);
    let next = Number::Value(index).plus(Number::Known(1), cx).value(cx);
    llvm::Br::build(cx, &[next], head);
    cx.enter(exit);
}

fn dimension(op: memref::Dim<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered {
    let sizes = Buffer::of(op.source(), cx)?.sizes;
    if let Number::Known(axis) = Number::of(cx, operands[1]) {
        let size = sizes.get(axis as usize);
        return Ok(size.ok_or_else(|| format!("there is no dimension {axis}"))?.value(cx));
    }
    let first = sizes[0].value(cx);
    Ok(sizes.iter().zip(0..).skip(1).fold(first, |earlier, (size, axis)| {
        let (size, axis) = (size.value(cx), Number::Known(axis).value(cx));
        let is_meant = llvm::ICmp::build(cx, operands[1], axis, ICmpPredicate::Eq);
        llvm::Select::build(cx, is_meant, size, earlier)
    }))
}

fn global(op: memref::Global<'_>, cx: &mut Sweep<'_>) -> Lowered<()> {
    let (ty, element) = (op.r#type(), cx.convert(op.r#type().element())?);
    require_row_major(ty)?;
    let count = ty.element_count().ok_or_else(|| format!("{ty} is larger than any memory"))?;
    let value = match op.initial_value() {
        None => None,
        Some(_) if Dense::element_size(element).is_none() => {
            return Err(format!("a global cannot hold {element}").into());
        }
        Some(Attr::Unit) => Some(Dense::from_bits(Type::tensor(&[count], element), [0]).into()),
        Some(value) => Some(arith::elements(*op, value, Type::tensor(&[count], element))?),
    };
    let is_local =
        value.is_some() && op.sym_visibility().is_some_and(|visibility| visibility != "public");
    let linkage = if is_local { Linkage::Private } else { Linkage::External };
    let (array, body) = (llvm::array(count as u64, element), cx.new_region());
    let mut state = llvm::Global::state(op.sym_name(), array, linkage, value.as_ref(), body);
    let shared = op.attrs().iter().filter(|attr| matches!(attr.name, "constant" | "alignment"));
    state.attrs.extend(shared.cloned());
    cx.create(state);
    Ok(())
}

fn is_row_major(memref: Type) -> bool {
    let has_its_strides = || Layout::of(memref) == Some(Layout::row_major(memref.shape()));
    memref.is_memref() && (memref::is_plain(memref) || memref.is_static() && has_its_strides())
}

fn require_row_major(memref: Type) -> Lowered<()> {
    match is_row_major(memref) {
        true => Ok(()),
        false => Err(format!("only a row-major buffer can be created, not {memref}").into()),
    }
}
