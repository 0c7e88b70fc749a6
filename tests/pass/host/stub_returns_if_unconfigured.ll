; A stub launches nothing if it finds no configuration, and the runtime sees that result.
; RUN: %opt -passes=cudamem-host -S %s | FileCheck %s

; CHECK-LABEL: define void @_Z16__device_stub__kv
; CHECK: [[STATUS:%.*]] = call i32 @__cudamem_call_end(
; CHECK-NEXT: [[FAILED:%.*]] = icmp ne i32 [[STATUS]], 0
; CHECK-NEXT: br i1 [[FAILED]], label %cudamem.unconfigured,
; CHECK: @cudaLaunchKernel
; CHECK: cudamem.unconfigured:
; CHECK-NEXT: ret void
define void @_Z16__device_stub__kv() {
  call i32 @__cudaPopCallConfiguration()
  call i32 @cudaLaunchKernel()
  ret void
}

; CHECK-LABEL: define void @programsOwn
; CHECK-NOT: br
; CHECK: ret void
define void @programsOwn() {
  call i32 @__cudaPopCallConfiguration()
  ret void
}

declare i32 @__cudaPopCallConfiguration()
declare i32 @cudaLaunchKernel()
