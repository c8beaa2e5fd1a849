//! Expands a declaration to its typed view. Accessors assume a verified structure.

use proc_macro2::TokenStream;
use quote::quote;

use crate::declaration::{Arity, Attr, Declaration, Group, Nested, Presence, spelled};

pub fn expand(op: &Declaration) -> TokenStream {
    let Declaration { docs, view, clauses, .. } = op;
    let operands = groups(&op.operands, quote!(operand), quote!(operand_group));
    let results = groups(&op.results, quote!(result), quote!(result_group));
    let attrs = op.attrs.iter().map(attr);
    let regions = nested(&clauses.regions, quote!(regions), quote!(Region));
    let successors = nested(&clauses.successors, quote!(successors), quote!(Block));
    quote! {
        #(#docs)*
        #[derive(Clone, Copy)]
        pub struct #view<'m>(::downhaul_ir::Op<'m>);

        impl<'m> ::std::ops::Deref for #view<'m> {
            type Target = ::downhaul_ir::Op<'m>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        #[allow(non_snake_case, clippy::should_implement_trait, clippy::wrong_self_convention)]
        impl<'m> #view<'m> {
            #operands #results #(#attrs)* #regions #successors
        }
    }
}

fn groups(groups: &[Group], by_position: TokenStream, by_group: TokenStream) -> TokenStream {
    let accessors = groups.iter().enumerate().map(|(index, Group { name, arity, .. })| {
        let value = quote!(::downhaul_ir::Value<'m>);
        let members = quote!(self.0.#by_group(#index));
        let position_is_fixed = groups[..index].iter().all(|group| group.arity == Arity::One);
        let (ty, body) = match arity {
            Arity::One if position_is_fixed => (value, quote!(self.0.#by_position(#index))),
            Arity::One => (value, quote!(#members.at(0))),
            Arity::Optional => (quote!(Option<#value>), quote!(#members.first())),
            Arity::Many => (quote!(::downhaul_ir::ValueList<'m>), members),
        };
        quote!(#[inline] pub fn #name(self) -> #ty { #body })
    });
    quote!(#(#accessors)*)
}

fn attr(Attr { name, kind, presence }: &Attr) -> TokenStream {
    let (key, kind) = (spelled(name), quote!(<#kind as ::downhaul_ir::attr::AttrKind>));
    let (value, read) = (quote!(#kind::Value<'m>), quote!(self.0.attr(#key).and_then(#kind::read)));
    let (ty, body) = match presence {
        Presence::Required => (value, quote!(#read.expect("the op's structure is verified"))),
        Presence::Optional => (quote!(Option<#value>), read),
        Presence::Default(default) => (value, quote!(#read.unwrap_or(#default))),
    };
    quote!(#[inline] pub fn #name(self) -> #ty { #body })
}

fn nested(declared: &[Nested], all: TokenStream, ty: TokenStream) -> TokenStream {
    let accessors = declared.iter().enumerate().map(|(index, Nested { name, arity })| {
        let ty = quote!(::downhaul_ir::#ty<'m>);
        match arity {
            Arity::Many => quote! {
                pub fn #name(self) -> impl ExactSizeIterator<Item = #ty> + Clone {
                    self.0.#all().skip(#index)
                }
            },
            _ => quote! {
                pub fn #name(self) -> #ty {
                    self.0.#all().nth(#index).expect("the op's structure is verified")
                }
            },
        }
    });
    quote!(#(#accessors)*)
}
