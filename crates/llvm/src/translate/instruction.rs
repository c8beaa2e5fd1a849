//! Writes one instruction that is no terminator. Most follow from an interface of their op.

use downhaul_dialects::llvm::{
    self, Alloca, AtomicOrdering, AtomicRMW, BlockTag, Call, CmpXchg, ExtractValue, FCmp, FastMath,
    Fence, GEP, GEPIndex, Hint, ICmp, InsertValue, Instruction, Landingpad, Load, Overflow,
    ShuffleVector, Store, VaArg,
};
use downhaul_ir::attr::AttrKind;
use downhaul_ir::text::separated;
use downhaul_ir::{Op, Value};

use super::spelling::{Quoted, Ty};
use super::{Unit, untranslatable};
use crate::Error;

/// Whether the op is written as an instruction.
pub fn is_instruction(op: Op<'_>) -> bool {
    !(llvm::is_constant(op) || op.interface::<Hint>().is_some() || op.is::<BlockTag>())
}

/// The result that LLVM gives a number. Inline assembly may have one of the type `void`.
pub fn numbered_result(op: Op<'_>) -> Option<Value<'_>> {
    op.results().first().filter(|result| result.ty().get() != Some(&llvm::LlvmType::Void))
}

impl<'m> Unit<'_, 'm> {
    pub(super) fn instruction(&mut self, op: Op<'m>) -> Result<(), Error> {
        self.begin(op);
        if let Some(&form) = op.interface::<Instruction>() {
            self.regular(op, form);
        } else if let Some(intrinsic) = op.interface() {
            self.intrinsic(op, intrinsic);
        } else if let Some(load) = op.get::<Load>() {
            self.access(op, "load", load.ordering(), |unit| {
                write!(unit, "{}, ", Ty(load.res().ty()));
            });
        } else if let Some(store) = op.get::<Store>() {
            self.access(op, "store", store.ordering(), |_| {});
        } else if let Some(address) = op.get() {
            self.address(address, [""; 2]);
        } else if op.is::<Call>() {
            self.call("call", op);
        } else if let Some(call) = op.get() {
            self.named_intrinsic(call);
        } else if let Some(assembly) = op.get() {
            self.assembly(assembly);
        } else if let Some(extract) = op.get::<ExtractValue>() {
            self.with_operands("extractvalue ", op);
            write!(self, ", {}", separated(extract.position()));
        } else if let Some(insert) = op.get::<InsertValue>() {
            self.with_operands("insertvalue ", op);
            write!(self, ", {}", separated(insert.position()));
        } else if let Some(shuffle) = op.get::<ShuffleVector>() {
            self.with_operands("shufflevector ", op);
            self.mask(shuffle.mask());
        } else if let Some(slot) = op.get::<Alloca>() {
            self.put(if slot.inalloca() { "alloca inalloca " } else { "alloca " });
            write!(self, "{}", Ty(slot.elem_type()));
            self.with_operands(", ", op);
            self.alignment(op);
            if let Some(space @ 1..) = llvm::address_space(slot.res().ty()) {
                write!(self, ", addrspace({space})");
            }
        } else if let Some(update) = op.get::<AtomicRMW>() {
            self.put(if update.volatile_() { "atomicrmw volatile " } else { "atomicrmw " });
            self.word_if(true, update.bin_op().keyword().trim_start_matches('_'));
            self.atomic(op, &[update.ordering()]);
        } else if let Some(swap) = op.get::<CmpXchg>() {
            self.put(if swap.weak() { "cmpxchg weak " } else { "cmpxchg " });
            self.word_if(swap.volatile_(), "volatile");
            self.atomic(op, &[swap.success_ordering(), swap.failure_ordering()]);
        } else if let Some(fence) = op.get::<Fence>() {
            self.put("fence");
            self.atomic(op, &[fence.ordering()]);
        } else if op.is::<VaArg>() {
            self.with_operands("va_arg ", op);
            write!(self, ", {}", Ty(op.result(0).ty()));
        } else if let Some(pad) = op.get::<Landingpad>() {
            write!(
                self,
                "landingpad {}{}",
                Ty(pad.res().ty()),
                if pad.cleanup() { " cleanup" } else { "" }
            );
            for clause in pad.clauses() {
                self.put(if llvm::is_filter(clause.ty()) { " filter " } else { " catch " });
                self.typed(clause);
            }
        } else {
            return Err(untranslatable(op));
        }
        self.put("\n");
        Ok(())
    }

    /// Indents, and names the result.
    pub(super) fn begin(&mut self, op: Op<'m>) {
        self.put("  ");
        if let Some(result) = numbered_result(op) {
            let number = self.values[result.id];
            write!(self, "%{number} = ");
        }
    }

    /// The operands of an access, and then its scope, orderings and alignment.
    fn atomic(&mut self, op: Op<'m>, orderings: &[AtomicOrdering]) {
        self.typed_list(op.operands());
        if let Some(scope) = op.attr("syncscope").and_then(llvm::string_bytes) {
            write!(self, " syncscope({})", Quoted(scope));
        }
        orderings.iter().for_each(|ordering| write!(self, " {}", ordering.keyword()));
        self.alignment(op);
    }

    fn with_operands(&mut self, before: &str, op: Op<'m>) {
        self.put(before);
        self.typed_list(op.operands());
    }

    pub(super) fn typed_list(&mut self, values: impl IntoIterator<Item = Value<'m>>) {
        for (index, value) in values.into_iter().enumerate() {
            self.word_if(index > 0, ",");
            self.typed(value);
        }
    }

    fn regular(&mut self, op: Op<'m>, form: Instruction) {
        self.word_if(true, op.name().trim_start_matches("llvm."));
        self.flags(op);
        let predicate = op.get::<ICmp>().map(|compare| compare.predicate().keyword());
        let predicate = predicate.or(op.get::<FCmp>().map(|compare| compare.predicate().keyword()));
        self.word_if(predicate.is_some(), predicate.unwrap_or("").trim_start_matches('_'));
        self.typed(op.operand(0));
        for operand in op.operands().iter().skip(1) {
            self.put(", ");
            if form == Instruction::Uniform { self.operand(operand) } else { self.typed(operand) }
        }
        if form == Instruction::Cast {
            write!(self, " to {}", Ty(op.result(0).ty()));
        }
    }

    pub(super) fn flags(&mut self, op: Op<'m>) {
        for attr in op.attrs().iter().filter(|attr| op.def().attr(attr.name).is_some()) {
            match attr.name {
                "isExact" => self.put("exact "),
                "isDisjoint" => self.put("disjoint "),
                "nonNeg" => self.put("nneg "),
                "overflowFlags" => {
                    self.words(Overflow::read(&attr.value).unwrap_or_default().keywords())
                }
                // MLIR allows them on any select or call, and LLVM only where they mean something.
                "fastmathFlags" if op.is::<FCmp>() || yields_floats(op) => {
                    self.words(FastMath::read(&attr.value).unwrap_or_default().keywords());
                }
                _ => {}
            }
        }
    }

    fn words(&mut self, words: impl Iterator<Item = &'static str>) {
        words.for_each(|word| self.word_if(true, word));
    }

    fn mask(&mut self, mask: &[i64]) {
        write!(self, ", <{} x i32> <", mask.len());
        for (index, lane) in mask.iter().enumerate() {
            self.word_if(index > 0, ",");
            if *lane < 0 { self.put("i32 poison") } else { write!(self, "i32 {lane}") }
        }
        self.put(">");
    }

    /// An instruction, or with `(` and `)` as the `brackets` a constant.
    pub(super) fn address(&mut self, op: GEP<'m>, brackets: [&str; 2]) {
        self.put("getelementptr ");
        self.words(op.noWrapFlags().keywords());
        write!(self, "{}{}, ", brackets[0], Ty(op.elem_type()));
        self.typed(op.base());
        for index in op.indices() {
            self.put(", ");
            match index {
                GEPIndex::Constant(index) => write!(self, "i32 {index}"),
                GEPIndex::Dynamic(index) => self.typed(index),
            }
        }
        self.put(brackets[1]);
    }

    /// A load or a store. `head` writes what comes before the operands.
    fn access(
        &mut self,
        op: Op<'m>,
        opcode: &str,
        ordering: AtomicOrdering,
        head: impl FnOnce(&mut Self),
    ) {
        let is_atomic = ordering != AtomicOrdering::NotAtomic;
        self.word_if(true, opcode);
        self.word_if(is_atomic, "atomic");
        self.word_if(op.attr("volatile_").is_some(), "volatile");
        head(self);
        self.atomic(op, is_atomic.then_some(ordering).as_slice());
        if op.attr("nontemporal").is_some() {
            self.put(", !nontemporal !{i32 1}");
        }
        if op.get().is_some_and(Load::invariant) {
            self.put(", !invariant.load !{}");
        }
    }
}

fn yields_floats(op: Op<'_>) -> bool {
    op.results().first().is_some_and(|result| llvm::is_float(result.ty().element()))
}
