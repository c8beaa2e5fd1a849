//! Calls, and what a function receives and returns.
//!
//! Scalars go as in C. Only a function that is local to the module may have vectors: each goes by
//! a pointer, and the one for its result comes first.

use downhaul_dialects::llvm::{self, AddressOf, Call, CallingConvention, Func, Return, TailCall};
use downhaul_ir as ir;

use super::address::stride;
use super::value::{Parts, Value, shape, shape_of};
use super::{Reason, Selector};
use crate::code::{Address, SLOTS};
use crate::machine::Machine;
use crate::shape::{Element, Shape};

impl<'m, M: Machine> Selector<'m, M> {
    pub(super) fn check_function(&self, op: AddressOf<'m>) -> Result<(), Reason> {
        let function = op.symbol(op.global_name()).and_then(ir::Op::get::<Func>);
        check_signature(function.ok_or("it has no globals")?).map(drop)
    }

    pub(super) fn receive(&mut self, entry: ir::Block<'m>) -> Result<(), Reason> {
        let function = entry.parent().and_then(ir::Op::get::<Func>).expect("it is a function's");
        let result = check_signature(function)?;
        self.result_pointer =
            result.filter(|shape| shape.is_vector).map(|_| self.parameter(Shape::I64));
        let shapes = entry.arguments().iter().map(shape);
        let floats = shapes.filter(|shape| !shape.is_vector && !shape.is_general()).count();
        let integers =
            entry.arguments().len() - floats + usize::from(self.result_pointer.is_some());
        if floats > SLOTS || integers > M::MOST_PARAMETERS {
            return Err("it has too many parameters");
        }
        for argument in entry.arguments() {
            let shape = shape(argument);
            let reg = self.parameter(if shape.is_vector { Shape::I64 } else { shape });
            let value = if shape.is_vector {
                self.load(shape, Address::of(reg))
            } else {
                self.single(shape, reg)
            };
            self.values.insert(argument.id, value);
        }
        Ok(())
    }

    pub(super) fn leave(&mut self, op: Return<'m>) {
        let result = op.arg().map(|result| self.value(result));
        if let Some((result, pointer)) = result.zip(self.result_pointer) {
            self.store(result, Address::of(pointer));
            return self.machine.leave(None);
        }
        let result = result.map(|result| self.part(result, 0));
        self.machine.leave(result);
    }

    pub(super) fn call(&mut self, op: Call<'m>) -> Result<Option<Value>, Reason> {
        let callee = op.function().ok_or("it calls only by name")?;
        if op.TailCallKind() == TailCall::MustTail || llvm::bundles(*op).next().is_some() {
            return Err("it knows neither `musttail` nor operand bundles");
        }
        let result = check_signature(callee)?;
        let place = result
            .filter(|shape| shape.is_vector)
            .map(|shape| (shape, self.reserve(shape.bytes())));
        let mut arguments = Parts::from_iter(place.map(|(_, place)| self.machine.locate(place)));
        for argument in op.arguments() {
            let value = self.value(argument);
            arguments.push(if value.shape.is_vector {
                let copy = self.reserve(value.shape.bytes());
                self.store(value, copy);
                self.machine.locate(copy)
            } else {
                self.part(value, 0)
            });
        }
        if arguments.len() > SLOTS {
            return Err("it passes at most six arguments");
        }
        let (symbol, scalar) =
            (self.symbol(callee.sym_name()), result.filter(|shape| !shape.is_vector));
        let reg = self.machine.call(symbol, &arguments, scalar);
        let returned = scalar.zip(reg).map(|(shape, reg)| self.single(shape, reg));
        Ok(returned.or_else(|| place.map(|(shape, place)| self.load(shape, place))))
    }

    /// Calls the C library on each lane, given the names for `f32` and `f64`.
    pub(super) fn in_library(
        &mut self,
        names: [&'m str; 2],
        op: ir::Op<'m>,
    ) -> Result<Value, Reason> {
        let operands = self.floats(op)?;
        let scalar = Shape::scalar(operands[0].shape.element);
        let symbol = self.symbol(names[usize::from(scalar.element == Element::F64)]);
        Ok(self.lane_by_lane(scalar.element, &operands, &mut |s, scalars| {
            let arguments = Parts::from_iter(scalars.iter().map(|&scalar| s.part(scalar, 0)));
            let result = s.machine.call(symbol, &arguments, Some(scalar));
            s.single(scalar, result.expect("the call has a result"))
        }))
    }
}

/// Returns the shape of the result.
fn check_signature(function: Func<'_>) -> Result<Option<Shape>, Reason> {
    let signature = function.signature();
    if signature.is_variadic || function.CConv() != CallingConvention::C {
        return Err("it knows only C's convention, with a fixed number of arguments");
    }
    let attrs = |index| llvm::parameter_attrs(*function, "arg_attrs", index);
    if (0..signature.inputs.len()).flat_map(attrs).any(|(name, _)| llvm::PASSING.contains(&name)) {
        return Err("it passes each argument as it is, and knows no `llvm.byval` or its like");
    }
    for &ty in signature.inputs.iter().chain(&signature.result) {
        let shape = shape_of(ty)?;
        stride(ty)?;
        // C extends a narrow integer as its attributes say, and has its own ways with vectors.
        if (shape.is_vector || shape.element.bits() < 32) && !function.linkage().is_local() {
            return Err("only a local function can take or return vectors and narrow numbers");
        }
    }
    signature.result.map(shape_of).transpose()
}
