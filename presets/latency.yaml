summary: The time of one dependent load, from each processor and GPU to each memory that it can reach
job: links
defaults:
  pattern: latency
  iterations: 3
  warmup: 1
  fit: true
tests:
  - name: host              # from the first cache to the memory
    each: {h: hosts}
    ranks: [$h, $h]
    size: [16KiB, 256KiB, 4MiB, 128MiB]

  - name: between-hosts
    requires: {hosts: 2}
    ranks: hosts
    size: 128MiB
    rounds: 1

  - name: gpu               # its last cache, and its memory
    requires: {gpus: 1}
    each: {g: gpus}
    ranks: [$g, $g]
    size: [2MiB, 512MiB]
    rounds: 1

  - name: gpu-to-host
    requires: {gpus: 1}
    each: {g: gpus, h: hosts}
    ranks: [$g, $h]
    size: 2MiB

  - name: between-gpus
    requires: {gpus: 2}
    size: 2MiB
    rounds: 1
