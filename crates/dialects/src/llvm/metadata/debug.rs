//! Debug information. A type that holds itself names itself inside by `recId` and `isRecSelf`.

use downhaul_ir::attr::{AnyInt, AttrKind, Blob, Bool, Distinct, Node, Str, U32, U64};
use downhaul_ir::{Attr, Check, nodes, require};

use super::dwarf::*;
use crate::fields::{Listed, one_of};

nodes! {
    DEBUG;
    /// A source file.
    "llvm.di_file" DiFile { name: Text, directory: Text } unnamed(" in ") shared();
    /// What one run of a compiler made.
    "llvm.di_compile_unit" DiCompileUnit {
        id: Distinct, sourceLanguage: Language, file: DiFile, producer?: Text, isOptimized: Bool,
        emissionKind: Emission, nameTableKind?: NameTable, splitDebugFilename?: Text,
    } shared();
    /// A module of the source language.
    "llvm.di_module" DiModule {
        file?: DiFile, scope?: DiScope, name?: Text, configMacros?: Text, includePath?: Text,
        apinotes?: Text, line?: U32, isDecl?: Bool,
    } shared();
    /// A namespace.
    "llvm.di_namespace" DiNamespace { name?: Text, scope?: DiScope, exportSymbols: Bool } shared();
    /// A function.
    "llvm.di_subprogram" DiSubprogram {
        recId?: Distinct, isRecSelf?: Bool, id?: Distinct, compileUnit?: DiCompileUnit,
        scope?: DiScope, name?: Text, linkageName?: Text, file?: DiFile, line?: U32,
        scopeLine?: U32, subprogramFlags?: SubprogramFlags, type?: DiSubroutineType,
        retainedNodes?: Listed<DiNode>, annotations?: Listed<DiNode>,
    } shared() checked(names_itself);
    /// A block of statements.
    "llvm.di_lexical_block" DiLexicalBlock { scope: DiScope, file?: DiFile, line?: U32, column?: U32 }
    shared();
    /// The part of a block that lies in another file.
    "llvm.di_lexical_block_file" DiLexicalBlockFile { scope: DiScope, file?: DiFile, discriminator: U32 }
    shared();
    /// A common block of Fortran.
    "llvm.di_common_block" DiCommonBlock {
        scope: DiScope, decl?: DiGlobalVariable, name: Text, file?: DiFile, line?: U32,
    } shared();

    /// The type of no value.
    "llvm.di_null_type" DiNullType {};
    /// A number.
    "llvm.di_basic_type" DiBasicType { tag?: Tag, name: Text, sizeInBits?: U64, encoding?: Encoding }
    shared();
    /// A pointer, a member or another name for a type.
    "llvm.di_derived_type" DiDerivedType {
        tag?: Tag, name?: Text, baseType?: DiType, sizeInBits?: U64, alignInBits?: U32,
        offsetInBits?: U64, dwarfAddressSpace?: U32, extraData?: DiNode,
    } shared();
    /// A struct, a union, an enumeration or an array.
    "llvm.di_composite_type" DiCompositeType {
        recId?: Distinct, isRecSelf?: Bool, tag?: Tag, name?: Text, file?: DiFile, line?: U32,
        scope?: DiScope, baseType?: DiType, flags?: Flags, sizeInBits?: U64, alignInBits?: U64,
        dataLocation?: DiExpression, rank?: DiExpression, allocated?: DiExpression,
        associated?: DiExpression, elements?: Listed<DiNode>,
    } shared() checked(names_itself);
    /// The result of a function, and then its parameters.
    "llvm.di_subroutine_type" DiSubroutineType { callingConvention?: Convention, types?: Listed<DiType> }
    shared();
    /// A string of Fortran.
    "llvm.di_string_type" DiStringType {
        tag?: Tag, name: Text, sizeInBits?: U64, alignInBits?: U32, stringLength?: DiVariable,
        stringLengthExp?: DiExpression, stringLocationExp?: DiExpression, encoding?: Encoding,
    } shared();
    /// One dimension of an array.
    "llvm.di_subrange" DiSubrange { count?: Bound, lowerBound?: Bound, upperBound?: Bound, stride?: Bound };
    /// Every dimension of an array whose rank is not known.
    "llvm.di_generic_subrange" DiGenericSubrange {
        count?: Bound, lowerBound: Bound, upperBound?: Bound, stride: Bound,
    };

    /// A variable or a parameter of a function.
    "llvm.di_local_variable" DiLocalVariable {
        scope: DiScope, name?: Text, file?: DiFile, line?: U32, arg?: U32, alignInBits?: U32,
        type?: DiType, flags?: Flags,
    } shared();
    /// A variable outside every function.
    "llvm.di_global_variable" DiGlobalVariable {
        scope?: DiScope, name?: Text, linkageName?: Text, file: DiFile, line: U32, type: DiType,
        isLocalToUnit?: Bool, isDefined?: Bool, alignInBits?: U32,
    } shared();
    /// Where a global variable lies.
    "llvm.di_global_variable_expression" DiGlobalExpression { var: DiGlobalVariable, expr?: DiExpression }
    shared();
    /// How to compute a variable's value or its place.
    "llvm.di_expression" DiExpression { operations?: Operations } unnamed("");
    /// A target of `goto`.
    "llvm.di_label" DiLabel { scope: DiScope, name?: Text, file?: DiFile, line?: U32 } shared();
    /// A name that a scope takes from another.
    "llvm.di_imported_entity" DiImportedEntity {
        tag?: Tag, scope: DiScope, entity: DiNode, file?: DiFile, line?: U32, name?: Text,
        elements?: Listed<DiNode>,
    } shared();
    /// A remark on a function.
    "llvm.di_annotation" DiAnnotation { name: Text, value: Text };
}

one_of! {
    Text "a string" = Str | Blob;
    DiType "the debug information of a type" =
        DiNullType | DiBasicType | DiDerivedType | DiCompositeType | DiSubroutineType | DiStringType;
    DiScope "the debug information of a scope" = DiFile | DiCompileUnit | DiModule | DiNamespace
        | DiSubprogram | DiLexicalBlock | DiLexicalBlockFile | DiCommonBlock | DiType;
    DiVariable "the debug information of a variable" = DiLocalVariable | DiGlobalVariable;
    DiNode "a node of debug information" = DiScope | DiVariable | DiSubrange | DiGenericSubrange
        | DiLabel | DiImportedEntity | DiAnnotation;
    Bound "an integer, a variable or an expression" = AnyInt | DiVariable | DiExpression;
}

fn names_itself(node: Node) -> Check {
    let is_reference = node.field("isRecSelf") == Some(&Attr::Bool(true));
    require!(!is_reference || node.field("recId").is_some(), "`isRecSelf` needs a `recId`")
}

/// Whether the metadata of this location says which function it is.
pub(in crate::llvm) fn has_subprogram(op: downhaul_ir::Op<'_>) -> bool {
    let metadata = op.location().origin.and_then(|origin| op.module.origin(origin).metadata());
    metadata.is_some_and(|node| DiSubprogram::read(&Attr::Node(node)).is_some())
}
