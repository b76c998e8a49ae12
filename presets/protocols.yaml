summary: The plain protocol against LL128, with and without bulk stores
job: engines
# Rivals take their rounds in alternating order, and an even number of rounds balances it.
defaults:
  engine: [kernel, tdm]
  protocol: [plain, ll128]
  prelaunch: true
  rounds: 4
tests:
  - name: round-trip        # each side waits for the other's data, which is where flags in the data pay
    pattern: ping-pong
    ranks: 2
    executor: b2b
    size: [8, 120, 1KiB, 4KiB, 16KiB]
  - name: one-way           # until the host hears of it
    pattern: p2p
    ranks: 2
    size: [1KiB, 64KiB, 1MiB, 64MiB]
