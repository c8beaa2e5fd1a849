//! Finds the instructions for a shuffle of one or two registers, cheapest first.
//!
//! Most move lanes only within each *chunk* of 16 bytes. A shuffle is tried at every size of lane
//! that it can be told in.

use smallvec::SmallVec;

use super::table::Name::{self, *};
use super::{X86, vector};
use crate::code::Reg;
use crate::machine::{Arithmetic, Selecting};
use crate::shape::{Element, Shape};

/// A source, and a lane in it.
type Pick = (u8, u32);
type Lanes = SmallVec<[Option<Pick>; 16]>;

/// Where each lane of the result comes from, if that matters.
#[derive(Clone)]
pub struct Picks {
    bytes: u32,
    lanes: Lanes,
}

impl Picks {
    pub fn new(bytes: u32, lanes: impl Iterator<Item = Option<Pick>>) -> Self {
        Self { bytes, lanes: lanes.collect() }
    }

    /// Each lane that matters, with its position.
    fn defined(&self) -> impl Iterator<Item = (u32, Pick)> + Clone {
        self.lanes.iter().zip(0..).filter_map(|(pick, at)| Some((at, (*pick)?)))
    }

    fn are(&self, pick: impl Fn(u32) -> Pick) -> bool {
        self.defined().all(|(at, own)| own == pick(at))
    }

    fn map(&self, change: impl Fn(u32, Pick) -> Option<Pick>) -> Self {
        Self::new(self.bytes, self.lanes.iter().zip(0..).map(|(pick, at)| change(at, (*pick)?)))
    }

    /// The same shuffle, on lanes of another size.
    fn at(&self, bytes: u32) -> Option<Self> {
        if bytes <= self.bytes {
            let ratio = self.bytes / bytes;
            let pieces = |&pick: &Option<Pick>| {
                (0..ratio)
                    .map(move |piece| pick.map(|(source, lane)| (source, lane * ratio + piece)))
            };
            return Some(Self::new(bytes, self.lanes.iter().flat_map(pieces)));
        }
        let ratio = bytes / self.bytes;
        let mut lanes = Lanes::from_elem(None, self.lanes.len().div_ceil(ratio as usize));
        for (at, (source, lane)) in self.defined() {
            let whole = (source, lane / ratio);
            (lane % ratio == at % ratio
                && *lanes[(at / ratio) as usize].get_or_insert(whole) == whole)
                .then_some(())?;
        }
        Some(Self { bytes, lanes })
    }

    /// The size of the register that the result needs.
    fn result_bytes(&self) -> u32 {
        vector(self.lanes.len() as u32 * self.bytes).bytes.into()
    }

    /// The size of the registers that the result and the sources need.
    fn span(&self) -> u32 {
        let last = self.defined().map(|(_, (_, lane))| lane).max().unwrap_or(0);
        self.result_bytes().max(vector((last + 1) * self.bytes).bytes.into())
    }

    fn stays_in_chunks(&self) -> bool {
        let chunk = 16 / self.bytes;
        self.defined().all(|(at, (_, lane))| at / chunk == lane / chunk)
    }

    /// What every chunk does within itself, if they all do the same.
    fn pattern(&self) -> Option<Self> {
        let chunk = 16 / self.bytes;
        let mut lanes = Lanes::from_elem(None, chunk as usize);
        let is_common = self.stays_in_chunks()
            && self.defined().all(|(at, (source, lane))| {
                *lanes[(at % chunk) as usize].get_or_insert((source, lane % chunk))
                    == (source, lane % chunk)
            });
        is_common.then_some(Self { bytes: self.bytes, lanes })
    }

    /// Two bits for each of four lanes.
    fn immediate(&self) -> i32 {
        self.defined().map(|(at, (_, lane))| (lane as i32) << (2 * at)).sum()
    }

    fn swapped(&self) -> Self {
        self.map(|_, (source, lane)| Some((1 - source, lane)))
    }
}

impl X86 {
    pub(super) fn shuffled(&mut self, [a, b]: [Reg; 2], picks: &Picks) -> Reg {
        let uses = |source: u8| picks.defined().any(|(_, pick)| pick.0 == source);
        if a == b || !uses(0) || !uses(1) {
            return self
                .permute(if uses(0) { a } else { b }, &picks.map(|_, (_, lane)| Some((0, lane))));
        }
        if picks.defined().all(|(at, (_, lane))| lane == at) {
            return self.blend_lanes([a, b], picks);
        }
        let in_place =
            |side| picks.defined().all(|(at, (source, lane))| source != side || lane == at);
        let direct = self.in_one([a, b], picks).or_else(|| self.in_one([b, a], &picks.swapped()));
        direct
            .or_else(|| self.through_table([a, b], picks))
            .or_else(|| (!in_place(0) && !in_place(1)).then(|| self.in_two([a, b], picks))?)
            .unwrap_or_else(|| {
                let sides = [(0, a), (1, b)].map(|(side, source)| {
                    self.permute(
                        source,
                        &picks.map(|_, (own, lane)| (own == side).then_some((0, lane))),
                    )
                });
                self.blend_lanes(sides, &picks.map(|at, (source, _)| Some((source, at))))
            })
    }

    fn across(&mut self, name: Name, span: u32, immediate: i32, operands: &[Reg]) -> Reg {
        self.emit(name.spanning(span).with(immediate), vector(span), operands)
    }

    /// A register with a number for each lane.
    fn indices(&mut self, picks: &Picks, span: u32, number: impl Fn(Pick) -> u32) -> Reg {
        let lanes =
            (0..span / picks.bytes).map(|at| picks.lanes.get(at as usize).copied().flatten());
        let numbers = Vec::from_iter(lanes.map(|pick| pick.map_or(0, &number).into()));
        self.constant(Shape::vector(Element::Int(8 * picks.bytes), numbers.len() as u32), &numbers)
    }

    fn permute(&mut self, x: Reg, picks: &Picks) -> Reg {
        if picks.are(|at| (0, at)) {
            return x;
        }
        let (span, result) = (picks.span(), picks.result_bytes());
        for (bytes, name) in
            [(1, Pbroadcastb), (2, Pbroadcastw), (4, Pbroadcastd), (8, Pbroadcastq)]
        {
            if bytes >= picks.bytes && picks.at(bytes).is_some_and(|picks| picks.are(|_| (0, 0))) {
                return self.across(name, result, 0, &[x]);
            }
        }
        for (bytes, name) in [(16, Extract128), (32, Extract256)] {
            let count = bytes / picks.bytes;
            let mut pieces = picks.defined().map(|(_, (_, lane))| lane / count);
            let piece = pieces.next().filter(|&first| pieces.all(|piece| piece == first));
            if let Some(piece) = piece.filter(|_| (result..span).contains(&bytes)) {
                let piece = self.emit(name.spanning(span).with(piece as i32), vector(bytes), &[x]);
                return self.permute(piece, &picks.map(|_, (_, lane)| Some((0, lane % count))));
            }
        }
        let words = picks.at(4);
        if let Some(pattern) = words.as_ref().and_then(Picks::pattern) {
            return self.across(Permilps, span, pattern.immediate(), &[x]);
        }
        if picks.stays_in_chunks() {
            let indices =
                self.indices(&picks.at(1).expect("any lane is bytes"), span, |(_, byte)| byte % 16);
            return self.across(Pshufb, span, 0, &[x, indices]);
        }
        if let Some(pairs) = picks.at(8).filter(|_| span == 32) {
            return self.across(Permpd, span, pairs.immediate(), &[x]);
        }
        // Only with AVX-512 do narrower lanes fill more than a chunk, and then they are 2 bytes.
        let (name, picks) = words.as_ref().map_or((Permw, picks), |words| (Permps, words));
        let indices = self.indices(picks, span, |(_, lane)| lane);
        self.across(name, span, 0, &[indices, x])
    }

    /// Each lane stays in its place.
    fn blend_lanes(&mut self, [a, b]: [Reg; 2], picks: &Picks) -> Reg {
        if let Some(words) = picks.at(4).filter(|_| !self.has_avx512()) {
            let bits = words.defined().map(|(at, (source, _))| i32::from(source) << at).sum();
            return self.across(Blendps, picks.result_bytes(), bits, &[a, b]);
        }
        let shape = Shape::vector(Element::Int(8 * picks.bytes), picks.lanes.len() as u32);
        let sources = picks.lanes.iter().map(|pick| pick.map_or(0, |(source, _)| source.into()));
        let mask = self.constant(shape.mask(), &Vec::from_iter(sources));
        self.blend(shape, mask, b, a)
    }

    /// An instruction that takes its first lanes from `a`.
    fn in_one(&mut self, [a, b]: [Reg; 2], picks: &Picks) -> Option<Reg> {
        let span = picks.span();
        let unpacks = [
            [Punpcklbw, Punpckhbw],
            [Punpcklwd, Punpckhwd],
            [Unpcklps, Unpckhps],
            [Unpcklpd, Unpckhpd],
        ];
        for (names, bytes) in
            unpacks.into_iter().zip([1, 2, 4, 8]).filter(|row| row.1 >= picks.bytes)
        {
            let Some(pattern) = picks.at(bytes).and_then(|picks| picks.pattern()) else { continue };
            for (name, first) in names.into_iter().zip([0, 8 / bytes]) {
                if pattern.are(|at| (at as u8 % 2, first + at / 2)) {
                    return Some(self.across(name, span, 0, &[a, b]));
                }
            }
        }
        if let Some(pattern) = picks.at(4).and_then(|words| words.pattern())
            && pattern.defined().all(|(at, (source, _))| u32::from(source) == at / 2)
        {
            return Some(self.across(Shufps, span, pattern.immediate(), &[a, b]));
        }
        let chunks = picks.at(16).filter(|_| span > 16)?;
        let half = span / 32;
        chunks.defined().all(|(at, (source, _))| u32::from(source) == at / half).then_some(())?;
        let fields = |bits: u32| {
            chunks.defined().map(|(at, (_, chunk))| (chunk as i32) << (bits * at)).sum()
        };
        let (name, immediate) = match (span, self.has_avx512()) {
            _ if chunks.are(|at| ((at / half) as u8, at % half)) => {
                (if span == 32 { Insert128 } else { Insert256 }, 1)
            }
            (_, true) => (Shuff64x2, fields(half)),
            (_, false) => (Perm2f128, 0x20 | fields(4)),
        };
        Some(self.across(name, span, immediate, &[a, b]))
    }

    fn through_table(&mut self, [a, b]: [Reg; 2], picks: &Picks) -> Option<Reg> {
        let words = self.has_avx512().then(|| picks.at(4))?;
        let (name, picks) =
            words.map(|words| (Permt2ps, words)).or_else(|| Some((Permt2w, picks.at(2)?)))?;
        let span = picks.span();
        let indices = self
            .indices(&picks, span, |(source, lane)| u32::from(source) * span / picks.bytes + lane);
        Some(self.across(name, span, 0, &[a, indices, b]))
    }

    /// Brings what is needed of both into one register, and then moves it to its place.
    fn in_two(&mut self, sources: [Reg; 2], picks: &Picks) -> Option<Reg> {
        let (words, count) = (picks.at(4)?, picks.span() / 4);
        let needed = |side: u8| {
            let own = words.defined().filter(|(_, pick)| pick.0 == side);
            own.fold(0u32, |set, (_, (_, lane))| set | 1 << lane)
        };
        let needed = [needed(0), needed(1)];
        let positions = needed.map(|set| (set | set >> 4) & 0xf);
        if positions.iter().all(|set| set.count_ones() <= 2) {
            let ends = positions.map(|set| [set.trailing_zeros(), set.ilog2()]);
            let near = |at: u32| {
                Some((at as u8 % 4 / 2, at - at % 4 + ends.as_flattened()[at as usize % 4]))
            };
            let together = self.in_one(sources, &Picks::new(4, (0..count).map(near)))?;
            let moved = words.map(|_, (source, lane)| {
                let is_second = lane % 4 != ends[usize::from(source)][0];
                Some((0, lane - lane % 4 + 2 * u32::from(source) + u32::from(is_second)))
            });
            return Some(self.permute(together, &moved));
        }
        if let Some(merged) = self.chunk_by_chunk(sources, &words) {
            return Some(merged);
        }
        (needed[0] & needed[1] == 0).then(|| {
            let sides = (0..count).map(|lane| Some(((needed[1] >> lane & 1) as u8, lane)));
            let together = self.blend_lanes(sources, &Picks::new(4, sides));
            self.permute(together, &words.map(|_, (_, lane)| Some((0, lane))))
        })
    }

    /// Where each half of the result is one instruction on the same chunk of both sources.
    fn chunk_by_chunk(&mut self, sources: [Reg; 2], words: &Picks) -> Option<Reg> {
        (words.lanes.len() == 8).then_some(())?;
        let mut half = |side: u8| {
            let lanes = &words.lanes[4 * usize::from(side)..][..4];
            let mut chunks = lanes.iter().flatten().map(|(_, lane)| lane / 4);
            let chunk = chunks.next().filter(|&first| chunks.all(|chunk| chunk == first))?;
            let everywhere = (0..8).map(|at| {
                lanes[at as usize % 4].map(|(source, lane)| (source, at - at % 4 + lane % 4))
            });
            Some((self.in_one(sources, &Picks::new(4, everywhere))?, Some((side, chunk))))
        };
        let (low, high) = (half(0)?, half(1)?);
        Some(self.shuffled([low.0, high.0], &Picks::new(16, [low.1, high.1].into_iter()).at(8)?))
    }
}
