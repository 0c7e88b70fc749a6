; A CUDA call is wrapped once, and its site holds the source line.
; RUN: %opt -passes=cudamem-host,cudamem-host -S %s | FileCheck %s

; CHECK-DAG: [[FILE:@cudamem.text[.0-9]*]] = {{.*}} c"/src/demo.cu\00"
; CHECK-DAG: [[NAME:@cudamem.text[.0-9]*]] = {{.*}} c"release\00"
; CHECK-DAG: [[API:@cudamem.text[.0-9]*]] = {{.*}} c"cudaFree\00"
; CHECK: @cudamem.site = private global {{.*}} { ptr [[FILE]], ptr [[NAME]], i32 7, i32 3, i32 0, i32 0 }, ptr [[API]], ptr @__cudamem_host_module, ptr null, [4 x i32] zeroinitializer }

; CHECK-LABEL: define i1 @release
; CHECK-NEXT: [[TARGET:%.*]] = call ptr @__cudamem_call_begin(ptr @cudamem.site, ptr @cudaFree)
; CHECK-NEXT: %status = call i32 [[TARGET]](ptr %p)
; CHECK-NEXT: [[RESULT:%.*]] = call i32 @__cudamem_call_end(ptr @cudamem.site, i32 %status)
; CHECK-NEXT: icmp eq i32 [[RESULT]], 0
define i1 @release(ptr %p) !dbg !3 {
  %status = call i32 @cudaFree(ptr %p), !dbg !4
  %ok = icmp eq i32 %status, 0
  ret i1 %ok
}

; CHECK-LABEL: define i32 @invoked
; CHECK: %status = invoke i32 %
; CHECK: [[RESULT:%.*]] = call i32 @__cudamem_call_end({{.*}}, i32 %status)
; CHECK: phi i32 {{.*}}[ [[RESULT]],
define i32 @invoked(i1 %skip) personality ptr @__gxx_personality_v0 {
entry:
  br i1 %skip, label %join, label %work
work:
  %status = invoke i32 @cuCtxSynchronize() to label %join unwind label %pad
join:
  %result = phi i32 [ 0, %entry ], [ %status, %work ]
  ret i32 %result
pad:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
}

declare i32 @cudaFree(ptr)
declare i32 @cuCtxSynchronize()
declare i32 @__gxx_personality_v0(...)

!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "demo.cu", directory: "/src")
!3 = distinct !DISubprogram(name: "release", file: !2, line: 6, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !1)
!4 = !DILocation(line: 7, column: 3, scope: !3)
