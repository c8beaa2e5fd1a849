//! An op whose text is still being read. Directives fill it in, in whatever order they like.

use smallvec::SmallVec;

use super::scope::Use;
use super::{Parsed, Parser};
use crate::attr::{AttrKind, I32s};
use crate::decl::SEGMENTS;
use crate::{Attr, NamedAttr, OpDef, OpState, Type, Types};

pub struct Draft<'s> {
    /// Everything but the operands. Result types that stay `None` are inferred.
    pub state: OpState,
    /// The offset of the op's name.
    pub offset: usize,
    operands: SmallVec<[Operand<'s>; 4]>,
}

struct Operand<'s> {
    used: Use<'s>,
    group: usize,
    /// `None` where the syntax does not spell the type.
    ty: Option<Type>,
}

impl<'s> Draft<'s> {
    #[inline]
    pub(super) fn new(def: &'static OpDef, offset: usize) -> Self {
        Self { state: OpState::new(def), offset, operands: SmallVec::new() }
    }

    pub fn set_attr(&mut self, name: &'static str, value: Attr) {
        if self.state.attrs.capacity() == 0 {
            self.state.attrs = vec![NamedAttr { name, value }];
            return;
        }
        self.state.attrs.retain(|attr| attr.name != name);
        // The op keeps no spare room.
        self.state.attrs.reserve_exact(1);
        self.state.attrs.push(NamedAttr { name, value });
    }

    #[inline]
    pub fn set_results(&mut self, types: &[Type]) {
        self.state.results = Some(SmallVec::from_slice(types));
    }

    /// The index of the operand group that the declaration calls `name`.
    pub fn group(&self, name: &str) -> usize {
        let groups = self.state.def.operands;
        groups.iter().position(|group| group.name == name).expect("the op declares this group")
    }

    /// How many operands have been read, of one group or of all.
    pub fn operand_count(&self, group: Option<usize>) -> usize {
        self.operands.iter().filter(|operand| group.is_none_or(|g| operand.group == g)).count()
    }

    /// The types that have been spelled so far, in declared order.
    pub fn operand_types(&self) -> impl Iterator<Item = Type> {
        self.operands.iter().filter_map(|operand| operand.ty)
    }

    /// Gives one type to every operand read so far, of one group or of all.
    pub fn type_each(&mut self, group: Option<usize>, ty: Type) {
        self.members(group).for_each(|operand| operand.ty = Some(ty));
    }

    fn members(&mut self, group: Option<usize>) -> impl Iterator<Item = &mut Operand<'s>> {
        self.operands.iter_mut().filter(move |operand| group.is_none_or(|g| operand.group == g))
    }

    #[inline(always)]
    fn push(&mut self, used: Use<'s>, group: usize) {
        let operand = Operand { used, group, ty: None };
        match self.operands.last().is_none_or(|last| last.group <= group) {
            true => self.operands.push(operand),
            false => self
                .operands
                .insert(self.operands.partition_point(|other| other.group <= group), operand),
        }
    }
}

impl<'s> Parser<'s> {
    /// Reads one operand into a group.
    #[inline]
    pub fn operand(&mut self, draft: &mut Draft<'s>, group: usize) -> Parsed<()> {
        self.value_use().map(|used| draft.push(used, group))
    }

    /// Reads any number of operands into a group. A comma that no value follows is left unread.
    pub fn operands(&mut self, draft: &mut Draft<'s>, group: usize) -> Parsed<usize> {
        let (mut count, mut end) = (0, self.at);
        while self.peek("%") {
            self.operand(draft, group)?;
            (count, end) = (count + 1, self.at);
            if !self.eat(",") {
                break;
            }
        }
        self.rewind(end);
        Ok(count)
    }

    /// Gives types to the operands that have none yet, of one group or of all, in declared order.
    pub fn type_operands(
        &self,
        draft: &mut Draft<'s>,
        group: Option<usize>,
        types: &[Type],
    ) -> Parsed<()> {
        let mut count = 0;
        for operand in draft.members(group).filter(|operand| operand.ty.is_none()) {
            operand.ty = types.get(count).copied();
            count += 1;
        }
        if count != types.len() {
            let message = format!("there are {count} operands, but {} types", types.len());
            return Err(self.error_at(draft.offset, message));
        }
        Ok(())
    }

    /// `(operand types) -> result types`
    pub fn op_signature(&mut self, draft: &mut Draft<'s>) -> Parsed<()> {
        let mut inputs = Types::new();
        self.each("(", ")", |p| p.ty().map(|ty| inputs.push(ty)))?;
        self.expect("->")?;
        match self.peek("(") {
            true => draft.state.results = Some(self.result_types()?),
            false => draft.set_results(&[self.ty()?]),
        }
        self.type_operands(draft, None, &inputs)
    }

    /// `{...}`, if it comes next.
    #[inline]
    pub fn op_attrs(&mut self, draft: &mut Draft<'s>) -> Parsed<()> {
        if !matches!(self.next_byte(), b'<' | b'{') {
            return Ok(());
        }
        self.op_properties(draft)?;
        if self.peek("{") { self.attr_dict(&mut draft.state.attrs) } else { Ok(()) }
    }

    /// `attributes {...}`, if it comes next.
    pub fn op_attrs_with_keyword(&mut self, draft: &mut Draft<'s>) -> Parsed<()> {
        self.op_properties(draft)?;
        if self.eat("attributes") { self.attr_dict(&mut draft.state.attrs) } else { Ok(()) }
    }

    /// `<name = value, ...>`, in which MLIR 24 sets an op's own attributes apart from the others.
    fn op_properties(&mut self, draft: &mut Draft<'s>) -> Parsed<()> {
        // `ub.poison` has an attribute of its own in angle brackets.
        let is_next = self.peek("<") && !self.peek("<#");
        if is_next { self.entries_between("<", ">", &mut draft.state.attrs) } else { Ok(()) }
    }

    /// Resolves the operands, and brings the attributes to the form that the op declares.
    pub(super) fn complete(&mut self, draft: &mut Draft<'s>, custom: bool) -> Parsed<()> {
        let def = draft.state.def;
        if custom && def.attr(SEGMENTS).is_some() {
            let count = |group| draft.operand_count(Some(group)) as i64;
            let sizes: Vec<i64> = (0..def.operands.len()).map(count).collect();
            draft.set_attr(SEGMENTS, I32s::write(&sizes));
        }
        draft.state.upgrade_attrs();
        for operand in &draft.operands {
            draft.state.operands.push(self.resolve(operand.used, operand.ty)?);
        }
        Ok(())
    }
}
