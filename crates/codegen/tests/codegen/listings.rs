//! An inner loop keeps its values in registers, folds its addresses and loads, and has nothing in it
//! that could be outside.

use downhaul_target::{Isa, Target};
use expect_test::expect;

const SCALED_ROWS: &str = "
func.func @rows(%x: !llvm.ptr, %y: !llvm.ptr, %rows: i64, %scale: f32) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %step = arith.constant LANES : i64
  %width = arith.constant 640 : i64
  scf.for %row = %zero to %rows step %one : i64 {
    scf.for %column = %zero to %width step %step : i64 {
      %start = arith.muli %row, %width : i64
      %at = arith.addi %start, %column : i64
      %from = llvm.getelementptr %x[%at] : (!llvm.ptr, i64) -> !llvm.ptr, f32
      %to = llvm.getelementptr %y[%column] : (!llvm.ptr, i64) -> !llvm.ptr, f32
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
          push rbx
          push rbp
          lea rsp, [rsp-8]
          mov eax, 0
          cmp rax, rdx
          jge .L2
          vpbroadcastd ymm0, xmm0
          mov ecx, 0x280
          mov r8d, 8
          mov r9d, 1
          vxorps xmm1, xmm1, xmm1
          mov r10, rax
        .L0:
          imul r11, r10, 0xa00
          add r11, rdi
          mov rbx, rax
        .L1:
          vmovups ymm2, [r11+rbx*4]
          vfmadd213ps ymm2, ymm0, [rsi+rbx*4]
          vcmpnleps ymm3, ymm2, ymm1
          vandps ymm2, ymm3, ymm2
          vmovups [rsi+rbx*4], ymm2
          mov rbp, rcx
          sub rbp, rbx
          lea rbx, [rbx+8]
          cmp r8, rbp
          jb .L1
          mov r11, rdx
          sub r11, r10
          lea r10, [r10+1]
          cmp r9, r11
          jb .L0
        .L2:
          vzeroupper
          lea rsp, [rsp+8]
          pop rbp
          pop rbx
          ret
    "#]].assert_eq(&listing(Isa::Avx2));
}

#[test]
fn with_avx512() {
    expect![[r#"
          push rbx
          push rbp
          lea rsp, [rsp-8]
          mov eax, 0
          cmp rax, rdx
          jge .L2
          vpbroadcastd zmm0, xmm0
          mov ecx, 0x280
          mov r8d, 0x10
          mov r9d, 1
          vxorps xmm1, xmm1, xmm1
          mov r10, rax
        .L0:
          imul r11, r10, 0xa00
          add r11, rdi
          mov rbx, rax
        .L1:
          vmovups zmm2, [r11+rbx*4]
          vfmadd213ps zmm2, zmm0, [rsi+rbx*4]
          vcmpnleps k1, zmm2, zmm1
          vmovdqu32 zmm2{k1}{z}, zmm2
          vmovups [rsi+rbx*4], zmm2
          mov rbp, rcx
          sub rbp, rbx
          lea rbx, [rbx+0x10]
          cmp r8, rbp
          jb .L1
          mov r11, rdx
          sub r11, r10
          lea r10, [r10+1]
          cmp r9, r11
          jb .L0
        .L2:
          vzeroupper
          lea rsp, [rsp+8]
          pop rbp
          pop rbx
          ret
    "#]].assert_eq(&listing(Isa::Avx512));
}
