//! Interprets an op's declared syntax, in both directions.

use super::{Draft, Parsed, Parser, Printer, RegionStyle, separated};
use crate::decl::{Arity, Element, SEGMENTS, Slot};
use crate::{Op, OpDef, Value, ValueList};

impl<'s> Parser<'s> {
    pub(super) fn custom_syntax(
        &mut self,
        syntax: &[Element],
        draft: &mut Draft<'s>,
    ) -> Parsed<()> {
        for element in syntax {
            self.element(element, draft)?;
        }
        Ok(())
    }

    /// A call would cost more than most elements do.
    #[inline(always)]
    fn element(&mut self, element: &Element, draft: &mut Draft<'s>) -> Parsed<()> {
        let def = draft.state.def;
        match *element {
            Element::Space => {}
            Element::Token(token) => self.expect(token)?,
            Element::Operands(group) => match def.operands[group].arity {
                Arity::Many => drop(self.operands(draft, group)?),
                Arity::Optional if !self.peek("%") => {}
                Arity::Optional | Arity::One => self.operand(draft, group)?,
            },
            Element::Attr(index) => {
                let attr = &def.attrs[index];
                draft.set_attr(attr.name, (attr.parse)(self)?);
            }
            Element::Region(_) => drop(self.region(draft, &[])?),
            Element::Successor(_) => draft.state.successors.push(self.successor()?),
            Element::Type(slots) => self.slot_types(slots, draft)?,
            Element::Signature => self.op_signature(draft)?,
            Element::AttrDict { keyword: false } => self.op_attrs(draft)?,
            Element::AttrDict { keyword: true } => self.op_attrs_with_keyword(draft)?,
            Element::Optional(elements) if self.starts(elements, draft) => {
                self.custom_syntax(elements, draft)?;
            }
            Element::Optional(_) => {}
            Element::Directive(directive) => (directive.parse)(self, draft)?,
        }
        Ok(())
    }

    /// Whether an optional group comes next: its leading tokens do, or else its first item.
    #[inline(never)]
    fn starts(&mut self, group: &[Element], draft: &Draft<'s>) -> bool {
        let (start, def) = (self.at, draft.state.def);
        let mut elements = group.iter().filter(|element| !matches!(element, Element::Space));
        let found = loop {
            let only_commas = self.text[start..self.at].trim().chars().all(|c| c == ',');
            break match elements.next() {
                Some(Element::Token(token)) if self.eat(token) => continue,
                Some(Element::Token(_)) => false,
                _ if !only_commas => true,
                Some(Element::Operands(_)) => self.peek("%"),
                Some(Element::Region(_)) => self.peek("{"),
                Some(Element::Attr(index)) => {
                    !self.peek("{") && (def.attrs[*index].parse)(self).is_ok()
                }
                _ => self.at > start,
            };
        };
        self.rewind(start);
        found
    }

    #[inline(never)]
    fn slot_types(&mut self, slots: &[Slot], draft: &mut Draft<'s>) -> Parsed<()> {
        let types = match *slots {
            [Slot::Operand(group)] if is_variable(draft.state.def, slots[0]) => {
                let types = match draft.operand_count(Some(group)) {
                    0 => return Ok(()),
                    1 => smallvec::smallvec![self.ty()?],
                    _ => self.types()?,
                };
                return self.type_operands(draft, Some(group), &types);
            }
            [only] if is_variable(draft.state.def, only) => self.types()?,
            _ => smallvec::smallvec![self.ty()?],
        };
        for &slot in slots {
            match slot {
                Slot::Operand(group) => draft.type_each(Some(group), types[0]),
                // Syntax spells results in their declared order.
                Slot::Result(_) => {
                    draft.state.results.get_or_insert_default().extend_from_slice(&types)
                }
            }
        }
        Ok(())
    }
}

impl Printer {
    pub(super) fn custom_syntax(&mut self, syntax: &[Element], op: Op<'_>) {
        let def = op.def();
        for element in syntax {
            match *element {
                Element::Space => self.space(),
                Element::Token(token) => self.token(token),
                Element::Operands(group) => self.values(op.operand_group(group)),
                Element::Attr(index) => {
                    if let Some(attr) = op.attr(def.attrs[index].name) {
                        (def.attrs[index].print)(attr, self);
                    }
                }
                Element::Region(index) => self.region(op.region(index), RegionStyle::FULL),
                Element::Successor(index) => {
                    op.successors().skip(index).take(1).for_each(|to| self.successor(to));
                }
                Element::Type(&[only]) => write!(self, "{}", separated(members(op, only).types())),
                Element::Type(slots) => {
                    write!(self, "{}", separated(shared(op, slots).take(1).map(Value::ty)));
                }
                Element::Signature => self.op_signature(op),
                Element::AttrDict { keyword } => {
                    let whole = def.syntax.unwrap_or_default();
                    let is_spelled = |name: &str| name == SEGMENTS || spells(whole, def, name);
                    self.attrs_unless(op, if keyword { "attributes" } else { "" }, is_spelled);
                }
                Element::Optional(elements) if is_present(elements, op) => {
                    self.custom_syntax(elements, op);
                }
                Element::Optional(_) => {}
                Element::Directive(directive) => (directive.print)(op, self),
            }
        }
    }
}

/// Whether parsing what `syntax` prints for `op` gives `op` again.
pub(super) fn expresses(syntax: &[Element], op: Op<'_>) -> bool {
    syntax.iter().all(|element| match *element {
        Element::Type(slots) if slots.len() > 1 => {
            let mut types = shared(op, slots).map(Value::ty);
            types.next().is_some_and(|first| types.all(|ty| ty == first))
        }
        Element::Optional(elements) => !is_present(elements, op) || expresses(elements, op),
        Element::Directive(directive) => (directive.expresses)(op),
        _ => true,
    })
}

fn spells(syntax: &[Element], def: &OpDef, name: &str) -> bool {
    syntax.iter().any(|element| match *element {
        Element::Attr(index) => def.attrs[index].name == name,
        Element::Optional(elements) => spells(elements, def, name),
        Element::Directive(directive) => directive.spells.contains(&name),
        _ => false,
    })
}

fn is_present(group: &[Element], op: Op<'_>) -> bool {
    let anchor = group.iter().find_map(|element| match *element {
        Element::Operands(group) => Some(!op.operand_group(group).is_empty()),
        Element::Attr(index) => Some(op.attr(op.def().attrs[index].name).is_some()),
        Element::Region(index) => Some(!op.region(index).is_empty()),
        Element::Type(slots) => Some(shared(op, slots).next().is_some()),
        Element::Directive(directive) => {
            Some(directive.spells.iter().any(|a| op.attr(a).is_some()))
        }
        _ => None,
    });
    anchor.unwrap_or(false)
}

fn is_variable(def: &OpDef, slot: Slot) -> bool {
    match slot {
        Slot::Operand(group) => def.operands[group].arity != Arity::One,
        Slot::Result(group) => def.results[group].arity != Arity::One,
    }
}

fn members(op: Op<'_>, slot: Slot) -> ValueList<'_> {
    match slot {
        Slot::Operand(group) => op.operand_group(group),
        Slot::Result(group) => op.result_group(group),
    }
}

fn shared<'m>(op: Op<'m>, slots: &[Slot]) -> impl Iterator<Item = Value<'m>> + Clone {
    slots.iter().flat_map(move |&slot| members(op, slot))
}
