//! Lowers a module to a set of dialects, by a route that is derived from the ops it holds.

use downhaul_compiler::lower;
use downhaul_ir::lower::{Plan, Watch};

use crate::{Module, Result};

impl Module {
    /// An equivalent module that holds only ops of the `target` dialects.
    ///
    /// ```
    /// let module = downhaul::Module::parse(
    ///     "func.func @twice(%x: f32) -> f32 {
    ///        %sum = arith.addf %x, %x : f32
    ///        return %sum : f32
    ///      }",
    /// )?;
    /// assert!(module.lower(&["llvm"])?.to_string().contains("llvm.fadd"));
    /// # Ok::<(), downhaul::Error>(())
    /// ```
    pub fn lower(&self, target: &[&str]) -> Result<Self> {
        self.lower_watched(target, Watch::default())
    }

    /// The conversions that [`Self::lower`] would run, each with its reason, as text.
    pub fn lowering_plan(&self, target: &[&str]) -> Result<String> {
        Ok(self.plan(target)?.to_string())
    }

    pub(crate) fn lower_watched(&self, target: &[&str], watch: Watch<'_>) -> Result<Self> {
        Self::verify(self.plan(target)?.run(&self.ir, watch)?)
    }

    fn plan(&self, target: &[&str]) -> Result<Plan> {
        Ok(Plan::new(&lower::conversions(), &self.ir, target)?)
    }
}
