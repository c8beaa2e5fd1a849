//! Who uses each value: a side table, valid until the module changes.

use foldhash::HashSet;
use smallvec::SmallVec;

use crate::{Block, IdMap, Op, OpId, Region, Value, ValueId};

#[derive(Default)]
pub struct Uses(IdMap<ValueId, SmallVec<[OpId; 4]>>);

impl Uses {
    /// The uses by `root` and everything inside it.
    pub fn of(root: Op<'_>) -> Self {
        let mut uses = Self::default();
        root.walk(&mut |op| op.operands().ids.iter().for_each(|&used| uses.0[used].push(op.id)));
        uses
    }

    /// The ops that use `value`, once for each operand that it is, in textual order.
    pub fn users<'m>(&self, value: Value<'m>) -> impl ExactSizeIterator<Item = Op<'m>> + Clone {
        self.0[value.id].iter().map(move |&id| value.module.op(id))
    }

    pub fn count(&self, value: Value<'_>) -> usize {
        self.0[value.id].len()
    }

    /// The user of a value that is used exactly once.
    pub fn only_user<'m>(&self, value: Value<'m>) -> Option<Op<'m>> {
        self.users(value).next().filter(|_| self.count(value) == 1)
    }
}

impl<'m> Op<'m> {
    /// The values from outside that this op's regions use, each once, in order of first use.
    pub fn captures(self) -> Vec<Value<'m>> {
        let mut captures = Vec::new();
        if self.regions().len() == 0 {
            return captures;
        }
        let mut known: HashSet<ValueId> = HashSet::default();
        self.walk(&mut |op| {
            let blocks = op.regions().flat_map(Region::blocks);
            known.extend(blocks.clone().flat_map(|block| block.arguments().ids));
            known.extend(blocks.flat_map(Block::ops).flat_map(|inner| inner.results().ids));
            if op != self {
                captures.extend(op.operands().iter().filter(|used| known.insert(used.id)));
            }
        });
        captures
    }
}
