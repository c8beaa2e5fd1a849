//! The module that an import makes. Converters append to it through `downhaul_builder`.
//!
//! Every op is checked against its constraints as it is built, so a converter cannot make an
//! invalid one, and no shape is known to be above [`MAX_ELEMENTS`].

mod external;
mod fold;
mod learned;

use std::cell::RefCell;

use downhaul_builder::{Cursor, Emitter, Held, Sink};
use downhaul_dialects::downhaul::{Expect, NAME, Relation, SizeValues};
use downhaul_dialects::func::{self, Func};
use downhaul_ir::attr::{AttrKind, Size};
use downhaul_ir::{
    Attr, BlockId, Builder, Dense, Extent, Extents, Location, Module, NamedAttr, OpState, Origin,
    RegionId, Source, Type, ValueId, Values, Verified, rewrite,
};
use foldhash::{HashMap, HashSet};

pub use self::external::externalize;
pub use self::learned::RESERVED;
use self::learned::{Check, Learned};
use crate::error::{Outcome, ensure};
use crate::{Fault, Node};

const MAX_ELEMENTS: i64 = 1 << 40;
pub const MAX_RANK: usize = 32;
/// The most entries of a table that is computed during the import.
pub const MAX_TABLE: i64 = 1 << 24;

pub type Array<'e> = downhaul_builder::Array<'e, Fault>;

pub struct Output {
    cursor: Cursor,
    main: (RegionId, BlockId),

    /// What an error at run time calls the node that is being converted.
    subject: RefCell<String>,
    /// The values that depend on no argument, with their contents once someone has asked.
    fixed: RefCell<HashMap<ValueId, Option<Dense>>>,
    held: RefCell<Held>,
    learned: RefCell<Learned>,
    globals: RefCell<HashSet<String>>,
}

impl Output {
    pub fn new(name: &str) -> Self {
        let mut module = Module::new(Source::new(name, String::new()));
        let main = Builder::at_top(&mut module).open_region(&[]);
        let (subject, fixed, held, learned, globals) = Default::default();
        Self { cursor: Cursor::new(module, main.1), main, subject, fixed, held, learned, globals }
    }

    pub fn emitter(&self) -> Emitter<'_, Fault> {
        Emitter(self)
    }

    pub fn argument(&self, ty: Type) -> Outcome<ValueId> {
        check_size(ty)?;
        Ok(self.cursor.module.borrow_mut().add_argument(self.main.1, ty))
    }

    /// Makes what has been built into `@main`, without the ops that only served to find shapes.
    pub fn define_main(&self, inputs: &[&str], outputs: &[&str], results: &[ValueId]) {
        let module = &mut *self.cursor.module.borrow_mut();
        let mut b = Builder::new(module, self.main.1);
        func::Return::build(&mut b, results);
        let signature = Type::function(&b.types(&b.arguments(self.main.1)), &b.types(results));
        let mut state = Func::state("main", signature, None, self.main.0);
        for (key, names) in [("arg_attrs", inputs), ("res_attrs", outputs)] {
            let named =
                |name: &&str| Attr::dict(vec![NamedAttr { name: NAME, value: Attr::string(name) }]);
            if !names.is_empty() {
                state = state.with_attr(key, Attr::Array(names.iter().map(named).collect()));
            }
        }
        let main = Builder::at_top(module).create(state);
        rewrite::remove_dead_ops(module, main);
    }

    pub fn finish(self) -> Outcome<Verified> {
        downhaul_ir::verify(self.cursor.module.into_inner()).map_err(Fault::invalid)
    }

    /// Locates the next ops at a node, and returns what to [`restore`](Self::restore).
    pub fn attribute_to(&self, node: &Node) -> (Location, String) {
        let module = &mut *self.cursor.module.borrow_mut();
        let file = node.source.clone().map(|(path, line)| Origin::File { path, line, column: 0 });
        let file = file.map(|file| module.new_origin(file));
        let origin = module.new_origin(Origin::Named(node.id.clone(), file));
        let location =
            self.cursor.location.replace(Location { offset: None, origin: Some(origin) });
        (location, self.subject.replace(format!("node `{}` ({})", node.id, node.op)))
    }

    pub fn restore(&self, (location, subject): (Location, String)) {
        self.cursor.location.set(location);
        self.subject.replace(subject);
    }

    /// A constant or a list of sizes in place of `array`, if its elements follow from sizes alone.
    /// What computed them is then dead.
    pub fn settled<'e>(&self, array: Array<'e>) -> Outcome<Array<'e>> {
        let Some(held) = self.held(array.id).and_then(Option::<Extents>::from_iter) else {
            return Ok(array);
        };
        match Extents::known(&held) {
            Some(known) => array.e.dense(Dense::from_ints(array.ty, known)),
            None if array.element() == Type::I64 => array.e.one(SizeValues::state(held, array.ty)),
            None => Ok(array),
        }
    }

    pub fn simplified(&self, extent: Extent) -> Extent {
        self.learned.borrow().simplified(self.blocks(), extent)
    }

    /// What `work` makes of `source`, unless it has been done under the name `step` already.
    pub fn once<'e>(
        &'e self,
        step: &'static str,
        source: ValueId,
        work: impl FnOnce() -> Outcome<Array<'e>>,
    ) -> Outcome<Array<'e>> {
        if let Some(done) = self.learned.borrow().recall(self.blocks(), step, source) {
            return Ok(self.emitter().array(done));
        }
        let result = work()?;
        self.learned.borrow_mut().remember(self.cursor.block.get(), step, source, result.id);
        Ok(result)
    }

    fn blocks(&self) -> [BlockId; 2] {
        [self.cursor.block.get(), self.main.1]
    }
}

impl Sink<Fault> for Output {
    fn edit(&self, work: &mut dyn FnMut(&mut Builder<'_>)) {
        self.cursor.edit(work);
    }

    fn append(&self, state: OpState) -> Outcome<Values> {
        let is_news = |check| self.learned.borrow_mut().is_news(self.blocks(), check);
        if check_in(&state).map(is_news) == Some(false) {
            return Ok(Values::new());
        }
        self.emitter().edit(|b| {
            let op = b.try_create(state).map_err(|broken| Fault::Invalid(broken.message))?;
            b.op(op).results().iter().try_for_each(|result| check_size(result.ty()))?;
            let fixed = &mut *self.fixed.borrow_mut();
            fold::note(b.op(op), fixed);
            if !b.results(op).iter().any(|result| fixed.contains_key(result)) {
                self.held
                    .borrow_mut()
                    .note(b.op(op), |operand| fold::contents(operand, fixed).ok()?);
            }
            Ok(b.results(op))
        })
    }

    fn check_shape(&self, shape: &[Extent]) -> Outcome<()> {
        check_shape(shape)
    }

    fn known(&self, value: ValueId) -> Outcome<Option<Dense>> {
        let module = self.cursor.module.borrow();
        let from_sizes = || {
            let numbers = self.held(value)?.into_iter().map(|number| number?.known());
            Some(Dense::from_ints(module.value(value).ty(), numbers.collect::<Option<Vec<_>>>()?))
        };
        Ok(fold::contents(module.value(value), &mut self.fixed.borrow_mut())?.or_else(from_sizes))
    }

    fn held(&self, value: ValueId) -> Option<Vec<Option<Extent>>> {
        self.held.borrow().get(value).map(Vec::from)
    }

    fn describe(&self, problem: &str) -> String {
        format!("{}: {problem}", self.subject.borrow())
    }
}

fn check_in(state: &OpState) -> Option<Check> {
    let attrs = (state.def == Expect::DEF).then_some(&state.attrs)?;
    let attr = |name| attrs.iter().find(|attr| attr.name == name).map(|attr| &attr.value);
    Some((
        Size::read(attr("left")?)?,
        Relation::read(attr("relation")?)?,
        Size::read(attr("right")?)?,
    ))
}

fn check_size(ty: Type) -> Outcome<()> {
    if ty.is_sized() { check_shape(ty.extents()) } else { Ok(()) }
}

fn check_shape(shape: &[Extent]) -> Outcome<()> {
    ensure!(shape.len() <= MAX_RANK, "a tensor would have more than {MAX_RANK} axes");
    let is_negative = |size: &Extent| size.is_below(0);
    ensure!(!shape.iter().any(is_negative), "the shape {shape:?} has a negative size");
    let is_modest = |size: &Extent| size.weight() <= Extent::MOST_WEIGHT;
    ensure!(shape.iter().all(is_modest), "a size would be too long an expression");
    let nonzero =
        shape.iter().fold(1i64, |count, &size| count.saturating_mul(size.bounds()[0].max(1)));
    ensure!(nonzero <= MAX_ELEMENTS, "the shape {shape:?} has more than 2^40 elements");
    Ok(())
}
