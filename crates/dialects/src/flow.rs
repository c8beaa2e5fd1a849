//! The ops whose regions are part of the program around them, and do not combine single elements.

use downhaul_ir::Op;

use crate::{scf, shape, stablehlo};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// A region runs at most once.
    Branch,
    Loop,
}

impl Flow {
    pub fn of(op: Op<'_>) -> Option<Self> {
        let branches = [
            stablehlo::If::DEF,
            stablehlo::Case::DEF,
            scf::If::DEF,
            scf::IndexSwitch::DEF,
            scf::ExecuteRegion::DEF,
            shape::Assuming::DEF,
        ];
        let is_loop = [stablehlo::While::DEF, scf::For::DEF, scf::While::DEF].contains(&op.def());
        is_loop.then_some(Self::Loop).or(branches.contains(&op.def()).then_some(Self::Branch))
    }
}
