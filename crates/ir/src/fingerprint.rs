//! A digest of what a module means, for caches of compiled code.
//!
//! It leaves out locations, the names of values and the module's own name. It is the same in every
//! process, and whether the module was read from text or from bytecode that says the same.

use std::fmt::{Display, Write};

use foldhash::HashMap;

use crate::{Attr, BlockId, IdMap, Module, Op, Region, Type, ValueId, ValueList};

impl Module {
    pub fn fingerprint(&self) -> [u8; 32] {
        let mut digest = Digest::default();
        digest.op(self.root());
        for (name, bytes) in &self.resources {
            digest.text(name);
            digest.bytes(bytes);
        }
        digest.flush();
        digest.hasher.finalize().into()
    }
}

/// Every list that it is fed comes with its length, so different modules feed different bytes.
#[derive(Default)]
struct Digest {
    hasher: blake3::Hasher,
    /// The hasher is fast only on long runs.
    pending: Vec<u8>,
    spelling: String,
    /// Values, blocks and types are numbered from 1 as they first appear.
    values: IdMap<ValueId, usize>,
    blocks: IdMap<BlockId, usize>,
    types: HashMap<Type, usize>,
    numbered: usize,
}

impl Digest {
    const RUN: usize = 1 << 14;

    fn op(&mut self, op: Op<'_>) {
        self.bytes(op.name().as_bytes());
        self.values(op.operands());
        self.values(op.results());
        for attr in op.attrs().iter().filter(|attr| attr.name != "sym_name" || op.block().is_some())
        {
            self.number(1);
            self.bytes(attr.name.as_bytes());
            self.attr(&attr.value);
        }
        self.number(0);
        self.number(op.successors().len());
        op.successors().for_each(|block| self.block_number(block.id));
        self.number(op.regions().len());
        op.regions().for_each(|region| self.region(region));
    }

    fn region(&mut self, region: Region<'_>) {
        self.number(region.blocks().len());
        for block in region.blocks() {
            self.block_number(block.id);
            self.values(block.arguments());
            self.number(block.ops().len());
            block.ops().for_each(|op| self.op(op));
        }
    }

    fn block_number(&mut self, block: BlockId) {
        if self.blocks[block] == 0 {
            self.blocks[block] = self.fresh();
        }
        self.number(self.blocks[block]);
    }

    fn values(&mut self, values: ValueList<'_>) {
        self.number(values.len());
        for value in values {
            let is_new = self.values[value.id] == 0;
            if is_new {
                self.values[value.id] = self.fresh();
            }
            self.number(self.values[value.id]);
            if is_new {
                self.ty(value.ty());
            }
        }
    }

    fn ty(&mut self, ty: Type) {
        let known = self.types.get(&ty).copied();
        self.number(known.unwrap_or(0));
        if known.is_none() {
            self.types.insert(ty, self.types.len() + 1);
            self.text(ty);
        }
    }

    fn attr(&mut self, attr: &Attr) {
        self.number(matches!(attr, Attr::Dense(_)).into());
        match attr {
            Attr::Dense(dense) => {
                self.ty(dense.ty());
                self.bytes(dense.data());
            }
            other => self.text(other),
        }
    }

    fn fresh(&mut self) -> usize {
        self.numbered += 1;
        self.numbered
    }

    fn text(&mut self, item: impl Display) {
        let mut spelling = std::mem::take(&mut self.spelling);
        spelling.clear();
        write!(spelling, "{item}").expect("a string takes any text");
        self.bytes(spelling.as_bytes());
        self.spelling = spelling;
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len());
        if self.pending.len() + bytes.len() < Self::RUN {
            return self.pending.extend_from_slice(bytes);
        }
        self.flush();
        self.hasher.update(bytes);
    }

    /// Seven bits to a byte, with the top bit set in all but the last.
    fn number(&mut self, mut number: usize) {
        while number >= 0x80 {
            self.pending.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.pending.push(number as u8);
    }

    fn flush(&mut self) {
        self.hasher.update(&self.pending);
        self.pending.clear();
    }
}
