//! Deals whole tensors out to a program's devices, and puts their results together.

use downhaul_tensor::Tensor;

use crate::{Parameter, Result, Signature};

/// What one device takes and gives in a run.
pub struct Share {
    /// Its parts of the inputs.
    pub inputs: Vec<Tensor>,
    /// Room for its parts of the outputs.
    pub outputs: Vec<Tensor>,
}

impl Signature {
    /// The same, with the types that one device sees.
    pub(crate) fn of_parts(&self) -> Self {
        let part = |whole: &Parameter| Parameter { ty: whole.part_type(), ..whole.clone() };
        let [inputs, outputs] =
            [self.inputs(), self.outputs()].map(|all| all.iter().map(part).collect());
        Self::new(inputs, outputs, self.devices())
    }

    /// An input that every device has whole is not copied.
    pub(crate) fn deal(&self, inputs: &[Tensor]) -> Result<Vec<Share>> {
        let share = |device| {
            let part = |(parameter, whole): (&Parameter, &Tensor)| match &parameter.tiling {
                Some(tiling) => tiling.cut(whole, device),
                None => Ok(whole.clone()),
            };
            let room = |output: &Parameter| Tensor::recycled(output.part_type());
            Ok(Share {
                inputs: self.inputs().iter().zip(inputs).map(part).collect::<Result<_, _>>()?,
                outputs: self.outputs().iter().map(room).collect::<Result<_, _>>()?,
            })
        };
        (0..self.devices()).map(share).collect()
    }

    /// Of the devices that have the same part, the first one's counts.
    pub(crate) fn collect(&self, shares: &[Share], outputs: &mut [Tensor]) {
        for (number, (parameter, whole)) in self.outputs().iter().zip(outputs).enumerate() {
            let Some(tiling) = &parameter.tiling else {
                whole.bytes_mut().copy_from_slice(shares[0].outputs[number].bytes());
                continue;
            };
            for (device, share) in shares.iter().enumerate().rev() {
                tiling.paste(&share.outputs[number], device, whole);
            }
        }
    }
}
