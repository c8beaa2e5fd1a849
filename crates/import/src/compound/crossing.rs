//! Takes values out of branches and round loops, which carry only tensors.
//!
//! Every way through must take a value apart alike. So each has a [`Form`], which starts as that
//! of the first value seen. When a later one does not fit, the form widens, and the branches or the
//! loop are built again. A form can widen only a few times.

use std::cell::{Cell, RefCell};

use downhaul_builder::{Emitter, Trip};
use downhaul_ir::{Extent, Extents, Type};

use super::{Stack, Value};
use crate::Fault;
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};

/// The next state of a loop, and the rows to collect.
pub type Round<'e> = (Vec<Value<'e>>, Vec<Array<'e>>);

/// The results of `branch(truth)`, for the truth of a Boolean with one element.
pub fn choose<'e>(
    condition: Array<'e>,
    branch: impl Fn(bool) -> Outcome<Vec<Value<'e>>>,
) -> Outcome<Vec<Value<'e>>> {
    let (condition, forms) = (condition.only()?, Forms::new(condition.e));
    if let Some(truth) = condition.truth()? {
        return branch(truth);
    }
    let side = |truth| forms.take_apart(&branch(truth)?);
    let results = forms.settle(|| condition.e.branch(condition, || side(true), || side(false)))?;
    Ok(forms.put_together(&results))
}

/// Like [`Emitter::iterate`], for a state of any values.
pub fn iterate<'e>(
    e: Emitter<'e, Fault>,
    trips: Option<Extent>,
    state: &[Value<'e>],
    goes_on: impl Fn(Array<'e>, &[Value<'e>]) -> Outcome<Array<'e>>,
    mut body: impl FnMut(Array<'e>, &[Value<'e>]) -> Outcome<Round<'e>>,
) -> Outcome<Round<'e>> {
    let forms = Forms::new(e);
    let done = forms.settle(|| {
        let test = |step, parts: &[Array<'e>]| goes_on(step, &forms.put_together(parts));
        e.iterate(trips, &forms.take_apart(state)?, test, |step, parts| {
            let (next, rows) = body(step, &forms.put_together(parts))?;
            Ok(Trip { state: forms.take_apart(&next)?, rows })
        })
    })?;
    Ok((forms.put_together(&done.state), done.rows))
}

struct Forms<'e> {
    e: Emitter<'e, Fault>,
    forms: RefCell<Option<Vec<Form>>>,
    has_widened: Cell<bool>,
}

/// Its types are those of stand-ins for what a value lacks, with 0 for each open size.
#[derive(Clone, PartialEq)]
enum Form {
    Tensor(Type),
    List(Vec<Type>),
    /// With whether each axis of its tensors has lengths.
    Stack(Type, Vec<bool>),
    Absent,
    Maybe(Box<Form>),
}

impl<'e> Forms<'e> {
    fn new(e: Emitter<'e, Fault>) -> Self {
        Self { e, forms: RefCell::default(), has_widened: Cell::default() }
    }

    fn settle<T>(&self, mut attempt: impl FnMut() -> Outcome<T>) -> Outcome<T> {
        loop {
            let outcome = attempt();
            if !self.has_widened.take() {
                return outcome;
            }
        }
    }

    /// Fails the attempt if a form has to widen.
    fn take_apart(&self, values: &[Value<'e>]) -> Outcome<Vec<Array<'e>>> {
        let forms = &mut *self.forms.borrow_mut();
        let forms = forms.get_or_insert_with(|| values.iter().map(Form::of).collect());
        let (expected, found) = (forms.len(), values.len());
        ensure!(expected == found, "one way through it gives {expected} values, and one {found}");
        let wider = forms.iter().zip(values).map(|(form, value)| form.admitting(value));
        let wider = wider.collect::<Outcome<Vec<_>>>()?;
        if wider != *forms {
            *forms = wider;
            self.has_widened.set(true);
            return Err(Fault::Inside);
        }
        let parts = forms.iter().zip(values).map(|(form, value)| form.parts(self.e, value));
        Ok(parts.collect::<Outcome<Vec<_>>>()?.concat())
    }

    fn put_together(&self, parts: &[Array<'e>]) -> Vec<Value<'e>> {
        let mut parts = parts.iter().copied();
        let next = &mut || parts.next().expect("the parts are those of these forms");
        self.forms.borrow().iter().flatten().map(|form| form.value(next)).collect()
    }
}

impl Form {
    fn of(value: &Value<'_>) -> Self {
        match value {
            Value::Tensor(array) => Self::Tensor(stand_in(array.extents(), array.element())),
            Value::List(items) => Self::List(
                items.iter().map(|item| stand_in(item.extents(), item.element())).collect(),
            ),
            Value::Stack(Stack { items, lengths }) => Self::Stack(
                stand_in(&items.extents()[1..], items.element()),
                lengths.iter().map(Option::is_some).collect(),
            ),
            Value::Absent => Self::Absent,
            Value::Maybe(_, value) => Self::Maybe(Self::of(value).into()),
        }
    }

    /// The narrowest form that is this one or wider, and fits `value`.
    fn admitting(&self, value: &Value<'_>) -> Outcome<Self> {
        let maybe = |form: Self| Self::Maybe(form.into());
        Ok(match (self, value) {
            (Self::Absent | Self::Maybe(_), Value::Absent) => self.clone(),
            (Self::Absent, Value::Maybe(..)) => Self::of(value),
            (Self::Absent, _) => maybe(Self::of(value)),
            (_, Value::Absent) => maybe(self.clone()),
            (Self::Maybe(form), Value::Maybe(_, value)) => maybe(form.admitting(value)?),
            (Self::Maybe(form), _) => maybe(form.admitting(value)?),
            (_, Value::Maybe(_, value)) => maybe(self.admitting(value)?),
            (Self::Tensor(ty), Value::Tensor(array)) => {
                check_alike(*ty, array.rank(), array.element())?;
                self.clone()
            }
            (Self::List(types), Value::List(items)) if types.len() == items.len() => self.clone(),
            (Self::Tensor(_), _) | (_, Value::Tensor(_)) => {
                refuse!("one way through it gives a tensor where another gives a sequence")
            }
            (Self::List(types), _) => {
                let item = match (types.first(), Self::of(value)) {
                    (Some(&item), _) | (None, Self::Stack(item, _)) => item,
                    (None, Self::List(types)) => types[0],
                    (None, _) => unreachable!("the value is a sequence"),
                };
                Self::Stack(item, vec![false; item.rank()]).admitting(value)?
            }
            (Self::Stack(..), Value::List(items)) if items.is_empty() => self.clone(),
            (Self::Stack(item, is_ragged), _) => {
                let Stack { items, lengths } = value.stack()?;
                check_alike(*item, lengths.len(), items.element())?;
                let either = lengths.iter().zip(is_ragged).map(|(own, &old)| old || own.is_some());
                Self::Stack(*item, either.collect())
            }
        })
    }

    /// The tensors of a value that fits, or stand-ins where it has none.
    fn parts<'e>(&self, e: Emitter<'e, Fault>, value: &Value<'e>) -> Outcome<Vec<Array<'e>>> {
        let zeros = |ty: &Type| e.full(ty.extents(), 0.0, ty.element());
        Ok(match (self, value) {
            (Self::Absent, _) => Vec::new(),
            (Self::Maybe(form), Value::Maybe(is_there, value)) => {
                [vec![*is_there], form.parts(e, value)?].concat()
            }
            (Self::Maybe(form), _) => {
                let is_there = f64::from(u8::from(!matches!(value, Value::Absent)));
                [vec![e.scalar(is_there, Type::I1)?], form.parts(e, value)?].concat()
            }
            (Self::Tensor(_), Value::Tensor(array)) => vec![*array],
            (Self::Tensor(ty), _) => vec![zeros(ty)?],
            (Self::List(_), Value::List(items)) => items.to_vec(),
            (Self::List(types), _) => types.iter().map(zeros).collect::<Outcome<_>>()?,
            (Self::Stack(item, is_ragged), _) => {
                let stack = match value {
                    Value::Stack(stack) => stack.clone(),
                    Value::List(items) if !items.is_empty() => Stack::of(items)?,
                    _ => {
                        let shape = [&[Extent::ZERO], item.extents()].concat();
                        Stack::of_rows(e.full(&shape, 0.0, item.element())?)
                    }
                };
                let Stack { items, lengths } = stack.with_lengths(is_ragged)?;
                [items].into_iter().chain(lengths.into_iter().flatten()).collect()
            }
        })
    }

    fn value<'e>(&self, next: &mut dyn FnMut() -> Array<'e>) -> Value<'e> {
        match self {
            Self::Tensor(_) => Value::Tensor(next()),
            Self::List(types) => Value::List(types.iter().map(|_| next()).collect()),
            Self::Stack(_, is_ragged) => Value::Stack(Stack {
                items: next(),
                lengths: is_ragged.iter().map(|is_ragged| is_ragged.then(&mut *next)).collect(),
            }),
            Self::Absent => Value::Absent,
            Self::Maybe(form) => Value::Maybe(next(), form.value(next).into()),
        }
    }
}

fn stand_in(shape: &[Extent], element: Type) -> Type {
    Type::sized(&Extents::from_iter(shape.iter().map(|size| size.known().unwrap_or(0))), element)
}

fn check_alike(ty: Type, rank: usize, element: Type) -> Outcome<()> {
    let (own_rank, own) = (ty.rank(), ty.element());
    ensure!(
        (own_rank, own) == (rank, element),
        "one way through it gives {own} of rank {own_rank}, and another {element} of rank {rank}"
    );
    Ok(())
}
