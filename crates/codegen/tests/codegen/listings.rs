//! An inner loop keeps its values in registers, folds its addresses and loads, and has nothing in
//! it that could be outside.

use downhaul_target::{Isa, Target};
use expect_test::expect;

const SCALED_ROWS: &str = "
func.func @rows(%x: !llvm.ptr, %y: !llvm.ptr, %rows: index, %scale: f32) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %step = arith.constant LANES : index
  %width = arith.constant 640 : index
  scf.for %row = %zero to %rows step %one {
    scf.for %column = %zero to %width step %step {
      %start = arith.muli %row, %width : index
      %sum_at = arith.addi %start, %column : index
      %at = arith.index_cast %sum_at : index to i64
      %own = arith.index_cast %column : index to i64
      %from = llvm.getelementptr %x[%at] : (!llvm.ptr, i64) -> !llvm.ptr, f32
      %to = llvm.getelementptr %y[%own] : (!llvm.ptr, i64) -> !llvm.ptr, f32
      %a = llvm.load %from : !llvm.ptr -> vector<LANESxf32>
      %b = llvm.load %to : !llvm.ptr -> vector<LANESxf32>
      %factor = vector.broadcast %scale : f32 to vector<LANESxf32>
      %sum = math.fma %a, %factor, %b : vector<LANESxf32>
      %floor = arith.constant dense<0.0> : vector<LANESxf32>
      %kept = arith.maximumf %sum, %floor : vector<LANESxf32>
      llvm.store %kept, %to : vector<LANESxf32>, !llvm.ptr
    }
  }
  return
}";

fn listing(isa: Isa) -> String {
    let module =
        crate::module(&SCALED_ROWS.replace("LANES", &(isa.vector_bytes() / 4).to_string()));
    downhaul_codegen::assembly(&module, &Target::any(isa)).unwrap().remove(0).1
}

#[test]
fn with_avx2() {
    expect![[r#"
          lea rsp, [rsp-8]
          mov eax, 0
          cmp rax, rdx
          jge .L2
          vpbroadcastd ymm0, xmm0
          vxorps xmm1, xmm1, xmm1
          mov rcx, rax
        .L0:
          imul r8, rcx, 0xa00
          add r8, rdi
          mov r9, rax
        .L1:
          vmovups ymm2, [r8+r9*4]
          vfmadd213ps ymm2, ymm0, [rsi+r9*4]
          vcmpnleps ymm3, ymm2, ymm1
          vandps ymm2, ymm3, ymm2
          vmovups [rsi+r9*4], ymm2
          lea r9, [r9+8]
          cmp r9, 0x280
          jl .L1
          lea rcx, [rcx+1]
          cmp rcx, rdx
          jl .L0
        .L2:
          vzeroupper
          lea rsp, [rsp+8]
          ret
    "#]]
    .assert_eq(&listing(Isa::Avx2));
}

#[test]
fn with_avx512() {
    expect![[r#"
          lea rsp, [rsp-8]
          mov eax, 0
          cmp rax, rdx
          jge .L2
          vpbroadcastd zmm0, xmm0
          vxorps xmm1, xmm1, xmm1
          mov rcx, rax
        .L0:
          imul r8, rcx, 0xa00
          add r8, rdi
          mov r9, rax
        .L1:
          vmovups zmm2, [r8+r9*4]
          vfmadd213ps zmm2, zmm0, [rsi+r9*4]
          vcmpnleps k1, zmm2, zmm1
          vmovdqu32 zmm2{k1}{z}, zmm2
          vmovups [rsi+r9*4], zmm2
          lea r9, [r9+0x10]
          cmp r9, 0x280
          jl .L1
          lea rcx, [rcx+1]
          cmp rcx, rdx
          jl .L0
        .L2:
          vzeroupper
          lea rsp, [rsp+8]
          ret
    "#]]
    .assert_eq(&listing(Isa::Avx512));
}
