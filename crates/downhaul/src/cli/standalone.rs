//! Runs a standalone program: a module of the scalar, vector and llvm dialects whose entry takes
//! no arguments. Nothing checks its memory accesses, so it may crash the process, which is why
//! only the command line offers it.

use std::sync::atomic::AtomicBool;

use downhaul_compiler::specialize::find_entry;
use downhaul_compiler::{ENTRY, Manifest, lower};
use downhaul_dialects::downhaul::Watch;
use downhaul_dialects::{func, llvm};
use downhaul_ir::attr::{AttrKind, I64, Str};
use downhaul_ir::{self as ir, Builder, Op, Type, Types, ValueId, Verified};
use downhaul_tensor::{Tensor, TensorType};

use crate::compile::codegen::Lowered;
use crate::run::Arguments;
use crate::{CodeGenerator, Error, Options, Result, cpu};

/// The entry of a standalone program, a `func.func` or an `llvm.func`.
pub struct Standalone<'m> {
    function: Op<'m>,
    name: &'m str,
    results: Types,
}

impl<'m> Standalone<'m> {
    pub fn of(module: &'m Verified, name: Option<&str>) -> Result<Self> {
        let wanted = module.symbol(name.map_or("main", |name| name.trim_start_matches('@')));
        let (function, inputs, results) = match wanted.and_then(Op::get::<llvm::Func>) {
            Some(it) => (*it, &it.signature().inputs[..], it.signature().result.as_slice()),
            None => find_entry(module, name)
                .map(|function| (*function, function.inputs(), function.outputs()))?,
        };
        let name = function.attr("sym_name").and_then(Str::read).unwrap_or_default();
        if !inputs.is_empty() {
            let message = format!("@{name} takes arguments, which only a program on tensors can");
            return Err(function.error("entry", message).into());
        }
        Ok(Self { function, name, results: results.into() })
    }

    /// The results, called `result0`, `result1` and so on.
    pub fn run(&self, options: Options) -> Result<Vec<(String, Tensor)>> {
        let outputs = self.outputs()?.into_iter().map(Tensor::zeroed);
        let mut outputs = outputs.collect::<Result<Vec<_>, _>>()?;
        let (manifest, target) = (Manifest::default(), cpu::default_target()?);
        // Written by hand, it may use any of the dialect.
        let generator = options.chosen_generator()?.unwrap_or(CodeGenerator::Llvm);
        let options = options.code_generator(generator).threads(std::num::NonZeroUsize::MIN);
        let native = Lowered { module: self.lower()?, manifest, target }.load(&options)?;
        let buffers = &mut Vec::from_iter(outputs.iter_mut().map(Tensor::bytes_mut));
        native
            .run(Arguments::Buffers { inputs: &[], outputs: buffers }, &AtomicBool::new(false))?;
        Ok((0..).map(|number| format!("result{number}")).zip(outputs).collect())
    }

    /// A tensor for each result: without dimensions for a number, and of its shape for a vector.
    fn outputs(&self) -> Result<Vec<TensorType>> {
        let output = |&ty: &Type| {
            let element = if ty.element() == Type::INDEX { Type::I64 } else { ty.element() };
            let tensor =
                Type::tensor(ty.shape(), element).host_tensor().filter(|_| !ty.is_memref());
            let message = || format!("@{} returns {ty}, which no tensor can hold", self.name);
            tensor.ok_or_else(|| Error::from(self.function.error("signature", message())))
        };
        self.results.iter().map(output).collect()
    }

    /// The module in the llvm dialect, with the entry that the runtime calls.
    fn lower(&self) -> Result<Verified> {
        let mut module = lower::to(self.function.module, &["llvm"])?;
        let mut b = Builder::at_top(&mut module);
        b.location = self.function.location();
        let parameters = [llvm::ptr(); 2];
        let body = b.build_region(&parameters, |b, arguments| {
            // The first pointer in the table is the arena's.
            for (result, slot) in self.call(b).into_iter().zip(1..) {
                let slot = llvm::GEP::build(b, arguments[1], &[], &[slot], llvm::ptr());
                let (output, bytes) =
                    (llvm::Load::build(b, slot, llvm::ptr()), in_bytes(b, result));
                b.create(llvm::Store::state(bytes, output).with_attr("alignment", I64::write(1)));
            }
            llvm::Return::build(b, None);
        });
        llvm::Func::build(&mut b, ENTRY, llvm::function_type(&parameters, None), body);
        Ok(ir::verify(module)?)
    }

    fn call(&self, b: &mut Builder<'_>) -> Vec<ValueId> {
        let lowered = b.symbol(self.name).and_then(Op::get::<llvm::Func>);
        let lowered = lowered.expect("lowering keeps every function");
        let call = llvm::Call::state(&[], &[], Some(self.name), &[], lowered.signature().result)
            .with_attr("CConv", llvm::CallingConvention::write(lowered.CConv()));
        let call = b.create(call);
        match (b.results(call), self.results.len() as i64) {
            (results, ..=1) => results.to_vec(),
            (packed, count) => {
                (0..count).map(|at| llvm::ExtractValue::build(b, packed[0], &[at])).collect()
            }
        }
    }
}

/// False for a module that computes on tensors, or on nothing at all.
pub fn is_standalone(module: &Verified) -> bool {
    let (mut has_code, mut has_tensors) = (false, false);
    module.root().walk(&mut |op| match op.def().dialect() {
        "builtin" | "func" => {
            let signature = op
                .get::<func::Func>()
                .map(|function| function.inputs().iter().chain(function.outputs()));
            has_tensors |= signature.into_iter().flatten().any(|ty| ty.is_tensor());
        }
        _ if op.is::<Watch>() => {}
        _ if op.results().iter().any(|result| result.ty().is_tensor()) => has_tensors = true,
        "affine" | "arith" | "cf" | "llvm" | "math" | "memref" | "scf" | "ub" | "vector" => {
            has_code = true;
        }
        _ => has_tensors = true,
    });
    has_code && !has_tensors
}

/// A tensor gives each element at least a byte.
fn in_bytes(b: &mut Builder<'_>, value: ValueId) -> ValueId {
    match b.ty(value) {
        ty if ty.element().bits() < Some(8) => {
            llvm::ZExt::build(b, value, ty.with_element(Type::I8))
        }
        _ => value,
    }
}
