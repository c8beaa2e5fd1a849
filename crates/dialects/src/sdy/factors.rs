//! An op's own word on how it may be divided, in the manner of an einsum.

use std::fmt::{self, Display};

use downhaul_ir::text::{Parsed, Parser, separated};
use downhaul_ir::{Check, Op, ValueList, require};

use super::attrs::{Spelled, list};

/// For each dimension of a tensor, the factors that make it up.
pub type Mapping = Vec<Vec<i64>>;

/// `<([i, j], [j])->([i]) {i=8, j=2} reduction={j}>`
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    pub sizes: Vec<i64>,
    pub operands: Vec<Mapping>,
    pub results: Vec<Mapping>,
    /// The factors of each of [`Rule::SORTS`]. Any other divides the op into independent parts.
    pub special: [Vec<i64>; 4],
    pub is_custom: bool,
}

impl Rule {
    /// The attribute in which an op carries one.
    pub const NAME: &str = "sdy.sharding_rule";
    const SORTS: [&str; 4] =
        ["reduction", "need_replication", "permutation", "blocked_propagation"];

    fn maps(&self, what: &str, mappings: &[Mapping], values: ValueList<'_>) -> Check {
        let (mapped, count) = (mappings.len(), values.len());
        require!(mapped == count, "the rule maps {mapped} {what}s, but there are {count}")?;
        mappings.iter().zip(values).enumerate().try_for_each(|(number, (mapping, value))| {
            let (rank, ty) = (mapping.len(), value.ty());
            require!(rank == ty.rank(), "the rule gives {what} {number}, a {ty}, rank {rank}")?;
            self.names_each_once(mapping.concat())
        })
    }

    fn names_each_once(&self, mut factors: Vec<i64>) -> Check {
        factors.sort_unstable();
        let is_unknown = |factor: &&i64| !(0..self.sizes.len() as i64).contains(factor);
        if let Some(&factor) = factors.iter().find(is_unknown) {
            return Err(format!("the factor {} has no size", name(factor)));
        }
        let twice = factors.windows(2).find(|pair| pair[0] == pair[1]);
        twice.map_or(Ok(()), |pair| Err(format!("the factor {} is named twice", name(pair[0]))))
    }
}

impl Spelled for Rule {
    const AROUND: [&str; 2] = ["#sdy.op_sharding_rule", ""];
    const DESCRIPTION: &str = "a `#sdy.op_sharding_rule`";

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        let mappings = |p: &mut Parser<'_>| list(p, ["(", ")"], |p| list(p, ["[", "]"], factors));
        p.expect("<")?;
        let operands = mappings(p)?;
        p.expect("->")?;
        let (results, mut sizes) = (mappings(p)?, Vec::new());
        if p.peek("{") {
            p.each("{", "}", |p| {
                p.expect(&name(sizes.len() as i64)).and_then(|()| p.expect("="))?;
                p.integer().map(|size| sizes.push(size))
            })?;
        }
        let mut special = <[Vec<i64>; 4]>::default();
        for (sort, members) in Self::SORTS.iter().zip(&mut special) {
            if p.eat(sort) {
                *members = p.expect("=").and_then(|()| list(p, ["{", "}"], factors))?.concat();
            }
        }
        let is_custom = p.eat(",") && p.expect("custom").map(|()| true)?;
        p.expect(">").map(|()| Self { sizes, operands, results, special, is_custom })
    }

    fn annotates(&self, op: Op<'_>) -> Check {
        self.maps("operand", &self.operands, op.operands())?;
        self.maps("result", &self.results, op.results())?;
        let kept =
            self.results.iter().flatten().flatten().find(|&one| self.special[0].contains(one));
        kept.map_or(Ok(()), |&one| Err(format!("a result has the reduced factor {}", name(one))))?;
        self.names_each_once(self.special[..3].concat())?;
        self.names_each_once(self.special[3].clone())
    }
}

impl Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |factors: &Vec<i64>| String::from_iter(factors.iter().copied().map(name));
        let mapping = |mapping: &Mapping| format!("[{}]", separated(mapping.iter().map(word)));
        let [operands, results] =
            [&self.operands, &self.results].map(|all| separated(all.iter().map(mapping)));
        write!(f, "<({operands})->({results})")?;
        if !self.sizes.is_empty() {
            let sizes = (0..).zip(&self.sizes).map(|(at, size)| format!("{}={size}", name(at)));
            write!(f, " {{{}}}", separated(sizes))?;
        }
        for (sort, members) in Self::SORTS.iter().zip(&self.special) {
            if !members.is_empty() {
                write!(f, " {sort}={{{}}}", separated(members.iter().copied().map(name)))?;
            }
        }
        f.write_str(if self.is_custom { ", custom>" } else { ">" })
    }
}

const LAST_LETTER: i64 = (b'z' - b'i') as i64;

/// `i` to `z`, and then `z_1` and so on.
fn name(factor: i64) -> String {
    match factor {
        0..=LAST_LETTER => char::from(b'i' + factor as u8).to_string(),
        _ => format!("z_{}", factor.saturating_sub(LAST_LETTER)),
    }
}

/// Names that run together, as in `ijz_1`.
fn factors(p: &mut Parser<'_>) -> Parsed<Vec<i64>> {
    let (start, mut rest, mut found) = (p.offset(), p.word()?, Vec::new());
    while let Some(letter) = rest.bytes().next() {
        let digits =
            rest.strip_prefix("z_").map(|tail| tail.bytes().take_while(u8::is_ascii_digit));
        let (factor, length) = match digits.map(Iterator::count) {
            Some(count) => {
                let number = rest[2..2 + count].parse::<u32>().ok();
                (number.map(|number| LAST_LETTER + i64::from(number)), 2 + count)
            }
            None => ((b'i'..=b'z').contains(&letter).then(|| i64::from(letter - b'i')), 1),
        };
        found.push(factor.ok_or_else(|| p.error_at(start, "expected factors from `i` to `z`"))?);
        rest = &rest[length..];
    }
    Ok(found)
}
