//! An open routine gives what the static one of the same sizes gives, and takes sizes of 0.

use std::ptr;
use std::sync::Mutex;

use crate::testing::{Fenced, Random, product};
use crate::{
    Argsort, Call, Contraction, Epilogue, Key, Library, Operand, Pipeline, Pool, Prepacked,
    Routine, RunError, Target,
};

/// Calls `routines` in turn as open routines, each with its operands.
fn call_open(calls: &[(Routine, &[*mut u8])], callback: Call) -> Result<(), RunError> {
    let mut slots = Vec::new();
    let open = Vec::from_iter(calls.iter().map(|(routine, _)| {
        Routine::Open(Box::new(routine.map_numbers(&mut |number| {
            slots.push(number);
            slots.len() as i64 - 1
        })))
    }));
    assert!(open.iter().zip(calls).all(|(open, (given, _))| open.resolved(&slots) == *given));
    let (library, pool) = (Library::new(&open, Target::host()).unwrap(), Pool::new(2));
    let stop = false.into();
    let mut routines = library.start(&pool, None, &stop)?;
    calls.iter().enumerate().try_for_each(|(index, (_, operands))| {
        // SAFETY: each test passes operands of the sizes that it describes.
        unsafe { routines.call(index, &Call { operands: operands.as_ptr(), ..callback }, &slots) }
    })
}

const NO_CALLBACK: Call =
    Call { operands: ptr::null(), callback: ptr::null(), callback_table: ptr::null() };

fn matrices([batch, rows, columns, depth]: [usize; 4]) -> Contraction {
    product([batch, rows, depth, columns], Epilogue::None)
}

/// Small whole numbers, whose sums are exact in any order.
fn numbers(count: usize, random: &mut Random) -> Fenced<f32> {
    Fenced::new(&Vec::from_iter((0..count).map(|_| random.below(7) as f32 - 3.0)), true)
}

fn multiply([batch, rows, columns, depth]: [usize; 4], lhs: &[f32], rhs: &[f32]) -> Vec<f32> {
    Vec::from_iter((0..batch * rows * columns).map(|at| {
        let (row, column) = (at / columns, at % columns);
        let term = |k| lhs[row * depth + k] * rhs[(row / rows * depth + k) * columns + column];
        (0..depth).map(term).sum::<f32>()
    }))
}

fn all_sizes() -> impl Iterator<Item = [usize; 4]> {
    (0..81).map(|code| [1, 3, 9, 27].map(|digit| [0, 1, 19][code / digit % 3]))
}

/// Adds one to a tile of `f32`, and its elements to the sum that the table points at.
unsafe extern "C" fn increment(
    table: *const *mut u8,
    row_begin: i64,
    row_end: i64,
    column_begin: i64,
    column_end: i64,
    tile: *mut u8,
    stride: i64,
    _: *const *mut u8,
) {
    for row in 0..row_end - row_begin {
        for column in 0..column_end - column_begin {
            // SAFETY: the element is in the tile, and the table holds a lock on a sum.
            unsafe {
                let element = &mut *tile.cast::<f32>().offset((row * stride + column) as isize);
                *element += 1.0;
                *(*(*table).cast::<Mutex<f32>>()).lock().unwrap() += *element;
            }
        }
    }
}

/// Gives `work` the callback [`increment`], and returns the sum of what that has made.
fn incremented(work: impl FnOnce(Call)) -> f32 {
    let sum = Mutex::new(0.0f32);
    let table = [ptr::from_ref(&sum).cast_mut().cast()];
    work(Call { callback: increment as _, callback_table: table.as_ptr(), ..NO_CALLBACK });
    sum.into_inner().unwrap()
}

#[test]
fn products_take_any_sizes() {
    let mut random = Random::new(1);
    for sizes @ [batch, rows, columns, depth] in all_sizes() {
        let [lhs, rhs] = [rows, columns].map(|side| numbers(batch * side * depth, &mut random));
        let expected = multiply(sizes, &lhs.to_vec(), &rhs.to_vec());
        let [plain, packed] = [(); 2].map(|()| Fenced::new(&vec![f32::NAN; expected.len()], true));
        let prepacked = Prepacked {
            contraction: matrices(sizes),
            operand: Operand::Rhs,
            storage: Default::default(),
        };
        let panels = Fenced::new(&vec![f32::NAN; prepacked.elements()], false);
        let tiles = Contraction { epilogue: Epilogue::Tiles, ..matrices(sizes) };
        let calls = [
            (Routine::Contract(matrices(sizes)), &[lhs.start, rhs.start, plain.start][..]),
            (Routine::Pack(prepacked.clone()), &[rhs.start, panels.start]),
            (Routine::ContractPacked(prepacked), &[lhs.start, panels.start, packed.start]),
            (Routine::Contract(tiles), &[lhs.start, rhs.start]),
        ];
        let sum = incremented(|callback| call_open(&calls, callback).unwrap());
        assert_eq!([plain.to_vec(), packed.to_vec()], [&expected[..]; 2], "{sizes:?}");
        assert_eq!(sum, expected.iter().map(|sum| sum + 1.0).sum::<f32>(), "{sizes:?}");
    }
}

#[test]
fn pipelines_take_any_sizes() {
    let mut random = Random::new(2);
    for sizes @ [batch, rows, between, depth] in all_sizes() {
        let later = [batch, rows, 5, between];
        let [queries, keys, values] = [rows * depth, depth * between, between * 5]
            .map(|count| numbers(batch * count, &mut random));
        let mut scores = multiply(sizes, &queries.to_vec(), &keys.to_vec());
        scores.iter_mut().for_each(|score| *score += 1.0);
        let expected = multiply(later, &scores, &values.to_vec());
        let out = Fenced::new(&vec![f32::NAN; expected.len()], true);
        let pipeline = Pipeline { first: matrices(sizes), second: matrices(later), spare_bytes: 0 };
        let operands = [queries.start, keys.start, values.start, out.start];
        incremented(|callback| {
            call_open(&[(Routine::Pipeline(pipeline), &operands)], callback).unwrap();
        });
        assert_eq!(out.to_vec(), expected, "{sizes:?}");
    }
}

#[test]
fn a_plan_follows_the_sizes_and_bad_ones_are_an_error() {
    let sort = Routine::Argsort(Argsort { rows: 0, length: 1, keep: 2, key: Key::U32 });
    let library = Library::new(&[Routine::Open(Box::new(sort))], Target::host()).unwrap();
    let pool = Pool::new(1);
    let stop = false.into();
    let mut routines = library.start(&pool, None, &stop).unwrap();
    let mut sorted = |length: usize, keep: usize| {
        let keys = Fenced::new(&Vec::from_iter((0..length as u32).rev()), true);
        let out = Fenced::new(&vec![-1i32; keep], true);
        let operands = [keys.start, out.start];
        let call = Call { operands: operands.as_ptr(), ..NO_CALLBACK };
        // SAFETY: the operands have these sizes.
        unsafe { routines.call(0, &call, &[1, length as i64, keep as i64]) }.map(|()| out.to_vec())
    };
    for length in [3, 0, 5000, 3, 1, 2, 7, 9, 5000] {
        let expected = Vec::from_iter((0..length as i32).rev());
        assert_eq!(sorted(length, length).unwrap(), expected);
    }
    assert!(sorted(2, 3).unwrap_err().to_string().contains("keeps more keys than a row has"));
}
