//! Turns the program that the caller sends into an executable.

use std::sync::Arc;

use downhaul::Module;
use prost::Message;

use crate::abi::{Field, Fields, Malformed, Out};
use crate::client::{Client, require_one_device};
use crate::error::{Code, Error, Result};
use crate::executable::{Handle, Program};
use crate::python::Counter;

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
    let module = Module::read("<jax>", source.code)?;
    let program = Program::new(module.compile(&client.settings.options)?, String::new())?;
    Counter::Compilations.increment();
    compiled.set(Handle::new(client, Arc::new(program)));
    Ok(())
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
