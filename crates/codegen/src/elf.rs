//! Puts encoded functions into one relocatable object.

use downhaul_dialects::llvm::Func;
use foldhash::HashMap;
use object::write::{Object, Relocation, StandardSection, Symbol, SymbolId, SymbolSection};
use object::{
    BinaryFormat, Endianness, RelocationFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};

use crate::machine::{Encoded, Machine};

pub fn write<M: Machine>(functions: &[(Func<'_>, Encoded<'_>)]) -> Vec<u8> {
    let mut object = Object::new(BinaryFormat::Elf, M::ARCHITECTURE, Endianness::Little);
    let text = object.section_id(StandardSection::Text);
    // Without this, a linker would make the stack executable.
    object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
    let mut symbols: HashMap<&str, SymbolId> = HashMap::default();
    let mut starts = Vec::new();
    for (function, code) in functions {
        let start = object.append_section_data(text, &code.bytes, Encoded::ALIGNMENT as u64);
        let is_local = function.linkage().is_local();
        let symbol = Symbol {
            value: start,
            size: code.instruction_bytes as u64,
            scope: if is_local { SymbolScope::Compilation } else { SymbolScope::Dynamic },
            section: SymbolSection::Section(text),
            ..undefined(function.sym_name())
        };
        symbols.insert(function.sym_name(), object.add_symbol(symbol));
        starts.push(start);
    }
    for ((_, code), start) in functions.iter().zip(starts) {
        for reference in &code.references {
            let name = reference.symbol;
            let relocation = Relocation {
                offset: start + reference.offset as u64,
                symbol: *symbols.entry(name).or_insert_with(|| object.add_symbol(undefined(name))),
                addend: reference.addend,
                flags: RelocationFlags::Elf { r_type: reference.kind },
            };
            object.add_relocation(text, relocation).expect("ELF takes a relocation of any type");
        }
    }
    object.write().expect("the object is well formed")
}

fn undefined(name: &str) -> Symbol {
    Symbol {
        name: name.into(),
        value: 0,
        size: 0,
        kind: SymbolKind::Text,
        scope: SymbolScope::Dynamic,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    }
}
