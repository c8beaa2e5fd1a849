//! Every set of kernels against the sums that define the transform.

use std::ptr;

use crate::processor::Processor;
use crate::testing::{Fenced, Random};
use crate::{Call, Element, Fourier, Library, Pool, Routine, Signal};

/// Each result, from each operand.
fn expected(fourier: &Fourier, inputs: &[Vec<f64>]) -> Vec<Vec<f64>> {
    if fourier.signal == Signal::FromRealToPairs {
        let parts = expected(&Fourier { signal: Signal::FromReal, ..*fourier }, inputs);
        let rows = parts[0].chunks(fourier.inner).zip(parts[1].chunks(fourier.inner));
        return vec![rows.flat_map(|(re, im)| [re, im].concat()).collect()];
    }
    let (&Fourier { outer, length: n, inner, .. }, [read, written]) =
        (fourier, fourier.stored_lengths());
    let roots =
        Vec::from_iter((0..n).map(|k| (-std::f64::consts::TAU * k as f64 / n as f64).sin_cos()));
    let mut sums = vec![[0.0; 2]; outer * written * inner];
    for (at, sum) in sums.iter_mut().enumerate() {
        let (before, k, after) = (at / inner / written, at / inner % written, at % inner);
        for j in 0..n {
            let from = (before * read + if j < read { j } else { n - j }) * inner + after;
            let (re, im) = (inputs[0][from], inputs.get(1).map_or(0.0, |im| im[from]));
            // The real part of the inverse is that of the conjugate's transform.
            let im = if fourier.signal == Signal::ToReal && j < read { -im } else { im };
            let (sin, cos) = roots[j * k % n];
            sum[0] += re * cos - im * sin;
            sum[1] += re * sin + im * cos;
        }
    }
    let parts = if fourier.signal == Signal::ToReal { 1 } else { 2 };
    (0..parts).map(|part| sums.iter().map(|sum| sum[part]).collect()).collect()
}

fn check<T: Copy + Into<f64>>(
    fourier: Fourier,
    round: fn(f64) -> T,
    epsilon: f64,
    random: &mut Random,
) {
    let count = fourier.outer * fourier.stored_lengths()[0] * fourier.inner;
    let mut part = || Vec::from_iter((0..count).map(|_| random.below(2001) as f64 / 1024.0 - 1.0));
    let inputs = Vec::from_iter(
        (0..1 + usize::from(matches!(fourier.signal, Signal::Complex | Signal::ToReal)))
            .map(|_| part()),
    );
    let expected = expected(&fourier, &inputs);
    for (name, processor) in Processor::under_test() {
        let library = Library::for_processor(&[Routine::Fourier(fourier)], processor).unwrap();
        let [alone, shared] = [1, 3].map(|threads| {
            let unwritten = expected.iter().map(|sums| vec![f64::NAN; sums.len()]);
            let buffers = Vec::from_iter(inputs.iter().cloned().chain(unwritten).map(|values| {
                Fenced::new(&Vec::from_iter(values.into_iter().map(round)), threads == 1)
            }));
            let operands = Vec::from_iter(buffers.iter().map(|buffer| buffer.start));
            let (callback, callback_table) = (ptr::null(), ptr::null());
            let call = Call { operands: operands.as_ptr(), callback, callback_table };
            // SAFETY: the buffers are those that the routine describes.
            unsafe { library.call(&Pool::shared(threads), 0, &call) }.unwrap();
            Vec::from_iter(buffers[inputs.len()..].iter().flat_map(Fenced::to_vec).map(T::into))
        });
        assert_eq!(alone, shared, "{name}: {fourier:?}");
        let bound = 16.0 * epsilon * (fourier.length as f64).sqrt();
        for (found, wanted) in alone.iter().zip(expected.concat()) {
            assert!(
                (found - wanted).abs() <= bound,
                "{name}: {fourier:?}: {found} is not {wanted}"
            );
        }
    }
}

#[test]
fn transforms_are_their_defining_sums() {
    let mut random = Random::new(1);
    for _ in 0..300 {
        let length = random.pick(&[1, 2, 3, 4, 5, 7, 8, 16, 18, 30, 61, 64, 77, 100, 128, 270]);
        let (outer, inner) =
            (random.pick(&[1, 2, 9, 37]), random.pick(&[1, 1, 1, 2, 3, 8, 17, 35]));
        let outer = if length * inner > 500 { outer.min(2) } else { outer };
        let signal = random.pick(&[
            Signal::Complex,
            Signal::FromReal,
            Signal::FromRealToPairs,
            Signal::ToReal,
        ]);
        let fourier = Fourier { element: Element::F32, signal, outer, length, inner };
        match random.below(2) {
            0 => check(fourier, |x| x as f32, f32::EPSILON.into(), &mut random),
            _ => check(
                Fourier { element: Element::F64, ..fourier },
                |x| x,
                4.0 * f64::EPSILON,
                &mut random,
            ),
        }
    }
}

#[test]
fn a_length_with_a_large_factor_is_refused() {
    let fourier =
        Fourier { element: Element::F32, signal: Signal::Complex, outer: 1, length: 134, inner: 1 };
    let refusal = Library::new(&[Routine::Fourier(fourier)], crate::Target::host()).err().unwrap();
    assert!(refusal.to_string().contains("it cannot transform signals of that length"));
}
