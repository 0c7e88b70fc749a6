; With -fgpu-rdc the symbols are offload entries. This unit calls no cudart, so it refers to none.
; RUN: %opt -passes=cudamem-host -S %s | FileCheck %s --implicit-check-not=cudaGetKernel

%entry = type { i64, i16, i16, i32, ptr, ptr, i64, i64, ptr }

@_ZL5count = internal global i32 undef
@name = internal constant [21 x i8] c"_ZL5count__static__1\00"
@offload = weak constant %entry { i64 0, i16 1, i16 2, i32 0, ptr @_ZL5count, ptr @name, i64 4, i64 0, ptr null }, section "llvm_offload_entries"

; CHECK: [[NAME:@cudamem.text[.0-9]*]] = {{.*}} c"_ZL5count__static__1\00"
; CHECK: @cudamem.symbols = {{.*}} { ptr @_ZL5count, ptr [[NAME]], i64 4, i32 1, i32 0 }]
; CHECK: @__cudamem_host_module = {{.*}} ptr @cudamem.symbols, ptr null,
