//! Finds the stretches of a sequence that repeat back to back, such as a model's layers.

use super::Repeat;

/// Bounds the search, and is far more than a layer has steps.
const LONGEST_PERIOD: usize = 512;

/// The positions that each row stands for, and the runs of rows that stand for several.
pub fn fold(kinds: &[usize]) -> (Vec<Vec<usize>>, Vec<Repeat>) {
    let (mut rows, mut repeats, mut start) = (Vec::new(), Vec::new(), 0);
    while start < kinds.len() {
        let rest = &kinds[start..];
        let choices = (1..=(rest.len() / 2).clamp(1, LONGEST_PERIOD)).map(|period| {
            let matching = rest.iter().zip(&rest[period..]).take_while(|(a, b)| a == b).count();
            (period, 1 + matching / period)
        });
        // The most steps saved; the first of equals has the shortest period.
        let saved = |&(period, rounds): &(usize, usize)| std::cmp::Reverse(period * (rounds - 1));
        let (period, rounds) = choices.min_by_key(saved).expect("a period of 1 is always tried");
        if rounds > 1 {
            repeats.push(Repeat { first: rows.len(), rows: period, rounds });
        }
        let end = start + period * rounds;
        rows.extend((start..start + period).map(|first| (first..end).step_by(period).collect()));
        start = end;
    }
    (rows, repeats)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_layer_is_folded_whole_despite_a_repeat_inside_it() {
        let (rows, repeats) = super::fold(&[9, 1, 1, 2, 1, 1, 2, 1, 1, 2, 1, 8]);
        assert_eq!(rows, [&[0][..], &[1, 4, 7], &[2, 5, 8], &[3, 6, 9], &[10], &[11]]);
        assert_eq!(
            Vec::from_iter(repeats.iter().map(|repeat| (repeat.first, repeat.rows, repeat.rounds))),
            [(1, 3, 3)]
        );
    }
}
