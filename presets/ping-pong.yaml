summary: The round trip of a small message between each pair of ranks, signalled through host memory
job: links
tests:
  - name: ping-pong
    pattern: ping-pong
    laps: 100
    size: 8
    executor: b2b
    prelaunch: true
    engine: [auto, kernel]
