//! A compiled program: its code, which equal programs share, and all that is its own.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use downhaul::xla::{self, Call, Interface, Placement, Traced};
use downhaul::{Bytes, CompiledProgram, Executable, Module, Options, Parameter};

use crate::assignment::Assignment;
use crate::attribute::Attribute;
use crate::buffer::Place;
use crate::client::Client;
use crate::element;
use crate::error::{Error, Result};
use crate::foreign::{self, Site};
use crate::layout::Layout;
use crate::memory::{KINDS, Kind};
use crate::shardings::Shardings;

pub struct Code {
    pub executable: Executable,
    pub saved: CompiledProgram,
    pub fingerprint: String,
    /// Whether the last run ended sooner than anyone could want to stop it.
    pub was_quick: AtomicBool,
}

pub struct Program {
    pub client: Arc<Client>,
    pub code: Arc<Code>,
    pub origin: Origin,
    pub assignment: Assignment,
    pub name: String,
    pub has_loop: bool,
    pub inputs: Boundary,
    pub outputs: Boundary,
    /// By the numbers that the calls have in the code.
    pub sites: Vec<Option<Site>>,
    pub traced: OnceLock<Traced>,
    pub cost: OnceLock<[Attribute; 2]>,
    /// The text of one device's program.
    pub partitioned: OnceLock<String>,
}

/// What the caller gave to be compiled.
pub struct Origin {
    /// It is read again for what few callers ask, since it is much smaller than its module.
    pub source: Bytes,
    /// XLA's `CompileOptionsProto`.
    pub options: Vec<u8>,
}

/// A source that has been read.
pub struct Parsed {
    pub module: Module,
    pub options: Options,
    pub calls: Vec<Option<Call>>,
}

/// The arguments or the results, also in the arrays that PJRT wants to borrow.
pub struct Boundary {
    pub places: Vec<Place>,
    #[expect(clippy::vec_box, reason = "PJRT wants an array of pointers")]
    pub layouts: Vec<Box<Layout>>,
    pub types: Vec<i32>,
    pub ranks: Vec<usize>,
    /// The shapes, end to end.
    pub sizes: Vec<usize>,
    pub memory_kinds: Vec<&'static u8>,
    pub memory_kind_lengths: Vec<usize>,
    pub shardings: Shardings,
}

impl Origin {
    pub fn parse(&self, client: &Client) -> Result<Parsed> {
        let (module, mut options) =
            (Module::from_bytes("<jax>", self.source.clone())?, client.settings.next_options());
        let (module, calls) = xla::number_calls(module, &options, &foreign::is_known)?;
        for call in calls.iter().flatten() {
            options = options.custom_call(&call.target, foreign::handle);
        }
        Ok(Parsed { module, options, calls })
    }
}

impl Program {
    pub fn new(
        client: &Client,
        code: Arc<Code>,
        origin: Origin,
        parsed: Parsed,
        assignment: Assignment,
    ) -> Result<Self> {
        let Interface { name, inputs, outputs, has_loop } = Interface::of(&parsed.module)?;
        let (signature, sites) = (xla::parts(&code.executable), parsed.calls.into_iter());
        let (wanted, given) = (signature.devices(), assignment.len());
        if wanted != given {
            return Err(Error::invalid(format!(
                "the module is for {wanted} devices, but is given {given}"
            )));
        }
        Ok(Self {
            client: client.share(),
            origin,
            assignment,
            name,
            has_loop,
            inputs: Boundary::new(signature.inputs(), &inputs)?,
            outputs: Boundary::new(signature.outputs(), &outputs)?,
            sites: sites.map(|call| call.map(Site::new).transpose()).collect::<Result<_>>()?,
            traced: OnceLock::new(),
            cost: OnceLock::new(),
            partitioned: OnceLock::new(),
            code,
        })
    }

    pub fn parse(&self) -> Result<Parsed> {
        self.origin.parse(&self.client)
    }
}

impl Boundary {
    fn new(parameters: &[Parameter], placements: &[Placement]) -> Result<Self> {
        let types = || parameters.iter().map(Parameter::ty);
        let places = types().enumerate().map(|(position, ty)| {
            let none = Placement::default();
            let Placement { layout, memory } = placements.get(position).unwrap_or(&none);
            Ok(Place {
                layout: Layout::parse(layout.as_deref(), ty.shape.len())?,
                memory: Kind::named(memory.as_deref().unwrap_or(KINDS[0]))?,
            })
        });
        let places = places.collect::<Result<Vec<_>>>()?;
        let kinds = || places.iter().map(|place| place.memory.name());
        Ok(Self {
            layouts: places.iter().map(|place| Box::new(place.layout.clone())).collect(),
            types: types().map(|ty| element::number_of(ty.element)).collect::<Result<_>>()?,
            ranks: types().map(|ty| ty.shape.len()).collect(),
            sizes: types().flat_map(|ty| ty.shape.iter().copied()).collect(),
            memory_kinds: kinds().map(|name| &name.as_bytes()[0]).collect(),
            memory_kind_lengths: kinds().map(str::len).collect(),
            shardings: Shardings::of(parameters),
            places,
        })
    }
}
