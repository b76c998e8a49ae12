summary: Each ordered pair of NICs alone, by RDMA write, for latency and for bandwidth
job: network
# The pairs grow with the square of the NICs. For a large cluster, start with nic-rings.
tests:
  - name: nic-p2p
    pattern: p2p
    ranks: nics             # host memory beside each NIC; for GPU memory through the nearest NIC, write: all
    engine: nic
    size: [4KiB, 64MiB]
    fit: true
    # by: destination       # RDMA read
    # workers: 4            # queue pairs
    # expect: {min_of_peers: 0.9}   # names a slow link, or a slow NIC
