; A callee that is not inlined gets the bounds of its pointer, and leaves its slow path to a copy.
; The plain variant calls an untouched one.
; RUN: %opt -passes=cudamem-device -S %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

@tile = internal addrspace(3) global [8 x i32] undef

; CHECK-LABEL: define ptx_kernel void @caller(
; CHECK: call void @set__cudamem_v{{[0-9]+}}({{.*}}, i64 32, i64 {{-?[0-9]+}})
; CHECK-LABEL: define weak_odr ptx_kernel void @caller__cudamem_plain_
; CHECK-NEXT: call void @set__cudamem_plain(
; CHECK-LABEL: define internal void @set__cudamem_v{{[0-9]+}}(
; CHECK-NOT: @__cudamem_judge(
; CHECK: call void @set__cudamem_v{{[0-9]+}}_slow(
; CHECK-LABEL: define internal void @set__cudamem_v{{[0-9]+}}_slow(
; CHECK: call {{.*}} @__cudamem_judge(
define ptx_kernel void @caller(i64 %index) {
  call void @set(ptr addrspacecast (ptr addrspace(3) @tile to ptr), i64 %index)
  ret void
}

define internal void @set(ptr captures(none) %array, i64 %index) cold noinline {
  %place = getelementptr i32, ptr %array, i64 %index
  store i32 1, ptr %place
  ret void
}
