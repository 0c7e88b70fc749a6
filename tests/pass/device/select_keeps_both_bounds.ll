; The bounds and the name of a variable follow the pointer through a select.
; RUN: %opt -passes=cudamem-device -S %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

@small = addrspace(1) global [4 x i32] zeroinitializer
@large = addrspace(1) global [9 x i32] zeroinitializer

; CHECK-LABEL: define ptx_kernel void @choose(
; CHECK: [[SIZE:%.*]] = select i1 %first, i64 16, i64 36
; CHECK: call {{.*}} @__cudamem_judge({{.*}}, i64 noundef [[SIZE]])
define ptx_kernel void @choose(i1 %first, i64 %index) {
  %array = select i1 %first, ptr addrspace(1) @small, ptr addrspace(1) @large
  %place = getelementptr i32, ptr addrspace(1) %array, i64 %index
  store i32 1, ptr addrspace(1) %place
  ret void
}
