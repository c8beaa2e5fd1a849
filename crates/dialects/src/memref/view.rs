//! Other views of the same memory.

use downhaul_ir::attr::{I32s, I64s};
use downhaul_ir::decl::Directive;
use downhaul_ir::{Attr, Check, DYNAMIC, OpView, Type, TypeKind, ValueList, op, require};

use super::{Layout, MEMREF, compatible, mixed, product};
use crate::arith::rules::INDEX;

op! {
    /// Forgets or asserts sizes, strides and the offset.
    "memref.cast" Cast(source: MEMREF) -> (result: MEMREF)
    traits(PURE)
    syntax "$source $attrs : $type(source) to $type(result)"
    ensures {
        types "The types agree in whatever both of them know." => |op| {
            let (from, to) = (op.source().ty(), op.result().ty());
            let (a, b) = layouts(from, to)?;
            let fits = compatible(from.shape(), to.shape())
                && compatible(&a.strides, &b.strides)
                && compatible(&[a.offset], &[b.offset]);
            require!(fits, "it casts {from} to {to}")
        },
    }

    /// A strided window of a buffer. The result may leave out dimensions of size 1.
    "memref.subview" SubView(source: MEMREF, offsets: [INDEX], sizes: [INDEX], strides: [INDEX]) {
        static_offsets: I64s,
        static_sizes: I64s,
        static_strides: I64s,
        operandSegmentSizes: I32s,
    } -> (result: MEMREF)
    traits(PURE)
    syntax "$source$WINDOW $attrs : $type(source) to $type(result)"
    requires {
        window "There is an offset, a size and a stride for each dimension." => |op| {
            op.lists().into_iter().try_for_each(|(numbers, values)| {
                let (count, ty) = (numbers.len(), op.source().ty());
                require!(count == ty.rank(), "a list has {count} entries for {ty}")?;
                mixed::check(numbers, values)
            })
        },
        bounds "The window lies within the source, as far as both are known." => |op| {
            (0..op.source().rank()).try_for_each(|axis| op.check_bounds(axis))
        },
    }
    ensures {
        result "The result has the window's sizes, strides and offset." => |op| {
            let (from, to) = (op.source().ty(), op.result().ty());
            layouts(from, to)?;
            require!(op.kept_axes().is_some(), "this window of {from} is not a {to}")
        },
    }
}

impl<'m> SubView<'m> {
    /// The offsets, the sizes and the strides.
    pub fn lists(self) -> [(&'m [i64], ValueList<'m>); 3] {
        [
            (self.static_offsets(), self.offsets()),
            (self.static_sizes(), self.sizes()),
            (self.static_strides(), self.strides()),
        ]
    }

    /// The source's axis for each of the result's. `None` if the result type does not fit.
    pub fn kept_axes(self) -> Option<Vec<usize>> {
        let (source, result) = (Layout::of(self.source().ty())?, Layout::of(self.result().ty())?);
        let mut wanted = self.result().shape().iter().zip(result.strides).peekable();
        let (mut kept, mut offset) = (Vec::new(), source.offset);
        for (axis, (size, &stride)) in self.static_sizes().iter().zip(&source.strides).enumerate() {
            let start = self.static_offsets()[axis];
            offset = match (offset, product(start, stride)) {
                _ if start == 0 => offset,
                (DYNAMIC, _) | (_, DYNAMIC) => DYNAMIC,
                (before, skipped) => before.checked_add(skipped)?,
            };
            match wanted.next_if_eq(&(size, product(stride, self.static_strides()[axis]))) {
                Some(_) => kept.push(axis),
                None if *size == 1 => {}
                None => return None,
            }
        }
        (wanted.peek().is_none() && offset == result.offset).then_some(kept)
    }

    fn check_bounds(self, axis: usize) -> Check {
        let known = |number: i64| (number != DYNAMIC).then_some(i128::from(number));
        let [offset, size, stride] = self.lists().map(|(numbers, _)| known(numbers[axis]));
        let is_negative = [offset, size].into_iter().flatten().any(|number| number < 0);
        require!(!is_negative, "dimension {axis} has a negative offset or size")?;
        let (Some(extent), Some(first)) = (known(self.source().shape()[axis]), offset) else {
            return Ok(());
        };
        let last = size.zip(stride).map_or(first, |(size, stride)| first + (size - 1) * stride);
        let fits = size == Some(0) || first < extent && (0..extent).contains(&last);
        require!(fits, "it goes from {first} to {last} in dimension {axis}, of size {extent}")
    }
}

const LISTS: &[&str] = &["static_offsets", "static_sizes", "static_strides"];

const WINDOW: Directive = Directive::new(
    |p, draft| LISTS.iter().zip(1..).try_for_each(|(attr, at)| mixed::parse(p, draft, attr, at)),
    |op, p| {
        for (numbers, values) in SubView::wrap(op).lists() {
            mixed::print(numbers, values, p);
            p.space();
        }
    },
)
.spelling(LISTS);

/// The layouts of two views of one buffer.
fn layouts(from: Type, to: Type) -> Result<(Layout, Layout), String> {
    let same_memory = from.element() == to.element() && space(from) == space(to);
    require!(same_memory, "{from} and {to} differ in their elements or their memory space")?;
    Layout::of(from).zip(Layout::of(to)).ok_or_else(|| "a layout is not strided".into())
}

fn space(memref: Type) -> Option<&'static Attr> {
    match memref.kind() {
        TypeKind::MemRef { space, .. } => space.as_ref(),
        _ => None,
    }
}
