; One test covers the operands of a run of wgmma, as far as the last group of rows of each.
; RUN: %opt -passes=cudamem-device -S %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

; A has 64 rows, so its last group lies 7 strides further. B has 16, and is transposed in
; the second multiply, where only its start is known to be read.
; CHECK-LABEL: define {{.*}} @run__cudamem_lean
; CHECK: %next = add i64 %b, 2
; CHECK: [[START:%.*]] = trunc i64 %next to i32
; CHECK: call i32 @llvm.nvvm.read.ptx.sreg.dynamic_smem_size
; CHECK: mul i32 {{.*}}, 7
; CHECK: shl i32 [[START]], 18
; CHECK: and i32 [[START]], 16383
; CHECK: call i32 @llvm.nvvm.read.ptx.sreg.total_smem_size
; CHECK: call {{.*}} @"__cudamem_report$direct"
; CHECK-NOT: __cudamem_
; CHECK: asm {{.*}}wgmma.fence
; CHECK-NEXT: asm {{.*}}wgmma.mma_async{{.*}}i64 %b)
; CHECK-NEXT: asm {{.*}}wgmma.mma_async{{.*}}i64 %next)
define ptx_kernel void @run(i32 %start, i64 %b) {
  %low = zext i32 %start to i64
  %a = or i64 %low, 274877906944
  call void asm sideeffect "wgmma.fence.sync.aligned;", "~{memory}"()
  call void asm sideeffect "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {d}, $0, $1, 1, 1, 1, 0, 0;", "l,l"(i64 %a, i64 %b)
  %next = add i64 %b, 2
  call void asm sideeffect "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {d}, $0, $1, 1, 1, 1, 0, 1;", "l,l"(i64 %a, i64 %next)
  ret void
}
