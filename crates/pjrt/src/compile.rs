//! Turns the program that the caller sends into an executable, unless a cache has one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Once, Weak};

use downhaul::{CompiledProgram, Executable, Module};
use prost::Message;

use crate::abi::{Field, Fields, Malformed, Out};
use crate::client::{Client, require_one_device};
use crate::counters::Counter;
use crate::error::{Code, Error, Result};
use crate::executable::{Handle, Program};
use crate::lock;
use crate::settings::Settings;

pub fn compile(
    client: &Client,
    source: Source,
    options: &[u8],
    compiled: Out<Box<Handle>>,
) -> Result<()> {
    check_devices(options)?;
    if source.format != b"mlir" {
        let format = String::from_utf8_lossy(source.format);
        let message = format!("downhaul compiles StableHLO, not programs in the format {format:?}");
        return Err(Error::new(Code::Unimplemented, message));
    }
    let module = Module::from_bytes("<jax>", source.code)?;
    let key: String = module.fingerprint().iter().map(|byte| format!("{byte:02x}")).collect();
    let program = match client.programs.get(&key) {
        Some(program) => {
            Counter::MemoryHits.increment();
            program
        }
        None => {
            let executable = load_or_compile(&module, &key, &client.settings)?;
            client.programs.insert(key.clone(), Program::new(executable, key)?)
        }
    };
    compiled.set(Handle::new(client, program));
    Ok(())
}

fn load_or_compile(module: &Module, key: &str, settings: &Settings) -> Result<Executable> {
    let options = &settings.next_options();
    let Some(disk) = &settings.disk else {
        Counter::Compilations.increment();
        return Ok(module.compile(options)?);
    };
    let load = |bytes: Vec<u8>| CompiledProgram::from_bytes(bytes)?.load(options);
    // A damaged entry is replaced below.
    if let Some(Ok(executable)) = disk.read(key).map(load) {
        Counter::DiskHits.increment();
        return Ok(executable);
    }
    Counter::Compilations.increment();
    let compiled = module.precompile(options)?;
    if let Err(cause) = disk.write(key, &compiled.to_bytes()?) {
        // The program can still run, so a full or read-only disk is only worth a warning.
        static WARNED: Once = Once::new();
        let folder = disk.folder().display();
        WARNED.call_once(|| {
            eprintln!("warning: downhaul cannot write to its cache {folder}: {cause}")
        });
    }
    Ok(compiled.load(options)?)
}

/// The programs that are in use, by fingerprint. None is kept alive, since it may hold weights.
#[derive(Default)]
pub struct Programs(Mutex<HashMap<String, Weak<Program>>>);

impl Programs {
    fn get(&self, key: &str) -> Option<Arc<Program>> {
        lock(&self.0).get(key)?.upgrade()
    }

    fn insert(&self, key: String, program: Program) -> Arc<Program> {
        let (mut programs, program) = (lock(&self.0), Arc::new(program));
        if programs.len() == programs.capacity() {
            programs.retain(|_, program| program.strong_count() > 0);
            let alive = programs.len();
            programs.reserve(alive);
        }
        programs.insert(key, Arc::downgrade(&program));
        program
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
fn check_devices(options: &[u8]) -> Result<()> {
    #[derive(Message)]
    struct CompileOptions {
        #[prost(message, required, tag = 3)]
        build: BuildOptions,
    }
    #[derive(Message)]
    struct BuildOptions {
        #[prost(uint64, tag = 4)]
        replicas: u64,
        #[prost(uint64, tag = 5)]
        partitions: u64,
    }
    let CompileOptions { build } = CompileOptions::decode(options)
        .map_err(|error| Error::invalid(format!("cannot read the compile options: {error}")))?;
    require_one_device(build.replicas, build.partitions)
}
