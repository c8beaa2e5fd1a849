//! Both sorts against the standard library's stable sort.

use std::ptr;

use crate::testing::{Fenced, Random};
use crate::{Argsort, Call, CompareCallback, Key, Library, Pool, Routine, SortBy, Target};

fn run(routine: Routine, pool: &Pool, call: &Call) {
    let library = Library::new(&[routine], Target::host()).unwrap();
    // SAFETY: each test passes what its routine describes.
    unsafe { library.call(pool, 0, call) }.unwrap();
}

fn expected(keys: &[u64], length: usize, keep: usize) -> Vec<i32> {
    let sorted = |row: &[u64]| {
        let mut positions: Vec<i32> = (0..length as i32).collect();
        positions.sort_by_key(|&position| row[position as usize]);
        positions.into_iter().take(keep)
    };
    keys.chunks(length.max(1)).flat_map(sorted).collect()
}

#[test]
fn argsort_is_a_stable_sort() {
    let (mut random, pools) = (Random::new(1), [3, 40].map(Pool::new));
    for case in 0..600 {
        let length = random.pick(&[0, 1, 2, 7, 32, 33, 64, 255, 700, 1500, 5000]);
        let length = if case % 8 == 0 { 20_000 + random.below(20_000) } else { length };
        let keep = random.pick(&[0, 1, 3, length / 17, length / 2, length, length]).min(length);
        let (rows, key) = (random.below(5), random.pick(&[Key::U32, Key::U64]));
        let mask =
            random.pick(&[0, 3, 0xff00_00f0_0f00_0000, 0xc000_0000_0000_0f01, u64::MAX, u64::MAX]);
        let mask = if key == Key::U32 { mask & 0xffff_ffff } else { mask };
        let mut keys: Vec<u64> = (0..rows * length).map(|_| !random.bits() & mask).collect();
        if case % 5 == 0 {
            keys.sort_by_key(|&key| !key);
        }
        let narrow = Fenced::new(&keys.iter().map(|&key| key as u32).collect::<Vec<_>>(), true);
        let (wide, out) = (Fenced::new(&keys, true), Fenced::new(&vec![-1; rows * keep], true));
        let operands = [if key == Key::U32 { narrow.start } else { wide.start }, out.start];
        let call = Call {
            operands: operands.as_ptr(),
            callback: ptr::null(),
            callback_table: ptr::null(),
        };
        let sort = Argsort { rows, length, keep, key };
        run(Routine::Argsort(sort), &pools[case % 3 % 2], &call);
        assert_eq!(out.to_vec(), expected(&keys, length, keep), "{sort:?}");
    }
}

fn sort_by(
    [rows, length]: [usize; 2],
    keys: &[u64],
    compare: CompareCallback,
    threads: usize,
) -> Vec<i32> {
    let out = Fenced::new(&vec![-1; rows * length], true);
    let call =
        Call { operands: &out.start, callback: compare as _, callback_table: keys.as_ptr().cast() };
    run(Routine::SortBy(SortBy { rows, length }), &Pool::new(threads), &call);
    out.to_vec()
}

#[test]
fn sort_by_is_a_stable_sort() {
    unsafe extern "C" fn less(keys: *const *mut u8, a: i64, b: i64) -> i32 {
        let key = |at: i64| keys.cast::<u64>().wrapping_add(at as usize);
        // SAFETY: the table is the array of keys.
        unsafe { (*key(a) < *key(b)).into() }
    }
    let mut random = Random::new(2);
    for length in [0, 1, 2, 3, 17, 1000, 9001] {
        let keys: Vec<u64> = (0..3 * length).map(|_| random.bits() % 50).collect();
        assert_eq!(sort_by([3, length], &keys, less, 8), expected(&keys, length, length));
    }
}

#[test]
fn an_inconsistent_order_still_gives_one_permutation_on_any_threads() {
    extern "C" fn erratic(_: *const *mut u8, a: i64, b: i64) -> i32 {
        Random::new((a * 1000 + b) as u64).below(2) as i32
    }
    let [mut positions, shared] = [1, 5].map(|threads| sort_by([1, 9777], &[], erratic, threads));
    assert_eq!(positions, shared);
    positions.sort();
    assert!(positions.into_iter().eq(0..9777));
}

#[test]
fn one_long_row_is_shared() {
    let argsort =
        |keep| Routine::Argsort(Argsort { rows: 1, length: 1 << 24, keep, key: Key::U32 });
    let routines =
        [argsort(1 << 24), argsort(50), Routine::SortBy(SortBy { rows: 1, length: 1 << 24 })];
    let library = Library::new(&routines, Target::host()).unwrap();
    for (index, least) in [(0, 60.0), (1, 50.0), (2, 10.0)] {
        let sharing = library.sharing(index, 64);
        assert!(sharing.speed_up() > least, "{sharing:?} for {:?}", routines[index]);
    }
}
