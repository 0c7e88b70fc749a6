; The flags are the fifth field of a frame: 2 for a discarded result, 4 for a returned one, plus 1
; because nothing here has a line.
; RUN: %opt -passes=cudamem-host -S %s | FileCheck %s

; CHECK: c"dropped\00"
; CHECK: @cudamem.site{{.*}} i32 3, i32 0 }
define void @dropped() {
  call i32 @cudaDeviceSynchronize()
  ret void
}

; CHECK: c"storedAndNeverRead\00"
; CHECK-NEXT: @cudamem.site{{.*}} i32 3, i32 0 }
define void @storedAndNeverRead() {
  %slot = alloca i32
  %status = call i32 @cudaDeviceSynchronize()
  store i32 %status, ptr %slot
  ret void
}

; CHECK: c"storedAndPassedOn\00"
; CHECK-NEXT: @cudamem.site{{.*}} i32 1, i32 0 }
define void @storedAndPassedOn() {
  %slot = alloca i32
  %status = call i32 @cudaDeviceSynchronize()
  store i32 %status, ptr %slot
  call void @elsewhere(ptr %slot)
  ret void
}

; CHECK: c"returned\00"
; CHECK-NEXT: @cudamem.site{{.*}} i32 5, i32 0 }
define i32 @returned() {
  %slot = alloca i32
  %status = call i32 @cudaDeviceSynchronize()
  store i32 %status, ptr %slot
  %copy = load i32, ptr %slot
  ret i32 %copy
}

define i32 @alsoCallsElsewhere() {
  call void @elsewhere(ptr null)
  %status = call i32 @cudaDeviceSynchronize()
  ret i32 %status
}

; A status returned by code behind @elsewhere must not be taken for the one that is dropped here.
; CHECK: c"dropsWrappers\00"
; CHECK-NEXT: @cudamem.frame{{.*}} i32 3, i32 0 }
; CHECK-NEXT: @cudamem.frame{{.*}} i32 1, i32 0 }
define void @dropsWrappers() {
  call i32 @returned()
  call i32 @alsoCallsElsewhere()
  ret void
}

declare i32 @cudaDeviceSynchronize()
declare void @elsewhere(ptr)
