; Neighbours share one comparison, behind which they stand untouched and can still be fused.
; RUN: %opt -passes=cudamem-device -S %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

@tile = internal addrspace(3) global [64 x float] undef, align 4

; CHECK-LABEL: define ptx_kernel void @pair(
; CHECK: [[HOLDS:%.*]] = icmp ule i32 %index, 62
; CHECK-NEXT: br i1 [[HOLDS]], label %cudamem.region, label %cudamem.region.checked
; CHECK: cudamem.region:
; CHECK-NEXT: store float 1.0
; CHECK-NEXT: getelementptr
; CHECK-NEXT: store float 2.0
; CHECK: cudamem.region.checked:
; CHECK-COUNT-2: call {{.*}} @__cudamem_judge(
define ptx_kernel void @pair(i32 %index) {
  %left = getelementptr float, ptr addrspace(3) @tile, i32 %index
  store float 1.0, ptr addrspace(3) %left
  %right = getelementptr float, ptr addrspace(3) %left, i32 1
  store float 2.0, ptr addrspace(3) %right
  ret void
}
