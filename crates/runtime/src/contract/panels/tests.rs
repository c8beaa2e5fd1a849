//! Every kind of panel, on every set of kernels, against nested loops. The numbers are small
//! multiples of powers of two, so every sum is exact.

use std::ptr::null;

use super::Matrix;
use crate::kernels::ramp;
use crate::processor::Processor;
use crate::testing::{Fenced, Random, product};
use crate::{Blocks, Call, Element, Epilogue, Library, Operand, Pool, Prepacked, Routine, Storage};

/// Rows, depth and columns: each height of strip, ragged panels, and more than one pass and block.
fn shapes(unit: usize) -> impl Iterator<Item = [usize; 3]> {
    let short = (1..=7).map(move |rows| [rows, unit * (1 + rows % 3), [16, 71, 33, 64][rows % 4]]);
    short.chain([[1, 1120, 48], [13, 544, 19], [200, 2 * unit, 20], [2, unit, 300]])
}

fn describe(element: Element, storage: Storage, [rows, depth, columns]: [usize; 3]) -> Prepacked {
    let mut contraction = product([1, rows, depth, columns], Epilogue::None);
    (contraction.element, contraction.batch) = (element, Vec::new());
    Prepacked { contraction, operand: Operand::Rhs, storage }
}

/// The panels of a row-major matrix.
fn packed(
    product: &Prepacked,
    data: &[u8],
    bits: u32,
    entries: impl Fn(usize, usize) -> [f32; 2],
) -> Vec<u8> {
    let layout = product.layout();
    let (depth, columns) = (ramp(layout.depth, layout.columns as isize), ramp(layout.columns, 1));
    let mut panels = vec![0xaa; layout.bytes()];
    for (panel, columns) in
        panels.chunks_mut(layout.panel_bytes()).zip(columns.chunks(layout.width()))
    {
        let entries = |step| {
            [0, 1].map(|which| {
                std::array::from_fn(|lane| entries(step, columns[0] as usize + lane)[which])
            })
        };
        layout.write(Matrix { data, bits, depth: &depth, columns, flip: 0 }, &entries, panel);
    }
    panels
}

/// `term` gives the product for a row, a step and a column.
fn check(product: &Prepacked, inputs: &[&[u8]], term: impl Fn(usize, usize, usize) -> f64) {
    let (layout, rows) = (product.layout(), product.contraction.rows[0].size);
    let expected = Vec::from_iter((0..rows * layout.columns).map(|at| {
        let sum: f64 = (0..layout.depth)
            .map(|step| term(at / layout.columns, step, at % layout.columns))
            .sum();
        if layout.has_marks() { sum as i32 as u32 } else { (sum as f32 + 0.0).to_bits() }
    }));
    let inputs = Vec::from_iter(inputs.iter().map(|bytes| Fenced::new(bytes, true)));
    for (name, processor) in Processor::under_test() {
        let library =
            Library::for_processor(&[Routine::ContractPacked(product.clone())], processor).unwrap();
        for threads in [1, 3] {
            let out = Fenced::new(&vec![u32::MAX; expected.len()], true);
            let operands =
                Vec::from_iter(inputs.iter().map(|input| input.start).chain([out.start]));
            let call =
                Call { operands: operands.as_ptr(), callback: null(), callback_table: null() };
            // SAFETY: the operands are as large as the routine says.
            unsafe { library.call(&Pool::new(threads), 0, &call) }.unwrap();
            assert!(out.to_vec() == expected, "{name}, {threads} threads: {product:?}");
        }
    }
}

fn bytes(random: &mut Random, count: usize, mask: u8) -> Vec<u8> {
    (0..count).map(|_| random.below(256) as u8 & mask).collect()
}

fn floats(numbers: impl IntoIterator<Item = f32>) -> Vec<u8> {
    numbers.into_iter().flat_map(f32::to_le_bytes).collect()
}

#[test]
fn bytes_never_saturate() {
    let mut random = Random::new(1);
    // Beside rows of 255, each size of weight just fits, or just overflows, a way to add in 16 bits.
    let sizes: [&[i8]; 7] =
        [&[32], &[32, 32, 32, 33], &[-32, -33], &[64], &[64, 65], &[-128], &[127, -128, 3, -20, 0]];
    for (shape @ [rows, depth, columns], round) in
        shapes(4).flat_map(|shape| (0..sizes.len()).map(move |round| (shape, round)))
    {
        let element = if round == 6 && rows % 2 == 0 { Element::I8 } else { Element::U8 };
        let lhs =
            if round < 6 { vec![255; rows * depth] } else { bytes(&mut random, rows * depth, 255) };
        // Stretches of small weights lie between, so that one panel takes several ways.
        let weight =
            |at: usize| if at / columns / 8 % 3 == 1 { 1 } else { random.pick(sizes[round]) as u8 };
        let (weights, product) = (
            Vec::from_iter((0..depth * columns).map(weight)),
            describe(element, Storage::Plain, shape),
        );
        let panels = packed(&product, &weights, 8, |_, _| [0.0; 2]);
        let weight = |step: usize, column: usize| weights[step * columns + column] as i8;
        check(&product, &[&lhs, &panels], |row, step, column| {
            let left = lhs[row * depth + step];
            f64::from(weight(step, column))
                * if element == Element::U8 { f64::from(left) } else { f64::from(left as i8) }
        });
        let sum: i32 = (0..depth).map(|step| i32::from(weight(step, 5))).sum();
        assert_eq!(product.layout().column_sums(&panels)[5], sum);
    }
}

#[test]
fn blocks_by_floats_and_by_scaled_bytes() {
    let mut random = Random::new(2);
    for (shape @ [rows, depth, columns], bits) in
        shapes(Blocks::GROUP).flat_map(|shape| [(shape, 4), (shape, 8)])
    {
        let (mask, groups) = (u8::MAX >> (8 - bits), depth / Blocks::GROUP);
        let weights = bytes(&mut random, depth * columns, mask);
        for (element, lengths) in [(Element::F32, [8, 32, 256]), (Element::ScaledI8, [32, 64, 256])]
        {
            let (length, zero) = (random.pick(&lengths), random.pick(&[None, Some(mask / 2 + 1)]));
            let entries = |step: usize, column: usize| {
                let number = step / length + column;
                [[0.5, -1.0, 1.0][number % 3], zero.unwrap_or(number as u8 & mask).into()]
            };
            let product = describe(element, Storage::Blocks(Blocks { bits, length, zero }), shape);
            let panels = packed(&product, &weights, 8, entries);
            let lhs =
                Vec::from_iter((0..rows * depth).map(|_| random.pick(&[-128, -3, 0, 1, 2, 127i8])));
            let scale =
                |group: usize| if element == Element::F32 { 1.0 } else { [1.0, 2.0][group % 2] };
            let sums = floats(
                lhs.chunks(Blocks::GROUP)
                    .map(|group| group.iter().map(|&byte| f32::from(byte)).sum()),
            );
            let (as_bytes, scales) = (
                Vec::from_iter(lhs.iter().map(|&byte| byte as u8)),
                floats((0..rows * groups).map(scale)),
            );
            let as_floats = floats(lhs.iter().map(|&byte| byte.into()));
            let inputs: &[&[u8]] = if element == Element::F32 {
                &[&as_floats, &panels]
            } else {
                &[&as_bytes, &panels, &scales, &sums]
            };
            check(&product, inputs, |row, step, column| {
                let [own, zero] = entries(step, column);
                let left =
                    f32::from(lhs[row * depth + step]) * scale(row * groups + step / Blocks::GROUP);
                (left * (f32::from(weights[step * columns + column]) - zero) * own).into()
            });
        }
    }
}

#[test]
fn floats_of_16_bits() {
    let mut random = Random::new(3);
    let halves = [(0x3c00, 1.0), (0xc100, -2.5), (0, 0.0), (0x3400, 0.25)];
    let subnormal = [(0x0001, 2f64.powi(-24)), (0x8300, -3.0 * 2f64.powi(-16))];
    let brains = [(0x3f80, 1.0), (0xc020, -2.5), (0, 0.0)];
    for shape @ [rows, depth, columns] in shapes(3) {
        for (storage, choices) in
            [(Storage::F16, &halves[..]), (Storage::F16, &subnormal), (Storage::Bf16, &brains)]
        {
            let weights: Vec<(u16, f64)> =
                (0..depth * columns).map(|_| random.pick(choices)).collect();
            let (lhs, product) =
                (bytes(&mut random, rows * depth, 7), describe(Element::F32, storage, shape));
            let data = Vec::from_iter(weights.iter().flat_map(|(bits, _)| bits.to_le_bytes()));
            let inputs = [
                floats(lhs.iter().map(|&byte| byte.into())),
                packed(&product, &data, 16, |_, _| [0.0; 2]),
            ];
            check(&product, &[&inputs[0], &inputs[1]], |row, step, column| {
                f64::from(lhs[row * depth + step]) * weights[step * columns + column].1
            });
        }
    }
}

#[test]
fn panels_must_suit_their_rows() {
    let blocks = |bits, length| Storage::Blocks(Blocks { bits, length, zero: None });
    for (element, storage, depth) in [
        (Element::ScaledI8, Storage::Plain, 32),
        (Element::ScaledI8, blocks(4, 16), 32),
        (Element::F32, blocks(3, 32), 32),
        (Element::F32, blocks(4, 32), 36),
        (Element::F64, Storage::F16, 32),
        (Element::U8, Storage::Plain, 30),
    ] {
        let product = describe(element, storage, [2, depth, 16]);
        assert!(Routine::ContractPacked(product.clone()).validate().is_err(), "{product:?}");
    }
}
