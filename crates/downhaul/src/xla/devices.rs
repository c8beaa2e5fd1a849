//! Programs for several devices, whose caller holds each device's part of a tensor by itself.

use std::sync::atomic::AtomicBool;

use downhaul_compiler::{Stage, compile};
use downhaul_ir::Attr;
use downhaul_ir::lower::Watch;
use downhaul_ir::text::{self, Form};
use downhaul_runtime::Team;
use downhaul_tensor::Tiling;

use super::Share;
use crate::{Executable, Module, Options, Parameter, Result, Signature, cpu};

/// Has a program run on the devices that its module's attributes name, and keep unreduced terms.
pub fn in_parts(options: Options) -> Options {
    Options { takes_parts: true, ..options }
}

/// The signature that one device sees.
pub fn parts(executable: &Executable) -> &Signature {
    executable.parts()
}

/// `None` if every device has all of it.
pub fn tiling(parameter: &Parameter) -> Option<&Tiling> {
    parameter.tiling.as_ref()
}

/// [`Executable::run_reusing_until`] on each device of a team.
pub fn run_shares(
    executable: &Executable,
    team: Team<'_>,
    shares: &mut [Share],
    stop: &AtomicBool,
) -> Result<()> {
    executable.run_shares(team, shares, stop)
}

/// The program of one device, as StableHLO.
pub fn partitioned(module: &Module, options: &Options) -> Result<String> {
    let choices = options.for_compiler(module, cpu::default_target()?)?;
    let mut made =
        compile(&module.ir, options.known(), Stage::Partition, &choices, Watch::default())?;
    let entry = made.module.symbol(&made.signature.name).expect("it is the entry").id;
    made.module.set_attr(entry, "sym_name", Some(Attr::string("main")));
    Ok(text::print(&made.module, Form::Generic))
}
