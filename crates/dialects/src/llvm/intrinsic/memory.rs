//! Intrinsics that touch memory or have other effects.

use downhaul_ir::attr::{AnyInt, Array, AttrKind, Bool, I32, Int, SymbolRef};
use downhaul_ir::decl::Slot::{self, Operand, Result as Output};
use downhaul_ir::decl::{AttrDef, Directive, one};
use downhaul_ir::{Check, Op, OpDef, Type, TypeRule, Value, op, require};

use super::Intrinsic;
use crate::fields::in_angles;
use crate::llvm::metadata::ALIASING;
use crate::llvm::parameters::{PARAMETERS, SUITABLE, check_parameters};
use crate::llvm::rules::*;
use crate::llvm::{Flag, Func, is_pointer, lanes, ptr};

pub(in crate::llvm) const MEMORY_INTRINSICS: &[&OpDef] = &[
    Memcpy::DEF,
    Memmove::DEF,
    Memset::DEF,
    MemcpyInline::DEF,
    MemsetInline::DEF,
    Prefetch::DEF,
    MaskedLoad::DEF,
    MaskedStore::DEF,
    MaskedGather::DEF,
    MaskedScatter::DEF,
    ExpandLoad::DEF,
    CompressStore::DEF,
    VaStart::DEF,
    VaCopy::DEF,
    VaEnd::DEF,
    ThreadLocalAddress::DEF,
    TypeIdFor::DEF,
    StackSave::DEF,
    StackRestore::DEF,
    Trap::DEF,
    DebugTrap::DEF,
    SanitizerTrap::DEF,
];

const BYTE: TypeRule = TypeRule::new("i8", |ty| ty == Type::I8);
const ADDRESSES: TypeRule =
    TypeRule::new("a 1-D vector of pointers", |ty| lanes(ty).is_some() && is_pointer(ty.element()));

const ACCESS: &[AttrDef] =
    &AttrDef::joined::<{ PARAMETERS.len() + ALIASING.len() }>(&[PARAMETERS, ALIASING]);

const LANES: &str = "The mask, the data and any addresses have the same lanes.";

const fn copy(name: &'static str) -> Intrinsic {
    Intrinsic::new(name, &[Operand(0), Operand(1), Operand(2)]).passing(&[(3, "isVolatile")])
}

const fn inline(name: &'static str, overloads: &'static [Slot]) -> Intrinsic {
    let passing = Intrinsic::new(name, overloads).passing(&[(2, "len"), (3, "isVolatile")]);
    Intrinsic { overloaded_attr: Some("len"), ..passing }
}

const fn masked_read(name: &'static str) -> Intrinsic {
    Intrinsic::new(name, &[Output(0), Operand(0)]).passing(&[(1, "alignment")])
}

const fn masked_write(name: &'static str) -> Intrinsic {
    Intrinsic::new(name, &[Operand(0), Operand(1)]).passing(&[(2, "alignment")])
}

op! {
    /// Copies `len` bytes between places that are the same or do not overlap.
    "llvm.intr.memcpy" Memcpy(dst: POINTER, src: POINTER, len: INTEGER) { isVolatile: Bool, ..ACCESS } -> ()
    implements(copy("llvm.memcpy"))
    requires { attributes SUITABLE => |op| check_attrs(*op), }

    /// Copies `len` bytes between places that may overlap.
    "llvm.intr.memmove" Memmove(dst: POINTER, src: POINTER, len: INTEGER) { isVolatile: Bool, ..ACCESS } -> ()
    implements(copy("llvm.memmove"))
    requires { attributes SUITABLE => |op| check_attrs(*op), }

    /// Fills `len` bytes with `val`.
    "llvm.intr.memset" Memset(dst: POINTER, val: BYTE, len: INTEGER) { isVolatile: Bool, ..ACCESS } -> ()
    implements(Intrinsic::new("llvm.memset", &[Operand(0), Operand(2)]).passing(&[(3, "isVolatile")]))
    requires { attributes SUITABLE => |op| check_attrs(*op), }

    /// Like `llvm.intr.memcpy`, but never a call of the C library.
    "llvm.intr.memcpy.inline" MemcpyInline(dst: POINTER, src: POINTER) {
        len: AnyInt, isVolatile: Bool, ..ACCESS
    } -> ()
    implements(inline("llvm.memcpy.inline", &[Operand(0), Operand(1)]))
    requires { attributes SUITABLE => |op| check_attrs(*op), }

    /// Like `llvm.intr.memset`, but never a call of the C library.
    "llvm.intr.memset.inline" MemsetInline(dst: POINTER, val: BYTE) { len: AnyInt, isVolatile: Bool, ..ACCESS }
        -> ()
    implements(inline("llvm.memset.inline", &[Operand(0)]))
    requires { attributes SUITABLE => |op| check_attrs(*op), }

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
        nontemporal: Flag = false,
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

    /// Reads consecutive elements into the lanes that the mask selects.
    "llvm.intr.masked.expandload" ExpandLoad(ptr: LOCAL, mask: MASK, passthru: VECTOR) { ..PARAMETERS }
        -> (res: VECTOR)
    implements(Intrinsic::new("llvm.masked.expandload", &[Output(0)]))
    infer(|op| one(op.passthru().ty()))
    requires {
        attributes SUITABLE => |op| check_attrs(*op),
        lanes LANES => |op| check_lanes(op.passthru(), &[op.mask()]),
    }
    ensures { pass_thru "`pass_thru` has the result's type." => |op| check_rest(Some(op.passthru()), op.res()), }

    /// Writes the lanes that the mask selects to consecutive elements.
    "llvm.intr.masked.compressstore" CompressStore(value: VECTOR, ptr: LOCAL, mask: MASK) { ..PARAMETERS }
        -> ()
    implements(Intrinsic::on_first("llvm.masked.compressstore"))
    requires {
        attributes SUITABLE => |op| check_attrs(*op),
        lanes LANES => |op| check_lanes(op.value(), &[op.mask()]),
    }

    /// Begins a list of the function's variadic arguments.
    "llvm.intr.vastart" VaStart(arg_list: POINTER) -> ()
    implements(Intrinsic::on_first("llvm.va_start"))
    syntax "$arg_list $attrs : $type(arg_list)"
    requires {
        variadic "It stands in a variadic function." => |op| {
            let function = op.ancestors().find_map(Op::get::<Func>);
            require!(function.is_some_and(|it| it.signature().is_variadic), "it does not")
        },
    }

    /// Copies a list of variadic arguments.
    "llvm.intr.vacopy" VaCopy(dest_list: POINTER, src_list: POINTER) -> ()
    implements(Intrinsic::on_first("llvm.va_copy"))
    syntax "$src_list to $dest_list $attrs : $type(dest_list), $type(src_list)"
    requires { operands "The operands have one type." => |op| same_operands(*op), }

    /// Ends a list of variadic arguments.
    "llvm.intr.vaend" VaEnd(arg_list: POINTER) -> ()
    implements(Intrinsic::on_first("llvm.va_end"))
    syntax "$arg_list $attrs : $type(arg_list)"

    /// The address of this thread's copy of a global.
    "llvm.intr.threadlocal.address" ThreadLocalAddress(global: POINTER) -> (res: POINTER)
    implements(Intrinsic::on_first("llvm.threadlocal.address"))
    infer(|op| like_first(*op))
    requires {
        global "The operand is the address of a `thread_local` global." => |op| {
            let name = op.global().op().and_then(|it| SymbolRef::read(it.attr("global_name")?));
            let global = name.and_then(|name| op.symbol(name));
            require!(global.is_some_and(|it| it.attr("thread_local_").is_some()), "it is not")
        },
    }
    ensures { result_type "The result has the operand's type." => |op| inferred_exactly(*op), }

    /// The number by which a landing pad says that it caught this type.
    "llvm.intr.eh.typeid.for" TypeIdFor(type_info: POINTER) -> (res: WORD)
    implements(Intrinsic::on_first("llvm.eh.typeid.for"))
    syntax "$type_info $attrs : $signature"

    /// Marks the top of the stack.
    "llvm.intr.stacksave" StackSave() -> (res: POINTER)
    implements(Intrinsic::new("llvm.stacksave", &[Output(0)]))
    syntax "$attrs : $type(res)"
    infer(|_| one(ptr()))
    requires { parent IN_CODE => |op| in_code(*op), }

    /// Releases the stack slots that were reserved after a mark.
    "llvm.intr.stackrestore" StackRestore(ptr: POINTER) -> ()
    implements(Intrinsic::on_first("llvm.stackrestore"))
    syntax "$ptr $attrs : $type(ptr)"

    /// Ends the process with a signal.
    "llvm.intr.trap" Trap() -> ()
    implements(Intrinsic::new("llvm.trap", &[]))
    syntax "$attrs"
    requires { parent IN_CODE => |op| in_code(*op), }

    /// Stops in the debugger.
    "llvm.intr.debugtrap" DebugTrap() -> ()
    implements(Intrinsic::new("llvm.debugtrap", &[]))
    syntax "$attrs"
    requires { parent IN_CODE => |op| in_code(*op), }

    /// Ends the process with a signal, at an instruction that says which check failed.
    "llvm.intr.ubsantrap" SanitizerTrap() { failureKind: Int<i8> } -> ()
    implements(Intrinsic::new("llvm.ubsantrap", &[]).passing(&[(0, "failureKind")]))
    syntax "$PROPERTIES $attrs"
    requires { parent IN_CODE => |op| in_code(*op), }
}

/// `<{failureKind = 1 : i8}>`
const PROPERTIES: Directive = Directive::new(
    |p, draft| in_angles(p, |p| p.attr_dict(&mut draft.state.attrs)),
    |op, p| op.attr("failureKind").into_iter().for_each(|it| write!(p, "<{{failureKind = {it}}}>")),
)
.spelling(&["failureKind"]);

fn check_attrs(op: Op<'_>) -> Check {
    // MLIR lets the list of dictionaries stop short here.
    let mut inputs = op.operands().types();
    inputs.truncate(op.attr("arg_attrs").and_then(Array::read).map_or(0, <[_]>::len));
    check_parameters(op, &inputs, op.results().first().map(Value::ty))
}

fn check_lanes(data: Value<'_>, others: &[Value<'_>]) -> Check {
    others.iter().try_for_each(|other| same_lanes(data.ty(), other.ty()))
}

fn check_rest(pass_thru: Option<Value<'_>>, result: Value<'_>) -> Check {
    pass_thru.map_or(Ok(()), |rest| same_types("`pass_thru` is", &[rest.ty()], &[result.ty()]))
}
