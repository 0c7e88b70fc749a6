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

; The copy gets the launch's bounds of pointers that came as integers or in a struct.
; CHECK-LABEL: define weak_odr ptx_kernel void @integers__cudamem_lean_
; CHECK: cudamem.restart:
; CHECK: call void @integers__cudamem_v{{[0-9]+}}(i64 %address, ptr byval({ i64, ptr }) %holder,
; CHECK-SAME: ptr %{{[0-9]+}}, ptr %{{[0-9]+}}, i64 %{{[0-9]+}}, i64 0, i64 0, i64 0,
; CHECK-SAME: i64 %{{[0-9]+}}, i64 %{{[0-9]+}}, i64 0, i64 %{{[0-9]+}}, i64 %{{[0-9]+}}, i64 0)
define ptx_kernel void @integers(i64 %address, ptr byval({ i64, ptr }) %holder) {
entry:
  %links = inttoptr i64 %address to ptr
  %field = getelementptr inbounds i8, ptr %holder, i64 8
  %out = load ptr, ptr %field
  br label %walk
walk:
  %at = phi i32 [ 0, %entry ], [ %next, %walk ]
  %link = getelementptr i32, ptr %links, i32 %at
  %next = load i32, ptr %link
  %ends = icmp eq i32 %next, 0
  br i1 %ends, label %done, label %walk
done:
  %result = getelementptr i32, ptr %out, i32 %at
  store i32 1, ptr %result
  ret void
}

; A second frame of this size would take gigabytes of the device's memory.
; CHECK-LABEL: define weak_odr ptx_kernel void @roomy__cudamem_lean_
; CHECK-NOT: cudamem.restart
; CHECK: {{^}}}
define ptx_kernel void @roomy(ptr %table, i32 %at) {
  %trail = alloca [4096 x i32]
  %row = load ptr, ptr %table
  %mark = getelementptr i32, ptr %trail, i32 %at
  %value = load i32, ptr %mark
  store i32 %value, ptr %row
  ret void
}

; The predicated store keeps its region from restarting, so the gather inside must not split it.
; CHECK-LABEL: define weak_odr ptx_kernel void @enclosed__cudamem_lean_
; CHECK: cudamem.region{{[0-9]*}}.checked:
define ptx_kernel void @enclosed(ptr %links, ptr %a, ptr %b, ptr %c, i32 %flag) {
entry:
  br label %walk
walk:
  %at = phi i32 [ 0, %entry ], [ %next, %walk ]
  %link = getelementptr i32, ptr %links, i32 %at
  %next = load i32, ptr %link
  %ends = icmp eq i32 %next, 0
  br i1 %ends, label %done, label %walk
done:
  %first = getelementptr i32, ptr %a, i32 %at
  %index = load i32, ptr %first
  %second = getelementptr i32, ptr %b, i32 %index
  %value = load i32, ptr %second
  %third = getelementptr i32, ptr %c, i32 %at
  call void asm sideeffect "{.reg .pred p; setp.ne.b32 p, $2, 0; @p st.global.u32 [$0], $1;}", "l,r,r"(ptr %third, i32 %value, i32 %flag)
  ret void
}
