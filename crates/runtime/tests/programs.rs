//! Links and runs small programs whose machine code is written out here.

#![cfg(target_arch = "x86_64")]
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use downhaul_runtime::{Argsort, Key, Loaded, Pool, Program, Routine, Target};
use object::write::{Object, Relocation, StandardSection, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationFlags, SymbolFlags, SymbolKind, SymbolScope,
    elf,
};

const CALL: u32 = elf::R_X86_64_PLT32;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: guaranteed by the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: guaranteed by the caller.
        unsafe { System.dealloc(block, layout) }
    }
}

/// An object that defines `name` as `bytes`, with relocations at the given offsets.
fn object(
    name: &str,
    section: StandardSection,
    bytes: &[u8],
    uses: &[(u64, u32, &str)],
) -> Vec<u8> {
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let section = object.section_id(section);
    object.append_section_data(section, bytes, 256);
    let symbol = |name: &str, section| Symbol {
        name: name.into(),
        value: 0,
        size: 0,
        kind: SymbolKind::Text,
        scope: SymbolScope::Dynamic,
        weak: false,
        section,
        flags: SymbolFlags::None,
    };
    object.add_symbol(symbol(name, SymbolSection::Section(section)));
    for &(offset, r_type, name) in uses {
        let symbol = object.add_symbol(symbol(name, SymbolSection::Undefined));
        let flags = RelocationFlags::Elf { r_type };
        object.add_relocation(section, Relocation { offset, symbol, addend: -4, flags }).unwrap();
    }
    object.write().unwrap()
}

fn code(name: &str, bytes: &[&[u8]], uses: &[(u64, u32, &str)]) -> Vec<u8> {
    object(name, StandardSection::Text, &bytes.concat(), uses)
}

/// A function that only jumps to `target`.
fn jump(name: &str, target: &str) -> Vec<u8> {
    code(name, &[&[0xe9, 0, 0, 0, 0]], &[(1, CALL, target)])
}

fn program(objects: Vec<Vec<u8>>) -> Program {
    Program {
        objects,
        entry: "main".into(),
        routines: Vec::new(),
        arena_bytes: 100,
        subnormals: Default::default(),
        sizes: Default::default(),
    }
}

fn refusal(objects: Vec<Vec<u8>>) -> String {
    Loaded::new(&program(objects), Target::host(), &Default::default())
        .err()
        .expect("a refusal")
        .to_string()
}

#[test]
fn a_kernel_in_another_object_runs_on_the_pool() {
    let main = [
        &[0x48, 0x89, 0xf2][..],         // mov rdx, rsi
        &[0x48, 0x8b, 0x35, 0, 0, 0, 0], // mov rsi, [rip + kernel@GOTPCREL]
        &[0xb9, 0xe8, 0x03, 0, 0],       // mov ecx, 1000
        &[0x41, 0xb8, 7, 0, 0, 0],       // mov r8d, 7
        &[0xe9, 0, 0, 0, 0],             // jmp downhaul_parallel
    ];
    let kernel = [
        &[0x48, 0x8b, 0x47, 8][..], // mov rax, [rdi + 8]
        &[0x8a, 0x0d, 0, 0, 0, 0],  // mov cl, [rip + step]
        &[0x00, 0x0c, 0x30],        // again: add [rax + rsi], cl
        &[0x48, 0xff, 0xc6],        // inc rsi
        &[0x48, 0x39, 0xd6],        // cmp rsi, rdx
        &[0x7c, 0xf5, 0xc3],        // jl again; ret
    ];
    let uses = [(6, elf::R_X86_64_REX_GOTPCRELX, "kernel"), (22, CALL, "downhaul_parallel")];
    let objects = vec![
        code("main", &main, &uses),
        code("kernel", &kernel, &[(6, elf::R_X86_64_PC32, "step")]),
        object("step", StandardSection::ReadOnlyData, &[3], &[]),
    ];
    let (loaded, pool) = (
        Loaded::new(&program(objects), Target::host(), &Default::default()).unwrap(),
        Pool::new(3),
    );
    assert_eq!(loaded.symbol("step").unwrap().addr() % 256, 0);
    let twenty_runs = || {
        let mut bytes = [0; 1000];
        // SAFETY: the program adds to the 1000 bytes of its buffer.
        (0..20).for_each(|_| unsafe { loaded.run(&pool, &[bytes.as_mut_ptr()]) }.unwrap());
        assert_eq!(bytes, [60; 1000]);
    };
    std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(twenty_runs)));
}

#[test]
fn generated_code_calls_a_routine_and_only_the_first_run_allocates() {
    let main = [
        &[0x48, 0x8d, 0x56, 8][..], // lea rdx, [rsi + 8]
        &[0x31, 0xf6],              // xor esi, esi
        &[0xe9, 0, 0, 0, 0],        // jmp downhaul_routine
    ];
    let mut program = program(vec![code("main", &main, &[(7, CALL, "downhaul_routine")])]);
    program.routines.push(Routine::Argsort(Argsort { rows: 1, length: 3, keep: 2, key: Key::U32 }));
    let (mut keys, mut out) = ([5u32, 9, 2], [0i32; 2]);
    let buffers = [keys.as_mut_ptr().cast(), out.as_mut_ptr().cast()];
    let (loaded, pool) =
        (Loaded::new(&program, Target::host(), &Default::default()).unwrap(), Pool::new(2));
    let [first, second] = [(); 2].map(|()| {
        // SAFETY: the buffers are those of the routine.
        unsafe { loaded.run(&pool, &buffers) }.unwrap();
        ALLOCATIONS.get()
    });
    assert_eq!(first, second);
    assert_eq!(out, [2, 0]);
}

#[test]
fn the_c_library_is_within_reach() {
    let loaded =
        Loaded::new(&program(vec![jump("main", "cbrt")]), Target::host(), &Default::default())
            .unwrap();
    let address = loaded.symbol("main").unwrap();
    // SAFETY: `main` is `cbrt` by another name.
    let cbrt = unsafe { std::mem::transmute::<*const u8, extern "C" fn(f64) -> f64>(address) };
    assert_eq!(cbrt(8.0), 2.0);
}

#[test]
fn failures_name_their_cause() {
    assert_eq!(refusal(vec![jump("main", "missing")]), "undefined symbol `missing`");
    assert_eq!(refusal(vec![jump("other", "sin")]), "undefined symbol `main`");
    assert!(refusal(vec![jump("main", "sin"); 2]).contains("`main` is defined more than once"));
    assert!(refusal(vec![jump("main", "sin"), b"text".to_vec()]).starts_with("object 1 cannot"));
    let absolute = code("main", &[&[0; 4]], &[(0, elf::R_X86_64_32, "sin")]);
    assert!(refusal(vec![absolute]).contains("position-independent"));

    let huge = Program { arena_bytes: 1 << 60, ..program(vec![jump("main", "abort")]) };
    // SAFETY: the entry is never reached.
    let failure = unsafe {
        Loaded::new(&huge, Target::host(), &Default::default()).unwrap().run(&Pool::new(1), &[])
    };
    assert!(failure.unwrap_err().to_string().contains("1152921504606846976 bytes for the arena"));
}

#[test]
fn a_damaged_object_is_refused_or_linked_but_never_panics() {
    let intact = jump("main", "sin");
    let damaged = (0..intact.len()).flat_map(|at| [0x01, 0xff].map(|flip| (at, flip)));
    let refused = damaged.filter(|&(at, flip)| {
        let mut bytes = intact.clone();
        bytes[at] ^= flip;
        Loaded::new(&program(vec![bytes]), Target::host(), &Default::default()).is_err()
    });
    assert!(refused.count() > 100);
}
