# A ring all-reduce for any number of ranks, beside the built-in one. Each sum is local, so copy engines can move the rest.
tests:
  - name: ring-all-reduce
    goal: all-reduce                  # rank R has inR and outR, of n chunks each
    size: 1MiB
    executor: b2b                     # one queue for each rank, in the order below
    baseline: built-in
    variants:
      built-in: {pattern: all-reduce, algorithm: ring}
      own:
        buffers: {tmp: {at: ranks, chunks: "${n - 1}"}}
        transfers:
          # Each chunk goes once round the ring, and every rank adds its share.
          - each: {r: ranks}
            name: pass0-$r
            from: in$r.$r
            to: tmp${(r + 1) % n}.0
          - each: {k: 1..n-1, r: ranks}
            name: has$k-$r
            from: ["tmp$r.${k - 1}", "in$r.${(r - k) % n}"]
            to: out$r.${(r - k) % n}
            after: pass${k - 1}-${(r - 1) % n}
          - each: {k: 1..n-2, r: ranks}
            name: pass$k-$r
            from: out$r.${(r - k) % n}
            to: tmp${(r + 1) % n}.$k
            after: has$k-$r
          # The finished chunks go round again.
          - each: {k: n-1..2*n-3, r: ranks}
            name: has${k + 1}-${(r + 1) % n}
            from: out$r.${(r - k) % n}
            to: out${(r + 1) % n}.${(r - k) % n}
            after: has$k-$r
