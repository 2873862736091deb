// OpenCL's address spaces and vectors, with builtins in place of its library.

constant float taps[3] = {0.25f, 0.5f, 0.25f};

kernel __attribute__((reqd_work_group_size(64, 1, 1))) void
blur(global const float4 *restrict in, global float3 *out, global short2 *small, uchar8 mask) {
    local float4 row[66];
    int i = __nvvm_read_ptx_sreg_tid_x();
    float4 sum = 0;

    row[i + 1] = in[i];
    __syncthreads();
    for (int k = 0; k < 3; k++)
        sum += taps[k] * row[i + k];
    out[i] = sum.x > 0 ? sum.zyx : sum.www / (mask.s7 >> 1);
    small[i] *= (short)sum.y;
}
