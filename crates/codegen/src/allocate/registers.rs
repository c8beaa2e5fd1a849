//! The registers of a machine, sets of them, and what they hold at one point of a function.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use crate::code::Reg;

/// A number below 64, in the machine's own order.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Physical(pub u8);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Set(u64);

#[derive(Clone)]
pub struct State {
    holders: [Option<Reg>; 64],
    pub occupied: Set,
    /// Those whose values are nowhere else. Any other live value is in memory.
    pub unsaved: Set,
}

impl Set {
    pub const NONE: Self = Self(0);

    pub const fn of(physical: Physical) -> Self {
        Self(1 << physical.0)
    }

    pub const fn range(first: Physical, count: u8) -> Self {
        Self(((1 << count) - 1) << first.0)
    }

    pub fn contains(self, physical: Physical) -> bool {
        self & Self::of(physical) != Self::NONE
    }

    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn lowest(self) -> Option<Physical> {
        (self != Self::NONE).then(|| Physical(self.0.trailing_zeros() as u8))
    }

    pub fn iter(mut self) -> impl Iterator<Item = Physical> {
        std::iter::from_fn(move || self.lowest().inspect(|&lowest| self = self - Self::of(lowest)))
    }
}

impl BitOr for Set {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Set {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Set {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Set {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl State {
    pub fn holder(&self, physical: Physical) -> Option<Reg> {
        self.holders[usize::from(physical.0)]
    }

    pub fn bind(&mut self, physical: Physical, reg: Reg, is_unsaved: bool) {
        self.release(physical);
        self.holders[usize::from(physical.0)] = Some(reg);
        self.occupied |= Set::of(physical);
        if is_unsaved {
            self.unsaved |= Set::of(physical);
        }
    }

    pub fn release(&mut self, physical: Physical) {
        self.holders[usize::from(physical.0)] = None;
        self.occupied = self.occupied - Set::of(physical);
        self.unsaved = self.unsaved - Set::of(physical);
    }

    /// What some registers hold.
    pub fn among(&self, set: Set) -> impl Iterator<Item = (Physical, Reg)> {
        (set & self.occupied).iter().filter_map(|physical| Some((physical, self.holder(physical)?)))
    }

    pub fn all(&self) -> impl Iterator<Item = (Physical, Reg)> {
        self.among(self.occupied)
    }

    pub fn find(&self, reg: Reg) -> Option<Physical> {
        self.all().find(|&(_, held)| held == reg).map(|(physical, _)| physical)
    }
}

impl Default for State {
    fn default() -> Self {
        Self { holders: [None; 64], occupied: Set::NONE, unsaved: Set::NONE }
    }
}
