//! Lays out the encoded blocks of a function with the shortest jumps between them, and its
//! constants after them.

use std::cmp::Reverse;

use downhaul_ir::IdMap;
use foldhash::HashMap;
use object::elf::R_X86_64_PLT32;

use crate::flow::Label;
use crate::layout::Stretch;
use crate::machine::{Encoded, Reference};

const LOOP_ALIGNMENT: usize = 32;
const BREAKPOINT: u8 = 0xcc;

/// A block, whose instructions follow those of the one before.
pub struct Piece<'f> {
    pub stretch: &'f Stretch,
    pub end: usize,
}

/// Four bytes at `field` that hold the distance from the `end` of their instruction to something.
pub struct Use<'m> {
    pub field: usize,
    pub end: usize,
    pub target: Target<'m>,
}

pub enum Target<'m> {
    Function(&'m str),
    /// A power of two of bytes.
    Data(Box<[u8]>),
}

struct Jump {
    condition: Option<u8>,
    target: Label,
    is_short: bool,
    end: usize,
}

impl Jump {
    fn opcode(&self) -> ([u8; 2], usize) {
        match (self.condition, self.is_short) {
            (None, true) => ([0xeb, 0], 1),
            (None, false) => ([0xe9, 0], 1),
            (Some(condition), true) => ([0x70 | condition, 0], 1),
            (Some(condition), false) => ([0x0f, 0x80 | condition], 2),
        }
    }

    fn distance_bytes(&self) -> usize {
        if self.is_short { 1 } else { 4 }
    }
}

pub fn link<'m>(code: &[u8], pieces: &[Piece<'_>], mut uses: Vec<Use<'m>>) -> Encoded<'m> {
    let (starts, jumps) = relax(pieces);
    let (mut bytes, mut done) = (Vec::with_capacity(code.len() * 5 / 4), 0);
    let mut unplaced = uses.iter_mut().peekable();
    for (piece, jumps) in pieces.iter().zip(&jumps) {
        let start = starts[piece.stretch.label];
        pad(&mut bytes, start);
        bytes.extend_from_slice(&code[done..piece.end]);
        while let Some(used) = unplaced.next_if(|used| used.end <= piece.end) {
            (used.field, used.end) = (used.field + start - done, used.end + start - done);
        }
        for jump in jumps.iter().flatten() {
            let ((opcode, length), distance) =
                (jump.opcode(), starts[jump.target].wrapping_sub(jump.end));
            bytes.extend_from_slice(&opcode[..length]);
            bytes.extend_from_slice(&distance.to_le_bytes()[..jump.distance_bytes()]);
        }
        done = piece.end;
    }
    let (instruction_bytes, mut references) = (bytes.len(), Vec::new());
    // With the longest first, each constant is aligned to its size.
    uses.sort_by_key(|used| {
        Reverse(if let Target::Data(data) = &used.target { data.len() } else { 0 })
    });
    let mut offsets: HashMap<&[u8], usize> = HashMap::default();
    for Use { field, end, target } in &uses {
        match target {
            Target::Function(symbol) => {
                let addend = *field as i64 - *end as i64;
                references.push(Reference { offset: *field, symbol, kind: R_X86_64_PLT32, addend });
            }
            Target::Data(data) => {
                let offset = *offsets.entry(data).or_insert_with(|| {
                    bytes.resize(bytes.len().next_multiple_of(data.len()), BREAKPOINT);
                    bytes.extend_from_slice(data);
                    bytes.len() - data.len()
                });
                bytes[*field..][..4].copy_from_slice(&((offset - end) as u32).to_le_bytes());
            }
        }
    }
    Encoded { bytes, instruction_bytes, references }
}

/// Where each block starts, and its jumps. They start short, and grow until all reach.
fn relax(pieces: &[Piece<'_>]) -> (IdMap<Label, usize>, Vec<[Option<Jump>; 2]>) {
    let jump = |condition, target| Jump { condition, target, is_short: true, end: 0 };
    let mut jumps = Vec::from_iter(pieces.iter().map(|Piece { stretch, .. }| {
        let branch = stretch.branch.as_ref();
        let branch = branch.map(|branch| {
            jump(Some(branch.condition ^ u8::from(!branch.if_it_holds)), branch.target)
        });
        [branch, stretch.jump.map(|target| jump(None, target))]
    }));
    let mut starts: IdMap<Label, usize> = IdMap::default();
    loop {
        let (mut position, mut done) = (0usize, 0);
        for (piece, jumps) in pieces.iter().zip(&mut jumps) {
            position = position.next_multiple_of(if piece.stretch.is_aligned {
                LOOP_ALIGNMENT
            } else {
                1
            });
            starts[piece.stretch.label] = position;
            (position, done) = (position + piece.end - done, piece.end);
            for jump in jumps.iter_mut().flatten() {
                position += jump.opcode().1 + jump.distance_bytes();
                jump.end = position;
            }
        }
        let mut has_grown = false;
        for jump in jumps.iter_mut().flatten().flatten().filter(|jump| jump.is_short) {
            jump.is_short = i8::try_from(starts[jump.target] as i64 - jump.end as i64).is_ok();
            has_grown |= !jump.is_short;
        }
        if !has_grown {
            return (starts, jumps);
        }
    }
}

/// With few instructions that do nothing.
fn pad(bytes: &mut Vec<u8>, end: usize) {
    const SIZE_PREFIX: u8 = 0x66;
    while bytes.len() < end {
        let length = (end - bytes.len()).min(10);
        let nop: &[u8] = match length {
            1..=2 => &[0x90],
            3 => &[0x0f, 0x1f, 0],
            4 => &[0x0f, 0x1f, 0x40, 0],
            5..=7 => &[0x0f, 0x1f, 0x44, 0, 0],
            _ => &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        };
        bytes.extend(std::iter::repeat_n(SIZE_PREFIX, length - nop.len()));
        bytes.extend_from_slice(nop);
    }
}
