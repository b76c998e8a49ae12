summary: Finds a slow link or GPU by comparing each with the others of its kind
# It needs no table of expected figures, so it cannot see a machine that is slow all over. For that add a floor, such as
# min_gb_per_s, and min_gpus; or run with --baseline and the results of a good machine.
defaults: {size: 256MiB, iterations: 10, warmup: 2}
tests:
  - name: gpu-links
    requires: {gpus: 2}
    pattern: p2p
    expect: {min_of_peers: 0.93}

  - name: gpu-memory
    requires: {gpus: 2}
    each: {g: gpus}
    transfers: [{from: $g, to: $g}]
    expect: {min_of_peers: 0.9}

  - name: host-links
    requires: {gpus: 2}
    each: {h: hosts, g: gpus}
    variants:
      upload: {transfers: [{from: $h, to: $g}]}
      download: {transfers: [{from: $g, to: $h}]}
    expect: {min_of_peers: 0.8}     # host links are noisier
