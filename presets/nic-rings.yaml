summary: Every NIC sends to the same NIC of the next node at once, with a time for each edge
tests:
  - name: nic-rings
    pattern: ring
    ranks: nics
    stride: node            # as many ranks on as a node has
    engine: nic
    size: 64MiB
    per_transfer: true
    variants:
      write: {by: source}
      read: {by: destination}
