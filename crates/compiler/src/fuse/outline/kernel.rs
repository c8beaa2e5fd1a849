//! Copies a group of stages, with all that they compute inline, into a kernel definition. Equal
//! kernels are defined once, so a model's repeated layers cost nothing more to compile.

use downhaul_dialects::downhaul::{IN_PLACE, Kernel, Role, STAGE, Yield};
use downhaul_dialects::stablehlo::Reshape;
use downhaul_ir::{Attr, Builder, Mapping, Op, OpId, RegionId, Value, ValueId};
use foldhash::HashMap;

use crate::analysis::constants::splat_of;
use crate::analysis::holder;
use crate::cost::{bytes, element_bytes};
use crate::fuse::fit::Stage;
use crate::fuse::schedule::Group;
use crate::fuse::storage::Storage;

/// The distinct kernels so far. They get their names last, so that they compare equal until then.
pub struct Kernels<'m> {
    storage: &'m Storage,
    all: Vec<OpId>,
    by_fingerprint: HashMap<u64, Vec<usize>>,
}

/// How to launch a kernel. The pairs are of a result and an argument.
#[derive(Default)]
pub struct Call<'m> {
    pub name: Option<String>,
    pub arguments: Vec<Value<'m>>,
    pub outputs: Vec<Value<'m>>,
    pub updates: Vec<[i64; 2]>,
    pub reuses: Vec<[i64; 2]>,
}

impl<'m> Kernels<'m> {
    pub fn new(storage: &'m Storage) -> Self {
        Self { storage, all: Vec::new(), by_fingerprint: HashMap::default() }
    }

    pub fn define(
        &mut self,
        b: &mut Builder<'_>,
        group: &Group<'m>,
        (role, rows): (Role, Option<i64>),
        tile: Option<Value<'m>>,
        outputs: Vec<Value<'m>>,
    ) -> Call<'m> {
        let mut body =
            Body { storage: self.storage, mapping: Mapping::default(), arguments: Vec::new() };
        let mut updates = Vec::new();
        let region = b.build_region(&[], |b, _| {
            tile.into_iter().for_each(|tile| body.provide(b, tile));
            for stage in &group.stages {
                let updated = if stage.in_place { stage.op.results().len() } else { 0 };
                for (result, argument) in
                    stage.op.results().iter().zip(body.stage(b, stage.op, updated))
                {
                    let result = outputs.iter().position(|&output| output == result);
                    updates.extend(result.map(|result| [result as i64, argument as i64]));
                }
            }
            let yielded: Vec<ValueId> = outputs.iter().map(|it| body.mapping.get(it.id)).collect();
            Yield::build(b, &yielded);
        });
        let (tile_arguments, tile_results) = role.tile_arguments_and_results();
        let (arguments, outputs) =
            (body.arguments.split_off(tile_arguments), outputs[tile_results..].to_vec());
        let reuses =
            if role == Role::Loops { reuses(group, &arguments, &outputs) } else { Vec::new() };
        Call { name: Some(self.intern(b, role, rows, region)), arguments, outputs, updates, reuses }
    }

    pub fn define_comparator(&mut self, b: &mut Builder<'_>, sort: Op<'m>) -> Call<'m> {
        let mut body =
            Body { storage: self.storage, mapping: Mapping::default(), arguments: Vec::new() };
        let region = b.build_region(&[], |b, _| {
            body.stage(b, sort, 0);
            Yield::build(b, &[]);
        });
        let name = Some(self.intern(b, Role::Comparator, None, region));
        Call { name, arguments: body.arguments, ..Call::default() }
    }

    fn intern(
        &mut self,
        b: &mut Builder<'_>,
        role: Role,
        rows: Option<i64>,
        body: RegionId,
    ) -> String {
        let location = b.location;
        let kernel = b.new_op(Kernel::state("", role, rows, body), location);
        let candidates = self.by_fingerprint.entry(b.op(kernel).fingerprint()).or_default();
        let known = candidates.iter().find(|&&it| b.op(self.all[it]).is_equivalent(b.op(kernel)));
        name(known.copied().unwrap_or_else(|| {
            candidates.push(self.all.len());
            self.all.push(kernel);
            self.all.len() - 1
        }))
    }

    /// Names the kernels and appends them to the builder's block.
    pub fn name_all(&self, b: &mut Builder<'_>) {
        let block = b.block;
        for (number, &kernel) in self.all.iter().enumerate() {
            b.set_attr(kernel, "sym_name", Some(Attr::string(&name(number))));
            b.append(block, kernel);
        }
    }
}

fn name(number: usize) -> String {
    format!("kernel{number}")
}

/// The results of a kernel with one nest may overwrite the arguments that it reads in step.
fn reuses(group: &Group<'_>, arguments: &[Value<'_>], outputs: &[Value<'_>]) -> Vec<[i64; 2]> {
    let is_plain_update = |stage: &Stage<'_>| {
        stage.in_place && stage.nests.iter().all(|(nest, _)| nest.free_prefix() == nest.loops.len())
    };
    if group.fit.pointwise.is_none() && !group.stages.iter().all(is_plain_update) {
        return Vec::new();
    }
    let in_step = arguments.iter().zip(0..).filter(|(argument, _)| group.reads_in_step(**argument));
    let pairs = in_step.flat_map(|(argument, position)| {
        let size = |value: &Value<'_>| (bytes(value.ty()), element_bytes(value.ty()));
        let alike =
            outputs.iter().zip(0..).filter(move |(output, _)| size(output) == size(argument));
        alike.map(move |(_, result)| [result, position])
    });
    pairs.collect()
}

struct Body<'m> {
    storage: &'m Storage,
    mapping: Mapping,
    arguments: Vec<Value<'m>>,
}

impl<'m> Body<'m> {
    /// Copies a stage. Its first `updated` operands get arguments of their own, whose positions
    /// are returned, because the stage may read their old elements too.
    fn stage(&mut self, b: &mut Builder<'_>, op: Op<'m>, updated: usize) -> std::ops::Range<usize> {
        let mut destinations = Vec::new();
        for operand in op.operands().iter().take(updated) {
            let argument = self.argument(b, holder(operand));
            let is_reshaped = b.ty(argument) != operand.ty();
            destinations.push(if is_reshaped {
                Reshape::build(b, argument, operand.ty())
            } else {
                argument
            });
        }
        let positions = self.arguments.len() - updated..self.arguments.len();
        for value in op.operands().iter().skip(updated).chain(op.captures()) {
            self.provide(b, value);
        }
        let copy = b.import(op, &mut self.mapping);
        b.operands_mut(copy)[..updated].copy_from_slice(&destinations);
        b.set_attr(copy, STAGE, Some(Attr::Unit));
        b.set_attr(copy, IN_PLACE, (updated > 0).then_some(Attr::Unit));
        positions
    }

    /// Makes `value` available: as an argument if it is stored, and otherwise by computing it.
    fn provide(&mut self, b: &mut Builder<'_>, value: Value<'m>) {
        match value.op() {
            _ if self.mapping.contains(value.id) => {}
            Some(op) if splat_of(value).is_some() || !self.storage.is_stored(value) => {
                op.operands().iter().for_each(|operand| self.provide(b, operand));
                b.import(op, &mut self.mapping);
            }
            _ => {
                let argument = self.argument(b, value);
                self.mapping.insert(value.id, argument);
            }
        }
    }

    fn argument(&mut self, b: &mut Builder<'_>, value: Value<'m>) -> ValueId {
        let block = b.block;
        self.arguments.push(value);
        b.add_argument(block, value.ty())
    }
}
