//! A dialect that uses each feature of `op!` once.

use downhaul_ir::attr::{I32s, I64, I64s, SymbolName};
use downhaul_ir::decl::one;
use downhaul_ir::text::{self, Form};
use downhaul_ir::{Diagnostics, Dialect, Module, Registry, Source, Type, TypeRule, op, require};

const ANY: TypeRule = TypeRule::ANY;
const INTEGER: TypeRule = TypeRule::new("an integer", Type::is_integer);

static DIALECT: Dialect = Dialect::new(
    "toy",
    &[&[Scope::DEF, Group::DEF, Number::DEF, Add::DEF, Pick::DEF, Use::DEF, Jump::DEF]],
);

op! {
    /// An isolated region with a name.
    "toy.scope" Scope() { sym_name: SymbolName } -> ()
    regions(body)
    traits(ISOLATED, SYMBOL)
    syntax "$sym_name $body"

    /// A region that sees the values around it.
    "toy.group" Group() -> ()
    regions(body)
    traits(SINGLE_BLOCK, NO_TERMINATOR)
    syntax "$body"

    /// A constant.
    "toy.number" Number() { value: I64 } -> (result: INTEGER)
    traits(PURE, CONSTANT)
    syntax "$value $attrs"
    infer(|_| one(Type::I64))
    requires { lucky warning "It is not 13." => |op| require!(op.value() != 13, "it is"), }

    /// A sum.
    "toy.add" Add(lhs: INTEGER, rhs: INTEGER) -> (result: INTEGER)
    traits(PURE)
    syntax "$lhs, $rhs $attrs : $type(lhs, rhs, result)"
    infer(|op| one(op.lhs().ty()))
    requires {
        types "The operands have one type."
            => |op| require!(op.lhs().ty() == op.rhs().ty(), "`rhs` is {}", op.rhs().ty()),
    }

    /// Two lists of any lengths, and an optional attribute.
    "toy.pick" Pick(first: [ANY], second: [ANY]) { order: I64s?, operandSegmentSizes: I32s }
        -> (picked: [ANY])
    syntax "[$first] [$second] $(order = $order)? $attrs : $signature"

    /// An effect.
    "toy.use" Use(values: [ANY]) -> ()
    syntax "$values $attrs $(: $type(values))?"

    /// Ends a block.
    "toy.jump" Jump() -> ()
    successors([targets])
    traits(TERMINATOR)
}

pub fn parse(program: &str) -> Result<Module, Diagnostics> {
    text::parse(&Source::new("toy.mlir", program.into()), &Registry::new(&[&DIALECT]))
}

pub fn printed(module: &Module) -> String {
    text::print(module, Form::Custom)
}

/// A line for each diagnostic: its line number, code and message.
pub fn complaints(program: &str) -> String {
    let found = parse(program).map_or_else(|errors| errors, |module| module.diagnose());
    let line = |error: &downhaul_ir::Diagnostic| {
        format!("{} {}: {}\n", error.position().map_or(0, |at| at.1), error.code, error.message)
    };
    found.0.iter().map(line).collect()
}
