//! Compiles a syntax string to its list of `Element`s, resolving names as it goes.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Ident, LitStr};

use crate::declaration::{Declaration, spelled};

pub fn expand(op: &Declaration, literal: &LitStr) -> syn::Result<TokenStream> {
    let text = literal.value();
    let text = if text.starts_with(['(', '<']) || text.starts_with("$_") {
        text
    } else {
        format!(" {text}")
    };
    let mut compiler = Compiler { op, literal, rest: &text };
    compiler.elements(false).map_err(|problem| syn::Error::new(literal.span(), problem))
}

struct Compiler<'a> {
    op: &'a Declaration,
    literal: &'a LitStr,
    rest: &'a str,
}

impl<'a> Compiler<'a> {
    fn elements(&mut self, in_group: bool) -> Result<TokenStream, String> {
        let mut elements = Vec::new();
        while !(in_group && self.eat(")?")) {
            let Some(next) = self.rest.chars().next() else {
                if in_group {
                    return Err("`$(` is never closed by `)?`".into());
                }
                break;
            };
            if self.eat("$_") {
                continue;
            }
            elements.push(if self.eat(" ") {
                quote!(Space)
            } else if self.eat("$(") {
                let inner = self.elements(true)?;
                quote!(Optional(#inner))
            } else if self.eat("$") {
                self.variable()?
            } else {
                let token = match next {
                    _ if self.eat("->") => "->",
                    _ if in_word(next) => self.word(),
                    _ => self.take(next.len_utf8()),
                };
                quote!(Token(#token))
            });
        }
        Ok(quote!(&[#(::downhaul_ir::decl::Element::#elements),*]))
    }

    fn variable(&mut self) -> Result<TokenStream, String> {
        let (op, name) = (self.op, self.word());
        Ok(match name {
            "attrs" => quote!(AttrDict { keyword: false }),
            "attributes" => quote!(AttrDict { keyword: true }),
            "signature" => quote!(Signature),
            "type" if self.eat("(") => {
                let names = self.take(self.rest.find(')').ok_or("`$type(` is never closed")?);
                self.eat(")");
                let slots = names.split(',').map(|name| self.slot(name.trim()));
                let slots = slots.collect::<Result<Vec<_>, _>>()?;
                quote!(Type(&[#(::downhaul_ir::decl::Slot::#slots),*]))
            }
            _ if name.starts_with(char::is_uppercase) && name == name.to_uppercase() => {
                let directive = Ident::new(name, self.literal.span());
                quote!(Directive(&#directive))
            }
            _ => find(name, op.operands.iter().map(|group| &group.name), quote!(Operands))
                .or(find(name, op.attrs.iter().map(|attr| &attr.name), quote!(Attr)))
                .or(find(
                    name,
                    op.clauses.regions.iter().map(|region| &region.name),
                    quote!(Region),
                ))
                .or(find(
                    name,
                    op.clauses.successors.iter().map(|successor| &successor.name),
                    quote!(Successor),
                ))
                .ok_or(format!("the op declares no `{name}`"))?,
        })
    }

    fn slot(&self, name: &str) -> Result<TokenStream, String> {
        find(name, self.op.operands.iter().map(|group| &group.name), quote!(Operand))
            .or(find(name, self.op.results.iter().map(|group| &group.name), quote!(Result)))
            .ok_or(format!("the op has no operand or result `{name}`"))
    }

    fn word(&mut self) -> &'a str {
        self.take(self.rest.find(|c| !in_word(c)).unwrap_or(self.rest.len()))
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }
}

fn in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// `variant(index)`, if `name` is among `declared`.
fn find<'a>(
    name: &str,
    mut declared: impl Iterator<Item = &'a Ident>,
    variant: TokenStream,
) -> Option<TokenStream> {
    declared.position(|ident| spelled(ident) == name).map(|index| quote!(#variant(#index)))
}
