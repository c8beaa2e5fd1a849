//! The attributes of `sdy`, and their spelling.

use std::fmt::{self, Display};
use std::hash::Hash;
use std::sync::Arc;

use downhaul_ir::attr::AttrKind;
use downhaul_ir::text::{Opaque, Parsed, Parser, Printer, separated};
use downhaul_ir::{Attr, Check, Extension, Op, Type};

use super::factors::Rule;
use super::rules;

/// `<["x"=2, "y"=4], device_ids=[...]>`. Without axes it has no device, or the one that it names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Grid {
    pub axes: Vec<(Arc<str>, i64)>,
    /// In row-major order. Empty if they count up from 0.
    pub device_ids: Vec<i64>,
}

/// `"x"`, or `"x":(2)4` for a factor of size 4 that follows factors of size 2 in all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub name: Arc<str>,
    pub part: Option<[i64; 2]>,
}

/// `{"x", "y"}`
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Axes(pub Vec<Axis>);

/// `{"x", ?}p1`: the axes that divide one dimension, outermost first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dimension {
    pub axes: Vec<Axis>,
    /// Whether propagation may add axes.
    pub is_open: bool,
    pub priority: Option<u64>,
}

/// `<@mesh, [{"x"}, {}], replicated={"y"}, unreduced={"z"}>`
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sharding {
    /// A symbol, or a [`Grid`].
    pub mesh: Attr,
    pub dimensions: Vec<Dimension>,
    /// Axes that propagation may not add.
    pub replicated: Axes,
    /// Along these, the devices hold terms that `reduction` has yet to combine.
    pub unreduced: Axes,
    pub reduction: Reduction,
}

/// One for each value of a list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shardings(pub Vec<Sharding>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ManualAxes(pub Axes);

/// `[{"x"}, {}]`
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AxesOfEach(pub Vec<Axes>);

/// `[{"x"}: 0->1]`: axes that leave one dimension for another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Moves(pub Vec<(Axes, [i64; 2])>);

/// Declares keywords that an attribute holds as an `i32`.
macro_rules! numbered {
    ($($(#[$meta:meta])* $name:ident { $($variant:ident = $keyword:literal),+ })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub(super) const ALL: &[(Self, &str)] = &[$((Self::$variant, $keyword)),+];

            fn eat(p: &mut Parser<'_>) -> Option<Self> {
                Self::ALL.iter().find(|(_, keyword)| p.eat(keyword)).map(|&(value, _)| value)
            }
        }

        impl AttrKind for $name {
            type Value<'a> = Self;
            const DESCRIPTION: &'static str = concat!("one of" $(, " ", $keyword)+);

            fn read(attr: &Attr) -> Option<Self> {
                Some(Self::ALL.get(usize::try_from(attr.as_int()?).ok()?)?.0)
            }

            fn write(value: Self) -> Attr {
                Attr::int(value as i64, Type::I32)
            }

            fn parse(p: &mut Parser<'_>) -> Parsed<Attr> {
                Self::eat(p).map(Self::write).ok_or_else(|| p.expected(Self::DESCRIPTION))
            }

            fn print(attr: &Attr, printer: &mut Printer) {
                printer.text(Self::read(attr).map_or("", |value| Self::ALL[value as usize].1));
            }
        }
    )*};
}

numbered! {
    Reduction { Sum = "sum", Max = "max", Min = "min" }
    /// The ways that propagation may take.
    Direction { None = "NONE", Forward = "FORWARD", Backward = "BACKWARD", Both = "BOTH" }
}

/// A value whose `Display` is its short spelling, as it stands in an op or in another attribute.
pub trait Spelled: Clone + Eq + Hash + Display + Send + Sync + 'static {
    /// What surrounds that in an attribute of its own.
    const AROUND: [&str; 2];
    const DESCRIPTION: &str;

    fn parse(p: &mut Parser<'_>) -> Parsed<Self>;

    /// Judges an op that carries it beside its declared attributes.
    fn annotates(&self, _: Op<'_>) -> Check {
        Ok(())
    }

    fn to_attr(self) -> Attr {
        Attr::Dialect(Extension::annotating(Short(self), |short, op| short.0.annotates(op)))
    }

    fn of(attr: &Attr) -> Option<&Self> {
        attr.get().map(|Short(value)| value)
    }
}

/// The attribute that holds a `T`, and its kind.
#[derive(PartialEq, Eq, Hash)]
pub struct Short<T>(T);

impl<T: Spelled> Display for Short<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", T::AROUND[0], self.0, T::AROUND[1])
    }
}

impl<T: Spelled> AttrKind for Short<T> {
    type Value<'a> = &'a T;
    const DESCRIPTION: &'static str = T::DESCRIPTION;

    fn read(attr: &Attr) -> Option<&T> {
        T::of(attr)
    }

    fn write(value: &T) -> Attr {
        value.clone().to_attr()
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Attr> {
        if p.next_byte() == b'#' { p.attribute() } else { T::parse(p).map(T::to_attr) }
    }

    fn print(attr: &Attr, printer: &mut Printer) {
        T::of(attr).into_iter().for_each(|value| write!(printer, "{value}"));
    }
}

pub(super) fn parse(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    Ok(Some(match mnemonic {
        "mesh" => Grid::parse(p)?.to_attr(),
        "sharding" => Sharding::parse(p)?.to_attr(),
        "sharding_per_value" => between(p, "<", Shardings::parse, ">")?.to_attr(),
        "op_sharding_rule" => Rule::parse(p)?.to_attr(),
        "manual_axes" => ManualAxes::parse(p)?.to_attr(),
        "axis_ref_list" => Axes::parse(p)?.to_attr(),
        "list_of_axis_ref_lists" => AxesOfEach::parse(p)?.to_attr(),
        "all_to_all_param_list" => Moves::parse(p)?.to_attr(),
        // A log of how Shardy's own propagation went.
        "propagation_edges" => {
            Attr::dialect(Opaque(format!("#sdy.{mnemonic}{}", p.balanced()?).into()))
        }
        _ => return Ok(None),
    }))
}

fn between<'s, T>(
    p: &mut Parser<'s>,
    open: &str,
    item: impl FnOnce(&mut Parser<'s>) -> Parsed<T>,
    close: &str,
) -> Parsed<T> {
    p.expect(open)?;
    let item = item(p)?;
    p.expect(close).map(|()| item)
}

pub(super) fn list<'s, T>(
    p: &mut Parser<'s>,
    [open, close]: [&str; 2],
    item: impl FnMut(&mut Parser<'s>) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    Ok(p.list::<_, 4>(open, close, item)?.into_vec())
}

impl Spelled for Grid {
    const AROUND: [&str; 2] = ["#sdy.mesh", ""];
    const DESCRIPTION: &str = "a `#sdy.mesh`";

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        p.expect("<")?;
        let axis = |p: &mut Parser<'_>| {
            Ok((p.string()?.into(), p.expect("=").and_then(|()| p.integer())?))
        };
        let mut grid = Self { axes: list(p, ["[", "]"], axis)?, device_ids: Vec::new() };
        if p.eat(",") {
            p.expect("device_ids").and_then(|()| p.expect("="))?;
            grid.device_ids = p.integers()?.to_vec();
        }
        p.expect(">").map(|()| grid)
    }
}

impl Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = self.axes.iter().map(|(name, size)| format!("{}={size}", Attr::string(name)));
        write!(f, "<[{}]", separated(axes))?;
        if !self.device_ids.is_empty() {
            write!(f, ", device_ids={:?}", self.device_ids)?;
        }
        f.write_str(">")
    }
}

impl Axis {
    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        let (name, mut part) = (p.string()?.into(), None);
        if p.eat(":") {
            part = Some([between(p, "(", Parser::integer, ")")?, p.integer()?]);
        }
        Ok(Self { name, part })
    }
}

impl Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Attr::String(self.name.clone()))?;
        self.part.map_or(Ok(()), |[before, size]| write!(f, ":({before}){size}"))
    }
}

impl Spelled for Axes {
    const AROUND: [&str; 2] = ["#sdy<axis_ref_list", ">"];
    const DESCRIPTION: &str = "a list of a mesh's axes";

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        list(p, ["{", "}"], Axis::parse).map(Self)
    }
}

impl Display for Axes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{}}}", separated(&self.0))
    }
}

impl Dimension {
    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        let (mut axes, mut is_open) = (Vec::new(), false);
        p.each("{", "}", |p| {
            if is_open {
                return Err(p.error("`?` ends the axes of a dimension"));
            }
            is_open = p.eat("?");
            axes.extend((!is_open).then(|| Axis::parse(p)).transpose()?);
            Ok(())
        })?;
        let priority = p.peek_word().strip_prefix('p').and_then(|number| number.parse().ok());
        priority.map(|_| p.word()).transpose()?;
        Ok(Self { axes, is_open, priority })
    }
}

impl Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = self.axes.iter().map(Axis::to_string);
        write!(f, "{{{}}}", separated(axes.chain(self.is_open.then(|| "?".into()))))?;
        self.priority.map_or(Ok(()), |priority| write!(f, "p{priority}"))
    }
}

impl Spelled for Sharding {
    const AROUND: [&str; 2] = ["#sdy.sharding", ""];
    const DESCRIPTION: &str = "a `#sdy.sharding`";

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        p.expect("<")?;
        let mesh =
            if p.eat("mesh") { Grid::parse(p)?.to_attr() } else { Attr::Symbol(p.symbol()?) };
        p.expect(",")?;
        let dimensions = list(p, ["[", "]"], Dimension::parse)?;
        let (replicated, unreduced) = Default::default();
        let mut all = Self { mesh, dimensions, replicated, unreduced, reduction: Reduction::Sum };
        while p.eat(",") {
            if all.replicated.0.is_empty() && p.eat("replicated") {
                all.replicated = p.expect("=").and_then(|()| Axes::parse(p))?;
            } else if all.unreduced.0.is_empty() && p.eat("unreduced") {
                p.expect("=")?;
                all.reduction = Reduction::eat(p).unwrap_or(Reduction::Sum);
                all.unreduced = Axes::parse(p)?;
            } else {
                return Err(p.expected("`replicated` or `unreduced`, once each"));
            }
        }
        p.expect(">").map(|()| all)
    }

    fn annotates(&self, _: Op<'_>) -> Check {
        Err("an op takes a `#sdy.sharding_per_value`, with a sharding for each result".into())
    }
}

impl Display for Sharding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Grid::of(&self.mesh) {
            Some(grid) => write!(f, "<mesh{grid}"),
            None => write!(f, "<{}", self.mesh),
        }?;
        write!(f, ", [{}]", separated(&self.dimensions))?;
        if !self.replicated.0.is_empty() {
            write!(f, ", replicated={}", self.replicated)?;
        }
        if !self.unreduced.0.is_empty() {
            let by = ["", "max", "min"][self.reduction as usize];
            write!(f, ", unreduced={by}{}", self.unreduced)?;
        }
        f.write_str(">")
    }
}

impl Spelled for Shardings {
    const AROUND: [&str; 2] = ["#sdy.sharding_per_value<", ">"];
    const DESCRIPTION: &str = "a `#sdy.sharding_per_value`";

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        list(p, ["[", "]"], Sharding::parse).map(Self)
    }

    fn annotates(&self, op: Op<'_>) -> Check {
        rules::suit_results(op, self)
    }
}

impl Display for Shardings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", separated(&self.0))
    }
}

impl Spelled for ManualAxes {
    const AROUND: [&str; 2] = ["#sdy<manual_axes", ">"];
    const DESCRIPTION: &str = "the names of a mesh's axes";

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        let axes = list(p, ["{", "}"], |p| Ok(Axis { name: p.string()?.into(), part: None }))?;
        Ok(Self(Axes(axes)))
    }
}

impl Display for ManualAxes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Spelled for AxesOfEach {
    const AROUND: [&str; 2] = ["#sdy<list_of_axis_ref_lists", ">"];
    const DESCRIPTION: &str = "a list of a mesh's axes for each dimension";

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        list(p, ["[", "]"], Axes::parse).map(Self)
    }
}

impl Display for AxesOfEach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", separated(&self.0))
    }
}

impl Spelled for Moves {
    const AROUND: [&str; 2] = ["#sdy<all_to_all_param_list", ">"];
    const DESCRIPTION: &str = "a list of axes, each with two dimensions";

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        let one = |p: &mut Parser<'_>| {
            Ok((Axes::parse(p)?, [between(p, ":", Parser::integer, "->")?, p.integer()?]))
        };
        list(p, ["[", "]"], one).map(Self)
    }
}

impl Display for Moves {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let moves = self.0.iter().map(|(axes, [from, to])| format!("{axes}: {from}->{to}"));
        write!(f, "[{}]", separated(moves))
    }
}
