//! Loads and stores. A vector whose size is no power of two goes in pieces, or under a mask.

use super::arithmetic::by_bytes;
use super::table::Name::*;
use super::{Instruction, Opcode, X86, XMM, vector};
use crate::code::{Address, Anchor, Constant, Effect, Kind, Reg};
use crate::machine::{Lanes, Memory, Scattered, Selecting};
use crate::shape::{Element, Shape};

impl Memory for X86 {
    fn load(&mut self, shape: Shape, address: Address) -> Reg {
        if shape.is_general() {
            let opcode = [Movzxb.at(0), Movzxw.at(0), Mov.at(0), Mov.at(1)][by_bytes(shape)];
            return self.builder.compute(reading(opcode, &[], address), Kind::INTEGER);
        }
        if let Some(mask) = self.partial_mask(shape) {
            let opcode = [Keep8, Keep16, Keep32, Keep64][by_bytes(shape)].of(shape);
            return self
                .builder
                .compute(reading(opcode, &[], address).under(mask), self.kind(shape));
        }
        self.load_bytes(shape.bytes(), address)
    }

    fn store(&mut self, shape: Shape, address: Address, value: Reg) {
        if shape.is_general() {
            let name = [Store8, Store16, Store, Store][by_bytes(shape)];
            return self.builder.perform(writing(name.of(shape), value, address));
        }
        if let Some(mask) = self.partial_mask(shape) {
            let name = [StoreMasked8, StoreMasked16, StoreMasked32, StoreMasked64][by_bytes(shape)];
            return self.builder.perform(writing(name.of(shape), value, address).under(mask));
        }
        self.store_bytes(shape.bytes(), address, value);
    }

    /// The gathers of AVX2 are slower than loads of single lanes on AMD's processors, and on
    /// Intel's since their microcode was mended.
    fn scatters(&self, shape: Shape) -> bool {
        self.has_avx512() && shape.element.bytes() >= 4
    }

    fn gather(&mut self, access: Scattered, others: Reg) -> Reg {
        let opcode = scattered(access, [[Pgatherdd, Pgatherdq], [Pgatherqd, Pgatherqq]]);
        let gather = reading(opcode, &[others], access.address).under(access.mask);
        self.builder.compute(gather, self.kind(access.shape))
    }

    fn scatter(&mut self, access: Scattered, value: Reg) {
        let opcode = scattered(access, [[Pscatterdd, Pscatterdq], [Pscatterqd, Pscatterqq]]);
        self.builder.perform(writing(opcode, value, access.address).under(access.mask));
    }

    fn prefetch(&mut self, address: Address) {
        self.builder.perform(Instruction::new(Prefetch.at(0), &[], Effect::Writes).at(address));
    }

    fn locate(&mut self, address: Address) -> Reg {
        let Address { base, index, displacement } = address;
        match (displacement.anchor, base, index, displacement.offset) {
            (Anchor::Base, Some(base), None, 0) => base,
            (Anchor::Locals, _, None, offset) => {
                self.builder.constant(Kind::INTEGER, Constant::Local(offset))
            }
            _ => self
                .builder
                .compute(Instruction::new(Lea.at(1), &[], Effect::None).at(address), Kind::INTEGER),
        }
    }
}

impl X86 {
    /// The mask of its lanes, if that is better than pieces.
    fn partial_mask(&mut self, shape: Shape) -> Option<Reg> {
        (self.has_avx512() && shape.bytes().count_ones() > 2)
            .then(|| self.constant(shape.mask(), &[1]))
    }

    fn load_bytes(&mut self, bytes: u32, address: Address) -> Reg {
        let first = 1 << bytes.ilog2();
        let opcode = match first {
            1 => Pbroadcastb.at(0),
            2 => Pbroadcastw.at(0),
            4 | 8 => MovdIn.at((first == 8).into()),
            _ => Movups.spanning(first),
        };
        let low = self.builder.compute(reading(opcode, &[], address), vector(first));
        if first >= 16 && bytes > first {
            let high = self.load_bytes(bytes - first, address.plus(first as i32));
            return self.join(chunks(2 * first), low, high, first / 8);
        }
        later_pieces(bytes).fold(low, |low, (size, offset)| {
            let opcode = [Pinsrb, Pinsrw, Pinsrd][size.ilog2() as usize].at(0).with(offset / size);
            self.builder.compute(reading(opcode, &[low], address.plus(offset)), XMM)
        })
    }

    fn store_bytes(&mut self, bytes: u32, address: Address, value: Reg) {
        let first = 1 << bytes.ilog2();
        let opcode = match first {
            ..=8 => [StoreLane8, StoreLane16, StoreLow32, StoreLow64][bytes.ilog2() as usize].at(0),
            _ => StoreVector.spanning(first),
        };
        self.builder.perform(writing(opcode, value, address));
        if first >= 16 && bytes > first {
            let high = self.upper(chunks(first), value, first / 8);
            return self.store_bytes(bytes - first, address.plus(first as i32), high);
        }
        for (size, offset) in later_pieces(bytes) {
            let name = [StoreLane8, StoreLane16, StoreLane32][size.ilog2() as usize];
            self.builder.perform(writing(
                name.at(0).with(offset / size),
                value,
                address.plus(offset),
            ));
        }
    }
}

/// The size and the offset of each piece but the largest, of fewer than 16 bytes.
fn later_pieces(bytes: u32) -> impl Iterator<Item = (i32, i32)> {
    let bytes = bytes as i32;
    let sizes = [4, 2, 1].into_iter().filter(move |size| bytes & size != 0 && bytes > 2 * size);
    sizes.map(move |size| (size, bytes & -(2 * size)))
}

fn chunks(bytes: u32) -> Shape {
    Shape::vector(Element::Int(64), bytes / 8)
}

/// The names are by the size of an index, and then of an element.
fn scattered(access: Scattered, names: [[super::Name; 2]; 2]) -> Opcode {
    let name = names[by_bytes(access.indices) - 2][by_bytes(access.shape) - 2];
    name.spanning(access.shape.bytes().max(access.indices.bytes()))
}

fn reading(opcode: Opcode, operands: &[Reg], address: Address) -> Instruction {
    Instruction::new(opcode, operands, Effect::Reads).at(address)
}

fn writing(opcode: Opcode, value: Reg, address: Address) -> Instruction {
    Instruction::new(opcode, &[value], Effect::Writes).at(address)
}
