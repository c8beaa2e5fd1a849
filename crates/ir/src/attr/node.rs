//! Attributes that are records of fields, and that form graphs: debug information, for one.
//!
//! A node is interned by its spelling. One that is *shared* is spelled by an alias wherever it is
//! used, and the alias is a digest of its content. So comparing, hashing or showing a node never
//! follows an edge, however deep the graph is and however many paths it has.

use std::fmt::{self, Display};
use std::sync::LazyLock;

use foldhash::HashSet;

use super::Attr;
use crate::decl::AttrDef;
use crate::intern::{Interner, interned_by};
use crate::text::{Parsed, Parser, Printer, separated};
use crate::{Check, closest, require};

/// One kind of node. [`nodes!`](crate::nodes) declares them.
pub struct Schema {
    /// With its dialect, as in `llvm.di_file`.
    pub name: &'static str,
    pub fields: &'static [AttrDef],
    /// What stands between fields that go without their names.
    pub separator: Option<&'static str>,
    pub is_shared: bool,
    /// Whether it goes without `<>` when it has no field.
    pub is_bare: bool,
    pub check: fn(Node) -> Check,
}

#[derive(Clone, Copy)]
pub struct Node(&'static Interned);

struct Interned {
    spelling: String,
    schema: &'static Schema,
    fields: Box<[Option<Attr>]>,
    alias: Option<String>,
}

interned_by!(Interned, spelling: String);

static DISTINCT: Schema = Schema::new("distinct", &[]);
static LOCATION: Schema = Schema::new("loc", &[]).shared();

impl Schema {
    /// The fields are named, and the node is written out wherever it is used.
    pub const fn new(name: &'static str, fields: &'static [AttrDef]) -> Self {
        Self {
            name,
            fields,
            separator: None,
            is_shared: false,
            is_bare: fields.is_empty(),
            check: |_| Ok(()),
        }
    }

    pub const fn shared(self) -> Self {
        Self { is_shared: true, ..self }
    }

    pub const fn bare(self) -> Self {
        Self { is_bare: true, ..self }
    }

    pub const fn unnamed(self, separator: &'static str) -> Self {
        Self { separator: Some(separator), ..self }
    }

    pub const fn checked(self, check: fn(Node) -> Check) -> Self {
        Self { check, ..self }
    }

    pub fn mnemonic(&self) -> &'static str {
        self.name.split_once('.').map_or(self.name, |(_, mnemonic)| mnemonic)
    }

    /// The attribute, if it is a node of this kind.
    pub fn read(&self, attr: &Attr) -> Option<Node> {
        attr.as_node().filter(|node| std::ptr::eq(node.schema(), self))
    }

    /// What follows the mnemonic.
    pub fn parse(&'static self, p: &mut Parser<'_>) -> Parsed<Attr> {
        let (start, mut fields) = (p.offset(), vec![None; self.fields.len()]);
        match self.separator {
            _ if self.is_bare && !p.peek("<") => {}
            None => p.each("<", ">", |p| self.named_field(p, &mut fields))?,
            Some(separator) => {
                p.expect("<")?;
                for (index, field) in self.fields.iter().enumerate() {
                    if !field.required && p.peek(">") {
                        break;
                    } else if index > 0 {
                        p.expect(separator.trim())?;
                    }
                    fields[index] = Some(self.value(field, p)?);
                }
                p.expect(">")?;
            }
        }
        self.node(fields).map(Attr::Node).map_err(|problem| self.error(p, start, problem))
    }

    fn named_field(&self, p: &mut Parser<'_>, fields: &mut [Option<Attr>]) -> Parsed<()> {
        let (start, name) = (p.offset(), p.word()?);
        let Some(index) = self.fields.iter().position(|field| field.name == name) else {
            let meant = closest(name, self.fields.iter().map(|field| field.name));
            let hint = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
            return Err(self.error(p, start, format!("there is no field `{name}`{hint}")));
        };
        p.expect("=")?;
        match fields[index].replace(self.value(&self.fields[index], p)?) {
            None => Ok(()),
            Some(_) => Err(self.error(p, start, format!("`{name}` is given twice"))),
        }
    }

    fn value(&self, field: &AttrDef, p: &mut Parser<'_>) -> Parsed<Attr> {
        let (start, value) = (p.offset(), p.nested(field.parse)?);
        field.check(&value).map(|()| value).map_err(|problem| self.error(p, start, problem))
    }

    fn error(&self, p: &Parser<'_>, offset: usize, problem: String) -> Box<crate::Diagnostic> {
        p.coded_error(self.name, offset, problem)
    }

    fn node(&'static self, fields: Vec<Option<Attr>>) -> Result<Node, String> {
        for (field, value) in self.fields.iter().zip(&fields) {
            require!(value.is_some() || !field.required, "`{}` is missing", field.name)?;
        }
        let spelling = Printer::spell(|p| {
            write!(p, "#{}", self.name);
            let given = self.fields.iter().zip(&fields);
            let given = given.filter_map(|(field, value)| Some((field, value.as_ref()?)));
            for (index, (field, value)) in given.enumerate() {
                p.text(if index == 0 { "<" } else { self.separator.unwrap_or(", ") });
                if self.separator.is_none() {
                    write!(p, "{} = ", field.name);
                }
                (field.print)(value, p);
            }
            match fields.iter().any(Option::is_some) {
                true => p.text(">"),
                false if self.is_bare => {}
                false => p.text("<>"),
            }
        });
        let node = Node::new(self, spelling, fields.into());
        (self.check)(node).map(|()| node)
    }
}

impl Node {
    pub(crate) fn new(
        schema: &'static Schema,
        spelling: String,
        fields: Box<[Option<Attr>]>,
    ) -> Self {
        static NODES: LazyLock<Interner<Interned>> = LazyLock::new(|| Interner::new([]));
        Self(NODES.get(&spelling).unwrap_or_else(|| {
            let alias = schema.is_shared.then(|| {
                let digest = blake3::hash(spelling.as_bytes()).to_hex();
                format!("#{}_{}", schema.mnemonic(), &digest[..16])
            });
            NODES.insert(Box::new(Interned { spelling, schema, fields, alias }))
        }))
    }

    /// `distinct[number]<inside>`, which equals no other, whatever that holds.
    pub(crate) fn distinct(number: i64, inside: Option<Attr>) -> Self {
        let spelling = format!("distinct[{number}]<{}>", separated(&inside));
        Self::new(&DISTINCT, spelling, [inside].into())
    }

    /// `loc(inside)`, whose text names `parts`.
    pub(crate) fn location(inside: &str, parts: impl Iterator<Item = Attr>) -> Self {
        Self::new(&LOCATION, format!("loc({inside})"), parts.map(Some).collect())
    }

    pub(super) fn is_distinct(self) -> bool {
        std::ptr::eq(self.schema(), &DISTINCT)
    }

    pub(super) fn is_location(self) -> bool {
        std::ptr::eq(self.schema(), &LOCATION)
    }

    pub fn schema(self) -> &'static Schema {
        self.0.schema
    }

    /// The field of this name, if the node has one and it was given.
    pub fn field(self, name: &str) -> Option<&'static Attr> {
        self.0.fields[self.schema().fields.iter().position(|field| field.name == name)?].as_ref()
    }

    pub fn number(self, name: &str) -> Option<i64> {
        self.field(name)?.as_int()
    }

    /// The short form, for where the kind of node goes without saying.
    pub fn print_stripped(self, p: &mut Printer) {
        match self.0.spelling.find('<').filter(|_| self.0.alias.is_none()) {
            Some(start) => p.text(&self.0.spelling[start..]),
            None => write!(p, "{self}"),
        }
    }
}

/// The definitions of the aliases that some attributes use, each after those that it uses itself.
#[derive(Default)]
pub(crate) struct Aliases {
    pub text: String,
    seen: HashSet<Node>,
}

impl Aliases {
    pub fn define(&mut self, attr: &Attr) {
        if !matches!(attr, Attr::Node(_) | Attr::Array(_) | Attr::Dict(_)) {
            return;
        }
        // The flag says that a node's own aliases are defined by now.
        let mut pending = vec![(attr, false)];
        while let Some((attr, is_ready)) = pending.pop() {
            match attr {
                Attr::Node(Node(Interned { alias: Some(alias), spelling, .. })) if is_ready => {
                    self.text.extend([alias, " = ", spelling, "\n"]);
                }
                Attr::Node(node) if !is_ready && self.seen.insert(*node) => {
                    pending.push((attr, true));
                    pending.extend(node.0.fields.iter().flatten().rev().map(|it| (it, false)));
                }
                Attr::Array(items) => pending.extend(items.iter().rev().map(|it| (it, false))),
                Attr::Dict(entries) => pending.extend(entries.iter().map(|it| (&it.value, false))),
                _ => {}
            }
        }
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Node {}

impl std::hash::Hash for Node {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        std::ptr::hash(self.0, hasher);
    }
}

impl Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.alias.as_ref().unwrap_or(&self.0.spelling))
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.spelling)
    }
}

/// Declares kinds of [`Node`], each an [`AttrKind`](super::AttrKind), and a list of their schemas.
/// A field is `name: Kind`, or `name?: Kind` if it may be left out. After the fields come any
/// calls of [`Schema`]'s modifiers.
///
/// ```
/// use downhaul_ir::attr::{Str, U32};
/// downhaul_ir::nodes! {
///     ALL;
///     /// A line of a file.
///     "toy.place" Place { file: Str, line?: U32 } shared();
/// }
/// assert_eq!(ALL[0].mnemonic(), "place");
/// ```
#[macro_export]
macro_rules! nodes {
    ($list:ident; $(
        $(#[$doc:meta])* $name:literal $kind:ident $fields:tt $($modifier:ident $arguments:tt)*;
    )*) => {
        pub static $list: &[&$crate::attr::Schema] = &[$($kind::SCHEMA),*];
        $(
            $(#[$doc])*
            pub struct $kind;

            const _: () = {
                static SCHEMA: $crate::attr::Schema =
                    $crate::attr::Schema::new($name, &$crate::nodes!(@fields [] $fields))
                        $(.$modifier $arguments)*;

                impl $kind {
                    pub const SCHEMA: &'static $crate::attr::Schema = &SCHEMA;
                }
            };

            impl $crate::attr::AttrKind for $kind {
                type Value<'a> = $crate::attr::Node;
                const DESCRIPTION: &'static str = concat!("a #", $name);

                fn read(attr: &$crate::Attr) -> Option<$crate::attr::Node> {
                    Self::SCHEMA.read(attr)
                }

                fn write(node: $crate::attr::Node) -> $crate::Attr {
                    $crate::Attr::Node(node)
                }

                fn parse(p: &mut $crate::text::Parser<'_>) -> $crate::text::Parsed<$crate::Attr> {
                    if p.peek("<") { Self::SCHEMA.parse(p) } else { p.attribute() }
                }

                fn print(attr: &$crate::Attr, p: &mut $crate::text::Printer) {
                    attr.as_node().into_iter().for_each(|node| node.print_stripped(p));
                }
            }
        )*
    };
    (@fields [$($done:expr),*] {}) => { [$($done),*] };
    (@fields [$($done:expr),*] { $field:ident: $kind:ty $(, $($rest:tt)*)? }) => {
        $crate::nodes!(@fields
            [$($done,)* $crate::decl::AttrDef::new::<$kind>(stringify!($field), true)]
            { $($($rest)*)? })
    };
    (@fields [$($done:expr),*] { $field:ident?: $kind:ty $(, $($rest:tt)*)? }) => {
        $crate::nodes!(@fields
            [$($done,)* $crate::decl::AttrDef::new::<$kind>(stringify!($field), false)]
            { $($($rest)*)? })
    };
}
