//! Random expressions, against the same arithmetic on numbers.

use super::{Extent, Operator};

const NAMES: [&str; 3] = ["a", "b", "c"];

/// An extent, and what it must be for each of several assignments.
type Sample = (Extent, Vec<i64>);

struct Random(u64);

impl Random {
    fn below(&mut self, bound: u64) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((self.0 >> 33) % bound) as usize
    }

    fn sample(&mut self, assignments: &[[i64; 3]], depth: u32) -> Sample {
        let constant = |value: i64| (value.into(), vec![value; assignments.len()]);
        let kind = self.below(if depth == 0 { 2 } else { 8 });
        if kind == 0 {
            return constant(self.below(9) as i64 - 3);
        }
        if kind == 1 {
            let at = self.below(3);
            return (Extent::symbol(NAMES[at]), assignments.iter().map(|all| all[at]).collect());
        }
        let a = self.sample(assignments, depth - 1);
        let b = match kind {
            7 => constant([-3, 2, 3, 4, 6][self.below(5)]),
            _ => self.sample(assignments, depth - 1),
        };
        type Pair = (fn(Extent, Extent) -> Extent, fn(i64, i64) -> i64);
        let (open, plain): Pair = match kind {
            2 => (|a, b| a + b, |a, b| a + b),
            3 => (|a, b| a - b, |a, b| a - b),
            4 => (|a, b| a * b, |a, b| a * b),
            5 => (Extent::min, i64::min),
            6 => (Extent::max, i64::max),
            _ => (Extent::div_floor, |a, b| (a as f64 / b as f64).floor() as i64),
        };
        (open(a.0, b.0), a.1.iter().zip(b.1).map(|(&a, b)| plain(a, b)).collect())
    }
}

#[test]
fn simplifying_keeps_values_and_proofs_hold() {
    let random = &mut Random(17);
    let assignments = Vec::from_iter((0..40).map(|_| [(); 3].map(|()| random.below(12) as i64)));
    let mut proofs = 0;
    for _ in 0..1500 {
        let [(a, a_values), (b, b_values)] = [(); 2].map(|()| random.sample(&assignments, 3));
        for (all, &expected) in assignments.iter().zip(&a_values) {
            let value_of = |name: &str| Some(all[NAMES.iter().position(|own| *own == name)?]);
            assert_eq!(a.evaluate(&value_of), Some(expected), "{a} at {all:?}");
            assert!((a.bounds()[0]..=a.bounds()[1]).contains(&expected), "{a} at {all:?}");
        }
        if a.is_at_most(b) {
            proofs += 1;
            assert!(a_values.iter().zip(&b_values).all(|(a, b)| a <= b), "{a} <= {b}");
        }
        if b != 0 {
            assert_eq!((a * b).div_exact(b), Some(a), "{a} times {b}");
        }
    }
    assert!(proofs > 300, "{proofs}");
}

#[test]
fn the_sizes_of_usual_ops_are_simple() {
    let [n, m] = ["n", "m"].map(Extent::symbol);
    assert_eq!(n.min(i64::MAX).max(0), n);
    assert_eq!((n + m).min(n), n);
    let halved = |size: Extent| ((size + 2 - 3).div_floor(2) + 1).max(0);
    assert_eq!(halved(halved(n)), n.div_ceil(4));
    assert_eq!((n * m * 384).div_floor(n * 32), m * 12);
    assert_eq!(n.broadcast(m).broadcast(n), m.broadcast(n));
    assert_eq!(n.min(512).broadcast(n), n);
    assert!((n.div_floor(2) * 2).is_at_most(n) && n.is_at_most(n.div_ceil(2) * 2));
    assert!(!n.is_at_most(m) && !n.is_at_least(1));
}

#[test]
fn repeated_squaring_stays_quick() {
    let squared = (0..200).fold(Extent::symbol("n") + Extent::symbol("m"), |x, _| x * x);
    assert!(squared.weight() > Extent::MOST_WEIGHT);
    assert_eq!(Operator::Product.apply(squared, 0.into()), 0);
}
