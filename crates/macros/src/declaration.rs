//! The grammar of a declaration.

use proc_macro2::{TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Expr, Ident, LitStr, Result, Token, braced, bracketed, parenthesized, token};

pub struct Declarations(pub Vec<Declaration>);

pub struct Declaration {
    pub docs: Vec<Attribute>,
    /// A string literal, or an expression such as `concat!(..)`.
    pub name: Expr,
    pub view: Ident,
    pub operands: Vec<Group>,
    pub attrs: Vec<Attr>,
    /// Constant lists of further attributes.
    pub shared_attrs: Vec<Ident>,
    pub results: Vec<Group>,
    pub clauses: Clauses,
}

#[derive(Default)]
pub struct Clauses {
    pub regions: Vec<Nested>,
    pub successors: Vec<Nested>,
    pub traits: Vec<Ident>,
    pub interfaces: Vec<Expr>,
    pub syntax: Option<LitStr>,
    pub infer: Option<Expr>,
    pub requires: Vec<Constraint>,
    pub ensures: Vec<Constraint>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arity {
    One,
    Optional,
    Many,
}

pub struct Group {
    pub name: Ident,
    pub arity: Arity,
    pub rule: TokenStream,
}

pub struct Attr {
    pub name: Ident,
    pub kind: syn::Type,
    pub presence: Presence,
}

enum AttrEntry {
    Own(Box<Attr>),
    Shared(Ident),
}

pub enum Presence {
    Required,
    Optional,
    Default(Box<Expr>),
}

/// A region or a successor.
pub struct Nested {
    pub name: Ident,
    pub arity: Arity,
}

pub struct Constraint {
    pub label: Ident,
    pub text: Expr,
    pub is_warning: bool,
    pub check: Option<Expr>,
}

/// A name as MLIR spells it, without Rust's `r#`.
pub fn spelled(name: &Ident) -> String {
    name.unraw().to_string()
}

impl Attr {
    pub fn is_segment_sizes(&self) -> bool {
        self.name == "operandSegmentSizes"
    }
}

impl Parse for Declarations {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut all = Vec::new();
        while !input.is_empty() {
            all.push(input.parse()?);
        }
        Ok(Self(all))
    }
}

impl Parse for Declaration {
    fn parse(input: ParseStream) -> Result<Self> {
        let docs = input.call(Attribute::parse_outer)?;
        let (name, view) = (input.parse()?, input.parse()?);
        let operands = in_parentheses(input)?;
        let (mut attrs, mut shared_attrs) = (Vec::new(), Vec::new());
        for entry in if input.peek(token::Brace) { in_braces(input)? } else { Vec::new() } {
            match entry {
                AttrEntry::Own(attr) => attrs.push(*attr),
                AttrEntry::Shared(list) => shared_attrs.push(list),
            }
        }
        input.parse::<Token![->]>()?;
        let results = in_parentheses(input)?;
        let clauses = input.parse()?;
        Ok(Self { docs, name, view, operands, attrs, shared_attrs, results, clauses })
    }
}

impl Parse for Clauses {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut clauses = Self::default();
        while input.peek(Ident) {
            let keyword: Ident = input.parse()?;
            match keyword.to_string().as_str() {
                "regions" => clauses.regions = in_parentheses(input)?,
                "successors" => clauses.successors = in_parentheses(input)?,
                "traits" => clauses.traits.extend(in_parentheses(input)?),
                "implements" => clauses.interfaces.extend(in_parentheses(input)?),
                "syntax" => clauses.syntax = Some(input.parse()?),
                "infer" => clauses.infer = in_parentheses(input)?.pop(),
                "requires" => clauses.requires.extend(in_braces(input)?),
                "ensures" => clauses.ensures.extend(in_braces(input)?),
                _ => return Err(syn::Error::new(keyword.span(), "unknown clause")),
            }
        }
        Ok(clauses)
    }
}

impl Parse for Group {
    fn parse(input: ParseStream) -> Result<Self> {
        let name = input.parse()?;
        input.parse::<Token![:]>()?;
        if input.peek(token::Bracket) {
            let rule;
            bracketed!(rule in input);
            return Ok(Self { name, arity: Arity::Many, rule: rule.parse()? });
        }
        let mut rule = TokenStream::new();
        while !(input.is_empty() || input.peek(Token![,]) || input.peek(Token![?])) {
            rule.extend([input.parse::<TokenTree>()?]);
        }
        let optional = input.parse::<Option<Token![?]>>()?.is_some();
        Ok(Self { name, arity: if optional { Arity::Optional } else { Arity::One }, rule })
    }
}

impl Parse for AttrEntry {
    fn parse(input: ParseStream) -> Result<Self> {
        match input.parse::<Option<Token![..]>>()? {
            Some(_) => input.parse().map(Self::Shared),
            None => input.parse().map(Self::Own),
        }
    }
}

impl Parse for Attr {
    fn parse(input: ParseStream) -> Result<Self> {
        let name = input.parse()?;
        input.parse::<Token![:]>()?;
        let kind = input.parse()?;
        let presence = if input.parse::<Option<Token![?]>>()?.is_some() {
            Presence::Optional
        } else if input.parse::<Option<Token![=]>>()?.is_some() {
            Presence::Default(input.parse()?)
        } else {
            Presence::Required
        };
        Ok(Self { name, kind, presence })
    }
}

impl Parse for Nested {
    fn parse(input: ParseStream) -> Result<Self> {
        if !input.peek(token::Bracket) {
            return Ok(Self { name: input.parse()?, arity: Arity::One });
        }
        let name;
        bracketed!(name in input);
        Ok(Self { name: name.parse()?, arity: Arity::Many })
    }
}

impl Parse for Constraint {
    fn parse(input: ParseStream) -> Result<Self> {
        let label = input.call(Ident::parse_any)?;
        let marked = |marker: &str| {
            input.cursor().ident().is_some_and(|(next, _)| next == marker)
                && input.parse::<Ident>().is_ok()
        };
        let (is_warning, at_run_time) = (marked("warning"), marked("at_run_time"));
        let text = input.parse()?;
        let mut check = None;
        if !at_run_time {
            input.parse::<Token![=>]>()?;
            check = Some(input.parse()?);
        }
        Ok(Self { label, text, is_warning, check })
    }
}

fn in_parentheses<T: Parse>(input: ParseStream) -> Result<Vec<T>> {
    let items;
    parenthesized!(items in input);
    Ok(items.parse_terminated(T::parse, Token![,])?.into_iter().collect())
}

fn in_braces<T: Parse>(input: ParseStream) -> Result<Vec<T>> {
    let items;
    braced!(items in input);
    Ok(items.parse_terminated(T::parse, Token![,])?.into_iter().collect())
}
