; The check of the load splits the block, after which the back end would fuse the other product.
; RUN: %opt -passes=cudamem-device -S %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

; CHECK-LABEL: define ptx_kernel void @sum(
; CHECK: %second = fmul contract float
; CHECK-NEXT: call contract float @llvm.fma.f32(float %a, float %b, float %second)
define ptx_kernel void @sum(float %a, float %b, ptr %in) {
  %first = fmul contract float %a, %b
  %c = load float, ptr %in
  %second = fmul contract float %c, %c
  %sum = fadd contract float %first, %second
  store float %sum, ptr %in
  ret void
}
