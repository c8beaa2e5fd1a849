//! From a wrong number to a small program: `run --expect`, `run --compare` and `reduce`.

mod reducing;
mod tracing;

use std::fs;

use downhaul::{Cpu, Tensor, read_tensors, write_tensors};
use tempfile::TempDir;

use crate::command::{downhaul, finish, transcript};

const LOOP: &str = r#"func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %trips = stablehlo.constant dense<5> : tensor<i32>
  %start = stablehlo.exponential %x : tensor<4xf32> loc("model.py":3:4)
  %end:2 = stablehlo.while(%i = %zero, %h = %start) : tensor<i32>, tensor<4xf32>
  cond {
    %more = stablehlo.compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %j = stablehlo.add %i, %one : tensor<i32>
    %next = func.call @step(%h, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    stablehlo.return %j, %next : tensor<i32>, tensor<4xf32>
  }
  %pair = stablehlo.tuple %end#1, %start : tuple<tensor<4xf32>, tensor<4xf32>>
  %y = stablehlo.get_tuple_element %pair[0] : (tuple<tensor<4xf32>, tensor<4xf32>>) -> tensor<4xf32>
  return %y, %start : tensor<4xf32>, tensor<4xf32>
}
func.func private @step(%h: tensor<4xf32>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %t = stablehlo.tanh %h : tensor<4xf32> loc("cell/act"("model.py":9:11))
  %s = stablehlo.multiply %t, %x : tensor<4xf32>
  return %s : tensor<4xf32>
}
"#;

/// The square of 4097 needs 25 bits, so a fused multiply-add leaves 1 where two ops leave 0.
const CANCELLING: &str = "
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %rounded = stablehlo.constant dense<16785408.0> : tensor<4xf32>
  %size = stablehlo.abs %x : tensor<4xf32>
  %square = stablehlo.multiply %size, %size : tensor<4xf32>
  %rest = stablehlo.subtract %square, %rounded : tensor<4xf32>
  %y = stablehlo.tanh %rest : tensor<4xf32>
  return %y : tensor<4xf32>
}";

/// Holds `p.mlir`, and its input in `x.npz`.
struct Folder(TempDir);

impl Folder {
    fn new(program: &str, x: &[f32]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("p.mlir", program);
        folder.save("x.npz", &[("arg0".into(), Tensor::from_slice([x.len()], x).unwrap())]);
        folder
    }

    fn of_loop() -> Self {
        Self::new(LOOP, &[0.1, 0.5, -0.7, 1.3])
    }

    /// `None` on a processor that has no fused multiply-add.
    fn of_cancelling() -> Option<Self> {
        let has_fma = Cpu::host().unwrap() != Cpu::X86_64;
        has_fma.then(|| Self::new(CANCELLING, &[-4097.0; 4]))
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.0.path().join(file), text).unwrap();
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).unwrap()
    }

    fn save(&self, file: &str, tensors: &[(String, Tensor)]) {
        write_tensors(self.0.path().join(file), tensors).unwrap();
    }

    fn load(&self, file: &str) -> Vec<(String, Tensor)> {
        read_tensors(self.0.path().join(file)).unwrap()
    }

    /// An argument with spaces goes last, after ` -- `.
    fn run(&self, line: &str) -> String {
        let (words, last) = line.split_once(" -- ").map_or((line, None), |(a, b)| (a, Some(b)));
        let arguments = Vec::from_iter(words.split(' ').chain(last));
        transcript(&finish(&mut downhaul(self.0.path(), &arguments), b""))
    }
}
