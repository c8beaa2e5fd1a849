//! Copies an array that has any strides.

use std::ptr;

/// The runs of contiguous bytes in a strided array.
pub struct Walk {
    /// The size and stride of each axis that leads from run to run, outermost first.
    outer: Vec<(usize, isize)>,
    run_bytes: usize,
}

impl Walk {
    pub fn is_one_run(&self) -> bool {
        self.outer.is_empty()
    }

    /// With no axes, all `bytes` are one run.
    pub fn new(axes: impl Iterator<Item = (usize, isize)>, bytes: usize, element: usize) -> Self {
        let mut outer: Vec<_> = axes.filter(|axis| axis.0 != 1 && bytes > 0).collect();
        let mut run_bytes = if outer.is_empty() { bytes } else { element };
        while let Some((size, _)) = outer.pop_if(|axis| axis.1 == run_bytes as isize) {
            run_bytes *= size;
        }
        Self { outer, run_bytes }
    }

    /// # Safety
    /// Every run must be readable from `source`, and `target` must be as long as all of them.
    pub unsafe fn gather(&self, source: *const u8, target: &mut [u8]) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            // A constant size turns each copy into one move.
            match self.run_bytes {
                0 => {}
                1 => gather(&self.outer, source, target, &|| 1),
                2 => gather(&self.outer, source, target, &|| 2),
                4 => gather(&self.outer, source, target, &|| 4),
                8 => gather(&self.outer, source, target, &|| 8),
                bytes => gather(&self.outer, source, target, &|| bytes),
            }
        }
    }
}

/// # Safety
/// As for [`Walk::gather`].
unsafe fn gather(
    axes: &[(usize, isize)],
    source: *const u8,
    target: &mut [u8],
    run_bytes: &impl Fn() -> usize,
) {
    let (&(size, stride), inner) = axes.split_first().unwrap_or((&(1, 0), &[]));
    for (index, part) in target.chunks_exact_mut(target.len() / size).enumerate() {
        // SAFETY: guaranteed by the caller.
        unsafe {
            let source = source.offset(index as isize * stride);
            match inner {
                [] => ptr::copy_nonoverlapping(source, part.as_mut_ptr(), run_bytes()),
                _ => gather(inner, source, part, run_bytes),
            }
        }
    }
}
