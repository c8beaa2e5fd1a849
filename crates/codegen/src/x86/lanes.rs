//! The instructions that put scalars into vectors, and take them out.

use smallvec::SmallVec;

use super::arithmetic::by_bytes;
use super::shuffle::Picks;
use super::table::Name::*;
use super::{MASK, X86, XMM};
use crate::code::{Kind, Reg};
use crate::machine::{Lanes, Selecting};
use crate::shape::{Element, Shape};

impl Lanes for X86 {
    fn splat(&mut self, shape: Shape, scalar: Reg) -> Reg {
        match shape.element {
            _ if self.kind(shape) == MASK => self.emit(KmovIn.at(0), MASK, &[scalar]),
            Element::Mask(_) => {
                self.splat(Shape::vector(Element::Int(32), shape.bytes().div_ceil(4)), scalar)
            }
            _ => {
                let first = self.in_first_lane(shape, scalar);
                self.shuffle(shape, [first; 2], &[Some((0, 0)); 16][..shape.lanes as usize])
            }
        }
    }

    fn assemble(&mut self, shape: Shape, scalars: &[Option<Reg>]) -> Reg {
        if shape.bytes() > 16 {
            let (low, high) = scalars.split_at(scalars.len().next_power_of_two() / 2);
            let first = low.len() as u32;
            let [low, high] =
                [low, high].map(|half| self.assemble(shape.with_lanes(half.len() as u32), half));
            return self.join(shape, low, high, first);
        }
        let mut vector = match scalars[0] {
            Some(scalar) => self.in_first_lane(shape, scalar),
            None => self.constant(shape, &[0]),
        };
        for (&scalar, lane) in scalars.iter().zip(0..).skip(1) {
            let Some(scalar) = scalar else { continue };
            let opcode = match shape.element {
                Element::F32 => Insertps.at(0).with(lane << 4),
                Element::F64 => Unpcklpd.at(0),
                _ => [Pinsrb, Pinsrw, Pinsrd, Pinsrq][by_bytes(shape)].at(0).with(lane),
            };
            vector = self.emit(opcode, XMM, &[vector, scalar]);
        }
        vector
    }

    fn extract(&mut self, shape: Shape, vector: Reg, lane: u32) -> Reg {
        let in_quarter = 16 / shape.element.bytes();
        let (first, lane) = (lane - lane % in_quarter, lane % in_quarter);
        let quarter = self.upper(shape.with_lanes(in_quarter), vector, first);
        let opcode = match lane {
            _ if shape.element.is_float() => return self.upper(shape.with_lanes(1), quarter, lane),
            0 => MovdOut.of(Shape::scalar(shape.element)),
            _ => [Pextrb, Pextrw, Pextrd, Pextrq][by_bytes(shape)].at(0).with(lane as i32),
        };
        self.emit(opcode, Kind::INTEGER, &[quarter])
    }

    fn shuffle(&mut self, shape: Shape, sources: [Reg; 2], picks: &[Option<(u8, u32)>]) -> Reg {
        self.shuffled(sources, &Picks::new(shape.element.bytes(), picks.iter().copied()))
    }

    fn upper(&mut self, shape: Shape, vector: Reg, first: u32) -> Reg {
        if self.kind(shape) == MASK {
            return self.emit(Kshiftr.at(0).with(first as i32), MASK, &[vector]);
        }
        let picks =
            SmallVec::<[_; 16]>::from_iter((0..shape.lanes).map(|lane| Some((0, first + lane))));
        self.shuffle(shape, [vector; 2], &picks)
    }

    fn join(&mut self, shape: Shape, low: Reg, high: Reg, first: u32) -> Reg {
        if self.kind(shape) == MASK {
            return self.emit(Kunpck.at(0), MASK, &[high, low]);
        }
        let picks = (0..shape.lanes)
            .map(|lane| Some(if lane < first { (0, lane) } else { (1, lane - first) }));
        self.shuffle(shape, [low, high], &SmallVec::<[_; 16]>::from_iter(picks))
    }
}

impl X86 {
    fn in_first_lane(&mut self, shape: Shape, scalar: Reg) -> Reg {
        let own = Shape::scalar(shape.element);
        if own.is_general() { self.emit(MovdIn.of(own), XMM, &[scalar]) } else { scalar }
    }
}
