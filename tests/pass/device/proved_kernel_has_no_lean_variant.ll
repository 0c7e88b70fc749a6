; What the launch proof covers runs untouched, so there is nothing for a lean variant to check.
; RUN: %opt -passes=cudamem-device -S %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

; CHECK: @fill__cudamem_info = weak_odr
; CHECK-LABEL: define ptx_kernel void @fill(ptr %out)
; CHECK: call {{.*}} @__cudamem_judge(
; CHECK-LABEL: define weak_odr ptx_kernel void @fill__cudamem_plain_
; CHECK-NOT: br
; CHECK: store i32 1
; CHECK-NEXT: ret void
; CHECK-LABEL: define weak_odr ptx_kernel void @fill__cudamem_full_{{.*}}(ptr %out, ptr byval(
; CHECK-NOT: __cudamem_lean_
define ptx_kernel void @fill(ptr %out) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %place = getelementptr i32, ptr %out, i32 %thread
  store i32 1, ptr %place
  ret void
}
