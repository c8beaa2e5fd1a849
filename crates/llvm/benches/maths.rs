//! Measures the error and the speed of the inline elementary functions:
//! `cargo bench -p downhaul-llvm --bench maths -- [STRIDE [OP...]]`.
//!
//! A function of one f32 is tried on every `STRIDE`th float, so 1 is exhaustive. The others get
//! `2^28 / STRIDE` seeded samples.

#[path = "../tests/llvm/kernel.rs"]
mod kernel;

use std::time::Instant;

use downhaul_runtime::Isa;

use crate::kernel::{Comparison, EXPANSIONS, Kernel, Random, Real, is_binary};

const BATCH: usize = 2048;

fn main() {
    let mut arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let stride = arguments.next().map_or(101, |text| text.parse().expect("the stride is a number"));
    let chosen: Vec<String> = arguments.collect();
    println!(
        "| Function | ULPs | Bound | Worst at | ns | C library, ns |\n|---|---|---|---|---|---|"
    );
    for &(op, single, double) in EXPANSIONS {
        if chosen.is_empty() || chosen.iter().any(|name| name == op) {
            report::<f32>(op, single, stride);
            double.into_iter().for_each(|bound| report::<f64>(op, bound, stride));
        }
    }
}

fn report<T: Real>(op: &str, bound: f64, stride: usize) {
    let lanes = Isa::host().vector_bytes() / size_of::<T>();
    let (mut comparison, mut random) = (Comparison::<T>::new(op, lanes), Random(1));
    if size_of::<T>() == 4 && !is_binary(op) {
        for start in (0..1 << 32).step_by(BATCH * stride) {
            let x: Vec<T> = (start..).step_by(stride).take(BATCH).map(T::from_pattern).collect();
            comparison.add(&x, &x);
        }
    } else {
        for _ in 0..(1 << 28) / stride / BATCH {
            comparison.add(&random.reals(BATCH), &random.reals(BATCH));
        }
    }
    let (error, x, y) = comparison.worst;
    let place = if is_binary(op) { format!("{x:e}, {y:e}") } else { format!("{x:e}") };
    let [ours, library] =
        [(lanes, true), (1, false)].map(|(n, it)| time(&Kernel::<T>::new(op, n, it)));
    println!("| {op} {} | {error:.2} | {bound} | {place} | {ours:.2} | {library:.2} |", T::NAME);
}

/// Nanoseconds for each element, with everything in the first cache.
fn time<T: Real>(kernel: &Kernel<T>) -> f64 {
    let mut random = Random(2);
    let x: Vec<T> =
        (0..BATCH).map(|_| T::nearest((random.next() % 4000) as f64 / 1e3 + 0.01)).collect();
    let mut out = x.clone();
    let once = |_| {
        let start = Instant::now();
        kernel.run(&x, &x, &mut out);
        start.elapsed().as_secs_f64()
    };
    (0..2000).map(once).fold(f64::INFINITY, f64::min) * 1e9 / BATCH as f64
}
