//! A Gemma-style decoder block, built as a graph and compared with plain loops.

use downhaul::graph::{Graph, Node, Port};
use downhaul::{ElementType, Engine, Tensor, TensorType};

use super::{assert_close, run, tensor};

const TOKENS: [i32; 5] = [3, 0, 6, 3, 1];
const LENGTH: usize = TOKENS.len();
const WIDTH: usize = 8;
const HEADS: usize = 4;
const SHARED_HEADS: usize = 2;
const HEAD: usize = 4;
const INNER: usize = 12;
const WINDOW: usize = 3;
const LIMIT: f32 = 0.6;

type Rows = Vec<Vec<f32>>;

struct Weights {
    table: Rows,
    scale: Rows,
    /// Query, key, value, output, gate, up and down.
    projections: [Rows; 7],
}

#[test]
fn a_decoder_matches_plain_loops() {
    let (all, shared) = (HEADS * HEAD, SHARED_HEADS * HEAD);
    let mut seed = 0.0f32;
    let mut matrix = |(rows, columns)| {
        seed += 1.0;
        rows_of(rows, columns, |row, column| {
            0.5 * (seed + (row * columns + column).pow(2) as f32).sin()
        })
    };
    let shapes = [
        (WIDTH, all),
        (WIDTH, shared),
        (WIDTH, shared),
        (all, WIDTH),
        (WIDTH, INNER),
        (WIDTH, INNER),
        (INNER, WIDTH),
    ];
    let weights = Weights {
        table: matrix((7, WIDTH)),
        scale: matrix((1, WIDTH)),
        projections: shapes.map(matrix),
    };
    for engine in [Engine::Reference, Engine::Native] {
        let outputs =
            run(&graph(&weights), engine, &[Tensor::from_slice([LENGTH], &TOKENS).unwrap()]);
        assert_close(&outputs[0], &[LENGTH, WIDTH], &loops(&weights).concat());
    }
}

fn rows_of(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f32) -> Rows {
    (0..rows).map(|row| (0..columns).map(|column| entry(row, column)).collect()).collect()
}

fn angle(position: usize, feature: usize) -> f32 {
    position as f32 / 100f32.powf((feature % (HEAD / 2)) as f32 / (HEAD / 2) as f32)
}

fn graph(weights: &Weights) -> Graph {
    let g = &mut Graph::new();
    let mut constant =
        |rows: &Rows| g.constant(tensor(&[rows.len(), rows[0].len()], &rows.concat()));
    let [table, scale] = [&weights.table, &weights.scale].map(&mut constant);
    let [query, key, value, output, gate, up, down] =
        weights.projections.each_ref().map(&mut constant);
    let [cos, sin] =
        [f32::cos, f32::sin].map(|f| constant(&rows_of(LENGTH, HEAD, |at, it| f(angle(at, it)))));
    let op = |g: &mut Graph, op: &str, lhs: &Port, rhs: &Port| g.add(Node::new(op, [lhs, rhs]));

    let tokens = g.input("tokens", TensorType::new(ElementType::I32, [LENGTH]));
    let x = op(g, "indexSelect", &table, &tokens);
    let normal = op(g, "rmsNorm", &x, &scale);
    let [q, k, v] = [query, key, value].map(|weight| {
        let flat = op(g, "matmul", &normal, &weight);
        let heads =
            g.add(Node::new("reshape", [&flat]).with("shape", [LENGTH as i64, -1, HEAD as i64]));
        g.add(Node::new("permute", [&heads]).with("axes", [1, 0, 2]))
    });
    let [q, k] = [q, k].map(|x| {
        let halves =
            g.add(Node::new("split", [&x]).with("splitSize", HEAD as i64 / 2).with("dim", -1));
        let negated = g.add(Node::new("neg", [&halves.output(1)]));
        let turned = g.add(Node::new("concat", [&negated, &halves]).with("dim", -1));
        let (along, across) = (op(g, "mul", &x, &cos), op(g, "mul", &turned, &sin));
        op(g, "add", &along, &across)
    });
    let mixed =
        g.add(Node::new("sdpa", [&q, &k, &v]).with("causal", true).with("window", WINDOW as i64));
    let mixed = g.add(Node::new("permute", [&mixed]).with("axes", [1, 0, 2]));
    let mixed = g.add(Node::new("flatten", [&mixed]).with("start_dim", 1));
    let update = op(g, "matmul", &mixed, &output);
    let x = op(g, "add", &x, &update);
    let x = g.add(Node::new("clamp", [&x]).with("minVal", -LIMIT).with("maxVal", LIMIT));
    let (gate, up) = (op(g, "matmul", &x, &gate), op(g, "matmul", &x, &up));
    let gate = g.add(Node::new("gelu", [&gate]));
    let gated = op(g, "mul", &gate, &up);
    op(g, "matmul", &gated, &down);
    g.clone()
}

fn loops(weights: &Weights) -> Rows {
    let [query, key, value, output, gate, up, down] = &weights.projections;
    let times = |x: &Rows, w: &Rows| {
        rows_of(LENGTH, w[0].len(), |i, j| (0..w.len()).map(|k| x[i][k] * w[k][j]).sum())
    };
    let rotate = |x: Rows| {
        rows_of(LENGTH, x[0].len(), |i, j| {
            let partner =
                if j % HEAD < HEAD / 2 { -x[i][j + HEAD / 2] } else { x[i][j - HEAD / 2] };
            x[i][j] * angle(i, j).cos() + partner * angle(i, j).sin()
        })
    };
    let x = rows_of(LENGTH, WIDTH, |i, j| weights.table[TOKENS[i] as usize][j]);
    let normal = rows_of(LENGTH, WIDTH, |i, j| {
        let power = x[i].iter().map(|value| value * value).sum::<f32>() / WIDTH as f32;
        x[i][j] / (power + 1e-6).sqrt() * weights.scale[0][j]
    });
    let (q, k, v) =
        (rotate(times(&normal, query)), rotate(times(&normal, key)), times(&normal, value));
    let mixed = rows_of(LENGTH, HEADS * HEAD, |i, j| {
        let (own, shared) = (j / HEAD * HEAD, j / HEAD / (HEADS / SHARED_HEADS) * HEAD);
        let score = |at: usize| {
            (0..HEAD).map(|feature| q[i][own + feature] * k[at][shared + feature]).sum::<f32>()
        };
        let weight = |at| (score(at) / (HEAD as f32).sqrt()).exp();
        let seen = (i + 1).saturating_sub(WINDOW)..=i;
        let total: f32 = seen.clone().map(weight).sum();
        seen.map(|at| weight(at) / total * v[at][shared + j % HEAD]).sum()
    });
    let update = times(&mixed, output);
    let x = rows_of(LENGTH, WIDTH, |i, j| (x[i][j] + update[i][j]).clamp(-LIMIT, LIMIT));
    let gelu = |x: f32| x / 2.0 * (1.0 + (0.797_884_6 * (x + 0.044715 * x.powi(3))).tanh());
    let (gate, up) = (times(&x, gate), times(&x, up));
    times(&rows_of(LENGTH, INNER, |i, j| gelu(gate[i][j]) * up[i][j]), down)
}
