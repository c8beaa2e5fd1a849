//! What the checks so far have settled about sizes, so that none is made twice and later sizes are
//! spelled simply.
//!
//! Everything is recorded for the block that it holds in. `blocks` are those in force: the current
//! one, and that of the function.

use downhaul_dialects::downhaul::Relation;
use downhaul_ir::extent::Factor;
use downhaul_ir::{BlockId, Extent, ValueId};
use foldhash::{HashMap, HashSet};

/// How the names of symbols begin that the importer makes up.
pub const RESERVED: &str = "size$";

pub type Check = (Extent, Relation, Extent);

#[derive(Default)]
pub struct Learned {
    checks: HashSet<(BlockId, Check)>,
    /// The least value of a symbol, where that is above zero.
    least: HashMap<(BlockId, &'static str), i64>,
    /// What a value has been turned into, and by which step.
    derived: HashMap<(BlockId, &'static str, ValueId), ValueId>,
}

impl Learned {
    /// Records a check, and says whether it has to be made.
    pub fn is_news(&mut self, blocks: [BlockId; 2], check: Check) -> bool {
        let (left, relation, right) = check;
        if blocks.iter().any(|&block| self.checks.contains(&(block, check))) {
            return false;
        }
        let [low, high] = [left, right].map(|side| self.shifted(blocks, side));
        if relation.decide(low, high) == Some(true) {
            return false;
        }
        self.checks.insert((blocks[0], check));
        if let (Relation::AtMost, Some((name, least))) = (relation, least_symbol(right - left)) {
            self.least.insert((blocks[0], name), least.max(self.least(blocks, name)));
        }
        true
    }

    /// `extent` without the cases that the checks rule out.
    pub fn simplified(&self, blocks: [BlockId; 2], extent: Extent) -> Extent {
        self.shifted(blocks, extent).substitute(&mut |factor| {
            let Factor::Symbol(excess) = factor else { return None };
            let symbol = Extent::symbol(excess.strip_prefix(RESERVED)?.strip_prefix("above.")?);
            Some(symbol - self.least(blocks, symbol.as_symbol()?))
        })
    }

    pub fn recall(&self, blocks: [BlockId; 2], step: &'static str, of: ValueId) -> Option<ValueId> {
        blocks.iter().find_map(|&block| self.derived.get(&(block, step, of)).copied())
    }

    pub fn remember(&mut self, block: BlockId, step: &'static str, of: ValueId, result: ValueId) {
        self.derived.insert((block, step, of), result);
    }

    /// In symbols for how far each is above its least value. Proofs know that those start at zero.
    fn shifted(&self, blocks: [BlockId; 2], extent: Extent) -> Extent {
        if self.least.is_empty() {
            return extent;
        }
        extent.substitute(&mut |factor| {
            let Factor::Symbol(name) = factor else { return None };
            let least = self.least(blocks, name);
            (least > 0).then(|| Extent::symbol(&format!("{RESERVED}above.{name}")) + least)
        })
    }

    fn least(&self, blocks: [BlockId; 2], name: &'static str) -> i64 {
        blocks.iter().filter_map(|&block| self.least.get(&(block, name))).fold(0, |a, &b| a.max(b))
    }
}

/// The symbol of `a * symbol - b`, and its least value for which that is not negative.
fn least_symbol(nonnegative: Extent) -> Option<(&'static str, i64)> {
    let Extent::Open(polynomial) = nonnegative else { return None };
    match Vec::from_iter(polynomial.terms())[..] {
        [(&[Factor::Symbol(name)], scale @ 1..), (&[], constant @ -0xFFFF_FFFF..0)] => {
            Some((name, -constant.div_euclid(scale)))
        }
        _ => None,
    }
}
