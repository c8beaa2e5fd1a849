//! The macro that declares an op. Internal to downhaul: use it through `downhaul_ir::op`.

mod builders;
mod declaration;
mod definition;
mod syntax;
mod view;

use proc_macro::TokenStream;
use quote::quote;

use crate::declaration::Declarations;

/// Declares ops. Each declaration gives an `OpDef` (from which the parser, printer, verifier and
/// specification work), a typed view with an accessor for everything named, and the builders
/// `state` and `build`.
///
/// ```text
/// op! {
///     /// Reverses `operand` along `dimensions`.
///     "stablehlo.reverse" Reverse(operand: TENSOR) { dimensions: I64s } -> (result: TENSOR)
///     traits(PURE, MOVEMENT)
///     syntax "$operand, dims = $dimensions $attrs : $type(operand, result)"
///     infer(|op| one(op.operand().ty()))
///     requires { C2 "No axis is named twice." => |op| distinct(op.dimensions()), }
///     ensures { C1 "The result has the operand's type." => |op| same_types(*op), }
/// }
/// ```
///
/// # Signature
///
/// An operand or result is `name: RULE`, `name: RULE?` or `name: [RULE]`, where `RULE` is a
/// constant `TypeRule`. Groups of variable size share the values equally, unless the op declares
/// `operandSegmentSizes: I32s`, which builders and custom syntax then fill in.
///
/// An attribute is `name: Kind`, `name: Kind?` or `name: Kind = default`, where `Kind` is an
/// `AttrKind`. Builders take the first two sorts; set the third with `state(..).with_attr(..)`.
/// `..LIST` adds the optional attributes of an `attrs!` list, which have no accessors.
///
/// Builders take operands, attributes, regions and successors in that order, and then the result
/// types unless the op infers them. `build` returns a `ValueId` if the op has exactly one result,
/// and otherwise the `OpId`.
///
/// # Clauses
///
/// All are optional, but an op must declare a rule or a constraint for the verifier to check.
///
/// - `regions(a, [rest])` and `successors(a, [rest])`: only the last may be variadic.
/// - `traits(..)` names `Traits`, and `implements(..)` lists constant interface values.
/// - `infer(f)` computes the result types from the typed view.
/// - `requires { .. }` holds constraints on the inputs, which inference may assume, and
///   `ensures { .. }` those that involve results. Each is `label "The rule." => check,` where the
///   check takes the typed view and returns a `Check`. They run in order, up to the first error.
///   `label warning "..." => check,` only warns, and `label at_run_time "...",` has no check.
///
/// # Syntax
///
/// The string is what follows the op's name. Text in it stands for itself, and:
///
/// | | |
/// |---|---|
/// | `$name` | an operand group, an attribute in its kind's short form, a region or a successor |
/// | `$type(a, b)` | the one type of these operands and results, or the types of one variadic group |
/// | `$signature` | `(operand types) -> result types` |
/// | `$attrs`, `$attributes` | the remaining attributes, without and with the keyword |
/// | `$( .. )?` | a part that is present when its first operand, attribute or region is |
/// | `$UPPER_CASE` | a constant `Directive`, for anything else |
///
/// A space follows the op's name unless the string starts with a bracket or with `$_`, which
/// stands for nothing. Operands whose types are not spelled take them from their definitions,
/// and such results are inferred.
#[proc_macro]
pub fn op(input: TokenStream) -> TokenStream {
    let Declarations(declarations) = syn::parse_macro_input!(input);
    let expanded = declarations.iter().map(|op| {
        let definition = definition::expand(op).unwrap_or_else(syn::Error::into_compile_error);
        let (view, builders) = (view::expand(op), builders::expand(op));
        quote!(#view #definition #builders)
    });
    quote!(#(#expanded)*).into()
}
