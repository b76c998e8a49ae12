# A copy through a bounce buffer in two halves, so that the second half goes in while the first comes out.
x-staged: &staged                   # keys that start with x- only hold anchors
  size: 4MiB
  buffers:
    bounce: {at: host0, chunks: 2}  # 2 x size; bounce.0 and bounce.1 are its chunks
  transfers:
    - {name: in0, from: $a, to: bounce.0}
    - {name: in1, from: $a, to: bounce.1, after: in0}
    - {from: bounce.0, to: $b, after: in0}
    - {from: bounce.1, to: $b, after: in1}

tests:
  - name: on-cpus
    <<: *staged
    each: {a: [host0], b: [host0]}

  - name: between-gpus
    <<: *staged
    requires: {gpus: 2}             # skipped, visibly, on a smaller machine
    each: {a: gpus, b: gpus}
    distinct: true
