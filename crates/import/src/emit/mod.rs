//! The module that an import makes. Converters append to it through `downhaul_builder`.
//!
//! Every op is checked against its constraints as it is built, so a converter cannot make an
//! invalid one, and every shape is static and below [`MAX_ELEMENTS`].

mod external;
mod fold;

use std::cell::{Cell, RefCell};

use downhaul_builder::{Emitter, Held, Sink};
use downhaul_dialects::downhaul::NAME;
use downhaul_dialects::func::{self, Func};
use downhaul_ir::{
    Attr, BlockId, Builder, Dense, Extent, Location, Module, NamedAttr, OpState, Origin, RegionId,
    Source, Type, ValueId, Values, Verified, rewrite,
};
use foldhash::{HashMap, HashSet};

pub use self::external::externalize;
use crate::error::{Outcome, ensure};
use crate::{Fault, Node};

const MAX_ELEMENTS: i64 = 1 << 40;
const MAX_RANK: usize = 32;
/// The most entries of a table that is computed during the import.
pub const MAX_TABLE: i64 = 1 << 24;

pub type Array<'e> = downhaul_builder::Array<'e, Fault>;

pub struct Output {
    module: RefCell<Module>,
    main: (RegionId, BlockId),
    block: Cell<BlockId>,
    location: Cell<Location>,
    /// What an error at run time calls the node that is being converted.
    subject: RefCell<String>,
    /// The values that depend on no argument, with their contents once someone has asked.
    fixed: RefCell<HashMap<ValueId, Option<Dense>>>,
    held: RefCell<Held>,
    globals: RefCell<HashSet<String>>,
}

impl Output {
    pub fn new(name: &str) -> Self {
        let mut module = Module::new(Source::new(name, String::new()));
        let main = Builder::at_top(&mut module).open_region(&[]);
        let (location, subject, fixed, held, globals) = Default::default();
        Self {
            module: module.into(),
            main,
            block: main.1.into(),
            location,
            subject,
            fixed,
            held,
            globals,
        }
    }

    pub fn emitter(&self) -> Emitter<'_, Fault> {
        Emitter(self)
    }

    pub fn argument(&self, ty: Type) -> Outcome<ValueId> {
        check_size(ty)?;
        Ok(self.module.borrow_mut().add_argument(self.main.1, ty))
    }

    /// Makes what has been built into `@main`, without the ops that only served to find shapes.
    pub fn define_main(&self, inputs: &[&str], outputs: &[&str], results: &[ValueId]) {
        let module = &mut *self.module.borrow_mut();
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
        downhaul_ir::verify(self.module.into_inner()).map_err(Fault::invalid)
    }

    /// Locates the next ops at a node, and returns what to [`restore`](Self::restore).
    pub fn attribute_to(&self, node: &Node) -> (Location, String) {
        let origin = self.module.borrow_mut().new_origin(Origin::Named(node.id.clone(), None));
        let location = self.location.replace(Location { offset: None, origin: Some(origin) });
        (location, self.subject.replace(format!("node `{}` ({})", node.id, node.op)))
    }

    pub fn restore(&self, (location, subject): (Location, String)) {
        self.location.set(location);
        self.subject.replace(subject);
    }
}

impl Sink<Fault> for Output {
    fn edit(&self, work: &mut dyn FnMut(&mut Builder<'_>)) {
        let module = &mut *self.module.borrow_mut();
        let mut builder = Builder::new(module, self.block.get());
        builder.location = self.location.get();
        work(&mut builder);
        self.block.set(builder.block);
    }

    fn append(&self, state: OpState) -> Outcome<Values> {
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
        fold::contents(self.module.borrow().value(value), &mut self.fixed.borrow_mut())
    }

    fn held(&self, value: ValueId) -> Option<Vec<Option<Extent>>> {
        self.held.borrow().get(value).map(Vec::from)
    }

    fn describe(&self, problem: &str) -> String {
        format!("{}: {problem}", self.subject.borrow())
    }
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
