//! Writes one instruction that is no terminator. Most follow from an interface of their op.

use downhaul_dialects::llvm::{
    self, Alloca, AtomicOrdering, Call, CallIntrinsic, CallingConvention, ExtractValue, FCmp,
    FastMath, GEP, GEPIndex, ICmp, InsertValue, Instruction, Intrinsic, Load, Overflow,
    ShuffleVector, Store, TailCall,
};
use downhaul_ir::attr::AttrKind;
use downhaul_ir::decl::{Arity, Slot};
use downhaul_ir::text::separated;
use downhaul_ir::{Attr, Op, Type, Value};

use super::spelling::{Mangled, Number, Returned, Ty};
use super::{Unit, untranslatable};
use crate::Error;

#[derive(Clone, Copy)]
enum Argument<'m> {
    Value(Value<'m>),
    Immediate(&'m Attr),
    Poison(Type),
}

impl<'m> Unit<'_, 'm> {
    pub(super) fn instruction(&mut self, op: Op<'m>) -> Result<(), Error> {
        self.put("  ");
        if let Some(result) = op.results().first() {
            let number = self.values[result.id];
            write!(self, "%{number} = ");
        }
        if let Some(&form) = op.interface::<Instruction>() {
            self.regular(op, form);
        } else if let Some(intrinsic) =
            op.interface().or_else(|| op.get().and_then(CallIntrinsic::intrinsic))
        {
            self.intrinsic(op, intrinsic);
        } else if let Some(load) = op.get::<Load>() {
            self.access(op, "load", load.ordering(), |unit| {
                write!(unit, "{}, ", Ty(load.res().ty()));
            });
        } else if let Some(store) = op.get::<Store>() {
            self.access(op, "store", store.ordering(), |_| {});
        } else if let Some(address) = op.get() {
            self.address(address);
        } else if let Some(call) = op.get() {
            self.call(call);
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
            write!(self, "alloca {}", Ty(slot.elem_type()));
            self.with_operands(", ", op);
            self.alignment(slot.alignment() as u64);
        } else {
            return Err(untranslatable(op));
        }
        self.put("\n");
        Ok(())
    }

    fn with_operands(&mut self, before: &str, op: Op<'m>) {
        self.put(before);
        self.typed_list(op.operands());
    }

    fn typed_list(&mut self, values: impl IntoIterator<Item = Value<'m>>) {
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

    fn flags(&mut self, op: Op<'m>) {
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

    fn address(&mut self, op: GEP<'m>) {
        self.put("getelementptr ");
        self.words(op.noWrapFlags().keywords());
        write!(self, "{}, ", Ty(op.elem_type()));
        self.typed(op.base());
        for index in op.indices() {
            self.put(", ");
            match index {
                GEPIndex::Constant(index) => write!(self, "i32 {index}"),
                GEPIndex::Dynamic(index) => self.typed(index),
            }
        }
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
        self.typed_list(op.operands());
        if is_atomic {
            write!(self, " {}", ordering.keyword());
        }
        self.alignment(op.attr("alignment").and_then(Attr::as_int).unwrap_or(0) as u64);
        if op.attr("nontemporal").is_some() {
            self.put(", !nontemporal !{i32 1}");
        }
        if op.get().is_some_and(Load::invariant) {
            self.put(", !invariant.load !{}");
        }
    }

    fn call(&mut self, op: Call<'m>) {
        self.word_if(op.TailCallKind() != TailCall::None, op.TailCallKind().keyword());
        self.put("call ");
        self.flags(*op);
        self.word_if(op.CConv() != CallingConvention::C, op.CConv().keyword());
        match op.attr("var_callee_type") {
            Some(_) => write!(self, "{} ", Ty(op.var_callee_type())),
            None => write!(self, "{} ", Returned(op.result().map(Value::ty))),
        }
        match op.callee() {
            Some(name) => self.refer(*op, name),
            None => self.operand(op.operand(0)),
        }
        self.put("(");
        self.typed_list(op.arguments());
        self.put(")");
    }

    fn intrinsic(&mut self, op: Op<'m>, intrinsic: &Intrinsic) {
        let result = op.results().first().map(Value::ty);
        let mut arguments: Vec<Argument> = op.operands().iter().map(Argument::Value).collect();
        let groups = op.def().operands;
        if groups.len() > arguments.len() && groups[arguments.len()].arity == Arity::Optional {
            arguments.extend(result.map(Argument::Poison));
        }
        for &(position, name) in intrinsic.immediates {
            arguments.insert(position, Argument::Immediate(op.attr(name).expect("a verified op")));
        }
        let mut head = format!("{} @llvm.{}", Returned(result), intrinsic.stem());
        for &slot in intrinsic.overloads {
            let (Slot::Operand(index) | Slot::Result(index)) = slot;
            let values = if let Slot::Operand(_) = slot { op.operands() } else { op.results() };
            head += &format!(".{}", Mangled(values.at(index).ty()));
        }
        self.put("call ");
        self.flags(op);
        write!(self, "{head}(");
        for (index, &argument) in arguments.iter().enumerate() {
            self.word_if(index > 0, ",");
            match argument {
                Argument::Value(value) => self.typed(value),
                Argument::Immediate(attr) => {
                    write!(self, "{} {}", Ty(argument.ty()), Number(attr, argument.ty()));
                }
                Argument::Poison(ty) => write!(self, "{} poison", Ty(ty)),
            }
        }
        self.put(")");
        let types = separated(arguments.iter().map(|argument| Ty(argument.ty())));
        self.intrinsics.insert(format!("declare {head}({types})\n"));
    }
}

impl Argument<'_> {
    fn ty(self) -> Type {
        match self {
            Self::Value(value) => value.ty(),
            Self::Immediate(attr) => attr.ty().expect("an immediate is a number"),
            Self::Poison(ty) => ty,
        }
    }
}

fn yields_floats(op: Op<'_>) -> bool {
    op.results().first().is_some_and(|result| llvm::is_float(result.ty().element()))
}
