//! Products of quantized and narrow operands, as programs spell them out. The scales are powers of
//! two, so every way to compute them gives the same bits.

use super::{Function, noise, small};

/// An operand in the making.
struct Operand<'a> {
    f: &'a mut Function,
    name: String,
    shape: Vec<usize>,
    element: &'static str,
}

fn spelled(shape: &[usize], element: &str) -> String {
    shape.iter().map(|size| format!("{size}x")).chain([element.into()]).collect()
}

impl Function {
    /// Integers of every size, or small floats.
    fn stored(&mut self, shape: &[usize], element: &'static str, is_constant: bool) -> Operand<'_> {
        let (name, ty) =
            (format!("v{}", self.body.len() + self.inputs.len()), spelled(shape, element));
        let seed = self.body.len() + 7 * self.inputs.len();
        match element.contains('f') {
            true => self.input(&name, &ty, |at| small(at + seed)),
            false => self.input_bits(&name, &ty, |at, _| noise(at + seed)),
        };
        if is_constant {
            self.arguments.pop();
            let hex = String::from_iter(
                self.inputs.pop().unwrap().bytes().iter().map(|byte| format!("{byte:02x}")),
            );
            self.text(&format!("%{name} = stablehlo.constant dense<\"0x{hex}\"> : tensor<{ty}>"));
        }
        Operand { f: self, name: format!("%{name}"), shape: shape.into(), element }
    }
}

impl Operand<'_> {
    fn then(self, op: &str, shape: &[usize], element: &'static str) -> Self {
        let (name, from) =
            (format!("%v{}_", self.f.body.len()), spelled(&self.shape, self.element));
        let to = spelled(shape, element);
        self.f.text(&format!(
            "{name} = stablehlo.{} : (tensor<{from}>) -> tensor<{to}>",
            op.replace('$', &self.name)
        ));
        Self { name, shape: shape.into(), element, ..self }
    }

    fn to(self, element: &'static str) -> Self {
        let shape = self.shape.clone();
        self.then("convert $", &shape, element)
    }

    /// Applies `op` with constants that change along `axes`.
    fn with(self, op: &str, axes: &[usize], number: impl Fn(usize) -> f64) -> Self {
        let sizes = Vec::from_iter(axes.iter().map(|&axis| self.shape[axis]));
        let (count, element, ty) =
            (sizes.iter().product(), self.element, spelled(&self.shape, self.element));
        let show = |at| {
            if element == "f32" { format!("{:?}", number(at)) } else { format!("{}", number(at)) }
        };
        let (numbers, name) =
            (Vec::from_iter((0..count).map(show)).join(", "), format!("%v{}_", self.f.body.len()));
        let own = spelled(&sizes, element);
        self.f.text(&format!(
            "{name}a = stablehlo.constant dense<[{numbers}]> : tensor<{count}x{element}>
             {name}b = stablehlo.reshape {name}a : (tensor<{count}x{element}>) -> tensor<{own}>
             {name}c = stablehlo.broadcast_in_dim {name}b, dims = {axes:?} : (tensor<{own}>) -> tensor<{ty}>
             {name} = stablehlo.{op} {}, {name}c : tensor<{ty}>",
            self.name
        ));
        Self { name, ..self }
    }

    fn centred(self, element: &'static str, axes: &[usize]) -> Self {
        self.to(element).with("subtract", axes, |at| (3 + at % 4) as f64)
    }

    fn scaled(self, axes: &[usize]) -> Self {
        self.with("multiply", axes, |at| [0.5, 1.0, 2.0][at % 3])
    }

    fn real(self, axes: &[usize]) -> Self {
        self.centred("f32", axes).scaled(axes)
    }

    fn done(self) -> [String; 2] {
        [self.name, spelled(&self.shape, self.element)]
    }
}

impl Function {
    #[track_caller]
    fn multiplies(&mut self, [lhs, rhs]: [[String; 2]; 2], axes: &str, result: &str, form: &str) {
        self.op(
            &format!("stablehlo.dot_general {}, {}, {axes}", lhs[0], rhs[0]),
            &[&lhs[1], &rhs[1]],
            &[result],
        );
        self.takes(form);
    }

    #[track_caller]
    fn takes(&self, form: &str) {
        self.holds_after("fuse", form);
        self.agrees(0.0, 0.0);
    }
}

const INNER: &str = "contracting_dims = [1] x [0]";
const BYTES: &str = if cfg!(target_arch = "x86_64") { "element = u8" } else { "element = i8" };

#[test]
fn integers_less_their_zero_points() {
    let types =
        [("ui8", "i8"), ("i8", "i8"), ("i8", "ui8"), ("ui8", "ui8"), ("ui8", "i4"), ("ui4", "ui4")];
    for ((rows, weights), round) in types.into_iter().zip(0..) {
        for is_constant in [true, false] {
            let (mut f, depth) = (Function::default(), [40, 37][round % 2]);
            let by_row: &[usize] = if depth % 4 == 0 { &[0] } else { &[] };
            let lhs = f.stored(&[19, depth], rows, false).centred("i32", by_row).done();
            let rhs = f.stored(&[depth, 21], weights, is_constant).centred("i32", &[1]).done();
            f.multiplies([lhs, rhs], INNER, "19x21xi32", BYTES);
            assert_eq!(f.after("fuse").contains("routine.pack"), !is_constant);
        }
    }
}

#[test]
fn bytes_with_scales_in_batches_and_on_the_left() {
    let mut f = Function::default();
    let lhs = f.stored(&[3, 24, 20], "i8", true).real(&[0, 2]).done();
    let rhs = f.stored(&[24, 3, 9], "ui8", false).real(&[1, 2]).done();
    f.multiplies(
        [lhs, rhs],
        "batching_dims = [0] x [1], contracting_dims = [1] x [0]",
        "3x20x9xf32",
        BYTES,
    );
    assert!(!f.after("fuse").contains("routine.pack"));
}

#[test]
fn a_slice_takes_its_own_scale_and_zero_point() {
    let mut f = Function::default();
    let lhs = f.stored(&[9, 24], "ui8", false).real(&[]).done();
    let rhs = f
        .stored(&[2, 24, 20], "i8", true)
        .real(&[0])
        .then("slice $ [1:2, 0:24, 0:20]", &[1, 24, 20], "f32")
        .done();
    f.multiplies([lhs, rhs], "contracting_dims = [1] x [1]", "9x1x20xf32", BYTES);
}

#[test]
fn a_scale_that_changes_along_the_depth_stays_inside_the_sum() {
    let mut f = Function::default();
    let lhs = f.stored(&[9, 24], "ui8", false).real(&[1]).done();
    let rhs = f.stored(&[24, 20], "i8", true).real(&[0]).done();
    f.multiplies([lhs, rhs], INNER, "9x20xf32", "element = f32");
}

#[test]
fn a_zero_point_that_no_byte_stands_for() {
    for zero in [0.5, 300.0] {
        let mut f = Function::default();
        let lhs = f.stored(&[9, 24], "ui8", false).to("f32").with("subtract", &[], |_| zero).done();
        let rhs = f.stored(&[24, 20], "i8", true).to("f32").with("subtract", &[], |_| zero).done();
        f.multiplies([lhs, rhs], INNER, "9x20xf32", "narrow = u8");
    }
}

#[test]
fn convolutions_pad_with_the_zero_point() {
    for (channels, groups, input) in [(3, 1, "ui8"), (8, 1, "i8"), (8, 2, "ui8")] {
        let mut f = Function::default();
        let image = f.stored(&[2, channels, 9, 8], input, false).real(&[]).done();
        let kernel = f.stored(&[16, channels / groups, 3, 2], "ui8", true).real(&[0]).done();
        let convolution = format!(
            "stablehlo.convolution({}, {}) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1],
               window = {{stride = [2, 1], pad = [[1, 1], [2, 0]], rhs_dilate = [1, 2]}}
               {{batch_group_count = 1 : i64, feature_group_count = {groups} : i64}}",
            image[0], kernel[0]
        );
        f.op(&convolution, &[&image[1], &kernel[1]], &["2x16x5x8xf32"]).takes(BYTES);
    }
}

#[test]
fn quantized_types() {
    let mut f = Function::default();
    let [(x, _), (w, _)] = [([9, 24], "i8", false), ([24, 20], "i8", true)]
        .map(|(shape, element, is_constant)| f.stored(&shape, element, is_constant).done().into());
    let (rows, weights) =
        ("9x24x!quant.uniform<i8:f32, 0.5:9>", "24x20x!quant.uniform<i8:f32, 0.25>");
    f.text(&format!(
        "%x = stablehlo.bitcast_convert {x} : (tensor<9x24xi8>) -> tensor<{rows}>
         %w = stablehlo.bitcast_convert {w} : (tensor<24x20xi8>) -> tensor<{weights}>
         %y = stablehlo.dot_general %x, %w, {INNER} : (tensor<{rows}>, tensor<{weights}>) -> tensor<9x20x!quant.uniform<i32:f32, 0.125>>"
    ));
    f.op(
        "stablehlo.uniform_dequantize %y",
        &["9x20x!quant.uniform<i32:f32, 0.125>"],
        &["9x20xf32"],
    )
    .takes(BYTES);
}

/// A matrix of `[columns, blocks, block]`, which for 4 and 2 bits is unpacked from bytes.
fn blocks(
    f: &mut Function,
    element: &'static str,
    block: usize,
    zero_axes: &[usize],
) -> [String; 2] {
    let (shape, share) =
        ([20, 3, block], 8 / element[element.len() - 1..].parse::<usize>().unwrap());
    let mut stored =
        f.stored(&[20, 3, block / share], if share == 1 { element } else { "ui8" }, true);
    if share > 1 {
        stored = stored.then("bitcast_convert $", &[20, 3, block / share, share], element).then(
            "reshape $",
            &shape,
            element,
        );
    }
    stored.centred("f32", zero_axes).scaled(&[0, 1]).done()
}

#[test]
fn blocks_of_weights_stay_narrow() {
    let kinds = [
        ("ui4", 32, "u4"),
        ("i4", 64, "u4"),
        ("ui2", 32, "u4"),
        ("i8", 96, "u8"),
        ("ui8", 32, "u8"),
    ];
    for ((element, block, narrow), round) in kinds.into_iter().zip(0..) {
        let (zero_axes, rows): (&[usize], _) = if round % 2 == 0 { (&[], 1) } else { (&[0, 1], 7) };
        let (axes, result) = ("contracting_dims = [1, 2] x [1, 2]", format!("{rows}x20xf32"));
        let mut f = Function::default();
        let operands = [
            f.stored(&[rows, 3, block], "f32", false).done(),
            blocks(&mut f, element, block, zero_axes),
        ];
        f.multiplies(operands, axes, &result, &format!("narrow = {narrow}"));

        let mut f = Function::default();
        let lhs = f.stored(&[rows, 3, block], "i8", false).to("f32").scaled(&[0, 1]).done();
        let rhs = blocks(&mut f, element, block, zero_axes);
        f.multiplies([lhs, rhs], axes, &result, "element = scaled_i8");
    }
}

#[test]
fn constant_floats_are_packed_once_in_their_own_width() {
    for (element, form) in [("f32", "panels <"), ("f16", "narrow = f16"), ("bf16", "narrow = bf16")]
    {
        for rows in [1, 11] {
            let mut f = Function::default();
            let lhs = f.stored(&[rows, 70], "f32", false).done();
            let rhs = f
                .stored(&[62, 70], element, true)
                .to("f32")
                .then("transpose $, dims = [1, 0]", &[70, 62], "f32")
                .done();
            f.multiplies([lhs, rhs], INNER, &format!("{rows}x62xf32"), form);
            assert!(!f.after("fuse").contains("routine.pack") && f.arena_bytes() == 0);
        }
    }
}

#[test]
fn a_constant_that_something_else_reads_is_not_kept_twice() {
    let mut f = Function::default();
    let (lhs, table) =
        (f.stored(&[2, 70], "f32", false).done(), f.stored(&[70, 64], "f32", true).done());
    f.op(&format!("stablehlo.negate {}", table[0]), &[&table[1]], &[&table[1]]);
    f.multiplies([lhs, table], INNER, "2x64xf32", "element = f32");
    assert!(!f.after("fuse").contains("panels"));
}
