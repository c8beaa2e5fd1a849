//! `affine_map<(d0, d1)[s0] -> (d0 + s0, d1 floordiv 2)>`: indices as functions of other indices.

use std::fmt::{self, Display};

use crate::attr::AttrKind;
use crate::text::{Parsed, Parser, separated};
use crate::{Attr, Shape};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AffineMap {
    pub dims: usize,
    pub symbols: usize,
    pub results: Vec<AffineExpr>,
}

/// Its terms in postfix order, so that nothing recurses over a long sum.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AffineExpr(Vec<Term>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Term {
    Leaf(Leaf),
    Apply(Operator),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Leaf {
    Dim(usize),
    Symbol(usize),
    Constant(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    FloorDiv,
    CeilDiv,
    /// The remainder of `FloorDiv`.
    Mod,
}

/// The operators, from those that bind least to those that bind most.
const LEVELS: [&[(&str, Operator)]; 2] = {
    use Operator::*;
    [
        &[("+", Add), ("-", Sub)],
        &[("*", Mul), ("floordiv", FloorDiv), ("ceildiv", CeilDiv), ("mod", Mod)],
    ]
};

const MOST_TERMS: usize = 4096;

impl AffineMap {
    /// The map whose results are these of its `dims` dimensions.
    pub fn picking(dims: usize, picked: impl IntoIterator<Item = usize>) -> Self {
        let results = picked.into_iter().map(|dim| Leaf::Dim(dim).into()).collect();
        Self { dims, symbols: 0, results }
    }

    pub fn is_identity(&self) -> bool {
        self.results == Self::picking(self.dims, 0..self.dims).results
    }

    /// The dimension that each result is, if none is anything else and none occurs twice.
    pub fn picked(&self) -> Option<Vec<usize>> {
        let picked: Vec<usize> = self.results.iter().map(AffineExpr::dim).collect::<Option<_>>()?;
        let mut seen = vec![false; self.dims];
        let are_distinct = picked.iter().all(|&dim| !std::mem::replace(&mut seen[dim], true));
        (are_distinct && self.symbols == 0).then_some(picked)
    }

    /// The text between the angles.
    pub fn bare(&self) -> impl Display {
        fmt::from_fn(|f| {
            write!(f, "({})", separated((0..self.dims).map(Leaf::Dim)))?;
            if self.symbols > 0 {
                write!(f, "[{}]", separated((0..self.symbols).map(Leaf::Symbol)))?;
            }
            write!(f, " -> ({})", separated(&self.results))
        })
    }

    pub fn parse_bare(p: &mut Parser<'_>) -> Parsed<Self> {
        let mut names = foldhash::HashMap::default();
        let mut declare = |p: &mut Parser<'_>, brackets: [&str; 2], leaf: fn(usize) -> Leaf| {
            let mut count = 0;
            p.each(brackets[0], brackets[1], |p| {
                let (start, name) = (p.offset(), p.word()?.to_owned());
                count += 1;
                match names.insert(name, leaf(count - 1)) {
                    None => Ok(()),
                    Some(_) => Err(p.error_at(start, "this name is already taken")),
                }
            })?;
            Parsed::Ok(count)
        };
        let dims = declare(p, ["(", ")"], Leaf::Dim)?;
        let symbols = if p.peek("[") { declare(p, ["[", "]"], Leaf::Symbol)? } else { 0 };
        p.expect("->")?;
        let mut leaf = |p: &mut Parser<'_>| {
            let (start, name) = (p.offset(), p.word()?);
            names
                .get(name)
                .copied()
                .ok_or_else(|| p.error_at(start, format!("there is no `{name}`")))
        };
        let results = p.list::<_, 4>("(", ")", |p| AffineExpr::parse(p, &mut leaf))?.into_vec();
        Ok(Self { dims, symbols, results })
    }
}

type Names<'a, 's> = &'a mut dyn FnMut(&mut Parser<'s>) -> Parsed<Leaf>;

impl AffineExpr {
    /// The sum of `coefficient * dimension` over these pairs, of which there is at least one.
    pub fn sum(terms: &[(i64, usize)]) -> Self {
        let mut all = Vec::new();
        for (index, &(coefficient, dim)) in terms.iter().enumerate() {
            all.push(Term::Leaf(Leaf::Dim(dim)));
            if coefficient != 1 {
                all.extend([Term::Leaf(Leaf::Constant(coefficient)), Term::Apply(Operator::Mul)]);
            }
            all.extend((index > 0).then_some(Term::Apply(Operator::Add)));
        }
        Self(all)
    }

    pub fn as_leaf(&self) -> Option<Leaf> {
        if let [Term::Leaf(leaf)] = self.0[..] { Some(leaf) } else { None }
    }

    pub fn dim(&self) -> Option<usize> {
        if let Some(Leaf::Dim(dim)) = self.as_leaf() { Some(dim) } else { None }
    }

    pub fn uses(&self, dim: usize) -> bool {
        self.0.contains(&Term::Leaf(Leaf::Dim(dim)))
    }

    /// Evaluates it from the leaves up. Both functions are lent `context`.
    pub fn fold<C: ?Sized, T>(
        &self,
        context: &mut C,
        leaf: impl Fn(&mut C, Leaf) -> T,
        apply: impl Fn(&mut C, Operator, T, T) -> T,
    ) -> T {
        let mut stack = Vec::new();
        for &term in &self.0 {
            let mut pop = || stack.pop().expect("the terms are in postfix order");
            let value = match term {
                Term::Leaf(it) => leaf(context, it),
                Term::Apply(operator) => {
                    let (right, left) = (pop(), pop());
                    apply(context, operator, left, right)
                }
            };
            stack.push(value);
        }
        stack.pop().expect("an expression has a term")
    }

    /// Its value at these dimensions, unless it has a symbol, overflows or divides by zero.
    pub fn at(&self, dims: &[i64]) -> Option<i64> {
        let leaf = |_: &mut (), leaf| match leaf {
            Leaf::Dim(dim) => Some(dims[dim]),
            Leaf::Symbol(_) => None,
            Leaf::Constant(value) => Some(value),
        };
        self.fold(&mut (), leaf, |_, operator, left, right| operator.on(left?, right?))
    }

    /// The coefficient of each of `dims` dimensions and then the constant term, if it is linear.
    /// One that depends on a symbol is [`DYNAMIC`](crate::DYNAMIC).
    pub fn linear(&self, dims: usize) -> Option<Shape> {
        use crate::DYNAMIC;
        let leaf = |_: &mut (), leaf| {
            let (at, value) = match leaf {
                Leaf::Dim(dim) => (dim, 1),
                Leaf::Symbol(_) => (dims, DYNAMIC),
                Leaf::Constant(value) => (dims, value),
            };
            Some(Shape::from_iter((0..=dims).map(|index| if index == at { value } else { 0 })))
        };
        let on = |operator: Operator, a: i64, b: i64| match (operator, a, b) {
            (Operator::Mul, 0, _) | (Operator::Mul, _, 0) => Some(0),
            (_, DYNAMIC, _) | (_, _, DYNAMIC) => Some(DYNAMIC),
            _ => operator.on(a, b),
        };
        self.fold(&mut (), leaf, |_, operator, left: Option<Shape>, right| {
            let (left, right) = (left?, right?);
            let is_flat = |terms: &Shape| terms[..dims].iter().all(|&term| term == 0);
            match operator {
                Operator::Add | Operator::Sub => {
                    left.iter().zip(&right).map(|(&a, &b)| on(operator, a, b)).collect()
                }
                Operator::Mul if is_flat(&left) => {
                    right.iter().map(|&term| on(operator, left[dims], term)).collect()
                }
                _ if operator == Operator::Mul || is_flat(&left) => {
                    let scaled = |&term: &i64| {
                        if term == 0 { Some(0) } else { on(operator, term, right[dims]) }
                    };
                    left.iter().map(scaled).collect()
                }
                _ => None,
            }
        })
    }

    /// Reads an expression, in which `names` reads each dimension or symbol.
    pub fn parse<'s>(p: &mut Parser<'s>, names: Names<'_, 's>) -> Parsed<Self> {
        let mut expr = Self(Vec::new());
        expr.level(0, p, names).map(|_| expr)
    }

    /// Appends a run of the operators of one level, and returns whether it holds a dimension.
    fn level<'s>(
        &mut self,
        level: usize,
        p: &mut Parser<'s>,
        names: Names<'_, 's>,
    ) -> Parsed<bool> {
        let Some(operators) = LEVELS.get(level) else {
            return p.nested(|p| self.operand(p, names));
        };
        let mut has_dim = self.level(level + 1, p, names)?;
        loop {
            let start = p.offset();
            let Some(&(_, operator)) = operators.iter().find(|(token, _)| p.eat(token)) else {
                return Ok(has_dim);
            };
            let right_has_dim = self.level(level + 1, p, names)?;
            if level > 0 && right_has_dim && (has_dim || operator != Operator::Mul) {
                return Err(
                    p.error_at(start, "this is not affine: it needs a constant or a symbol")
                );
            } else if self.0.len() > MOST_TERMS {
                return Err(p.error(format!("an expression has at most {MOST_TERMS} terms")));
            }
            self.0.push(Term::Apply(operator));
            has_dim |= right_has_dim;
        }
    }

    fn operand<'s>(&mut self, p: &mut Parser<'s>, names: Names<'_, 's>) -> Parsed<bool> {
        if p.eat("(") {
            let has_dim = self.level(0, p, names)?;
            return p.expect(")").map(|()| has_dim);
        }
        let start = p.offset();
        if p.eat("-") && !p.next_byte().is_ascii_digit() {
            let has_dim = self.level(LEVELS.len(), p, names)?;
            self.0.extend([Term::Leaf(Leaf::Constant(-1)), Term::Apply(Operator::Mul)]);
            return Ok(has_dim);
        }
        p.rewind(start);
        let is_number = matches!(p.next_byte(), b'-' | b'0'..=b'9');
        let leaf = if is_number { Leaf::Constant(p.integer()?) } else { names(p)? };
        self.0.push(Term::Leaf(leaf));
        Ok(matches!(leaf, Leaf::Dim(_)))
    }

    /// Its text, with `name` for the text of each leaf.
    pub fn spelled(&self, name: impl Fn(Leaf) -> String) -> String {
        let apply = |_: &mut (), operator, left: (String, usize), right: (String, usize)| {
            let spelling = |(level, operators): (usize, &&[(&'static str, Operator)])| {
                Some((level, operators.iter().find(|known| known.1 == operator)?.0))
            };
            let (level, token) = LEVELS.iter().enumerate().find_map(spelling).unwrap_or_default();
            let enclosed = |(text, own): (String, usize), least| {
                if own < least { format!("({text})") } else { text }
            };
            (format!("{} {token} {}", enclosed(left, level), enclosed(right, level + 1)), level)
        };
        self.fold(&mut (), |_, leaf| (name(leaf), LEVELS.len()), apply).0
    }
}

impl Operator {
    /// `None` on overflow, or if a divisor is not positive.
    pub fn on(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Sub => a.checked_sub(b),
            Self::Mul => a.checked_mul(b),
            _ if b <= 0 => None,
            Self::FloorDiv => Some(a.div_euclid(b)),
            Self::CeilDiv => Some(a.div_euclid(b) + i64::from(a % b != 0)),
            Self::Mod => Some(a.rem_euclid(b)),
        }
    }
}

impl From<Leaf> for AffineExpr {
    fn from(leaf: Leaf) -> Self {
        Self(vec![Term::Leaf(leaf)])
    }
}

impl Display for Leaf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dim(dim) => write!(f, "d{dim}"),
            Self::Symbol(symbol) => write!(f, "s{symbol}"),
            Self::Constant(value) => value.fmt(f),
        }
    }
}

impl Display for AffineExpr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled(|leaf| leaf.to_string()))
    }
}

impl Display for AffineMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "affine_map<{}>", self.bare())
    }
}

impl AttrKind for AffineMap {
    type Value<'a> = &'a Self;
    const DESCRIPTION: &'static str = "an affine_map<...>";

    fn read(attr: &Attr) -> Option<&Self> {
        attr.get()
    }

    fn write(map: &Self) -> Attr {
        Attr::dialect(map.clone())
    }
}
