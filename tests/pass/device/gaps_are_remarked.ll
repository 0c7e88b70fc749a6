; Each access that we cannot check is listed, and an exempt kernel is left as it is.
; RUN: %opt -passes=cudamem-device -pass-remarks-missed=cudamem -S %s 2>&1 | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

; CHECK: function not checked: it is exempt
; CHECK: access not checked: its address or size is computed in the inline PTX
; CHECK: access not checked: we do not know what multimem touches
; CHECK: access not checked: we cannot tell which variable its address came from
define ptx_kernel void @opaque(i64 %address, i32 %offset) {
  call void asm sideeffect "{ .reg .u64 a; add.u64 a, $0, 8; st.global.u32 [a], 1; }", "l"(i64 %address)
  %sum = call float asm "multimem.ld_reduce.add.f32 $0, [$1];", "=f,l"(i64 %address)
  call void asm sideeffect "st.shared.u32 [$0], 1;", "r"(i32 %offset)
  ret void
}

; CHECK-LABEL: define ptx_kernel void @exempt(
; CHECK-NEXT: store i32 1, ptr %out
; CHECK-NEXT: ret void
; CHECK-NOT: @exempt__cudamem_
define ptx_kernel void @exempt(ptr %out) disable_sanitizer_instrumentation {
  store i32 1, ptr %out
  ret void
}
