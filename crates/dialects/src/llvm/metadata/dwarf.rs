//! The words of debug information: DWARF's names, and LLVM's flags.

use downhaul_ir::Attr;
use downhaul_ir::attr::{Array, AttrKind, Str, U64};
use downhaul_ir::text::{Parsed, Parser, separated};

use super::keywords;
use crate::fields::spelled;

keywords! {
    Tag "a tag such as DW_TAG_member" "DW_TAG_" "
        array_type class_type entry_point enumeration_type formal_parameter imported_declaration
        label lexical_block member pointer_type reference_type compile_unit string_type
        structure_type subroutine_type typedef union_type unspecified_parameters variant
        common_block common_inclusion inheritance inlined_subroutine module ptr_to_member_type
        set_type subrange_type with_stmt access_declaration base_type catch_block const_type
        constant enumerator file_type friend namelist namelist_item packed_type subprogram
        template_type_parameter template_value_parameter thrown_type try_block variant_part variable
        volatile_type dwarf_procedure restrict_type interface_type namespace imported_module
        unspecified_type partial_unit imported_unit condition shared_type type_unit
        rvalue_reference_type template_alias coarray_type generic_subrange dynamic_type atomic_type
        call_site call_site_parameter skeleton_unit immutable_type format_label function_template
        class_template GNU_BINCL GNU_EINCL GNU_template_template_param GNU_template_parameter_pack
        GNU_formal_parameter_pack GNU_call_site GNU_call_site_parameter LLVM_ptrauth_type
        LLVM_annotation";
    Encoding "an encoding such as DW_ATE_signed" "DW_ATE_" "
        address boolean complex_float float signed signed_char unsigned unsigned_char
        imaginary_float packed_decimal numeric_string edited signed_fixed unsigned_fixed
        decimal_float UTF UCS ASCII";
    Language "a language such as DW_LANG_C11" "DW_LANG_" "
        C89 C Ada83 C_plus_plus Cobol74 Cobol85 Fortran77 Fortran90 Pascal83 Modula2 Java C99 Ada95
        Fortran95 PLI ObjC ObjC_plus_plus D Python OpenCL Go Modula3 Haskell C_plus_plus_03
        C_plus_plus_11 OCaml Rust C11 Swift Julia Dylan C_plus_plus_14 Fortran03 Fortran08
        RenderScript BLISS Kotlin Zig Crystal C_plus_plus_17 C_plus_plus_20 C17 Fortran18 Ada2005
        Ada2012 HIP Assembly C_sharp Mojo GLSL GLSL_ES HLSL OpenCL_CPP CPP_for_OpenCL SYCL Metal
        Ruby Move Hylo Mips_Assembler GOOGLE_RenderScript";
    Convention "a convention such as DW_CC_normal" "DW_CC_" "
        normal program nocall pass_by_reference pass_by_value GNU_renesas_sh
        GNU_borland_fastcall_i386 LLVM_vectorcall LLVM_Win64 LLVM_X86_64SysV LLVM_AAPCS
        LLVM_AAPCS_VFP LLVM_IntelOclBicc LLVM_SpirFunction LLVM_DeviceKernel LLVM_Swift
        LLVM_PreserveMost LLVM_PreserveAll LLVM_X86RegCall LLVM_M68kRTD LLVM_PreserveNone
        LLVM_RISCVVectorCall LLVM_SwiftTail LLVM_RISCVVLSCall GDB_IBM_OpenCL";
    Opcode "an operation such as DW_OP_deref" "DW_OP_" "
        addr deref const1u const1s const2u const2s const4u const4s const8u const8s constu consts dup
        drop over pick swap rot xderef abs and div minus mod mul neg not or plus plus_uconst shl shr
        shra xor bra eq ge gt le lt ne skip regx fbreg bregx piece deref_size xderef_size nop
        push_object_address call2 call4 call_ref form_tls_address call_frame_cfa bit_piece
        implicit_value stack_value implicit_pointer addrx constx entry_value const_type regval_type
        deref_type xderef_type convert reinterpret GNU_push_tls_address GNU_implicit_pointer
        GNU_entry_value GNU_addr_index GNU_const_index LLVM_user lit0 lit1 lit2 lit3 lit4 lit5 lit6
        lit7 lit8 lit9 lit10 lit11 lit12 lit13 lit14 lit15 lit16 lit17 lit18 lit19 lit20 lit21 lit22
        lit23 lit24 lit25 lit26 lit27 lit28 lit29 lit30 lit31 LLVM_fragment LLVM_convert
        LLVM_tag_offset LLVM_entry_value LLVM_implicit_pointer LLVM_arg LLVM_extract_bits_sext
        LLVM_extract_bits_zext";
    Emission "a kind of emission such as Full" "" "None Full LineTablesOnly DebugDirectivesOnly";
    NameTable "a kind of name table such as GNU" "" "Default GNU None Apple";
    Flags "flags such as Public" "" "|
        Zero Bit0 Bit1 Private Protected Public FwdDecl AppleBlock ReservedBit4 Virtual Artificial
        Explicit Prototyped ObjcClassComplete ObjectPointer Vector StaticMember LValueReference
        RValueReference ExportSymbols SingleInheritance MultipleInheritance VirtualInheritance
        IntroducedVirtual BitField NoReturn TypePassByValue TypePassByReference EnumClass Thunk
        NonTrivial BigEndian LittleEndian AllCallsDescribed";
    SubprogramFlags "flags such as Definition" "" "|
        Virtual PureVirtual LocalToUnit Definition Optimized Pure Elemental Recursive
        MainSubprogram Deleted ObjCDirect";
}

spelled! {
    /// `[DW_OP_plus_uconst(16), DW_OP_deref]`, held as the text of each.
    Operations: Array, "a list of operations",
        |p| p.list::<_, 4>("[", "]", parse_operation).map(|all| Array::write(&all)),
        |all, p| write!(p, "[{}]", separated(all.iter().filter_map(Str::read)));
}

fn parse_operation(p: &mut Parser<'_>) -> Parsed<Attr> {
    let opcode = Opcode::parse(p)?;
    if !p.peek("(") {
        return Ok(opcode);
    }
    let arguments = p.list::<_, 2>("(", ")", |p| match p.peek_word() {
        "" => U64::parse(p).map(|number| (U64::read(&number).unwrap_or(0) as u64).to_string()),
        word => Encoding::parse(p).map(|_| word.to_owned()),
    })?;
    let opcode = Str::read(&opcode).unwrap_or_default();
    Ok(Attr::string(&format!("{opcode}({})", separated(&arguments))))
}
