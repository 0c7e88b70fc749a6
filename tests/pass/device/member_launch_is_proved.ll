; A member array in an array of structs costs a kernel neither its proof nor its plain code.
; RUN: %opt -passes=cudamem-device -S %s | FileCheck %s --implicit-check-not=cudamem_lean
target triple = "nvptx64-nvidia-cuda"

%struct.Row = type { [32 x float], i32 }

; CHECK-LABEL: define ptx_kernel void @clear(
; CHECK: i64 128
; CHECK-LABEL: define {{.*}} @clear__cudamem_plain_
; CHECK: getelementptr [32 x float], ptr %cells,
define ptx_kernel void @clear(ptr %rows) {
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %row.index = zext i32 %block to i64
  %row = getelementptr %struct.Row, ptr %rows, i64 %row.index
  %cells = getelementptr %struct.Row, ptr %row, i32 0, i32 0
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %index = zext i32 %thread to i64
  %cell = getelementptr [32 x float], ptr %cells, i64 0, i64 %index
  store float 0.0, ptr %cell
  ret void
}
