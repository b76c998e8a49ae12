summary: All-to-all by RDMA among every NIC; the size is one NIC's whole buffer
job: network
tests:
  - name: nic-a2a
    pattern: all-to-all
    ranks: nics             # with 'all' and engine auto: GPUs, by copy engines within a node and by NICs between nodes
    engine: nic
    size: 256MiB
    fit: true
