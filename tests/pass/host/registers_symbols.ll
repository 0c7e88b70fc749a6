; The module lists its kernels and variables, and is registered before the unit's constructors run.
; RUN: %opt -passes=cudamem-host -S %s | FileCheck %s

@table = internal global [10 x i32] undef
@kernelName = private constant [6 x i8] c"_Z1kv\00"
@tableName = private constant [6 x i8] c"table\00"

; CHECK: @cudamem.symbols = {{.*}} { ptr @_Z16__device_stub__kv, ptr {{.*}}, i64 0, i32 0, i32 0 }, {{.*}} { ptr @table, ptr {{.*}}, i64 40, i32 1, i32 0 }]
; CHECK: @__cudamem_host_module = {{.*}} i32 2, ptr {{.*}}, ptr @cudamem.symbols, ptr @cudamem.cudart,
; CHECK: @llvm.global_ctors = {{.*}} { i32 1, ptr @cudamem.module_ctor,
; CHECK: @llvm.global_dtors = {{.*}} { i32 1, ptr @cudamem.module_dtor,

define void @_Z16__device_stub__kv() {
  ret void
}

; CHECK-LABEL: define internal void @__cuda_register_globals
; CHECK-NEXT: call i32 @__cudaRegisterFunction(
define internal void @__cuda_register_globals(ptr %image) {
  call i32 @__cudaRegisterFunction(ptr %image, ptr @_Z16__device_stub__kv, ptr @kernelName, ptr @kernelName, i32 -1, ptr null, ptr null, ptr null, ptr null, ptr null)
  call void @__cudaRegisterVar(ptr %image, ptr @table, ptr @tableName, ptr @tableName, i32 0, i64 40, i32 0, i32 0)
  ret void
}

; CHECK: call void @__cudamem_register_module(ptr @__cudamem_host_module)
; CHECK: call void @__cudamem_unregister_module(ptr @__cudamem_host_module)

declare i32 @__cudaRegisterFunction(ptr, ptr, ptr, ptr, i32, ptr, ptr, ptr, ptr, ptr)
declare void @__cudaRegisterVar(ptr, ptr, ptr, ptr, i32, i64, i32, i32)
