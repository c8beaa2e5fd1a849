//! Sums of values that are zero but for one piece, as the gradient of an unrolled loop has them.

use super::{Function, noise, wave};

const ROWS: usize = 96;
const WHOLE: &str = "tensor<96x128xf32>";

#[derive(Clone, Copy)]
enum Placed {
    /// From a row on, with this many rows of zeros between its own.
    Padded(usize, usize),
    /// At a row that the program reads, and clamps.
    Updated(f64),
    /// No piece: a whole tensor.
    Everywhere,
}

/// Pieces of three rows, added up in the tree that `cut` gives by dividing each run of terms.
fn sum(places: &[Placed], cut: fn(usize) -> usize) -> Function {
    let mut f = Function::default();
    f.text("%zero = stablehlo.constant dense<0.0> : tensor<f32>")
        .text("%first = stablehlo.constant dense<0> : tensor<i32>")
        .text(&format!(
            "%zeros = stablehlo.broadcast_in_dim %zero, dims = [] : (tensor<f32>) -> {WHOLE}"
        ));
    for (n, &place) in places.iter().enumerate() {
        // Magnitudes so far apart that any other order of a sum shows, and some negative zeros.
        let element = move |at: usize| match at % 8 {
            0 => -0.0,
            _ => wave(at + 999 * n) * 2f64.powi((noise(at + 777 * n) % 20) as i32),
        };
        match place {
            Placed::Padded(low, gap) => f.input(&format!("x{n}"), "3x128xf32", element).text(&format!(
                "%t{n} = stablehlo.pad %x{n}, %zero, low = [{low}, 0], high = [{}, 0], interior = [{gap}, 0]
                   : (tensor<3x128xf32>, tensor<f32>) -> {WHOLE}",
                ROWS - low - 3 - 2 * gap
            )),
            Placed::Updated(start) => f
                .input(&format!("x{n}"), "3x128xf32", element)
                .input(&format!("i{n}"), "i32", |_| start)
                .text(&format!(
                    "%t{n} = stablehlo.dynamic_update_slice %zeros, %x{n}, %i{n}, %first
                       : ({WHOLE}, tensor<3x128xf32>, tensor<i32>, tensor<i32>) -> {WHOLE}"
                )),
            Placed::Everywhere => f.input(&format!("t{n}"), "96x128xf32", element),
        };
    }
    let total = add(&mut f, 0, places.len(), cut);
    f.returns(&total, "96x128xf32");
    f
}

fn add(f: &mut Function, first: usize, count: usize, cut: fn(usize) -> usize) -> String {
    if count == 1 {
        return format!("%t{first}");
    }
    let (lhs, rhs) =
        (add(f, first, cut(count), cut), add(f, first + cut(count), count - cut(count), cut));
    f.text(&format!("%s{first}_{count} = stablehlo.add {lhs}, {rhs} : {WHOLE}"));
    format!("%s{first}_{count}")
}

#[test]
fn pieces_are_added_in_place_in_any_order_and_keep_every_bit() {
    const COUNT: usize = 8;
    let placings: [fn(usize) -> Placed; 6] = [
        |n| Placed::Padded(n * 5 % COUNT * 11, 0),
        |n| Placed::Padded(n * 5 % COUNT / 2, n % 2),
        |n| Placed::Padded(40 + n % 2, 0),
        |n| Placed::Updated([-7.0, 1.0, 0.0, 200.0, 92.0][n % 5]),
        |n| Placed::Updated([93.0, 200.0, 92.0][n % 3]),
        |n| if n == 0 { Placed::Everywhere } else { Placed::Padded(n, 0) },
    ];
    for placed in placings {
        for cut in [|count| count - 1, |_| 1, |count| count / 2] {
            let f = sum(&Vec::from_iter((0..COUNT).map(placed)), cut);
            // Only updates, which work in place, may be as many as the pieces.
            let others = 2 * usize::from(matches!(placed(0), Placed::Everywhere));
            let tuned = f.after("tune");
            let is_whole = |line: &&str| {
                line.ends_with(WHOLE) && (line.contains(".pad ") || line.contains(".add "))
            };
            assert!(
                tuned.lines().filter(is_whole).count() <= 1 + COUNT.ilog2() as usize * others,
                "{tuned}"
            );
            f.agrees(0.0, 0.0);
        }
    }
}

#[test]
fn the_memory_for_a_sum_of_pieces_does_not_grow_with_their_number() {
    let arena = |count: usize| {
        let places = Vec::from_iter((0..count).map(|n| Placed::Padded(n * 7 % count, 0)));
        sum(&places, |count| count / 2).arena_bytes()
    };
    // One more tensor for each doubling of a balanced tree.
    assert!(arena(64) <= 6 * ROWS * 128 * 4, "{}", arena(64));
}
