# An all-reduce within groups of g ranks, and then across them. It suits two or more whole groups, of two or more ranks.
# Rank r is member r % g of its group, and looks after the chunk of that number. Each sum is local.
tests:
  - name: two-level-all-reduce
    goal: all-reduce
    each: {g: [2]}                    # such as the GPUs of a node
    size: 1MiB
    executor: b2b                     # one queue for each rank, in the order below
    buffers:
      in: {at: ranks, chunks: $g}     # in place of n; out is cut alike
      near: {at: ranks, chunks: "${g - 1}"}
      far: {at: ranks, chunks: "${n / g - 1}"}
      part: {at: ranks}
    transfers:
      # Each member p gets its chunk from the rest of its group, and adds those up.
      - {each: {k: 1..g-1, r: ranks, p: ["${r - r % g + (r + k) % g}"]},
         name: give$k-$p, from: "in$r.${p % g}", to: "near$p.${k - 1}"}
      - {each: {r: ranks}, name: add1-$r, from: ["in$r.${r % g}", near$r.0], to: part$r, after: give1-$r}
      - {each: {k: 2..g-1, r: ranks},
         name: add$k-$r, from: [part$r, "near$r.${k - 1}"], to: part$r, after: ["add${k - 1}-$r", give$k-$r]}
      # It trades that part with the same member of every other group, and adds again.
      - {each: {k: 1..n/g-1, r: ranks, p: ["${(r + k * g) % n}"]},
         name: cross$k-$p, from: part$r, to: "far$p.${k - 1}", after: "add${g - 1}-$r"}
      - {each: {r: ranks},
         name: total1-$r, from: [part$r, far$r.0], to: "out$r.${r % g}", after: ["add${g - 1}-$r", cross1-$r]}
      - {each: {k: 2..n/g-1, r: ranks}, name: total$k-$r,
         from: ["out$r.${r % g}", "far$r.${k - 1}"], to: "out$r.${r % g}", after: ["total${k - 1}-$r", cross$k-$r]}
      # It hands the total to the rest of its group.
      - {each: {k: 1..g-1, r: ranks, p: ["${r - r % g + (r + k) % g}"]},
         from: "out$r.${r % g}", to: "out$p.${r % g}", after: "total${n / g - 1}-$r"}
