summary: The fixed cost of starting work and seeing it finish, with one byte to move
job: engines
tests:
  - name: launch
    each: {d: devices}
    size: 1
    iterations: 200
    variants:
      default-engine: {prelaunch: [false, true]}
      kernel: {engine: kernel, workers: [1, 16, 128], prelaunch: [false, true]}
    transfers: [{from: $d, to: $d}]
