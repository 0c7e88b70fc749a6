; A loop that turns out to be dead only once the checks are in goes, and is not watched.
; RUN: %opt -passes=cudamem-device -S %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

; CHECK-LABEL: define weak_odr ptx_kernel void @search__cudamem_lean_
; CHECK-NOT: loop:
; CHECK: cudamem.drain:
define ptx_kernel void @search(ptr %table, ptr %out) {
entry:
  %first = load i32, ptr %table
  %place = getelementptr i32, ptr %out, i32 %first
  store i32 1, ptr %place
  %again = add i32 %first, 0
  %never = icmp ne i32 %first, %again
  br i1 %never, label %loop, label %exit

loop:
  %at = phi i32 [ %first, %entry ], [ %next, %loop ]
  %link = getelementptr i32, ptr %table, i32 %at
  %next = load i32, ptr %link
  %more = icmp ne i32 %next, 0
  br i1 %more, label %loop, label %exit

exit:
  ret void
}
