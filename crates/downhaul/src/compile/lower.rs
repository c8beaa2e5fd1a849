//! Lowers a module to a set of dialects, by a route that is derived from the ops it holds.

use downhaul_compiler::specialize::{Known, without_promises};
use downhaul_compiler::{Compiled, Stage, checkpoint, compile, lower};
use downhaul_ir as ir;
use downhaul_ir::lower::{LoweringPlan, Watch};

use crate::{Module, Options, Result, cpu};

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
        self.lower_watched(target, &Options::new(), Watch::default())
    }

    /// The steps that [`Self::lower`] would run, each with its reason, as text.
    pub fn lowering_plan(&self, target: &[&str]) -> Result<String> {
        let Some(generated) = self.generated_for(target, &Options::new(), Watch::default())? else {
            return Ok(plan(&self.ir, target)?.to_string());
        };
        let stages = Vec::from_iter(Stage::after(checkpoint::stage(&self.ir)).map(Stage::name));
        let (stages, route) = (stages.join(", "), plan(&generated, target)?);
        Ok(match stages.is_empty() {
            true => route.to_string(),
            false => format!("{stages}: the module computes on tensors\n{route}"),
        })
    }

    pub(crate) fn lower_watched(
        &self,
        target: &[&str],
        options: &Options,
        watch: Watch<'_>,
    ) -> Result<Self> {
        let generated = self.generated_for(target, options, watch)?;
        let generated = generated.or_else(|| without_promises(&self.ir));
        let module = generated.as_ref().unwrap_or(&self.ir);
        Self::verify(plan(module, target)?.run(module, watch)?)
    }

    /// The output of the stage `last`, marked so that it can be compiled further.
    #[cfg(feature = "cli")]
    pub(crate) fn stopped_after(
        &self,
        last: Stage,
        options: &Options,
        watch: Watch<'_>,
    ) -> Result<ir::Module> {
        checkpoint::require_pending(&self.ir, last)?;
        Ok(checkpoint::mark(self.compiled_to(last, options, watch)?, last))
    }

    /// The entry function after the compiler's stages up to `last`, for this processor.
    fn compiled_to(&self, last: Stage, options: &Options, watch: Watch<'_>) -> Result<Compiled> {
        let options = options.for_compiler(self, cpu::default_target()?)?;
        Ok(compile(&self.ir, Known::NOTHING, last, &options, watch)?)
    }

    /// Ops on tensors have no conversions: the compiler turns them into loops, which do.
    fn generated_for(
        &self,
        target: &[&str],
        options: &Options,
        watch: Watch<'_>,
    ) -> Result<Option<ir::Module>> {
        let mut must_compile = checkpoint::stage(&self.ir).is_some();
        self.ir.root().walk(&mut |op| {
            let dialect = op.def().dialect();
            let is_on_tensors = matches!(dialect, "stablehlo" | "chlo" | "shape" | "tensor")
                || (matches!(dialect, "arith" | "linalg" | "math")
                    && op.results().iter().any(|it| it.ty().is_tensor()));
            must_compile |= is_on_tensors && !target.contains(&dialect);
        });
        let generated = must_compile.then(|| self.compiled_to(Stage::Generate, options, watch));
        Ok(generated.transpose()?.map(|compiled| compiled.module))
    }
}

fn plan(module: &ir::Module, target: &[&str]) -> Result<LoweringPlan> {
    Ok(LoweringPlan::new(&lower::conversions(), module, target)?)
}
