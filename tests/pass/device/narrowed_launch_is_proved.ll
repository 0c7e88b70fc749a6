; A launch proof covers the bounds of a part, and no variant keeps the mark.
; RUN: %opt -passes=cudamem-device -S %s | FileCheck %s --implicit-check-not=cudamem_lean --implicit-check-not=__cudamem_part
target triple = "nvptx64-nvidia-cuda"

declare ptr @__cudamem_narrow_pointer(ptr, i64)

; CHECK-LABEL: define ptx_kernel void @fill(
; CHECK: call {{.*}} @__cudamem_judge(
; CHECK-LABEL: define {{.*}} @fill__cudamem_plain_
define ptx_kernel void @fill(ptr %work, i64 %first, i64 %bytes) {
  %start = getelementptr i32, ptr %work, i64 %first
  %part = call ptr @__cudamem_narrow_pointer(ptr %start, i64 %bytes)
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %index = zext i32 %thread to i64
  %place = getelementptr i32, ptr %part, i64 %index
  store i32 1, ptr %place
  ret void
}
