// What the kernels need of ROCm's device library, which Debian lacks for the newer GPUs. Left as calls, these would
// cost registers and stack that a real build does not spend. The code is only looked at, and never run.

#define LIBRARY_CALL extern "C" __attribute__((device, const)) inline

LIBRARY_CALL __SIZE_TYPE__ __ockl_get_local_id(unsigned) { return __builtin_amdgcn_workitem_id_x(); }
LIBRARY_CALL __SIZE_TYPE__ __ockl_get_local_size(unsigned) { return __builtin_amdgcn_workgroup_size_x(); }
LIBRARY_CALL __SIZE_TYPE__ __ockl_get_group_id(unsigned axis) {
  return axis == 0 ? __builtin_amdgcn_workgroup_id_x() : __builtin_amdgcn_workgroup_id_y();
}
LIBRARY_CALL __SIZE_TYPE__ __ockl_get_num_groups(unsigned) {
  return __builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x();
}
LIBRARY_CALL unsigned __ockl_mul_hi_u32(unsigned a, unsigned b) { return static_cast<unsigned long>(a) * b >> 32; }
LIBRARY_CALL bool __ockl_wfany_i32(int holds) { return __builtin_amdgcn_ballot_w64(holds != 0) != 0; }
extern "C" __attribute__((device)) inline void __atomic_work_item_fence(unsigned, unsigned, unsigned) {
  __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup");
}
