//! Writes what the runtime must set up for a placed function: its table, and its sections.

use downhaul_dialects::downhaul::{Section, Table};
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::Pairs;
use downhaul_ir::attr::{Array, AttrKind, I64, I64s, Sizes};
use downhaul_ir::{Attr, Builder, Extent, Extents, Id, IdMap, Mapping, Type};
use foldhash::{HashMap, HashSet};

use super::{Home, Placement, SectionId, lives};

/// The open sizes that a function's steps use.
#[derive(Default)]
pub struct Needs {
    /// Those that generated code reads or writes, in their order in the table of sizes.
    listed: Extents,
    positions: HashMap<Extent, i64>,
    by_section: IdMap<SectionId, Extents>,
    seen: HashSet<(SectionId, Extent)>,
}

impl Needs {
    /// The symbols of a function's inputs come first.
    pub fn of(function: Func<'_>) -> Self {
        let mut needs = Self::default();
        let extents = function.inputs().iter().flat_map(|ty| ty.extents());
        for symbol in extents.flat_map(|extent| extent.symbols()) {
            needs.position(Extent::symbol(symbol));
        }
        needs
    }

    /// Whether no size is open so far.
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    /// Where the table of sizes has it.
    pub fn position(&mut self, size: Extent) -> i64 {
        *self.positions.entry(size).or_insert_with(|| {
            self.listed.push(size);
            self.listed.len() as i64 - 1
        })
    }

    /// Has a section compute it.
    pub fn add(&mut self, section: SectionId, size: Extent) {
        if size.is_open() && size.as_symbol().is_none() && self.seen.insert((section, size)) {
            self.by_section[section].push(size);
        }
    }
}

pub fn section_name(section: SectionId) -> String {
    format!("section{}", section.index())
}

pub fn write(
    b: &mut Builder<'_>,
    function: Func<'_>,
    plan: &Placement<'_>,
    arena_bytes: i64,
    mut needs: Needs,
) {
    let first = &plan.sections[SectionId::new(0)];
    if plan.sections.len() > 1 || !first.checks.is_empty() || !needs.listed.is_empty() {
        sections(b, plan, &needs);
        if needs.listed.is_empty() {
            needs.position(Extent::ZERO);
        }
    }
    let (inputs, results) = (function.inputs(), function.outputs());
    let table = Table::build(b, arena_bytes, Type::function(inputs, results));
    let (handovers, constants) =
        (lives::handovers(plan, inputs.len(), results.len()), &plan.constants);
    b.set_attr(table, "handovers", (!handovers.is_empty()).then(|| Pairs::write(&handovers)));
    b.set_attr(table, "constants", (!constants.is_empty()).then(|| Array::write(constants)));
    b.set_attr(table, "sizes", sizes(needs.listed));
    b.set_attr(table, "pointers", (plan.pointers > 0).then(|| I64::write(plan.pointers)));
}

fn sections(b: &mut Builder<'_>, plan: &Placement<'_>, needs: &Needs) {
    for id in plan.sections.ids() {
        let section = &plan.sections[id];
        let body = b.build_region(&[], |b, _| {
            for &check in &section.checks {
                b.import(*check, &mut Mapping::default());
            }
        });
        let Home::Block(Some(memory)) = plan.buffers[section.block].home else {
            unreachable!("every section is entered")
        };
        let op = Section::build(b, &section_name(id), memory, body);
        let measures = || section.measures.iter().map(|measure| measure.0);
        let meanings = Vec::from_iter(measures().map(|measure| Attr::string(measure.what())));
        let (pointers, bytes): (Vec<i64>, Vec<Extent>) = section.places.iter().copied().unzip();
        let numbers = |list: &[i64]| (!list.is_empty()).then(|| I64s::write(list));
        b.set_attr(op, "measured", sizes(measures().map(|measure| measure.extent()).collect()));
        b.set_attr(op, "meanings", (!meanings.is_empty()).then(|| Array::write(&meanings)));
        b.set_attr(op, "needs", sizes(needs.by_section[id].clone()));
        b.set_attr(op, "pointers", numbers(&pointers));
        b.set_attr(op, "bytes", sizes(Extents::of(&bytes)));
        b.set_attr(op, "appends", section.appends.then_some(Attr::Unit));
        b.set_attr(op, "outputs", numbers(&section.outputs));
    }
}

fn sizes(list: Extents) -> Option<Attr> {
    (!list.is_empty()).then(|| Sizes::write(list))
}
