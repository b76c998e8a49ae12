summary: "Where the time of one SDMA copy goes: control, schedule, copy and sync"
job: engines
tests:
  - name: phases
    engine: sdma
    phases: true
    size: 1KiB..64MiB
    transfers: [{from: gpu0, to: gpu1}]
