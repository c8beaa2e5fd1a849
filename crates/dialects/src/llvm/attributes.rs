//! The dialect's enumerations and sets of flags. Their keywords are LLVM's own.

use std::fmt::{self, Display};

use downhaul_ir::attr::{AttrKind, I32};
use downhaul_ir::text::{Parsed, Parser, Printer};
use downhaul_ir::{Attr, enum_attr};

use super::metadata;
use crate::fields::in_angles;
pub use crate::flags::Flag;
use crate::flags::{flags, joined};

enum_attr! {
    pub enum ICmpPredicate(i64) {
        Eq = "eq", Ne = "ne", Slt = "slt", Sle = "sle", Sgt = "sgt", Sge = "sge",
        Ult = "ult", Ule = "ule", Ugt = "ugt", Uge = "uge",
    }
}

enum_attr! {
    pub enum FCmpPredicate(i64) {
        False = "_false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole",
        One = "one", Ord = "ord", Ueq = "ueq", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule",
        Une = "une", Uno = "uno", True = "_true",
    }
}

enum_attr! {
    pub enum AtomicOrdering(i64) {
        NotAtomic = "not_atomic", Unordered = "unordered", Monotonic = "monotonic",
        /// LLVM reserves this number, and no op accepts it.
        Consume = "consume",
        Acquire = "acquire", Release = "release", AcqRel = "acq_rel", SeqCst = "seq_cst",
    }
}

enum_attr! {
    pub enum Linkage("#llvm.linkage<", ">") {
        External = "external", Internal = "internal", Private = "private", Weak = "weak",
        WeakOdr = "weak_odr", Linkonce = "linkonce", LinkonceOdr = "linkonce_odr",
        ExternWeak = "extern_weak", AvailableExternally = "available_externally",
        Appending = "appending", Common = "common",
    }
}

enum_attr! {
    pub enum Visibility(i64) { Default = "default", Hidden = "hidden", Protected = "protected" }
}

enum_attr! {
    pub enum UnnamedAddr(i64) {
        None = "none", Local = "local_unnamed_addr", Global = "unnamed_addr",
    }
}

enum_attr! {
    /// Those of processors that run programs of their own.
    pub enum CallingConvention("#llvm.cconv<", ">") {
        C = "ccc", Fast = "fastcc", Cold = "coldcc", Tail = "tailcc", Swift = "swiftcc",
        SwiftTail = "swifttailcc", PreserveMost = "preserve_mostcc", PreserveAll = "preserve_allcc",
        FastTls = "cxx_fast_tlscc", StdCall = "x86_stdcallcc", FastCall = "x86_fastcallcc",
        ThisCall = "x86_thiscallcc", VectorCall = "x86_vectorcallcc", RegCall = "x86_regcallcc",
        SysV = "x86_64_sysvcc", Win64 = "win64cc", Apcs = "arm_apcscc", Aapcs = "arm_aapcscc",
        AapcsVfp = "arm_aapcs_vfpcc",
    }
}

enum_attr! {
    pub enum TailCall("#llvm.tailcallkind<", ">") {
        None = "none", NoTail = "notail", Tail = "tail", MustTail = "musttail",
    }
}

enum_attr! {
    pub enum FramePointer("#llvm.framePointerKind<", ">") {
        None = "none", NonLeafNoReserve = "\"non-leaf-no-reserve\"", NonLeaf = "\"non-leaf\"",
        All = "all", Reserved = "reserved",
    }
}

enum_attr! {
    pub enum UnwindTable("#llvm.uwtableKind<", ">") { None = "none", Sync = "sync", Async = "async" }
}

pub(super) fn parse(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    Ok(Some(match mnemonic {
        "fastmath" => Attr::dialect(in_angles(p, |p| FastMath::parse_list(p, ","))?),
        "linkage" => in_angles(p, Linkage::parse)?,
        "cconv" => in_angles(p, CallingConvention::parse)?,
        "tailcallkind" => in_angles(p, TailCall::parse)?,
        "framePointerKind" => in_angles(p, FramePointer::parse)?,
        "uwtableKind" => in_angles(p, UnwindTable::parse)?,
        _ => return metadata::parse(p, mnemonic),
    }))
}

flags! {
    /// The liberties that LLVM may take with a floating-point op.
    FastMath {
        FAST = "fast" 127, NNAN = "nnan" 1, NINF = "ninf" 2, NSZ = "nsz" 4, ARCP = "arcp" 8,
        CONTRACT = "contract" 16, AFN = "afn" 32, REASSOC = "reassoc" 64
    }
}

flags! {
    /// The ways of wrapping around that make an integer op's result poison.
    Overflow { NSW = "nsw" 1, NUW = "nuw" 2 }
}

flags! {
    /// The promises of an address computation.
    NoWrap { INBOUNDS = "inbounds" 3, NUSW = "nusw" 2, NUW = "nuw" 4 }
}

impl Display for FastMath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#llvm.fastmath<{}>", joined(self.keywords(), ", "))
    }
}

impl AttrKind for FastMath {
    type Value<'a> = Self;
    const DESCRIPTION: &'static str = "a #llvm.fastmath<...>";

    fn read(attr: &Attr) -> Option<Self> {
        attr.get().copied()
    }

    fn write(flags: Self) -> Attr {
        Attr::dialect(flags)
    }
}

/// Makes a set of flags an attribute that is held as an `i32`.
macro_rules! held_as_integer {
    ($name:ident, $separator:literal, $shown:literal) => {
        impl AttrKind for $name {
            type Value<'a> = Self;
            const DESCRIPTION: &'static str = "an i32 that holds flags";

            fn read(attr: &Attr) -> Option<Self> {
                Self::from_bits(I32::read(attr)?)
            }

            fn write(flags: Self) -> Attr {
                I32::write(flags.0.into())
            }

            fn parse(p: &mut Parser<'_>) -> Parsed<Attr> {
                Self::parse_list(p, $separator).map(Self::write)
            }

            fn print(attr: &Attr, p: &mut Printer) {
                p.text(&joined(Self::read(attr).unwrap_or_default().keywords(), $shown));
            }
        }
    };
}

held_as_integer!(Overflow, ",", ", ");
held_as_integer!(NoWrap, "|", "|");
