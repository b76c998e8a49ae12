version: 1
base: mi300x
noise: {sample: 0.03, round: 0.01, process: 0}
seed: 7
real_bytes: 1MiB
model: {xgmi_gb_per_s: 45}
faults:
  - {from: gpu2, to: gpu5, kind: corrupt, after: 1}
  - {from: node1/gpu0, to: gpu1, kind: slow, factor: 0.01}
