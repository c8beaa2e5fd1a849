//! What the plans promise on many threads: enough tasks, and little memory.

use crate::processor::Processor;
use crate::testing::product;
use crate::{Epilogue, Library, Pipeline, Routine, Sharing};

fn attention([heads, tokens, head]: [usize; 3]) -> Routine {
    let first = product([heads, tokens, head, tokens], Epilogue::Rows);
    let second = product([heads, tokens, tokens, head], Epilogue::None);
    Routine::Pipeline(Pipeline { first, second, spare_bytes: 0 })
}

fn libraries(routine: &Routine) -> impl Iterator<Item = Library> {
    let routines = std::slice::from_ref(routine);
    Processor::under_test()
        .map(|(_, processor)| Library::for_processor(routines, processor).unwrap())
}

#[test]
fn large_routines_have_work_for_64_threads() {
    let sizes = [
        [1, 128, 768, 768],
        [1, 1024, 1536, 384],
        [1, 333, 517, 771],
        [1, 4, 4_000_000, 4],
        [1, 1, 16_000_000, 1],
        [5, 512, 64, 512],
    ];
    let epilogues = [Epilogue::None, Epilogue::Tiles, Epilogue::Rows];
    let products = sizes.iter().flat_map(|&sizes| epilogues.map(|end| product(sizes, end)));
    let products = products.chain([product([1, 1, 4096, 4096], Epilogue::Tiles)]);
    let pipelines = [[12, 128, 64], [96, 128, 32], [1, 4096, 512], [1, 49_152, 64]].map(attention);
    let bulk = [Routine::Copy { bytes: 2 << 20 }, Routine::Fill { bytes: 2 << 20, pattern: 0 }];
    for routine in products.map(Routine::Contract).chain(pipelines).chain(bulk) {
        for library in libraries(&routine) {
            let [one, many] = [1, 64].map(|threads| library.sharing(0, threads));
            assert!(one.serial == one.work && one.speed_up() == 1.0, "{one:?} for {routine:?}");
            assert!((32.0..64.001).contains(&many.speed_up()), "{many:?} for {routine:?}");
        }
    }
}

#[test]
fn little_work_is_not_shared() {
    for library in libraries(&Routine::Contract(product([1, 8, 8, 8], Epilogue::None))) {
        let sharing = library.sharing(0, 64);
        assert_eq!(sharing, Sharing::alone(sharing.work));
    }
}

#[test]
fn attention_takes_memory_linear_in_its_length_on_any_threads() {
    for (tokens, head) in [(16_384, 257), (32_768, 512), (49_152, 64), (1 << 20, 64)] {
        let inputs = 3 * tokens * head * size_of::<f32>();
        for library in libraries(&attention([1, tokens, head])) {
            let [few, many] = [2, 64].map(|threads| library.scratch_bytes(threads));
            assert!(few < inputs && many < 2 * inputs, "{few} and {many} for {tokens}");
        }
    }
}
