//! Prints ops, regions and blocks. Values are numbered afresh inside each isolated op.

use std::fmt::{self, Write};

use super::origins::OriginNodes;
use super::spelling::Entries;
use super::{Spelling, format, separated};
use crate::attr::{Aliases, Node};
use crate::decl::{DefaultDialect, Element};
use crate::{
    Attr, Block, BlockId, Id, IdMap, Location, Module, NamedAttr, Op, Origin, OriginId, Region,
    Traits, Value, ValueId, ValueList,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Each op's own syntax. The module must be valid.
    Custom,
    /// The one syntax that all ops share, which can show any module.
    Generic,
}

pub fn print(module: &Module, form: Form) -> String {
    let mut printer = Printer::new(form);
    // Debug information hangs on the locations, so a module that has it keeps them all.
    if module.origins.values().any(|origin| origin.metadata().is_some()) {
        let mut nodes = OriginNodes::default();
        printer.origins = Some(module.origins.ids().map(|id| nodes.get(module, id)).collect());
        for &(argument, origin) in &module.argument_origins {
            printer.argument_origins[argument] = Some(origin);
        }
    }
    printer.whole(module.root());
    let mut text = printer.text + "\n";
    if !printer.aliases.text.is_empty() {
        text.insert_str(0, &printer.aliases.text);
    }
    if !module.resources.is_empty() {
        let blobs = module.resources.iter().map(|(name, bytes)| {
            // The first four bytes are the alignment.
            let data = faster_hex::hex_string_upper(bytes);
            format!("      {}: \"0x40000000{data}\"", Spelling::Name(name))
        });
        let blobs = blobs.collect::<Vec<_>>().join(",\n");
        text += &format!(
            "\n{{-#\n  dialect_resources: {{\n    builtin: {{\n{blobs}\n    }}\n  }}\n#-}}\n"
        );
    }
    text
}

impl Op<'_> {
    /// This op as it reads within its function.
    pub fn to_text(self, form: Form) -> String {
        let mut printer = Printer::new(form);
        printer.whole(self);
        printer.text
    }
}

pub struct Printer {
    text: String,
    form: Form,
    indent: usize,
    names: IdMap<ValueId, Name>,
    labels: IdMap<BlockId, usize>,
    aliases: Aliases,
    /// Each of the module's locations, if they are to be printed.
    origins: Option<Vec<Option<Node>>>,
    argument_origins: IdMap<ValueId, Option<OriginId>>,
}

#[derive(Clone, Copy, Default)]
enum Name {
    #[default]
    Unknown,
    Argument(u32),
    Result(u32),
    OneOf(u32, u32),
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Name::Unknown => f.write_str("%unknown"),
            Name::Argument(number) => write!(f, "%arg{number}"),
            Name::Result(number) => write!(f, "%{number}"),
            Name::OneOf(number, index) => write!(f, "%{number}#{index}"),
        }
    }
}

/// What custom syntax has already said about a region.
#[derive(Clone, Copy)]
pub struct RegionStyle {
    pub entry_arguments: bool,
    pub terminators: bool,
}

impl RegionStyle {
    pub const FULL: Self = Self { entry_arguments: true, terminators: true };
    /// The op has printed the entry block's arguments itself.
    pub const BODY: Self = Self { entry_arguments: false, terminators: true };
}

impl Printer {
    fn new(form: Form) -> Self {
        let (text, names, labels, aliases, origins, argument_origins) = Default::default();
        Self { text, form, indent: 0, names, labels, aliases, origins, argument_origins }
    }

    /// What `print` writes, which may name no value.
    pub(crate) fn spell(print: impl FnOnce(&mut Self)) -> String {
        let mut printer = Self::new(Form::Custom);
        print(&mut printer);
        printer.text
    }

    fn whole(&mut self, op: Op<'_>) {
        let scope = op.ancestors().find(|op| op.has(Traits::ISOLATED));
        self.name_values(scope.filter(|_| !op.has(Traits::ISOLATED)).unwrap_or(op), &mut [0; 2]);
        self.op(op);
    }

    /// Makes `write!(printer, ...)` work, with nothing to unwrap.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments<'_>) {
        self.text.write_fmt(arguments).expect("writing to a string");
    }

    pub fn text(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// A space, unless there is one already.
    pub fn space(&mut self) {
        if !self.text.ends_with(' ') {
            self.text.push(' ');
        }
    }

    /// Like [`Self::text`], but closes up to the text before a comma or a closing bracket.
    pub fn token(&mut self, token: &str) {
        if matches!(token, "," | ")" | "]") {
            self.trim();
        }
        self.text(token);
    }

    pub fn newline(&mut self) {
        self.trim();
        self.text.push('\n');
        self.text.extend(std::iter::repeat_n("  ", self.indent));
    }

    fn trim(&mut self) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
    }

    pub fn value(&mut self, value: Value<'_>) {
        let name = self.names[value.id];
        write!(self, "{name}");
    }

    /// What [`Self::value`] prints.
    pub fn name_of(&self, value: Value<'_>) -> String {
        self.names[value.id].to_string()
    }

    pub fn values<'m>(&mut self, values: impl IntoIterator<Item = Value<'m>>) {
        self.each(values, Self::value);
    }

    /// Gives `others` the names of `values`, for syntax that names two blocks' arguments at once.
    pub fn share_names(&mut self, values: ValueList<'_>, others: ValueList<'_>) {
        for (value, other) in values.iter().zip(others) {
            self.names[other.id] = self.names[value.id];
        }
    }

    /// `%name: type`
    pub fn argument(&mut self, value: Value<'_>) {
        self.argument_with(value, None);
    }

    /// `%name: type {attributes}`
    pub fn argument_with(&mut self, value: Value<'_>, attrs: Option<&Attr>) {
        self.value(value);
        write!(self, ": {}", value.ty());
        attrs.into_iter().for_each(|attrs| write!(self, " {attrs}"));
        self.origin(self.argument_origins[value.id]);
    }

    /// Prints a location if they are being printed, and says whether it did.
    fn origin(&mut self, origin: Option<OriginId>) -> bool {
        let node = origin.zip(self.origins.as_ref()).and_then(|(id, nodes)| nodes[id.index()]);
        node.inspect(|&node| {
            self.aliases.define(&Attr::Node(node));
            write!(self, " loc({node})");
        })
        .is_some()
    }

    /// Prints items with commas between them.
    pub fn each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T),
    ) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.text(", ");
            }
            print(self, item);
        }
    }

    pub fn successor(&mut self, block: Block<'_>) {
        let label = self.labels[block.id];
        write!(self, "^bb{label}");
    }

    /// `(operand types) -> result types`
    pub fn op_signature(&mut self, op: Op<'_>) {
        write!(self, "{}", Spelling::Signature(&op.operands().types(), &op.results().types()));
    }

    /// ` keyword {...}` with the attributes that are not `spelled`, if there are any.
    pub fn attrs_unless(&mut self, op: Op<'_>, keyword: &str, spelled: impl Fn(&str) -> bool) {
        let rest: Vec<&NamedAttr> = op.attrs().iter().filter(|attr| !spelled(attr.name)).collect();
        if !rest.is_empty() {
            self.space();
            self.text(keyword);
            self.space();
            write!(self, "{}", Entries(rest.into_iter()));
        }
    }

    pub fn region(&mut self, region: Region<'_>, style: RegionStyle) {
        self.text("{");
        for (index, block) in region.blocks().enumerate() {
            let arguments = block.arguments();
            let hides_block = self.form == Form::Generic && block.ops().len() == 0;
            if index > 0 || hides_block || (style.entry_arguments && !arguments.is_empty()) {
                self.newline();
                self.successor(block);
                if !arguments.is_empty() {
                    self.text("(");
                    self.each(arguments, Self::argument);
                    self.text(")");
                }
                self.text(":");
            }
            self.indent += 1;
            for op in block.ops().filter(|op| style.terminators || !op.has(Traits::TERMINATOR)) {
                self.newline();
                self.op(op);
            }
            self.indent -= 1;
        }
        self.newline();
        self.text("}");
    }

    fn op(&mut self, op: Op<'_>) {
        match op.results().first().map(|first| self.names[first.id]) {
            Some(Name::Result(number)) => write!(self, "%{number} = "),
            Some(Name::OneOf(number, _)) => write!(self, "%{number}:{} = ", op.results().len()),
            _ => {}
        }
        op.attrs().iter().for_each(|attr| self.aliases.define(&attr.value));
        let custom = op.def().syntax.filter(|_| self.form == Form::Custom);
        match custom.filter(|syntax| format::expresses(syntax, op)) {
            Some(syntax) => self.custom_op(op, syntax),
            None => self.generic_op(op),
        }
        self.trim();
        // An op that was imported from a graph has no line to point at, only the name of its node.
        if !self.origin(op.location().origin)
            && let Location { offset: None, origin: Some(origin) } = op.location()
            && let Origin::Named(name, None) = op.module.origin(origin)
        {
            write!(self, " loc({})", Spelling::Quoted(name.as_bytes()));
        }
    }

    fn custom_op(&mut self, op: Op<'_>, syntax: &[Element]) {
        let default = match op.parent() {
            Some(parent) => parent.interface().map_or("", |DefaultDialect(name)| name),
            None => "builtin",
        };
        let short = op.name().strip_prefix(default).and_then(|rest| rest.strip_prefix('.'));
        self.text(short.filter(|short| !short.contains('.')).unwrap_or(op.name()));
        self.custom_syntax(syntax, op);
    }

    fn generic_op(&mut self, op: Op<'_>) {
        write!(self, "\"{}\"(", op.name());
        self.values(op.operands());
        self.text(")");
        if op.successors().len() > 0 {
            let labels = op.successors().map(|to| format!("^bb{}", self.labels[to.id]));
            let labels: Vec<String> = labels.collect();
            write!(self, "[{}]", separated(&labels));
        }
        let is_declared = |name: &str| op.def().attr(name).is_some();
        let properties = op.attrs().iter().filter(|attr| is_declared(attr.name));
        if properties.clone().next().is_some() {
            write!(self, " <{}>", Entries(properties));
        }
        if op.regions().len() > 0 {
            self.text(" (");
            self.each(op.regions(), |printer, region| printer.region(region, RegionStyle::FULL));
            self.text(")");
        }
        self.attrs_unless(op, "", is_declared);
        self.text(" : ");
        self.op_signature(op);
    }

    /// `next` holds the next free argument number and result number.
    fn name_values(&mut self, op: Op<'_>, next: &mut [u32; 2]) {
        let results = op.results();
        for (result, index) in results.iter().zip(0..) {
            self.names[result.id] = if results.len() == 1 {
                Name::Result(next[1])
            } else {
                Name::OneOf(next[1], index)
            };
        }
        next[1] += u32::from(!results.is_empty());
        // MLIR's generic parser lets no name shadow another, so only names that cannot be in
        // scope are reused.
        let mut own = *next;
        let next = if op.has(Traits::ISOLATED) { &mut own } else { next };
        for (label, block) in op.regions().flat_map(|region| region.blocks().enumerate()) {
            self.labels[block.id] = label;
            for argument in block.arguments() {
                self.names[argument.id] = Name::Argument(next[0]);
                next[0] += 1;
            }
            block.ops().for_each(|inner| self.name_values(inner, next));
        }
    }
}
