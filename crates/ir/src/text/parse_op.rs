//! Parses ops, regions and blocks.

use smallvec::SmallVec;

use super::name_table::Name;
use super::{Draft, OpText, Parsed, Parser};
use crate::decl::DefaultDialect;
use crate::{
    BlockId, Diagnostic, Location, Module, OpDef, OpId, OriginId, RegionId, Traits, Type, verify,
};

/// A name, and how many results it stands for.
type ResultName<'s> = (Name<'s>, u32);

/// An argument of an entry block that custom syntax names ahead of the region.
#[derive(Clone, Copy)]
pub struct Argument<'s> {
    name: Name<'s>,
    pub ty: Type,
    origin: Option<OriginId>,
}

impl Argument<'_> {
    pub fn with_type(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    pub fn with_origin(self, origin: Option<OriginId>) -> Self {
        Self { origin, ..self }
    }
}

impl<'s> Parser<'s> {
    /// The module so far, for directives that build implicit regions and terminators.
    pub fn module(&mut self) -> &mut Module {
        &mut self.module
    }

    /// `%a, %b:2 =`, if it comes next.
    #[inline(always)]
    pub(super) fn result_names(&mut self) -> Parsed<SmallVec<[ResultName<'s>; 2]>> {
        let mut names = SmallVec::new();
        while self.peek("%") {
            let name = self.value_name("a name such as %x")?;
            let count = if self.eat(":") { self.integer()?.clamp(0, 1 << 30) as u32 } else { 1 };
            names.push((name, count));
            if !self.eat(",") {
                self.expect("=")?;
                break;
            }
        }
        Ok(names)
    }

    pub(super) fn operation(&mut self, block: BlockId) -> Parsed<()> {
        let (start, names) = (self.at, self.result_names()?);
        let offset = self.at;
        let op = self.op_after_results(start, block)?;
        let results = self.module.op(op).results().ids;
        if let (&[(name, 1)], &[result]) = (&names[..], results) {
            return self.define(name, result, 1);
        }
        let count = results.len();
        let named: usize = names.iter().map(|&(_, count)| count as usize).sum();
        if !names.is_empty() && (named != count || names.iter().any(|name| name.1 == 0)) {
            let message = format!("the op has {count} results, but {named} are named");
            return Err(self.error_at(offset, message));
        }
        let mut next = 0;
        for &(name, count) in &names {
            self.define(name, self.module.op(op).results().ids[next], count)?;
            next += count as usize;
        }
        Ok(())
    }

    fn op_after_results(&mut self, start: usize, block: BlockId) -> Parsed<OpId> {
        let (offset, custom) = (self.at, !self.peek("\""));
        let (def, mut slot) = (self.op_name()?, 0);
        let whole = start..self.text.len();
        self.note(offset, |index, name| {
            slot = index.ops.len();
            index.ops.push(OpText { name, def, whole, id: None });
        });
        let mut draft = Draft::new(def, offset);
        match def.syntax {
            _ if !custom => self.generic_op(&mut draft)?,
            Some(syntax) => self.custom_syntax(syntax, &mut draft)?,
            None => {
                let message = format!("{0} has only the generic form, \"{0}\"(...)", def.name);
                return Err(self.error_at(offset, message));
            }
        }
        let location = Location { offset: Some(offset as u32), origin: self.location()? };
        self.complete(&mut draft, custom)?;
        let infers = draft.state.results.is_none() && !def.results.is_empty();
        let op = self.module.new_op(draft.state, location);
        self.module.append(block, op);
        self.note(start, |index, whole| {
            (index.ops[slot].whole, index.ops[slot].id) = (whole, Some(op));
        });
        if infers {
            let types = verify::infer_checked(self.module.op(op))?;
            self.module.add_results(op, &types);
        }
        Ok(op)
    }

    /// The name of a registered op, bare or in quotes.
    pub fn op_name(&mut self) -> Parsed<&'static OpDef> {
        let offset = self.at;
        let name = match self.peek_word().len() {
            0 if self.peek("\"") => self.string()?,
            0 => return Err(self.expected("an op")),
            length => self.take(length).into(),
        };
        self.find_op(&name).ok_or_else(|| self.unknown_op(&name, offset))
    }

    #[inline]
    pub(super) fn find_op(&self, name: &str) -> Option<&'static OpDef> {
        let prefixed = |dialect| self.registry.op(&format!("{dialect}.{name}"));
        self.registry.op(name).or_else(|| self.scopes.default_dialects().find_map(prefixed))
    }

    #[cold]
    fn unknown_op(&mut self, name: &str, offset: usize) -> Box<Diagnostic> {
        let (message, registry) = (format!("unknown op `{name}`"), self.registry);
        match registry.dialects().iter().find_map(|dialect| dialect.explain_unknown?(name)) {
            Some(explanation) => {
                self.recovery.is_lost = self.index.is_none();
                self.coded_error("unknown-op", offset, format!("{message}: {explanation}"))
            }
            None => {
                let error = self.coded_error("unknown-op", offset, message);
                error.did_you_mean(registry.op_meant(name)).into()
            }
        }
    }

    /// What follows the name of an op in generic form.
    pub fn generic_op(&mut self, draft: &mut Draft<'s>) -> Parsed<()> {
        self.each("(", ")", |p| p.operand(draft, 0))?;
        if self.peek("[") {
            draft.state.successors = self.list("[", "]", Self::successor)?;
        }
        if self.eat("<") {
            self.attr_dict(&mut draft.state.attrs)?;
            self.expect(">")?;
        }
        if self.peek("(") {
            self.each("(", ")", |p| p.region(draft, &[]).map(drop))?;
        }
        self.op_attrs(draft)?;
        self.expect(":")?;
        self.op_signature(draft)
    }

    /// `%name`. The caller sets its type.
    pub fn argument_name(&mut self) -> Parsed<Argument<'s>> {
        Ok(Argument { name: self.value_name("a name such as %x")?, ty: Type::NONE, origin: None })
    }

    /// `%name: type`, with an optional location.
    pub fn argument(&mut self) -> Parsed<Argument<'s>> {
        let named = self.argument_name()?;
        self.expect(":")?;
        let ty = self.ty()?;
        Ok(Argument { ty, origin: self.location()?, ..named })
    }

    /// `{ blocks }`, added to the draft's regions. `arguments` are those of the entry block,
    /// unless that has a label.
    pub fn region(
        &mut self,
        draft: &mut Draft<'s>,
        arguments: &[Argument<'s>],
    ) -> Parsed<RegionId> {
        let (def, region) = (draft.state.def, self.module.new_region());
        draft.state.regions.push(region);
        self.expect("{")?;
        let default_dialect = def.interface().map_or("", |DefaultDialect(name)| name);
        self.enter_region(def.traits.contains(Traits::ISOLATED), default_dialect);
        let needs_block = !arguments.is_empty() || def.traits.contains(Traits::NO_TERMINATOR);
        if self.peek("^") && !arguments.is_empty() {
            return Err(self.error("the entry block's arguments are already named"));
        }
        if !self.peek("^") && (needs_block || !self.peek("}")) {
            let entry = self.module.new_block(&[]);
            self.block(region, entry, arguments)?;
        }
        while !self.eat("}") {
            let block = self.block_label()?;
            let arguments: SmallVec<[_; 4]> =
                if self.peek("(") { self.list("(", ")", Self::argument)? } else { SmallVec::new() };
            self.expect(":")?;
            self.block(region, block, &arguments)?;
        }
        self.leave_region()?;
        Ok(region)
    }

    fn block(
        &mut self,
        region: RegionId,
        block: BlockId,
        arguments: &[Argument<'s>],
    ) -> Parsed<()> {
        self.module.append_block(region, block);
        for argument in arguments {
            let value = self.module.add_argument(block, argument.ty);
            self.module.argument_origins.extend(argument.origin.map(|origin| (value, origin)));
            self.define(argument.name, value, 1)?;
        }
        self.nested(|p| {
            while !matches!(p.next_byte(), b'^' | b'}') {
                p.operation_or_gap(block)?;
            }
            Ok(())
        })
    }
}
