//! The cases, in the groups that the library's tuning constants cite.

use downhaul_runtime::{Argsort, Axis, Contraction, Element, Epilogue, Key, Pipeline, Routine};

pub struct Case {
    pub name: String,
    pub routine: Routine,
    pub operand_bytes: Vec<usize>,
    /// The operand that comes from main memory on every call.
    pub cold: Option<usize>,
    pub operations: usize,
}

pub fn all() -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |group: &str, cold, (name, routine): (String, Routine)| {
        cases.push(Case::new(format!("{group}: {name}"), routine, cold));
    };
    let (weights, hot) = (Some(1), None);
    let matmul = |formula, [m, k, n]: [usize; 3]| einsum(formula, &[('m', m), ('k', k), ('n', n)]);
    let plain = |sizes| contract(matmul("mk,kn->mn", sizes));
    for sizes in
        [[1024; 3], [1024, 384, 384], [1024, 384, 1536], [1024, 1536, 384], [256, 1024, 4096]]
    {
        add("large", weights, plain(sizes));
    }
    for sizes in
        [[128, 768, 768], [128, 768, 2304], [128, 768, 3072], [128, 3072, 768], [333, 517, 771]]
    {
        add("large", weights, plain(sizes));
    }
    let (name, product) = matmul("mk,kn->mn", [128, 768, 3072]);
    add(
        "large",
        weights,
        contract((name + " tiles", Contraction { epilogue: Epilogue::Tiles, ..product })),
    );
    let (name, product) = matmul("mk,kn->mn", [1024, 1536, 384]);
    add(
        "large",
        weights,
        contract((name + " rows", Contraction { epilogue: Epilogue::Rows, ..product })),
    );
    let (name, product) = matmul("mk,kn->mn", [512; 3]);
    add("large", hot, contract((name + " f64", Contraction { element: Element::F64, ..product })));
    for formula in ["mk,kn->mn", "mk,nk->mn", "km,kn->mn"] {
        add("transposed", hot, contract(matmul(formula, [512, 256, 1024])));
        add("transposed", hot, contract(matmul(formula, [256, 512, 256])));
    }
    add("transposed", hot, contract(matmul("km,kn->mn", [784, 128, 1024])));
    add("transposed", weights, contract(matmul("mk,nk->mn", [128, 768, 3072])));
    for rows in [1, 2, 4, 8, 16, 24, 32, 48] {
        add("skinny", weights, plain([rows, 768, 3072]));
    }
    add("skinny", weights, plain([1, 3072, 768]));
    add("skinny", weights, plain([1, 768, 768]));
    for sizes in [[1, 768, 50257], [4, 768, 3072], [16, 768, 3072]] {
        add("skinny", weights, contract(matmul("mk,nk->mn", sizes)));
    }
    let panels = |m, k, p| einsum("mk,pkn->mpn", &[('m', m), ('k', k), ('p', p), ('n', 64)]);
    add("skinny", weights, contract(panels(1, 768, 48)));
    add("small", hot, contract(panels(4, 192, 8)));
    add("skinny", Some(0), plain([8192, 1024, 1]));
    let heads = |rows, keys, features| [('h', 12), ('m', rows), ('n', keys), ('f', features)];
    for formula in ["mhf,nhf->hmn", "hmn,nhf->mhf"] {
        add("skinny", weights, contract(einsum(formula, &heads(1, 256, 64))));
        add("small", hot, contract(einsum(formula, &heads(128, 128, 32))));
    }
    for sizes in [
        [4, 8, 16],
        [4, 192, 512],
        [32; 3],
        [64; 3],
        [32768, 32, 64],
        [128, 512, 10],
        [32, 4096, 10],
    ] {
        add("small", hot, plain(sizes));
    }
    add("small", hot, contract(matmul("km,kn->mn", [4096, 32, 10])));
    add("small", hot, contract(matmul("mk,nk->mn", [32, 10, 4096])));
    add(
        "small",
        hot,
        contract(einsum("bmk,bkn->bmn", &[('b', 4096), ('m', 8), ('k', 8), ('n', 8)])),
    );
    let short = [heads(128, 128, 32), heads(128, 128, 64), heads(1, 256, 64)];
    let long = [[1024, 64], [2048, 64], [4096, 64], [49_152, 64], [1024, 257], [8192, 512]];
    let long = long.map(|[keys, features]| [('h', 1), ('m', 768), ('n', keys), ('f', features)]);
    for sizes in short.into_iter().chain(long) {
        let ((name, first), (_, second)) =
            (einsum("mhf,nhf->hmn", &sizes), einsum("hmn,nhf->mhf", &sizes));
        add(
            "attention",
            hot,
            (name, Routine::Pipeline(Pipeline { first, second, spare_bytes: 0 })),
        );
    }

    let resnet = [
        [112, 7, 2, 3, 64],
        [56, 3, 1, 64, 64],
        [28, 3, 2, 64, 128],
        [28, 1, 2, 64, 128],
        [28, 3, 1, 128, 128],
        [14, 3, 2, 128, 256],
        [14, 3, 1, 256, 256],
        [7, 3, 2, 256, 512],
        [7, 3, 1, 512, 512],
    ];
    for layer in resnet {
        add("convolution", weights, contract(convolution("bywc,ijcf->bywf", 1, layer)));
    }
    for layer in [resnet[0], resnet[1], resnet[6], resnet[8]] {
        add("channels first", weights, contract(convolution("bcyw,fcij->bfyw", 1, layer)));
    }
    for layer in [[32, 3, 1, 3, 32], [16, 3, 1, 32, 64]] {
        let (name, forward) = convolution("bywc,ijcf->bywf", 32, layer);
        add("gradient", hot, contract((name.clone(), forward.clone())));
        let swap = |axes: &[Axis]| {
            axes.iter().map(|&axis| Axis { rhs: axis.out, out: axis.rhs, ..axis }).collect()
        };
        let (rows, columns, depth) =
            (swap(&forward.depth), swap(&forward.columns), swap(&forward.rows));
        add(
            "gradient",
            hot,
            contract((name + " of kernel", Contraction { rows, columns, depth, ..forward })),
        );
    }
    add("gradient", hot, contract(convolution("bywc,ijfc->bywf", 32, [16, 3, 1, 64, 32])));
    add("depthwise", hot, contract(convolution("bywg,ijg->bywg", 1, [56, 3, 1, 128, 128])));

    for (rows, length, keep) in [
        (8, 16384, 16384),
        (8, 16384, 50),
        (1, 1 << 20, 1 << 20),
        (512, 256, 256),
        (1024, 100, 100),
        (8192, 16, 16),
    ] {
        for key in [Key::U32, Key::U64] {
            let name = format!("{keep} of {rows} x {length} {key:?}");
            add("sort", hot, (name, Routine::Argsort(Argsort { rows, length, keep, key })));
        }
    }
    cases
}

fn contract((name, contraction): (String, Contraction)) -> (String, Routine) {
    (name, Routine::Contract(contraction))
}

/// The stride of `label` in a dense array with the axes `labels`, or 0.
fn stride(labels: &str, label: char, size: impl Fn(char) -> usize) -> i64 {
    labels
        .split_once(label)
        .map_or(0, |(_, inner)| inner.chars().map(size).product::<usize>() as i64)
}

/// The contraction whose axes have these sizes and strides, each in the list its zeros imply.
fn classify(axes: impl Iterator<Item = Axis> + Clone) -> Contraction {
    let list = |zeros| {
        axes.clone().filter(|axis| [axis.lhs == 0, axis.rhs == 0, axis.out == 0] == zeros).collect()
    };
    Contraction {
        element: Element::F32,
        batch: list([false; 3]),
        rows: list([false, true, false]),
        columns: list([true, false, false]),
        depth: list([false, false, true]),
        lhs_offset: 0,
        rhs_offset: 0,
        as_written: false,
        epilogue: Epilogue::None,
    }
}

fn operands(formula: &str) -> [&str; 3] {
    let parts: Vec<_> = formula.split([',', '-', '>']).collect();
    [parts[0], parts[1], parts[3]]
}

fn einsum(formula: &str, sizes: &[(char, usize)]) -> (String, Contraction) {
    let size_of = |label| sizes.iter().find(|entry| entry.0 == label).expect("a size").1;
    let axes = sizes.iter().map(|&(label, size)| {
        let [lhs, rhs, out] = operands(formula).map(|labels| stride(labels, label, size_of));
        Axis { size, lhs, rhs, out }
    });
    let shape: Vec<_> = sizes.iter().map(|entry| entry.1.to_string()).collect();
    (format!("{formula} {}", shape.join("x")), classify(axes))
}

/// Labels: `b` images, `y` and `w` pixels, `i` and `j` window, `c` channels, `f` features, `g` both.
fn convolution(formula: &str, images: usize, layer: [usize; 5]) -> (String, Contraction) {
    let [pixels, window, step, channels, features] = layer;
    let size_with = |pixels| {
        move |label| match label {
            'b' => images,
            'y' | 'w' => pixels,
            'i' | 'j' => window,
            'c' => channels,
            _ => features,
        }
    };
    let [input, kernel, result] = operands(formula);
    let moves = |label| stride(input, label, size_with((pixels - 1) * step + window));
    let axes = "bywijcfg".chars().map(|label| {
        let lhs = match label {
            'i' => moves('y'),
            'j' => moves('w'),
            'y' | 'w' => moves(label) * step as i64,
            _ => moves(label),
        };
        let [rhs, out] = [kernel, result].map(|labels| stride(labels, label, size_with(pixels)));
        Axis { size: size_with(pixels)(label), lhs, rhs, out }
    });
    let layout = if input.starts_with("bc") { "nchw" } else { "nhwc" };
    (format!("{layout} {images}x{pixels}² {window}²/{step} {channels}>{features}"), classify(axes))
}

impl Case {
    fn new(name: String, routine: Routine, cold: Option<usize>) -> Case {
        let axes = |product: &Contraction| {
            [&product.batch[..], &product.rows, &product.columns, &product.depth].concat()
        };
        let count = |product| 2 * axes(product).iter().map(|axis| axis.size).product::<usize>();
        let bytes = |product: &Contraction| {
            let sides: [fn(&Axis) -> i64; 3] = [|axis| axis.lhs, |axis| axis.rhs, |axis| axis.out];
            sides.map(|side| {
                let last: usize =
                    axes(product).iter().map(|axis| side(axis) as usize * (axis.size - 1)).sum();
                (last + 1) * if product.element == Element::F32 { 4 } else { 8 }
            })
        };
        let (operations, operand_bytes) = match &routine {
            Routine::Contract(it) => (count(it), bytes(it).to_vec()),
            Routine::Pipeline(Pipeline { first, second, .. }) => {
                (count(first) + count(second), [&bytes(first)[..2], &bytes(second)[1..]].concat())
            }
            Routine::Argsort(it) => {
                let key_bytes = if it.key == Key::U32 { 4 } else { 8 };
                (0, vec![it.rows * it.length * key_bytes, it.rows * it.keep * 4])
            }
            Routine::Copy { bytes } | Routine::Fill { bytes, .. } => (0, vec![*bytes; 2]),
            other => unreachable!("no case times {other:?}"),
        };
        Case { name, routine, operand_bytes, cold, operations }
    }
}
