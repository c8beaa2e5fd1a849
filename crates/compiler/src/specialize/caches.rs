//! Lets a decoder append to its caches in place.
//!
//! A cache is an argument that the entry only makes longer along an open axis, and returns. It
//! becomes a tensor with room to spare, which is updated and returned whole, so that a caller can
//! hand its memory over. Its lengths before and after travel as the shapes of empty tensors.

use downhaul_builder::expr::resized;
use downhaul_dialects::downhaul::{Expect, NAME, Relation};
use downhaul_dialects::func::{Func, Return};
use downhaul_dialects::stablehlo::{Concatenate, DynamicUpdateSlice, Pad, Scatter};
use downhaul_ir::extent::Factor;
use downhaul_ir::{
    Attr, Builder, Diagnostics, Extent, Extents, Mapping, NamedAttr, Op, Type, Uses, Value, ValueId,
};
use foldhash::HashMap;

use super::{Entry, sizes, unused_name};
use crate::build;
use crate::signature::{Cache, Growth};

const ROOM: &str = "cache.room";

/// The op that makes an argument longer, and the one whose result is returned.
struct Growing<'m> {
    cache: Cache,
    lengthens: Op<'m>,
    last: Op<'m>,
}

/// The entry must be [settled](sizes::settle).
pub fn give_room(mut entry: Entry) -> Result<Entry, Diagnostics> {
    let function = entry.function();
    let uses = Uses::of(*function);
    let arguments = function.body().entry().arguments().iter().enumerate();
    let mut found =
        Vec::from_iter(arguments.filter_map(|(input, past)| find(function, &uses, input, past)));
    if found.is_empty() {
        let message = "no input is a cache, which the program only makes longer along an open axis and returns";
        return Err(function.error("caches", message).into());
    }
    let mut types = [function.inputs(), function.outputs()].map(<[Type]>::to_vec);
    let mut attrs = [function.arg_attrs(), function.res_attrs()].map(<[Attr]>::to_vec);
    for side in 0..2 {
        let own = types[side].len();
        attrs[side].resize(own, Attr::dict(Vec::new()));
        for Growing { cache, .. } in &mut found {
            let ty = &mut types[side][cache.data[side]];
            let empty = Type::sized(&[ty.extents()[cache.axis], Extent::ZERO], Type::I8);
            *ty = with_room(*ty, cache.axis);
            let known = types[side][own..].iter().position(|&ty| ty == empty);
            cache.length[side] = known.map_or(types[side].len(), |at| own + at);
            if known.is_none() {
                types[side].push(empty);
                let value = Attr::string(&format!("the length of cache {}", cache.data[side]));
                attrs[side].push(Attr::dict(vec![NamedAttr { name: NAME, value }]));
            }
        }
    }
    let (name, mut module) = (unused_name(function), function.module.clone());
    let mut b = Builder::at_top(&mut module);
    b.location = function.location();
    let body = b
        .build_region(&types[0], |b, arguments| rebuild(b, function, arguments, &found, &types[1]));
    let copy = Func::build(&mut b, &name, Type::function(&types[0], &types[1]), None, body);
    for (key, attrs) in ["arg_attrs", "res_attrs"].into_iter().zip(attrs) {
        b.set_attr(copy, key, Some(Attr::Array(attrs.into())));
    }
    let caches = found.into_iter().map(|growing| growing.cache).collect();
    (entry.name, entry.caches) = (name, caches);
    sizes::settle(entry.within(module)?)
}

fn with_room(ty: Type, axis: usize) -> Type {
    Type::sized(&resized(ty.extents(), axis, Extent::symbol(ROOM)), ty.element())
}

/// It grows by a concatenation, or by padding at its end into which a scatter may then write.
fn find<'m>(function: Func<'m>, uses: &Uses, input: usize, past: Value<'m>) -> Option<Growing<'m>> {
    let lengthens = uses
        .only_user(past)
        .filter(|op| op.parent() == Some(*function) && op.operand(0) == past)?;
    let appends = lengthens.is::<Concatenate>()
        || lengthens.get().is_some_and(|pad: Pad<'_>| {
            pad.edge_padding_low().into_iter().all(|low| low == 0)
                && pad.interior_padding().iter().all(|&gap| gap == 0)
        });
    let longer = appends.then(|| lengthens.result(0))?;
    let mut changed =
        (0..past.rank()).filter(|&axis| past.extents()[axis] != longer.extents()[axis]);
    let axis = changed.next().filter(|_| changed.next().is_none())?;
    // Only single places along the axis are dropped or kept alike, whatever lies beyond its end.
    let scatters = |op: &Op<'_>| {
        op.get().is_some_and(|scatter: Scatter<'_>| {
            op.results().len() == 1
                && op.operand(0) == longer
                && scatter.scatter_dimension_numbers().inserted_window_dims.contains(&(axis as i64))
        })
    };
    let last = uses.only_user(longer).filter(scatters).unwrap_or(lengthens);
    let output =
        function.body().entry().yielded().iter().position(|value| value == last.result(0))?;
    let [before, after] = [past, longer].map(|value| value.extents()[axis]);
    let symbol = before.as_symbol().filter(|_| after.is_at_least(before))?;
    let growth = growth(function, at_most(function, after, symbol) - before)?;
    let cache = Cache { data: [input, output], length: [0; 2], axis, growth };
    Some(Growing { cache, lengthens, last })
}

/// `length`, with each symbol at the bound that a check sets it in terms of `past`.
fn at_most(function: Func<'_>, length: Extent, past: &str) -> Extent {
    length.substitute(&mut |factor: Factor| {
        let size = Extent::from(factor);
        size.as_symbol().filter(|&symbol| symbol != past)?;
        let bounds = |check: &Expect<'_>| {
            (check.left(), check.relation()) == (size, Relation::AtMost)
                && check.right().symbols().contains(&past)
        };
        function.body().entry().ops().filter_map(Op::get).find(bounds).map(Expect::right)
    })
}

fn growth(function: Func<'_>, added: Extent) -> Option<Growth> {
    let dimension = |(input, ty): (usize, &Type)| {
        Some(Growth::SizeOf { input, axis: ty.extents().iter().position(|&size| size == added)? })
    };
    match added.known() {
        Some(count) => count.try_into().ok().map(Growth::Fixed),
        None => function.inputs().iter().enumerate().find_map(dimension),
    }
}

fn rebuild(
    b: &mut Builder<'_>,
    function: Func<'_>,
    arguments: &[ValueId],
    found: &[Growing<'_>],
    outputs: &[Type],
) {
    let (block, mut mapping) = (function.body().entry(), Mapping::default());
    mapping.insert_all(block.arguments().ids, &arguments[..block.arguments().len()]);
    let roles: HashMap<_, _> =
        found.iter().flat_map(|each| [(each.lengthens.id, each), (each.last.id, each)]).collect();
    let mut rooms = HashMap::default();
    for op in block.body() {
        let Some(Growing { cache, lengthens, last }) = roles.get(&op.id) else {
            b.import(op, &mut mapping);
            continue;
        };
        b.location = op.location();
        let mut room = if op == *lengthens {
            append(b, op, cache.axis, &mapping)
        } else {
            let scatter = b.import(op, &mut mapping);
            let room = b.results(scatter)[0];
            b.set_type(room, outputs[cache.data[1]]);
            room
        };
        if op == *last {
            rooms.insert(cache.data[1], room);
            let shape = op.result(0).extents();
            room = build::slice(b, room, &Extents::filled(0, shape.len()), shape);
        }
        mapping.insert(op.result(0).id, room);
    }
    let mut returned = mapping.get_all(block.yielded().ids);
    rooms.into_iter().for_each(|(output, room)| returned[output] = room);
    for length in &outputs[returned.len()..] {
        let zero = build::scalar(b, 0.0, length.element());
        returned.push(build::broadcast(b, zero, length.extents(), &[]));
    }
    Return::build(b, &returned);
}

/// Writes what `op` adds into the room after its first operand.
fn append(b: &mut Builder<'_>, op: Op<'_>, axis: usize, mapping: &Mapping) -> ValueId {
    let mut pieces = mapping.get_all(op.operands().ids);
    let (mut room, mut end) = (pieces.remove(0), op.operand(0).extents()[axis]);
    if op.is::<Pad>() {
        let shape = op.result(0).extents();
        pieces[0] = build::broadcast(b, pieces[0], &resized(shape, axis, shape[axis] - end), &[]);
    }
    for piece in pieces {
        let mut starts = vec![build::scalar(b, 0.0, Type::I64); op.result(0).rank()];
        starts[axis] = build::size(b, end);
        room = DynamicUpdateSlice::build(b, room, piece, &starts);
        end += b.ty(piece).extents()[axis];
    }
    room
}
