//! Resolves the names of values and blocks while parsing.
//!
//! A name is visible until the end of the region that defines it, but not inside an isolated op.
//! A value used before its definition gets a placeholder, which is patched at the end of the file.

use foldhash::HashMap;

use super::name_table::{Definition, Name, NameTable};
use super::{LabelText, Parsed, Parser};
use crate::module::{Owner, ValueData};
use crate::{BlockId, Id, Type, ValueId};

/// How many names on either side of an undefined one may be what was meant.
const NEARBY: usize = 500;

/// A mention of a value, such as `%x` or `%x#1`.
#[derive(Clone, Copy)]
pub(super) struct Use<'s> {
    pub name: Name<'s>,
    pub index: u32,
}

#[derive(Default)]
pub(super) struct Scopes<'s> {
    current: Names<'s>,
    regions: Vec<RegionScope<'s>>,
    /// The real value behind each placeholder.
    resolved: HashMap<ValueId, ValueId>,
}

/// The values of one isolated op.
#[derive(Default)]
struct Names<'s> {
    defined: NameTable<'s>,
    /// The keys of `defined`, in order.
    order: Vec<Name<'s>>,
    awaited: HashMap<&'s str, Vec<(Use<'s>, ValueId)>>,
}

struct RegionScope<'s> {
    /// The enclosing names, if this region hides them.
    hidden: Option<Names<'s>>,
    names_outside: usize,
    /// How many definitions the index had before it.
    indexed_outside: usize,
    default_dialect: &'static str,
    /// Each block, with its first mention for as long as it is undefined.
    blocks: HashMap<&'s str, (BlockId, Option<usize>)>,
}

impl<'s> Scopes<'s> {
    /// Forgets the names of the innermost region, and returns them if it was isolated.
    fn leave_region(&mut self) -> Option<Names<'s>> {
        let region = self.regions.pop()?;
        if let Some(hidden) = region.hidden {
            return Some(std::mem::replace(&mut self.current, hidden));
        }
        for name in self.current.order.drain(region.names_outside..) {
            self.current.defined.remove(name);
        }
        None
    }

    pub fn depth(&self) -> usize {
        self.regions.len()
    }

    /// The dialects to try for an op without a prefix, innermost first.
    pub fn default_dialects(&self) -> impl Iterator<Item = &'static str> {
        self.regions.iter().rev().map(|region| region.default_dialect)
    }
}

impl<'s> Parser<'s> {
    pub(super) fn enter_region(&mut self, isolated: bool, default_dialect: &'static str) {
        let Scopes { current, regions, .. } = &mut self.scopes;
        regions.push(RegionScope {
            hidden: isolated.then(|| std::mem::take(current)),
            names_outside: current.order.len(),
            indexed_outside: self.index.as_ref().map_or(0, |index| index.definitions.len()),
            default_dialect,
            blocks: HashMap::default(),
        });
    }

    fn close_region(&mut self) -> Option<Names<'s>> {
        if let (Some(index), Some(region)) = (&mut self.index, self.scopes.regions.last()) {
            index.close(region.indexed_outside, self.at);
        }
        self.scopes.leave_region()
    }

    /// Leaves the regions of an op that could not be read.
    pub(super) fn unwind(&mut self, depth: usize) {
        while self.scopes.depth() > depth {
            self.close_region();
        }
    }

    /// Names the results of an op that could not be read.
    pub(super) fn define_unknown(&mut self, name: Name<'s>) {
        let unknown = self.placeholder(None);
        // A name that is taken keeps its meaning.
        if self.scopes.current.defined.get(name).is_none() {
            _ = self.define(name, unknown, 0);
        }
    }

    /// Notes a use of `name` in the index, and says whether it is defined.
    pub(super) fn mention(&mut self, name: Name<'s>) -> bool {
        self.mention_result(Use { name, index: 0 })
    }

    #[cold]
    fn mention_result(&mut self, Use { name, index: result }: Use<'s>) -> bool {
        let found = self.index.as_mut().zip(self.scopes.current.defined.get(name));
        found.map(|(index, values)| index.mention(name, result, values)).is_some()
    }

    pub(super) fn leave_region(&mut self) -> Parsed<()> {
        let blocks = &self.scopes.regions.last().expect("a region was entered").blocks;
        let undefined = blocks.iter().filter_map(|(name, block)| Some((block.1?, name)));
        if let Some((offset, name)) = undefined.min() {
            return Err(self.error_at(offset, format!("the block {name} is not defined")));
        }
        let Some(names) = self.close_region() else { return Ok(()) };
        let mut undefined: Vec<Use<'_>> = names.awaited.values().map(|uses| uses[0].0).collect();
        undefined.sort_by_key(|used| used.name.offset);
        undefined.into_iter().try_for_each(|used| {
            let (name, offset) = (used.name.text, used.name.offset as usize);
            let message = format!("{name} is not defined here");
            let error = self.coded_error("syntax.undefined-value", offset, message);
            let next = names.order.partition_point(|name| name.offset < used.name.offset);
            let nearby = names.order.iter().skip(next.saturating_sub(NEARBY)).take(2 * NEARBY);
            self.report(error.suggest(name, nearby.map(|name| name.text)))
        })
    }

    #[inline(always)]
    pub(super) fn value_use(&mut self) -> Parsed<Use<'s>> {
        let name = self.value_name("a value such as %x")?;
        let mut index = 0;
        if let [b'#', b'0'..=b'9', ..] = self.rest() {
            self.advance(1);
            index = self.integer()?.try_into().unwrap_or(u32::MAX);
        }
        if self.index.is_some() {
            self.mention_result(Use { name, index });
        }
        Ok(Use { name, index })
    }

    /// The value that `used` names, which must have the type `spelled` if there is one.
    #[inline]
    pub(super) fn resolve(&mut self, used: Use<'s>, spelled: Option<Type>) -> Parsed<ValueId> {
        if let Some((first, 1..)) = self.scopes.current.defined.get(used.name)
            && used.index == 0
            && spelled.is_none_or(|spelled| spelled == self.module.value(first).ty())
        {
            return Ok(first);
        }
        self.resolve_any(used, spelled)
    }

    fn resolve_any(&mut self, used: Use<'s>, spelled: Option<Type>) -> Parsed<ValueId> {
        if let Some(values) = self.scopes.current.defined.get(used.name) {
            return self.pick(used, values, spelled);
        }
        let placeholder = self.placeholder(spelled);
        self.scopes.current.awaited.entry(used.name.text).or_default().push((used, placeholder));
        Ok(placeholder)
    }

    fn placeholder(&mut self, spelled: Option<Type>) -> ValueId {
        let ty = spelled.unwrap_or(Type::NONE);
        self.module.values.push(ValueData { ty, owner: Owner::Pending })
    }

    fn pick(
        &mut self,
        used: Use<'s>,
        values: Definition,
        spelled: Option<Type>,
    ) -> Parsed<ValueId> {
        let (Use { name, index }, (first, count)) = (used, values);
        let (name, offset) = (name.text, name.offset as usize);
        if count == 0 {
            return Ok(self.placeholder(spelled));
        }
        if index >= count {
            return Err(self.error_at(offset, format!("{name} has no result #{index}")));
        }
        let value = ValueId::new(first.index() + index as usize);
        let actual = self.module.value(value).ty();
        match spelled.filter(|&spelled| spelled != actual) {
            Some(spelled) => {
                let message = format!("{name} has the type {actual}, but is used as {spelled}");
                self.report(*self.coded_error("syntax.value-type", offset, message))?;
                Ok(self.placeholder(Some(spelled)))
            }
            None => Ok(value),
        }
    }

    /// Gives `name` to `count` values with consecutive ids.
    #[inline]
    pub(super) fn define(&mut self, name: Name<'s>, first: ValueId, count: u32) -> Parsed<()> {
        let names = &mut self.scopes.current;
        if !names.defined.insert(name, (first, count)) {
            return Err(
                self.error_at(name.offset as usize, format!("{} is already defined", name.text))
            );
        }
        names.order.push(name);
        if let Some(index) = &mut self.index {
            index.define(name, (first, count));
        }
        if names.awaited.is_empty() { Ok(()) } else { self.resolve_awaited(name, (first, count)) }
    }

    fn resolve_awaited(&mut self, name: Name<'s>, values: Definition) -> Parsed<()> {
        for (used, placeholder) in self.scopes.current.awaited.remove(name.text).unwrap_or_default()
        {
            let spelled = Some(self.module.value(placeholder).ty()).filter(|&ty| ty != Type::NONE);
            let value = self.pick(used, values, spelled)?;
            self.mention_result(used);
            self.scopes.resolved.insert(placeholder, value);
        }
        Ok(())
    }

    pub(super) fn patch_forward_references(&mut self) {
        self.module.replace_operands(&self.scopes.resolved);
    }

    /// `^name`, as the target of a branch.
    pub fn successor(&mut self) -> Parsed<BlockId> {
        let (start, block) = (self.at, self.named_block()?.0);
        self.note(start, |index, span| {
            index.labels.push(LabelText { span, block, is_definition: false });
        });
        Ok(block)
    }

    /// `^name`, at the start of its block.
    pub(super) fn block_label(&mut self) -> Parsed<BlockId> {
        let start = self.at;
        let (block, undefined_at) = self.named_block()?;
        let (block, is_new) = (*block, undefined_at.take().is_some());
        self.note(start, |index, span| {
            index.labels.push(LabelText { span, block, is_definition: true });
        });
        if is_new { Ok(block) } else { Err(self.error_at(start, "this block is already defined")) }
    }

    fn named_block(&mut self) -> Parsed<&mut (BlockId, Option<usize>)> {
        let (start, name) = (self.at, self.sigil_name(b'^', "a block such as ^bb1")?);
        let blocks = &mut self.scopes.regions.last_mut().expect("a region was entered").blocks;
        Ok(blocks.entry(name).or_insert_with(|| (self.module.new_block(&[]), Some(start))))
    }
}
