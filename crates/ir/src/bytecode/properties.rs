//! What an op's name stands for, and its properties.
//!
//! Properties are the op's own attributes. They are stored without names, in alphabetical order,
//! so the reader must know which ones the writer's release had.

use std::rc::Rc;

use super::{Decoded, Encoding, Reader, Stored, since};
use crate::attr::{AttrKind, I32s};
use crate::decl::SEGMENTS;
use crate::{Attr, Diagnostic, NamedAttr, OpDef};

pub(super) struct OpName<'b> {
    dialect: usize,
    name: &'b str,
    /// Whether the writer knew the op. If not, it stored the properties as a dictionary.
    has_layout: bool,
    form: Option<Rc<Form>>,
}

impl<'b> OpName<'b> {
    pub fn new(dialect: usize, name: &'b str, has_layout: bool) -> Self {
        Self { dialect, name, has_layout, form: None }
    }
}

/// How to read the ops of one name.
pub(super) struct Form {
    /// `None` for a cast between two spellings of one type, which is read as its operand.
    pub def: Option<&'static OpDef>,
    pub encoding: &'static Encoding,
    layouts: Option<Vec<Vec<Slot>>>,
}

#[derive(Clone, Copy)]
struct Slot {
    name: &'static str,
    is_optional: bool,
}

impl Reader<'_> {
    /// Reads the name of an op.
    pub(super) fn form(&mut self) -> Decoded<Result<Rc<Form>, Box<Diagnostic>>> {
        let index = self.index(self.op_names.len(), "op name")?;
        let OpName { dialect, name, has_layout, ref form } = self.op_names[index];
        if let Some(known) = form {
            return Ok(Ok(known.clone()));
        }
        let (prefix, encoding) = self.dialects[dialect];
        let (full, stored) = (format!("{prefix}.{name}"), (encoding.stored)(name));
        let def = self.registry.op(stored.as_ref().map_or(&full, |stored| &stored.name));
        if def.is_none() && full != "builtin.unrealized_conversion_cast" {
            return Ok(Err(Diagnostic::error("unknown-op", format!("unknown op `{full}`")).into()));
        }
        let layouts = def.filter(|_| has_layout).map(|def| layouts(def, stored));
        let form = Rc::new(Form { def, encoding, layouts });
        Ok(Ok(self.op_names[index].form.insert(form).clone()))
    }

    /// Reads a reference to a dictionary, and adds its entries to `attrs`.
    pub(super) fn add_entries(&mut self, attrs: &mut Vec<NamedAttr>) -> Decoded<()> {
        match self.attr()? {
            Attr::Dict(entries) => attrs.extend_from_slice(&entries),
            other => return Err(self.error(format!("{} is no dictionary", other.abridged()))),
        }
        Ok(())
    }

    /// Reads a reference to properties, and adds them to `attrs`.
    pub(super) fn add_properties(
        &mut self,
        form: &Form,
        attrs: &mut Vec<NamedAttr>,
    ) -> Decoded<()> {
        let (Some(def), Some(layouts)) = (form.def, &form.layouts) else {
            return self.add_entries(attrs);
        };
        let index = self.index(self.properties.len(), "set of properties")?;
        self.within(self.properties[index].clone(), |reader| {
            let layout = reader.layout_among(def, layouts)?;
            let packs = reader.version >= since::PACKED_SEGMENTS;
            let is_packed = |slot: &&Slot| packs && is_segments(slot.name);
            attrs.reserve_exact(layout.len());
            for &Slot { name, is_optional } in layout.iter().filter(|slot| !is_packed(slot)) {
                let value =
                    if is_optional { reader.optional_attr()? } else { Some(reader.attr()?) };
                attrs.extend(value.map(|value| NamedAttr { name, value }));
            }
            for &Slot { name, .. } in layout.iter().filter(is_packed) {
                let groups = if name == SEGMENTS { def.operands.len() } else { def.results.len() };
                // A declaration may join the groups of results, of which there are then two.
                let sizes = reader.segments(groups.max(2))?;
                attrs.push(NamedAttr { name, value: I32s::write(&sizes) });
            }
            Ok(())
        })
    }

    /// The layout that has as many slots as the current span has references.
    fn layout_among<'l>(&mut self, def: &OpDef, layouts: &'l [Vec<Slot>]) -> Decoded<&'l [Slot]> {
        let count = self.peek(self.span.clone(), |reader| {
            let mut count = 0;
            while !reader.span.is_empty() {
                count += reader.unsigned().map(|_| 1)?;
            }
            Ok(count)
        })?;
        let fits = |layout: &&Vec<Slot>| {
            layout.len() == count || layout.iter().any(|slot| is_segments(slot.name))
        };
        layouts.iter().find(fits).map(Vec::as_slice).ok_or_else(|| {
            let error = self.error(format!("no known release gives {def:?} {count} properties"));
            error.note("only text and StableHLO's portable artifacts suit every release").into()
        })
    }

    /// The sizes of `count` groups: either the first few, or those that are not zero.
    fn segments(&mut self, count: usize) -> Decoded<Vec<i64>> {
        let (stored, is_sparse) = self.flagged()?;
        let index_bits = if is_sparse && stored > 0 { self.unsigned()?.min(8) } else { 0 };
        let mut sizes = vec![0; count];
        for position in 0..stored {
            let word = self.unsigned()?;
            let index = if is_sparse { word & ((1 << index_bits) - 1) } else { position };
            sizes[self.below(index, count, "group")?] = i64::from((word >> index_bits) as i32);
        }
        Ok(sizes)
    }
}

fn is_segments(name: &str) -> bool {
    name.ends_with("SegmentSizes")
}

fn layouts(def: &OpDef, stored: Option<Stored>) -> Vec<Vec<Slot>> {
    let Some(Stored { layouts, .. }) = stored else {
        let declared =
            def.attrs.iter().map(|attr| Slot { name: attr.name, is_optional: !attr.required });
        let mut layout: Vec<Slot> = declared.collect();
        layout.sort_by_key(|slot| slot.name);
        return vec![layout];
    };
    let slot = |word: &'static str| Slot {
        name: word.trim_end_matches('?'),
        is_optional: word.ends_with('?'),
    };
    layouts.iter().map(|layout| layout.split_ascii_whitespace().map(slot).collect()).collect()
}
