; In the lean variant no branch goes round a gather, and the only call comes as the thread ends.
; RUN: %opt -passes=cudamem-device -S %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

; CHECK-LABEL: define weak_odr ptx_kernel void @gather__cudamem_lean_
; CHECK: %index = load i32, ptr %indices
; CHECK-NOT: call {{.*}} @__cudamem
; CHECK: [[CHOSEN:%.*]] = select i1 {{.*}}, ptr %place, ptr addrspacecast ({{.*}} @__cudamem_zeros
; CHECK-NEXT: %value = load float, ptr [[CHOSEN]]
; CHECK-NEXT: store float %value, ptr %out
; CHECK: cudamem.drain:
; CHECK: call void @__cudamem_report(
define ptx_kernel void @gather(ptr %table, ptr %indices, ptr %out) {
  %index = load i32, ptr %indices
  %place = getelementptr float, ptr %table, i32 %index
  %value = load float, ptr %place
  store float %value, ptr %out
  ret void
}
