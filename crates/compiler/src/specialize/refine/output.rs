//! The module that is being made, and what is known of the sizes in it.

use std::cell::{Cell, RefCell};

use downhaul_builder::shorthands::constant;
use downhaul_builder::{Cursor, Held, Invalid, Sink};
use downhaul_dialects::downhaul::{Expect, Measure, Relation, bound_by, with_sizes};
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::text::MAX_RANK;
use downhaul_ir::{
    Attr, BlockId, Builder, Dense, Diagnostic, Extent, Location, Module, Op, OpId, OpState, Traits,
    Type, Value, ValueId, Values,
};
use downhaul_tensor::Tensor;
use smallvec::smallvec;

use super::mixed::as_tensor;
use crate::specialize::sizes::{Facts, described, has_sizes};

/// A tensor that describes a shape has at most two elements for each axis.
const LARGEST_FOLDED: i64 = 2 * MAX_RANK as i64;

pub type Emitter<'e> = downhaul_builder::Emitter<'e, Fault>;
pub type Array<'e> = downhaul_builder::Array<'e, Fault>;
pub type Refined<T> = Result<T, Fault>;

pub enum Fault {
    /// The sizes of the op that is being translated contradict each other.
    Unfit(String),
    /// The same, with its place. It is an error only for a run that gets there.
    Fails(Box<Diagnostic>),
    Refused(Box<Diagnostic>),
}

impl Fault {
    pub fn into_error(self, op: Op<'_>) -> Diagnostic {
        match self {
            Self::Unfit(problem) => op.error("size", problem),
            Self::Fails(error) | Self::Refused(error) => *error,
        }
    }
}

impl From<Invalid> for Fault {
    fn from(invalid: Invalid) -> Self {
        Self::Unfit(invalid.to_string())
    }
}

impl From<Box<Diagnostic>> for Fault {
    fn from(error: Box<Diagnostic>) -> Self {
        Self::Refused(error)
    }
}

impl From<Diagnostic> for Fault {
    fn from(error: Diagnostic) -> Self {
        Self::Refused(error.into())
    }
}

pub struct Output {
    cursor: Cursor,

    /// The op whose translation is being built, if the messages of checks should name it.
    subject: Cell<Option<&'static str>>,
    held: RefCell<Held>,
    /// The body of the function that was begun last, and what the checks in it have shown so far.
    body: Cell<Option<BlockId>>,
    facts: RefCell<Facts>,
    sized_ops: Cell<usize>,
}

impl Output {
    pub fn new(module: Module) -> Self {
        let (subject, held, body, facts, sized_ops) = Default::default();
        let block = module.body().id;
        Self { cursor: Cursor::new(module, block), subject, held, body, facts, sized_ops }
    }

    pub fn emitter(&self) -> Emitter<'_> {
        downhaul_builder::Emitter(self)
    }

    pub fn finish(self) -> Module {
        self.cursor.module.into_inner()
    }

    /// Starts to learn from the checks in the body of an entry.
    pub fn begin(&self, body: BlockId) {
        let mut facts = Facts::respelling();
        for argument in self.cursor.module.borrow().block(body).arguments() {
            argument.extents().iter().for_each(|&symbol| facts.bind(symbol, true));
        }
        self.body.set(Some(body));
        self.facts.replace(facts);
    }

    pub fn inside<T>(&self, block: BlockId, work: impl FnOnce() -> T) -> T {
        let outer = self.cursor.block.replace(block);
        let outcome = work();
        self.cursor.block.set(outer);
        outcome
    }

    pub fn attribute_to(&self, op: Op<'_>) {
        self.cursor.location.set(op.location());
        self.subject.set((!states_its_message(op)).then(|| op.name()));
    }

    /// How many ops with open sizes have been built.
    pub fn sized_ops(&self) -> usize {
        self.sized_ops.get()
    }

    pub fn spell(&self, extent: Extent) -> Extent {
        self.facts.borrow_mut().spell(extent)
    }

    pub fn are_equal(&self, a: Extent, b: Extent) -> bool {
        let [a, b] = [a, b].map(|size| self.spell(size));
        self.facts.borrow().decide(a, Relation::Equal, b) == Some(true)
    }

    /// Whether the elements of `value` follow from open sizes.
    pub fn holds_open_sizes(&self, value: ValueId) -> bool {
        self.held
            .borrow()
            .get(value)
            .is_some_and(|held| held.iter().flatten().any(|size| size.is_open()))
    }

    /// Appends a check that no run passes.
    pub fn fail(&self, message: &str) {
        self.emitter()
            .edit(|b| Expect::build(b, Extent::ONE, Relation::Equal, Extent::ZERO, message));
        self.sized_ops.update(|count| count + 1);
    }

    fn check(&self, b: &mut Builder<'_>, state: OpState) -> Refined<()> {
        let detached = b.new_op(state, Location::default());
        let Some(stated) = b.op(detached).get::<Expect>() else { return Ok(()) };
        let (relation, message) = (stated.relation(), stated.message().to_owned());
        let [left, right] = [stated.left(), stated.right()].map(|size| self.spell(size));
        let facts = &mut *self.facts.borrow_mut();
        match facts.decide(left, relation, right) {
            Some(true) => return Ok(()),
            Some(false) => return Err(Fault::Unfit(with_sizes(&message, left, right))),
            None if self.body.get() == Some(b.block) => facts.learn(left, relation, right),
            None => {}
        }
        Expect::build(b, left, relation, right, &message);
        self.sized_ops.update(|count| count + 1);
        Ok(())
    }
}

impl Sink<Fault> for Output {
    fn edit(&self, work: &mut dyn FnMut(&mut Builder<'_>)) {
        self.cursor.edit(work);
    }

    fn append(&self, state: OpState) -> Refined<Values> {
        self.emitter().edit(|b| {
            if state.def == Expect::DEF {
                return self.check(b, state).map(|()| Values::new());
            }
            let id = b.try_create(state)?;
            if let Some(constant) = fold(b, id) {
                return Ok(smallvec![constant]);
            }
            let (op, held) = (b.op(id), &mut *self.held.borrow_mut());
            op.results().iter().try_for_each(|result| check_weight(result.extents()))?;
            self.sized_ops.update(|count| count + usize::from(has_sizes(op)));
            bound_by(op).into_iter().for_each(|symbol| self.facts.borrow_mut().bind(symbol, false));
            held.note(op, |operand| small_constant(operand).cloned());
            op.results()
                .ids
                .iter()
                .for_each(|&result| held.respell(result, |size| self.spell(size)));
            Ok(b.results(id))
        })
    }

    fn check_shape(&self, shape: &[Extent]) -> Refined<()> {
        match shape.iter().any(|size| size.is_below(0)) {
            true => Err(Fault::Unfit(format!("the shape {shape:?} has a negative size"))),
            false => check_weight(shape),
        }
    }

    fn known(&self, value: ValueId) -> Refined<Option<Dense>> {
        Ok(small_constant(self.cursor.module.borrow().value(value)).cloned())
    }

    fn held(&self, value: ValueId) -> Option<Vec<Option<Extent>>> {
        let respelled = |size: &Option<Extent>| size.map(|size| self.spell(size));
        Some(self.held.borrow().get(value)?.iter().map(respelled).collect())
    }

    fn describe(&self, problem: &str) -> String {
        let located = |name| {
            described(&self.cursor.module.borrow(), name, self.cursor.location.get(), problem)
        };
        self.subject.get().map_or(problem.into(), located)
    }
}

fn states_its_message(op: Op<'_>) -> bool {
    [Expect::DEF, Measure::DEF, Func::DEF].contains(&op.def())
        || op.get().map(hlo::CustomCall::call_target_name) == Some(super::custom::ASSERTION)
}

pub fn check_weight(sizes: &[Extent]) -> Refined<()> {
    match sizes.iter().all(|size| size.weight() <= Extent::MOST_WEIGHT) {
        true => Ok(()),
        false => Err(Fault::Unfit("a size would be too long an expression".into())),
    }
}

pub fn could_be_sizes(ty: Type) -> bool {
    as_tensor(ty).element().is_integer()
        && ty.element_count().is_some_and(|count| count <= LARGEST_FOLDED)
}

/// The elements of a constant that could take part in computing a shape.
fn small_constant(value: Value<'_>) -> Option<&Dense> {
    let op = value.op().filter(|op| op.has(Traits::CONSTANT) && could_be_sizes(value.ty()))?;
    if let Attr::Dense(dense) = op.attr("value")? { Some(dense) } else { None }
}

/// The operands of `op`, if they are all small constants.
pub fn constant_operands(op: Op<'_>) -> Option<Vec<Tensor>> {
    op.operands().iter().map(|operand| small_constant(operand)?.to_tensor().ok()).collect()
}

fn fold(builder: &mut Builder<'_>, op: OpId) -> Option<ValueId> {
    let op = builder.op(op);
    let [ty] = op.results().types()[..] else { return None };
    let is_plain = op.has(Traits::PURE) && op.regions().len() == 0 && !op.operands().is_empty();
    if !(is_plain && could_be_sizes(ty)) {
        return None;
    }
    // An op that the interpreter cannot run stays, and is judged by whatever runs the program.
    let results = downhaul_reference::evaluate(op, &constant_operands(op)?).ok()?;
    let dense = Dense::new(ty, results.first()?.data().clone())?;
    Some(constant(builder, dense))
}
