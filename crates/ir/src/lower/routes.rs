//! Which conversions can take each kind of op to a target, and for the rest, why none can.
//!
//! A conversion is *viable* if everything that it may produce is in the target or is consumed,
//! without a guard, by a conversion that was found viable before it. So a cycle is never a route.
//! Among the viable conversions of an op, a guarded pattern comes before an unguarded one, and
//! then the conversion that consumes fewer kinds of op. A tie is an error.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Catalog, Conversion, Ops, Pattern, is_in};
use crate::{Op, OpDef};

pub struct Routes {
    pub target: Vec<String>,
    /// For each kind of op outside the target, the patterns for it, most specific first.
    links: HashMap<&'static OpDef, SmallVec<[Link; 2]>>,
    /// By position in the catalog.
    is_viable: Vec<bool>,
}

#[derive(Clone, Copy)]
pub struct Link {
    pub conversion: &'static Conversion,
    pub pattern: &'static Pattern,
    index: usize,
    /// Less is more specific.
    generality: (bool, usize),
}

impl Link {
    pub fn applies_to(self, op: Op<'_>) -> bool {
        self.pattern.when.is_none_or(|when| when(op))
    }
}

impl Routes {
    pub fn new(catalog: &Catalog, target: &[&str]) -> Self {
        let mut routes = Self {
            target: target.iter().map(|&dialect| dialect.into()).collect(),
            links: HashMap::default(),
            is_viable: vec![false; catalog.conversions.len()],
        };
        for (index, &conversion) in catalog.conversions.iter().enumerate() {
            let breadth = conversion.patterns().count();
            for pattern in conversion.patterns() {
                if !routes.is_legal(pattern.def) {
                    let generality = (pattern.when.is_none(), breadth);
                    let link = Link { conversion, pattern, index, generality };
                    routes.links.entry(pattern.def).or_default().push(link);
                }
            }
        }
        for links in routes.links.values_mut() {
            links.sort_by_key(|link| (link.generality, link.conversion.name));
        }
        while let Some(index) = (0..catalog.conversions.len()).find(|&index| {
            !routes.is_viable[index]
                && routes.blocker(catalog.conversions[index].produces).is_none()
        }) {
            routes.is_viable[index] = true;
        }
        routes
    }

    pub fn is_legal(&self, def: &OpDef) -> bool {
        self.target.iter().any(|dialect| is_in(def, dialect)) || is_in(def, "builtin")
    }

    /// The viable patterns that an op of this kind is offered to, in order.
    pub fn choices(&self, def: &'static OpDef) -> impl Iterator<Item = Link> {
        let mut is_open = true;
        self.viable(def)
            .take_while(move |link| std::mem::replace(&mut is_open, link.pattern.when.is_some()))
    }

    /// Another conversion that is exactly as specific as a chosen one.
    pub fn rival(&self, chosen: Link) -> Option<&'static Conversion> {
        let ties = |link: &Link| link.generality == chosen.generality && link.index != chosen.index;
        self.viable(chosen.pattern.def).find(ties).map(|link| link.conversion)
    }

    /// The kinds of op among `ops` that are not in the target.
    pub fn illegal(&self, ops: Ops) -> impl Iterator<Item = &'static OpDef> {
        let all_legal = self.target.iter().any(|dialect| dialect == ops.name());
        ops.defs().take_while(move |_| !all_legal).filter(|def| !self.is_legal(def))
    }

    /// A kind of op among `produced` that cannot always reach the target.
    pub fn blocker(&self, produced: &[Ops]) -> Option<&'static OpDef> {
        let mut illegal = produced.iter().flat_map(|&ops| self.illegal(ops));
        illegal.find(|def| self.viable(def).all(|link| link.pattern.when.is_some()))
    }

    /// Follows the conversions of a stranded kind of op to the link that is missing.
    pub fn missing_link(&self, def: &'static OpDef) -> String {
        let (mut path, mut story) = (vec![def], String::new());
        loop {
            let def = path[path.len() - 1];
            let dead_end = self.all(def).find_map(|link| {
                Some((link.conversion.name, self.blocker(link.conversion.produces)?))
            });
            match (dead_end, self.all(def).next()) {
                (Some((name, next)), _) => {
                    story +=
                        &format!("{name} converts {} but may produce {}; ", def.name, next.name);
                    if path.contains(&next) {
                        return story + "these conversions form a cycle";
                    }
                    path.push(next);
                }
                (None, Some(Link { conversion, .. })) => {
                    return format!("{story}{} converts only some {}", conversion.name, def.name);
                }
                (None, None) => return format!("{story}no conversion consumes {}", def.name),
            }
        }
    }

    fn all(&self, def: &'static OpDef) -> impl Iterator<Item = Link> {
        self.links.get(def).into_iter().flatten().copied()
    }

    fn viable(&self, def: &'static OpDef) -> impl Iterator<Item = Link> {
        self.all(def).filter(|link| self.is_viable[link.index])
    }
}
