//! A run allocates nothing. This test has a process to itself, so that it can count every thread.

use std::alloc::System;
use std::num::NonZeroUsize;

use downhaul::{CompiledProgram, Cpu, Error, Executable, Module, Options, Tensor};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, Stats, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const fn is_shareable<T: Send + Sync>() {}
const _: () = is_shareable::<(CompiledProgram, Cpu, Error, Executable, Module, Options, Tensor)>();

#[test]
fn runs_after_the_first_allocate_nothing() {
    let options = Options::new().threads(NonZeroUsize::new(3).unwrap());
    let w = Tensor::from_slice([64, 64], &Vec::from_iter((0..4096u16).map(f32::from))).unwrap();
    let handled = options.clone().custom_call("halve", |_| Ok(())).weights([("w".into(), w)]);
    let every_routine = Module::parse(include_str!("released/1.mlir")).unwrap();

    // More buffers than any list on the stack would hold.
    let arguments = Vec::from_iter((0..1000).map(|number| format!("%x{number}: tensor<i32>")));
    let body = "return %x999 : tensor<i32>";
    let text = format!("func.func @main({}) -> tensor<i32> {{ {body} }}", arguments.join(", "));

    for (module, options) in [(every_routine, handled), (Module::parse(text).unwrap(), options)] {
        let program = module.compile(&options).unwrap();
        let zeros =
            program.signature().inputs().iter().map(|input| Tensor::zeroed(input.ty().clone()));
        let mut inputs = zeros.collect::<Result<Vec<_>, _>>().unwrap();
        *inputs.last_mut().unwrap() = Tensor::from_slice([], &[3]).unwrap();
        let (mut outputs, mut memory) =
            (program.run(&inputs).unwrap(), program.run(&inputs).unwrap());
        let given = Vec::from_iter(inputs.iter().map(Tensor::bytes));
        let mut filled = Vec::from_iter(memory.iter_mut().map(Tensor::bytes_mut));
        filled.iter_mut().for_each(|buffer| buffer.fill(7));
        // A thread allocates as it starts, which a short run does not wait for.
        let is_quiet = |_| {
            let counted = Region::new(ALLOCATOR);
            for _ in 0..3 {
                program.run_into(&inputs, &mut outputs).unwrap();
                program.run_buffers(&given, &mut filled).unwrap();
            }
            counted.change() == Stats::default()
        };
        assert!((0..5).any(is_quiet));
        assert_eq!(memory, outputs);
    }
}
