//! What the generated LLVM IR, assembly and objects hold.

use std::collections::HashSet;

use downhaul_ir::text::{Form, print};
use downhaul_llvm::Error;
use downhaul_target::{Isa, Target};
use expect_test::expect_file;

use crate::{EVERY_OP, llvm, module};

const FROM_COMPILERS: &str = include_str!("fixtures/from-compilers.mlir");

#[test]
fn the_fixtures_have_every_op() {
    let mut used = HashSet::new();
    for text in [EVERY_OP, FROM_COMPILERS] {
        module(text).root().walk(&mut |op| used.extend([op.name()]));
    }
    let names = downhaul_dialects::llvm::DIALECT.ops().map(|def| def.name);
    assert_eq!(names.filter(|name| !used.contains(name)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn both_forms_parse_back() {
    for original in [EVERY_OP, FROM_COMPILERS].map(module) {
        for form in [Form::Custom, Form::Generic] {
            let again = module(&print(&original, form));
            assert_eq!(print(&again, Form::Generic), print(&original, Form::Generic));
        }
    }
}

#[test]
fn what_compilers_write_translates_and_compiles() {
    let (module, target) = (module(FROM_COMPILERS), Target::any(Isa::Portable));
    let text = llvm().llvm_ir(&module, &target).unwrap();
    expect_file!["fixtures/from-compilers.ll"].assert_eq(text.split_once('\n').unwrap().1);
    assert!(llvm().object(&module, &target).unwrap().starts_with(b"\x7fELF"));
}

#[test]
fn every_op_translates() {
    let text = llvm().llvm_ir(&module(EVERY_OP), &Target::any(Isa::Portable)).unwrap();
    // The first line is the data layout, which differs between versions of LLVM.
    expect_file!["fixtures/every-op.ll"].assert_eq(text.split_once('\n').unwrap().1);
}

#[test]
fn every_op_compiles_for_every_target() {
    let kinds = [Isa::Portable, Isa::Avx2, Isa::Avx512, Isa::Neon].map(Target::any);
    for target in [Target::host()].into_iter().chain(kinds) {
        let objects = llvm().objects(&module(EVERY_OP), &target, 3).unwrap();
        assert!(objects.len() > 1 && objects.iter().all(|object| object.starts_with(b"\x7fELF")));
    }
}

#[test]
fn each_target_uses_its_widest_registers() {
    let square = module(
        "llvm.func @square(%p: !llvm.ptr) {
           %0 = llvm.load %p : !llvm.ptr -> vector<16xf32>
           %1 = llvm.fmul %0, %0 : vector<16xf32>
           llvm.store %1, %p : vector<16xf32>, !llvm.ptr
           llvm.return
         }",
    );
    let cases = [
        (Target::any(Isa::Portable), "\tmulps\t%xmm", 4),
        (Target::any(Isa::Avx2), "\tvmulps\t%ymm", 2),
        (Target::any(Isa::Avx512), "\tvmulps\t%zmm", 1),
        (Target::any(Isa::Neon), "\tfmul\tv", 4),
    ];
    for (target, multiply, count) in cases {
        let assembly = llvm().assembly(&square, &target).unwrap();
        assert_eq!(assembly.matches(multiply).count(), count, "{assembly}");
        assert!(!assembly.contains(".cfi_"), "there are unwind tables in {assembly}");
    }
}

#[test]
fn other_dialects_are_refused_by_name() {
    let mixed = module("llvm.func @f() {\n  %0 = ub.poison : i32\n  llvm.return\n}");
    let Err(Error::Untranslatable(error)) = llvm().objects(&mixed, &Target::host(), 1) else {
        panic!("it was translated");
    };
    assert!(error.to_string().contains("ub.poison must be lowered"), "{error}");
}

#[test]
fn a_fatal_error_is_an_ordinary_one() {
    // On x86, pointers of this address space have 32 bits, and LLVM cannot split the cast.
    let fatal = module(
        "llvm.func @f(%p: vector<4x!llvm.ptr>) -> vector<4x!llvm.ptr<270>> {
           %0 = llvm.addrspacecast %p : vector<4x!llvm.ptr> to vector<4x!llvm.ptr<270>>
           llvm.return %0 : vector<4x!llvm.ptr<270>>
         }",
    );
    let target = Target::any(Isa::Portable);
    let before = llvm().object(&module(EVERY_OP), &target).unwrap();
    let errors = [
        llvm().objects(&fatal, &target, 2).unwrap_err(),
        llvm().objects(&fatal, &target, 1).unwrap_err(),
        llvm().assembly(&fatal, &target).unwrap_err(),
    ];
    for error in errors.map(|error| error.to_string()) {
        assert!(error.starts_with("LLVM could not compile the program: Do not know"), "{error}");
    }
    assert!(llvm().object(&module(EVERY_OP), &target).unwrap() == before);
    llvm().objects(&module(EVERY_OP), &target, 2).unwrap();
}
