//! Lists such as `[1, %i]`, which mix numbers and values. An attribute holds the numbers, with
//! [`DYNAMIC`] in the place of each value, and an operand group holds the values.

use downhaul_ir::attr::{AttrKind, I64s};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Check, DYNAMIC, Value, ValueList, require};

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
    let numbers = p.list::<_, 4>("[", "]", |p| match p.peek("%") {
        true => p.operand(draft, group).map(|()| DYNAMIC),
        false => p.integer(),
    })?;
    draft.set_attr(attr, I64s::write(&numbers));
    Ok(())
}

pub(crate) fn print<'m>(numbers: &'m [i64], values: ValueList<'m>, p: &mut Printer) {
    p.text("[");
    p.each(entries(numbers, values), |p, entry| match entry {
        Entry::Number(number) => write!(p, "{number}"),
        Entry::Value(value) => p.value(value),
    });
    p.text("]");
}
