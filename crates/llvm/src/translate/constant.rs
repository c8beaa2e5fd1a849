//! Writes operands, which are numbered values or constants, and the contents of globals.

use std::collections::BTreeMap;

use downhaul_dialects::llvm::{
    self, AddressOf, Constant, Global, InsertValue, LlvmType, Poison, Undef, Zero,
};
use downhaul_ir::{Attr, Dense, Op, Type, Value};

use super::Unit;
use super::spelling::{Number, Quoted, Ty, brackets};

/// Whether the op is no instruction, but is written wherever its result is used.
pub fn is_constant(op: Op<'_>) -> bool {
    op.is::<Constant>() || op.is::<AddressOf>() || filler(op).is_some()
}

fn filler(op: Op<'_>) -> Option<&'static str> {
    let fillers = [(Zero::DEF, "zeroinitializer"), (Undef::DEF, "undef"), (Poison::DEF, "poison")];
    fillers.into_iter().find(|(def, _)| op.def() == *def).map(|(_, word)| word)
}

/// An aggregate that a global's initializer builds.
enum Content<'m> {
    /// The member of a constant at this position.
    Part(Op<'m>, Vec<u64>),
    /// A part in which some members have been replaced.
    Edited(Op<'m>, Vec<u64>, BTreeMap<u64, Content<'m>>),
}

impl<'m> Unit<'_, 'm> {
    /// `type value`
    pub(super) fn typed(&mut self, value: Value<'m>) {
        write!(self, "{} ", Ty(value.ty()));
        self.operand(value);
    }

    pub(super) fn operand(&mut self, value: Value<'m>) {
        match value.op().filter(|&op| is_constant(op)) {
            Some(op) => self.constant(op, &[]),
            None => {
                let number = self.values[value.id];
                write!(self, "%{number}");
            }
        }
    }

    /// Writes a constant, or its member at a position.
    fn constant(&mut self, op: Op<'m>, position: &[u64]) {
        if let Some(address) = op.get::<AddressOf>() {
            self.refer(op, address.global_name());
        } else if let Some(constant) = op.get::<Constant>() {
            let descend = |(ty, first): (Type, u64), &index: &u64| {
                let member = llvm::member(ty, index).expect("a verified position");
                (member, first + index * llvm::flattened(member).1)
            };
            let (ty, first) = position.iter().fold((constant.res().ty(), 0), descend);
            self.attribute(constant.value(), ty, first as usize);
        } else {
            self.put(filler(op).expect("a verified initializer"));
        }
    }

    /// Writes as many of the attribute's elements as `ty` holds, starting at `first`.
    fn attribute(&mut self, value: &Attr, ty: Type, first: usize) {
        match (value, llvm::string_bytes(value)) {
            (Attr::Dense(dense), _) => self.dense(dense, ty, first),
            (_, Some(bytes)) if ty == Type::I8 => write!(self, "{}", bytes[first] as i8),
            (_, Some(bytes)) => write!(self, "c{}", Quoted(bytes)),
            _ => write!(self, "{}", Number(value, ty)),
        }
    }

    fn dense(&mut self, dense: &Dense, ty: Type, first: usize) {
        let (count, member) = match (ty.get(), llvm::lanes(ty)) {
            (Some(LlvmType::Array { length, element }), _) => (*length as usize, *element),
            (_, Some(lanes)) => (lanes as usize, ty.element()),
            _ => return write!(self, "{}", Number(&dense.scalar(first), ty)),
        };
        if dense.is_empty() || dense.is_splat() && dense.bits(0) == 0 {
            return self.put("zeroinitializer");
        }
        if dense.is_splat() && ty.is_vector() {
            return write!(self, "splat ({} {})", Ty(member), Number(&dense.scalar(0), member));
        }
        let stride = llvm::flattened(member).1 as usize;
        self.members(ty, count as u64, |unit, index| {
            write!(unit, "{} ", Ty(member));
            unit.dense(dense, member, first + index as usize * stride);
        });
    }

    fn members(&mut self, ty: Type, count: u64, mut write: impl FnMut(&mut Self, u64)) {
        let [open, close] = brackets(ty);
        self.put(open);
        for index in 0..count {
            self.word_if(index > 0, ",");
            write(self, index);
        }
        self.put(close);
    }

    /// Writes a global's type and content, and gives it an alignment if that needs one.
    pub(super) fn content(&mut self, op: Global<'m>, alignment: &mut u64) {
        let ty = op.global_type();
        if let Some(Attr::Dense(dense)) = op.value()
            && is_memory_image(dense, ty)
        {
            // LLVM reads a string a hundred times faster than a list of numbers.
            let bytes = dense.data();
            *alignment = if *alignment == 0 { 16 } else { *alignment };
            return write!(self, "[{} x i8] c{}", bytes.len(), Quoted(bytes));
        }
        write!(self, "{} ", Ty(ty));
        match (op.value(), op.initializer().blocks().next()) {
            (Some(value), _) => self.attribute(value, ty, 0),
            (_, Some(block)) => self.built(&Content::of(block.yielded().at(0)), ty),
            _ => self.put("undef"),
        }
    }

    fn built(&mut self, content: &Content<'m>, ty: Type) {
        match content {
            Content::Part(op, position) => self.constant(*op, position),
            Content::Edited(op, position, replaced) => {
                self.members(ty, llvm::member_count(ty).unwrap_or(0), |unit, index| {
                    let member = llvm::member(ty, index).expect("the index is in range");
                    write!(unit, "{} ", Ty(member));
                    match replaced.get(&index) {
                        Some(content) => unit.built(content, member),
                        None => unit.constant(*op, &[position, &[index][..]].concat()),
                    }
                });
            }
        }
    }
}

impl<'m> Content<'m> {
    fn of(mut value: Value<'m>) -> Self {
        let mut insertions = Vec::new();
        while let Some(insertion) = value.producer::<InsertValue>() {
            insertions.push(insertion);
            value = insertion.container();
        }
        let mut whole = Self::Part(value.op().expect("a verified initializer"), Vec::new());
        for insertion in insertions.into_iter().rev() {
            let path = insertion.position().iter();
            *path.fold(&mut whole, |at, &index| at.member(index as u64)) =
                Self::of(insertion.value());
        }
        whole
    }

    fn member(&mut self, index: u64) -> &mut Self {
        if let Self::Part(op, position) = self {
            *self = Self::Edited(*op, std::mem::take(position), BTreeMap::new());
        }
        let Self::Edited(op, position, replaced) = self else { unreachable!("it was just edited") };
        replaced.entry(index).or_insert_with(|| Self::Part(*op, [position, &[index][..]].concat()))
    }
}

/// Whether the constant's bytes are exactly those of a `ty` in memory.
fn is_memory_image(dense: &Dense, mut ty: Type) -> bool {
    while let Some(LlvmType::Array { element, .. }) = ty.get() {
        ty = *element;
    }
    let bits = ty.bits().filter(|bits| [8, 16, 32, 64].contains(bits));
    !dense.is_splat() && bits.is_some() && bits == dense.ty().element().bits()
}
