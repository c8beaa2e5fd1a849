//! Intrinsics that touch memory or have other effects.

use downhaul_ir::attr::{Bool, I32};
use downhaul_ir::decl::Slot::{Operand, Result as Output};
use downhaul_ir::decl::one;
use downhaul_ir::{Check, OpDef, Type, TypeRule, Value, op, require};

use super::Intrinsic;
use crate::llvm::rules::*;
use crate::llvm::{is_pointer, lanes, ptr};

pub(in crate::llvm) const MEMORY_INTRINSICS: &[&OpDef] = &[
    Memcpy::DEF,
    Memmove::DEF,
    Memset::DEF,
    Prefetch::DEF,
    MaskedLoad::DEF,
    MaskedStore::DEF,
    MaskedGather::DEF,
    MaskedScatter::DEF,
    StackSave::DEF,
    StackRestore::DEF,
    Trap::DEF,
];

const BYTE: TypeRule = TypeRule::new("i8", |ty| ty == Type::I8);
const LOCAL: TypeRule = TypeRule::new("!llvm.ptr", |ty| ty == ptr());
const ADDRESSES: TypeRule =
    TypeRule::new("a 1-D vector of pointers", |ty| lanes(ty).is_some() && is_pointer(ty.element()));

const LANES: &str = "The mask, the data and any addresses have the same lanes.";

const fn copy(name: &'static str) -> Intrinsic {
    Intrinsic::new(name, &[Operand(0), Operand(1), Operand(2)]).passing(&[(3, "isVolatile")])
}

const fn masked_read(name: &'static str) -> Intrinsic {
    Intrinsic::new(name, &[Output(0), Operand(0)]).passing(&[(1, "alignment")])
}

const fn masked_write(name: &'static str) -> Intrinsic {
    Intrinsic::new(name, &[Operand(0), Operand(1)]).passing(&[(2, "alignment")])
}

op! {
    /// Copies `len` bytes between places that are the same or do not overlap.
    "llvm.intr.memcpy" Memcpy(dst: LOCAL, src: LOCAL, len: INTEGER) { isVolatile: Bool } -> ()
    implements(copy("llvm.memcpy"))

    /// Copies `len` bytes between places that may overlap.
    "llvm.intr.memmove" Memmove(dst: LOCAL, src: LOCAL, len: INTEGER) { isVolatile: Bool } -> ()
    implements(copy("llvm.memmove"))

    /// Fills `len` bytes with `val`.
    "llvm.intr.memset" Memset(dst: LOCAL, val: BYTE, len: INTEGER) { isVolatile: Bool } -> ()
    implements(Intrinsic::new("llvm.memset", &[Operand(0), Operand(2)]).passing(&[(3, "isVolatile")]))

    /// Hints that memory will soon be read (`rw` = 0) or written (1), as code (`cache` = 0) or
    /// data (1), and how close to keep it (`hint`, from 0 to 3).
    "llvm.intr.prefetch" Prefetch(addr: POINTER) { rw: I32, hint: I32, cache: I32 } -> ()
    implements(Intrinsic::on_first("llvm.prefetch").passing(&[(1, "rw"), (2, "hint"), (3, "cache")]))
    requires {
        range "`rw` and `cache` are 0 or 1, and `hint` is from 0 to 3." => |op| {
            let settings = [("rw", op.rw(), 1), ("hint", op.hint(), 3), ("cache", op.cache(), 1)];
            settings.into_iter().try_for_each(|(name, value, most)| {
                require!((0..=most).contains(&value), "`{name}` is {value}")
            })
        },
    }

    /// Reads the lanes that the mask selects. The others are those of `pass_thru`, or poison.
    "llvm.intr.masked.load" MaskedLoad(data: POINTER, mask: BOOLS, pass_thru: VECTOR?) {
        alignment: I32,
    } -> (res: VECTOR)
    implements(masked_read("llvm.masked.load"))
    syntax "$data, $mask$(, $pass_thru)? $attrs : $signature"
    requires { alignment ALIGNMENT => |op| alignment(*op), }
    ensures {
        lanes LANES => |op| check_lanes(op.res(), &[op.mask()]),
        pass_thru "`pass_thru` has the result's type." => |op| check_rest(op.pass_thru(), op.res()),
    }

    /// Writes the lanes that the mask selects.
    "llvm.intr.masked.store" MaskedStore(value: VECTOR, data: POINTER, mask: BOOLS) {
        alignment: I32,
    } -> ()
    implements(masked_write("llvm.masked.store"))
    syntax "$value, $data, $mask $attrs : $type(value), $type(mask) into $type(data)"
    requires {
        alignment ALIGNMENT => |op| alignment(*op),
        lanes LANES => |op| check_lanes(op.value(), &[op.mask()]),
    }

    /// Reads each lane that the mask selects from its own address. The others are those of
    /// `pass_thru`, or poison.
    "llvm.intr.masked.gather" MaskedGather(ptrs: ADDRESSES, mask: BOOLS, pass_thru: VECTOR?) {
        alignment: I32,
    } -> (res: VECTOR)
    implements(masked_read("llvm.masked.gather"))
    syntax "$ptrs, $mask$(, $pass_thru)? $attrs : $signature"
    requires { alignment ALIGNMENT => |op| alignment(*op), }
    ensures {
        lanes LANES => |op| check_lanes(op.res(), &[op.ptrs(), op.mask()]),
        pass_thru "`pass_thru` has the result's type." => |op| check_rest(op.pass_thru(), op.res()),
    }

    /// Writes each lane that the mask selects to its own address, from the first to the last.
    "llvm.intr.masked.scatter" MaskedScatter(value: VECTOR, ptrs: ADDRESSES, mask: BOOLS) {
        alignment: I32,
    } -> ()
    implements(masked_write("llvm.masked.scatter"))
    syntax "$value, $ptrs, $mask $attrs : $type(value), $type(mask) into $type(ptrs)"
    requires {
        alignment ALIGNMENT => |op| alignment(*op),
        lanes LANES => |op| check_lanes(op.value(), &[op.ptrs(), op.mask()]),
    }

    /// Marks the top of the stack.
    "llvm.intr.stacksave" StackSave() -> (res: LOCAL)
    implements(Intrinsic::new("llvm.stacksave", &[Output(0)]))
    syntax "$attrs : $type(res)"
    infer(|_| one(ptr()))
    requires { parent IN_CODE => |op| in_code(*op), }

    /// Releases the stack slots that were reserved after a mark.
    "llvm.intr.stackrestore" StackRestore(ptr: LOCAL) -> ()
    implements(Intrinsic::on_first("llvm.stackrestore"))
    syntax "$ptr $attrs : $type(ptr)"

    /// Ends the process with a signal.
    "llvm.intr.trap" Trap() -> ()
    implements(Intrinsic::new("llvm.trap", &[]))
    syntax "$attrs"
    requires { parent IN_CODE => |op| in_code(*op), }
}

fn check_lanes(data: Value<'_>, others: &[Value<'_>]) -> Check {
    others.iter().try_for_each(|other| same_lanes(data.ty(), other.ty()))
}

fn check_rest(pass_thru: Option<Value<'_>>, result: Value<'_>) -> Check {
    pass_thru.map_or(Ok(()), |rest| same_types("`pass_thru` is", &[rest.ty()], &[result.ty()]))
}
