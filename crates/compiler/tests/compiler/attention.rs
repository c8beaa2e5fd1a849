//! Attention never holds its whole score matrix.

use std::sync::Arc;

use downhaul_compiler::specialize::Known;
use downhaul_compiler::{Manifest, Options, Stage, compile};
use downhaul_dialects::registry;
use downhaul_ir::lower::Watch;
use downhaul_ir::{Source, text};
use downhaul_runtime::Library;
use downhaul_target::{Isa, Target};

const ATTENTION: &str = "
!heads = tensor<8x4096x64xf32>
!scores = tensor<8x4096x4096xf32>
!rows = tensor<8x4096xf32>
func.func @main(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %scale = stablehlo.constant dense<0.125> : !scores
  %raw = stablehlo.dot_general %q, %k, batching_dims = [0] x [0], contracting_dims = [2] x [2] : (!heads, !heads) -> !scores
  %scores = stablehlo.multiply %raw, %scale : !scores
  %top = stablehlo.reduce(%scores init: %lowest) applies stablehlo.maximum across dimensions = [2] : (!scores, tensor<f32>) -> !rows
  %tops = stablehlo.broadcast_in_dim %top, dims = [0, 1] : (!rows) -> !scores
  %shifted = stablehlo.subtract %scores, %tops : !scores
  %weights = stablehlo.exponential %shifted : !scores
  %sum = stablehlo.reduce(%weights init: %zero) applies stablehlo.add across dimensions = [2] : (!scores, tensor<f32>) -> !rows
  %sums = stablehlo.broadcast_in_dim %sum, dims = [0, 1] : (!rows) -> !scores
  %shares = stablehlo.divide %weights, %sums : !scores
  %mixed = stablehlo.dot_general %shares, %v, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (!scores, !heads) -> !heads
  return %mixed : !heads
}";

/// The arena and the library's scratch memory together, on 16 threads.
fn planned_bytes(source: &str, isa: Isa, pipelines: bool) -> usize {
    let module = text::parse(&Source::new("attention", source.into()), registry()).unwrap();
    let module = Arc::new(downhaul_ir::verify(module).unwrap());
    let mut options = Options::new(Target { pairs_bf16: true, ..Target::any(isa) });
    options.disabled.extend((!pipelines).then_some("pipelines"));
    let placed = compile(&module, Known::NOTHING, Stage::Place, &options, Watch::default());
    let manifest = Manifest::of(&placed.unwrap().module);
    manifest.arena_bytes
        + Library::new(&manifest.routines, options.target).unwrap().scratch_bytes(16)
}

#[test]
fn long_attention_plans_under_64_megabytes() {
    for isa in Isa::supported() {
        let bytes = planned_bytes(ATTENTION, isa, true);
        assert!(bytes < 64_000_000, "{bytes} bytes with {isa}");
        assert!(planned_bytes(ATTENTION, isa, false) >= 8 * 4096 * 4096 * 4);
    }
}

#[test]
fn attention_in_bf16_is_a_pipeline_although_its_result_is_rounded() {
    let source = ATTENTION.replace("f32", "bf16").replace("0xFF800000", "0xFF80");
    let bytes = planned_bytes(&source, Isa::host(), true);
    // The three operands and the result are also held as f32.
    let widened = 4 * (8 * 4096 * 64 * 4);
    assert!(bytes < 64_000_000 + widened, "{bytes} bytes");

    let wide = source.replace("x64x", "x320x").replace("8x4096", "1x4096").replace("4096", "16384");
    let (bytes, scores) = (planned_bytes(&wide, Isa::host(), true), 2 * 16384 * 16384);
    assert!(bytes < scores, "{bytes} bytes");
}

#[test]
fn the_memory_of_attention_is_linear_in_its_length_at_any_head_size() {
    for (length, head) in [(16384, 257), (32768, 64), (131072, 64), (8192, 512)] {
        let source = ATTENTION.replace("x64x", &format!("x{head}x"));
        let source = source.replace("8x4096", "1x4096").replace("4096", &length.to_string());
        let (bytes, scores) = (planned_bytes(&source, Isa::host(), true), 4 * length * length);
        // Each of the 16 threads has a block of rows, and the keys and values are packed.
        assert!(
            bytes < 4 * length * (16 * 128 + 4 * head) && bytes < scores / 2,
            "{bytes} at {length}"
        );
    }
}

#[test]
fn keys_are_not_scaled_into_a_copy() {
    let source = "
    !keys = tensor<4096x64xf32>
    !query = tensor<16x64xf32>
    func.func @main(%q: !query, %k: !keys) -> tensor<16x4096xf32> {
      %scale = stablehlo.constant dense<0.3> : !keys
      %scaled = stablehlo.multiply %k, %scale : !keys
      %rows = stablehlo.tanh %q : !query
      %scores = stablehlo.dot_general %rows, %scaled, contracting_dims = [1] x [1] : (!query, !keys) -> tensor<16x4096xf32>
      return %scores : tensor<16x4096xf32>
    }";
    let [mild, large] = ["0.3", "3.0e30"]
        .map(|scale| planned_bytes(&source.replace("0.3", scale), Isa::host(), true));
    // A factor that large could make the query overflow.
    assert!(large - mild > 4096 * 64 * 3, "{mild} and {large} bytes");
}
