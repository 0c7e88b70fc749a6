; Names that only resemble CUDA's, and functions without a status, do not bring the runtime in.
; RUN: %opt -passes=cudamem-host -S %s | FileCheck %s --implicit-check-not=cudamem_

; CHECK: call i32 @curl_global_init(
define void @work() {
  call i32 @curl_global_init(i64 0)
  call i32 @cuda_helper()
  call ptr @cudaGetErrorString(i32 0)
  call i32 @cudaDefinedHere()
  ret void
}

define i32 @cudaDefinedHere() {
  ret i32 1
}

declare i32 @curl_global_init(i64)
declare i32 @cuda_helper()
declare ptr @cudaGetErrorString(i32)
