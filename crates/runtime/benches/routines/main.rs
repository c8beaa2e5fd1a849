//! Times the library's routines on the kinds of shape that programs use.
//!
//! `cargo bench -p downhaul-runtime -- [--threads N] [--isa NAME] [--l1 KIB] [--l2 KIB] [WORD]...`
//! runs the cases whose group or name contains one of the words, blocked for those caches.
//! Weights rotate through more memory than any cache
//! holds, and are only 16-byte aligned, as they are in a mapped file.

#![allow(unsafe_code)]

mod cases;

use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{env, ptr};

use cases::Case;
use downhaul_runtime::{Call, Library, Pool, Target};

const ROTATED_BYTES: usize = 256 << 20;
const TIME_PER_CASE: Duration = Duration::from_millis(120);

fn main() {
    let (mut threads, mut target, mut words) =
        (Pool::default_threads(), Target::host(), Vec::new());
    let mut arguments = env::args().skip(1).filter(|argument| argument != "--bench");
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().expect("an option needs a value");
        match argument.as_str() {
            "--threads" => threads = value().parse().expect("a number of threads"),
            "--isa" => target.isa = value().parse().expect("an instruction set"),
            "--l1" => target.caches.l1 = value().parse::<i64>().expect("a size") << 10,
            "--l2" => target.caches.l2 = value().parse::<i64>().expect("a size") << 10,
            _ => words.push(argument),
        }
    }
    let is_wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let (pool, mut memory) = (Pool::new(threads), Memory::new());
    println!("{}, {threads} threads{:>47}{:>12}", target.isa, "least µs", "median µs");
    if is_wanted("pool") {
        let [least, median] = time(|_| pool.for_ranges(threads, 1, |range| _ = black_box(range)));
        println!("{:<50}{least:>12.2}{median:>12.2}", "pool: an empty job");
    }
    for case in cases::all().iter().filter(|case| is_wanted(&case.name)) {
        let [least, median] = memory.measure(case, &pool, target);
        print!("{:<50}{least:>12.2}{median:>12.2}", case.name);
        let bytes = case.operand_bytes.iter().sum::<usize>() as f64;
        if case.operations > 0 {
            print!("{:>9.1} GFLOP/s", case.operations as f64 / least / 1e3);
        }
        println!("{:>9.1} GB/s", bytes / least / 1e3);
    }
}

/// The least and the median time of `run`, in microseconds.
fn time(mut run: impl FnMut(usize)) -> [f64; 2] {
    let (mut samples, mut repeats, mut round) = (Vec::new(), 1, 0);
    let begun = Instant::now();
    while samples.len() < 5 || begun.elapsed() < TIME_PER_CASE {
        let start = Instant::now();
        (round..round + repeats).for_each(&mut run);
        round += repeats;
        match start.elapsed().as_secs_f64() * 1e6 {
            ..50.0 => (repeats, samples) = (2 * repeats, Vec::new()),
            micros => samples.push(micros / repeats as f64),
        }
    }
    samples.sort_by(f64::total_cmp);
    [samples[0], samples[samples.len() / 2]]
}

struct Memory {
    inputs: Vec<f32>,
    result: Vec<f32>,
}

impl Memory {
    fn new() -> Memory {
        let scrambled = |index: u32| {
            let mixed = index.wrapping_mul(0x9e37_79b9);
            ((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) as f32) / 2f32.powi(31) - 1.0
        };
        let inputs = (0..(2 * ROTATED_BYTES / 4) as u32).map(scrambled).collect();
        Memory { inputs, result: vec![1.0; 1 << 23] }
    }

    fn measure(&mut self, case: &Case, pool: &Pool, target: Target) -> [f64; 2] {
        extern "C" fn ignore(
            _: *const *mut u8,
            _: i64,
            _: i64,
            _: i64,
            _: i64,
            _: *mut u8,
            _: i64,
            _: *const *mut u8,
        ) {
        }
        let aligned =
            |start: *mut f32| start.cast::<u8>().map_addr(|address| address.next_multiple_of(64));
        let library =
            Library::new(std::slice::from_ref(&case.routine), target).expect("a valid case");
        let (result_bytes, input_bytes) = case.operand_bytes.split_last().expect("a result");
        assert!(result_bytes + 64 <= size_of_val(&self.result[..]));
        let (inputs, result) =
            (aligned(self.inputs.as_mut_ptr()), aligned(self.result.as_mut_ptr()));
        time(|round| {
            let (mut operands, mut used) = ([result; 4], 0);
            for (index, bytes) in
                input_bytes.iter().map(|bytes| bytes.next_multiple_of(64)).enumerate()
            {
                let cold = case.cold == Some(index);
                let turn = if cold { round % (ROTATED_BYTES / bytes) } else { 0 };
                let offset = if cold { ROTATED_BYTES - 48 + turn * bytes } else { used };
                operands[index] = inputs.wrapping_add(offset - if cold { 64 } else { 0 });
                used += if cold { 0 } else { bytes };
            }
            let call = Call {
                operands: operands.as_ptr(),
                callback: ignore as _,
                callback_table: ptr::null(),
            };
            // SAFETY: each operand has the bytes that its case states.
            unsafe { library.call(pool, 0, &call) }.expect("enough memory");
        })
    }
}
