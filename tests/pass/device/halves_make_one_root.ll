; The upper half of a pointer is no root: any buffer may lie at that address.
; RUN: %opt -passes=cudamem-device -S %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

; CHECK-LABEL: define ptx_kernel void @joined(
; CHECK-NOT: inttoptr i64 %upper
; CHECK: [[ROOT:%.*]] = inttoptr i64 %whole
; CHECK: getelementptr i8, ptr [[ROOT]], i64 4
define ptx_kernel void @joined(i32 %high, i32 %low) {
  %wide = zext i32 %high to i64
  %upper = shl i64 %wide, 32
  %lower = zext i32 %low to i64
  %whole = add i64 %upper, %lower
  %field = add i64 %whole, 4
  %place = inttoptr i64 %field to ptr
  store i32 1, ptr %place
  ret void
}

; CHECK-LABEL: define ptx_kernel void @reordered(
; CHECK-NOT: inttoptr i64 %{{upper|early}}
; CHECK: inttoptr i64 %field
define ptx_kernel void @reordered(i64 %other, i32 %low) {
  %upper = and i64 %other, -4294967296
  %early = add i64 %upper, 4
  %lower = zext i32 %low to i64
  %field = add i64 %early, %lower
  %place = inttoptr i64 %field to ptr
  store i32 1, ptr %place
  ret void
}
