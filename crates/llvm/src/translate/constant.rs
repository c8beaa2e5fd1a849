//! Writes operands, which are numbered values or constants, and the contents of globals.

use std::collections::BTreeMap;

use downhaul_dialects::llvm::{
    self, AddressOf, BlockAddress, Constant, Func, Global, InsertValue, Instruction, LlvmType,
    LocalAddressOf, Poison, Undef, Zero,
};
use downhaul_ir::{Attr, Dense, Op, Type, Value};

use super::Unit;
use super::body::Label;
use super::spelling::{Number, Quoted, Ty, WideNumber, brackets};

/// Whether the op is written wherever its result is used, as all in an initializer are.
fn is_inline(op: Op<'_>) -> bool {
    llvm::is_constant(op) || !op.parent().is_some_and(Op::is::<Func>)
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
        match value.op().filter(|&op| is_inline(op)) {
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
            self.attribute(op, constant.value(), constant.res().ty(), position);
        } else if let Some(word) = filler(op) {
            self.put(word);
        } else if let Some(address) = op.get::<LocalAddressOf>() {
            self.put("dso_local_equivalent ");
            self.refer(op, address.function_name());
        } else if let Some((function, block)) = op.get().and_then(BlockAddress::target) {
            self.put("blockaddress(");
            self.refer(op, function.sym_name());
            write!(self, ", %{})", Label::Tag(llvm::tag_of(block).expect("it was found by a tag")));
        } else if let Some(address) = op.get() {
            self.address(address, ["(", ")"]);
        } else {
            write!(self, "{} (", op.name().trim_start_matches("llvm."));
            self.typed_list(op.operands());
            if op.interface() == Some(&Instruction::Cast) {
                write!(self, " to {}", Ty(op.result(0).ty()));
            }
            self.put(")");
        }
    }

    /// LLVM wants no type before an expression that an alias stands for.
    pub(super) fn aliasee(&mut self, address: Value<'m>) {
        if address.producer::<AddressOf>().is_some() {
            self.typed(address)
        } else {
            self.operand(address)
        }
    }

    /// Writes the member at `position` of the attribute of `op` that fills a `ty`.
    fn attribute(&mut self, op: Op<'m>, value: &Attr, ty: Type, position: &[u64]) {
        if let Attr::Array(items) = value {
            let item = |unit: &mut Self, index: u64, rest| {
                unit.attribute(op, &items[index as usize], member(ty, index), rest);
            };
            return match position {
                [index, rest @ ..] => item(self, *index, rest),
                [] => self.members(ty, items.len() as u64, |unit, index| {
                    write!(unit, "{} ", Ty(member(ty, index)));
                    item(unit, index, &[]);
                }),
            };
        }
        if let (Attr::Dense(dense), [outer @ .., half]) = (value, position)
            && dense.ty().element().is_complex()
            && let (pair, first) = descend(ty, outer)
            && matches!(pair.get(), Some(LlvmType::Struct { .. }))
        {
            return write!(
                self,
                "{}",
                Number(&dense.scalar(2 * first + *half as usize), member(pair, *half))
            );
        }
        let (ty, first) = descend(ty, position);
        match (
            llvm::resource(op, value).map(Attr::from).as_ref().unwrap_or(value),
            llvm::string_bytes(value),
        ) {
            (elements @ (Attr::Dense(_) | Attr::Wide(_)), _) => self.dense(elements, ty, first),
            (_, Some(bytes)) if ty == Type::I8 => write!(self, "{}", bytes[first] as i8),
            (_, Some(bytes)) => write!(self, "c{}", Quoted(bytes)),
            _ => match llvm::filler(value) {
                Some(word) => self.put(word),
                None => write!(self, "{}", Number(value, ty)),
            },
        }
    }

    /// Writes as many of the elements as `ty` holds, starting at `first`.
    fn dense(&mut self, elements: &Attr, ty: Type, first: usize) {
        let (count, member) = match (ty.get(), llvm::lanes(ty), elements) {
            (Some(LlvmType::Array { length, element }), ..) => (*length as usize, *element),
            (Some(LlvmType::Struct { .. }), _, Attr::Dense(dense)) => {
                return self.members(ty, 2, |unit, half| {
                    let part = dense.scalar(2 * first + half as usize);
                    let ty = part.ty().expect("it is a number");
                    write!(unit, "{} {}", Ty(ty), Number(&part, ty));
                });
            }
            (_, Some(lanes), _) => (lanes as usize, ty.element()),
            (.., Attr::Dense(dense)) => {
                return write!(self, "{}", Number(&dense.scalar(first), ty));
            }
            (.., Attr::Wide(wide)) => return write!(self, "{}", WideNumber(wide.at(first), ty)),
            _ => unreachable!("these are elements"),
        };
        if let Attr::Dense(dense) = elements {
            if dense.is_empty() || dense.is_splat() && dense.data().iter().all(|&byte| byte == 0) {
                return self.put("zeroinitializer");
            } else if dense.is_splat() && ty.is_vector() {
                return write!(self, "splat ({} {})", Ty(member), Number(&dense.scalar(0), member));
            }
        }
        let stride = llvm::flattened(member).1 as usize;
        self.members(ty, count as u64, |unit, index| {
            write!(unit, "{} ", Ty(member));
            unit.dense(elements, member, first + index as usize * stride);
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
            (Some(value), _) => self.attribute(*op, value, ty, &[]),
            (_, Some(block)) => self.built(&Content::of(block.yielded().at(0)), ty),
            _ => self.put("undef"),
        }
    }

    fn built(&mut self, content: &Content<'m>, ty: Type) {
        match content {
            Content::Part(op, position) => self.constant(*op, position),
            Content::Edited(op, position, replaced) => {
                self.members(ty, llvm::member_count(ty).unwrap_or(0), |unit, index| {
                    let member = member(ty, index);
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

fn member(ty: Type, index: u64) -> Type {
    llvm::member(ty, index).expect("a verified position")
}

/// The type at a position in an array, and how many elements come before it.
fn descend(ty: Type, position: &[u64]) -> (Type, usize) {
    position.iter().fold((ty, 0), |(ty, first), &index| {
        (member(ty, index), first + (index * llvm::flattened(member(ty, index)).1) as usize)
    })
}

/// Whether the constant's bytes are exactly those of a `ty` in memory.
fn is_memory_image(dense: &Dense, mut ty: Type) -> bool {
    while let Some(LlvmType::Array { element, .. }) = ty.get() {
        ty = *element;
    }
    let bits = ty.bits().filter(|bits| [8, 16, 32, 64].contains(bits));
    !dense.is_splat() && bits.is_some() && bits == dense.ty().element().bits()
}
