//! The architecture-specific part of linking: relocation arithmetic and call stubs.
//!
//! Both architectures are compiled on every host, so both are tested on every host.

use object::{Architecture, elf};

pub const STUB_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Machine {
    X86_64,
    Aarch64,
}

/// A relocation whose symbol has been resolved.
pub struct Relocation {
    pub kind: u32,
    /// The address of the bytes to patch.
    pub place: u64,
    /// The address of the symbol, or of its stub.
    pub symbol: u64,
    /// The address of a word that holds the symbol's address.
    pub slot: u64,
    pub addend: i64,
}

/// Completes the sentence "relocation type N ...".
type Applied = Result<(), &'static str>;

const UNSUPPORTED: &str = "is not supported; code must be position-independent, small code model";
const OUT_OF_RANGE: &str = "does not reach its target";
const OUT_OF_BOUNDS: &str = "lies outside its section";

impl Machine {
    pub const HOST: Machine =
        if cfg!(target_arch = "aarch64") { Machine::Aarch64 } else { Machine::X86_64 };

    pub fn of(architecture: Architecture) -> Option<Machine> {
        match architecture {
            Architecture::X86_64 => Some(Machine::X86_64),
            Architecture::Aarch64 => Some(Machine::Aarch64),
            _ => None,
        }
    }

    /// Patches the start of `site`.
    pub fn apply(self, relocation: &Relocation, site: &mut [u8]) -> Applied {
        match self {
            Machine::X86_64 => apply_x86_64(relocation, site),
            Machine::Aarch64 => apply_aarch64(relocation, site),
        }
    }

    /// Code that jumps to `address`.
    pub fn stub(self, address: usize) -> [u8; STUB_BYTES] {
        let jump = match self {
            // jmp [rip + 2]; ud2
            Machine::X86_64 => [0xff, 0x25, 2, 0, 0, 0, 0x0f, 0x0b],
            // ldr x16, #8; br x16
            Machine::Aarch64 => [0x50, 0, 0, 0x58, 0, 0x02, 0x1f, 0xd6],
        };
        (u128::from(u64::from_le_bytes(jump)) | (address as u128) << 64).to_le_bytes()
    }
}

impl Relocation {
    fn target(&self) -> u64 {
        self.symbol.wrapping_add_signed(self.addend)
    }

    fn distance_to(&self, address: u64) -> i64 {
        address.wrapping_sub(self.place) as i64
    }
}

fn write<const N: usize>(site: &mut [u8], bytes: [u8; N]) -> Applied {
    *site.first_chunk_mut().ok_or(OUT_OF_BOUNDS)? = bytes;
    Ok(())
}

fn write_displacement(site: &mut [u8], distance: i64) -> Applied {
    write(site, i32::try_from(distance).or(Err(OUT_OF_RANGE))?.to_le_bytes())
}

fn apply_x86_64(relocation: &Relocation, site: &mut [u8]) -> Applied {
    let distance = relocation.distance_to(relocation.target());
    match relocation.kind {
        elf::R_X86_64_64 => write(site, relocation.target().to_le_bytes()),
        elf::R_X86_64_PC64 => write(site, distance.to_le_bytes()),
        elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => write_displacement(site, distance),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
            let slot = relocation.slot.wrapping_add_signed(relocation.addend);
            write_displacement(site, relocation.distance_to(slot))
        }
        _ => Err(UNSUPPORTED),
    }
}

fn apply_aarch64(relocation: &Relocation, site: &mut [u8]) -> Applied {
    let target = relocation.target();
    let distance = relocation.distance_to(target);
    let pages_to = |address: u64| (address >> 12).wrapping_sub(relocation.place >> 12) as i64;
    // Each immediate is its bits within the instruction, and their mask.
    let signed = |value: i64, bits: u32| match value >> (bits - 1) {
        0 | -1 => Ok(value as u32 & ((1 << bits) - 1)),
        _ => Err(OUT_OF_RANGE),
    };
    let branch = |bits, at: u32| {
        signed(distance >> 2, bits).map(|words| (words << at, ((1 << bits) - 1) << at))
    };
    let adr = |value| {
        signed(value, 21).map(|offset| ((offset & 3) << 29 | (offset >> 2) << 5, 0x60ff_ffe0))
    };
    let low_bits = |address: u64, scale: u32| match address.trailing_zeros() >= scale {
        true => Ok(((address as u32 & 0xfff) >> scale << 10, 0xfff << 10)),
        false => Err("refers to a misaligned address"),
    };
    let (bits, mask): (u32, u32) = match relocation.kind {
        elf::R_AARCH64_ABS64 => return write(site, target.to_le_bytes()),
        elf::R_AARCH64_PREL64 => return write(site, distance.to_le_bytes()),
        elf::R_AARCH64_PREL32 => return write_displacement(site, distance),
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => branch(26, 0),
        elf::R_AARCH64_CONDBR19 | elf::R_AARCH64_LD_PREL_LO19 => branch(19, 5),
        elf::R_AARCH64_TSTBR14 => branch(14, 5),
        elf::R_AARCH64_ADR_PREL_LO21 => adr(distance),
        elf::R_AARCH64_ADR_PREL_PG_HI21 => adr(pages_to(target)),
        elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => low_bits(target, 0),
        elf::R_AARCH64_LDST16_ABS_LO12_NC => low_bits(target, 1),
        elf::R_AARCH64_LDST32_ABS_LO12_NC => low_bits(target, 2),
        elf::R_AARCH64_LDST64_ABS_LO12_NC => low_bits(target, 3),
        elf::R_AARCH64_LDST128_ABS_LO12_NC => low_bits(target, 4),
        elf::R_AARCH64_ADR_GOT_PAGE if relocation.addend == 0 => adr(pages_to(relocation.slot)),
        elf::R_AARCH64_LD64_GOT_LO12_NC if relocation.addend == 0 => low_bits(relocation.slot, 3),
        _ => Err(UNSUPPORTED),
    }?;
    let instruction = u32::from_le_bytes(*site.first_chunk().ok_or(OUT_OF_BOUNDS)?);
    write(site, (instruction & !mask | bits).to_le_bytes())
}

/// Makes freshly written `code` visible to instruction fetch, which x86-64 does by itself.
pub fn flush_instruction_cache(code: &[u8]) {
    unsafe extern "C" {
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    // musl has no such function, but Linux also does this when it first makes a page executable.
    if cfg!(all(target_arch = "aarch64", not(target_env = "musl"))) {
        let range = code.as_ptr_range();
        // SAFETY: the range is mapped.
        unsafe { __clear_cache(range.start, range.end) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(kind: u32, instruction: u32, symbol: u64) -> Result<u32, &'static str> {
        let relocation = Relocation { kind, place: 0x10_0004, symbol, slot: 0x10_2018, addend: 0 };
        let mut site = instruction.to_le_bytes();
        Machine::Aarch64.apply(&relocation, &mut site).map(|()| u32::from_le_bytes(site))
    }

    #[test]
    fn aarch64_immediates_are_encoded() {
        let (bl, adrp, add, ldr_x, ldr_q) =
            (0x9400_0000, 0x9000_0000, 0x9100_0000, 0xf940_0000, 0x3dc0_0000);
        assert_eq!(patched(elf::R_AARCH64_CALL26, bl, 0x10_0000), Ok(0x97ff_ffff));
        assert_eq!(patched(elf::R_AARCH64_ADR_PREL_PG_HI21, adrp, 0x10_5120), Ok(0xb000_0020));
        assert_eq!(patched(elf::R_AARCH64_ADD_ABS_LO12_NC, add, 0x10_5120), Ok(0x9104_8000));
        assert_eq!(patched(elf::R_AARCH64_LDST128_ABS_LO12_NC, ldr_q, 0x10_5120), Ok(0x3dc0_4800));
        assert_eq!(patched(elf::R_AARCH64_ADR_GOT_PAGE, adrp, 0), Ok(0xd000_0000));
        assert_eq!(patched(elf::R_AARCH64_LD64_GOT_LO12_NC, ldr_x, 0), Ok(0xf940_0c00));
        assert_eq!(patched(elf::R_AARCH64_CALL26, bl, 0x1000_0000), Err(OUT_OF_RANGE));
    }
}
