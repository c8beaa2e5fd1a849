//! The other attributes with fields: of functions, of values, of labels and of modules.

use downhaul_ir::attr::{
    AnyAttr, AnyInt, ArrayOf, AttrKind, Bool, Node, Str, SymbolRef, TypeAttr, U32, U64,
};
use downhaul_ir::text::{Parsed, Parser};
use downhaul_ir::{Attr, Check, Type, nodes, require};

use super::{Text, keywords};
use crate::fields::{Listed, spelled};
use crate::llvm::is_integer;

nodes! {
    RECORDS;
    /// What a function may do to each kind of memory.
    "llvm.memory_effects" MemoryEffects {
        other: Access, argMem: Access, inaccessibleMem: Access, errnoMem: Access,
        targetMem0: Access, targetMem1: Access,
    };
    /// The instructions that a function may and may not use.
    "llvm.target_features" TargetFeatures { features: ArrayOf<Str> } unnamed("") checked(are_features);
    /// A processor.
    "llvm.target" Target { triple: Str, chip: Str, features?: TargetFeatures };
    /// How long the scalable vectors of a function can be.
    "llvm.vscale_range" VScaleRange { minRange: AnyInt, maxRange: AnyInt };
    /// The vector that an OpenCL kernel computes with.
    "llvm.vec_type_hint" VectorHint { hint: TypeAttr, is_signed?: Bool };
    /// The integers from `lower` up to `upper`, wrapping around.
    "llvm.constant_range" ConstantRange { bounds: Bounds } unnamed("");
    /// How many bytes can be read behind a pointer.
    "llvm.dereferenceable" Dereferenceable { bytes: U64, mayBeNull?: Bool };
    /// One of LLVM's address spaces.
    "llvm.address_space" AddressSpace { number: U32 } unnamed("");
    /// The name of a block within its function.
    "llvm.blocktag" Tag { id: U32 };
    /// A block of a function.
    "llvm.blockaddress" TaggedBlock { function: SymbolRef, tag: Tag };
    /// A constant whose bits are all zero.
    "llvm.zero" ZeroAttr {};
    /// A constant that may differ at every use.
    "llvm.undef" UndefAttr {};
    /// A constant that spoils whatever is computed from it.
    "llvm.poison" PoisonAttr {};
    /// A setting of the module, and what linking does if two modules differ in it.
    "llvm.mlir.module_flag" ModuleFlag { behavior: Merging, key: Str, value: AnyAttr }
    unnamed(", ") checked(suits_its_key);
    /// How often one function called another.
    "llvm.cgprofile_entry" CallCount { from?: SymbolRef, to?: SymbolRef, count: U64 };
    /// The totals of a profile.
    "llvm.profile_summary" ProfileSummary {
        format: ProfileFormat, total_count: U64, max_count: U64, max_internal_count: U64,
        max_function_count: U64, num_counts: U64, num_functions: U64, is_partial_profile?: U64,
        partial_profile_ratio?: AnyAttr, detailed_summary: Listed<ProfileCut>,
    };
    /// The counts above one share of a profile.
    "llvm.profile_summary_detailed" ProfileCut { cut_off: U32, min_count: U64, num_counts: U32 };
    /// A class of accesses that need not synchronise with other classes.
    "llvm.mmra_tag" RelaxationTag { prefix: Text, suffix: Text } unnamed(":");
}

keywords! {
    Access "none, read, write or readwrite" "" "none read write readwrite";
    Merging "a way to merge flags, such as `error`" ""
        "error warning require override append append_unique max min";
    ProfileFormat "a format such as InstrProf" "" "SampleProfile InstrProf CSInstrProf";
}

spelled! {
    /// `i32, 0, 12`, held as a type and the text of two numbers.
    Bounds: downhaul_ir::attr::Array, "a type and two integers", parse_bounds,
        |all, p| p.each(all, |p, item| match Str::read(item) {
            Some(number) => p.text(number),
            None => write!(p, "{item}"),
        });
}

fn parse_bounds(p: &mut Parser<'_>) -> Parsed<Attr> {
    let (start, ty) = (p.offset(), p.ty()?);
    if !is_integer(ty) {
        return Err(p.error_at(start, format!("a range cannot hold {ty}")));
    }
    let mut bound = || {
        // MLIR writes the `i1` that is true as -1.
        let number = p.expect(",").and_then(|()| p.wide_bits(ty))?;
        Parsed::Ok(Attr::string(&if ty == Type::I1 { -number } else { number }.to_string()))
    };
    Ok(Bounds::write(&[Attr::Type(ty), bound()?, bound()?]))
}

impl ConstantRange {
    /// The type, and the text of each bound.
    pub fn parts(attr: &Attr) -> Option<(Type, &'static str, &'static str)> {
        match Bounds::read(Self::read(attr)?.field("bounds")?)? {
            [Attr::Type(ty), Attr::String(lower), Attr::String(upper)] => Some((*ty, lower, upper)),
            _ => None,
        }
    }
}

impl TargetFeatures {
    pub fn names(node: Node) -> impl Iterator<Item = &'static str> {
        let all = node.field("features").and_then(ArrayOf::<Str>::read);
        all.unwrap_or_default().iter().filter_map(Str::read)
    }
}

fn are_features(node: Node) -> Check {
    TargetFeatures::names(node).try_for_each(|name| {
        let is_feature = name.starts_with(['+', '-']) && !name.contains(',');
        require!(is_feature, "{name:?} is not one feature after `+` or `-`")
    })
}

fn suits_its_key(flag: Node) -> Check {
    let word = |name| flag.field(name).and_then(Str::read).unwrap_or_default();
    let (value, behavior) = (flag.field("value").unwrap_or(&Attr::Unit), word("behavior"));
    let (fits, wanted) = match (word("key"), behavior) {
        ("CG Profile", _) => (ArrayOf::<CallCount>::read(value).is_some(), "a list of call counts"),
        ("ProfileSummary", _) => (ProfileSummary::read(value).is_some(), "a summary of a profile"),
        (_, "require" | "append" | "append_unique") => (false, "a list, which MLIR cannot write"),
        (_, "max" | "min") | ("wchar_size", _) => (value.as_int() >= Some(0), "a natural number"),
        _ => (value.as_int().is_some() || Str::read(value).is_some(), "an integer or a string"),
    };
    require!(fits, "{:?} with `{behavior}` needs {wanted}, not {}", word("key"), value.abridged())
}
