#pragma once

/// Marks a function that is compiled for hosts and GPUs alike.
#if defined(__CUDACC__) || defined(__HIPCC__)
#define XFERLAB_ANYWHERE __host__ __device__ inline
#else
#define XFERLAB_ANYWHERE inline
#endif
