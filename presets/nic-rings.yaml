summary: Every NIC sends to the same NIC of the next node at once, with a time for each edge
job: network
tests:
  - name: nic-rings
    pattern: ring
    ranks: nics
    stride: node            # to the same position on the next node
    engine: nic
    size: 64MiB
    per_transfer: true
    # expect: {min_of_peers: 0.9}   # names the slow edges
    variants:
      write: {by: source}
      read: {by: destination}
