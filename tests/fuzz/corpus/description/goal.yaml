tests:
  - goal: reduce-scatter
    ranks: 2
    size: 4000
    buffers: {in: {at: ranks, chunks: "${2 * n}"}, tmp: {at: ranks, chunks: 2}, spare: rank1}
    transfers:
      - {each: {r: ranks, p: ["${(r - 1) % n}"], c: 0..n-1}, name: to$p, from: "in$r.${2 * p + c}", to: tmp$p.$c}
      - {each: {r: ranks}, from: [tmp$r.0..1, "in$r.${r * 4 / 2}"], to: out$r, after: to$r}
