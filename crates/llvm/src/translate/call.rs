//! Writes calls: of functions, of intrinsics and of inline assembly.

use downhaul_dialects::llvm::{
    self, AssemblySyntax, CallIntrinsic, CallSite, CallingConvention, InlineAsm, Intrinsic,
    LlvmType, TailCall,
};
use downhaul_ir::attr::AttrKind;
use downhaul_ir::decl::{Arity, Slot};
use downhaul_ir::text::separated;
use downhaul_ir::{Attr, Op, Type, Types, Value};

use super::Unit;
use super::spelling::{Mangled, Number, Quoted, Returned, Ty};

#[derive(Clone, Copy)]
enum Argument<'m> {
    Value(Value<'m>),
    Immediate(&'m Attr),
    Poison(Type),
}

impl<'m> Unit<'_, 'm> {
    /// A call or an invoke, up to the targets of the latter.
    pub(super) fn call(&mut self, opcode: &str, op: Op<'m>) {
        let (site, tail) = (CallSite(op), op.attr("TailCallKind").and_then(TailCall::read));
        self.word_if(
            tail.is_some_and(|tail| tail != TailCall::None),
            tail.map_or("", TailCall::keyword),
        );
        self.word_if(true, opcode);
        self.flags(op);
        self.word_if(site.convention() != CallingConvention::C, site.convention().keyword());
        self.parameter_attrs(op, "res_attrs", 0);
        match site.variadic_type() {
            Some(ty) => write!(self, "{} ", Ty(ty)),
            None => write!(self, "{} ", Returned(op.results().first().map(Value::ty))),
        }
        match site.callee() {
            Some(name) => self.refer(op, name),
            None => self.operand(op.operand(0)),
        }
        self.put("(");
        for (index, argument) in site.arguments().iter().enumerate() {
            self.word_if(index > 0, ",");
            write!(self, "{} ", Ty(argument.ty()));
            self.parameter_attrs(op, "arg_attrs", index);
            self.operand(argument);
        }
        self.put(")");
        self.bundles(op);
    }

    fn bundles(&mut self, op: Op<'m>) {
        for (index, (tag, values)) in llvm::bundles(op).enumerate() {
            write!(self, "{}{}(", if index == 0 { " [" } else { ", " }, Quoted(tag.as_bytes()));
            self.typed_list(values);
            self.put(")");
        }
        self.put(if llvm::bundles(op).next().is_some() { "]" } else { "" });
    }

    pub(super) fn assembly(&mut self, op: InlineAsm<'m>) {
        write!(self, "call {} asm ", Returned(op.result_type()));
        self.word_if(op.has_side_effects(), "sideeffect");
        self.word_if(op.is_align_stack(), "alignstack");
        self.word_if(op.asm_dialect() == AssemblySyntax::Intel, "inteldialect");
        write!(
            self,
            "{}, {}(",
            Quoted(op.asm_string().as_bytes()),
            Quoted(op.constraints().as_bytes())
        );
        for (index, argument) in op.arguments().iter().enumerate() {
            self.word_if(index > 0, ",");
            write!(self, "{} ", Ty(argument.ty()));
            op.element_type(index)
                .into_iter()
                .for_each(|ty| write!(self, "elementtype({}) ", Ty(ty)));
            self.operand(argument);
        }
        self.put(")");
    }

    pub(super) fn named_intrinsic(&mut self, op: CallIntrinsic<'m>) {
        let (name, overloads) = op.overloads().expect("a verified call");
        self.call_intrinsic(
            *op,
            name,
            &overloads,
            &Vec::from_iter(op.args().iter().map(Argument::Value)),
        );
        self.bundles(*op);
    }

    pub(super) fn intrinsic(&mut self, op: Op<'m>, intrinsic: &Intrinsic) {
        let attr = |name| op.attr(name).expect("a verified op");
        let mut arguments: Vec<Argument> = op.operands().iter().map(Argument::Value).collect();
        let groups = op.def().operands;
        if groups.len() > arguments.len() && groups[arguments.len()].arity == Arity::Optional {
            arguments.push(Argument::Poison(op.result(0).ty()));
        }
        for &(position, name) in intrinsic.immediates {
            arguments.insert(position, Argument::Immediate(attr(name)));
        }
        let mut overloads = Types::new();
        for &slot in intrinsic.overloads {
            let ty = match slot {
                Slot::Operand(index) => op.operand(index).ty(),
                Slot::Result(index) => op.result(index).ty(),
            };
            match ty.get() {
                Some(LlvmType::Struct { fields: Some(fields), .. }) => {
                    overloads.extend_from_slice(fields)
                }
                _ => overloads.push(ty),
            }
        }
        overloads.extend(intrinsic.overloaded_attr.and_then(|name| attr(name).ty()));
        self.call_intrinsic(op, intrinsic.stem(), &overloads, &arguments);
    }

    fn call_intrinsic(
        &mut self,
        op: Op<'m>,
        stem: &str,
        overloads: &[Type],
        arguments: &[Argument<'m>],
    ) {
        let mut head = format!("{} @llvm.{stem}", Returned(op.results().first().map(Value::ty)));
        head.extend(overloads.iter().map(|&ty| format!(".{}", Mangled(ty))));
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
        self.declarations.insert(format!("declare {head}({types})\n"));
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
