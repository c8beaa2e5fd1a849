//! Expands a declaration to its `state` and `build` functions.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Ident;

use crate::declaration::{Arity, Declaration, Group, Presence, spelled};

/// One parameter, and the statement that moves it into the state.
struct Parameter<'a> {
    name: &'a Ident,
    ty: TokenStream,
    store: TokenStream,
}

pub fn expand(op: &Declaration) -> TokenStream {
    // Hygienic, so that an operand may be called `state` too.
    let [state, builder] = ["state", "builder"].map(|name| Ident::new(name, Span::mixed_site()));
    let parameters = parameters(op, &state);
    let names: Vec<_> = parameters.iter().map(|parameter| parameter.name).collect();
    let types: Vec<_> = parameters.iter().map(|parameter| &parameter.ty).collect();
    let stores = parameters.iter().map(|parameter| &parameter.store);
    let segments = op.attrs.iter().any(|attr| attr.is_segment_sizes()).then(|| {
        let sizes = op.operands.iter().map(|Group { name, arity, .. }| match arity {
            Arity::One => quote!(1),
            Arity::Optional => quote!(i64::from(#name.is_some())),
            Arity::Many => quote!(#name.len() as i64),
        });
        let sizes =
            quote!(::downhaul_ir::Attr::Ints(::downhaul_ir::Type::I32, [#(#sizes),*].into()));
        quote!(#state = #state.with_attr(::downhaul_ir::decl::SEGMENTS, #sizes);)
    });
    let (returned, create) = match op.results[..] {
        [Group { arity: Arity::One, .. }] => (quote!(ValueId), quote!(create_value)),
        _ => (quote!(OpId), quote!(create)),
    };
    let view = &op.view;
    quote! {
        #[allow(non_snake_case, unused_mut, clippy::too_many_arguments)]
        impl #view<'_> {
            /// Describes the op, for a builder to create.
            #[inline]
            pub fn state(#(#names: #types),*) -> ::downhaul_ir::OpState {
                let mut #state = ::downhaul_ir::OpState::new(Self::DEF);
                #(#stores)*
                #segments
                #state
            }

            /// Appends the op, which must be valid.
            #[inline]
            pub fn build(
                #builder: &mut ::downhaul_ir::Builder<'_>,
                #(#names: #types),*
            ) -> ::downhaul_ir::#returned {
                #builder.#create(Self::state(#(#names),*))
            }
        }
    }
}

fn parameters<'a>(op: &'a Declaration, state: &Ident) -> Vec<Parameter<'a>> {
    let listed = |name: &'a Ident, arity, item: TokenStream, list: TokenStream| {
        let item = quote!(::downhaul_ir::#item);
        let (ty, store) = match arity {
            Arity::One => (item, quote!(#state.#list.push(#name);)),
            Arity::Optional => (quote!(Option<#item>), quote!(#state.#list.extend(#name);)),
            Arity::Many => (quote!(&[#item]), quote!(#state.#list.extend_from_slice(#name);)),
        };
        Parameter { name, ty, store }
    };
    let mut all = Vec::new();
    for group in &op.operands {
        all.push(listed(&group.name, group.arity, quote!(ValueId), quote!(operands)));
    }
    for attr in op.attrs.iter().filter(|attr| !attr.is_segment_sizes()) {
        let (name, key, kind) = (&attr.name, spelled(&attr.name), &attr.kind);
        let kind = quote!(<#kind as ::downhaul_ir::attr::AttrKind>);
        let push = quote! {
            #state.attrs.push(::downhaul_ir::NamedAttr { name: #key, value: #kind::write(#name) });
        };
        let (ty, store) = match attr.presence {
            Presence::Required => (quote!(#kind::Value<'_>), push),
            Presence::Optional => {
                (quote!(Option<#kind::Value<'_>>), quote!(if let Some(#name) = #name { #push }))
            }
            Presence::Default(_) => continue,
        };
        all.push(Parameter { name, ty, store });
    }
    for region in &op.clauses.regions {
        all.push(listed(&region.name, region.arity, quote!(RegionId), quote!(regions)));
    }
    for target in &op.clauses.successors {
        all.push(listed(&target.name, target.arity, quote!(BlockId), quote!(successors)));
    }
    for group in op.results.iter().filter(|_| op.clauses.infer.is_none()) {
        let results = quote!(results.get_or_insert_default());
        all.push(listed(&group.name, group.arity, quote!(Type), results));
    }
    all
}
