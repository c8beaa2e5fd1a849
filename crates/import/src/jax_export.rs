//! Finds the program in what `jax.export.Exported.serialize` writes.
//!
//! That is a FlatBuffer with no identifier of its own. Its root table holds a portable artifact,
//! beside what only JAX needs: trees of arguments, shardings, and the program's derivatives.

use downhaul_ir::bytecode::MAGIC;
use downhaul_tensor::Bytes;

/// Where the offset of `mlir_module_serialized` lies in the root's table of fields.
const MODULE_FIELD: usize = 30;

/// The bytecode in `file`, if that is a serialised export and is not cut short.
pub fn program(file: &Bytes) -> Option<Bytes> {
    let word = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?));
    let half = |at: usize| Some(usize::from(u16::from_le_bytes(*file.get(at..)?.first_chunk()?)));
    let follow = |at: usize| at.checked_add(word(at)? as usize);

    let root = follow(0)?;
    let fields = root.checked_add_signed(-(word(root)? as i32 as isize))?;
    if half(fields)? < MODULE_FIELD + 2 {
        return None;
    }
    let vector = follow(root + half(fields + MODULE_FIELD)?)?;
    let length = word(vector)? as usize;
    let range = vector + 4..(vector + 4).checked_add(length)?;
    file.get(range.clone())?.starts_with(MAGIC).then(|| file.slice(range))
}
