//! Ops, regions and blocks.
//!
//! Values are numbered from the start of the nearest isolated region. A region reserves numbers
//! for all its own values when it opens, and gives them back when it closes.

use std::ops::Range;

use foldhash::HashMap;

use super::properties::Form;
use super::{Decoded, Reader, since};
use crate::builtin::ModuleOp;
use crate::module::{Owner, ValueData};
use crate::{BlockId, Location, OpDef, OpState, RegionId, Type, Types, ValueId, Values};

/// The bits that say which parts an op has.
mod has {
    pub const ATTRS: u8 = 1;
    pub const RESULTS: u8 = 1 << 1;
    pub const OPERANDS: u8 = 1 << 2;
    pub const SUCCESSORS: u8 = 1 << 3;
    pub const REGIONS: u8 = 1 << 4;
    pub const USE_LIST_ORDERS: u8 = 1 << 5;
    pub const PROPERTIES: u8 = 1 << 6;
}

#[derive(Default)]
pub(super) struct Numbering {
    /// The values of the open regions. One that is used before its definition has a stand-in.
    slots: Vec<Option<ValueId>>,
    /// The slot of value number 0.
    base: usize,
    /// The slots that the innermost region has yet to fill.
    unfilled: Range<usize>,
    /// What each stand-in turned out to be.
    resolved: HashMap<ValueId, ValueId>,
    /// How many values and blocks the regions have announced. Each takes at least a byte.
    announced: u64,
}

/// Where the ops that are being read go.
#[derive(Clone, Copy)]
struct Place<'a> {
    parent: &'static OpDef,
    block: BlockId,
    siblings: &'a [BlockId],
}

impl Reader<'_> {
    pub(super) fn top_level(&mut self) -> Decoded<()> {
        self.block(Place { parent: ModuleOp::DEF, block: self.module.body().id, siblings: &[] })?;
        self.module.replace_operands(&self.values.resolved);
        Ok(())
    }

    fn block(&mut self, place: Place<'_>) -> Decoded<()> {
        let (ops, has_arguments) = self.flagged()?;
        if has_arguments {
            self.list::<_, ()>(|reader| reader.argument(place.block))?;
            if self.version >= since::USE_LIST_ORDERS && self.byte()? != 0 {
                self.skip_use_list_orders(self.module.block(place.block).arguments().len())?;
            }
        }
        (0..ops).try_for_each(|_| self.op(place))
    }

    fn argument(&mut self, block: BlockId) -> Decoded<()> {
        let (ty, has_location) = match self.version >= since::OPTIONAL_LOCATIONS {
            true => self.flagged()?,
            false => (self.unsigned()?, true),
        };
        if has_location {
            self.unsigned()?;
        }
        let ty = self.type_at(ty)?;
        let value = self.module.add_argument(block, ty);
        self.define(value)
    }

    fn op(&mut self, place: Place<'_>) -> Decoded<()> {
        let (form, parts, location) = (self.form()?, self.byte()?, self.location()?);
        let form = form.map_err(|unknown| self.module.locate(*unknown, location))?;
        let Some(def) = form.def else { return self.identity_cast(parts) };
        let mut state = OpState::new(def);
        self.head(&form, parts, place, &mut state).map_err(|error| {
            let error = error.note(format!("it belongs to a {}", def.name));
            self.module.locate(error, location)
        })?;
        // The results take their numbers before the values inside the op do.
        let results = self.reserve(state.results.as_ref().map_or(0, Types::len))?;
        if parts & has::REGIONS != 0 {
            self.nested(|reader| reader.regions(&mut state))?;
        }
        self.finish(state, location, place.block, results);
        Ok(())
    }

    /// Everything between an op's location and its regions.
    fn head(&mut self, form: &Form, parts: u8, at: Place<'_>, op: &mut OpState) -> Decoded<()> {
        if parts & has::ATTRS != 0 {
            self.add_entries(&mut op.attrs)?;
        }
        if parts & has::PROPERTIES != 0 {
            self.add_properties(form, &mut op.attrs)?;
        }
        let results;
        (results, op.operands) = self.results_and_operands(parts)?;
        if parts & has::SUCCESSORS != 0 {
            let count = at.siblings.len();
            op.successors = self.list(|reader| Ok(at.siblings[reader.index(count, "block")?]))?;
        }
        if parts & has::USE_LIST_ORDERS != 0 {
            self.skip_use_list_orders(results.len())?;
        }
        op.results = Some(results);
        self.checked((form.encoding.upgrade)(op, at.parent))?;
        op.upgrade_attrs();
        self.checked(crate::attr::sort_entries(&mut op.attrs))
    }

    fn results_and_operands(&mut self, parts: u8) -> Decoded<(Types, Values)> {
        let results = if parts & has::RESULTS != 0 { self.list(Self::ty)? } else { Types::new() };
        let has_operands = parts & has::OPERANDS != 0;
        Ok((results, if has_operands { self.list(Self::operand)? } else { Values::new() }))
    }

    fn finish(&mut self, state: OpState, location: Location, block: BlockId, slots: Range<usize>) {
        let op = self.module.new_op(state, location);
        self.module.append(block, op);
        for (slot, &value) in slots.zip(self.module.op(op).results().ids) {
            self.values.fill(slot, value);
        }
    }

    /// A portable artifact casts between its own types and those of the other dialects in it. Both
    /// are read as the same type.
    fn identity_cast(&mut self, parts: u8) -> Decoded<()> {
        let is_plain = parts & !has::USE_LIST_ORDERS == has::RESULTS | has::OPERANDS;
        let (results, operands) = self.results_and_operands(parts)?;
        if !is_plain || !operands.iter().map(|&operand| self.module.value(operand).ty()).eq(results)
        {
            return Err(self.error("an unrealized_conversion_cast changes a type"));
        }
        if parts & has::USE_LIST_ORDERS != 0 {
            self.skip_use_list_orders(operands.len())?;
        }
        operands.into_iter().try_for_each(|operand| self.define(operand))
    }

    fn regions(&mut self, op: &mut OpState) -> Decoded<()> {
        let ((count, is_isolated), outer) = (self.flagged()?, self.values.base);
        if is_isolated {
            self.values.base = self.values.slots.len();
        }
        let all = |reader: &mut Self| (0..count).map(|_| reader.region(op.def)).collect();
        op.regions = if is_isolated && self.version >= since::ISOLATED_SECTIONS {
            let (_, span) = self.section()?;
            self.within(span, all)?
        } else {
            all(self)?
        };
        self.values.base = outer;
        Ok(())
    }

    fn region(&mut self, parent: &'static OpDef) -> Decoded<RegionId> {
        let (region, blocks) = (self.module.new_region(), self.announced()?);
        if blocks == 0 {
            return Ok(region);
        }
        let own = self.values.slots.len()..self.values.slots.len() + self.announced()?;
        self.values.slots.resize(own.end, None);
        let outer = std::mem::replace(&mut self.values.unfilled, own.clone());
        let siblings: Vec<BlockId> = (0..blocks).map(|_| self.module.new_block(&[])).collect();
        for &block in &siblings {
            self.module.append_block(region, block);
            self.block(Place { parent, block, siblings: &siblings })?;
        }
        if !std::mem::replace(&mut self.values.unfilled, outer).is_empty() {
            return Err(self.error("a region has fewer values than it announces"));
        }
        self.values.slots.truncate(own.start);
        Ok(region)
    }

    /// A number of values or blocks, which the file must have room for along with all the others.
    fn announced(&mut self) -> Decoded<usize> {
        let count = self.unsigned()?;
        self.values.announced = self.values.announced.saturating_add(count);
        let fits = self.values.announced <= self.bytes.len() as u64;
        if fits { Ok(count as usize) } else { Err(self.cut_short()) }
    }

    fn operand(&mut self) -> Decoded<ValueId> {
        let visible = self.values.slots.len() - self.values.base;
        let slot = self.values.base + self.index(visible, "value")?;
        let stand_in = ValueData { ty: Type::NONE, owner: Owner::Pending };
        Ok(*self.values.slots[slot].get_or_insert_with(|| self.module.values.push(stand_in)))
    }

    fn define(&mut self, value: ValueId) -> Decoded<()> {
        if self.module.value(value).is_pending() {
            return Err(self.error("a cast comes before its operand"));
        }
        let slot = self.reserve(1)?.start;
        self.values.fill(slot, value);
        Ok(())
    }

    fn reserve(&mut self, count: usize) -> Decoded<Range<usize>> {
        let Range { start, end } = self.values.unfilled;
        if count > end - start {
            return Err(self.error("a region has more values than it announces"));
        }
        self.values.unfilled.start += count;
        Ok(start..start + count)
    }

    /// The IR keeps no lists of uses, so it has no use for their order.
    fn skip_use_list_orders(&mut self, values: usize) -> Decoded<()> {
        for _ in 0..if values > 1 { self.unsigned()? } else { 1 } {
            if values > 1 {
                self.unsigned()?;
            }
            (0..self.flagged()?.0).try_for_each(|_| self.unsigned().map(drop))?;
        }
        Ok(())
    }
}

impl Numbering {
    fn fill(&mut self, slot: usize, value: ValueId) {
        if let Some(stand_in) = self.slots[slot].replace(value) {
            self.resolved.insert(stand_in, value);
        }
    }
}
