summary: Pinned host memory to each GPU, back, and both at once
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
