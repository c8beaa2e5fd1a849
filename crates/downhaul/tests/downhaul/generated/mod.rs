//! Random valid programs. On small integers the native engine must agree with the reference engine,
//! and on [real floats](reals) both must stay within the bounds on their rounding errors.
//!
//! A program with [open sizes](sizes) is compiled once, and run at several. One with
//! [shardings] must give what the reference engine does without them.
//!
//! A [`Recipe`] of random numbers decides a program. One that fails is [shrunk](shrinking) for as
//! long as the failure stays, and written to a folder with its inputs. The seeds take
//! turns on each instruction set of this processor, and with guard pages after and before buffers.
//! Every third program runs again with `simplify` and `tune` off, and in a long run each one does.
//!
//! `cargo test` tries a few. For a long run, set these and add `--release`:
//!
//! | | |
//! |---|---|
//! | `SEEDS=0..50000` | the programs to try |
//! | `ISA=avx2` | the only instruction set to use |
//! | `LLVM=off` | does not compare the built-in generator's bits with LLVM's, which takes most of the time |
//! | `LARGEST=300000` | the most elements in a tensor, which one program in 200 comes near |
//! | `SHRINKING=600` | the most seconds to spend on shrinking one failure |
//! | `FAILURES=folder` | where failures go, in place of `target/tmp` |

mod control;
mod elementwise;
mod generator;
mod indexing;
mod layout;
mod products;
mod program;
mod reals;
mod recipe;
mod reductions;
mod shardings;
mod shrinking;
mod sizes;
mod trial;
mod value;
mod worker;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use downhaul::{Engine, Module, Options};
use downhaul_ir::Source;
use downhaul_reference::Settings;
use downhaul_runtime::Isa;

use self::program::{Expected, Program};
use self::recipe::{Random, Recipe};
use self::trial::Failure;
use self::worker::Worker;

#[test]
fn engines_agree_on_random_programs() {
    try_programs("60..200", "3000", |seed, largest| Recipe::random(seed, budget(seed, largest)));
}

#[test]
fn engines_agree_on_random_programs_with_open_sizes() {
    try_programs("80..200", "3000", |seed, largest| Recipe::open(seed, budget(seed, largest)));
}

#[test]
fn random_shardings_change_no_result() {
    try_programs("60..190", "3000", |seed, largest| {
        Recipe::sharded(seed, budget(seed, largest).max(200))
    });
}

fn budget(seed: u64, largest: i64) -> i64 {
    let budget = match seed % 200 {
        0..90 => 24,
        90..179 => 200,
        179..195 => 3000,
        195..199 => 20_000,
        _ => largest,
    };
    budget.min(largest)
}

/// Both engines start from what `specialize` makes, so here the oracle is the program as written.
#[test]
fn specializing_keeps_what_an_open_program_means() {
    for seed in seeds("0..40") {
        let program = Program::new(&Recipe::open(seed, 24));
        let source = Source::new("generated", program.text.clone());
        let written = downhaul_ir::text::parse(&source, downhaul_dialects::registry()).unwrap();
        let main = written.symbol("main").and_then(|main| main.get()).unwrap();
        let settings =
            Settings { whole_windows: program.scatters_whole_windows, ..Settings::default() };
        let open = trial::reference(&program, Options::new());
        for (run, inputs) in program.runs.iter().enumerate() {
            let place = format!("seed {seed}, run {run}\n{}", program.text);
            let expected = downhaul_reference::run(main, inputs, &settings)
                .unwrap_or_else(|error| panic!("{error}\n{place}"));
            let fixed = Options::new().input_types(inputs.iter().map(|input| input.ty().clone()));
            for executable in [&open, &trial::reference(&program, fixed)] {
                let found =
                    executable.run(inputs).unwrap_or_else(|error| panic!("{error}\n{place}"));
                assert_eq!(
                    trial::difference(&found, &expected, &vec![0.0; expected.len()]),
                    None,
                    "{place}"
                );
            }
        }
    }
}

#[test]
fn real_floats_stay_within_their_bounds() {
    try_programs("0..400", "20000", |seed, largest| {
        let budget = match seed % 200 {
            199 => largest,
            _ => [24, 200, 200, 200, 1000, 1000, 3000, 20_000][seed as usize % 8],
        };
        Recipe::of_reals(seed, budget.min(largest))
    });
}

/// The settings are those to use unless the environment has others.
fn try_programs(usual_seeds: &str, largest: &str, recipe: fn(u64, i64) -> Recipe) {
    if env::var_os(worker::SERVES).is_some() {
        return worker::serve();
    }
    let setting = |name, default: &str| env::var(name).unwrap_or_else(|_| default.into());
    let largest: i64 = setting("LARGEST", largest).parse().unwrap();
    let folder = PathBuf::from(setting("FAILURES", env!("CARGO_TARGET_TMPDIR")));

    let on_each_isa = |guard| {
        Isa::supported()
            .into_iter()
            .filter(|isa| setting("ISA", isa.name()) == isa.name())
            .map(move |isa| ["", "simplify,tune"].map(|disabled| Worker::new(isa, guard, disabled)))
    };
    let mut workers = Vec::from_iter(["end", "end", "start"].into_iter().flat_map(on_each_isa));
    let mut causes: BTreeMap<String, usize> = BTreeMap::new();
    let ways = |seed| if seed % 3 == 0 || env::var_os("SEEDS").is_some() { 2 } else { 1 };
    for (seed, way) in
        seeds(usual_seeds).flat_map(|seed| (0..ways(seed)).map(move |way| (seed, way)))
    {
        let turn = Random(!seed).below(1 << 16) as usize % workers.len();
        let worker = &mut workers[turn][way];
        if seed % 1000 == 0 && way == 0 {
            eprintln!("seed {seed}, failures so far: {causes:?}");
        }
        let program = Program::new(&recipe(seed, largest));
        let Err(failure) = trial::run(&program, worker) else { continue };
        // An error names its cause, so only its first program is worth shrinking.
        if let Some(count) = causes.get_mut(&failure.kind) {
            *count += 1;
            continue;
        }
        let (program, failure) =
            shrinking::shrink(program, failure, &mut |it| trial::results(it, worker));
        let cause = failure.cause(&program);
        if !causes.contains_key(&cause) {
            report(&folder, seed, &program, &failure, worker);
        }
        *causes.entry(cause).or_default() += 1;
    }
    assert!(causes.is_empty(), "programs failed, by cause: {causes:#?}");
}

fn seeds(usual: &str) -> std::ops::Range<u64> {
    let seeds = env::var("SEEDS").unwrap_or_else(|_| usual.into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range");
    first.parse().unwrap()..end.parse().unwrap()
}

fn report(folder: &Path, seed: u64, program: &Program, failure: &Failure, worker: &Worker) {
    let (text, inputs) =
        (format!("seed-{seed}.mlir"), |run| format!("seed-{seed}-{run}.safetensors"));
    let environment = worker.environment.map(|(name, value)| format!("{name}={value}")).join(" ");
    let option = if program.scatters_whole_windows { " --scatter-whole-windows" } else { "" };
    let command = match program.text.contains('?') {
        false => {
            format!("{environment} downhaul run {text} --inputs {} --compare{option}", inputs(0))
        }
        // Inputs would fix the sizes before the program is compiled.
        true => format!(
            "export {environment}\ndownhaul compile {text} -o open.dhl{option} && downhaul run open.dhl --inputs {}",
            inputs(0)
        ),
    };
    let header = format!("{command}\n{}", failure.details);
    let comment: String = header.lines().map(|line| format!("// {line}\n")).collect();
    let annotated = format!("{comment}{}", program.text);
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join(text), &annotated).unwrap();
    (0..program.runs.len()).for_each(|run| program.save_inputs(run, &folder.join(inputs(run))));
    eprintln!("in {}:\n{annotated}", folder.display());
}

#[test]
fn a_select_of_single_floats_reads_nothing_beyond_them() {
    if env::var_os(worker::SERVES).is_some() {
        return worker::serve();
    }
    let text = "func.func @main(%x: tensor<f32>, %y: tensor<f32>, %z: tensor<f32>) -> tensor<f32> {
      %0 = stablehlo.compare LT, %y, %z : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %1 = stablehlo.select %0, %x, %y : tensor<i1>, tensor<f32>
      return %1 : tensor<f32>
    }";
    let inputs = [1f32, 2.0, 3.0].map(|x| downhaul::Tensor::from_slice([], &[x]).unwrap()).into();
    let program = Program {
        text: text.into(),
        unsharded: None,
        runs: vec![inputs],
        expected: Expected::Near(vec![0.0]),
        scatters_whole_windows: false,
    };
    for isa in Isa::supported() {
        let failure = trial::run(&program, &mut Worker::new(isa, "end", "")).err();
        assert_eq!(failure.map(|failure| failure.details), None, "on {isa}");
    }
}

#[test]
fn most_intervals_are_narrow() {
    let shares = (0..300).flat_map(|seed| {
        let Expected::Within(results) = Program::new(&Recipe::of_reals(seed, 200)).expected else {
            unreachable!("programs on real floats have intervals");
        };
        results.into_iter().map(|all| {
            let narrow = all.iter().filter(|interval| {
                interval.is_known() && interval.high - interval.low <= 1e-3 * interval.magnitude()
            });
            narrow.count() as f64 / all.len() as f64
        })
    });
    let shares = Vec::from_iter(shares);
    let mean = shares.iter().sum::<f64>() / shares.len() as f64;
    assert!(mean > 0.8, "only {mean} of the elements are known to three digits");
}

#[test]
fn a_failure_shrinks_to_a_few_ops() {
    let ops = |program: &Program| program.text.matches("stablehlo.").count();
    let failure = || Failure { kind: "no sorting".into(), details: String::new() };
    let mut engine = |program: &Program| match program.text.contains("stablehlo.sort") {
        true => Err(failure()),
        false => Ok(vec![Vec::new()]),
    };
    for recipe in [Recipe::random, Recipe::open, Recipe::sharded] {
        let mut programs = (0..).map(|seed| Program::new(&recipe(seed, 200)));
        let long = programs.find(|it| engine(it).is_err() && ops(it) > 30).unwrap();
        let (short, _) = shrinking::shrink(long, failure(), &mut engine);
        assert!(engine(&short).is_err() && ops(&short) <= 4, "{}", short.text);
    }
}

#[test]
fn a_wrong_result_shrinks_to_the_op_that_makes_it() {
    let mut engine = |program: &Program| {
        let text = program.text.replace("stablehlo.subtract", "stablehlo.add");
        let faulty = Module::parse(text)
            .and_then(|it| it.compile(&Options::new().engine(Engine::Reference)));
        let results = faulty.and_then(|faulty| faulty.run(&program.runs[0]));
        results
            .map(|it| vec![it])
            .map_err(|it| Failure { kind: it.to_string(), details: String::new() })
    };
    let mut programs = (0..).map(|seed| Program::new(&Recipe::random(seed, 24)));
    let is_wrong = |program: &Program| {
        let right = trial::reference(program, Options::new()).run(&program.runs[0]).unwrap();
        let differs =
            |found: Vec<Vec<_>>| trial::difference(&found[0], &right, &vec![0.5; right.len()]);
        !program.scatters_whole_windows && engine(program).ok().and_then(differs).is_some()
    };
    let long = programs.find(|it| it.text.lines().count() > 30 && is_wrong(it)).unwrap();
    let failure = Failure { kind: trial::WRONG.into(), details: String::new() };
    let (short, failure) = shrinking::shrink(long, failure, &mut engine);
    assert!(short.text.contains("stablehlo.subtract"), "{}", short.text);
    assert!(short.text.matches("stablehlo.").count() <= 3, "{}", short.text);
    assert!(failure.details.starts_with("result0 at"), "{}", failure.details);
}
