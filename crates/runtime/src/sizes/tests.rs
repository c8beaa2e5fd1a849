//! Runs whose entry is written here, in Rust.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Operation::*;
use super::*;
use crate::run::{run, section};
use crate::{Caller, Context, Library, Pool, RunError, Target};

/// One input `x`, and one output of bytes.
#[derive(Default)]
struct Shapes {
    input: Vec<usize>,
    output: Vec<usize>,
    data: Vec<u8>,
}

impl Caller for Shapes {
    fn count(&self) -> usize {
        2
    }

    fn outputs(&self) -> Range<usize> {
        1..2
    }

    fn list(&mut self, mut put: impl FnMut(usize, *mut [u8])) {
        (0..2).for_each(|number| put(number, ptr::from_mut::<[u8]>(&mut [])));
    }

    fn input(&self, _: usize) -> Option<(&str, &[usize])> {
        Some(("x", &self.input))
    }

    fn allocate(&mut self, _: usize, shape: &[usize]) -> Result<*mut [u8], RunError> {
        (self.output, self.data) = (shape.into(), vec![0; shape.iter().product()]);
        Ok(&raw mut self.data[..])
    }
}

/// Slot 0 is the length of `x`, and slot 1 a count from data. The output is `[1 * 0]`, and so is
/// the second of two places.
fn counting() -> Sizes {
    let symbol = |name: &str, slot, origin| Symbol { name: name.into(), slot, origin };
    let message = "{0} are more than {1}".into();
    let (relation, symbols) = (Relation::AtMost, vec![1, 0]);
    Sizes {
        slots: 3,
        symbols: vec![
            symbol("n", 0, Origin::Input { input: 0, axis: 0 }),
            symbol("count", 1, Origin::Data { what: "the count".into() }),
        ],
        pointers: 2,
        sections: vec![
            Section::default(),
            Section {
                measured: vec![1],
                steps: vec![Step { slot: 2, operation: Multiply(0, 1) }],
                checks: vec![SizeCheck { relation, left: 1, right: 0, message, symbols }],
                memory: 3,
                places: vec![Place { pointer: 0, bytes: 1 }, Place { pointer: 1, bytes: 2 }],
                appends: false,
                outputs: vec![0],
            },
        ],
        outputs: vec![vec![2]],
    }
}

fn run_on(
    sizes: &Sizes,
    length: usize,
    stop: &AtomicBool,
    entry: impl FnOnce(&Context, *const *mut u8),
) -> Result<Shapes, String> {
    sizes.validate()?;
    let library = Library::new(&[], Target::host()).unwrap();
    let mut caller = Shapes { input: vec![length], ..Shapes::default() };
    let outcome =
        run((&library, sizes, 0), crate::Setting::new(&Pool::new(1), stop), &mut caller, entry);
    outcome.map(|()| caller).map_err(|error| error.to_string())
}

/// Enters the second section of [`counting`] with each count, and fills all that it gives.
fn count(length: usize, counts: &[i64]) -> Result<Shapes, String> {
    run_on(&counting(), length, &AtomicBool::new(false), |context, table| {
        for &count in counts {
            // SAFETY: the table is [arena, x, output, slots, place, place], and a section that has
            // been entered has given them these sizes.
            unsafe {
                let slots = table.add(3).read().cast::<i64>();
                slots.add(1).write(count);
                if section(context, 1) != 0 {
                    return;
                }
                let ([output, first, second], all) =
                    ([2, 4, 5].map(|at| table.add(at).read()), slots.add(2).read() as usize);
                assert!([first, second].iter().all(|at| !at.is_null() && at.addr() % 64 == 0));
                second.write_bytes(7, all);
                first.write_bytes(9, count as usize);
                output.copy_from_nonoverlapping(second, all);
            }
        }
    })
}

#[test]
fn a_section_sizes_places_and_outputs_each_time() {
    for (length, counts) in [(5, &[3][..]), (0, &[0]), (900, &[1, 900, 0, 70])] {
        let Shapes { output, data, .. } = count(length, counts).unwrap();
        let expected = length * counts[counts.len() - 1] as usize;
        assert_eq!((output, data), (vec![expected], vec![7; expected]));
    }
}

#[test]
fn bad_sizes_are_errors_that_name_their_cause() {
    let failure = |length, counts: &[i64]| count(length, counts).err().unwrap();
    assert_eq!(
        failure(2, &[3]),
        "3 are more than 2, where the count is 3 and dimension 0 (`n`) of input `x` is 2"
    );
    assert_eq!(failure(2, &[-1]), "the count is -1, a size that is negative");
    assert!(failure(2, &[1 << 49]).ends_with("a size that would not fit in memory"));
    assert!(failure(1 << 40, &[1 << 40]).contains("would not fit in memory"));
    assert!(failure(1 << 30, &[1 << 30]).starts_with("cannot allocate 11529215"));
    assert_eq!(failure(2, &[]), "the program never sized output 0");
    let short = Sizes { slots: 2, ..counting() };
    let refusal = run_on(&short, 0, &AtomicBool::new(false), |_, _| ()).err();
    assert_eq!(refusal.unwrap(), "a slot is out of range");
}

#[test]
fn steps_compute_what_they_say() {
    let cases = [
        (Add(0, 1), [5, -7], -2),
        (Quotient(0, 1), [7, 2], 3),
        (Quotient(0, 1), [-7, 2], -4),
        (Quotient(0, 1), [7, -2], -4),
        (Quotient(0, 1), [-8, 2], -4),
        (Quotient(0, 1), [7, 0], 0),
        (Least(0, 1), [3, -1], -1),
        (Greatest(0, 1), [3, -1], 3),
        (Broadcast(0, 1), [1, 0], 0),
        (Broadcast(0, 1), [4, 1], 4),
    ];
    for (operation, [left, right], expected) in cases {
        let steps = (0..).zip([Constant(left), Constant(right), operation]);
        let steps = steps.map(|(slot, operation)| Step { slot, operation }).collect();
        let sections = vec![Section { steps, ..Section::default() }];
        let (sizes, mut found) = (Sizes { slots: 3, sections, ..Sizes::default() }, None);
        // SAFETY: the table is [arena, x, output, slots].
        let entry = |_: &Context, table: *const *mut u8| unsafe {
            found = Some(table.add(3).read().cast::<i64>().add(2).read());
        };
        run_on(&sizes, 0, &AtomicBool::new(false), entry).unwrap();
        assert_eq!(found, Some(expected), "{operation:?} of {left} and {right}");
    }
}

#[test]
fn the_context_starts_with_the_byte_that_stops_a_run() {
    let stop = AtomicBool::new(false);
    let outcome = run_on(&counting(), 1, &stop, |context, _| {
        // SAFETY: this is what generated code reads.
        let byte = || unsafe { ptr::from_ref(context).cast::<*const u8>().read().read_volatile() };
        assert_eq!((byte(), section(context, 1)), (0, 0));
        stop.store(true, Relaxed);
        assert_eq!((byte(), section(context, 1)), (1, 1));
    });
    assert_eq!(outcome.err().unwrap(), "the run was interrupted");
}
