//! Turns the program that the caller sends into an executable, unless a cache has one. An
//! executable can also be written as bytes and read again, for JAX's own cache.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Once, Weak};

use downhaul::{Bytes, CompiledProgram, Executable, xla};
use prost::Message;

use crate::abi::{Field, Fields, Malformed, Out, Serialized};
use crate::assignment::{Assignment, Table};
use crate::client::Client;
use crate::counters::Counter;
use crate::disk::Disk;
use crate::error::{self, Error, Result};
use crate::executable::Handle;
use crate::fork::Busy;
use crate::lock;
use crate::program::{Code, Origin, Parsed, Program};

/// A serialized executable. Another build, or another processor, compiles the source again.
#[derive(Message)]
struct Envelope {
    #[prost(string, tag = 1)]
    version: String,
    #[prost(bytes, tag = 2)]
    source: Vec<u8>,
    #[prost(bytes, tag = 3)]
    options: Vec<u8>,
    /// What a `.dhl` file holds.
    #[prost(bytes, tag = 4)]
    compiled: Vec<u8>,
}

pub fn compile(
    client: &Client,
    source: Source,
    options: &[u8],
    compiled: Out<Box<Handle>>,
) -> Result<()> {
    if source.format != b"mlir" {
        let format = String::from_utf8_lossy(source.format);
        let message = format!("downhaul compiles StableHLO, not programs in the format {format:?}");
        return Err(Error::new(error::Code::Unimplemented, message));
    }
    compiled.set(build(
        client,
        Origin { source: source.code.into(), options: options.into() },
        None,
    )?);
    Ok(())
}

pub fn serialize(handle: &Handle, serialized: Out<Serialized>) -> Result<()> {
    let Program { client, code, origin, .. } = &*handle.program;
    let envelope = Envelope {
        version: client.settings.version.clone(),
        source: origin.source.to_vec(),
        options: origin.options.clone(),
        compiled: code.saved.to_bytes()?,
    };
    serialized.set(envelope.encode_to_vec().into());
    Ok(())
}

/// The caller may give other options, and so other devices.
pub fn deserialize(
    client: &Client,
    bytes: &[u8],
    loaded: Out<Box<Handle>>,
    overridden: &[u8],
) -> Result<()> {
    let envelope =
        Envelope::decode(bytes).ok().filter(|envelope| envelope.version.starts_with("downhaul "));
    let Envelope { version, source, options, compiled } = envelope
        .ok_or_else(|| Error::invalid("this is not an executable that downhaul has serialized"))?;
    let compiled = (version == client.settings.version).then_some(compiled);
    let options = if overridden.is_empty() { options } else { overridden.into() };
    loaded.set(build(client, Origin { source: Bytes::from(source), options }, compiled)?);
    Ok(())
}

fn build(client: &Client, origin: Origin, compiled: Option<Vec<u8>>) -> Result<Box<Handle>> {
    let _busy = Busy::new()?;
    let assignment = read_options(client, &origin.options)?;
    let parsed = origin.parse(client)?;
    let key: String =
        parsed.module.fingerprint().iter().map(|byte| format!("{byte:02x}")).collect();
    let code = match client.programs.get(&key) {
        Some(code) => {
            Counter::MemoryHits.increment();
            code
        }
        None => {
            let (executable, saved) =
                load_or_compile(&parsed, &key, compiled, client.settings.disk.as_ref())?;
            client.programs.insert(Code {
                executable,
                saved,
                fingerprint: key,
                was_quick: false.into(),
            })
        }
    };
    Ok(Handle::new(Arc::new(Program::new(client, code, origin, parsed, assignment)?)))
}

fn load_or_compile(
    Parsed { module, options, .. }: &Parsed,
    key: &str,
    compiled: Option<Vec<u8>>,
    disk: Option<&Disk>,
) -> Result<(Executable, CompiledProgram)> {
    let load = |bytes: Vec<u8>| -> downhaul::Result<_> {
        let saved = CompiledProgram::from_bytes(bytes)?;
        Ok((saved.load(options)?, saved))
    };
    // A damaged entry is replaced below.
    if let Some(Ok(loaded)) = compiled.or_else(|| disk?.read(key)).map(load) {
        Counter::DiskHits.increment();
        return Ok(loaded);
    }
    Counter::Compilations.increment();
    let (executable, saved) = xla::compile(module, options)?;
    if let Some(disk) = disk
        && let Err(cause) = disk.write(key, &saved.to_bytes()?)
    {
        // The program can still run, so a full or read-only disk is only worth a warning.
        static WARNED: Once = Once::new();
        let folder = disk.folder().display();
        WARNED.call_once(|| {
            eprintln!("warning: downhaul cannot write to its cache {folder}: {cause}")
        });
    }
    Ok((executable, saved))
}

/// The code that is in use, by fingerprint. None is kept alive, since it may hold weights.
#[derive(Default)]
pub struct Programs(Mutex<HashMap<String, Weak<Code>>>);

impl Programs {
    fn get(&self, key: &str) -> Option<Arc<Code>> {
        lock(&self.0).get(key)?.upgrade()
    }

    fn insert(&self, code: Code) -> Arc<Code> {
        let (mut programs, code) = (lock(&self.0), Arc::new(code));
        if programs.len() == programs.capacity() {
            programs.retain(|_, code| code.strong_count() > 0);
            let alive = programs.len();
            programs.reserve(alive);
        }
        programs.insert(code.fingerprint.clone(), Arc::downgrade(&code));
        code
    }
}

/// A pointer to a program.
pub struct Source<'a> {
    code: &'a [u8],
    format: &'a [u8],
}

impl Field for Source<'_> {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        // SAFETY: guaranteed by the caller.
        let (code, format) = unsafe { fields.follow()? };
        Ok(Self { code, format })
    }
}

/// `options` is XLA's `CompileOptionsProto`. Its other fields tune XLA itself.
fn read_options(client: &Client, options: &[u8]) -> Result<Assignment> {
    #[derive(Message)]
    struct CompileOptions {
        #[prost(message, required, tag = 3)]
        build: BuildOptions,
        #[prost(message, repeated, tag = 7)]
        overrides: Vec<Override>,
    }
    #[derive(Message)]
    struct Override {
        #[prost(string, tag = 1)]
        name: String,
    }
    #[derive(Message)]
    struct BuildOptions {
        #[prost(uint64, tag = 4)]
        replicas: u64,
        #[prost(uint64, tag = 5)]
        partitions: u64,
        #[prost(message, optional, tag = 9)]
        devices: Option<Table>,
    }
    let CompileOptions { build, overrides } = CompileOptions::decode(options)
        .map_err(|error| Error::invalid(format!("cannot read the compile options: {error}")))?;
    if let Some(Override { name }) =
        overrides.iter().find(|option| !option.name.starts_with("xla_"))
    {
        return Err(Error::invalid(format!("No such compile option: '{name}'")));
    }
    let grid = [build.replicas, build.partitions].map(|count| count.max(1) as usize);
    Assignment::new(client, grid, build.devices.as_ref())
}
