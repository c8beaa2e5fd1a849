//! Writes a panel from a matrix that lies in memory in any order, and at any address.

use std::array;

use super::PanelLayout;
use crate::kernels::panels::MARKED_TOGETHER;
use crate::memory::CACHE_LINE;
use crate::{Blocks, Storage};

const WIDTH: usize = 16;

/// The element at a depth and a column is the one at the sum of their offsets in `data`.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub data: &'a [u8],
    /// Of an element. Of several in a byte, the lowest comes first.
    pub bits: u32,
    pub depth: &'a [isize],
    pub columns: &'a [isize],
    /// The bits to invert in each integer, which turns a signed one into an unsigned or back.
    pub flip: u8,
}

/// The scales, and the zero points, of a panel's columns at the first step of a block.
pub type Entries<'a> = &'a dyn Fn(usize) -> [[f32; WIDTH]; 2];

impl PanelLayout {
    /// Fills a panel with the columns of `matrix`. Only blocks ask for `entries`.
    pub fn write(&self, matrix: Matrix<'_>, entries: Entries<'_>, panel: &mut [u8]) {
        // Spare columns repeat the last.
        let lanes: [isize; WIDTH] =
            array::from_fn(|lane| matrix.columns[lane.min(matrix.columns.len() - 1)]);
        match self.storage {
            Storage::Blocks(blocks) => {
                let parts = panel.chunks_mut(self.bytes_before(blocks.length));
                for (part, first) in parts.zip((0..self.depth).step_by(blocks.length)) {
                    let depth = &matrix.depth[first..self.depth.min(first + blocks.length)];
                    write_block(blocks, Matrix { depth, ..matrix }, &lanes, entries(first), part);
                }
            }
            _ if self.has_marks() => {
                let (body, marks) = panel.split_at_mut(self.bytes_before(self.steps()));
                body.fill(0);
                write_words(matrix, &lanes, body.as_chunks_mut().0);
                marks.fill(0);
                for (number, pair) in body.as_chunks().0.iter().enumerate() {
                    let (words, bit) = (
                        number / MARKED_TOGETHER * size_of::<[u64; 2]>(),
                        number % MARKED_TOGETHER,
                    );
                    for (word, is_marked) in may_saturate(pair).into_iter().enumerate() {
                        marks[words + word * size_of::<u64>() + bit / 8] |=
                            u8::from(is_marked) << (bit % 8);
                    }
                }
            }
            _ => match matrix.bits {
                16 => write_elements::<2>(matrix, &lanes, panel),
                32 => write_elements::<4>(matrix, &lanes, panel),
                _ => write_elements::<8>(matrix, &lanes[..self.width()], panel),
            },
        }
    }

    /// The sum of each column of a panel of plain bytes.
    pub fn column_sums(&self, panel: &[u8]) -> [i32; WIDTH] {
        /// So many pairs of bytes fit 16 bits.
        const LINES: usize = 128;
        let mut sums = [0i32; WIDTH];
        for lines in
            panel[..self.bytes_before(self.steps())].as_chunks::<CACHE_LINE>().0.chunks(LINES)
        {
            let mut shorts = [0i16; 2 * WIDTH];
            for line in lines {
                for (sum, &short) in shorts.iter_mut().zip(line.as_chunks().0) {
                    *sum +=
                        (i16::from_le_bytes(short) << 8 >> 8) + (i16::from_le_bytes(short) >> 8);
                }
            }
            for (sum, &[low, high]) in sums.iter_mut().zip(shorts.as_chunks().0) {
                *sum = sum.wrapping_add(i32::from(low) + i32::from(high));
            }
        }
        sums
    }
}

fn is_run(offsets: &[isize]) -> bool {
    offsets.windows(2).all(|pair| pair[1] == pair[0] + 1)
}

fn write_elements<const SIZE: usize>(matrix: Matrix<'_>, lanes: &[isize], panel: &mut [u8]) {
    let (source, is_run) = (matrix.data.as_chunks::<SIZE>().0, is_run(lanes));
    for (line, &step) in panel.as_chunks_mut().0.chunks_exact_mut(lanes.len()).zip(matrix.depth) {
        match is_run {
            true => line.copy_from_slice(&source[(step + lanes[0]) as usize..][..lanes.len()]),
            false => line
                .iter_mut()
                .zip(lanes)
                .for_each(|(to, lane)| *to = source[(step + lane) as usize]),
        }
    }
}

fn write_block(
    blocks: Blocks,
    matrix: Matrix<'_>,
    lanes: &[isize; WIDTH],
    [scales, zeros]: [[f32; WIDTH]; 2],
    block: &mut [u8],
) {
    let (header, body) = block.split_at_mut(blocks.layout().header_bytes);
    let (first, second) = header.as_chunks_mut().0.split_at_mut(WIDTH);
    first.iter_mut().zip(scales).for_each(|(to, scale)| *to = scale.to_le_bytes());
    second.iter_mut().zip(zeros).for_each(|(to, zero)| *to = (-zero).to_le_bytes());
    if blocks.bits == 8 {
        return write_words(matrix, lanes, body.as_chunks_mut().0);
    }
    let flip = u32::from_ne_bytes([matrix.flip * 0x11; 4]);
    let has_bytes = matrix.bits == 4
        && is_run(matrix.depth)
        && lanes.iter().all(|lane| (lane + matrix.depth[0]) % 2 == 0);
    for (line, steps) in body.as_chunks_mut::<CACHE_LINE>().0.iter_mut().zip(matrix.depth.chunks(8))
    {
        let mut words = [0; WIDTH];
        for (word, lane) in words.iter_mut().zip(lanes) {
            *word = match has_bytes {
                true => u32::from_le_bytes(matrix.run((lane + steps[0]) >> 1)),
                false => steps
                    .iter()
                    .rfold(0, |word, step| word << 4 | u32::from(matrix.at(lane + step) & 15)),
            };
        }
        for (to, nibbles) in line.as_chunks_mut().0.iter_mut().zip(words) {
            *to = ((spread(nibbles & 0xffff) | spread(nibbles >> 16) << 4) ^ flip).to_le_bytes();
        }
    }
}

/// Four nibbles, each in a byte of its own.
#[inline]
fn spread(nibbles: u32) -> u32 {
    let bytes = (nibbles | nibbles << 8) & 0x00ff_00ff;
    (bytes | bytes << 4) & 0x0f0f_0f0f
}

/// Writes four steps of each column to each line. Steps beyond the depth are left as they are.
fn write_words(matrix: Matrix<'_>, lanes: &[isize; WIDTH], lines: &mut [[u8; CACHE_LINE]]) {
    let (has_rows, flip) =
        (matrix.bits == 8 && is_run(lanes), u32::from_le_bytes([matrix.flip; 4]));
    for (line, steps) in lines.iter_mut().zip(matrix.depth.chunks(4)) {
        let words = line.as_chunks_mut::<4>().0;
        if has_rows && let Ok(steps) = <[isize; 4]>::try_from(steps) {
            let row = |step: usize| matrix.run::<WIDTH>(steps[step] + lanes[0]);
            let rows = [row(0), row(1), row(2), row(3)];
            for (lane, word) in words.iter_mut().enumerate() {
                let bytes = [rows[0][lane], rows[1][lane], rows[2][lane], rows[3][lane]];
                *word = (u32::from_le_bytes(bytes) ^ flip).to_le_bytes();
            }
        } else if matrix.bits == 8 && steps.len() == 4 && is_run(steps) {
            for (word, lane) in words.iter_mut().zip(lanes) {
                *word = (u32::from_le_bytes(matrix.run(steps[0] + lane)) ^ flip).to_le_bytes();
            }
        } else {
            for (byte, step) in steps.iter().enumerate() {
                for (word, lane) in words.iter_mut().zip(lanes) {
                    word[byte] = matrix.at(lane + step) ^ matrix.flip;
                }
            }
        }
    }
}

impl Matrix<'_> {
    #[inline]
    fn at(&self, offset: isize) -> u8 {
        match self.bits {
            8 => self.data[offset as usize],
            bits => {
                let bit = offset as usize * bits as usize;
                self.data[bit / 8] >> (bit % 8) & ((1 << bits) - 1)
            }
        }
    }

    #[inline]
    fn run<const LENGTH: usize>(&self, offset: isize) -> [u8; LENGTH] {
        self.data[offset as usize..][..LENGTH].try_into().expect("it has that length")
    }
}

/// Whether some bytes would overflow a sum of 16 bits over both lines, and over either. Such a sum
/// takes two neighbouring weights from a line, and is furthest from zero when
/// those of one sign meet 255 and the others 0.
fn may_saturate(pair: &[u8; 2 * CACHE_LINE]) -> [bool; 2] {
    const MOST: i16 = i16::MAX / 255;
    let (mut above, mut below) = ([0i16; CACHE_LINE], [0i16; CACHE_LINE]);
    for (at, &short) in pair.as_chunks().0.iter().enumerate() {
        let (low, high) = (i16::from_le_bytes(short) << 8 >> 8, i16::from_le_bytes(short) >> 8);
        above[at] = low.max(0) + high.max(0);
        below[at] = above[at] - low - high;
    }
    // A sign bit stays set once a sum has exceeded the limit.
    let (mut one, mut two) = (0, 0);
    for at in 0..CACHE_LINE / 2 {
        let next = at + CACHE_LINE / 2;
        one |=
            (MOST - above[at]) | (MOST - below[at]) | (MOST - above[next]) | (MOST - below[next]);
        two |= (MOST - above[at] - above[next]) | (MOST - below[at] - below[next]);
    }
    [two < 0, one < 0]
}
