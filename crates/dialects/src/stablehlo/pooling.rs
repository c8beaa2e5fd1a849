//! Ops that reduce over sliding windows, and scatter back through them.

use downhaul_ir::attr::I64s;
use downhaul_ir::decl::Inferred;
use downhaul_ir::{OpDef, Type, op, require};

use super::Padding;
use super::reduction::{accumulated, are_scalars, one_result_for_each, pairs_share_elements};
use super::rules::*;
use super::types::*;
use super::window::{self, WindowAxis, covers, padding_covers, steps_forward};

pub(super) const OPS: &[&OpDef] = &[ReduceWindow::DEF, SelectAndScatter::DEF];

op! {
    /// Combines the elements under each position of a window with `body`.
    "stablehlo.reduce_window" ReduceWindow(inputs: [TENSOR], init_values: [TENSOR]) {
        window_dimensions: I64s,
        window_strides: I64s?,
        base_dilations: I64s?,
        window_dilations: I64s?,
        padding: Padding?,
    } -> (outputs: [TENSOR])
    regions(body)
    traits(PURE, SINGLE_BLOCK)
    infer(pooled)
    requires {
        C1 "There are as many initial values and results as inputs, and at least one."
            => |op| one_result_for_each(*op, op.inputs()),
        C2 "The inputs have one shape." => |op| same_shapes(types_of(op.inputs())),
        C4 "`window_dimensions` has an entry for each axis."
            => |op| has_length("window_dimensions", op.window_dimensions(), op.rank()),
        C5 "Window sizes are positive." => |op| positive("window_dimensions", op.window_dimensions()),
        C6 "`window_strides` has an entry for each axis." => |op| covers(*op, "window_strides", op.rank()),
        C7 "Strides are positive." => |op| steps_forward(*op, "window_strides"),
        C8 "`base_dilations` has an entry for each axis." => |op| covers(*op, "base_dilations", op.rank()),
        C9 "Base dilations are positive." => |op| steps_forward(*op, "base_dilations"),
        C10 "`window_dilations` has an entry for each axis."
            => |op| covers(*op, "window_dilations", op.rank()),
        C11 "Window dilations are positive." => |op| steps_forward(*op, "window_dilations"),
        C12 "`padding` has a pair for each axis." => |op| padding_covers(op.padding(), op.rank()),
        C3 "Each initial value has its input's element type."
            => |op| pairs_share_elements(op.inputs(), op.init_values()),
        C13 "`body` combines two values for each input, shaped like its initial value, of a type \
             that the input promotes to." => |op| {
            let window = || op.window_dimensions().iter().copied().map(Dim::Static).collect();
            reduces_blocks("body", op.body(), &op.init_values().types(), window)
        },
        C13 warning "`body` and the initial values have rank 0." => |op| are_scalars(op.init_values()),
    }
    ensures {
        C14 "The results have one shape." => |op| same_shapes(types_of(op.outputs())),
        C15 "Each size of the results is the number of window positions along that axis."
            => |op| inferred_shapes(*op),
        C16 "The results have the element types that `body` returns." => |op| inferred_elements(*op),
    }

    /// Picks one element of the operand under each window position with `select`, and combines
    /// that position's `source` element into the result there with `scatter`.
    "stablehlo.select_and_scatter"
    SelectAndScatter(operand: TENSOR, source: TENSOR, init_value: SCALAR) {
        window_dimensions: I64s?,
        window_strides: I64s?,
        padding: Padding?,
    } -> (result: TENSOR)
    regions(select, scatter)
    traits(PURE, SINGLE_BLOCK)
    infer(|op| accumulated(op.operands().slice(0..1), op.scatter()))
    requires {
        C1 "`source` has the operand's element type."
            => |op| same_elements([op.operand().ty(), op.source().ty()]),
        C3 "`init_value` has the operand's element type."
            => |op| same_elements([op.operand().ty(), op.init_value().ty()]),
        C4 "`window_dimensions` has an entry for each axis." => |op| {
            has_length("window_dimensions", op.window_dimensions().unwrap_or_default(), op.operand().rank())
        },
        C5 "Window sizes are positive." => |op| steps_forward(*op, "window_dimensions"),
        C6 "`window_strides` has an entry for each axis."
            => |op| covers(*op, "window_strides", op.operand().rank()),
        C7 "Strides are positive." => |op| steps_forward(*op, "window_strides"),
        C8 "`padding` has a pair for each axis." => |op| padding_covers(op.padding(), op.operand().rank()),
        C2 "Each size of `source` is the number of window positions along that axis." => |op| {
            let source = op.source().ty();
            let expected = tensor_of(&positions(op.operand().ty(), &op.window())?, source.element());
            require!(shapes_agree(source, expected), "`source` is {source}, but should be {expected}")
        },
        C9 "`select` takes two elements of the operand, and returns a `tensor<i1>`." => |op| {
            let element = scalar(op.operand().ty().element());
            has_signature("select", op.select(), &[element; 2], &[scalar(Type::I1)])
        },
        C10 "`scatter` combines two scalars of a type that the operand promotes to."
            => |op| reduces("scatter", op.scatter(), &[op.operand().ty()]),
    }
    ensures {
        C11 "The result has the operand's shape." => |op| inferred_shapes(*op),
        C12 "The result has the element type that `scatter` returns." => |op| inferred_elements(*op),
    }
}

const DILATIONS: [&str; 2] = ["base_dilations", "window_dilations"];

impl ReduceWindow<'_> {
    pub fn window(self) -> Vec<WindowAxis> {
        window::resolve(*self, self.window_dimensions(), DILATIONS)
    }

    fn rank(self) -> usize {
        self.inputs().at(0).rank()
    }
}

impl SelectAndScatter<'_> {
    pub fn window(self) -> Vec<WindowAxis> {
        window::resolve(*self, self.window_dimensions().unwrap_or_default(), DILATIONS)
    }
}

fn positions(input: Type, window: &[WindowAxis]) -> Result<Dims, String> {
    dims(input).into_iter().zip(window).map(|(dim, axis)| axis.positions(dim)).collect()
}

fn pooled(op: ReduceWindow<'_>) -> Inferred {
    let shape = positions(common_shape(types_of(op.inputs()))?, &op.window())?;
    Ok(accumulators(op.body()).map(|element| tensor_of(&shape, element)).collect())
}
