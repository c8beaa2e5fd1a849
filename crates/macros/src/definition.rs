//! Expands a declaration to its `OpDef`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, Ident, Meta};

use crate::declaration::{Arity, Constraint, Declaration, Group, Nested, Presence, spelled};
use crate::syntax;

pub fn expand(op: &Declaration) -> syn::Result<TokenStream> {
    let Declaration { name, view, clauses, .. } = op;
    let has_rule = !(op.operands.is_empty() && op.results.is_empty());
    if !has_rule && op.attrs.is_empty() && clauses.requires.is_empty() && clauses.traits.is_empty()
    {
        return Err(syn::Error::new(view.span(), "this op gives the verifier nothing to check"));
    }
    let doc = op.docs.iter().filter_map(|attr| match &attr.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => Some(&pair.value),
        _ => None,
    });
    let (operands, results) = (op.operands.iter().map(group), op.results.iter().map(group));
    let attrs = op.attrs.iter().map(|attr| {
        let (name, kind) = (spelled(&attr.name), &attr.kind);
        let required = matches!(attr.presence, Presence::Required);
        quote!(::downhaul_ir::decl::AttrDef::new::<#kind>(#name, #required))
    });
    let (own, shared) = (op.attrs.len(), &op.shared_attrs);
    let attrs = match shared[..] {
        [] => quote!([#(#attrs),*]),
        _ => quote! {
            ::downhaul_ir::decl::AttrDef::joined::<{ #own #(+ #shared.len())* }>(&[
                &[#(#attrs),*], #(#shared),*
            ])
        },
    };
    let regions = clauses.regions.iter().map(nested);
    let successors = clauses.successors.iter().map(nested);
    let (traits, interfaces) = (&clauses.traits, &clauses.interfaces);
    let syntax =
        optional(clauses.syntax.as_ref().map(|text| syntax::expand(op, text)).transpose()?);
    let inferred = quote!(::downhaul_ir::decl::Inferred);
    let infer = optional(clauses.infer.as_ref().map(|infer| untyped(view, infer, &inferred)));
    let requires = clauses.requires.iter().map(|rule| constraint(view, rule));
    let ensures = clauses.ensures.iter().map(|rule| constraint(view, rule));
    Ok(quote! {
        const _: () = {
            static DEFINITION: ::downhaul_ir::OpDef = ::downhaul_ir::OpDef {
                name: #name,
                doc: concat!(#(#doc),*).trim_ascii(),
                operands: &[#(#operands),*],
                results: &[#(#results),*],
                attrs: &#attrs,
                regions: &[#(#regions),*],
                successors: &[#(#successors),*],
                traits: ::downhaul_ir::Traits::NONE #(.and(::downhaul_ir::Traits::#traits))*,
                interfaces: &[#(&#interfaces),*],
                syntax: #syntax,
                infer: #infer,
                requires: &[#(#requires),*],
                ensures: &[#(#ensures),*],
            };

            impl #view<'_> {
                pub const DEF: &'static ::downhaul_ir::OpDef = &DEFINITION;
            }

            impl<'m> ::downhaul_ir::OpView<'m> for #view<'m> {
                const DEF: &'static ::downhaul_ir::OpDef = &DEFINITION;

                #[inline]
                fn wrap(op: ::downhaul_ir::Op<'m>) -> Self {
                    Self(op)
                }
            }
        };
    })
}

fn group(Group { name, arity, rule }: &Group) -> TokenStream {
    let name = spelled(name);
    quote!(::downhaul_ir::decl::Group { name: #name, arity: #arity, rule: #rule })
}

fn nested(Nested { name, arity }: &Nested) -> TokenStream {
    let name = spelled(name);
    quote!((#name, #arity))
}

fn constraint(view: &Ident, rule: &Constraint) -> TokenStream {
    let (label, text) = (spelled(&rule.label), &rule.text);
    let check =
        rule.check.as_ref().map(|check| untyped(view, check, &quote!(::downhaul_ir::Check)));
    let enforcement = match check {
        Some(check) if rule.is_warning => quote!(Warning(#check)),
        Some(check) => quote!(Error(#check)),
        None => quote!(AtRunTime),
    };
    quote!(::downhaul_ir::decl::Constraint {
        label: #label,
        text: #text,
        enforcement: ::downhaul_ir::decl::Enforcement::#enforcement,
    })
}

/// Turns a function of the typed view into a function of any op.
fn untyped(view: &Ident, function: &Expr, returned: &TokenStream) -> TokenStream {
    quote!(|untyped| {
        let typed: fn(#view<'_>) -> #returned = #function;
        typed(#view(untyped))
    })
}

fn optional(value: Option<TokenStream>) -> TokenStream {
    value.map_or(quote!(None), |value| quote!(Some(#value)))
}

impl ToTokens for Arity {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match self {
            Arity::One => quote!(::downhaul_ir::decl::Arity::One),
            Arity::Optional => quote!(::downhaul_ir::decl::Arity::Optional),
            Arity::Many => quote!(::downhaul_ir::decl::Arity::Many),
        });
    }
}
