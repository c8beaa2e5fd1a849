//! Links relocatable ELF objects into this process.
//!
//! All objects go into one mapping, so that they reach each other with 32-bit displacements: code,
//! then constants, then writable data. Host functions can be anywhere, so each gets a stub among
//! the code and a slot among the constants. No page is ever both writable and executable.
//! Malformed objects are refused, but well-formed code is taken on trust.

mod host;
mod perf_map;
mod relocate;

use std::collections::HashMap;
use std::slice;

use object::elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_TLS, SHF_WRITE};
use object::read::elf::{ElfFile64, ElfSection64, SectionHeader};
use object::{
    LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationFlags,
    RelocationTarget, SymbolIndex, SymbolKind, SymbolSection,
};

use self::relocate::{Machine, Relocation, STUB_BYTES};
use crate::LoadError;
use crate::memory::{Pages, page_size};

type File<'a> = ElfFile64<'a, LittleEndian>;

/// Linked code and data.
pub struct Image {
    pages: Pages,
    globals: HashMap<String, usize>,
}

/// The three parts of the mapping, which differ in their access rights.
#[derive(Clone, Copy, PartialEq)]
enum Segment {
    Code,
    Constants,
    Data,
}

/// What a relocation refers to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Referent {
    /// An offset into the mapping.
    Internal(usize),
    /// The address of a host function.
    Host(usize),
}

struct Linker<'a> {
    machine: Machine,
    files: Vec<File<'a>>,
    /// The offset of each loaded section, by object and section index.
    sections: HashMap<(usize, usize), usize>,
    globals: HashMap<String, usize>,
    /// Room for as many stubs and slots as there are symbols; unused pages stay untouched.
    stubs: usize,
    slots: usize,
    /// Which stub and slot a referent has been given.
    indirect: HashMap<Referent, usize>,
}

impl Image {
    /// Links `objects`. What they leave undefined comes from `imports` or the C library.
    pub fn link(objects: &[Vec<u8>], imports: &[(&str, *const ())]) -> Result<Image, LoadError> {
        let mut linker = Linker::parse(objects)?;
        let [code_end, constants_end, bytes] = linker.place_sections()?;
        linker.collect_globals()?;
        let refused = |cause| LoadError::Mapping { bytes, cause };
        let mut pages = Pages::new(bytes).map_err(refused)?;
        // SAFETY: the mapping is ours, initialised, and `bytes` long.
        let memory = unsafe { slice::from_raw_parts_mut(pages.start(), bytes) };
        for index in 0..objects.len() {
            linker.load(index, memory, imports)?;
        }
        relocate::flush_instruction_cache(&memory[..code_end]);
        pages.protect(0..code_end, libc::PROT_READ | libc::PROT_EXEC).map_err(refused)?;
        pages.protect(code_end..constants_end, libc::PROT_READ).map_err(refused)?;
        if perf_map::is_wanted() {
            perf_map::append(linker.functions(pages.start().addr()));
        }
        Ok(Image { pages, globals: linker.globals })
    }

    pub fn symbol(&self, name: &str) -> Option<*const u8> {
        Some(self.pages.start().wrapping_add(*self.globals.get(name)?))
    }
}

fn refuse(index: usize, reason: impl ToString) -> LoadError {
    LoadError::Object { index, reason: reason.to_string() }
}

/// Where `section` belongs, unless the running code has no use for it.
fn segment_of(section: &ElfSection64<LittleEndian>) -> Option<Segment> {
    let has = |flag| section.elf_section_header().sh_flags(LittleEndian) & u64::from(flag) != 0;
    // Nothing unwinds through generated code. Thread-local data is refused when it is referred to.
    if !has(SHF_ALLOC) || has(SHF_TLS) || section.name() == Ok(".eh_frame") {
        None
    } else if has(SHF_EXECINSTR) {
        Some(Segment::Code)
    } else if has(SHF_WRITE) {
        Some(Segment::Data)
    } else {
        Some(Segment::Constants)
    }
}

impl<'a> Linker<'a> {
    fn parse(objects: &'a [Vec<u8>]) -> Result<Linker<'a>, LoadError> {
        let machine = Machine::HOST;
        let mut files = Vec::new();
        for (index, bytes) in objects.iter().enumerate() {
            let file = File::parse(bytes).map_err(|error| refuse(index, error))?;
            if file.kind() != ObjectKind::Relocatable {
                return Err(refuse(index, "it is not relocatable"));
            }
            if Machine::of(file.architecture()) != Some(machine) {
                let found = file.architecture();
                return Err(refuse(index, format!("it is for {found:?}, not {machine:?}")));
            }
            files.push(file);
        }
        let (sections, globals, indirect) = Default::default();
        Ok(Linker { machine, files, sections, globals, stubs: 0, slots: 0, indirect })
    }

    /// Gives every section its offset, and returns the end of each segment.
    fn place_sections(&mut self) -> Result<[usize; 3], LoadError> {
        /// The reach of a 32-bit displacement.
        const MAX_BYTES: u64 = i32::MAX as u64;
        let symbols: usize = self.files.iter().map(|file| file.elf_symbol_table().len()).sum();
        let mut ends = [0; 3];
        let mut end = 0;
        for segment in [Segment::Code, Segment::Constants, Segment::Data] {
            match segment {
                Segment::Code => (self.stubs, end) = (end, end + symbols * STUB_BYTES),
                Segment::Constants => (self.slots, end) = (end, end + symbols * size_of::<u64>()),
                Segment::Data => {}
            }
            for (index, file) in self.files.iter().enumerate() {
                for section in
                    file.sections().filter(|section| segment_of(section) == Some(segment))
                {
                    if section.align() > page_size() as u64 {
                        return Err(refuse(index, "a section is aligned to more than a page"));
                    }
                    end = end.next_multiple_of(section.align().max(1) as usize);
                    if section.size().saturating_add(end as u64) > MAX_BYTES {
                        return Err(refuse(index, "code and constants exceed 2 GiB"));
                    }
                    self.sections.insert((index, section.index().0), end);
                    end += section.size() as usize;
                }
            }
            end = end.next_multiple_of(page_size());
            ends[segment as usize] = end;
        }
        Ok(ends)
    }

    fn collect_globals(&mut self) -> Result<(), LoadError> {
        for weak in [false, true] {
            for (index, file) in self.files.iter().enumerate() {
                let defined =
                    file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
                for symbol in defined.filter(|symbol| symbol.is_weak() == weak) {
                    let name = symbol.name().map_err(|error| refuse(index, error))?;
                    let offset = self.offset_of(index, &symbol)?;
                    if !self.globals.contains_key(name) {
                        self.globals.insert(name.into(), offset);
                    } else if !weak {
                        return Err(LoadError::DuplicateSymbol(name.into()));
                    }
                }
            }
        }
        Ok(())
    }

    /// The functions of all objects, local ones included, in a mapping that starts at `base`.
    fn functions(&self, base: usize) -> impl Iterator<Item = perf_map::Function<'a>> {
        self.files.iter().enumerate().flat_map(move |(index, file)| {
            let functions = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
            functions.filter_map(move |symbol| {
                let address = base.wrapping_add(self.offset_of(index, &symbol).ok()?);
                let name = symbol.name_bytes().ok()?;
                Some(perf_map::Function { address, bytes: symbol.size(), name })
            })
        })
    }

    fn offset_of(&self, index: usize, symbol: &impl ObjectSymbol<'a>) -> Result<usize, LoadError> {
        if let SymbolSection::Section(section) = symbol.section()
            && let Some(start) = self.sections.get(&(index, section.0))
        {
            return Ok(start.wrapping_add(symbol.address() as usize));
        }
        let name = symbol.name().unwrap_or_default();
        Err(refuse(index, format!("symbol `{name}` is not in a section that can be loaded")))
    }

    fn resolve(
        &self,
        index: usize,
        symbol: SymbolIndex,
        imports: &[(&str, *const ())],
    ) -> Result<Referent, LoadError> {
        let symbol =
            self.files[index].symbol_by_index(symbol).map_err(|error| refuse(index, error))?;
        if symbol.is_local() {
            return self.offset_of(index, &symbol).map(Referent::Internal);
        }
        let name = symbol.name().map_err(|error| refuse(index, error))?;
        if let Some(&offset) = self.globals.get(name) {
            return Ok(Referent::Internal(offset));
        }
        let import = imports.iter().find(|import| import.0 == name).map(|import| import.1);
        match import.or_else(|| host::function(name)) {
            Some(function) => Ok(Referent::Host(function.expose_provenance())),
            None => Err(LoadError::UndefinedSymbol(name.into())),
        }
    }

    /// Copies the sections of object `index` into `memory` and applies their relocations.
    fn load(
        &mut self,
        index: usize,
        memory: &mut [u8],
        imports: &[(&str, *const ())],
    ) -> Result<(), LoadError> {
        let base = memory.as_ptr().addr();
        for section in self.files[index].sections() {
            let Some(&start) = self.sections.get(&(index, section.index().0)) else { continue };
            let data = section.data().map_err(|error| refuse(index, error))?;
            memory[start..][..data.len()].copy_from_slice(data);
            for (offset, entry) in section.relocations() {
                let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                    (entry.target(), entry.flags())
                else {
                    return Err(refuse(index, "a relocation has no symbol"));
                };
                let referent = self.resolve(index, symbol, imports)?;
                let next = self.indirect.len();
                let number = *self.indirect.entry(referent).or_insert(next);
                let stub = self.stubs + number * STUB_BYTES;
                let slot = self.slots + number * size_of::<u64>();
                let (address, near) = match referent {
                    Referent::Internal(offset) => (base.wrapping_add(offset), offset),
                    Referent::Host(address) => {
                        memory[stub..][..STUB_BYTES].copy_from_slice(&self.machine.stub(address));
                        (address, stub)
                    }
                };
                memory[slot..][..size_of::<u64>()].copy_from_slice(&(address as u64).to_le_bytes());
                let relocation = Relocation {
                    kind: r_type,
                    place: ((base + start) as u64).wrapping_add(offset),
                    symbol: base.wrapping_add(near) as u64,
                    slot: (base + slot) as u64,
                    addend: entry.addend(),
                };
                let site = memory[start..][..data.len()].get_mut(offset as usize..);
                let applied = self.machine.apply(&relocation, site.unwrap_or_default());
                applied.map_err(|why| refuse(index, format!("relocation type {r_type} {why}")))?;
            }
        }
        Ok(())
    }
}
