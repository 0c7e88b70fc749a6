; Only calls that can reach CUDA get a frame, and it is popped however the call ends.
; RUN: %opt -passes=cudamem-host -S %s | FileCheck %s

; CHECK-LABEL: define void @cannotThrow
; CHECK-NEXT: call void @unrelated()
; CHECK-NEXT: [[DEPTH:%.*]] = call i32 @__cudamem_frame_push(
; CHECK-NEXT: call void @_Z16__device_stub__kv()
; CHECK-NEXT: call void @__cudamem_frame_pop(i32 [[DEPTH]])
; CHECK-NEXT: call i32 @__cudamem_frame_push(
; CHECK-NEXT: call void %kernel()
define void @cannotThrow(ptr %kernel) nounwind {
  call void @unrelated()
  call void @_Z16__device_stub__kv()
  call void %kernel()
  %status = call i32 @__cudaPushCallConfiguration()
  ret void
}

declare i32 @__cudaPushCallConfiguration()

; CHECK-LABEL: define void @letsExceptionsThrough
; CHECK: [[DEPTH:%.*]] = call i32 @__cudamem_frame_push(
; CHECK-NEXT: invoke void @waits()
; CHECK: call void @__cudamem_frame_pop(i32 [[DEPTH]])
; CHECK: [[UNWOUND:%.*]] = phi i32 [ [[DEPTH]],
; CHECK-NEXT: landingpad
; CHECK-NEXT: cleanup
; CHECK-NEXT: call void @__cudamem_frame_pop(i32 [[UNWOUND]])
; CHECK-NEXT: resume
define void @letsExceptionsThrough() {
  call void @waits()
  ret void
}

; CHECK-LABEL: define void @sharesALandingPad
; CHECK: invoke void @unrelated()
; CHECK-NEXT: unwind label %pad.other
; CHECK: invoke void @waits()
; CHECK-NEXT: unwind label %pad.framed
; CHECK: pad.framed:
; CHECK: catch ptr null
; CHECK-NEXT: call void @__cudamem_frame_pop(
define void @sharesALandingPad() personality ptr @__gxx_personality_v0 {
  invoke void @unrelated() to label %next unwind label %pad
next:
  invoke void @waits() to label %done unwind label %pad
done:
  ret void
pad:
  landingpad { ptr, i32 } catch ptr null
  br label %done
}

; CHECK-LABEL: define void @marksAPool
; CHECK-NEXT: call i32 @__cudamem_frame_push(
; CHECK-NEXT: call void @cudamem_pool_free(ptr null)
define void @marksAPool() nounwind {
  call void @cudamem_pool_free(ptr null)
  ret void
}

declare void @cudamem_pool_free(ptr)

define void @waits() {
  call i32 @cudaDeviceSynchronize()
  ret void
}

declare void @unrelated()
declare void @_Z16__device_stub__kv()
declare i32 @cudaDeviceSynchronize()
declare i32 @__gxx_personality_v0(...)
