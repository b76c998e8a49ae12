summary: Pinned host memory to each GPU, back, and both at once; and then all GPUs together
job: links
defaults:
  size: [4KiB, 64KiB, 1MiB, 16MiB, 256MiB]
  fit: true
tests:
  - name: host-to-device
    each: &every-route {h: hosts, g: gpus}
    transfers: [{from: $h, to: $g}]

  - name: device-to-host
    each: *every-route
    transfers: [{from: $g, to: $h}]

  - name: duplex            # its rate is the sum of the two directions
    each: *every-route
    transfers: [{from: $h, to: $g}, {from: $g, to: $h}]

  # Every GPU at once, each with its nearest memory. The rates are totals.
  - name: host-to-all
    transfers: [&every-upload {each: {g: gpus}, from: "${g.host}", to: $g}]

  - name: all-to-host
    transfers: [&every-download {each: {g: gpus}, from: $g, to: "${g.host}"}]

  - name: all-duplex
    transfers: [*every-upload, *every-download]
