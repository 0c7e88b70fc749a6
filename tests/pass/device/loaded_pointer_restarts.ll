; A pointer that is loaded before any store needs no slow call in the lean variant. One that is
; loaded later, or that threads with a barrier ahead of them may disagree about, does.
; RUN: %opt -passes=cudamem-device -S %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

; CHECK-LABEL: define weak_odr ptx_kernel void @early__cudamem_lean_
; CHECK-NOT: call {{.*}} @__cudamem
; CHECK: store i32 1, ptr %row
; CHECK-NEXT: ret void
; CHECK: cudamem.restart:
; CHECK-NEXT: call void @early__cudamem_v
; CHECK-NEXT: unreachable
define ptx_kernel void @early(ptr %table) {
  %row = load ptr, ptr %table
  store i32 1, ptr %row
  ret void
}

; CHECK-LABEL: define weak_odr ptx_kernel void @late__cudamem_lean_
; CHECK-NOT: cudamem.restart
; CHECK: call {{.*}} @__cudamem_judge(
define ptx_kernel void @late(ptr %table, ptr %count) {
  %old = atomicrmw add ptr %count, i32 1 monotonic
  %row = load ptr, ptr %table
  store i32 1, ptr %row
  ret void
}

; CHECK-LABEL: define weak_odr ptx_kernel void @divided__cudamem_lean_
; CHECK-NOT: cudamem.restart
; CHECK: call {{.*}} @__cudamem_judge(
define ptx_kernel void @divided(ptr %table) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %slot = getelementptr ptr, ptr %table, i32 %thread
  %row = load ptr, ptr %slot
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  store i32 1, ptr %row
  ret void
}

; A search that has written only its own variables needs neither notes nor a watch.
; CHECK-LABEL: define weak_odr ptx_kernel void @search__cudamem_lean_
; CHECK-NOT: call {{.*}} @__cudamem
; CHECK: cudamem.restart:
; CHECK-NEXT: call void @search__cudamem_v
; CHECK-NEXT: unreachable
define ptx_kernel void @search(ptr %links, ptr %out) {
entry:
  %trail = alloca [8 x i32]
  br label %walk
walk:
  %at = phi i32 [ 0, %entry ], [ %next, %walk ]
  %mark = getelementptr i32, ptr %trail, i32 %at
  store i32 1, ptr %mark
  %link = getelementptr i32, ptr %links, i32 %at
  %next = load i32, ptr %link
  %ends = icmp eq i32 %next, 0
  br i1 %ends, label %done, label %walk
done:
  %first = load i32, ptr %trail
  store i32 %first, ptr %out
  ret void
}
