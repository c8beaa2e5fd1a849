//! Writes kernel definitions. Equal kernels are defined once, so a model's repeated layers cost
//! nothing more to compile.

use downhaul_dialects::kernel::Kernel;
use downhaul_ir::{Attr, Builder, Extent, OpId, Value};
use foldhash::HashMap;

use super::body::Body;
use crate::formula::Formulas;
use crate::nests::{Writer, spare_bytes};

/// The distinct kernels so far. They get their names last, so that they compare equal until then.
pub struct Kernels {
    /// What their names start with.
    prefix: &'static str,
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
    /// What a pipeline must lend it.
    pub spare_bytes: Extent,
}

impl Kernels {
    /// For a module whose function has this name.
    pub fn beside(entry: &str) -> Self {
        let number = entry.strip_prefix("kernel").and_then(|rest| rest.parse::<usize>().ok());
        let prefix = if number.is_some() { "kernel_" } else { "kernel" };
        Self { prefix, all: Vec::new(), by_fingerprint: HashMap::default() }
    }

    pub fn define<'m>(
        &mut self,
        b: &mut Builder<'_>,
        mut body: Body<'m>,
        formulas: &Formulas<'m>,
    ) -> Call<'m> {
        let (mut arguments, mut updates) = (Vec::new(), Vec::new());
        let region = b.build_region(&[], |b, _| {
            let mut writer = Writer::new(formulas, b.block);
            if let Some(tile) = body.tile {
                writer.argument(b, tile.id);
            }
            for &(result, old) in &body.updates {
                let result = body.outputs.iter().position(|&output| output == result);
                updates.extend(
                    result.map(|result| [result as i64, writer.destination(b, old.id) as i64]),
                );
            }
            body.tensors.iter().for_each(|&(tensor, ty)| writer.tensor(b, tensor, ty));
            body.nests.into_iter().for_each(|nest| writer.nest(b, &nest.into()));
            arguments =
                writer.finish(b, &Vec::from_iter(body.outputs.iter().map(|output| output.id)));
        });
        let (tiles_in, tiles_out) = body.role.tile_arguments_and_results();
        let location = b.location;
        let kernel = b.new_op(Kernel::state("", body.role, body.rows, None, region), location);
        Call {
            name: Some(self.intern(b, kernel)),
            spare_bytes: b.op(kernel).get().map_or(Extent::ZERO, spare_bytes),
            arguments: arguments[tiles_in..].iter().map(|&id| formulas.module.value(id)).collect(),
            outputs: body.outputs.split_off(tiles_out),
            updates,
            reuses: Vec::new(),
        }
    }

    fn intern(&mut self, b: &Builder<'_>, kernel: OpId) -> String {
        let candidates = self.by_fingerprint.entry(b.op(kernel).fingerprint()).or_default();
        let known =
            candidates.iter().find(|&&number| b.op(self.all[number]).is_equivalent(b.op(kernel)));
        let number = known.copied().unwrap_or_else(|| {
            candidates.push(self.all.len());
            self.all.push(kernel);
            self.all.len() - 1
        });
        self.name(number)
    }

    fn name(&self, number: usize) -> String {
        format!("{}{number}", self.prefix)
    }

    /// Names the kernels and appends them to the builder's block.
    pub fn name_all(&self, b: &mut Builder<'_>) {
        let block = b.block;
        for (number, &kernel) in self.all.iter().enumerate() {
            b.set_attr(kernel, "sym_name", Some(Attr::string(&self.name(number))));
            b.append(block, kernel);
        }
    }
}
