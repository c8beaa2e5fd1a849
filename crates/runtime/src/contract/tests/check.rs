//! Runs a routine with every set of kernels and compares it with nested loops.
//!
//! Runs on different numbers of threads must agree to the bit. Operands lie hard against
//! inaccessible pages, and sometimes hold a NaN, which must reach exactly the right results.

use std::mem::replace;
use std::ptr::null;
use std::sync::Mutex;

use crate::processor::Processor;
use crate::routine::extent;
use crate::testing::{Fenced, Random};
use crate::{Axis, Call, Contraction, Element, Epilogue, Library, Pool, Routine};

/// Fills the elements of a result that its strides skip.
const UNTOUCHED: f64 = 12345.0;

pub fn check(routine: &Routine, pools: &[Pool], random: &mut Random) {
    let (first, second) = match routine {
        Routine::Contract(contraction) => (contraction, None),
        Routine::ContractPacked(prepacked) => (&prepacked.contraction, None),
        Routine::Pipeline(pipeline) => (&pipeline.first, Some(&pipeline.second)),
        _ => unreachable!(),
    };
    let (last, element) = (second.unwrap_or(first), first.element);
    let mut input = |contraction: &Contraction, side| {
        let (below, above) = contraction.reach(side);
        let mut values: Vec<f64> =
            (0..=below + above).map(|_| random.below(1 << 20) as f64 / 524288.0 - 1.0).collect();
        if random.below(6) == 0 {
            let at = random.below(values.len());
            values[at] = f64::NAN;
        }
        values
    };
    let mut inputs = vec![input(first, |axis| axis.lhs), input(first, |axis| axis.rhs)];
    inputs.extend(second.map(|second| input(second, |axis| axis.rhs)));

    let lhs =
        all_offsets([&first.batch, &first.rows, &first.depth], |axis| axis.lhs, first.lhs_offset);
    let mut expected =
        naive(first, &lhs.iter().map(|&at| inputs[0][at]).collect::<Vec<_>>(), &inputs[1]);
    let (delivered, mut terms) = (expected.len(), extent(&first.depth));
    if let Some(second) = second {
        let scores: Vec<_> =
            expected.iter().enumerate().map(|(i, &score)| rewrite(score, i)).collect();
        (expected, terms) = (naive(second, &scores, &inputs[2]), terms * extent(&second.depth));
    }
    let stores = second.is_some() || first.epilogue == Epilogue::None;
    let blank =
        vec![UNTOUCHED; if stores { last.reach(|axis| axis.out).1 as usize + 1 } else { 0 }];
    if stores {
        let places = all_offsets([&last.batch, &last.rows, &last.columns], |axis| axis.out, 0);
        let dense = replace(&mut expected, blank.clone());
        places.into_iter().zip(dense).for_each(|(at, value)| expected[at] = value);
    }
    let epsilon = if element == Element::F32 { f64::from(f32::EPSILON) } else { f64::EPSILON };
    // Each addition rounds a running sum, which is about as large as the result or as a term.
    let tolerance = |sum: f64| epsilon * terms as f64 * (4.0 + sum.abs().min(100.0) / 4.0);

    let touches_end = random.below(4) > 0;
    let inputs: Vec<_> = inputs.iter().map(|input| fenced(input, element, touches_end)).collect();
    for (name, processor) in Processor::under_test() {
        let prepacked =
            if let Routine::ContractPacked(packed) = routine { Some(packed) } else { None };
        let mut routines = vec![routine.clone()];
        routines.extend(prepacked.cloned().map(Routine::Pack));
        let library = Library::for_processor(&routines, processor).unwrap();
        let run = |pool| {
            let out = fenced(&blank, element, touches_end);
            let mut operands: Vec<_> =
                inputs.iter().chain([&out]).map(|buffer| buffer.start).collect();
            let _panels = prepacked.map(|product| {
                let panels = fenced(&vec![f64::NAN; product.elements()], element, touches_end);
                let ends =
                    [replace(&mut operands[product.operand as usize], panels.start), panels.start];
                let call =
                    Call { operands: ends.as_ptr(), callback: null(), callback_table: null() };
                // SAFETY: the panels have the room that the routine asks for.
                unsafe { library.call(pool, 1, &call) }.unwrap();
                panels
            });
            let receiver = Receiver {
                element,
                columns: extent(&first.columns),
                whole_rows: second.is_some() || first.epilogue == Epilogue::Rows,
                spare_bytes: if let Routine::Pipeline(pipeline) = routine {
                    pipeline.spare_bytes
                } else {
                    0
                },
                received: Mutex::new(vec![None; delivered]),
            };
            let callback_table = (&raw const receiver).cast();
            let call = Call { operands: operands.as_ptr(), callback: receive as _, callback_table };
            // SAFETY: the operands are as large as the routine's strides reach.
            unsafe { library.call(pool, 0, &call) }.unwrap();
            let received = receiver.received.into_inner().unwrap().into_iter().flatten();
            if stores { values(&out, element) } else { received.collect() }
        };
        let results: Vec<Vec<f64>> = pools.iter().map(run).collect();
        for result in &results {
            assert_eq!(result.len(), expected.len(), "{name} {routine:?}");
            for (at, (&found, &wanted)) in result.iter().zip(&expected).enumerate() {
                let close = (found - wanted).abs() <= tolerance(wanted) && found == results[0][at];
                let agrees = close || (found.is_nan() && wanted.is_nan());
                assert!(agrees, "{name}: {found} at {at}, not {wanted}, in {routine:?}");
            }
        }
    }
}

/// Like [`check`], exactly, for operands of pairs. `word` makes an element of either side.
pub fn check_pairs(dot: &Contraction, pools: &[Pool], mut word: impl FnMut(usize) -> u32) {
    let sides: [fn(&Axis) -> i64; 3] = [|axis| axis.lhs, |axis| axis.rhs, |axis| axis.out];
    let [lhs, rhs, blank] = [0, 1, 2].map(|side| {
        let (below, above) = dot.reach(sides[side]);
        Vec::from_iter((0..=below + above).map(|_| word(side % 2)))
    });
    let is_float = dot.element == Element::Bf16Pair;
    let half = |word: u32, shift: u32| match is_float {
        true => f64::from(f32::from_bits(word >> shift << 16)),
        false => f64::from((word >> shift) as i16),
    };
    let lhs_offsets = all_offsets([&dot.batch, &dot.rows, &dot.depth], sides[0], dot.lhs_offset);
    let [low, high] = [0, 16].map(|shift| {
        let lhs = Vec::from_iter(lhs_offsets.iter().map(|&at| half(lhs[at], shift)));
        naive(dot, &lhs, &Vec::from_iter(rhs.iter().map(|&word| half(word, shift))))
    });
    let mut expected = blank.clone();
    let places = all_offsets([&dot.batch, &dot.rows, &dot.columns], sides[2], 0);
    for (index, at) in places.into_iter().enumerate() {
        let sum = low[index] + high[index];
        expected[at] = if is_float { (sum as f32 + 0.0).to_bits() } else { sum as i64 as u32 };
    }
    for (name, processor) in Processor::under_test() {
        let library = Library::for_processor(&[Routine::Contract(dot.clone())], processor).unwrap();
        for pool in pools {
            let buffers = [&lhs, &rhs, &blank].map(|values| Fenced::new(values, true));
            let operands = buffers.each_ref().map(|buffer| buffer.start);
            let call =
                Call { operands: operands.as_ptr(), callback: null(), callback_table: null() };
            // SAFETY: the operands are as large as the contraction's strides reach.
            unsafe { library.call(pool, 0, &call) }.unwrap();
            assert!(buffers[2].to_vec() == expected, "{name}: {dot:?}");
        }
    }
}

fn offsets(axes: &[Axis], side: fn(&Axis) -> i64) -> Vec<i64> {
    let offset = |index: usize| {
        let place = |(rest, sum), axis: &Axis| {
            (rest / axis.size, sum + (rest % axis.size) as i64 * side(axis))
        };
        axes.iter().rev().fold((index, 0), place).1
    };
    (0..extent(axes)).map(offset).collect()
}

/// Every element's offset, row-major over the three lists.
pub fn all_offsets(lists: [&[Axis]; 3], side: fn(&Axis) -> i64, start: i64) -> Vec<usize> {
    offsets(&lists.concat(), side).into_iter().map(|offset| (start + offset) as usize).collect()
}

/// The product, row-major, of a row-major `lhs` and a strided `rhs`.
pub fn naive(dot: &Contraction, lhs: &[f64], rhs: &[f64]) -> Vec<f64> {
    let rhs_offsets =
        all_offsets([&dot.batch, &dot.columns, &dot.depth], |axis| axis.rhs, dot.rhs_offset);
    let rhs: Vec<f64> = rhs_offsets.into_iter().map(|offset| rhs[offset]).collect();
    let (rows, columns, depth) = (extent(&dot.rows), extent(&dot.columns), extent(&dot.depth));
    let mut product = Vec::new();
    for (number, row) in lhs.chunks(depth).enumerate() {
        for column in rhs[number / rows * columns * depth..].chunks(depth).take(columns) {
            product.push(row.iter().zip(column).map(|(a, b)| a * b).sum());
        }
    }
    product
}

/// What the callback does to element `index` of the row-major result.
fn rewrite(value: f64, index: usize) -> f64 {
    value * (index % 3) as f64 * 0.5
}

/// The state of the callback.
struct Receiver {
    element: Element,
    columns: usize,
    whole_rows: bool,
    spare_bytes: usize,
    received: Mutex<Vec<Option<f64>>>,
}

unsafe extern "C" fn receive(
    table: *const *mut u8,
    row_begin: i64,
    row_end: i64,
    begin: i64,
    end: i64,
    tile: *mut u8,
    stride: i64,
    spare: *const *mut u8,
) {
    // SAFETY: the table is a `Receiver`, and the tile holds the block.
    unsafe {
        let receiver = &*table.cast::<Receiver>();
        let columns = receiver.columns as i64;
        assert!(begin % 16 == 0 && (end % 16 == 0 || end == columns) && end <= columns);
        assert!(!receiver.whole_rows || (begin, end) == (0, columns));
        assert!(
            (*spare).is_null() == (receiver.spare_bytes == 0) && (*spare).addr().is_multiple_of(64)
        );
        // If the spare bytes were anything else's too, these NaNs would spoil a result.
        (0..receiver.spare_bytes).for_each(|at| *(*spare).add(at) = 0xff);
        let mut received = receiver.received.lock().unwrap();
        for (row, column) in
            (row_begin..row_end).flat_map(|row| (begin..end).map(move |column| (row, column)))
        {
            let at = ((row - row_begin) * stride + column - begin) as usize;
            let (single, double) =
                (tile.cast::<f32>().wrapping_add(at), tile.cast::<f64>().wrapping_add(at));
            let index = (row * columns + column) as usize;
            let value = if receiver.element == Element::F32 { f64::from(*single) } else { *double };
            assert!(received[index].replace(value).is_none(), "delivered twice");
            match receiver.element {
                Element::F32 => *single = rewrite(value, index) as f32,
                _ => *double = rewrite(value, index),
            }
        }
    }
}

fn fenced(values: &[f64], element: Element, touches_end: bool) -> Fenced<u8> {
    let bytes: Vec<u8> = match element {
        Element::F32 => values.iter().flat_map(|&value| (value as f32).to_ne_bytes()).collect(),
        _ => values.iter().flat_map(|value| value.to_ne_bytes()).collect(),
    };
    Fenced::new(&bytes, touches_end)
}

fn values(buffer: &Fenced<u8>, element: Element) -> Vec<f64> {
    let bytes = buffer.to_vec();
    match element {
        Element::F32 => {
            bytes.as_chunks().0.iter().map(|&chunk| f32::from_ne_bytes(chunk).into()).collect()
        }
        _ => bytes.as_chunks().0.iter().map(|&chunk| f64::from_ne_bytes(chunk)).collect(),
    }
}
