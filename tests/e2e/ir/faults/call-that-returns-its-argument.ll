; libNVVM takes the call of @v23 for a copy of its last argument, and deletes it with its store.
; It needs this much code around the call to do so.
; arguments: 0000000000000000
; expect: 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0x7c0660d47b
@v0 = addrspace(1) global [8 x i64] [i64 2624467717974971515, i64 2580361985826021413, i64 8068897309449070105, i64 2733330476132220324, i64 -3606525912488957110, i64 -3233849241904197405, i64 -5070591037163625727, i64 4542797911867057236], align 64
@v7 = internal addrspace(3) global [8 x [4 x i40]] undef, align 16
define internal i16 @v23(i40 %p0, ptr addrspace(3) %p1, i16 %p2) noinline {
  %row = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %v25 = getelementptr inbounds nuw i8, ptr addrspace(3) %p1, i64 24
  store i40 %p0, ptr addrspace(3) %v25, align 4
  ret i16 %p2
}
define ptx_kernel void @kernel(ptr %output, i40 %k2) {
  %input = getelementptr i8, ptr %output, i64 512
  %row = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %1 = zext nneg i32 %row to i64
  %in = getelementptr inbounds nuw [384 x i8], ptr %input, i64 %1
  %v6 = getelementptr inbounds nuw i8, ptr %in, i64 64
  %v8 = getelementptr inbounds nuw [4 x i40], ptr addrspace(3) @v7, i64 %1
  call void @llvm.memcpy.p3.p0.i64(ptr addrspace(3) align 16 %v8, ptr align 16 %v6, i64 32, i1 false)
  %v90 = getelementptr inbounds nuw i8, ptr %in, i64 240
  %v91.sroa.0 = alloca [4 x { i8, i16 }], align 16
  %v91.sroa.3 = alloca [11 x i8], align 1
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %v91.sroa.0, ptr align 16 %v90, i64 16, i1 false)
  %v91.sroa.2.0.v90.sroa_idx = getelementptr inbounds nuw i8, ptr %in, i64 256
  %v91.sroa.2.0.copyload = load i40, ptr %v91.sroa.2.0.v90.sroa_idx, align 16
  %v91.sroa.3.0.v90.sroa_idx = getelementptr inbounds nuw i8, ptr %in, i64 261
  call void @llvm.memcpy.p0.p0.i64(ptr align 1 %v91.sroa.3, ptr align 1 %v91.sroa.3.0.v90.sroa_idx, i64 11, i1 false)
  %v24.noise = load i64, ptr addrspace(1) @v0, align 64
  %v24 = trunc i64 %v24.noise to i40
  %2 = trunc i64 %v24.noise to i16
  %v31 = call i16 @v23(i40 %v24, ptr addrspace(3) %v8, i16 %2)
  %v45.noise = load i64, ptr addrspace(1) @v0, align 64
  %v45 = trunc i64 %v45.noise to i40
  %3 = trunc i64 %v45.noise to i16
  %4 = trunc i64 %v45.noise to i32
  switch i40 %v45, label %v58.join [
    i40 0, label %v58.end1
    i40 5, label %v58.arm2
  ]
v58.end1:
  br label %v58.join
v58.arm2:
  br label %v58.join
v58.join:
  %v58 = phi i16 [ %3, %v58.arm2 ], [ %2, %v58.end1 ], [ %v31, %0 ]
  %v59.low = and i16 %v31, 1
  %v59.bad.not = icmp eq i16 %v59.low, 0
  %v59.risky = lshr exact i16 %v31, 1
  %v59 = select i1 %v59.bad.not, i16 %v59.risky, i16 %v58
  %v103.key = and i16 %v59, 7
  switch i16 %v103.key, label %v103.arm0 [
    i16 2, label %v103.arm1
    i16 1, label %v103.arm2
  ]
v103.arm0:
  %cond = icmp eq i16 %3, 5
  %spec.select = select i1 %cond, i40 %k2, i40 %v91.sroa.2.0.copyload
  %v98.last = getelementptr inbounds nuw i8, ptr addrspace(3) %v8, i64 28
  %v98.back = urem i32 %4, 15
  %v98.index = sub nsw i32 0, %v98.back
  %5 = sext i32 %v98.index to i64
  %v98 = getelementptr inbounds [2 x i8], ptr addrspace(3) %v98.last, i64 %5
  store i32 %4, ptr addrspace(3) %v98, align 2
  %v100.at = getelementptr inbounds nuw i8, ptr %in, i64 288
  %v100.stored = load <4 x i64>, ptr %v100.at, align 32
  br label %v103.join
v103.arm1:
  %v101.noise = load <4 x i64>, ptr addrspace(1) @v0, align 64
  br label %v103.join
v103.arm2:
  %v102.noise = load <4 x i64>, ptr addrspace(1) @v0, align 64
  br label %v103.join
v103.join:
  %v91.sroa.2.1 = phi i40 [ %spec.select, %v103.arm0 ], [ %v91.sroa.2.0.copyload, %v103.arm1 ], [ %v91.sroa.2.0.copyload, %v103.arm2 ]
  %v103.in = phi <4 x i64> [ %v100.stored, %v103.arm0 ], [ %v101.noise, %v103.arm1 ], [ %v102.noise, %v103.arm2 ]
  %out = getelementptr inbounds nuw [256 x i8], ptr %output, i64 %1
  %v104.at = getelementptr inbounds nuw i8, ptr %out, i64 64
  %v104.stored = and <4 x i64> %v103.in, splat (i64 1099511627775)
  store <4 x i64> %v104.stored, ptr %v104.at, align 32
  %v105 = getelementptr inbounds nuw i8, ptr %out, i64 96
  call void @llvm.memcpy.p0.p3.i64(ptr align 16 %v105, ptr addrspace(3) align 16 %v8, i64 32, i1 false)
  %v112 = getelementptr inbounds nuw i8, ptr %out, i64 176
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %v112, ptr align 16 %v91.sroa.0, i64 16, i1 false)
  %v91.sroa.2.0.v112.sroa_idx = getelementptr inbounds nuw i8, ptr %out, i64 192
  store i40 %v91.sroa.2.1, ptr %v91.sroa.2.0.v112.sroa_idx, align 32
  %v91.sroa.3.0.v112.sroa_idx = getelementptr inbounds nuw i8, ptr %out, i64 197
  call void @llvm.memcpy.p0.p0.i64(ptr align 1 %v91.sroa.3.0.v112.sroa_idx, ptr align 1 %v91.sroa.3, i64 11, i1 false)
  ret void
}
