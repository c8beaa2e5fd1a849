//! The `func` dialect: functions, calls and returns.

pub mod header;

use downhaul_ir::attr::{Array, AttrKind, Str, SymbolName, SymbolRef, TypeAttr, Unit};
use downhaul_ir::bytecode::{Encoding, Stored};
use downhaul_ir::decl::{DefaultDialect, Directive};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer, RegionStyle, Spelling};
use downhaul_ir::{Attr, Block, Dialect, Op, Type, TypeRule, op, require};

use self::header::Header;
use crate::arith::rules::has_type;
use crate::rules::{inside, same_types};

pub static DIALECT: Dialect = Dialect {
    bytecode: Encoding { stored, ..Encoding::PLAIN },
    ..Dialect::new(
        "func",
        &[&[Func::DEF, Return::DEF, Call::DEF, Constant::DEF, CallIndirect::DEF]],
    )
};

/// The properties of these ops have grown from one release of MLIR to the next.
fn stored(name: &str) -> Option<Stored> {
    let layouts: &[&str] = match name {
        "func" => &[
            "arg_attrs? function_type res_attrs? sym_name sym_visibility?",
            "arg_attrs? function_type no_inline? res_attrs? sym_name sym_visibility?",
            "arg_attrs? function_type no_inline? res_attrs? sym_name sym_visibility? dlti?",
        ],
        "call" => &[
            "callee",
            "callee no_inline?",
            "arg_attrs? callee res_attrs?",
            "arg_attrs? callee no_inline? res_attrs?",
        ],
        "call_indirect" => &["arg_attrs? res_attrs?"],
        _ => return None,
    };
    Some(Stored { name: format!("func.{name}"), layouts })
}

op! {
    /// A function, or without a body the declaration of one.
    "func.func" Func() {
        sym_name: SymbolName,
        function_type: TypeAttr,
        sym_visibility: Str?,
        arg_attrs: Array = &[],
        res_attrs: Array = &[],
        no_inline: Unit = (),
    } -> ()
    regions(body)
    traits(ISOLATED, SYMBOL)
    implements(DefaultDialect("func"))
    syntax "$FUNCTION"
    requires {
        signature "`function_type` is a function type." => |op| {
            let ty = op.function_type();
            require!(ty.signature().is_some(), "`function_type` is {ty}")
        },
        visibility "A function is public, private or nested, and a declaration is not public." => |op| {
            let visibility = op.sym_visibility().unwrap_or("public");
            require!(VISIBILITIES.contains(&visibility), "the visibility is {visibility:?}")?;
            require!(!(op.is_public() && op.body().is_empty()), "a public function has no body")
        },
        arguments "The entry block's arguments have the function's input types." => |op| {
            header::check_entry(op.body(), op.inputs())
        },
        attributes "`arg_attrs` and `res_attrs` hold one dictionary for each argument and result." => |op| {
            header::check_attrs(*op, op.inputs().len(), op.outputs().len())
        },
        shardings "Each `sdy.sharding` suits its argument or result." => |op| crate::sdy::suit_signature(op),
    }

    /// Returns from the enclosing function.
    "func.return" Return(values: [TypeRule::ANY]) -> ()
    traits(TERMINATOR)
    syntax "$attrs $($values : $type(values))?"
    requires {
        parent "It stands directly inside a `func.func`." => |op| inside(*op, &[Func::DEF]),
        types "The operands have the function's result types." => |op| {
            let declared = op.parent().and_then(Op::get).map_or(&[][..], Func::outputs);
            same_types("it returns", &op.values().types(), declared)
        },
    }

    /// Calls a function by name.
    "func.call" Call(arguments: [TypeRule::ANY]) { callee: SymbolRef, no_inline: Unit = () }
        -> (outputs: [TypeRule::ANY])
    syntax "$callee($arguments) $attrs : $signature"
    requires {
        callee "The callee is a `func.func`." => |op| {
            require!(op.function().is_some(), "there is no function @{}", op.callee())
        },
        operands "The operands have the callee's input types." => |op| {
            same_types("it passes", &op.arguments().types(), op.function().map_or(&[], Func::inputs))
        },
    }
    ensures {
        results "The results have the callee's result types." => |op| {
            same_types("it expects", &op.outputs().types(), op.function().map_or(&[], Func::outputs))
        },
    }

    /// A function as a value.
    "func.constant" Constant() { value: SymbolRef } -> (result: FUNCTION_TYPE)
    traits(PURE)
    syntax "$attrs $value : $type(result)"
    ensures {
        function "The symbol is a `func.func` of the result's type." => |op| {
            let Some(function) = op.symbol(op.value()).and_then(Op::get::<Func>) else {
                return Err(format!("there is no function @{}", op.value()));
            };
            let (inputs, outputs) = function.signature();
            has_type(op.result(), Type::function(inputs, outputs))
        },
    }

    /// Calls a function value.
    "func.call_indirect" CallIndirect(callee: FUNCTION_TYPE, arguments: [TypeRule::ANY])
        -> (outputs: [TypeRule::ANY])
    syntax "$callee($arguments) $attrs : $type(callee)"
    infer(|op| Ok(op.callee().ty().signature().unwrap_or_default().1.into()))
    ensures {
        signature "The operands and the results have the callee's types." => |op| {
            let (inputs, outputs) = op.callee().ty().signature().unwrap_or_default();
            same_types("it passes", &op.arguments().types(), inputs)?;
            same_types("it expects", &op.outputs().types(), outputs)
        },
    }
}

const FUNCTION_TYPE: TypeRule = TypeRule::new("a function", |ty| ty.signature().is_some());

impl<'m> Func<'m> {
    pub fn inputs(self) -> &'static [Type] {
        self.signature().0
    }

    pub fn outputs(self) -> &'static [Type] {
        self.signature().1
    }

    pub fn is_public(self) -> bool {
        self.sym_visibility().is_none_or(|visibility| visibility == "public")
    }

    /// The body of a function that an engine can run, or why there is none.
    pub fn only_block(self) -> Result<Block<'m>, String> {
        let problem = match self.body().blocks().len() {
            0 => "is declared without a body",
            1 if self.body().entry().yielded().types()[..] == *self.outputs() => {
                return Ok(self.body().entry());
            }
            1 => "does not end by returning its result types",
            _ => "has more than one block",
        };
        Err(format!("@{} {problem}", self.sym_name()))
    }

    /// Tolerates a malformed function, because other ops' constraints look at it too.
    fn signature(self) -> (&'static [Type], &'static [Type]) {
        let ty = self.attr("function_type").and_then(TypeAttr::read);
        ty.and_then(Type::signature).unwrap_or_default()
    }
}

impl<'m> Call<'m> {
    pub fn function(self) -> Option<Func<'m>> {
        self.symbol(self.callee())?.get()
    }
}

const VISIBILITIES: [&str; 3] = ["public", "private", "nested"];

const FUNCTION: Directive = Directive::new(parse_function, print_function);

fn parse_function<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    if let Some(visibility) = VISIBILITIES.into_iter().find(|keyword| p.eat(keyword)) {
        draft.set_attr("sym_visibility", Attr::string(visibility));
    }
    let header = Header::parse(p, draft, Parser::ty)?;
    if header.is_variadic {
        return Err(p.error_at(draft.offset, "a func.func cannot be variadic"));
    }
    draft.set_attr("function_type", Attr::Type(Type::function(&header.inputs, &header.results)));
    p.op_attrs_with_keyword(draft)?;
    header.parse_body(p, draft)
}

fn print_function(op: Op<'_>, p: &mut Printer) {
    let Some(function) = op.get::<Func>() else { return };
    if let Some(visibility) = function.sym_visibility() {
        write!(p, "{visibility} ");
    }
    write!(p, "@{}", Spelling::Name(function.sym_name()));
    header::print_signature(op, function.inputs(), function.outputs(), false, p);
    p.attrs_unless(op, "attributes", |name| {
        name == "sym_visibility" || header::SPELLED.contains(&name)
    });
    if !function.body().is_empty() {
        p.space();
        p.region(function.body(), RegionStyle::BODY);
    }
}
