//! A result depends neither on the threads nor, beyond rounding, on the batch around a matrix.

use bytemuck::{cast_slice, cast_slice_mut};
use downhaul_linalg::{Element, Shape, Site};
use downhaul_runtime::Pool;

/// A routine on `f64`, its attributes, and its operands and results: `M` for a square matrix, `V`
/// for a vector, `P` for pivots and `I` for `info`.
type Routine = (&'static str, &'static [(&'static str, char)], &'static str, &'static str);

const ROUTINES: [Routine; 7] = [
    ("potrf", &[("uplo", 'L')], "M", "MI"),
    ("potrf", &[("uplo", 'U')], "M", "MI"),
    ("getrf", &[], "M", "MPI"),
    ("geqrf", &[], "M", "MV"),
    ("trsm", &[("side", 'R'), ("uplo", 'U'), ("trans_x", 'T'), ("diag", 'N')], "MM", "M"),
    ("syevd", &[("mode", 'V'), ("uplo", 'L')], "M", "MVI"),
    ("gesdd", &[("mode", 'S')], "M", "MVMMI"),
];

/// Matrices that have a large diagonal, and differ from each other.
fn matrices(batch: usize, n: usize) -> Vec<f64> {
    let diagonal =
        |at: usize| if (at % (n * n)).is_multiple_of(n + 1) { 2.0 * n as f64 } else { 0.0 };
    (0..batch * n * n).map(|at| (at as f64).powf(1.5).sin() + diagonal(at)).collect()
}

fn call(
    (name, attributes, operands, results): Routine,
    a: &[f64],
    n: usize,
    threads: usize,
) -> Vec<Vec<f64>> {
    let sizes = [a.len() / (n * n), n, n];
    let shape = |letter| {
        let (element, layout): (_, &[usize]) = match letter {
            'M' => (Element::F64, &[1, 2, 0]),
            'V' => (Element::F64, &[1, 0]),
            'P' => (Element::I32, &[1, 0]),
            _ => (Element::I32, &[0]),
        };
        Shape { element, sizes: &sizes[..layout.len()], layout }
    };
    let [inputs, outputs] =
        [operands, results].map(|letters| Vec::from_iter(letters.chars().map(shape)));
    let attribute = |name: &str| Some(attributes.iter().find(|own| own.0 == name)?.1 as i64);
    let target = format!("lapack_d{name}_ffi");
    let (_, planner) = downhaul_linalg::targets().find(|entry| entry.0 == target).unwrap();
    let plan =
        planner(&Site { operands: &inputs, results: &outputs, attribute: &attribute }).unwrap();
    let count = |shape: &Shape<'_>| shape.sizes.iter().product::<usize>();
    let mut found = Vec::from_iter(outputs.iter().map(|shape| vec![f64::NAN; count(shape)]));
    let bytes =
        |shape: &Shape<'_>| count(shape) * if shape.element == Element::I32 { 4 } else { 8 };
    let rooms = found
        .iter_mut()
        .zip(&outputs)
        .map(|(room, shape)| &mut cast_slice_mut(room)[..bytes(shape)]);
    plan.run(
        &vec![cast_slice(a); inputs.len()],
        &mut Vec::from_iter(rooms),
        &*Pool::shared(threads),
    );
    let numbers = |(room, shape): (Vec<f64>, &Shape<'_>)| match shape.element {
        Element::I32 => {
            cast_slice::<_, i32>(&room)[..room.len()].iter().map(|&x| x.into()).collect()
        }
        _ => room,
    };
    found.into_iter().zip(&outputs).map(numbers).collect()
}

#[test]
fn each_matrix_of_a_batch_gets_what_it_would_alone() {
    for routine in ROUTINES {
        for (batch, n) in [(3, 1), (9, 3), (1003, 4), (21, 16), (5, 17), (4, 40)] {
            let all = matrices(batch, n);
            let together = call(routine, &all, n, 3);
            for (item, a) in all.chunks(n * n).enumerate() {
                for (alone, together) in call(routine, a, n, 1).iter().zip(&together) {
                    let mut pairs = alone.iter().zip(&together[item * alone.len()..]);
                    assert!(
                        pairs.all(|(x, y)| (x - y).abs() < 1e-12),
                        "{routine:?}, {item} of {batch} of order {n}"
                    );
                }
            }
        }
    }
}

#[test]
fn threads_change_no_bit() {
    for routine in ROUTINES {
        for (batch, n) in [(5003, 4), (1, 601)] {
            let a = matrices(batch, n);
            assert!(call(routine, &a, n, 1) == call(routine, &a, n, 3), "{routine:?} of order {n}");
        }
    }
}
