//! The outer layer of a compiled program: a header, and three sections under two checksums.
//!
//! `docs/format.md` is the specification. No length is believed before it has been compared with
//! the size of the file, and no section is handed on before its checksum has been compared.

use std::io::{self, Write};

use downhaul_tensor::{AllocError, Bytes};

use super::checksum;

/// A byte that is not text, the name, and line endings that a transfer as text would change.
pub const MAGIC: &[u8; 8] = b"\x89DHL\r\n\x1a\n";
const VERSION: u32 = 1;

const HEADER_BYTES: usize = 48;
/// Where the first checksum starts to count: just after itself.
const CHECKED_FROM: usize = 16;
/// Of the data section within the file, and of each constant within that.
pub const ALIGNMENT: usize = 64;

pub struct Sections {
    pub description: Bytes,
    pub code: Bytes,
    pub data: Data,
}

/// The data section, and the checksum that it should have.
#[derive(Clone)]
pub struct Data {
    pub bytes: Bytes,
    checksum: u32,
}

/// Why a file is refused.
pub enum Refusal {
    Foreign,
    Newer(String),
    Damaged(String),
    Memory(AllocError),
}

pub fn read(file: &Bytes) -> Result<Sections, Refusal> {
    if !file.starts_with(MAGIC) {
        return Err(Refusal::Foreign);
    }
    let Some(header) = file.first_chunk::<HEADER_BYTES>() else {
        return Err(Refusal::Damaged("it ends inside its header".into()));
    };
    let word = |at: usize| u32::from_le_bytes(header.as_chunks().0[at / 4]);
    let length = |at: usize| u128::from(u64::from_le_bytes(header.as_chunks().0[at / 8]));
    match word(8) {
        0 => return Err(Refusal::Damaged("its format version is 0".into())),
        1..=VERSION => {}
        newer => {
            let what = format!("its format has version {newer}, and the newest known is {VERSION}");
            return Err(Refusal::Newer(what));
        }
    }
    let code_start = HEADER_BYTES as u128 + length(16);
    let code_end = code_start + length(24);
    let data_start = code_end.next_multiple_of(ALIGNMENT as u128);
    let (expected, found) = (data_start + length(32), file.len());
    if expected != found as u128 {
        return Err(Refusal::Damaged(format!("it should have {expected} bytes, but has {found}")));
    }
    let [code_start, code_end, data_start] =
        [code_start, code_end, data_start].map(|offset| offset as usize);
    if crc32fast::hash(&file[CHECKED_FROM..data_start]) != word(12) {
        return Err(Refusal::Damaged("its code does not match its checksum".into()));
    }
    let data = Data { bytes: file.slice(data_start..), checksum: word(40) };
    data.verify()?;
    let (description, code) =
        (file.slice(HEADER_BYTES..code_start), file.slice(code_start..code_end));
    Ok(Sections { description, code, data })
}

impl Data {
    pub fn verify(&self) -> Result<(), Refusal> {
        match checksum::of([&self.bytes[..]]) == self.checksum {
            true => Ok(()),
            false => Err(Refusal::Damaged("its weights do not match their checksum".into())),
        }
    }
}

/// Writes `objects` end to end, and each of `constants` at the next multiple of [`ALIGNMENT`].
pub fn write(
    out: &mut dyn Write,
    description: &[u8],
    objects: &[Vec<u8>],
    constants: &[Bytes],
) -> io::Result<()> {
    let data = || constants.iter().flat_map(|constant| [&constant[..], padding(constant.len())]);
    let code_bytes: usize = objects.iter().map(Vec::len).sum();

    let mut checked = Vec::new();
    for length in [description.len(), code_bytes, data().map(<[u8]>::len).sum()] {
        checked.extend((length as u64).to_le_bytes());
    }
    checked.extend(u64::from(checksum::of(data())).to_le_bytes());
    checked.extend(description);
    checked.extend(objects.iter().flatten());
    checked.extend(padding(CHECKED_FROM + checked.len()));

    let checksum = crc32fast::hash(&checked);
    let head = [&MAGIC[..], &VERSION.to_le_bytes(), &checksum.to_le_bytes(), &checked];
    head.into_iter().try_for_each(|part| out.write_all(part))?;
    data().try_for_each(|part| out.write_all(part))
}

fn padding(after: usize) -> &'static [u8] {
    &[0; ALIGNMENT][..after.next_multiple_of(ALIGNMENT) - after]
}
