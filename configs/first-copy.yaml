# The smallest useful description: one copy, at three sizes.
tests:
  - name: copy
    size: [4KiB, 1MiB, 16MiB]
    transfers:
      - {from: host0, to: host0}    # each place gets a buffer of its own
