; Tensor copies and textures are checked in Full. Lean leaves to the host what that can judge.
; RUN: %opt -passes=cudamem-device -S %s -o %t
; RUN: FileCheck %s --check-prefix=PARAMETER < %t
; RUN: FileCheck %s --check-prefix=TILE < %t
; RUN: FileCheck %s --check-prefix=LOADED < %t
; RUN: FileCheck %s --check-prefix=TEXTURE < %t
; RUN: FileCheck %s --check-prefix=NO-LEAN < %t
target triple = "nvptx64-nvidia-cuda"

; NO-LEAN-NOT: @texture__cudamem_lean

; PARAMETER-LABEL: define {{.*}} @parameter__cudamem_full
; PARAMETER: [[GOOD:%.*]] = call {{.*}}({{.*}}, i1 {{.*}}false, i64 {{.*}}%{{.*}}, i64 {{.*}}%{{.*}}, i32 {{.*}}%x, i32 {{.*}}%y,
; PARAMETER: [[X:%.*]] = select i1 [[GOOD]], i32 %x, i32 2147483136
; PARAMETER: asm {{.*}}cp.async.bulk.tensor{{.*}}(i64 %place, i32 [[X]], i32 %y, i32 0)
define ptx_kernel void @parameter(ptr byval([256 x i8]) align 64 "nvvm.grid_constant" %maps, i32 %x, i32 %y) {
  %first = ptrtoint ptr %maps to i64
  %place = add i64 %first, 128
  call void asm sideeffect "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [$0, {$1, $2}], [$3];", "l,r,r,r,~{memory}"(i64 %place, i32 %x, i32 %y, i32 0)
  ret void
}

; A load that does not fit is left out, and its bytes are still counted on its barrier.
; TILE-LABEL: define {{.*}} @tile__cudamem_lean
; TILE-NOT: judge_tile
; TILE: icmp ule i64 {{.*}}, 256
; TILE: asm {{.*}}mbarrier.complete_tx{{.*}}(i32 %barrier,
; TILE: asm {{.*}}cp.async.bulk.tensor
@rows = internal addrspace(3) global [256 x i8] poison, align 128
define ptx_kernel void @tile(ptr byval([128 x i8]) align 64 "nvvm.grid_constant" %map, i32 %barrier) {
  %place = ptrtoint ptr %map to i64
  %to = ptrtoint ptr addrspace(3) @rows to i32
  call void asm sideeffect "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1, {$2}], [$3];", "r,l,r,r,~{memory}"(i32 %to, i64 %place, i32 0, i32 %barrier)
  ret void
}

; The second operand is also the row, so it cannot be changed.
; LOADED-LABEL: define {{.*}} @loaded__cudamem_lean
; LOADED: br i1 %runs
; LOADED: call {{.*}}({{.*}}i64 {{.*}}%map, i1 {{.*}}true, i64 {{.*}}0, i64 {{.*}}0,
; LOADED: asm {{.*}}cp.async.bulk.tensor{{.*}}(i64 %map, i32 %x, i32 0, i1 %runs)
define ptx_kernel void @loaded(i64 %map, i32 %x) {
  %runs = icmp sgt i32 %x, 0
  call void asm sideeffect "@$3 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [$0, {$1, $1}], [$2];", "l,r,r,b,~{memory}"(i64 %map, i32 %x, i32 0, i1 %runs)
  ret void
}

; TEXTURE-LABEL: define {{.*}} @texture__cudamem_full
; TEXTURE: call {{.*}}({{.*}}i64 {{.*}}%handle, i32 {{.*}}%index)
; TEXTURE: [[FETCHED:%.*]] = call {{.*}} asm "tex.1d
; TEXTURE: phi {{.*}}zeroinitializer
define ptx_kernel void @texture(i64 %handle, i32 %index, ptr %out) {
  %texel = call {i32, i32, i32, i32} asm "tex.1d.v4.s32.s32 {$0, $1, $2, $3}, [$4, {$5}];", "=r,=r,=r,=r,l,r"(i64 %handle, i32 %index)
  %red = extractvalue {i32, i32, i32, i32} %texel, 0
  store i32 %red, ptr %out
  ret void
}
