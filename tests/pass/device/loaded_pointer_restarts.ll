; A pointer that can be loaded before any store needs no slow call in the lean variant. One that is
; loaded after an exchange, or that threads with a barrier ahead of them may disagree about, does.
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
  store i32 %old, ptr %row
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

; A slot that is read again after each store is read once, if no store can reach it.
; CHECK-LABEL: define weak_odr ptx_kernel void @reloaded__cudamem_lean_
; CHECK: %row = load ptr, ptr %table
; CHECK-NOT: load ptr, ptr %table
; CHECK-NOT: call {{.*}} @__cudamem
; CHECK: cudamem.restart:
; CHECK-NEXT: call void @reloaded__cudamem_v
define ptx_kernel void @reloaded(ptr %table, i32 %count) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %row = load ptr, ptr %table
  %cell = getelementptr i32, ptr %row, i32 %i
  store i32 1, ptr %cell
  %again = load ptr, ptr %table
  %same = getelementptr i32, ptr %again, i32 %i
  store i32 2, ptr %same
  %next = add i32 %i, 1
  %goes = icmp slt i32 %next, %count
  br i1 %goes, label %loop, label %done
done:
  ret void
}

; After a barrier, another thread may have changed the slot.
; CHECK-LABEL: define weak_odr ptx_kernel void @told__cudamem_lean_
; CHECK-NOT: cudamem.restart
; CHECK: barrier
; CHECK: %row = load ptr, ptr %table
define ptx_kernel void @told(ptr %table, ptr %out) {
  store i32 0, ptr %out
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %row = load ptr, ptr %table
  store i32 1, ptr %row
  ret void
}

; The slot may not be there unless the thread comes to its load.
; CHECK-LABEL: define weak_odr ptx_kernel void @optional__cudamem_lean_
; CHECK-NOT: cudamem.restart
; CHECK: {{^}}wanted:
; CHECK: %row = load ptr, ptr %table
define ptx_kernel void @optional(ptr %table, ptr %out, i32 %flag) {
entry:
  store i32 0, ptr %out
  %isWanted = icmp ne i32 %flag, 0
  br i1 %isWanted, label %wanted, label %done
wanted:
  %row = load ptr, ptr %table
  store i32 1, ptr %row
  br label %done
done:
  ret void
}

; Lookups overlap, so both pointers are loaded before the first is followed.
; CHECK-LABEL: define weak_odr ptx_kernel void @together__cudamem_lean_
; CHECK: %to = load ptr
; CHECK-NOT: br
; CHECK-COUNT-2: ld.global.v2
; CHECK: br
; CHECK: %value = load i32
define ptx_kernel void @together(ptr %sources, ptr %targets) {
  %from = load ptr, ptr %sources
  %value = load i32, ptr %from
  %to = load ptr, ptr %targets
  store i32 %value, ptr %to
  ret void
}

; Before the store, the index may be far too large, and its check would report that.
; CHECK-LABEL: define weak_odr ptx_kernel void @reset__cudamem_lean_
; CHECK-NOT: cudamem.restart
; CHECK: store i32 0, ptr %target
; CHECK: %at = load i32, ptr %index
define ptx_kernel void @reset(ptr %cursor, ptr %index, ptr %table) {
  %target = load ptr, ptr %cursor
  store i32 0, ptr %target
  %at = load i32, ptr %index
  %slot = getelementptr ptr, ptr %table, i32 %at
  %row = load ptr, ptr %slot
  store i32 1, ptr %row
  ret void
}
