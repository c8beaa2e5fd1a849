//! What our verifier accepts, LLVM's parser and verifier accept.
//!
//! Valid modules are mutated as text, in custom and in generic form, by replacing types, numbers,
//! values and words with others of their kind.

use downhaul_ir::text::{Form, print};
use downhaul_target::{Isa, Target};

use crate::kernel::Random;
use crate::{EVERY_OP, check, llvm, module};

/// Spellings that may stand in for each other.
#[rustfmt::skip]
const KINDS: &[&[&str]] = &[
    &[
        "vector<4x!llvm.ptr>", "vector<4xf32>", "vector<2xf32>", "vector<2xf64>", "vector<4xi32>",
        "vector<4xi16>", "vector<4xi1>", "vector<2xi1>", "vector<1xi64>", "vector<2x2xi8>",
        "!llvm.ptr<1>", "!llvm.ptr", "!llvm.void", "!llvm.array<0 x i8>", "!llvm.struct<()>",
        "!llvm.struct<\"s\", opaque>", "!llvm.struct<(i32, i1)>", "i128", "i64", "i32", "i24",
        "i16", "i8", "i1", "i0", "ui8", "index", "f64", "f32", "bf16", "f16", "f8E5M2",
    ],
    &["4294967296", "32", "16", "-1", "0", "1", "2", "3", "4", "7", "8"],
    &["%arg0", "%arg1", "%arg2", "%0", "%1", "%2", "%3", "%4"],
    &["^bb1", "^bb2", "^bb3", "^bb4"],
    &["internal", "private", "external", "extern_weak", "weak", "linkonce_odr", "hidden"],
    &["acquire", "release", "monotonic", "unordered", "seq_cst", "acq_rel", "consume"],
    &["fastcc", "coldcc", "ccc"],
    &["no_inline", "always_inline", "optimize_none", "dso_local"],
    &["signext", "zeroext", "noalias", "readonly", "nocapture", "align", "dereferenceable"],
    &["trunc", "zext", "sext", "fpext", "fptrunc", "bitcast", "addrspacecast", "ptrtoint"],
    &["add", "fadd", "udiv", "or", "fabs", "bswap", "smax", "fmax"],
    &["@table", "@helper", "@printf", "@calls", "@llvm.trap", "@\"\""],
];

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.next() as usize % bound
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

/// Replaces one occurrence of a spelling, or all of them, which keeps more mutants valid.
fn mutate(text: &str, random: &mut Random) -> String {
    let in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '%';
    loop {
        let kind = KINDS[random.below(KINDS.len() + 8).saturating_sub(8)];
        let (old, new) = (random.pick(kind), random.pick(kind));
        let stands_alone = |&at: &usize| {
            !text[..at].ends_with(in_word) && !text[at + old.len()..].starts_with(in_word)
        };
        let mut places: Vec<_> =
            text.match_indices(old).map(|found| found.0).filter(stands_alone).collect();
        if places.is_empty() || old == new {
            continue;
        }
        if random.below(2) == 0 {
            places = vec![random.pick(&places)];
        }
        let mut mutant = text.to_owned();
        places.into_iter().rev().for_each(|at| mutant.replace_range(at..at + old.len(), new));
        return mutant;
    }
}

#[test]
fn llvm_accepts_every_mutant_that_we_accept() {
    let rounds = std::env::var("MUTANTS").map_or(3000, |count| count.parse().unwrap());
    let chunks = EVERY_OP.split("// -----").skip(1).map(module);
    let seeds: Vec<_> =
        chunks.flat_map(|chunk| [Form::Custom, Form::Generic].map(|f| print(&chunk, f))).collect();
    let (mut random, mut accepted) = (Random(1), 0);
    for round in 0..rounds {
        let mut text = seeds[round % seeds.len()].clone();
        for _ in 0..=random.below(2) {
            text = mutate(&text, &mut random);
        }
        let Ok(mutant) = check(&text) else { continue };
        accepted += 1;
        if let Err(error) = llvm().llvm_ir(&mutant, &Target::any(Isa::Portable)) {
            panic!("{error}\n{text}");
        }
    }
    assert!((rounds / 20..rounds / 2).contains(&accepted), "{accepted} of {rounds} were accepted");
}
