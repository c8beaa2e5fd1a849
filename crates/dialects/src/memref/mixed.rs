//! Lists such as `[1, %i]`, which mix numbers and values. An attribute holds the numbers, with
//! [`DYNAMIC`] in the place of each value, and an operand group holds the values.

use downhaul_ir::attr::{AttrKind, I64s};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Check, DYNAMIC, Type, Value, ValueList, require};

#[derive(Clone, Copy)]
pub enum Entry<'m> {
    Number(i64),
    Value(Value<'m>),
}

/// The entries of a list that has been verified.
pub fn entries<'m>(numbers: &'m [i64], values: ValueList<'m>) -> impl Iterator<Item = Entry<'m>> {
    let mut values = values.iter();
    numbers.iter().filter_map(move |&number| match number {
        DYNAMIC => values.next().map(Entry::Value),
        _ => Some(Entry::Number(number)),
    })
}

pub(crate) fn check(numbers: &[i64], values: ValueList<'_>) -> Check {
    let (places, count) = (numbers.iter().filter(|&&n| n == DYNAMIC).count(), values.len());
    require!(places == count, "there are {count} values for {places} dynamic entries")
}

pub(crate) fn parse<'s>(
    p: &mut Parser<'s>,
    draft: &mut Draft<'s>,
    attr: &'static str,
    group: usize,
) -> Parsed<()> {
    parse_between(p, draft, attr, group, ["[", "]"])
}

pub(crate) fn parse_between<'s>(
    p: &mut Parser<'s>,
    draft: &mut Draft<'s>,
    attr: &'static str,
    group: usize,
    [open, close]: [&str; 2],
) -> Parsed<()> {
    let numbers = p.list::<_, 4>(open, close, |p| match p.peek("%") {
        true => p.operand(draft, group).map(|()| DYNAMIC),
        false => p.integer(),
    })?;
    draft.set_attr(attr, I64s::write(&numbers));
    draft.type_each(Some(group), Type::INDEX);
    Ok(())
}

pub(crate) fn print<'m>(numbers: &'m [i64], values: ValueList<'m>, p: &mut Printer) {
    print_between(numbers, values, p, ["[", "]"]);
}

pub(crate) fn print_between<'m>(
    numbers: &'m [i64],
    values: ValueList<'m>,
    p: &mut Printer,
    [open, close]: [&str; 2],
) {
    p.text(open);
    p.each(entries(numbers, values), |p, entry| match entry {
        Entry::Number(number) => write!(p, "{number}"),
        Entry::Value(value) => p.value(value),
    });
    p.text(close);
}

/// Declares the directive of one list: its attribute, and the name of its group of operands.
macro_rules! list {
    ($attr:literal, $group:literal) => {
        downhaul_ir::decl::Directive::new(
            |p, draft| $crate::memref::mixed::parse(p, draft, $attr, draft.group($group)),
            |op, p| {
                let (numbers, values) = $crate::memref::mixed::of(op, $attr, $group);
                $crate::memref::mixed::print(numbers, values, p);
            },
        )
        .spelling(&[$attr])
    };
}
pub(crate) use list;

/// The list in an attribute and in the group of operands of that name.
pub fn of<'m>(op: downhaul_ir::Op<'m>, attr: &str, group: &str) -> (&'m [i64], ValueList<'m>) {
    let index =
        op.def().operands.iter().position(|it| it.name == group).expect("the op declares it");
    (op.attr(attr).and_then(I64s::read).unwrap_or_default(), op.operand_group(index))
}
