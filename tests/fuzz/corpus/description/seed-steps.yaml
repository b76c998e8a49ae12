tests:
- name: experts
  ranks: 2
  each: {layers: [1, 2]}
  transfers:
  - {name: out, pattern: all-to-all, matrix: [[0, 3], [5, 0]], matrix_unit: 7168}
  - {name: work$i, each: {i: 1..layers}, compute: 300us, on: ranks, after: out}
  - {pattern: all-to-all, matrix: [[0, 3], [5, 0]], transpose: true, after: work1}
  - {name: sum, pattern: all-reduce, algorithm: ring, size: 4KiB, after: work1}
  - {compute: 1ms, on: gpu1, after: sum}
