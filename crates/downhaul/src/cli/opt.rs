//! `downhaul opt`

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use downhaul_compiler::{Stage, lower};
use downhaul_ir as ir;
use downhaul_ir::lower::Watch;
use downhaul_ir::text::{self, Form};

use super::data::{Content, Data};
use super::passes::{self, Pass};
use super::source::Dims;
use super::switches::Switches;
use super::terminal;
use crate::{Module, Result};

/// Transform a program and print it as MLIR text
///
/// The program is verified before the first pass and after the last. With no pass, it is printed
/// as it was read.
#[derive(clap::Args)]
pub struct Opt {
    /// The program; `-` is standard input
    file: PathBuf,

    #[command(flatten)]
    dims: Dims,

    /// Run a pass; repeat the option to run several in order
    #[arg(long = "pass", value_name = "NAME", value_parser = passes::parser())]
    passes: Vec<&'static Pass>,

    /// After the passes, lower until only these dialects are left
    #[arg(long, value_name = "DIALECT", value_delimiter = ',', value_parser = dialects())]
    to: Vec<String>,

    /// After the passes, run the compiler's stages up to this one; `run` takes on from there; `prepare` is the first three
    #[arg(long, value_name = "STAGE", value_parser = stages(), conflicts_with = "to")]
    stop_after: Option<Stage>,

    /// Print the conversions that `--to` needs, and why, without running them
    #[arg(long, requires = "to")]
    plan: bool,

    /// Verify after every pass and conversion, and name the one that breaks the program
    #[arg(long)]
    verify_each: bool,

    /// Print the program to standard error after this pass or conversion, or after `all`
    #[arg(long, value_name = "NAME", value_parser = steps())]
    print_after: Vec<String>,

    /// Print every op in MLIR's generic form
    #[arg(long)]
    generic: bool,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    #[command(flatten)]
    switches: Switches,
}

impl Opt {
    pub fn run(self) -> Result<()> {
        let show = |names: &[String], ir: &ir::Module| self.show(names, ir);
        let watch = Watch { verify_each: self.verify_each, after: Some(&show) };
        let mut data = Data::default();
        let mut module = self.dims.open(&self.file, &mut data)?.module(&self.file)?;
        // What has been lowered cannot stand in for its source.
        let is_rewrite = self.to.is_empty() && self.stop_after.is_none();
        data.guard(self.output.as_deref(), is_rewrite.then_some(Content::Text))?;
        if !self.passes.is_empty() {
            let mut ir = module.into_ir();
            for pass in &self.passes {
                (pass.run)(&mut ir)?;
                watch.after_pass(pass.name, &ir)?;
            }
            module = Module::verify(ir)?;
        }
        let target: Vec<&str> = self.to.iter().map(String::as_str).collect();
        let options = self.switches.options();
        let text = if self.plan {
            module.lowering_plan(&target)?
        } else if let Some(last) = self.stop_after {
            text::print(&module.stopped_after(last, &options, watch)?, self.form())
        } else if target.is_empty() {
            text::print(&module.ir, self.form())
        } else {
            text::print(&module.lower_watched(&target, &options, watch)?.ir, self.form())
        };
        terminal::write_output(self.output.as_deref(), &text)
    }

    fn form(&self) -> Form {
        if self.generic { Form::Generic } else { Form::Custom }
    }

    fn show(&self, names: &[String], ir: &ir::Module) {
        let is_shown = |wanted: &String| {
            let wanted = stage_named(wanted).map_or(wanted.as_str(), |stage| stage.name());
            wanted == "all" || names.iter().any(|name| name == wanted)
        };
        if self.print_after.iter().any(is_shown) {
            // Only the generic form can show an invalid program.
            let form = if ir.diagnose().has_errors() { Form::Generic } else { self.form() };
            terminal::log(&format!("// after {}\n{}", names.join(", "), text::print(ir, form)));
        }
    }
}

fn dialects() -> PossibleValuesParser {
    downhaul_dialects::registry().dialects().iter().map(|dialect| dialect.name).into()
}

fn stage_names() -> impl Iterator<Item = (&'static str, Stage)> {
    Stage::ALL.into_iter().map(|stage| (stage.name(), stage)).chain([Stage::PREPARE])
}

fn stage_named(name: &str) -> Option<Stage> {
    stage_names().find(|named| named.0 == name).map(|named| named.1)
}

fn stages() -> impl TypedValueParser<Value = Stage> {
    PossibleValuesParser::new(stage_names().map(|named| named.0))
        .try_map(|name| stage_named(&name).ok_or("no such stage"))
}

fn steps() -> PossibleValuesParser {
    let conversions: Vec<&str> =
        lower::conversions().names().map(|name| ir::intern(&name)).collect();
    ["all"]
        .into_iter()
        .chain(passes::names())
        .chain(stage_names().map(|named| named.0))
        .chain(conversions)
        .into()
}
