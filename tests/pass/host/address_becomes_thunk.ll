; cudaFree as a deleter is seen too, with the line that calls through the pointer.
; RUN: %opt -passes=cudamem-host -S %s | FileCheck %s

; CHECK: @deleter = global ptr @__cudamem_thunk_cudaFree
; CHECK: @optional = global ptr @cuInit
; CHECK: @cudamem.cudart = {{.*}} ptr @cudaFree,
@deleter = global ptr @cudaFree
@optional = global ptr @cuInit

; CHECK-LABEL: define void @destroy
; CHECK: call i32 @__cudamem_frame_push(
; CHECK-NEXT: call i32 %function(ptr %p)
define void @destroy(ptr %p) nounwind {
  %function = load ptr, ptr @deleter
  call i32 %function(ptr %p)
  ret void
}

; CHECK-LABEL: define linkonce_odr hidden i32 @__cudamem_thunk_cudaFree
; CHECK-NEXT: @__cudamem_call_begin(ptr @cudamem.site, ptr @cudaFree)

declare i32 @cudaFree(ptr)
declare extern_weak i32 @cuInit(i32)
