//! Reads the tests' programs, and what they print as.

use downhaul_dialects::registry;
use downhaul_ir::text::{self, Form};
use downhaul_ir::{Diagnostics, Module, Source};

pub fn parse(program: &str) -> Result<Module, Diagnostics> {
    text::parse(&Source::new("case", program.into()), registry())
}

pub fn assert_survives_printing(module: &Module) {
    for form in [Form::Custom, Form::Generic] {
        let printed = text::print(module, form);
        let again = parse(&printed).unwrap_or_else(|errors| panic!("{printed}\n{errors}"));
        assert_eq!(text::print(&again, Form::Generic), text::print(module, Form::Generic));
    }
}
