//! The JSON section of a compiled program, which says what its code and data are.
//!
//! Files of every earlier version must go on opening, so nothing that is serialised here, routines
//! included, may be renamed or change its meaning. A new field needs a default that means what its
//! absence meant, and is left out when it has that value. A field or a variant that a reader does
//! not know makes it refuse the file as too new.

use downhaul_runtime::{self as runtime, MAX_DEVICES, Routine, Sizes, Subnormals};
use downhaul_tensor::{Bytes, BytesMut, ElementType, TensorType, Tiling};
use serde::{Deserialize, Serialize};

use super::container::{ALIGNMENT, Refusal, Sections};
use super::{CompiledProgram, WeightsAt};
use crate::run::Code;
use crate::{Parameter, Signature};

#[derive(Serialize, Deserialize)]
pub struct Description {
    producer: String,
    cpu: String,
    inputs: Vec<Named>,
    outputs: Vec<Named>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    weights: Vec<Named>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    weights_inside: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    handovers: Vec<[usize; 2]>,
    entry: String,
    arena_bytes: usize,
    subnormals: Subnormals,
    /// The size of each.
    objects: Vec<usize>,
    constants: Vec<usize>,
    routines: Vec<Routine>,
    #[serde(default, skip_serializing_if = "Sizes::is_static")]
    sizes: Sizes,
    /// If there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    devices: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Named {
    name: String,
    element: ElementType,
    shape: Vec<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    open: Vec<Option<String>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    donated: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tiling: Option<Tiling>,
}

/// All that every version's description is sure to have.
#[derive(Deserialize)]
struct Provenance {
    producer: String,
}

impl Description {
    pub fn of(program: &CompiledProgram) -> Self {
        let named = |parameters: &[Parameter]| parameters.iter().map(Named::from).collect();
        let runtime::Program { objects, entry, routines, arena_bytes, subnormals, sizes } =
            &program.code.program;
        let mut routines = routines.clone();
        for routine in &mut routines {
            // The text does not travel with the program, and its line endings must not matter.
            let inner = if let Routine::Open(inner) = routine { &mut **inner } else { routine };
            if let Routine::Custom(site) = inner {
                site.offset = None;
            }
        }
        Self {
            producer: format!("downhaul {}", crate::VERSION),
            cpu: program.cpu.to_string(),
            inputs: named(program.signature.inputs()),
            outputs: named(program.signature.outputs()),
            weights: named(program.weights()),
            weights_inside: match program.weights {
                WeightsAt::Inside(checksum) => Some(checksum),
                WeightsAt::Late(_) => None,
            },
            handovers: program.code.handovers.clone(),
            entry: entry.clone(),
            arena_bytes: *arena_bytes,
            subnormals: *subnormals,
            objects: objects.iter().map(Vec::len).collect(),
            constants: program.code.constants.iter().map(|constant| constant.len()).collect(),
            routines,
            sizes: sizes.clone(),
            devices: Some(program.signature.devices()).filter(|&devices| devices > 1),
        }
    }

    /// `json` has matched its checksum, so what is not understood in it is new rather than damaged.
    pub fn parse(json: &[u8]) -> Result<Self, Refusal> {
        let (mut reader, mut unknown) = (serde_json::Deserializer::from_slice(json), None);
        let parsed = serde_ignored::deserialize(&mut reader, |field| {
            unknown.get_or_insert_with(|| format!("unknown field `{field}`"));
        });
        let problem = match (parsed.and_then(|value| reader.end().map(|()| value)), unknown) {
            (Ok(description), None) => return Ok(description),
            (_, Some(field)) => field,
            (Err(error), None) => error.to_string(),
        };
        Err(match serde_json::from_slice(json) {
            Ok(Provenance { producer }) => {
                Refusal::Newer(format!("{producer} wrote it ({problem})"))
            }
            Err(error) => Refusal::Damaged(format!("its description is malformed: {error}")),
        })
    }

    pub fn into_program(self, sections: &Sections) -> Result<CompiledProgram, Refusal> {
        let Self { producer, cpu, entry, routines, arena_bytes, subnormals, sizes, .. } = self;
        let known = cpu.parse().ok().filter(|known: &crate::Cpu| known.to_string() == cpu);
        let unknown = || Refusal::Newer(format!("{producer} wrote it (unknown CPU `{cpu}`)"));
        if self.handovers.iter().any(|&[_, output]| output >= self.outputs.len()) {
            return Err(Refusal::Damaged("it hands an input to an output that it lacks".into()));
        }
        let devices = self.devices.unwrap_or(1);
        let is_dealt = |Named { element, shape, open, tiling, .. }: &Named| {
            let whole = TensorType::new(*element, &shape[..]);
            tiling.as_ref().is_none_or(|tiling| tiling.suits(&whole, devices))
                && (devices == 1 || open.is_empty())
        };
        if !(1..=MAX_DEVICES).contains(&devices)
            || !self.inputs.iter().chain(&self.outputs).all(is_dealt)
        {
            return Err(Refusal::Damaged("its tensors do not divide among its devices".into()));
        }
        let parameters = |named: Vec<Named>| named.into_iter().map(Parameter::try_from).collect();
        let [inputs, outputs, late]: [Result<Vec<_>, _>; 3] =
            [self.inputs, self.outputs, self.weights].map(parameters);
        let objects =
            cut(&sections.code, &self.objects, 1)?.iter().map(|object| object.to_vec()).collect();
        let constants = cut(&sections.data.bytes, &self.constants, ALIGNMENT)?;
        Ok(CompiledProgram {
            cpu: known.ok_or_else(unknown)?,
            signature: Signature::new(inputs?, outputs?, devices),
            weights: match (self.weights_inside, late?) {
                (Some(checksum), late) if late.is_empty() => WeightsAt::Inside(checksum),
                (_, late) => WeightsAt::Late(late),
            },
            code: Code {
                program: runtime::Program {
                    objects,
                    entry,
                    routines,
                    arena_bytes,
                    subnormals,
                    sizes,
                },
                constants: constants.into_iter().map(aligned).collect::<Result<_, _>>()?,
                handovers: self.handovers,
            },
            origin: None,
        })
    }
}

/// Cuts all of `section` into parts of these `lengths`, each padded to a multiple of `alignment`.
fn cut(section: &Bytes, lengths: &[usize], alignment: usize) -> Result<Vec<Bytes>, Refusal> {
    let mut end = 0usize;
    let parts = lengths.iter().map(|&length| {
        let start = end;
        end = start.checked_add(length)?.checked_next_multiple_of(alignment)?;
        (end <= section.len()).then(|| section.slice(start..start + length))
    });
    let parts = parts.collect::<Option<_>>().filter(|_| end == section.len());
    parts.ok_or_else(|| Refusal::Damaged("a section is not the size that it is said to be".into()))
}

/// A caller's own memory, such as `include_bytes!` gives, may start anywhere.
fn aligned(constant: Bytes) -> Result<Bytes, Refusal> {
    if constant.as_ptr().addr().is_multiple_of(align_of::<u64>()) {
        return Ok(constant);
    }
    BytesMut::copy_of(&constant).map(Bytes::from).map_err(Refusal::Memory)
}

impl From<&Parameter> for Named {
    fn from(Parameter { name, ty, open, is_donated, tiling }: &Parameter) -> Self {
        let TensorType { element, shape } = ty.clone();
        let (name, open, tiling) = (name.clone(), open.clone(), tiling.clone());
        Self { name, element, shape, open, donated: *is_donated, tiling }
    }
}

impl TryFrom<Named> for Parameter {
    type Error = Refusal;

    fn try_from(
        Named { name, element, shape, open, donated, tiling }: Named,
    ) -> Result<Self, Refusal> {
        if !open.is_empty() && open.len() != shape.len() {
            return Err(Refusal::Damaged(format!("`{name}` names dimensions that it lacks")));
        }
        let ty = TensorType { element, shape };
        match ty.byte_len() {
            Some(_) => Ok(Self { name, ty, open, is_donated: donated, tiling }),
            None => Err(Refusal::Damaged(format!("`{name}` is too large to address"))),
        }
    }
}
